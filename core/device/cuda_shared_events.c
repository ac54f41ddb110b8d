#include "device/cuda_parts.h"
#include "device/shared_events.h"

Status shared_event_await(Device *gpu, Stream *stream, const void *event) {
  CUevent handle = *(const CUevent *)event;
  if (!stream) return CUDA_RELAXED(gpu, cuda.cuEventSynchronize(handle), "wait for an event");
  return CUDA_CALL(gpu, cuda.cuStreamWaitEvent(cuda_stream_handle(stream), handle, 0), "wait for an event");
}

Status shared_event_record(Stream *stream, void **handle) {
  Device *gpu = stream_device(stream);
  CUevent made = NULL;
  TRY(CUDA_CALL(gpu, cuda.cuEventCreate(&made, CU_EVENT_DISABLE_TIMING), "make an event"));
  *handle = made;
  return CUDA_CALL(gpu, cuda.cuEventRecord(made, cuda_stream_handle(stream)), "record an event");
}

void shared_event_destroy(Device *gpu, void *handle) {
  if (!device_forked()) (void)CUDA_CALL(gpu, cuda.cuEventDestroy(handle), "destroy an event");
}
