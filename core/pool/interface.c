// gpulua_pool.h: the caching allocator, for a host's streams.
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "gpulua_pool.h"
#include "memory/block.h"
#include "pool/public_status.h"

// ---- Live blocks ----
// The blocks that a host holds, found by their address. Each bucket has its own lock, so threads rarely meet.

enum { LIVE_BUCKET_BITS = 12, LIVE_BUCKETS = 1 << LIVE_BUCKET_BITS, CACHE_LINE_BYTES = 64 };

typedef struct {
  _Alignas(CACHE_LINE_BYTES) pthread_mutex_t lock;
  Block *first;
} LiveBucket;

static LiveBucket *bucket_of(LiveBucket *live, const void *memory) {
  return &live[scramble((uintptr_t)memory >> 8, LIVE_BUCKET_BITS)];
}

static void live_blocks_add(LiveBucket *live, Block *block) {
  LiveBucket *bucket = bucket_of(live, block->memory);
  pthread_mutex_lock(&bucket->lock);
  block->next_live = bucket->first;
  bucket->first = block;
  pthread_mutex_unlock(&bucket->lock);
}

// NULL if no block starts there.
static Block *live_blocks_remove(LiveBucket *live, const void *memory) {
  LiveBucket *bucket = bucket_of(live, memory);
  pthread_mutex_lock(&bucket->lock);
  Block **link = &bucket->first;
  while (*link && (*link)->memory != memory) link = &(*link)->next_live;
  Block *block = *link;
  if (block) *link = block->next_live;
  pthread_mutex_unlock(&bucket->lock);
  return block;
}

// ---- Shards ----
// One device's pool for a host's streams. A free is not told the stream, and the handle that the block was allocated on
// may be dead or another thread's, so a free makes no event: it parks the block in the shard of its identity, where
// only that identity finds it. A block gets its event when it leaves the shard for the pool, which until then counts it
// live.

// A prime, so that identities which rise by any small step spread over all shards.
enum { SHARD_COUNT = 31, ANY_SIZE = 0 };

typedef struct {
  pthread_mutex_t lock;
  size_t room; // borrowed from the pool's max_cached_bytes, and kept while the blocks are in use
  uint64_t hits;
  int unparking; // threads that hold blocks which have left the shard and have not reached the pool
  pthread_cond_t unparked;
  BlockCache parked;
  char gap[128]; // keeps the next shard's lock off this shard's cache lines
} Shard;

typedef struct {
  Pool *pool;
  PoolSettings fixed; // read for the bins and the log, which never change
  Shard shards[SHARD_COUNT];
} Shards;

static Shard *shard_of(Shards *shards, uint64_t identity) { return &shards->shards[identity % SHARD_COUNT]; }

// Moves the blocks of a size to the list, and gives the pool back all room that the others do not fill.
static void vacate(Shards *shards, Shard *shard, size_t bytes, BlockList *leaving) {
  pthread_mutex_lock(&shard->lock);
  for (Block *block = TAILQ_FIRST(&shard->parked.by_age), *next; block; block = next) {
    next = TAILQ_NEXT(block, by_age);
    if (bytes != ANY_SIZE && block->bytes != bytes) continue;
    block_cache_remove(&shard->parked, block);
    TAILQ_INSERT_TAIL(leaving, block, by_age);
  }
  size_t spare = shard->room > shard->parked.bytes ? shard->room - shard->parked.bytes : 0;
  shard->room -= spare;
  shard->unparking++;
  pthread_mutex_unlock(&shard->lock);
  if (spare) pool_return_room(shards->pool, spare);
}

// Neighbours of one identity share an event. Blocks that cannot get one are parked again.
static Status unpark_shard(Shards *shards, Shard *shard, size_t bytes) {
  BlockList leaving = TAILQ_HEAD_INITIALIZER(leaving);
  vacate(shards, shard, bytes, &leaving);
  Status status = STATUS_OK;
  Event *event = NULL;
  for (Block *block; (block = TAILQ_FIRST(&leaving));) {
    TAILQ_REMOVE(&leaving, block, by_age);
    if (!status && (!event || event_identity(event) != block->identity)) {
      event_release(event);
      event = NULL;
      status = cuda_host_event(block->device, block->identity, &event);
    }
    if (!status && !usage_note(&block->usage, event, true)) status = event_sync(event);
    if (!status) {
      pool_give(shards->pool, block);
      continue;
    }
    pthread_mutex_lock(&shard->lock);
    block_cache_add(&shard->parked, block);
    pthread_mutex_unlock(&shard->lock);
  }
  event_release(event);
  pthread_mutex_lock(&shard->lock);
  if (--shard->unparking == 0) pthread_cond_broadcast(&shard->unparked);
  // Whoever wants all blocks in the pool also wants those that other threads are taking there.
  while (bytes == ANY_SIZE && shard->unparking) pthread_cond_wait(&shard->unparked, &shard->lock);
  pthread_mutex_unlock(&shard->lock);
  return status;
}

static Status unpark(Shards *shards, size_t bytes) {
  for (int i = 0; i < SHARD_COUNT; i++) TRY(unpark_shard(shards, &shards->shards[i], bytes));
  return STATUS_OK;
}

// A block that this identity has parked, or NULL. Takes no lock that other shards share.
static Block *shards_reuse(Shards *shards, uint64_t identity, size_t bytes) {
  size_t rounded = bins_round(&shards->fixed, bytes);
  Shard *shard = shard_of(shards, identity);
  pthread_mutex_lock(&shard->lock);
  Block *block = block_cache_find_own(&shard->parked, identity, rounded);
  if (block) {
    block_cache_remove(&shard->parked, block);
    shard->hits++;
  }
  pthread_mutex_unlock(&shard->lock);
  if (block && shards->fixed.log) block_log("reuse", block);
  return block;
}

// From the pool. Other shards are disturbed only when the pool would otherwise grow.
static Status shards_take(Shards *shards, uint64_t identity, size_t bytes, Block **block) {
  *block = pool_reuse(shards->pool, identity, bytes);
  if (*block) return STATUS_OK;
  size_t rounded = bins_round(&shards->fixed, bytes);
  if (rounded) TRY(unpark(shards, rounded));
  Status status = pool_take(shards->pool, identity, bytes, block);
  if (status != STATUS_OUT_OF_MEMORY) return status;
  TRY(unpark(shards, ANY_SIZE));
  return pool_take(shards->pool, identity, bytes, block);
}

// `borrowed` is room to add first. With the block's own size, it cannot fail.
static bool park(Shards *shards, Block *block, size_t borrowed) {
  Shard *shard = shard_of(shards, block->identity);
  pthread_mutex_lock(&shard->lock);
  shard->room += borrowed;
  bool fits = borrowed || shard->parked.bytes + block->bytes <= shard->room;
  if (fits) {
    if (shards->fixed.log) block_log("park", block);
    block_cache_add(&shard->parked, block);
  }
  pthread_mutex_unlock(&shard->lock);
  return fits;
}

static bool borrow_and_park(Shards *shards, Block *block) {
  return pool_borrow_room(shards->pool, block->bytes) && park(shards, block, block->bytes);
}

// On failure the block is still the caller's.
static Status shards_give(Shards *shards, Block *block) {
  if (bins_round(&shards->fixed, block->bytes) == block->bytes) {
    if (park(shards, block, 0) || borrow_and_park(shards, block)) return STATUS_OK;
    if (block->bytes <= pool_settings(shards->pool).max_cached_bytes) {
      // The shards fill the cache. Only the pool can choose the oldest blocks and return them.
      TRY(unpark(shards, ANY_SIZE));
      if (borrow_and_park(shards, block)) return STATUS_OK;
    }
  }
  // Waiting lets the pool return the block now; the host may make no further call.
  Event *event;
  TRY(cuda_host_event(block->device, block->identity, &event));
  Status status = event_sync(event);
  event_release(event);
  if (status == STATUS_OK) pool_give(shards->pool, block);
  return status;
}

static size_t reduced(size_t amount, size_t by) { return amount > by ? amount - by : 0; }

static PoolStats shards_stats(Shards *shards) {
  PoolStats stats = pool_stats(shards->pool);
  for (Shard *shard = shards->shards; shard < shards->shards + SHARD_COUNT; shard++) {
    pthread_mutex_lock(&shard->lock);
    // A block may have been taken and parked since the pool was asked.
    stats.live_bytes = reduced(stats.live_bytes, shard->parked.bytes);
    stats.live_blocks = reduced(stats.live_blocks, shard->parked.blocks);
    stats.cached_bytes += shard->parked.bytes;
    stats.cached_blocks += shard->parked.blocks;
    stats.hits += shard->hits;
    pthread_mutex_unlock(&shard->lock);
  }
  return stats;
}

static Status shards_set_max_cached_bytes(Shards *shards, size_t bytes) {
  PoolSettings settings = shards->fixed;
  settings.max_cached_bytes = bytes;
  TRY(pool_configure(shards->pool, &settings));
  return unpark(shards, ANY_SIZE);
}

// ---- The interface ----
// It checks a host's arguments, and finds the shards of the device that they name.

struct gpulua_pool {
  gpulua_pool_options options;
  pthread_mutex_t lock; // of adding a device, and of max_cached_bytes
  Shards *_Atomic devices[MAX_DEVICES];
  size_t automatic_bytes[MAX_DEVICES];
  LiveBucket live[LIVE_BUCKETS];
};

static Status check_pool(const gpulua_pool *pool) {
  TRY(device_refuse_fork());
  return check_given(pool, "the pool");
}

static PoolSettings settings_of(const gpulua_pool_options *options) {
  return (PoolSettings){.bin_growth = options->bin_growth,
                        .min_bin = options->min_bin,
                        .max_bin = options->max_bin,
                        .max_cached_bytes = options->max_cached_bytes,
                        .limit_bytes = options->limit_bytes,
                        .log = options->log};
}

static size_t max_cached_bytes(const gpulua_pool *pool, int slot) {
  size_t chosen = pool->options.max_cached_bytes;
  return chosen == GPULUA_POOL_AUTOMATIC ? pool->automatic_bytes[slot] : chosen;
}

// Called with the lock.
static Status add_device(gpulua_pool *pool, Device *device) {
  Pool *shared;
  TRY(pool_create(device, &shared));
  PoolSettings defaults = pool_settings(shared), settings = settings_of(&pool->options);
  pool->automatic_bytes[device->slot] = defaults.max_cached_bytes;
  settings.max_cached_bytes = max_cached_bytes(pool, device->slot);
  settings.log |= defaults.log;
  Shards *shards = calloc(1, sizeof *shards);
  Status status = shards ? pool_configure(shared, &settings) : FAIL_HOST_MEMORY();
  if (status) {
    free(shards);
    pool_destroy(shared);
    return status;
  }
  shards->pool = shared;
  shards->fixed = settings;
  for (Shard *shard = shards->shards; shard < shards->shards + SHARD_COUNT; shard++) {
    pthread_mutex_init(&shard->lock, NULL);
    pthread_cond_init(&shard->unparked, NULL);
    block_cache_init(&shard->parked);
  }
  pool->devices[device->slot] = shards;
  return STATUS_OK;
}

static Status find_shards(gpulua_pool *pool, int ordinal, Device **device, Shards **shards) {
  TRY(check_pool(pool));
  TRY(cuda_host_device(ordinal, device));
  *shards = pool->devices[(*device)->slot];
  if (*shards) return STATUS_OK;
  pthread_mutex_lock(&pool->lock);
  Status status = pool->devices[(*device)->slot] ? STATUS_OK : add_device(pool, *device);
  pthread_mutex_unlock(&pool->lock);
  *shards = pool->devices[(*device)->slot];
  return status;
}

gpulua_status gpulua_pool_create(const gpulua_pool_options *options, gpulua_pool **pool) {
  static const gpulua_pool_options defaults = GPULUA_POOL_DEFAULTS;
  if (!options) options = &defaults;
  HOST_TRY(check_given(pool, "the place for the pool"));
  *pool = NULL;
  HOST_TRY(check_size(options->size, sizeof *options, "gpulua_pool_options"));
  HOST_TRY(check_reserved(options->reserved));
  PoolSettings settings = settings_of(options);
  HOST_TRY(bins_check(&settings));
  gpulua_pool *made = aligned_alloc(_Alignof(gpulua_pool), sizeof *made);
  if (!made) return public_status(FAIL_HOST_MEMORY());
  made->options = *options;
  pthread_mutex_init(&made->lock, NULL);
  for (int slot = 0; slot < MAX_DEVICES; slot++) atomic_init(&made->devices[slot], NULL);
  for (int i = 0; i < LIVE_BUCKETS; i++) made->live[i] = (LiveBucket){.lock = PTHREAD_MUTEX_INITIALIZER};
  *pool = made;
  return GPULUA_OK;
}

gpulua_status gpulua_pool_trim(gpulua_pool *pool) {
  HOST_TRY(check_pool(pool));
  for (int slot = 0; slot < MAX_DEVICES; slot++) {
    if (!pool->devices[slot]) continue;
    HOST_TRY(unpark(pool->devices[slot], ANY_SIZE));
    HOST_TRY(pool_trim(pool->devices[slot]->pool));
  }
  return GPULUA_OK;
}

gpulua_status gpulua_pool_destroy(gpulua_pool *pool) {
  if (!pool || pool->options.skip_cleanup) return GPULUA_OK;
  gpulua_status trimmed = gpulua_pool_trim(pool);
  if (trimmed) return trimmed;
  size_t live = 0;
  for (int slot = 0; slot < MAX_DEVICES; slot++)
    if (pool->devices[slot]) live += shards_stats(pool->devices[slot]).live_blocks;
  if (live) return HOST_REFUSE("the pool still has live blocks (%zu); free them first", live);
  for (int slot = 0; slot < MAX_DEVICES; slot++) {
    if (pool->devices[slot]) pool_destroy(pool->devices[slot]->pool);
    free(pool->devices[slot]);
  }
  free(pool);
  return GPULUA_OK;
}

gpulua_status gpulua_pool_allocate_explicit(gpulua_pool *pool, int device, size_t bytes, gpulua_stream stream,
                                            void **memory) {
  HOST_TRY(check_given(memory, "the place for the address"));
  *memory = NULL;
  Device *gpu;
  Shards *shards;
  uint64_t identity;
  HOST_TRY(find_shards(pool, device, &gpu, &shards));
  HOST_TRY(cuda_host_identify(gpu, stream, &identity));
  Block *block = shards_reuse(shards, identity, bytes);
  if (!block) {
    HOST_TRY(cuda_host_check(gpu, stream));
    HOST_TRY(shards_take(shards, identity, bytes, &block));
  }
  *memory = block->memory;
  live_blocks_add(pool->live, block);
  return GPULUA_OK;
}

gpulua_status gpulua_pool_free(gpulua_pool *pool, void *memory) {
  HOST_TRY(check_pool(pool));
  if (!memory) return GPULUA_OK;
  Block *block = live_blocks_remove(pool->live, memory);
  if (!block) return HOST_REFUSE("%p is not the start of a live block of this pool", memory);
  Status status = shards_give(pool->devices[block->device->slot], block);
  if (status) live_blocks_add(pool->live, block);
  return public_status(status);
}

gpulua_status gpulua_pool_set_max_cached_bytes(gpulua_pool *pool, size_t bytes) {
  HOST_TRY(check_pool(pool));
  for (int slot = 0; slot < MAX_DEVICES; slot++) {
    pthread_mutex_lock(&pool->lock);
    if (slot == 0) pool->options.max_cached_bytes = bytes;
    Shards *shards = pool->devices[slot];
    size_t most = shards ? max_cached_bytes(pool, slot) : 0;
    pthread_mutex_unlock(&pool->lock);
    if (shards) HOST_TRY(shards_set_max_cached_bytes(shards, most));
  }
  return GPULUA_OK;
}

gpulua_status gpulua_pool_get_stats(gpulua_pool *pool, int device, gpulua_pool_stats *stats) {
  HOST_TRY(check_given(stats, "the place for the statistics"));
  HOST_TRY(check_size(stats->size, sizeof *stats, "gpulua_pool_stats"));
  Device *gpu;
  Shards *shards;
  HOST_TRY(find_shards(pool, device, &gpu, &shards));
  PoolStats now = shards_stats(shards);
  *stats = (gpulua_pool_stats){.size = sizeof *stats,
                               .live_bytes = now.live_bytes,
                               .live_blocks = now.live_blocks,
                               .cached_bytes = now.cached_bytes,
                               .cached_blocks = now.cached_blocks,
                               .peak_bytes = now.peak_bytes,
                               .hits = now.hits,
                               .misses = now.misses};
  return GPULUA_OK;
}
