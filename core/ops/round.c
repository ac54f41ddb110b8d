// Rounding to decimal places, by NumPy's formula.
#include <math.h>

#include "array/kinds.h"
#include "ops/ops.h"

static Expr *round_floats(Builder *b, Expr *given, int64_t digits) {
  Dtype type = dtype_computed(given->type);
  Expr *x = build_cast(b, given, type), *scale = build_scalar(b, type, scalar_float(pow(10, fabs((double)digits))));
  Expr *scaled = build_apply(b, digits > 0 ? OP_MUL : OP_DIV, x, scale),
       *whole = build_apply(b, OP_ROUND, scaled, NULL);
  // The scale may be infinite.
  Expr *rounded = build_select(b, apply_integer(b, OP_EQ, whole, 0), whole,
                               build_apply(b, digits > 0 ? OP_DIV : OP_MUL, whole, scale));
  // A float that has no such places stays as it is, where the formula would disturb it or overflow.
  Expr *has_places =
      apply_integer(b, OP_LT, build_apply(b, OP_ABS, scaled, NULL), INT64_C(1) << (type == DTYPE_F32 ? 24 : 53));
  return build_cast(b, build_select(b, has_places, rounded, x), given->type);
}

// A result that is beyond the type wraps, as in arithmetic.
static Expr *round_integers(Builder *b, Expr *given, int64_t digits) {
  Dtype type = given->type == DTYPE_U64 ? DTYPE_U64 : DTYPE_I64;
  Bits size = 1;
  for (; digits < 0 && size <= dtype_highest(type) / 10; digits++) size *= 10;
  Expr *x = build_cast(b, given, type), *scale = build_constant(b, type, size);
  Expr *below = build_apply(b, OP_IDIV, x, scale),
       *rest = build_apply(b, OP_SUB, x, build_apply(b, OP_MUL, below, scale));
  Expr *rises =
      apply_integer(b, OP_GT, build_apply(b, OP_ADD, rest, apply_integer(b, OP_AND, below, 1)), (int64_t)(size / 2));
  Expr *whole = build_apply(b, OP_ADD, below, build_cast(b, rises, type));
  // Of a power of ten that is beyond the type, the only multiple within it is 0.
  return build_cast(b, apply_integer(b, OP_MUL, whole, digits < 0 ? 0 : (int64_t)size), given->type);
}

Status array_round(Call *call, Array *x, int64_t digits, Array **result) {
  Operation o;
  Builder *b = &o.builder;
  Term term;
  TRY(operation_open_input(&o, call, x, &term));
  Expr *values = kinds_numbers(&o, term, "the operand").expr;
  if (digits && dtype_is_float(values->type))
    values = round_floats(b, values, digits);
  else
    values = digits < 0 ? round_integers(b, values, digits) : build_apply(b, OP_ROUND, values, NULL);
  return operation_deliver(&o, &(Term){.expr = values}, result);
}
