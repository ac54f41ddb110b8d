#include "ops/axis.h"

// ---- Lines ----

int axis_check(Operation *o, int64_t given, Shape *shape) {
  int axis = 0;
  if (!o->builder.status) o->builder.status = shape_find_axis(shape, given, &axis);
  if (o->builder.status) *shape = (Shape){.rank = 1};
  return axis;
}

void axis_reads_beside(Operation *o, Operand operand, Term *term) {
  Shape shape;
  operation_shape(o, &shape);
  operation_reads_into(o, operand, &shape, term);
}

// Beside an extent of 0, the others may have any product.
static int64_t count_elements(const Shape *shape, int first, int end) {
  Shape part = {0};
  for (int k = first; k < end; k++) part.extents[part.rank++] = shape->extents[k];
  return shape_length(&part);
}

void axis_split(const Shape *shape, int axis, int64_t *outer, int64_t *inner) {
  *outer = count_elements(shape, 0, axis);
  *inner = count_elements(shape, axis + 1, shape->rank);
}

Expr *build_transposed(Builder *b, Expr *x, int64_t outer, int64_t rows, int64_t columns) {
  if (!x || x->length < 1) return x;
  return build_strided(b, x, 0, 3, (int64_t[]){outer, columns, rows}, (int64_t[]){rows * columns, 1, columns});
}

// One wrapping product gives the fraction of index / period, closely enough if index * period fits 64 bits (Lemire,
// Kaser and Kurz, 2019). A division would take a scan longer than all its other work.
Expr *build_phase_below(Builder *b, int64_t length, int64_t first, int64_t period, int64_t bound) {
  if (bound < 1) return build_below(b, length, 0);
  if (length <= period - first || bound >= period)
    return build_below(b, length, bound < period ? bound - first : length);
  Expr *index = build_cast(b, build_index(b, length), DTYPE_U64);
  if (first) index = apply_integer(b, OP_ADD, index, first);
  uint64_t unit = UINT64_MAX / (uint64_t)period + 1, product;
  if (__builtin_mul_overflow((uint64_t)length + (uint64_t)first, period, &product))
    return apply_integer(b, OP_LT, apply_integer(b, OP_MOD, index, period), bound);
  return apply_bits(b, OP_LT, apply_bits(b, OP_MUL, index, unit), unit * (uint64_t)bound);
}

// ---- Maps ----

void along_check(Along *a, Operation *o, const Shape *map, bool is_written) {
  a->map = a->positions = a->array;
  a->moves_lines = true;
  bool fits = map->rank == 1 || map->rank == a->array.rank;
  for (int k = 0; fits && k < a->array.rank; k++) {
    int64_t extent = a->map.extents[k] = map->rank > 1 ? map->extents[k] : k == a->axis ? map->extents[0] : 1;
    if (k == a->axis || (a->array.extents[k] == 1 && !is_written)) a->positions.extents[k] = extent;
    fits = extent == 1 || extent == a->positions.extents[k];
    a->moves_lines = a->moves_lines && (k == a->axis || extent == 1);
  }
  if (!fits)
    operation_refuse_shapes(o, "the map must be plain, or agree with the array on the other axes", map, &a->array);
  if (shape_length(&a->positions) > MAX_LENGTH || shape_length(&a->array) > MAX_LENGTH)
    REFUSE(o, "the result would be longer than 2^48");
  if (o->builder.status) a->array = a->map = a->positions = (Shape){.rank = a->array.rank};
  axis_split(&a->positions, a->axis, &a->outer, &a->inner);
  a->moves_lines = a->moves_lines && shape_length(&a->positions) != shape_length(&a->map);
}

Expr *along_spread(const Along *a, Builder *b, Expr *x) { return build_repeated(b, x, &a->map, &a->positions, -1); }

// Each position's element is its own index, moved on by a distance that is worked out once for each row.
static Expr *locate_rows(const Along *a, Operation *o, Expr *places, Dtype type) {
  Builder *b = &o->builder;
  Expr *rows = build_apply(b, OP_SUB, build_cast(b, places, DTYPE_I64), build_index(b, places->length));
  Expr *distances = operation_store(o, build_cast(b, apply_integer(b, OP_MUL, rows, a->inner), type));
  return build_apply(b, OP_ADD, build_cast(b, build_index(b, shape_length(&a->positions)), type),
                     along_spread(a, b, distances));
}

static Expr *locate(const Along *a, Operation *o, const Shape *shape, Expr *places) {
  Builder *b = &o->builder;
  int64_t outer, inner, length = shape_length(shape), count = shape_length(&a->positions);
  if (count == 0 || length == shape->extents[a->axis]) return along_spread(a, b, places);
  Dtype type = length <= UINT32_MAX && count <= UINT32_MAX ? DTYPE_U32 : DTYPE_I64;
  if (along_moves_rows(a)) return locate_rows(a, o, places, type);
  axis_split(shape, a->axis, &outer, &inner);
  places = build_cast(b, along_spread(a, b, places), type);
  if (inner != 1) places = apply_integer(b, OP_MUL, places, inner);
  Expr *firsts = build_repeated(b, build_index(b, length), shape, &a->positions, a->axis);
  return build_apply(b, OP_ADD, build_cast(b, firsts, type), places);
}

bool along_is_flat(const Along *a) {
  return shape_length(&a->array) == a->array.extents[a->axis] && shape_length(&a->positions) == shape_length(&a->map);
}

void along_store(const Along *a, Operation *o, Indices *indices) {
  Builder *b = &o->builder;
  if (shape_length(&a->positions) == shape_length(&a->map)) return;
  Dtype type = a->array.extents[a->axis] <= INT32_MAX ? DTYPE_I32 : DTYPE_I64;
  Expr *slots = operation_store(o, build_cast(b, build_slots(b, indices, -1), type));
  indices->index = build_cast(b, slots, DTYPE_I64);
  if (indices->used) indices->used = apply_integer(b, OP_GE, slots, 0);
}

Indices along_indices(const Along *a, Operation *o, const Shape *shape, const Indices *indices) {
  Builder *b = &o->builder;
  Facts *facts = operation_new_facts(o);
  facts_note_local(facts);
  return (Indices){build_cast(b, locate(a, o, shape, indices->index), DTYPE_I64), along_spread(a, b, indices->used),
                   .facts = facts};
}
