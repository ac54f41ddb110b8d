// Memory, streams and marks on a GPU: each a call or two to the driver.
#include <pthread.h>
#include <stdlib.h>

#include "device/cuda_parts.h"

enum { MAX_SPARE_MARKS = 1024 };

typedef struct {
  Stream stream;
  CUstream handle;
} CudaStream;

typedef struct CudaMark {
  Mark mark;
  CUevent event;
  struct CudaMark *next_spare;
} CudaMark;

CUstream cuda_stream_handle(const Stream *stream) { return ((const CudaStream *)stream)->handle; }
static CUevent event_of(const Mark *mark) { return ((const CudaMark *)mark)->event; }
static CUdeviceptr address_of(const void *memory) { return (CUdeviceptr)(uintptr_t)memory; }

// "Not ready" is the answer to a query, not its failure.
static CUresult answer(CUresult result, bool *ready) {
  *ready = result != CUDA_ERROR_NOT_READY;
  return *ready ? result : CUDA_SUCCESS;
}

static Status allocate(Device *device, size_t bytes, void **memory) {
  CUdeviceptr address = 0;
  TRY(CALL(device, cuda.cuMemAlloc(&address, bytes), "allocate memory"));
  *memory = (void *)(uintptr_t)address;
  return STATUS_OK;
}

static void free_memory(Device *device, void *memory, size_t bytes) {
  (void)bytes;
  (void)CALL(device, cuda.cuMemFree(address_of(memory)), "free memory");
}

// Addressing is unified on every supported GPU, so the host's pointer is the device's too.
static Status allocate_mapped(Device *device, size_t bytes, void **memory) {
  unsigned flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
  return CALL(device, cuda.cuMemHostAlloc(memory, bytes, flags), "map host memory");
}

static Status open_stream(Device *device, Stream **stream) {
  CudaStream *made = malloc(sizeof *made);
  if (!made) return FAIL_HOST_MEMORY();
  Status status = CALL(device, cuda.cuStreamCreate(&made->handle, CU_STREAM_NON_BLOCKING), "make a stream");
  if (status)
    free(made);
  else
    *stream = &made->stream;
  return status;
}

static Status sync_stream(Stream *stream) {
  return CALL(stream->device, cuda.cuStreamSynchronize(cuda_stream_handle(stream)), "finish its work");
}

static void close_stream(Stream *stream) {
  if (stream->attachment) (void)sync_stream(stream);
  stream_detach(stream);
  (void)CALL(stream->device, cuda.cuStreamDestroy(cuda_stream_handle(stream)), "destroy a stream");
  free(stream);
}

static Status query_stream(Stream *stream, bool *idle) {
  return CALL(stream->device, answer(cuda.cuStreamQuery(cuda_stream_handle(stream)), idle), "finish its work");
}

// The driver has taken its own copy of pageable memory by the time it returns.
static Status upload(Stream *stream, void *to, const void *from, size_t bytes) {
  CUstream handle = cuda_stream_handle(stream);
  return CALL(stream->device, cuda.cuMemcpyHtoDAsync(address_of(to), from, bytes, handle), "copy to the GPU");
}

static Status download(Stream *stream, void *to, const void *from, size_t bytes) {
  CUstream handle = cuda_stream_handle(stream);
  TRY(CALL(stream->device, cuda.cuMemcpyDtoHAsync(to, address_of(from), bytes, handle), "copy from the GPU"));
  return sync_stream(stream);
}

static Status copy(Stream *stream, void *to, const void *from, size_t bytes) {
  CUstream handle = cuda_stream_handle(stream);
  return CALL(stream->device, cuda.cuMemcpyDtoDAsync(address_of(to), address_of(from), bytes, handle), "copy memory");
}

static Status zero(Stream *stream, void *memory, size_t bytes) {
  CUstream handle = cuda_stream_handle(stream);
  return CALL(stream->device, cuda.cuMemsetD8Async(address_of(memory), 0, bytes, handle), "clear memory");
}

// An event can be recorded again at once: a stream that waits for it keeps the recording that it was given.
static pthread_mutex_t spares_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
  CudaMark *first;
  int count;
} spares[MAX_DEVICES];

static Status take_mark(Device *device, CudaMark **mark) {
  pthread_mutex_lock(&spares_lock);
  *mark = spares[device->slot].first;
  if (*mark) {
    spares[device->slot].first = (*mark)->next_spare;
    spares[device->slot].count--;
  }
  pthread_mutex_unlock(&spares_lock);
  if (*mark) return STATUS_OK;
  *mark = malloc(sizeof **mark);
  if (!*mark) return FAIL_HOST_MEMORY();
  (*mark)->mark.device = device;
  Status status = CALL(device, cuda.cuEventCreate(&(*mark)->event, CU_EVENT_DISABLE_TIMING), "make an event");
  if (status) free(*mark);
  return status;
}

static void discard_mark(Mark *mark) {
  CudaMark *spare = (CudaMark *)mark;
  int slot = mark->device->slot;
  pthread_mutex_lock(&spares_lock);
  bool kept = spares[slot].count < MAX_SPARE_MARKS;
  if (kept) {
    spare->next_spare = spares[slot].first;
    spares[slot].first = spare;
    spares[slot].count++;
  }
  pthread_mutex_unlock(&spares_lock);
  if (kept) return;
  (void)CALL(mark->device, cuda.cuEventDestroy(spare->event), "destroy an event");
  free(spare);
}

// A driver that cannot record a whole context waits for it, after which any earlier recording is reached too.
static CUresult record(Device *device, Stream *stream, CUevent event) {
  if (stream) return cuda.cuEventRecord(event, cuda_stream_handle(stream));
  if (!cuda.cuCtxRecordEvent) return cuda.cuCtxSynchronize();
  return cuda.cuCtxRecordEvent(((CudaDevice *)device)->context, event);
}

// Without a stream, after the work of all.
static Status mark_work(Device *device, Stream *stream, Mark **mark) {
  CudaMark *taken;
  TRY(take_mark(device, &taken));
  Status status = CALL(device, record(device, stream, taken->event), "record an event");
  if (status)
    discard_mark(&taken->mark);
  else
    *mark = &taken->mark;
  return status;
}

static Status place_mark(Stream *stream, Mark **mark) { return mark_work(stream->device, stream, mark); }
Status cuda_mark_context(Device *device, Mark **mark) { return mark_work(device, NULL, mark); }

static Status await_mark(Stream *stream, Mark *mark) {
  return CALL(stream->device, cuda.cuStreamWaitEvent(cuda_stream_handle(stream), event_of(mark), 0), "order streams");
}

// After a failure nothing is known, so the mark counts as not reached, and whoever waits for it gets the error.
static bool query_mark(Mark *mark) {
  bool reached = false;
  return CALL(mark->device, answer(cuda.cuEventQuery(event_of(mark)), &reached), "finish its work") == STATUS_OK &&
         reached;
}

static Status sync_mark(Mark *mark) {
  return CALL(mark->device, cuda.cuEventSynchronize(event_of(mark)), "finish its work");
}

const DeviceDriver cuda_device_driver = {
    .allocate = allocate,
    .free = free_memory,
    .allocate_mapped = allocate_mapped,
    .open = open_stream,
    .close = close_stream,
    .sync = sync_stream,
    .idle = query_stream,
    .upload = upload,
    .download = download,
    .copy = copy,
    .zero = zero,
    .mark = place_mark,
    .await = await_mark,
    .reached = query_mark,
    .sync_mark = sync_mark,
    .discard_mark = discard_mark,
};
