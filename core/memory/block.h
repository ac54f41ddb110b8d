// The pool from the inside: blocks, each with its record of work, and the bins and caches that hold them.
#pragma once

#include <sys/queue.h>

#include "base/budget.h"
#include "memory/pool.h"

// ---- Usage ----
// The work that may still touch a block: for each stream, its last use and its last write. The caller locks.

typedef struct {
  Event *last;
  Event *write; // NULL if the stream only read
} Use;

// Empty when zeroed.
typedef struct {
  Use *uses;
  size_t count, capacity;
} Usage;

// Never the identity of a stream.
enum { NO_STREAM = 0 };

// Makes the stream wait for other streams' writes and, to write, for their reads too.
Status usage_order(const Usage *usage, Stream *stream, bool write);
// False if there is no memory for the note.
bool usage_note(Usage *usage, Event *event, bool write);
// Whether all work is finished, but for that of the stream with this identity. Never waits.
bool usage_is_idle(Usage *usage, uint64_t identity);
// Waits for all work, and leaves the usage empty even if that fails.
Status usage_finish(Usage *usage);

// ---- Blocks ----

typedef struct Block {
  Device *device;
  void *memory;
  size_t bytes;      // as rounded
  uint64_t identity; // of the stream that it was last taken for
  Budget *budget;    // NULL unless it is live and charged
  size_t charged_bytes;
  // Kept from one holder to the next, so that a third stream also waits for what the earlier holder queued.
  Usage usage;
  TAILQ_ENTRY(Block) by_stream, by_size, by_age;
  struct Block *next_live; // for a holder that finds its blocks by address
} Block;

// No stream but the given one has unfinished work on the block.
Status pool_take(Pool *pool, uint64_t identity, size_t bytes, Block **block);
// Likewise, but only from the cache: NULL if it has none.
Block *pool_reuse(Pool *pool, uint64_t identity, size_t bytes);
// On any thread. All work on the block is noted in its usage.
void pool_give(Pool *pool, Block *block);

// A holder that keeps free blocks of its own borrows their room from max_cached_bytes. False if too little is left.
bool pool_borrow_room(Pool *pool, size_t bytes);
void pool_return_room(Pool *pool, size_t bytes);

// Writes a line of the pool's log.
void block_log(const char *action, const Block *block);

// ---- Bins: the sizes that requests are rounded to, so that freed blocks fit later ones ----

Status bins_check(const PoolSettings *settings);
// The size of the smallest bin that holds `bytes`, or 0 if none does.
size_t bins_round(const PoolSettings *settings, size_t bytes);

// ---- Caches ----
// Free blocks, found by stream and size, by size alone, or by age. The caller locks.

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
