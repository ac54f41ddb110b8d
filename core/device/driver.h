// What each kind of device implements. Forks and reference counts are dealt with before it is called.
#pragma once

#include <stdatomic.h>

#include "device/device.h"

// A driver makes these two as the first member of its own structs. It fills an Event, and its caller a Stream.
struct Stream {
  Device *device;
  uint64_t identity;
  bool borrowed;                   // from the host
  const struct DeviceDriver *tape; // if it is one, this stands in for the device's driver
  atomic_size_t references;
  void *_Atomic attachment;
  void (*destroy_attachment)(Device *, void *);
};

struct Event {
  Device *device;
  uint64_t identity; // of its stream
  uint64_t number;   // rises along that stream
  atomic_size_t references;
  atomic_bool reached;
};

typedef struct DeviceDriver {
  Status (*allocate)(Device *device, size_t bytes, void **memory);
  void (*free)(Device *device, void *memory, size_t bytes);
  // Host memory that the device can write. It is never freed.
  Status (*allocate_mapped)(Device *device, size_t bytes, void **memory);

  Status (*open)(Device *device, Stream **stream);
  // Calls stream_detach once the work is finished.
  void (*close)(Stream *stream);
  // Only for a borrowed stream: whether it can take work now.
  Status (*check)(Stream *stream);
  Status (*sync)(Stream *stream);
  Status (*idle)(Stream *stream, bool *idle);

  Status (*upload)(Stream *stream, void *to, const void *from, size_t bytes);
  Status (*download)(Stream *stream, void *to, const void *from, size_t bytes);
  Status (*copy)(Stream *stream, void *to, const void *from, size_t bytes); // zeros, if `from` is NULL

  Status (*event)(Stream *stream, Event **event);
  Status (*await)(Stream *stream, Event *event);
  bool (*reached)(Event *event);
  Status (*sync_event)(Event *event);
  void (*discard_event)(Event *event);

  // Only for a GPU. A graph holds what `play` queues on the stream that it is given.
  Status (*make_graph)(Device *device, Status (*play)(void *data, Stream *stream), void *data, void **graph);
  Status (*launch_graph)(Stream *stream, void *graph);
  void (*drop_graph)(Device *device, void *graph);
} DeviceDriver;

uint64_t stream_new_identity(void);
// Destroys the attachment, if there is one.
void stream_detach(Stream *stream);

// Refuses the child of a fork, and from now on notices forks.
Status device_begin_use(void);

Status cpu_device(Device **device);

// The CPU has slot 0, and GPU N has slot N + 1.
enum { MAX_GPUS = MAX_DEVICES - 1 };

#if GPULUA_HAS_CUDA
// The number of GPUs that the driver sees, working or not.
int cuda_device_count(void);
// Makes no context. The message says what is missing, and what to do about it.
Status cuda_device(int ordinal, Device **device);
// Makes the context, which is the last thing that can keep a GPU from working.
Status cuda_device_start(Device *device);
Status cuda_free_bytes(Device *device, size_t *bytes);

// What host_gpu_of_stream, host_borrow_stream and host_check_memory ask the driver. The first changes the ordinal only
// if the driver can tell.
void cuda_host_find_stream(struct CUstream_st *handle, int *ordinal);
Status cuda_host_borrow(Device *device, struct CUstream_st *handle, Stream **stream);
Status cuda_host_check_memory(Device *device, const void *byte);
bool cuda_host_is_capturing(Stream *stream);
#else
#define REFUSE_GPU() FAIL(STATUS_DEVICE, "this build is CPU only; install the CUDA Toolkit and build again")
#define cuda_device_count() 0
#define cuda_device(ordinal, device) ((void)(ordinal), (void)(device), REFUSE_GPU())
#define cuda_device_start(device) REFUSE_GPU()
#define cuda_free_bytes(device, bytes) ((void)(bytes), REFUSE_GPU())
#define cuda_host_device(ordinal, device) ((void)(ordinal), device_find("cuda", device))
#define cuda_host_event(device, identity, event) REFUSE_GPU()
#define cuda_host_find_stream(handle, ordinal) ((void)(handle))
#define cuda_host_borrow(device, handle, stream) ((void)(handle), (void)(stream), REFUSE_GPU())
#define cuda_host_check_memory(device, byte) ((void)(device), (void)(byte), STATUS_OK)
#define cuda_host_is_capturing(stream) false
#endif
