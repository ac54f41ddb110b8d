// What the host hands to the three kernels of a radix partition. Compiled on both sides.
#pragma once

enum { BIN_BITS = 8, BINS = 1 << BIN_BITS };

// Absent arrays are null, as in plan/partition.h.
typedef struct {
  const void *keys, *payloads;
  void *moved_keys, *moved_payloads;
  unsigned long long *tallies; // by bin and then by stripe; after them, the total of each bin
  long long length, stripe_length;
  int stripes, shift;
} PartitionLaunch;
