// Sorting as a step of an operation: keys become as few digits as they can, and a back end sorts by those.
#include <assert.h>
#include <math.h>

#include "ops/grouping.h"
#include "ops/order.h"
#include "ops/parts.h"

// ---- One key, and a payload ----

// What one radix sort takes and gives.
typedef struct {
  Expr *keys; // afterwards sorted, if they are kept
  Bits varying;
  KeyOrder order;
  bool keeps_keys;
  Dtype payload_type; // DTYPE_NONE if there are none
  Expr *payloads;     // NULL for the indices; afterwards in the keys' order
  bool inverts;       // the payloads become each element's place
  int64_t width;      // of the lines, or 0
  bool restarts;      // the indices count from 1 in each
} Radix;

static const Sorter *sorter_of(const Evaluator *evaluator) { return evaluator_backend(evaluator)->sorter; }

static int64_t row_width(int64_t length, int64_t width) { return width && width < length ? width : length; }

bool sort_is_short(const Operation *o, int64_t length, int64_t width) {
  return sorter_of(&o->evaluator)->is_short(o->device, length, row_width(length, width));
}

static Status take_step(Evaluator *evaluator, const Sort *sort, bool spoils) {
  Region regions[] = {sort->keys, sort->payloads, sort->moved_keys, sort->moved_payloads, sort->scratch};
  Touched read = {regions, spoils ? 0 : 2}, written = {regions + read.count, 5 - read.count};
  TRY(work_begin(evaluator, read, written));
  return work_end(evaluator, read, written, sorter_of(evaluator)->take_step(evaluator->stream, sort));
}

// Leaves the results as the sort's keys and payloads. What one step reads goes back to the pool, for the next.
static Status take_steps(Evaluator *evaluator, const Radix *r, Sort *sort) {
  int64_t length = sort->length;
  SortPlan plan = sorter_of(evaluator)->plan(stream_device(evaluator->stream), sort);
  TRY(packed_fill(evaluator, r->keys, length, &sort->keys));
  if (r->payloads) TRY(packed_fill(evaluator, r->payloads, length, &sort->payloads));
  if (plan.scratch_bytes) TRY(packed_create(evaluator, DTYPE_U8, (int64_t)plan.scratch_bytes, &sort->scratch));
  for (; sort->step < plan.steps; sort->step++) {
    bool is_last = sort->step == plan.steps - 1, moves_keys = !is_last || plan.spoils || r->keeps_keys;
    sort->moved_keys = sort->moved_payloads = (Region){0};
    Status status = moves_keys ? packed_create(evaluator, r->keys->type, length, &sort->moved_keys) : STATUS_OK;
    if (!status && r->payload_type) status = packed_create(evaluator, r->payload_type, length, &sort->moved_payloads);
    if (!status) status = take_step(evaluator, sort, is_last && plan.spoils);
    packed_drop(&sort->keys);
    packed_drop(&sort->payloads);
    sort->keys = sort->moved_keys;
    sort->payloads = sort->moved_payloads;
    TRY(status);
  }
  return STATUS_OK;
}

static void radix_sort(Operation *o, Radix *r) {
  Builder *b = &o->builder;
  int64_t length = r->keys->length;
  Sort sort = {length,     row_width(length, r->width), r->order,
               r->varying, .inverts = r->inverts,       .restarts = r->restarts};
  sort.keys.type = r->keys->type;
  sort.moved_payloads.type = r->payload_type;
  if (!b->status) b->status = take_steps(&o->evaluator, r, &sort);
  if (r->keeps_keys) r->keys = build_packed(b, &sort.keys);
  if (r->payload_type) r->payloads = build_packed(b, &sort.payloads);
  packed_drop(&sort.keys);
  packed_drop(&sort.payloads);
  packed_drop(&sort.scratch);
}

enum { LEAST_ROWS_PER_PROCESSOR = 1 << 15 }; // fewer take less time than a wait

typedef enum { KEY_ALONE, KEY_AMONG_OTHERS, KEY_KEPT } KeyUse;

// A survey narrows integers, lets keys share a word, and shows whether floats can do without a payload of their bits.
static bool is_worth_survey(const Operation *o, const Expr *values, int64_t width, KeyUse use) {
  if (values->length == 0) return true;
  bool is_short = sort_is_short(o, values->length, width);
  if (row_width(values->length, width) == values->length) return !is_short;
  if (values->length / o->device->processors < LEAST_ROWS_PER_PROCESSOR) return false;
  if (use == KEY_AMONG_OTHERS) return true;
  return dtype_is_float(values->type) ? use == KEY_KEPT && !is_short : dtype_size(values->type) > (is_short ? 4 : 2);
}

static KeyCode choose_code(Operation *o, Term *values, int64_t width, bool descending, KeyUse use) {
  bool surveys = is_worth_survey(o, values->expr, width, use) &&
                 (values->expr->length == 0 || may_look(o) || key_code_is_known(values, descending));
  return surveys ? key_code(o, values, descending, use == KEY_AMONG_OTHERS, NULL)
                 : key_code_of_type(o, values, descending);
}

// Values are sorted as they lie, unless their keys are narrower or have fewer digits.
static bool needs_encoding(const KeyCode *code) {
  return code->lowered || dtype_size(code->key_type) < dtype_size(code->value_type) ||
         count_digits(code->varying) < count_digits(code->differing);
}

static Radix radix_of(Builder *b, const KeyCode *code, Expr *values) {
  if (needs_encoding(code)) return (Radix){key_encode(b, code, values), .varying = code->varying};
  return (Radix){values, code->differing, .order = key_order(code)};
}

// ---- Orders ----

// Only a gather from memory that is stored can be binned.
static Expr *gather_keys(Operation *o, Expr *keys, Expr *order) {
  const Expr *before = o->builder.last;
  keys = operation_gather(o, operation_store(o, keys), order);
  builder_trim(&o->builder, before, &keys, 1);
  return keys;
}

Expr *build_changes(Builder *b, Expr *sorted) {
  Expr *before = build_view(b, sorted, -1, 1, sorted->length), *differs = build_apply(b, OP_NE, sorted, before);
  return dtype_is_float(sorted->type) ? build_unless(b, differs, build_apply(b, OP_ISNAN, before, NULL)) : differs;
}

static Expr *store_heads(Operation *o, Expr *sorted) {
  Builder *b = &o->builder;
  return operation_store(o, build_either(b, build_below(b, sorted->length, 1), build_changes(b, sorted)));
}

Expr *sort_places(Operation *o, KeyWord word, Expr **heads) {
  Builder *b = &o->builder;
  int64_t length = word.expr->length;
  assert(word.greatest <= UINT8_MAX);
  if (b->status || length == 0) return build_cast(b, sort_word(o, word, length, heads), DTYPE_U32);
  Radix r = {build_cast(b, word.expr, DTYPE_U8), UINT8_MAX, .keeps_keys = heads, count_type(length - 1),
             .inverts = true};
  radix_sort(o, &r);
  if (heads) *heads = store_heads(o, r.keys);
  return r.payloads;
}

// By the least key first, whose order then rides along as the payload of the next. There is at least one. Gives the
// order, and the heads if asked, in new memory.
static Expr *order_in_turn(Operation *o, const Radix *keys, int count, int64_t width, Expr **heads) {
  Builder *b = &o->builder;
  int64_t length = keys[0].keys->length;
  const Expr *before = b->last;
  Expr *order = NULL, *flags = NULL;
  assert(count >= 1);
  for (int k = count - 1; k >= 0; k--) {
    Radix r = {order ? gather_keys(o, keys[k].keys, order) : keys[k].keys,
               keys[k].varying,
               keys[k].order,
               heads && k == 0,
               count_type(length - 1),
               .payloads = order,
               .width = width};
    radix_sort(o, &r);
    order = r.payloads;
    if (heads && k == 0) flags = store_heads(o, r.keys);
    builder_trim(b, before, (Expr *[]){order, flags}, 2);
  }
  for (int k = 1; heads && k < count; k++) {
    flags = operation_store(o, build_either(b, flags, build_changes(b, gather_keys(o, keys[k].keys, order))));
    builder_trim(b, before, (Expr *[]){order, flags}, 2);
  }
  if (heads) *heads = flags;
  return order;
}

// ---- Long keys, whose leading bits often leave only a few rows tied ----

enum {
  LEADING_BITS = 32,
  LEAST_DIGITS = 6,
  SAMPLES_PER_ROOT = 16,
  ROWS_PER_TIE = 8, // at the least
};

// Among s random rows of n, the pairs that are tied come to s * s / 2n times the share of the rows that are.
static bool seems_rarely_tied(Operation *o, Expr *keys) {
  Builder *b = &o->builder;
  int64_t samples = SAMPLES_PER_ROOT * (int64_t)sqrt((double)keys->length);
  Expr *random = apply_integer(b, OP_PHILOX, build_cast(b, build_index(b, samples), DTYPE_U64), 0);
  Expr *rows = operation_store(o, build_cast(b, apply_integer(b, OP_MUL_HIGH, random, keys->length), DTYPE_U32));
  Radix r = {build_take(b, keys, rows, NULL, NULL), UINT32_MAX, .keeps_keys = true, DTYPE_U32, .payloads = rows};
  radix_sort(o, &r);
  Expr *tied = build_both(b, build_not(b, build_changes(b, r.keys)), build_changes(b, r.payloads));
  Bits pairs = operation_total(o, OP_ADD, build_cast(b, tied, DTYPE_U32));
  return !b->status && pairs <= SAMPLES_PER_ROOT * SAMPLES_PER_ROOT / 2 / ROWS_PER_TIE;
}

// In memory that only this sort has seen.
static void replace_at(Operation *o, Expr *stored, Expr *places, Expr *values) {
  Goal goal;
  goal_scatter(&goal, OP_LAST, values, build_cast(&o->builder, places, DTYPE_I64), NULL);
  goal.outputs[0] = stored->load.region;
  operation_run(o, &goal, NULL);
}

// Sorts all rows by the leading bits, and those that are then tied by their whole keys.
static Expr *order_by_leading_bits(Operation *o, Expr *leading, const Radix *keys, int count, Expr **heads) {
  Builder *b = &o->builder;
  int64_t length = leading->length;
  Expr *flags, *order = order_in_turn(o, &(Radix){leading, .varying = UINT32_MAX}, 1, 0, &flags);
  Expr *tied = build_not(b, build_both(b, flags, build_next(b, flags, true)));
  Expr *places = build_cast(b, build_index(b, length), DTYPE_U32);
  int64_t ties = select_columns(o, tied, &places, 1, length, false);
  if (heads) *heads = flags;
  if (b->status || !ties) return order;
  Expr *rows = operation_gather(o, order, places), *own_flags;
  Radix own[MAX_KEYS + 1];
  for (int k = 0; k < count; k++) {
    own[k] = keys[k];
    own[k].keys = operation_gather(o, keys[k].keys, rows);
  }
  replace_at(o, order, places,
             build_take(b, rows, order_in_turn(o, own, count, 0, heads ? &own_flags : NULL), NULL, NULL));
  if (heads) replace_at(o, flags, places, own_flags);
  return order;
}

// `major` is the first key as a word.
static Expr *order_by_keys(Operation *o, KeyWord major, const Radix *keys, int count, int64_t width, Expr **heads) {
  Builder *b = &o->builder;
  int64_t length = keys[0].keys->length;
  int digits = 0, shift = 64 - __builtin_clzll(major.varying) - LEADING_BITS;
  for (int k = 0; k < count; k++) digits += count_digits(keys[k].varying);
  Expr *order = NULL, *flags = NULL;
  if (digits >= LEAST_DIGITS && length / o->device->processors >= LEAST_ROWS_PER_PROCESSOR && length <= UINT32_MAX &&
      row_width(length, width) == length && may_look(o)) {
    const Expr *before = b->last;
    Expr *leading = build_cast(b, shift > 0 ? apply_integer(b, OP_SHR, major.expr, shift) : major.expr, DTYPE_U32);
    if (seems_rarely_tied(o, leading)) order = order_by_leading_bits(o, leading, keys, count, heads ? &flags : NULL);
    builder_trim(b, before, (Expr *[]){order, flags}, 2);
  }
  if (order && heads) *heads = flags;
  return build_cast(b, order ? order : order_in_turn(o, keys, count, width, heads), DTYPE_I64);
}

static Expr *order_by_words(Operation *o, const KeyWord *words, int count, int64_t length, int64_t width,
                            Expr **heads) {
  Builder *b = &o->builder;
  Radix keys[MAX_KEYS + 1];
  for (int k = 0; k < count; k++) keys[k] = (Radix){words[k].expr, .varying = words[k].varying};
  if (count && length > 0 && !b->status) return order_by_keys(o, words[0], keys, count, width, heads);
  if (heads) *heads = build_below(b, length, 1);
  return build_index(b, length);
}

Expr *sort_word(Operation *o, KeyWord word, int64_t length, Expr **heads) {
  return order_by_words(o, &word, word.greatest > 0, length, 0, heads);
}

Expr *sort_rows(Operation *o, SortScope scope, const Term *keys, const bool *descending, int count, Expr **heads) {
  Builder *b = &o->builder;
  int64_t length = keys[0].expr->length;
  KeyWord words[MAX_KEYS + 1] = {scope.ids};
  int used = scope.ids.greatest != 0;
  bool is_alone = used + count == 1;
  operation_expect_room(o, length, LEAST_ORDER_BYTES);
  for (int k = 0; k < count && scope.width != 1; k++) {
    Term values = keys[k];
    KeyCode code = choose_code(o, &values, scope.width, descending[k], is_alone ? KEY_ALONE : KEY_AMONG_OTHERS);
    KeyWord word = {key_encode(b, &code, values.expr), code.greatest, code.varying};
    if (is_alone && code.varying && !b->status)
      return order_by_keys(o, word, (Radix[]){radix_of(b, &code, values.expr)}, 1, scope.width, heads);
    if (word.greatest && (!used || !key_word_append(b, &words[used - 1], word))) words[used++] = word;
  }
  return order_by_words(o, words, used, length, scope.width, heads);
}

Expr *sort_positions(Operation *o, int64_t width, Term key, bool descending) {
  int64_t length = key.expr->length;
  if (o->builder.status || width < 2 || width == length || !sort_is_short(o, length, width)) return NULL;
  KeyCode code = choose_code(o, &key, width, descending, KEY_ALONE);
  Radix r = radix_of(&o->builder, &code, key.expr);
  r = (Radix){r.keys, r.varying | 1, r.order, .payload_type = DTYPE_I64, .width = width, .restarts = true};
  radix_sort(o, &r);
  return r.payloads;
}

Expr *sort_order(Operation *o, const Term *keys, int count, Expr **heads) {
  return sort_rows(o, (SortScope){0}, keys, (bool[MAX_KEYS]){0}, count, heads);
}

Facts *sort_order_facts(Operation *o, int64_t length, int base) {
  Facts *facts = operation_new_facts(o);
  facts_note_within(facts, base, base + length - 1);
  facts_note(facts, FACT_REPEATS, false);
  return facts;
}

Facts *sorted_facts(Operation *o) {
  Facts *facts = operation_new_facts(o);
  facts_note(facts, FACT_SORTED, true);
  return facts;
}

// ---- Values ----

static Expr *as_payload(Builder *b, Expr *x) {
  return dtype_size(x->type) < 4 ? build_cast(b, build_bitcast(b, x, dtype_unsigned(x->type)), DTYPE_U32) : x;
}

static Expr *from_payload(Builder *b, Expr *payloads, Dtype type) {
  return dtype_size(type) < 4 ? build_bitcast(b, build_cast(b, payloads, dtype_unsigned(type)), type) : payloads;
}

static void set_payloads(Radix *r, Expr *payloads) {
  r->payloads = payloads;
  r->payload_type = payloads->type;
}

Expr *sort_payloads(Operation *o, KeyWord word, Expr *payloads) {
  Radix r = {word.expr, .varying = word.varying};
  set_payloads(&r, payloads);
  radix_sort(o, &r);
  return r.payloads;
}

// By value with the segments as the payload, and then the other way round.
static Expr *sort_keys(Operation *o, KeyWord segments, Radix r) {
  Builder *b = &o->builder;
  const Expr *before = b->last;
  r.keeps_keys = true;
  if (segments.greatest) set_payloads(&r, as_payload(b, segments.expr));
  radix_sort(o, &r);
  if (!segments.greatest) return r.keys;
  segments.expr = r.payloads;
  Expr *sorted = from_payload(b, sort_payloads(o, segments, as_payload(b, r.keys)), r.keys->type);
  builder_trim(b, before, &sorted, 1);
  return sorted;
}

void sort_values(Operation *o, SortScope scope, Term *values, bool descending) {
  Builder *b = &o->builder;
  KeyWord segments = scope.ids;
  if (scope.width == 1) return;
  operation_expect_room(o, values->expr->length, LEAST_SORT_BYTES);
  KeyCode code = choose_code(o, values, scope.width, descending, KEY_KEPT);
  values->facts = NULL;
  if (b->status || (!code.varying && !(code.lossy && segments.greatest))) return;
  Radix r = radix_of(b, &code, values->expr);
  r.width = scope.width;
  bool keeps_bits = !segments.greatest && !needs_encoding(&code) && sort_is_short(o, r.keys->length, r.width);
  if (!code.lossy || keeps_bits) {
    Expr *sorted = sort_keys(o, segments, r);
    values->expr = needs_encoding(&code) ? key_decode(b, &code, sorted) : sorted;
  } else if (segments.greatest) {
    Radix keys[] = {{segments.expr, .varying = segments.varying}, r};
    values->expr = gather_keys(o, values->expr, order_in_turn(o, keys, code.varying ? 2 : 1, 0, NULL));
  } else {
    if (r.keys == values->expr) r.keys = values->expr = operation_store(o, values->expr);
    set_payloads(&r, as_payload(b, values->expr));
    radix_sort(o, &r);
    values->expr = from_payload(b, r.payloads, values->expr->type);
  }
}

KeyWord segments_word(Segmentation *s) {
  Operation *o = s->o;
  if (!s->given->kind) return (KeyWord){0};
  const Slots *slots = s->given->kind == SEGMENTS_BY ? segments_slots(s) : NULL;
  if (slots && slots->rise) return ids_as_word(&o->builder, slots->of_elements, slots->extent);
  Expr *ids = segments_ids(s);
  if (o->builder.status || s->length == 0) return (KeyWord){0};
  if (s->count != ANY_LENGTH) {
    KeyWord word = ids_as_word(&o->builder, ids, s->count);
    if (ids->costly) word.expr = operation_store(o, word.expr);
    return word;
  }
  Bits greatest = (Bits)s->length - 1;
  ids = operation_store(o, ids);
  if (!sort_is_short(o, s->length, 0) && may_look(o)) greatest = operation_total(o, OP_MAX, ids);
  return ids_as_word(&o->builder, ids, o->builder.status ? 0 : (int64_t)greatest + 1);
}

SortScope segments_scope(Segmentation *s, Term *keys, int count) {
  if (!segments_are_lines(s)) return (SortScope){.ids = segments_word(s)};
  for (int k = 0; s->inner != 1 && k < count; k++)
    keys[k] = (Term){segments_arrange(s, keys[k].expr), .kind = keys[k].kind};
  return (SortScope){.width = row_width(s->length, s->width)};
}
