// Handing a job to a stream, or to a tape.
#pragma once

#include "device/device.h"

typedef struct {
  void (*run)(void *data);
  void (*destroy)(void *data);
  void *data;
  size_t bytes; // of the data. Putting those back makes it ready to run again
  bool light;   // as for cpu_queue
} CpuJob;

// It is destroyed once it will not run any more, which on failure is at once.
Status cpu_submit(Stream *stream, CpuJob job);
