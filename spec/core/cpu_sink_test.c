// Reductions and scatters.
#include "cpu_passes.h"

#include <math.h>

static void reduce_column(Value value, Bits identity) {
  pass.sink.kind = SINK_REDUCE;
  pass.sink.identities[pass.sink.count] = (int16_t)add_parameter(identity);
  pass.sink.values[pass.sink.count++] = value;
}

static Region new_floats(int64_t n) {
  Region x = new_array(DTYPE_F32, n);
  for (int64_t i = 0; i < n; i++) ((float *)data_of(x))[i] = (float)(uint32_t)random_bits() / 7;
  return x;
}

static void a_sum_counts_every_element_once(void **state) {
  (void)state;
  FOR_EACH_LENGTH(n) {
    new_pass(n);
    Region x = new_array(DTYPE_U32, n);
    uint32_t sum = 0;
    for (int64_t i = 0; i < n; i++) sum += element(x, i);
    reduce_column(load(x), 0);
    name_combiner(&pass.sink.combiner, OP_ADD, DTYPE_U32);
    assert_int_equal(run().reduced[0], sum);
  }
}

static void two_columns_find_the_first_least_element(void **state) {
  (void)state;
  FOR_EACH_LENGTH(n) {
    new_pass(n);
    Region x = new_array(DTYPE_U16, n);
    int64_t best = 0;
    for (int64_t i = 0; i < n; i++)
      if (element(x, i) < element(x, best)) best = i;
    reduce_column(load(x), UINT16_MAX);
    reduce_column(position(), INT64_MAX);
    Combiner *combiner = &pass.sink.combiner;
    Program *program = &combiner->program;
    declare_columns(combiner, 2, (Dtype[]){DTYPE_U16, DTYPE_I64});
    Value tie = apply_in(program, OP_EQ, 0, 2), sooner = apply_in(program, OP_LT, 1, 3);
    Value wins = select_in(program, tie, sooner, apply_in(program, OP_LT, 0, 2));
    for (Value k = 0; k < 2; k++) combiner->results[k] = select_in(program, wins, k, (Value)(k + 2));
    Outcome outcome = run();
    assert_int_equal(outcome.reduced[0], element(x, best));
    assert_int_equal(outcome.reduced[1], best);
  }
}

static void a_float_sum_is_accurate_and_ignores_the_thread_count(void **state) {
  (void)state;
  FOR_EACH_LENGTH(n) {
    new_pass(n);
    Region x = new_floats(n);
    double sum = 0;
    for (int64_t i = 0; i < n; i++) sum += ((float *)data_of(x))[i];
    reduce_column(load(x), 0);
    name_combiner(&pass.sink.combiner, OP_ADD, DTYPE_F32);
    Bits alone = run_on(1).reduced[0];
    assert_true(fabs(scalar_from_bits(DTYPE_F32, alone).real / sum - 1) < 3e-7);
    for (int threads = 2; threads <= THREADS; threads++) assert_int_equal(run_on(threads).reduced[0], alone);
  }
}

static void check_scatter(int64_t n, Operator op) {
  enum { SLOTS = 100 };
  new_pass(n);
  Region x = new_floats(n), index = new_array(DTYPE_I64, n), guard = new_flags(n, 2);
  Region out = new_floats(SLOTS), expected = copy_of(out);
  for (int64_t i = 0; i < n; i++) {
    if (!element(guard, i)) continue;
    set_element(index, i, random_bits() % SLOTS);
    float *slot = (float *)data_of(expected) + SLOTS - 1 - element(index, i), value = ((float *)data_of(x))[i];
    *slot = op == OP_ADD ? *slot + value : value;
  }
  pass.sink = (Sink){.kind = SINK_SCATTER, .count = 1, .op = op};
  pass.sink.values[0] = load(x);
  pass.sink.index = load(index);
  pass.sink.guard = load(guard);
  pass.outputs[0] = (Region){out.buffer, out.type, SLOTS - 1, -1, 0, SLOTS};
  run();
  assert_same(out, expected);
}

static void scatters_land_in_the_order_of_positions(void **state) {
  (void)state;
  FOR_EACH_LENGTH(n) {
    check_scatter(n, OP_LAST);
    check_scatter(n, OP_ADD);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_sum_counts_every_element_once),
      cmocka_unit_test(two_columns_find_the_first_least_element),
      cmocka_unit_test(a_float_sum_is_accurate_and_ignores_the_thread_count),
      cmocka_unit_test(scatters_land_in_the_order_of_positions),
  };
  return cmocka_run_group_tests(tests, open_cpu, release_buffers);
}
