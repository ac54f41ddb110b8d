#include "cuda/workspace.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include "device/cuda_driver.h"
#include "memory/pool.h"

enum { CONTROL_BYTES = 256, FIRST_BYTES = 64 << 10, MAX_BLOCKS = 24 };

// The tree's words are told apart by their epoch alone, so this memory never holds anything else and does not come
// from the pool. A block that is outgrown may still be in use, and is kept: together they are less than the newest.
struct Workspace {
  pthread_mutex_t lock;
  unsigned epoch;
  bool stopped_high;
  int count;
  struct {
    void *memory;
    size_t bytes;
  } blocks[MAX_BLOCKS];
};

static Status create(Stream *stream, void **attachment) {
  (void)stream;
  Workspace *workspace = malloc(sizeof *workspace);
  if (!workspace) return FAIL_HOST_MEMORY();
  *workspace = (Workspace){.lock = PTHREAD_MUTEX_INITIALIZER};
  *attachment = workspace;
  return STATUS_OK;
}

static void destroy(Device *device, void *attachment) {
  Workspace *workspace = attachment;
  for (int k = 0; k < workspace->count; k++)
    device_free(device, workspace->blocks[k].memory, workspace->blocks[k].bytes);
  pthread_mutex_destroy(&workspace->lock);
  free(workspace);
}

static Status grow(Workspace *workspace, Stream *stream, size_t needed) {
  size_t bytes = workspace->count ? workspace->blocks[workspace->count - 1].bytes : 0;
  if (needed <= bytes) return STATUS_OK;
  for (bytes = FIRST_BYTES; bytes < needed;) bytes *= 2;
  Device *device = stream_device(stream);
  void *memory;
  // The pool's cache may hold all that is free.
  if (device_allocate(device, bytes, &memory)) {
    TRY(pool_trim(pool_of(device)));
    TRY(device_allocate(device, bytes, &memory));
  }
  workspace->blocks[workspace->count].memory = memory;
  workspace->blocks[workspace->count++].bytes = bytes;
  workspace->epoch = UINT_MAX;
  return STATUS_OK;
}

static Status forget_faults(Stream *stream, Control *control) {
  CudaScope scope;
  TRY(cuda_enter(stream_device(stream), &scope));
  CUresult result = cuda.cuMemsetD8Async((CUdeviceptr)&control->least_fault, 0xFF, sizeof control->least_fault,
                                         cuda_stream_handle(stream));
  cuda_leave(scope);
  return cuda_status(result, "prepare a checking pass");
}

static Status prepare(Workspace *workspace, Stream *stream, size_t tree_bytes, bool checks, Launch *launch) {
  TRY(grow(workspace, stream, CONTROL_BYTES + tree_bytes));
  char *memory = workspace->blocks[workspace->count - 1].memory;
  // New memory, or the epochs are used up.
  if (workspace->epoch == UINT_MAX) {
    TRY(stream_zero(stream, memory, workspace->blocks[workspace->count - 1].bytes));
    workspace->epoch = 0;
  }
  launch->epoch = ++workspace->epoch;
  launch->control = (Control *)memory;
  launch->tree = (unsigned long long *)(memory + CONTROL_BYTES);
  return checks ? forget_faults(stream, launch->control) : STATUS_OK;
}

Status workspace_open(Stream *stream, size_t tree_bytes, bool checks, Launch *launch, Workspace **workspace) {
  void *attachment;
  TRY(stream_attachment(stream, create, destroy, &attachment));
  *workspace = attachment;
  pthread_mutex_lock(&(*workspace)->lock);
  Status status = prepare(*workspace, stream, tree_bytes, checks, launch);
  if (status) workspace_close(*workspace);
  return status;
}

bool *workspace_stopped_high(Workspace *workspace) { return &workspace->stopped_high; }

void workspace_close(Workspace *workspace) { pthread_mutex_unlock(&workspace->lock); }
