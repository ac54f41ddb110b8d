// Runs one action for each of the numbers 0, 1, 2 and so on, in that order, whichever threads bring them.
#pragma once

#include <pthread.h>
#include <stdint.h>

typedef struct {
  pthread_mutex_t lock;
  pthread_cond_t advanced;
  int64_t due;
  struct Turn *waiting;
} Turns;

#define TURNS_INITIALIZER ((Turns){.lock = PTHREAD_MUTEX_INITIALIZER, .advanced = PTHREAD_COND_INITIALIZER})
void turns_destroy(Turns *turns);

// Returns once action(data) has run. An action that comes early is run by the thread that ran the one before it.
// So a waiting thread holds nobody up, even when it has lost its processor.
void turns_take(Turns *turns, int64_t number, void (*action)(void *data), void *data);
