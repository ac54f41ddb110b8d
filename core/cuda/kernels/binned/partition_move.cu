// Third: a block groups a tile by bin in shared memory, and writes each group where that bin goes on. It takes the
// tiles of a stripe that has been counted, or else (LOOKS_BACK) one tile, whose places the tiles before it tell. A warp
// has ITEMS consecutive rows of 32 elements.
#include "partition.cuh"

// A thread keeps the books of that many consecutive bins, if any are left for it.
enum { OWN_BINS = (BINS - 1) / THREADS + 1 };
#define FOR_OWN_BINS(k, bin)                                         \
  UNROLL                                                             \
  for (int k = 0, bin = THREAD * OWN_BINS; k < OWN_BINS; k++, bin++) \
    if (THREADS <= BINS || bin < BINS)

#if ONE_TILE
typedef u32 Offset;
#else
typedef u64 Offset;
#endif

// Whether a block has a second tile, which leaves it fewer registers.
enum { LOOPS = !ONE_TILE && !LOOKS_BACK };

// Payloads that are loaded early hide their latency, if there are registers for them.
enum { EARLY_PAYLOADS = !LOOPS && BLOCKS * TILE * (sizeof(Key) + sizeof(Payload)) <= 128 << 10 };

// Two words take one access to shared memory, and so meet fewer conflicts.
enum { PAIRED = !LOOPS && HAS_PAYLOADS && sizeof(Key) == 4 && sizeof(Payload) == 4 };

typedef struct {
  Key keys[TILE];
  Payload payloads[HAS_PAYLOADS ? TILE : 1];
} Apart;

// The host adds up the same sizes, with wide offsets.
typedef struct {
  Offset displacements[BINS]; // from a slot of the tile to its place in the result
  u32 warp_sums[32];
  u16 cursors[WARPS][BINS];
  union {
    Apart apart;
    uint2 pairs[PAIRED ? TILE : 1];
  };
} Shared;

DEVICE Key get_element(const Shared *shared, int slot, Payload *payload) {
  if (PAIRED) {
    uint2 pair = shared->pairs[slot];
    *payload = (Payload)pair.y;
    return (Key)pair.x;
  }
  *payload = HAS_PAYLOADS ? shared->apart.payloads[slot] : 0;
  return shared->apart.keys[slot];
}

DEVICE u32 lanes_with_bin(int bin) {
  u32 lanes = lanes_that_agree(bin & 1);
  UNROLL
  for (int bit = 1; bit + 1 < BIN_BITS; bit += 2) {
    u32 low = lanes_that_agree(bin & 1 << bit), high = lanes_that_agree(bin & 2 << bit);
    lanes = common_bits(lanes, low, high);
  }
  return BIN_BITS % 2 ? lanes : lanes & lanes_that_agree(bin & BINS / 2);
}

// How many of the warp's earlier elements share the bin. `cursors` counts them.
DEVICE int rank_in_warp(u16 *cursors, int bin) {
  u32 peers = lanes_with_bin(bin);
  int rank = cursors[bin] + __popc(peers & ((1U << LANE) - 1));
  __syncwarp();
  if (peers >> LANE == 1) cursors[bin] = (u16)(rank + 1);
  __syncwarp();
  return rank;
}

// ---- Looking back. A tile reports its own count for each bin, and later where the bin goes on after it. It waits only
// for tiles with earlier tickets, which are sure to be running. The first tile of a row goes by the complement of its
// number. ----

enum { STATUS_SHIFT = 8 * sizeof(Offset) - 2 };

DEVICE u32 row_of_tile(const PartitionLaunch *launch, u32 tile) {
  return launch->width < launch->length ? tile / launch->row_tiles : 0;
}

DEVICE volatile Offset *report_of(const PartitionLaunch *launch, int tile, int bin) {
  return (volatile Offset *)launch->reports + ((i64)tile + LOOK_BACK_TILES) * BINS + bin;
}

DEVICE void report(const PartitionLaunch *launch, int tile, int bin, u32 status, Offset count) {
  *report_of(launch, tile, bin) = (Offset)status << STATUS_SHIFT | count;
}

// Tiles start more often than a read takes, so several are read at once. The first of a row makes only its
// inclusive report.
DEVICE Offset look_back(const PartitionLaunch *launch, int tile, int bin) {
  if (tile < 0) return (Offset)launch->tallies[(i64)row_of_tile(launch, ~tile) * BINS + bin];
  for (Offset place = 0;; __nanosleep(0)) {
    Offset reports[LOOK_BACK_TILES];
    UNROLL
    for (int k = 0; k < LOOK_BACK_TILES; k++) reports[k] = report_of(launch, tile, bin)[-(k + 1) * BINS];
    UNROLL
    for (int k = 0; k < LOOK_BACK_TILES; k++) {
      u32 status = (u32)(reports[k] >> STATUS_SHIFT);
      Offset further = place + (reports[k] << 2 >> 2);
      if (status == launch->inclusive) return further;
      if (status != REPORT_OF_TILE) break;
      place = further;
      tile--;
    }
  }
}

DEVICE void find_places(const PartitionLaunch *launch, Shared *shared, int tile, const Offset *members) {
  FOR_OWN_BINS(k, bin) {
    Offset place = look_back(launch, tile, bin);
    report(launch, tile < 0 ? ~tile : tile, bin, launch->inclusive, place + members[k]);
    shared->displacements[bin] += place;
  }
}

// ---- A tile ----

// Turns each warp's counts into slots of the tile, and moves `places` past the tile. They start at 0 if it looks back.
DEVICE void assign_slots(const PartitionLaunch *launch, Shared *shared, int tile, Offset *places) {
  u32 members = 0;
  FOR_OWN_BINS(k, bin) {
    u32 earlier = members;
    UNROLL
    for (int warp = 0; warp < WARPS; warp++) members += shared->cursors[warp][bin];
    if (LOOKS_BACK && tile >= 0) report(launch, tile, bin, REPORT_OF_TILE, members - earlier);
  }
  u32 slot = sum_before(members, shared->warp_sums, BINS);
  FOR_OWN_BINS(k, bin) {
    Offset displacement = shared->displacements[bin] = places[k] - slot;
    UNROLL
    for (int warp = 0; warp < WARPS; warp++) {
      u32 count = shared->cursors[warp][bin];
      shared->cursors[warp][bin] = (u16)slot;
      slot += count;
    }
    places[k] = displacement + slot;
  }
}

DEVICE void load_places(const PartitionLaunch *launch, Offset *places) {
  FOR_OWN_BINS(k, bin) places[k] = (Offset)(starts_of(launch)[bin] + row_of(launch, bin)[blockIdx.x]);
}

// A whole tile takes a path of its own, with no test for each element.
#define FOR_ITEMS(i, is_whole, is_real, if_real, otherwise) \
  if (is_whole) {                                           \
    UNROLL                                                  \
    for (int i = 0; i < ITEMS; i++) if_real;                \
  } else {                                                  \
    UNROLL                                                  \
    for (int i = 0; i < ITEMS; i++)                         \
      if (is_real)                                          \
        if_real;                                            \
      else                                                  \
        otherwise;                                          \
  }

// Where a thread's elements start in its tile.
#define MINE (WARP * ITEMS * 32 + LANE)

// A short tile is padded with the greatest key, which ends up in the last slots.
DEVICE void load_keys(const PartitionLaunch *launch, Key *keys, i64 first, int count) {
  const Key *from = (const Key *)launch->keys + first + MINE;
  int base = LOOKS_BACK ? 0 : launch->base;
  FOR_ITEMS(i, count == TILE, MINE + i * 32 < count, keys[i] = (Key)(from[i * 32] - base), keys[i] = (Key)~0ULL)
}

DEVICE void load_payloads(const PartitionLaunch *launch, Payload *payloads, i64 first, int count) {
  if (HAS_PAYLOADS && launch->payloads) {
    const Payload *from = (const Payload *)launch->payloads + first + MINE;
    FOR_ITEMS(i, count == TILE, MINE + i * 32 < count, payloads[i] = from[i * 32], payloads[i] = 0)
  } else {
    UNROLL
    for (int i = 0; i < ITEMS; i++) payloads[i] = (Payload)first + MINE + i * 32;
  }
}

DEVICE void prefetch_keys(const PartitionLaunch *launch, i64 first, i64 end) {
  if (first + TILE <= end) prefetch(launch->keys, first, TILE, sizeof(Key));
}

DEVICE void write_slot(const PartitionLaunch *launch, const Shared *shared, int slot, bool decodes) {
  Payload payload;
  Key key = get_element(shared, slot, &payload);
  Offset place = shared->displacements[bin_of(key, launch->shift)] + slot;
  if (!LOOKS_BACK || !HAS_PAYLOADS || decodes || launch->moved_keys)
    ((MovedKey *)launch->moved_keys)[place] = (MovedKey)(decodes ? plain_bits(key, &launch->order) : key);
  if (HAS_PAYLOADS) ((Payload *)launch->moved_payloads)[place] = payload;
}

DEVICE void write_tile(const PartitionLaunch *launch, const Shared *shared, int count) {
  bool decodes = LOOKS_BACK && launch->decodes;
  if (count < TILE) {
    ROLLED
    for (int slot = THREAD; slot < count; slot += THREADS) write_slot(launch, shared, slot, decodes);
  } else if (decodes) {
    UNROLL
    for (int i = 0; i < ITEMS; i++) write_slot(launch, shared, i * THREADS + THREAD, true);
  } else {
    UNROLL
    for (int i = 0; i < ITEMS; i++) write_slot(launch, shared, i * THREADS + THREAD, false);
  }
}

DEVICE void write_places(const PartitionLaunch *launch, const Shared *shared, const Key *keys, const u32 *slots,
                         i64 first, int count) {
  char *to = (char *)launch->moved_payloads + (first + MINE) * PLACE_SIZE;
  UNROLL
  for (int i = 0; i < ITEMS; i++) {
    Offset place = shared->displacements[bin_of(keys[i], launch->shift)] + (u16)get_bits(slots, i, 2);
    if (MINE + i * 32 < count) write_element(to + i * 32 * PLACE_SIZE, PLACE_SIZE, place);
  }
}

DEVICE void move_tile(const PartitionLaunch *launch, Shared *shared, Offset *places, int tile, i64 first, i64 end) {
  int count = (int)min(end - first, (i64)TILE);
  Key keys[ITEMS];
  load_keys(launch, keys, first, count);
  if (HAS_PAYLOADS && launch->payloads) prefetch(launch->payloads, first, count, sizeof(Payload));
  if (LOOPS || LOOKS_BACK)
    prefetch_keys(launch, first + (LOOPS ? 1 : (i64)launch->ahead) * TILE, LOOPS ? end : launch->length);
  if (ONE_TILE && !LOOKS_BACK) load_places(launch, places);
  if (LOOKS_BACK && launch->encodes) {
    FOR_ITEMS(i, count == TILE, MINE + i * 32 < count, keys[i] = ordered_bits(keys[i], &launch->order), (void)0)
  }

  u16 *cursors = shared->cursors[WARP];
  UNROLL
  for (int row = 0; row < BINS / 32; row++) cursors[row * 32 + LANE] = 0;
  __syncwarp();
  u32 ranks[ITEMS / 2] = {0}; // of 16 bits, to spare registers
  UNROLL
  for (int i = 0; i < ITEMS; i++) put_bits(ranks, i, 2, rank_in_warp(cursors, bin_of(keys[i], launch->shift)));
  Payload payloads[ITEMS] = {0};
  if (EARLY_PAYLOADS) load_payloads(launch, payloads, first, count);
  __syncthreads();
  assign_slots(launch, shared, tile, places);
  __syncthreads();

  // The reads come before any write, which each would otherwise wait for.
  UNROLL
  for (int i = 0; i < ITEMS; i++) ranks[i / 2] += (u32)cursors[bin_of(keys[i], launch->shift)] << 16 * (i % 2);
  UNROLL
  for (int i = 0; i < ITEMS; i++)
    if (!PAIRED) shared->apart.keys[(u16)get_bits(ranks, i, 2)] = keys[i];
  if (!EARLY_PAYLOADS) load_payloads(launch, payloads, first, count);
  UNROLL
  for (int i = 0; i < ITEMS; i++) {
    int slot = (u16)get_bits(ranks, i, 2);
    if (PAIRED) shared->pairs[slot] = make_uint2((u32)keys[i], (u32)payloads[i]);
    if (!PAIRED && HAS_PAYLOADS) shared->apart.payloads[slot] = payloads[i];
  }
  if (LOOKS_BACK) find_places(launch, shared, tile, places);
  __syncthreads();
  if (PLACE_SIZE) write_places(launch, shared, keys, ranks, first, count);
  if (!PLACE_SIZE || launch->moved_keys) write_tile(launch, shared, count);
}

DEVICE int draw_ticket(const PartitionLaunch *launch, Shared *shared) {
  if (THREAD == 0) shared->warp_sums[0] = atomicInc(launch->ticket, gridDim.x - 1);
  __syncthreads();
  return (int)shared->warp_sums[0];
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) run(const PartitionLaunch launch) {
  Shared *shared = (Shared *)shared_memory();
  Offset places[OWN_BINS] = {0};
  if (LOOPS) load_places(&launch, places);
  int tile = LOOKS_BACK ? draw_ticket(&launch, shared) : 0;
  i64 first = stripe_first(&launch), end = stripe_end(&launch);
  if (LOOKS_BACK) {
    u32 row = row_of_tile(&launch, tile), earlier = tile - row * launch.row_tiles;
    first = row * launch.width + (i64)earlier * TILE;
    end = min((row + 1) * launch.width, launch.length);
    if (!earlier) tile = ~tile;
  }
  ROLLED
  do move_tile(&launch, shared, places, tile, first, end);
  while (LOOPS && (first += TILE) < end);
}
