// Finds or claims the slot of each key. A slot changes only once, from free to its key, so a stale copy in L1 or in
// shared memory can at worst lack a key, which the atomic that would claim its slot then finds.
#include "search_arguments.h"
#include "words.cuh"

// Three blocks leave a thread just the registers that it needs, but are more threads than Turing holds.
#if __CUDA_ARCH__ >= 800
#define BLOCKS 3
#else
#define BLOCKS 2
#endif

enum { TILE = THREADS * ITEMS, WAYS = 16 / sizeof(Key), FIRST_BUCKET = FIRST_SLOT / WAYS };

// The slots that one load reads. They fill in order.
typedef struct __align__(16) {
  Key keys[WAYS];
}
Bucket;

// A thread's keys, which are THREADS apart.
typedef struct {
  Key keys[ITEMS];
  u32 places[ITEMS]; // the slot; or, if the key is pending, the bucket to go on from, which may be one past the last
  u32 pending;       // a bit for each
} Items;

enum { MET_ZERO = 1, FAILED = 2, CLAIM = 4 }; // a thread's progress: two flags, and its number of claims

// The folds keep patterns, such as equal low bits, from surviving the products.
DEVICE u32 hash_of(u64 key, u64 multiplier) {
  key = (key ^ key >> 32) * multiplier;
  return (u32)(key ^ key >> 32) * 0x9E3779B1U;
}

DEVICE u32 home_of(const HashLaunch *launch, u32 hash) {
  return FIRST_BUCKET + (u32)((u64)hash * (launch->extent / WAYS - FIRST_BUCKET) >> 32);
}

DEVICE Bucket read_bucket(const void *table, u32 number) {
  uint4 piece = ((const uint4 *)table)[number];
  Bucket bucket;
  memcpy(&bucket, &piece, sizeof bucket);
  return bucket;
}

DEVICE u32 probe(const HashLaunch *launch, Key key, u32 number, u32 *progress) {
  if (!key) {
    *progress |= MET_ZERO;
    return SLOT_OF_ZERO;
  }
  ROLLED
  for (int left = FARTHEST_PROBE / WAYS; left > 0; left--, number++) {
    if (number == launch->extent / WAYS) number = FIRST_BUCKET;
    Bucket bucket = read_bucket(launch->table, number);
    UNROLL
    for (int way = 0; way < WAYS; way++) {
      u32 slot = number * WAYS + way;
      Key held = bucket.keys[way];
      if (!held) {
        if (!launch->inserts) return SLOT_OF_NONE;
        held = atomicCAS((Key *)launch->table + slot, (Key)0, key);
        if (!held) *progress += CLAIM;
      }
      if (!held || held == key) return slot;
    }
  }
  if (launch->inserts) *progress |= FAILED;
  return SLOT_OF_NONE;
}

// Most keys are in their home bucket. All loads are under way before any is waited for.
DEVICE void look_at_home(const HashLaunch *launch, const void *table, Items *items) {
  Bucket buckets[ITEMS];
  UNROLL
  for (int i = 0; i < ITEMS; i++) {
    items->places[i] = home_of(launch, items->places[i]);
    buckets[i] = read_bucket(table, items->places[i]);
  }
  bool is_home[ITEMS], are_home = true;
  UNROLL
  for (int i = 0; i < ITEMS; i++) {
    u32 first = items->places[i] * WAYS;
    is_home[i] = buckets[i].keys[0] == items->keys[i];
    items->places[i] = first;
    UNROLL
    for (int way = 1; way < WAYS; way++) {
      is_home[i] |= buckets[i].keys[way] == items->keys[i];
      if (buckets[i].keys[way] == items->keys[i]) items->places[i] = first + way;
    }
    is_home[i] &= items->keys[i] != 0;
    are_home &= is_home[i];
  }
  if (are_home) return;
  UNROLL
  for (int i = 0; i < ITEMS; i++) {
    bool is_full = buckets[i].keys[WAYS - 1], is_pending = !is_home[i] & (is_full | launch->inserts | !items->keys[i]);
    if (!is_home[i]) items->places[i] = is_pending ? items->places[i] / WAYS + is_full : SLOT_OF_NONE;
    items->pending |= (u32)is_pending << i;
  }
}

DEVICE void sift(const HashLaunch *launch, Items *items) {
  UNROLL
  for (int i = 0; i < ITEMS; i++) {
    items->pending |= (u32) !(items->places[i] >> (32 - launch->sieve_bits)) << i;
    items->places[i] = home_of(launch, items->places[i] << launch->sieve_bits);
  }
}

// Each lane takes its own next key, so a warp goes round only as often as one lane has keys left.
DEVICE void probe_pending(const HashLaunch *launch, Items *items, u32 *progress) {
  for (u32 left = items->pending; left && !(*progress & FAILED); left &= left - 1) {
    u32 bit = left & (0 - left), place = 0;
    Key key = 0;
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
      key = bit >> i & 1 ? items->keys[i] : key;
      place = bit >> i & 1 ? items->places[i] : place;
    }
    place = probe(launch, key, place, progress);
    UNROLL
    for (int i = 0; i < ITEMS; i++) items->places[i] = bit >> i & 1 ? place : items->places[i];
  }
}

// `left` keys remain from the thread's first on. It takes that one again in place of any that are lacking.
DEVICE void take_tile(const HashLaunch *launch, i64 first, int left, u32 *progress) {
  Items items;
  items.pending = 0;
  UNROLL
  for (int i = 0; i < ITEMS; i++)
    items.keys[i] = __ldcs((const Key *)launch->keys + first + (i * THREADS < left ? i * THREADS : 0));
  UNROLL
  for (int i = 0; i < ITEMS; i++) items.places[i] = hash_of(items.keys[i], launch->multiplier);
  if (launch->sieve_bits)
    sift(launch, &items);
  else if (launch->is_copied)
    look_at_home(launch, shared_memory(), &items);
  else
    look_at_home(launch, launch->table, &items);
  probe_pending(launch, &items, progress);
  if (launch->slot_size == 2) {
    UNROLL
    for (int i = 0; i < ITEMS; i++)
      if (i * THREADS < left) __stcs((u16 *)launch->slots + first + i * THREADS, (u16)items.places[i]);
  } else if (launch->slot_size == 4) {
    UNROLL
    for (int i = 0; i < ITEMS; i++)
      if (i * THREADS < left) __stcs((u32 *)launch->slots + first + i * THREADS, items.places[i]);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) run(const HashLaunch launch) {
  if (__syncthreads_or(launch.inserts && threadIdx.x == 0 && *(volatile Key *)launch.count > launch.most)) return;
  for (u32 k = threadIdx.x; launch.is_copied && k < launch.extent / WAYS; k += THREADS)
    ((uint4 *)shared_memory())[k] = ((const uint4 *)launch.table)[k];
  __syncthreads();
  u32 progress = 0;
  i64 first = (i64)blockIdx.x * launch.share + threadIdx.x;
  int left = min(nearby(launch.length - first), (int)(launch.share - threadIdx.x));
  ROLLED
  for (; left > TILE - THREADS && !(progress & FAILED); left -= TILE, first += TILE)
    take_tile(&launch, first, TILE, &progress);
  if (left > 0 && !(progress & FAILED)) take_tile(&launch, first, left, &progress);
  if (progress >= CLAIM) atomicAdd((Key *)launch.count, (Key)(progress / CLAIM));
  if (progress & FAILED) atomicOr((Key *)launch.count, ~(~(Key)0 >> 1));
  if (progress & MET_ZERO && launch.inserts) *(Key *)launch.has_zero = 1;
}
