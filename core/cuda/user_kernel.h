// A kernel in a user's own CUDA C.
#pragma once

#include "base/dtype.h"
#include "cuda/jit/cache.h"

typedef struct {
  enum { PARAMETER_SCALAR, PARAMETER_READ, PARAMETER_WRITTEN } use;
  Dtype type;
} KernelParameter;

typedef struct {
  const char *name, *source;
  int count;
  KernelParameter parameters[MAX_KERNEL_PARAMETERS];
  bool copies_inputs;  // the source could write one
  KernelDigest digest; // of all that, once it has been compiled
} UserKernel;

typedef struct {
  int64_t grid[3], block[3], shared_bytes; // none is negative
} KernelGrid;

// Fills in the last two fields. It fails unless the source's parameters are of the kinds and sizes that were declared.
Status user_kernel_compile(Device *device, UserKernel *user);
// As kernel_find.
Status user_kernel_find(Device *device, const UserKernel *user, Kernel **kernel);
Status user_kernel_check_grid(const Kernel *kernel, const KernelGrid *grid);
// The grid has been checked, and is not empty. Each parameter has a value or an address, and there is room for one
// more.
Status user_kernel_launch(const UserKernel *user, Kernel *kernel, Stream *stream, const KernelGrid *grid, Bits *values);
