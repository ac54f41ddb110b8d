#include "task/failures.h"

#include <pthread.h>
#include <stdio.h>

#include "base/exit_guard.h"
#include "device/device.h"
#include "io/utf8.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, Failure) pending = TAILQ_HEAD_INITIALIZER(pending);
static bool any_reported;

const char *failure_text(const Failure *failure) { return failure->text ? failure->text : "not enough memory"; }

void failure_note(Failure *failure) {
  // The exit takes the driver away from tasks that still run, which is no fault of theirs.
  if (exit_is_under_way()) return;
  pthread_mutex_lock(&lock);
  failure->pending = true;
  TAILQ_INSERT_TAIL(&pending, failure, link);
  pthread_mutex_unlock(&lock);
}

static void settle(Failure *failure, bool report) {
  if (!failure->pending) return;
  failure->pending = false;
  TAILQ_REMOVE(&pending, failure, link);
  if (!report) return;
  any_reported = true;
  flockfile(stderr);
  (void)fputs("gpulua: a task that nobody joined failed: ", stderr);
  print_safely(stderr, failure_text(failure));
  (void)fputc('\n', stderr);
  funlockfile(stderr);
}

void failure_heed(Failure *failure) {
  pthread_mutex_lock(&lock);
  settle(failure, false);
  pthread_mutex_unlock(&lock);
}

void failure_report(Failure *failure) {
  pthread_mutex_lock(&lock);
  settle(failure, true);
  pthread_mutex_unlock(&lock);
}

bool report_task_failures(void) {
  if (device_forked()) return false; // they are the parent's
  pthread_mutex_lock(&lock);
  while (!TAILQ_EMPTY(&pending)) settle(TAILQ_FIRST(&pending), true);
  bool any = any_reported;
  pthread_mutex_unlock(&lock);
  return any;
}
