// Deciding where to cut: which result, if any, is stored before a goal's own pass.
#include "plan/plan.h"

#include "base/threads.h"
#include "plan/lowering.h"

enum { MAX_ROOTS = MAX_COLUMNS + 2 };

void goal_start(Goal *goal, SinkKind kind, int64_t length, Expr *value) {
  goal->kind = kind;
  goal->length = length;
  goal->count = 1;
  goal->values[0] = value;
  goal->index = goal->guard = goal->storing = NULL;
  goal->op = OP_NONE;
  goal->outcome = NULL;
  goal->without_scan = goal->distinct = false;
  goal->checks = CHECKS_TOO;
}

void goal_store_packed(Goal *goal, Expr *value, int64_t length, Buffer *buffer) {
  goal_start(goal, SINK_STORE, length, value);
  goal->outputs[0] = region_packed(buffer, value->type, length);
}

void goal_scatter(Goal *goal, Operator op, Expr *value, Expr *index, Expr *guard) {
  goal_start(goal, SINK_SCATTER, index->length, value);
  goal->op = op;
  goal->index = index;
  goal->guard = guard;
}

void goal_reduce(Goal *goal, Builder *b, const Operator *ops, Expr *const *columns, int count) {
  goal_start(goal, SINK_REDUCE, columns[0]->length, NULL);
  goal->count = count;
  for (int k = 0; k < count; k++) {
    goal->values[k] = columns[k];
    goal->combined[k] = build_combination(b, ops[k], columns[k]->type, k, count);
    operator_identity(ops[k], columns[k]->type, &goal->identities[k]);
  }
}

bool policy_assumes_stored(const Policy *policy, const Expr *result) {
  for (int k = 0; k < policy->assumed_count; k++)
    if (policy->assumed[k] == result) return true;
  return false;
}

static int list_roots(const Goal *goal, Expr **roots) {
  int count = 0;
  for (; count < goal->count; count++) roots[count] = goal->values[count];
  if (goal->index) roots[count++] = goal->index;
  if (goal->guard) roots[count++] = goal->guard;
  return count;
}

Outlook goal_outlook(const Goal *goal) {
  Expr *roots[MAX_ROOTS];
  Outlook outlook = {0};
  for (int k = list_roots(goal, roots); k--;) {
    outlook.checked |= roots[k]->checked;
    outlook.costly |= roots[k]->costly;
  }
  return outlook;
}

static bool is_view(const Expr *expr) { return expr->kind == EXPR_VIEW || expr->kind == EXPR_STRIDED; }

// Each walk has a number, by which it meets a shared node only once. Otherwise its time could be exponential.
static uint64_t walks; // under expr_lock()

static bool first_visit(Expr *expr, uint64_t walk) {
  if (expr->walk == walk) return false;
  expr->walk = walk;
  return true;
}

// ---- The goal's operands: the nearest results that are not stored ----

typedef enum {
  ANY_OPERAND,
  NO_GENERATOR,
  WORTH_STORING, // nor one of which only a small part is needed
} OperandChoice;

typedef struct {
  const Goal *goal;
  const Policy *policy;
  OperandChoice choice;
  uint64_t walk;
  Expr *heaviest;
} OperandSearch;

// Ranges, constants and random numbers have few shapes of their own, and may be too long to store.
static bool is_generator(const Expr *expr, uint64_t walk) {
  for (int k = 0; k < expr->operand_count; k++) {
    Expr *operand = expr->operands[k];
    if (operand && (operand->findable || (first_visit(operand, walk) && !is_generator(operand, walk)))) return false;
  }
  return true;
}

static void search_operands(OperandSearch *search, Expr *expr) {
  if (!expr || !first_visit(expr, search->walk)) return;
  if (search->choice == WORTH_STORING && is_view(expr) && expr->length < expr->operands[0]->length / 4) return;
  if (expr->kind == EXPR_RESULT && expr != search->goal->storing) {
    if (policy_assumes_stored(search->policy, expr)) return;
    if (search->choice != ANY_OPERAND && is_generator(expr, ++walks)) return;
    if (!search->heaviest || expr->weight > search->heaviest->weight) search->heaviest = expr;
    return;
  }
  for (int k = 0; k < expr->operand_count; k++) search_operands(search, expr->operands[k]);
}

static Expr *heaviest_operand(const Goal *goal, const Policy *policy, OperandChoice choice) {
  Expr *roots[MAX_ROOTS];
  OperandSearch search = {goal, policy, choice, ++walks, NULL};
  for (int k = list_roots(goal, roots); k--;) search_operands(&search, roots[k]);
  return search.heaviest;
}

// ---- The size limit ----

static bool within_limits(int weight, int inputs) { return weight <= MAX_RECIPE_WEIGHT && inputs <= MAX_RECIPE_INPUTS; }

static Expr *measure_for_excess(Expr *result, Plan *scratch, bool *by_choice) {
  static const Policy policy = {.call = 1};
  Goal goal;
  goal_start(&goal, SINK_NONE, result->length, result);
  goal.storing = result;
  scratch->repeated = NULL;
  Lowered size = lower_goal(&goal, &policy, scratch, true);
  Expr *excess = NULL;
  *by_choice = !size.too_large;
  if (size.too_large || !within_limits(size.weight, size.inputs))
    excess = heaviest_operand(&goal, &policy, NO_GENERATOR);
  if (excess) return expr_retain(excess);
  atomic_store_explicit(&result->weight, size.weight, memory_order_relaxed);
  atomic_store_explicit(&result->inputs, size.inputs, memory_order_relaxed);
  return NULL;
}

Status plan_find_excess(Expr *result, Expr **excess, bool *by_choice) {
  *excess = NULL;
  if (within_limits(result->weight, result->inputs)) return STATUS_OK;
  Plan *scratch = thread_memory(THREAD_PLAN, sizeof *scratch);
  if (!scratch) return FAIL_HOST_MEMORY();
  expr_lock();
  *excess = measure_for_excess(result, scratch, by_choice);
  expr_unlock();
  return STATUS_OK;
}

// ---- Costly results that a second call needs ----

typedef struct {
  const Goal *goal;
  const Policy *policy;
  uint64_t walk;
  bool noting;
  bool guarded; // what was found is needed only where a mask holds
} ReuseSearch;

// Walks the costly results that are needed whole. Returns the outermost that an earlier call needed too.
static Expr *search_reused(ReuseSearch *search, Expr *expr) {
  if (!expr || !expr->costly || !first_visit(expr, search->walk)) return NULL;
  if (is_view(expr) && expr->length < expr->operands[0]->length) return NULL;
  if (expr->kind == EXPR_RESULT) {
    if (policy_assumes_stored(search->policy, expr)) return NULL;
    uint64_t *needed_by = &expr->result.needed_by;
    if (search->noting && !*needed_by) *needed_by = search->policy->call;
    // What lies inside it was needed only on its behalf.
    if (*needed_by && *needed_by != search->policy->call)
      return search->noting || expr == search->goal->storing ? NULL : expr;
  }
  // A gather needs only some of its source.
  for (int k = expr->kind == EXPR_TAKE; k < expr->operand_count; k++) {
    Expr *reused = search_reused(search, expr->operands[k]);
    search->guarded |= reused && expr->kind == EXPR_GUARDED;
    if (reused) return reused;
  }
  return NULL;
}

// Without `guarded`, it only notes the call.
static Expr *walk_costly(const Goal *goal, const Policy *policy, bool *guarded) {
  Expr *roots[MAX_ROOTS], *reused = NULL;
  ReuseSearch search = {goal, policy, ++walks, .noting = !guarded};
  for (int k = list_roots(goal, roots); k-- && !reused;) reused = search_reused(&search, roots[k]);
  if (guarded) *guarded = search.guarded;
  return reused;
}

void plan_note_reached(const Goal *goal, const Policy *policy) {
  if (!goal_outlook(goal).costly) return;
  expr_lock();
  walk_costly(goal, policy, NULL);
  expr_unlock();
}

// ---- Plans ----

static Status choose(const Goal *goal, const Policy *policy, Plan *plan) {
  if (!policy->frugal) {
    plan->store_first = walk_costly(goal, policy, &plan->unasked);
    plan->by_choice = plan->store_first != NULL;
    if (plan->store_first) return STATUS_OK;
  }
  // Each operand is within the limits, and a goal may join a few of them.
  Lowered lowered = lower_goal(goal, policy, plan, false);
  if (lowered.out_of_memory) return FAIL_HOST_MEMORY();
  bool heavy = lowered.weight > 2 * MAX_RECIPE_WEIGHT || lowered.inputs > 2 * MAX_RECIPE_INPUTS;
  plan->store_first = lowered.obstacle;
  if (lowered.too_large) {
    plan->store_first = heaviest_operand(goal, policy, ANY_OPERAND);
    if (!plan->store_first) return FAIL(STATUS_INVALID, "the operation is too large for one pass");
  } else if ((heavy || plan->repeated) && !plan->store_first && !policy->frugal) {
    plan->store_first = plan->repeated ? plan->repeated : heaviest_operand(goal, policy, WORTH_STORING);
    plan->by_choice = true;
    plan->unasked = !plan->repeated || !plan->repeats_all;
  }
  return STATUS_OK;
}

Status plan_goal(const Goal *goal, const Policy *policy, Plan **made) {
  Plan *plan = *made = thread_memory(THREAD_PLAN, sizeof *plan);
  if (!plan) return FAIL_HOST_MEMORY();
  Pass *pass = &plan->pass;
  plan->store_first = NULL;
  plan->by_choice = plan->unasked = plan->has_routes = false;
  plan->repeated = NULL;
  pass->uneven = 0;
  expr_lock();
  Status status = choose(goal, policy, plan);
  if (status || plan->store_first) pass->input_count = pass->check_count = 0;
  if (plan->store_first) expr_retain(plan->store_first);
  plan->pinned = !policy->dry;
  for (int k = 0; plan->pinned && k < pass->input_count; k++) buffer_pin(pass->inputs[k].buffer);
  for (int k = 0; k < pass->check_count; k++) expr_retain(plan->checks[k].source);
  expr_unlock();
  return status;
}

void plan_note_passed(const Plan *plan) {
  for (const Check *check = plan->checks; check < plan->checks + plan->pass.check_count; check++) {
    const Fault *fault = check->whole ? check->source->fault : NULL;
    if (fault) facts_note_within(fault->facts, fault->lowest, fault->highest);
  }
}

void plan_unpin(Plan *plan) {
  for (int k = 0; plan->pinned && k < plan->pass.input_count; k++) buffer_unpin(plan->pass.inputs[k].buffer);
  plan->pinned = false;
}

void plan_release(Plan *plan) {
  plan_unpin(plan);
  for (int k = 0; k < plan->pass.check_count; k++) expr_release(plan->checks[k].source);
}
