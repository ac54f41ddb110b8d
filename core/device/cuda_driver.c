#include "device/cuda_library.h"
#include "device/cuda_parts.h"

CudaDriver cuda;

Status cuda_load(void) {
  void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (!library)
    return FAIL(STATUS_DEVICE, "the NVIDIA driver cannot be loaded (%s); install it, or give the container a GPU",
                dlerror());
  const char *missing = NULL;
#define X(function) LIBRARY_BIND(library, cuda, function, missing)
  CUDA_DRIVER_FUNCTIONS(X)
#undef X
  if (missing) return FAIL(STATUS_DEVICE, "the NVIDIA driver lacks %s; update the driver", missing);
  cuda.cuCtxRecordEvent = (__typeof__(cuda.cuCtxRecordEvent))dlsym(library, "cuCtxRecordEvent");
  return cuda_status(cuda.cuInit(0), "start");
}

static const char *remedy_for(CUresult result) {
  switch (result) {
  case CUDA_ERROR_STUB_LIBRARY: return "; take the Toolkit's folder of stubs off the library path";
  case CUDA_ERROR_NO_DEVICE: return "; check nvidia-smi and CUDA_VISIBLE_DEVICES";
  case CUDA_ERROR_DEVICE_UNAVAILABLE: return "; check with nvidia-smi whether another process has the GPU to itself";
  case CUDA_ERROR_SYSTEM_NOT_READY: return "; start the driver's services, such as the fabric manager";
  case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
  case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
    return "; the driver's library does not match its kernel module, so reboot or install the driver again";
  case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
  case CUDA_ERROR_UNSUPPORTED_PTX_VERSION: return "; update the driver";
  // These stay with the context, and every later call repeats them.
  case CUDA_ERROR_ECC_UNCORRECTABLE:
  case CUDA_ERROR_ILLEGAL_ADDRESS:
  case CUDA_ERROR_LAUNCH_TIMEOUT:
  case CUDA_ERROR_ILLEGAL_INSTRUCTION:
  case CUDA_ERROR_MISALIGNED_ADDRESS:
  case CUDA_ERROR_LAUNCH_FAILED: return "; the GPU is lost to this process, which must be started again";
  case CUDA_ERROR_UNKNOWN: return "; if this lasts, check nvidia-smi, and reload the driver or reboot";
  default: return "";
  }
}

Status cuda_status(CUresult result, const char *doing) {
  if (result == CUDA_SUCCESS) return STATUS_OK;
  const char *reason = NULL;
  if (cuda.cuGetErrorString(result, &reason) != CUDA_SUCCESS || !reason) reason = "unknown error";
  Status status = result == CUDA_ERROR_OUT_OF_MEMORY ? STATUS_OUT_OF_MEMORY : STATUS_DEVICE;
  return FAIL(status, "CUDA failed to %s: %s (error %d)%s", doing, reason, (int)result, remedy_for(result));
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
