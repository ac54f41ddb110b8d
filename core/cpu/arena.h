// Carves one allocation into parts. A layout runs twice: on an arena without memory to measure it, then for real.
#pragma once

#include <stddef.h>
#include <stdint.h>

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
