// A kernel's image, which the driver can load: compiled from its source by NVRTC, and kept on disk.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/status.h"
#include "base/text.h"

// ---- Sources. The first line is one of these and a name, without which the kernel is called `run` ----

// Of ours, which define `extern "C" __global__ void run(Arguments)`. The name is what a profiler shows.
#define OWN_SOURCE "#define run "
// Of a user's, which sees none of our files. The name is C++, such as `saxpy<float>`, so the image is followed by the
// kernel's symbol, between two zeros.
#define USER_SOURCE "// The kernel is "

enum { KERNEL_NAME_BYTES = 256 };

// False unless the source starts so.
static inline bool source_names(const char *source, const char *start, char name[KERNEL_NAME_BYTES]) {
  if (strncmp(source, start, strlen(start)) != 0) return false;
  source += strlen(start);
  (void)snprintf(name, KERNEL_NAME_BYTES, "%.*s", (int)strcspn(source, "\n"), source);
  return true;
}

// ---- Images ----

// A cubin, or PTX with its final zero. `data` is from malloc.
typedef struct {
  char *data;
  size_t bytes;
} KernelImage;

// Of all that decides an image: the source, the files that it includes, the options and NVRTC's version.
typedef struct {
  uint64_t high, low;
} KernelDigest;

// All that NVRTC is given. The text is a row of strings with their final zeros: the options, the source, and the name
// and text of each file that it includes.
typedef struct {
  KernelDigest digest;
  KernelDigest portable; // leaves out the architecture
  int architecture;      // 90 for sm_90, or for compute_90 as PTX
  bool as_ptx;
  int option_count, file_count;
} KernelProgram;

// `capability` is the device's. The text starts empty, and the caller frees it; it may be NULL.
Status kernel_program(int capability, const char *source, KernelProgram *program, Text *text);

// ---- Ready kernels, which programs/prepare.c has compiled into the library ----

// They come in sets: this, its entries, and then their images, each compressed by zlib.
typedef struct {
  int architecture, as_ptx;
  uint32_t count, bytes; // of the whole set
} ReadySet;

typedef struct {
  KernelDigest portable;
  uint32_t offset, packed_bytes; // from the first image
  uint64_t bytes;
} ReadyEntry;

bool kernel_ready_read(const KernelProgram *program, KernelImage *image);

// ---- The disk cache ----
// Kernel images on disk, shared between processes with no lock. Whatever goes wrong here only costs a compile.

typedef struct {
  const char *folder; // NULL for none; made when first written to
  uint64_t limit_bytes;
} KernelDisk;

// 1 GiB, in GPULUA_CACHE_DIR, else XDG_CACHE_HOME/gpulua, else ~/.cache/gpulua.
const KernelDisk *kernel_disk_default(void);

bool kernel_disk_read(const KernelDisk *disk, KernelDigest digest, KernelImage *image);
// Makes room by deleting the entries used least recently.
void kernel_disk_write(const KernelDisk *disk, KernelDigest digest, KernelImage image);
