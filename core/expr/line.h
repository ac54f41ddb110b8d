// Integer sequences known to be linear, which is how a computed index map turns out to be a mere view.
// Whenever arithmetic could overflow, the answer is "not known".
#pragma once

#include "base/operator.h"

// If known, element i is exactly first + i * step.
typedef struct {
  bool known;
  int64_t first, step;
} Line;

// Whether the line is known and its first `length` elements (at least one) lie in lowest .. highest.
bool line_is_between(Line line, int64_t length, int64_t lowest, int64_t highest);
// The line itself if `type` is an integer type that holds that many of its elements.
Line line_within(Line line, Dtype type, int64_t length);
Line line_apply(Operator op, Line a, Line b);
// values[indices[i]]
Line line_at(Line values, Line indices);
