// The gather and scatter that group a long random map by bin first.
#include "cuda/backend.h"
#include "cuda/kernels/binned/binned_arguments.h"
#include "cuda/partition.h"

// ---- Gather ----
// Each tile groups its own indices by bin of the source, the bins are fetched in turn so that each stays in L2, and
// each tile puts its values back in order.

enum {
  MAX_TILE_BYTES = 64 << 10,
  USUAL_BIN_BITS = 7,
  PREFETCH_SHARE = 12,         // of L2; on an H100, three times as much is worse than none
  SOURCE_BYTES_PER_INDEX = 16, // with fewer indices than that makes, no sector is needed twice
};

typedef struct {
  int threads, items, bin_bits, shift;
  int64_t tiles;
  size_t slots, edges, bytes; // offsets in the scratch
} GatherMethod;

static GatherMethod gather_tile(const Device *device, int size) {
  GatherMethod method = {.threads = 512, .items = 32, .bin_bits = USUAL_BIN_BITS};
  size_t room = device->shared_per_block / 2 < MAX_TILE_BYTES ? device->shared_per_block / 2 : MAX_TILE_BYTES;
  while ((size_t)method.threads * (size_t)method.items * (size == 8 ? 8 : 4) > room)
    *(method.items > 2 ? &method.items : &method.threads) /= 2;
  return method;
}

static GatherMethod choose_gather(const Device *device, const BinnedGather *gather) {
  int64_t extent = gather->source.end, l2_bytes = (int64_t)device->l2_bytes;
  int size = dtype_size(gather->source.type);
  GatherMethod method = gather_tile(device, size);
  if (extent * size < l2_bytes / 4 * 5 || extent > INT32_MAX || gather->length < extent * size / SOURCE_BYTES_PER_INDEX)
    return method;
  // More bins make shorter runs, but a bin shares L2 with the next and with the runs that pass through.
  method.bin_bits += extent * size >> method.bin_bits > l2_bytes / 4;
  method.shift = bits_for(count_pieces(extent, 1 << method.bin_bits));
  method.tiles = count_pieces(gather->length, (int64_t)method.threads * method.items);
  if (1 << method.bin_bits > method.threads || (int64_t)size << method.shift > l2_bytes ||
      method.tiles > INT32_MAX >> method.bin_bits)
    return method;
  method.slots = take_scratch(&method.bytes, method.tiles * method.threads * method.items, 2);
  method.edges = take_scratch(&method.bytes, method.tiles * ((1 << method.bin_bits) + 1), 2);
  return method;
}

static size_t cuda_gather_scratch_bytes(const Device *device, const BinnedGather *gather) {
  return choose_gather(device, gather).bytes;
}

typedef struct {
  FixedKernel group, fetch, restore;
} GatherKernels;

static GatherKernels gather_kernels(const GatherMethod *method, int size, int map_size) {
  int tile = method->threads * method->items;
  int group_bytes = 4 * tile + 4 * ((1 << method->bin_bits) + 32) + WARP_SUM_BYTES;
  return (GatherKernels){
      {"gather_group", method->threads, method->items, method->bin_bits, map_size, .shared_bytes = group_bytes},
      {"gather_fetch", 32 * FETCHING_WARPS, tile / (32 * FETCHING_WARPS), method->bin_bits, .payload_size = size},
      {"gather_restore", method->threads, method->items, .payload_size = size, .shared_bytes = size * (tile + 1)}};
}

static void list_gather(KernelList *list, int size) {
  for (GatherMethod method = gather_tile(list->device, size); method.bin_bits <= USUAL_BIN_BITS + 1; method.bin_bits++)
    for (int map_size = 4; map_size <= 8; map_size *= 2) {
      GatherKernels kernels = gather_kernels(&method, size, map_size);
      fixed_kernel_add(list, kernels.group);
      fixed_kernel_add(list, kernels.fetch);
      fixed_kernel_add(list, kernels.restore);
    }
}

static Status cuda_gather(Stream *stream, const BinnedGather *gather) {
  GatherMethod method = choose_gather(stream_device(stream), gather);
  char *scratch = region_address(&gather->scratch, 0);
  int size = dtype_size(gather->source.type), map_size = dtype_size(gather->map.type),
      tile = method.threads * method.items;
  GatherLaunch launch = {
      .map = region_address(&gather->map, 0),
      .source = region_address(&gather->source, 0),
      .results = region_address(&gather->results, 0),
      .grouped = (unsigned *)region_address(&gather->indices, 0),
      .slots = (unsigned *)(scratch + method.slots),
      .edges = (unsigned short *)(scratch + method.edges),
      .filled = gather->filled,
      .fill = gather->fill,
      .length = gather->length,
      .tiles = (unsigned)method.tiles,
      .extent = (unsigned)gather->source.end,
      .ahead = (unsigned)(stream_device(stream)->l2_bytes / PREFETCH_SHARE / (size_t)tile / (size_t)map_size),
      .base = gather->base,
      .shift = method.shift};
  GatherKernels kernels = gather_kernels(&method, size, map_size);
  int64_t bins = count_pieces(gather->source.end, INT64_C(1) << method.shift);
  TRY(fixed_kernel_run(stream, &kernels.group, method.tiles, &launch, sizeof launch));
  TRY(fixed_kernel_run(stream, &kernels.fetch, bins * count_pieces(method.tiles, FETCHING_WARPS), &launch,
                       sizeof launch));
  return fixed_kernel_run(stream, &kernels.restore, method.tiles, &launch, sizeof launch);
}

// ---- Scatter ----
// One or two stable partitions group the pairs by window of the target, and a block resolves each window in shared
// memory. Since the pairs keep their order, the winner of a slot is simply the last pair that names it.

enum {
  MAX_STAGE_BYTES = 96 << 10, // a thread's share of the winners must also fit its registers
  WINDOW_THREADS = 512,
  LEAST_SLOTS_PER_THREAD = 16,
  L2_BYTES_PER_PAIR = 16, // with fewer pairs than that makes, claims stay in L2 and cost less
};

typedef struct {
  int window_bits, bin_bits, partitions;
  // Offsets in the scratch. The first of two partitions fills [0], and the last fills [1].
  size_t keys[2], values[2], tallies[2], starts, tables, bytes;
} ScatterMethod;

static int64_t count_chunks(const ScatterMethod *method, int64_t length) {
  return count_pieces(length, (int64_t)CHUNK_WINDOWS << method->window_bits);
}

static int count_windows(const ScatterMethod *method) { return 1 << method->partitions * method->bin_bits; }

static size_t stage_bytes(int window_bits, int size) {
  return ((size_t)(size < 4 ? 4 : size) << window_bits) / 2 * STAGED_HALVES;
}

static int choose_window_bits(const Device *device, int size) {
  size_t room = device->shared_per_block < MAX_STAGE_BYTES ? device->shared_per_block : MAX_STAGE_BYTES;
  int bits = 16;
  while (stage_bytes(bits, size) > room) bits--;
  return bits;
}

static ScatterMethod choose_scatter(const Device *device, const BinnedScatter *scatter) {
  ScatterMethod method = {.window_bits = choose_window_bits(device, dtype_size(scatter->target.type))};
  int bits = bits_for(scatter->target.end + scatter->skips) - method.window_bits;
  int64_t length = scatter->length;
  if (bits > 2 * DIGIT_BITS || length > INT32_MAX || (size_t)length < device->l2_bytes / L2_BYTES_PER_PAIR)
    return method;
  method.partitions = bits > DIGIT_BITS ? 2 : 1;
  method.bin_bits = bits < LEAST_BIN_BITS ? LEAST_BIN_BITS : (int)count_pieces(bits, method.partitions);
  for (int k = 2 - method.partitions; k < 2; k++) {
    method.keys[k] = take_scratch(&method.bytes, length, k ? 2 : 4);
    method.values[k] = take_scratch(&method.bytes, length, dtype_size(scatter->target.type));
    method.tallies[k] = take_scratch(&method.bytes, (count_pieces(length, STRIPE_LENGTH) + 1) << method.bin_bits, 8);
  }
  method.starts = take_scratch(&method.bytes, count_windows(&method) + 1, 4);
  method.tables = take_scratch(&method.bytes, count_chunks(&method, length) << method.window_bits, 4);
  return method;
}

static size_t cuda_scatter_scratch_bytes(const Device *device, const BinnedScatter *scatter) {
  return choose_scatter(device, scatter).bytes;
}

// Of the first of two partitions, or of the last.
static PartitionShape partition_shape(const ScatterMethod *method, int size, bool is_last) {
  return (PartitionShape){method->bin_bits, 4, is_last ? 2 : 4, size};
}

typedef struct {
  FixedKernel starts, heavy, write;
} WindowKernels;

static WindowKernels window_kernels(const ScatterMethod *method, int size) {
  int window = 1 << method->window_bits, threads = window / LEAST_SLOTS_PER_THREAD;
  threads = threads > WINDOW_THREADS ? WINDOW_THREADS : threads < 32 ? 32 : threads;
  return (WindowKernels){{"scatter_starts", threads, 1, method->bin_bits, .shared_bytes = 4 << method->bin_bits},
                         {"scatter_heavy", threads, window / threads, .shared_bytes = 4 * window},
                         {"scatter_write", threads, window / threads, .payload_size = size,
                          .shared_bytes = (int)stage_bytes(method->window_bits, size)}};
}

static void list_scatter(KernelList *list, int size) {
  ScatterMethod method = {.window_bits = choose_window_bits(list->device, size)};
  for (method.bin_bits = LEAST_BIN_BITS; method.bin_bits <= DIGIT_BITS; method.bin_bits++) {
    list_partition_kernels(list, partition_shape(&method, size, false));
    list_partition_kernels(list, partition_shape(&method, size, true));
    WindowKernels kernels = window_kernels(&method, size);
    fixed_kernel_add(list, kernels.starts);
    fixed_kernel_add(list, kernels.heavy);
    fixed_kernel_add(list, kernels.write);
  }
}

// Leaves the last partition in the launch.
static Status group_by_window(Stream *stream, const BinnedScatter *scatter, const ScatterMethod *method,
                              ScatterLaunch *launch) {
  char *scratch = region_address(&scatter->scratch, 0);
  PartitionLaunch *partition = &launch->partition;
  *partition = partition_launch_of(scatter->length);
  partition->keys = region_address(&scatter->map, 0);
  partition->payloads = region_address(&scatter->values, 0);
  partition->base = scatter->base;
  partition->shift = method->window_bits;
  for (int k = 2 - method->partitions;; k++) {
    partition->moved_keys = scratch + method->keys[k];
    partition->moved_payloads = scratch + method->values[k];
    partition->tallies = (unsigned long long *)(scratch + method->tallies[k]);
    TRY(partition_queue(stream, partition_shape(method, dtype_size(scatter->target.type), k), partition));
    if (k) return STATUS_OK;
    launch->earlier_starts = partition->tallies + ((int64_t)partition->stripes << method->bin_bits);
    partition->keys = partition->moved_keys;
    partition->payloads = partition->moved_payloads;
    partition->base = 0;
    partition->shift += method->bin_bits;
  }
}

static Status cuda_scatter(Stream *stream, const BinnedScatter *scatter) {
  ScatterMethod method = choose_scatter(stream_device(stream), scatter);
  ScatterLaunch launch = {.starts = (unsigned *)(region_address(&scatter->scratch, 0) + method.starts),
                          .target = region_address(&scatter->target, 0),
                          .stride = scatter->target.stride,
                          .extent = (unsigned)scatter->target.end,
                          .windows = (unsigned)count_windows(&method)};
  TRY(group_by_window(stream, scatter, &method, &launch));

  WindowKernels kernels = window_kernels(&method, dtype_size(scatter->target.type));
  TRY(fixed_kernel_run(stream, &kernels.starts, launch.windows >> method.bin_bits, &launch, sizeof launch));
  launch.tables = (unsigned *)(region_address(&scatter->scratch, 0) + method.tables);
  TRY(stream_zero(stream, launch.tables, method.bytes - method.tables));
  TRY(fixed_kernel_run(stream, &kernels.heavy, count_chunks(&method, scatter->length), &launch, sizeof launch));
  int64_t windows = count_pieces(scatter->target.end, 1 << method.window_bits);
  return fixed_kernel_run(stream, &kernels.write, windows, &launch, sizeof launch);
}

// ---- Sample ----
// Judges from a sample of a map whether binning would pay.

static FixedKernel sample_kernel(int map_size) {
  enum { THREADS = 256 };
  return (FixedKernel){"sample", THREADS, SAMPLES / THREADS, .key_size = map_size, .shared_bytes = sizeof(SampleBooks)};
}

static Status cuda_judge_sample(Stream *stream, const MapSample *sample) {
  enum { SECTOR_BYTES = 32 };
  int64_t region_bytes = (int64_t)stream_device(stream)->l2_bytes / REGIONS_IN_L2;
  SampleLaunch launch = {.map = region_address(&sample->map, 0),
                         .stride = sample->stride,
                         .spacing = (unsigned)sample->spacing,
                         .scattered = sample->scattered,
                         .crowded = sample->crowded,
                         .sector = (unsigned)(SECTOR_BYTES / sample->element_size),
                         .region = (unsigned)count_pieces(region_bytes, sample->element_size)};
  FixedKernel judge = sample_kernel(dtype_size(sample->map.type));
  return fixed_kernel_run(stream, &judge, SAMPLED_STRETCHES, &launch, sizeof launch);
}

void list_binned_kernels(KernelList *list) {
  for (int size = 1; size <= 8; size *= 2) {
    list_gather(list, size);
    list_scatter(list, size);
    if (size >= 4) fixed_kernel_add(list, sample_kernel(size));
  }
}

const BinnedMethods cuda_binned = {cuda_scatter_scratch_bytes, cuda_gather_scratch_bytes, cuda_scatter,
                                   cuda_judge_sample, cuda_gather};
