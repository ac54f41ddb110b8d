#include "expr/region.h"

#include <stdlib.h>

void region_span(const Region *region, int64_t *least, int64_t *greatest) {
  int64_t first = region->offset + region->begin * region->stride;
  int64_t last = region->offset + (region->end - 1) * region->stride;
  *least = first < last ? first : last;
  *greatest = first < last ? last : first;
}

bool regions_overlap(const Region *a, const Region *b) {
  if (a->buffer != b->buffer || a->begin >= a->end || b->begin >= b->end) return false;
  int64_t a_least, a_greatest, b_least, b_greatest;
  region_span(a, &a_least, &a_greatest);
  region_span(b, &b_least, &b_greatest);
  if (a_greatest < b_least || b_greatest < a_least) return false;
  bool interleaved = a->stride != 0 && llabs(a->stride) == llabs(b->stride) && (a_least - b_least) % a->stride != 0;
  return !interleaved;
}
