// A host of gpulua_pool.h that calls the emulator as its driver, and the races that it stages.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <cuda.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpulua_pool.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

// Aborts, since it also runs on other threads, where cmocka's assertions cannot jump back.
#define OK(call)                                                                                         \
  do {                                                                                                   \
    if ((call) == 0) break;                                                                              \
    (void)fprintf(stderr, "%s:%d: %s failed (%s)\n", __FILE__, __LINE__, #call, gpulua_error_message()); \
    abort();                                                                                             \
  } while (0)

#define TEST(name) static void name(void **state __attribute__((unused)))
#define HOST_TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

static gpulua_pool *pool;

static inline void use_device(int ordinal) {
  CUcontext context;
  OK(cuDevicePrimaryCtxRetain(&context, ordinal));
  OK(cuCtxSetCurrent(context));
}

static inline int start(void **state) {
  (void)state;
  alarm(120); // a fault in ordering may show as a hang
  OK(cuInit(0));
  use_device(0);
  return gpulua_pool_create(NULL, &pool);
}

// Fails a test that leaves a live block.
static inline int finish(void **state) {
  (void)state;
  return gpulua_pool_destroy(pool);
}

static inline CUstream new_stream(void) {
  CUstream stream;
  OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

static inline void *allocate(size_t bytes, CUstream stream) {
  void *memory;
  OK(gpulua_pool_allocate(pool, GPULUA_CURRENT_DEVICE, bytes, stream, &memory));
  return memory;
}

static inline gpulua_pool_stats stats_of(int device) {
  gpulua_pool_stats stats = {.size = sizeof stats};
  OK(gpulua_pool_get_stats(pool, device, &stats));
  return stats;
}

static inline pthread_t start_thread(void *(*run)(void *), void *data) {
  pthread_t thread;
  OK(pthread_create(&thread, NULL, run, data));
  return thread;
}

static inline void wait_for(void *semaphore) {
  while (sem_wait(semaphore)) continue;
}

// ---- Races: an owner fills a block and queues a check behind a gate; once it is freed, a rival fills its own. ----

typedef struct {
  CUstream named; // the handle that the allocator is given
  CUstream meant; // the stream that gets the work
} Party;

typedef struct {
  Party owner, rival;
  bool owner_ends, freed_by_another;
  bool destroyed_before_free, rival_gets_the_handle;
} Plot;

typedef struct {
  Plot plot;
  sem_t gate, queued, over;
  unsigned char *owned, *rivals;
  bool intact;
} Race;

enum { RACE_BYTES = 4 << 20, OWNERS_BYTE = 123, RIVALS_BYTE = 7 };

static inline void check_block(void *data) {
  Race *race = data;
  race->intact = race->owned[0] == OWNERS_BYTE && !memcmp(race->owned, race->owned + 1, RACE_BYTES - 1);
}

static inline void *play_owner(void *data) {
  Race *race = data;
  CUstream stream = race->plot.owner.meant;
  use_device(0);
  race->owned = allocate(RACE_BYTES, race->plot.owner.named);
  OK(cuMemsetD8Async((CUdeviceptr)race->owned, OWNERS_BYTE, RACE_BYTES, stream));
  OK(cuStreamSynchronize(stream));
  OK(cuLaunchHostFunc(stream, wait_for, &race->gate));
  OK(cuLaunchHostFunc(stream, check_block, race));
  if (race->plot.destroyed_before_free) OK(cuStreamDestroy(stream));
  if (!race->plot.freed_by_another) OK(gpulua_pool_free(pool, race->owned));
  sem_post(&race->queued);
  if (!race->plot.owner_ends) wait_for(&race->over);
  return NULL;
}

static inline void *play_rival(void *data) {
  Race *race = data;
  use_device(0);
  if (race->plot.freed_by_another) OK(gpulua_pool_free(pool, race->owned));
  race->rivals = allocate(RACE_BYTES, race->plot.rival.named);
  OK(cuMemsetD8Async((CUdeviceptr)race->rivals, RIVALS_BYTE, RACE_BYTES, race->plot.rival.meant));
  OK(cuStreamSynchronize(race->plot.rival.meant));
  return NULL;
}

static inline void stage(Plot plot) {
  Race race = {.plot = plot};
  OK(sem_init(&race.gate, 0, 0) || sem_init(&race.queued, 0, 0) || sem_init(&race.over, 0, 0));
  pthread_t owner = start_thread(play_owner, &race);
  wait_for(&race.queued);
  if (plot.owner_ends) pthread_join(owner, NULL);
  if (plot.rival_gets_the_handle) {
    if (!plot.destroyed_before_free) OK(cuStreamDestroy(plot.owner.meant));
    OK(new_stream() != plot.owner.meant);
    race.plot.rival = plot.owner;
  }
  pthread_join(start_thread(play_rival, &race), NULL);
  sem_post(&race.gate);
  OK(cuCtxSynchronize());
  sem_post(&race.over);
  if (!plot.owner_ends) pthread_join(owner, NULL);

  // Once its work is finished, the block is not lost to other streams.
  void *later = allocate(RACE_BYTES, new_stream());
  OK(gpulua_pool_free(pool, later));
  OK(gpulua_pool_free(pool, race.rivals));
  assert_true(race.intact);
  assert_ptr_not_equal(race.rivals, race.owned);
  assert_ptr_equal(later, race.owned);
}
