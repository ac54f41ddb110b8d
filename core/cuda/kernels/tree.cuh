// How a tile learns what precedes it. Every tile publishes its total, every 32nd the total of its group, and so on up.
// A prefix is then one warp-wide read for each level, combined in a fixed order, so that floats repeat bit for bit.
// A tile waits only for tiles with earlier tickets, which are sure to be running.
#pragma once

#include "state.cuh"

enum { MAX_LEVELS = 7 };

DEVICE u32 take_ticket(const Launch *launch) {
  __shared__ u32 tile;
  if (threadIdx.x == 0) tile = atomicInc(&launch->control->ticket, gridDim.x - 1);
  __syncthreads();
  return tile;
}

// Levels get halving shares of twice the room that the tiles need.
DEVICE u64 *tree_node(const Launch *launch, int level, u32 node) {
  u64 room = 2 * (u64)gridDim.x;
  return launch->tree + (room - (room >> level) + node) * STATE_WORDS;
}

DEVICE void publish(const Launch *launch, int level, u32 node, State state) {
  StateWords out = {state};
  publish_words(tree_node(launch, level, node), out.words, STATE_WORDS, launch->epoch);
}

DEVICE State await(const Launch *launch, int level, u32 node) {
  StateWords in = {};
  await_words(in.words, tree_node(launch, level, node), STATE_WORDS, launch->epoch);
  return in.state;
}

// Given the state of each thread's elements, returns that of all before them; nothing precedes the very first thread.
DEVICE State look_back(const Arguments *arguments, u32 tile, State mine) {
  __shared__ State of_warps[WARPS], of_levels[MAX_LEVELS];
  const Launch *launch = &arguments->launch;
  State lanes = scan_lanes(arguments, mine, 32, 32);
  if (LANE == 31) of_warps[WARP] = lanes;
  __syncthreads();
  State warps = scan_lanes(arguments, of_warps[LANE % WARPS], WARPS, WARPS), total = state_of_lane(warps, WARPS - 1);
  if (threadIdx.x == 0) publish(launch, 0, tile, total);

  // Memory would be idle while this block waits.
  if (launch->ahead) prefetch_inputs(arguments, ((i64)tile + launch->ahead) * TILE);

  ROLLED
  for (int level = WARP; level < MAX_LEVELS && tile >> 5 * level; level += WARPS) {
    u32 node = tile >> 5 * level;
    int digit = node % 32;
    State sibling = LANE < digit ? await(launch, level, node - digit + LANE) : total;
    __syncwarp();
    State siblings = state_of_lane(scan_lanes(arguments, sibling, digit, 32), digit - 1);
    if (LANE == 0) of_levels[level] = siblings;
    // This must not wait for the levels above, or the groups would form a chain.
    if (threadIdx.x == 0 && level == 0 && digit == 31)
      publish(launch, 1, tile / 32, join(arguments, true, siblings, total));
  }
  __syncthreads();

  // First what precedes the tile, from the nearest level outward.
  State before = total;
  bool present = false, ends_group = threadIdx.x == 0;
  ROLLED
  for (int level = 0; level < MAX_LEVELS && tile >> 5 * level; level++) {
    u32 node = tile >> 5 * level;
    ends_group = ends_group && node % 32 == 31;
    if (node % 32 == 0) continue;
    before = present ? join(arguments, true, of_levels[level], before) : of_levels[level];
    present = true;
    if (ends_group && level > 0) publish(launch, level + 1, node / 32, join(arguments, true, before, total));
  }
  State earlier_warps = state_of_lane(warps, WARP - 1), earlier_lanes = state_of_lane(lanes, LANE - 1);
  if (WARP > 0) before = join(arguments, present, before, earlier_warps);
  if (LANE > 0) before = join(arguments, present || WARP > 0, before, earlier_lanes);
  return before;
}
