// Scatter. Where the grouping of duplicates matters, they are sorted and folded first. Otherwise, on a back end that
// does not keep their order, what is known of the map picks the method.
#include "ops/fold.h"
#include "ops/order.h"
#include "ops/parts.h"
#include "ops/table.h"
#include "ops/totals.h"

typedef struct {
  Operation *o;
  Operator op; // one that a pass scatters with
  Expr *values;
  Indices indices;
  bool uses_all;  // if the map passes its checks
  bool in_order;  // the last duplicate must win
  bool is_stored; // the map is, and so is likely to come again
  bool is_strict; // an index out of range is an error
  Array *target;  // or NULL for new memory, which nobody has seen, so that a fault may spoil it
  Region region;  // its type and length, and that memory
  Facts *facts;   // of the values, or NULL
  bool of_lines;  // so far each index stands for many elements, and the region's length is that of their axis
} Scatter;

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

// By a map that has been checked. Returns false, with the target as it was, if the
// method does not suit or does not fit.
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

// Checks the map, and gives all that it may do from one position to the next.
static int64_t survey_moves(const Scatter *s) {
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
  return indices->index->length < 2 || (indices->line.known && indices->line.step != 0);
}

static bool is_known_distinct(const Indices *indices) {
  int64_t repeats, moves;
  return is_linear(indices) || (facts_recall(indices->facts, FACT_REPEATS, &repeats) && !repeats) ||
         (facts_recall(indices->facts, FACT_MOVES, &moves) && is_monotone(moves) && !(moves & MOVES_NOWHERE));
}

// Where duplicates are adjacent, narrows the used positions to the last for each slot.
static void keep_ends_of_runs(Builder *b, Indices *indices) {
  Expr *slots = build_slots(b, indices, -1);
  indices->used = build_both(b, indices->used, build_apply(b, OP_NE, slots, build_next(b, slots, -1)));
}

// Sorts the indices by slot, stably, and gives their order. That costs nothing for the slots that they do not name.
// Those that are not used come first, so that a map which never falls stays as it is, and folds to the same bits.
static Expr *sort_by_slot(Operation *o, Indices *indices, int64_t extent) {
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

// Narrows them likewise by claims: each slot that the map names gets the last position that names it.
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

// Checks the map. Then either scatters and returns true, or leaves only one position in use for each slot.
static bool resolve_duplicates(Scatter *s) {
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

// Makes the first duplicate the last.
static void turn_round(Scatter *s) {
  Builder *b = &s->o->builder;
  s->values = build_reverse(b, s->values);
  s->indices = (Indices){build_reverse(b, s->indices.index), .used = build_reverse(b, s->indices.used)};
  s->op = OP_LAST;
}

// ---- With an operator that a pass knows ----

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

// ---- Into new memory ----

// Gives the memory, filled with `start` if there is one.
static Expr *scatter_into_new(Scatter *s, Expr *start) {
  Operation *o = s->o;
  Builder *b = &o->builder;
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
  Expr *totals;
  return suits_totals(&s) && find_totals(&s, start, &totals) ? totals : scatter_into_new(&s, start);
}

// ---- The call ----

typedef struct {
  Operation o;
  const ScatterOptions *options;
  Scatter scatter;
  Fold fold;
  Term values;
  Term before; // the target's kind, the fill, or nothing where each slot starts with its first value
  Along along; // with an axis
} ScatterCall;

// Duplicates are settled among the map's entries. These two go from there to the positions of the call.
static Expr *spread(ScatterCall *c, Expr *x) {
  return c->scatter.of_lines ? along_spread(&c->along, &c->o.builder, x) : x;
}

static Indices locate(ScatterCall *c, const Shape *shape, Expr *places, Expr *used) {
  Indices indices = {places, .used = used};
  if (!c->scatter.of_lines) return indices;
  indices = along_indices(&c->along, &c->o, shape, &indices);
  // Whole lines are written in turn, so the methods for a map that never falls suit them.
  facts_note(indices.facts, FACT_MOVES, MOVES_UP | MOVES_NOWHERE);
  return indices;
}

static Expr *take_located(ScatterCall *c, Expr *x, const Shape *shape, Expr *places, Expr *used) {
  Indices indices = locate(c, shape, places, used);
  return build_take(&c->o.builder, x, indices.index, indices.used, indices.facts);
}

static Expr *read_target(const Scatter *s) { return array_read(s->target, &s->o->builder); }

// Whether the order or the grouping of duplicates matters, beyond which of them comes last.
static bool needs_fold(const ScatterCall *c) {
  const Fold *f = &c->fold;
  if (f->op == OP_FIRST || f->op == OP_LAST) return false;
  if (f->callee.closure || f->kinds[0].name || c->before.kind.name) return true;
  const Array *target = c->scatter.target;
  if (dtype_is_half(target ? array_dtype(target) : f->types[0]) && (f->op != OP_ADD || !c->scatter.region.end))
    return true;
  if (!is_float_sum(f->op, f->types[0]))
    return dtype_is_float(f->types[0]) && f->op == OP_MUL && !c->options->any_order;
  // Totals take their time for every slot, named or not. A sort of lines costs little beside that.
  if (c->scatter.of_lines) return c->scatter.indices.index->length <= c->scatter.region.end;
  int64_t extent = c->scatter.region.end, least = evaluator_backend(&c->o.evaluator)->deals ? 1 << 20 : 1 << 10;
  return (extent > least && extent / 8 > c->o.length) || extent >= UINT32_MAX || is_known_distinct(&c->scatter.indices);
}

// Gives each position the exact sum of its run, and of what stands in front of the run's head.
static Expr *sum_runs(ScatterCall *c, Expr *values, Expr *front, Expr *heads, Expr *used) {
  Operation *o = &c->o;
  Builder *b = &o->builder;
  Dtype type = values->type;
  if (!front) front = build_constant(b, type, (Bits)1 << (8 * dtype_size(type) - 1));
  if (!heads) return build_apply(b, OP_ADD_EXACTLY, front, values);
  int64_t length = heads->length;
  Expr *positions = build_cast(b, build_index(b, length), index_type(length));
  Expr *runs = build_running(b, OP_MAX, build_select(b, heads, positions, build_constant(b, positions->type, 0)), NULL);
  runs = build_cast(b, operation_store(o, runs), DTYPE_I64);
  Total total = {OP_ADD, values, .start = front};
  Indices slots = locate(c, &c->along.positions, runs, used);
  totals_by_slot(o, &total, 1, &slots, o->length);
  return build_take(b, total.values, slots.index, NULL, slots.facts);
}

static Expr *scan_runs(ScatterCall *c, Expr *values, Expr *heads) {
  Builder *b = &c->o.builder;
  int64_t width = heads->length;
  if (!c->scatter.of_lines) return fold_scan(&c->fold, (Row){{values}}, &(Scanning){width, .heads = heads}).at[0];
  int64_t outer = c->along.outer, inner = c->along.inner;
  Scanning scanning = {c->o.length, .heads = build_transposed(b, spread(c, heads), outer, width, inner)};
  Row scanned = fold_scan(&c->fold, (Row){{build_transposed(b, values, outer, width, inner)}}, &scanning);
  return build_transposed(b, scanned.at[0], outer, inner, width);
}

// Replaces the values by each slot's running totals, in memory, and leaves the last of them in use.
static void fold_duplicates(ScatterCall *c) {
  Operation *o = &c->o;
  Builder *b = &o->builder;
  Indices *indices = &c->scatter.indices;
  int64_t length = indices->index->length, extent = c->scatter.region.end;
  bool is_distinct = is_known_distinct(indices);
  Term terms[2] = {c->values, c->before};
  const Expr *since = b->last;
  Facts *facts = indices->facts;
  operation_expect_room(o, o->length + (c->scatter.target ? 0 : extent), dtype_size(c->fold.types[0]));
  // Positions that are not used count as slot -1, so these may fall.
  if (!is_distinct && survey_moves(&c->scatter) & MOVES_DOWN) {
    Expr *order = sort_by_slot(o, indices, extent);
    if (terms[0].expr)
      terms[0].expr = operation_store(o, take_located(c, terms[0].expr, &c->along.positions, order, indices->used));
    builder_trim(b, since, (Expr *[]){terms[0].expr, indices->index, indices->used}, 3);
  }
  // For lines, another look at the map may spare far more than it costs.
  if (!is_distinct && c->scatter.of_lines && may_look(o)) {
    is_distinct = !(survey_moves(&c->scatter) & MOVES_NOWHERE);
    if (!b->status) facts_note(facts, FACT_REPEATS, !is_distinct);
  }
  // This load must be gone by the write, which would otherwise copy the whole target for it.
  if (c->scatter.target)
    terms[1].expr = take_located(c, read_target(&c->scatter), &c->along.array, indices->index, indices->used);
  fold_convert(&c->fold, 0, terms, 2);
  Row values = {{terms[0].expr}}, init = {{terms[1].expr}};
  Expr *slots = build_slots(b, indices, -1), *unused = indices->used ? build_not(b, indices->used) : NULL;
  Expr *heads =
      build_either(b, build_below(b, length, 1), build_apply(b, OP_NE, slots, build_view(b, slots, -1, 1, length)));
  // A function must see no position that is not used, so each is a segment of its own, with nothing in front.
  Expr *preceded = spread(c, is_distinct ? indices->used : build_both(b, heads, indices->used));
  if (is_float_sum(c->fold.op, c->fold.types[0])) {
    values.at[0] = sum_runs(c, values.at[0], init.at[0], is_distinct ? NULL : heads, indices->used);
  } else {
    if (init.at[0]) values = fold_choose(&c->fold, preceded, fold_combine(&c->fold, init, values, preceded), values);
    if (!is_distinct) values.at[0] = scan_runs(c, values.at[0], build_either(b, heads, unused));
  }
  c->values = (Term){operation_store(o, build_sized(b, values.at[0], o->length)), .kind = c->fold.kinds[0]};
  if (!is_distinct) keep_ends_of_runs(b, indices);
  builder_trim(b, since, (Expr *[]){c->values.expr, indices->index, indices->used}, 3);
  indices->facts = is_distinct ? indices->facts : NULL;
  c->scatter.uses_all = c->scatter.uses_all && is_distinct;
  c->scatter.op = OP_LAST;
}

// Leaves one entry of the map in use for each line, unless the order of the writes sees to that.
static void choose_among_lines(ScatterCall *c) {
  Builder *b = &c->o.builder;
  Scatter *s = &c->scatter;
  bool only_checks = s->op == OP_FIRST && (s->target || c->before.scalar.kind);
  if (!s->in_order || only_checks || !s->region.end || is_known_distinct(&s->indices) ||
      evaluator_backend(&c->o.evaluator)->scatters_in_order)
    return;
  Expr *entries = s->values = build_index(b, s->indices.index->length);
  if (s->op == OP_FIRST) turn_round(s);
  resolve_duplicates(s);
  if (s->values != entries) c->values.expr = take_located(c, c->values.expr, &c->along.positions, s->values, NULL);
  s->uses_all = s->uses_all && !s->indices.used;
}

// From the map's entries to the elements of the target.
static void spread_lines(ScatterCall *c) {
  Scatter *s = &c->scatter;
  choose_among_lines(c);
  if (s->uses_all) s->indices.used = NULL;
  if (s->indices.used) along_store(&c->along, &c->o, &s->indices);
  s->indices = locate(c, &c->along.array, s->indices.index, s->indices.used);
  s->region.end = shape_length(&c->along.array);
  s->in_order = s->of_lines = false;
}

// A new target has the shape of the values, or of the map if that has more axes, but for its length along the axis.
static void read_along_axis(ScatterCall *c, const Indexing *indexing, Operand values) {
  Along *a = &c->along;
  const Array *target = c->options->target, *given = values.array;
  array_shape(target ? target : given && given->rank >= indexing->map->rank ? given : indexing->map, &a->array);
  indexing_check_axis(indexing, &c->o, a, target);
  if (!target) {
    a->array = a->positions;
    a->array.extents[a->axis] = c->options->length;
    if (shape_length(&a->array) > MAX_LENGTH) REFUSE(&c->o, "the target's length is outside 0..2^48");
  }
  operation_reads_into(&c->o, values, &a->positions, &c->values);
}

static void resolve_along_axis(ScatterCall *c, IndexingTerms *terms) {
  Operation *o = &c->o;
  Scatter *s = &c->scatter;
  Along *a = &c->along;
  // From here on, shapes are those of the target.
  o->shape = a->array;
  s->indices = indexing_resolve_along(terms, o, a);
  s->of_lines = a->moves_lines && o->length > 0;
  s->region.end = s->of_lines ? a->array.extents[a->axis] : shape_length(&a->array);
  if (!s->of_lines && !along_is_flat(a)) s->indices = along_indices(a, o, &a->array, &s->indices);
  terms->where.expr = along_spread(a, &o->builder, terms->where.expr);
}

static void check_target(ScatterCall *c, const Indexing *indexing) {
  Operation *o = &c->o;
  const Array *target = c->options->target;
  Dtype type = array_dtype(target), chosen = c->options->dtype;
  KindName kind = term_kind(c->values);
  if (indexing->fill.kind) REFUSE(o, "fill is only for a new target, given by its length");
  if (chosen && (chosen != type || array_kind(target) == KIND_TEXT))
    REFUSE(o, "dtype is %s, but the target is %s", dtype_name(chosen),
           array_kind(target) == KIND_TEXT ? "text" : dtype_name(type));
  bool is_untyped = c->values.expr ? c->values.expr->length == 0 : array_kind(target) == KIND_DATE;
  if (!is_untyped) operation_expect_target(o, 0, kind, c->values.expr ? c->values.expr->type : DTYPE_NONE, ANY_LENGTH);
  // Through f32, the exact sum of halves would be rounded twice.
  Dtype folded = !dtype_is_half(type) ? type : c->fold.op == OP_ADD ? DTYPE_F64 : DTYPE_NONE;
  fold_choose_type(&c->fold, 0,
                   (Term){.expr = build_constant(&o->builder, target->storage->type, 0), .kind = o->kinds[0]},
                   array_kind(target) ? DTYPE_NONE : folded);
  if (!c->values.expr && array_kind(target) == KIND_NUMBER) typed_cast(&o->builder, c->values, type);
  if (!c->values.expr && array_kind(target) == KIND_DATE && c->fold.kinds[0].name)
    date_from(o, c->values, 0, purpose_of(c->fold.op));
  c->before.kind = o->kinds[0];
}

// What the slots of a new target start as: the fill, else the operator's identity, else their kind's blank.
static Expr *build_start(ScatterCall *c, Scalar fill) {
  Fold *f = &c->fold;
  if (!f->kinds[0].name) {
    fold_convert(f, 0, &c->values, 1);
    if (!fill.kind) return fold_nothing(f).at[0];
    return typed_cast(&c->o.builder, kinds_numbers(&c->o, (Term){.scalar = fill}, "the fill"), f->types[0]);
  }
  if (!c->values.expr) kinds_unify(&c->o, &c->values, 1, FOR_MOVING);
  return build_fill(&c->o, &c->values, fill).expr;
}

static void check_new_target(ScatterCall *c, Scalar fill) {
  Operation *o = &c->o;
  fold_choose_type(&c->fold, 0, c->values, c->options->dtype);
  Kind kind = c->fold.kinds[0];
  if (!kind.name && !c->options->dtype && needs_floats(fill, c->fold.types[0]))
    fold_choose_type(&c->fold, 0, c->values, DTYPE_F64);
  if (c->values.expr && !c->values.kind.name)
    typed_expect_convertible(&o->builder, c->values.expr->type, c->fold.types[0]);
  if (!kind.name)
    build_start(c, fill);
  else
    build_fill(o, &(Term){build_constant(&o->builder, c->fold.types[0], 0), .kind = kind}, fill);
}

// With OP_FIRST, slots that have a value keep it, so only the checks are left.
static void check_only(ScatterCall *c) {
  Goal goal;
  const Indices *indices = &c->scatter.indices;
  goal_scatter(&goal, OP_LAST, c->values.expr ? c->values.expr : indices->index, indices->index, indices->used);
  goal.checks = CHECKS_ONLY;
  operation_run(&c->o, &goal, NULL);
}

static void fill_target(ScatterCall *c) {
  Scatter *s = &c->scatter;
  s->region.type = s->target->storage->type;
  // Halves are rounded only once they have been summed.
  bool widens = s->op == OP_ADD && dtype_is_half(s->region.type);
  if (widens) fold_convert(&c->fold, 0, &c->values, 1);
  s->values = widens ? c->values.expr : kinds_admit(&c->o, 0, c->values, false);
  // Seconds that are not used need not be dates.
  if (array_kind(s->target) == KIND_DATE && !s->uses_all)
    s->values = build_guarded(&c->o.builder, s->values, s->indices.used);
  Term totals = {0};
  if (!suits_totals(s) || !find_totals(s, build_cast(&c->o.builder, read_target(s), s->values->type), &totals.expr)) {
    scatter(s);
    return;
  }
  c->o.length = s->target->length;
  operation_write(&c->o, &totals);
}

static Expr *make_target(ScatterCall *c, Scalar fill) {
  Scatter *s = &c->scatter;
  Expr *start = build_start(c, fill);
  s->values = c->values.expr;
  s->region.type = start->type;
  if (s->op == OP_FIRST && fill.kind) {
    check_only(c);
    return start;
  }
  if (s->op == OP_FIRST) turn_round(s);
  Expr *totals;
  return suits_totals(s) && find_totals(s, fill.kind ? start : NULL, &totals) ? totals : scatter_into_new(s, start);
}

Status array_scatter(Call *call, Operand values, const Indexing *indexing, const ScatterOptions *options,
                     Array **result) {
  ScatterCall c; // large, and filled only as far as it is used
  Operation *o = &c.o;
  Builder *b = &o->builder;
  Scatter *s = &c.scatter;
  IndexingTerms terms;
  Array *target = options->target;
  operation_start(o, call, target);
  o->length = indexing->map->length;
  c.options = options;
  if (!indexing->axis.kind) operation_align(o, values.array);
  // Only a float sum has a use for the facts.
  if (indexing->axis.kind)
    read_along_axis(&c, indexing, values);
  else if (options->op == OP_ADD && values.array && values.array->rank && dtype_is_float(array_dtype(values.array)))
    operation_reads_facts(o, values.array, &c.values);
  else
    operation_reads_operand(o, values, &c.values);
  indexing_read(&terms, o, indexing);
  fold_start(&c.fold, o, options->op ? options->op : OP_LAST, &options->closure, 1);
  if (options->length > MAX_LENGTH) REFUSE(o, "the target's length is outside 0..2^48");
  TRY(operation_open(o));
  c.before = (Term){.scalar = indexing->fill};

  *s = (Scatter){o,
                 c.fold.op,
                 .uses_all = !indexing->where && indexing->bounds != BOUNDS_SKIP,
                 .is_stored = terms.map.expr->kind == EXPR_LOAD,
                 .is_strict = indexing->bounds == BOUNDS_ERROR,
                 .target = target,
                 .facts = c.values.facts,
                 .region = {.stride = 1, .end = target ? target->length : options->length}};
  if (indexing->axis.kind) {
    resolve_along_axis(&c, &terms);
  } else {
    operation_expect_length(o, "the array of values", c.values, o->length);
    s->indices = indexing_resolve(&terms, o, s->region.end);
  }
  if (c.values.expr) c.values.expr = build_guarded(b, c.values.expr, terms.where.expr);
  if (target)
    check_target(&c, indexing);
  else
    check_new_target(&c, indexing->fill);
  fold_choose_order(&c.fold, false);
  s->in_order = !options->any_order && values.array && (s->op == OP_FIRST || s->op == OP_LAST);
  if (!b->status && o->length > 0 && needs_fold(&c)) fold_duplicates(&c);
  if (!b->status && s->of_lines) spread_lines(&c);
  if (b->status) return operation_close(o);

  if (!target)
    c.values.expr = make_target(&c, indexing->fill);
  else if (s->op == OP_FIRST)
    check_only(&c);
  else if (o->length > 0)
    fill_target(&c);
  o->length = s->region.end;
  return operation_finish(o, &c.values, result);
}
