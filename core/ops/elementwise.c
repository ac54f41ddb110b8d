// Operations whose every element depends on the operands' elements at the same position.
#include <string.h>

#include "ops/fold.h"
#include "ops/parts.h"

// ---- Operators on each kind ----

static Term apply_to_numbers(Operation *o, Operator op, Term left, Term right) {
  bool is_binary = operator_table[op].operands == 2;
  left = kinds_numbers(o, left, is_binary ? "the first operand" : "the operand");
  if (is_binary) right = kinds_numbers(o, right, "the second operand");
  Fault fault;
  if (typed_apply_can_fault(op, left, right)) fault = operation_fault(o, "division by zero at position {}");
  return term_of(typed_apply(&o->builder, op, left, right, &fault));
}

// A string's place among sorted labels: its code, or halfway between two. Adding it would sort them all again.
static Scalar place_among(Labels sorted, String string) {
  int32_t before = 0, most = sorted.count;
  while (before < most) {
    int32_t middle = most - (most - before) / 2;
    int order = string_compare(labels_at(sorted, middle), string);
    if (order == 0) return scalar_float(middle);
    if (order < 0)
      before = middle;
    else
      most = middle - 1;
  }
  return scalar_float(before + 0.5);
}

// Of text or dates on both sides. A gap compares as NaN does.
static Term compare_kinds(Operation *o, Operator op, Term pair[2]) {
  Builder *b = &o->builder;
  bool orders_text = op != OP_EQ && op != OP_NE && (pair[0].kind.name == KIND_TEXT || pair[1].kind.name == KIND_TEXT);
  int string = pair[0].scalar.kind == SCALAR_STRING ? 0 : pair[1].scalar.kind == SCALAR_STRING ? 1 : -1;
  if (orders_text && string >= 0) {
    Kind sorted = kinds_unify(o, &pair[1 - string], 1, FOR_ORDERING);
    pair[string].scalar = b->status ? scalar_float(0) : place_among(sorted.labels, scalar_text(pair[string].scalar));
  } else {
    kinds_unify(o, pair, 2, orders_text ? FOR_ORDERING : FOR_MATCHING);
  }
  Expr *result = typed_apply(b, op, pair[0], pair[1], NULL);
  for (int k = 0; k < 2; k++)
    if (pair[k].kind.gaps)
      result = build_select(b, kinds_missing(b, pair[k]), build_constant(b, DTYPE_BOOL, op == OP_NE), result);
  return term_of(result);
}

// As scripts see it, on terms of any kind. `right` is ignored by operators with one operand.
static Term build_operator(Operation *o, Operator op, Term left, Term right) {
  Builder *b = &o->builder;
  KindName first = term_kind(left), second = term_kind(right);
  if (!first && !second) return apply_to_numbers(o, op, left, right);
  Term pair[2] = {left, right};
  bool has_text = first == KIND_TEXT || second == KIND_TEXT;
  if (op == OP_COPY) return left;
  if (op == OP_ISNAN && first == KIND_DATE)
    return term_of(left.kind.gaps ? kinds_missing(b, left) : build_constant(b, DTYPE_BOOL, false));
  if (op == OP_MIN || op == OP_MAX) {
    Kind kind = kinds_unify(o, pair, 2, purpose_of(op));
    return (Term){kinds_apply(b, op, kind, pair[0].expr, pair[1].expr), .kind = kind};
  }
  if (operator_table[op].operands == 2 && operator_table[op].typing == TYPING_COMPARISON &&
      (has_text || first == second))
    return compare_kinds(o, op, pair);
  if (op == OP_SUB && first == KIND_DATE && (second == KIND_DATE || right.scalar.kind == SCALAR_STRING)) {
    kinds_unify(o, pair, 2, FOR_MOVING);
    return term_of(date_subtract(o, pair[0], pair[1], NULL));
  }
  if ((op == OP_ADD || op == OP_SUB) && first == KIND_DATE && !second) return date_move(o, op, left, right);
  if (op == OP_ADD && second == KIND_DATE && !first) return date_move(o, op, right, left);
  return apply_to_numbers(o, op, left, right);
}

static Term meet_fill(Operation *o, Term *values, Term fill, bool widens) {
  Term pair[2] = {*values, fill};
  if (!values->kind.name) {
    if (widens && !dtype_is_float(values->expr->type)) values->expr = build_cast(&o->builder, values->expr, DTYPE_F64);
    return term_of(typed_cast(&o->builder, kinds_numbers(o, fill, "the fill"), values->expr->type));
  }
  values->kind = kinds_unify(o, pair, 2, FOR_MOVING);
  values->expr = pair[0].expr;
  return pair[1];
}

Term build_fill(Operation *o, Term *values, Scalar fill) {
  return meet_fill(o, values, (Term){.scalar = fill.kind ? fill : kinds_blank(values->kind.name)},
                   !values->kind.name && needs_floats(fill, values->expr->type));
}

Term build_edge(Operation *o, Term *values, Term edge) {
  return meet_fill(o, values, edge, edge.expr ? dtype_is_float(edge.expr->type) : edge.scalar.kind == SCALAR_FLOAT);
}

Expr *build_next(Builder *b, Expr *x, int64_t after_last) {
  return build_select(b, build_below(b, x->length, x->length - 1), build_view(b, x, 1, 1, x->length),
                      build_integer(b, x->type, after_last));
}

// ---- The calls ----

static Status open_elementwise(Operation *o, Call *call, const Operand *operands, int count, Term *terms) {
  operation_start(o, call, NULL);
  operation_reads_broadcast(o, operands, count, terms);
  return operation_open(o);
}

Status array_apply(Call *call, Operator op, const Operand *operands, Array **result) {
  Operation o;
  Term terms[2] = {0};
  TRY(open_elementwise(&o, call, operands, operator_table[op].operands, terms));
  terms[0] = build_operator(&o, op, terms[0], terms[1]);
  return operation_deliver(&o, terms, result);
}

Status scalar_apply(Operator op, Scalar x, Scalar *result) {
  Builder b = {0};
  Bits bits;
  Expr *value = typed_apply(&b, op, term_of(build_scalar(&b, scalar_dtype(x), x)), (Term){0}, NULL);
  if (!b.status && evaluate_constant(value, &bits)) *result = scalar_from_bits(value->type, bits);
  builder_finish(&b);
  return b.status;
}

Status array_map(Call *call, const Closure *closure, const Operand *operands, Array *const *out, Array **results) {
  const ScalarFunction *function = closure->function;
  Operation o;
  Callee callee;
  Term terms[MAX_ARGUMENTS];
  Expr *arguments[MAX_ARGUMENTS], *values[MAX_RESULTS];
  operation_start_columns(&o, call, out, function->code.result_count);
  operation_reads_broadcast(&o, operands, function->argument_count, terms);
  callee_read(&callee, &o, closure, function->argument_count);
  TRY(operation_open(&o));
  for (int k = 0; k < function->argument_count; k++)
    arguments[k] =
        typed_cast(&o.builder, kinds_numbers(&o, terms[k], "an operand"), function_argument_type(function, k));
  callee_call(&callee, &o, arguments, NULL, values);
  for (int k = 0; k < o.columns; k++) terms[k] = term_of(values[k]);
  return operation_deliver(&o, terms, results);
}

Status array_where(Call *call, Array *mask, Operand a, Operand b, Array **result) {
  Operation o;
  Term terms[3], *pair = terms + 1;
  TRY(open_elementwise(&o, call, (Operand[]){{.array = mask}, a, b}, 3, terms));
  operation_expect_mask(&o, "the mask", terms[0], o.length);
  // Dates stay dates beside a scalar, but not beside an array of numbers.
  for (int k = 0; k < 2; k++)
    if (pair[k].kind.name == KIND_DATE && pair[1 - k].expr && !pair[1 - k].kind.name)
      pair[k] = kinds_numbers(&o, pair[k], "a choice");
  Term chosen = {.kind = kinds_unify(&o, pair, 2, FOR_MOVING)};
  chosen.expr = typed_select(&o.builder, terms[0].expr, pair[0], pair[1]);
  return operation_deliver(&o, &chosen, result);
}

Status array_clamp(Call *call, Array *x, Operand low, Operand high, Array **result) {
  Operation o;
  Term terms[3];
  TRY(open_elementwise(&o, call, (Operand[]){{.array = x}, low, high}, 3, terms));
  terms[0] = build_operator(&o, OP_MIN, build_operator(&o, OP_MAX, terms[0], terms[1]), terms[2]);
  return operation_deliver(&o, terms, result);
}

Status array_cast(Call *call, Array *x, Dtype type, Array **result) {
  Operation o;
  Term term;
  TRY(open_elementwise(&o, call, &(Operand){.array = x}, 1, &term));
  if (term.kind.name != KIND_TEXT || type != DTYPE_I32) term = kinds_numbers(&o, term, "the input");
  return operation_deliver(&o, &(Term){.expr = build_cast(&o.builder, term.expr, type)}, result);
}

Status array_bitcast(Call *call, Array *x, Dtype type, Array **result) {
  Operation o;
  Term term;
  TRY(open_elementwise(&o, call, &(Operand){.array = x}, 1, &term));
  Expr *values = kinds_numbers(&o, term, "the input").expr;
  if (dtype_size(type) != dtype_size(values->type))
    REFUSE(&o, "%s and %s differ in size", dtype_name(values->type), dtype_name(type));
  return operation_deliver(&o, &(Term){.expr = build_bitcast(&o.builder, values, type)}, result);
}

Status array_assign(Call *call, Array *target, Operand source) {
  Operation o;
  Term term;
  operation_start(&o, call, target);
  o.length = target->length;
  if (source.array && (target->rank > 1 || (source.array->rank > 1 && source.array->length != target->length))) {
    Shape shape;
    array_shape(target, &shape);
    operation_reads_into(&o, source, &shape, &term);
  } else {
    operation_reads_operand(&o, source, &term);
  }
  TRY(operation_open(&o));
  operation_expect_length(&o, "the source", term, o.length);
  operation_write(&o, &term);
  return operation_close(&o);
}

static Status close_with_all(Operation *o, Expr *mask, bool *all) {
  *all = operation_total(o, OP_AND, build_sized(&o->builder, mask, o->length));
  return operation_close(o);
}

static bool have_different_shapes(const Array *a, const Array *b) {
  return a->rank > 1 && b->rank > 1 &&
         (a->rank != b->rank || memcmp(a->extents, b->extents, (size_t)a->rank * sizeof *a->extents) != 0);
}

Status array_equals(Call *call, Array *a, Array *b, bool *equal) {
  Operation o;
  Term terms[2];
  *equal = false;
  if (a->length != b->length || have_different_shapes(a, b)) return STATUS_OK;
  TRY(open_elementwise(&o, call, (Operand[]){{.array = a}, {.array = b}}, 2, terms));
  return close_with_all(&o, build_operator(&o, OP_EQ, terms[0], terms[1]).expr, equal);
}

Status array_allclose(Call *call, Array *a, Operand b, double rtol, double atol, bool *close) {
  Operation o;
  Builder *build = &o.builder;
  Term terms[2];
  *close = false;
  if (b.array && a->rank == 1 && b.array->rank == 1 && a->length != b.array->length) return STATUS_OK;
  TRY(open_elementwise(&o, call, (Operand[]){{.array = a}, b}, 2, terms));
  Expr *x = typed_cast(build, kinds_numbers(&o, terms[0], "the input"), DTYPE_F64);
  Expr *y = typed_cast(build, kinds_numbers(&o, terms[1], "the other array"), DTYPE_F64);
  Expr *size = build_apply(build, OP_ABS, y, NULL);
  Expr *relative = build_apply(build, OP_MUL, build_real(build, rtol), size);
  Expr *allowed = build_apply(build, OP_ADD, build_real(build, atol), relative);
  Expr *near = build_apply(build, OP_LE, build_apply(build, OP_ABS, build_apply(build, OP_SUB, x, y), NULL), allowed);
  Expr *finite = apply_bits(build, OP_LT, size, dtype_highest(DTYPE_F64));
  return close_with_all(&o, build_either(build, build_apply(build, OP_EQ, x, y), build_both(build, near, finite)),
                        close);
}
