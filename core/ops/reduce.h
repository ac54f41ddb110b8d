// A reduction under way, as its files share it: reduce.c has the call, reduce_rows.c and reduce_keys.c find the totals,
// and quantiles.c and selection.c have the results that need the values in order.
#pragma once

#include "ops/parts.h"
#include "ops/statistics.h"

typedef struct {
  Operation o;
  const FoldOptions *options;
  int64_t length;
  Term values[MAX_RESULTS], where;
  Term inits[MAX_RESULTS], empties[MAX_RESULTS]; // scalars, or single elements
  Fold fold;
  Statistic statistic;
  Segmentation segments;
  Resumption resumption;

  // Of the columns in hand. A named operator takes those of a zip one by one.
  int first, count;
  Row init, carried;
  bool holds_init; // the totals have taken it already
} Reduction;

// One that gives a Lua value, or finds groups, waits in any case.
static inline bool reduction_may_look(const Reduction *r) {
  const Segments *segments = &r->options->segments;
  return may_look(&r->o) || !reduction_gives_arrays(r->options) || (segments->kind == SEGMENTS_BY && !segments->groups);
}

static inline bool needs_order(const FoldOptions *options) { return options->reduction >= REDUCE_DISTINCT; }

// Whether the identity is the result for nothing. That of a minimum or a maximum is no value of the array's.
static inline bool nothing_has_result(const Fold *f) { return fold_has_identity(f) && !operator_chooses(f->op); }

// Whether init, or else the carried total, goes in front of the rows, and so is part of their total. Otherwise the two
// meet that total afterwards, which a serial fold cannot do, and a product could only if the total were in range.
static inline bool has_front(const Fold *f) { return f->serial || fold_count_products(f); }

// Of the rows where the mask holds, or all for NULL. They have a flag, whether or not the pass needed one. Sets the
// operation's length to their number. Those that are to be spread may have more after them, which are never used.
Row reduction_totals(Reduction *r, Row row, Expr *mask);
// Replaces the rows by a total for each group of `by`, unless they need a scan.
bool reduce_by_key(Reduction *r, Row *rows, Expr *mask);

// Init, for that many rows.
Row reduction_init(Reduction *r, int64_t length);
// The result with `empty`, if that is given, where nothing is `present`.
Term reduction_or_empty(Reduction *r, Term result, Expr *present, Term empty);

// For `distinct`, `median` and `quantile`: a constant of the results' kind and type, and a result for each q.
Term quantiles_sample(Reduction *r);
void quantiles_find(Reduction *r, Expr *mask, Term *results);

// Whether a selection may be quicker than a sort. The operation's length is the number of segments.
bool selection_suits(const Reduction *r);
// Of the values that count, in order within each segment and one segment after another: the elements at the first two
// lists of indices, and whether those at the third are NaN, where `used` holds. False if a sort is quicker after all.
bool select_ranks(Reduction *r, Expr *mask, Expr *const indices[3], Expr *used, Term values[2], Expr **is_nan);
