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

// The status of one driver call, made in the device's context.
#define CALL(device, call, doing)                   \
  __extension__({                                   \
    CudaScope scope_;                               \
    Status status_ = cuda_enter((device), &scope_); \
    if (status_ == STATUS_OK) {                     \
      status_ = cuda_status((call), (doing));       \
      cuda_leave(scope_);                           \
    }                                               \
    status_;                                        \
  })

// Like cuda_device, for uses that compile nothing.
Status cuda_device_without_compiler(int ordinal, Device **device);
// After all that is queued in the device's context. The caller fills the Mark.
Status cuda_mark_context(Device *device, Mark **mark);

// Fills the table `cuda` and starts the driver. Called once.
Status cuda_load(void);
