// Kernels that are written out in full, and vary only in a few sizes.
#pragma once

#include "base/integers.h"
#include "cuda/jit/cache.h"

enum { WARP_SUM_BYTES = 32 * 4 }; // the shared memory of a sum over a block

// All that the source depends on. It has no padding, since it is also the key.
typedef struct {
  char name[24]; // of the file, without ".cu"
  int threads, items, bin_bits;
  int key_size, moved_key_size, payload_size; // 0 for what the kernel lacks
  int shared_bytes;
  int one_tile;      // 1 if a block never takes a second, and positions fit 32 bits
  char defines[128]; // any further lines
} FixedKernel;

// Takes the next part of some scratch, and returns its offset. A 16-byte access may pass the part's last element.
static inline size_t take_scratch(size_t *taken, int64_t count, int size) {
  size_t offset = *taken;
  *taken += (size_t)count_pieces(count * size, 256) * 256;
  return offset;
}

// Adds `#define name value` to the source.
void fixed_kernel_define(FixedKernel *fixed, const char *name, int64_t value);
// `arguments` is the kernel's one parameter.
Status fixed_kernel_run(Stream *stream, const FixedKernel *fixed, int64_t blocks, const void *arguments, size_t bytes);
// Likewise, for one whose threads, and shared memory in proportion, are only the most that it may have.
Status fixed_kernel_run_with(Stream *stream, const FixedKernel *fixed, int64_t blocks, int threads,
                             const void *arguments, size_t bytes);

// ---- Listing them, so that the library can be built with them ready ----

typedef struct KernelList {
  const Device *device;                                               // of which only the shared memory counts
  bool with_huge;                                                     // those that only arrays of 2^30 elements need
  void (*add)(struct KernelList *list, const KernelRequest *request); // may see one many times
} KernelList;

void fixed_kernel_add(KernelList *list, FixedKernel fixed);
// All that the device may run, whatever its other sizes: the interpreter, edges.cu, and those of the lists below.
void list_fixed_kernels(KernelList *list);
void list_sort_kernels(KernelList *list);
void list_binned_kernels(KernelList *list);
void list_search_kernels(KernelList *list);
void list_transpose_kernels(KernelList *list);
