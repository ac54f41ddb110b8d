#include "expr/expr.h"

static const Ramp unknown;

bool ramp_is_between(Ramp ramp, int64_t length, int64_t lowest, int64_t highest) {
  int64_t last;
  if (!ramp.known || __builtin_mul_overflow(ramp.step, length > 1 ? length - 1 : 0, &last) ||
      __builtin_add_overflow(ramp.first, last, &last))
    return false;
  return ramp.first >= lowest && ramp.first <= highest && last >= lowest && last <= highest;
}

Ramp ramp_within(Ramp ramp, Dtype type, int64_t length) {
  if (!ramp.known || !dtype_is_integer(type)) return unknown;
  int64_t lowest = scalar_from_bits(type, dtype_lowest(type)).integer;
  int64_t highest = type == DTYPE_U64 ? INT64_MAX : (int64_t)dtype_highest(type);
  return ramp_is_between(ramp, length, lowest, highest) ? ramp : unknown;
}

Ramp ramp_apply(Operator op, Ramp a, Ramp b) {
  if (op == OP_COPY) return a;
  if (op == OP_NEG) return ramp_apply(OP_SUB, (Ramp){.known = true}, a);
  if (!a.known || !b.known) return unknown;
  if (op == OP_MUL && b.step != 0 && a.step == 0) return ramp_apply(op, b, a);
  Ramp ramp = {0};
  if (op == OP_ADD)
    ramp.known =
        !__builtin_add_overflow(a.first, b.first, &ramp.first) && !__builtin_add_overflow(a.step, b.step, &ramp.step);
  else if (op == OP_SUB)
    ramp.known =
        !__builtin_sub_overflow(a.first, b.first, &ramp.first) && !__builtin_sub_overflow(a.step, b.step, &ramp.step);
  else if (op == OP_MUL && b.step == 0)
    ramp.known =
        !__builtin_mul_overflow(a.first, b.first, &ramp.first) && !__builtin_mul_overflow(a.step, b.first, &ramp.step);
  return ramp;
}

Ramp ramp_at(Ramp values, Ramp indices) {
  Ramp scaled = ramp_apply(OP_MUL, indices, (Ramp){values.known, values.step, 0});
  return ramp_apply(OP_ADD, scaled, (Ramp){values.known, values.first, 0});
}
