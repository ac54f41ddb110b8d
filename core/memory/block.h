// The pool as its users see it: blocks, taken for a stream's identity and given back with their record of work.
#pragma once

#include <sys/queue.h>

#include "memory/pool.h"
#include "memory/usage.h"

typedef struct Block {
  Device *device;
  void *memory;
  size_t bytes;      // as rounded
  uint64_t identity; // of the stream that it was last taken for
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
void block_log(const char *event, const Block *block);
