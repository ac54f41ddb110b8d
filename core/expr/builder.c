#include "expr/builder.h"

#include <assert.h>
#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "expr/readers.h"

// Never written, counted or lowered.
static Expr stand_in = {.kind = EXPR_CONSTANT, .type = DTYPE_I64, .length = ANY_LENGTH};

void builder_finish(Builder *b) {
  for (Expr *expr = b->last, *before; expr; expr = before) {
    before = expr->built_before;
    expr_release(expr);
  }
  b->last = NULL;
}

Expr *builder_fail(Builder *b, Status status) {
  if (!b->status) b->status = status;
  return &stand_in;
}

void builder_trim(Builder *b, const Expr *since, Expr *const *kept, int count) {
  for (Expr **link = &b->last, *expr; (expr = *link) != since;) {
    bool stays = expr->kind == EXPR_HELD;
    for (int k = 0; k < count; k++) stays = stays || kept[k] == expr;
    if (stays) {
      link = &expr->built_before;
    } else {
      *link = expr->built_before;
      expr_release(expr);
    }
  }
}

bool builder_made(const Builder *b, const Expr *expr) {
  for (const Expr *made = b ? b->last : NULL; made; made = made->built_before)
    if (made == expr) return true;
  return false;
}

// Whether an element may depend on those at other positions, of operands that may have other lengths.
static bool reads_elsewhere(ExprKind kind) { return kind == EXPR_TAKE || kind == EXPR_SCAN || kind == EXPR_CALL; }

// A node as long as its operands, or NULL after a failure.
static Expr *make(Builder *b, ExprKind kind, Dtype type, int cost, int count, Expr *const *operands) {
  if (b->status) return NULL;
  Expr *expr = expr_allocate(count);
  if (!expr) {
    b->status = FAIL_HOST_MEMORY();
    return NULL;
  }
  // Field by field, since clearing a struct of this size takes as long as all the rest.
  atomic_init(&expr->references, 1);
  expr->kind = kind;
  expr->findable = kind == EXPR_LOAD || kind == EXPR_RESULT;
  expr->checked = kind == EXPR_CHECKED;
  expr->unclaimed = false;
  expr->account = b->account;
  expr->mark = b->mark;
  expr->type = type;
  expr->length = ANY_LENGTH;
  expr->ramp = (Ramp){0};
  memset(&expr->load, 0, sizeof expr->load); // the largest of the union
  expr->operand_count = count;
  int weight = cost, inputs = kind == EXPR_LOAD;
  unsigned char reach = 0;
  bool costly = reads_elsewhere(kind);
  for (int k = 0; k < count; k++) {
    Expr *operand = expr->operands[k] = operands[k];
    if (!operand) continue;
    expr_retain(operand);
    assert(reads_elsewhere(kind) || operand->length == ANY_LENGTH || expr->length == ANY_LENGTH ||
           operand->length == expr->length);
    if (operand->length != ANY_LENGTH) expr->length = operand->length;
    weight += operand->weight;
    inputs += operand->inputs;
    expr->mark |= operand->mark;
    expr->checked |= operand->checked;
    if (operand->reach > reach) reach = operand->reach;
    costly = costly || operand->costly;
  }
  // Shared operands count again for each use, which could overflow. Anything large is measured exactly later.
  enum { LARGE = 1 << 16 };
  atomic_init(&expr->weight, weight < LARGE ? weight : LARGE);
  atomic_init(&expr->inputs, inputs < LARGE ? inputs : LARGE);
  atomic_init(&expr->costly, costly);
  expr->reach = reach;
  expr->built_before = b->last;
  return b->last = expr;
}

#define MAKE(kind, type, cost, ...)                                                                                \
  Expr *operands[] = {__VA_ARGS__}, *expr = make(b, kind, type, cost, sizeof operands / sizeof(Expr *), operands); \
  if (!expr) return &stand_in

#define MAKE_LEAF(kind, type, cost)                \
  Expr *expr = make(b, kind, type, cost, 0, NULL); \
  if (!expr) return &stand_in

void *builder_hold(Builder *b, void *pointer, void (*release)(void *pointer)) {
  if (!pointer) return NULL;
  Expr *expr = make(b, EXPR_HELD, DTYPE_NONE, 0, 0, NULL);
  if (!expr) {
    release(pointer);
    return NULL;
  }
  expr->held.release = release;
  return expr->held.pointer = pointer;
}

Expr *build_constant(Builder *b, Dtype type, Bits bits) {
  MAKE_LEAF(EXPR_CONSTANT, type, 0);
  expr->constant = bits;
  if (dtype_is_integer(type)) expr->ramp = ramp_within((Ramp){true, scalar_from_bits(type, bits).integer, 0}, type, 1);
  return expr;
}

Expr *build_scalar(Builder *b, Dtype type, Scalar value) {
  Bits bits = 0;
  if (!b->status) b->status = scalar_to_bits(value, type, &bits);
  return build_constant(b, type, bits);
}

Expr *build_integer(Builder *b, Dtype type, int64_t value) { return build_scalar(b, type, scalar_integer(value)); }

Expr *build_real(Builder *b, double value) { return build_scalar(b, DTYPE_F64, scalar_float(value)); }

Expr *build_index(Builder *b, int64_t length) {
  MAKE_LEAF(EXPR_INDEX, DTYPE_I64, 0);
  expr->length = length;
  expr->ramp = (Ramp){true, 0, 1};
  return expr;
}

Expr *build_below(Builder *b, int64_t length, int64_t bound) {
  MAKE_LEAF(EXPR_BELOW, DTYPE_BOOL, 0);
  expr->length = length;
  expr->bound = bound;
  return expr;
}

Expr *build_load(Builder *b, Region region) {
  MAKE_LEAF(EXPR_LOAD, region.type, 1);
  expr->length = region.end;
  expr->reach = length_bits(region.end);
  expr->load.region = region;
  expr->load.sampler = NULL;
  buffer_retain(region.buffer);
  expr_lock();
  readers_add(expr);
  expr_unlock();
  return expr;
}

Expr *build_unclaimed(Builder *b, Buffer *buffer, Dtype type, int64_t length) {
  Expr *load = build_load(b, region_packed(buffer, type, length));
  if (!b->status) load->unclaimed = true;
  buffer_release(buffer);
  return load;
}

// Halves are computed as f32, and the result is rounded.
static Expr *apply_to_halves(Builder *b, Operator op, Expr *left, Expr *right) {
  if (op == OP_COPY) return left;
  Expr *wide = build_apply(b, op, build_cast(b, left, DTYPE_F32), right ? build_cast(b, right, DTYPE_F32) : NULL);
  return build_cast(b, wide, operator_result_type(op, left->type));
}

Expr *build_apply(Builder *b, Operator op, Expr *left, Expr *right) {
  if (dtype_is_half(left->type)) return apply_to_halves(b, op, left, right);
  MAKE(EXPR_APPLY, operator_result_type(op, left->type), operator_table[op].cost, left, right);
  assert(!right || right->type == left->type);
  expr->op = op;
  expr->ramp = ramp_within(ramp_apply(op, left->ramp, right ? right->ramp : (Ramp){0}), expr->type, expr->length);
  return expr;
}

Expr *apply_integer(Builder *b, Operator op, Expr *x, int64_t value) {
  return build_apply(b, op, x, build_integer(b, x->type, value));
}

Expr *apply_real(Builder *b, Operator op, Expr *x, double value) {
  return build_apply(b, op, x, build_scalar(b, x->type, scalar_float(value)));
}

Expr *apply_bits(Builder *b, Operator op, Expr *x, Bits bits) {
  return build_apply(b, op, x, build_constant(b, x->type, bits));
}

Expr *apply_nonzero(Builder *b, Operator op, Expr *x, Bits bits) { return bits ? apply_bits(b, op, x, bits) : x; }

Expr *build_is_finite(Builder *b, Expr *x) { return apply_real(b, OP_LE, build_apply(b, OP_ABS, x, NULL), DBL_MAX); }

Expr *build_quotient(Builder *b, Expr *index, int64_t divisor) {
  if (divisor == 1) return index;
  bool narrow =
      divisor <= INT32_MAX && (index->type == DTYPE_I32 || ramp_is_between(index->ramp, index->length, 0, INT32_MAX));
  Reciprocal reciprocal = reciprocal_of(divisor, narrow ? 32 : 64);
  Dtype type = narrow ? DTYPE_U32 : DTYPE_U64;
  Expr *n = build_cast(b, build_cast(b, index, type), DTYPE_U64);
  Expr *factor = build_cast(b, build_constant(b, type, reciprocal.factor), DTYPE_U64);
  Expr *product = build_apply(b, narrow ? OP_MUL : OP_MUL_HIGH, n, factor);
  Expr *quotient = apply_integer(b, OP_SHR, product, reciprocal.shift + (narrow ? 32 : 0));
  return build_cast(b, build_cast(b, quotient, type), index->type);
}

Expr *build_remainder(Builder *b, Expr *index, Expr *quotient, int64_t divisor) {
  return build_apply(b, OP_SUB, index, apply_integer(b, OP_MUL, quotient, divisor));
}

Expr *build_not(Builder *b, Expr *mask) { return build_apply(b, OP_NOT, mask, NULL); }

Expr *build_both(Builder *b, Expr *mask, Expr *other) {
  return mask && other ? build_apply(b, OP_AND, mask, other) : mask ? mask : other;
}

Expr *build_either(Builder *b, Expr *mask, Expr *other) {
  return mask && other ? build_apply(b, OP_OR, mask, other) : mask ? mask : other;
}

Expr *build_unless(Builder *b, Expr *mask, Expr *exception) {
  return exception ? build_both(b, mask, build_not(b, exception)) : mask;
}

Expr *build_cast(Builder *b, Expr *x, Dtype type) {
  if (x->type == type) return x;
  if (dtype_is_half(x->type) && type != DTYPE_F32) x = build_cast(b, x, DTYPE_F32);
  MAKE(EXPR_CAST, type, 1, x);
  expr->ramp = ramp_within(x->ramp, type, x->length);
  return expr;
}

Expr *build_bitcast(Builder *b, Expr *x, Dtype type) {
  if (x->type == type || type == DTYPE_BOOL) return build_cast(b, x, type);
  MAKE(EXPR_BITCAST, type, 1, x);
  return expr;
}

Expr *build_select(Builder *b, Expr *mask, Expr *if_true, Expr *if_false) {
  if (!mask) return if_true;
  MAKE(EXPR_SELECT, if_true->type, 1, mask, if_true, if_false);
  assert(mask->type == DTYPE_BOOL && if_true->type == if_false->type);
  return expr;
}

Expr *build_masked(Builder *b, Expr *mask, Expr *x, Expr *otherwise) {
  return build_select(b, mask, build_guarded(b, x, mask), otherwise);
}

Expr *build_view(Builder *b, Expr *x, int64_t first, int64_t step, int64_t length) {
  if (x->length == ANY_LENGTH) return x;
  MAKE(EXPR_VIEW, x->type, 0, x);
  expr->length = length;
  expr->view.first = first;
  expr->view.step = length > 1 ? step : 1;
  Ramp indices = {true, first, expr->view.step};
  if (ramp_is_between(indices, length, 0, x->length - 1)) expr->ramp = ramp_at(x->ramp, indices);
  return expr;
}

// Moves the strides on to the operand of a view, if they can say the same of that.
static bool see_through(const Expr *x, Strides *strides) {
  if (x->findable) return false;
  if (x->kind == EXPR_STRIDED) return strides_compose(strides, x->strides);
  if (x->kind != EXPR_VIEW ||
      !ramp_is_between((Ramp){true, x->view.first, x->view.step}, x->length, 0, x->operands[0]->length - 1))
    return false;
  strides_map(strides, x->view.first, x->view.step);
  return true;
}

Expr *build_repeated(Builder *b, Expr *x, const Shape *from, const Shape *to, int still) {
  int64_t strides[MAX_RANK] = {0}, stride = 1;
  for (int k = from->rank, axis = shape_length(to) ? to->rank : 0; k-- && axis--; stride *= from->extents[k])
    if (from->extents[k] != 1 && axis != still) strides[axis] = stride;
  return build_strided(b, x, 0, to->rank, to->extents, strides);
}

Expr *build_along(Builder *b, Expr *x, const Strides *given) {
  if (!x || x->length == ANY_LENGTH) return x;
  Strides strides = *given;
  while (see_through(x, &strides)) x = x->operands[0];
  if (strides.rank < 2 && strides.first == 0 && strides.strides[0] == 1 && strides.length == x->length) return x;
  // A scan cannot be read out of order, and only a result can be stored first.
  if (!x->findable && x->costly) x = build_result(b, x, x->length);
  if (strides.rank < 2) return build_view(b, x, strides.first, strides.strides[0], strides.length);
  MAKE(EXPR_STRIDED, x->type, strides.rank, x);
  expr->length = strides.length;
  expr->strides = malloc(sizeof strides);
  if (!expr->strides) return builder_fail(b, FAIL_HOST_MEMORY());
  *expr->strides = strides;
  return expr;
}

Expr *build_strided(Builder *b, Expr *x, int64_t first, int rank, const int64_t *extents, const int64_t *strides) {
  Strides merged;
  if (strides_make(&merged, first, rank, extents, strides)) return build_along(b, x, &merged);
  return BUILD_FAIL(b, "a view can have at most %d dimensions", MAX_AXES);
}

Expr *build_reverse(Builder *b, Expr *x) { return x ? build_view(b, x, x->length - 1, -1, x->length) : NULL; }

Expr *build_concat(Builder *b, Expr *front, Expr *back) {
  if (!front) return back;
  int64_t length = front->length + back->length;
  Expr *placed = build_view(b, back, -front->length, 1, length);
  return build_select(b, build_below(b, length, front->length), build_view(b, front, 0, 1, length), placed);
}

Expr *build_take(Builder *b, Expr *x, Expr *index, Expr *guard, Facts *facts) {
  index = build_cast(b, index, DTYPE_I64);
  MAKE(EXPR_TAKE, x->type, 1, x, index, guard);
  expr->length = index->length;
  expr->facts = facts_retain(facts);
  return expr;
}

Expr *build_guarded(Builder *b, Expr *x, Expr *guard) {
  if (!guard || x->length == ANY_LENGTH) return x;
  MAKE(EXPR_GUARDED, x->type, 0, x, guard);
  expr->ramp = x->ramp;
  return expr;
}

static Fault *copy_fault(Builder *b, const Fault *fault) {
  Fault *copy = malloc(sizeof *copy);
  if (copy)
    *copy = *fault;
  else
    b->status = FAIL_HOST_MEMORY();
  return copy;
}

Expr *build_checked(Builder *b, Expr *x, Expr *bad, Expr *culprit, const Fault *fault) {
  MAKE(EXPR_CHECKED, x->type, 1, x, bad, culprit);
  expr->fault = copy_fault(b, fault);
  if (expr->fault) facts_retain(fault->facts);
  return expr;
}

Expr *build_argument(Builder *b, Dtype type, int number) {
  MAKE_LEAF(EXPR_ARGUMENT, type, 0);
  expr->column = number;
  return expr;
}

Expr *build_combination(Builder *b, Operator op, Dtype type, int column, int columns) {
  return build_apply(b, op, build_argument(b, type, column), build_argument(b, type, columns + column));
}

void build_scan(Builder *b, const ScanParts *parts, Expr **results) {
  Expr *operands[3 * MAX_COLUMNS + 1];
  int count = 0, columns = parts->columns;
  for (int k = 0; k < columns; k++) operands[count++] = parts->inputs[k];
  for (int k = 0; k < columns; k++) operands[count++] = parts->combined[k];
  for (int k = 0; parts->fronts && k < columns; k++) operands[count++] = parts->fronts[k];
  operands[count++] = parts->heads;
  Expr *expr = make(b, EXPR_SCAN, DTYPE_NONE, 0, count, operands);
  if (expr) {
    if (parts->fronts) expr->length = operands[0]->length;
    expr->scan.columns = columns;
    expr->scan.manner = parts->manner;
    expr->scan.window = parts->window;
    expr->scan.walks = parts->walks;
  }
  for (int k = 0; k < columns; k++) results[k] = build_column(b, expr ? expr : &stand_in, k);
}

Expr *build_call(Builder *b, ScalarFunction *function, Expr *const *arguments, Expr *const *captures, int capture_count,
                 Expr *guard, const Fault *fault) {
  Expr *operands[MAX_ARGUMENTS + MAX_CAPTURES + 1];
  int count = 0;
  int64_t length = guard ? guard->length : ANY_LENGTH;
  for (int k = 0; k < function->argument_count; k++) {
    operands[count++] = arguments[k];
    if (arguments[k]->length != ANY_LENGTH) length = arguments[k]->length;
  }
  for (int k = 0; k < capture_count; k++) operands[count++] = captures[k];
  operands[count++] = guard;
  Expr *expr = make(b, EXPR_CALL, DTYPE_NONE, function->weight, count, operands);
  if (!expr) return &stand_in;
  expr->length = length;
  expr->checked |= function->can_fault;
  expr->call.function = function_retain(function);
  expr->call.fault = function->can_fault ? copy_fault(b, fault) : NULL;
  return expr;
}

Expr *build_own_call(Builder *b, const FunctionCode *code, Expr *const *arguments, Expr *array, const Fault *fault) {
  ScalarFunction *function = NULL;
  if (!b->status) b->status = function_create(code, &function);
  if (b->status) return &stand_in;
  Expr *call = build_call(b, function, arguments, &array, 1, NULL, fault);
  function_release(function);
  return build_column(b, call, 0);
}

Expr *build_column(Builder *b, Expr *source, int column) {
  if (b->status) return &stand_in;
  bool called = source->kind == EXPR_CALL;
  MAKE(EXPR_COLUMN, called ? function_result_type(source->call.function, column) : source->operands[column]->type, 0,
       source);
  expr->column = column;
  return expr;
}

// It weighs something, so that even a chain of plain copies is cut in the end.
Expr *build_result(Builder *b, Expr *x, int64_t length) {
  MAKE(EXPR_RESULT, x->type, 1, x);
  expr->length = length;
  expr->ramp = x->ramp;
  if (expr->costly && expr->reach < length_bits(length)) expr->reach = length_bits(length);
  expr->result.needed_by = 0;
  expr->result.sampled = NULL;
  return expr;
}

Expr *build_sized(Builder *b, Expr *x, int64_t length) {
  return x->length == ANY_LENGTH ? build_result(b, x, length) : x;
}
