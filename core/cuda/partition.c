// A radix partition is three kernels, none of which waits for another block: count, sum and move.
#include "cuda/partition.h"

#include "cuda/kernel_cache.h"
#include "cuda/kernels/partition_arguments.h"

enum {
  WARP_SUM_BYTES = 32 * 4,
  FEW_STRIPES = 16, // which one block sums sooner than many
};
_Static_assert((int)BINS == (int)DIGIT_VALUES, "a bin is a digit's value");

// All that a kernel's source depends on. It has no padding, since it is also the key.
typedef struct {
  char stage[8];
  int threads, items, key_size, payload_size;
} Shape;

static void write_source(const void *context, Text *source) {
  const Shape *shape = context;
  text_printf(source,
              "#define THREADS %d\n#define ITEMS %d\n#define Key u%d\n#define Payload u%d\n#define HAS_PAYLOADS %d\n"
              "#include \"partition_%s.cu\"\n",
              shape->threads, shape->items, 8 * shape->key_size, shape->payload_size == 8 ? 64 : 32,
              shape->payload_size > 0, shape->stage);
}

static Status run(Stream *stream, const Shape *shape, size_t shared_bytes, int blocks, const PartitionLaunch *launch) {
  KernelRequest request = {shape, sizeof *shape, write_source, shape, shared_bytes};
  Kernel *kernel;
  bool novel;
  TRY(kernel_find(stream_device(stream), &request, &kernel, &novel));
  Status status = kernel_launch(kernel, stream, (unsigned)blocks, (unsigned)shape->threads, launch, sizeof *launch);
  kernel_release(kernel);
  return status;
}

// Shared, in partition_move.cu.
static size_t move_bytes(const Shape *shape) {
  size_t threads = (size_t)shape->threads, element = (size_t)shape->key_size + (size_t)shape->payload_size;
  return BINS * (sizeof(uint64_t) + threads / 32 * sizeof(uint16_t)) + WARP_SUM_BYTES +
         threads * (size_t)shape->items * element;
}

// The longer the tile, the longer the runs that it writes. Wide elements would not fit a thread's registers.
static Shape choose_move(const Device *device, int key_size, int payload_size) {
  Shape shape = {"move", 512, key_size == 8 || payload_size == 8 ? 8 : 16, key_size, payload_size};
  while (move_bytes(&shape) > device->shared_per_block && shape.threads > 32)
    *(shape.items > 2 ? &shape.items : &shape.threads) /= 2;
  return shape;
}

Status cuda_partition(Stream *stream, const Partition *partition) {
  int64_t stripe_length = partition_stripe_length(partition->length);
  int stripes = (int)((partition->length - 1) / stripe_length + 1), key_size = dtype_size(partition->keys.type);
  PartitionLaunch launch = {.keys = partition_data(&partition->keys),
                            .payloads = partition_data(&partition->payloads),
                            .moved_keys = partition_data(&partition->moved_keys),
                            .moved_payloads = partition_data(&partition->moved_payloads),
                            .tallies = partition_data(&partition->tallies),
                            .length = partition->length,
                            .stripe_length = stripe_length,
                            .stripes = stripes,
                            .shift = partition->shift};
  TRY(run(stream, &(Shape){"count", 256, 16, key_size, 0}, BINS * sizeof(uint32_t), stripes, &launch));
  TRY(run(stream, &(Shape){"sum", 256, 1, 1, 0}, WARP_SUM_BYTES, stripes > FEW_STRIPES ? BINS : 1, &launch));
  Shape move = choose_move(stream_device(stream), key_size, partition_payload_size(partition));
  return run(stream, &move, move_bytes(&move), stripes, &launch);
}
