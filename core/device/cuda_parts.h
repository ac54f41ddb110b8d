// What the files of the CUDA driver share.
#pragma once

#include "device/cuda_driver.h"
#include "device/driver.h"

typedef struct {
  Device device;
  CUdevice handle;
  _Atomic(CUcontext) context; // NULL until first entered
} CudaDevice;

extern const DeviceDriver cuda_device_driver;

// Fills the table `cuda` and starts the driver. Called once.
Status cuda_load(void);
