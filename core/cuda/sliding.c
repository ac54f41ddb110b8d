// The tile of a sliding scan; see kernels/pass/sliding.cuh. It decides the order of combining, so the lengths of its
// runs and of its halo follow only from the window, the combined types and the shared memory.
#include "cuda/layout.h"

enum {
  USUAL_THREADS = 256,
  MAX_STATE_BYTES = 32,
  // A thread keeps a state for each element of its run in registers. With more bytes than this it needs over 64.
  LIGHT_RUN_BYTES = 144,
};

typedef struct {
  int elements, bytes;        // for each thread: of the tile, and of shared memory
  int most_threads, resident; // in a block, and on a multiprocessor
} Sizes;

static Sizes sizes_for(const Device *device, int columns, int size) {
  int state = columns * size, elements = state <= 8 ? 16 : 8, run = elements + 1;
  Sizes sizes = {elements, run * (state + 1) + state + size, .resident = run * state <= LIGHT_RUN_BYTES ? 1024 : 512};
  sizes.most_threads = state <= MAX_STATE_BYTES ? sizes.resident : 0;
  while ((size_t)sizes.most_threads * (size_t)sizes.bytes + STATIC_SHARED_BYTES > device->shared_per_block)
    sizes.most_threads /= 2;
  return sizes;
}

// Once the halo is half of the tile, two scans take little longer.
int cuda_widest_window(const Device *device, int columns, int size) {
  Sizes sizes = sizes_for(device, columns, size);
  return sizes.most_threads / 64 * 32 * sizes.elements;
}

void choose_sliding_tile(const Scan *scan, const Device *device, int widest, Layout *layout) {
  int size = 1;
  for (int k = 0; k < scan->combiner.columns; k++)
    size = larger(size, dtype_size(scan->combiner.program.steps[k].type));
  Sizes sizes = sizes_for(device, scan->combiner.columns, size);
  // The halo is whole warps, and at most a quarter of them if that can be.
  int stretch = 32 * sizes.elements, warps = (scan->window - !scan->manner.exclusive - 1) / stretch + 1;
  int threads = USUAL_THREADS, vector = size == 8 || widest == 8 ? 2 : 4;
  while (threads < 4 * 32 * warps) threads *= 2;
  if (threads > sizes.most_threads) threads = sizes.most_threads;
  layout->origin = -(int64_t)warps * stretch;
  layout->tile = (Tile){.threads = threads,
                        .blocks = sizes.resident / larger(threads, USUAL_THREADS),
                        .vector = vector,
                        .rows = sizes.elements / vector,
                        .staging_bytes = sizes.bytes,
                        .stages = 1,
                        .slides = true};
}
