#include "ops/axis.h"

#include <string.h>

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

void expect_one_shape(Operation *o, const Array *a, const Array *b) {
  Shape first, second;
  array_shape(a, &first);
  array_shape(b, &second);
  if (first.rank != second.rank || memcmp(first.extents, second.extents, (size_t)first.rank * sizeof(int64_t)) != 0)
    operation_refuse_shapes(o, "the shapes differ", &first, &second);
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
  return build_apply(b, OP_LT, build_apply(b, OP_MUL, index, build_constant(b, DTYPE_U64, unit)),
                     build_constant(b, DTYPE_U64, unit * (uint64_t)bound));
}

// ---- Maps ----

// The shapes have as many axes. Along the axis `still`, the first element stands for all.
static Expr *build_repeated(Builder *b, Expr *x, const Shape *from, const Shape *to, int still) {
  int64_t strides[MAX_RANK] = {0}, stride = 1;
  for (int k = shape_length(to) ? from->rank : 0; k--; stride *= from->extents[k])
    if (from->extents[k] != 1 && k != still) strides[k] = stride;
  return build_strided(b, x, 0, to->rank, to->extents, strides);
}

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
  a->moves_lines = a->moves_lines && shape_length(&a->positions) != shape_length(&a->map);
}

Expr *along_spread(const Along *a, Builder *b, Expr *x) { return build_repeated(b, x, &a->map, &a->positions, -1); }

// Each position's element is its own index, moved on by whole lines. That takes one quotient for rows or for columns,
// where spreading the places and finding the lines' first elements would take two.
static Expr *locate_lines(const Along *a, Builder *b, int64_t width, Expr *places, Dtype type) {
  int64_t outer, inner, count = places->length;
  axis_split(&a->positions, a->axis, &outer, &inner);
  Expr *index = build_index(b, shape_length(&a->positions));
  Expr *line = build_cast(b, build_quotient(b, index, inner), type), *entry = line, *lines = NULL;
  if (outer > 1) {
    Expr *block = build_cast(b, build_quotient(b, index, count * inner), type);
    entry = build_apply(b, OP_SUB, line, apply_integer(b, OP_MUL, block, count));
    lines = apply_integer(b, OP_MUL, block, width);
  }
  if (places->costly) places = build_result(b, places, count);
  places = build_cast(b, build_take(b, places, entry, NULL, NULL), type);
  lines = lines ? build_apply(b, OP_ADD, lines, places) : places;
  if (inner == 1) return lines;
  return build_apply(b, OP_ADD, build_cast(b, index, type),
                     apply_integer(b, OP_MUL, build_apply(b, OP_SUB, lines, line), inner));
}

Expr *along_locate(const Along *a, Builder *b, const Shape *shape, Expr *places) {
  int64_t outer, inner, length = shape_length(shape), count = shape_length(&a->positions);
  if (count == 0 || length == shape->extents[a->axis]) return build_cast(b, along_spread(a, b, places), DTYPE_I64);
  Dtype type = length <= UINT32_MAX && count <= UINT32_MAX ? DTYPE_U32 : DTYPE_I64;
  if (a->moves_lines) return build_cast(b, locate_lines(a, b, shape->extents[a->axis], places, type), DTYPE_I64);
  axis_split(shape, a->axis, &outer, &inner);
  places = build_cast(b, along_spread(a, b, places), type);
  if (inner != 1) places = apply_integer(b, OP_MUL, places, inner);
  Expr *firsts = build_cast(b, build_repeated(b, build_index(b, length), shape, &a->positions, a->axis), type);
  return build_cast(b, build_apply(b, OP_ADD, firsts, places), DTYPE_I64);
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
  for (int size = 0; size < 4; size++) facts_note(facts, FACT_LOCALITY + size, MAP_ORDINARY);
  return (Indices){along_locate(a, b, shape, indices->index), along_spread(a, b, indices->used), .facts = facts};
}
