// How a tile learns what precedes it. Every tile publishes its total, every 32nd the total of its group, and so on up.
// A prefix is then one warp-wide read for each level, combined in a fixed order, so that floats repeat bit for bit.
// A tile waits only for tiles with earlier tickets, which are sure to be running.
#pragma once

#include "state.cuh"

enum { MAX_LEVELS = 7 };

// Levels get halving shares of twice the room that the tiles need.
DEVICE u64 *tree_node(const Launch *launch, int level, u32 node) {
  u64 room = 2 * launch->tiles;
  return launch->tree + (room - (room >> level) + node) * STATE_WORDS;
}

DEVICE void publish(const Launch *launch, int level, u32 node, State state) {
  StateWords out = {state};
  publish_words(tree_node(launch, level, node), out.words, STATE_WORDS, launch->epoch);
}

// A lane's node at its warp's level, as it was a while before it is needed. Where combining is slow
// (PREFETCHES_SIBLINGS), that hides the time that the read takes.
typedef struct {
  u64 words[STATE_WORDS];
} Prefetched;

DEVICE Prefetched prefetch_siblings(const Launch *launch, u32 tile) {
  Prefetched prefetched = {};
  u32 node = WARP < MAX_LEVELS ? tile >> 5 * WARP : 0;
  const u64 *from = tree_node(launch, WARP, node / 32 * 32 + LANE);
  UNROLL
  for (int k = 0; k < STATE_WORDS; k++)
    if (LANE < node % 32) prefetched.words[k] = load_relaxed(from + k);
  return prefetched;
}

// The whole warp gets the total of the first `count` nodes in the group of `node`.
DEVICE State await_siblings(const Arguments *arguments, int level, u32 node, int count, Prefetched prefetched) {
  const Launch *launch = &arguments->launch;
  StateWords in = {};
  bool seen = PREFETCHES_SIBLINGS && level == WARP;
  UNROLL
  for (int k = 0; k < STATE_WORDS; k++) {
    in.words[k] = (u32)prefetched.words[k];
    seen &= prefetched.words[k] >> 32 == launch->epoch;
  }
  if (LANE < count && !seen)
    await_words(in.words, tree_node(launch, level, node / 32 * 32 + LANE), STATE_WORDS, launch->epoch);
  __syncwarp();
  return state_of_lane(scan_lanes(arguments, in.state, count, 32), count - 1);
}

// Given the state of each thread's elements, returns that of the tile's before them, which thread 0 has none of.
DEVICE State publish_tile(const Arguments *arguments, u32 tile, State mine) {
  __shared__ State of_warps[WARPS];
  State lanes = scan_lanes(arguments, mine, 32, 32);
  if (LANE == 31) of_warps[WARP] = lanes;
  __syncthreads();
  State warps = scan_lanes(arguments, of_warps[LANE % WARPS], WARPS, WARPS);
  if (threadIdx.x == WARPS - 1) publish(&arguments->launch, 0, tile, warps);
  State earlier_warps = state_of_lane(warps, WARP - 1), earlier_lanes = state_of_lane(lanes, LANE - 1);
  return LANE == 0 ? earlier_warps : join(arguments, WARP > 0, earlier_warps, earlier_lanes);
}

// Publishes the groups that end with the tile. This must not wait for earlier groups, or they would form a chain.
DEVICE void publish_groups(const Arguments *arguments, u32 tile) {
  if (WARP != WARPS - 1) return;
  ROLLED
  for (int level = 0; tile % 32 == 31; level++, tile /= 32) {
    const Prefetched none = {};
    State group = await_siblings(arguments, level, tile, 32, none);
    if (LANE == 0) publish(&arguments->launch, level + 1, tile / 32, group);
  }
}

// Extends a thread's state from publish_tile() to all that precedes it; nothing precedes the very first thread.
DEVICE State look_back(const Arguments *arguments, u32 tile, State before, Prefetched prefetched) {
  __shared__ State of_levels[MAX_LEVELS];
  ROLLED
  for (int level = WARP; level < MAX_LEVELS && tile >> 5 * level; level += WARPS) {
    u32 node = tile >> 5 * level;
    State siblings = await_siblings(arguments, level, node, node % 32, prefetched);
    if (LANE == 0) of_levels[level] = siblings;
  }
  __syncthreads();
  bool present = threadIdx.x > 0;
#if HAS_FACTOR
  // From the left, so that a recurrence need not multiply the factors at all.
  if (tile == 0) return before;
  int top = (31 - __clz(tile)) / 5;
  State prefix = of_levels[top];
  ROLLED
  for (int level = top - 1; level >= 0; level--)
    if ((tile >> 5 * level) % 32) prefix = join(arguments, true, prefix, of_levels[level]);
  return present ? join(arguments, true, prefix, before) : prefix;
#else
  ROLLED
  for (int level = 0; tile; level++, tile /= 32) {
    if (tile % 32 == 0) continue;
    before = present ? join(arguments, true, of_levels[level], before) : of_levels[level];
    present = true;
  }
  return before;
#endif
}

// ---- The kernel of a pass that looks back ----
// The includer defines, for a whole tile:
//   load_tile()    puts it in staging, and returns the state of the thread's elements;
//   finish_tile()  takes it from there, given that state and that of all before them.

#define NO_TILE 0xFFFFFFFFU

// A tile on its way through the block.
typedef struct {
  u32 tile;
  State mine, before; // the thread's elements, and the tile's that precede them
} Started;

// A block that takes many tiles draws one ticket too many. The last to be drawn puts the counter back to zero.
DEVICE u32 draw_ticket(const Launch *launch) {
  u32 ticket = atomicInc(&launch->control->ticket, launch->tiles - 1 + (STAGES > 1 ? gridDim.x : 0));
  return STAGES == 1 || ticket < launch->tiles ? ticket : NO_TILE;
}

DEVICE u32 share_ticket(u32 ticket) {
  __shared__ u32 shared;
  if (threadIdx.x == 0) shared = ticket;
  __syncthreads();
  return shared;
}

// With one stage, a block takes one tile. With more it goes round, and finishes each tile STAGES - 1 rounds after it
// started it, by when the tiles before have mostly published: so it hardly waits. It never looks back between drawing
// a ticket and starting that tile, which later tiles may be waiting for.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) run(const Arguments given) {
  enum { OLDEST = STAGES - 1, GROUPING = STAGES > 2 ? 1 : OLDEST };
  await_earlier_kernels();
  if (is_skipped(&given.launch)) return;
  const Arguments *arguments = &given;
  Tally tally;
  start_tally(arguments, &tally);
  Started started[STAGES] = {};
  UNROLL
  for (int age = 0; age < STAGES; age++) started[age].tile = NO_TILE;
  u32 ticket = threadIdx.x == 0 ? draw_ticket(&given.launch) : NO_TILE;
  int stage = 0;
  for (bool busy = true; busy;) {
    u32 tile = started[0].tile = share_ticket(ticket);
    Prefetched prefetched = {};
    if (STAGES == 1 || tile != NO_TILE) {
      started[0].mine = load_tile(arguments, &tally, staging_of(stage), tile);
      if (PREFETCHES_SIBLINGS && started[OLDEST].tile != NO_TILE)
        prefetched = prefetch_siblings(&given.launch, started[OLDEST].tile);
      // The barrier in here also keeps every load of the tile ahead of its first store.
      started[0].before = publish_tile(arguments, tile, started[0].mine);
      // Memory would be idle while this block waits and computes.
      if (given.launch.ahead) prefetch_inputs(arguments, ((i64)tile + given.launch.ahead) * TILE);
    }
    if (STAGES == 1 || started[GROUPING].tile != NO_TILE) publish_groups(arguments, started[GROUPING].tile);

    Started oldest = started[OLDEST];
    bool finishes = STAGES == 1 || oldest.tile != NO_TILE;
    State prefix = look_back(arguments, finishes ? oldest.tile : 0, oldest.before, prefetched);
    if (STAGES > 1 && tile != NO_TILE && threadIdx.x == 0) ticket = draw_ticket(&given.launch);
    stage = stage == OLDEST ? 0 : stage + 1;
    if (finishes) finish_tile(arguments, &tally, staging_of(stage), oldest.tile, oldest.mine, prefix);

    busy = false;
    UNROLL
    for (int age = OLDEST; age > 0; age--) {
      started[age] = started[age - 1];
      busy |= started[age].tile != NO_TILE;
    }
  }
  finish_tally(arguments, &tally);
}
