// The part of streams and events that all devices share: lifetime, identity, each thread's own stream, and a host's.
#include <assert.h>
#include <pthread.h>

#include "device/driver.h"

// Calls the device's driver, except in the child of a fork.
#define DRIVE(device, call) (device_forked() ? device_refuse_fork() : (device)->driver->call)
#define DRIVE_STREAM(stream, call) (device_forked() ? device_refuse_fork() : driver_of(stream)->call)

static const DeviceDriver *driver_of(const Stream *stream) {
  return stream->tape ? stream->tape : stream->device->driver;
}

uint64_t stream_new_identity(void) {
  static _Atomic uint64_t streams_made;
  return ++streams_made;
}

Status stream_create(Device *device, Stream **stream) {
  TRY(DRIVE(device, open(device, stream)));
  **stream = (Stream){.device = device, .identity = stream_new_identity(), .references = 1};
  return STATUS_OK;
}

Stream *stream_retain(Stream *stream) {
  stream->references++;
  return stream;
}

void stream_release(Stream *stream) {
  if (stream && !device_forked() && --stream->references == 0) driver_of(stream)->close(stream);
}

Device *stream_device(const Stream *stream) { return stream->device; }
uint64_t stream_identity(const Stream *stream) { return stream->identity; }
bool stream_is_tape(const Stream *stream) { return stream->tape; }

// Making and freeing a stream's attachment waits for the device, so a thread keeps the last few of the host's.
enum { KEPT_STREAMS = 8 };

typedef struct {
  Stream *current[MAX_DEVICES];
  Stream *displaced[MAX_DEVICES]; // the thread's own, while the host's is attached
  Stream *kept[KEPT_STREAMS];
  int oldest;
} ThreadStreams;

static _Thread_local ThreadStreams streams;
static pthread_key_t thread_end;
static int thread_end_error;

static void release_own_streams(void *unused) {
  (void)unused;
  ThreadStreams ended = streams;
  streams = (ThreadStreams){0};
  for (int slot = 0; slot < MAX_DEVICES; slot++) {
    stream_release(ended.current[slot]);
    stream_release(ended.displaced[slot]);
  }
  for (int k = 0; k < KEPT_STREAMS; k++) stream_release(ended.kept[k]);
}

static void make_thread_end(void) { thread_end_error = pthread_key_create(&thread_end, release_own_streams); }

// Where the calling thread keeps its reference to its stream, which may be NULL.
static Status stream_place_of_thread(Device *device, Stream ***place) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  TRY(device_refuse_fork());
  *place = &streams.current[device->slot];
  if (**place) return STATUS_OK;
  pthread_once(&once, make_thread_end);
  if (thread_end_error || pthread_setspecific(thread_end, &streams))
    return FAIL(STATUS_SYSTEM, "cannot give this thread a stream: out of thread-specific storage");
  return STATUS_OK;
}

Status stream_of_thread(Device *device, Stream **stream) {
  Stream **own;
  TRY(stream_place_of_thread(device, &own));
  TRY(*own ? stream_check(*own) : stream_create(device, own));
  *stream = *own;
  return STATUS_OK;
}

// Elsewhere its handle may mean another stream, and later it may be destroyed.
Status stream_check(Stream *stream) {
  if (!stream->borrowed) return STATUS_OK;
  if (streams.current[stream->device->slot] != stream)
    return FAIL(STATUS_INVALID, "the stream is the host's, and is not attached to this thread");
  return stream->device->driver->check(stream);
}

Status stream_sync(Stream *stream) { return DRIVE_STREAM(stream, sync(stream)); }

Status stream_idle(Stream *stream, bool *idle) { return DRIVE_STREAM(stream, idle(stream, idle)); }

Status stream_upload(Stream *stream, void *to, const void *from, size_t bytes) {
  return bytes ? DRIVE_STREAM(stream, upload(stream, to, from, bytes)) : device_refuse_fork();
}

Status stream_download(Stream *stream, void *to, const void *from, size_t bytes) {
  return bytes ? DRIVE_STREAM(stream, download(stream, to, from, bytes)) : device_refuse_fork();
}

Status stream_copy(Stream *stream, void *to, const void *from, size_t bytes) {
  assert((uintptr_t)to + bytes <= (uintptr_t)from || (uintptr_t)from + bytes <= (uintptr_t)to);
  return bytes ? DRIVE_STREAM(stream, copy(stream, to, from, bytes)) : device_refuse_fork();
}

Status stream_zero(Stream *stream, void *memory, size_t bytes) {
  return bytes ? DRIVE_STREAM(stream, copy(stream, memory, NULL, bytes)) : device_refuse_fork();
}

Status stream_attachment(Stream *stream, Status (*make)(Stream *, void **), void (*destroy)(Device *, void *),
                         void **attachment) {
  TRY(device_refuse_fork());
  void *present = stream->attachment;
  if (!present) {
    // Making one may wait, so threads race for the place rather than lock it.
    void *made;
    TRY(make(stream, &made));
    if (atomic_compare_exchange_strong(&stream->attachment, &present, made)) {
      stream->destroy_attachment = destroy;
      present = made;
    } else {
      // It may have queued work of its own. A stream that cannot be waited for runs no more.
      (void)stream_sync(stream);
      destroy(stream->device, made);
    }
  }
  *attachment = present;
  return STATUS_OK;
}

void stream_detach(Stream *stream) {
  if (stream->attachment) stream->destroy_attachment(stream->device, stream->attachment);
}

// ---- Events ----

Status stream_event(Stream *stream, Event **event) { return DRIVE_STREAM(stream, event(stream, event)); }

Status stream_event_or_sync(Stream *stream, Event **event) {
  if (stream_event(stream, event) == STATUS_OK) return STATUS_OK;
  *event = NULL;
  return stream_sync(stream);
}

Status stream_await(Stream *stream, Event *event) {
  TRY(device_refuse_fork());
  if (event->device != stream->device)
    return FAIL(STATUS_INVALID, "a stream on %s cannot wait for one on %s", stream->device->name, event->device->name);
  if (event->identity == stream->identity || event_reached(event)) return STATUS_OK;
  return stream->device->driver->await(stream, event);
}

Event *event_retain(Event *event) {
  event->references++;
  return event;
}

void event_release(Event *event) {
  if (event && !device_forked() && --event->references == 0) event->device->driver->discard_event(event);
}

uint64_t event_identity(const Event *event) { return event->identity; }

bool event_covers(const Event *event, const Event *other) {
  assert(event->identity == other->identity);
  return event->number >= other->number;
}

bool event_reached(Event *event) {
  if (!event->reached && !device_forked() && event->device->driver->reached(event)) event->reached = true;
  return event->reached;
}

Status event_sync(Event *event) { return DRIVE(event->device, sync_event(event)); }

// ---- A host's memory and streams ----

// No Stream has it.
#define EVERYTHING UINT64_MAX

Status host_gpu(int ordinal, Device **device) {
  TRY(cuda_host_device(ordinal, device));
  return device_find((*device)->name, device);
}

Status host_gpu_of_stream(struct CUstream_st *handle, Device **device) {
  int ordinal = CURRENT_GPU;
  TRY(device_begin_use());
  cuda_host_find_stream(handle, &ordinal);
  return host_gpu(ordinal, device);
}

Status host_check_memory(Device *device, const char *memory, size_t bytes) {
  TRY(cuda_host_check_memory(device, memory));
  return cuda_host_check_memory(device, memory + bytes - 1);
}

Status host_borrow_stream(Device *device, struct CUstream_st *handle, Stream **stream) {
  *stream = NULL;
  TRY(device_refuse_fork());
  return device->kind == DEVICE_CPU ? STATUS_OK : cuda_host_borrow(device, handle, stream);
}

Status host_event_everything(Device *device, Event **event) {
  *event = NULL;
  return device->kind == DEVICE_CPU ? STATUS_OK : cuda_host_event(device, EVERYTHING, event);
}

// Takes the reference over, and lends the Stream that is kept for that identity.
static Stream *keep(Stream *stream) {
  for (int k = 0; k < KEPT_STREAMS; k++) {
    if (!streams.kept[k] || streams.kept[k]->identity != stream->identity) continue;
    stream_release(stream);
    return streams.kept[k];
  }
  stream_release(streams.kept[streams.oldest]);
  streams.kept[streams.oldest] = stream;
  streams.oldest = (streams.oldest + 1) % KEPT_STREAMS;
  return stream;
}

Status host_attach_stream(Device *device, struct CUstream_st *handle) {
  Stream **current, *stream;
  TRY(stream_place_of_thread(device, &current));
  if (*current && (*current)->borrowed)
    return FAIL(STATUS_INVALID, "this thread already has a stream attached on %s; detach it first", device->name);
  TRY(cuda_host_borrow(device, handle, &stream));
  streams.displaced[device->slot] = *current;
  *current = stream_retain(keep(stream));
  return STATUS_OK;
}

Stream *host_capturing_stream(Device *device) {
  Stream *stream = streams.current[device->slot];
  return stream && stream->borrowed && cuda_host_is_capturing(stream) ? stream : NULL;
}

Status host_detach_stream(Device *device) {
  Stream **current;
  TRY(stream_place_of_thread(device, &current));
  if (!*current || !(*current)->borrowed)
    return FAIL(STATUS_INVALID, "this thread has no stream attached on %s", device->name);
  stream_release(*current);
  *current = streams.displaced[device->slot];
  streams.displaced[device->slot] = NULL;
  return STATUS_OK;
}
