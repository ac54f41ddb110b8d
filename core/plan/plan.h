// From recipes to passes: given a goal, either the pass that reaches it, or a result that must be stored first.
#pragma once

#include "expr/builder.h"
#include "plan/pass.h"

// A recipe beyond either limit is cut.
enum { MAX_RECIPE_WEIGHT = 64, MAX_RECIPE_INPUTS = 16 };

// A sink, with recipes where a pass has values. Only the first `count` of each list are read.
typedef struct {
  SinkKind kind;
  int64_t length;
  int count;
  Expr *values[MAX_COLUMNS];
  Region outputs[MAX_COLUMNS];
  Expr *combined[MAX_COLUMNS];
  Bits identities[MAX_COLUMNS];
  Expr *index, *guard;
  Operator op;
  Table table;
  Buffer *outcome; // of an Outcome, to take it on the device, so that only a check waits; or NULL

  Expr *storing;     // the result that this goal stores, if any
  bool without_scan; // scans are stored first
  bool distinct;     // no index of a scatter comes twice
  enum { CHECKS_TOO, CHECKS_ONLY, CHECKS_DONE } checks;
} Goal;

// Sets the fields that every goal has, and no lists but the first value.
void goal_start(Goal *goal, SinkKind kind, int64_t length, Expr *value);
// Stores the value, packed, at the start of a buffer.
void goal_store_packed(Goal *goal, Expr *value, int64_t length, Buffer *buffer);
// At each position of the index. The guard may be NULL. The output is left to be set.
void goal_scatter(Goal *goal, Operator op, Expr *value, Expr *index, Expr *guard);
// Each column by its operator, which commutes.
void goal_reduce(Goal *goal, Builder *b, const Operator *ops, Expr *const *columns, int count);

// What a goal's recipes may hold, as in Expr. It takes no planning.
typedef struct {
  bool checked, costly;
} Outlook;
Outlook goal_outlook(const Goal *goal);

// What the planner may store, and may take to be stored.
typedef struct {
  uint64_t call;  // tells one call from another; never 0
  bool frugal;    // store nothing by choice
  bool dry;       // for `explain`: the pass will not run
  Expr **assumed; // for `explain`: results to treat as stored
  int assumed_count;
} Policy;

bool policy_assumes_stored(const Policy *policy, const Expr *result);

// What a fault's number stands for.
typedef struct {
  Expr *source; // a checked node, or a call
  int message;  // of the call's function
  bool real;    // the value to blame is an f64
  bool placed;  // false within a scan's operator, which sees no positions
  bool whole;   // the pass checks every element
} Check;

// All that the error for a check needs, so that it can outlive the recipe. Nothing is counted.
typedef struct {
  Check check; // without its source
  Fault fault;
  struct ScalarFunction *function; // or NULL
  bool is_signed;                  // of a bad index
} Blame;

// Of an input that is fetched: if one step does so, at every position and by strides alone, its buffer's elements.
// Otherwise the rank is 0.
typedef struct {
  Strides strides;
  Value step; // before pruning
} Route;

typedef struct {
  // A new reference; if set, nothing else is.
  Expr *store_first;
  bool by_choice; // the goal could be reached without it
  bool unasked;   // and may not need all of it

  // Its inputs are pinned, unless the policy is dry.
  Pass pass;
  Check checks[MAX_CHECKS];
  bool pinned;
  bool has_routes;
  Route routes[MAX_INPUTS];
  Expr *repeated;   // a result that is broadcast, and had better be computed once
  bool repeats_all; // every element of that is needed
} Plan;

// A thread has one plan, which it releases before it asks for the next.
Status plan_goal(const Goal *goal, const Policy *policy, Plan **made);
// Lets writers go on, once the pass is queued.
void plan_unpin(Plan *plan);
void plan_release(Plan *plan);

// Records that a call has reached the goal, so that the next one stores what is costly to compute again.
void plan_note_reached(const Goal *goal, const Policy *policy);
// A new reference to the operand to store so that a new result comes within the limits, or NULL if it is.
Status plan_find_excess(Expr *result, Expr **excess, bool *by_choice);

// Tells the maps that a pass without a fault has checked whole.
void plan_note_passed(const Plan *plan);
// The error for an outcome with a fault.
Status plan_explain_fault(const Plan *plan, const Outcome *outcome);
Blame blame_of(const Check *check);
Status blame_explain(const Blame *blame, const Outcome *outcome);
// What a pass moves if each element is fetched once, and `stored` positions reach its outputs.
double pass_bytes_read(const Pass *pass);
double pass_bytes_written(const Pass *pass, int64_t stored);
// Appends two lines for `explain`, and returns the bytes that the pass moves.
double plan_describe(const Plan *plan, Text *text);
