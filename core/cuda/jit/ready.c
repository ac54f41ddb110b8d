// The kernels that the library was built with. Another release of NVRTC gives other digests, and so finds none of them:
// its mathematical functions may differ.
#include "cuda/jit/image.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

extern const char ready_kernels[], ready_kernels_end[];

// A cubin also runs on the later GPUs of its generation.
static bool serves(const ReadySet *set, const KernelProgram *program) {
  return set->as_ptx == program->as_ptx && set->architecture <= program->architecture &&
         set->architecture / 10 == program->architecture / 10;
}

static bool unpack(const char *images, const ReadyEntry *entry, KernelImage *image) {
  uLongf bytes = entry->bytes;
  *image = (KernelImage){malloc(bytes), bytes};
  const Bytef *packed = (const Bytef *)images + entry->offset;
  if (image->data && uncompress((Bytef *)image->data, &bytes, packed, entry->packed_bytes) == Z_OK) return true;
  free(image->data);
  return false;
}

bool kernel_ready_read(const KernelProgram *program, KernelImage *image) {
  ReadySet set;
  ReadyEntry entry;
  for (const char *start = ready_kernels; (uintptr_t)start < (uintptr_t)ready_kernels_end; start += set.bytes) {
    memcpy(&set, start, sizeof set);
    const char *entries = start + sizeof set;
    for (size_t k = 0; serves(&set, program) && k < set.count; k++) {
      memcpy(&entry, entries + k * sizeof entry, sizeof entry);
      if (memcmp(&entry.portable, &program->portable, sizeof entry.portable) == 0)
        return unpack(entries + set.count * sizeof entry, &entry, image);
    }
  }
  return false;
}
