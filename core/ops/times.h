// The option `on`: a time for each element, which never falls within a segment.
#pragma once

#include "ops/segments.h"

// After the segments' check. Gives it the elements' length, and a type of 64 bits.
void times_check(const Segmentation *s, const Array *given, Term *on);
// In the order of the segments, after the `earlier` ones of the first if that is not NULL, and in memory. Fails for one
// that falls or is missing, and so waits.
Expr *times_arrange(const Segmentation *s, Term on, Expr *earlier);
// The window of each of those times, which is `width` long, in seconds for dates. `heads` may be NULL.
Windows times_windows(Operation *o, Term on, Scalar width, Expr *heads);
