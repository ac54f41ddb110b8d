// First: a block groups a tile's indices by bin, in any order. There is a thread for each bin.
#include "gather_arguments.h"
#include "partition.cuh"

// The host adds up the same sizes.
typedef struct {
  u32 grouped[TILE], cursors[BINS], warp_sums[32];
} Shared;

DEVICE void group_tile(const GatherLaunch *launch, Shared *shared, i64 first, int count) {
  const Key *map = (const Key *)launch->map + first + THREAD;
  u32 indices[ITEMS];
  bool bad = false;
  UNROLL
  for (int i = 0; i < ITEMS; i++) {
    Key index = i * THREADS + THREAD < count ? map[i * THREADS] - launch->base : 0;
    bad |= index >= launch->extent;
    indices[i] = index < launch->extent ? (u32)index : 0;
  }
  if (bad) *launch->bad_index = 1;
  if (THREAD < BINS) shared->cursors[THREAD] = 0;
  __syncthreads();
  UNROLL
  for (int i = 0; i < ITEMS; i++)
    if (i * THREADS + THREAD < count) atomicAdd(&shared->cursors[indices[i] >> launch->shift], 1);
  __syncthreads();
  u32 start = sum_before(THREAD < BINS ? shared->cursors[THREAD] : 0, shared->warp_sums, BINS);
  u16 *edges = launch->edges + blockIdx.x;
  if (THREAD < BINS) {
    shared->cursors[THREAD] = start;
    edges[(i64)THREAD * launch->tiles] = (u16)start;
  }
  if (THREAD == 0) edges[(i64)BINS * launch->tiles] = (u16)count;
  __syncthreads();
  UNROLL
  for (int pair = 0; pair < ITEMS / 2; pair++) {
    u32 slots = 0;
    UNROLL
    for (int i = 2 * pair; i < 2 * pair + 2; i++) {
      if (i * THREADS + THREAD >= count) continue;
      u32 slot = atomicAdd(&shared->cursors[indices[i] >> launch->shift], 1);
      shared->grouped[slot] = indices[i];
      slots |= slot << 16 * (i % 2);
    }
    launch->slots[first / 2 + pair * THREADS + THREAD] = slots;
  }
  __syncthreads();
  for (int piece = THREAD; piece * 4 < count; piece += THREADS)
    ((uint4 *)(launch->grouped + first))[piece] = ((const uint4 *)shared->grouped)[piece];
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) run(const GatherLaunch launch) {
  i64 first = (i64)blockIdx.x * TILE;
  if (first + TILE <= launch.length)
    group_tile(&launch, (Shared *)shared_memory(), first, TILE);
  else
    group_tile(&launch, (Shared *)shared_memory(), first, (int)(launch.length - first));
}
