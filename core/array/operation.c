#include "array/operation.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "array/frame.h"
#include "array/kinds.h"
#include "base/budget.h"
#include "expr/readers.h"
#include "memory/pool.h"

// ---- Opening ----

void operation_start_columns(Operation *o, Call *call, Array *const *targets, int columns) {
  o->call = call;
  o->builder = (Builder){.account = call->account, .mark = call->recording ? frame_mark(call->recording) : 0};
  o->device = call->device;
  o->columns = columns;
  o->length = ANY_LENGTH;
  o->shaped = NULL;
  o->writes = o->keeps_pages = o->has_shape = false;
  o->facts = NULL;
  o->reading_count = o->aligned.rank = 0;
  o->readings = o->usual;
  for (int k = 0; k < columns; k++) {
    o->targets[k] = targets ? targets[k] : NULL;
    o->writes = o->writes || o->targets[k];
  }
}

void operation_start(Operation *o, Call *call, Array *target) { operation_start_columns(o, call, &target, 1); }

static void add_reading(Operation *o, Array *array, Term *term, int how) {
  if (term) *term = (Term){0};
  if (!array) return;
  assert(o->readings != o->usual || o->reading_count < USUAL_READINGS);
  o->readings[o->reading_count++] = (Reading){array, term, how, NULL};
}

void operation_reads(Operation *o, Array *array, Term *term) { add_reading(o, array, term, READ_PLAIN); }
void operation_reads_facts(Operation *o, Array *array, Term *term) { add_reading(o, array, term, READ_WITH_FACTS); }

void operation_align_shape(Operation *o, const Shape *shape) {
  if (shape->rank < 2) return;
  if (o->aligned.rank && !shapes_equal(&o->aligned, shape))
    operation_refuse_shapes(o, "the shapes differ", &o->aligned, shape);
  o->aligned = *shape;
}

void operation_align(Operation *o, const Array *array) {
  if (!array || array->rank < 2) return;
  Shape shape;
  array_shape(array, &shape);
  operation_align_shape(o, &shape);
}

void operation_reads_input(Operation *o, Array *array, Term *term) {
  operation_align(o, array);
  o->length = array->length;
  o->shaped = array;
  operation_reads(o, array, term);
}

void operation_reads_operand(Operation *o, Operand operand, Term *term) {
  operation_align(o, operand.array);
  add_reading(o, operand.array, term, operand.array && operand.array->rank == 0 ? READ_BROADCAST : READ_PLAIN);
  term->scalar = operand.scalar;
}

void operation_set_shape(Operation *o, const Shape *shape) {
  o->has_shape = true;
  o->shape = *shape;
  o->length = shape_length(shape);
}

void operation_shape(const Operation *o, Shape *shape) {
  if (o->has_shape)
    *shape = o->shape;
  else if (o->shaped)
    array_shape(o->shaped, shape);
  else
    *shape = (Shape){1, {o->length}};
}

void operation_refuse_shapes(Operation *o, const char *words, const Shape *a, const Shape *b) {
  REFUSE(o, "%s: %s and %s", words, spell_shape(a).text, spell_shape(b).text);
}

void operation_expect_shape(Operation *o, const Array *array) {
  if (array->rank < 2) return;
  Shape wanted, own;
  operation_shape(o, &wanted);
  array_shape(array, &own);
  if (!shapes_equal(&wanted, &own) && wanted.rank > 1) operation_refuse_shapes(o, "the shapes differ", &wanted, &own);
}

void operation_reads_alike(Operation *o, const Operand *operands, int count, Term *terms) {
  for (int k = 0; k < count; k++) {
    const Array *array = operands[k].array, *shaped = o->shaped;
    operation_reads_operand(o, operands[k], &terms[k]);
    if (!array) continue;
    if (shaped && shaped->rank && array->rank && array->length != shaped->length)
      REFUSE(o, "the lengths differ: %" PRId64 " and %" PRId64, shaped->length, array->length);
    if (!shaped || array->rank > shaped->rank) o->shaped = array;
  }
  if (o->shaped)
    o->length = o->shaped->length;
  else
    REFUSE(o, "at least one operand must be an array");
}

// By NumPy's rule. A plain array as long as the shape takes it as it is.
static void widen_shape(Operation *o, Shape *shape, const Array *array) {
  if (array->rank == 1 && array->length == shape_length(shape)) return;
  Shape own, before = *shape;
  array_shape(array, &own);
  shape->rank = own.rank > before.rank ? own.rank : before.rank;
  for (int back = 1; back <= shape->rank; back++) {
    int64_t a = back <= before.rank ? before.extents[before.rank - back] : 1;
    int64_t b = back <= own.rank ? own.extents[own.rank - back] : 1;
    shape->extents[shape->rank - back] = a == 1 ? b : a;
    if (a != b && a != 1 && b != 1) operation_refuse_shapes(o, "the shapes do not agree", &before, &own);
  }
}

// An axis of one element in front makes no difference.
void operation_reads_into(Operation *o, Operand operand, const Shape *shape, Term *term) {
  Shape wider = *shape, own;
  operation_set_shape(o, shape);
  add_reading(o, operand.array, term, READ_BROADCAST);
  term->scalar = operand.scalar;
  if (!operand.array) return;
  widen_shape(o, &wider, operand.array);
  array_shape(operand.array, &own);
  for (int k = 0, axis = shape->rank - wider.rank; k < wider.rank; k++, axis++)
    if (wider.extents[k] != (axis < 0 ? 1 : shape->extents[axis]))
      operation_refuse_shapes(o, "the shapes do not agree", shape, &own);
}

void operation_reads_broadcast(Operation *o, const Operand *operands, int count, Term *terms) {
  int first = 0;
  while (first < count && !(operands[first].array && operands[first].array->rank > 1)) first++;
  if (first == count) {
    operation_reads_alike(o, operands, count, terms);
    return;
  }
  Shape shape;
  array_shape(operands[first].array, &shape);
  for (int plain = 0; plain < 2; plain++)
    for (int k = 0; k < count; k++)
      if (operands[k].array && (operands[k].array->rank < 2) == plain) widen_shape(o, &shape, operands[k].array);
  if (shape_length(&shape) > MAX_LENGTH)
    REFUSE(o, "the shape %s holds more than 2^48 elements", spell_shape(&shape).text);
  for (int k = 0; k < count; k++) operation_reads_into(o, operands[k], &shape, &terms[k]);
}

static int compare_storages(const void *a, const void *b) {
  uintptr_t first = (uintptr_t)((const Reading *)a)->array->storage,
            second = (uintptr_t)((const Reading *)b)->array->storage;
  return (first > second) - (first < second);
}

// For the usual few, qsort would take a fiftieth of a short call.
static void sort_readings(Reading *readings, int count) {
  if (count > USUAL_READINGS) qsort(readings, (size_t)count, sizeof *readings, compare_storages);
  for (int k = 1; k < count; k++)
    for (Reading *at = readings + k; at > readings && compare_storages(at - 1, at) > 0; at--) {
      Reading later = *at;
      *at = at[-1];
      at[-1] = later;
    }
}

// Whether the reading before it has another storage. They are sorted.
static bool is_first_of_storage(const Operation *o, int k) {
  return k == 0 || o->readings[k - 1].array->storage != o->readings[k].array->storage;
}

static bool is_written(const Operation *o, const Storage *storage) {
  for (int k = 0; o->writes && k < o->columns; k++)
    if (o->targets[k] && o->targets[k]->storage == storage) return true;
  return false;
}

// Writing dates or text may change what all the storage's elements mean.
static bool interfere(const Array *a, const Array *b) {
  if (a->storage != b->storage) return false;
  Strides first, second;
  array_strides(a, &first);
  array_strides(b, &second);
  return array_kind(a) != KIND_NUMBER || !strides_are_apart(&first, &second);
}

static void check_arrays(Operation *o) {
  for (int k = 0; k < o->columns; k++) {
    Array *target = o->targets[k];
    if (target && !o->builder.status) o->builder.status = array_check_writable(target);
    for (int other = 0; target && other < k; other++)
      if (o->targets[other] && interfere(o->targets[other], target))
        REFUSE(o, "outputs %d and %d overlap", other + 1, k + 1);
    add_reading(o, target, NULL, READ_PLAIN);
  }
  if (o->reading_count) o->device = array_device(o->readings[0].array);
  for (int k = 1; k < o->reading_count; k++)
    if (array_device(o->readings[k].array) != o->device)
      REFUSE(o, "the arrays are on different devices, %s and %s; move one with :to()", o->device->name,
             array_device(o->readings[k].array)->name);
}

static void release_facts(void *facts) { facts_release(facts); }

static Expr *read_broadcast(Operation *o, const Array *array) {
  if (array->length == 1) return storage_read(array->storage, &o->builder, array->first, 0, o->length);
  Shape own;
  array_shape(array, &own);
  return build_repeated(&o->builder, array_read(array, &o->builder), &own, &o->shape, -1);
}

static void take_values(Operation *o, Reading *reading) {
  const Array *array = reading->array;
  Builder *b = &o->builder;
  Term *term = reading->term;
  bool broadcasts = reading->how == READ_BROADCAST && o->length != ANY_LENGTH && o->length != array->length;
  term->expr = reading->taken = broadcasts ? read_broadcast(o, array) : array_read(array, b);
  term->kind = array->storage->kind;
  if (term->kind.name == KIND_TEXT) text_hold(o, labels_retain(term->kind.labels));
  // A replay finds other values, but what holds for a result by its making still does.
  if (reading->how == READ_WITH_FACTS && array->storage->maker == b->mark)
    term->facts = builder_hold(b, facts_retain(array_facts(array)), release_facts);
}

Status operation_open(Operation *o) {
  Builder *b = &o->builder;
  check_arrays(o);
  if (!b->status) b->status = evaluator_start(&o->evaluator, o->call, o->device);
  if (b->status) {
    builder_finish(b);
    return b->status;
  }
  sort_readings(o->readings, o->reading_count);
  for (int k = 0; k < o->reading_count; k++)
    if (is_first_of_storage(o, k)) pthread_mutex_lock(&o->readings[k].array->storage->lock);
  for (int k = 0; k < o->reading_count; k++) {
    if (!b->status) b->status = storage_enter(o->readings[k].array->storage, &o->evaluator);
    if (!b->status && !o->keeps_pages) b->status = pages_flush(o->readings[k].array->storage, &o->evaluator);
    if (o->readings[k].term) take_values(o, &o->readings[k]);
  }
  for (int k = 0; k < o->columns; k++)
    if (o->targets[k]) o->kinds[k] = o->targets[k]->storage->kind;
  for (int k = 0; k < o->reading_count; k++) {
    Storage *storage = o->readings[k].array->storage;
    if (is_first_of_storage(o, k) && !is_written(o, storage)) pthread_mutex_unlock(&storage->lock);
  }
  return b->status ? operation_close(o) : STATUS_OK;
}

Status operation_open_input(Operation *o, Call *call, Array *array, Term *term) {
  operation_start(o, call, NULL);
  operation_reads_input(o, array, term);
  return operation_open(o);
}

// ---- Checks ----

void operation_expect_length(Operation *o, const char *what, Term term, int64_t length) {
  if (term.expr && term.expr->length != length)
    REFUSE(o, "%s has length %" PRId64 ", but %" PRId64 " is needed", what, term.expr->length, length);
}

void operation_expect_mask(Operation *o, const char *what, Term mask, int64_t length) {
  Expr *flags = mask.expr ? kinds_numbers(o, mask, what).expr : NULL;
  if (flags && flags->type != DTYPE_BOOL)
    REFUSE(o, "%s must be a bool array, not %s; compare it, as in x:ne(0)", what, dtype_name(flags->type));
  operation_expect_length(o, what, mask, length);
}

void operation_expect_target(Operation *o, int column, KindName kind, Dtype type, int64_t length) {
  const Array *target = o->targets[column];
  if (!target) return;
  operation_expect_shape(o, target);
  if (length != ANY_LENGTH && target->length != length)
    REFUSE(o, "the array to be written has length %" PRId64 ", but %" PRId64 " is needed", target->length, length);
  KindName own = array_kind(target);
  if (kind != own && !(kind == KIND_NUMBER && own == KIND_DATE))
    REFUSE(o, "%s values cannot be written into a %s array; use :cast()", kind_name(kind), kind_name(own));
  if (own == KIND_NUMBER && type) typed_expect_convertible(&o->builder, type, target->storage->type);
}

void operation_expect_room(Operation *o, int64_t length, int size) {
  size_t bytes = (size_t)length * (size_t)size, room = pool_room(pool_of(o->device));
  if (o->builder.status || bytes <= room) return;
  o->builder.status =
      FAIL(STATUS_OUT_OF_MEMORY,
           "out of memory on %s: %" PRId64 " elements take %zu bytes or more, and there is room for %zu",
           o->device->name, length, bytes, room);
}

Fault operation_fault(const Operation *o, const char *problem) {
  Fault fault = {.problem = problem};
  if (o->call->label_fault) o->call->label_fault(o->call, fault.label, sizeof fault.label);
  return fault;
}

Expr *operation_check(Operation *o, Expr *x, Expr *bad, const char *problem) {
  Bits holds;
  if (evaluate_constant(bad, &holds) && !holds) return x;
  Fault fault = operation_fault(o, problem);
  return build_checked(&o->builder, x, bad, build_integer(&o->builder, DTYPE_I64, 0), &fault);
}

// ---- Work that is done at once ----

void operation_run(Operation *o, Goal *goal, Bits *outcome) {
  if (!o->builder.status) o->builder.status = evaluate(&o->evaluator, goal, outcome);
}

bool operation_can_fault(Operation *o, Expr *x, int64_t length) {
  Goal goal;
  Prospect prospect = {0};
  goal_start(&goal, SINK_NONE, length, x);
  if (!o->builder.status) o->builder.status = evaluate_prerequisites(&o->evaluator, &goal, &prospect);
  return prospect.can_fault;
}

Expr *operation_allocate(Operation *o, Dtype type, int64_t length) {
  Builder *b = &o->builder;
  Buffer *buffer = NULL;
  if (!b->status) b->status = evaluator_allocate(&o->evaluator, type, length, &buffer);
  return build_unclaimed(b, buffer, type, length);
}

// Each value is read in its own type, which spares a short call two casts.
void operation_outcome(Operation *o, Goal *goal, Expr **values) {
  Builder *b = &o->builder;
  if (!b->status) b->status = evaluator_allocate(&o->evaluator, DTYPE_U8, sizeof(Outcome), &goal->outcome);
  for (int k = 0; k < (goal->kind == SINK_REDUCE ? goal->count : 1); k++) {
    Dtype type = goal->kind == SINK_REDUCE ? goal->values[k]->type : DTYPE_I64;
    int64_t size = dtype_size(type), offset = (int64_t)(offsetof(Outcome, reduced) + (size_t)k * sizeof(Bits));
    Region all = region_packed(goal->outcome, type, (int64_t)sizeof(Outcome) / size);
    values[k] = build_view(b, build_load(b, all), offset / size, 1, 1);
  }
  buffer_release(goal->outcome);
}

Expr *operation_store(Operation *o, Expr *x) {
  Builder *b = &o->builder;
  if (b->status || x->kind == EXPR_LOAD) return x;
  Expr *result = build_result(b, x, x->length);
  if (!b->status) b->status = evaluate_store(&o->evaluator, result);
  if (!b->status) result->unclaimed = true;
  return result;
}

Expr *operation_gather(Operation *o, Expr *x, Expr *index) {
  return operation_store(o, build_take(&o->builder, x, index, NULL, NULL));
}

void operation_store_columns(Operation *o, Expr **columns, int count, int64_t length) {
  evaluate_columns(&o->evaluator, &o->builder, columns, count, length, length);
}

void operation_reduce(Operation *o, const Operator *ops, Expr *const *columns, int count, Bits *results) {
  Goal goal;
  goal_reduce(&goal, &o->builder, ops, columns, count);
  for (int k = 0; k < count; k++) results[k] = goal.identities[k];
  operation_run(o, &goal, results);
}

Bits operation_total(Operation *o, Operator op, Expr *x) {
  Bits total;
  operation_reduce(o, &op, &x, 1, &total);
  return total;
}

void *operation_scratch(Operation *o, size_t bytes) {
  if (o->builder.status) return NULL;
  void *memory = budget_malloc(bytes);
  if (!memory) o->builder.status = STATUS_OUT_OF_MEMORY;
  return builder_hold(&o->builder, memory, budget_free);
}

void *operation_download(Operation *o, Expr *x) {
  void *elements = operation_scratch(o, (size_t)x->length * (size_t)dtype_size(x->type));
  if (elements) o->builder.status = evaluate_to_host(&o->evaluator, x, elements);
  return o->builder.status ? NULL : elements;
}

Bits operation_element(Operation *o, Expr *x, int64_t index) {
  Builder *b = &o->builder;
  Bits bits = 0;
  if (evaluate_constant(x, &bits)) return bits;
  bits = 0;
  x = build_sized(b, build_view(b, x, index, 1, 1), 1);
  if (!b->status) b->status = evaluate_to_host(&o->evaluator, x, &bits);
  return bits;
}

Expr *operation_upload(Operation *o, Dtype type, int64_t length, const void *elements) {
  Builder *b = &o->builder;
  Expr *memory = operation_allocate(o, type, length);
  Buffer *buffer = memory->load.region.buffer;
  if (!b->status && length) b->status = buffer_upload(buffer, 0, elements, buffer_bytes(buffer), o->evaluator.stream);
  return memory;
}

Facts *operation_new_facts(Operation *o) { return builder_hold(&o->builder, facts_create(), release_facts); }

// ---- The end ----

Status operation_close(Operation *o) {
  Storage *written[MAX_RESULTS];
  int count = 0;
  for (int k = 0; o->writes && k < o->reading_count; k++)
    if (is_first_of_storage(o, k) && is_written(o, o->readings[k].array->storage))
      written[count++] = o->readings[k].array->storage;
  for (int k = 0; o->writes && k < o->columns && !o->builder.status; k++)
    if (o->targets[k] && o->kinds[k].name != KIND_NUMBER) storage_set_kind(o->targets[k]->storage, o->kinds[k]);
  builder_finish(&o->builder);
  while (count--) {
    storage_forget_facts(written[count]);
    pthread_mutex_unlock(&written[count]->lock);
  }
  return o->builder.status;
}

void operation_write(Operation *o, const Term *values) {
  Array *targets[MAX_RESULTS];
  Goal goal;
  goal_start(&goal, SINK_STORE, o->length, NULL);
  goal.count = 0;
  for (int k = 0; k < o->columns; k++) {
    Array *target = o->targets[k];
    if (!target) continue;
    operation_expect_target(o, k, array_kind(target), DTYPE_NONE, o->length);
    targets[goal.count] = target;
    goal.values[goal.count++] =
        kinds_admit(o, k, values[k], o->length > 0 && target->length == target->storage->length);
  }
  if (!o->builder.status) o->builder.status = write_goal(&o->evaluator, &o->builder, targets, &goal);
}

static bool reaches_beyond(const Expr *x, int64_t length) { return x->reach > length_bits(length); }

// Sees to it that a short result will not keep long memory alive. If that is one stored array's, it can wait until the
// array is written or given up. Otherwise it is stored now, unless that fails; that costs fusion, so it must be tiny.
static void part_from_sources(Operation *o, Expr *result) {
  enum { TINY_RATIO = 16, TINY_LENGTH = 1 << 20 };
  Expr *source = NULL;
  int count = 0;
  for (const Reading *r = o->readings; r < o->readings + o->reading_count; r++)
    if (r->taken && reaches_beyond(r->taken, o->length * SAMPLE_RATIO)) {
      source = r->taken;
      count++;
    }
  bool waits = count == 1 && source->kind == EXPR_LOAD && o->columns == 1;
  if (!waits && (o->length > TINY_LENGTH || !reaches_beyond(result, o->length * TINY_RATIO + LEAST_SAMPLED_BYTES / 2)))
    return;
  result->reach = length_bits(o->length);
  if (waits)
    readers_note_sampler(source, result);
  else
    (void)evaluate_store(&o->evaluator, result);
}

static Status make_array(Operation *o, Term value, Array **result) {
  Builder *b = &o->builder;
  Shape shape;
  HostArray form = {value.expr->type, value.kind, o->length, NULL,
                    o->has_shape || (o->shaped && o->shaped->rank != 1) ? &shape : NULL};
  if (form.shape) operation_shape(o, &shape);
  assert(value.expr->length == ANY_LENGTH || value.expr->length == o->length);
  if (value.expr->unclaimed && builder_made(b, value.expr)) {
    value.expr->unclaimed = false;
    return array_create(o->device, &form, NULL, value.expr->load.region.buffer, result);
  }
  if (o->call->confined && o->length > UINT32_MAX)
    return FAIL(STATUS_INVALID, "the host confines this script to arrays of fewer than 2^32 elements");
  Expr *recipe = build_result(b, value.expr, o->length);
  TRY(b->status);
  if (!b->mark && reaches_beyond(recipe, o->length * SAMPLE_RATIO)) part_from_sources(o, recipe);
  TRY(evaluate_excess(&o->evaluator, recipe));
  return array_create(o->device, &form, recipe, NULL, result);
}

Status operation_finish(Operation *o, const Term *values, Array **results) {
  Builder *b = &o->builder;
  int count = 0;
  while (count < o->columns && !b->status) {
    if (o->writes)
      results[count] = o->targets[count] ? array_retain(o->targets[count]) : NULL;
    else
      b->status = make_array(o, values[count], &results[count]);
    if (!b->status && o->facts) array_adopt_facts(results[count], o->facts);
    count += !b->status;
    if (b->mark && !b->status && !o->writes) b->status = frame_adopt(o->call->recording, results[count - 1]->storage);
  }
  Status status = operation_close(o);
  while (status && count--) {
    array_release(results[count]);
    results[count] = NULL;
  }
  return status;
}

Status operation_deliver(Operation *o, const Term *values, Array **results) {
  if (o->writes) operation_write(o, values);
  return operation_finish(o, values, results);
}
