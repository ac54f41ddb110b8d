// The first few of each segment in sorted order. Some candidates are sure to hold them, and only those are sorted.
#include "ops/grouping.h"
#include "ops/order.h"
#include "ops/parts.h"
#include "ops/totals.h"

// Values that are read several times, and in parts, which would blame a fault on the wrong position.
static void prepare_values(Operation *o, Term *values) {
  if (values->expr->costly || operation_can_fault(o, values->expr, values->expr->length))
    values->expr = operation_store(o, values->expr);
}

// ---- By a threshold ----

enum {
  SAMPLE_PARTS = 4,
  SPACING_PER_RESULT = 10,
  LEAST_SPACING = 1024,
  LEAST_SAMPLES = 8, // in a part
};

// Random, and below the bound, which is below 2^63.
static Expr *build_draws(Builder *b, int64_t length, int64_t bound) {
  Expr *index = build_cast(b, build_index(b, length), DTYPE_U64);
  Expr *fraction = apply_bits(b, OP_MUL, index, 0x9E3779B97F4A7C15U);
  return build_cast(b, apply_integer(b, OP_MUL_HIGH, fraction, bound), DTYPE_I64);
}

// Of each part of a sample, the key that comes first and its index. A part has one row of every `spacing`.
static void find_firsts(Operation *o, const KeyCode *code, Expr *values, int64_t spacing,
                        Bits firsts[2 * SAMPLE_PARTS]) {
  Builder *b = &o->builder;
  int64_t samples = values->length / spacing, share = spacing / SAMPLE_PARTS;
  Expr *starts = build_apply(b, OP_ADD, apply_integer(b, OP_MUL, build_index(b, samples), spacing),
                             build_draws(b, samples, share));
  Goal goal;
  goal_start(&goal, SINK_REDUCE, samples, NULL);
  goal.count = 2 * SAMPLE_PARTS;
  for (int k = 0; k < goal.count; k += 2) {
    goal.values[k + 1] = apply_integer(b, OP_ADD, starts, k / 2 * share);
    goal.values[k] = key_encode(b, code, build_take(b, values, goal.values[k + 1], NULL, NULL));
    goal.identities[k] = code->greatest;
    goal.identities[k + 1] = INT64_MAX;
    Expr *keys[2], *rows[2];
    for (int side = 0; side < 2; side++) {
      keys[side] = build_argument(b, code->key_type, side * goal.count + k);
      rows[side] = build_argument(b, DTYPE_I64, side * goal.count + k + 1);
    }
    Expr *leads = build_select(b, build_apply(b, OP_EQ, keys[0], keys[1]), build_apply(b, OP_LT, rows[0], rows[1]),
                               build_apply(b, OP_LT, keys[0], keys[1]));
    goal.combined[k] = build_select(b, leads, keys[0], keys[1]);
    goal.combined[k + 1] = build_select(b, leads, rows[0], rows[1]);
  }
  operation_run(o, &goal, firsts);
}

// Up to the last of those firsts. That leaves about twice `spacing`, and fewer than k once in 10^4 times.
static Expr *pass_sampled_threshold(Operation *o, const KeyCode *code, Expr *values, int64_t spacing) {
  Builder *b = &o->builder;
  Bits firsts[2 * SAMPLE_PARTS] = {0}, *last = firsts, bits = 0;
  find_firsts(o, code, values, spacing, firsts);
  for (Bits *first = firsts; first < firsts + (ptrdiff_t)2 * SAMPLE_PARTS; first += 2)
    if (first[0] > last[0] || (first[0] == last[0] && first[1] > last[1])) last = first;
  Expr *early = build_below(b, values->length, (int64_t)last[1] + 1);
  if (code->lossy && last[0] == key_order(code).nan)
    return build_either(b, early, build_not(b, build_apply(b, OP_ISNAN, values, NULL)));
  // Values compare in fewer steps than their keys take to make.
  Expr *threshold = build_constant(b, code->key_type, last[0]);
  if (code->lowered)
    values = key_encode(b, code, values);
  else if (evaluate_constant(key_decode(b, code, threshold), &bits))
    threshold = build_constant(b, values->type, bits);
  return build_either(b, build_apply(b, code->descending ? OP_GT : OP_LT, values, threshold),
                      build_both(b, early, build_apply(b, OP_EQ, values, threshold)));
}

// Each segment is dealt into k parts, and its threshold is the last of their firsts. That leaves about k log k.
static Expr *pass_own_thresholds(Operation *o, Expr *keys, KeyWord segments, int64_t k) {
  Builder *b = &o->builder;
  int64_t count = (int64_t)segments.greatest + 1;
  Expr *ids = build_cast(b, segments.expr, DTYPE_I64);
  Indices parts = {.index = build_apply(b, OP_ADD, apply_integer(b, OP_MUL, ids, k), build_draws(b, keys->length, k))};
  Total firsts = {OP_MIN, .values = keys};
  totals_by_slot(o, &firsts, 1, &parts, count * k);
  Total lasts = {OP_MAX, .values = firsts.values};
  totals_by_slot(o, &lasts, 1, &(Indices){.index = apply_integer(b, OP_IDIV, build_index(b, count * k), k)}, count);
  return build_apply(b, OP_LE, keys, build_take(b, lasts.values, ids, NULL, NULL));
}

// Their indices, or NULL if all rows are to be sorted.
static Expr *find_candidates(Operation *o, KeyWord segments, Term *values, bool descending, int64_t k) {
  Builder *b = &o->builder;
  int64_t length = values->expr->length;
  int64_t spacing = k * SPACING_PER_RESULT > LEAST_SPACING ? k * SPACING_PER_RESULT : LEAST_SPACING;
  int64_t least = segments.greatest ? 2 * k * (length_bits(k) + 1) : LEAST_SAMPLES * spacing;
  if (b->status || length / ((int64_t)segments.greatest + 1) < least || sort_is_short(o, length, 0)) return NULL;
  KeyCode code = key_code_of_type(o, values, descending);
  prepare_values(o, values);
  Expr *mask = segments.greatest ? pass_own_thresholds(o, key_encode(b, &code, values->expr), segments, k)
                                 : pass_sampled_threshold(o, &code, values->expr, spacing);
  Expr *rows = build_cast(b, build_index(b, length), count_type(length - 1));
  return select_columns(o, mask, &rows, 1, length, false) >= k ? rows : NULL;
}

// `results` is their number, or ANY_LENGTH, which means a wait in any case.
static Expr *top_of_segments(Operation *o, KeyWord segments, Term *all, bool descending, int64_t k, int64_t results) {
  Builder *b = &o->builder;
  Expr *rows = results == ANY_LENGTH || may_look(o) ? find_candidates(o, segments, all, descending, k) : NULL;
  Term values = *all;
  if (rows) values = (Term){build_take(b, values.expr, rows, NULL, NULL), .kind = values.kind};
  if (rows && segments.greatest) {
    values.expr = operation_store(o, values.expr);
    segments.expr = operation_gather(o, segments.expr, rows);
  }
  Expr *order = sort_rows(o, (SortScope){.ids = segments}, &values, &descending, 1, NULL);
  if (segments.greatest) {
    int64_t length = order->length;
    Expr *ids = operation_gather(o, segments.expr, order);
    Expr *early =
        build_either(b, build_below(b, length, k), build_apply(b, OP_NE, ids, build_view(b, ids, -k, 1, length)));
    select_columns(o, early, &order, 1, results == ANY_LENGTH ? length : results, results != ANY_LENGTH);
  } else {
    order = build_view(b, order, 0, 1, k);
  }
  return rows ? build_cast(b, build_take(b, rows, order, NULL, NULL), DTYPE_I64) : order;
}

// ---- Of lines, with no wait. A line is cut into pieces, and its first k elements lie in the k pieces whose own firsts
// come first, or in what is left over. ----

enum {
  LEAST_PIECE = 8,
  LEAST_LENGTH_PER_PROCESSOR = 1 << 14, // for the launches to be worth it
};

// The first `width` of each of some lines.
static Expr *build_fronts(Builder *b, Expr *x, int64_t lines, int64_t width) {
  return build_strided(b, x, 0, 2, (int64_t[]){lines, width}, (int64_t[]){x->length / lines, 1});
}

// In the order of their positions, so that ties stay as they are.
static Expr *find_in_pieces(Operation *o, Expr *keys, int64_t width, int64_t piece, int64_t k) {
  Builder *b = &o->builder;
  int64_t lines = keys->length / width, pieces = width / piece, each = k * piece + width % piece;
  Term firsts = term_of(reduce_lines(o, OP_MIN, build_fronts(b, keys, lines, pieces * piece), piece));
  if (b->status) return builder_fail(b, b->status);
  Expr *chosen = find_top(o, (SortScope){.width = pieces}, &firsts, false, k, ANY_LENGTH);
  Term own =
      term_of(build_cast(b, build_remainder(b, chosen, build_quotient(b, chosen, pieces), pieces), index_type(pieces)));
  if (b->status) return builder_fail(b, b->status);
  sort_values(o, (SortScope){.width = k}, &own, false);

  Expr *index = build_index(b, lines * each), *line = build_quotient(b, index, each);
  Expr *place = build_remainder(b, index, line, each), *turn = build_quotient(b, place, piece);
  Expr *is_chosen = apply_integer(b, OP_LT, turn, k);
  Expr *which =
      build_take(b, own.expr, build_apply(b, OP_ADD, apply_integer(b, OP_MUL, line, k), turn), is_chosen, NULL);
  which = build_select(b, is_chosen, build_cast(b, which, DTYPE_I64), build_integer(b, DTYPE_I64, pieces));
  Expr *start = build_apply(b, OP_ADD, apply_integer(b, OP_MUL, line, width), apply_integer(b, OP_MUL, which, piece));
  return build_apply(b, OP_ADD, start, build_remainder(b, place, turn, piece));
}

// Of whole lines. The pieces are about as many as the candidates.
static Expr *top_of_lines(Operation *o, int64_t width, Term *all, bool descending, int64_t k) {
  Builder *b = &o->builder;
  int64_t length = all->expr->length, lines = length / width, piece = INT64_C(1) << length_bits(width / k) / 2;
  Term values = *all;
  Expr *rows = NULL;
  if (piece >= LEAST_PIECE && length / o->device->processors >= LEAST_LENGTH_PER_PROCESSOR) {
    KeyCode code = key_code_of_type(o, all, descending);
    prepare_values(o, all);
    rows = find_in_pieces(o, key_encode(b, &code, all->expr), width, piece, k);
    values = (Term){build_take(b, all->expr, rows, NULL, NULL), .kind = all->kind};
  }
  if (b->status) return builder_fail(b, b->status);
  SortScope scope = {.width = values.expr->length / lines};
  Expr *order = build_fronts(b, sort_rows(o, scope, &values, &descending, 1, NULL), lines, k);
  return rows ? build_take(b, rows, order, NULL, NULL) : order;
}

Expr *find_top(Operation *o, SortScope scope, Term *values, bool descending, int64_t k, int64_t results) {
  Builder *b = &o->builder;
  int64_t length = values->expr->length, width = scope.width;
  if (b->status || k == 0 || length == 0) return build_index(b, 0);
  if (!width && !scope.ids.greatest && !may_look(o)) width = length;
  if (!width) return top_of_segments(o, scope.ids, values, descending, k, results);
  int64_t lines = length / width, rest = length % width;
  k = lesser(k, width);
  if (!rest) return top_of_lines(o, width, values, descending, k);
  KeyWord ids = ids_as_word(b, build_quotient(b, build_index(b, length), width), lines + 1);
  return top_of_segments(o, ids, values, descending, k, lines * k + lesser(rest, k));
}
