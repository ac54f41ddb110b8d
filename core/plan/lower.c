#include "plan/lowering.h"

bool policy_assumes_stored(const Policy *policy, const Expr *result) {
  for (int k = 0; k < policy->assumed_count; k++)
    if (policy->assumed[k] == result) return true;
  return false;
}

Value lower_optional(Lowering *l, Expr *expr, const Mapping *at) {
  if (!expr) return NO_VALUE;
  return lower(l, expr, at);
}

Value lower_presence(Lowering *l, const Mapping *at) {
  Emitter *e = &l->emitter;
  Value present = at->guard;
  if (at->begin > 0)
    present = emit_both(e, present, emit_apply(e, OP_NOT, emit_below(e, at->base, at->begin), NO_VALUE));
  if (at->end < at->extent) present = emit_both(e, present, emit_below(e, at->base, at->end));
  return present;
}

Value lower_index(Lowering *l, const Mapping *at) {
  Emitter *e = &l->emitter;
  Value index = at->base;
  if (index == NO_VALUE) index = emit_leaf(e, STEP_POSITION, DTYPE_I64, 0);
  if (at->step != 1) index = emit_apply(e, OP_MUL, index, emit_parameter(e, DTYPE_I64, (Bits)at->step));
  int64_t origin = mapping_origin(at);
  if (origin != 0) index = emit_apply(e, OP_ADD, index, emit_parameter(e, DTYPE_I64, (Bits)origin));
  return index;
}

static Value lower_below(Lowering *l, int64_t bound, const Mapping *at) {
  Value below = emit_below(&l->emitter, at->base, mapping_threshold(at, bound));
  if (at->step < 0) return emit_apply(&l->emitter, OP_NOT, below, NO_VALUE);
  return below;
}

static Value lower_load(Lowering *l, const Region *stored, const Mapping *at) {
  Region region = mapping_region(at, stored);
  if (at->base == NO_VALUE) return emit_load(&l->emitter, &region);
  return emit_fetch(&l->emitter, &region, at->base, lower_presence(l, at));
}

static Value lower_take(Lowering *l, Expr *take, const Mapping *at) {
  Value index = lower(l, take->operands[1], at), guard = lower_optional(l, take->operands[2], at);
  guard = emit_both(&l->emitter, guard, lower_presence(l, at));
  Mapping inner = mapping_whole(take->operands[0]->length, index, guard);
  return lower(l, take->operands[0], &inner);
}

void lower_fault(Lowering *l, Check check, Value bad, Value index, Value culprit) {
  Pass *pass = &l->plan->pass;
  Check *checks = l->plan->checks;
  int number = 0;
  while (number < pass->check_count && (checks[number].source != check.source ||
                                        checks[number].message != check.message || checks[number].real != check.real))
    number++;
  l->emitter.full = l->emitter.full || number == MAX_CHECKS;
  if (l->emitter.full) return;
  if (number == pass->check_count) checks[pass->check_count++] = check;
  emit_new_step(&l->emitter, STEP_CHECK, DTYPE_NONE, number, bad, index, culprit);
}

static Value lower_checked(Lowering *l, Expr *checked, const Mapping *at) {
  // The value goes first, so that faults are numbered in the order in which eager evaluation would meet them.
  Value value = lower(l, checked->operands[0], at);
  if (l->goal->checks == CHECKS_DONE) return value;
  Value bad = lower(l, checked->operands[1], at), culprit = lower(l, checked->operands[2], at);
  bad = emit_both(&l->emitter, bad, lower_presence(l, at));
  lower_fault(l, (Check){.source = checked, .placed = true}, bad, lower_index(l, at), culprit);
  return value;
}

static Value lower_column(Lowering *l, const Expr *column, const Mapping *at) {
  Value source = lower(l, column->operands[0], at);
  if (lowering_stopped(l)) return 0;
  if (column->operands[0]->kind == EXPR_CALL) return l->called[source][column->column];
  return emit_leaf(&l->emitter, STEP_SCANNED, column->type, column->column);
}

static void lower_combiner(Lowering *l, Combiner *combiner, int columns, Expr *const *inputs, Expr *const *results) {
  Mapping nowhere = mapping_whole(0, NO_VALUE, NO_VALUE);
  l->emitter.program = &combiner->program;
  combiner->program.count = 0;
  combiner->columns = columns;
  for (int k = 0; k < 2 * columns; k++) emit_leaf(&l->emitter, STEP_ARGUMENT, inputs[k % columns]->type, k);
  for (int k = 0; k < columns; k++) combiner->results[k] = lower(l, results[k], &nowhere);
  l->emitter.program = &l->plan->pass.program;
}

static bool can_store(const Lowering *l, const Expr *result) { return result && result != l->goal->storing; }

// A pass holds one scan, whose elements are the pass's positions in order. Notes what is in the way otherwise.
static bool admit_scan(Lowering *l, const Expr *scan, const Mapping *at) {
  int64_t length = l->goal->length;
  bool covers = at->base == NO_VALUE && scan->length == length && at->end - at->begin == length && at->step != 0;
  bool in_order = at->step == 1 || length == 1;
  // Turning a scatter round would change which duplicate wins, and turning a compaction its order.
  bool can_turn = !l->scan && !l->backwards && l->goal->kind != SINK_SCATTER && l->goal->kind != SINK_COMPACT;
  if (covers && !l->without_scan && (!l->scan || l->scan == scan)) {
    if (in_order) return true;
    l->wants_to_turn = can_turn;
    if (can_turn) return false;
  }
  // The goal's own scan cannot be stored first, so then the other one goes.
  l->obstacle = can_store(l, l->result) ? l->result : l->scan_result;
  l->emitter.full = l->emitter.full || !can_store(l, l->obstacle);
  return false;
}

static void lower_scan(Lowering *l, Expr *expr, const Mapping *at) {
  if (!l->measuring && (!admit_scan(l, expr, at) || l->scan == expr)) return;
  l->scan = expr;
  l->scan_result = l->result;
  // No guard applies: every element counts toward the later ones.
  Mapping all = mapping_whole(expr->length, NO_VALUE, NO_VALUE);
  Scan *scan = &l->plan->pass.scan;
  int columns = expr->scan.columns;
  for (int k = 0; k < columns; k++) scan->inputs[k] = lower(l, expr->operands[k], &all);
  scan->head = lower_optional(l, expr->operands[expr->operand_count - 1], &all);
  scan->exclusive = expr->scan.exclusive;
  lower_combiner(l, &scan->combiner, columns, expr->operands, expr->operands + columns);
}

static Value lower_result(Lowering *l, Expr *result, const Mapping *at) {
  if (policy_assumes_stored(l->policy, result)) {
    // The pass will not run, so the address need only differ from all others.
    Region imagined = {(Buffer *)result, result->type, .stride = 1, .end = result->length};
    return lower_load(l, &imagined, at);
  }
  Expr *outer = l->result;
  l->result = result;
  Value value = lower(l, result->operands[0], at);
  l->result = outer;
  return value;
}

static Value lower_node(Lowering *l, Expr *expr, const Mapping *at) {
  Emitter *e = &l->emitter;
  Expr **operands = expr->operands;
  Mapping inner = *at;
  Value values[3] = {NO_VALUE, NO_VALUE, NO_VALUE};
  switch (expr->kind) {
  case EXPR_CONSTANT: return emit_parameter(e, expr->type, expr->constant);
  case EXPR_ARGUMENT: return emit_leaf(e, STEP_ARGUMENT, expr->type, expr->column);
  case EXPR_INDEX: return lower_index(l, at);
  case EXPR_BELOW: return lower_below(l, expr->bound, at);

  case EXPR_TAKE: return lower_take(l, expr, at);
  case EXPR_CHECKED: return lower_checked(l, expr, at);
  case EXPR_RESULT: return lower_result(l, expr, at);
  case EXPR_SCAN: lower_scan(l, expr, at); return NO_VALUE;
  case EXPR_COLUMN: return lower_column(l, expr, at);
  case EXPR_CALL:
    values[0] = (Value)(l->visits - 1);
    lower_call(l, expr, at, l->called[values[0]]);
    return values[0];
  case EXPR_VIEW:
    inner = mapping_through_view(at, expr->view.first, expr->view.step, operands[0]->length);
    return lower(l, operands[0], &inner);
  case EXPR_GUARDED:
    inner.guard = emit_both(e, at->guard, lower(l, operands[1], at));
    return lower(l, operands[0], &inner);
  default: break;
  }
  for (int k = 0; k < expr->operand_count; k++) values[k] = lower_optional(l, operands[k], at);
  if (lowering_stopped(l)) return 0;
  if (expr->kind == EXPR_APPLY) return emit_apply(e, expr->op, values[0], values[1]);
  StepKind kind = expr->kind == EXPR_CAST ? STEP_CAST : expr->kind == EXPR_BITCAST ? STEP_BITCAST : STEP_SELECT;
  return emit_step(e, kind, expr->type, 0, values[0], values[1], values[2]);
}

Value lower(Lowering *l, Expr *expr, const Mapping *at) {
  if (lowering_stopped(l)) return 0;
  // The emitter merges these, and a function may index one array thousands of times.
  if (expr->kind == EXPR_LOAD) return lower_load(l, &expr->load.region, at);
  for (const Visit *visit = l->memory; visit < l->memory + l->remembered; visit++)
    if (visit->expr == expr && visit->program == l->emitter.program &&
        (expr->kind == EXPR_CONSTANT || mapping_equal(&visit->mapping, at)))
      return visit->value;
  if (l->visits == MAX_VISITS) {
    l->emitter.full = true;
    return 0;
  }
  l->visits++;
  Value value = lower_node(l, expr, at);
  l->memory[l->remembered++] = (Visit){expr, l->emitter.program, *at, value};
  return value;
}

static void lower_sink(Lowering *l, const Mapping *at) {
  const Goal *goal = l->goal;
  Pass *pass = &l->plan->pass;
  Sink *sink = &pass->sink;
  sink->kind = goal->kind;
  sink->count = goal->count;
  sink->op = goal->op;
  l->without_scan = goal->without_scan || goal->kind == SINK_COMPACT;
  sink->guard = lower_optional(l, goal->guard, at);
  l->without_scan = goal->without_scan;
  sink->index = lower_optional(l, goal->index, at);
  for (int k = 0; k < goal->count; k++) sink->values[k] = lower(l, goal->values[k], at);
  if (goal->checks == CHECKS_ONLY) {
    sink->kind = SINK_NONE;
    sink->count = 0;
    sink->guard = sink->index = NO_VALUE;
  }
  for (int k = 0; k < sink->count; k++) {
    if (sink->kind == SINK_REDUCE) sink->identities[k] = (int16_t)emit_parameter_slot(&l->emitter, goal->identities[k]);
    if (sink->kind == SINK_STORE) pass->outputs[k] = mapping_region(at, &goal->outputs[k]);
    if (sink->kind == SINK_SCATTER || sink->kind == SINK_COMPACT) pass->outputs[k] = goal->outputs[k];
  }
  if (sink->kind == SINK_REDUCE) lower_combiner(l, &sink->combiner, sink->count, goal->values, goal->combined);
}

static Lowered lower_pass(const Goal *goal, const Policy *policy, Plan *plan, bool measuring) {
  // Both structs are large, and are filled only as far as they are used.
  Lowering l;
  Pass *pass = &plan->pass;
  l.plan = plan;
  l.goal = goal;
  l.policy = policy;
  l.measuring = measuring;
  l.wants_to_turn = l.out_of_memory = false;
  do {
    l.backwards = l.wants_to_turn;
    l.wants_to_turn = false;
    l.emitter = (Emitter){.pass = pass, .program = &pass->program};
    l.scan = l.result = l.scan_result = l.obstacle = NULL;
    l.visits = l.remembered = 0;
    pass->length = goal->length;
    pass->program.count = pass->input_count = pass->parameter_count = pass->literal_count = pass->check_count = 0;
    pass->scan.combiner.columns = pass->sink.combiner.columns = 0;
    pass->scan.head = NO_VALUE;
    pass->scan.exclusive = false;
    Mapping at = mapping_whole(goal->length, NO_VALUE, NO_VALUE);
    if (l.backwards) at = mapping_through_view(&at, goal->length - 1, -1, goal->length);
    lower_sink(&l, &at);
  } while (l.wants_to_turn);

  int by_visits = l.visits / VISITS_PER_WEIGHT;
  Lowered lowered = {l.emitter.full, l.emitter.weight > by_visits ? l.emitter.weight : by_visits, pass->input_count,
                     l.emitter.full ? NULL : l.obstacle, l.out_of_memory};
  if (!measuring && !lowering_stopped(&l)) emit_prune(pass);
  return lowered;
}

Lowered lower_goal(const Goal *goal, const Policy *policy, Plan *plan) { return lower_pass(goal, policy, plan, false); }

Lowered lower_to_measure(const Goal *goal, const Policy *policy, Plan *scratch) {
  return lower_pass(goal, policy, scratch, true);
}
