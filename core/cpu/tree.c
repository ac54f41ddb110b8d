#include "cpu/tree.h"

#include <string.h>

#include "cpu/loops.h"

enum { MAX_LEVELS = 32 };

// Of a level, from the inputs at level 0. A state without a partner goes up alone.
static int64_t level_count(const Tree *tree, int level) { return ((tree->count - 1) >> level) + 1; }

static int64_t batch_count(int64_t first, int64_t n) { return n - first < MERGE_BATCH ? n - first : MERGE_BATCH; }

static int size_of(const Tree *tree, int column) { return dtype_size(merger_type(tree->merger, column)); }

void tree_lay_out(Tree *tree, int64_t width, Arena *arena) {
  int64_t half = (width + 1) / 2, batch = batch_count(0, half);
  tree->lefts = states_take(tree->merger, width + MAX_LEVELS, arena);
  tree->rights = states_take(tree->merger, half, arena);
  tree->left_heads = arena_take(arena, width + MAX_LEVELS, 1);
  tree->right_heads = arena_take(arena, half, 1);
  for (int k = 0; k < 2; k++) {
    tree->levels[k] = states_take(tree->merger, half, arena);
    tree->spares[k] = states_take(tree->merger, batch, arena);
    tree->level_heads[k] = arena_take(arena, half, 1);
  }
}

static void pick(const Tree *tree, States out, const uint8_t *condition, States yes, States no, int64_t n) {
  for (int k = 0; k < tree->merger->columns; k++)
    vector_loops()->select[size_of(tree, k)](out.columns[k], condition, yes.columns[k], no.columns[k], n);
}

// A batch in which a later state that holds a head stays as it is. The combiner must not see such a pair, so it gets
// a copy of a proper one instead.
static void merge_batch(Tree *tree, States out, States earlier, States later, const uint8_t *heads, int64_t n) {
  const Merger *merger = tree->merger;
  if (!heads || !memchr(heads, 1, n)) {
    merge(merger, tree->frame, out, earlier, later, n);
    return;
  }
  const uint8_t *proper = memchr(heads, 0, n);
  if (!proper) {
    states_copy(merger, out, later, n);
    return;
  }
  for (int k = 0; k < 2; k++) {
    States side = k == 0 ? earlier : later;
    states_fill(merger, out, states_from(merger, side, proper - heads), n);
    pick(tree, tree->spares[k], heads, out, side, n);
  }
  merge(merger, tree->frame, tree->spares[0], tree->spares[0], tree->spares[1], n);
  pick(tree, out, heads, later, tree->spares[0], n);
}

static void merge_level(Tree *tree, States out, States earlier, States later, const uint8_t *heads, int64_t n) {
  const Merger *merger = tree->merger;
  for (int64_t i = 0; i < n; i += MERGE_BATCH) {
    lookahead_advance(tree->lookahead);
    merge_batch(tree, states_from(merger, out, i), states_from(merger, earlier, i), states_from(merger, later, i),
                heads ? heads + i : NULL, batch_count(i, n));
  }
}

static void raise_heads(Tree *tree, uint8_t *out, uint8_t *left_heads, const uint8_t *heads, int64_t n) {
  vector_loops()->split[1](left_heads, tree->right_heads, heads, n);
  if (n % 2) tree->right_heads[n / 2] = false;
  vector_loops()->apply[OP_OR][DTYPE_BOOL](out, left_heads, tree->right_heads, (n + 1) / 2);
}

States tree_climb(Tree *tree, States inputs, const uint8_t *heads, int64_t n) {
  const Merger *merger = tree->merger;
  tree->count = n;
  tree->segmented = heads;
  int64_t kept = 0;
  for (int level = 0; n > 1; n = level_count(tree, ++level)) {
    States lefts = states_from(merger, tree->lefts, kept), above = tree->levels[level % 2];
    for (int k = 0; k < merger->columns; k++)
      vector_loops()->split[size_of(tree, k)](lefts.columns[k], tree->rights.columns[k], inputs.columns[k], n);
    if (heads) {
      raise_heads(tree, tree->level_heads[level % 2], tree->left_heads + kept, heads, n);
      heads = tree->level_heads[level % 2];
    }
    merge_level(tree, above, lefts, tree->rights, heads ? tree->right_heads : NULL, n / 2);
    if (n % 2) states_copy(merger, states_from(merger, above, n / 2), states_from(merger, lefts, n / 2), 1);
    inputs = above;
    kept += (n + 1) / 2;
  }
  return inputs;
}

void tree_descend(Tree *tree, States carry, int skipped, States out) {
  const Merger *merger = tree->merger;
  int top = 0;
  int64_t kept = 0;
  while (level_count(tree, top) > 1) kept += level_count(tree, ++top);
  if (top == 0) states_copy(merger, out, carry, 1 - skipped);
  // What is before a pair is before its left state, and with that one merged in, before its right.
  States before = carry;
  for (int level = top - 1; level >= 0; level--) {
    int64_t n = level_count(tree, level);
    kept -= (n + 1) / 2;
    merge_level(tree, tree->rights, before, states_from(merger, tree->lefts, kept),
                tree->segmented ? tree->left_heads + kept : NULL, n / 2);
    bool skips = level == 0 && skipped;
    States evens = skips ? tree->rights : before, odds = skips ? states_from(merger, before, 1) : tree->rights;
    before = level == 0 ? out : tree->levels[(level - 1) % 2];
    for (int k = 0; k < merger->columns; k++)
      vector_loops()->weave[size_of(tree, k)](before.columns[k], evens.columns[k], odds.columns[k], n - skips);
  }
}
