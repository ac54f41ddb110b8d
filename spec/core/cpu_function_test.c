// What scripts' functions bring into passes: literals, long programs, and combiners that fetch and check.
#include "cpu_passes.h"

enum { TERMS = 4000, LENGTH = CHUNK_LENGTH + BLOCK_LENGTH + 5 };

// The sum of value ~ k over all k below TERMS, with every term made before the first is used.
static Value sum_of_terms(Program *program, Value value) {
  Value terms[TERMS];
  for (int k = 0; k < TERMS; k++) terms[k] = apply_in(program, OP_XOR, value, literal_in(program, DTYPE_U32, k));
  for (int k = 1; k < TERMS; k++) terms[0] = apply_in(program, OP_ADD, terms[0], terms[k]);
  return terms[0];
}

static uint32_t expected_sum_of_terms(Bits value) {
  uint32_t sum = 0;
  for (uint32_t k = 0; k < TERMS; k++) sum += (uint32_t)value ^ k;
  return sum;
}

static void a_long_program_feeds_a_scan_in_place(void **state) {
  (void)state;
  new_pass(LENGTH - MAX_IN_PLACE_LAG);
  Region x = new_array(DTYPE_U32, LENGTH), before = copy_of(x), ahead = x;
  ahead.offset = MAX_IN_PLACE_LAG;
  ahead.end = x.end = pass.length;
  store(scan_named(OP_ADD, sum_of_terms(&pass.program, load(ahead))), x);
  run();
  uint32_t sum = 0;
  for (int64_t i = 0; i < pass.length; i++)
    assert_int_equal(element(x, i), sum += expected_sum_of_terms(element(before, i + MAX_IN_PLACE_LAG)));
}

static Bits sum_as_floats(Value value) {
  Value real = add_step(&pass.program, STEP_CAST, DTYPE_F32, 0, value, NO_VALUE, NO_VALUE);
  pass.sink = (Sink){.kind = SINK_REDUCE, .count = 1, .values = {real}, .identities = {(int16_t)add_parameter(0)}};
  name_combiner(&pass.sink.combiner, OP_ADD, DTYPE_F32);
  return run().reduced[0];
}

static void a_long_program_keeps_the_order_of_a_float_sum(void **state) {
  (void)state;
  new_pass(LENGTH);
  Region x = new_array(DTYPE_U32, LENGTH);
  Bits fused = sum_as_floats(sum_of_terms(&pass.program, load(x)));
  for (int64_t i = 0; i < LENGTH; i++) set_element(x, i, expected_sum_of_terms(element(x, i)));
  pass.program.count = 0;
  assert_int_equal(sum_as_floats(load(x)), fused);
}

static void a_long_program_has_bounded_registers(void **state) {
  (void)state;
  static PlacedStep steps[MAX_STEPS];
  new_pass(LENGTH);
  Value sum = sum_of_terms(&pass.program, constant(DTYPE_U32, 1));
  Routine routine;
  routine_prepare(&routine, &pass, &pass.program, (Readers){.results = &sum, .result_count = 1},
                  &(PlacedStep *){steps});
  Arena measure = {0};
  registers_lay_out(&(Registers){0}, &routine, routine_width(&routine, ORDERED_BLOCK_LENGTH), &measure);
  assert_in_range(measure.used, 1, 5 << 20);
}

// A state is a range of positions. Joining two faults unless they touch and `barriers` is false where they do.
static void scan_ranges(Region barriers) {
  Combiner *join = &pass.scan.combiner;
  Program *program = &join->program;
  declare_columns(join, 2, (Dtype[]){DTYPE_I64, DTYPE_I64});
  Value zero = literal_in(program, DTYPE_I64, 0),
        next = apply_in(program, OP_ADD, 1, literal_in(program, DTYPE_I64, 1));
  add_step(program, STEP_CHECK, DTYPE_NONE, 0, apply_in(program, OP_NE, next, 2), zero, 2);
  Value barred = add_step(program, STEP_FETCH, DTYPE_BOOL, add_input(barriers), 2, NO_VALUE, NO_VALUE);
  add_step(program, STEP_CHECK, DTYPE_NONE, 1, barred, zero, 2);
  join->results[0] = 0;
  join->results[1] = 3;
  pass.scan.inputs[0] = pass.scan.inputs[1] = position();
}

static void a_combiner_sees_only_adjacent_states_of_one_segment(void **state) {
  (void)state;
  static const uint64_t periods[] = {UINT64_MAX, 1, 3, 50, 10000};
  FOR_EACH_LENGTH(n) {
    for (int c = 0; c < 2 * COUNT_OF(periods); c++) {
      new_pass(n);
      Region heads = new_flags(n, periods[c / 2]);
      pass.scan.manner.exclusive = c % 2;
      pass.scan.head = load(heads);
      scan_ranges(heads);
      Region first = store_new(scanned(0)), last = store_new(scanned(1));
      assert_int_equal(run().fault_key, NO_FAULT);
      for (int64_t i = 0, start = 0; i < n; i++) {
        if (element(heads, i)) start = i;
        if (pass.scan.manner.exclusive && start == i) continue;
        assert_int_equal(element(first, i), start);
        assert_int_equal(element(last, i), i - pass.scan.manner.exclusive);
      }
    }
  }
}

static void a_combiner_faults_within_and_between_blocks(void **state) {
  (void)state;
  static const int64_t places[] = {1, 1001, ORDERED_BLOCK_LENGTH, LONG - 1};
  for (int c = 0; c < 2 * COUNT_OF(places); c++) {
    new_pass(LONG);
    Region barriers = new_flags(LONG, UINT64_MAX);
    set_element(barriers, places[c / 2], true);
    scan_ranges(barriers);
    if (c % 2) store_new(scanned(0));
    Outcome outcome = run();
    assert_int_equal(outcome.fault_key, MAX_LENGTH);
    assert_int_equal(outcome.fault_value, places[c / 2]);
  }
}

static void two_arrays_swap_in_place(void **state) {
  (void)state;
  new_pass(LONG);
  Region x = new_array(DTYPE_U16, LONG), y = new_array(DTYPE_U16, LONG), old_x = copy_of(x), old_y = copy_of(y);
  store(load(y), x);
  store(load(x), y);
  run();
  assert_same(x, old_y);
  assert_same(y, old_x);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_long_program_feeds_a_scan_in_place),
      cmocka_unit_test(a_long_program_keeps_the_order_of_a_float_sum),
      cmocka_unit_test(a_long_program_has_bounded_registers),
      cmocka_unit_test(a_combiner_sees_only_adjacent_states_of_one_segment),
      cmocka_unit_test(a_combiner_faults_within_and_between_blocks),
      cmocka_unit_test(two_arrays_swap_in_place),
  };
  return cmocka_run_group_tests(tests, open_cpu, release_buffers);
}
