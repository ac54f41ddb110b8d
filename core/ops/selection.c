// Finding a few ranks of long segments without sorting them. One pass counts each segment's values in bins that rise
// with them. A second keeps the bins that hold a rank, and only those are sorted. A sample sets the bins, and has no
// part in the result.
#include <stdlib.h>

#include "ops/grouping.h"
#include "ops/join.h"
#include "ops/order.h"
#include "ops/parts.h"
#include "ops/reduce.h"

enum {
  LEAST_LENGTH = 1 << 18,
  SAMPLED_VALUES = 512,
  // Bins for each segment, in bits: as many as shared memory holds, or else few, but with some elements for each.
  MOST_BITS = 12,
  USUAL_BITS = 8,
  LEAST_BITS = 5,
  SHARED_BINS = 1 << 14,
  ELEMENTS_PER_BIN = 16,
  LEAST_BINS_PER_RANK = 8,
};

// Bins are `scale` / 2^(bits - 4) wide at the centre, and widen with the distance from it, as floats do, over eight
// doublings each way. The last is for NaN.
typedef struct {
  double centre, scale;
  int bits;
} Bins;

static int choose_bits(int64_t length, int64_t segments) {
  int bits = MOST_BITS;
  while (bits > USUAL_BITS && segments << bits > SHARED_BINS) bits--;
  while (bits > 0 && segments << bits > length / ELEMENTS_PER_BIN) bits--;
  return bits;
}

static int compare_floats(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double at_place(const double *sorted, int count, double place) {
  return sorted[(int)(fmin(fmax(place, 0), 1) * (count - 1))];
}

// The centre is where the sample has its quantile, and a quarter of it lies about within the scale.
static void place_bins(Operation *o, Bins *bins, Expr *floats, double q) {
  int64_t step = (floats->length / SAMPLED_VALUES - 1) | 1;
  double *sample = operation_download(o, build_view(&o->builder, floats, 0, step, SAMPLED_VALUES));
  int count = 0;
  for (int i = 0; sample && i < SAMPLED_VALUES; i++)
    if (isfinite(sample[i])) sample[count++] = sample[i];
  if (!count) return;
  qsort(sample, (size_t)count, sizeof *sample, compare_floats);
  double scale = at_place(sample, count, q + 0.125) / 2 - at_place(sample, count, q - 0.125) / 2;
  bins->centre = at_place(sample, count, q);
  if (scale > 0) bins->scale = scale;
}

// Every step rounds, but none can turn the order of two values round.
static Expr *build_bin(Builder *b, const Bins *bins, Expr *floats) {
  int half = 1 << (bins->bits - 1);
  Expr *scale = build_real(b, bins->scale);
  Expr *offset = apply_real(b, OP_SUB, floats, bins->centre);
  Expr *size = build_bitcast(b, build_apply(b, OP_ADD, build_apply(b, OP_ABS, offset, NULL), scale), DTYPE_U64);
  Expr *steps =
      apply_integer(b, OP_SHR, build_apply(b, OP_SUB, size, build_bitcast(b, scale, DTYPE_U64)), 56 - bins->bits);
  steps = apply_integer(b, OP_MIN, build_cast(b, steps, DTYPE_I32), half - 2);
  Expr *bin = build_select(b, apply_integer(b, OP_LT, offset, 0), build_not(b, steps), steps);
  return build_select(b, build_apply(b, OP_ISNAN, floats, NULL), build_integer(b, DTYPE_I32, 2 * half - 1),
                      apply_integer(b, OP_ADD, bin, half));
}

// Ticks or numbers, with NaN for a gap and for what does not count.
static Expr *as_floats(Builder *b, Term x, Expr *mask) {
  Expr *floats = build_cast(b, x.expr, DTYPE_F64), *nan = build_real(b, NAN);
  if (x.kind.gaps) floats = build_select(b, kinds_missing(b, x), nan, floats);
  return build_masked(b, mask, floats, nan);
}

static double middle_q(const FoldOptions *options) {
  double sum = 0;
  for (int k = 0; k < options->q_count; k++) sum += options->q[k];
  return options->q ? sum / options->q_count : 0.5;
}

// A scan may not decide what a pass keeps.
static Expr *find_ids(Segmentation *s) {
  if (!s->given->kind) return NULL;
  Expr *ids = segments_ids(s);
  bool is_cheap = segments_are_lines(s) || (s->given->kind == SEGMENTS_BY && segments_slots(s));
  return is_cheap ? ids : operation_store(s->o, ids);
}

bool selection_suits(const Reduction *r) {
  if (r->length < LEAST_LENGTH || r->o.builder.status || !reduction_may_look(r)) return false;
  // A GPU sorts short lines sooner, and with no wait.
  if (r->o.device->kind == DEVICE_CUDA && segments_are_lines(&r->segments) &&
      sort_is_short(&r->o, r->length, r->segments.width))
    return false;
  int bits = choose_bits(r->length, r->o.length);
  return bits >= LEAST_BITS && r->o.columns <= (1 << bits) / LEAST_BINS_PER_RANK;
}

// The values of the bins that are kept, in order.
static Term sort_kept(Reduction *r, Expr *ids, Expr *keeps, int64_t count) {
  Operation *o = &r->o;
  Builder *b = &o->builder;
  Expr *columns[2] = {r->values[0].expr, ids ? build_cast(b, ids, index_type(o->length - 1)) : NULL};
  select_columns(o, keeps, columns, ids ? 2 : 1, count, true);
  Term keys[2] = {term_of(columns[1]), {columns[0], .kind = r->values[0].kind}};
  Expr *order = sort_order(o, ids ? keys : keys + 1, ids ? 2 : 1, NULL);
  return (Term){build_take(b, columns[0], order, NULL, NULL), .kind = keys[1].kind};
}

bool select_ranks(Reduction *r, Expr *mask, Expr *const indices[3], Expr *used, Term values[2], Expr **is_nan) {
  Operation *o = &r->o;
  Builder *b = &o->builder;
  Bins bins = {0, 1, choose_bits(r->length, o->length)};
  int64_t width = 1 << bins.bits, extent = o->length * width, wanted = used->length;
  Expr *floats = as_floats(b, r->values[0], mask), *ids = find_ids(&r->segments);
  place_bins(o, &bins, floats, middle_q(r->options));
  Expr *own = build_cast(b, build_bin(b, &bins, floats), DTYPE_I64);
  if (ids) own = build_apply(b, OP_ADD, own, apply_integer(b, OP_SHL, build_cast(b, ids, DTYPE_I64), bins.bits));
  Total sizes = total_count(b);
  if (b->status) return false;
  totals_by_slot(o, &sizes, 1, &(Indices){own, .used = mask}, extent);

  Expr *ends = operation_store(o, build_running(b, OP_ADD, sizes.values, NULL));
  Expr *all = operation_store(o, build_concat(b, build_concat(b, indices[0], indices[1]), indices[2]));
  Expr *found = operation_store(o, search_sorted(o, ends, all, true, 0));
  Indices holders = {build_view(b, found, 0, 1, 2 * wanted), .used = build_concat(b, used, used)};
  if (b->status) return false;
  Expr *is_kept = scatter_to_new(o, OP_LAST, build_constant(b, DTYPE_BOOL, true), &holders,
                                 build_constant(b, DTYPE_BOOL, false), extent);
  Expr *dropped = build_select(b, is_kept, build_integer(b, DTYPE_I64, 0), sizes.values);
  dropped = operation_store(o, build_running(b, OP_ADD, dropped, NULL));
  int64_t kept = (int64_t)operation_element(o, build_apply(b, OP_SUB, ends, dropped), extent - 1);
  if (b->status || kept > r->length / 2) return false;

  Term sorted = sort_kept(r, ids, build_both(b, mask, build_take(b, is_kept, own, NULL, NULL)), kept);
  for (int k = 0; k < 2; k++) {
    Expr *before = build_take(b, dropped, build_view(b, found, k * wanted, 1, wanted), used, NULL);
    values[k] = sorted;
    values[k].expr = build_take(b, sorted.expr, build_apply(b, OP_SUB, indices[k], before), used, NULL);
  }
  Expr *last_bins = apply_integer(b, OP_AND, build_view(b, found, 2 * wanted, 1, wanted), width - 1);
  *is_nan = apply_integer(b, OP_EQ, last_bins, width - 1);
  return true;
}
