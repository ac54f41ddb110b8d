// The operator table as data.
#pragma once

#include "base/dtype.h"

typedef enum {
  OP_NONE,
#define OPERATOR(id, ...) OP_##id,
#include "base/operators.def"
#undef OPERATOR
  OP_COUNT
} Operator;

// How the operands' common type becomes the type that an operator computes in.
typedef enum {
  TYPING_SAME,
  TYPING_ARITHMETIC, // bool becomes i64
  TYPING_DIVISION,   // likewise, and an integer zero on the right is a fault
  TYPING_REAL,       // all but floats become f64
  TYPING_BITWISE,    // no floats
  TYPING_SHIFT,      // no floats, and bool becomes i64
  TYPING_COMPARISON, // the result is bool
} Typing;

typedef struct {
  const char *name;
  int operands;
  Typing typing;
  int cost; // toward a recipe's size limit
  const char *formulas[CATEGORY_COUNT];
} OperatorInfo;
extern const OperatorInfo operator_table[OP_COUNT];

Status operator_operand_type(Operator op, Dtype common, Dtype *operand);
static inline Dtype operator_result_type(Operator op, Dtype operand) {
  return operator_table[op].typing == TYPING_COMPARISON ? DTYPE_BOOL : operand;
}
// False for operators without one. A float sum's is +0.
bool operator_identity(Operator op, Dtype type, Bits *identity);
// The type in which `op` combines many elements: the chosen one, if any, and it can. By default sums and products
// widen bool and every integer but u64 to i64, and halves to f32.
Status operator_accumulator_type(Operator op, Dtype elements, Dtype chosen, Dtype *accumulator);
