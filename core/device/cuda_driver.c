#include "device/cuda_library.h"
#include "device/cuda_parts.h"

CudaDriver cuda;

Status cuda_load(void) {
  void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (!library) return FAIL(STATUS_DEVICE, "no NVIDIA driver is installed (%s)", dlerror());
  const char *missing = NULL;
#define X(function) LIBRARY_BIND(library, cuda, function, missing)
  CUDA_DRIVER_FUNCTIONS(X)
#undef X
  if (missing) return FAIL(STATUS_DEVICE, "the NVIDIA driver lacks %s; update the driver", missing);
  cuda.cuCtxRecordEvent = (__typeof__(cuda.cuCtxRecordEvent))dlsym(library, "cuCtxRecordEvent");
  return cuda_status(cuda.cuInit(0), "start");
}

Status cuda_status(CUresult result, const char *doing) {
  if (result == CUDA_SUCCESS) return STATUS_OK;
  const char *reason = NULL;
  if (cuda.cuGetErrorString(result, &reason) != CUDA_SUCCESS || !reason) reason = "unknown error";
  Status status = result == CUDA_ERROR_OUT_OF_MEMORY ? STATUS_OUT_OF_MEMORY : STATUS_DEVICE;
  return FAIL(status, "CUDA failed to %s: %s (error %d)", doing, reason, (int)result);
}

// Needs no lock: threads that race here all get the one primary context, which is never released.
Status cuda_device_start(Device *device) {
  CudaDevice *gpu = (CudaDevice *)device;
  if (gpu->context) return STATUS_OK;
  CUcontext context;
  TRY(cuda_status(cuda.cuDevicePrimaryCtxRetain(&context, gpu->handle), "make a context"));
  gpu->context = context;
  return STATUS_OK;
}

Status cuda_enter(Device *device, CudaScope *scope) {
  TRY(device_refuse_fork());
  TRY(cuda_device_start(device));
  CUcontext context = ((CudaDevice *)device)->context;
  TRY(cuda_status(cuda.cuCtxGetCurrent(&scope->displaced), "find the current context"));
  scope->switched = scope->displaced != context;
  return scope->switched ? cuda_status(cuda.cuCtxSetCurrent(context), "enter its context") : STATUS_OK;
}

void cuda_leave(CudaScope scope) {
  if (scope.switched) (void)cuda.cuCtxSetCurrent(scope.displaced);
}
