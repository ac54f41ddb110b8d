#include "array/column.h"

Status column_create(Evaluator *evaluator, Dtype type, int64_t length, Column *column) {
  Buffer *buffer;
  TRY(buffer_create(evaluator->stream, (size_t)length * (size_t)dtype_size(type), &buffer));
  *column = (Column){{buffer, type, .stride = 1, .end = length}, false};
  return STATUS_OK;
}

Status column_fill(Evaluator *evaluator, Expr *expr, int64_t length, Column *column) {
  column->pinned = expr_pin_packed(expr, &column->region);
  if (column->pinned) return STATUS_OK;
  Goal goal;
  goal_store_packed(&goal, expr, length, NULL);
  Status status = evaluate(evaluator, &goal, NULL);
  column->region = goal.outputs[0];
  return status;
}

void column_drop(Column *column) {
  (column->pinned ? buffer_unpin : buffer_release)(column->region.buffer);
  *column = (Column){0};
}
