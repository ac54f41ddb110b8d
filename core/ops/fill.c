// Filling NaN and gaps: with a value, or from the nearest values in the segment.
#include <inttypes.h>

#include "ops/parts.h"
#include "ops/times.h"

// The nearest value on one side of each missing element.
typedef struct {
  Expr *index, *exists;
} Source;

static Source find_source(const Segmentation *s, Expr *missing, bool after, Scalar limit) {
  Builder *b = &s->o->builder;
  Expr *own = apply_integer(b, OP_ADD, build_cast(b, build_index(b, s->length), count_type(s->length)), 1);
  Expr *marks = build_select(b, after ? build_reverse(b, missing) : missing, build_integer(b, own->type, 0), own);
  Expr *last = build_running(b, OP_MAX, marks, segments_heads(s, after)), *exists = apply_integer(b, OP_GT, last, 0);
  if (limit.kind && limit.integer < s->length)
    exists = build_both(b, exists, apply_integer(b, OP_LE, build_apply(b, OP_SUB, own, last), limit.integer));
  if (!after) return (Source){apply_integer(b, OP_SUB, last, 1), build_both(b, missing, exists)};
  return (Source){build_reverse(b, build_apply(b, OP_SUB, build_integer(b, own->type, s->length), last)),
                  build_both(b, missing, build_reverse(b, exists))};
}

// As an f64. Integers of 64 bits cannot overflow, since the later is no less.
static Expr *build_distance(Builder *b, Expr *earlier, Expr *later) {
  Expr *distance = build_apply(b, OP_SUB, later, earlier);
  return build_cast(b, dtype_is_float(distance->type) ? distance : build_cast(b, distance, DTYPE_U64), DTYPE_F64);
}

// The slope comes first, as in NumPy, so that whole steps are exact.
Expr *build_between(Builder *b, Expr *from, Expr *to, Expr *elapsed, Expr *span) {
  if (!dtype_is_float(from->type)) {
    Expr *least = build_apply(b, OP_MIN, from, to), *greatest = build_apply(b, OP_MAX, from, to);
    Expr *part = build_apply(b, OP_MUL, build_apply(b, OP_DIV, build_distance(b, least, greatest), span), elapsed);
    Expr *ticks = build_apply(b, OP_MIN, build_cast(b, build_apply(b, OP_ROUND, part, NULL), DTYPE_U64),
                              build_cast(b, build_apply(b, OP_SUB, greatest, least), DTYPE_U64));
    ticks = build_cast(b, ticks, DTYPE_I64);
    return build_select(b, build_apply(b, OP_LT, from, to), build_apply(b, OP_ADD, from, ticks),
                        build_apply(b, OP_SUB, from, ticks));
  }
  Expr *first = build_cast(b, from, DTYPE_F64), *last = build_cast(b, to, DTYPE_F64);
  Expr *slope = build_apply(b, OP_DIV, build_apply(b, OP_SUB, last, first), span);
  Expr *line = build_apply(b, OP_ADD, build_apply(b, OP_MUL, slope, elapsed), first);
  // Weights serve for an infinite end, or a slope that overflows.
  Expr *share = build_apply(b, OP_DIV, elapsed, span), *one = build_integer(b, DTYPE_F64, 1);
  Expr *weighed = build_apply(b, OP_ADD, build_apply(b, OP_MUL, first, build_apply(b, OP_SUB, one, share)),
                              build_apply(b, OP_MUL, last, share));
  return build_cast(b, build_select(b, build_is_finite(b, slope), line, weighed), from->type);
}

// Of arranged elements. Without times, their positions serve.
static Expr *fill_from_neighbours(const Segmentation *s, Term x, Expr *times, const FillOptions *options) {
  Builder *b = &s->o->builder;
  Expr *missing = kinds_missing(b, x);
  Source source = find_source(s, missing, options->how == FILL_BACKWARD, options->limit);
  Expr *fill = build_take(b, x.expr, source.index, source.exists, NULL);
  if (options->how != FILL_LINEAR) return build_select(b, source.exists, fill, x.expr);
  Source next = find_source(s, missing, true, (Scalar){0});
  if (!times) times = build_index(b, s->length);
  Expr *start = build_take(b, times, source.index, source.exists, NULL);
  Expr *end = build_take(b, times, next.index, next.exists, NULL);
  // Only the ratio matters, so times whose distance would overflow are scaled down.
  if (dtype_is_float(times->type)) {
    Expr *fits = build_is_finite(b, build_distance(b, start, end));
    Expr *scale = build_select(b, fits, build_real(b, 1), build_real(b, 0x1p-512));
    start = build_apply(b, OP_MUL, start, scale);
    times = build_apply(b, OP_MUL, times, scale);
    end = build_apply(b, OP_MUL, end, scale);
  }
  Expr *elapsed = build_distance(b, start, times), *span = build_distance(b, start, end);
  Expr *last = build_take(b, x.expr, next.index, next.exists, NULL);
  Expr *between =
      build_select(b, build_apply(b, OP_EQ, elapsed, span), last, build_between(b, fill, last, elapsed, span));
  fill = build_select(b, build_cast(b, elapsed, DTYPE_BOOL), between, fill);
  return build_select(b, build_both(b, source.exists, next.exists), fill, x.expr);
}

// The missing elements, of which only the first `limit` in each segment count.
static Expr *choose_missing(const Segmentation *s, Expr *missing, Scalar limit) {
  Builder *b = &s->o->builder;
  if (!limit.kind || limit.integer >= s->length) return missing;
  Expr *ones = build_cast(b, segments_arrange(s, missing), count_type(s->length));
  Expr *is_early = apply_integer(b, OP_LE, build_running(b, OP_ADD, ones, segments_heads(s, false)), limit.integer);
  return build_both(b, missing, segments_restore(s, is_early));
}

Status array_fill(Call *call, Array *x, const FillOptions *options, Array **result) {
  Operation o;
  Builder *b = &o.builder;
  Segmentation s;
  Term pair[2], on;
  operation_start(&o, call, options->out);
  operation_reads_input(&o, x, &pair[0]);
  (x->rank > 1 ? axis_reads_beside : operation_reads_operand)(&o, options->value, &pair[1]);
  operation_reads(&o, options->on, &on);
  segments_read(&s, &o, &options->segments);
  TRY(operation_open(&o));
  segments_check(&s, o.length);
  if (pair[0].kind.name == KIND_TEXT) text_refuse(&o, pair[0], "the input");
  if (options->limit.kind && options->limit.integer < 1)
    REFUSE(&o, "limit must be at least 1, not %" PRId64, options->limit.integer);
  if (on.expr && options->how != FILL_LINEAR) REFUSE(&o, "'on' is only for \"linear\"");
  if (on.expr) times_check(&s, options->on, &on);
  operation_expect_length(&o, "the value", pair[1], o.length);
  if (!pair[0].kind.name) pair[1] = kinds_numbers(&o, pair[1], "the value");
  if (o.length > 0) operation_expect_target(&o, 0, pair[0].kind.name, pair[0].expr->type, o.length);
  if (options->how || options->limit.kind || s.offsets) segments_find(&s);
  Expr *times = on.expr ? times_arrange(&s, on, NULL) : NULL;

  kinds_unify(&o, pair, 2, FOR_MOVING);
  Term filled = {pair[0].expr, .kind = pair[0].kind};
  Expr *missing = b->status || o.length == 0 ? NULL : kinds_missing(b, filled);
  if (missing && options->how) {
    filled.expr = segments_arrange(&s, filled.expr);
    filled.expr = segments_restore(&s, fill_from_neighbours(&s, filled, times, options));
  } else if (missing) {
    filled.expr = build_select(b, choose_missing(&s, missing, options->limit),
                               typed_cast(b, pair[1], filled.expr->type), filled.expr);
    filled.kind.gaps = filled.kind.gaps && (pair[1].kind.gaps || options->limit.kind);
  }
  return operation_deliver(&o, &filled, result);
}
