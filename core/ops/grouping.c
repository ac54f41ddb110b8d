// Keys become slots, values are totalled by slot, and the slots that turn out to be used are put in key order.
#include "ops/grouping.h"

#include "memory/pool.h"
#include "ops/exact_sum.h"
#include "ops/hashing.h"
#include "ops/order.h"
#include "ops/parts.h"

// ---- Slots ----

enum {
  FEW_SLOTS = 1 << 12,    // cost next to nothing, however few are used
  LEAST_HASHED = 1 << 12, // fewer elements take fewer launches to sort
  // Hashing pays if it leaves this many elements for each slot, and where there is a choice, this many times fewer
  // slots.
  HASHING_GAIN = 16,
  MOST_SLOTS_PER_ELEMENT = 2,
  ROOM_PER_SLOT = 64, // without which a sort takes less memory
};

// A short call's time is that of its launches and waits. So the pass that finds the range of its one key also counts
// the groups, if that range has no more values than a word has bits, and finds the scale of a sum.
static KeyWord survey_short(Segmentation *s) {
  Operation *o = s->o;
  Builder *b = &o->builder;
  Term *key = &s->terms[0], *summed = s->slots.summed;
  bool measures = summed && !summed->expr->costly && !facts_know(summed->facts, FACT_SCALE);
  Expr *bit = apply_integer(b, OP_AND, build_cast(b, key->expr, DTYPE_U64), 63);
  Riders riders = {1 + (measures ? SCALE_MEASURES : 0),
                   {OP_OR},
                   .columns = {build_apply(b, OP_SHL, build_integer(b, DTYPE_U64, 1), bit)}};
  if (measures) exact_sum_measure(b, summed->expr, riders.ops + 1, riders.columns + 1);
  if (!key->facts) key->facts = operation_new_facts(o);
  KeyCode code = key_code(o, key, false, true, &riders);
  if (!b->status && code.greatest << code.shift < 64)
    facts_note(key->facts, FACT_DISTINCT, __builtin_popcountll(riders.found[0]));
  if (!b->status && measures) exact_sum_note_scale(summed->facts, riders.found + 1);
  return (KeyWord){key_encode(b, &code, key->expr), code.greatest, code.varying};
}

// The range of bytes and of text is known without a look, but the codes of text are in no order.
static KeyWord slots_of_key(Segmentation *s, Term key) {
  Builder *b = &s->o->builder;
  if (key.kind.name == KIND_TEXT && !text_is_sparse(key.kind, s->length)) {
    s->slots.rise = false;
    int64_t last = key.kind.labels.count - 1;
    Expr *codes = apply_integer(b, OP_SUB, build_cast(b, key.expr, DTYPE_U32), 1);
    // An element that faults has no code, and its pass goes on.
    return (KeyWord){apply_integer(b, OP_MIN, codes, last), .greatest = (Bits)last};
  }
  if (s->given->count == 1 && (key.expr->type == DTYPE_BOOL || key.expr->type == DTYPE_U8))
    return (KeyWord){build_cast(b, key.expr, DTYPE_U8), .greatest = dtype_highest(key.expr->type)};
  bool is_short = s->given->count == 1 && s->length < table_long_length(s->o) && !key.kind.name &&
                  dtype_is_integer(key.expr->type) && !key_code_is_known(&key, false);
  return is_short ? survey_short(s) : key_word(s->o, key);
}

static bool recall_count(const Segmentation *s, int64_t *count) {
  return s->given->count == 1 && facts_recall(s->terms[0].facts, FACT_DISTINCT, count);
}

// Narrows a word to the slots of a hash table, unless it has more than `most` different values. If it is the
// whole of the keys, that counts the groups.
static bool hash_word(Segmentation *s, KeyWord *word, int64_t most, bool is_whole) {
  int64_t known;
  if (s->length < LEAST_HASHED || word->greatest < FEW_SLOTS || (recall_count(s, &known) && known > most)) return false;
  // One key of integers is hashed where it lies, while its word would have to be stored.
  Expr *key = s->terms[0].expr;
  HashedKeys hashed = hash_slots(s->o, s->given->count == 1 && dtype_is_integer(key->type) ? key : word->expr, most);
  if (!hashed.slots || s->o->builder.status) return false;
  *word = (KeyWord){hashed.slots, .greatest = (Bits)hashed.table->length - 1};
  s->count = is_whole ? hashed.count : ANY_LENGTH;
  s->slots.rise = false;
  s->slots.hashed = true;
  return true;
}

// Only keys of a small range need no memory for each element. A look at a recipe that no memory holds could take hours,
// but a sample may already show that the range is too large. A sample of a scan must lie at its start.
static void expect_small_range(Segmentation *s) {
  for (int k = 0; k < s->given->count; k++) {
    Expr *key = s->terms[k].expr;
    int64_t step = key->costly ? 1 : (s->length / FEW_SLOTS - 1) | 1;
    Term sample = {build_view(&s->o->builder, key, 0, step, FEW_SLOTS), .kind = s->terms[k].kind};
    if (key_word(s->o, sample).greatest > UINT32_MAX) operation_expect_room(s->o, s->length, 2);
  }
}

static void find_slots(Segmentation *s) {
  Builder *b = &s->o->builder;
  int64_t most = s->length / HASHING_GAIN;
  KeyWord word = {0};
  s->slots.rise = true;
  if (s->length > UINT32_MAX) expect_small_range(s);
  for (int k = 0; k < s->given->count; k++) {
    KeyWord key = slots_of_key(s, s->terms[k]);
    while (!key_word_append(b, &word, key))
      if (!hash_word(s, word.greatest > key.greatest ? &word : &key, most, false)) return;
  }
  bool fits = word.greatest < FEW_SLOTS || (word.greatest / MOST_SLOTS_PER_ELEMENT < (Bits)s->length &&
                                            word.greatest < pool_room(pool_of(s->o->device)) / ROOM_PER_SLOT);
  if (fits) most = (int64_t)word.greatest / HASHING_GAIN;
  bool is_small = fits && (s->slots.for_sorting || most * HASHING_GAIN <= s->length / HASHING_GAIN);
  if (!is_small && !hash_word(s, &word, most, true) && !fits) return;
  s->slots.of_elements = word.expr;
  s->slots.extent = (int64_t)word.greatest + 1;
  if (recall_count(s, &s->count)) s->slots.has_groups = s->slots.rise && s->count == s->slots.extent;
}

const Slots *segments_slots(Segmentation *s) {
  if (!s->slots.tried && !s->o->builder.status) {
    if (s->given->groups)
      groups_give_slots(s->given->groups, s);
    else if (s->length > 0)
      find_slots(s);
  }
  s->slots.tried = true;
  return s->slots.of_elements && !s->o->builder.status ? &s->slots : NULL;
}

KeyWord ids_as_word(Builder *b, Expr *ids, int64_t count) {
  Bits greatest = count > 1 ? (Bits)count - 1 : 0;
  Dtype type = dtype_unsigned(index_type((int64_t)greatest));
  return (KeyWord){build_cast(b, ids, type), greatest, UINT64_MAX >> __builtin_clzll(greatest | 1)};
}

// ---- Totals ----

static Expr *build_indices(Segmentation *s) {
  Builder *b = &s->o->builder;
  if (!s->slots.indices) s->slots.indices = build_cast(b, build_index(b, s->length), count_type(s->length + 1));
  return s->slots.indices;
}

static bool is_count(Total total) {
  Bits value;
  return total.op == OP_ADD && !total.start && total.values->type == DTYPE_I64 &&
         evaluate_constant(total.values, &value) && value == 1;
}

// Finds the groups from each slot's count or, if the slots are in no order, its first index.
static void find_groups(Segmentation *s, Expr *witness) {
  Operation *o = s->o;
  Builder *b = &o->builder;
  Slots *slots = &s->slots;
  Expr *used = apply_integer(b, slots->rise ? OP_GT : OP_LT, witness, slots->rise ? 0 : s->length);
  Expr *kept[2] = {build_cast(b, build_index(b, slots->extent), index_type(slots->extent - 1)), witness};
  bool is_counted = s->count != ANY_LENGTH;
  s->count = select_columns(o, used, kept, slots->rise ? 1 : 2, is_counted ? s->count : slots->extent, is_counted);
  slots->has_groups = true;
  if (b->status) return;
  if (s->given->count == 1) facts_note(s->terms[0].facts, FACT_DISTINCT, s->count);
  if (slots->rise) {
    slots->of_groups = s->count < slots->extent ? kept[0] : NULL;
    return;
  }
  Term keys[MAX_KEYS];
  for (int k = 0; k < s->given->count; k++)
    keys[k] = (Term){operation_gather(o, s->terms[k].expr, kept[1]), .kind = s->terms[k].kind};
  Expr *order = sort_order(o, keys, s->given->count, NULL);
  slots->of_groups = operation_gather(o, kept[0], order);
}

static void totals_of_sorted(Segmentation *s, Total *totals, int count, Expr *mask) {
  Operation *o = s->o;
  segments_find(s);
  Expr *ids = operation_store(o, segments_ranks(s));
  if (s->count == ANY_LENGTH) s->count = s->length ? (int64_t)operation_element(o, ids, s->length - 1) + 1 : 0;
  Indices slots = {build_cast(&o->builder, ids, DTYPE_I64), segments_arrange(s, mask), .facts = operation_new_facts(o)};
  facts_note(slots.facts, FACT_MOVES, MOVES_UP | MOVES_NOWHERE);
  for (int k = 0; k < count; k++) {
    Expr *values = segments_arrange(s, totals[k].values);
    totals[k].values = values == totals[k].values ? values : operation_store(o, values);
  }
  if (!o->builder.status) totals_by_slot(o, totals, count, &slots, s->count);
}

void totals_by_key(Segmentation *s, Total *totals, int count, Expr *mask) {
  Builder *b = &s->o->builder;
  Slots *slots = &s->slots;
  if (!segments_slots(s)) {
    totals_of_sorted(s, totals, count, mask);
    return;
  }
  // A group of which nothing counts is still a group.
  if (mask && !slots->has_groups) totals_by_key(s, NULL, 0, NULL);
  Total work[MAX_COLUMNS + 1];
  int places[MAX_COLUMNS], width = 0, witness = -1;
  for (int k = 0; k < count; k++) {
    places[k] = slots->sizes && !mask && is_count(totals[k]) ? -1 : width;
    if (places[k] >= 0) work[width++] = totals[k];
    if (slots->rise ? is_count(totals[k]) : totals[k].op == OP_MIN && totals[k].values == slots->indices)
      witness = places[k];
  }
  if (!slots->has_groups && witness < 0)
    work[witness = width++] = slots->rise ? total_count(b) : (Total){OP_MIN, .values = build_indices(s)};
  Indices indices = {build_cast(b, slots->of_elements, DTYPE_I64), .used = mask};
  if (width && !b->status) totals_by_slot(s->o, work, width, &indices, slots->extent);
  if (!slots->has_groups && !b->status) find_groups(s, work[witness].values);
  for (int k = 0; k < count; k++)
    totals[k].values = places[k] < 0      ? slots->sizes
                       : slots->of_groups ? build_take(b, work[places[k]].values, slots->of_groups, NULL, NULL)
                                          : work[places[k]].values;
}

Expr *firsts_by_key(Segmentation *s, Expr **sizes) {
  Builder *b = &s->o->builder;
  Total totals[2] = {{OP_MIN, .values = build_indices(s)}, total_count(b)};
  if (segments_slots(s)) {
    totals_by_key(s, totals, sizes ? 2 : 1, NULL);
  } else {
    segments_find(s);
    totals[0].values = segments_bounds(s, &totals[1].values);
    if (s->order) totals[0].values = build_take(b, s->order, totals[0].values, NULL, NULL);
    totals[0].values = build_cast(b, totals[0].values, build_indices(s)->type);
  }
  if (sizes) *sizes = totals[1].values;
  return operation_store(s->o, totals[0].values);
}

// ---- Folds ----

// A gap is the least of dates, but wins a maximum, as it does if all wrap round by one.
static Expr *lower_gaps(const Fold *f, int k, Expr *x, int by) {
  return f->op == OP_MAX && f->kinds[k].gaps ? apply_integer(&f->o->builder, OP_SUB, x, by) : x;
}

// The first or the last element is the one with the least or the greatest index.
static void take_ends(Fold *f, Segmentation *s, Row *row, Expr *mask) {
  Builder *b = &f->o->builder;
  Total ends[2] = {{f->op == OP_FIRST ? OP_MIN : OP_MAX, .values = build_indices(s)}, total_count(b)};
  totals_by_key(s, ends, mask ? 2 : 1, mask);
  Expr *present = mask ? apply_integer(b, OP_GT, ends[1].values, 0) : NULL;
  for (int k = 0; k < f->columns; k++)
    row->at[k] = build_take(b, build_sized(b, row->at[k], s->length), ends[0].values, present, NULL);
  if (f->flagged) row->at[f->columns] = present;
}

// First the extremes, and then the least of the positions that hold them.
static void find_extremes(Fold *f, Segmentation *s, Row *row, Expr *mask) {
  Builder *b = &f->o->builder;
  Total best = {f->op, .values = lower_gaps(f, 0, row->at[0], 1)};
  totals_by_key(s, &best, 1, mask);
  Expr *extremes = operation_store(f->o, lower_gaps(f, 0, best.values, -1));
  Total first = {OP_MIN, .values = row->at[1]};
  totals_by_key(s, &first, 1, build_both(b, mask, build_apply(b, OP_EQ, row->at[0], segments_spread(s, extremes))));
  *row = (Row){{extremes, first.values}};
}

bool fold_by_key(Fold *f, Segmentation *s, Row *row, Expr *mask, Row start, Facts *facts) {
  Builder *b = &f->o->builder;
  bool is_exact = false;
  for (int k = 0; k < f->columns; k++) is_exact = is_exact || is_float_sum(f->op, f->types[k]);
  bool commutes = f->method == FOLD_EXTREME || (f->method == FOLD_OPERATOR && !f->serial && !fold_count_products(f));
  if (!commutes || s->length == 0 || !(segments_slots(s) || is_exact)) return false;
  if (f->method == FOLD_EXTREME) {
    find_extremes(f, s, row, mask);
  } else if (!fold_has_identity(f)) {
    take_ends(f, s, row, mask);
  } else {
    Total totals[MAX_COLUMNS];
    for (int k = 0; k < f->columns; k++)
      totals[k] = (Total){f->op, lower_gaps(f, k, row->at[k], 1), k ? NULL : facts, start.at[k]};
    if (f->flagged) totals[f->columns] = total_count(b);
    totals_by_key(s, totals, fold_width(f), mask);
    for (int k = 0; k < f->columns; k++) row->at[k] = lower_gaps(f, k, totals[k].values, -1);
    if (f->flagged) row->at[f->columns] = apply_integer(b, OP_GT, totals[f->columns].values, 0);
  }
  return true;
}
