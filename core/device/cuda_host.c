#include "device/cuda_host.h"

#include "device/cuda_parts.h"

// The driver's handle of a device is its ordinal. Without a context the runtime chooses the first device.
static int current_ordinal(void) {
  CUdevice current;
  return cuda.cuCtxGetDevice(&current) == CUDA_SUCCESS ? current : 0;
}

Status cuda_host_device(int ordinal, Device **device) {
  if (ordinal < CURRENT_GPU) return FAIL(STATUS_INVALID, "there is no device %d", ordinal);
  TRY(device_begin_use());
  if (ordinal == CURRENT_GPU) ordinal = cuda_device_count() > 0 ? current_ordinal() : 0;
  return cuda_device_without_compiler(ordinal, device);
}

static Status refuse_context(const Device *device) {
  return FAIL(STATUS_INVALID, "the stream does not belong to the primary context of %s", device->name);
}

// Capturing is asked about first, since other questions may spoil a capture.
static Status identify(CUstream handle, uint64_t *identity) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  CUresult result = cuda.cuStreamIsCapturing(handle, &capture);
  bool joins_capture = result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  if (!joins_capture) TRY(cuda_status(result, "examine a stream"));
  if (joins_capture || capture != CU_STREAM_CAPTURE_STATUS_NONE)
    return FAIL(STATUS_INVALID, "the stream is capturing a graph, which could run after the memory is reused");
  unsigned long long id;
  TRY(cuda_status(cuda.cuStreamGetId(handle, &id), "identify a stream"));
  *identity = id ? id : UINT64_MAX;
  return STATUS_OK;
}

Status cuda_host_identify(Device *device, CUstream handle, uint64_t *identity) {
  CudaScope scope;
  TRY(cuda_enter(device, &scope));
  Status status = identify(handle, identity);
  cuda_leave(scope);
  // These handles follow the current context, so in one of the host's own making they name other streams.
  bool follows_context = handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
  if (follows_context && scope.switched && scope.displaced && current_ordinal() == ((CudaDevice *)device)->handle)
    return refuse_context(device);
  return status;
}

Status cuda_host_check(Device *device, CUstream handle) {
  CUcontext context = NULL;
  TRY(CALL(device, cuda.cuStreamGetCtx(handle, &context), "examine a stream"));
  return context == ((CudaDevice *)device)->context ? STATUS_OK : refuse_context(device);
}
