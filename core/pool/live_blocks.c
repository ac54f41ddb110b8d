#include "pool/live_blocks.h"

#include "memory/block_cache.h"

static LiveBucket *bucket_of(LiveBlocks *live, const void *memory) {
  return &live->buckets[scramble((uintptr_t)memory >> 8, LIVE_BUCKET_BITS)];
}

void live_blocks_init(LiveBlocks *live) {
  for (size_t i = 0; i < sizeof live->buckets / sizeof *live->buckets; i++)
    live->buckets[i] = (LiveBucket){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void live_blocks_add(LiveBlocks *live, Block *block) {
  LiveBucket *bucket = bucket_of(live, block->memory);
  pthread_mutex_lock(&bucket->lock);
  block->next_live = bucket->first;
  bucket->first = block;
  pthread_mutex_unlock(&bucket->lock);
}

Block *live_blocks_remove(LiveBlocks *live, const void *memory) {
  LiveBucket *bucket = bucket_of(live, memory);
  pthread_mutex_lock(&bucket->lock);
  Block **link = &bucket->first;
  while (*link && (*link)->memory != memory) link = &(*link)->next_live;
  Block *block = *link;
  if (block) *link = block->next_live;
  pthread_mutex_unlock(&bucket->lock);
  return block;
}
