// The CUDA driver and NVRTC, loaded at run time, and what a back end needs to call them for a Device or a Stream.
#pragma once

#include <cuda.h>
#include <nvrtc.h>

#include "device/device.h"

// ---- The driver ----

// cuda.h renames some of these to a version, such as cuMemAlloc_v2; that is the symbol which is looked up.
#define CUDA_DRIVER_FUNCTIONS(X)       \
  X(cuInit)                            \
  X(cuDriverGetVersion)                \
  X(cuGetErrorString)                  \
  X(cuDeviceGetCount)                  \
  X(cuDeviceGet)                       \
  X(cuDeviceGetName)                   \
  X(cuDeviceGetAttribute)              \
  X(cuDeviceTotalMem)                  \
  X(cuDevicePrimaryCtxRetain)          \
  X(cuCtxGetCurrent)                   \
  X(cuCtxGetDevice)                    \
  X(cuCtxSetCurrent)                   \
  X(cuCtxSynchronize)                  \
  X(cuMemAlloc)                        \
  X(cuMemFree)                         \
  X(cuMemGetInfo)                      \
  X(cuMemHostAlloc)                    \
  X(cuMemcpyHtoDAsync)                 \
  X(cuMemcpyDtoHAsync)                 \
  X(cuMemcpyDtoDAsync)                 \
  X(cuMemsetD8Async)                   \
  X(cuPointerGetAttributes)            \
  X(cuStreamCreate)                    \
  X(cuStreamDestroy)                   \
  X(cuStreamGetId)                     \
  X(cuStreamGetCtx)                    \
  X(cuStreamIsCapturing)               \
  X(cuStreamQuery)                     \
  X(cuStreamSynchronize)               \
  X(cuStreamWaitEvent)                 \
  X(cuEventCreate)                     \
  X(cuEventDestroy)                    \
  X(cuEventRecord)                     \
  X(cuEventQuery)                      \
  X(cuEventSynchronize)                \
  X(cuStreamBeginCapture)              \
  X(cuStreamEndCapture)                \
  X(cuThreadExchangeStreamCaptureMode) \
  X(cuGraphInstantiateWithFlags)       \
  X(cuGraphDestroy)                    \
  X(cuGraphLaunch)                     \
  X(cuGraphExecDestroy)                \
  X(cuModuleLoadData)                  \
  X(cuModuleUnload)                    \
  X(cuModuleGetFunction)               \
  X(cuFuncGetAttribute)                \
  X(cuFuncSetAttribute)                \
  X(cuLaunchKernelEx)

typedef struct {
#define X(name) __typeof__(name) *(name);
  CUDA_DRIVER_FUNCTIONS(X)
#undef X
  CUresult (*cuCtxRecordEvent)(CUcontext, CUevent); // NULL before CUDA 12.5
} CudaDriver;

// Filled once a CUDA Device exists: cuda.cuLaunchKernelEx(...).
extern CudaDriver cuda;

// STATUS_OK, STATUS_OUT_OF_MEMORY or STATUS_DEVICE. `doing` completes "CUDA failed to ...": "launch a kernel".
Status cuda_status(CUresult result, const char *doing);

// Driver calls stand between these two, which may nest. The first makes the device's primary context current; if it
// succeeds, the second must follow, and puts back what the host had. Neither switches if ours is current already.
typedef struct {
  bool switched;
  CUcontext displaced;
} CudaScope;
Status cuda_enter(Device *device, CudaScope *scope);
void cuda_leave(CudaScope scope);

// Evaluates an expression of type Status in the device's context.
#define CUDA_WITHIN(device, expression)             \
  __extension__({                                   \
    CudaScope scope_;                               \
    Status status_ = cuda_enter((device), &scope_); \
    if (status_ == STATUS_OK) {                     \
      status_ = (expression);                       \
      cuda_leave(scope_);                           \
    }                                               \
    status_;                                        \
  })
// The status of one driver call, made there.
#define CUDA_CALL(device, call, doing) CUDA_WITHIN(device, cuda_status((call), (doing)))
// Likewise for one that allocates, frees, waits or asks about work. In a thread's usual mode that would spoil a capture
// that the host has begun, on any stream and thread.
#define CUDA_RELAXED(device, call, doing)                       \
  __extension__({                                               \
    CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED; \
    (void)cuda.cuThreadExchangeStreamCaptureMode(&mode_);       \
    Status relaxed_ = CUDA_CALL(device, call, doing);           \
    (void)cuda.cuThreadExchangeStreamCaptureMode(&mode_);       \
    relaxed_;                                                   \
  })

// Waits for all work on the device, whoever queued it.
Status cuda_sync_device(Device *device);
CUstream cuda_stream_handle(const Stream *stream);

// ---- NVRTC, the CUDA compiler ----

#define NVRTC_FUNCTIONS(X)     \
  X(nvrtcVersion)              \
  X(nvrtcGetErrorString)       \
  X(nvrtcGetNumSupportedArchs) \
  X(nvrtcGetSupportedArchs)    \
  X(nvrtcCreateProgram)        \
  X(nvrtcAddNameExpression)    \
  X(nvrtcGetLoweredName)       \
  X(nvrtcCompileProgram)       \
  X(nvrtcGetProgramLogSize)    \
  X(nvrtcGetProgramLog)        \
  X(nvrtcGetCUBINSize)         \
  X(nvrtcGetCUBIN)             \
  X(nvrtcGetPTXSize)           \
  X(nvrtcGetPTX)

typedef struct {
#define X(name) __typeof__(name) *(name);
  NVRTC_FUNCTIONS(X)
#undef X
} NvrtcFunctions;

enum { MAX_ARCHITECTURES = 128 };

// This process only asks NVRTC what it is. Another compiles with it.
typedef struct {
  const char *path;
  int version[2];
  int architecture_count, architectures[MAX_ARCHITECTURES]; // 90 for sm_90
} Nvrtc;

// Filled once nvrtc_load has succeeded, which it has if device_find gave a GPU.
extern Nvrtc nvrtc;

// Looks for libnvrtc.so.MAJOR on the loader's path, then in the toolkit of the build, once. Needs no driver.
Status nvrtc_load(void);
