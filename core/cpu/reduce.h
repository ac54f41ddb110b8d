// A reduction. A thread merges its blocks element by element, then folds the result in halves into a partial state;
// at the end the partial states are folded likewise. So all of it vectorises, and a float sum is nearly pairwise.
#pragma once

#include "cpu/merge.h"

// What the threads share.
typedef struct {
  Merger merger;
  Bits identity[MAX_COLUMNS];
  bool per_chunk; // a partial state for each chunk, which fixes the order; otherwise one for each worker
  int64_t partial_count;
  States partials;
} Reduction;

// One thread's part.
typedef struct {
  Reduction *reduction;
  Frame frame;
  States lanes, spare; // these swap, since merging in place costs a copy
  int64_t width;
} Reducer;

void reduction_prepare(Reduction *reduction, const Pass *pass, int64_t chunks, int workers, PlacedStep **room);
void reduction_lay_out(Reduction *reduction, Arena *arena);
// Before any worker starts, since some may never do.
void reduction_start(Reduction *reduction);

void reducer_lay_out(Reducer *reducer, Reduction *reduction, int64_t width, Arena *arena);
void reducer_clear(Reducer *reducer);
// The values of n positions from `first` on, which do not go past a multiple of the width.
void reducer_add(Reducer *reducer, const Frame *frame, const Value *values, int64_t first, int64_t n);
// Leaves what was added since the clearing as the partial state of that number.
void reducer_flush(Reducer *reducer, int64_t partial);
// After all workers are done.
void reducer_finish(Reducer *reducer, Bits reduced[MAX_COLUMNS]);
