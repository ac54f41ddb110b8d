// Index maps, as gather and scatter both read them.
#pragma once

#include "array/operation.h"

typedef struct {
  const Indexing *options;
  Expr *map, *where;
} IndexingOperands;

typedef struct {
  Expr *index; // i64, from 0, and in range wherever it is used; this is the recipe that faults
  Expr *used;  // or NULL if every position is
  Line line;   // known only if every index is in range
} Indices;

void indexing_read(Operation *o, const Indexing *indexing, IndexingOperands *operands);
// Into an array of `extent` elements.
Indices indexing_resolve(Operation *o, const IndexingOperands *operands, int64_t extent, const char *operation);
