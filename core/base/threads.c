#include "base/threads.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// The GNU C library's hook for the destructors of C++ thread-local variables.
extern int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *address_in_library)
    __attribute__((weak));

static pid_t process; // a child of fork has none of our threads
static atomic_bool exiting;
static _Thread_local bool is_the_one_exiting;

static void begin_exit(void) {
  if (getpid() != process) return;
  is_the_one_exiting = true;
  exiting = true;
}

static void end_main_thread(void *unused) {
  (void)unused;
  begin_exit();
}

// Handlers run last first, and a library may add its own at any time, so a plain one can come too late. But the main
// thread's destructors run before them all, and only in exit().
static void install(void) {
  process = getpid();
  (void)atexit(begin_exit);
  if (__cxa_thread_atexit_impl && syscall(SYS_gettid) == process)
    __cxa_thread_atexit_impl(end_main_thread, NULL, &process);
}

void exit_guard_install(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, install);
}

bool exit_is_under_way(void) { return exiting && !is_the_one_exiting; }

// ---- Working memory ----

static pthread_key_t keys[THREAD_MEMORY_COUNT];
static bool keys_exist;

static void create_keys(void) {
  for (int use = 0; use < THREAD_MEMORY_COUNT; use++)
    if (pthread_key_create(&keys[use], free)) return;
  keys_exist = true;
}

void *thread_memory(ThreadMemory use, size_t bytes) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, create_keys);
  if (!keys_exist) return NULL;
  void *memory = pthread_getspecific(keys[use]);
  if (memory) return memory;
  memory = calloc(1, bytes);
  if (!pthread_setspecific(keys[use], memory)) return memory;
  free(memory);
  return NULL;
}

// ---- Work in parts ----

typedef struct {
  Status (*work)(void *data, int part);
  void *data;
  atomic_int next, end; // which a failure brings forward
  pthread_mutex_t lock; // of changes to that and the rest
  Status status;
  char message[STATUS_MESSAGE_BYTES];
} Parts;

static void claim_parts(void *data, int worker) {
  Parts *parts = data;
  for (int part = worker ? parts->next++ : 0; part < parts->end; part = parts->next++) {
    Status status = parts->work(parts->data, part);
    if (!status) continue;
    pthread_mutex_lock(&parts->lock);
    if (part < parts->end) {
      parts->end = part;
      parts->status = status;
      (void)snprintf(parts->message, sizeof parts->message, "%s", status_message());
    }
    pthread_mutex_unlock(&parts->lock);
  }
}

Status share_parts(Sharer share, int count, Status (*work)(void *data, int part), void *data) {
  Parts parts = {work, data, .next = 1, .end = count, .lock = PTHREAD_MUTEX_INITIALIZER};
  if (share && count > 1)
    share(count, claim_parts, &parts);
  else
    claim_parts(&parts, 0);
  return parts.status ? FAIL(parts.status, "%s", parts.message) : STATUS_OK;
}
