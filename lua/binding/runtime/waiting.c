#include "binding/runtime/waiting.h"

#include <errno.h>
#include <math.h>

void monitor_init(Monitor *monitor) {
  *monitor = (Monitor){0};
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(&monitor->changed, &attributes);
  pthread_condattr_destroy(&attributes);
  pthread_mutex_init(&monitor->lock, NULL);
}

void monitor_destroy(Monitor *monitor) {
  pthread_cond_destroy(&monitor->changed);
  pthread_mutex_destroy(&monitor->lock);
}

static void note_whereabouts(Waiter *waiter, Monitor *monitor) {
  if (!waiter) return;
  pthread_mutex_lock(&waiter->lock);
  waiter->monitor = monitor;
  pthread_mutex_unlock(&waiter->lock);
}

void monitor_enter(Monitor *monitor, Waiter *waiter) {
  note_whereabouts(waiter, monitor);
  pthread_mutex_lock(&monitor->lock);
}

void monitor_leave(Monitor *monitor, Waiter *waiter) {
  pthread_mutex_unlock(&monitor->lock);
  note_whereabouts(waiter, NULL);
}

WaitResult monitor_wait(Monitor *monitor, const Waiter *waiter, const struct timespec *deadline) {
  if (waiter && waiter->cancelled) return WAIT_CANCELLED;
  int error = deadline ? pthread_cond_timedwait(&monitor->changed, &monitor->lock, deadline)
                       : pthread_cond_wait(&monitor->changed, &monitor->lock); // NOLINT: the callers loop
  return error == ETIMEDOUT ? WAIT_TIMED_OUT : WAIT_OK;
}

void monitor_sleep(Monitor *monitor, Waiter *waiter, atomic_int *awake) {
  monitor->awake = awake;
  monitor->sleepers++;
  waiter->awaited_notice = monitor->notices + 1;
  while (monitor->notices < waiter->awaited_notice) pthread_cond_wait(&monitor->changed, &monitor->lock);
  waiter->awaited_notice = 0;
}

void monitor_notify(Monitor *monitor) {
  if (monitor->sleepers) *monitor->awake += monitor->sleepers;
  monitor->sleepers = 0;
  monitor->notices++;
  pthread_cond_broadcast(&monitor->changed);
}

struct timespec deadline_after(double seconds) {
  const double centuries = 1e10; // as good as for ever, and no overflow
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  double whole, fraction = modf(fmin(seconds, centuries) + (double)now.tv_nsec / 1e9, &whole);
  return (struct timespec){.tv_sec = now.tv_sec + (time_t)whole, .tv_nsec = (long)(fraction * 999999999)};
}

void waiter_wake(Waiter *waiter) {
  pthread_mutex_lock(&waiter->lock);
  if (waiter->monitor) {
    monitor_enter(waiter->monitor, NULL);
    monitor_notify(waiter->monitor);
    monitor_leave(waiter->monitor, NULL);
  }
  pthread_mutex_unlock(&waiter->lock);
}

bool waiter_is_asleep(Waiter *waiter) {
  bool is_asleep = false;
  pthread_mutex_lock(&waiter->lock);
  if (waiter->monitor) {
    monitor_enter(waiter->monitor, NULL);
    is_asleep = waiter->monitor->notices < waiter->awaited_notice;
    monitor_leave(waiter->monitor, NULL);
  }
  pthread_mutex_unlock(&waiter->lock);
  return is_asleep;
}
