// NVRTC, the CUDA compiler, loaded at run time.
#pragma once

#include <nvrtc.h>

#include "base/status.h"

#define NVRTC_FUNCTIONS(X)     \
  X(nvrtcVersion)              \
  X(nvrtcGetErrorString)       \
  X(nvrtcGetNumSupportedArchs) \
  X(nvrtcGetSupportedArchs)    \
  X(nvrtcCreateProgram)        \
  X(nvrtcCompileProgram)       \
  X(nvrtcGetProgramLogSize)    \
  X(nvrtcGetProgramLog)        \
  X(nvrtcGetCUBINSize)         \
  X(nvrtcGetCUBIN)             \
  X(nvrtcGetPTXSize)           \
  X(nvrtcGetPTX)               \
  X(nvrtcDestroyProgram)

typedef struct {
#define X(name) __typeof__(name) *(name);
  NVRTC_FUNCTIONS(X)
#undef X
} Nvrtc;

// Filled once nvrtc_load has succeeded, which it has if device_find gave a GPU: nvrtc.nvrtcVersion(...).
extern Nvrtc nvrtc;

// Looks for libnvrtc.so.MAJOR on the loader's path, then in the toolkit of the build, once. Needs no driver.
Status nvrtc_load(void);
