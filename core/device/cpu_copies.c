// Copies on CPU streams. Long ones are shared between the workers.
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "device/cpu_parts.h"

enum {
  LIGHT_BYTES = 128 << 10, // copied in less time than a thread takes to wake
  STAGED_BYTES = 1 << 20,  // a longer upload waits for its turn rather than be held twice
  PIECE_BYTES = 512 << 10, // so that each half of a GPU's stage has work for 32 threads
};

typedef struct {
  char *to;
  const char *from; // NULL for zeros
  size_t bytes;
  atomic_size_t claimed;
  char staged[];
} Copy;

static void copy_pieces(void *data, int worker) {
  (void)worker;
  Copy *copy = data;
  for (size_t start; (start = atomic_fetch_add(&copy->claimed, PIECE_BYTES)) < copy->bytes;) {
    size_t bytes = copy->bytes - start < PIECE_BYTES ? copy->bytes - start : PIECE_BYTES;
    if (copy->from)
      memcpy(copy->to + start, copy->from + start, bytes);
    else
      memset(copy->to + start, 0, bytes);
  }
}

static void run_copy(void *copy) {
  size_t pieces = ((Copy *)copy)->bytes / PIECE_BYTES;
  cpu_share(pieces < INT_MAX ? (int)pieces : INT_MAX, copy_pieces, copy);
}

void cpu_copy_now(void *to, const void *from, size_t bytes) {
  run_copy(&(Copy){.to = to, .from = from, .bytes = bytes});
}

static void run_and_free_copy(void *copy) {
  run_copy(copy);
  free(copy);
}

static Status queue_copy(Stream *stream, void *to, const void *from, size_t bytes, bool stage) {
  Copy *copy = malloc(sizeof *copy + (stage ? bytes : 0));
  if (!copy) return FAIL_HOST_MEMORY();
  *copy = (Copy){.to = to, .from = from, .bytes = bytes};
  if (stage) copy->from = memcpy(copy->staged, from, bytes);
  Status status = cpu_queue(stream, run_and_free_copy, copy, bytes <= LIGHT_BYTES);
  if (status) free(copy);
  return status;
}

Status cpu_download(Stream *stream, void *to, const void *from, size_t bytes) {
  return cpu_run(stream, run_copy, &(Copy){.to = to, .from = from, .bytes = bytes});
}

Status cpu_upload(Stream *stream, void *to, const void *from, size_t bytes) {
  bool idle;
  TRY(cpu_idle(stream, &idle));
  if (idle || bytes > STAGED_BYTES) return cpu_download(stream, to, from, bytes);
  return queue_copy(stream, to, from, bytes, true);
}

Status cpu_copy(Stream *stream, void *to, const void *from, size_t bytes) {
  return queue_copy(stream, to, from, bytes, false);
}

Status cpu_zero(Stream *stream, void *memory, size_t bytes) { return queue_copy(stream, memory, NULL, bytes, false); }
