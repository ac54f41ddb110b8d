// The blocks that a host holds, found by their address. Each bucket has its own lock, so threads rarely meet.
#pragma once

#include <pthread.h>

#include "memory/block.h"

enum { LIVE_BUCKET_BITS = 12, CACHE_LINE_BYTES = 64 };

typedef struct {
  _Alignas(CACHE_LINE_BYTES) pthread_mutex_t lock;
  Block *first;
} LiveBucket;

typedef struct {
  LiveBucket buckets[1 << LIVE_BUCKET_BITS];
} LiveBlocks;

void live_blocks_init(LiveBlocks *live);
void live_blocks_add(LiveBlocks *live, Block *block);
// NULL if no block starts there.
Block *live_blocks_remove(LiveBlocks *live, const void *memory);
