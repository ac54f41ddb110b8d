// Packing unevenly spaced elements, a tile at a time, so that both reads and writes go along memory.
#pragma once

#include "expr/region.h"
#include "expr/strides.h"

// results[i] = the source's buffer at element i of the strides, of which none is 0.
typedef struct {
  Region source; // holds all of those
  Strides strides;
  Region results; // packed, and apart from the source
} Transpose;

// A tile is a box of elements.
typedef struct {
  int extents[MAX_AXES], volume;
  int source_order[MAX_AXES]; // the axes, from the shortest stride to the longest
  int64_t counts[MAX_AXES], count;
  int64_t places[MAX_AXES]; // the results' strides
} Tiling;

// A tile has at most that many elements, whose distances fit an int on both sides.
void tiling_choose(Tiling *tiling, const Strides *strides, int room);
// Whether a pass that fetched the elements in order would use little of each cache line.
bool strides_are_far(const Strides *strides, int size);
