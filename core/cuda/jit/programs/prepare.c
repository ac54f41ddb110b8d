// prepare ARCHITECTURE FILE compiles a set of ready kernels: for 90, say, or as `ptx` for GPUs that NVRTC does not
// know.
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "cuda/fixed.h"
#include "cuda/jit/compiler.h"
#include "device/cuda_driver.h"

// This program has none itself.
const char ready_kernels[1], ready_kernels_end[1];

enum { MAX_ENTRIES = 1024 };

static int capability;
static ReadySet set;
static ReadyEntry entries[MAX_ENTRIES];
static Text images;

static void check(Status status) {
  if (!status) return;
  (void)fprintf(stderr, "%s\nTo build without ready kernels, configure with -DGPULUA_ARCHITECTURES=\"\"\n",
                status_message());
  exit(1);
}

static void pack(ReadyEntry *entry, KernelImage image) {
  uLongf bytes = compressBound(image.bytes);
  entry->offset = (uint32_t)images.length;
  Bytef *room = (Bytef *)text_extend(&images, bytes);
  if (!room || compress2(room, &bytes, (Bytef *)image.data, image.bytes, Z_BEST_COMPRESSION) != Z_OK)
    check(FAIL_HOST_MEMORY());
  images.length = entry->offset + bytes;
  entry->packed_bytes = (uint32_t)bytes;
  entry->bytes = image.bytes;
}

static void add_source(const char *source) {
  KernelProgram program;
  check(kernel_program(capability, source, &program, NULL));
  for (uint32_t k = 0; k < set.count; k++)
    if (memcmp(&entries[k].portable, &program.portable, sizeof program.portable) == 0) return;
  if (set.count == MAX_ENTRIES) check(FAIL(STATUS_INVALID, "there are too many ready kernels"));
  Compile *compile;
  KernelImage image;
  check(compile_start(&(CompileRequest){capability, source, .is_urgent = true}, &compile));
  check(compile_finish(compile, &image));
  set.architecture = program.architecture;
  set.as_ptx = program.as_ptx;
  entries[set.count].portable = program.portable;
  pack(&entries[set.count++], image);
  free(image.data);
}

static void add(KernelList *list, const KernelRequest *request) {
  (void)list;
  Text source = {0};
  request->write_source(request->context, &source);
  if (source.failed) check(FAIL_HOST_MEMORY());
  add_source(source.data);
  text_free(&source);
}

// For each size of shared memory that a block has on some GPU that the set serves.
static void add_all(void) {
  static const struct {
    int capability, kibibytes;
  } gpus[] = {{75, 64},   {80, 163},  {86, 99},   {87, 163}, {88, 99},  {89, 99},       {90, 227},
              {100, 227}, {103, 227}, {110, 227}, {120, 99}, {121, 99}, {INT_MAX, 227}, {INT_MAX, 99}};
  for (size_t k = 0; k < sizeof gpus / sizeof *gpus; k++)
    if (gpus[k].capability / 10 == capability / 10 && gpus[k].capability >= capability)
      list_fixed_kernels(&(KernelList){&(Device){.shared_per_block = (size_t)gpus[k].kibibytes << 10}, false, add});
}

static bool write_set(const char *path) {
  FILE *file = fopen(path, "wb");
  if (!file) return false;
  set.bytes = (uint32_t)(sizeof set + set.count * sizeof *entries + images.length);
  bool written = fwrite(&set, sizeof set, 1, file) == 1 &&
                 fwrite(entries, sizeof *entries, set.count, file) == set.count &&
                 (!images.data || fwrite(images.data, images.length, 1, file) == 1);
  return fclose(file) == 0 && written;
}

int main(int count, char **arguments) {
  if (count != 3) return 2;
  bool as_ptx = strcmp(arguments[1], "ptx") == 0;
  capability = as_ptx ? INT_MAX : (int)strtol(arguments[1], NULL, 10);
  check(nvrtc_load());
  bool is_known = as_ptx;
  for (int k = 0; k < nvrtc.architecture_count; k++) is_known |= nvrtc.architectures[k] == capability;
  if (is_known) add_all();
  if (!set.count) printf("No kernels are ready for sm_%d, which NVRTC or gpulua does not know\n", capability);
  if (!write_set(arguments[2])) check(FAIL(STATUS_SYSTEM, "cannot write %s: %s", arguments[2], strerror(errno)));
  return 0;
}
