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
  KernelDigest digest; // of all that, once user_kernel_digest has set it
} UserKernel;

typedef struct {
  int64_t grid[3], block[3], shared_bytes; // none is negative
} KernelGrid;

void user_kernel_digest(UserKernel *user);
// As kernel_find. It fails unless the source's parameters are of the kinds and sizes that were declared.
Status user_kernel_find(Device *device, const UserKernel *user, Kernel **kernel);
Status user_kernel_check_grid(const Kernel *kernel, const KernelGrid *grid);
// The grid has been checked, and is not empty. Each parameter has a value or an address.
Status user_kernel_launch(Kernel *kernel, Stream *stream, const KernelGrid *grid, const Bits *values, int count);
