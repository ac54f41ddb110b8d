// Lookups and joins. Both bring the keys to slots, list the right rows by slot, and look there for each left row.
#include "ops/join.h"

#include "ops/order.h"
#include "ops/parts.h"
#include "ops/totals.h"

// Then the left and right terms of each column, which are checked.
static Status open_sides(Operation *o, const KeyColumns *columns, Term (*pairs)[2]) {
  for (int k = 0; k < columns->count; k++) operation_align(o, columns->right[k]);
  o->aligned.rank = 0; // each side has a shape of its own
  for (int k = 0; k < columns->count; k++) {
    operation_align(o, columns->left[k]);
    operation_reads(o, columns->left[k], &pairs[k][LEFT]);
    operation_reads_facts(o, columns->right[k], &pairs[k][RIGHT]);
  }
  TRY(operation_open(o));
  for (int k = 1; k < columns->count; k++) {
    operation_expect_length(o, "a key column of the left side", pairs[k][LEFT], columns->left[0]->length);
    operation_expect_length(o, "a key column of the right side", pairs[k][RIGHT], columns->right[0]->length);
  }
  // A pass over a recipe that no memory holds would take hours.
  if (columns->left[0]->length > 0) operation_expect_room(o, columns->right[0]->length, 1);
  return STATUS_OK;
}

static bool has_work(const Operation *o, const KeyColumns *columns) {
  return !o->builder.status && columns->left[0]->length > 0 && columns->right[0]->length > 0;
}

// ---- The right rows by slot ----

static Indices right_slots(Builder *b, const Matching *m) {
  return (Indices){build_cast(b, m->slots[RIGHT], DTYPE_I64),
                   .used = apply_integer(b, OP_NE, m->slots[RIGHT], m->none)};
}

static Dtype row_type(const Matching *m) { return m->slots[RIGHT]->length < UINT32_MAX ? DTYPE_U32 : DTYPE_U64; }

static Expr *total_right(Operation *o, const Matching *m, Operator op, Expr *values) {
  Indices slots = right_slots(&o->builder, m);
  Total total = {
      op, .values = build_sized(&o->builder, build_cast(&o->builder, values, row_type(m)), m->slots[RIGHT]->length)};
  totals_by_slot(o, &total, 1, &slots, m->extent);
  return total.values;
}

static Expr *for_left(Builder *b, const Matching *m, Expr *by_slot) {
  return build_take(b, by_slot, m->slots[LEFT], NULL, NULL);
}

// For each left row. A slot without rows has the greatest index, which plus one wraps round to 0.
static Expr *first_matches(Operation *o, const Matching *m) {
  Builder *b = &o->builder;
  Expr *firsts = total_right(o, m, OP_MIN, build_index(b, m->slots[RIGHT]->length));
  return apply_integer(b, OP_ADD, for_left(b, m, firsts), 1);
}

static Expr *count_right(Operation *o, const Matching *m) {
  return total_right(o, m, OP_ADD, build_integer(&o->builder, row_type(m), 1));
}

// Keys that sort the right rows by slot, with those that match nothing last.
static Term slots_to_sort(Builder *b, const Matching *m) {
  Indices slots = right_slots(b, m);
  return term_of(build_cast(b, build_slots(b, &slots, m->extent), index_type(m->extent)));
}

// ---- The nearest before or after ----

// Whole ticks, though 1.001 * 1000 is less than 1001 in floats.
static Scalar in_ticks(Scalar seconds, int decimals) {
  double scale = pow(10, decimals), real = scalar_real(seconds);
  if (real * scale >= 0x1.fffp62) return scalar_float(real * scale);
  int64_t whole = seconds.kind == SCALAR_FLOAT ? (int64_t)real : seconds.integer;
  int64_t nanoseconds = llround((real - floor(real)) * 1e9);
  return scalar_integer(whole * (int64_t)scale + nanoseconds / (int64_t)(1e9 / scale));
}

// Whether `later`, which is no less than `earlier`, exceeds it by no more than the limit.
static Expr *is_within(Builder *b, Expr *earlier, Expr *later, Scalar limit) {
  bool is_whole = !dtype_is_float(earlier->type) && !dtype_is_float(later->type);
  Dtype real = earlier->type == DTYPE_F32 && later->type == DTYPE_F32 ? DTYPE_F32 : DTYPE_F64;
  Expr *rough = build_apply(b, OP_SUB, build_cast(b, later, real), build_cast(b, earlier, real));
  // Infinity less itself is NaN.
  if (!is_whole || (limit.kind == SCALAR_FLOAT && limit.real >= 0x1p63))
    return build_not(b, typed_apply(b, OP_GT, term_of(rough), (Term){.scalar = limit}, NULL));
  Expr *exact = build_apply(b, OP_SUB, build_cast(b, later, DTYPE_U64), build_cast(b, earlier, DTYPE_U64));
  Expr *near = apply_integer(b, OP_LE, exact, limit.kind == SCALAR_FLOAT ? (int64_t)limit.real : limit.integer);
  // Only a u64 can be so far from a negative number that their difference wraps.
  if (earlier->type == later->type || later->type != DTYPE_U64) return near;
  return build_both(b, near, apply_real(b, OP_LT, rough, 0x1.8p63));
}

// A date for which the other side's unit has no room stands at that unit's limit, which may be near enough though the
// date is not. So where a left row has `found` that right row, it is measured again as it was given, in seconds.
static Expr *is_beyond(Builder *b, const Term given[2], const Term unified[2], Expr *row, Expr *found, Scalar seconds) {
  if (!given[LEFT].kind.name || !given[RIGHT].kind.name || given[LEFT].kind.decimals == given[RIGHT].kind.decimals)
    return NULL;
  Expr *coarse = given[LEFT].kind.decimals < given[RIGHT].kind.decimals
                     ? unified[LEFT].expr
                     : build_take(b, unified[RIGHT].expr, row, found, NULL);
  Expr *distance =
      build_apply(b, OP_SUB, build_cast(b, date_to_seconds(b, given[LEFT]), DTYPE_F64),
                  build_take(b, build_cast(b, date_to_seconds(b, given[RIGHT]), DTYPE_F64), row, found, NULL));
  return build_both(b, apply_integer(b, OP_EQ, build_apply(b, OP_ABS, coarse, NULL), INT64_MAX),
                    apply_real(b, OP_GT, build_apply(b, OP_ABS, distance, NULL), scalar_real(seconds)));
}

// The right rows are sorted by their slot and their last key, and each left row searches those of its slot.
static Expr *find_nearest(Operation *o, Term (*pairs)[2], int exact, const Term given[2], bool before, Scalar within) {
  Builder *b = &o->builder;
  Term *last = pairs[exact], ordered[2] = {last[LEFT], last[RIGHT]};
  put_gaps_last(b, ordered);
  Matching m = exact ? match_rows(o, (const Term(*)[2])pairs, exact, may_look(o)) : (Matching){0};
  // Text now has its ranks among the labels of both sides.
  if (last[RIGHT].kind.name == KIND_TEXT) last[RIGHT].facts = NULL;
  // A finer unit may have no room for some dates, and so make them equal.
  Term keys[2] = {exact ? slots_to_sort(b, &m) : (Term){0},
                  last[RIGHT].kind.name == KIND_DATE ? given[RIGHT] : last[RIGHT]};
  Expr *order = sort_order(o, keys + !exact, 1 + !!exact, NULL);
  Expr *sorted = operation_gather(o, ordered[RIGHT].expr, order);
  Expr *begin = build_integer(b, DTYPE_I64, 0), *end = build_integer(b, DTYPE_I64, sorted->length), *place;
  if (exact) {
    Expr *starts = build_cast(b, operation_store(o, build_offsets(b, count_right(o, &m))), DTYPE_I64);
    begin = for_left(b, &m, starts);
    end = for_left(b, &m, build_view(b, starts, 1, 1, m.extent));
    place = build_search(b, sorted, ordered[LEFT].expr, before, begin, end);
  } else {
    place = search_sorted(o, sorted, ordered[LEFT].expr, before, 0);
  }
  Expr *found = build_unless(b, build_apply(b, OP_NE, place, before ? begin : end), kinds_missing(b, last[LEFT]));
  if (before) place = apply_integer(b, OP_SUB, place, 1);
  Expr *key = build_take(b, sorted, place, found, NULL), *own = ordered[LEFT].expr;
  if (!before && last[RIGHT].kind.gaps) found = build_both(b, found, apply_integer(b, OP_NE, key, INT64_MAX));
  if (!before && dtype_is_float(key->type)) found = build_both(b, found, build_apply(b, OP_EQ, key, key));
  if (within.kind) {
    Scalar limit = last[RIGHT].kind.name == KIND_DATE ? in_ticks(within, last[RIGHT].kind.decimals) : within;
    found = build_both(b, found, is_within(b, before ? key : own, before ? own : key, limit));
  }
  Expr *row = build_take(b, order, place, found, NULL);
  if (within.kind) found = build_unless(b, found, is_beyond(b, given, last, row, found, within));
  return build_select(b, found, apply_integer(b, OP_ADD, row, 1), build_integer(b, DTYPE_I64, 0));
}

static void check_within(Operation *o, Scalar within, MatchRule rule, const Term last[2]) {
  double limit = scalar_real(within);
  if (rule == MATCH_EXACT) REFUSE(o, "within needs match = \"before\" or \"after\"");
  if (!(limit >= 0)) REFUSE(o, "within must be at least 0, not %g", limit);
  if (last[LEFT].kind.name == KIND_TEXT || last[RIGHT].kind.name == KIND_TEXT)
    REFUSE(o, "within needs numbers or dates in the last column, not text");
}

Status array_lookup(Call *call, const KeyColumns *columns, MatchRule rule, Scalar within, Array **result) {
  Operation o;
  Term pairs[MAX_KEYS][2];
  int last = columns->count - 1;
  operation_start(&o, call, NULL);
  o.shaped = columns->left[0];
  o.length = o.shaped->length;
  TRY(open_sides(&o, columns, pairs));
  if (within.kind) check_within(&o, within, rule, pairs[last]);
  Term given[2] = {pairs[last][LEFT], pairs[last][RIGHT]};
  for (int k = 0; k <= last; k++)
    unify_pair(&o, pairs[k], rule && k == last && given[RIGHT].kind.name == KIND_TEXT ? FOR_ORDERING : FOR_MATCHING);
  Expr *rows = build_integer(&o.builder, DTYPE_I64, 0);
  if (has_work(&o, columns) && rule) {
    rows = find_nearest(&o, pairs, last, given, rule == MATCH_BEFORE, within);
  } else if (has_work(&o, columns)) {
    Matching m = match_rows(&o, (const Term(*)[2])pairs, columns->count, may_look(&o));
    rows = build_cast(&o.builder, first_matches(&o, &m), DTYPE_I64);
  }
  return operation_deliver(&o, &(Term){.expr = rows}, result);
}

// ---- Joins ----

// Where no left row has two matches. The left map starts with every row, and often stays so.
static void pair_once(Operation *o, const Matching *m, bool keeps_left, Expr *maps[2]) {
  Builder *b = &o->builder;
  Expr *rows = operation_store(o, first_matches(o, m)), *found = apply_integer(b, OP_NE, rows, 0);
  int64_t kept = keeps_left ? o->length : (int64_t)operation_total(o, OP_ADD, build_cast(b, found, DTYPE_I64));
  maps[RIGHT] = build_cast(b, rows, DTYPE_I64);
  if (kept < o->length) o->length = select_columns(o, found, maps, 2, kept, true);
}

// Each left row is repeated for its matches, which are adjacent among the right rows in the order of their slots.
static void pair_all(Operation *o, const Matching *m, Expr *counts, bool keeps_left, Expr *maps[2]) {
  Builder *b = &o->builder;
  Expr *matches = build_cast(b, operation_store(o, for_left(b, m, counts)), DTYPE_I64);
  Expr *copies = keeps_left ? apply_integer(b, OP_MAX, matches, 1) : matches;
  double total = scalar_from_bits(DTYPE_F64, operation_total(o, OP_ADD, build_cast(b, copies, DTYPE_F64))).real;
  if (total > (double)MAX_LENGTH) REFUSE(o, "the result would have %.0f rows, which is more than 2^48", total);
  o->length = b->status ? 0 : (int64_t)total;
  operation_expect_room(o, o->length, 2 * sizeof(int64_t));
  if (b->status) return;

  Term keys = slots_to_sort(b, m);
  Expr *rows = apply_integer(b, OP_ADD, sort_order(o, &keys, 1, NULL), 1);
  Expr *firsts = build_cast(b, for_left(b, m, operation_store(o, build_offsets(b, counts))), DTYPE_I64);
  // A row without a match takes the 0 that follows them.
  if (keeps_left) {
    firsts = build_select(b, apply_integer(b, OP_EQ, matches, 0), build_integer(b, DTYPE_I64, rows->length), firsts);
    rows = build_concat(b, rows, build_sized(b, build_integer(b, DTYPE_I64, 0), 1));
  }
  Expr *earlier = build_starts(b, copies);
  Expr *shifts = operation_store(o, build_apply(b, OP_SUB, firsts, earlier));
  Expr *sources = expand_indices(o, copies, o->length);
  Expr *places = build_apply(b, OP_ADD, build_index(b, o->length), build_take(b, shifts, sources, NULL, NULL));
  maps[LEFT] = apply_integer(b, OP_ADD, build_cast(b, sources, DTYPE_I64), 1);
  maps[RIGHT] = operation_gather(o, rows, places);
}

Status array_join(Call *call, const KeyColumns *columns, bool keeps_left, Array *results[2]) {
  Operation o;
  Builder *b = &o.builder;
  Term pairs[MAX_KEYS][2];
  operation_start_columns(&o, call, NULL, 2);
  TRY(open_sides(&o, columns, pairs));
  for (int k = 0; k < columns->count; k++) unify_pair(&o, pairs[k], FOR_MATCHING);
  o.length = keeps_left || has_work(&o, columns) ? columns->left[0]->length : 0;
  operation_expect_room(&o, o.length, keeps_left ? 2 * sizeof(int64_t) : 1);
  Expr *maps[2] = {apply_integer(b, OP_ADD, build_index(b, o.length), 1), build_integer(b, DTYPE_I64, 0)};
  if (has_work(&o, columns)) {
    Matching m = match_rows(&o, (const Term(*)[2])pairs, columns->count, true);
    Expr *counts = count_right(&o, &m);
    if (operation_total(&o, OP_MAX, counts) > 1)
      pair_all(&o, &m, counts, keeps_left, maps);
    else
      pair_once(&o, &m, keeps_left, maps);
  }
  return operation_deliver(&o, (Term[]){term_of(maps[LEFT]), term_of(maps[RIGHT])}, results);
}
