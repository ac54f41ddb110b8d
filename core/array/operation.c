#include "array/operation.h"

#include <inttypes.h>

#include "array/pages.h"
#include "array/write.h"

void operation_start(Operation *o, Call *call, Array *target) {
  o->call = call;
  o->builder = (Builder){0};
  o->target = target;
  o->sampled = NULL;
  o->count = 0;
}

void operation_reads(Operation *o, Array *array, Expr **recipe) {
  *recipe = NULL;
  if (!array) return;
  o->arrays[o->count] = array;
  o->recipes[o->count++] = recipe;
}

void operation_reads_term(Operation *o, Operand operand, Term *term) {
  term->scalar = operand.scalar;
  operation_reads(o, operand.array, &term->expr);
}

// Keeps the list in the order of locking, without repeats.
static int insert_storage(Storage **storages, int count, Storage *storage) {
  int at = 0;
  while (at < count && (uintptr_t)storages[at] < (uintptr_t)storage) at++;
  if (at < count && storages[at] == storage) return count;
  for (int k = count; k > at; k--) storages[k] = storages[k - 1];
  storages[at] = storage;
  return count + 1;
}

Status operation_open(Operation *o) {
  Storage *storages[MAX_OPERANDS + 1], *written = o->target ? o->target->storage : NULL;
  int count = written ? insert_storage(storages, 0, written) : 0;
  for (int k = 0; k < o->count; k++) count = insert_storage(storages, count, o->arrays[k]->storage);
  o->device = o->count ? array_device(o->arrays[0]) : written ? written->device : o->call->device;
  for (int k = 0; k < count; k++)
    if (storages[k]->device != o->device)
      return FAIL(STATUS_INVALID, "the arrays are on different devices, %s and %s; move one with :to()",
                  o->device->name, storages[k]->device->name);
  TRY(evaluator_start(&o->evaluator, o->call, o->device));

  Builder *b = &o->builder;
  for (int k = 0; k < count; k++) pthread_mutex_lock(&storages[k]->lock);
  for (int k = 0; k < count && !b->status; k++) b->status = pages_flush(storages[k], &o->evaluator);
  if (written) storage_settle(written);
  for (int k = 0; k < o->count; k++) {
    Array *array = o->arrays[k];
    *o->recipes[k] = storage_read(array->storage, b, array->first, array->step, array->length);
  }
  for (int k = 0; k < count; k++)
    if (storages[k] != written) pthread_mutex_unlock(&storages[k]->lock);
  return b->status ? operation_close(o, b->status) : STATUS_OK;
}

void operation_expect_length(Operation *o, const char *what, const Expr *expr, int64_t length) {
  if (expr && expr->length != length)
    BUILD_FAIL(&o->builder, "%s has length %" PRId64 ", but %" PRId64 " is needed", what, expr->length, length);
}

void operation_expect_mask(Operation *o, const char *what, const Expr *mask, int64_t length) {
  if (mask && mask->type != DTYPE_BOOL)
    BUILD_FAIL(&o->builder, "%s must be a bool array, not %s; compare it, as in x:ne(0)", what, dtype_name(mask->type));
  operation_expect_length(o, what, mask, length);
}

Fault operation_fault(const Operation *o, const char *operation) {
  Fault fault = {.operation = operation};
  if (o->call->locate) o->call->locate(o->call, fault.place, sizeof fault.place);
  return fault;
}

Status operation_close(Operation *o, Status status) {
  builder_finish(&o->builder);
  if (o->target) pthread_mutex_unlock(&o->target->storage->lock);
  return o->builder.status ? o->builder.status : status;
}

static Status store_in_target(Operation *o, Expr *value, int64_t length, Array **result) {
  Builder *b = &o->builder;
  if (o->target->length != length)
    BUILD_FAIL(b, "the array to be written has length %" PRId64 ", but %" PRId64 " is needed", o->target->length,
               length);
  Goal goal;
  goal_start(&goal, SINK_STORE, length, typed_convert(b, term_of(value), array_dtype(o->target)));
  TRY(b->status);
  TRY(write_goal(&o->evaluator, b, o->target, &goal));
  *result = array_retain(o->target);
  return STATUS_OK;
}

static Status keep_as_recipe(Operation *o, Expr *value, int64_t length, Array **result) {
  Expr *recipe = build_result(&o->builder, value, length);
  TRY(o->builder.status);
  if (o->sampled) readers_note_sampler(o->sampled, recipe);
  TRY(evaluate_excess(&o->evaluator, recipe));
  return array_create(o->device, recipe->type, length, recipe, NULL, result);
}

Status operation_deliver(Operation *o, Expr *value, int64_t length, Array **result) {
  return operation_close(o, (o->target ? store_in_target : keep_as_recipe)(o, value, length, result));
}
