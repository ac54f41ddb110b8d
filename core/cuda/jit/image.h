// A kernel's image, which the driver can load: compiled from its source by NVRTC, and kept on disk.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"
#include "base/text.h"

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
  int option_count, file_count;
  bool as_ptx;
} KernelProgram;

// `capability` is 90 for sm_90. The caller frees the text, which starts empty.
Status kernel_program(int capability, const char *source, KernelProgram *program, Text *text);
Status kernel_digest(int capability, const char *source, KernelDigest *digest);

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
