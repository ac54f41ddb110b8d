// The ways to scatter: by a pass, by totals, or binned. On a back end that does not keep the order of duplicates, what
// is known of the map picks among them.
#include "ops/order.h"
#include "ops/scatter.h"
#include "ops/table.h"
#include "ops/totals.h"

// ---- The binned method, which wants its map and values in memory ----

static BinnedScatter outline(const Scatter *s) {
  return (BinnedScatter){.length = s->indices.index->length, .skips = s->indices.used != NULL, .target = s->region};
}

// 0 unless the back end has the method, for these lengths.
static size_t binned_scratch_bytes(const Scatter *s) {
  const BinnedMethods *methods = evaluator_backend(&s->o->evaluator)->binned;
  BinnedScatter binned = outline(s);
  // After a fault a replay skips only passes, and this would go on with a bad map.
  if (is_recording(s->o) || (s->target && s->target->uneven)) return 0;
  return methods ? methods->scatter_scratch_bytes(s->o->device, &binned) : 0;
}

static Status run_binned(const Scatter *s, BinnedScatter *binned, Expr *map) {
  Evaluator *evaluator = &s->o->evaluator;
  // This waits for pins, so it comes before any are taken.
  if (s->target) TRY(write_prepare(evaluator, s->target, &binned->target));
  Status status = packed_create(evaluator, DTYPE_U8, (int64_t)binned_scratch_bytes(s), &binned->scratch);
  if (!status) status = packed_fill(evaluator, map, binned->length, &binned->map);
  if (!status) status = packed_fill(evaluator, s->values, binned->length, &binned->values);
  Touched read = {(Region[]){binned->map, binned->values}, 2};
  Touched written = {(Region[]){binned->target, binned->scratch}, 2};
  if (!status) status = work_begin(evaluator, read, written);
  if (!status)
    status =
        work_end(evaluator, read, written, evaluator_backend(evaluator)->binned->scatter(evaluator->stream, binned));
  packed_drop(&binned->scratch);
  packed_drop(&binned->map);
  packed_drop(&binned->values);
  if (!status && s->target) pages_drop(s->target->storage);
  return status;
}

// By a map that has been checked. Returns false, with the target as it was, if the method does not suit or fit.
static bool scatter_binned(const Scatter *s) {
  Builder *b = &s->o->builder;
  if (b->status || !binned_scratch_bytes(s)) return false;
  BinnedScatter binned = outline(s);
  Expr *map = s->indices.used ? NULL : indices_as_given(&s->indices, &binned.base);
  if (!map || dtype_size(map->type) != 4) {
    map = build_cast(b, build_slots(b, &s->indices, s->region.end), DTYPE_U32);
    binned.base = 0;
  }
  bool done = !b->status && method_succeeds(s->o, run_binned(s, &binned, map));
  return done || b->status;
}

// Claims take a word for each slot of the target, which a short map into a long target should not pay.
static bool is_sparse(int64_t length, int64_t extent) { return extent > (1 << 20) && extent / 16 > length; }

static Locality judge_map(const Scatter *s) {
  Operation *o = s->o;
  Builder *b = &o->builder;
  Goal check;
  Prospect prospect;
  Locality locality = MAP_ORDINARY;
  Indices indices = s->indices;
  if (s->uses_all) indices.used = NULL;
  goal_start(&check, SINK_NONE, indices.index->length, indices.index);
  check.checks = CHECKS_ONLY;
  b->status = evaluate_prerequisites(&o->evaluator, &check, &prospect);
  if (!b->status) b->status = map_locality(&o->evaluator, &indices, dtype_size(s->region.type), &locality);
  return locality;
}

// Where any order will do, a pass is quickest unless it would miss the caches.
static bool bin_if_quicker(const Scatter *s) {
  int64_t extent = s->region.end;
  if (s->op != OP_LAST || (size_t)(extent * dtype_size(s->region.type)) < s->o->device->l2_bytes) return false;
  // A scan or a gather stays fused with the scatter that ends it, and so takes no memory.
  if (s->values->costly || is_sparse(s->indices.index->length, extent) || !binned_scratch_bytes(s)) return false;
  if (judge_map(s) != MAP_SCATTERED) return false;
  run_checks(s->o, s->indices.index);
  return scatter_binned(s);
}

// ---- Duplicates ----

// The check of a map waits in any case. That of a stored one also finds out whether it repeats, once.
static bool may_look_at_map(const Scatter *s) {
  bool is_checked = s->is_strict && (s->indices.index->kind == EXPR_CHECKED || (s->is_stored && s->indices.facts));
  return (is_checked && !is_recording(s->o)) || may_look(s->o);
}

int64_t survey_moves(const Scatter *s) {
  Operation *o = s->o;
  Builder *b = &o->builder;
  const Indices *indices = &s->indices;
  int64_t length = indices->index->length, extent = s->region.end, known;
  if (indices->index->kind != EXPR_CHECKED && facts_recall(indices->facts, FACT_MOVES, &known)) return known;
  if (!may_look_at_map(s)) {
    run_checks(o, build_slots(b, indices, -1));
    return MOVES_UP | MOVES_DOWN | MOVES_NOWHERE;
  }
  // Narrow slots compare faster, and each index needs only one check.
  Dtype type = extent <= INT32_MAX ? DTYPE_I32 : DTYPE_I64;
  Indices unchecked = *indices;
  if (indices->index->kind == EXPR_CHECKED) unchecked.index = indices->index->operands[0];
  Expr *slots = build_cast(b, build_slots(b, indices, -1), type);
  Expr *next = build_view(b, build_cast(b, build_slots(b, &unchecked, -1), type), 1, 1, length);
  Expr *move = build_integer(b, DTYPE_U32, MOVES_NOWHERE);
  move = build_select(b, build_apply(b, OP_LT, slots, next), build_integer(b, DTYPE_U32, MOVES_UP), move);
  move = build_select(b, build_apply(b, OP_GT, slots, next), build_integer(b, DTYPE_U32, MOVES_DOWN), move);
  Goal goal;
  Bits moves = 0;
  move = build_select(b, build_below(b, length, length - 1), move, build_integer(b, DTYPE_U32, 0));
  goal_reduce(&goal, b, (Operator[]){OP_OR}, &move, 1);
  goal.without_scan = true;
  operation_run(o, &goal, &moves);
  if (!b->status) facts_note(indices->facts, FACT_MOVES, (int64_t)moves);
  return (int64_t)moves;
}

static bool is_linear(const Indices *indices) {
  return indices->index->length < 2 || (indices->ramp.known && indices->ramp.step != 0);
}

bool is_known_distinct(const Indices *indices) {
  int64_t repeats, moves;
  return is_linear(indices) || (facts_recall(indices->facts, FACT_REPEATS, &repeats) && !repeats) ||
         (facts_recall(indices->facts, FACT_MOVES, &moves) && is_monotone(moves) && !(moves & MOVES_NOWHERE));
}

void keep_ends_of_runs(Builder *b, Indices *indices) {
  Expr *slots = build_slots(b, indices, -1);
  indices->used = build_both(b, indices->used, build_apply(b, OP_NE, slots, build_next(b, slots, -1)));
}

// Indices that are not used come first, so that a map which never falls stays as it is, and folds to the same bits.
Expr *sort_by_slot(Operation *o, Indices *indices, int64_t extent) {
  Builder *b = &o->builder;
  const Expr *before = b->last;
  Expr *slots = apply_integer(b, OP_ADD, build_slots(b, indices, -1), 1);
  slots = operation_store(o, build_cast(b, slots, index_type(extent)));
  Expr *order = sort_order(o, &(Term){.expr = slots}, 1, NULL);
  slots = operation_gather(o, slots, order);
  builder_trim(b, before, (Expr *[]){slots, order}, 2);
  *indices = (Indices){apply_integer(b, OP_SUB, build_cast(b, slots, DTYPE_I64), 1),
                       .used = apply_integer(b, OP_NE, slots, 0)};
  return order;
}

// Narrows the used positions by claims: each slot that the map names gets the last position that names it.
static void keep_last_claims(Scatter *s) {
  Operation *o = s->o;
  Builder *b = &o->builder;
  Indices *indices = &s->indices;
  int64_t length = indices->index->length;
  Expr *positions = build_cast(b, build_index(b, length), length <= UINT32_MAX ? DTYPE_U32 : DTYPE_U64);
  Expr *claims = build_constant(b, positions->type, 0);
  operation_store_columns(o, &claims, 1, s->region.end);
  if (b->status) return;
  Goal goal;
  goal_scatter(&goal, OP_MAX, positions, indices->index, indices->used);
  goal.outputs[0] = claims->load.region;
  goal.checks = CHECKS_DONE;
  // A scan in the map would otherwise run in each of the passes.
  goal.without_scan = true;
  operation_run(o, &goal, NULL);
  Expr *wins = build_apply(b, OP_EQ, build_take(b, claims, indices->index, indices->used, NULL), positions);
  if (s->is_stored && indices->facts && !facts_know(indices->facts, FACT_REPEATS) && may_look_at_map(s)) {
    bool all_win = operation_total(o, OP_AND, wins);
    if (!b->status) facts_note(indices->facts, FACT_REPEATS, !all_win);
  }
  indices->used = build_both(b, indices->used, wins);
}

bool resolve_duplicates(Scatter *s) {
  Builder *b = &s->o->builder;
  int64_t moves = survey_moves(s);
  if (is_monotone(moves)) {
    if (moves & MOVES_NOWHERE) keep_ends_of_runs(b, &s->indices);
  } else if (is_sparse(s->indices.index->length, s->region.end)) {
    s->values = build_take(b, s->values, sort_by_slot(s->o, &s->indices, s->region.end), NULL, NULL);
    keep_ends_of_runs(b, &s->indices);
  } else if (!s->of_lines && scatter_binned(s)) {
    return true;
  } else {
    keep_last_claims(s);
  }
  return false;
}

// ---- By a pass, unless the binned method takes over ----

static void scatter(Scatter *s) {
  Operation *o = s->o;
  Builder *b = &o->builder;
  Indices unchecked = s->indices;
  if (b->status || unchecked.index->length == 0) return;
  if (s->uses_all) s->indices.used = NULL;
  // A pass only moves halves.
  if (dtype_is_half(s->values->type)) s->values = build_bitcast(b, s->values, DTYPE_U16);
  bool chooses = !is_linear(&unchecked) && s->region.end && !evaluator_backend(&o->evaluator)->scatters_in_order;
  bool resolves = chooses && s->in_order && !is_known_distinct(&unchecked);
  if (resolves ? resolve_duplicates(s) : chooses && !facts_monotone(unchecked.facts) && bin_if_quicker(s)) return;
  Goal goal;
  const Indices *indices = resolves ? &s->indices : &unchecked;
  goal_scatter(&goal, s->op, s->values, indices->index, indices->used);
  goal.outputs[0] = s->region;
  // The map has then been checked, so only the values may need more.
  if (resolves && !operation_can_fault(o, s->values, goal.length)) goal.checks = CHECKS_DONE;
  if (!b->status)
    b->status = s->target ? write_goal(&o->evaluator, b, &s->target, &goal) : evaluate(&o->evaluator, &goal, NULL);
}

// ---- By totals ----

// For any other operator, a pass is quicker unless it would miss the caches, or queue up to update a few slots.
static bool suits_totals(const Scatter *s) {
  Operation *o = s->o;
  int64_t length = s->indices.index->length, extent = s->region.end;
  if (o->builder.status || s->op == OP_FIRST || s->op == OP_LAST || !length || !extent) return false;
  if (is_float_sum(s->op, s->region.type)) return true;
  if (s->op == OP_MUL && dtype_is_float(s->region.type)) return false;
  bool counts = s->op == OP_ADD && s->values->length == ANY_LENGTH;
  bool is_small = table_is_small(o, length, extent, !counts && dtype_size(s->region.type) == 8 ? 8 : 4);
  if (!is_small && (!evaluator_backend(&o->evaluator)->deals || length < table_long_length(o) ||
                    is_sparse(length, extent) || extent >= UINT32_MAX || is_linear(&s->indices)))
    return false;
  // A scan stays fused with the scatter that ends it, and so takes no memory.
  Goal goal;
  goal_scatter(&goal, s->op, s->values, s->indices.index, s->indices.used);
  goal.outputs[0] = s->region;
  goal.without_scan = true;
  if ((s->values->costly || s->indices.index->costly) && !takes_one_pass(&o->evaluator, &goal)) return false;
  if (is_small) return true;
  return !facts_monotone(s->indices.facts) && judge_map(s) != MAP_ORDINARY;
}

// Gives what the slots become, from that start if there is one. False, with nothing done, if a pass is to take over.
static bool find_totals(Scatter *s, Expr *start, Expr **totals) {
  const Expr *before = s->o->builder.last;
  Total total = {s->op, s->values, s->facts, start};
  if (!s->target) operation_expect_room(s->o, s->region.end, dtype_size(s->region.type));
  totals_by_slot(s->o, &total, 1, &s->indices, s->region.end);
  *totals = s->target ? total.values : operation_store(s->o, total.values);
  return is_float_sum(s->op, s->region.type) || !method_backs_out(s->o, before);
}

// ---- Choosing ----

void scatter_into_target(Scatter *s) {
  Builder *b = &s->o->builder;
  Term totals = {0};
  if (suits_totals(s) && find_totals(s, build_cast(b, array_read(s->target, b), s->values->type), &totals.expr)) {
    s->o->length = s->target->length;
    operation_write(s->o, &totals);
  } else {
    scatter(s);
  }
}

Expr *scatter_into_new(Scatter *s, Expr *start, bool is_identity) {
  Operation *o = s->o;
  Builder *b = &o->builder;
  Expr *totals;
  if (suits_totals(s) && find_totals(s, is_identity ? NULL : start, &totals)) return totals;
  if (start && s->indices.index->length == 0) return build_sized(b, start, s->region.end);
  Expr *memory = operation_allocate(o, s->region.type, s->region.end);
  s->region.buffer = memory->load.region.buffer;
  Goal goal;
  goal_start(&goal, SINK_STORE, s->region.end, start);
  goal.outputs[0] = s->region;
  if (start) operation_run(o, &goal, NULL);
  const Expr *before = b->last;
  scatter(s);
  builder_trim(b, before, NULL, 0);
  return memory;
}

Expr *scatter_to_new(Operation *o, Operator op, Expr *values, const Indices *indices, Expr *start, int64_t extent) {
  // A scan that runs backwards cannot feed a scatter, and must be one that the planner can store.
  if (values->costly) values = build_result(&o->builder, values, values->length);
  Scatter s = {o, op, values, *indices, .region = {NULL, values->type, .stride = 1, .end = extent}};
  return scatter_into_new(&s, start, false);
}
