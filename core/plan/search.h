// A search of many values, by a method that only a GPU has: the first steps are taken in shared memory.
#pragma once

#include "expr/region.h"

// results[i] = base + how many of the sorted elements go before values[i]. NaN is the greatest. All regions are packed.
typedef struct {
  Region sorted, values; // of one type of number
  bool right;            // equal elements go before a value
  Region inclusive;      // bool, or absent: says that for each value but NaN
  Region results;        // i64
  int base;
} IndexedSearch;

typedef struct {
  // Whether it is quicker than a search within a pass.
  bool (*suits)(const Device *device, int64_t sorted, int64_t values);
  Status (*search)(Stream *stream, const IndexedSearch *search);
} Searcher;
