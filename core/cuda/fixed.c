#include "cuda/fixed.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void define_unsigned(Text *source, const char *name, int size) {
  text_printf(source, "#define %s u%d\n", name, size ? 8 * size : 32);
}

static void write_source(const void *context, Text *source) {
  const FixedKernel *fixed = context;
  text_printf(source, OWN_SOURCE "%s\n", fixed->name);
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

void fixed_kernel_add(KernelList *list, FixedKernel fixed) {
  list->add(list, &(KernelRequest){&fixed, sizeof fixed, write_source, .context = &fixed});
}

void list_fixed_kernels(KernelList *list) {
  list->add(list, &(KernelRequest){.write_source = kernel_source_of_file, .context = "edges.cu"});
  list->add(list, &(KernelRequest){.write_source = kernel_source_of_file, .context = "interpreter.cu"});
  list_sort_kernels(list);
  list_binned_kernels(list);
  list_search_kernels(list);
  list_transpose_kernels(list);
}

// ---- Running one ----

typedef struct {
  KernelList list;
  const FixedKernel *sought; // until it is found
} Seeking;

static void seek(KernelList *list, const KernelRequest *request) {
  Seeking *seeking = (Seeking *)list;
  if (seeking->sought && request->write_source == write_source &&
      memcmp(request->key, seeking->sought, request->key_bytes) == 0)
    seeking->sought = NULL;
}

__attribute__((unused)) static bool is_listed(Seeking seeking) {
  list_fixed_kernels(&seeking.list);
  return !seeking.sought;
}

// One that the list lacked would never be ready.
static void write_listed_source(const void *context, Text *source) {
  const Seeking *seeking = context;
  assert(is_listed(*seeking));
  write_source(seeking->sought, source);
}

Status fixed_kernel_run(Stream *stream, const FixedKernel *fixed, int64_t blocks, const void *arguments, size_t bytes) {
  return fixed_kernel_run_with(stream, fixed, blocks, fixed->threads, arguments, bytes);
}

Status fixed_kernel_run_with(Stream *stream, const FixedKernel *fixed, int64_t blocks, int threads,
                             const void *arguments, size_t bytes) {
  assert(blocks >= 1 && blocks <= INT32_MAX && threads % 32 == 0 && threads <= fixed->threads);
  Seeking seeking = {{stream_device(stream), true, seek}, fixed};
  KernelRequest request = {fixed, sizeof *fixed, write_listed_source, &seeking, (size_t)fixed->shared_bytes, false};
  Kernel *kernel;
  TRY(kernel_find(stream_device(stream), &request, &kernel));
  size_t shared_bytes = (size_t)(fixed->shared_bytes * threads / fixed->threads);
  Status status = kernel_launch(kernel, stream, (unsigned)blocks, (unsigned)threads, shared_bytes, arguments, bytes);
  kernel_release(kernel);
  return status;
}
