// What NVRTC is given for a kernel's source.
#include "cuda/jit/image.h"

#include <assert.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "device/cuda_driver.h"

extern const EmbeddedFile kernel_files[];

// With its final zero.
static void add_string(Text *text, const char *string) {
  size_t bytes = strlen(string) + 1;
  char *room = text_extend(text, bytes);
  if (room) memcpy(room, string, bytes);
}

static void add_option(KernelProgram *program, Text *text, const char *option) {
  add_string(text, option);
  program->option_count++;
}

static bool version_at_least(int major, int minor) {
  return nvrtc.version[0] > major || (nvrtc.version[0] == major && nvrtc.version[1] >= minor);
}

static Status add_architecture(KernelProgram *program, Text *text, int capability) {
  int nearest = 0; // the newest that NVRTC knows and the device can run
  for (int i = 0; i < nvrtc.architecture_count; i++)
    if (nvrtc.architectures[i] <= capability && nvrtc.architectures[i] > nearest) nearest = nvrtc.architectures[i];
  if (!nearest)
    return FAIL(STATUS_DEVICE, "this GPU (sm_%d) is too old for the installed NVRTC; build with an older CUDA Toolkit",
                capability);
  // The driver finishes PTX for a device that NVRTC does not know.
  program->as_ptx = nearest != capability;
  program->architecture = nearest;
  text_printf(text, "--gpu-architecture=%s_%d", program->as_ptx ? "compute" : "sm", nearest);
  add_option(program, text, "");
  return STATUS_OK;
}

// A digest covers no header on disk, so only those that come with NVRTC are looked for.
static void add_user_options(KernelProgram *program, Text *text) {
  const char *slash = strrchr(nvrtc.path, '/');
  for (int k = 0; slash && k < 2; k++) {
    text_printf(text, "--include-path=%.*s/../include", (int)(slash - nvrtc.path), nvrtc.path);
    add_option(program, text, k ? "/cccl" : "");
  }
  add_option(program, text, "--no-source-include");
  add_option(program, text, "--device-as-default-execution-space");
  // They would crowd the errors out of a message.
  add_option(program, text, "--disable-warnings");
}

static void add_options(KernelProgram *program, Text *text, bool for_user) {
  // IEEE arithmetic, so that results match the CPU's.
  add_option(program, text, "--fmad=false");
  add_option(program, text, "--ftz=false");
  add_option(program, text, "--prec-div=true");
  add_option(program, text, "--prec-sqrt=true");
  // NVRTC's own disk cache would only repeat ours.
  if (version_at_least(12, 9)) add_option(program, text, "--no-cache");
  if (for_user) add_user_options(program, text);
  // Leaves out declarations that no kernel uses, and a tenth of the time.
  if (!for_user && version_at_least(12, 6)) add_option(program, text, "--minimal");
}

enum { MAX_FILES = 256 };

// Only those that the source may come to include, so that a change to any other leaves its digest alone.
static void add_files(KernelProgram *program, Text *text, const char *source, bool added[MAX_FILES]) {
  static const char directive[] = "#include \"";
  for (const char *name = source; (name = strstr(name, directive));) {
    name += sizeof directive - 1;
    size_t length = strcspn(name, "\"");
    for (int k = 0; kernel_files[k].name; k++) {
      const EmbeddedFile *file = &kernel_files[k];
      assert(k < MAX_FILES);
      if (added[k] || strncmp(file->name, name, length) != 0 || file->name[length]) continue;
      added[k] = true;
      program->file_count++;
      add_string(text, file->name);
      add_string(text, file->text);
      add_files(program, text, file->text, added);
    }
  }
}

static KernelDigest digest_of(const char *data, size_t bytes, uint64_t seed) {
  XXH128_hash_t hash = XXH3_128bits_withSeed(data, bytes, seed);
  return (KernelDigest){hash.high64, hash.low64};
}

static Status write_program(int capability, const char *source, KernelProgram *program, Text *text) {
  TRY(nvrtc_load());
  TRY(add_architecture(program, text, capability));
  size_t first = text->length;
  bool for_user = source_names(source, USER_SOURCE, (char[KERNEL_NAME_BYTES]){0});
  add_options(program, text, for_user);
  add_string(text, source);
  if (!for_user) add_files(program, text, source, (bool[MAX_FILES]){false});
  if (text->failed) return FAIL_HOST_MEMORY();
  uint64_t release = (uint64_t)nvrtc.version[0] << 32 | (uint64_t)nvrtc.version[1];
  program->portable = digest_of(text->data + first, text->length - first, release);
  program->digest = digest_of(text->data, text->length, release);
  return STATUS_OK;
}

Status kernel_program(int capability, const char *source, KernelProgram *program, Text *text) {
  Text own = {0};
  *program = (KernelProgram){0};
  Status status = write_program(capability, source, program, text ? text : &own);
  text_free(&own);
  return status;
}
