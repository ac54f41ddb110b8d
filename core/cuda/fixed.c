#include "cuda/fixed.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cuda/jit/cache.h"

static void define_unsigned(Text *source, const char *name, int size) {
  text_printf(source, "#define %s u%d\n", name, size ? 8 * size : 32);
}

static void write_source(const void *context, Text *source) {
  const FixedKernel *fixed = context;
  text_printf(source, "#define THREADS %d\n#define ITEMS %d\n#define BIN_BITS %d\n#define HAS_PAYLOADS %d\n",
              fixed->threads, fixed->items, fixed->bin_bits, fixed->payload_size > 0);
  text_printf(source, "#define ONE_TILE %d\n%s", fixed->one_tile, fixed->defines);
  define_unsigned(source, "Key", fixed->key_size);
  define_unsigned(source, "MovedKey", fixed->moved_key_size);
  define_unsigned(source, "Payload", fixed->payload_size);
  text_printf(source, "#include \"%s.cu\"\n", fixed->name);
}

void fixed_kernel_define(FixedKernel *fixed, const char *name, int64_t value) {
  size_t used = strlen(fixed->defines), room = sizeof fixed->defines - used;
  int length = snprintf(fixed->defines + used, room, "#define %s %" PRId64 "\n", name, value);
  assert(length > 0 && (size_t)length < room);
  (void)length;
}

Status fixed_kernel_run(Stream *stream, const FixedKernel *fixed, int64_t blocks, const void *arguments, size_t bytes) {
  assert(blocks >= 1 && blocks <= INT32_MAX && fixed->threads % 32 == 0);
  KernelRequest request = {fixed, sizeof *fixed, write_source, fixed, (size_t)fixed->shared_bytes, false};
  Kernel *kernel;
  TRY(kernel_find(stream_device(stream), &request, &kernel));
  Status status =
      kernel_launch(kernel, stream, (unsigned)blocks, (unsigned)fixed->threads, request.shared_bytes, arguments, bytes);
  kernel_release(kernel);
  return status;
}
