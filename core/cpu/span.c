#include "cpu/span.h"

#include <stdlib.h>
#include <string.h>

Span span_of(const Region *region) {
  return (Span){.origin = region->buffer ? region_address(region, 0) : NULL,
                .stride = region->stride,
                .begin = region->begin,
                .end = region->end,
                .size = dtype_size(region->type)};
}

static int64_t clamp(int64_t value, int64_t least, int64_t greatest) {
  return value < least ? least : value > greatest ? greatest : value;
}

// Elements from .. to - 1, with zeros for those that may not be touched.
static void read_range(const Span *span, int64_t from, int64_t to, char *out) {
  int64_t begin = clamp(span->begin, from, to), end = clamp(span->end, begin, to);
  size_t size = span->size;
  memset(out, 0, (begin - from) * size);
  if (begin < end)
    copy_elements(out + (begin - from) * size, 1, span_address(span, begin), span->stride, end - begin, span->size);
  memset(out + (end - from) * size, 0, (to - end) * size);
}

static char *edge_of(const Span *span, int64_t chunk) { return span->edges + chunk * llabs(span->lag) * span->size; }

const void *span_view(const Span *span, Block block) {
  bool inside = span->begin <= block.first && block.first + block.count <= span->end;
  return inside && span->stride == 1 && span->lag == 0 ? span_address(span, block.first) : NULL;
}

static void read_by_rows(const Span *span, Block block, char *out) {
  const Strides *s = span->uneven;
  int64_t width = s->extents[s->rank - 1], step = s->strides[s->rank - 1], end = block.first + block.count;
  for (int64_t at = block.first, count = width - at % width; at < end; at += count, count = width) {
    const char *row = span->origin + strides_at(s, at) * span->size;
    char *to = out + (at - block.first) * span->size;
    if (count > end - at) count = end - at;
    if (step)
      copy_elements(to, 1, row, step, count, span->size);
    else
      fill_elements(to, row, count, span->size);
  }
}

void span_read(const Span *span, Block block, void *out) {
  if (span->uneven) {
    read_by_rows(span, block, out);
    return;
  }
  int64_t first = block.first, end = first + block.count;
  int64_t edge = span->lag > 0 ? block.chunk_end - span->lag : first;
  int64_t saved = clamp(edge, first, end), saved_end = clamp(edge + llabs(span->lag), first, end);
  char *bytes = out;
  size_t size = span->size;
  read_range(span, first, saved, bytes);
  if (saved < saved_end) memcpy(bytes + (saved - first) * size, edge_of(span, block.chunk), (saved_end - saved) * size);
  read_range(span, saved_end, end, bytes + (saved_end - first) * size);
}

void span_lay_out_edges(Span *span, int64_t chunks, Arena *arena) {
  if (span->lag != 0) span->edges = arena_take(arena, chunks * llabs(span->lag), span->size);
}

void span_save_edges(const Span *span, int64_t chunks, int64_t chunk_length) {
  for (int64_t chunk = 0; span->lag != 0 && chunk < chunks; chunk++) {
    int64_t edge = chunk * chunk_length + (span->lag > 0 ? chunk_length - span->lag : 0);
    read_range(span, edge, edge + llabs(span->lag), edge_of(span, chunk));
  }
}

void span_advance_edge(const Span *span, Block block) {
  int64_t next = block.first + block.count;
  if (span->lag < 0 && next < block.chunk_end) read_range(span, next, next - span->lag, edge_of(span, block.chunk));
}

// ---- Prefetching ----

// Views that a diff or a shift sets this close share nearly all their cache lines.
enum { NEAR_BYTES = 4 * CACHE_LINE };

void sweeps_add(Sweeps *sweeps, const Span *span) {
  if (llabs(span->stride) != 1 || sweeps->count == MAX_SWEEPS) return;
  for (int k = 0; k < sweeps->count; k++) {
    const Span *known = sweeps->spans[k];
    uintptr_t distance = (uintptr_t)known->origin - (uintptr_t)span->origin;
    if (known->stride == span->stride && distance + NEAR_BYTES <= 2 * (uintptr_t)NEAR_BYTES) return;
  }
  sweeps->spans[sweeps->count++] = span;
}

void lookahead_advance(Lookahead *lookahead) {
  int64_t first = lookahead->next;
  if (first >= lookahead->end) return;
  lookahead->next += LOOKAHEAD_STEP;
  for (int k = 0; k < lookahead->sweeps->count; k++) {
    const Span *span = lookahead->sweeps->spans[k];
    if (first < span->begin || first >= span->end) continue;
    const void *start = span_address(span, first);
    for (int bytes = 0; bytes < LOOKAHEAD_STEP * span->size; bytes += CACHE_LINE)
      __builtin_prefetch(element_address(start, bytes, span->stride));
  }
}
