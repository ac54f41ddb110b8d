// Copies between the host and a GPU. The driver takes pageable memory through one thread, at a tenth of the link's
// speed. So long copies go through a stage: two pinned halves, of which the CPU's threads serve one while the GPU
// serves the other. Only the caller's thread uses the stream.
#include <pthread.h>

#include "device/cpu_parts.h"
#include "device/cuda_parts.h"

// Pinning takes as long as a few copies of the same length, so short copies do not start it, and stages are kept.
enum { MAX_STAGES = 4 };
#define HALF_BYTES ((size_t)16 << 20)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *spares[MAX_STAGES];
static int spare_count, stage_count;

// NULL if the copy is better made, or has to be made, without one.
static char *take_stage(Device *device, size_t bytes) {
  if (bytes < HALF_BYTES) return NULL;
  pthread_mutex_lock(&lock);
  void *stage = spare_count ? spares[--spare_count] : NULL;
  bool may_add = !stage && stage_count < MAX_STAGES;
  stage_count += may_add;
  pthread_mutex_unlock(&lock);
  if (!may_add || device->driver->allocate_mapped(device, 2 * HALF_BYTES, &stage) == STATUS_OK) return stage;
  pthread_mutex_lock(&lock);
  stage_count--;
  pthread_mutex_unlock(&lock);
  return NULL;
}

// Even after a failure, a copy may be queued.
static Status return_stage(char *stage, Stream *stream, Status status) {
  Status finished = stream_sync(stream);
  pthread_mutex_lock(&lock);
  spares[spare_count++] = stage;
  pthread_mutex_unlock(&lock);
  return status ? status : finished;
}

static char *half_for(char *stage, size_t offset) { return stage + offset % (2 * HALF_BYTES); }
static size_t piece_at(size_t offset, size_t bytes) {
  return bytes - offset < HALF_BYTES ? bytes - offset : HALF_BYTES;
}

// The driver has taken its own copy of pageable memory by the time it returns.
static Status queue_upload(Stream *stream, void *to, const void *from, size_t bytes) {
  CUstream handle = cuda_stream_handle(stream);
  return CALL(stream->device, cuda.cuMemcpyHtoDAsync(cuda_address(to), from, bytes, handle), "copy to the GPU");
}

static Status queue_download(Stream *stream, void *to, const void *from, size_t bytes) {
  CUstream handle = cuda_stream_handle(stream);
  return CALL(stream->device, cuda.cuMemcpyDtoHAsync(to, cuda_address(from), bytes, handle), "copy from the GPU");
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

Status cuda_upload(Stream *stream, void *to, const void *from, size_t bytes) {
  char *stage = take_stage(stream->device, bytes);
  if (stage) return return_stage(stage, stream, upload_through(stage, stream, to, from, bytes));
  return queue_upload(stream, to, from, bytes);
}

Status cuda_download(Stream *stream, void *to, const void *from, size_t bytes) {
  char *stage = take_stage(stream->device, bytes);
  if (stage) return return_stage(stage, stream, download_through(stage, stream, to, from, bytes));
  TRY(queue_download(stream, to, from, bytes));
  return stream_sync(stream);
}
