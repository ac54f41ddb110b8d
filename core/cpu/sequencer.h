// Runs one action for each of the numbers 0, 1, 2 and so on, in that order, whichever threads bring them.
#pragma once

#include <pthread.h>
#include <stdint.h>

typedef struct {
  pthread_mutex_t lock;
  pthread_cond_t advanced;
  int64_t due;
  struct Ticket *waiting;
} Sequencer;

#define SEQUENCER_INITIALIZER ((Sequencer){.lock = PTHREAD_MUTEX_INITIALIZER, .advanced = PTHREAD_COND_INITIALIZER})
void sequencer_destroy(Sequencer *sequencer);

// Returns once action(data) has run. An action that comes early is run by the thread that ran the one before it.
// So a waiting thread holds nobody up, even when it has lost its processor.
void sequencer_run(Sequencer *sequencer, int64_t number, void (*action)(void *data), void *data);
