// Joining arrays end to end, or along an axis.
#include "array/kinds.h"
#include "ops/ops.h"

// More parts than this would outgrow a recipe, so they are joined at once.
enum { MAX_LAZY_PARTS = MAX_RECIPE_INPUTS, MAX_INTERLEAVED_PARTS = 4 };

// Dates stay dates only among themselves. An empty part has no say in that.
static Kind unify_parts(Operation *o, Term *parts, int count) {
  Dtype type = DTYPE_NONE;
  bool has_numbers = false, has_text = false;
  for (int k = 0; k < count; k++) {
    has_numbers = has_numbers || (!parts[k].kind.name && parts[k].expr->length > 0);
    has_text = has_text || parts[k].kind.name == KIND_TEXT;
  }
  for (int k = 0; has_numbers && !has_text && k < count; k++) parts[k] = kinds_numbers(o, parts[k], "a part");
  Kind kind = kinds_unify(o, parts, count, FOR_MOVING);
  for (int k = 0; k < count && !o->builder.status; k++)
    o->builder.status = dtype_promote(k ? type : parts[k].expr->type, parts[k].expr->type, &type);
  for (int k = 0; k < count && !o->builder.status; k++) parts[k].expr = build_cast(&o->builder, parts[k].expr, type);
  return kind;
}

// Each of the rows takes a stretch of each part. A flat array is one row.
static Expr *join_lazily(Operation *o, const Term *parts, int count, int64_t rows) {
  Builder *b = &o->builder;
  Expr *joined = NULL, *row = NULL, *column = NULL;
  int64_t end = o->length / rows;
  if (rows > 1) {
    row = build_strided(b, build_index(b, rows), 0, 2, (int64_t[]){rows, end}, (int64_t[]){1, 0});
    column = build_apply(b, OP_SUB, build_index(b, o->length), apply_integer(b, OP_MUL, row, end));
  }
  Expr *before_end = NULL;
  for (int k = count - 1; k >= 0; k--) {
    int64_t width = parts[k].expr->length / rows, begin = end - width;
    Expr *placed, *before_begin = NULL;
    if (rows == 1) {
      placed = build_view(b, parts[k].expr, -begin, 1, o->length);
      before_end = joined ? build_below(b, o->length, end) : NULL;
    } else {
      before_begin = k ? apply_integer(b, OP_LT, column, begin) : NULL;
      Expr *start = apply_integer(b, OP_SUB, apply_integer(b, OP_MUL, row, width), begin);
      Expr *inside = build_unless(b, before_end, before_begin);
      placed = build_take(b, parts[k].expr, build_apply(b, OP_ADD, start, column), inside, NULL);
    }
    joined = build_select(b, before_end, placed, joined);
    before_end = before_begin;
    end = begin;
  }
  return joined;
}

static Expr *join_at_once(Operation *o, const Term *parts, int count, int64_t rows) {
  Builder *b = &o->builder;
  Expr *joined = operation_allocate(o, parts[0].expr->type, o->length);
  Region place = joined->load.region;
  for (int k = 0; k < count; k++) {
    Goal goal;
    Expr *part = parts[k].expr;
    int64_t extents[] = {rows, part->length / rows}, strides[] = {o->length / rows, 1};
    place.end = (rows - 1) * strides[0] + extents[1];
    if (rows > 1)
      goal_scatter(&goal, OP_LAST, part, build_strided(b, build_index(b, place.end), 0, 2, extents, strides), NULL);
    else
      goal_start(&goal, SINK_STORE, part->length, part);
    goal.outputs[0] = place;
    operation_run(o, &goal, NULL);
    place.offset += extents[1];
  }
  return joined;
}

// Gives the results their shape. Returns the number of rows, which the axes before that one make.
static int64_t join_shapes(Operation *o, Array *const *arrays, int count, int64_t given) {
  Shape first, shape, own;
  int axis = 0;
  array_shape(arrays[0], &first);
  o->builder.status = shape_find_axis(&first, given, &axis);
  shape = first;
  for (int k = 1; k < count && !o->builder.status; k++) {
    array_shape(arrays[k], &own);
    bool fits = own.rank == first.rank;
    for (int m = 0; fits && m < own.rank; m++) fits = m == axis || own.extents[m] == first.extents[m];
    if (fits) shape.extents[axis] += own.extents[axis];
    if (!fits) operation_refuse_shapes(o, "the shapes differ along another axis", &first, &own);
    if (shape.extents[axis] > MAX_LENGTH) REFUSE(o, "the result would be longer than 2^48");
  }
  operation_set_shape(o, &shape);
  shape.rank = axis;
  return o->length ? shape_length(&shape) : 1;
}

static Status join(Call *call, Array *const *arrays, int count, Scalar axis, Term *parts, Reading *readings,
                   Array **result) {
  Operation o;
  operation_start(&o, call, NULL);
  o.readings = readings;
  o.length = 0;
  for (int k = 0; k < count; k++) {
    operation_reads(&o, arrays[k], &parts[k]);
    o.length += arrays[k]->length;
    if (o.length > MAX_LENGTH) return FAIL(STATUS_INVALID, "the result would be longer than 2^48");
  }
  int64_t rows = axis.kind ? join_shapes(&o, arrays, count, axis.integer) : 1;
  TRY(operation_open(&o));
  Term joined = {.kind = unify_parts(&o, parts, count)};
  bool is_lazy = count <= (rows > 1 ? MAX_INTERLEAVED_PARTS : MAX_LAZY_PARTS);
  if (!o.builder.status) joined.expr = (is_lazy ? join_lazily : join_at_once)(&o, parts, count, rows);
  return operation_deliver(&o, &joined, result);
}

Status array_concat(Call *call, Array *const *parts, int count, Scalar axis, Array **result) {
  Term *terms = malloc((size_t)count * (sizeof(Term) + sizeof(Reading)));
  if (!terms) return FAIL_HOST_MEMORY();
  Status status = join(call, parts, count, axis, terms, (Reading *)(terms + count), result);
  free(terms);
  return status;
}
