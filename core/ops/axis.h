// The arithmetic of axes: lines of elements, and index maps that run along them.
#pragma once

#include "array/maps.h"
#include "array/operation.h"

// From 0, for one that counts from 1 or back from -1. After a failure the shape has one axis, of no elements.
int axis_check(Operation *o, int64_t given, Shape *shape);
// Before the operation is opened, for an operand that is broadcast to the shape that it has so far.
void axis_reads_beside(Operation *o, Operand operand, Term *term);

// The products of the extents before the axis, and after it.
void axis_split(const Shape *shape, int axis, int64_t *outer, int64_t *inner);
// Swaps the last two axes of the shape {outer, rows, columns}. Takes NULL.
Expr *build_transposed(Builder *b, Expr *x, int64_t outer, int64_t rows, int64_t columns);
// Whether (first + index) % period < bound, where `first` is less than the period.
Expr *build_phase_below(Builder *b, int64_t length, int64_t first, int64_t period, int64_t bound);

// A map names places along an axis of an array. It is broadcast along the others, to the positions of the call.
typedef struct {
  Shape array, map, positions; // with as many axes
  int axis;
  int64_t outer, inner; // of the positions
  bool moves_lines;     // it has no other axes, so that one index stands for many elements
} Along;

static inline bool along_moves_rows(const Along *a) { return a->moves_lines && a->outer == 1; }

// Once the array's shape and the axis are set. The map is plain, or has as many axes. An array that is written cannot
// be broadcast itself.
void along_check(Along *a, Operation *o, const Shape *map, bool is_written);
// What each position has of values for the map's entries. Takes NULL.
Expr *along_spread(const Along *a, Builder *b, Expr *x);
// Whether the map names the array's elements, as it would without an axis.
bool along_is_flat(const Along *a);
// Stores the indices, and so checks them, where many positions would otherwise each work them out.
void along_store(const Along *a, Operation *o, Indices *indices);
// The elements that they name in an array of that shape. These stay within lines, so no method bins them.
Indices along_indices(const Along *a, Operation *o, const Shape *shape, const Indices *indices);
