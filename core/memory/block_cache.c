#include "memory/block_cache.h"

static size_t bucket_of(uint64_t identity, size_t bytes) {
  return scramble(scramble(identity, 64) + bytes, CACHE_BUCKET_BITS);
}

void block_cache_init(BlockCache *cache) {
  for (size_t i = 0; i < CACHE_BUCKETS; i++) {
    TAILQ_INIT(&cache->by_stream[i]);
    TAILQ_INIT(&cache->by_size[i]);
  }
  TAILQ_INIT(&cache->by_age);
  cache->bytes = cache->blocks = 0;
}

void block_cache_add(BlockCache *cache, Block *block) {
  BlockList *of_stream = &cache->by_stream[bucket_of(block->identity, block->bytes)];
  BlockList *of_size = &cache->by_size[bucket_of(NO_STREAM, block->bytes)];
  TAILQ_INSERT_HEAD(of_stream, block, by_stream);
  TAILQ_INSERT_TAIL(of_size, block, by_size);
  TAILQ_INSERT_TAIL(&cache->by_age, block, by_age);
  cache->bytes += block->bytes;
  cache->blocks++;
}

void block_cache_remove(BlockCache *cache, Block *block) {
  TAILQ_REMOVE(&cache->by_stream[bucket_of(block->identity, block->bytes)], block, by_stream);
  TAILQ_REMOVE(&cache->by_size[bucket_of(NO_STREAM, block->bytes)], block, by_size);
  TAILQ_REMOVE(&cache->by_age, block, by_age);
  cache->bytes -= block->bytes;
  cache->blocks--;
}

Block *block_cache_find_own(BlockCache *cache, uint64_t identity, size_t bytes) {
  Block *block;
  TAILQ_FOREACH(block, &cache->by_stream[bucket_of(identity, bytes)], by_stream) {
    if (block->bytes == bytes && block->identity == identity && usage_settled(&block->usage, identity)) return block;
  }
  return NULL;
}

// Only the usage decides what is safe. The first list just finds the usual answer without asking the device.
Block *block_cache_find(BlockCache *cache, uint64_t identity, size_t bytes) {
  Block *block = block_cache_find_own(cache, identity, bytes);
  if (block) return block;
  TAILQ_FOREACH(block, &cache->by_size[bucket_of(NO_STREAM, bytes)], by_size) {
    if (block->bytes == bytes && block->identity != identity && usage_settled(&block->usage, identity)) return block;
  }
  return NULL;
}
