// What the kernels of a radix partition share. fixed.c defines the sizes and types.
#pragma once

#include "binned_arguments.h"
#include "block.cuh"

// Of the places that a sort gives instead of moving payloads, if it does.
#ifndef PLACE_SIZE
#define PLACE_SIZE 0
#endif

#define THREAD ((int)threadIdx.x)
enum { BINS = 1 << BIN_BITS, WARPS = THREADS / 32, TILE = THREADS * ITEMS };

DEVICE int bin_of(Key key, int shift) { return (int)(key >> shift) & (BINS - 1); }

DEVICE u64 *row_of(const PartitionLaunch *launch, int bin) { return launch->tallies + (i64)bin * launch->stripes; }

DEVICE u64 *starts_of(const PartitionLaunch *launch) { return row_of(launch, BINS); }

// A block has one stripe.
DEVICE i64 stripe_first(const PartitionLaunch *launch) { return blockIdx.x * launch->stripe_length; }

DEVICE i64 stripe_end(const PartitionLaunch *launch) {
  return min(stripe_first(launch) + launch->stripe_length, launch->length);
}

DEVICE void prefetch(const void *elements, i64 first, int count, int size) {
  ROLLED
  for (int offset = THREAD * 128; offset < count * size; offset += THREADS * 128)
    prefetch_to_l2((const char *)elements + first * size + offset);
}

// ---- Keys. One kernel serves floats and integers, with masks in place of branches. ----

// 0 for integers.
DEVICE Key sign_bit(const KeyBits *order) { return sizeof(Key) >= 2 && order->infinity ? (Key) ~((Key)~0ULL >> 1) : 0; }

DEVICE Key swap_sign_form(Key bits, Key sign) { return bits & sign ? (Key)(sign - bits) : bits; }

DEVICE Key ordered_bits(Key bits, const KeyBits *order) {
  Key sign = sign_bit(order), magnitude = bits & (sign - (sign != 0)), nan = (Key)order->nan;
  Key ordered = swap_sign_form(bits, sign) ^ (Key)order->flipped;
  return magnitude > (Key)order->infinity ? nan : ordered;
}

DEVICE Key plain_bits(Key ordered, const KeyBits *order) {
  return swap_sign_form(ordered ^ (Key)order->flipped, sign_bit(order));
}
