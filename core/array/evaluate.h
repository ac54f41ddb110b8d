// Running goals: storing what must be stored first, then the goal's own pass.
#pragma once

#include "array/array.h"
#include "device/device.h"
#include "plan/backend.h"
#include "plan/plan.h"

// Where and how the work of one call runs.
typedef struct {
  Call *call;
  Stream *stream;
  Policy policy;
  bool sampling; // its passes only look at a little of a map, and are not counted
  bool unasked;  // nobody may need what it computes, so it runs no loop
  bool compiles_loops;
} Evaluator;

Status evaluator_start(Evaluator *evaluator, Call *call, Device *device);
const Backend *evaluator_backend(const Evaluator *evaluator);
// A new reference.
Status evaluator_allocate(Evaluator *evaluator, Dtype type, int64_t length, Buffer **buffer);

// The caller has cleared the way for the outputs. `reduced` takes the outcome's values, one for each column, or is
// NULL. An output without a buffer gets a new one, which the caller releases even after a failure; it is taken as late
// as possible, so that a chain of prerequisites holds two at a time. A goal is waited for if it can fault, or if the
// host takes its outcome.
Status evaluate(Evaluator *evaluator, Goal *goal, Bits *reduced);
// Likewise, but the checks take a pass of their own first, so that a fault leaves the outputs as they were.
Status evaluate_checked(Evaluator *evaluator, Goal *goal, Bits *reduced);

// What some work reads and writes. A region may lack a buffer.
typedef struct {
  const Region *regions;
  int count;
} Touched;

// Work other than a pass is queued between these, and the second gets its status. The caller has pinned what it reads
// of any array.
Status work_begin(Evaluator *evaluator, Touched read, Touched written);
Status work_end(Evaluator *evaluator, Touched read, Touched written, Status status);
// Waits for the work that writes to a mailbox, which ends at the event or else with the stream's, then copies the
// mailbox out and gives it back. Even work that was only partly queued must be waited for in this way.
Status evaluator_empty_mailbox(const Evaluator *evaluator, Event *event, void *mailbox, void *contents, size_t bytes);

// What a goal's own pass will be like.
typedef struct {
  bool can_fault, safe_in_place, loops;
} Prospect;
// Stores all that the goal's own pass needs, but does not run it.
Status evaluate_prerequisites(Evaluator *evaluator, Goal *goal, Prospect *prospect);

Status evaluate_store(Evaluator *evaluator, Expr *result);
// For a result of which nobody may need all. A loop, which might not end for the rest, counts as a fault.
Status evaluate_store_unasked(Evaluator *evaluator, Expr *result);
// Into new memory, packed. A new reference.
Status evaluate_to_buffer(Evaluator *evaluator, Expr *expr, Buffer **buffer);
// Replaces each column by a load of new memory, in one pass of that length. It stores as many elements, unless it
// totals walks. A failure goes to the builder.
void evaluate_columns(Evaluator *evaluator, Builder *b, Expr **columns, int count, int64_t length, int64_t stored);
Status evaluate_to_host(Evaluator *evaluator, Expr *expr, void *elements);
// Without a pass. False unless the recipe holds only constants and operators, and has no fault.
bool evaluate_constant(const Expr *expr, Bits *value);
// Stores operands until a new result is within the limits of a recipe.
Status evaluate_excess(Evaluator *evaluator, Expr *result);

// ---- Packed elements, for work other than passes. Such a region is pinned, or after a failure has no buffer ----

Status packed_create(Evaluator *evaluator, Dtype type, int64_t length, Region *packed);
// Where that many values lie, at least one; in new memory if need be.
Status packed_fill(Evaluator *evaluator, Expr *expr, int64_t length, Region *packed);
// Leaves it without a buffer, which it need not have had.
void packed_drop(Region *packed);
// Of new memory that the work has filled.
Expr *build_packed(Builder *b, const Region *packed);
