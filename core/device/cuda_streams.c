// Events, copies, memory and streams on a GPU.
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/integers.h"
#include "device/cuda_parts.h"

// ---- Events ----
// An Event of ours holds a CUevent, but recording that costs a good part of a launch, and parts the kernels around it.
// So while a device has one stream, which nothing else can wait for, all who ask share one open Event. That is sealed,
// by recording its CUevent, when the host asks about the work or a second stream is made.

enum { MAX_SPARE_EVENTS = 1024 };

typedef struct CudaEvent {
  Event event;
  CUevent handle;
  struct CudaEvent *next_spare;
} CudaEvent;

CUstream cuda_stream_handle(const Stream *stream) { return ((const CudaStream *)stream)->handle; }
static CUevent handle_of(const Event *event) { return ((const CudaEvent *)event)->handle; }
static CudaEvents *events_of(Device *device) { return &((CudaDevice *)device)->events; }

// CUDA refuses to wait for a whole device during a capture, and spoils that too. So ours take turns with such waits.
static pthread_mutex_t capture_lock = PTHREAD_MUTEX_INITIALIZER;

// Records the event after all work on the device. Without one, or if the driver cannot, it waits for that work, after
// which any earlier recording is reached too.
static Status record_or_sync_device(Device *device, CUevent event) {
  TRY(device_refuse_fork());
  pthread_mutex_lock(&capture_lock);
  Status status =
      CUDA_RELAXED(device,
                   event && cuda.cuCtxRecordEvent ? cuda.cuCtxRecordEvent(((CudaDevice *)device)->context, event)
                                                  : cuda.cuCtxSynchronize(),
                   "finish its work");
  pthread_mutex_unlock(&capture_lock);
  return status;
}

Status cuda_sync_device(Device *device) { return record_or_sync_device(device, NULL); }

static Status record(Stream *stream, Event *event) {
  return CUDA_CALL(stream->device, cuda.cuEventRecord(handle_of(event), cuda_stream_handle(stream)), "record an event");
}

// Called with the lock. A CUevent can be recorded again at once: a stream that waits for it keeps the
// recording that it was given.
static Status take_event(Device *device, uint64_t identity, Event **event) {
  CudaEvents *events = events_of(device);
  CudaEvent *taken = events->spares;
  if (taken) {
    events->spares = taken->next_spare;
    events->spare_count--;
  } else {
    taken = malloc(sizeof *taken);
    if (!taken) return FAIL_HOST_MEMORY();
    Status status = CUDA_CALL(device, cuda.cuEventCreate(&taken->handle, CU_EVENT_DISABLE_TIMING), "make an event");
    if (status) free(taken);
    TRY(status);
  }
  // Numbered before it is recorded, so that it covers every lower number even if threads share the stream.
  taken->event = (Event){.device = device, .identity = identity, .number = ++events->taken, .references = 1};
  *event = &taken->event;
  return STATUS_OK;
}

// Called with the lock.
static Status share_open_event(CudaEvents *events, Stream *stream, Event **event) {
  if (!events->open) {
    TRY(take_event(stream->device, stream->identity, event));
    events->open_stream = stream;
    events->open = *event;
  }
  *event = event_retain(events->open);
  return STATUS_OK;
}

// Seals the open event if it is this one, or for NULL whichever it is, after which it takes in no more work. If that
// fails, it stays open.
static Status seal(Device *device, const Event *wanted) {
  CudaEvents *events = events_of(device);
  if (!events->open) return STATUS_OK;
  pthread_mutex_lock(&events->lock);
  Event *open = !wanted || events->open == wanted ? events->open : NULL;
  Status status = open ? record(events->open_stream, open) : STATUS_OK;
  if (open && !status) events->open = NULL;
  pthread_mutex_unlock(&events->lock);
  if (!status) event_release(open);
  return status;
}

void cuda_count_stream(Device *device) {
  CudaEvents *events = events_of(device);
  pthread_mutex_lock(&events->lock);
  events->streams++;
  pthread_mutex_unlock(&events->lock);
  // If this fails, whoever needs the event tries again.
  (void)seal(device, NULL);
}

static void cuda_forget_stream(Stream *stream) {
  CudaEvents *events = events_of(stream->device);
  // If the open event cannot be sealed, its work must be finished, and then any earlier recording will do.
  if (!stream->borrowed && seal(stream->device, NULL)) (void)stream_sync(stream);
  pthread_mutex_lock(&events->lock);
  events->streams--;
  Event *unsealed = events->open_stream == stream ? atomic_exchange(&events->open, NULL) : NULL;
  pthread_mutex_unlock(&events->lock);
  event_release(unsealed);
}

static Status cuda_event(Stream *stream, Event **event) {
  CudaEvents *events = events_of(stream->device);
  pthread_mutex_lock(&events->lock);
  // An event that is still open takes in later work, and so no other may overtake it. Sealing it needs the handle, on
  // any thread and at any time, which a host does not promise.
  bool open = events->open ? events->open_stream == stream : events->streams == 1 && !stream->borrowed;
  Status status = open ? share_open_event(events, stream, event) : take_event(stream->device, stream->identity, event);
  pthread_mutex_unlock(&events->lock);
  if (status || open) return status;
  status = record(stream, *event);
  if (status) event_release(*event);
  return status;
}

Status cuda_host_event(Device *device, uint64_t identity, Event **event) {
  CudaEvents *events = events_of(device);
  Event *taken = NULL;
  pthread_mutex_lock(&events->lock);
  Status status = take_event(device, identity, &taken);
  pthread_mutex_unlock(&events->lock);
  TRY(status);
  status = record_or_sync_device(device, handle_of(taken));
  if (status)
    event_release(taken);
  else
    *event = taken;
  return status;
}

static void cuda_discard_event(Event *event) {
  CudaEvents *events = events_of(event->device);
  CudaEvent *spare = (CudaEvent *)event;
  pthread_mutex_lock(&events->lock);
  bool kept = events->spare_count < MAX_SPARE_EVENTS;
  if (kept) {
    spare->next_spare = events->spares;
    events->spares = spare;
    events->spare_count++;
  }
  pthread_mutex_unlock(&events->lock);
  if (kept) return;
  (void)CUDA_CALL(event->device, cuda.cuEventDestroy(spare->handle), "destroy an event");
  free(spare);
}

static Status cuda_await(Stream *stream, Event *event) {
  TRY(seal(event->device, event));
  return CUDA_CALL(stream->device, cuda.cuStreamWaitEvent(cuda_stream_handle(stream), handle_of(event), 0),
                   "order streams");
}

// After a failure nothing is known, so the event counts as not reached, and whoever waits for it gets the error.
static bool cuda_reached(Event *event) {
  bool reached = false;
  return !seal(event->device, event) &&
         !CUDA_RELAXED(event->device, cuda_answer(cuda.cuEventQuery(handle_of(event)), &reached), "finish its work") &&
         reached;
}

static Status cuda_sync_event(Event *event) {
  TRY(seal(event->device, event));
  return CUDA_RELAXED(event->device, cuda.cuEventSynchronize(handle_of(event)), "finish its work");
}

// ---- Copies between the host and a GPU ----
// The driver takes pageable memory through one thread, at a tenth of the link's speed.
// So long copies go through a stage: two pinned halves, of which the CPU's threads serve one while the GPU
// serves the other. Only the caller's thread uses the stream.

// Pinning takes as long as a few copies of the same length, so short copies do not start it, and stages are kept.
enum { MAX_STAGES = 4 };
#define HALF_BYTES ((size_t)16 << 20)

static pthread_mutex_t stages_lock = PTHREAD_MUTEX_INITIALIZER;
static char *spare_stages[MAX_STAGES];
static int spare_count, stage_count;

// NULL if the copy is better made, or has to be made, without one.
static char *take_stage(Device *device, size_t bytes) {
  if (bytes < HALF_BYTES) return NULL;
  pthread_mutex_lock(&stages_lock);
  void *stage = spare_count ? spare_stages[--spare_count] : NULL;
  bool may_add = !stage && stage_count < MAX_STAGES;
  stage_count += may_add;
  pthread_mutex_unlock(&stages_lock);
  if (!may_add || device->driver->allocate_mapped(device, 2 * HALF_BYTES, &stage) == STATUS_OK) return stage;
  pthread_mutex_lock(&stages_lock);
  stage_count--;
  pthread_mutex_unlock(&stages_lock);
  return NULL;
}

// Even after a failure, a copy may be queued.
static Status return_stage(char *stage, Stream *stream, Status status) {
  Status finished = stream_sync(stream);
  pthread_mutex_lock(&stages_lock);
  assert(spare_count < stage_count);
  spare_stages[spare_count++] = stage;
  pthread_mutex_unlock(&stages_lock);
  return status ? status : finished;
}

static char *half_for(char *stage, size_t offset) { return stage + offset % (2 * HALF_BYTES); }
static size_t piece_at(size_t offset, size_t bytes) { return lesser(bytes - offset, HALF_BYTES); }

// The driver has taken its own copy of pageable memory by the time it returns.
static Status queue_upload(Stream *stream, void *to, const void *from, size_t bytes) {
  CUstream handle = cuda_stream_handle(stream);
  return CUDA_CALL(stream->device, cuda.cuMemcpyHtoDAsync(cuda_address(to), from, bytes, handle), "copy to the GPU");
}

static Status queue_download(Stream *stream, void *to, const void *from, size_t bytes) {
  CUstream handle = cuda_stream_handle(stream);
  return CUDA_CALL(stream->device, cuda.cuMemcpyDtoHAsync(to, cuda_address(from), bytes, handle), "copy from the GPU");
}

static Status upload_through(char *stage, Stream *stream, char *to, const char *from, size_t bytes) {
  for (size_t at = 0; at < bytes; at += HALF_BYTES) {
    cpu_copy_now(half_for(stage, at), from + at, piece_at(at, bytes));
    TRY(stream_sync(stream));
    TRY(queue_upload(stream, to + at, half_for(stage, at), piece_at(at, bytes)));
  }
  return STATUS_OK;
}

static Status download_through(char *stage, Stream *stream, char *to, const char *from, size_t bytes) {
  TRY(queue_download(stream, stage, from, piece_at(0, bytes)));
  for (size_t at = 0, next = HALF_BYTES; at < bytes; at = next, next += HALF_BYTES) {
    TRY(stream_sync(stream));
    if (next < bytes) TRY(queue_download(stream, half_for(stage, next), from + next, piece_at(next, bytes)));
    cpu_copy_now(to + at, half_for(stage, at), piece_at(at, bytes));
  }
  return STATUS_OK;
}

static Status cuda_upload(Stream *stream, void *to, const void *from, size_t bytes) {
  char *stage = take_stage(stream->device, bytes);
  if (stage) return return_stage(stage, stream, upload_through(stage, stream, to, from, bytes));
  return queue_upload(stream, to, from, bytes);
}

static Status cuda_download(Stream *stream, void *to, const void *from, size_t bytes) {
  char *stage = take_stage(stream->device, bytes);
  if (stage) return return_stage(stage, stream, download_through(stage, stream, to, from, bytes));
  TRY(queue_download(stream, to, from, bytes));
  return stream_sync(stream);
}

// ---- Memory and streams: each a call or two to the driver ----

static Status allocate(Device *device, size_t bytes, void **memory) {
  CUdeviceptr address = 0;
  TRY(CUDA_RELAXED(device, cuda.cuMemAlloc(&address, bytes), "allocate memory"));
  *memory = (void *)(uintptr_t)address;
  return STATUS_OK;
}

static void free_memory(Device *device, void *memory, size_t bytes) {
  (void)bytes;
  (void)CUDA_RELAXED(device, cuda.cuMemFree(cuda_address(memory)), "free memory");
}

// Addressing is unified on every supported GPU, so the host's pointer is the device's too.
static Status allocate_mapped(Device *device, size_t bytes, void **memory) {
  unsigned flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
  return CUDA_RELAXED(device, cuda.cuMemHostAlloc(memory, bytes, flags), "map host memory");
}

// Sealing first keeps the events of finished work from taking in what is queued later.
static Status sync_stream(Stream *stream) {
  Status sealed = seal(stream->device, NULL);
  TRY(CUDA_RELAXED(stream->device, cuda.cuStreamSynchronize(cuda_stream_handle(stream)), "finish its work"));
  return sealed;
}

static void close_stream(Stream *stream) {
  // The handle of a borrowed stream may be gone.
  if (stream->attachment) (void)(stream->borrowed ? cuda_sync_device(stream->device) : sync_stream(stream));
  stream_detach(stream);
  cuda_forget_stream(stream);
  if (!stream->borrowed)
    (void)CUDA_CALL(stream->device, cuda.cuStreamDestroy(cuda_stream_handle(stream)), "destroy a stream");
  free(stream);
}

static Status open_stream(Device *device, Stream **stream) {
  CudaStream *made = malloc(sizeof *made);
  if (!made) return FAIL_HOST_MEMORY();
  Status status = CUDA_CALL(device, cuda.cuStreamCreate(&made->handle, CU_STREAM_NON_BLOCKING), "make a stream");
  if (status) free(made);
  TRY(status);
  cuda_count_stream(device);
  *stream = &made->stream;
  return STATUS_OK;
}

static Status query_stream(Stream *stream, bool *idle) {
  return CUDA_RELAXED(stream->device, cuda_answer(cuda.cuStreamQuery(cuda_stream_handle(stream)), idle),
                      "finish its work");
}

static Status copy(Stream *stream, void *to, const void *from, size_t bytes) {
  CUstream handle = cuda_stream_handle(stream);
  if (!from) return CUDA_CALL(stream->device, cuda.cuMemsetD8Async(cuda_address(to), 0, bytes, handle), "clear memory");
  return CUDA_CALL(stream->device, cuda.cuMemcpyDtoDAsync(cuda_address(to), cuda_address(from), bytes, handle),
                   "copy memory");
}

// ---- Graphs ----

// The stream is not counted, since nothing runs on it. Nothing but the launches happens while it captures.
static Status capture(CudaStream *stream, Status (*play)(void *, Stream *), void *data, CUgraphExec *executable) {
  CUgraph graph = NULL;
  pthread_mutex_lock(&capture_lock);
  Status status =
      cuda_status(cuda.cuStreamBeginCapture(stream->handle, CU_STREAM_CAPTURE_MODE_RELAXED), "record a graph");
  if (!status) {
    status = play(data, &stream->stream);
    CUresult ended = cuda.cuStreamEndCapture(stream->handle, &graph);
    if (!status) status = cuda_status(ended, "record a graph");
  }
  pthread_mutex_unlock(&capture_lock);
  if (!status) status = cuda_status(cuda.cuGraphInstantiateWithFlags(executable, graph, 0), "prepare a graph");
  if (graph) (void)cuda.cuGraphDestroy(graph);
  return status;
}

static Status make_graph(Device *device, Status (*play)(void *, Stream *), void *data, void **graph) {
  CudaStream stream = {.stream.device = device};
  CUgraphExec executable = NULL;
  TRY(CUDA_CALL(device, cuda.cuStreamCreate(&stream.handle, CU_STREAM_NON_BLOCKING), "make a stream"));
  Status status = CUDA_WITHIN(device, capture(&stream, play, data, &executable));
  *graph = executable;
  Status destroyed = CUDA_CALL(device, cuda.cuStreamDestroy(stream.handle), "destroy a stream");
  return status ? status : destroyed;
}

static Status launch_graph(Stream *stream, void *graph) {
  return CUDA_CALL(stream->device, cuda.cuGraphLaunch(graph, cuda_stream_handle(stream)), "launch a graph");
}

static void drop_graph(Device *device, void *graph) {
  (void)CUDA_RELAXED(device, cuda.cuGraphExecDestroy(graph), "destroy a graph");
}

const DeviceDriver cuda_device_driver = {
    .allocate = allocate,
    .free = free_memory,
    .allocate_mapped = allocate_mapped,
    .open = open_stream,
    .close = close_stream,
    .check = cuda_check_borrowed,
    .sync = sync_stream,
    .idle = query_stream,
    .upload = cuda_upload,
    .download = cuda_download,
    .copy = copy,
    .event = cuda_event,
    .await = cuda_await,
    .reached = cuda_reached,
    .sync_event = cuda_sync_event,
    .discard_event = cuda_discard_event,
    .make_graph = make_graph,
    .launch_graph = launch_graph,
    .drop_graph = drop_graph,
};
