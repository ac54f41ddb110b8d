// Where each bin of each row starts, for all the digits of a sort in one read of the keys. A block adds what lies
// before each bin among its own keys, which are of one row.
#include "partition.cuh"

enum { FEW_ITEMS = 4 }; // at once, in a short tile

DEVICE bool is_real(int item, int count) { return count == TILE || THREAD + item * THREADS < count; }

// Of those that this thread has among the next `count`.
DEVICE void count_keys(const DigitsLaunch *launch, u32 *counts, const Key *from, int items, int count) {
  Key keys[ITEMS];
  UNROLL
  for (int i = 0; i < items; i++) keys[i] = is_real(i, count) ? from[THREAD + i * THREADS] : 0;
  UNROLL
  for (int i = 0; i < items; i++) keys[i] = ordered_bits(keys[i], &launch->order);
  UNROLL
  for (int digit = 0; digit < DIGITS; digit++) {
    if (digit >= launch->digits) break;
    UNROLL
    for (int i = 0; i < items; i++)
      if (is_real(i, count)) atomicAdd(&counts[digit * BINS + bin_of(keys[i], launch->shifts[digit])], 1);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, 1) run(const DigitsLaunch launch) {
  u32 *warp_sums = (u32 *)shared_memory(), *counts = warp_sums + 32;
  ROLLED
  for (int k = THREAD; k < launch.digits * BINS; k += THREADS) counts[k] = 0;
  __syncthreads();
  const Key *from = (const Key *)launch.keys;
  u32 row = blockIdx.x / launch.row_blocks, share = blockIdx.x % launch.row_blocks;
  i64 start = row * launch.width, end = min(start + launch.width, launch.length), first = start + (i64)share * TILE;
  ROLLED
  for (; first + TILE <= end; first += (i64)launch.row_blocks * TILE)
    count_keys(&launch, counts, from + first, ITEMS, TILE);
  ROLLED
  for (; first < end; first += FEW_ITEMS * THREADS)
    count_keys(&launch, counts, from + first, FEW_ITEMS, (int)(end - first));
  ROLLED
  for (int digit = 0; digit < launch.digits; digit++) {
    __syncthreads();
    u32 before = sum_before(counts[digit * BINS + THREAD % BINS], warp_sums, BINS);
    u64 *starts = launch.starts + ((i64)digit * launch.rows + row) * BINS;
    if (THREAD < BINS) atomicAdd(&starts[THREAD], (u64)before + (share ? 0 : start));
  }
}
