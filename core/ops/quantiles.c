// Reductions that need each segment's values in order: quantiles, and the number of different values.
#include "ops/grouping.h"
#include "ops/order.h"
#include "ops/parts.h"
#include "ops/reduce.h"

static Expr *count_rows(Reduction *r, Expr *mask) {
  r->fold.flagged = false;
  return reduction_totals(r, statistic_row(&r->statistic, &r->fold, r->values), mask).at[0];
}

// A value that does not count is replaced by one that none comes after.
static Term put_last(Builder *b, Term x, Expr *mask) {
  if (!mask) return x;
  Dtype type = x.expr->type;
  x.kind.gaps = x.kind.name == KIND_DATE;
  Expr *last = x.kind.gaps            ? build_integer(b, type, DATE_GAP)
               : dtype_is_float(type) ? build_scalar(b, type, scalar_float(NAN))
                                      : build_constant(b, type, dtype_highest(type));
  return (Term){build_masked(b, mask, x.expr, last), .kind = x.kind};
}

// Where segments of those lengths start.
static Expr *find_firsts(Reduction *r, Expr *lengths) {
  Builder *b = &r->o.builder;
  if (!r->options->segments.kind) return build_integer(b, DTYPE_I64, 0);
  lengths = build_sized(b, lengths, r->o.length);
  return operation_store(&r->o, build_starts(b, lengths));
}

// Sorts each segment, with the values that count first, and gives where each starts.
static Expr *sort_counted(Reduction *r, Term *x, Expr *mask, Expr *counts) {
  *x = put_last(&r->o.builder, *x, mask);
  sort_values(&r->o, segments_scope(&r->segments, x, 1), x, false);
  if (segments_are_lines(&r->segments)) return segments_bounds(&r->segments, &counts);
  return find_firsts(r, mask ? count_rows(r, NULL) : counts);
}

// ---- Different values ----

// As the number of groups that the values make, within those of `by`. NULL if they are better sorted.
static Expr *count_groups(Reduction *r, Expr *x, Expr *mask) {
  Operation *o = &r->o;
  Builder *b = &o->builder;
  bool by_key = r->options->segments.kind == SEGMENTS_BY;
  if (!reduction_may_look(r)) return NULL;
  if (by_key ? !segments_slots(&r->segments) : r->options->segments.kind || !r->length) return NULL;
  Segments keys = {SEGMENTS_BY, .count = 1 + by_key};
  Segmentation pairs;
  segments_read(&pairs, o, &keys);
  pairs.length = r->length;
  if (by_key) pairs.terms[0] = term_of(segments_ids(&r->segments));
  pairs.terms[by_key] = term_of(build_masked(b, mask, x, build_constant(b, x->type, 0)));
  if (!segments_slots(&pairs)) return NULL;
  Total sizes[2] = {total_count(b), {OP_MAX, .values = pairs.terms[0].expr}};
  Total count = sizes[0];
  totals_by_key(&pairs, sizes, 1 + by_key, mask);
  Expr *groups =
      by_key ? build_cast(b, sizes[1].values, DTYPE_I64) : build_sized(b, build_integer(b, DTYPE_I64, 0), pairs.count);
  o->length = by_key ? r->segments.count : 1;
  if (!b->status)
    totals_by_slot(o, &count, 1, &(Indices){groups, .used = apply_integer(b, OP_GT, sizes[0].values, 0)}, o->length);
  return count.values;
}

static Expr *count_changes(Reduction *r, Expr *values, Expr *mask) {
  Builder *b = &r->o.builder;
  Term x = term_of(values);
  Expr *counts = count_rows(r, mask), *firsts = build_sized(b, sort_counted(r, &x, mask, counts), r->o.length);
  Expr *changes = build_cast(b, build_changes(b, x.expr), count_type(r->length));
  changes = operation_store(&r->o, build_running(b, OP_ADD, changes, NULL));
  Expr *present = apply_integer(b, OP_GT, counts, 0);
  Expr *lasts = apply_integer(b, OP_SUB, build_apply(b, OP_ADD, firsts, counts), 1);
  Expr *between = build_apply(b, OP_SUB, build_take(b, changes, lasts, present, NULL),
                              build_take(b, changes, firsts, present, NULL));
  return build_select(b, present, apply_integer(b, OP_ADD, build_cast(b, between, DTYPE_I64), 1), counts);
}

// Codes and ticks are equal where their values are, and their order does not matter.
static Term count_distinct(Reduction *r, Expr *mask) {
  Expr *counts = count_groups(r, r->values[0].expr, mask);
  if (!counts) counts = count_changes(r, r->values[0].expr, mask);
  return reduction_or_empty(r, term_of(counts), apply_integer(&r->o.builder, OP_GT, counts, 0), r->empties[0]);
}

// ---- Quantiles ----

// As NumPy does, from the nearer end. Weights give the midpoint its best rounding, and serve for infinities.
static Expr *interpolate(Builder *b, Expr *low, Expr *high, Expr *part) {
  Expr *half = build_real(b, 0.5), *span = build_apply(b, OP_SUB, high, low);
  Expr *rest = build_apply(b, OP_SUB, build_integer(b, DTYPE_F64, 1), part);
  Expr *nearer = build_select(b, build_apply(b, OP_LT, part, half),
                              build_apply(b, OP_ADD, low, build_apply(b, OP_MUL, span, part)),
                              build_apply(b, OP_SUB, high, build_apply(b, OP_MUL, span, rest)));
  Expr *weighted = build_apply(b, OP_ADD, build_apply(b, OP_MUL, low, rest), build_apply(b, OP_MUL, high, part));
  Expr *is_finite = apply_real(b, OP_LT, span, INFINITY);
  return build_select(b, build_apply(b, OP_EQ, low, high), low,
                      build_select(b, build_both(b, is_finite, build_apply(b, OP_NE, part, half)), nearer, weighted));
}

// Between two neighbours in order, or NaN where that is not `defined`.
static Term build_quantile(Reduction *r, Term low, Term high, Expr *part, Expr *defined) {
  Operation *o = &r->o;
  Builder *b = &o->builder;
  Expr *nan = build_real(b, NAN);
  if (low.kind.name == KIND_DATE && !r->options->dtypes[0]) {
    Term ends[2] = {low, high};
    for (int k = 0; k < 2; k++) {
      // Where there is no value, what stands in could overflow a finer unit.
      ends[k].expr = build_select(b, defined, ends[k].expr, build_integer(b, DTYPE_I64, 0));
      ends[k] = date_from(o, ends[k], MICROSECONDS, FOR_MOVING);
    }
    Expr *ticks = build_between(b, ends[0].expr, ends[1].expr, part, build_real(b, 1));
    ends[0].kind.gaps = true;
    return (Term){build_select(b, defined, ticks, build_integer(b, DTYPE_I64, DATE_GAP)), .kind = ends[0].kind};
  }
  Dtype type = statistic_float_type(o, r->options);
  Expr *value = interpolate(b, build_cast(b, kinds_numbers(o, low, "the input").expr, DTYPE_F64),
                            build_cast(b, kinds_numbers(o, high, "the input").expr, DTYPE_F64), part);
  return term_of(
      build_cast(b, build_select(b, defined, value, nan), reduction_gives_arrays(r->options) ? type : DTYPE_F64));
}

Term quantiles_sample(Reduction *r) {
  Operation *o = &r->o;
  Builder *b = &o->builder;
  const FoldOptions *options = r->options;
  Expr *no = build_constant(b, DTYPE_BOOL, false);
  Term sample = term_of(build_constant(b, DTYPE_I64, 0));
  for (int k = 0; k < options->q_count; k++)
    if (!(options->q[k] >= 0 && options->q[k] <= 1)) REFUSE(o, "q must be from 0 to 1, not %.14g", options->q[k]);
  if (options->reduction != REDUCE_DISTINCT) {
    if (r->values[0].kind.name == KIND_TEXT) text_refuse(o, r->values[0], "the input");
    sample.kind = r->values[0].kind;
    if (!b->status) sample = build_quantile(r, sample, sample, build_constant(b, DTYPE_F64, 0), no);
  }
  return reduction_or_empty(r, sample, no, r->empties[0]);
}

// What each segment has, once for each q.
static Expr *repeat_segments(Reduction *r, Expr *x) {
  Builder *b = &r->o.builder;
  if (r->o.columns == 1 || x->length == ANY_LENGTH) return x;
  return build_take(b, x, apply_integer(b, OP_MOD, build_index(b, r->o.columns * r->o.length), r->o.length), NULL,
                    NULL);
}

static Expr *repeat_q(Reduction *r) {
  Operation *o = &r->o;
  Builder *b = &o->builder;
  if (o->columns == 1) return build_real(b, r->options->q ? r->options->q[0] : 0.5);
  Expr *which = apply_integer(b, OP_IDIV, build_index(b, o->columns * o->length), o->length);
  return build_take(b, operation_upload(o, DTYPE_F64, o->columns, r->options->q), which, NULL, NULL);
}

static void place_ranks(Reduction *r, Expr *firsts, Expr *const ranks[3], Expr *indices[3]) {
  Builder *b = &r->o.builder;
  firsts = repeat_segments(r, firsts);
  for (int k = 0; k < 3; k++) indices[k] = build_apply(b, OP_ADD, firsts, build_cast(b, ranks[k], DTYPE_I64));
}

// For one q after another. Each needs two neighbours, and the last value, which is NaN if any is.
static Term find_quantiles(Reduction *r, Expr *mask) {
  Builder *b = &r->o.builder;
  Expr *counts = count_rows(r, mask);
  Expr *last = build_sized(b, apply_integer(b, OP_SUB, repeat_segments(r, counts), 1), r->o.columns * r->o.length);
  Expr *present = apply_integer(b, OP_GE, last, 0),
       *place = build_apply(b, OP_MUL, build_cast(b, last, DTYPE_F64), repeat_q(r));
  Expr *ranks[] = {build_apply(b, OP_FLOOR, place, NULL), build_apply(b, OP_CEIL, place, NULL), last};
  Expr *indices[3], *is_nan = NULL;
  Term at[3];
  bool selects = selection_suits(r);
  if (selects) place_ranks(r, find_firsts(r, counts), ranks, indices);
  if (!selects || !select_ranks(r, mask, indices, present, at, &is_nan)) {
    Term x = r->values[0];
    place_ranks(r, sort_counted(r, &x, mask, counts), ranks, indices);
    for (int k = 0; k < 3; k++) at[k] = (Term){build_take(b, x.expr, indices[k], present, NULL), .kind = x.kind};
    is_nan = kinds_missing(b, at[2]);
  }
  Term result =
      build_quantile(r, at[0], at[1], build_apply(b, OP_SUB, place, ranks[0]), build_unless(b, present, is_nan));
  return reduction_or_empty(r, result, present, r->empties[0]);
}

void quantiles_find(Reduction *r, Expr *mask, Term *results) {
  Operation *o = &r->o;
  Term all = (r->options->reduction == REDUCE_DISTINCT ? count_distinct : find_quantiles)(r, mask);
  all.expr = operation_store(o, build_sized(&o->builder, all.expr, o->columns * o->length));
  for (int k = 0; k < o->columns; k++)
    results[k] = (Term){o->columns > 1 ? build_view(&o->builder, all.expr, k * o->length, 1, o->length) : all.expr,
                        .kind = all.kind};
}
