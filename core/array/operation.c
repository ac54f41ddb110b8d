#include "array/operation.h"

#include <inttypes.h>

#include "array/pages.h"
#include "array/write.h"

void operation_start_columns(Operation *o, Call *call, Array *const *targets, int columns) {
  o->call = call;
  o->builder = (Builder){0};
  o->columns = columns;
  for (int k = 0; k < columns; k++) o->targets[k] = targets ? targets[k] : NULL;
  o->sampled = NULL;
  o->count = 0;
}

void operation_start(Operation *o, Call *call, Array *target) { operation_start_columns(o, call, &target, 1); }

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

Status operation_reads_alike(Operation *o, const Operand *operands, int count, Term *terms, int64_t *length) {
  *length = ANY_LENGTH;
  for (int k = 0; k < count; k++) {
    const Array *array = operands[k].array;
    if (array && *length != ANY_LENGTH && array->length != *length)
      return FAIL(STATUS_INVALID, "the lengths differ: %" PRId64 " and %" PRId64, *length, array->length);
    if (array) *length = array->length;
    operation_reads_term(o, operands[k], &terms[k]);
  }
  return *length == ANY_LENGTH ? FAIL(STATUS_INVALID, "at least one operand must be an array") : STATUS_OK;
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

static int list_written(const Operation *o, Storage **storages) {
  int count = 0;
  for (int k = 0; k < o->columns; k++)
    if (o->targets[k]) count = insert_storage(storages, count, o->targets[k]->storage);
  return count;
}

static bool is_written(const Operation *o, const Storage *storage) {
  for (int k = 0; k < o->columns; k++)
    if (o->targets[k] && o->targets[k]->storage == storage) return true;
  return false;
}

Status operation_open(Operation *o) {
  Storage *storages[MAX_OPERANDS + MAX_COLUMNS];
  for (int k = 0; k < o->columns; k++)
    if (o->targets[k]) TRY(array_check_writable(o->targets[k]));
  int count = list_written(o, storages);
  for (int k = 0; k < o->count; k++) count = insert_storage(storages, count, o->arrays[k]->storage);
  o->device = o->count ? array_device(o->arrays[0]) : count ? storages[0]->device : o->call->device;
  for (int k = 0; k < count; k++)
    if (storages[k]->device != o->device)
      return FAIL(STATUS_INVALID, "the arrays are on different devices, %s and %s; move one with :to()",
                  o->device->name, storages[k]->device->name);
  TRY(evaluator_start(&o->evaluator, o->call, o->device));

  Builder *b = &o->builder;
  for (int k = 0; k < count; k++) pthread_mutex_lock(&storages[k]->lock);
  for (int k = 0; k < count && !b->status; k++) b->status = pages_flush(storages[k], &o->evaluator);

  for (int k = 0; k < o->count; k++) {
    Array *array = o->arrays[k];
    *o->recipes[k] = storage_read(array->storage, b, array->first, array->step, array->length);
  }
  for (int k = 0; k < count; k++)
    if (!is_written(o, storages[k])) pthread_mutex_unlock(&storages[k]->lock);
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
  Fault fault = {0};
  if (o->call->label_fault) o->call->label_fault(o->call, operation, fault.label, sizeof fault.label);
  return fault;
}

Status operation_close(Operation *o, Status status) {
  builder_finish(&o->builder);
  Storage *written[MAX_COLUMNS];
  for (int k = list_written(o, written); k--;) pthread_mutex_unlock(&written[k]->lock);
  return o->builder.status ? o->builder.status : status;
}

static Status store_in_targets(Operation *o, Expr *const *values, int64_t length, Array **results) {
  Builder *b = &o->builder;
  Array *targets[MAX_COLUMNS];
  Goal goal;
  goal_start(&goal, SINK_STORE, length, NULL);
  goal.count = 0;
  for (int k = 0; k < o->columns; k++) {
    Array *target = o->targets[k];
    if (!target) continue;
    if (target->length != length)
      BUILD_FAIL(b, "the array to be written has length %" PRId64 ", but %" PRId64 " is needed", target->length,
                 length);
    targets[goal.count] = target;
    goal.values[goal.count++] = typed_convert(b, term_of(values[k]), array_dtype(target));
  }
  TRY(b->status);
  TRY(write_goal(&o->evaluator, b, targets, &goal));
  for (int k = 0; k < o->columns; k++) results[k] = o->targets[k] ? array_retain(o->targets[k]) : NULL;
  return STATUS_OK;
}

static Status keep_as_recipe(Operation *o, Expr *value, int64_t length, Array **result) {
  Expr *recipe = build_result(&o->builder, value, length);
  TRY(o->builder.status);
  if (o->sampled) readers_note_sampler(o->sampled, recipe);
  TRY(evaluate_excess(&o->evaluator, recipe));
  return array_create(o->device, recipe->type, length, recipe, NULL, result);
}

static Status keep_as_recipes(Operation *o, Expr *const *values, int64_t length, Array **results) {
  Array *made[MAX_COLUMNS];
  for (int k = 0; k < o->columns; k++) {
    Status status = keep_as_recipe(o, values[k], length, &made[k]);
    while (status && k--) array_release(made[k]);
    TRY(status);
  }
  for (int k = 0; k < o->columns; k++) results[k] = made[k];
  return STATUS_OK;
}

Status operation_deliver_columns(Operation *o, Expr *const *values, int64_t length, Array **results) {
  bool writes = false;
  for (int k = 0; k < o->columns; k++) writes = writes || o->targets[k];
  return operation_close(o, (writes ? store_in_targets : keep_as_recipes)(o, values, length, results));
}

Status operation_deliver(Operation *o, Expr *value, int64_t length, Array **result) {
  return operation_deliver_columns(o, &value, length, result);
}
