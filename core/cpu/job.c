#include "cpu/job.h"

#include <string.h>

#include "base/budget.h"
#include "base/measures.h"
#include "memory/tape.h"

typedef struct {
  CpuJob job;
  char fresh[]; // its data before it has run
} Kept;

static Status play(void *data, Stream *stream) {
  (void)stream;
  const Kept *kept = data;
  memcpy(kept->job.data, kept->fresh, kept->job.bytes);
  kept->job.run(kept->job.data);
  return STATUS_OK;
}

static void drop(void *data) {
  Kept *kept = data;
  kept->job.destroy(kept->job.data);
  budget_free(kept);
}

static Status record(Stream *tape, CpuJob job) {
  Kept *kept = budget_malloc(sizeof *kept + job.bytes);
  if (!kept) {
    job.destroy(job.data);
    return STATUS_OUT_OF_MEMORY;
  }
  kept->job = job;
  memcpy(kept->fresh, job.data, job.bytes);
  return tape_add(tape, (TapeStep){play, drop, kept, !job.light});
}

Status cpu_submit(Stream *stream, CpuJob job) {
  if (stream_is_tape(stream)) return record(stream, job);
  Status status = cpu_queue(stream, job.run, job.destroy, job.data, job.light);
  if (status)
    job.destroy(job.data);
  else
    counter_bump(COUNTER_LAUNCHES);
  return status;
}
