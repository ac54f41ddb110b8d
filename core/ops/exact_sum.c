// Floats are added as 128-bit fixed-point numbers, whose scale is a power of two.
// Each slot's scale is that of its largest value, which takes a pass to find. But a larger scale gives the same sum if
// it cuts nothing, or too little to change the rounding. So a long sum first tries one for all, chosen from a sample.
#include "ops/exact_sum.h"

#include <tgmath.h>

#include "ops/parts.h"

#define SCALAR_FUNCTION static inline
#include "base/scalar_math.h"

static Expr *build_bits(Builder *b, Expr *x) { return build_bitcast(b, build_cast(b, x, DTYPE_F64), DTYPE_U64); }

static Expr *build_measure(Builder *b, Operator op, Expr *x) {
  return build_cast(b, build_apply(b, op, build_bits(b, x), NULL), DTYPE_U32);
}

static bool is_long(const ExactSum *sum) {
  return sum->slots->index->length >= table_long_length(sum->o) && !is_recording(sum->o);
}

// ---- One scale for all ----

enum { LEAST, GREATEST, CLASSES };
enum { LEAST_SHARED = WIDE_SCALE - 1023 }; // the factor must be a float, and at least 1

void exact_sum_measure(Builder *b, Expr *x, Operator ops[SCALE_MEASURES], Expr *columns[SCALE_MEASURES]) {
  static const Operator measures[][2] = {{OP_LEAST_SCALE, OP_MAX}, {OP_GREATEST_SCALE, OP_MIN}, {OP_CLASS, OP_OR}};
  for (int k = 0; k < SCALE_MEASURES; k++) {
    columns[k] = build_measure(b, measures[k][0], x);
    ops[k] = measures[k][1];
  }
}

void exact_sum_note_scale(Facts *facts, const Bits found[SCALE_MEASURES]) {
  Bits scale = found[LEAST] > LEAST_SHARED ? found[LEAST] : LEAST_SHARED;
  if (scale <= found[GREATEST] && scale <= WIDE_SCALE)
    facts_note(facts, FACT_SCALE, (int64_t)(scale << LOSS_FLAGS | (found[CLASSES] == MET_ORDINARY ? 0 : LOST_CLASS)));
}

// The start is seen whole, so only values can prove the choice wrong.
static Expr *build_sample(const ExactSum *sum) {
  enum { SAMPLE_LENGTH = 1 << 13 };
  Builder *b = &sum->o->builder;
  int64_t length = sum->slots->index->length, step = length / SAMPLE_LENGTH | 1;
  Expr *x = sum->total->values;
  x = build_sized(b, build_select(b, sum->slots->used, x, build_constant(b, x->type, 0)), length);
  x = build_view(b, x->costly ? build_result(b, x, length) : x, 0, step, (length - 1) / step + 1);
  return sum->start ? build_concat(b, x, build_sized(b, sum->start, 1)) : x;
}

// Beyond a sample's range, values reach further towards zero than away from it.
static void guess_scale(ExactSum *sum) {
  enum { USUAL_SCALE = 1023 + 32, LEAST_HEADROOM = 4, SAFE_ROOM = 24 };
  Operator ops[SCALE_MEASURES];
  Expr *measures[SCALE_MEASURES];
  Goal goal;
  exact_sum_measure(&sum->o->builder, build_sample(sum), ops, measures);
  goal_reduce(&goal, &sum->o->builder, ops, measures, SCALE_MEASURES);
  goal.checks = CHECKS_DONE;
  Bits found[SCALE_MEASURES] = {0};
  operation_run(sum->o, &goal, found);
  bool is_blank = found[GREATEST] > NO_FIELD + WIDE_SCALE;
  int64_t least = is_blank ? USUAL_SCALE : (int64_t)found[LEAST],
          room = is_blank ? 96 : (int64_t)found[GREATEST] - least;
  int64_t scale = least + (room / 4 > LEAST_HEADROOM ? room / 4 : LEAST_HEADROOM);
  if (least > WIDE_SCALE || scale < LEAST_SHARED) return;
  sum->shared_scale = scale < WIDE_SCALE ? (Bits)scale : WIDE_SCALE;
  sum->losses = (found[CLASSES] == MET_ORDINARY ? 0 : LOST_CLASS) | (room < SAFE_ROOM ? LOST_LOW_BITS : 0);
}

static Bits factor_of(const ExactSum *sum) {
  return bits_of_double(sum->shared_scale ? rescale(1, WIDE_SCALE, sum->shared_scale) : 1);
}

static bool is_plus_zero(const Expr *start) {
  Bits bits;
  return start && evaluate_constant(start, &bits) && !bits;
}

// Those of what was cast tell nothing, since a cast may round.
static Facts *facts_of(const Total *total) {
  expr_lock();
  bool is_cast = total->values->kind == EXPR_CAST;
  expr_unlock();
  return is_cast ? NULL : total->facts;
}

ExactSum exact_sum_start(Operation *o, const Total *total, const Indices *slots) {
  ExactSum sum = {o, total, slots, is_plus_zero(total->start) ? NULL : total->start, .losses = LOST_CLASS};
  int64_t known;
  sum.is_proven = !sum.start && facts_recall(facts_of(total), FACT_SCALE, &known);
  if (sum.is_proven) {
    sum.shared_scale = (Bits)known >> LOSS_FLAGS;
    sum.losses = (unsigned)known % (1 << LOSS_FLAGS);
  } else if (is_long(&sum)) {
    guess_scale(&sum);
  }
  if (sum.shared_scale) sum.scale = build_constant(&o->builder, DTYPE_U64, sum.shared_scale);
  return sum;
}

// ---- From wide integers to floats ----

static void add_wide(Builder *b, Expr **low, Expr **high, Expr *more_low, Expr *more_high) {
  *low = build_apply(b, OP_ADD, *low, more_low);
  Expr *carry = build_cast(b, build_apply(b, OP_LT, *low, more_low), DTYPE_U64);
  *high = build_apply(b, OP_ADD, build_apply(b, OP_ADD, *high, carry), more_high);
}

// A total too large for two words drops 32 bits, of which the rounding needs only whether any is set.
static void drop_top(Builder *b, Expr *top, Expr **low, Expr **high, Expr **scale) {
  carry_to_top(b, high, &top);
  Expr *fits = apply_integer(b, OP_LT, build_apply(b, OP_ABS, top, NULL), 1 << 30);
  Expr *sticks = build_cast(b, apply_integer(b, OP_NE, apply_integer(b, OP_SHL, *low, 32), 0), DTYPE_U64);
  Expr *middle = build_apply(b, OP_OR, apply_integer(b, OP_SHL, *high, 32), apply_integer(b, OP_SHR, *low, 32));
  top = build_cast(b, top, DTYPE_U64);
  *low = build_select(b, fits, *low, build_apply(b, OP_OR, middle, sticks));
  *high = build_select(b, fits, build_apply(b, OP_OR, apply_integer(b, OP_SHL, top, 32), *high), top);
  *scale = build_select(b, fits, *scale, apply_integer(b, OP_ADD, *scale, 32));
}

// The bits of each total as an f64, after adding the nudge (i64) if there is one. Scaling rounds nothing again: a sum
// that is subnormal is a multiple of the least float, as all its terms are.
static Expr *build_rounded(const ExactSum *sum, Expr *nudge) {
  Builder *b = &sum->o->builder;
  Expr *low = sum->wide.cells, *high = sum->wide.high, *scale = sum->scale;
  if (sum->start) {
    Expr *aligned = build_apply(b, OP_ALIGN, build_bits(b, sum->start), scale);
    add_wide(b, &low, &high, build_apply(b, OP_WIDE_LOW, aligned, NULL), build_apply(b, OP_WIDE_HIGH, aligned, NULL));
  }
  if (nudge) {
    nudge = build_cast(b, nudge, DTYPE_U64);
    add_wide(b, &low, &high, nudge, build_apply(b, OP_NEG, apply_integer(b, OP_SHR, nudge, 63), NULL));
  }
  if (sum->wide.top) drop_top(b, sum->wide.top, &low, &high, &scale);
  Operator rounding = sum->total->values->type == DTYPE_F32 ? OP_ROUND_TO_F32 : OP_ROUND_TO_F64;
  return build_apply(b, OP_UNALIGN, build_apply(b, rounding, high, low), scale);
}

// ---- Rounds ----

static Expr *encode_measure(Builder *b, const Column *column, Expr *x) {
  return build_measure(b, (Operator)column->parameter, x);
}

static Expr *encode_cut(Builder *b, const Column *column, Expr *x) {
  Expr *factor = build_constant(b, DTYPE_F64, column->parameter);
  return build_cast(b, build_apply(b, OP_IS_CUT, build_cast(b, x, DTYPE_F64), factor), column->cell);
}

int exact_sum_ask(const ExactSum *sum, Column *columns) {
  Builder *b = &sum->o->builder;
  const Indices *slots = sum->slots;
  Expr *x = sum->total->values;
  Dtype counter = slots->index->length > UINT32_MAX ? DTYPE_U64 : DTYPE_U32;
  int count = 0;
  if (sum->losses & LOST_CLASS && !sum->classes)
    columns[count++] = (Column){CELL_OR, DTYPE_U32, x, encode_measure, .parameter = OP_CLASS};
  if (sum->losses & LOST_LOW_BITS && sum->shared_scale && !sum->cuts)
    columns[count++] = (Column){CELL_ADD, counter, x, encode_cut, .parameter = factor_of(sum)};
  if (!sum->scale) columns[count++] = (Column){CELL_MAX, DTYPE_U32, x, encode_measure, .parameter = OP_LEAST_SCALE};
  if (!sum->scale || sum->wide.cells) return count;
  if (!sum->shared_scale) {
    Expr *scale = build_take(b, sum->scale, slots->index, slots->used, NULL);
    x = build_cast(b, build_bitcast(b, build_apply(b, OP_ALIGN, build_bits(b, x), scale), DTYPE_F64), x->type);
  }
  columns[count++] =
      (Column){CELL_WIDE, x->type, x, .parameter = factor_of(sum), .reports = sum->shared_scale && !sum->is_proven};
  return count;
}

// A value that is cut is within one unit of itself, and so it is at its slot's own scale.
static bool cuts_could_show(const ExactSum *sum) {
  Builder *b = &sum->o->builder;
  Expr *cuts = build_cast(b, sum->cuts, DTYPE_I64);
  if (sum->start)
    cuts = build_apply(b, OP_ADD, cuts,
                       encode_cut(b, &(Column){.cell = DTYPE_I64, .parameter = factor_of(sum)}, sum->start));
  Expr *differ = build_apply(b, OP_NE, build_rounded(sum, apply_integer(b, OP_MUL, cuts, -2)),
                             build_rounded(sum, apply_integer(b, OP_MUL, cuts, 2)));
  return operation_total(sum->o, OP_OR, differ);
}

void exact_sum_take(ExactSum *sum, const Column *columns, int count) {
  Builder *b = &sum->o->builder;
  bool has_new_cuts = false;
  for (const Column *column = columns; column < columns + count; column++) {
    if (column->kind == CELL_OR) sum->classes = column->cells;
    if (column->kind == CELL_ADD) sum->cuts = column->cells;
    if (column->kind == CELL_WIDE) sum->wide = *column;
    if (column->reports) sum->losses |= column->losses;
    has_new_cuts = has_new_cuts || column->kind == CELL_ADD;
    if (column->kind != CELL_MAX) continue;
    Expr *own = sum->start ? build_measure(b, OP_LEAST_SCALE, sum->start) : NULL;
    sum->scale = build_cast(b, own ? build_apply(b, OP_MAX, column->cells, own) : column->cells, DTYPE_U64);
  }
  if (!sum->shared_scale || !(sum->losses & LOST_HIGH_BITS || (has_new_cuts && cuts_could_show(sum)))) return;
  sum->shared_scale = 0;
  sum->scale = sum->wide.cells = NULL;
}

Expr *exact_sum_finish(const ExactSum *sum) {
  Builder *b = &sum->o->builder;
  const Total *total = sum->total;
  Dtype type = total->values->type;
  // What it has found holds for all the values only if it took them all.
  if (!sum->start && !sum->slots->used && is_long(sum))
    facts_note(facts_of(total), FACT_SCALE, (int64_t)(sum->shared_scale << LOSS_FLAGS | sum->losses));
  Expr *x = build_cast(b, build_bitcast(b, build_rounded(sum, NULL), DTYPE_F64), type), *classes = sum->classes;
  if (!classes) return x;
  if (total->start) classes = build_apply(b, OP_OR, classes, build_measure(b, OP_CLASS, total->start));
  classes = build_bitcast(b, build_cast(b, classes, dtype_unsigned(type)), type);
  x = build_apply(b, OP_WITH_CLASSES, x, classes);
  // A NaN that nothing is added to keeps its bits.
  return sum->start ? build_select(b, apply_integer(b, OP_EQ, sum->classes, 0), sum->start, x) : x;
}
