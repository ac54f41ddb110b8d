// A host of gpulua.h. Its tests run on the CPU and then on cuda:0, which may be the emulator or a real GPU.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpulua.h"

#if GPULUA_HAS_CUDA
#include <cuda.h>
#endif

// Aborts, since it also runs on other threads and in callbacks, where cmocka's assertions cannot jump back.
#define OK(call)                                                                                                 \
  do {                                                                                                           \
    int code_ = (int)(call);                                                                                     \
    if (code_ == 0) break;                                                                                       \
    (void)fprintf(stderr, "%s:%d: %s gave %d (%s)\n", __FILE__, __LINE__, #call, code_, gpulua_error_message()); \
    abort();                                                                                                     \
  } while (0)

#define REFUSED(call, fragment)                                                                           \
  do {                                                                                                    \
    assert_int_equal(call, GPULUA_INVALID);                                                               \
    if (!strstr(gpulua_error_message(), fragment)) fail_msg("the message is %s", gpulua_error_message()); \
  } while (0)

#define TEST(name) static void name(void **state __attribute__((unused)))
#define HOST_TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#else
#define SANITIZED 0
#endif

// Work on this many elements keeps the CPU busy well after it is queued.
enum { SLOW_LENGTH = SANITIZED ? 1 << 17 : 1 << 21 };

static int device;
static gpulua_stream stream; // the host's, on a GPU
static lua_State *L;

#if GPULUA_HAS_CUDA
static CUcontext primary;
static CUstream copier; // waits for no other

static inline CUstream new_stream(void) {
  CUstream made;
  OK(cuStreamCreate(&made, CU_STREAM_NON_BLOCKING));
  return made;
}

static inline void start_gpu(void) {
  device = 0;
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&primary, device));
  OK(cuCtxSetCurrent(primary));
  stream = new_stream();
  copier = new_stream();
}

static inline void pause_briefly(void *unused) {
  (void)unused;
  usleep(30000);
}

#define ON_GPU(call) (device != GPULUA_CPU && (call, true))
static inline void succeed(CUresult result) { OK(result); }
#else
#define ON_GPU(call) false
#endif

// ---- The host's memory, of exactly the size asked for ----

static inline void *allocate(size_t bytes) {
  unsigned long long address = 0;
  return ON_GPU(succeed(cuMemAlloc(&address, bytes))) ? (void *)(uintptr_t)address : malloc(bytes);
}

static inline void deallocate(void *memory) {
  if (!ON_GPU(succeed(cuMemFree((CUdeviceptr)memory)))) free(memory);
}

// These two act at once, whatever is queued elsewhere.
static inline void poke(void *to, const void *from, size_t bytes) {
  if (!ON_GPU(succeed(cuMemcpyHtoDAsync((CUdeviceptr)to, from, bytes, copier) ?: cuStreamSynchronize(copier))))
    memcpy(to, from, bytes);
}

static inline void peek(void *to, const void *from, size_t bytes) {
  if (!ON_GPU(succeed(cuMemcpyDtoHAsync(to, (CUdeviceptr)from, bytes, copier) ?: cuStreamSynchronize(copier))))
    memcpy(to, from, bytes);
}

// The CPU has no stream of the host's, so there these are done at once or not needed.
static inline void queue_fill(void *memory, int byte, size_t bytes) {
  if (!ON_GPU(succeed(cuMemsetD8Async((CUdeviceptr)memory, (unsigned char)byte, bytes, stream))))
    memset(memory, byte, bytes);
}
static inline void delay_stream(void) { (void)ON_GPU(succeed(cuLaunchHostFunc(stream, pause_briefly, NULL))); }
static inline void sync_stream(void) { (void)ON_GPU(succeed(cuStreamSynchronize(stream))); }

static inline int32_t element(const int32_t *memory, int64_t index) {
  int32_t value;
  peek(&value, memory + index, sizeof value);
  return value;
}

// 1, 2, 3 and so on.
static inline int32_t *counting(int64_t length) {
  size_t bytes = (size_t)length * sizeof(int32_t);
  int32_t *values = malloc(bytes), *memory = allocate(bytes);
  for (int64_t i = 0; i < length; i++) values[i] = (int32_t)i + 1;
  poke(memory, values, bytes);
  free(values);
  return memory;
}

static inline gpulua_memory describe(void *data, int64_t length) {
  return (gpulua_memory){sizeof(gpulua_memory), data, length, 1, GPULUA_I32, .device = device};
}

static inline void count_call(void *calls) { ++*(int *)calls; }

// ---- Scripts ----

static inline void run(const char *source) {
  if (luaL_dostring(L, source)) fail_msg("%s", lua_tostring(L, -1));
}

static inline void run_failing(const char *source, const char *fragment) {
  assert_true(luaL_dostring(L, source));
  if (!strstr(lua_tostring(L, -1), fragment)) fail_msg("the error is %s", lua_tostring(L, -1));
  lua_pop(L, 1);
}

static inline void set_global(const char *name, gpulua_array *array) {
  OK(gpulua_push(L, array));
  lua_setglobal(L, name);
}

static inline gpulua_array *get_global(const char *name) {
  gpulua_array *array;
  lua_getglobal(L, name);
  OK(gpulua_get(L, -1, &array));
  lua_pop(L, 1);
  return array;
}

// Leaves the script with the only reference.
static inline void lend(const char *name, gpulua_memory memory, void (*done)(void *), void *context) {
  gpulua_array *array;
  OK(gpulua_wrap(stream, &memory, done, context, &array));
  set_global(name, array);
  gpulua_drop(array);
}

static inline void open_state(const gpulua_open_options *options) {
  L = luaL_newstate();
  luaL_openlibs(L);
  OK(gpulua_open(L, options));
  lua_setglobal(L, "gpu");
  run(device == GPULUA_CPU ? "gpu.device 'cpu'" : "gpu.device 'cuda:0'");
  run("function same(x, list) local got, want = table.concat(x:totable(), ' '), table.concat(list, ' ')"
      "  assert(got == want, got:sub(1, 200) .. ' is not ' .. want:sub(1, 200)) end");
}

static inline void close_state(void) {
  if (L) lua_close(L);
  L = NULL;
}

static inline int start(void **state) {
  (void)state;
  alarm(120); // a fault in ordering may show as a hang
  open_state(NULL);
  return 0;
}

// Fails a test that leaves a live block.
static inline int finish(void **state) {
  (void)state;
  close_state();
  open_state(NULL);
  run("assert(gpu.pool.stats().live_blocks == 0)");
  close_state();
  return 0;
}

// The emulator's fibres switch stacks behind a sanitizer's back.
#if GPULUA_HAS_CUDA && !SANITIZED
#define RUN_ON_GPU(tests) (start_gpu(), cmocka_run_group_tests_name("cuda:0", tests, NULL, NULL))
#else
#define RUN_ON_GPU(tests) 0
#endif

#define MAIN_ON_EACH_DEVICE(...)                                        \
  int main(void) {                                                      \
    const struct CMUnitTest tests[] = {__VA_ARGS__};                    \
    device = GPULUA_CPU;                                                \
    int failed = cmocka_run_group_tests_name("cpu", tests, NULL, NULL); \
    return failed + RUN_ON_GPU(tests);                                  \
  }
