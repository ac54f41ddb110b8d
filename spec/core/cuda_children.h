// Runs scenarios in child processes, each with an empty memory cache; the test program itself never starts CUDA.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cuda/jit/cache.h"

#define OK(call)                                \
  do {                                          \
    if (call) fail_msg("%s", status_message()); \
  } while (0)

enum { CHILD_SKIPS = 77, PATH_BYTES = 512 };

// A fresh folder for each test, and the kernel cache inside it.
static char scratch[PATH_BYTES / 4], cache[PATH_BYTES / 2];
// In a child: cuda:0 and the main thread's stream.
static Device *gpu;
static Stream *stream;

static inline int make_scratch(void **state) {
  (void)state;
  (void)snprintf(scratch, sizeof scratch, "%s/gpulua-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
  if (!mkdtemp(scratch)) return -1;
  (void)snprintf(cache, sizeof cache, "%s/nested/cache", scratch);
  return setenv("GPULUA_CACHE_DIR", cache, 1);
}

static inline int remove_one(const char *path, const struct stat *facts, int kind, struct FTW *place) {
  (void)facts, (void)kind, (void)place;
  return remove(path);
}

static inline int remove_scratch(void **state) {
  (void)state;
  return nftw(scratch, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, make_scratch, remove_scratch)

static inline pid_t start_child(void (*scenario)(void)) {
  (void)fflush(NULL);
  pid_t child = fork();
  assert_true(child >= 0);
  if (child) return child;
  // Or a failed assertion would go on to the next test in the child.
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  if (device_find("cuda:0", &gpu)) _exit(CHILD_SKIPS);
  OK(stream_of_thread(gpu, &stream));
  scenario();
  _exit(0);
}

// The wait status.
static inline int await_child(pid_t child) {
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  if (WIFEXITED(status) && WEXITSTATUS(status) == CHILD_SKIPS) {
    print_message("skipped: the CUDA device that this needs is not there\n");
    skip();
  }
  return status;
}

static inline void in_child(void (*scenario)(void)) { assert_int_equal(await_child(start_child(scenario)), 0); }

// A test that is one scenario.
#define CHILD_TEST(scenario)                                                                    \
  (struct CMUnitTest) {                                                                         \
#scenario, run_state_in_child, make_scratch, remove_scratch, &(void (*)(void)) { scenario } \
  }
static inline void run_state_in_child(void **state) { in_child(*(void (**)(void)) * state); }

// Test kernels are bodies, which see `out` and the thread's number `t`.
static inline void write_body(const void *body, Text *source) {
  text_printf(source,
              "#include \"ptx.cuh\"\nstruct Arguments { unsigned *out; };\n"
              "extern \"C\" __global__ void __launch_bounds__(256, 1) run(const Arguments a) {\n"
              "unsigned *out = a.out, t = threadIdx.x;\n%s\n}\n",
              (const char *)body);
}

static inline KernelRequest request_for(const char *body, size_t shared_bytes) {
  return (KernelRequest){body, strlen(body), write_body, body, shared_bytes, false};
}

enum { OUT_WORDS = 1024 };

// `out` is OUT_WORDS zeros at the start.
static inline void run_kernel(Kernel *kernel, unsigned blocks, unsigned threads, size_t shared_bytes,
                              unsigned words[OUT_WORDS]) {
  void *out;
  size_t bytes = OUT_WORDS * sizeof *words;
  OK(device_allocate(gpu, bytes, &out));
  OK(stream_zero(stream, out, bytes));
  OK(kernel_launch(kernel, stream, blocks, threads, shared_bytes, &out, sizeof out));
  OK(stream_download(stream, words, out, bytes));
  device_free(gpu, out, bytes);
}

static inline Kernel *find_kernel(const char *body, size_t shared_bytes) {
  KernelRequest request = request_for(body, shared_bytes);
  Kernel *kernel;
  OK(kernel_find(gpu, &request, &kernel));
  return kernel;
}

// The words last until the next call.
static inline const unsigned *run_body(const char *body, unsigned blocks, unsigned threads, size_t shared_bytes) {
  static unsigned words[OUT_WORDS];
  Kernel *kernel = find_kernel(body, shared_bytes);
  run_kernel(kernel, blocks, threads, shared_bytes, words);
  kernel_release(kernel);
  return words;
}
