// Elements that lie along several axes, and the arithmetic of finding them.
#pragma once

#include "base/dtype.h"

enum { MAX_AXES = 8 }; // also of a shape that a script makes; one from a file may have more

// Element i is first + the sum of each of its coordinates, in row order, times that axis's stride. No axis has a single
// element, and no two neighbours could be one. So a rank below 2 means evenly spaced elements.
typedef struct {
  int rank;
  int64_t first, length;
  int64_t extents[MAX_AXES], strides[MAX_AXES];
} Strides;

// False if more than MAX_AXES would be left. With a rank below 2, strides[0] is the step.
bool strides_make(Strides *made, int64_t first, int rank, const int64_t *extents, const int64_t *strides);
bool strides_equal(const Strides *a, const Strides *b);
int64_t strides_at(const Strides *s, int64_t index);
// There is at least one element.
void strides_span(const Strides *s, int64_t *least, int64_t *greatest);
// Makes each element e into first + e * step.
void strides_map(Strides *s, int64_t first, int64_t step);
// Makes each element e, which `inner` has, into inner's element e. False, with no change, if no strides say that.
bool strides_compose(Strides *s, const Strides *inner);
// The same elements, of which there is at least one, with the longest strides first, and none negative. `order` says
// where each of those was.
void strides_sort(const Strides *s, Strides *sorted, Strides *order);
// Whether no element comes twice, and whether none is in both. These may err toward false.
bool strides_are_distinct(const Strides *s);
bool strides_are_apart(const Strides *a, const Strides *b);

// n / divisor is the top half of n * factor, shifted down, where n has fewer bits than the factor's 32 or 64.
typedef struct {
  uint64_t factor;
  int shift;
} Reciprocal;

// The divisor is at least 2, and at most 2^(bits - 1).
Reciprocal reciprocal_of(int64_t divisor, int bits);
