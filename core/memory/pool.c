// A block is live, cached, or retired: on its way back to the system once its work is finished.
#include <assert.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "memory/block.h"

// Other threads may fill the cache again between emptying it and allocating.
enum { EMPTYING_ATTEMPTS = 3 };

// See follow_demand.
enum { SLACK_BYTES = 32 << 20, MOST_PEAKS_REGAINED = 4, GHOST_BITS = 9 };

#define EVERY_STREAM UINT64_MAX

struct Pool {
  Device *_Atomic device; // set last, once the pool is ready
  pthread_mutex_t lock;
  pthread_cond_t returned;
  PoolSettings settings;
  Allocator allocator; // it changes only while nothing is held, so a holder may read it without the lock
  PoolStats stats;     // but for the cache's own counts
  BlockCache cache;
  BlockList retired;
  size_t returning;  // blocks that some thread is returning, outside the lock
  size_t held_bytes; // all that was taken from the system, or is about to be
  size_t lent_bytes; // of max_cached_bytes

  bool follows_demand;            // it is the arrays' own
  size_t regained_bytes;          // taken from the system again, after the cache had given up a block of that size
  size_t ghosts[1 << GHOST_BITS]; // such sizes, by their hash
};

static void init_pool(Pool *pool, Device *device) {
  const char *log = getenv("GPULUA_POOL_LOG");
  pool->settings = (PoolSettings){
      .max_bin = 63,
      // The host's memory also serves Lua, files and other programs.
      .max_cached_bytes = device->memory_bytes / (device->kind == DEVICE_CPU ? 4 : 2),
      .limit_bytes = SIZE_MAX,
      .log = log && *log && strcmp(log, "0") != 0,
  };
  pthread_mutex_init(&pool->lock, NULL);
  pthread_cond_init(&pool->returned, NULL);
  block_cache_init(&pool->cache);
  TAILQ_INIT(&pool->retired);
  pool->device = device;
}

static Pool pools[MAX_DEVICES];

Pool *pool_of(Device *device) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  Pool *pool = &pools[device->slot];
  if (pool->device || device_forked()) return pool;
  pthread_mutex_lock(&lock);
  if (!pool->device) {
    pool->follows_demand = true;
    init_pool(pool, device);
  }
  pthread_mutex_unlock(&lock);
  return pool;
}

Status pool_create(Device *device, Pool **pool) {
  *pool = calloc(1, sizeof **pool);
  if (!*pool) return FAIL_HOST_MEMORY();
  init_pool(*pool, device);
  return STATUS_OK;
}

void pool_destroy(Pool *pool) {
  assert(pool->held_bytes == 0);
  pthread_cond_destroy(&pool->returned);
  pthread_mutex_destroy(&pool->lock);
  free(pool);
}

void block_log(const char *action, const Block *block) {
  (void)fprintf(stderr, "gpulua pool %s: %s %zu bytes at %p, stream %" PRIu64 "\n", block->device->name, action,
                block->bytes, block->memory, block->identity);
}

static Status obtain(const Pool *pool, size_t bytes, void **memory) {
  const Allocator *host = &pool->allocator;
  if (!host->allocate) return device_allocate(pool->device, bytes, memory);
  *memory = host->allocate(host->context, bytes);
  if (!*memory) return STATUS_OUT_OF_MEMORY;
  if ((uintptr_t)*memory % DEVICE_ALIGNMENT == 0) return STATUS_OK;
  status_describe("the host's allocator gave %p, which is not aligned to %d bytes", *memory, DEVICE_ALIGNMENT);
  host->free(host->context, *memory, bytes);
  return STATUS_INVALID;
}

static void relinquish(const Pool *pool, const Block *block) {
  if (pool->allocator.free)
    pool->allocator.free(pool->allocator.context, block->memory, block->bytes);
  else
    device_free(pool->device, block->memory, block->bytes);
}

// ---- Called with the lock ----

static void log_action(const Pool *pool, const char *action, const Block *block) {
  if (pool->settings.log) block_log(action, block);
}

static size_t cache_room(const Pool *pool) {
  size_t most = pool->settings.max_cached_bytes;
  return most > pool->lent_bytes ? most - pool->lent_bytes : 0;
}

static bool fits_cache(const Pool *pool, const Block *block) {
  return block->bytes <= pool->settings.max_cached_bytes && bins_round(&pool->settings, block->bytes) == block->bytes;
}

// Every cached block fits a bin, and all that is held is live, cached, retired or on its way.
static inline bool pool_is_valid(const Pool *pool) {
  size_t cached = 0, blocks = 0, retired = 0;
  const Block *block;
  TAILQ_FOREACH(block, &pool->cache.by_age, by_age) {
    if (!fits_cache(pool, block)) return false;
    cached += block->bytes;
    blocks++;
  }
  TAILQ_FOREACH(block, &pool->retired, by_age) retired += block->bytes;
  return cached == pool->cache.bytes && blocks == pool->cache.blocks && cached <= cache_room(pool) &&
         pool->stats.live_bytes + cached + retired <= pool->held_bytes;
}

static void evict(Pool *pool, Block *block) {
  block_cache_remove(&pool->cache, block);
  TAILQ_INSERT_TAIL(&pool->retired, block, by_age);
}

// The oldest go first, so that the cache follows a program whose sizes change.
static void shrink_cache(Pool *pool, size_t bytes) {
  while (pool->cache.bytes > bytes) evict(pool, TAILQ_FIRST(&pool->cache.by_age));
}

// Before a block is taken from the system, old ones go until the pool would hold little more than was ever live at
// once. Sizes that are wanted again after that earn more room, so a loop over many sizes soon hits every time.
static void follow_demand(Pool *pool, size_t bytes) {
  size_t live = pool->stats.live_bytes + bytes, peak = pool->stats.peak_bytes > live ? pool->stats.peak_bytes : live;
  size_t most_regained = MOST_PEAKS_REGAINED * (peak + SLACK_BYTES);
  if (pool->ghosts[scramble(bytes, GHOST_BITS)] == bytes) pool->regained_bytes += bytes;
  if (pool->regained_bytes > most_regained) pool->regained_bytes = most_regained;
  while (live + pool->cache.bytes > peak + peak / 4 + SLACK_BYTES + pool->regained_bytes) {
    Block *oldest = TAILQ_FIRST(&pool->cache.by_age);
    pool->ghosts[scramble(oldest->bytes, GHOST_BITS)] = oldest->bytes;
    evict(pool, oldest);
  }
}

// The oldest retired block if it is finished, else one that was taken for the stream that is awaited.
static Block *next_to_return(Pool *pool, uint64_t awaited) {
  Block *block = TAILQ_FIRST(&pool->retired);
  if (!block || awaited == EVERY_STREAM || usage_is_idle(&block->usage, NO_STREAM)) return block;
  if (awaited == NO_STREAM) return NULL;
  while (block && block->identity != awaited) block = TAILQ_NEXT(block, by_age);
  return block;
}

// Drops the lock around each block.
static Status return_retired(Pool *pool, uint64_t awaited) {
  Status status = STATUS_OK;
  for (Block *block; (block = next_to_return(pool, awaited));) {
    TAILQ_REMOVE(&pool->retired, block, by_age);
    pool->returning++;
    pthread_mutex_unlock(&pool->lock);
    // A device that fails a wait has stopped for good, so the block goes back either way.
    Status finished = usage_finish(&block->usage);
    if (finished) status = finished;
    relinquish(pool, block);
    pthread_mutex_lock(&pool->lock);
    log_action(pool, "return", block);
    pool->held_bytes -= block->bytes;
    free(block);
    if (--pool->returning == 0) pthread_cond_broadcast(&pool->returned);
  }
  return status;
}

static Status empty_cache(Pool *pool) {
  shrink_cache(pool, 0);
  Status status = return_retired(pool, EVERY_STREAM);
  while (pool->returning) pthread_cond_wait(&pool->returned, &pool->lock);
  return status;
}

// Drops the lock while the system works.
static Status allocate(Pool *pool, size_t bytes, Block **block) {
  size_t limit = pool->settings.limit_bytes;
  if (bytes > limit || pool->held_bytes > limit - bytes) return STATUS_OUT_OF_MEMORY;
  Block *made = calloc(1, sizeof *made);
  if (!made) return STATUS_OUT_OF_MEMORY;
  made->device = pool->device;
  made->bytes = bytes;
  pool->held_bytes += bytes;
  pthread_mutex_unlock(&pool->lock);
  Status status = obtain(pool, bytes, &made->memory);
  pthread_mutex_lock(&pool->lock);
  if (status) {
    pool->held_bytes -= bytes;
    free(made);
    return status;
  }
  *block = made;
  return STATUS_OK;
}

static Status exhausted(const Pool *pool, size_t bytes) {
  bool limited = pool->settings.limit_bytes < pool->device->memory_bytes;
  if (pool->allocator.allocate && !limited)
    return FAIL(STATUS_OUT_OF_MEMORY,
                "out of memory on %s: %zu bytes wanted, %zu in use, and the host's allocator has no more",
                pool->device->name, bytes, pool->stats.live_bytes);
  // Other processes, and the host, may hold the rest.
  char left[64] = "";
  size_t free_bytes;
  if (device_free_bytes(pool->device, &free_bytes))
    (void)snprintf(left, sizeof left, ", of which the driver has %zu free", free_bytes);
  return FAIL(STATUS_OUT_OF_MEMORY, "out of memory on %s: %zu bytes wanted, %zu in use, and %s %zu%s",
              pool->device->name, bytes, pool->stats.live_bytes,
              limited ? "the pool's limit_bytes is" : "the device has",
              limited ? pool->settings.limit_bytes : pool->device->memory_bytes, left);
}

static Status take_from_system(Pool *pool, uint64_t identity, size_t bytes, size_t rounded, Block **block) {
  if (bytes > pool->device->memory_bytes || bytes > pool->settings.limit_bytes) return exhausted(pool, bytes);
  if (pool->follows_demand) follow_demand(pool, rounded);
  // Waiting here keeps a producer that outruns the device from piling up retired blocks.
  TRY(return_retired(pool, identity));
  Status status = allocate(pool, rounded, block);
  for (int attempt = 0; status == STATUS_OUT_OF_MEMORY && attempt < EMPTYING_ATTEMPTS; attempt++) {
    TRY(empty_cache(pool));
    status = allocate(pool, rounded, block);
    // Rounding must not refuse what would fit.
    if (status == STATUS_OUT_OF_MEMORY && bytes < rounded) status = allocate(pool, bytes, block);
  }
  return status == STATUS_OUT_OF_MEMORY ? exhausted(pool, bytes) : status;
}

static void hand_out(Pool *pool, Block *block, uint64_t identity, bool hit) {
  block->identity = identity;
  PoolStats *stats = &pool->stats;
  stats->hits += hit;
  stats->misses += !hit;
  stats->live_blocks++;
  stats->live_bytes += block->bytes;
  if (stats->peak_bytes < stats->live_bytes) stats->peak_bytes = stats->live_bytes;
  log_action(pool, hit ? "reuse" : "allocate", block);
}

static Block *reuse(Pool *pool, uint64_t identity, size_t bytes) {
  Block *block = block_cache_find(&pool->cache, identity, bins_round(&pool->settings, bytes));
  if (!block) return NULL;
  block_cache_remove(&pool->cache, block);
  hand_out(pool, block, identity, true);
  return block;
}

static Status take(Pool *pool, uint64_t identity, size_t bytes, Block **block) {
  *block = reuse(pool, identity, bytes);
  if (*block) return STATUS_OK;
  size_t rounded = bins_round(&pool->settings, bytes);
  TRY(take_from_system(pool, identity, bytes, rounded ? rounded : bytes, block));
  assert(*block);
  hand_out(pool, *block, identity, false);
  return STATUS_OK;
}

// ---- Entry points ----

Status pool_take(Pool *pool, uint64_t identity, size_t bytes, Block **block) {
  TRY(device_refuse_fork());
  Budget *budget = pool->follows_demand ? thread_budget : NULL;
  // Not as rounded, which depends on settings that the budget's script does not choose.
  size_t charge = bytes > DEVICE_ALIGNMENT ? bytes : DEVICE_ALIGNMENT;
  if (budget) TRY(budget_charge(budget, charge));
  pthread_mutex_lock(&pool->lock);
  Status status = take(pool, identity, bytes ? bytes : 1, block);
  pthread_mutex_unlock(&pool->lock);
  if (!budget) return status;
  if (status) {
    budget_refund(budget, charge);
    return status;
  }
  (*block)->budget = budget;
  (*block)->charged_bytes = charge;
  return STATUS_OK;
}

Block *pool_reuse(Pool *pool, uint64_t identity, size_t bytes) {
  pthread_mutex_lock(&pool->lock);
  Block *block = reuse(pool, identity, bytes);
  pthread_mutex_unlock(&pool->lock);
  return block;
}

void pool_give(Pool *pool, Block *block) {
  if (device_forked()) return;
  if (block->budget) budget_refund(block->budget, block->charged_bytes);
  block->budget = NULL;
  pthread_mutex_lock(&pool->lock);
  assert(block->device == pool->device && pool->stats.live_blocks > 0 && pool->stats.live_bytes >= block->bytes);
  log_action(pool, "free", block);
  pool->stats.live_blocks--;
  pool->stats.live_bytes -= block->bytes;
  if (fits_cache(pool, block) &&
      pool->stats.live_bytes + pool->cache.bytes + block->bytes <= pool->settings.limit_bytes)
    block_cache_add(&pool->cache, block);
  else
    TAILQ_INSERT_TAIL(&pool->retired, block, by_age);
  shrink_cache(pool, cache_room(pool));
  (void)return_retired(pool, NO_STREAM);
  pthread_mutex_unlock(&pool->lock);
}

bool pool_borrow_room(Pool *pool, size_t bytes) {
  pthread_mutex_lock(&pool->lock);
  bool fits = bytes <= cache_room(pool);
  if (fits) pool->lent_bytes += bytes;
  shrink_cache(pool, cache_room(pool));
  (void)return_retired(pool, NO_STREAM);
  pthread_mutex_unlock(&pool->lock);
  return fits;
}

void pool_return_room(Pool *pool, size_t bytes) {
  pthread_mutex_lock(&pool->lock);
  assert(bytes <= pool->lent_bytes);
  pool->lent_bytes -= bytes;
  pthread_mutex_unlock(&pool->lock);
}

static Occupancy occupancy_of(Pool *pool) {
  pthread_mutex_lock(&pool->lock);
  size_t limit = pool->settings.limit_bytes, live = pool->stats.live_bytes;
  pthread_mutex_unlock(&pool->lock);
  if (limit > pool->device->memory_bytes) limit = pool->device->memory_bytes;
  return (Occupancy){live, limit > live ? limit - live : 0};
}

size_t pool_room(Pool *pool) {
  size_t room = occupancy_of(pool).room, allowed = budget_room(thread_budget);
  return room < allowed ? room : allowed;
}

Occupancy pools_occupancy(void) {
  Occupancy all = {0, SIZE_MAX};
  for (Pool *pool = pools; pool < pools + MAX_DEVICES; pool++) {
    if (!pool->device || device_forked()) continue;
    Occupancy one = occupancy_of(pool);
    all.bytes += one.bytes;
    if (one.room < all.room) all.room = one.room;
  }
  return all;
}

Status pool_set_allocator(Pool *pool, Allocator allocator) {
  TRY(device_refuse_fork());
  pthread_mutex_lock(&pool->lock);
  Status status = empty_cache(pool);
  if (!status && pool->held_bytes)
    status = FAIL(STATUS_INVALID, "the allocator cannot change while arrays have %zu bytes on %s; free or collect them",
                  pool->held_bytes, pool->device->name);
  if (!status) pool->allocator = allocator;
  pthread_mutex_unlock(&pool->lock);
  return status;
}

PoolStats pool_stats(Pool *pool) {
  if (device_forked()) return (PoolStats){0};
  pthread_mutex_lock(&pool->lock);
  assert(pool_is_valid(pool));
  PoolStats stats = pool->stats;
  stats.cached_bytes = pool->cache.bytes;
  stats.cached_blocks = pool->cache.blocks;
  pthread_mutex_unlock(&pool->lock);
  return stats;
}

PoolSettings pool_settings(Pool *pool) {
  if (device_forked()) return pool->settings;
  pthread_mutex_lock(&pool->lock);
  PoolSettings settings = pool->settings;
  pthread_mutex_unlock(&pool->lock);
  return settings;
}

Status pool_configure(Pool *pool, const PoolSettings *settings) {
  TRY(device_refuse_fork());
  TRY(bins_check(settings));
  pthread_mutex_lock(&pool->lock);
  pool->settings = *settings;
  for (Block *block = TAILQ_FIRST(&pool->cache.by_age), *next; block; block = next) {
    next = TAILQ_NEXT(block, by_age);
    if (!fits_cache(pool, block)) evict(pool, block);
  }
  size_t live = pool->stats.live_bytes;
  shrink_cache(pool, settings->limit_bytes > live ? settings->limit_bytes - live : 0);
  shrink_cache(pool, cache_room(pool));
  Status status = return_retired(pool, NO_STREAM);
  assert(pool_is_valid(pool));
  pthread_mutex_unlock(&pool->lock);
  return status;
}

Status pool_trim(Pool *pool) {
  TRY(device_refuse_fork());
  pthread_mutex_lock(&pool->lock);
  Status status = empty_cache(pool);
  pool->stats.peak_bytes = pool->stats.live_bytes;
  pool->regained_bytes = 0;
  memset(pool->ghosts, 0, sizeof pool->ghosts);
  assert(pool_is_valid(pool));
  pthread_mutex_unlock(&pool->lock);
  return status;
}
