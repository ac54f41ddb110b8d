#include "cpu/sequencer.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdbool.h>

// A wait is normally shorter than a block takes, and so far shorter than sleeping and waking.
enum { SPINS_BEFORE_SLEEP = 1000 };

typedef struct Ticket {
  int64_t number;
  void (*action)(void *data);
  void *data;
  struct Ticket *next;
  atomic_bool done; // once set, the ticket may be gone
} Ticket;

void sequencer_destroy(Sequencer *sequencer) {
  assert(!sequencer->waiting);
  pthread_mutex_destroy(&sequencer->lock);
  pthread_cond_destroy(&sequencer->advanced);
}

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

static Ticket *remove_due(Sequencer *sequencer) {
  Ticket **link = &sequencer->waiting;
  while (*link && (*link)->number != sequencer->due) link = &(*link)->next;
  Ticket *ticket = *link;
  if (ticket) *link = ticket->next;
  return ticket;
}

static void await_ticket(Sequencer *sequencer, Ticket *ticket) {
  for (int spin = 0; spin < SPINS_BEFORE_SLEEP; spin++) {
    if (atomic_load_explicit(&ticket->done, memory_order_acquire)) return;
    relax();
  }
  pthread_mutex_lock(&sequencer->lock);
  while (!atomic_load_explicit(&ticket->done, memory_order_acquire))
    pthread_cond_wait(&sequencer->advanced, &sequencer->lock);
  pthread_mutex_unlock(&sequencer->lock);
}

void sequencer_run(Sequencer *sequencer, int64_t number, void (*action)(void *data), void *data) {
  pthread_mutex_lock(&sequencer->lock);
  assert(number >= sequencer->due);
  Ticket own = {number, action, data, sequencer->waiting, false};
  sequencer->waiting = &own;
  // An action that is running has left the list but is still due, so no second thread gets into this loop.
  for (Ticket *ticket = remove_due(sequencer); ticket; ticket = remove_due(sequencer)) {
    pthread_mutex_unlock(&sequencer->lock);
    ticket->action(ticket->data);
    pthread_mutex_lock(&sequencer->lock);
    sequencer->due++;
    if (ticket != &own) pthread_cond_broadcast(&sequencer->advanced);
    atomic_store_explicit(&ticket->done, true, memory_order_release);
  }
  pthread_mutex_unlock(&sequencer->lock);
  await_ticket(sequencer, &own);
}
