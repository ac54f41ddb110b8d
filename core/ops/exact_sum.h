// A float sum by slot. It asks for columns of a table, round after round, until it needs no more.
#pragma once

#include "ops/table.h"
#include "ops/totals.h"

enum { MAX_SUM_COLUMNS = 3 }; // in a round

typedef struct {
  Operation *o;
  const Total *total;
  const Indices *slots;
  Expr *start; // NULL if it is +0, too

  Bits shared_scale; // or 0
  unsigned losses;   // that it expects, or has met
  bool is_proven;    // it will meet no others

  // NULL until they are known.
  Expr *scale;   // u64: one for all, or for each slot
  Expr *classes; // u32: of each slot's values
  Expr *cuts;    // how many of each slot's values a shared scale has cut
  Column wide;
} ExactSum;

// Reductions of floats that tell which scales suit them.
enum { SCALE_MEASURES = 3 };
void exact_sum_measure(Builder *b, Expr *x, Operator ops[SCALE_MEASURES], Expr *columns[SCALE_MEASURES]);
// Given those of all the values: notes a scale that serves every slot, if there is one.
void exact_sum_note_scale(Facts *facts, const Bits found[SCALE_MEASURES]);

ExactSum exact_sum_start(Operation *o, const Total *total, const Indices *slots);
// Returns the number of columns.
int exact_sum_ask(const ExactSum *sum, Column *columns);
// Those columns, filled.
void exact_sum_take(ExactSum *sum, const Column *columns, int count);
Expr *exact_sum_finish(const ExactSum *sum);
