// Flattening a goal's recipes into one pass, all under expr_lock(). lower_goal.c has its scan and its sink, lower.c the
// nodes, lower_call.c the functions of scripts, and emitter.c the steps that they all write.
#pragma once

#include "plan/plan.h"

// ---- Writing a pass's programs, so that nothing is computed or loaded twice ----

typedef struct {
  Pass *pass;
  Program *program; // the pass's own, or a combiner's
  int weight;
  bool full; // something did not fit; the values returned since are meaningless
} Emitter;

// Without looking for an equal one.
Value emit_new_step(Emitter *e, StepKind kind, Dtype type, int slot, Value a, Value b, Value c);
Value emit_step(Emitter *e, StepKind kind, Dtype type, int slot, Value a, Value b, Value c);
Value emit_leaf(Emitter *e, StepKind kind, Dtype type, int slot);
// Parameters are never merged, for then a pass's shape would depend on their values.
int emit_parameter_slot(Emitter *e, Bits bits);
Value emit_parameter(Emitter *e, Dtype type, Bits bits);
Value emit_literal(Emitter *e, Dtype type, Bits bits);
Value emit_apply(Emitter *e, Operator op, Value a, Value b);
// NO_VALUE is true.
Value emit_both(Emitter *e, Value a, Value b);
// base < bound, where a base of NO_VALUE is the position.
Value emit_below(Emitter *e, Value base, int64_t bound);
int input_slot(Emitter *e, StepKind kind, const Region *region);

// ---- Lowering ----

// Where a node is evaluated: which of its elements each value of some base stands for. The base is the pass's position,
// or an index computed by a gather. Views only change the mapping, and so cost nothing when the pass runs.
typedef struct {
  // For a base in begin .. end - 1 the element is first + (base - begin) * step. Elsewhere there is none.
  int64_t begin, end, first, step;
  int64_t extent; // the base is below this wherever the guard holds
  Value base;     // NO_VALUE for the position
  Value guard;    // where this is false, no element is needed; NO_VALUE if all are
  int detour;     // if the base is a detour's, its number from 1
} Mapping;

static inline Mapping mapping_whole(int64_t length, Value base, Value guard) {
  return (Mapping){.end = length, .step = 1, .extent = length, .base = base, .guard = guard};
}

enum { MAX_VISITS = 768, VISITS_PER_WEIGHT = 6, MAX_DETOURS = 32 };

// A base that was computed from the elements of another mapping, for a view with uneven strides.
// Further strides start from that mapping
// again, so that two transposes cancel even with other work between them.
typedef struct {
  Mapping from;
  Strides strides;
  const Program *program;
  Value base;
} Detour;

typedef struct {
  const Expr *expr;
  const Program *program;
  Mapping mapping;
  Value value;
} Visit;

typedef struct {
  Emitter emitter;
  Plan *plan;
  const Goal *goal;
  const Policy *policy;
  bool measuring;
  bool out_of_memory;
  bool backwards;     // position 0 is the goal's last element
  bool wants_to_turn; // the scan runs the other way
  bool without_scan;  // in the node in hand
  Expr *result;       // the innermost around the node in hand
  const Expr *scan;   // the one that is fused
  Expr *scan_result;  // the innermost around that
  Expr *obstacle;
  int visits, remembered;
  int detour_count;
  Detour detours[MAX_DETOURS];
  Visit memory[MAX_VISITS];
  Value called[MAX_VISITS][MAX_COLUMNS]; // the results of calls, by their visit
} Lowering;

// From then on, values are meaningless.
static inline bool lowering_stopped(const Lowering *l) { return l->emitter.full || l->obstacle || l->wants_to_turn; }

// For the operand of a view, which has `length` elements.
Mapping mapping_through_view(const Mapping *outer, int64_t first, int64_t step, int64_t length);
// The same region, counted by the base.
Region mapping_region(const Mapping *mapping, const Region *region);
Value lower(Lowering *l, Expr *expr, const Mapping *at);
// NO_VALUE for NULL.
Value lower_optional(Lowering *l, Expr *expr, const Mapping *at);
// Whether the node's element exists and is needed; NO_VALUE if it always is.
Value lower_presence(Lowering *l, const Mapping *at);
Value lower_index(Lowering *l, const Mapping *at);
void lower_fault(Lowering *l, Check check, Value bad, Value index, Value culprit);
void lower_scan(Lowering *l, Expr *expr, const Mapping *at);
void lower_call(Lowering *l, Expr *call, const Mapping *at, Value *results);

typedef struct {
  bool too_large; // to be a pass at all
  int weight, inputs;
  Expr *obstacle;     // a result with a scan that cannot be part of this pass
  bool out_of_memory; // and so too large
} Lowered;

// Fills the plan's pass and checks, taking no references. Measuring gives only the size, as if every scan could be
// fused.
Lowered lower_goal(const Goal *goal, const Policy *policy, Plan *plan, bool measuring);
