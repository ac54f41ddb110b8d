// Marks on a GPU. Each has an event, but recording one costs a good part of a launch, and parts the kernels around it.
// So while a device has one stream, which nothing else can wait for, its marks are one open mark. That is sealed, by
// recording its event, when the host asks about the work or a second stream is made.
#include <pthread.h>
#include <stdlib.h>

#include "device/cuda_host.h"
#include "device/cuda_parts.h"

enum { MAX_SPARE_MARKS = 1024 };

typedef struct CudaMark {
  Mark mark;
  CUevent event;
  struct CudaMark *next_spare;
} CudaMark;

static CUevent event_of(const Mark *mark) { return ((const CudaMark *)mark)->event; }
static CudaMarks *marks_of(Device *device) { return &((CudaDevice *)device)->marks; }

// A driver that cannot record a whole context waits for it, after which any earlier recording is reached too.
static CUresult record_context(Device *device, CUevent event) {
  if (!cuda.cuCtxRecordEvent) return cuda.cuCtxSynchronize();
  return cuda.cuCtxRecordEvent(((CudaDevice *)device)->context, event);
}

static Status record(Stream *stream, Mark *mark) {
  return CALL(stream->device, cuda.cuEventRecord(event_of(mark), cuda_stream_handle(stream)), "record an event");
}

// ---- Called with the lock ----

// An event can be recorded again at once: a stream that waits for it keeps the recording that it was given.
static Status take_mark(Device *device, uint64_t identity, Mark **mark) {
  CudaMarks *marks = marks_of(device);
  CudaMark *taken = marks->spares;
  if (taken) {
    marks->spares = taken->next_spare;
    marks->spare_count--;
  } else {
    taken = malloc(sizeof *taken);
    if (!taken) return FAIL_HOST_MEMORY();
    Status status = CALL(device, cuda.cuEventCreate(&taken->event, CU_EVENT_DISABLE_TIMING), "make an event");
    if (status) free(taken);
    TRY(status);
  }
  // Numbered before it is recorded, so that it covers every lower number even if threads share the stream.
  taken->mark = (Mark){.device = device, .identity = identity, .number = ++marks->taken, .references = 1};
  *mark = &taken->mark;
  return STATUS_OK;
}

static Status share_open_mark(CudaMarks *marks, Stream *stream, Mark **mark) {
  if (!marks->open) {
    TRY(take_mark(stream->device, stream->identity, mark));
    marks->open_stream = stream;
    marks->open = *mark;
  }
  *mark = mark_retain(marks->open);
  return STATUS_OK;
}

// ---- Without it ----

// Seals the open mark if it is this one, or for NULL whichever it is. If that fails, it stays open.
static Status seal(Device *device, const Mark *wanted) {
  CudaMarks *marks = marks_of(device);
  if (!marks->open) return STATUS_OK;
  pthread_mutex_lock(&marks->lock);
  Mark *open = !wanted || marks->open == wanted ? marks->open : NULL;
  Status status = open ? record(marks->open_stream, open) : STATUS_OK;
  if (open && !status) marks->open = NULL;
  pthread_mutex_unlock(&marks->lock);
  if (!status) mark_release(open);
  return status;
}

Status cuda_seal_marks(Device *device) { return seal(device, NULL); }

void cuda_count_stream(Device *device) {
  CudaMarks *marks = marks_of(device);
  pthread_mutex_lock(&marks->lock);
  marks->streams++;
  pthread_mutex_unlock(&marks->lock);
  // If this fails, whoever needs the mark tries again.
  (void)cuda_seal_marks(device);
}

void cuda_forget_stream(Stream *stream) {
  CudaMarks *marks = marks_of(stream->device);
  // Work that cannot be marked must be finished, and then any earlier recording of the event will do.
  if (!stream->borrowed && cuda_seal_marks(stream->device)) (void)stream_sync(stream);
  pthread_mutex_lock(&marks->lock);
  marks->streams--;
  Mark *unsealed = marks->open_stream == stream ? atomic_exchange(&marks->open, NULL) : NULL;
  pthread_mutex_unlock(&marks->lock);
  mark_release(unsealed);
}

Status cuda_mark(Stream *stream, Mark **mark) {
  CudaMarks *marks = marks_of(stream->device);
  pthread_mutex_lock(&marks->lock);
  // A mark that is still open takes in later work, and so no other may overtake it. Sealing it needs the handle, on
  // any thread and at any time, which a host does not promise.
  bool open = marks->open ? marks->open_stream == stream : marks->streams == 1 && !stream->borrowed;
  Status status = open ? share_open_mark(marks, stream, mark) : take_mark(stream->device, stream->identity, mark);
  pthread_mutex_unlock(&marks->lock);
  if (status || open) return status;
  status = record(stream, *mark);
  if (status) mark_release(*mark);
  return status;
}

Status cuda_host_mark(Device *device, uint64_t identity, Mark **mark) {
  CudaMarks *marks = marks_of(device);
  Mark *taken = NULL;
  pthread_mutex_lock(&marks->lock);
  Status status = take_mark(device, identity, &taken);
  pthread_mutex_unlock(&marks->lock);
  TRY(status);
  status = CALL(device, record_context(device, event_of(taken)), "record an event");
  if (status)
    mark_release(taken);
  else
    *mark = taken;
  return status;
}

void cuda_discard_mark(Mark *mark) {
  CudaMarks *marks = marks_of(mark->device);
  CudaMark *spare = (CudaMark *)mark;
  pthread_mutex_lock(&marks->lock);
  bool kept = marks->spare_count < MAX_SPARE_MARKS;
  if (kept) {
    spare->next_spare = marks->spares;
    marks->spares = spare;
    marks->spare_count++;
  }
  pthread_mutex_unlock(&marks->lock);
  if (kept) return;
  (void)CALL(mark->device, cuda.cuEventDestroy(spare->event), "destroy an event");
  free(spare);
}

Status cuda_await(Stream *stream, Mark *mark) {
  TRY(seal(mark->device, mark));
  return CALL(stream->device, cuda.cuStreamWaitEvent(cuda_stream_handle(stream), event_of(mark), 0), "order streams");
}

// After a failure nothing is known, so the mark counts as not reached, and whoever waits for it gets the error.
bool cuda_reached(Mark *mark) {
  bool reached = false;
  return !seal(mark->device, mark) &&
         !CALL(mark->device, cuda_answer(cuda.cuEventQuery(event_of(mark)), &reached), "finish its work") && reached;
}

Status cuda_sync_mark(Mark *mark) {
  TRY(seal(mark->device, mark));
  return CALL(mark->device, cuda.cuEventSynchronize(event_of(mark)), "finish its work");
}
