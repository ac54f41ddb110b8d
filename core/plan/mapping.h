// Where a node is evaluated: which of its elements each value of some base stands for. The base is the pass's position,
// or an index computed by a gather. Views only change the mapping, and so cost nothing when the pass runs.
#pragma once

#include "plan/pass.h"

typedef struct {
  // For a base in begin .. end - 1 the element is first + (base - begin) * step. Elsewhere there is none.
  int64_t begin, end, first, step;
  int64_t extent; // the base is below this wherever the guard holds
  Value base;     // NO_VALUE for the position
  Value guard;    // where this is false, no element is needed; NO_VALUE if all are
} Mapping;

Mapping mapping_whole(int64_t length, Value base, Value guard);
// For the operand of a view, which has `length` elements.
Mapping mapping_through_view(const Mapping *outer, int64_t first, int64_t step, int64_t length);
// The same region, counted by the base.
Region mapping_region(const Mapping *mapping, const Region *region);
// The element for a base of 0, were there one. It may wrap, and then wraps back when base * step is added.
int64_t mapping_origin(const Mapping *mapping);
// The base at which "element < bound" changes: it holds below this, or with a negative step, from this on.
int64_t mapping_threshold(const Mapping *mapping, int64_t bound);
bool mapping_equal(const Mapping *a, const Mapping *b);
