// The loops that this processor picks, against the baseline's taken one element at a time, on awkward bits. The specs
// check the former against an oracle; under a sanitizer this also shows that no formula is undefined anywhere.
#include "cpu_passes.h"

#include <math.h>

enum { SPECIALS = 20, LENGTH = 2 * SPECIALS * SPECIALS + 3 };

static Bits special(Dtype type, int which) {
  static const double reals[SPECIALS] = {0,       -0.0,   1,     -1,       2,         0.5,    -2.5,
                                         255.5,   -128.5, 65536, 0x1p31,   -0x1p31,   0x1p32, 0x1p63,
                                         -0x1p63, 0x1p64, 1e-40, INFINITY, -INFINITY, NAN};
  static const int integers[SPECIALS - 2] = {0, 1, -1, 2, -2, 3, 7, 8, -8, 15, 16, 31, 32, -32, 63, 64, -64, 65};
  Bits bits = 0;
  if (type == DTYPE_BOOL) return which % 2;
  if (dtype_is_integer(type))
    return which == 0 ? dtype_lowest(type) : which == 1 ? dtype_highest(type) : (Bits)integers[which - 2];
  assert_int_equal(scalar_to_bits(scalar_float(reals[which]), type, &bits), STATUS_OK);
  return bits;
}

// All pairs of special values, and then random bits.
static void make_operands(Dtype type, Region *a, Region *b) {
  release_buffers(NULL);
  *a = new_array(type, LENGTH);
  *b = new_array(type, LENGTH);
  for (int i = 0; i < SPECIALS * SPECIALS; i++) {
    set_element(*a, i, special(type, i / SPECIALS));
    set_element(*b, i, special(type, i % SPECIALS));
  }
}

static bool is_nan(Region x, int i) {
  return dtype_is_float(x.type) && isnan(scalar_from_bits(x.type, element(x, i)).real);
}

// Which operand's payload an arithmetic NaN takes is up to the compiler.
static void assert_agree(Region whole, Region single, const char *what, Dtype operand) {
  for (int i = 0; i < LENGTH; i++)
    if (element(whole, i) != element(single, i) && !(is_nan(whole, i) && is_nan(single, i)))
      fail_msg("%s of %s differs at %d", what, dtype_name(operand), i);
}

static void operators_agree(void **state) {
  (void)state;
  for (Operator op = OP_NONE + 1; op < OP_COUNT; op++) {
    for (Dtype type = DTYPE_BOOL; type < DTYPE_F16; type++) {
      Region a, b;
      make_operands(type, &a, &b);
      Region whole = new_array(operator_result_type(op, type), LENGTH), single = new_array(whole.type, LENGTH);
      vector_loops()->apply[op][type](data_of(whole), data_of(a), data_of(b), LENGTH);
      for (int i = 0; i < LENGTH; i++)
        baseline_loops.apply[op][type](region_address(&single, i), region_address(&a, i), region_address(&b, i), 1);
      assert_agree(whole, single, operator_table[op].name, type);
    }
  }
}

static void casts_agree(void **state) {
  (void)state;
  for (Dtype from = DTYPE_BOOL; from < DTYPE_COUNT; from++) {
    for (Dtype to = DTYPE_BOOL; to < DTYPE_COUNT; to++) {
      if (dtype_is_half(from) && to != DTYPE_F32) continue;
      Region a, b;
      make_operands(from, &a, &b);
      Region whole = new_array(to, LENGTH), single = new_array(to, LENGTH);
      vector_loops()->cast[from](data_of(whole), to, data_of(b), LENGTH);
      for (int i = 0; i < LENGTH; i++)
        baseline_loops.cast[from](region_address(&single, i), to, region_address(&b, i), 1);
      assert_agree(whole, single, dtype_name(to), from);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(operators_agree), cmocka_unit_test(casts_agree)};
  return cmocka_run_group_tests(tests, open_cpu, release_buffers);
}
