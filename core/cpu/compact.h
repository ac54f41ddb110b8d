// A compaction, block by block: a thread counts what its block keeps, trades that for a place, and packs it there.
#pragma once

#include "cpu/routine.h"
#include "cpu/turns.h"

// What the threads share.
typedef struct {
  Value guard;
  Turns turns;
  int64_t kept; // by the blocks that have had their turn
} Compactor;

// Appends the `count` values that lie in the frame to their outputs. Every earlier block must have been claimed.
void compactor_add(Compactor *compactor, const Frame *frame, Block block, const Value *values, const Strand *outputs,
                   int count);
