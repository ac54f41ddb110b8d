// Waits that a task's cancellation, a host's interrupt or the program's Ctrl-C ends.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

// A lock, and the means to wait for a change in what it guards.
typedef struct {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  uint64_t notices;  // so far
  int sleepers;      // since the last one
  atomic_int *awake; // the count that they have left
} Monitor;

struct lua_State;

// A thread that can be cancelled. Where one is asked for, NULL stands for a thread that cannot.
typedef struct Waiter {
  atomic_bool cancelled;
  atomic_bool is_unasked;                // no script asked for that: its owner has let go of it
  const char *message;                   // of the error that it gets, unless it is a task
  bool recovers;                         // it gets only one
  atomic_uint interruptions;             // the errors that it got for that
  void (*on_raise)(struct lua_State *L); // if given, runs before each
  pthread_mutex_t lock;                  // of `monitor`; taken before a monitor's
  Monitor *monitor;                      // the one that it is in
  uint64_t awaited_notice;               // of that monitor, and under its lock; 0 unless it is in monitor_sleep
} Waiter;

// The instructions until a hook next looks at `cancelled`. After each of its first errors a script has time to clean
// up. One that keeps catching them gets no more.
enum { POLL_INTERVAL = 1000, GRACEFUL_INTERRUPTIONS = 8 };
static inline int poll_interval(const Waiter *waiter) {
  return waiter->interruptions < GRACEFUL_INTERRUPTIONS ? POLL_INTERVAL : 1;
}

typedef enum { WAIT_OK, WAIT_TIMED_OUT, WAIT_CANCELLED, WAIT_DEADLOCKED } WaitResult;

void monitor_init(Monitor *monitor);
void monitor_destroy(Monitor *monitor);
void monitor_enter(Monitor *monitor, Waiter *waiter);
void monitor_leave(Monitor *monitor, Waiter *waiter);
// Both inside the monitor. The deadline may be NULL. WAIT_OK means only that something may have changed.
WaitResult monitor_wait(Monitor *monitor, const Waiter *waiter, const struct timespec *deadline);
// Waits for the next notice, for a thread that has taken itself off a count, the same for all who sleep here. The
// notice itself puts it back, so that the count never misses a thread that is about to run.
void monitor_sleep(Monitor *monitor, Waiter *waiter, atomic_int *awake);
void monitor_notify(Monitor *monitor);

struct timespec deadline_after(double seconds);

// Both from any thread that is in no monitor. To cancel a thread, set `cancelled` and then wake it.
void waiter_wake(Waiter *waiter);
bool waiter_is_asleep(Waiter *waiter);
