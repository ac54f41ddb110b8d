#pragma once

#include "array/indexing.h"

// Scatters into the operation's target in the order of the map, which has been checked. Clears *done, with the target
// as it was, if the back end's binned method does not suit or does not fit. `map` is NULL, or is the indices + `base`.
Status scatter_binned(Operation *o, const Indices *indices, Expr *map, int base, Expr *values, bool *done);
