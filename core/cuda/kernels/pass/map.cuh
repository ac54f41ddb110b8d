// A pass without a scan. The source defines OUTPUTS.
#pragma once

#include "batch.cuh"

DEVICE void run_batch(const Arguments *arguments, Tally *tally, i64 tile, i64 first) {
  u32 results[BATCH * RESULT_WORDS] = {0};
  compute_batch(arguments, tally, tile, first, results);
  // No warp may overwrite what another has yet to read. Such a tile is a single batch.
  if (OVERWRITES_NEIGHBOURS) __syncthreads();
  store_batch(arguments, first, results);
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) run(const Arguments given) {
  await_earlier_kernels();
  if (is_skipped(&given.launch)) return;
  const Arguments *arguments = &given;
  Tally tally;
  start_tally(arguments, &tally);
  ROLLED
  for (i64 order = blockIdx.x; order < given.launch.tiles; order += gridDim.x) {
    i64 tile = STORES && given.launch.descends ? given.launch.tiles - 1 - order : order;
    i64 first = first_of_warp(arguments, tile);
    ROLLED
    for (int row = 0; row < ROWS; row += BATCH) run_batch(arguments, &tally, tile, first + row * ROW);
  }
  finish_tally(arguments, &tally);
}
