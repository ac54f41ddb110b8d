// Third: a block takes its stripe a tile at a time, groups the tile by bin in shared memory, and writes each group
// where that bin goes on. A warp has ITEMS consecutive rows of 32 elements.
#include "partition.cuh"

// A thread keeps the books of that many consecutive bins, if any are left for it.
enum { OWN_BINS = (BINS - 1) / THREADS + 1 };
#define FOR_OWN_BINS(k, bin)                                         \
  UNROLL                                                             \
  for (int k = 0, bin = THREAD * OWN_BINS; k < OWN_BINS; k++, bin++) \
    if (THREADS <= BINS || bin < BINS)

// The host adds up the same sizes.
typedef struct {
  u64 displacements[BINS]; // from a slot of the tile to its place in the result
  u32 warp_sums[32];
  u16 cursors[WARPS][BINS];
  Key keys[TILE];
  Payload payloads[HAS_PAYLOADS ? TILE : 1];
} Shared;

DEVICE u32 lanes_with_bin(int bin) {
  u32 lanes = ALL_LANES;
  UNROLL
  for (int bit = 0; bit < BIN_BITS; bit++) {
    bool set = bin & 1 << bit;
    u32 with_bit = __ballot_sync(ALL_LANES, set);
    lanes &= set ? with_bit : ~with_bit;
  }
  return lanes;
}

// How many of the warp's earlier elements share the bin. `cursors` counts them.
DEVICE int rank_in_warp(u16 *cursors, int bin) {
  u32 peers = lanes_with_bin(bin);
  int rank = cursors[bin] + __popc(peers & ((1U << LANE) - 1));
  __syncwarp();
  if (peers >> LANE == 1) cursors[bin] = (u16)(rank + 1);
  __syncwarp();
  return rank;
}

// Turns each warp's counts into slots of the tile, and moves `places` past the tile.
DEVICE void assign_slots(Shared *shared, u64 *places) {
  u32 members = 0;
  FOR_OWN_BINS(k, bin) {
    UNROLL
    for (int warp = 0; warp < WARPS; warp++) members += shared->cursors[warp][bin];
  }
  u32 slot = sum_before(members, shared->warp_sums);
  FOR_OWN_BINS(k, bin) {
    u64 displacement = shared->displacements[bin] = places[k] - slot;
    UNROLL
    for (int warp = 0; warp < WARPS; warp++) {
      u32 count = shared->cursors[warp][bin];
      shared->cursors[warp][bin] = (u16)slot;
      slot += count;
    }
    places[k] = displacement + slot;
  }
}

DEVICE void prefetch(const void *elements, i64 first, int count, int size) {
  for (int offset = THREAD * 128; offset < count * size; offset += THREADS * 128)
    prefetch_to_l2((const char *)elements + first * size + offset);
}

// A short tile is padded with the greatest key, which ends up in the last slots.
DEVICE void move_tile(const PartitionLaunch *launch, Shared *shared, u64 *places, i64 first, int count) {
  int mine = WARP * ITEMS * 32 + LANE;
  u32 ranks[ITEMS / 2] = {0}; // of 16 bits, to spare registers
  const Key *from = (const Key *)launch->keys + first + mine;
  Key keys[ITEMS];
  UNROLL
  for (int i = 0; i < ITEMS; i++) keys[i] = mine + i * 32 < count ? from[i * 32] : (Key)~0ULL;
  if (HAS_PAYLOADS && launch->payloads) prefetch(launch->payloads, first, count, sizeof(Payload));
  if (first + 2 * TILE <= stripe_end(launch)) prefetch(launch->keys, first + TILE, TILE, sizeof(Key));

  u16 *cursors = shared->cursors[WARP];
  UNROLL
  for (int row = 0; row < BINS / 32; row++) cursors[row * 32 + LANE] = 0;
  __syncwarp();
  UNROLL
  for (int i = 0; i < ITEMS; i++) put_bits(ranks, i, 2, rank_in_warp(cursors, bin_of(keys[i], launch->shift)));
  __syncthreads();
  assign_slots(shared, places);
  __syncthreads();

  UNROLL
  for (int i = 0; i < ITEMS; i++) {
    u32 start = cursors[bin_of(keys[i], launch->shift)];
    ranks[i / 2] += start << 16 * (i % 2);
    shared->keys[(u16)get_bits(ranks, i, 2)] = keys[i];
  }
  if (HAS_PAYLOADS && launch->payloads) {
    const Payload *payloads = (const Payload *)launch->payloads + first + mine;
    UNROLL
    for (int i = 0; i < ITEMS; i++)
      shared->payloads[(u16)get_bits(ranks, i, 2)] = mine + i * 32 < count ? payloads[i * 32] : 0;
  } else if (HAS_PAYLOADS) {
    UNROLL
    for (int i = 0; i < ITEMS; i++) shared->payloads[(u16)get_bits(ranks, i, 2)] = (Payload)(first + mine) + i * 32;
  }
  __syncthreads();

  UNROLL
  for (int i = 0; i < ITEMS; i++) {
    int slot = i * THREADS + THREAD;
    Key key = shared->keys[slot];
    u64 place = shared->displacements[bin_of(key, launch->shift)] + slot;
    if (slot < count && launch->moved_keys) ((Key *)launch->moved_keys)[place] = key;
    if (HAS_PAYLOADS && slot < count) ((Payload *)launch->moved_payloads)[place] = shared->payloads[slot];
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) run(const PartitionLaunch launch) {
  Shared *shared = (Shared *)shared_memory();
  u64 places[OWN_BINS] = {0}, members = 0;
  FOR_OWN_BINS(k, bin) members += totals_of(&launch)[bin];
  u64 start = count_before(members, shared->warp_sums);
  FOR_OWN_BINS(k, bin) {
    places[k] = start + row_of(&launch, bin)[blockIdx.x];
    start += totals_of(&launch)[bin];
  }
  i64 first = stripe_first(&launch), end = stripe_end(&launch);
  ROLLED
  for (; first + TILE <= end; first += TILE) move_tile(&launch, shared, places, first, TILE);
  if (first < end) move_tile(&launch, shared, places, first, (int)(end - first));
}
