// Gathers and scatters through long maps with no locality, which a back end may group by the part of memory they name.
#pragma once

#include "base/operator.h"
#include "expr/region.h"

// A sample is SAMPLES pairs of adjacent slots from each of some stretches of a map.
enum { SAMPLED_STRETCHES = 16, SAMPLES = 1024 };

typedef struct {
  Region map; // packed, of 4 or 8 bytes, with all bits set where a position is not used
  // Stretches start `stride` apart. Each pair lies somewhere within its own `spacing` elements, at least 2.
  int64_t stride, spacing;
  int element_size;
  // A mailbox that takes two verdicts on each stretch: whether it has no locality, and whether it names few slots.
  unsigned char *scattered, *crowded;
} MapSample;

// target[map[i] - base] = values[i], and the last duplicate wins. Only the target may be strided.
typedef struct {
  int64_t length;
  Region map; // of 4 bytes
  int base;
  bool skips; // the map may also name the slot just past the target, for values to be left out
  Region values, target, scratch;
} BinnedScatter;

// results[i] = source[map[i] - base], or the fill if there is no such element. All regions are packed.
typedef struct {
  int64_t length;
  Region map; // of 4 or 8 bytes
  int base;
  Bits fill;
  unsigned char *filled; // a mailbox's byte that is set if the fill is used, or NULL
  Region source, scratch;
  // Each starts a buffer. The indices are scratch, of 4 bytes; they may be the map, and results of that size.
  Region indices, results;
} BinnedGather;

// A scatter that fails has not touched its target.
typedef struct {
  // 0 if the method does not suit. Of the regions, these read only the type and length of the target or source.
  size_t (*scatter_scratch_bytes)(const Device *device, const BinnedScatter *scatter);
  size_t (*gather_scratch_bytes)(const Device *device, const BinnedGather *gather);
  Status (*scatter)(Stream *stream, const BinnedScatter *scatter);
  Status (*judge_sample)(Stream *stream, const MapSample *sample);
  Status (*gather)(Stream *stream, const BinnedGather *gather);
} BinnedMethods;
