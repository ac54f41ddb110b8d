// The scan and the sink of a pass.
#include "plan/lowering.h"
#include "plan/step_set.h"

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
  bool suits_sink = l->goal->kind == SINK_COMPACT ? !scan->scan.window && !scan->scan.walks.piece
                                                  : l->goal->kind != SINK_SCATTER || !scan->scan.walks.piece;
  if (covers && suits_sink && !l->without_scan && (!l->scan || l->scan == scan)) {
    if (in_order) return true;
    l->wants_to_turn = can_turn;
    if (can_turn) return false;
  }
  // The goal's own scan cannot be stored first, so then the other one goes.
  l->obstacle = can_store(l, l->result) ? l->result : l->scan_result;
  l->emitter.full = l->emitter.full || !can_store(l, l->obstacle);
  return false;
}

static void lower_fronts(Lowering *l, const Expr *expr) {
  Pass *pass = &l->plan->pass;
  int columns = expr->scan.columns;
  pass->scan.fronts = expr->operand_count > 3 * columns ? pass->input_count : -1;
  if (pass->scan.fronts < 0) return;
  l->emitter.full = l->emitter.full || pass->input_count + columns > MAX_INPUTS;
  for (int k = 0; !l->emitter.full && k < columns; k++)
    pass->inputs[pass->input_count++] = expr->operands[2 * columns + k]->load.region;
}

void lower_scan(Lowering *l, Expr *expr, const Mapping *at) {
  if (!l->measuring && (!admit_scan(l, expr, at) || l->scan == expr)) return;
  l->scan = expr;
  l->scan_result = l->result;
  // No guard applies: every element counts toward the later ones.
  Mapping all = mapping_whole(expr->length, NO_VALUE, NO_VALUE);
  Scan *scan = &l->plan->pass.scan;
  int columns = expr->scan.columns;
  scan->manner = expr->scan.manner;
  scan->window = expr->scan.window;
  scan->walks = expr->scan.walks;
  if (scan->walks.piece) lower_fronts(l, expr);
  for (int k = 0; k < columns; k++) {
    Expr *input = expr->operands[k];
    scan->inputs[k] = k < columns - scan->manner.exponents ? lower(l, input, &all)
                                                           : emit_literal(&l->emitter, input->type, input->constant);
  }
  scan->head = lower_optional(l, expr->operands[expr->operand_count - 1], &all);
  lower_combiner(l, &scan->combiner, columns, expr->operands, expr->operands + columns);
}

static void lower_sink(Lowering *l, const Mapping *at) {
  const Goal *goal = l->goal;
  Pass *pass = &l->plan->pass;
  Sink *sink = &pass->sink;
  sink->kind = goal->kind;
  sink->count = goal->count;
  sink->op = goal->op;
  if (sink_has_table(sink)) sink->table = goal->table;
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
  bool is_by_position = sink->kind == SINK_STORE && !scan_totals(&pass->scan);
  for (int k = 0; k < sink->count; k++) {
    if (sink->kind == SINK_REDUCE || sink->kind == SINK_TOTAL)
      sink->identities[k] = (int16_t)emit_parameter_slot(&l->emitter, goal->identities[k]);
    if (is_by_position) pass->outputs[k] = mapping_region(at, &goal->outputs[k]);
  }
  for (int k = 0; !is_by_position && k < sink_output_count(sink); k++) pass->outputs[k] = goal->outputs[k];
  if (sink->kind == SINK_REDUCE) lower_combiner(l, &sink->combiner, sink->count, goal->values, goal->combined);
}

Lowered lower_goal(const Goal *goal, const Policy *policy, Plan *plan, bool measuring) {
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
    pass->scan.manner = (ScanManner){0};
    Mapping at = mapping_whole(goal->length, NO_VALUE, NO_VALUE);
    if (l.backwards) at = mapping_through_view(&at, goal->length - 1, -1, goal->length);
    lower_sink(&l, &at);
  } while (l.wants_to_turn);

  int by_visits = l.visits / VISITS_PER_WEIGHT;
  Lowered lowered = {l.emitter.full, l.emitter.weight > by_visits ? l.emitter.weight : by_visits, pass->input_count,
                     l.emitter.full ? NULL : l.obstacle, l.out_of_memory};
  if (!measuring && !lowering_stopped(&l)) pass_prune(pass);
  return lowered;
}
