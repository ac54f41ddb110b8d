// The stable radix partition, for the methods that are built on it.
#pragma once

#include "cuda/backend.h"
#include "cuda/fixed.h"
#include "cuda/kernels/binned/partition_arguments.h"

enum {
  LEAST_BIN_BITS = 5, // a bin for each lane
  // Neighbouring tiles write neighbouring runs, which L2 joins only if they are written at one time. So a stripe is as
  // short as the longest tile.
  STRIPE_LENGTH = 16384,
};

typedef struct {
  int bin_bits, key_size, moved_key_size, payload_size;
} PartitionShape;

// With its stripes, and nothing else set but the length.
PartitionLaunch partition_launch_of(int64_t length);
Status partition_queue(Stream *stream, PartitionShape shape, const PartitionLaunch *launch);
void list_partition_kernels(KernelList *list, PartitionShape shape);
