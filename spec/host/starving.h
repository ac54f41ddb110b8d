// An allocator for Lua that a test can make fail.
#pragma once

#include <stdlib.h>

// Of the calling thread. Negative for no limit.
static _Thread_local long long allocations_left = -1;

static inline void *allocate_until_starved(void *unused, void *memory, size_t old_size, size_t size) {
  (void)unused;
  if (size == 0) {
    free(memory);
    return NULL;
  }
  if (memory && size <= old_size) return realloc(memory, size);
  if (allocations_left == 0) return NULL;
  allocations_left -= allocations_left > 0;
  return realloc(memory, size);
}
