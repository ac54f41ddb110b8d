#include "ops/segments.h"

#include <inttypes.h>

#include "memory/pool.h"
#include "ops/axis.h"
#include "ops/grouping.h"
#include "ops/order.h"
#include "ops/parts.h"

void segments_read(Segmentation *s, Operation *o, const Segments *given) {
  s->o = o;
  s->given = given;
  s->count = ANY_LENGTH;
  s->seen = 0;
  s->inner = 1;
  s->flags = s->offsets = s->order = s->bytes = s->ids = s->firsts = NULL;
  s->order_facts = NULL;
  s->inverted = false;
  s->terms[0] = (Term){0};
  if (given->kind == SEGMENTS_BY) s->slots = (Slots){0};
  bool has_facts = given->kind == SEGMENTS_BY || given->kind == SEGMENTS_OFFSETS;
  for (int k = 0; k < given->count; k++) {
    if (given->kind != SEGMENTS_OFFSETS) operation_align(o, given->arrays[k]);
    (has_facts ? operation_reads_facts : operation_reads)(o, given->arrays[k], &s->terms[k]);
  }
}

// A few strings are more likely the names of columns than a column of the wrong length.
static void check_key(Operation *o, const char *what, Term key, int64_t length) {
  if (key.kind.name == KIND_TEXT && key.expr->length != length && key.expr->length <= MAX_KEYS)
    REFUSE(o,
           "%s takes columns, as in {t.a, t.b}, not their names; as one column of text, it has length %" PRId64
           ", but %" PRId64 " is needed",
           what, key.expr->length, length);
  operation_expect_length(o, what, key, length);
}

static void check_axis(Segmentation *s) {
  Shape lines;
  operation_shape(s->o, &s->shape);
  s->axis = axis_check(s->o, s->given->axis, &s->shape);
  s->width = s->shape.extents[s->axis];
  axis_split(&s->shape, s->axis, &s->outer, &s->inner);
  segments_shape(s, ANY_LENGTH, &lines);
  s->count = shape_length(&lines);
  if (s->count > MAX_LENGTH) REFUSE(s->o, "there would be more than 2^48 lines");
  if (s->count > 0 && !s->o->builder.status) return;
  // So that no product of the three overflows.
  s->outer = 0;
  s->inner = 1;
}

void segments_shape(const Segmentation *s, int64_t width, Shape *shape) {
  shape->rank = 0;
  for (int k = 0; k < s->shape.rank; k++)
    if (k != s->axis || width != ANY_LENGTH) shape->extents[shape->rank++] = k == s->axis ? width : s->shape.extents[k];
}

// A negative length is that which offsets end with.
void segments_check(Segmentation *s, int64_t length) {
  Operation *o = s->o;
  const Segments *given = s->given;
  s->length = length;
  if (given->kind == SEGMENTS_HEADS) {
    operation_expect_mask(o, "heads", s->terms[0], length);
    s->flags = s->terms[0].expr;
  } else if (given->kind == SEGMENTS_EVERY) {
    if (given->every < 1) REFUSE(o, "every must be at least 1, not %" PRId64, given->every);
    s->count = length > 0 && given->every > 0 ? (length - 1) / given->every + 1 : 0;
    s->outer = s->count;
    s->width = given->every;
  } else if (given->kind == SEGMENTS_AXIS) {
    check_axis(s);
  } else if (given->kind == SEGMENTS_OFFSETS) {
    Expr *offsets = kinds_numbers(o, s->terms[0], "offsets").expr;
    if (!dtype_is_integer(offsets->type)) REFUSE(o, "offsets must be integers, not %s", dtype_name(offsets->type));
    if (offsets->length == 0) REFUSE(o, "offsets must start with 0, but are empty");
    s->offsets = build_cast(&o->builder, offsets, DTYPE_I64);
    s->count = offsets->length - 1;
  } else if (given->groups) {
    groups_check(given->groups, s);
  } else {
    if (given->kind == SEGMENTS_BY && is_recording(o))
      REFUSE(o, "finding groups cannot be recorded; make them with gpu.groups beforehand, or use scatter");
    for (int k = 0; k < given->count; k++)
      check_key(o, given->kind == SEGMENTS_BY ? "by" : "runs", s->terms[k], length);
  }
}

// ---- Offsets ----

// Where they fall, or start with anything but 0.
static Expr *build_bad_offsets(Builder *b, Expr *offsets) {
  Expr *falls = build_apply(b, OP_LT, offsets, build_view(b, offsets, -1, 1, offsets->length));
  return build_select(b, build_below(b, offsets->length, 1), apply_integer(b, OP_NE, offsets, 0), falls);
}

// Gives the last.
static int64_t check_offsets(Operation *o, Expr *offsets, Facts *facts) {
  Builder *b = &o->builder;
  int64_t length = offsets->length, last;
  if (facts_recall(facts, FACT_LAST_OFFSET, &last)) return last;
  Expr *first_bad = build_culprits(b, build_bad_offsets(b, offsets));
  Bits found[2];
  operation_reduce(o, (Operator[]){OP_MIN, OP_MAX}, (Expr *[]){first_bad, offsets}, 2, found);
  int64_t at = (int64_t)found[0], value = at < length ? (int64_t)operation_element(o, offsets, at) : 0;
  if (at == 0) REFUSE(o, "offsets must start with 0, not %" PRId64, value);
  if (at > 0 && at < length) {
    int64_t before = (int64_t)operation_element(o, offsets, at - 1);
    REFUSE(o, "offsets must not fall, but go from %" PRId64 " to %" PRId64 " at position %" PRId64, before, value,
           at + 1);
  }
  if (!b->status) facts_note(facts, FACT_LAST_OFFSET, (int64_t)found[1]);
  return (int64_t)found[1];
}

// A recording cannot read the culprit.
static void record_offsets_check(Operation *o, Expr *offsets, int64_t last) {
  Builder *b = &o->builder;
  int64_t length = offsets->length;
  Expr *bad = build_bad_offsets(b, offsets);
  if (last >= 0)
    bad = build_either(b, bad,
                       build_unless(b, apply_integer(b, OP_NE, offsets, last), build_below(b, length, length - 1)));
  run_checks(o,
             operation_check(o, offsets, bad,
                             "offsets must go from 0 to the array's length and never fall, but not so at position {}"));
}

static void expect_offsets(Segmentation *s) {
  if (is_recording(s->o)) {
    record_offsets_check(s->o, s->offsets, s->length);
    return;
  }
  int64_t last = s->o->builder.status ? 0 : check_offsets(s->o, s->offsets, s->terms[0].facts);
  if (s->length >= 0 && last != s->length)
    REFUSE(s->o, "offsets must end with the array's length, %" PRId64 ", not %" PRId64, s->length, last);
}

// A byte for each element, or a bit where the call works in place and so should take little memory.
static Expr *flag_offsets(Operation *o, Expr *offsets, int64_t length) {
  Builder *b = &o->builder;
  if (!o->writes) {
    Expr *yes = build_constant(b, DTYPE_BOOL, true), *no = build_constant(b, DTYPE_BOOL, false);
    return scatter_to_new(o, OP_LAST, yes, &(Indices){offsets, .used = apply_integer(b, OP_LT, offsets, length)}, no,
                          length);
  }
  Expr *index = build_index(b, length), *one = build_integer(b, DTYPE_U32, 1);
  Expr *bits = build_apply(b, OP_SHL, one, build_cast(b, apply_integer(b, OP_AND, offsets, 31), DTYPE_U32));
  Indices slots = {.index = apply_integer(b, OP_SHR, offsets, 5)};
  Expr *words = scatter_to_new(o, OP_OR, bits, &slots, build_integer(b, DTYPE_U32, 0), length / 32 + 1);
  Expr *word = build_take(b, words, apply_integer(b, OP_SHR, index, 5), NULL, NULL);
  word = build_apply(b, OP_SHR, word, build_cast(b, apply_integer(b, OP_AND, index, 31), DTYPE_U32));
  return build_cast(b, build_apply(b, OP_AND, word, one), DTYPE_BOOL);
}

// ---- Heads ----

// For copies of the values, the methods that move them, and the rest of the call.
static bool has_room_to_copy(const Segmentation *s) {
  enum { ROOM_PER_ELEMENT = 64 };
  return (size_t)s->length * ROOM_PER_ELEMENT <= pool_room(pool_of(s->o->device));
}

// An order reaches all over the elements for each group, whereas the places of few groups advance side by side. A
// groups object keeps what it made, and so must choose alike each time.
bool segments_use_places(const Segmentation *s, int64_t count) {
  return count > 1 && count <= DIGIT_VALUES && (size_t)s->length * sizeof(Bits) > s->o->device->l2_bytes &&
         (s->given->groups || has_room_to_copy(s));
}

void segments_sort(Segmentation *s, KeyWord word) {
  s->inverted = word.greatest < DIGIT_VALUES && segments_use_places(s, (int64_t)word.greatest + 1);
  if (s->inverted) word.expr = s->bytes = operation_store(s->o, build_cast(&s->o->builder, word.expr, DTYPE_U8));
  s->order = s->inverted ? sort_places(s->o, word, &s->flags) : sort_word(s->o, word, s->length, &s->flags);
}

// Keys that are worth hashing have far fewer digits as ids.
static void sort_by_key(Segmentation *s) {
  Operation *o = s->o;
  operation_expect_room(o, s->length, LEAST_ORDER_BYTES);
  for (int k = 0; k < s->given->count; k++)
    if (!s->terms[k].facts) s->terms[k].facts = operation_new_facts(o);
  s->slots.for_sorting = true;
  const Slots *slots = segments_slots(s);
  if (slots && (slots->hashed || segments_use_places(s, slots->extent)))
    segments_sort(s, segments_word(s));
  else
    s->order = sort_order(o, s->terms, s->given->count, &s->flags);
}

void segments_find(Segmentation *s) {
  Operation *o = s->o;
  if (o->builder.status || s->flags) return;
  if (s->offsets) {
    expect_offsets(s);
    s->flags = flag_offsets(o, s->offsets, s->length);
  } else if (s->given->kind == SEGMENTS_BY) {
    if (s->given->groups)
      groups_give_order(s->given->groups, s);
    else
      sort_by_key(s);
    if (s->inverted && !s->bytes) s->bytes = segments_word(s).expr;
    if (!s->order_facts) s->order_facts = sort_order_facts(o, s->length, 0);
    if (s->inverted) facts_note_local(s->order_facts);
    if (s->order->ramp.known) s->order = NULL;
  }
}

// Whether an element and the one before it, in the order of the walk, are in different segments.
static Expr *build_breaks(const Segmentation *s, bool backwards) {
  Builder *b = &s->o->builder;
  Expr *flags = s->flags;
  if (s->given->kind == SEGMENTS_RUNS) {
    for (int k = 0; k < s->given->count; k++) {
      Term key = {backwards ? build_reverse(b, s->terms[k].expr) : s->terms[k].expr, .kind = s->terms[k].kind};
      flags = build_either(b, flags, build_apply(b, OP_NE, key.expr, build_view(b, key.expr, -1, 1, s->length)));
      if (key.kind.gaps) flags = build_either(b, flags, kinds_missing(b, key));
    }
    return flags;
  }
  return backwards ? build_view(b, flags, s->length, -1, s->length) : flags;
}

Expr *segments_heads(const Segmentation *s, bool backwards) {
  Builder *b = &s->o->builder;
  if (s->given->kind == SEGMENTS_NONE) return NULL;
  if (b->status) return builder_fail(b, b->status);
  if (!segments_are_lines(s)) return build_either(b, build_breaks(s, backwards), build_below(b, s->length, 1));
  int64_t width = s->width ? s->width : 1,
          first = (backwards ? width - (s->seen + s->length) % width : s->seen) % width;
  return build_either(b, build_phase_below(b, s->length, first, width, 1), first ? build_below(b, s->length, 1) : NULL);
}

Expr *segments_before(const Segmentation *s, int64_t place) {
  Builder *b = &s->o->builder;
  if (b->status || s->length == 0) return build_below(b, s->length, 0);
  place = place < 0 ? 0 : lesser(place, s->width);
  return build_phase_below(b, s->length, s->seen % s->width, s->width * s->inner, place * s->inner);
}

// ---- Between the given order and the arranged ----

static Expr *scatter_by_order(const Segmentation *s, Expr *x) {
  Indices indices = {build_cast(&s->o->builder, s->order, DTYPE_I64), .facts = s->order_facts};
  return scatter_to_new(s->o, OP_LAST, x, &indices, NULL, s->length);
}

// A gather or a scatter that is fused with a scan goes straight to memory. Where the order has no locality, the binned
// methods gain more than it costs to store their elements.
static bool is_worth_binning(const Segmentation *s, Dtype type) {
  enum { LEAST_CACHES = 2 };
  Operation *o = s->o;
  size_t length = (size_t)s->length;
  if (o->builder.status || !evaluator_backend(&o->evaluator)->binned || length > INT32_MAX ||
      length * (size_t)dtype_size(type) < LEAST_CACHES * o->device->l2_bytes || !has_room_to_copy(s))
    return false;
  Locality locality = MAP_ORDINARY;
  Indices indices = {s->order, .facts = s->order_facts};
  o->builder.status = map_locality(&o->evaluator, &indices, dtype_size(type), &locality);
  return locality == MAP_SCATTERED;
}

static Expr *store_if_room(Operation *o, Expr *x) {
  if (o->builder.status) return x;
  Expr *stored = operation_store(o, x);
  if (o->builder.status != STATUS_OUT_OF_MEMORY) return stored;
  o->builder.status = STATUS_OK;
  return x;
}

// On a GPU a partition writes whole runs, where a scatter by the places writes single elements.
static Expr *arrange_in_few_groups(const Segmentation *s, Expr *x) {
  if (dtype_size(x->type) < 4 || !evaluator_backend(&s->o->evaluator)->binned) return scatter_by_order(s, x);
  return sort_payloads(s->o, (KeyWord){s->bytes, UINT8_MAX, UINT8_MAX}, x);
}

Expr *segments_arrange(const Segmentation *s, Expr *x) {
  Operation *o = s->o;
  Builder *b = &o->builder;
  if (s->inner != 1) return build_transposed(b, x, s->outer, s->width, s->inner);
  if (!s->order || !x || x->length == ANY_LENGTH || b->status) return x;
  if (s->inverted) return arrange_in_few_groups(s, x);
  if (!is_worth_binning(s, x->type)) return build_take(b, x, s->order, NULL, s->order_facts);
  const Expr *before = b->last;
  x = store_if_room(o, build_take(b, store_if_room(o, x), s->order, NULL, s->order_facts));
  builder_trim(b, before, &x, 1);
  return x;
}

static Expr *store_for_restoring(const Segmentation *s, Expr *arranged) {
  if (s->inverted) return operation_store(s->o, build_sized(&s->o->builder, arranged, s->length));
  return arranged->costly && is_worth_binning(s, arranged->type) ? store_if_room(s->o, arranged) : arranged;
}

static Expr *restore_stored(const Segmentation *s, Expr *arranged) {
  if (!s->inverted) return scatter_by_order(s, arranged);
  Expr *restored = build_take(&s->o->builder, arranged, s->order, NULL, s->order_facts);
  return s->o->writes ? restored : operation_store(s->o, restored);
}

Expr *segments_restore(const Segmentation *s, Expr *arranged) {
  if (s->inner != 1) return build_transposed(&s->o->builder, arranged, s->outer, s->inner, s->width);
  return s->order ? restore_stored(s, store_for_restoring(s, arranged)) : arranged;
}

void segments_restore_last(const Segmentation *s, const Expr *since, Expr **columns, int count) {
  if (s->inner != 1) {
    // Stored one by one, each would take a scan of its own.
    if (count > 1 && s->width > 1) operation_store_columns(s->o, columns, count, s->length);
    for (int k = 0; k < count; k++) columns[k] = segments_restore(s, columns[k]);
  }
  if (!s->order) return;
  for (int k = 0; k < count; k++) columns[k] = store_for_restoring(s, columns[k]);
  builder_trim(&s->o->builder, since, columns, count);
  for (int k = 0; k < count; k++) columns[k] = restore_stored(s, columns[k]);
}

Expr *segments_ranks(const Segmentation *s) {
  Builder *b = &s->o->builder;
  if (segments_are_lines(s)) return build_quotient(b, build_index(b, s->length), s->width ? s->width : 1);
  Expr *later_heads = build_unless(b, segments_heads(s, false), build_below(b, s->length, 1));
  return build_running(b, OP_ADD, build_cast(b, later_heads, count_type(s->length)), NULL);
}

Expr *segments_places(const Segmentation *s) {
  Builder *b = &s->o->builder;
  return build_apply(b, OP_SUB, build_index(b, s->length), apply_integer(b, OP_MUL, segments_ranks(s), s->width));
}

static const Slots *slots_with_groups(Segmentation *s) {
  const Slots *slots = s->given->kind == SEGMENTS_BY ? segments_slots(s) : NULL;
  if (slots && !slots->has_groups) totals_by_key(s, NULL, 0, NULL);
  return s->o->builder.status ? NULL : slots;
}

Expr *segments_ids(Segmentation *s) {
  Builder *b = &s->o->builder;
  const Slots *slots = slots_with_groups(s);
  if (slots && !slots->of_groups) return slots->of_elements;
  if (slots) return segments_spread(s, build_cast(b, build_index(b, s->count), index_type(s->count - 1)));
  if (s->given->groups) return groups_ids(s->given->groups, s);
  segments_find(s);
  return segments_restore(s, segments_ranks(s));
}

Expr *segments_spread(Segmentation *s, Expr *values) {
  Builder *b = &s->o->builder;
  if (values->length == ANY_LENGTH) return values;
  if (segments_are_lines(s)) {
    int64_t extents[] = {s->outer, lesser(s->width, s->length), s->inner};
    values = build_strided(b, values, 0, 3, extents, (int64_t[]){s->inner, 0, 1});
    return values->length == s->length ? values : build_view(b, values, 0, 1, s->length);
  }
  const Slots *slots = slots_with_groups(s);
  if (slots && slots->of_groups)
    values = scatter_to_new(s->o, OP_LAST, values, &(Indices){.index = build_cast(b, slots->of_groups, DTYPE_I64)},
                            build_constant(b, values->type, 0), slots->extent);
  if (!slots && !s->ids) s->ids = segments_ids(s);
  return build_take(b, values, slots ? slots->of_elements : s->ids, NULL, NULL);
}

// ---- As arrays ----

Expr *segments_bounds(Segmentation *s, Expr **lengths) {
  Builder *b = &s->o->builder;
  Expr *firsts = build_index(b, s->length);
  if (s->offsets) {
    firsts = build_view(b, s->offsets, 0, 1, s->count);
    *lengths = build_apply(b, OP_SUB, build_view(b, s->offsets, 1, 1, s->count), firsts);
    return firsts;
  }
  if (segments_are_lines(s))
    firsts = apply_integer(b, OP_MUL, build_index(b, s->count), s->count > 1 ? s->width : 0);
  else if (s->given->groups)
    firsts = groups_firsts(s->given->groups);
  else if (s->firsts)
    firsts = s->firsts;
  else
    s->count = select_columns(s->o, segments_heads(s, false), &firsts, 1, s->length, false);
  s->firsts = firsts;
  *lengths = build_lengths(b, firsts, s->length);
  return firsts;
}

Status array_segments(Call *call, const Segments *segments, const Shape *shape, Array *results[2]) {
  Operation o;
  Segmentation s;
  Term bounds[2] = {0};
  int64_t length = shape ? shape_length(shape) : -1;
  if (length > MAX_LENGTH) return FAIL(STATUS_INVALID, "the length is outside 0..2^48");
  if (!shape && segments->kind == SEGMENTS_EVERY)
    return FAIL(STATUS_INVALID, "every needs the length as a second argument");
  if (!shape && segments->kind == SEGMENTS_AXIS)
    return FAIL(STATUS_INVALID, "axis needs the shape as a second argument");
  if (length < 0 && segments->kind != SEGMENTS_OFFSETS)
    length = segments->groups ? groups_length(segments->groups) : array_length(segments->arrays[0]);
  operation_start_columns(&o, call, NULL, 2);
  if (segments->groups) o.device = groups_device(segments->groups);
  segments_read(&s, &o, segments);
  TRY(operation_open(&o));
  if (segments->kind == SEGMENTS_AXIS) operation_set_shape(&o, shape);
  segments_check(&s, length);
  if (s.offsets) expect_offsets(&s);
  Expr *firsts =
      segments->kind == SEGMENTS_BY ? firsts_by_key(&s, &bounds[1].expr) : segments_bounds(&s, &bounds[1].expr);
  if (segments->kind == SEGMENTS_AXIS && !o.builder.status) {
    Shape lines;
    segments_shape(&s, ANY_LENGTH, &lines);
    operation_set_shape(&o, &lines);
    firsts = build_strided(&o.builder, build_index(&o.builder, s.width ? length : s.count), 0, 2,
                           (int64_t[]){s.outer, s.inner}, (int64_t[]){s.width * s.inner, 1});
    bounds[1].expr = build_integer(&o.builder, DTYPE_I64, s.width);
  }
  bounds[0].expr = apply_integer(&o.builder, OP_ADD, build_cast(&o.builder, firsts, DTYPE_I64), 1);
  o.length = s.count;
  return operation_deliver(&o, bounds, results);
}
