// How a pass on the CPU reaches memory: its own scratch, and its inputs and outputs.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/integers.h"
#include "cpu/loops.h"
#include "expr/region.h"
#include "expr/strides.h"

// ---- Scratch ----
// An arena carves one allocation into parts. A layout runs twice: without memory to measure it, then for real.

enum { CACHE_LINE = 64 };

typedef struct {
  char *memory; // aligned to a cache line, or NULL to measure
  size_t used;
} Arena;

// Whole cache lines, and an odd number of them, so that parts laid end to end start in different sets of the cache.
static inline size_t arena_part_bytes(int64_t count, size_t size) {
  return (((size_t)count * size + CACHE_LINE - 1) / CACHE_LINE | 1) * CACHE_LINE;
}

static inline void *arena_take(Arena *arena, int64_t count, size_t size) {
  char *part = arena->memory ? arena->memory + arena->used : NULL;
  arena->used += arena_part_bytes(count, size);
  return part;
}

// ---- Spans ----
// A span is a region resolved to addresses. It is read block by block, even while the pass overwrites it.

enum {
  BLOCK_LENGTH = 1024,
  CHUNK_LENGTH = 16 * BLOCK_LENGTH,
  // A pass that goes through a sequencer waits with a whole chunk in registers, so there a chunk is one longer block.
  ORDERED_BLOCK_LENGTH = 4096,
};

// Positions first .. first + count - 1, within the chunk of that number, which ends before chunk_end or with the pass.
typedef struct {
  int64_t first, count, chunk, chunk_end;
} Block;

typedef struct {
  char *origin; // of element 0
  int64_t stride, begin, end;
  int size;
  // Position i reads what position i + lag overwrites. The |lag| values that would be gone when a chunk gets to them
  // are its edge, which is saved beforehand: for a positive lag the last ones of the chunk, and for a negative lag the
  // first ones of its next block.
  int64_t lag;
  char *edges;
  const Strides *uneven; // or NULL. With these, the origin is the buffer's, and the stride is 0
} Span;

Span span_of(const Region *region);

static inline void *span_address(const Span *span, int64_t index) {
  return element_address(span->origin, index, span->stride * span->size);
}

// The block's values where they lie, or NULL if they have to be copied.
const void *span_view(const Span *span, Block block);
void span_read(const Span *span, Block block, void *out);

void span_lay_out_edges(Span *span, int64_t chunks, Arena *arena);
// For every chunk, before anything is written.
void span_save_edges(const Span *span, int64_t chunks, int64_t chunk_length);
// After a block is read and before it is written.
void span_advance_edge(const Span *span, Block block);

// ---- Prefetching ----
// Prefetching a thread's next block while it computes this one. Left alone, memory would idle during every step that
// works on registers, and asked all at once, it would stall the thread; so it is asked a little at a time.

enum { LOOKAHEAD_STEP = 128, MAX_SWEEPS = 8 };

// The stretches of memory that a pass goes straight through.
typedef struct {
  int count;
  const Span *spans[MAX_SWEEPS];
} Sweeps;

// Leaves out a span that has gaps, follows one already there, or is one too many.
void sweeps_add(Sweeps *sweeps, const Span *span);

typedef struct {
  const Sweeps *sweeps;
  int64_t next, end; // the positions not yet asked for
} Lookahead;

// Asks for the next LOOKAHEAD_STEP positions.
void lookahead_advance(Lookahead *lookahead);
