// Threads take stripes of keys through one table. A slot changes only once, from free to its key.
#include <stdatomic.h>
#include <stdlib.h>

#include "base/integers.h"
#include "cpu/backend.h"
#include "cpu/job.h"

enum {
  STRIPE_LENGTH = 1 << 15,
  BATCH = 32, // keys whose slots are prefetched together
};

typedef struct {
  const char *keys;
  char *table, *slots;
  int64_t length;
  uint64_t extent, most, multiplier;
  int key_size, slot_size, sieve_bits, workers;
  bool inserts;
} Job;

typedef struct {
  Job job;
  _Atomic int64_t next;
} SharedJob;

typedef struct {
  uint32_t claims;
  bool met_zero, failed;
} Progress;

// For functions that are compiled anew for each size of key.
#define SIZED static inline __attribute__((always_inline))
#define SLOT(job, bits, slot) ((_Atomic uint##bits##_t *)(job)->table + (slot))

// The folds keep patterns, such as equal low bits, from surviving the products.
static inline uint32_t hash_of(uint64_t key, uint64_t multiplier) {
  key = (key ^ key >> 32) * multiplier;
  return (uint32_t)(key ^ key >> 32) * 0x9E3779B1U;
}

SIZED uint64_t read_slot(const Job *job, uint64_t slot, int size) {
  return size == 8 ? atomic_load_explicit(SLOT(job, 64, slot), memory_order_relaxed)
                   : atomic_load_explicit(SLOT(job, 32, slot), memory_order_relaxed);
}

// Gives what the slot held.
SIZED uint64_t claim_slot(const Job *job, uint64_t slot, uint64_t key, int size) {
  uint64_t wide = 0;
  uint32_t narrow = 0;
  if (size == 8)
    atomic_compare_exchange_strong(SLOT(job, 64, slot), &wide, key);
  else
    atomic_compare_exchange_strong(SLOT(job, 32, slot), &narrow, (uint32_t)key);
  return wide | narrow;
}

SIZED uint64_t probe(const Job *job, uint64_t key, uint64_t slot, Progress *progress, int size) {
  if (!key) {
    progress->met_zero = true;
    return SLOT_OF_ZERO;
  }
  for (int left = FARTHEST_PROBE; left > 0; left--) {
    uint64_t held = read_slot(job, slot, size);
    if (held == key) return slot;
    if (!held) {
      if (!job->inserts) return SLOT_OF_NONE;
      held = claim_slot(job, slot, key, size);
      progress->claims += !held;
      if (!held || held == key) return slot;
    }
    if (++slot == job->extent) slot = FIRST_SLOT;
  }
  progress->failed = job->inserts;
  return SLOT_OF_NONE;
}

SIZED void take_batch(const Job *job, int64_t first, int count, Progress *progress, int size) {
  uint64_t keys[BATCH], homes[BATCH];
  int taken = 0;
  for (int64_t i = first; i < first + count; i++) {
    uint64_t key = size == 8 ? ((const uint64_t *)job->keys)[i] : ((const uint32_t *)job->keys)[i];
    uint64_t hash = (uint64_t)hash_of(key, job->multiplier) << job->sieve_bits;
    if (hash >> 32) continue;
    keys[taken] = key;
    homes[taken] = FIRST_SLOT + (hash * (job->extent - FIRST_SLOT) >> 32);
    __builtin_prefetch(job->table + homes[taken++] * (size_t)size);
  }
  for (int i = 0; i < taken; i++) {
    uint64_t slot = probe(job, keys[i], homes[i], progress, size);
    if (job->slot_size == 2) ((uint16_t *)job->slots)[first + i] = (uint16_t)slot;
    if (job->slot_size == 4) ((uint32_t *)job->slots)[first + i] = (uint32_t)slot;
  }
}

SIZED void take_stripes(SharedJob *shared, int size) {
  // A copy stays in registers, whatever is stored through its pointers.
  const Job own = shared->job, *job = &own;
  for (int64_t first; (first = atomic_fetch_add(&shared->next, STRIPE_LENGTH)) < job->length;) {
    if (job->inserts && read_slot(job, SLOT_COUNT, size) > job->most) return;
    int64_t end = lesser(first + STRIPE_LENGTH, job->length);
    Progress progress = {0};
    for (; first < end && !progress.failed; first += BATCH)
      take_batch(job, first, (int)lesser(end - first, BATCH), &progress, size);
    if (!job->inserts) continue;
    if (progress.met_zero) claim_slot(job, SLOT_HAS_ZERO, 1, size);
    if (size == 8) {
      *SLOT(job, 64, SLOT_COUNT) += progress.claims;
      *SLOT(job, 64, SLOT_COUNT) |= (uint64_t)progress.failed << 63;
    } else {
      *SLOT(job, 32, SLOT_COUNT) += progress.claims;
      *SLOT(job, 32, SLOT_COUNT) |= (uint32_t)progress.failed << 31;
    }
  }
}

static void work(void *data, int worker) {
  (void)worker;
  SharedJob *shared = data;
  if (shared->job.key_size == 8)
    take_stripes(shared, 8);
  else
    take_stripes(shared, 4);
}

static void run(void *data) { cpu_share(((SharedJob *)data)->job.workers, work, data); }

Status cpu_hash(Stream *stream, const HashSweep *sweep) {
  SharedJob *shared = malloc(sizeof *shared);
  if (!shared) return FAIL_HOST_MEMORY();
  int64_t stripes = count_pieces(sweep->keys.end, STRIPE_LENGTH);
  *shared = (SharedJob){.job = {.keys = region_address(&sweep->keys, 0),
                                .table = region_address(&sweep->table, 0),
                                .slots = sweep->slots.buffer ? region_address(&sweep->slots, 0) : NULL,
                                .length = sweep->keys.end,
                                .extent = (uint64_t)sweep->table.end,
                                .most = (uint64_t)sweep->most,
                                .multiplier = sweep->multiplier,
                                .key_size = dtype_size(sweep->keys.type),
                                .slot_size = sweep->slots.buffer ? dtype_size(sweep->slots.type) : 0,
                                .sieve_bits = sweep->sieve_bits,
                                .workers = (int)lesser(stripes, stream_device(stream)->processors),
                                .inserts = sweep->inserts}};
  return cpu_submit(stream, (CpuJob){run, free, shared, sizeof *shared, stripes <= 1});
}
