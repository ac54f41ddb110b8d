#include "ops/times.h"

#include <float.h>

#include "ops/parts.h"

// ---- Checks ----

void times_check(const Segmentation *s, const Array *given, Term *on) {
  Operation *o = s->o;
  Builder *b = &o->builder;
  if (on->kind.name == KIND_TEXT) text_refuse(o, *on, "'on'");
  operation_expect_shape(o, given);
  if (s->given->kind == SEGMENTS_AXIS && given->rank == 1 && given->length == s->width)
    on->expr = build_strided(b, on->expr, 0, 3, (int64_t[]){s->outer, s->width, s->inner}, (int64_t[]){0, 1, 0});
  operation_expect_length(o, "'on'", *on, s->length);
  Dtype type = on->expr->type;
  on->expr = build_cast(b, on->expr, dtype_is_float(type) ? DTYPE_F64 : type == DTYPE_U64 ? type : DTYPE_I64);
}

Expr *times_arrange(const Segmentation *s, Term on, Expr *earlier) {
  Operation *o = s->o;
  Builder *b = &o->builder;
  int64_t length = s->length, start = earlier ? earlier->length : 0;
  Expr *times = operation_store(o, build_concat(b, earlier, segments_arrange(s, build_sized(b, on.expr, length))));
  on.expr = build_view(b, times, start, 1, length);
  Expr *first = build_below(b, length, 1), *heads = build_either(b, segments_heads(s, false), first);
  if (earlier) heads = build_unless(b, heads, first);
  Expr *falls = build_unless(b, build_apply(b, OP_LT, on.expr, build_view(b, times, start - 1, 1, length)), heads);
  Expr *missing = kinds_missing(b, on);
  if (times->type == DTYPE_F64) missing = build_either(b, missing, build_apply(b, OP_ISINF, on.expr, NULL));
  // Putting the flags back in the given order is only worth it to name a culprit.
  if (s->order && !is_recording(o) && !operation_total(o, OP_OR, build_either(b, falls, missing))) return times;
  Expr *checked = first;
  if (missing)
    checked = operation_check(o, checked, segments_restore(s, missing),
                              "'on' must have no gaps, NaN or infinities, but has one at position {}");
  run_checks(o, operation_check(o, checked, segments_restore(s, falls),
                                s->given->kind ? "'on' must not fall within a segment, but does at position {}"
                                               : "'on' must not fall, but does at position {}"));
  return times;
}

// ---- Where windows start ----

// The first index from low to high whose time is no less than the bound. That of high is not. The search of search.c
// has no loop, and so needs no wait, but takes every step that the whole array could need.
static Expr *bisect(Operation *o, Expr *times, Expr *bounds, Expr *low, Expr *high) {
  Dtype time = times->type, index = high->type;
  enum { NO = NO_INSTRUCTION };
  enum { BOUND, FROM, TO, ONE, LOW, HIGH, LOOP, SUM, MIDDLE, AFTER, PLACE, TIME, EARLY, NEW_LOW, NEW_HIGH, MORE };
  enum { NEXT_LOW = MORE + 1, NEXT_HIGH, REPEAT, FOUND };
  const Instruction all[] = {
      [BOUND] = {CODE_ARGUMENT, time, 0, NO, NO, NO, 0},
      [FROM] = {CODE_ARGUMENT, index, 1, NO, NO, NO, 0},
      [TO] = {CODE_ARGUMENT, index, 2, NO, NO, NO, 0},
      [ONE] = {CODE_LITERAL, index, 0, NO, NO, NO, 1},
      [LOW] = {CODE_CARRIED, index, 0, FROM, NO, NO, 0},
      [HIGH] = {CODE_CARRIED, index, 0, TO, NO, NO, 0},
      [LOOP] = {CODE_LOOP, DTYPE_BOOL, REPEAT, NO, NO, NO, 0},
      [SUM] = {CODE_APPLY, index, OP_ADD, LOW, HIGH, NO, 0},
      [MIDDLE] = {CODE_APPLY, index, OP_SHR, SUM, ONE, NO, 0},
      [AFTER] = {CODE_APPLY, index, OP_ADD, MIDDLE, ONE, NO, 0},
      [PLACE] = {CODE_CAST, DTYPE_I64, 0, AFTER, NO, NO, 0},
      [TIME] = {CODE_ELEMENT, time, 0, PLACE, NO, NO, 0},
      [EARLY] = {CODE_APPLY, DTYPE_BOOL, OP_LT, TIME, BOUND, NO, 0},
      [NEW_LOW] = {CODE_SELECT, index, 0, EARLY, AFTER, LOW, 0},
      [NEW_HIGH] = {CODE_SELECT, index, 0, EARLY, HIGH, MIDDLE, 0},
      [MORE] = {CODE_APPLY, DTYPE_BOOL, OP_LT, NEW_LOW, NEW_HIGH, NO, 0},
      [NEXT_LOW] = {CODE_NEXT, index, 0, NEW_LOW, LOW, NO, 0},
      [NEXT_HIGH] = {CODE_NEXT, index, 0, NEW_HIGH, HIGH, NO, 0},
      [REPEAT] = {CODE_REPEAT, DTYPE_BOOL, 0, MORE, LOOP, NO, 0},
      [FOUND] = {CODE_FINAL, index, 0, NEW_LOW, REPEAT, NO, 0},
  };
  Fault fault = operation_fault(o, NULL);
  FunctionCode code = {all, FOUND + 1, {FOUND}, .result_count = 1};
  return build_own_call(&o->builder, &code, (Expr *[]){bounds, low, high}, times, &fault);
}

// For each element, the first from `low` to `high` whose time is no less than its bound. The answers rise, so those of
// every 32nd element bracket the others', and a search takes about five steps on average whatever the distance.
static Expr *find_firsts(Operation *o, Expr *times, Expr *bounds, Expr *low, Expr *high) {
  enum { SHIFT = 5, STEP = 1 << SHIFT, FEW = 2048 };
  Builder *b = &o->builder;
  int64_t length = high->length, count = (length - 1) / STEP + 1;
  if (length > FEW) {
    Expr *coarse = find_firsts(o, times, build_view(b, bounds, 0, STEP, count), build_view(b, low, 0, STEP, count),
                               build_view(b, high, 0, STEP, count));
    coarse = operation_store(o, coarse);
    Expr *sample = apply_integer(b, OP_SHR, build_index(b, length), SHIFT);
    low = build_apply(b, OP_MAX, low, build_take(b, coarse, sample, NULL, NULL));
    high = build_apply(b, OP_MIN, high, build_take(b, build_next(b, coarse, times->length), sample, NULL, NULL));
  }
  return bisect(o, times, bounds, low, high);
}

// ---- Blocks of time ----

// The least time of each element's window, of its block, and of the block before if a window may hold all of that.
typedef struct {
  Expr *window, *block, *middle;
} Bounds;

// The greatest difference of ticks within a window. 0.07 s is 70 ms, though its product with 1000 is a little more.
static uint64_t greatest_age(Scalar width, int decimals) {
  uint64_t scale = (uint64_t)ticks_per_second(decimals), whole;
  if (width.kind != SCALAR_FLOAT)
    return __builtin_mul_overflow((uint64_t)width.integer, scale, &whole) ? UINT64_MAX : whole - 1;
  double ticks = width.real * (double)scale;
  ticks = decimals && fabs(ticks - rint(ticks)) <= ticks * DBL_EPSILON ? rint(ticks) : ceil(ticks);
  return ticks < 0x1p64 ? (uint64_t)ticks - 1 : UINT64_MAX;
}

// Blocks are as long as the window. Counted from the least of their type, times neither overflow nor are negative.
static Bounds bound_integers(Builder *b, Expr *times, uint64_t age) {
  Expr *since = apply_bits(b, OP_SUB, times, dtype_lowest(times->type));
  since = build_cast(b, since, DTYPE_U64);
  Expr *in_window = apply_bits(b, OP_MIN, since, age);
  Expr *in_block = age == UINT64_MAX ? since : apply_bits(b, OP_MOD, since, age + 1);
  return (Bounds){build_apply(b, OP_SUB, times, build_cast(b, in_window, times->type)),
                  build_apply(b, OP_SUB, times, build_cast(b, in_block, times->type)), NULL};
}

// A window starts after the rounded time - width, and so may be a little shorter than a block of that length. Blocks
// are instead as long as the greatest power of two below it, which also divides exactly.
static Bounds bound_floats(Builder *b, Expr *times, double width) {
  int exponent;
  bool is_power = frexp(width, &exponent) == 0.5;
  Expr *size = build_real(b, ldexp(1, exponent - 1 - is_power)), *zero = build_real(b, 0);
  Expr *before = apply_real(b, OP_SUB, times, width);
  Expr *step = build_select(b, build_apply(b, OP_LT, before, zero), build_integer(b, DTYPE_I64, -1),
                            build_integer(b, DTYPE_I64, 1));
  Expr *next = build_bitcast(b, build_apply(b, OP_ADD, build_bitcast(b, before, DTYPE_I64), step), DTYPE_F64);
  Expr *blocks = build_apply(b, OP_FLOOR, build_apply(b, OP_DIV, times, size), NULL);
  Expr *start = build_apply(b, OP_MUL, blocks, size);
  // The quotient may have underflowed, or overflowed.
  start = build_select(b, build_apply(b, OP_GT, start, times), build_apply(b, OP_SUB, start, size), start);
  start = build_select(b, build_is_finite(b, blocks), start, times);
  return (Bounds){build_apply(b, OP_MIN, next, times), start, build_apply(b, OP_SUB, start, size)};
}

Windows times_windows(Operation *o, Term on, Scalar width, Expr *heads) {
  Builder *b = &o->builder;
  Expr *times = operation_store(o, on.expr);
  int64_t length = times->length;
  Bounds least = times->type == DTYPE_F64 ? bound_floats(b, times, scalar_real(width))
                                          : bound_integers(b, times, greatest_age(width, on.kind.decimals));
  Expr *own = build_cast(b, build_index(b, length), count_type(2 * length)), *low = build_integer(b, own->type, 0);
  if (heads) low = operation_store(o, build_running(b, OP_MAX, build_select(b, heads, own, low), NULL));
  Expr *firsts = find_firsts(o, times, least.window, low, own), *oldest = build_take(b, times, firsts, NULL, NULL);
  Expr *starts = build_either(b, build_apply(b, OP_EQ, own, low),
                              build_apply(b, OP_LT, build_view(b, times, -1, 1, length), least.block));
  Expr *all[5] = {firsts, starts, build_apply(b, OP_LT, oldest, least.block)};
  if (least.middle) {
    all[3] = find_firsts(o, times, least.middle, low, own);
    all[4] = build_both(b, build_apply(b, OP_LT, oldest, least.middle),
                        build_apply(b, OP_LT, build_take(b, times, all[3], NULL, NULL), least.block));
  }
  operation_store_columns(o, all, least.middle ? 5 : 3, length);
  return (Windows){all[0], all[1], all[2], all[3], all[4]};
}
