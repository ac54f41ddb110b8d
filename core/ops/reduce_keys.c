// The totals of `by` that need no sort. All are made of exact sums and the like, so their bits depend on neither the
// order of the rows nor the device.
#include "ops/grouping.h"
#include "ops/reduce.h"

static Total sum_of(Expr *values) { return (Total){OP_ADD, .values = values}; }

static Expr *as_integers(Reduction *r, int v, Expr *mask) {
  return build_guarded(&r->o.builder, build_cast(&r->o.builder, r->values[v].expr, DTYPE_I64), mask);
}

// What is known of the values holds for the column only if that has them unchanged.
static Facts *facts_of_column(const Reduction *r, int k, Expr *column) {
  Term x = r->values[r->first + k];
  return x.facts && dtype_is_float(x.expr->type) && dtype_size(column->type) >= dtype_size(x.expr->type) ? x.facts
                                                                                                         : NULL;
}

// The sum of each variable, and then the count. Narrow integers add as exactly in an i64, and more quickly.
static void find_sums(Reduction *r, Row row, int variables, Expr *mask, Total *totals) {
  for (int v = 0; v < variables; v++) {
    Dtype type = r->values[v].expr->type;
    bool is_narrow = !dtype_is_float(type) && dtype_size(type) <= 4 && r->length <= INT32_MAX;
    totals[v] = sum_of(is_narrow ? as_integers(r, v, mask) : row.at[v]);
    totals[v].facts = facts_of_column(r, v, totals[v].values);
  }
  totals[variables] = total_count(&r->o.builder);
  totals_by_key(&r->segments, totals, variables + 1, mask);
}

// ---- Moments ----

// For each group, as f64: the pivots, and the sums of the differences from them and of their products. The factors of
// those have been multiplied by the scales, where there are any.
typedef struct {
  Expr *count, *pivots[2], *differences[2], *products[3], *scales[2];
} Sums;

// The mean, which for integers is rounded so that the products are whole.
static Expr *build_pivot(Reduction *r, int v, Expr *sum, Expr *count) {
  Builder *b = &r->o.builder;
  Expr *mean = build_apply(b, OP_DIV, build_cast(b, sum, DTYPE_F64), count);
  return dtype_is_float(r->values[v].expr->type) ? mean : build_apply(b, OP_ROUND, mean, NULL);
}

// Whether the variable has integers so small that each product is exact as a float, and their sum fits an i64.
static bool is_small(Reduction *r, int v, Expr *mask) {
  Builder *b = &r->o.builder;
  Term x = r->values[v];
  if (dtype_is_float(x.expr->type) || !reduction_may_look(r)) return false;
  if (mask) x = term_of(build_masked(b, mask, x.expr, build_constant(b, x.expr->type, 0)));
  KeyCode code = key_code(&r->o, &x, false, true, NULL);
  for (int k = 0; k < 2; k++) {
    Bits bits = 0;
    Expr *end = key_decode(b, &code, build_constant(b, code.key_type, k ? code.greatest : 0));
    evaluate_constant(build_cast(b, end, DTYPE_F64), &bits);
    double size = fabs(scalar_from_bits(DTYPE_F64, bits).real);
    if (size > 0x1p25 || size * size * (double)r->length > 0x1p60) return false;
  }
  return true;
}

// One round of integer sums, from which the same bits follow as from two of floats.
static Sums add_small(Reduction *r, Expr *mask) {
  Builder *b = &r->o.builder;
  const Fold *f = &r->fold;
  int variables = moment_variables(f), products = moment_products(f);
  Total totals[6] = {total_count(b)}, *plain = totals + 1, *mixed = plain + variables;
  Expr *x[2] = {0}, *pivots[2] = {0}, *differences[2] = {0};
  for (int v = 0; v < variables; v++) plain[v] = sum_of(x[v] = as_integers(r, v, mask));
  for (int p = 0; p < products; p++)
    mixed[p] = sum_of(build_apply(b, OP_MUL, x[moment_factor(f, p, false)], x[moment_factor(f, p, true)]));
  totals_by_key(&r->segments, totals, 1 + variables + products, mask);
  Sums sums = {.count = build_cast(b, totals[0].values, DTYPE_F64)};
  for (int v = 0; v < variables; v++) {
    sums.pivots[v] = build_pivot(r, v, plain[v].values, sums.count);
    pivots[v] = build_cast(b, sums.pivots[v], DTYPE_I64);
    differences[v] = build_apply(b, OP_SUB, plain[v].values, build_apply(b, OP_MUL, pivots[v], totals[0].values));
    sums.differences[v] = build_cast(b, differences[v], DTYPE_F64);
  }
  for (int p = 0; p < products; p++) {
    int u = moment_factor(f, p, false), v = moment_factor(f, p, true);
    Expr *excess = build_apply(b, OP_ADD, build_apply(b, OP_MUL, pivots[v], plain[u].values),
                               build_apply(b, OP_MUL, pivots[u], differences[v]));
    sums.products[p] = build_cast(b, build_apply(b, OP_SUB, mixed[p].values, excess), DTYPE_F64);
  }
  return sums;
}

// Half the pivot's last place, and for integers at least 1; or the inverse of that.
static Expr *build_unit(Reduction *r, int v, Expr *pivot, bool inverse) {
  const int64_t field = INT64_C(1) << 52, bias = 1023 * field;
  Builder *b = &r->o.builder;
  Expr *bits = apply_integer(b, OP_AND, build_bitcast(b, pivot, DTYPE_I64), 2047 * field);
  bits = apply_integer(b, OP_MAX, apply_integer(b, OP_SUB, bits, 53 * field),
                       dtype_is_float(r->values[v].expr->type) ? field : bias);
  return build_bitcast(b, inverse ? build_apply(b, OP_SUB, build_integer(b, DTYPE_I64, 2 * bias), bits) : bits,
                       DTYPE_F64);
}

// A power of two that is 1 unless the pivot is huge. The square of its mere rounding would then overflow.
static Expr *build_scale(Reduction *r, int v, Expr *inverse_unit) {
  Builder *b = &r->o.builder;
  if (r->values[v].expr->type != DTYPE_F64) return NULL;
  return apply_integer(b, OP_MIN, apply_real(b, OP_MUL, inverse_unit, 0x1p400), 1);
}

static Expr *scaled(Builder *b, Operator op, Expr *x, Expr *scale) { return scale ? build_apply(b, op, x, scale) : x; }

// The differences add up to no more than the pivot's rounding, a few units for each row. So they are summed in those
// units, as short integers that may wrap on the way, which share the products' pass. That is exact wherever it matters:
// where the values are close to the pivot.
static Sums add_twice(Reduction *r, Row row, Expr *mask) {
  Builder *b = &r->o.builder;
  const Fold *f = &r->fold;
  int variables = moment_variables(f), products = moment_products(f);
  Total totals[5], *mixed = totals + variables;
  Expr *differences[2] = {0};
  find_sums(r, row, variables, mask, totals);
  Sums sums = {.count = build_cast(b, totals[variables].values, DTYPE_F64)};
  for (int v = 0; v < variables; v++) sums.pivots[v] = build_pivot(r, v, totals[v].values, sums.count);
  operation_store_columns(&r->o, sums.pivots, variables, r->segments.count);
  for (int v = 0; v < variables; v++) {
    Expr *pivot = segments_spread(&r->segments, sums.pivots[v]);
    Expr *difference = build_apply(b, OP_SUB, row.at[v], pivot), *inverse_unit = build_unit(r, v, pivot, true);
    Expr *units = build_cast(b, build_apply(b, OP_MUL, difference, inverse_unit), DTYPE_I64);
    differences[v] = scaled(b, OP_MUL, difference, build_scale(r, v, inverse_unit));
    sums.scales[v] = build_scale(r, v, build_unit(r, v, sums.pivots[v], true));
    totals[v] = sum_of(build_cast(b, units, r->length < 1 << 28 ? DTYPE_I32 : DTYPE_I64));
  }
  for (int p = 0; p < products; p++)
    mixed[p] =
        sum_of(build_apply(b, OP_MUL, differences[moment_factor(f, p, false)], differences[moment_factor(f, p, true)]));
  totals_by_key(&r->segments, totals, variables + products, mask);
  for (int v = 0; v < variables; v++)
    sums.differences[v] =
        build_apply(b, OP_MUL, build_cast(b, totals[v].values, DTYPE_F64), build_unit(r, v, sums.pivots[v], false));
  // As among integers, there is no -0.
  for (int p = 0; p < products; p++) sums.products[p] = apply_integer(b, OP_ADD, mixed[p].values, 0);
  return sums;
}

static Row find_moments(Reduction *r, Row row, Expr *mask) {
  Builder *b = &r->o.builder;
  const Fold *f = &r->fold;
  int variables = moment_variables(f);
  bool are_small = is_small(r, 0, mask) && (variables == 1 || is_small(r, 1, mask));
  Sums sums = are_small ? add_small(r, mask) : add_twice(r, row, mask);
  row.at[f->columns - 1] = sums.count;
  for (int v = 0; v < variables; v++) {
    row.at[v] = sums.pivots[v];
    row.at[variables + v] = build_apply(b, OP_DIV, sums.differences[v], sums.count);
  }
  for (int p = 0; p < moment_products(f); p++) {
    int u = moment_factor(f, p, false), v = moment_factor(f, p, true);
    Expr *excess = build_apply(b, OP_MUL, scaled(b, OP_MUL, sums.differences[u], sums.scales[u]),
                               scaled(b, OP_MUL, row.at[variables + v], sums.scales[v]));
    Expr *sum = scaled(b, OP_DIV, build_apply(b, OP_SUB, sums.products[p], excess), sums.scales[u]);
    sum = scaled(b, OP_DIV, sum, sums.scales[v]);
    row.at[2 * variables + p] = u == v ? apply_integer(b, OP_MAX, sum, 0) : sum;
  }
  return row;
}

// ---- Any fold ----

bool reduce_by_key(Reduction *r, Row *rows, Expr *mask) {
  Fold *f = &r->fold;
  Row row = *rows;
  if (f->serial || r->length == 0) return false;
  for (int k = 0; k < f->columns; k++) row.at[k] = build_guarded(&r->o.builder, row.at[k], mask);
  Term *x = &r->values[r->first];
  const Array *given = r->options->columns[r->first].array;
  if (!mask && f->method == FOLD_OPERATOR && given && given->rank && is_float_sum(f->op, x->expr->type)) {
    if (!x->facts) x->facts = operation_new_facts(&r->o);
    r->segments.slots.summed = x;
  }
  if (f->method == FOLD_MOMENTS) {
    row = find_moments(r, row, mask);
  } else if (r->statistic.name == REDUCE_MEAN && f->types[0] == DTYPE_F64 && !r->statistic.dates.name) {
    Total totals[2];
    find_sums(r, row, 1, mask, totals);
    row = (Row){{totals[0].values, totals[1].values}};
  } else {
    // To an exact sum, init is one more addend.
    Row start = f->op == OP_ADD && fold_rounds(f) ? r->init : (Row){0};
    if (!fold_by_key(f, &r->segments, &row, mask, start, facts_of_column(r, 0, row.at[0]))) return false;
    r->holds_init = start.at[0] != NULL;
  }
  *rows = row;
  return true;
}
