// The narrow contract of a device: raw memory, streams, events and copies. Every function is safe on any thread, and
// none holds a lock while it waits. In the child of a fork, those that return a status fail and the others do nothing.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

typedef enum { DEVICE_CPU, DEVICE_CUDA } DeviceKind;
enum { MAX_DEVICES = 65 };

// Devices live as long as the process.
typedef struct Device {
  DeviceKind kind;
  int slot;       // below MAX_DEVICES, for tables with an entry per device
  char name[16];  // "cpu", "cuda:0"
  char model[96]; // "NVIDIA H100 80GB HBM3"
  size_t memory_bytes;
  int processors;              // worker threads, or multiprocessors
  int capability;              // CUDA: 90 for sm_90
  size_t l2_bytes;             // CUDA
  size_t shared_per_block;     // CUDA: the most that a kernel may ask for
  size_t shared_per_processor; // CUDA
  const struct DeviceDriver *driver;
} Device;

// "cpu", "cuda" or "cuda:N". The message says why a GPU is not there. Asking for "cpu" never loads the CUDA driver.
Status device_find(const char *name, Device **device);
// GPULUA_DEVICE, else "cuda:0" if it works, else "cpu", with one warning if there is a GPU that does not work.
Status device_default(Device **device);
// For processes that share a machine, and have ranks from 0: moves the default from cuda:0 to this one's GPU,
// and touches none. False if there is no GPU, or GPULUA_DEVICE has chosen.
bool device_choose_by_rank(int rank);
// Fills the list with all devices that work, the CPU first, and returns their number.
int device_list(Device *devices[MAX_DEVICES]);
// Why the list has no GPU, or NULL if it has one.
const char *device_why_no_gpu(void);

// Whether this is the child of a fork made after first use. It has none of the threads, and their locks may be held.
extern bool device_in_child;
static inline bool device_forked(void) { return device_in_child; }
static inline Status device_refuse_fork(void) {
  if (!device_forked()) return STATUS_OK;
  return FAIL(STATUS_DEVICE, "gpulua cannot be used in the child of a fork; fork before its first use, or exec");
}

// Everyone but the pool takes memory from the pool.
enum { DEVICE_ALIGNMENT = 256 };
Status device_allocate(Device *device, size_t bytes, void **memory);
void device_free(Device *device, void *memory, size_t bytes);
// What the driver has left for all processes. False for the CPU, or if the driver cannot say.
bool device_free_bytes(Device *device, size_t *bytes);

// A little host memory that work on the device can write through the same pointer, to hand back a result.
enum { MAILBOX_BYTES = 128 };
Status device_take_mailbox(Device *device, void **mailbox);
void device_return_mailbox(Device *device, void *mailbox);

// ---- Streams: queues whose work runs in order, later ----

typedef struct Stream Stream;

// The calling thread's own, made on first use and released when the thread ends, or one that the host has attached in
// its place. Borrowed.
Status stream_of_thread(Device *device, Stream **stream);
Status stream_create(Device *device, Stream **stream);
Stream *stream_retain(Stream *stream);
// Queued work still runs; the last release of a CUDA stream with an attachment waits for it. Takes NULL.
void stream_release(Stream *stream);
Device *stream_device(const Stream *stream);
// Never zero, and never shared with another queue of the process, past or future.
uint64_t stream_identity(const Stream *stream);
// See memory/tape.h.
bool stream_is_tape(const Stream *stream);
// Comes before any use of a stream that may be a host's. Refuses one that is not attached to this thread, or captures.
Status stream_check(Stream *stream);
Status stream_sync(Stream *stream);
Status stream_idle(Stream *stream, bool *idle);

// Queued; a long one is waited for. The host's bytes may be changed as soon as this returns.
Status stream_upload(Stream *stream, void *to, const void *from, size_t bytes);
// Queued, then waited for.
Status stream_download(Stream *stream, void *to, const void *from, size_t bytes);
// Queued, within one device. The ranges do not overlap.
Status stream_copy(Stream *stream, void *to, const void *from, size_t bytes);
Status stream_zero(Stream *stream, void *memory, size_t bytes);

// State that a back end keeps with a stream. `make` runs on first use, and `destroy` when the stream is gone and its
// work is finished. One attachment per stream.
Status stream_attachment(Stream *stream, Status (*make)(Stream *, void **), void (*destroy)(Device *, void *),
                         void **attachment);

// ---- Events: points in a stream's work. An event stays usable after its stream or thread is gone. ----

typedef struct Event Event;

// After all that is queued so far. On a GPU's only stream, also after what is queued until the host next waits or asks
// about the event, or another stream is made.
Status stream_event(Stream *stream, Event **event);
// For work that is queued and so cannot be undone: if no event can be made, waits for the work and gives NULL.
Status stream_event_or_sync(Stream *stream, Event **event);
// Makes later work on the stream wait for an event of the same device. The host does not wait.
Status stream_await(Stream *stream, Event *event);
Event *event_retain(Event *event);
// Takes NULL.
void event_release(Event *event);
// The identity of the stream that it was taken on.
uint64_t event_identity(const Event *event);
// Of two events of one stream: whether `event` comes after all the work that was queued before `other` was asked for.
bool event_covers(const Event *event, const Event *other);
bool event_reached(Event *event);
Status event_sync(Event *event);

// ---- What a thread's work costs, for a profiler ----

typedef struct {
  uint64_t passes, interpreted;
  double bytes;           // read and written in the device's memory
  double loading_seconds; // spent waiting for kernels to compile, or reading them from disk
  Device *device;         // of the last pass
} Meter;

// NULL unless the thread is measured.
extern _Thread_local Meter *thread_meter;

// For a thread that is measured: counts a pass that it has queued, and waits, so that the pass's time is spent now.
void meter_pass(Stream *stream, double bytes);
// The bytes a second, read and written, of a long copy within the device; 0 if it cannot be made.
double measure_bandwidth(Device *device);

// ---- A host program's own memory and streams, as Devices and Streams ----

struct CUstream_st;

enum { CURRENT_GPU = -1 };

// A GPU that can run kernels. The ordinal may be CURRENT_GPU.
Status host_gpu(int ordinal, Device **device);
// The GPU that the stream belongs to.
Status host_gpu_of_stream(struct CUstream_st *handle, Device **device);
// Refuses what the driver knows to lie elsewhere. It looks at the first and the last byte.
Status host_check_memory(Device *device, const char *memory, size_t bytes);

// A Stream that uses the handle and never destroys it. All that stand for one stream have one identity. Once the handle
// may be gone, it may only be released. For the CPU it is NULL.
Status host_borrow_stream(Device *device, struct CUstream_st *handle, Stream **stream);
// Makes such a Stream the calling thread's, and puts the thread's own back.
Status host_attach_stream(Device *device, struct CUstream_st *handle);
Status host_detach_stream(Device *device);
// The one that is attached to this thread if it is capturing a graph, else NULL. Borrowed.
Stream *host_capturing_stream(Device *device);

// After all that anyone has queued on the device. For the CPU it is NULL.
Status host_event_everything(Device *device, Event **event);

// ---- Only in builds with CUDA ----

// Unlike device_find, it needs no NVRTC.
Status cuda_host_device(int ordinal, Device **device);

// What the handle means on this thread, now: never zero, and never the same for two streams. These identities are the
// driver's, and must not meet those of Streams in one pool. Refuses the handle 0, and a capturing stream.
Status cuda_host_identify(Device *device, struct CUstream_st *handle, uint64_t *identity);
// Refuses a stream that is not of the device's primary context. The answer holds for as long as the identity does.
Status cuda_host_check(Device *device, struct CUstream_st *handle);

// An event for the host's stream with this identity. The handle may be gone or belong to another thread, so the event
// comes after all that is queued on the device, by anyone.
Status cuda_host_event(Device *device, uint64_t identity, Event **event);

#if GPULUA_HAS_CUDA
// `event` points to a CUevent, as Arrow's does. The stream is the GPU's, or NULL for the calling thread to wait.
Status shared_event_await(Device *gpu, Stream *stream, const void *event);
// Gives a new CUevent, after all that is queued on the stream. It is to be destroyed even after a failure.
Status shared_event_record(Stream *stream, void **handle);
void shared_event_destroy(Device *gpu, void *handle);
#else
#define shared_event_await(gpu, stream, event) STATUS_DEVICE
#define shared_event_record(stream, handle) STATUS_DEVICE
#define shared_event_destroy(gpu, handle) (void)0
#endif

// ---- The CPU's own ways to run work: jobs on its streams, and the threads that share a job ----

// Runs job(data), and any then(data), after the stream's earlier work, on another thread. On failure neither runs.
// `light` work may instead run before this returns, if the stream is idle: waking a thread would cost more than it.
Status cpu_queue(Stream *stream, void (*job)(void *data), void (*then)(void *data), void *data, bool light);
enum { CPU_LIGHT_BYTES = 128 << 10 }; // are copied in less time than a thread takes to wake

// From a job: runs work(data, worker) on the caller and on up to `wanted` - 1 free threads of the shared set, and
// returns when all have. Workers are numbered from 0 (the caller), below `wanted`. The caller may be the only one, so
// workers claim their pieces from a counter, and may wait only for pieces that are already claimed.
void cpu_share(int wanted, void (*work)(void *data, int worker), void *data);

// Detached, and with signals blocked, so that the host's handlers run on the host's threads.
Status cpu_start_thread(const char *name, void *(*run)(void *), void *data);

// A memcpy that the threads share, on no stream.
void cpu_copy_now(void *to, const void *from, size_t bytes);
