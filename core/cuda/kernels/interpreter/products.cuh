// The quick ways of factor.cuh, on registers. Included once for each type, which T, BITS and Columns name.

#define TO_BITS(a) (BITS == 32 ? f32_to_bits((f32)(a)) : f64_to_bits(a))
#define FROM_BITS(bits) (BITS == 32 ? (T)f32_from_bits(bits) : (T)f64_from_bits(bits))

// A product is taken as a recurrence whose value nobody reads.
typedef struct {
  T c0, FACTOR, EXPONENT;
} Columns;

#include "factor.cuh"

DEVICE Columns read_columns(T, Registers state) {
  const Columns columns = {FROM_BITS(*register_at(state, 0)), FROM_BITS(*register_at(state, GIVEN.affine)),
                           FROM_BITS(*register_at(state, GIVEN.affine + 1))};
  return columns;
}

// Returns whether a state is infinite, or a plain product may have underflowed.
DEVICE bool take_quick_way(T type, QuickWay way, Registers earlier, Registers later, Registers result) {
  Columns columns = read_columns(type, later);
  bool fails = false;
  if (way == IS_INFINITE) return !is_finite(columns.FACTOR) || !is_finite(columns.c0);
  if (way == NORMALIZE) columns = normalize(columns);
  if (way == COMBINE_PLAINLY) columns = combine_plainly(read_columns(type, earlier), columns, &fails);
  if (way == COMBINE_NORMALIZED) columns = combine_normalized(read_columns(type, earlier), columns, &fails);
  if (way == COMBINE_NORMALIZED && fails && GIVEN.affine) {
    execute(GIVEN.combine, earlier, later, result);
    columns.c0 = FROM_BITS(*register_at(result, 0));
  }
  *register_at(result, 0) = TO_BITS(columns.c0);
  *register_at(result, GIVEN.affine) = TO_BITS(columns.FACTOR);
  *register_at(result, GIVEN.affine + 1) = TO_BITS(columns.EXPONENT);
  return fails;
}

#undef T
#undef BITS
#undef Columns
#undef TO_BITS
#undef FROM_BITS
