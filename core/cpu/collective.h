// What the threads of a pass work out together: scans, reductions and compactions.
#pragma once

#include "cpu/routine.h"
#include "cpu/sequencer.h"

// ---- Combiners ----
// A combiner made ready to run on many pairs of states at once. Scans and reductions are both built from it.

// Pairs go through the combiner at most this many at a time, so that its registers stay in the nearest cache.
enum { MERGE_BATCH = 512 };

typedef struct {
  int columns;
  Value results[MAX_COLUMNS];
  Operator named;         // if the combiner is just that operator, else OP_NONE
  MultiplyLoop *multiply; // if it is just a product with its exponent
  Routine routine;
} Merger;

// An array of states, by column.
typedef struct {
  char *columns[MAX_COLUMNS];
} States;

// ---- The tree of a scan ----
// The scan of one block by any combiner, as Blelloch's tree: neighbours merge in pairs, level by level, up to the
// block's total, and the state before the block then goes back down. That takes two merges an element, but those of a
// level are independent and lie side by side, so that they vectorise.

typedef struct {
  const Merger *merger;
  Registers *registers;
  Lookahead *lookahead;
  int64_t count;
  bool segmented;
  States lefts;                                       // the first of each pair, one level after another
  States levels[2];                                   // a level is made from the one in the other
  States rights;                                      // the second of each pair of one level
  States spares[2];                                   // a batch of arguments
  uint8_t *left_heads, *right_heads, *level_heads[2]; // whether a segment starts within those states
} Tree;

// ---- Scans ----
// Block by block, a thread finds its block's total alone, trades that for the carry, and merges the carry in.
// The carry is always the earlier totals combined from left to right, so timing cannot change a float.
// A serial scan does only the segments that start in the block alone, and takes the rest on from the carry.
// A recurrence finds its total first, and then does likewise.

// What the threads share.
typedef struct {
  Merger merger;
  ScanLoop *loop;          // for a named operator
  FactorLoop *factor_loop; // for a product or a recurrence; any other combiner takes the tree
  Value inputs[MAX_COLUMNS], head;
  ScanManner manner;
  Sequencer sequencer;
  Bits carry[MAX_COLUMNS]; // the state after the blocks that have had their turn
} ScanChain;

// One thread's part.
typedef struct {
  ScanChain *chain;
  Lookahead *lookahead;
  Registers registers;
  Tree tree;
  uint8_t *first_heads; // the tree's, in the block that has no carry
  States inputs;
  States local, carries; // the loop's: the block's own scan, and a batch of copies of the carry
  States scanned;        // room for the result
  States total;          // from the block's last head
  int64_t count, open;   // the block's length, and how much of it lies before its first head
  Bits carry[MAX_COLUMNS], next_carry[MAX_COLUMNS];
} Scanner;

void scan_chain_prepare(ScanChain *chain, const Pass *pass, PlacedStep **room);
void scanner_lay_out(Scanner *scanner, ScanChain *chain, Lookahead *lookahead, int64_t width, Arena *arena);
// Scans the n inputs that lie in the registers. Every block before this one must have been claimed by some thread.
void scanner_run(Scanner *scanner, const Registers *registers, int64_t block_number, int64_t n, States out);

// ---- Walks ----
// Many walks advance together, so that a step is one merge of vectors. Where they lie side by side, a block is one
// element of each. Otherwise it has whole walks, from which the elements of a step are gathered.

// What the threads share. The chain has the merger, the inputs and the manner.
typedef struct {
  Walks walks;
  int64_t length, pieces; // of the pass, and in a line
  States fronts, totals;  // either may have no columns
} Lines;

typedef struct {
  int64_t first, count; // its position, and its elements
  bool has_front;
} Walk;

// One thread's part.
typedef struct {
  const Lines *lines;
  const ScanChain *chain;
  Registers *registers;
  Lookahead *lookahead;
  States running, spare;
  States elements, fronts, results; // gathered
  int32_t *numbers, *offsets;       // of the walks in hand, and where they start in the block
  int64_t first, end;               // the walks of the block
  Walk walk;                        // the first of those
  int64_t step;                     // that the block is for, or -1 if it has whole walks
} Walker;

Walk walk_of(const Lines *lines, int64_t number);
// It takes the scanner's registers.
void walker_lay_out(Walker *walker, const Lines *lines, Scanner *scanner, int64_t width, Arena *arena);
// Scans the inputs that lie in the registers.
void walker_run(Walker *walker, const Registers *registers, States out);

// ---- Reductions ----
// A thread merges its blocks element by element, then folds the result in halves into a partial state;
// at the end the partial states are folded likewise. So all of it vectorises, and a float sum is nearly pairwise.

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
  Registers registers;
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
void reducer_add(Reducer *reducer, const Registers *registers, const Value *values, int64_t first, int64_t n);
// Leaves what was added since the clearing as the partial state of that number.
void reducer_flush(Reducer *reducer, int64_t partial);
// After all workers are done.
void reducer_finish(Reducer *reducer, Bits reduced[MAX_COLUMNS]);

// ---- Compactions ----
// Block by block, a thread counts what its block keeps, trades that for a place, and packs it there.

// What the threads share.
typedef struct {
  Value guard;
  Sequencer *sequencer;
  int64_t kept; // by the blocks that have had their turn
} Compactor;

// Appends the `count` values that lie in the registers to their outputs. Every earlier block must have been claimed.
void compactor_add(Compactor *compactor, const Registers *registers, Block block, const Value *values,
                   const Span *outputs, int count);
