// Selecting, searching and joining; what ops.h says of all operations holds here too.
#pragma once

#include "array/kinds.h"
#include "ops/ops.h"

// ---- Results whose length depends on the values ----

// Each column's elements where the mask is true, or without columns their positions. The others are not computed.
// `out` is NULL, or has a target with room for all for each result, and then one for their number.
Status array_select(Call *call, Array *const *columns, int count, Array *mask, Array *const *out, Array **results);
// The values and the counts.
Status array_runs(Call *call, Array *x, Array *results[2]);
Status array_expand(Call *call, Array *x, Operand counts, Array **result);
Status array_offsets(Call *call, Array *counts, Array **result);

// ---- Finding values ----

// `lines` is an axis, or no segments. For a scalar without an axis it gives *position, and otherwise *result.
Status array_search(Call *call, Array *sorted, Operand values, bool right, const Segments *lines, Array **result,
                    int64_t *position);

// Two tables, with that many key columns each.
typedef struct {
  int count;
  Array *left[MAX_KEYS], *right[MAX_KEYS];
} KeyColumns;

typedef enum { MATCH_EXACT, MATCH_BEFORE, MATCH_AFTER } MatchRule;

// For each left row, the position of the right row that matches it, or 0.
Status array_lookup(Call *call, const KeyColumns *columns, MatchRule rule, Scalar within, Array **result);
// The positions of the left rows and of the right.
Status array_join(Call *call, const KeyColumns *columns, bool keeps_left, Array *results[2]);

// ---- Steps for other operations ----

// The index of each count, that many times, in memory. The counts are i64, and add up to `total`.
Expr *expand_indices(Operation *o, Expr *counts, int64_t total);

// Brings two terms to numbers that match where they do. Dates meet dates or a string as ticks, and numbers as seconds.
Kind unify_pair(Operation *o, Term pair[2], Purpose purpose);
// Changes both, so that they are in the order of a sort even if one has gaps.
void put_gaps_last(Builder *b, Term pair[2]);
// base + how many of the sorted elements are less than each value, or with `right` no greater. The two may have any
// types, and NaN is the greatest. It may work at once.
Expr *search_sorted(Operation *o, Expr *sorted, Expr *values, bool right, int base);
// Likewise from the base `begin`, among the elements from that index up to `end`. Both are i64, for each value.
Expr *build_search(Builder *b, Expr *sorted, Expr *values, bool right, Expr *begin, Expr *end);

// ---- Matching: the keys of two tables become slots, which two rows share exactly if they match ----

enum { LEFT, RIGHT };

typedef struct {
  Expr *slots[2]; // of each side's rows, in an unsigned type. Which slots they are may differ from run to run
  int64_t extent;
  int64_t none; // the one exception: a slot for rows of both sides that match nothing
} Matching;

// Of at least one pair of columns, which have been unified. Neither side is empty. Waits only if it `looks`.
Matching match_rows(Operation *o, const Term (*pairs)[2], int count, bool looks);
