// The kernels of kernels/search.
#include <stdio.h>

#include "cuda/backend.h"
#include "cuda/fixed.h"
#include "cuda/kernels/search/search_arguments.h"

// ---- Hashing ----

enum {
  HASH_THREADS = 512,
  HASH_ITEMS = 4,
  HASH_TILE = HASH_THREADS * HASH_ITEMS,
  MOST_HASH_TILES = 16, // of a block, which looks at the table's count only when it starts
  COPIED_TABLE_BYTES = 16 << 10,
};

static FixedKernel hash_kernel(const Device *device, int size) {
  int room = device->shared_per_block < COPIED_TABLE_BYTES ? 0 : COPIED_TABLE_BYTES;
  FixedKernel kernel = {"hash_keys", HASH_THREADS, HASH_ITEMS, .key_size = size, .shared_bytes = room};
  fixed_kernel_define(&kernel, "SLOT_OF_ZERO", SLOT_OF_ZERO);
  fixed_kernel_define(&kernel, "SLOT_OF_NONE", SLOT_OF_NONE);
  fixed_kernel_define(&kernel, "FIRST_SLOT", FIRST_SLOT);
  fixed_kernel_define(&kernel, "FARTHEST_PROBE", FARTHEST_PROBE);
  return kernel;
}

Status cuda_hash(Stream *stream, const HashSweep *sweep) {
  const Device *device = stream_device(stream);
  int size = dtype_size(sweep->keys.type);
  FixedKernel kernel = hash_kernel(device, size);
  int64_t length = sweep->keys.end, tiles = count_pieces(length, (int64_t)HASH_TILE * 16 * device->processors);
  HashLaunch launch = {.keys = region_address(&sweep->keys, 0),
                       .table = region_address(&sweep->table, 0),
                       .count = region_address(&sweep->table, SLOT_COUNT),
                       .has_zero = region_address(&sweep->table, SLOT_HAS_ZERO),
                       .slots = sweep->slots.buffer ? region_address(&sweep->slots, 0) : NULL,
                       .length = length,
                       .multiplier = sweep->multiplier,
                       .share = HASH_TILE,
                       .extent = (unsigned)sweep->table.end,
                       .most = (unsigned)sweep->most,
                       .slot_size = sweep->slots.buffer ? dtype_size(sweep->slots.type) : 0,
                       .sieve_bits = sweep->sieve_bits,
                       .inserts = sweep->inserts,
                       .is_copied = !sweep->sieve_bits && sweep->table.end * size <= kernel.shared_bytes};
  // One tile goes ahead, so that all threads do not queue up to claim the commonest keys, or to overfill a small table.
  if (sweep->inserts && length > 8 * (int64_t)HASH_TILE)
    TRY(fixed_kernel_run(stream, &kernel, 1, &launch, sizeof launch));
  launch.share *= (unsigned)lesser(tiles, MOST_HASH_TILES);
  return fixed_kernel_run(stream, &kernel, count_pieces(length, launch.share), &launch, sizeof launch);
}

// ---- Search ----

enum {
  SEARCH_THREADS = 1024,
  SEARCH_ITEMS = 4,
  SEARCH_TILE = SEARCH_THREADS * SEARCH_ITEMS,
  MOST_INDEX_BYTES = 128 << 10,
  LEAST_INDEXED = 256, // fewer elements take a few lines of L1, where a pass is as quick, and may fuse
};

// Every block must have enough values to repay its index.
static bool search_suits(const Device *device, int64_t sorted, int64_t values) {
  return sorted >= LEAST_INDEXED && sorted <= INT32_MAX && values >= (int64_t)SEARCH_TILE * device->processors;
}

static FixedKernel search_kernel(const Device *device, Dtype type) {
  FixedKernel kernel = {"search_indexed", SEARCH_THREADS, SEARCH_ITEMS, .shared_bytes = MOST_INDEX_BYTES};
  while ((size_t)kernel.shared_bytes > device->shared_per_block) kernel.shared_bytes /= 2;
  (void)snprintf(kernel.defines, sizeof kernel.defines, "#define Element %s\n", dtype_name(type));
  fixed_kernel_define(&kernel, "IS_FLOAT", dtype_is_float(type));
  return kernel;
}

static Status search_indexed(Stream *stream, const IndexedSearch *search) {
  const Device *device = stream_device(stream);
  Dtype type = search->sorted.type;
  FixedKernel kernel = search_kernel(device, type);
  int steps = bits_for(search->sorted.end + 1), room = bits_for(kernel.shared_bytes / dtype_size(type));
  SearchLaunch launch = {.sorted = region_address(&search->sorted, 0),
                         .values = region_address(&search->values, 0),
                         .results = (long long *)region_address(&search->results, 0),
                         .length = search->values.end,
                         .extent = (unsigned)search->sorted.end,
                         .levels = steps < room ? steps : room,
                         .base = search->base,
                         .right = search->right};
  if (search->inclusive.buffer) launch.inclusive = (unsigned char *)region_address(&search->inclusive, 0);
  launch.shift = steps - launch.levels;
  launch.ends_in_piece = (uintptr_t)launch.sorted % 16 == 0 && (int64_t)dtype_size(type) << launch.shift >= 16;
  return fixed_kernel_run(stream, &kernel, device->processors, &launch, sizeof launch);
}

void list_search_kernels(KernelList *list) {
  for (int size = 4; size <= 8; size *= 2) fixed_kernel_add(list, hash_kernel(list->device, size));
  for (Dtype type = DTYPE_I8; type <= DTYPE_F64; type++) fixed_kernel_add(list, search_kernel(list->device, type));
}

const Searcher cuda_searcher = {search_suits, search_indexed};
