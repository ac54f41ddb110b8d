// Steps that several operations share.
#pragma once

#include <math.h>

#include "array/kinds.h"
#include "array/maps.h"
#include "ops/axis.h"
#include "ops/ops.h"

// ---- Recipes (elementwise.c) ----

// Whether it is a float that only f64 can hold together with integers of that type, as NaN is.
static inline bool needs_floats(Scalar value, Dtype type) {
  return value.kind == SCALAR_FLOAT && !dtype_is_float(type) && (value.real != floor(value.real) || isinf(value.real));
}

// A constant to stand among the values, which are brought to its labels, its unit, or f64 if it needs that. Without a
// fill, their kind's blank.
Term build_fill(Operation *o, Term *values, Scalar fill);
// Likewise, but even a whole float turns integers into f64, as any float scalar would.
Term build_edge(Operation *o, Term *values, Term edge);
// x[i + 1], and that value after the last.
Expr *build_next(Builder *b, Expr *x, int64_t after_last);
// The lengths of adjacent stretches that start at those indices, and of which the last ends there.
static inline Expr *build_lengths(Builder *b, Expr *firsts, int64_t end) {
  return build_apply(b, OP_SUB, build_next(b, firsts, end), firsts);
}
// The index where the mask holds, and INT64_MAX elsewhere, so that the least is the first.
static inline Expr *build_culprits(Builder *b, Expr *bad) {
  return build_select(b, bad, build_index(b, bad->length), build_integer(b, DTYPE_I64, INT64_MAX));
}

// The point on the line between two floats, or the nearest tick between two dates, after `elapsed` of the `span`, which
// are f64 (fill.c).
Expr *build_between(Builder *b, Expr *from, Expr *to, Expr *elapsed, Expr *span);

// The narrowest type for 0 to `greatest`, which is the quickest to sort and to store.
static inline Dtype index_type(int64_t greatest) {
  return greatest <= UINT8_MAX    ? DTYPE_U8
         : greatest <= UINT16_MAX ? DTYPE_U16
         : greatest <= UINT32_MAX ? DTYPE_U32
                                  : DTYPE_I64;
}

// Likewise for arithmetic on counts and positions. There are only two types, so that kernels are few.
static inline Dtype count_type(int64_t greatest) { return greatest <= UINT32_MAX ? DTYPE_U32 : DTYPE_I64; }

// ---- The map of a gather or a scatter (gather.c) ----

typedef struct {
  const Indexing *options;
  Term map, where;
} IndexingTerms;

void indexing_read(IndexingTerms *terms, Operation *o, const Indexing *indexing);
// Into an array of `extent` elements.
Indices indexing_resolve(const IndexingTerms *terms, Operation *o, int64_t extent);
// With an axis: finds it in a->array, which is set, and checks the shapes of the map and `where`.
void indexing_check_axis(const Indexing *indexing, Operation *o, Along *a, bool is_written);
// Then: the places along the axis. Checks them at once if they are broadcast.
Indices indexing_resolve_along(const IndexingTerms *terms, Operation *o, const Along *a);

// ---- Looks. A look at the values lets the host choose a quicker method, but it waits for the device. So it is only
// for calls so long that the wait is a small part of them. No result depends on it. ----

static inline bool is_recording(const Operation *o) { return o->call->recording != NULL; }

// The CPU's own threads do its work, so it may look at any length.
static inline bool may_look(const Operation *o) {
  if (is_recording(o)) return false;
  for (const Reading *r = o->readings; r < o->readings + o->reading_count; r++)
    if (r->term && (size_t)r->array->length >= o->device->l2_bytes / 16) return true;
  return o->device->kind == DEVICE_CPU;
}

// ---- Work that is done at once (select.c, scatter_methods.c) ----

// Raises any fault of x. That takes a pass only if there can be one, and a wait unless the pass is recorded.
static inline void run_checks(Operation *o, Expr *x) {
  Goal goal;
  goal_start(&goal, SINK_NONE, x->length, x);
  goal.checks = CHECKS_ONLY;
  operation_run(o, &goal, NULL);
}

// Replaces each column by its elements where the mask holds, and gives their number. That is `most` if `is_exact`, and
// nothing then waits. Several columns that hold a scan of floats must be that scan's own, or its order of combining
// could not be kept.
int64_t select_columns(Operation *o, Expr *mask, Expr **columns, int count, int64_t most, bool is_exact);
// Likewise with no wait: the columns have `most` elements, of which only the first are set. Gives their number, as an
// i64 for each of the `most`.
Expr *select_uncounted(Operation *o, Expr *mask, Expr **columns, int count, int64_t most);

// New memory of `extent` elements that start as `start`, after a scatter in any order. Without that, every slot must be
// named.
Expr *scatter_to_new(Operation *o, Operator op, Expr *values, const Indices *indices, Expr *start, int64_t extent);
