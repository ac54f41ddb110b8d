#include "base/operator.h"

const OperatorInfo operator_table[OP_COUNT] = {
#define OPERATOR(id, name, operands, typing, cost, on_bool, on_signed, on_unsigned, on_float) \
  [OP_##id] = {name, operands, TYPING_##typing, cost, {#on_bool, #on_signed, #on_unsigned, #on_float}},
#include "base/operators.def"
#undef OPERATOR
};

Status operator_operand_type(Operator op, Dtype common, Dtype *operand) {
  Typing typing = operator_table[op].typing;
  if ((typing == TYPING_BITWISE || typing == TYPING_SHIFT) && dtype_is_float(common))
    return FAIL(STATUS_INVALID, "a bitwise operator needs integers or bool, not %s; use :cast()", dtype_name(common));
  bool counts = typing == TYPING_ARITHMETIC || typing == TYPING_DIVISION || typing == TYPING_SHIFT;
  if (typing == TYPING_REAL && !dtype_is_float(common))
    *operand = DTYPE_F64;
  else
    *operand = counts && common == DTYPE_BOOL ? DTYPE_I64 : common;
  return STATUS_OK;
}

bool operator_identity(Operator op, Dtype type, Bits *identity) {
  switch (op) {
  case OP_ADD:
  case OP_OR:
  case OP_XOR: *identity = 0; return true;
  case OP_MUL: return scalar_to_bits(scalar_integer(1), type, identity) == STATUS_OK;
  case OP_AND: *identity = dtype_highest(type) | dtype_lowest(type); return true;
  case OP_MIN: *identity = dtype_highest(type); return true;
  case OP_MAX: *identity = dtype_lowest(type); return true;
  default: return false;
  }
}

Status operator_accumulator_type(Operator op, Dtype elements, Dtype chosen, Dtype *accumulator) {
  bool grows = op == OP_ADD || op == OP_MUL;
  if (grows && dtype_is_half(chosen))
    return FAIL(STATUS_INVALID, "%s accumulates in f32, not %s; use :cast() on the result", operator_table[op].name,
                dtype_name(chosen));
  Dtype wide = dtype_is_float(elements) || elements == DTYPE_U64 ? dtype_computed(elements) : DTYPE_I64;
  TRY(operator_operand_type(op, chosen ? chosen : grows ? wide : elements, accumulator));
  if (chosen && *accumulator != chosen)
    return FAIL(STATUS_INVALID, "%s cannot work in %s", operator_table[op].name, dtype_name(chosen));
  return STATUS_OK;
}
