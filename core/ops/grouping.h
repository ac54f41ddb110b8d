// Work by key that needs no sort. The segments are `by`, and have been checked.
#pragma once

#include "ops/keys.h"
#include "ops/segments.h"
#include "ops/totals.h"

// The operation `unique`.
Status array_unique(Call *call, Array *x, Array **result);

// ---- Slots ----

// Gives each element a slot, unless that has been tried. NULL if the keys are better sorted. May wait.
const Slots *segments_slots(Segmentation *s);

// From 0 to count - 1, as a key to sort by.
KeyWord ids_as_word(Builder *b, Expr *ids, int64_t count);

// Gives the segments their order and flags, from a word that rises with the keys.
void segments_sort(Segmentation *s, KeyWord word);
// Whether that order is inverted, for so many groups.
bool segments_use_places(const Segmentation *s, int64_t count);

// ---- Totals. Any keys will do here, since those without slots are sorted. ----

// As totals_by_slot, of the elements where the mask, if any, holds; but with a total for each group, in key order.
// Counts the groups.
void totals_by_key(Segmentation *s, Total *totals, int count, Expr *mask);
// Each group's first index, and if asked its size.
Expr *firsts_by_key(Segmentation *s, Expr **sizes);
// Likewise for the rows of a fold, with `start`, if given, one more addend of each sum. False, having done no more than
// segments_slots, if the rows need a scan or would be no quicker without. `facts` are those of the first column.
bool fold_by_key(Fold *f, Segmentation *s, Row *row, Expr *mask, Row start, Facts *facts);
