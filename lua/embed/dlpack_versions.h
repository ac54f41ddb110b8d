// DLPack's header, and what releases before 1.0 lack of its ABI.
#pragma once

#include <dlpack/dlpack.h>

#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_FLAG_BITMASK_READ_ONLY 1UL

#if DLPACK_VERSION < 80
enum { kDLBool = 6 };
#endif

typedef struct {
  uint32_t major, minor;
} DLPackVersion;

struct DLManagedTensorVersioned {
  DLPackVersion version;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned *self);
  uint64_t flags;
  DLTensor dl_tensor;
};
#endif

typedef struct DLManagedTensorVersioned VersionedTensor;

// The version that is spoken, whichever header the library was built with.
enum { SPOKEN_MAJOR = 1, SPOKEN_MINOR = 0 };
