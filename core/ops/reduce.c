// Reductions. Elements become the rows of a fold, whose totals reduce_rows.c finds. What follows is element-wise on
// those: the carry, init, a statistic's formula, and what stands for nothing.
#include <assert.h>

#include "ops/parts.h"
#include "ops/reduce.h"

#define NOTHING_LEFT ", or where and skipnan leave nothing; an option such as empty = 0/0 gives a result for that"

static bool is_extreme(const Reduction *r) {
  return r->options->reduction == REDUCE_ARGMIN || r->options->reduction == REDUCE_ARGMAX;
}

// ---- The rows ----

static void choose_types(Reduction *r, int first) {
  Fold *f = &r->fold;
  r->first = first;
  f->flagged = false;
  f->columns = is_extreme(r) ? 2 : r->count;
  r->statistic.name = REDUCE_BY_OPERATOR;
  if (is_statistic(r->options->reduction))
    statistic_choose(&r->statistic, f, r->options, r->values);
  else
    for (int k = 0; k < r->count; k++) fold_choose_type(f, k, r->values[first + k], r->options->dtypes[first + k]);
  if (is_extreme(r)) {
    f->method = FOLD_EXTREME;
    f->kinds[1] = (Kind){0};
    f->types[1] = DTYPE_I64;
  }
  if (r->statistic.name && r->options->carry) statistic_expect_carried(&r->statistic, f, &r->resumption);
  fold_choose_order(f, r->options->serial);
}

// Floats are searched as integers that rise as `min` and `max` see them: -0 is below 0, and NaN beats all.
static Expr *rank_floats(Reduction *r) {
  Builder *b = &r->o.builder;
  Fold *f = &r->fold;
  Term x = r->values[0];
  fold_convert(f, 0, &x, 1);
  Dtype word = f->types[0] = dtype_of_category(CATEGORY_SIGNED, dtype_size(f->types[0]));
  Expr *bits = build_bitcast(b, x.expr, word), *highest = build_constant(b, word, dtype_highest(word));
  Expr *rank = build_select(b, apply_integer(b, OP_LT, bits, 0), build_apply(b, OP_XOR, bits, highest), bits);
  return build_select(b, build_apply(b, OP_ISNAN, x.expr, NULL), f->op == OP_MAX ? highest : build_not(b, highest),
                      rank);
}

// A carried total of nothing holds an identity, which has no meaning among other labels or in another unit.
static bool holds_something(const Reduction *r, const Term *total) {
  Bits bits = 0;
  evaluate_constant(total[is_extreme(r) ? 1 : r->fold.columns].expr, &bits);
  return is_extreme(r) ? bits != INT64_MAX : bits != 0;
}

// Also brings init and the carried total to the fold's types.
static Row build_rows(Reduction *r) {
  Builder *b = &r->o.builder;
  Fold *f = &r->fold;
  Row row = r->statistic.name ? statistic_row(&r->statistic, f, r->values) : (Row){0};
  if (is_extreme(r) && dtype_is_float(f->types[0])) row.at[0] = rank_floats(r);
  if (is_extreme(r)) row.at[1] = apply_integer(b, OP_ADD, build_index(b, r->length), r->segments.seen + 1);
  // A carry has the total's columns and its flag, for each turn.
  const Term *kept = r->options->carry ? r->resumption.kept + r->first * (f->columns + 1) : NULL;
  if (kept && (!kept->expr || !holds_something(r, kept))) kept = NULL;
  r->init = r->carried = (Row){0};
  r->holds_init = false;
  for (int k = 0; k < f->columns; k++) {
    Term terms[3] = {row.at[k] ? term_of(row.at[k]) : r->values[r->first + k]};
    if (k < r->count) terms[1] = r->inits[r->first + k];
    if (kept) terms[2] = kept[k];
    fold_convert(f, k, terms, 3);
    row.at[k] = terms[0].expr;
    r->init.at[k] = terms[1].expr;
    r->carried.at[k] = terms[2].expr;
  }
  if (kept) r->carried.at[f->columns] = build_constant(b, DTYPE_BOOL, true);
  return row;
}

// Where a row counts; NULL if all do.
static Expr *build_mask(Reduction *r) {
  Builder *b = &r->o.builder;
  Expr *mask = r->where.expr;
  int inputs = r->statistic.name ? statistic_inputs(r->statistic.name) : r->count;
  for (int k = 0; r->options->skipnan && k < inputs; k++) {
    Term value = r->values[r->first + k];
    Expr *missing = value.expr ? kinds_missing(b, value) : NULL;
    if (missing) mask = build_unless(b, mask, build_guarded(b, missing, r->where.expr));
  }
  return mask;
}

// ---- From totals to results ----

Row reduction_init(Reduction *r, int64_t length) {
  Row init = r->init;
  for (int k = 0; k < r->fold.columns && init.at[k]; k++)
    init.at[k] = build_view(&r->o.builder, init.at[k], 0, 0, length);
  return init;
}

Term reduction_or_empty(Reduction *r, Term result, Expr *present, Term empty) {
  Builder *b = &r->o.builder;
  if (!term_given(empty)) return result;
  Expr *otherwise = build_edge(&r->o, &result, empty).expr;
  int64_t length = present->length != ANY_LENGTH ? present->length : result.expr->length;
  if (length == ANY_LENGTH) length = r->o.length;
  result.expr = build_select(b, present, result.expr, build_view(b, otherwise, 0, 0, length));
  return result;
}

// From 1, of a position in the whole array.
static Expr *position_in_line(const Segmentation *s, Expr *position) {
  Builder *b = &s->o->builder;
  Expr *index = build_quotient(b, apply_integer(b, OP_SUB, position, 1), s->inner ? s->inner : 1);
  Expr *line = build_quotient(b, index, s->width ? s->width : 1);
  return apply_integer(b, OP_ADD, build_remainder(b, index, line, s->width), 1);
}

static void build_results(Reduction *r, Row total, Term *results) {
  Operation *o = &r->o;
  Builder *b = &o->builder;
  Fold *f = &r->fold;
  // Where every element counts, the flag is a constant, and so leaves no fault to wait for.
  bool may_find_none = is_extreme(r) && (r->where.expr || r->options->skipnan || r->options->carry);
  Expr *present = r->statistic.name ? statistic_is_present(f, total)
                  : may_find_none   ? apply_integer(b, OP_NE, total.at[1], INT64_MAX)
                                    : total.at[f->columns];
  if (is_extreme(r) && r->options->segments.kind == SEGMENTS_AXIS)
    total.at[1] = position_in_line(&r->segments, total.at[1]);
  Row init = fold_present(f, reduction_init(r, o->length), NULL);
  if (init.at[0] && !r->holds_init)
    total = has_front(f) ? fold_choose(f, present, total, init) : fold_combine(f, init, total, NULL);
  for (int k = 0; k < r->count; k++) {
    Term *result = &results[r->first + k];
    Term empty = r->empties[r->first + k];
    // Lua has only one type of float, so one value keeps all its digits.
    *result = r->statistic.name ? statistic_result(&r->statistic, f, total, reduction_gives_arrays(r->options))
                                : fold_term(f, total, is_extreme(r) ? 1 : k);
    // An identity is neither a code nor a date.
    if (result->kind.name && !r->statistic.name && !r->init.at[0])
      result->expr = build_select(b, present, result->expr, build_constant(b, result->expr->type, 0));
    *result = reduction_or_empty(r, *result, present, empty);
    bool is_seen = !r->options->spread || r->length > 0;
    if (is_seen && !term_given(empty) && !r->init.at[0] && !nothing_has_result(f))
      result->expr =
          operation_check(o, result->expr, build_not(b, present),
                          r->options->segments.kind ? "there is nothing to reduce: segment {} is empty" NOTHING_LEFT
                                                    : "there is nothing to reduce: the array is empty" NOTHING_LEFT);
  }
}

// ---- The call ----

static void expect_target(Reduction *r, int column, Term result) {
  const FoldOptions *options = r->options;
  int64_t length = options->spread ? r->length : options->segments.kind ? r->segments.count : 1;
  assert(result.expr);
  operation_expect_target(&r->o, column, result.kind.name, result.expr->type, length);
}

// The fold is started once, and gets the types of each turn anew.
static void check_columns(Reduction *r, int first, Term *results) {
  Operation *o = &r->o;
  const FoldOptions *options = r->options;
  choose_types(r, first);
  if (needs_order(options)) {
    Term sample = quantiles_sample(r);
    for (int k = 0; k < o->columns; k++) expect_target(r, k, sample);
    return;
  }
  for (int k = 0; options->carry && !r->statistic.name && k < r->count; k++)
    carry_expect_type(&r->resumption, first + k, r->fold.kinds[k], r->fold.types[k]);
  if (o->builder.status || !(o->writes || term_given(r->empties[first]) || term_given(r->inits[first]))) return;
  // A trial on the total of nothing shows what is wrong with the options, and what the targets must hold.
  Term given[MAX_RESULTS];
  for (int k = first; k < first + r->count; k++) {
    given[k] = r->values[k];
    r->values[k] = (Term){build_constant(&o->builder, term_type(given[k]), 0), .kind = given[k].kind};
    if (term_kind(given[k]) == KIND_TEXT) r->values[k] = (Term){.scalar = kinds_blank(KIND_TEXT)};
  }
  build_rows(r);
  r->fold.flagged = true;
  build_results(r, fold_nothing(&r->fold), results);
  for (int k = first; k < first + r->count; k++) {
    expect_target(r, k, results[k]);
    r->values[k] = given[k];
  }
}

// An empty chunk has no type of its own, and takes that of the others.
static void take_carried_types(Reduction *r) {
  for (int k = 0; r->length == 0 && r->segments.seen && !r->o.builder.status && k < r->options->count; k++) {
    CarriedType type = r->resumption.before.types[k];
    Expr *none = build_cast(&r->o.builder, build_index(&r->o.builder, 0), type.type ? type.type : DTYPE_I64);
    r->values[k] = (Term){none, .kind = {type.kind, .decimals = (int8_t)type.decimals}};
  }
}

static void drop_axes(Reduction *r) {
  Shape shape;
  r->o.shaped = NULL;
  r->o.has_shape = false;
  if (r->options->segments.kind != SEGMENTS_AXIS) return;
  segments_shape(&r->segments, ANY_LENGTH, &shape);
  operation_set_shape(&r->o, &shape);
}

// An empty line is reduced as one of a single element that does not count. Nobody sees its result if that is spread.
static void fill_empty_lines(Reduction *r, int inputs) {
  Builder *b = &r->o.builder;
  Segmentation *s = &r->segments;
  r->length = s->length = s->outer = s->count = r->options->spread ? 0 : s->count;
  s->width = s->inner = 1;
  r->where = term_of(build_below(b, r->length, 0));
  for (int k = 0; k < inputs; k++)
    if (r->values[k].expr) r->values[k].expr = build_sized(b, build_constant(b, r->values[k].expr->type, 0), r->length);
}

static void check_reduction(Reduction *r, Term *results) {
  Operation *o = &r->o;
  const FoldOptions *options = r->options;
  const char *name = reduction_word(options->reduction, r->fold.op);
  if (options->reduction == REDUCE_ANY || options->reduction == REDUCE_ALL)
    operation_expect_mask(o, "the array", r->values[0], r->length);
  statistic_check_options(o, options);
  for (int k = 1; k < options->count; k++)
    if (term_given(r->inits[k]) != term_given(r->inits[0]) || term_given(r->empties[k]) != term_given(r->empties[0]))
      REFUSE(o, "init and empty must have an entry for each column");
  segments_check(&r->segments, r->length);
  operation_expect_mask(o, "where", r->where, r->length);
  if (!options->spread) drop_axes(r);
  if (options->carry) {
    if (needs_order(options)) REFUSE(o, "%s takes no carry, since it needs all the values at once", name);
    if (options->segments.kind) REFUSE(o, "a reduction takes 'carry' only without segments");
    carry_open(&r->resumption, options->carry, &r->segments, r->fold.callee.closure,
               "a reduction of %d column%s (%s%s%s", options->count, options->count > 1 ? "s" : "", name,
               options->skipnan ? ", skipnan" : "", options->serial ? ", serial" : "");
    take_carried_types(r);
  }
  for (int first = 0; first < options->count; first += r->count) check_columns(r, first, results);
}

static void reduce_columns(Reduction *r, int first, Term *results) {
  Operation *o = &r->o;
  Fold *f = &r->fold;
  choose_types(r, first);
  Row row = build_rows(r), total = reduction_totals(r, row, build_mask(r));
  if (r->carried.at[0] && !has_front(f)) total = fold_combine(f, r->carried, total, NULL);
  if (r->carried.at[0] && has_front(f) && r->length == 0) total = r->carried;
  for (int k = 0; r->options->carry && r->length > 0 && k < fold_width(f); k++)
    carry_keep(&r->resumption, fold_term(f, total, k), 1);
  build_results(r, total, results);
  if (!reduction_gives_arrays(r->options) || (o->writes && !r->options->spread)) return;
  // A fault belongs to this call, and a result that is spread is worked out only once.
  for (Term *result = results + first; result < results + first + r->count; result++) {
    Bits constant;
    assert(result->expr);
    if (evaluate_constant(result->expr, &constant))
      result->expr = build_constant(&o->builder, result->expr->type, constant);
    else if (result->expr != total.at[result - results - first] || !fold_has_identity(f) || r->options->segments.kind)
      result->expr = operation_store(o, build_sized(&o->builder, result->expr, o->length));
  }
}

static void spread_results(Reduction *r, Term *results) {
  Builder *b = &r->o.builder;
  Segmentation *s = &r->segments;
  for (Term *result = results; result < results + r->o.columns; result++)
    result->expr = s->given->kind ? segments_spread(s, result->expr) : build_view(b, result->expr, 0, 0, r->length);
  r->o.length = r->length;
}

static Status give_elements(Operation *o, const Term *results, Element *elements) {
  Bits few[MAX_RESULTS],
      *bits = o->columns > MAX_RESULTS ? operation_scratch(o, (size_t)o->columns * sizeof *bits) : few;
  for (int k = 0; bits && k < o->columns; k++) bits[k] = operation_element(o, results[k].expr, 0);
  for (int k = 0; bits && k < o->columns && !o->builder.status; k++)
    elements[k] = element_of(results[k].expr->type, results[k].kind, bits[k]);
  return operation_close(o);
}

bool reduction_gives_arrays(const FoldOptions *options) {
  bool writes = false;
  for (int k = 0; k < MAX_RESULTS; k++) writes = writes || options->out[k];
  return writes || options->spread || options->segments.kind;
}

static void read_single(Operation *o, Operand operand, const char *what, Term *term) {
  if (operand.array && operand.array->rank)
    REFUSE(o, "%s must be one value: a scalar, or an array of the shape {}", what);
  operation_reads(o, operand.array, term);
  term->scalar = operand.scalar;
}

Status array_reduce(Call *call, const FoldOptions *options, Array **results, Element *elements) {
  static const Operator operators[] = {OP_ADD, OP_OR, OP_AND, OP_MIN, OP_MAX};
  Reduction r; // large, and filled only as far as it is used
  Operation *o = &r.o;
  Term few[MAX_RESULTS] = {0}, *terms = few;
  int columns = options->reduction == REDUCE_QUANTILE ? options->q_count : options->count;
  int inputs = options->count - 1 + statistic_inputs(options->reduction);
  Operator op = options->op ? options->op : operators[is_statistic(options->reduction) ? 0 : options->reduction];

  r.options = options;
  r.count = options->closure.function ? options->count : 1;
  operation_start_columns(o, call, options->out, columns < MAX_RESULTS ? columns : MAX_RESULTS);
  bool has_axis = options->segments.kind == SEGMENTS_AXIS;
  (has_axis ? operation_reads_broadcast : operation_reads_alike)(o, options->columns, inputs, r.values);
  for (int k = 0; options->segments.kind == SEGMENTS_BY && k < inputs; k++)
    if (options->columns[k].array && options->columns[k].array->rank)
      operation_reads_facts(o, options->columns[k].array, &r.values[k]);
  (has_axis ? axis_reads_beside : operation_reads_operand)(o, (Operand){.array = options->where}, &r.where);
  for (int k = 0; k < options->count; k++) {
    read_single(o, options->init[k], "init", &r.inits[k]);
    read_single(o, options->empty[k], "empty", &r.empties[k]);
  }
  segments_read(&r.segments, o, &options->segments);
  fold_start(&r.fold, o, op, &options->closure, r.count);
  TRY(operation_open(o));
  r.length = o->length;
  check_reduction(&r, terms);
  if (has_axis && r.length == 0) fill_empty_lines(&r, inputs);
  if (options->carry) carry_resume(&r.resumption, options->count / r.count * (r.fold.columns + 1));
  if (columns > MAX_RESULTS) {
    assert(!o->writes);
    terms = operation_scratch(o, (size_t)columns * sizeof *terms);
    if (!terms) return operation_close(o);
    o->columns = columns;
  }
  if (needs_order(options) && !o->builder.status) quantiles_find(&r, build_mask(&r), terms);
  for (int first = 0; !needs_order(options) && first < columns && !o->builder.status; first += r.count)
    reduce_columns(&r, first, terms);
  if (o->builder.status) return operation_close(o);
  if (options->spread) spread_results(&r, terms);
  return reduction_gives_arrays(options) ? operation_deliver(o, terms, results) : give_elements(o, terms, elements);
}
