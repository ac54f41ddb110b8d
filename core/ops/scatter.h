// A scatter under way, as its files share it: scatter.c has the call, and scatter_methods.c does the work.
#pragma once

#include "ops/parts.h"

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

// ---- Duplicates ----

bool is_known_distinct(const Indices *indices);
// Checks the map, and gives all the ways in which it may move from one position to the next (expr/facts.h).
int64_t survey_moves(const Scatter *s);
// Sorts the indices by slot, stably, and gives their order. That costs nothing for the slots that they do not name.
Expr *sort_by_slot(Operation *o, Indices *indices, int64_t extent);
// Where duplicates are adjacent, narrows the used positions to the last for each slot.
void keep_ends_of_runs(Builder *b, Indices *indices);
// Checks the map. Then either scatters and returns true, or leaves only one position in use for each slot.
bool resolve_duplicates(Scatter *s);

// ---- The work ----

void scatter_into_target(Scatter *s);
// Gives new memory, whose slots start as `start` if there is one. `is_identity` says that it is the operator's.
Expr *scatter_into_new(Scatter *s, Expr *start, bool is_identity);
