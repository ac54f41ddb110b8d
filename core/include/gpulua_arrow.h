// Tables through Arrow's C data interface and its device form. A part of gpulua.h, whose rules hold here too.
//
// The structs are those of Arrow's specification, under its guards, so Arrow's own header may come before or after.
#ifndef GPULUA_ARROW_H
#define GPULUA_ARROW_H

#include <stdint.h>

#include "gpulua_common.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
  const char *format;
  const char *name;
  const char *metadata;
  int64_t flags;
  int64_t n_children;
  struct ArrowSchema **children;
  struct ArrowSchema *dictionary;
  void (*release)(struct ArrowSchema *);
  void *private_data;
};

struct ArrowArray {
  int64_t length;
  int64_t null_count;
  int64_t offset;
  int64_t n_buffers;
  int64_t n_children;
  const void **buffers;
  struct ArrowArray **children;
  struct ArrowArray *dictionary;
  void (*release)(struct ArrowArray *);
  void *private_data;
};
#endif

#ifndef ARROW_C_DEVICE_DATA_INTERFACE
#define ARROW_C_DEVICE_DATA_INTERFACE

typedef int32_t ArrowDeviceType;

#define ARROW_DEVICE_CPU 1
#define ARROW_DEVICE_CUDA 2
#define ARROW_DEVICE_CUDA_HOST 3
#define ARROW_DEVICE_OPENCL 4
#define ARROW_DEVICE_VULKAN 7
#define ARROW_DEVICE_METAL 8
#define ARROW_DEVICE_VPI 9
#define ARROW_DEVICE_ROCM 10
#define ARROW_DEVICE_ROCM_HOST 11
#define ARROW_DEVICE_EXT_DEV 12
#define ARROW_DEVICE_CUDA_MANAGED 13
#define ARROW_DEVICE_ONEAPI 14
#define ARROW_DEVICE_WEBGPU 15
#define ARROW_DEVICE_HEXAGON 16

struct ArrowDeviceArray {
  struct ArrowArray array;
  int64_t device_id;
  ArrowDeviceType device_type;
  void *sync_event;
  int64_t reserved[3];
};
#endif

struct lua_State;

// Pushes a record batch, which is a struct array, as a table of read-only columns on the device where it lies.
//
// Success moves the array: it is marked as released, and its callback runs as `done` of gpulua_wrap does. After a
// failure it is still the caller's. The schema always stays the caller's, and is not needed after the call.
GPULUA_API gpulua_status gpulua_from_arrow(struct lua_State *L, const struct ArrowSchema *schema,
                                           struct ArrowArray *array);
GPULUA_API gpulua_status gpulua_from_arrow_device(struct lua_State *L, const struct ArrowSchema *schema,
                                                  struct ArrowDeviceArray *array);

// Fills both structs with a record batch of the table at that index, which may be anything that `gpu.table` takes.
// The stack stays as it is, and nothing that scripts do later changes the batch. The caller releases both, on any
// thread; after a failure they are marked as released.
//
// The first gives the CPU's memory. The second leaves the columns on their device, with a `sync_event` if it is a GPU.
GPULUA_API gpulua_status gpulua_to_arrow(struct lua_State *L, int index, struct ArrowSchema *schema,
                                         struct ArrowArray *array);
GPULUA_API gpulua_status gpulua_to_arrow_device(struct lua_State *L, int index, struct ArrowSchema *schema,
                                                struct ArrowDeviceArray *array);

#ifdef __cplusplus
}
#endif

#endif
