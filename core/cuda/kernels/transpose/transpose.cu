// Packs unevenly spaced elements. A block reads a tile in the source's order, and writes it from shared memory in the
// results'. The last tile of an axis is moved back to fit, so all are alike, and a thread works out its offsets once.
#include "transpose_arguments.h"
#include "words.cuh"

typedef struct {
  i64 source, results;
} Corner;

// The offset joins part of the corner in 32 bits. Otherwise the compiler would keep each widened, in two registers.
DEVICE i64 element_at(i64 corner, int offset) { return (corner & ~255) + (int)(((u32)corner & 255) + (u32)offset); }

DEVICE Corner find_corner(const TransposeLaunch *launch, u32 tile) {
  Corner corner = {0, 0};
  ROLLED
  for (int k = 0; k < launch->rank; k++) {
    TiledAxis axis = launch->axes[k];
    u32 outer = tile / axis.tiles, number = tile - outer * axis.tiles;
    i64 start = number + 1 == axis.tiles ? axis.last_start : (i64)((u64)number * axis.extent);
    corner.source += start * axis.source_stride;
    corner.results += start * axis.result_stride;
    tile = outer;
  }
  return corner;
}

// A thread's elements are THREADS apart.
DEVICE void find_offsets(const TransposeLaunch *launch, bool writing, int *offsets, u32 *places) {
  u32 rest[ITEMS];
  UNROLL
  for (int i = 0; i < ITEMS; i++) {
    rest[i] = threadIdx.x + i * THREADS;
    offsets[i] = places[i] = 0;
  }
  ROLLED
  for (int k = 0; k < launch->rank; k++) {
    TileAxis axis = writing ? launch->writing[k] : launch->reading[k];
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
      u32 outer = (u32)((u64)rest[i] * axis.reciprocal >> RECIPROCAL_BITS), coordinate = rest[i] - outer * axis.extent;
      offsets[i] += (int)coordinate * axis.stride;
      places[i] += coordinate * axis.place;
      rest[i] = outer;
    }
  }
}

DEVICE u32 slot_of(const TransposeLaunch *launch, u32 place) { return place + (place >> launch->padding_shift); }

DEVICE void read_tile(const TransposeLaunch *launch, i64 corner, const int *offsets, int left, Payload *values) {
  UNROLL
  for (int i = 0; i < ITEMS; i++)
    if (i * THREADS < left) values[i] = __ldg((const Payload *)launch->source + element_at(corner, offsets[i]));
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) run(const TransposeLaunch launch) {
  Payload *staging = (Payload *)shared_memory(), values[ITEMS] = {0};
  int read[ITEMS], written[ITEMS], left = (int)launch.volume - (int)threadIdx.x;
  u32 places[ITEMS];
  find_offsets(&launch, false, read, places);
  Corner corner = find_corner(&launch, blockIdx.x);
  read_tile(&launch, corner.source, read, left, values);
  find_offsets(&launch, true, written, places);
  // Two to a register.
  u32 slots[ITEMS / 2], own = slot_of(&launch, threadIdx.x), spacing = slot_of(&launch, THREADS);
  UNROLL
  for (int i = 0; i < ITEMS; i += 2) slots[i / 2] = slot_of(&launch, places[i]) | slot_of(&launch, places[i + 1]) << 16;
  ROLLED
  for (u32 next = blockIdx.x + gridDim.x;; next += gridDim.x) {
    i64 results = corner.results;
    if (next < launch.tiles) corner = find_corner(&launch, next);
    UNROLL
    for (int i = 0; i < ITEMS; i++) staging[own + i * spacing] = values[i];
    __syncthreads();
    if (next < launch.tiles) read_tile(&launch, corner.source, read, left, values);
    UNROLL
    for (int i = 0; i < ITEMS; i++)
      if (i * THREADS < left)
        ((Payload *)launch.results)[element_at(results, written[i])] =
            staging[i % 2 ? slots[i / 2] >> 16 : slots[i / 2] & 0xFFFF];
    if (next >= launch.tiles) return;
    __syncthreads();
  }
}
