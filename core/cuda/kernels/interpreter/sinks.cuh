// The end of an interpreted pass. A reduction merges in the order of tally.cuh.
#pragma once

#include "machine.cuh"

DEVICE Registers totals_of(int thread) { return state_of(thread, GIVEN.states - 1); }
DEVICE Registers my_addend(void) { return my(GIVEN.states - 2); }

APART void merge_addend(void) { execute(GIVEN.merge, totals_of(threadIdx.x), my_addend(), totals_of(threadIdx.x)); }

APART void finish(i64 position, i64 rank, Registers scanned) {
  *register_at(registers_of(threadIdx.x), RANK_REGISTER) = (u64)rank;
  execute_at(GIVEN.finish, position, scanned, my_addend());
  if (GIVEN.reduced) merge_addend();
}

DEVICE void clear_totals(Registers totals) {
  for (int k = 0; k < GIVEN.reduced; k++) *register_at(totals, k) = GIVEN.constants[k];
}

APART void merge_lanes(void) {
  for (int distance = 16; distance; distance /= 2) {
    __syncwarp();
    copy_state(my_addend(), totals_of(threadIdx.x ^ distance));
    __syncwarp();
    merge_addend();
  }
}

// Thread 0 gets the result.
APART void merge_threads(void) {
  merge_lanes();
  __syncthreads();
  if (WARP != 0) return;
  clear_totals(my_addend());
  if (LANE < WARPS) copy_state(my_addend(), totals_of(32 * LANE));
  __syncwarp();
  copy_state(totals_of(LANE), my_addend());
  merge_lanes();
}

DEVICE void finish_reduction(void) {
  u64 *partials = (u64 *)GIVEN.launch.partials;
  Registers totals = totals_of(threadIdx.x);
  merge_threads();
  bool last = false;
  if (threadIdx.x == 0) {
    for (int k = 0; k < GIVEN.reduced; k++) partials[(u64)blockIdx.x * GIVEN.reduced + k] = *register_at(totals, k);
    __threadfence();
    last = atomicInc(&GIVEN.launch.control->blocks_done, gridDim.x - 1) == gridDim.x - 1;
    if (last) __threadfence();
  }
  if (!__syncthreads_or(last)) return;

  clear_totals(totals);
  for (u64 other = threadIdx.x; other < gridDim.x; other += THREADS) {
    for (int k = 0; k < GIVEN.reduced; k++)
      *register_at(my_addend(), k) = load_relaxed(partials + other * GIVEN.reduced + k);
    merge_addend();
  }
  merge_threads();
  for (int k = 0; threadIdx.x == 0 && k < GIVEN.reduced; k++)
    GIVEN.launch.outcome[2 + k] = *register_at(totals, k) & GIVEN.constants[GIVEN.reduced + k];
}

DEVICE void report_losses(void) {
  __syncthreads();
  if (threadIdx.x < 32 && GIVEN.losses >> threadIdx.x & 1)
    ((volatile u8 *)(GIVEN.launch.outcome + 2 + threadIdx.x / LOSS_FLAGS))[threadIdx.x % LOSS_FLAGS] = 1;
}
