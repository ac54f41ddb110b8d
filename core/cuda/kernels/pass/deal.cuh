// Dealing rows to their windows. Their order does not matter, so a tile ranks them by atomics in shared memory, takes
// its room in each window by one global atomic, and writes them out in runs. A block has a thread for each window.
//
// Rows that were dealt before (WINDOWED) may go to more windows than that, since a tile names few. Its threads stand
// for those from its first row's outer window on, and the rare row beyond them goes by itself.
#pragma once

#include "batch.cuh"
#include "block.cuh"

// The tile's rows by window: of each output, those whose results start at that word.
DEVICE unsigned char *staged(int word) { return shared_memory() + word * 4 * (TILE / VECTOR); }

typedef struct {
  u32 starts[THREADS];  // of each window's rows in the tile; at first, their number
  u32 offsets[THREADS]; // from there to their places in the outputs
  u32 warp_sums[WARPS], rows, first_window;
} Books;

DEVICE u32 slot_of(const u32 *results, int item) { return (u32)result_of(results, item, SLOT_WORD, 4); }

DEVICE u32 *cursors(const Arguments *arguments) { return (u32 *)arguments->places[LAST_PLACE].data; }

DEVICE void write_index(const Arguments *arguments, u64 to, u32 slot) {
  write_element(arguments->places[LAST_PLACE - 1].data + to * INDEX_SIZE, INDEX_SIZE, slot);
}

// Afterwards the row has no slot.
DEVICE void send_alone(const Arguments *arguments, u32 *results, int item) {
  u32 slot = slot_of(results, item);
  u64 to = atomicAdd(cursors(arguments) + (slot >> arguments->launch.window_bits), 1);
  write_index(arguments, to, slot);
#define SEND(place, word, size, direction) \
  write_element(arguments->places[place].data + to * size, size, result_of(results, item, word, size));
  OUTPUTS(SEND)
  results[item / VECTOR * RESULT_WORDS + SLOT_WORD + item % VECTOR] = NO_SLOT;
}

DEVICE void write_out(const Arguments *arguments, const Books *books, u32 first_window, u32 from) {
  u32 slot = ((const u32 *)staged(SLOT_WORD))[from];
  u64 to = books->offsets[(slot >> arguments->launch.window_bits) - first_window] + from;
  write_index(arguments, to, slot);
#define WRITE(place, word, size, direction) \
  write_element(arguments->places[place].data + to * size, size, read_element(staged(word) + from * size, size));
  OUTPUTS(WRITE)
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) run(const Arguments given) {
  await_earlier_kernels();
  if (is_skipped(&given.launch)) return;
  const Arguments *arguments = &given;
  Books *books = (Books *)staged(RESULT_WORDS);
  u32 results[BATCH * RESULT_WORDS] = {0}, ranks[ITEMS], bits = given.launch.window_bits;
  Tally tally;
  start_tally(arguments, &tally);
  books->starts[threadIdx.x] = 0;
  if (!WINDOWED) __syncthreads();
  compute_batch(arguments, &tally, blockIdx.x, first_of_warp(arguments, blockIdx.x), results);
  if (given.launch.ahead) prefetch_inputs(arguments, (i64)(blockIdx.x + given.launch.ahead) * TILE);
  if (WINDOWED) {
    u32 outer_bits = given.launch.outer_bits;
    if (threadIdx.x == 0) books->first_window = slot_of(results, 0) >> outer_bits << (outer_bits - bits);
    __syncthreads();
  }
  u32 first_window = WINDOWED ? books->first_window : 0;
  UNROLL
  for (int item = 0; item < ITEMS; item++) {
    u32 window = (slot_of(results, item) >> bits) - first_window;
    if (WINDOWED && window >= THREADS && slot_of(results, item) != NO_SLOT) send_alone(arguments, results, item);
    ranks[item] = slot_of(results, item) == NO_SLOT ? 0 : atomicAdd(books->starts + window, 1);
  }
  __syncthreads();

  u32 count = books->starts[threadIdx.x];
  u32 to = count ? atomicAdd(cursors(arguments) + first_window + threadIdx.x, count) : 0;
  u32 start = sum_before(count, books->warp_sums, THREADS);
  books->starts[threadIdx.x] = start;
  if (threadIdx.x == THREADS - 1) books->rows = start + count;
  __syncthreads();
  UNROLL
  for (int item = 0; item < ITEMS; item++) {
    u32 slot = slot_of(results, item);
    if (slot == NO_SLOT) continue;
    u32 at = books->starts[(slot >> bits) - first_window] + ranks[item];
    ((u32 *)staged(SLOT_WORD))[at] = slot;
#define STAGE(place, word, size, direction) \
  write_element(staged(word) + at * size, size, result_of(results, item, word, size));
    OUTPUTS(STAGE)
  }
  books->offsets[threadIdx.x] = to - start;
  __syncthreads();

  u32 rows = books->rows;
  _Pragma("unroll 4") for (u32 from = threadIdx.x; from < rows; from += THREADS)
      write_out(arguments, books, first_window, from);
  finish_tally(arguments, &tally);
}
