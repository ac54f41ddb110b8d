#include "device/meter.h"

#include <math.h>

#include "base/clock.h"

// The first copy also maps the memory.
enum { COPIES = 4 };
// Well beyond the caches.
#define CPU_COPY_BYTES ((size_t)128 << 20)

_Thread_local Meter *thread_meter;

void meter_pass(Stream *stream, double bytes) {
  thread_meter->passes++;
  thread_meter->bytes += bytes;
  thread_meter->device = stream_device(stream);
  // A device that has failed says so again to the next call.
  (void)stream_sync(stream);
}

static Status time_copies(Stream *stream, char *memory, size_t bytes, double *least) {
  TRY(stream_zero(stream, memory, bytes));
  for (int copy = 0; copy < COPIES; copy++) {
    double start = clock_seconds();
    TRY(stream_copy(stream, memory + bytes, memory, bytes));
    TRY(stream_sync(stream));
    *least = fmin(*least, clock_seconds() - start);
  }
  return STATUS_OK;
}

// Not from the pool, whose figures the script may be reading.
double measure_bandwidth(Device *device) {
  size_t bytes = device->kind == DEVICE_CPU ? CPU_COPY_BYTES : 16 * device->l2_bytes;
  if (bytes > device->memory_bytes / 16) bytes = device->memory_bytes / 16;
  Stream *stream;
  void *memory;
  if (stream_of_thread(device, &stream) || device_allocate(device, 2 * bytes, &memory)) return 0;
  double least = INFINITY;
  if (time_copies(stream, memory, bytes, &least)) (void)stream_sync(stream);
  device_free(device, memory, 2 * bytes);
  return 2 * (double)bytes / least;
}
