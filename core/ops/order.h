// Sorting and ranking; what ops.h says of all operations holds here too.
// Sorting is stable; NaN comes last in both directions, and -0 equals 0.
#pragma once

#include "ops/keys.h"
#include "ops/segments.h"

typedef struct {
  int count;
  Array *keys[MAX_KEYS]; // the first is the major one
  bool descending[MAX_KEYS];
  Segments segments;
  Array *out[MAX_RESULTS];
  enum { TIES_FIRST, TIES_MIN, TIES_DENSE } ties;
} OrderOptions;

// Of one key.
Status array_sort(Call *call, const OrderOptions *options, Array **result);
Status array_argsort(Call *call, const OrderOptions *options, Array **result);
Status array_rank(Call *call, const OrderOptions *options, Array **result);
// Of one key: the first k of each segment in sorted order, and their positions.
Status array_top(Call *call, const OrderOptions *options, int64_t k, Array *results[2]);

// ---- Steps for other operations, which work at once ----

// What is sorted apart: elements with different ids, or else adjacent lines of one width, of which the last may be
// short. Zeroed, it keeps nothing apart.
typedef struct {
  KeyWord ids;
  int64_t width;
} SortScope;

// The index of each element in ascending order, as an i64. If asked, gives where the sorted keys change, in memory.
Expr *sort_order(Operation *o, const Term *keys, int count, Expr **heads);
// Likewise, with a direction for each key, and one part of the scope after another. The heads of lines are not marked.
Expr *sort_rows(Operation *o, SortScope scope, const Term *keys, const bool *descending, int count, Expr **heads);
// Likewise for one word. It may wait only if that has more than 40 bits.
Expr *sort_word(Operation *o, KeyWord word, int64_t length, Expr **heads);
// Likewise for one key, but from 1 in each line, and in memory. NULL unless there are several lines, and short ones.
Expr *sort_positions(Operation *o, int64_t width, Term key, bool descending);
// The inverse of that order for a word of at most 255, in memory: each element's place, as a u32 unless the length
// needs an i64. It adds no wait.
Expr *sort_places(Operation *o, KeyWord word, Expr **heads);
// Elements of 4 or 8 bytes in the order of a word that varies, in new memory. It adds no wait.
Expr *sort_payloads(Operation *o, KeyWord word, Expr *payloads);
// Whether so few elements, or lines so short, are sorted in one launch, with no wait. The width may be 0.
bool sort_is_short(const Operation *o, int64_t length, int64_t width);
// Where sorted values differ from the one before, as keys. The first is unspecified.
Expr *build_changes(Builder *b, Expr *sorted);
// The facts of such an order.
Facts *sort_order_facts(Operation *o, int64_t length, int base);
// Those of values in ascending order.
Facts *sorted_facts(Operation *o);

// Puts the values in order within each part of the scope, and one after another. The term gets the labels that its
// codes then have.
void sort_values(Operation *o, SortScope scope, Term *values, bool descending);
// Each element's segment as a key, whose greatest is 0 if there is nothing to tell apart. It may look.
KeyWord segments_word(Segmentation *s);
// That, or for lines their width; those keys are then arranged.
SortScope segments_scope(Segmentation *s, Term *keys, int count);

// The indices of the first k of each part of the scope in sorted order, as i64. The values may be stored on the way.
// For ids, `results` is their number, or ANY_LENGTH.
Expr *find_top(Operation *o, SortScope scope, Term *values, bool descending, int64_t k, int64_t results);

// The size of the keys is learnt from a pass over the values, which for a recipe that no memory holds would take hours.
// These are the least bytes that an element needs: two copies of a one-byte key, or one and an index.
enum { LEAST_SORT_BYTES = 2, LEAST_ORDER_BYTES = 5 };
