// Wrapped and acquired memory: what scripts and the host each see of it.
#include "embed_host.h"

TEST(a_whole_overwrite_stays_in_the_hosts_memory) {
  int32_t *memory = counting(4);
  lend("x", describe(memory, 4), NULL, NULL);
  run("old = x + 10; x:assign(x:reverse() + 0); same(old, {11, 12, 13, 14}); x[2] = 9");
  close_state();
  assert_int_equal(element(memory, 0), 4);
  assert_int_equal(element(memory, 1), 9);
  deallocate(memory);
}

TEST(an_acquired_result_never_moves) {
  run("x = gpu.array({1, 2, 3}, 'i32') + 1; x[1] = 7");
  gpulua_array *x = get_global("x");
  gpulua_memory first = GPULUA_MEMORY_DEFAULTS, second = GPULUA_MEMORY_DEFAULTS;
  OK(gpulua_acquire(stream, x, GPULUA_READ, &first));
  sync_stream();
  assert_true(first.length == 3 && first.stride == 1 && first.type == GPULUA_I32 && first.device == device);
  assert_int_equal(element(first.data, 0), 7);
  OK(gpulua_release(stream, x));
  run("old = x + 1; x:assign(x + 10); same(old, {8, 4, 5}); x:free()");
  OK(gpulua_acquire(stream, x, GPULUA_READ, &second));
  sync_stream();
  assert_ptr_equal(second.data, first.data);
  assert_int_equal(element(first.data, 2), 14);
  OK(gpulua_release(stream, x));
  gpulua_drop(x);
}

TEST(recipes_keep_their_values_when_the_host_writes) {
  int32_t *memory = counting(4);
  lend("x", describe(memory, 4), NULL, NULL);
  run("old = x + 10; assert(x[1] == 1)");
  gpulua_array *x = get_global("x");
  OK(gpulua_acquire(stream, x, GPULUA_READ_WRITE, NULL));
  delay_stream();
  queue_fill(memory, 0, 4 * sizeof *memory);
  OK(gpulua_release(stream, x));
  run("assert(x[1] == 0); same(x, {0, 0, 0, 0}); same(old, {11, 12, 13, 14})");
  gpulua_drop(x);
  close_state();
  deallocate(memory);
}

TEST(a_map_is_checked_again_after_the_host_writes) {
  run("x, map = gpu.zeros(4), gpu.array({1, 2, 3, 4}, 'i32')");
  gpulua_array *map = get_global("map");
  // The first round finds the memory still the library's own.
  for (int round = 0; round < 2; round++) {
    run("map:assign {1, 2, 3, 4}; x:gather(map, {out = x})");
    gpulua_memory memory = GPULUA_MEMORY_DEFAULTS;
    OK(gpulua_acquire(stream, map, GPULUA_READ_WRITE, &memory));
    queue_fill(memory.data, 0, sizeof(int32_t));
    OK(gpulua_release(stream, map));
    run_failing("x:gather(map, {out = x})", "at position 1 is outside");
  }
  gpulua_drop(map);
}

TEST(copies_for_dead_recipes_do_not_pile_up) {
  run("x = gpu.zeros(1 << 16, 'i32'):eval(); gpu.pool.trim(); before = gpu.pool.stats().live_bytes");
  gpulua_array *x = get_global("x");
  for (int frame = 0; frame < 20; frame++) {
    run("assert((x * x):sum() == 0)");
    OK(gpulua_acquire(stream, x, GPULUA_READ_WRITE, NULL));
    OK(gpulua_release(stream, x));
  }
  run("assert(gpu.pool.stats().peak_bytes - before < 3 * 4 * #x)");
  gpulua_drop(x);
}

TEST(the_fields_of_structs_are_separate_arrays) {
  int32_t *memory = counting(6);
  gpulua_memory odd = describe(memory, 3), even = describe(memory + 5, 3), seen = GPULUA_MEMORY_DEFAULTS;
  odd.stride = 2;
  even.stride = -2;
  lend("odd", odd, NULL, NULL);
  lend("even", even, NULL, NULL);
  run("assert(odd[1] == 1); even:assign(even + odd); odd[1], odd[3] = 0, 0; same(even, {7, 7, 7})");
  gpulua_array *array = get_global("even");
  OK(gpulua_acquire(stream, array, GPULUA_READ, &seen));
  OK(gpulua_release(stream, array));
  gpulua_drop(array);
  assert_true(seen.data == even.data && seen.stride == -2);
  close_state();
  int32_t all[6];
  peek(all, memory, sizeof all);
  assert_memory_equal(all, ((int32_t[]){0, 7, 3, 7, 0, 7}), sizeof all);
  deallocate(memory);
}

static gpulua_memory describe_rows(int32_t *first, int64_t rows, int64_t width, int64_t pitch) {
  return (gpulua_memory){sizeof(gpulua_memory), first,     .type = GPULUA_I32,     .device = device,
                         .shaped = 1,           .rank = 2, .shape = {rows, width}, .strides = {pitch, 1}};
}

// As are a pitched image and its padding, or a vector in each struct and the field after it.
TEST(rows_leave_the_memory_between_them_to_other_arrays) {
  int32_t *memory = counting(12);
  gpulua_array *array;
  gpulua_memory padding = describe(memory + 3, 3), across = describe_rows(memory + 2, 2, 2, 4);
  padding.stride = 4;
  padding.type = GPULUA_U32;
  lend("image", describe_rows(memory, 3, 3, 4), NULL, NULL);
  lend("padding", padding, NULL, NULL);
  lend("corner", describe_rows(memory + 5, 2, 2, 4), NULL, NULL);
  REFUSED(gpulua_wrap(stream, &across, NULL, NULL, &array), "overlaps");
  across.rank = GPULUA_MAX_RANK + 1;
  REFUSED(gpulua_wrap(stream, &across, NULL, NULL, &array), "rank");
  run("old = corner + 0; image:scan {axis = 1, out = image}; same(old, {6, 7, 10, 11}); same(corner, {8, 10, 18, 21})"
      "image:assign(image:transpose()); padding:assign(padding + 1); turned = corner:transpose()");

  array = get_global("turned");
  gpulua_memory seen = GPULUA_MEMORY_DEFAULTS;
  REFUSED(gpulua_acquire(stream, array, GPULUA_READ, &seen), "copy");
  seen.shaped = 1;
  OK(gpulua_acquire(stream, array, GPULUA_READ, &seen));
  OK(gpulua_release(stream, array));
  gpulua_drop(array);
  assert_true(seen.data == memory + 5 && seen.rank == 2 && seen.shape[0] == 2 && seen.shape[1] == 2);
  assert_true(seen.strides[0] == 1 && seen.strides[1] == 4 && seen.length == 4);
  close_state();
  int32_t all[12];
  peek(all, memory, sizeof all);
  assert_memory_equal(all, ((int32_t[]){1, 6, 15, 5, 2, 8, 18, 9, 3, 10, 21, 13}), sizeof all);
  deallocate(memory);
}

TEST(a_second_wrapping_is_a_view_or_is_refused) {
  int32_t *memory = counting(6);
  int whole = 0, part = 0;
  lend("x", describe(memory, 4), count_call, &whole);
  lend("y", describe(memory + 1, 2), count_call, &part);
  run("old = x + 10; assert(x[2] == 2); y:assign(y + 5); assert(x[2] == 7); same(old, {11, 12, 13, 14})");

  gpulua_array *array;
  gpulua_memory straddling = describe(memory + 3, 2), retyped = describe(memory, 4);
  retyped.type = GPULUA_F32;
  REFUSED(gpulua_wrap(stream, &straddling, count_call, &part, &array), "overlaps");
  REFUSED(gpulua_wrap(stream, &retyped, count_call, &part, &array), "overlaps");

  run("old = x + 10; x:free(); y:free()");
  lend("again", describe(memory, 4), NULL, NULL);
  run("again:assign(again + 1); same(old, {11, 17, 18, 14})");
  close_state();
  assert_true(whole == 1 && part == 1);
  deallocate(memory);
}

TEST(read_only_memory_refuses_every_write) {
  int32_t *memory = counting(3);
  gpulua_memory description = describe(memory, 3);
  description.read_only = 1;
  lend("x", description, NULL, NULL);
  run_failing("x[1] = 0", "read-only");
  run_failing("x:reverse():assign(0)", "read-only");
  run_failing("x:scan{out = x}", "read-only");
  run_failing("gpu.scatter(0, {1}, x)", "read-only");
  run_failing("gpu.spawn(function() x:slice(2)[1] = 0 end):join()", "read-only");
  run("local y = x:copy(); y[1] = 5; same(y, {5, 2, 3}); same(x, {1, 2, 3})");
  close_state();
  deallocate(memory);
}

// It starts one element into an allocation, and ends with it.
static void check_loose_memory(gpulua_type type, size_t size) {
  enum { LENGTH = 1003 };
  char *memory = allocate((LENGTH + 1) * size), before[8];
  poke(memory, "guardian", size);
  gpulua_memory description = describe(memory + size, LENGTH);
  description.type = type;
  lend("x", description, NULL, NULL);
  run("local n, want = #x, {}\n"
      "for i = 1, n do want[i] = i * i % 7 end\n"
      "x:assign(gpu.array(want, x.dtype))\n"
      "x:scan('xor', {out = x})\n"
      "for i = 2, n do want[i] = want[i] ~ want[i - 1] end\n"
      "gpu.array({1, 2, 3}, x.dtype):scatter({1, n, n}, x, {op = 'add', any_order = true})\n"
      "want[1], want[n] = want[1] + 1, want[n] + 5\n"
      "same(x, want)\n"
      "local sum = 0; for i = 1, n do sum = sum + want[i] end; assert(x:sum() == sum)");
  close_state();
  peek(before, memory, size);
  assert_memory_equal(before, "guardian", size);
  deallocate(memory);
}

TEST(bytes_need_no_alignment) { check_loose_memory(GPULUA_U8, 1); }
TEST(words_need_only_their_own_alignment) { check_loose_memory(GPULUA_I32, 4); }

TEST(bad_memory_gives_a_status_and_a_message) {
  int32_t *memory = counting(4);
  int calls = 0;
  gpulua_array *array;
  gpulua_memory good = describe(memory, 4), bad;
#define REFUSED_WITH(change, fragment)                                      \
  bad = good, bad.change;                                                   \
  REFUSED(gpulua_wrap(stream, &bad, count_call, &calls, &array), fragment); \
  assert_null(array)
  REFUSED_WITH(data = NULL, "NULL");
  REFUSED_WITH(data = (char *)memory + 2, "aligned");
  REFUSED_WITH(length = -1, "length");
  REFUSED_WITH(length = INT64_MAX, "length");
  REFUSED_WITH(stride = 0, "stride");
  REFUSED_WITH(stride = INT64_MIN, "span");
  REFUSED_WITH(type = 0, "gpulua_type");
  REFUSED_WITH(size = 8, "size");
  REFUSED_WITH(reserved = 1, "reserved");
  bad = good, bad.device = 60;
  assert_int_equal(gpulua_wrap(stream, &bad, count_call, &calls, &array), GPULUA_DEVICE_ERROR);
  REFUSED(gpulua_wrap(stream, NULL, NULL, NULL, &array), "NULL");
  REFUSED(gpulua_wrap(stream, &good, count_call, &calls, NULL), "NULL");
  REFUSED(gpulua_acquire(stream, NULL, GPULUA_READ, NULL), "NULL");
  REFUSED(gpulua_release(stream, NULL), "NULL");
  gpulua_drop(NULL);
  assert_int_equal(calls, 0);

  bad = describe(NULL, 0);
  OK(gpulua_wrap(stream, &bad, count_call, &calls, &array));
  REFUSED(gpulua_acquire(stream, array, 0, NULL), "gpulua_access");
  OK(gpulua_acquire(stream, array, GPULUA_READ_WRITE, &bad));
  OK(gpulua_release(stream, array));
  gpulua_drop(array);
  assert_true(calls == 1 && bad.length == 0);
  deallocate(memory);
}

TEST(an_acquired_array_refuses_writes_until_its_last_release) {
  run("m = gpu.zeros({4, 6}, 'i32'); flat = m:reshape{24}; left = m:slice(1, 3, {axis = 2})");
  gpulua_array *left = get_global("left"), *whole = get_global("m");
  REFUSED(gpulua_release(stream, left), "not acquired");
  OK(gpulua_acquire(stream, left, GPULUA_READ, NULL));
  OK(gpulua_acquire(stream, left, GPULUA_READ_WRITE, NULL));
  REFUSED(gpulua_release(stream, whole), "not acquired");
  for (int times = 2; times > 0; times--) {
    run_failing("left:assign(1)", "acquired");
    run_failing("flat[1] = 1", "acquired");
    run_failing("flat:scan{out = flat}", "acquired");
    run_failing("flat:slice(9, 10):assign(1)", "acquired");
    run("m:slice(4, 6, {axis = 2}):assign(2); flat:slice(10, 12):assign(3)");
    OK(gpulua_release(stream, left));
  }
  REFUSED(gpulua_release(stream, left), "released already");
  run("assert(left:sum() == 0 and m:sum() == 27); left:assign(1); assert(m:sum() == 39)");
  OK(gpulua_acquire(stream, whole, GPULUA_READ, NULL));
  gpulua_drop(left);
  gpulua_drop(whole);
}

MAIN_ON_EACH_DEVICE(HOST_TEST(an_acquired_array_refuses_writes_until_its_last_release),
                    HOST_TEST(a_whole_overwrite_stays_in_the_hosts_memory), HOST_TEST(an_acquired_result_never_moves),
                    HOST_TEST(recipes_keep_their_values_when_the_host_writes),
                    HOST_TEST(a_map_is_checked_again_after_the_host_writes),
                    HOST_TEST(copies_for_dead_recipes_do_not_pile_up),
                    HOST_TEST(the_fields_of_structs_are_separate_arrays),
                    HOST_TEST(rows_leave_the_memory_between_them_to_other_arrays),
                    HOST_TEST(a_second_wrapping_is_a_view_or_is_refused),
                    HOST_TEST(read_only_memory_refuses_every_write), HOST_TEST(bytes_need_no_alignment),
                    HOST_TEST(words_need_only_their_own_alignment), HOST_TEST(bad_memory_gives_a_status_and_a_message))
