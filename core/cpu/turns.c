#include "cpu/turns.h"

#include <stdatomic.h>
#include <stdbool.h>

// A wait is normally shorter than a block takes, and so far shorter than sleeping and waking.
enum { SPINS_BEFORE_SLEEP = 1000 };

typedef struct Turn {
  int64_t number;
  void (*action)(void *data);
  void *data;
  struct Turn *next;
  atomic_bool done; // once set, the turn may be gone
} Turn;

void turns_destroy(Turns *turns) {
  pthread_mutex_destroy(&turns->lock);
  pthread_cond_destroy(&turns->advanced);
}

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

static Turn *remove_due(Turns *turns) {
  Turn **link = &turns->waiting;
  while (*link && (*link)->number != turns->due) link = &(*link)->next;
  Turn *turn = *link;
  if (turn) *link = turn->next;
  return turn;
}

static void await_turn(Turns *turns, Turn *turn) {
  for (int spin = 0; spin < SPINS_BEFORE_SLEEP; spin++) {
    if (atomic_load_explicit(&turn->done, memory_order_acquire)) return;
    relax();
  }
  pthread_mutex_lock(&turns->lock);
  while (!atomic_load_explicit(&turn->done, memory_order_acquire)) pthread_cond_wait(&turns->advanced, &turns->lock);
  pthread_mutex_unlock(&turns->lock);
}

void turns_take(Turns *turns, int64_t number, void (*action)(void *data), void *data) {
  pthread_mutex_lock(&turns->lock);
  Turn own = {number, action, data, turns->waiting, false};
  turns->waiting = &own;
  // An action that is running has left the list but is still due, so no second thread gets into this loop.
  for (Turn *turn = remove_due(turns); turn; turn = remove_due(turns)) {
    pthread_mutex_unlock(&turns->lock);
    turn->action(turn->data);
    pthread_mutex_lock(&turns->lock);
    turns->due++;
    if (turn != &own) pthread_cond_broadcast(&turns->advanced);
    atomic_store_explicit(&turn->done, true, memory_order_release);
  }
  pthread_mutex_unlock(&turns->lock);
  await_turn(turns, &own);
}
