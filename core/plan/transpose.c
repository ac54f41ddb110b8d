#include "plan/transpose.h"

#include <stdlib.h>

static void order_by_stride(const Strides *s, int *order) {
  for (int k = 0; k < s->rank; k++) {
    int at = k;
    for (; at > 0 && llabs(s->strides[order[at - 1]]) >= llabs(s->strides[k]); at--) order[at] = order[at - 1];
    order[at] = k;
  }
}

// A short last axis that lies along memory counts as one element. A few rows side by side stay in any cache.
bool strides_are_far(const Strides *s, int size) {
  enum { LINE_BYTES = 64, FEW_ROWS = 16 };
  int order[MAX_AXES], last = s->rank - 1;
  order_by_stride(s, order);
  bool has_run = order[0] == last;
  int64_t rows = 1;
  for (int k = order[has_run] + 1; k < s->rank - has_run; k++) rows *= s->extents[k];
  return rows >= FEW_ROWS && !(has_run && s->extents[last] * size >= LINE_BYTES);
}

// The first axis in that order of which a tile has only part, or -1; and how many elements in a row the tile has.
static int find_run(const Tiling *t, const Strides *s, const int *order, int *run) {
  *run = 1;
  for (int k = 0; k < s->rank; k++) {
    *run *= t->extents[order[k]];
    if (t->extents[order[k]] < s->extents[order[k]]) return order[k];
  }
  return -1;
}

// To at most that extent. Whole warps suit a GPU, but a few tiles share the axis evenly, lest they overlap by much.
static bool grow(Tiling *t, const Strides *s, int axis, int room, int64_t extent) {
  enum { WARP = 32, FEW_TILES = 8, FARTHEST = INT32_MAX / (MAX_AXES + 1) };
  int before = t->extents[axis], others = t->volume / before;
  int64_t pitch = llabs(s->strides[axis]) > t->places[axis] ? llabs(s->strides[axis]) : t->places[axis];
  if (extent > room / others) extent = room / others;
  if (extent > FARTHEST / pitch) extent = FARTHEST / pitch + 1;
  int64_t count = (s->extents[axis] - 1) / extent + 1;
  if (count <= FEW_TILES)
    extent = (s->extents[axis] - 1) / count + 1;
  else if (extent > WARP)
    extent -= extent % WARP;
  if (extent <= before) return false;
  t->extents[axis] = (int)extent;
  t->volume = others * (int)extent;
  return true;
}

// The side with the shorter runs grows, until neither can.
void tiling_choose(Tiling *t, const Strides *s, int room) {
  int result_order[MAX_AXES];
  order_by_stride(s, t->source_order);
  for (int k = s->rank; k--;) {
    result_order[s->rank - 1 - k] = k;
    t->extents[k] = 1;
    t->places[k] = k == s->rank - 1 ? 1 : t->places[k + 1] * s->extents[k + 1];
  }
  t->volume = 1;
  for (bool grew = true; grew;) {
    int read, written;
    int axes[] = {find_run(t, s, result_order, &written), find_run(t, s, t->source_order, &read)};
    int first = axes[read < written], second = axes[read >= written];
    grew = first >= 0 && (grow(t, s, first, room, 2 * (int64_t)t->extents[first]) ||
                          grow(t, s, second, room, 2 * (int64_t)t->extents[second]));
  }
  t->count = 1;
  for (int k = 0; k < s->rank; k++) t->count *= t->counts[k] = (s->extents[k] - 1) / t->extents[k] + 1;
}
