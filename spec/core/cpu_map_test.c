// Element-wise programs: loads, fetches, stores, checks, and passes in place.
#include "cpu_passes.h"

#include "base/measures.h"
#include "memory/pool.h"

// Elements offset, offset + stride and so on, for all positions of the pass.
static Region view(Region whole, int64_t offset, int64_t stride) {
  return (Region){whole.buffer, whole.type, offset, stride, 0, pass.length};
}

static void moves_keep_every_bit_at_any_stride(void **state) {
  (void)state;
  static const int strides[][2] = {{1, 1}, {-1, 1}, {1, -1}, {0, 1}, {3, -2}};
  static const Dtype types[] = {DTYPE_U8, DTYPE_I16, DTYPE_F32, DTYPE_F64};
  FOR_EACH_LENGTH(n) {
    for (int s = 0; s < COUNT_OF(strides); s++) {
      new_pass(n);
      Dtype type = types[(n + s) % COUNT_OF(types)];
      Region from = view(new_array(type, 3 * n), strides[s][0] < 0 ? n : 1, strides[s][0]);
      Region target = new_array(type, 3 * n), expected = copy_of(target);
      Region to = view(target, strides[s][1] < 0 ? 2 * n : 1, strides[s][1]);
      for (int64_t i = 0; i < n; i++) set_element(expected, to.offset + i * to.stride, element(from, i));
      Value bits = add_step(&pass.program, STEP_BITCAST, dtype_of_category(CATEGORY_UNSIGNED, dtype_size(type)), 0,
                            load(from), NO_VALUE, NO_VALUE);
      store(add_step(&pass.program, STEP_BITCAST, type, 0, bits, NO_VALUE, NO_VALUE), to);
      run();
      assert_same(target, expected);
    }
  }
}

static void loads_stay_within_their_region(void **state) {
  (void)state;
  FOR_EACH_LENGTH(n) {
    new_pass(2 * n);
    Region front = new_array(DTYPE_U32, n), back = new_array(DTYPE_U32, n), expected = new_array(DTYPE_U32, 2 * n);
    for (int64_t i = 0; i < 2 * n; i++) set_element(expected, i, i < n ? element(front, i) : element(back, i - n));
    Value below = leaf(&pass.program, STEP_BELOW, DTYPE_BOOL, add_parameter(n)), early = load(front);
    Value late = apply(OP_COPY, load((Region){back.buffer, back.type, -n, 1, n, 2 * n}), NO_VALUE);
    Region out =
        store_new(apply(OP_NOT, apply(OP_NOT, select_in(&pass.program, below, early, late), NO_VALUE), NO_VALUE));
    run();
    assert_same(out, expected);
  }
}

static void a_long_program_keeps_each_value_while_it_is_needed(void **state) {
  (void)state;
  enum { STEPS = 300, LENGTH = 2 * BLOCK_LENGTH + 5 };
  new_pass(LENGTH);
  Region x = new_array(DTYPE_I64, LENGTH);
  load(x);
  position();
  while (pass.program.count < STEPS) {
    int count = pass.program.count;
    if (random_bits() % 8 == 0)
      constant(DTYPE_I64, random_bits());
    else
      apply(count % 2 ? OP_SUB : OP_XOR, (Value)(count - 1), (Value)(random_bits() % count));
  }
  Region outputs[MAX_COLUMNS];
  for (int k = 0; k < MAX_COLUMNS; k++) outputs[k] = store_new((Value)(STEPS - 1 - k / 2 * 74));
  run();
  for (int64_t i = 0; i < LENGTH; i++) {
    Bits values[STEPS] = {element(x, i), i};
    for (int s = 2; s < STEPS; s++) {
      Step step = pass.program.steps[s];
      if (step.kind == STEP_PARAMETER)
        values[s] = pass.parameters[step.slot];
      else
        values[s] = step.slot == OP_SUB ? values[step.a] - values[step.b] : values[step.a] ^ values[step.b];
    }
    for (int k = 0; k < MAX_COLUMNS; k++) assert_int_equal(element(outputs[k], i), values[pass.sink.values[k]]);
  }
}

static void a_guarded_fetch_ignores_wild_indices(void **state) {
  (void)state;
  FOR_EACH_LENGTH(n) {
    new_pass(n);
    Region source = view(new_array(DTYPE_U16, 2 * n), 2 * n - 1, -2);
    Region index = new_array(DTYPE_I64, n), guard = new_flags(n, 2), expected = new_array(DTYPE_U16, n);
    for (int64_t i = 0; i < n; i++) {
      if (element(guard, i)) set_element(index, i, random_bits() % n);
      set_element(expected, i, element(guard, i) ? element(source, (int64_t)element(index, i)) : 0);
    }
    Value at = load(index);
    Region out =
        store_new(add_step(&pass.program, STEP_FETCH, DTYPE_U16, add_input(source), at, load(guard), NO_VALUE));
    run();
    assert_same(out, expected);
  }
}

static void the_least_fault_is_kept(void **state) {
  (void)state;
  new_pass(LONG);
  Region flags[] = {new_array(DTYPE_BOOL, LONG), new_flags(LONG, 3)}, values = new_array(DTYPE_I64, LONG);
  memset(data_of(flags[0]), 0, LONG);
  Value last = constant(DTYPE_I64, LONG - 1), backwards = apply(OP_SUB, last, position()), value = load(values);
  for (int k = 0; k < 2; k++) add_step(&pass.program, STEP_CHECK, DTYPE_NONE, k + 1, load(flags[k]), backwards, value);
  for (int64_t i = 5; i < LONG - 100; i += 1000) set_element(flags[0], i, 1);
  int64_t latest = (LONG - 106) / 1000 * 1000 + 5;
  Outcome outcome = run();
  assert_int_equal(outcome.fault_key, MAX_LENGTH + LONG - 1 - latest);
  assert_int_equal(outcome.fault_value, element(values, latest));

  for (int k = 0; k < 2; k++) memset(data_of(flags[k]), 0, LONG);
  assert_int_equal(run().fault_key, NO_FAULT);
}

// x[i] = x[i + lag] - x[i - lag / 2], or the running sum of that, where x has a margin on both sides.
static void check_in_place(int64_t n, int lag, int stride, bool scans) {
  enum { MARGIN = MAX_IN_PLACE_LAG };
  new_pass(n);
  Region whole = new_array(DTYPE_U32, (n + 2 * MARGIN) * abs(stride)), expected = copy_of(whole);
  int64_t offset = stride > 0 ? MARGIN * stride : whole.end - 1 + MARGIN * stride;
  Region one = view(whole, offset + lag * stride, stride), other = view(whole, offset - lag / 2 * stride, stride);
  Bits sum = 0;
  for (int64_t i = 0; i < n; i++) {
    sum = (scans ? sum : 0) + element(one, i) - element(other, i);
    set_element(expected, offset + i * stride, sum);
  }
  Value left = load(one), difference = apply(OP_SUB, left, load(other));
  store(scans ? scan_named(OP_ADD, difference) : difference, view(whole, offset, stride));
  run();
  assert_same(whole, expected);
}

static void in_place_is_as_if_all_were_read_first(void **state) {
  (void)state;
  static const int cases[][2] = {{0, 1}, {-1, 1}, {1, -1}, {32, 1}, {-32, -2}, {7, 3}};
  FOR_EACH_LENGTH(n) {
    for (int c = 0; c < 2 * COUNT_OF(cases); c++) check_in_place(n, cases[c / 2][0], cases[c / 2][1], c % 2);
  }
}

static void two_outputs_may_swap(void **state) {
  (void)state;
  new_pass(LONG);
  Region a = new_array(DTYPE_I16, LONG), b = new_array(DTYPE_I16, LONG), old_a = copy_of(a), old_b = copy_of(b);
  store(load(b), a);
  store(load(a), b);
  run();
  assert_same(a, old_b);
  assert_same(b, old_a);
}

// The longest lag under a scan has the most edges to save.
static Region prepare_hungriest_pass(void) {
  enum { LENGTH = 1 << 21 };
  new_pass(LENGTH);
  Region x = new_array(DTYPE_U64, LENGTH);
  store(scan_named(OP_XOR, load((Region){x.buffer, x.type, -MAX_IN_PLACE_LAG, 1, MAX_IN_PLACE_LAG, LENGTH})), x);
  assert_int_equal(pool_trim(pool_of(cpu)), STATUS_OK);
  return x;
}

static void scratch_is_under_a_hundredth_and_is_returned(void **state) {
  (void)state;
  prepare_hungriest_pass();
  size_t before = pool_stats(pool_of(cpu)).live_bytes;
  uint64_t launches = counter_read(COUNTER_LAUNCHES);
  run();
  assert_in_range(pool_stats(pool_of(cpu)).peak_bytes, before + 1, before + before / 100);
  assert_int_equal(pool_stats(pool_of(cpu)).live_bytes, before);
  assert_int_equal(counter_read(COUNTER_LAUNCHES), launches + 1);
}

static void without_memory_nothing_is_written(void **state) {
  (void)state;
  Region x = prepare_hungriest_pass(), before = copy_of(x);
  PoolSettings usual = pool_settings(pool_of(cpu)), full = usual;
  full.limit_bytes = pool_stats(pool_of(cpu)).live_bytes;
  assert_int_equal(pool_configure(pool_of(cpu), &full), STATUS_OK);
  Status status = cpu_backend.launch(stream, &pass, NULL, TIER_AUTO);
  assert_int_equal(pool_configure(pool_of(cpu), &usual), STATUS_OK);
  assert_int_equal(status, STATUS_OUT_OF_MEMORY);
  assert_int_equal(stream_sync(stream), STATUS_OK);
  assert_same(x, before);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(moves_keep_every_bit_at_any_stride),
      cmocka_unit_test(loads_stay_within_their_region),
      cmocka_unit_test(a_long_program_keeps_each_value_while_it_is_needed),
      cmocka_unit_test(a_guarded_fetch_ignores_wild_indices),
      cmocka_unit_test(the_least_fault_is_kept),
      cmocka_unit_test(in_place_is_as_if_all_were_read_first),
      cmocka_unit_test(two_outputs_may_swap),
      cmocka_unit_test(scratch_is_under_a_hundredth_and_is_returned),
      cmocka_unit_test(without_memory_nothing_is_written),
  };
  return cmocka_run_group_tests(tests, open_cpu, release_buffers);
}
