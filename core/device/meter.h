// What a thread's work costs, for a profiler.
#pragma once

#include "device/device.h"

typedef struct {
  uint64_t passes;
  double bytes;           // read and written in the device's memory
  double loading_seconds; // spent compiling kernels, or reading them from disk
  Device *device;         // of the last pass
} Meter;

// NULL unless the thread is measured.
extern _Thread_local Meter *thread_meter;

// For a thread that is measured: counts a pass that it has queued, and waits, so that the pass's time is spent now.
void meter_pass(Stream *stream, double bytes);
// The bytes a second, read and written, of a long copy within the device; 0 if it cannot be made.
double measure_bandwidth(Device *device);
