// The scan of one block by any combiner, as Blelloch's tree: neighbours merge in pairs, level by level, up to the
// block's total, and the state before the block then goes back down. That takes two merges an element, but those of a
// level are independent and lie side by side, so that they vectorise.
#pragma once

#include "cpu/lookahead.h"
#include "cpu/merge.h"

typedef struct {
  const Merger *merger;
  Frame *frame;
  Lookahead *lookahead;
  int64_t count;
  bool segmented;
  States lefts;                                       // the first of each pair, one level after another
  States levels[2];                                   // a level is made from the one in the other
  States rights;                                      // the second of each pair of one level
  States spares[2];                                   // a batch of arguments
  uint8_t *left_heads, *right_heads, *level_heads[2]; // whether a segment starts within those states
} Tree;

// For blocks of at most `width` states. The caller has set the first three fields.
void tree_lay_out(Tree *tree, int64_t width, Arena *arena);
// Returns where the state after the block lies, counted from its last head. `heads` may be NULL.
States tree_climb(Tree *tree, States inputs, const uint8_t *heads, int64_t n);
// Writes the state before each position from `skipped` (0 or 1) on. A carry that meets a head is not used.
void tree_descend(Tree *tree, States carry, int skipped, States out);
