// The numbers that are compiled into hosts, and so can never change. A struct may only grow at its end.
#include "gpulua_pool.h"

#include "embed_host.h"

#define AT(type, field, offset) assert_int_equal(offsetof(gpulua_##type, field), offset)

TEST(fields_stay_where_they_are) {
  AT(open_options, size, 0), AT(open_options, without_files, 8), AT(open_options, reserved, 12);
  AT(open_options, limit_bytes, 16), AT(open_options, max_tasks, 24), AT(open_options, confined, 32);
  AT(open_options, interruptible, 36);

  AT(allocator, size, 0), AT(allocator, allocate, 8), AT(allocator, free, 16), AT(allocator, context, 24);

  AT(memory, size, 0), AT(memory, data, 8), AT(memory, length, 16), AT(memory, stride, 24), AT(memory, type, 32);
  AT(memory, device, 36), AT(memory, read_only, 40), AT(memory, reserved, 44), AT(memory, shaped, 48);
  AT(memory, rank, 52), AT(memory, shape, 56), AT(memory, strides, 120);

  AT(pool_options, size, 0), AT(pool_options, max_cached_bytes, 8), AT(pool_options, limit_bytes, 16);
  AT(pool_options, bin_growth, 24), AT(pool_options, min_bin, 28), AT(pool_options, max_bin, 32);
  AT(pool_options, skip_cleanup, 36), AT(pool_options, log, 40), AT(pool_options, reserved, 44);

  AT(pool_stats, size, 0), AT(pool_stats, live_bytes, 8), AT(pool_stats, live_blocks, 16);
  AT(pool_stats, cached_bytes, 24), AT(pool_stats, cached_blocks, 32), AT(pool_stats, peak_bytes, 40);
  AT(pool_stats, hits, 48), AT(pool_stats, misses, 56);
}

TEST(constants_keep_their_values) {
  const int statuses[] = {GPULUA_OK, GPULUA_INVALID, GPULUA_OUT_OF_MEMORY, GPULUA_DEVICE_ERROR, GPULUA_SYSTEM_ERROR};
  for (int k = 0; k < 5; k++) assert_int_equal(statuses[k], k);
  const int types[] = {GPULUA_BOOL, GPULUA_I8,  GPULUA_I16, GPULUA_I32, GPULUA_I64, GPULUA_U8,  GPULUA_U16,
                       GPULUA_U32,  GPULUA_U64, GPULUA_F32, GPULUA_F64, GPULUA_F16, GPULUA_BF16};
  for (int k = 0; k < 13; k++) assert_int_equal(types[k], k + 1);
  assert_true(GPULUA_READ == 1 && GPULUA_READ_WRITE == 2);
  assert_int_equal(GPULUA_CURRENT_DEVICE, -1);
  assert_int_equal(GPULUA_CPU, -2);
  assert_int_equal(GPULUA_POOL_AUTOMATIC, UINT64_MAX - 1);
}

// The sizes are written out, since a host that was built with the first version passes these for ever.
TEST(the_first_versions_sizes_are_taken) {
  int32_t value = 7;
  gpulua_array *array;
  gpulua_memory memory = {48, &value, 1, 1, GPULUA_I32, GPULUA_CPU, .shaped = 1, .rank = -7};
  OK(gpulua_open(L, &(gpulua_open_options){.size = 16, .limit_bytes = 1}));
  OK(gpulua_wrap(NULL, &memory, NULL, NULL, &array));
  OK(gpulua_acquire(NULL, array, GPULUA_READ, &memory));
  OK(gpulua_release(NULL, array));
  assert_true(memory.size == 48 && memory.length == 1 && memory.rank == -7);
  gpulua_drop(array);
#if GPULUA_HAS_CUDA
  gpulua_pool *pool;
  OK(gpulua_pool_create(&(gpulua_pool_options){.size = 48}, &pool));
  if (device != GPULUA_CPU) OK(gpulua_pool_get_stats(pool, device, &(gpulua_pool_stats){.size = 64}));
  OK(gpulua_pool_destroy(pool));
#endif
}

MAIN_ON_EACH_DEVICE(cmocka_unit_test(fields_stay_where_they_are), cmocka_unit_test(constants_keep_their_values),
                    HOST_TEST(the_first_versions_sizes_are_taken))
