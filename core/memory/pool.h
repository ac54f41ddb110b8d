// The caching allocator, one per device. A freed block goes at once to the same stream identity, and to another only
// when all work that touched it is finished or is waited for.
#pragma once

#include "device/device.h"

typedef struct Pool Pool;

typedef struct {
  size_t live_bytes, live_blocks, cached_bytes, cached_blocks, peak_bytes;
  uint64_t hits, misses;
} PoolStats;

typedef struct {
  // As in CUB's allocator: bins hold bin_growth^min_bin .. bin_growth^max_bin bytes, and larger blocks are not cached.
  // A growth of 0, the default, means eight bins per doubling and no largest bin.
  unsigned bin_growth, min_bin, max_bin;
  size_t max_cached_bytes;
  size_t limit_bytes; // on live and cached bytes together; SIZE_MAX for none
  bool log;           // a line for each action on standard error
} PoolSettings;

// The one that arrays use. Its cache stays in proportion to the most that has been live, and its live blocks are
// charged to the budget of the thread that took them.
Pool *pool_of(Device *device);
// Another, with the default settings. It must hold no block when it is destroyed.
Status pool_create(Device *device, Pool **pool);
void pool_destroy(Pool *pool);

// A host's functions, in place of the device's. Zeroed, it stands for those.
typedef struct {
  void *(*allocate)(void *context, size_t bytes);
  void (*free)(void *context, void *memory, size_t bytes);
  void *context;
} Allocator;

// Empties the cache, and refuses if a block is live.
Status pool_set_allocator(Pool *pool, Allocator allocator);

// The most that could be taken beside what is live, within the thread's budget.
size_t pool_room(Pool *pool);

// Of all that pool_of has given: the sum of their live bytes, and the least of their rooms.
typedef struct {
  size_t bytes, room;
} Occupancy;
Occupancy pools_occupancy(void);

PoolStats pool_stats(Pool *pool);
PoolSettings pool_settings(Pool *pool);
Status pool_configure(Pool *pool, const PoolSettings *settings);
// Returns cached blocks to the system, waiting for work that still uses them, and restarts the peak.
Status pool_trim(Pool *pool);
