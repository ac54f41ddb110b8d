// A list that grows. It is empty when zeroed, and its owner frees `items`.
#pragma once

#include <stdbool.h>
#include <stdlib.h>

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
