// The state of a lowering, which lower.c shares with lower_call.c.
#pragma once

#include "plan/emit.h"
#include "plan/lower.h"
#include "plan/mapping.h"

enum { MAX_VISITS = 768, VISITS_PER_WEIGHT = 6 };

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
  Visit memory[MAX_VISITS];
  Value called[MAX_VISITS][MAX_COLUMNS]; // the results of calls, by their visit
} Lowering;

// From then on, values are meaningless.
static inline bool lowering_stopped(const Lowering *l) { return l->emitter.full || l->obstacle || l->wants_to_turn; }

Value lower(Lowering *l, Expr *expr, const Mapping *at);
// NO_VALUE for NULL.
Value lower_optional(Lowering *l, Expr *expr, const Mapping *at);
// Whether the node's element exists and is needed; NO_VALUE if it always is.
Value lower_presence(Lowering *l, const Mapping *at);
Value lower_index(Lowering *l, const Mapping *at);
void lower_fault(Lowering *l, Check check, Value bad, Value index, Value culprit);
void lower_call(Lowering *l, Expr *call, const Mapping *at, Value *results);
