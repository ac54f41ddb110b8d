// A buffer, as core/memory itself sees it.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "memory/block.h"
#include "memory/buffer.h"

struct Buffer {
  Device *device;
  Block *block;
  size_t bytes;
  atomic_int references, pins;
  pthread_mutex_t lock; // of the block's usage
  struct Expr *readers;
  atomic_bool exposed;       // set once `exposure` is
  struct Exposure *exposure; // see exposure.h
};

// With one reference, and no block yet.
Status buffer_start(Device *device, size_t bytes, Buffer **buffer);
void buffer_free(Buffer *buffer);

// After the last reference to an exposed buffer. True if the host is waiting for it: it is then taken over.
bool exposure_end(Buffer *buffer);
