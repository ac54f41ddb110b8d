// Memory that grows.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// As realloc, but asks for huge pages: otherwise a quarter of a large read goes to page faults.
static inline void *resize_memory(void *memory, size_t bytes) {
  enum { LEAST_BYTES = 4 << 20 };
  char *resized = realloc(memory, bytes);
  if (!resized || bytes < LEAST_BYTES) return resized;
  size_t lead = (uintptr_t)resized % (size_t)sysconf(_SC_PAGESIZE);
  (void)madvise((void *)((uintptr_t)resized - lead), lead + bytes, MADV_HUGEPAGE);
  return resized;
}

// A list is empty when zeroed, and its owner frees `items`.
#define LIST(Type)   \
  struct {           \
    Type *items;     \
    int count, room; \
  }

// For one more item. False if there is no memory.
#define LIST_MAKE_ROOM(list)                                                                                      \
  __extension__({                                                                                                 \
    bool full_ = (list)->count == (list)->room;                                                                   \
    void *grown_ = full_ ? realloc((list)->items, (2 * (size_t)(list)->room + 8) * sizeof *(list)->items) : NULL; \
    if (grown_) {                                                                                                 \
      (list)->items = grown_;                                                                                     \
      (list)->room = 2 * (list)->room + 8;                                                                        \
    }                                                                                                             \
    !full_ || grown_;                                                                                             \
  })
