// For tests of streams: gates that hold a CPU stream still, other threads, and child processes.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "device/device.h"

// A fault in ordering often shows as a hang, which must fail the test.
enum { PATIENCE_SECONDS = 120 };

#define assert_ok(call)                                    \
  do {                                                     \
    if (call) fail_msg("%s: %s", #call, status_message()); \
  } while (0)

// For other threads and processes, where cmocka's assertions cannot jump back.
#define require(condition)                                                                           \
  do {                                                                                               \
    if (condition) break;                                                                            \
    (void)fprintf(stderr, "%s:%d: not %s (%s)\n", __FILE__, __LINE__, #condition, status_message()); \
    abort();                                                                                         \
  } while (0)

static inline bool message_has(const char *text) { return strstr(status_message(), text) != NULL; }

static inline Device *cpu(void) {
  Device *device;
  require(device_find("cpu", &device) == STATUS_OK);
  return device;
}

static inline Stream *new_stream(Device *device) {
  Stream *stream;
  require(stream_create(device, &stream) == STATUS_OK);
  return stream;
}

static inline bool is_idle(Stream *stream) {
  bool idle;
  require(stream_idle(stream, &idle) == STATUS_OK);
  return idle;
}

typedef sem_t Gate;

static inline void wait_at_gate(void *gate) {
  while (sem_wait(gate)) continue;
}

// Nothing that is queued later runs until open_gate. The gate must outlive the stream's work.
static inline void hold(Stream *stream, Gate *gate) {
  sem_init(gate, 0, 0);
  require(cpu_queue(stream, wait_at_gate, NULL, gate, false) == STATUS_OK);
}

static inline void open_gate(Gate *gate) { sem_post(gate); }

static inline pthread_t start_thread(void *(*run)(void *), void *data) {
  pthread_t thread;
  require(pthread_create(&thread, NULL, run, data) == 0);
  return thread;
}

static inline void on_another_thread(void *(*run)(void *), void *data) { pthread_join(start_thread(run, data), NULL); }

// Runs it in a fork, which must end with status 0.
static inline void in_child(void (*run)(void *), void *data) {
  (void)fflush(NULL);
  pid_t child = fork();
  assert_true(child >= 0);
  if (child == 0) {
    alarm(PATIENCE_SECONDS);
    run(data);
    _exit(0);
  }
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
}

// What it writes to standard error. Valid until the next call.
static inline const char *standard_error_of(void (*run)(void *), void *data) {
  static char text[4096];
  FILE *file = tmpfile();
  int saved = dup(STDERR_FILENO);
  require(file && saved >= 0 && dup2(fileno(file), STDERR_FILENO) >= 0);
  run(data);
  require(dup2(saved, STDERR_FILENO) >= 0 && close(saved) == 0 && fseek(file, 0, SEEK_SET) == 0);
  text[fread(text, 1, sizeof text - 1, file)] = '\0';
  (void)fclose(file);
  return text;
}

#define TEST(name) static void name(void **state __attribute__((unused)))
