// Gathers and scatters through long maps with no locality, which a back end may group by the part of memory they name.
#pragma once

#include "expr/region.h"

// target[map[i] - base] = values[i], where the last duplicate wins. Only the target may be strided.
typedef struct {
  int64_t length;
  Region map; // of 4 bytes
  int base;
  bool skips; // the map may also name the slot just past the target, for values to be left out
  Region values, target, scratch;
} BinnedScatter;

enum { SAMPLED_STRETCHES = 16 };

// What the steps of a gather hand back, in a mailbox that starts as zeros.
typedef struct {
  unsigned char scattered[SAMPLED_STRETCHES]; // whether that stretch of the map has no locality
  unsigned char bad_index;                    // if so, the results are unspecified
} GatherFindings;
_Static_assert(sizeof(GatherFindings) <= MAILBOX_BYTES, "findings must fit a mailbox");

// results[i] = source[map[i] - base]. All regions are packed, and the results fill a buffer of their own.
typedef struct {
  int64_t length;
  Region map; // of 4 or 8 bytes
  int base;
  Region source, results, scratch;
  GatherFindings *findings;
} BinnedGather;

typedef Status GatherStep(Stream *stream, const BinnedGather *gather);

// Work is queued on the terms of a partition, but a scatter that fails has not touched its target.
typedef struct {
  // 0 if the method does not suit. Of the regions, these read only the type and length of the target or source.
  size_t (*scatter_scratch_bytes)(const Device *device, const BinnedScatter *scatter);
  size_t (*gather_scratch_bytes)(const Device *device, const BinnedGather *gather);
  Status (*scatter)(Stream *stream, const BinnedScatter *scatter);
  GatherStep *sample_map; // needs neither results nor scratch
  GatherStep *gather;
} BinnedMethods;
