#include "expr/typing.h"

#include <math.h>

Expr *typed_cast(Builder *b, Term term, Dtype type) {
  return term.expr ? build_cast(b, term.expr, type) : build_scalar(b, type, term.scalar);
}

// The type that a term brings to a promotion: a scalar counts only if it is of a wider kind than the array beside it.
static Dtype type_beside(Term term, Term other) {
  if (term.expr || !other.expr) return term_type(term);
  Dtype array = other.expr->type;
  bool wider = term.scalar.kind == SCALAR_FLOAT ? !dtype_is_float(array)
                                                : term.scalar.kind == SCALAR_INTEGER && array == DTYPE_BOOL;
  return wider ? term_type(term) : array;
}

static Dtype common_type(Builder *b, Term left, Term right) {
  Dtype common = DTYPE_I64;
  if (!b->status) b->status = dtype_promote(type_beside(left, right), type_beside(right, left), &common);
  return common;
}

static Operator mirrored(Operator op) {
  return op == OP_LT ? OP_GT : op == OP_GT ? OP_LT : op == OP_LE ? OP_GE : op == OP_GE ? OP_LE : op;
}

// The comparison's answer when the left side is the lesser.
static Expr *answer_if_less(Builder *b, Operator op) {
  return build_constant(b, DTYPE_BOOL, op == OP_LT || op == OP_LE || op == OP_NE);
}

static Expr *compare_signed_with_u64(Builder *b, Operator op, Expr *left, Expr *right) {
  Expr *negative = apply_integer(b, OP_LT, left, 0);
  return build_select(b, negative, answer_if_less(b, op), build_apply(b, op, build_cast(b, left, DTYPE_U64), right));
}

// Rounding a 64-bit integer to f64 keeps its order with any other float. A tie is settled among integers.
static Expr *compare_long_with_float(Builder *b, Operator op, Expr *whole, Expr *real) {
  Expr *rounded = build_cast(b, whole, DTYPE_F64);
  Expr *limit = build_real(b, whole->type == DTYPE_U64 ? 0x1p64 : 0x1p63);
  Expr *tie = build_select(b, build_apply(b, OP_EQ, real, limit), answer_if_less(b, op),
                           build_apply(b, op, whole, build_cast(b, real, whole->type)));
  return build_select(b, build_apply(b, OP_EQ, rounded, real), tie, build_apply(b, op, rounded, real));
}

// The comparisons that a common type would get wrong, with the integer array on the left; otherwise NULL.
static Expr *compare_exactly(Builder *b, Operator op, Term left, Term right) {
  if (!left.expr || !dtype_is_integer(left.expr->type)) return NULL;
  Dtype type = left.expr->type, other = term_type(right);
  if (right.expr && other == DTYPE_U64 && dtype_category(type) == CATEGORY_SIGNED)
    return compare_signed_with_u64(b, op, left.expr, right.expr);
  if (!right.expr && other == DTYPE_I64 && !scalar_fits(right.scalar, type))
    return build_apply(b, op, typed_cast(b, left, other), typed_cast(b, right, other));
  if (dtype_size(type) == 8 && dtype_is_float(other) && (right.expr || fabs(right.scalar.real) >= 0x1p53))
    return compare_long_with_float(b, op, left.expr, typed_cast(b, right, DTYPE_F64));
  return NULL;
}

// An integer operand of `/` or `^` becomes f64 before any promotion, so that its size and sign cannot matter.
static Term as_real(Builder *b, Term term, Term other) {
  if (dtype_is_float(term_type(term)) || dtype_is_float(term_type(other))) return term;
  if (!term.expr && type_beside(term, other) == DTYPE_U64) term.expr = typed_cast(b, term, DTYPE_U64);
  return term_of(typed_cast(b, term, DTYPE_F64));
}

bool is_lost_in(Dtype type, Term term) {
  if (!dtype_is_half(type) || term.expr) return false;
  double value = scalar_real(term.scalar);
  return dtype_overflows(type, value) || (value != 0 && dtype_round(type, value) == 0);
}

bool typed_apply_can_fault(Operator op, Term left, Term right) {
  if (operator_table[op].typing != TYPING_DIVISION) return false;
  if (dtype_is_float(term_type(left)) || dtype_is_float(term_type(right))) return false;
  if (!right.expr) return right.scalar.integer == 0;
  return !ramp_is_between(right.expr->ramp, right.expr->length, 1, INT64_MAX);
}

Expr *typed_apply(Builder *b, Operator op, Term left, Term right, const Fault *fault) {
  const OperatorInfo *info = &operator_table[op];
  bool binary = info->operands == 2;
  if (binary && info->typing == TYPING_COMPARISON) {
    Expr *exact = compare_exactly(b, op, left, right);
    if (!exact) exact = compare_exactly(b, mirrored(op), right, left);
    if (exact) return exact;
  }
  if (binary && info->typing == TYPING_REAL) {
    Term real_left = as_real(b, left, right);
    right = as_real(b, right, left);
    left = real_left;
  }
  Dtype type = binary ? common_type(b, left, right) : term_type(left);
  if (!b->status) b->status = operator_operand_type(op, type, &type);
  if (binary && (is_lost_in(type, left) || is_lost_in(type, right))) {
    Expr *wide = build_apply(b, op, typed_cast(b, left, DTYPE_F32), typed_cast(b, right, DTYPE_F32));
    return build_cast(b, wide, operator_result_type(op, type));
  }
  Expr *first = typed_cast(b, left, type), *second = binary ? typed_cast(b, right, type) : NULL;
  Expr *value = build_apply(b, op, first, second);
  if (!binary || !typed_apply_can_fault(op, left, right)) return value;
  Expr *by_zero = apply_integer(b, OP_EQ, second, 0);
  return build_checked(b, value, by_zero, build_integer(b, DTYPE_I64, 0), fault);
}

Expr *typed_select(Builder *b, Expr *mask, Term if_true, Term if_false) {
  Dtype type = common_type(b, if_true, if_false);
  return build_select(b, mask, typed_cast(b, if_true, type), typed_cast(b, if_false, type));
}

void typed_expect_convertible(Builder *b, Dtype from, Dtype to) {
  if (dtype_is_float(from) ? !dtype_is_float(to) : from != DTYPE_BOOL && to == DTYPE_BOOL)
    BUILD_FAIL(b, "%s values cannot become %s by themselves; use :cast()", dtype_name(from), dtype_name(to));
}

Expr *typed_convert(Builder *b, Term value, Dtype type) {
  if (value.expr) typed_expect_convertible(b, value.expr->type, type);
  return typed_cast(b, value, type);
}
