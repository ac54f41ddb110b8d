// For tests of the pool and its buffers.
#pragma once

#include "memory/buffer.h"
#include "memory/pool.h"
#include "streams.h"

static inline Buffer *new_buffer(Stream *stream, size_t bytes) {
  Buffer *buffer;
  require(buffer_create(stream, bytes, &buffer) == STATUS_OK);
  return buffer;
}

static inline PoolStats cpu_stats(void) { return pool_stats(pool_of(cpu())); }

enum { FILL_BYTES = 4096 };

static inline void fill(Buffer *buffer, int value, Stream *stream) {
  char bytes[FILL_BYTES];
  memset(bytes, value, sizeof bytes);
  require(buffer_upload(buffer, 0, bytes, sizeof bytes, stream) == STATUS_OK);
}

static inline bool is_filled(Buffer *buffer, int value, Stream *stream) {
  char bytes[FILL_BYTES], expected[FILL_BYTES];
  memset(expected, value, sizeof expected);
  require(buffer_download(bytes, buffer, 0, sizeof bytes, stream) == STATUS_OK);
  return memcmp(bytes, expected, sizeof bytes) == 0;
}

// A teardown: fails a test that leaves a live block, and gives the next one an empty cache.
static inline int leave_no_block(void **state) {
  (void)state;
  return pool_trim(pool_of(cpu())) != STATUS_OK || cpu_stats().live_blocks != 0;
}
