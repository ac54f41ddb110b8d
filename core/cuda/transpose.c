// The kernel of kernels/transpose.
#include <assert.h>

#include "cuda/backend.h"
#include "cuda/fixed.h"
#include "cuda/kernels/transpose/transpose_arguments.h"

_Static_assert((int)TRANSPOSED_AXES == MAX_AXES, "a launch must have room for every axis");

enum { THREADS = 256, ITEMS = 8, BANK_BITS = 5, NO_PADDING = 31 };

// For each multiprocessor: as many as leave a thread its registers.
static int count_blocks(int size) { return size == 8 ? 3 : 4; }

static FixedKernel transpose_kernel(const Device *device, int size) {
  FixedKernel kernel = {"transpose", THREADS, ITEMS, .payload_size = size};
  for (;; kernel.threads /= 2) {
    int tile = kernel.threads * ITEMS;
    kernel.shared_bytes = MOST_BLOCK_TILES * CORNER_BYTES + (tile + (tile >> BANK_BITS)) * size;
    if ((size_t)kernel.shared_bytes <= device->shared_per_block) break;
  }
  fixed_kernel_define(&kernel, "BLOCKS", count_blocks(size));
  return kernel;
}

static TileAxis tile_axis(int extent, int64_t stride, unsigned place) {
  return (TileAxis){(unsigned)extent, (unsigned)count_pieces(1 << RECIPROCAL_BITS, extent),
                    extent > 1 ? (int)stride : 0, place};
}

// Elements that are written side by side lie a row apart in shared memory, which padding makes an odd distance.
static int choose_padding(const TransposeLaunch *launch, int threads) {
  const TileAxis *axis = launch->writing;
  if (axis->place == 1) axis++;
  int bits = __builtin_ctz(axis->place);
  return bits < 2 ? NO_PADDING : bits < BANK_BITS ? BANK_BITS : 1 << bits < threads ? bits : bits_for(threads);
}

Status cuda_transpose(Stream *stream, const Transpose *transpose) {
  const Strides *s = &transpose->strides;
  FixedKernel kernel = transpose_kernel(stream_device(stream), dtype_size(transpose->results.type));
  Tiling t;
  tiling_choose(&t, s, kernel.threads * kernel.items);
  assert(t.count <= INT32_MAX);
  Region all = {transpose->source.buffer, transpose->results.type, .stride = 1};
  TransposeLaunch launch = {.source = region_address(&all, s->first),
                            .results = region_address(&transpose->results, 0),
                            .rank = s->rank,
                            .tiles = (unsigned)t.count,
                            .volume = (unsigned)t.volume};
  unsigned place = 1;
  for (int k = 0; k < s->rank; k++) {
    int axis = t.source_order[k], extent = t.extents[axis], back = s->rank - 1 - axis;
    launch.reading[k] = tile_axis(extent, s->strides[axis], place);
    launch.writing[back] = tile_axis(extent, t.places[axis], place);
    launch.axes[back] = (TiledAxis){s->strides[axis], t.places[axis], s->extents[axis] - extent,
                                    (unsigned)t.counts[axis], (unsigned)extent};
    place *= (unsigned)extent;
  }
  launch.padding_shift = choose_padding(&launch, kernel.threads);
  int64_t wave = (int64_t)count_blocks(kernel.payload_size) * stream_device(stream)->processors;
  int64_t blocks = count_pieces(t.count, wave * MOST_BLOCK_TILES) * wave;
  return fixed_kernel_run(stream, &kernel, lesser(blocks, t.count), &launch, sizeof launch);
}

void list_transpose_kernels(KernelList *list) {
  for (int size = 1; size <= 8; size *= 2) fixed_kernel_add(list, transpose_kernel(list->device, size));
}
