// A combiner made ready to run on many pairs of states at once. Scans and reductions are both built from it.
#pragma once

#include "cpu/routine.h"

// Pairs go through the combiner at most this many at a time, so that its registers stay in the nearest cache.
enum { MERGE_BATCH = 512 };

typedef struct {
  int columns;
  Value results[MAX_COLUMNS];
  Operator named; // if the combiner is just that operator, else OP_NONE
  Routine routine;
} Merger;

// An array of states, by column.
typedef struct {
  char *columns[MAX_COLUMNS];
} States;

void merger_prepare(Merger *merger, const Pass *pass, const Combiner *combiner, PlacedStep **room);
// A frame for merging any number of pairs, in batches of at most `most`.
void merger_lay_out(const Merger *merger, Frame *frame, int64_t most, Arena *arena);
// out[i] = combiner(earlier[i], later[i]). `out` may be either of the others, but may not overlap them otherwise.
void merge(const Merger *merger, Frame *frame, States out, States earlier, States later, int64_t n);

static inline Dtype merger_type(const Merger *merger, int column) {
  return routine_type(&merger->routine, (Value)column);
}

States states_take(const Merger *merger, int64_t n, Arena *arena);
States states_from(const Merger *merger, States states, int64_t first);
States states_of_values(const Merger *merger, const Frame *frame, const Value *values);
// A single state, a column in each element.
States states_of_bits(Bits bits[MAX_COLUMNS]);
void states_copy(const Merger *merger, States to, States from, int64_t n);
// With n copies of the first state of `from`.
void states_fill(const Merger *merger, States to, States from, int64_t n);
