// Packing by tiles, each of which stays in the cache while its rows are written.
#include <stdatomic.h>
#include <stdlib.h>

#include "base/integers.h"
#include "cpu/backend.h"
#include "cpu/job.h"

enum { TILE = 4096, STRIPE_TILES = 16 };

typedef struct {
  const char *source;
  char *results;
  int size, workers;
  Strides strides;
  Tiling tiling;
  _Atomic int64_t next;
} Job;

// Of the box's axes from `axis` on.
#define COPY_BOX(T)                                                                                                   \
  static void copy_##T(const Job *job, int axis, int64_t from, int64_t to, const int64_t *extents) {                  \
    int last = job->strides.rank - 1;                                                                                 \
    int64_t step = job->strides.strides[last], width = extents[last];                                                 \
    for (int64_t i = 0; i < extents[axis]; i++, from += job->strides.strides[axis], to += job->tiling.places[axis]) { \
      const T *restrict source = (const T *)job->source + from;                                                       \
      T *restrict row = (T *)job->results + to;                                                                       \
      if (axis + 1 < last)                                                                                            \
        copy_##T(job, axis + 1, from, to, extents);                                                                   \
      else                                                                                                            \
        for (int64_t k = 0; k < width; k++) row[k] = source[k * step];                                                \
    }                                                                                                                 \
  }
COPY_BOX(uint8_t)
COPY_BOX(uint16_t)
COPY_BOX(uint32_t)
COPY_BOX(uint64_t)

// Here the last tile of an axis is cut short, since threads must not write the same element.
static void copy_tile(const Job *job, int64_t tile) {
  static void (*const copy[])(const Job *, int, int64_t, int64_t, const int64_t *) = {
      [1] = copy_uint8_t, [2] = copy_uint16_t, [4] = copy_uint32_t, [8] = copy_uint64_t};
  const Tiling *t = &job->tiling;
  int64_t from = job->strides.first, to = 0, extents[MAX_AXES];
  for (int k = job->strides.rank; k--; tile /= t->counts[k]) {
    int64_t start = tile % t->counts[k] * t->extents[k];
    extents[k] = lesser(job->strides.extents[k] - start, t->extents[k]);
    from += start * job->strides.strides[k];
    to += start * t->places[k];
  }
  copy[job->size](job, 0, from, to, extents);
}

static void work(void *data, int worker) {
  (void)worker;
  Job *job = data;
  for (int64_t first; (first = atomic_fetch_add(&job->next, STRIPE_TILES)) < job->tiling.count;)
    for (int64_t tile = first; tile < first + STRIPE_TILES && tile < job->tiling.count; tile++) copy_tile(job, tile);
}

static void run(void *data) { cpu_share(((Job *)data)->workers, work, data); }

Status cpu_transpose(Stream *stream, const Transpose *transpose) {
  Job *job = malloc(sizeof *job);
  if (!job) return FAIL_HOST_MEMORY();
  *job = (Job){buffer_data(transpose->source.buffer), region_address(&transpose->results, 0),
               dtype_size(transpose->results.type), .strides = transpose->strides};
  tiling_choose(&job->tiling, &job->strides, TILE);
  int64_t stripes = count_pieces(job->tiling.count, STRIPE_TILES);
  job->workers = (int)lesser(stripes, stream_device(stream)->processors);
  return cpu_submit(stream, (CpuJob){run, free, job, sizeof *job, stripes == 1});
}
