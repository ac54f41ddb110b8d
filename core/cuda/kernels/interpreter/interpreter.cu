// Any pass, without a kernel of its own: slower, but with the same bits. See core/cuda/interpreter.h.
#include "scans.cuh"

// A thread takes its elements in the order of map.cuh.
DEVICE void map_tile(i64 tile) {
  save_tile(tile * TILE);
  i64 first = tile * TILE + WARP * 32 * GIVEN.run + LANE * GIVEN.vector;
  for (int row = 0; row < GIVEN.run; row += GIVEN.vector, first += 32 * GIVEN.vector)
    for (int k = 0; k < GIVEN.vector && first + k < GIVEN.launch.length; k++) finish(first + k, 0, 0);
}

extern "C" __global__ void __launch_bounds__(1024) run(const Interpretation given) {
  if (is_skipped(&given.launch)) return;
  if (threadIdx.x == 0) {
    Interpretation *shared = (Interpretation *)shared_memory();
    *shared = given;
    if (given.looks_back) shared->ticket = atomicInc(&given.launch.control->ticket, given.launch.tiles - 1);
  }
  __syncthreads();
  clear_totals(totals_of(threadIdx.x));
  if (given.looks_back)
    scan_tile(GIVEN.ticket);
  else if (given.walks)
    walk(blockIdx.x * THREADS + threadIdx.x);
  else if (given.slides)
    slide_tile(blockIdx.x);
  else
    for (i64 tile = blockIdx.x; tile < given.launch.tiles; tile += gridDim.x) map_tile(tile);
  if (given.reduced) finish_reduction();
  if (given.launch.outcome) report_losses();
}
