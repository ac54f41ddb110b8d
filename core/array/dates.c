// Between ticks and seconds, and from one unit to a finer. A result that no i64 holds is a fault.
#include "array/kinds.h"
#include "io/date.h"

// The ticks, but a gap where `gaps` holds and a fault where else `overflows` does. A constant is worked out at once.
static Expr *finish_ticks(Operation *o, Expr *ticks, Expr *gaps, Expr *overflows) {
  Builder *b = &o->builder;
  Bits constant;
  overflows = build_unless(b, overflows, gaps);
  if (evaluate_constant(overflows, &constant) && constant)
    return REFUSE(o, "overflow: a date is out of range for its unit");
  ticks = operation_check(o, ticks, overflows, "overflow: the date at position {} is out of range for its unit");
  if (gaps) ticks = build_select(b, gaps, build_integer(b, DTYPE_I64, DATE_GAP), ticks);
  return evaluate_constant(ticks, &constant) ? build_constant(b, DTYPE_I64, constant) : ticks;
}

// Integers need a check even in seconds, since the least would pass for a gap.
static Expr *rescale(Operation *o, Term dates, int decimals, Purpose purpose, bool is_in_range) {
  Builder *b = &o->builder;
  int64_t factor = ticks_per_second(decimals - dates.kind.decimals), limit = INT64_MAX / factor;
  if (factor == 1 && is_in_range) return dates.expr;
  Expr *ticks = factor == 1 ? dates.expr : apply_integer(b, OP_MUL, dates.expr, factor);
  Expr *late = apply_integer(b, OP_GT, dates.expr, limit), *early = apply_integer(b, OP_LT, dates.expr, -limit);
  Expr *overflows = build_constant(b, DTYPE_BOOL, false);
  if (ramp_is_between(dates.expr->ramp, dates.expr->length, -limit, limit) && !dates.kind.gaps)
    return finish_ticks(o, ticks, NULL, overflows);
  bool is_bound = dates.expr->length == ANY_LENGTH;
  if (purpose == FOR_MATCHING || (purpose == FOR_MAXIMUM && is_bound))
    ticks = build_select(b, early, build_integer(b, DTYPE_I64, -INT64_MAX), ticks);
  else
    overflows = early;
  if (purpose == FOR_MATCHING || (purpose == FOR_MINIMUM && is_bound))
    ticks = build_select(b, late, build_integer(b, DTYPE_I64, INT64_MAX), ticks);
  else
    overflows = build_either(b, overflows, late);
  return finish_ticks(o, ticks, kinds_missing(b, dates), overflows);
}

// The whole seconds go apart, since a product in f64 would round them.
static Expr *round_to_ticks(Operation *o, Expr *seconds, int decimals) {
  Builder *b = &o->builder;
  int64_t scale = ticks_per_second(decimals), limit = INT64_MAX / scale - 1;
  Expr *whole = build_apply(b, OP_FLOOR, seconds, NULL), *fraction = build_apply(b, OP_SUB, seconds, whole);
  fraction = build_apply(b, OP_ROUND, apply_real(b, OP_MUL, fraction, (double)scale), NULL);
  Expr *ticks = build_apply(b, OP_ADD, apply_integer(b, OP_MUL, build_cast(b, whole, DTYPE_I64), scale),
                            build_cast(b, fraction, DTYPE_I64));
  Expr *overflows = apply_real(b, OP_GE, build_apply(b, OP_ABS, seconds, NULL), (double)limit);
  return finish_ticks(o, ticks, build_apply(b, OP_ISNAN, seconds, NULL), overflows);
}

static Term read_date(Operation *o, String string) {
  Term date = {0};
  int64_t ticks = 0;
  if (!o->builder.status) o->builder.status = dates_read(&string, 1, NULL, &ticks, &date.kind);
  date.expr = build_integer(&o->builder, DTYPE_I64, ticks);
  date.kind.name = KIND_DATE;
  return date;
}

Term date_from(Operation *o, Term term, int decimals, Purpose purpose) {
  Builder *b = &o->builder;
  if (term.scalar.kind == SCALAR_STRING) term = read_date(o, scalar_text(term.scalar));
  if (term.kind.name != KIND_DATE) term = kinds_numbers(o, term, "a value among dates");
  Kind kind = {KIND_DATE, (int8_t)(decimals > term.kind.decimals ? decimals : term.kind.decimals),
               .gaps = term.kind.gaps};
  if (term.scalar.kind == SCALAR_FLOAT && fabs(term.scalar.real) >= 0x1p53 &&
      purpose == (term.scalar.real > 0 ? FOR_MINIMUM : FOR_MAXIMUM))
    term.scalar = scalar_integer(purpose == FOR_MINIMUM ? INT64_MAX : INT64_MIN);
  Dtype type = term_type(term);
  if (dtype_is_float(type)) {
    kind.gaps = term.expr || isnan(term.scalar.real);
    if (kind.decimals < MICROSECONDS && (term.expr || term.scalar.real > floor(term.scalar.real)))
      kind.decimals = MICROSECONDS;
    return (Term){round_to_ticks(o, typed_cast(b, term, DTYPE_F64), kind.decimals), .kind = kind};
  }
  bool is_in_range = term.kind.name == KIND_DATE || dtype_size(type) < 8;
  term.expr = typed_cast(b, term, DTYPE_I64);
  if (type == DTYPE_U64) term.expr = finish_ticks(o, term.expr, NULL, apply_integer(b, OP_LT, term.expr, 0));
  return (Term){rescale(o, term, kind.decimals, purpose, is_in_range), .kind = kind};
}

static Expr *with_nan(Builder *b, Expr *gaps, Expr *seconds) {
  return gaps ? build_select(b, gaps, build_real(b, NAN), seconds) : seconds;
}

static Expr *in_seconds(Builder *b, Expr *ticks, int decimals) {
  ticks = build_cast(b, ticks, DTYPE_F64);
  return decimals ? apply_real(b, OP_DIV, ticks, (double)ticks_per_second(decimals)) : ticks;
}

// As date_seconds does on the host.
Expr *date_to_seconds(Builder *b, Term dates) {
  int decimals = dates.kind.decimals;
  if (kind_dtype(dates.kind, DTYPE_I64) == DTYPE_I64) return dates.expr;
  if (decimals < NANOSECONDS) return with_nan(b, kinds_missing(b, dates), in_seconds(b, dates.expr, decimals));
  Expr *whole = apply_integer(b, OP_IDIV, dates.expr, ticks_per_second(decimals));
  Expr *rest = build_apply(b, OP_SUB, dates.expr, apply_integer(b, OP_MUL, whole, ticks_per_second(decimals)));
  return with_nan(b, kinds_missing(b, dates),
                  build_apply(b, OP_ADD, in_seconds(b, whole, 0), in_seconds(b, rest, decimals)));
}

// Whether sum = left + right has wrapped, for then its sign is that of neither.
static Expr *has_wrapped(Builder *b, Expr *left, Expr *right, Expr *sum) {
  Expr *signs = build_apply(b, OP_AND, build_apply(b, OP_XOR, left, sum), build_apply(b, OP_XOR, right, sum));
  return apply_integer(b, OP_LT, signs, 0);
}

Term date_move(Operation *o, Operator op, Term dates, Term seconds) {
  Builder *b = &o->builder;
  seconds = kinds_numbers(o, seconds, "what is added to dates");
  bool needs_fraction = dtype_is_float(term_type(seconds)) && dates.kind.decimals < MICROSECONDS;
  Term span = date_from(o, seconds, needs_fraction ? MICROSECONDS : dates.kind.decimals, FOR_MOVING);
  dates = date_from(o, dates, span.kind.decimals, FOR_MOVING);
  Expr *step = op == OP_SUB ? build_apply(b, OP_NEG, span.expr, NULL) : span.expr;
  Expr *sum = build_apply(b, OP_ADD, dates.expr, step);
  Expr *overflows = build_either(b, has_wrapped(b, dates.expr, step, sum), apply_integer(b, OP_EQ, sum, DATE_GAP));
  Expr *gaps = build_either(b, kinds_missing(b, dates), kinds_missing(b, span));
  dates.kind.gaps = gaps != NULL;
  return (Term){finish_ticks(o, sum, gaps, overflows), .kind = dates.kind};
}

Expr *date_subtract(Operation *o, Term later, Term earlier, Expr *needed) {
  Builder *b = &o->builder;
  Expr *ticks = build_apply(b, OP_SUB, later.expr, earlier.expr);
  Expr *wrapped = has_wrapped(b, ticks, earlier.expr, later.expr);
  Expr *gaps = build_either(b, kinds_missing(b, later), kinds_missing(b, earlier));
  int decimals = later.kind.decimals;
  if (!gaps && !decimals)
    return operation_check(o, ticks, build_both(b, wrapped, needed),
                           "overflow: the dates at position {} are too far apart");
  Expr *rounded = build_apply(b, OP_SUB, in_seconds(b, later.expr, 0), in_seconds(b, earlier.expr, 0));
  return with_nan(b, gaps, in_seconds(b, build_select(b, wrapped, rounded, in_seconds(b, ticks, 0)), decimals));
}
