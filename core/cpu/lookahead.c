#include "cpu/lookahead.h"

#include <stdlib.h>

// Views that a diff or a shift sets this close share nearly all their cache lines.
enum { NEAR_BYTES = 4 * CACHE_LINE };

void sweeps_add(Sweeps *sweeps, const Strand *strand) {
  if (llabs(strand->stride) != 1 || sweeps->count == MAX_SWEEPS) return;
  for (int k = 0; k < sweeps->count; k++) {
    const Strand *known = sweeps->strands[k];
    uintptr_t distance = (uintptr_t)known->origin - (uintptr_t)strand->origin;
    if (known->stride == strand->stride && distance + NEAR_BYTES <= 2 * (uintptr_t)NEAR_BYTES) return;
  }
  sweeps->strands[sweeps->count++] = strand;
}

void lookahead_advance(Lookahead *lookahead) {
  int64_t first = lookahead->next;
  if (first >= lookahead->end) return;
  lookahead->next += LOOKAHEAD_STEP;
  for (int k = 0; k < lookahead->sweeps->count; k++) {
    const Strand *strand = lookahead->sweeps->strands[k];
    if (first < strand->begin || first >= strand->end) continue;
    const void *start = strand_address(strand, first);
    for (int bytes = 0; bytes < LOOKAHEAD_STEP * strand->size; bytes += CACHE_LINE)
      __builtin_prefetch(element_address(start, bytes, strand->stride));
  }
}
