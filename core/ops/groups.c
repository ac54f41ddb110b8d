// A grouping that keeps its work. It holds recipes that read only its own memory, so no write reaches it.
#include <inttypes.h>

#include "base/budget.h"
#include "ops/grouping.h"
#include "ops/order.h"
#include "ops/parts.h"

// It starts with ids if the keys have slots, and otherwise with an order. The other is made at first need.
struct Groups {
  atomic_int references;
  Device *device;
  int64_t length, count;
  bool has_slots;
  _Atomic(Expr *) ids, order, flags;
  Facts *order_facts;
  Expr *firsts; // among the arranged elements
  int key_count;
  Term keys[MAX_KEYS];
  Shape shape; // of the keys, as they were aligned
};

// Two threads may have worked it out at once. What a recording makes has no values yet.
static void keep(Operation *o, _Atomic(Expr *) *place, Expr *x) {
  Expr *none = NULL;
  if (o->builder.status || !x || is_recording(o)) return;
  x->unclaimed = false;
  if (!atomic_compare_exchange_strong(place, &none, expr_retain(x))) expr_release(x);
}

// The ids may be the very keys, whose memory a host may own.
static Expr *store_ids(Segmentation *s, Expr *ids) {
  Builder *b = &s->o->builder;
  return operation_store(s->o, build_result(b, ids_as_word(b, ids, s->count).expr, s->length));
}

// Replaces the keys by each group's.
static void take_keys(Segmentation *s, Expr *sources) {
  for (int k = 0; k < s->given->count; k++) s->terms[k].expr = operation_gather(s->o, s->terms[k].expr, sources);
}

static Status open_keys(Operation *o, Segmentation *s, Call *call, const Segments *by) {
  operation_start(o, call, NULL);
  segments_read(s, o, by);
  TRY(operation_open(o));
  segments_check(s, array_length(by->arrays[0]));
  return STATUS_OK;
}

Status array_unique(Call *call, Array *x, Array **result) {
  Operation o;
  Segmentation s;
  Segments by = {SEGMENTS_BY, 1, .arrays = {x}};
  TRY(open_keys(&o, &s, call, &by));
  take_keys(&s, firsts_by_key(&s, NULL));
  o.length = s.count;
  o.facts = sorted_facts(&o);
  return operation_deliver(&o, s.terms, result);
}

Status groups_create(Call *call, const Segments *by, Groups **groups) {
  Operation o;
  Builder *b = &o.builder;
  Segmentation s;
  TRY(open_keys(&o, &s, call, by));
  operation_expect_room(&o, s.length, 1);
  Expr *sizes, *sources = firsts_by_key(&s, &sizes), *ids = segments_slots(&s) ? store_ids(&s, segments_ids(&s)) : NULL;
  Expr *firsts = ids ? operation_store(&o, build_starts(b, sizes)) : segments_bounds(&s, &sizes);
  take_keys(&s, sources);
  Expr *order = s.order || ids ? s.order : build_index(b, s.length);
  Facts *order_facts = sort_order_facts(&o, s.length, 0);
  Groups *g = b->status ? NULL : budget_malloc(sizeof *g);
  if (!g && !b->status) b->status = STATUS_OUT_OF_MEMORY;
  if (!g) return operation_close(&o);
  *g = (Groups){1, o.device, s.length, s.count, ids != NULL, .firsts = expr_retain(firsts), .key_count = by->count};
  g->shape = o.aligned;
  g->order_facts = facts_retain(order_facts);
  keep(&o, &g->ids, ids);
  keep(&o, &g->flags, s.flags);
  keep(&o, &g->order, order);
  for (int k = 0; k < by->count; k++) {
    g->keys[k] = (Term){expr_retain(s.terms[k].expr), .kind = s.terms[k].kind};
    labels_retain(g->keys[k].kind.labels);
  }
  *groups = g;
  return operation_close(&o);
}

void groups_retain(Groups *groups) { atomic_fetch_add_explicit(&groups->references, 1, memory_order_relaxed); }

void groups_release(Groups *g) {
  if (!drop_reference(&g->references)) return;
  for (int k = 0; k < g->key_count; k++) {
    expr_release(g->keys[k].expr);
    labels_release(g->keys[k].kind.labels);
  }
  expr_release(g->order);
  expr_release(g->flags);
  expr_release(g->firsts);
  expr_release(g->ids);
  facts_release(g->order_facts);
  budget_free(g);
}

int64_t groups_count(const Groups *groups) { return groups->count; }
int groups_key_count(const Groups *groups) { return groups->key_count; }
int64_t groups_length(const Groups *groups) { return groups->length; }
Device *groups_device(const Groups *groups) { return groups->device; }
Expr *groups_firsts(const Groups *groups) { return groups->firsts; }

void groups_check(const Groups *g, Segmentation *s) {
  if (g->device != s->o->device)
    REFUSE(s->o, "the groups and the arrays are on different devices, %s and %s", g->device->name, s->o->device->name);
  operation_align_shape(s->o, &g->shape);
  if (g->length != s->length)
    REFUSE(s->o, "by has length %" PRId64 ", but %" PRId64 " is needed", g->length, s->length);
  s->count = g->count;
}

void groups_give_slots(const Groups *g, Segmentation *s) {
  if (!g->has_slots) return;
  s->slots = (Slots){.of_elements = g->ids, .extent = g->count, .rise = true, .has_groups = true};
  segments_bounds(s, &s->slots.sizes);
}

void groups_give_order(Groups *g, Segmentation *s) {
  Operation *o = s->o;
  s->order = g->order;
  s->order_facts = g->order_facts;
  s->flags = g->flags;
  s->inverted = g->has_slots && segments_use_places(s, g->count);
  if (s->order) return;
  segments_sort(s, ids_as_word(&o->builder, g->ids, g->count));
  keep(o, &g->flags, s->flags);
  keep(o, &g->order, s->order);
}

Expr *groups_ids(Groups *g, Segmentation *s) {
  Expr *ids = g->ids;
  if (ids) return ids;
  segments_find(s);
  ids = operation_store(s->o, segments_restore(s, segments_ranks(s)));
  keep(s->o, &g->ids, ids);
  return ids;
}

Status groups_array(Call *call, Groups *g, int which, Array **result) {
  Operation o;
  Builder *b = &o.builder;
  Segmentation s;
  Segments by = {SEGMENTS_BY, .groups = g};
  operation_start(&o, call, NULL);
  o.device = g->device;
  o.length = which == GROUPS_IDS ? g->length : g->count;
  segments_read(&s, &o, &by);
  TRY(operation_open(&o));
  segments_check(&s, g->length);
  Term value = which >= 0 ? g->keys[which] : (Term){0};
  if (which == GROUPS_COUNTS) segments_bounds(&s, &value.expr);
  if (which != GROUPS_IDS) return operation_deliver(&o, &value, result);
  value.expr = apply_integer(b, OP_ADD, build_cast(b, groups_ids(g, &s), DTYPE_I64), 1);
  o.facts = operation_new_facts(&o);
  facts_note_within(o.facts, 1, g->count);
  return operation_deliver(&o, &value, result);
}
