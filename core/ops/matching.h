// Brings the keys of two tables to slots, so that a left row and a right row share one exactly if they match.
#pragma once

#include "array/maps.h"
#include "array/operation.h"

enum { LEFT, RIGHT };

typedef struct {
  Expr *slots[2]; // of each side's rows, in an unsigned type. Which slots they are may differ from run to run
  int64_t extent;
  int64_t none; // the one exception: a slot for rows of both sides that match nothing
} Matching;

// Of at least one pair of columns, which have been unified. Neither side is empty. Waits only if it `looks`.
Matching match_rows(Operation *o, const Term (*pairs)[2], int count, bool looks);
