#include "ops/statistics.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

// The dates of a mean are split at this many seconds: integers add the spans exactly, and floats the small rest.
enum { SPAN_SECONDS = 1 << 12 };

// ---- Checks ----

const char *reduction_word(ReductionName name, Operator op) {
  static const char *const words[] = {NULL,  "any", "all", "argmin", "argmax",   "count",  "mean",
                                      "var", "std", "cov", "corr",   "distinct", "median", "quantile"};
  return name ? words[name] : combining_name(op);
}

void statistic_check_options(Operation *o, const FoldOptions *options) {
  ReductionName name = options->reduction;
  if (name < REDUCE_ARGMIN && !options->ddof.kind) return;
  const char *word = reduction_word(name, options->op || options->closure.function ? options->op : OP_ADD);
  if (options->ddof.kind && !is_of_moments(name)) REFUSE(o, "%s takes no ddof; var and std do", word);
  if (options->ddof.integer < 0) REFUSE(o, "ddof must be at least 0, not %" PRId64, options->ddof.integer);
  if (options->init[0].array || options->init[0].scalar.kind)
    REFUSE(o, "%s takes no init; a reduction's 'empty' gives the result for nothing, and 'carry' joins chunks", word);
  if (options->dtypes[0] && (name == REDUCE_COUNT || name == REDUCE_DISTINCT)) REFUSE(o, "%s takes no dtype", word);
}

Dtype statistic_float_type(Operation *o, const FoldOptions *options) {
  Dtype type = options->dtypes[0] ? options->dtypes[0] : DTYPE_F64;
  if (!dtype_is_float(type))
    REFUSE(o, "a %s needs a float dtype, not %s", reduction_word(options->reduction, OP_NONE), dtype_name(type));
  return type;
}

void statistic_choose(Statistic *s, Fold *f, const FoldOptions *options, Term *values) {
  ReductionName name = options->reduction < REDUCE_DISTINCT ? options->reduction : REDUCE_COUNT;
  *s = (Statistic){name, options->ddof.kind ? options->ddof.integer : 1,
                   .type = name == REDUCE_COUNT ? DTYPE_I64 : statistic_float_type(f->o, options)};
  if (name == REDUCE_MEAN && !options->dtypes[0] && dtype_is_half(term_type(values[0]))) s->type = DTYPE_F32;
  if (name == REDUCE_MEAN && values[0].kind.name == KIND_DATE && !options->dtypes[0])
    s->dates = values[0].kind;
  else
    for (int k = 0; name != REDUCE_COUNT && k < statistic_inputs(name); k++)
      values[k] = kinds_numbers(f->o, values[k], k ? "y" : "the input");
  bool has_moments = is_of_moments(name);
  f->method = has_moments ? FOLD_MOMENTS : FOLD_OPERATOR;
  f->op = has_moments ? OP_NONE : OP_ADD;
  f->columns = name == REDUCE_COUNT  ? 1
               : name == REDUCE_MEAN ? (s->dates.name ? 3 : 2)
               : name == REDUCE_CORR ? 8
                                     : 2 * statistic_inputs(name) + 2;
  for (int k = 0; k < f->columns; k++) {
    f->kinds[k] = (Kind){0};
    f->types[k] = has_moments ? DTYPE_F64 : k ? DTYPE_I64 : dtype_computed(s->type);
  }
}

void statistic_expect_carried(Statistic *s, const Fold *f, Resumption *resumption) {
  carry_expect_type(resumption, 0, s->dates, s->dates.name ? DTYPE_I64 : f->types[0]);
  if (s->dates.name) s->dates.decimals = (int8_t)resumption->after.types[0].decimals;
}

// ---- Rows ----

static Row split_dates(Builder *b, Term x) {
  int64_t span = SPAN_SECONDS * ticks_per_second(x.kind.decimals);
  Expr *spans = apply_integer(b, OP_IDIV, x.expr, span), *gaps = kinds_missing(b, x);
  Term rest = {build_apply(b, OP_SUB, x.expr, apply_integer(b, OP_MUL, spans, span)), .kind = x.kind};
  if (gaps) rest.expr = build_select(b, gaps, x.expr, rest.expr);
  if (gaps) spans = build_select(b, gaps, build_integer(b, DTYPE_I64, 0), spans);
  return (Row){{build_cast(b, date_to_seconds(b, rest), DTYPE_F64), spans}};
}

Row statistic_row(const Statistic *s, const Fold *f, const Term *values) {
  Builder *b = &f->o->builder;
  Row row = s->dates.name ? split_dates(b, values[0]) : (Row){0};
  int last = f->columns - 1;
  for (int k = 0; !s->dates.name && k < last; k++)
    row.at[k] = k < statistic_inputs(s->name) ? typed_cast(b, values[k], f->types[k]) : build_constant(b, DTYPE_F64, 0);
  row.at[last] = build_integer(b, f->types[last], 1);
  return row;
}

// Chan's formulas. A row for nothing is all zeros, and takes the other's pivot.
Row moments_combine(const Fold *f, Row earlier, Row later) {
  Builder *b = &f->o->builder;
  int variables = moment_variables(f), last = f->columns - 1;
  Expr *has_earlier = build_cast(b, earlier.at[last], DTYPE_BOOL),
       *has_later = build_cast(b, later.at[last], DTYPE_BOOL);
  Expr *one = build_integer(b, DTYPE_F64, 1), *steps[2] = {0};
  Row row = {0};
  row.at[last] = build_apply(b, OP_ADD, earlier.at[last], later.at[last]);
  // A GPU divides slowly where either operand is 0.
  Expr *part = build_apply(b, OP_DIV, one, build_select(b, build_either(b, has_earlier, has_later), row.at[last], one));
  Expr *share = build_apply(b, OP_MUL, later.at[last], part), *weight = build_apply(b, OP_MUL, earlier.at[last], share);
  for (int v = 0, mean = variables; v < variables; v++, mean++) {
    row.at[v] = build_select(b, has_earlier, earlier.at[v], later.at[v]);
    Expr *apart = build_apply(b, OP_SUB, build_select(b, has_later, later.at[v], row.at[v]), row.at[v]);
    steps[v] = build_apply(b, OP_ADD, apart, build_apply(b, OP_SUB, later.at[mean], earlier.at[mean]));
    row.at[mean] = build_apply(b, OP_ADD, earlier.at[mean], build_apply(b, OP_MUL, steps[v], share));
  }
  for (int p = 0, at = 2 * variables; at < last; p++, at++) {
    Expr *between = build_apply(b, OP_MUL, build_apply(b, OP_MUL, steps[moment_factor(f, p, false)], weight),
                                steps[moment_factor(f, p, true)]);
    row.at[at] = build_apply(b, OP_ADD, build_apply(b, OP_ADD, earlier.at[at], later.at[at]), between);
  }
  return row;
}

// ---- Results ----

Expr *statistic_is_present(const Fold *f, Row total) {
  return apply_integer(&f->o->builder, OP_GT, total.at[f->columns - 1], 0);
}

static Term build_mean(const Statistic *s, const Fold *f, Row total) {
  Builder *b = &f->o->builder;
  Expr *sum = build_cast(b, total.at[0], DTYPE_F64), *count = total.at[f->columns - 1], *spans = total.at[1];
  if (s->dates.name) {
    Expr *rest = apply_integer(b, OP_MUL, build_apply(b, OP_MOD, spans, count), SPAN_SECONDS);
    sum = build_apply(b, OP_ADD, sum, build_cast(b, rest, DTYPE_F64));
  }
  Term mean = term_of(build_apply(b, OP_DIV, sum, build_cast(b, count, DTYPE_F64)));
  if (!s->dates.name) return mean;
  Term start = term_of(apply_integer(b, OP_MUL, build_apply(b, OP_IDIV, spans, count), SPAN_SECONDS));
  return date_move(f->o, OP_ADD, date_from(f->o, start, s->dates.decimals, FOR_MOVING), mean);
}

// One root gives exactly 1 for a variable with itself, and two serve where the product is out of range.
static Expr *build_correlation(Builder *b, Expr *const products[3]) {
  Expr *both = build_apply(b, OP_MUL, products[1], products[2]);
  Expr *fits = build_both(b, apply_real(b, OP_GE, both, DBL_MIN), apply_real(b, OP_LE, both, DBL_MAX));
  Expr *roots =
      build_apply(b, OP_MUL, build_apply(b, OP_SQRT, products[1], NULL), build_apply(b, OP_SQRT, products[2], NULL));
  Expr *ratio = build_apply(b, OP_DIV, products[0], build_select(b, fits, build_apply(b, OP_SQRT, both, NULL), roots));
  // Squares that have overflowed or vanished would give 0 or 1 whatever the values.
  Expr *is_known = build_both(b, apply_integer(b, OP_GT, roots, 0), apply_real(b, OP_LE, roots, DBL_MAX));
  return build_select(b, is_known, apply_integer(b, OP_MAX, apply_integer(b, OP_MIN, ratio, 1), -1),
                      build_real(b, NAN));
}

// A value that is not finite stays as a pivot or spoils a mean, and either makes the result NaN.
static Expr *build_of_moments(const Statistic *s, const Fold *f, Row total) {
  Builder *b = &f->o->builder;
  int products = 2 * moment_variables(f);
  Expr *freedom = apply_integer(b, OP_SUB, total.at[f->columns - 1], s->ddof);
  Expr *is_defined = apply_integer(b, OP_GT, freedom, 0);
  for (int k = 0; k < products; k++) is_defined = build_both(b, is_defined, build_is_finite(b, total.at[k]));
  Expr *result = s->name == REDUCE_CORR ? build_correlation(b, total.at + products)
                                        : build_apply(b, OP_DIV, total.at[products], freedom);
  if (s->name == REDUCE_STD) result = build_apply(b, OP_SQRT, result, NULL);
  return build_select(b, is_defined, result, build_real(b, NAN));
}

Term statistic_result(const Statistic *s, const Fold *f, Row total, bool rounded) {
  if (s->name == REDUCE_COUNT) return term_of(total.at[0]);
  Term result = s->name == REDUCE_MEAN ? build_mean(s, f, total) : term_of(build_of_moments(s, f, total));
  return rounded && !s->dates.name ? term_of(build_cast(&f->o->builder, result.expr, s->type)) : result;
}
