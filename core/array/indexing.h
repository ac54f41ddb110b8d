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

// source[map[i] - base] at every position, with a fault for a bad index.
typedef struct {
  Expr *source, *map; // new references
  int base;
} PlainGather;

// Whether that is what the result is, and it is not yet stored.
bool indexing_find_plain_gather(Expr *result, PlainGather *plain);
