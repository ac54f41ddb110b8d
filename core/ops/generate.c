// Arrays whose elements follow from their positions.
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "ops/order.h"
#include "ops/parts.h"

static Status open_generator(Operation *o, Call *call, const Shape *shape) {
  operation_start(o, call, NULL);
  operation_set_shape(o, shape);
  return o->length > MAX_LENGTH ? FAIL(STATUS_INVALID, "the length is outside 0..2^48") : operation_open(o);
}

// first + x * step
static Expr *build_scaled(Builder *b, Expr *x, Scalar first, Scalar step) {
  if (scalar_real(step) != 1) x = build_apply(b, OP_MUL, x, build_scalar(b, x->type, step));
  return build_apply(b, OP_ADD, build_scalar(b, x->type, first), x);
}

Status array_full(Call *call, const Shape *shape, Scalar value, Dtype type, Array **result) {
  Operation o;
  Term term = {.scalar = value};
  TRY(open_generator(&o, call, shape));
  if (value.kind == SCALAR_STRING && type) REFUSE(&o, "text takes no dtype");
  kinds_unify(&o, &term, 1, FOR_MOVING);
  term.expr = typed_cast(&o.builder, term, type ? type : term_type(term));
  return operation_deliver(&o, &term, result);
}

// ---- Ranges. A length that is too large to count comes out as INT64_MAX. ----

static int64_t count_integers(int64_t first, Scalar last, int64_t step) {
  int64_t end = last.integer;
  if (last.kind == SCALAR_FLOAT) {
    double whole = step > 0 ? floor(last.real) : ceil(last.real);
    if (step > 0 ? whole < -0x1p63 : whole >= 0x1p63) return 0;
    end = whole >= 0x1p63 ? INT64_MAX : whole < -0x1p63 ? INT64_MIN : (int64_t)whole;
  }
  if (step > 0 ? end < first : end > first) return 0;
  uint64_t steps = step > 0 ? ((uint64_t)end - (uint64_t)first) / (uint64_t)step
                            : ((uint64_t)first - (uint64_t)end) / (0 - (uint64_t)step);
  return steps < MAX_LENGTH ? (int64_t)steps + 1 : INT64_MAX;
}

// The end counts as reached if no more is missing than the rounding of the three numbers explains. Where floats are so
// sparse that this nears a step, they are taken as exact.
static int64_t count_floats(double first, double last, double step) {
  double steps = (last - first) / step;
  double slack = DBL_EPSILON * (fabs(first / step) + fabs(last / step) + 2 * fabs(steps));
  steps = floor(steps + fmin(slack, 1.0 / 16));
  return steps < 0 ? 0 : steps < MAX_LENGTH ? (int64_t)steps + 1 : INT64_MAX;
}

Status array_range(Call *call, Scalar first, Scalar last, Scalar step, Dtype type, Array **result) {
  if (step.kind == SCALAR_NONE) step = scalar_integer(1);
  if (scalar_real(step) == 0) return FAIL(STATUS_INVALID, "the step is 0");
  if (!isfinite(scalar_real(first)) || !isfinite(scalar_real(step)) || isnan(scalar_real(last)))
    return FAIL(STATUS_INVALID, "cannot count from %g to %g by %g", scalar_real(first), scalar_real(last),
                scalar_real(step));
  bool whole = first.kind != SCALAR_FLOAT && step.kind != SCALAR_FLOAT;
  int64_t length = whole ? count_integers(first.integer, last, step.integer)
                         : count_floats(scalar_real(first), scalar_real(last), scalar_real(step));
  if (length > MAX_LENGTH) return FAIL(STATUS_INVALID, "the range to %.14g is longer than 2^48", scalar_real(last));

  Operation o;
  Builder *b = &o.builder;
  TRY(open_generator(&o, call, &(Shape){1, {length}}));
  Expr *values = build_scaled(b, build_cast(b, build_index(b, length), whole ? DTYPE_I64 : DTYPE_F64), first, step);
  if (type && !dtype_is_float(type) && length) {
    // These fail unless every element fits.
    uint64_t reach = (uint64_t)(length - 1) * (uint64_t)step.integer;
    build_scalar(b, type, first);
    build_scalar(b, DTYPE_I64, step);
    build_scalar(b, type,
                 whole ? scalar_integer((int64_t)((uint64_t)first.integer + reach))
                       : scalar_float(scalar_real(first) + (double)(length - 1) * scalar_real(step)));
  }
  values = build_cast(b, values, type ? type : values->type);
  bool wraps = type == DTYPE_U64 && scalar_real(first) < 0;
  if (!values->ramp.known && scalar_real(step) > 0 && !wraps) o.facts = sorted_facts(&o);
  return operation_deliver(&o, &(Term){.expr = values}, result);
}

// ---- Random numbers ----

// Philox keys may be any distinct numbers. This odd factor keeps the draws of nearby seeds apart.
#define DRAW_SPACING UINT64_C(0x9E3779B97F4A7C15)

static Expr *build_random_bits(Builder *b, int64_t length, uint64_t key, uint64_t first_counter) {
  Expr *counter = build_cast(b, build_index(b, length), DTYPE_U64);
  if (first_counter) counter = apply_bits(b, OP_ADD, counter, first_counter);
  return apply_bits(b, OP_PHILOX, counter, key);
}

// In [0, 1), with every bit of the type's precision random.
static Expr *build_fraction(Builder *b, Expr *bits, Dtype type) {
  int precision = type == DTYPE_F32 ? 24 : 53;
  Expr *top = apply_integer(b, OP_SHR, bits, 64 - precision);
  return apply_real(b, OP_MUL, build_cast(b, top, type), ldexp(1, -precision));
}

// The method of Box and Muller.
static Expr *build_normal(Builder *b, Expr *bits, Expr *more_bits) {
  Expr *above_zero = build_apply(b, OP_SUB, build_real(b, 1), build_fraction(b, bits, DTYPE_F64));
  Expr *squared = build_apply(b, OP_MUL, build_real(b, -2), build_apply(b, OP_LOG, above_zero, NULL));
  Expr *angle = build_apply(b, OP_MUL, build_real(b, 2 * M_PI), build_fraction(b, more_bits, DTYPE_F64));
  return build_apply(b, OP_MUL, build_apply(b, OP_SQRT, squared, NULL), build_apply(b, OP_COS, angle, NULL));
}

// The type's greatest value below `high`, but none below `low`.
static Bits bits_below(Dtype type, double high, double low) {
  Bits bits = 0;
  (void)scalar_to_bits(scalar_float(high), type, &bits);
  high = dtype_round(type, high);
  if (high == dtype_round(type, low)) return bits;
  return high > 0 ? bits - 1 : (bits | (Bits)1 << (8 * dtype_size(type) - 1)) + 1;
}

static Expr *build_random_floats(Builder *b, Expr *bits, const RandomOptions *options, Dtype type) {
  Expr *fraction = build_fraction(b, bits, dtype_computed(type));
  if (!options->min.kind && !options->max.kind && !dtype_is_half(type)) return fraction;
  double low = options->min.kind ? scalar_real(options->min) : 0,
         high = options->max.kind ? scalar_real(options->max) : 1;
  double width = dtype_round(fraction->type, high - low);
  if (!(low <= high && isfinite(width)) || dtype_overflows(type, fmax(high, -low)))
    return BUILD_FAIL(b, "cannot draw from min %.14g to max %.14g", low, high);
  // Rounding must not reach the upper bound.
  Expr *scaled = build_cast(b, build_scaled(b, fraction, scalar_float(low), scalar_float(width)), type);
  return apply_bits(b, OP_MIN, scaled, bits_below(type, high, low));
}

static Expr *build_random_integers(Builder *b, Expr *bits, const RandomOptions *options, Dtype type) {
  Dtype range = dtype_is_float(type) ? DTYPE_I64 : type;
  if (!options->min.kind != !options->max.kind) return BUILD_FAIL(b, "random integers need both min and max");
  Bits ends[2] = {dtype_lowest(range), dtype_highest(range)};
  if (options->min.kind && !b->status) b->status = scalar_to_bits(options->min, range, &ends[0]);
  if (options->max.kind && !b->status) b->status = scalar_to_bits(options->max, range, &ends[1]);
  int64_t low = scalar_from_bits(range, ends[0]).integer, high = scalar_from_bits(range, ends[1]).integer;
  if (range == DTYPE_U64 ? ends[0] > ends[1] : low > high)
    return BUILD_FAIL(b, "min %" PRId64 " is above max %" PRId64, low, high);
  uint64_t choices = (uint64_t)high - (uint64_t)low + 1;
  if (choices) bits = apply_bits(b, OP_MUL_HIGH, bits, choices);
  Expr *values = apply_bits(b, OP_ADD, bits, (Bits)low);
  return build_cast(b, build_cast(b, values, range), type);
}

Status array_random(Call *call, const Shape *shape, const RandomOptions *options, Array **result) {
  int64_t length = shape_length(shape);
  bool bounded = options->min.kind || options->max.kind;
  bool whole = bounded && options->min.kind != SCALAR_FLOAT && options->max.kind != SCALAR_FLOAT;
  Dtype type = options->dtype ? options->dtype : whole ? DTYPE_I64 : DTYPE_F64;
  if (options->draw && call->recording)
    return FAIL(STATUS_INVALID, "it cannot be recorded without a seed, since each replay would repeat its numbers");
  if (options->normal && bounded) return FAIL(STATUS_INVALID, "normal excludes min and max");
  if (options->normal && !dtype_is_float(type))
    return FAIL(STATUS_INVALID, "normal needs a float dtype, not %s", dtype_name(type));

  Operation o;
  Builder *b = &o.builder;
  TRY(open_generator(&o, call, shape));
  uint64_t key = options->seed + options->draw * DRAW_SPACING;
  Expr *bits = build_random_bits(b, length, key, 0), *values;
  if (options->normal)
    values = build_cast(b, build_normal(b, bits, build_random_bits(b, length, key, MAX_LENGTH)), type);
  else if (whole || !dtype_is_float(type))
    values = build_random_integers(b, bits, options, type);
  else
    values = build_random_floats(b, bits, options, type);
  return operation_deliver(&o, &(Term){.expr = values}, result);
}
