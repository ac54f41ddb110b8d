// CUDA events that pass between libraries by their handles, as Arrow's do.
#pragma once

#include "device/device.h"

#if GPULUA_HAS_CUDA
// `event` points to a CUevent. The stream is the GPU's, or NULL for the calling thread to wait.
Status shared_event_await(Device *gpu, Stream *stream, const void *event);
// Gives a new CUevent, after all that is queued on the stream. If that fails, one that it gave is still to be
// destroyed.
Status shared_event_record(Stream *stream, void **handle);
void shared_event_destroy(Device *gpu, void *handle);
#else
// There is no GPU to call them for.
#define shared_event_await(gpu, stream, event) STATUS_DEVICE
#define shared_event_record(stream, handle) STATUS_DEVICE
#define shared_event_destroy(gpu, handle) (void)0
#endif
