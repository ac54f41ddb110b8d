// Packs unevenly spaced elements. A block reads a tile in the source's order, and writes it from shared memory in the
// results'. The last tile of an axis is moved back to fit, so all are alike, and a thread works out its offsets once.
#include "transpose_arguments.h"
#include "words.cuh"

// Of a block's k-th tile, less k elements. Offsets then have k added in the loop; without that the compiler would keep
// each widened, in two registers.
typedef struct __align__(16) {
  const Payload *source;
  Payload *results;
}
Corner;

DEVICE Corner find_corner(const TransposeLaunch *launch, u32 k) {
  Corner corner = {(const Payload *)launch->source - k, (Payload *)launch->results - k};
  u32 tile = blockIdx.x + k * gridDim.x;
  ROLLED
  for (int a = 0; a < launch->rank; a++) {
    TiledAxis axis = launch->axes[a];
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

DEVICE void read_tile(const Corner *corners, u32 k, const int *offsets, Payload *values) {
  const Payload *source = corners[k].source;
  UNROLL
  for (int i = 0; i < ITEMS; i++) values[i] = __ldg(source + (int)(k + offsets[i]));
}

// A block takes every gridDim.x-th tile.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) run(const TransposeLaunch launch) {
  Corner *corners = (Corner *)shared_memory();
  Payload *staging = (Payload *)(corners + MOST_BLOCK_TILES), values[ITEMS];
  int read[ITEMS], written[ITEMS], left = (int)launch.volume - (int)threadIdx.x;
  u32 places[ITEMS], count = (launch.tiles - 1 - blockIdx.x) / gridDim.x + 1;
  if (threadIdx.x < count) corners[threadIdx.x] = find_corner(&launch, threadIdx.x);
  find_offsets(&launch, false, read, places);
  UNROLL
  for (int i = 0; i < ITEMS; i++) read[i] = i * THREADS < left ? read[i] : 0;
  __syncthreads();
  read_tile(corners, 0, read, values);
  find_offsets(&launch, true, written, places);
  UNROLL
  for (int i = 0; i < ITEMS; i++) places[i] = slot_of(&launch, places[i]);
  u32 own = slot_of(&launch, threadIdx.x), spacing = slot_of(&launch, THREADS);
  ROLLED
  for (u32 k = 0; k < count; k++) {
    UNROLL
    for (int i = 0; i < ITEMS; i++) staging[own + i * spacing] = values[i];
    if (k + 1 < count) read_tile(corners, k + 1, read, values);
    __syncthreads();
    Payload *results = corners[k].results, staged[ITEMS];
    UNROLL
    for (int i = 0; i < ITEMS; i++) staged[i] = staging[places[i]];
    __syncthreads();
    UNROLL
    for (int i = 0; i < ITEMS; i++)
      if (i * THREADS < left) __stcs(results + (int)(k + written[i]), staged[i]);
  }
}
