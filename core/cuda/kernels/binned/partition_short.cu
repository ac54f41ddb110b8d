// A whole sort of few keys, in which each one's place is the number of keys that go before it. That is more work than
// partitions, but takes one launch and all the multiprocessors. A block places ITEMS keys, and its threads share out
// the others.
#include "partition.cuh"

DEVICE Key key_at(const PartitionLaunch *launch, int i) {
  return ordered_bits(((const Key *)launch->keys)[i], &launch->order);
}

// Counts are floats, whose sums do not queue behind the comparisons for the integer units.
DEVICE void count_before(const PartitionLaunch *launch, const Key *own, f32 *counts, int first, int end, bool earlier) {
  _Pragma("unroll 4") for (int other = first + THREAD; other < end; other += THREADS) {
    Key key = key_at(launch, other);
    UNROLL
    for (int i = 0; i < ITEMS; i++)
      if (earlier ? key <= own[i] : key < own[i]) counts[i]++;
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) run(const PartitionLaunch launch) {
  u32 *places = (u32 *)shared_memory();
  f32 counts[ITEMS] = {0};
  int length = (int)launch.length, first = (int)blockIdx.x * ITEMS, mine = first + THREAD;
  if (THREAD < ITEMS) places[THREAD] = 0;
  Key own[ITEMS];
  UNROLL
  for (int i = 0; i < ITEMS; i++) own[i] = key_at(&launch, min(first + i, length - 1));
  __syncthreads();
  count_before(&launch, own, counts, 0, first, true);
  count_before(&launch, own, counts, first, length, false);
  UNROLL
  for (int i = 0; i < ITEMS; i++) atomicAdd(&places[i], (u32)counts[i]);
  __syncthreads();

  if (THREAD >= ITEMS || mine >= length) return;
  Key key = key_at(&launch, mine);
  u32 place = places[THREAD];
  UNROLL
  for (int i = 0; i < ITEMS; i++) place += i < THREAD && own[i] == key;
  if (launch.moved_keys) ((Key *)launch.moved_keys)[place] = ((const Key *)launch.keys)[mine];
  if (PLACE_SIZE)
    ((Payload *)launch.moved_payloads)[mine] = place;
  else if (HAS_PAYLOADS)
    ((Payload *)launch.moved_payloads)[place] = launch.payloads ? ((const Payload *)launch.payloads)[mine] : mine;
}
