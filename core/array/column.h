// Packed elements, for work other than passes. Those that an array holds are pinned; the others are the column's own.
#pragma once

#include "array/evaluate.h"

typedef struct {
  Region region;
  bool pinned;
} Column;

// Each is dropped even after a failure.
Status column_create(Evaluator *evaluator, Dtype type, int64_t length, Column *column);
Status column_fill(Evaluator *evaluator, Expr *expr, int64_t length, Column *column);
void column_drop(Column *column);
