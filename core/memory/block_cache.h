// Free blocks, found by stream and size, by size alone, or by age. The caller locks.
#pragma once

#include "memory/block.h"

enum { CACHE_BUCKET_BITS = 8, CACHE_BUCKETS = 1 << CACHE_BUCKET_BITS };

typedef TAILQ_HEAD(BlockList, Block) BlockList;

typedef struct {
  BlockList by_stream[CACHE_BUCKETS]; // newest first: the likeliest to be in the processor's cache
  BlockList by_size[CACHE_BUCKETS];   // oldest first: the likeliest to be finished
  BlockList by_age;                   // oldest first
  size_t bytes, blocks;
} BlockCache;

// A hash of so many bits, by the golden ratio.
static inline size_t scramble(uint64_t key, int bits) { return key * 0x9E3779B97F4A7C15U >> (64 - bits); }

void block_cache_init(BlockCache *cache);
void block_cache_add(BlockCache *cache, Block *block);
void block_cache_remove(BlockCache *cache, Block *block);
// A block of exactly this size on which no other stream has unfinished work, or NULL.
Block *block_cache_find(BlockCache *cache, uint64_t identity, size_t bytes);
// Likewise, among those that were last taken for this identity.
Block *block_cache_find_own(BlockCache *cache, uint64_t identity, size_t bytes);
