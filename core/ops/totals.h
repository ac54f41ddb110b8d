// Totals by slot: values are combined in any order, by operators to which that makes no difference.
#pragma once

#include "array/maps.h"
#include "array/operation.h"

typedef struct {
  Operator op;  // OP_ADD, which is exact for f32 and f64, OP_MIN, OP_MAX, or on integers OP_MUL or a bitwise one
  Expr *values; // afterwards the totals, as a short recipe over new memory
  Facts *facts; // of the values, or of what they are a cast of; or NULL
  Expr *start;  // what each total takes too: a constant, a value for each slot, or NULL
} Total;

// The i64 number of values in each slot.
static inline Total total_count(Builder *b) { return (Total){OP_ADD, .values = build_integer(b, DTYPE_I64, 1)}; }
static inline bool is_float_sum(Operator op, Dtype type) { return op == OP_ADD && dtype_is_float(type); }

// The slots that are used are below `extent`. One that gets nothing has the identity.
void totals_by_slot(Operation *o, Total *totals, int count, const Indices *slots, int64_t extent);
