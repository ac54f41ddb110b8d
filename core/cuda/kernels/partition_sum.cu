// Second: each count becomes the sum of its bin's counts in earlier stripes. A thread takes a bin at a time, unless
// there are enough stripes to give each bin a block.
#include "partition.cuh"

// Returns the sum after them.
DEVICE u64 sum_in_place(u64 *row, int first, int end, u64 sum) {
  for (int stripe = first; stripe < end; stripe++) {
    u64 count = row[stripe];
    row[stripe] = sum;
    sum += count;
  }
  return sum;
}

extern "C" __global__ void __launch_bounds__(THREADS) run(const PartitionLaunch launch) {
  if (gridDim.x == 1) {
    for (int bin = THREAD; bin < BINS; bin += THREADS)
      totals_of(&launch)[bin] = sum_in_place(row_of(&launch, bin), 0, launch.stripes, 0);
    return;
  }
  u64 *row = row_of(&launch, (int)blockIdx.x), sum = 0;
  int share = (launch.stripes - 1) / THREADS + 1, first = THREAD * share, end = min(first + share, launch.stripes);
  for (int stripe = first; stripe < end; stripe++) sum += row[stripe];
  sum = sum_in_place(row, first, end, count_before(sum, (u32 *)shared_memory()));
  if (THREAD == THREADS - 1) totals_of(&launch)[blockIdx.x] = sum;
}
