// The settings, statistics and refusals of gpulua_pool.h.
#include <sys/wait.h>

#include "pool_host.h"

#define assert_refused(call, status, fragment)                 \
  do {                                                         \
    assert_int_equal(call, status);                            \
    assert_non_null(strstr(gpulua_error_message(), fragment)); \
  } while (0)

static const gpulua_pool_options defaults = GPULUA_POOL_DEFAULTS;

static void restart(gpulua_pool_options options) {
  OK(gpulua_pool_destroy(pool));
  OK(gpulua_pool_create(&options, &pool));
}

static void cycle(size_t bytes) { OK(gpulua_pool_free(pool, allocate(bytes, NULL))); }

static bool is_allocated(void *memory) { return cuMemsetD8Async((CUdeviceptr)memory, 0, 1, NULL) == CUDA_SUCCESS; }

TEST(statistics_count_rounded_blocks_and_trim_restarts_the_peak) {
  void *kept = allocate(1000, NULL);
  cycle(MIB);
  cycle(MIB - 1);
  gpulua_pool_stats found = stats_of(0), expected = {sizeof expected, KIB, 1, MIB, 1, MIB + KIB, 1, 2};
  assert_memory_equal(&found, &expected, sizeof found);
  OK(gpulua_pool_trim(pool));
  found = stats_of(0), expected = (gpulua_pool_stats){sizeof expected, KIB, 1, 0, 0, KIB, 1, 2};
  assert_memory_equal(&found, &expected, sizeof found);
  OK(gpulua_pool_free(pool, kept));
}

TEST(cubs_settings_give_cubs_bins) {
  gpulua_pool_options options = defaults;
  options.bin_growth = 8, options.min_bin = 3, options.max_bin = 7;
  restart(options);
  cycle(0);
  cycle(513);
  assert_int_equal(stats_of(0).cached_bytes, 512 + 4 * KIB);
  void *large = allocate(2 * MIB + 1, NULL);
  assert_int_equal(stats_of(0).live_bytes, 2 * MIB + 1);
  OK(gpulua_pool_free(pool, large));
  assert_false(is_allocated(large));
}

TEST(the_cache_keeps_to_its_bound_and_drops_the_oldest) {
  OK(gpulua_pool_set_max_cached_bytes(pool, 6 * KIB));
  for (size_t bytes = KIB; bytes <= 8 * KIB; bytes *= 2) cycle(bytes);
  assert_int_equal(stats_of(0).cached_bytes, 6 * KIB);
  OK(gpulua_pool_set_max_cached_bytes(pool, 5 * KIB));
  assert_int_equal(stats_of(0).cached_bytes, 4 * KIB);
  OK(gpulua_pool_set_max_cached_bytes(pool, GPULUA_POOL_AUTOMATIC));
  cycle(MIB);
  assert_int_equal(stats_of(0).cached_bytes, MIB + 4 * KIB);
}

TEST(the_limit_empties_the_cache_before_it_refuses) {
  gpulua_pool_options options = defaults;
  options.limit_bytes = 3 * MIB;
  restart(options);
  cycle(2 * MIB);
  void *all = allocate(3 * MIB, new_stream()), *more = &all;
  assert_refused(gpulua_pool_allocate(pool, 0, 1, NULL, &more), GPULUA_OUT_OF_MEMORY, "limit_bytes");
  assert_null(more);
  OK(gpulua_pool_free(pool, all));
}

TEST(each_device_has_its_own_blocks_and_the_context_is_left_alone) {
  CUcontext before, after;
  void *memory;
  OK(cuCtxGetCurrent(&before));
  OK(gpulua_pool_allocate(pool, 1, KIB, CU_STREAM_PER_THREAD, &memory));
  OK(gpulua_pool_free(pool, memory));
  assert_int_equal(stats_of(GPULUA_CURRENT_DEVICE).cached_blocks, 0);
  assert_int_equal(stats_of(1).cached_blocks, 1);
  OK(gpulua_pool_trim(pool));
  OK(cuCtxGetCurrent(&after));
  assert_ptr_equal(after, before);
  use_device(1);
  cycle(2 * KIB);
  assert_int_equal(stats_of(1).cached_bytes, 2 * KIB);
  OK(cuCtxSetCurrent(NULL));
  cycle(4 * KIB);
  assert_int_equal(stats_of(0).cached_bytes, 4 * KIB);
  OK(cuCtxGetCurrent(&after));
  assert_null(after);
}

TEST(a_capturing_stream_is_refused_even_if_it_has_a_cached_block) {
  CUstream stream = new_stream();
  CUgraph graph;
  void *memory = allocate(KIB, stream);
  OK(gpulua_pool_free(pool, memory));
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  assert_refused(gpulua_pool_allocate(pool, 0, KIB, stream, &memory), GPULUA_INVALID, "capturing");
  OK(cuStreamEndCapture(stream, &graph));
  OK(cuGraphDestroy(graph));
}

TEST(bad_arguments_are_refused) {
  void *memory = allocate(KIB, NULL), *other;
  assert_refused(gpulua_pool_free(pool, (char *)memory + 256), GPULUA_INVALID, "live block");
  assert_refused(gpulua_pool_destroy(pool), GPULUA_INVALID, "live blocks (1)");
  OK(gpulua_pool_free(pool, memory));
  assert_refused(gpulua_pool_free(pool, memory), GPULUA_INVALID, "live block");
  assert_int_equal(gpulua_pool_free(pool, NULL), GPULUA_OK);
  assert_refused(gpulua_pool_allocate(pool, 1, KIB, new_stream(), &other), GPULUA_INVALID, "context of cuda:1");
  assert_refused(gpulua_pool_allocate(pool, 2, KIB, NULL, &other), GPULUA_DEVICE_ERROR, "the last GPU");
  assert_refused(gpulua_pool_allocate(pool, -2, KIB, NULL, &other), GPULUA_INVALID, "no device -2");
  assert_refused(gpulua_pool_allocate(pool, 0, SIZE_MAX, NULL, &other), GPULUA_OUT_OF_MEMORY, "out of memory");
  assert_refused(gpulua_pool_allocate(NULL, 0, KIB, NULL, &other), GPULUA_INVALID, "NULL");
  assert_refused(gpulua_pool_allocate_explicit(pool, 0, KIB, NULL, &other), GPULUA_INVALID, "two meanings");
  assert_refused(gpulua_pool_get_stats(pool, 0, &(gpulua_pool_stats){0}), GPULUA_INVALID, "size");
  gpulua_pool *none;
  gpulua_pool_options options = defaults;
  options.bin_growth = 1;
  assert_refused(gpulua_pool_create(&options, &none), GPULUA_INVALID, "bin_growth");
  options.size++;
  assert_refused(gpulua_pool_create(&options, &none), GPULUA_INVALID, "size");
}

TEST(destroying_returns_the_cache_unless_cleanup_is_skipped) {
  void *memory = allocate(KIB, NULL);
  OK(gpulua_pool_free(pool, memory));
  gpulua_pool_options options = defaults;
  options.skip_cleanup = 1;
  restart(options);
  assert_false(is_allocated(memory));
  memory = allocate(KIB, NULL);
  OK(gpulua_pool_free(pool, memory));
  OK(gpulua_pool_destroy(pool));
  assert_true(is_allocated(memory));
}

TEST(the_child_of_a_fork_is_refused) {
  cycle(KIB);
  pid_t child = fork();
  void *memory;
  if (child == 0) _exit(!gpulua_pool_allocate(pool, 0, KIB, NULL, &memory) || !strstr(gpulua_error_message(), "fork"));
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      HOST_TEST(statistics_count_rounded_blocks_and_trim_restarts_the_peak),
      HOST_TEST(cubs_settings_give_cubs_bins),
      HOST_TEST(the_cache_keeps_to_its_bound_and_drops_the_oldest),
      HOST_TEST(the_limit_empties_the_cache_before_it_refuses),
      HOST_TEST(each_device_has_its_own_blocks_and_the_context_is_left_alone),
      HOST_TEST(a_capturing_stream_is_refused_even_if_it_has_a_cached_block),
      HOST_TEST(bad_arguments_are_refused),
      HOST_TEST(the_child_of_a_fork_is_refused),
      // Last, so that the pool which it leaves is still reachable when leaks are counted.
      HOST_TEST(destroying_returns_the_cache_unless_cleanup_is_skipped),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
