// The interpreter's scans and compactions. Each function combines in the order of its namesake in kernels/pass, which
// is what makes the bits the same. Nothing is staged: an element is computed again whenever it is needed.
#pragma once

#include "sinks.cuh"

#include "lines.cuh"

// ---- States ----

typedef enum { COMBINE_PLAINLY, COMBINE_NORMALIZED, NORMALIZE, IS_INFINITE } QuickWay;

#define AFFINE true
#define T f32
#define BITS 32
#define Columns Columns32
#include "products.cuh"
#define T f64
#define BITS 64
#define Columns Columns64
#include "products.cuh"

APART bool quick_way(QuickWay way, Registers earlier, Registers later, Registers result) {
  return GIVEN.factor_size == 4 ? take_quick_way(0.0F, way, earlier, later, result)
                                : take_quick_way(0.0, way, earlier, later, result);
}

DEVICE bool has_head(Registers state) { return *flags_of(state) & 1; }

DEVICE u64 join_flags(Registers earlier, Registers later) {
  return ((*flags_of(earlier) & ~1ULL) + *flags_of(later)) | has_head(earlier);
}

// Padding is a head, which keeps the operator away from it.
APART void feed(i64 position, Registers state) {
  bool is_live = position >= 0 && position < GIVEN.launch.length;
  if (is_live) execute_at(GIVEN.feed, position, state, state);
  if (!is_live) *flags_of(state) = 1;
  if (position == 0) *flags_of(state) |= 1;
}

// In all of these, the result may be one of the two states.
APART void extend(bool present, Registers earlier, Registers later, Registers result) {
  u64 flags = present ? join_flags(earlier, later) : *flags_of(later);
  if (present && !has_head(later))
    execute(GIVEN.combine, earlier, later, result);
  else
    copy_state(result, later);
  *flags_of(result) = flags;
}

// Of two stretches. A serial scan cannot join their columns, and only counts what they keep.
APART void join(Registers earlier, Registers later, Registers result) {
  if (!GIVEN.serial && (!GIVEN.factor_size || has_head(later))) return extend(true, earlier, later, result);
  u64 flags = join_flags(earlier, later);
  if (GIVEN.factor_size) quick_way(COMBINE_NORMALIZED, earlier, later, result);
  *flags_of(result) = flags;
}

DEVICE Registers of_lane(int lane, int state) { return state_of(WARP * 32 + lane, state); }

APART void scan_lanes(int state, int count) {
  __syncwarp();
  for (int distance = 1; distance < count; distance *= 2) {
    bool joins = LANE >= distance && LANE < count;
    if (joins) copy_state(my(ELEMENT), of_lane(LANE - distance, state));
    __syncwarp();
    if (joins) join(my(ELEMENT), my(state), my(state));
    __syncwarp();
  }
  if (GIVEN.factor_size) quick_way(NORMALIZE, my(state), my(state), my(state));
  __syncwarp();
}

// ---- The tree; see lookback.cuh ----

DEVICE u64 *tree_node(int level, u64 node) {
  u64 room = 2 * GIVEN.launch.tiles;
  return GIVEN.launch.tree + (room - (room >> level) + node) * 2 * GIVEN.width;
}

APART void publish(u64 *node, Registers state) {
  for (int k = 0; k < GIVEN.width; k++) {
    const u32 words[2] = {(u32)*register_at(state, k), (u32)(*register_at(state, k) >> 32)};
    publish_words(node + 2 * k, words, 2, GIVEN.launch.epoch);
  }
}

APART void await_node(const u64 *node, Registers state) {
  for (int k = 0; k < GIVEN.width; k++) {
    u32 words[2];
    await_words(words, node + 2 * k, 2, GIVEN.launch.epoch);
    *register_at(state, k) = get_bits(words, 0, 8);
  }
}

// The total of the first `count` nodes in the group of `node`. It lasts until the warp's next call.
APART Registers await_siblings(int level, u32 node, int count) {
  __syncwarp();
  if (LANE < count) await_node(tree_node(level, node / 32 * 32 + LANE), my(SCANNED));
  scan_lanes(SCANNED, count);
  return of_lane(count - 1, SCANNED);
}

// From the total of each thread's elements in RUNNING, puts that of the tile's before them in PREFIX.
DEVICE void publish_tile(u32 tile) {
  scan_lanes(RUNNING, 32);
  __syncthreads();
  copy_state(my(SCANNED), state_of(LANE % WARPS * 32 + 31, RUNNING));
  scan_lanes(SCANNED, WARPS);
  if (threadIdx.x == WARPS - 1) publish(tree_node(0, tile), my(SCANNED));
  if (threadIdx.x > 0) copy_state(my(PREFIX), LANE == 0 ? of_lane(WARP - 1, SCANNED) : of_lane(LANE - 1, RUNNING));
  if (LANE > 0 && WARP > 0) join(of_lane(WARP - 1, SCANNED), my(PREFIX), my(PREFIX));
  __syncthreads();
  for (int level = 0; WARP == WARPS - 1 && tile % 32 == 31; level++, tile /= 32) {
    Registers group = await_siblings(level, tile, 32);
    if (LANE == 0) publish(tree_node(level + 1, tile / 32), group);
  }
}

// Extends PREFIX to all that precedes the thread. Each warp reads the tree for itself.
DEVICE void look_back(u32 tile) {
  if (tile == 0) return;
  // With a factor the levels are joined from the left, and otherwise from the right.
  bool leftwards = !GIVEN.factor_size, present = leftwards && threadIdx.x > 0;
  Registers total = my(leftwards ? PREFIX : RUNNING);
  for (int top = (31 - __clz(tile)) / 5, step = 0; step <= top; step++) {
    int level = leftwards ? step : top - step;
    u32 node = tile >> 5 * level;
    if (node % 32 == 0) continue;
    Registers siblings = await_siblings(level, node, node % 32);
    if (present) join(leftwards ? siblings : total, leftwards ? total : siblings, total);
    if (!present) copy_state(total, siblings);
    present = true;
  }
  __syncwarp();
  if (!leftwards && threadIdx.x > 0) join(total, my(PREFIX), my(PREFIX));
  if (!leftwards && threadIdx.x == 0) copy_state(my(PREFIX), total);
}

// ---- Threads; see scan.cuh ----

DEVICE void total_of_thread(i64 first) {
  Registers total = my(RUNNING), element = my(ELEMENT);
  bool fails = !GIVEN.factor_size;
  for (int k = 0; GIVEN.factor_size && k < GIVEN.run; k++) {
    feed(first + k, element);
    u64 flags = k ? join_flags(total, element) : *flags_of(element);
    if (k) fails |= quick_way(COMBINE_PLAINLY, total, element, total);
    if (!k || has_head(element)) copy_state(total, element);
    *flags_of(total) = flags;
  }
  fails = fails || quick_way(IS_INFINITE, total, total, total);
  for (int k = 0; fails && k < GIVEN.run; k++) {
    feed(first + k, k ? element : total);
    if (k && GIVEN.serial) *flags_of(total) = join_flags(total, element);
    if (k && !GIVEN.serial) extend(true, total, element, total);
  }
  if (GIVEN.factor_size) quick_way(NORMALIZE, total, total, total);
}

// Of a serial scan: takes the state past a thread's elements. It is known once it has a head, as position 0 is.
APART void walk_thread(i64 first, Registers state) {
  for (int k = 0; k < GIVEN.run; k++) {
    feed(first + k, my(ELEMENT));
    if (has_head(state) || has_head(my(ELEMENT))) extend(has_head(state), state, my(ELEMENT), state);
  }
}

// Goes on through the elements of the threads that have no head, and leaves each its last state.
APART void hand_on(i64 of_tile, int thread, Registers state) {
  for (; thread < THREADS && !has_head(state_of(thread, SCANNED)); state = state_of(thread++, SCANNED)) {
    copy_state(state_of(thread, SCANNED), state);
    walk_thread(of_tile + thread * GIVEN.run, state_of(thread, SCANNED));
  }
}

// A tile hands on its last state as soon as it can, so that no segment waits for another.
DEVICE void await_prefix(u32 tile, i64 of_tile) {
  *flags_of(my(SCANNED)) = 0;
  walk_thread(of_tile + threadIdx.x * GIVEN.run, my(SCANNED));
  bool is_known = has_head(my(SCANNED));
  __syncthreads();
  if (is_known) hand_on(of_tile, threadIdx.x + 1, my(SCANNED));
  __syncthreads();
  if (threadIdx.x == 0) {
    Registers last = state_of(THREADS - 1, SCANNED);
    u64 *handed = tree_node(0, 2 * GIVEN.launch.tiles + tile);
    bool is_early = has_head(last);
    if (is_early) publish(handed, last);
    if (tile > 0) await_node(handed - 2 * GIVEN.width, my(PREFIX));
    if (tile > 0) hand_on(of_tile, 0, my(PREFIX));
    if (!is_early) publish(handed, last);
  }
  __syncthreads();
  if (threadIdx.x > 0) copy_state(my(PREFIX), state_of(threadIdx.x - 1, SCANNED));
  __syncthreads();
}

DEVICE void scan_thread(i64 first, i64 rank) {
  Registers element = my(ELEMENT), running = my(RUNNING), prefix = my(PREFIX), scanned = my(SCANNED);
  copy_state(scanned, prefix);
  for (int k = 0; k < GIVEN.run && first + k < GIVEN.launch.length; k++) {
    feed(first + k, element);
    if (GIVEN.exclusive) finish(first + k, rank, scanned);
    extend(k > 0 || (first > 0 && !GIVEN.prefix_last), k ? running : prefix, element, running);
    extend(first > 0 && GIVEN.prefix_last, prefix, running, scanned);
    if (!GIVEN.exclusive) finish(first + k, rank, scanned);
    rank += (i64)(*flags_of(element) >> 1);
    if (GIVEN.compacts && first + k + 1 == GIVEN.launch.length) GIVEN.launch.outcome[2] = (u64)rank;
  }
}

DEVICE void scan_tile(u32 tile) {
  i64 of_tile = (i64)tile * TILE, first = of_tile + threadIdx.x * GIVEN.run;
  save_tile(of_tile);
  total_of_thread(first);
  publish_tile(tile);
  look_back(tile);
  i64 rank = first ? (i64)(*flags_of(my(PREFIX)) >> 1) : 0;
  if (GIVEN.serial) await_prefix(tile, of_tile);
  scan_thread(first, rank);
}

// ---- Windows; see sliding.cuh ----

// Into PREFIX.
DEVICE void total_of_runs(i64 first, int count) {
  Registers span = my(RUNNING);
  for (int k = 0; k <= GIVEN.run; k++) {
    feed(first + k, my(ELEMENT));
    extend(k > 0, span, my(ELEMENT), span);
  }
  for (int step = 1; step <= count; step *= 2) {
    int taken = count & (step - 1);
    __syncthreads();
    Registers part = state_of((threadIdx.x - 1 - taken) % THREADS, RUNNING);
    if (count & step) extend(taken, part, taken ? my(PREFIX) : part, my(PREFIX));
    copy_state(my(ELEMENT), state_of((threadIdx.x - step) % THREADS, RUNNING));
    __syncthreads();
    extend(true, my(ELEMENT), span, span);
  }
}

// Puts the elements from `last` down to `first` in front of a state.
APART void prepend(i64 first, i64 last, bool present, Registers state) {
  for (; last >= first; last--, present = true) {
    feed(last, my(ELEMENT));
    extend(present, my(ELEMENT), present ? state : my(ELEMENT), state);
  }
}

DEVICE void slide_tile(i64 tile) {
  int run = GIVEN.run + 1, lag = GIVEN.launch.lag, halo = (int)-GIVEN.launch.origin;
  int earliest = halo - GIVEN.exclusive, start = earliest % run + threadIdx.x * run;
  int end = (run + lag - 1) / lag * lag, whole = end / run - 1;
  i64 of_tile = tile * (TILE - halo) - halo, first = of_tile + start;
  Registers rest = my(PREFIX), prefix = my(RUNNING), total = my(SCANNED);
  if (whole) total_of_runs(first, whole);
  if (start < earliest) return;
  prepend(first - lag + run, first - lag + end - whole * run - 1, whole, rest);
  for (int k = 0; k < run; k++) {
    i64 position = first + k + GIVEN.exclusive;
    if (position >= of_tile + TILE || position >= GIVEN.launch.length) return;
    int cut = (k / lag + 1) * lag;
    if (cut > run) copy_state(total, rest);
    prepend(first - lag + k, first - lag + min(cut, run) - 1, cut > run, total);
    feed(first + k, my(ELEMENT));
    extend(k % lag, prefix, my(ELEMENT), prefix);
    extend(true, total, prefix, total);
    finish(position, 0, total);
  }
}

// ---- Walks; see walk.cuh ----

DEVICE void walk(u32 number) {
  Walk walk = walk_of(&GIVEN.lines, GIVEN.launch.length, number);
  Registers element = my(ELEMENT), running = my(RUNNING), front = my(PREFIX), scanned = my(SCANNED);
  bool has_front = GIVEN.front.end && walk.count && !walk.starts, takes_front_last = has_front && GIVEN.prefix_last;
  if (has_front) execute_at(GIVEN.front, number - GIVEN.lines.inner.value, front, front);
  copy_state(scanned, front);
  i64 position = walk.first;
  for (int k = 0; k < walk.count; k++, position += GIVEN.lines.inner.value) {
    bool extends = k > 0 || (has_front && !takes_front_last);
    execute_at(GIVEN.feed, position, element, extends ? element : running);
    if (GIVEN.exclusive) finish(position, 0, scanned);
    if (extends) execute(GIVEN.combine, k ? running : front, element, running);
    if (takes_front_last) execute(GIVEN.combine, front, running, scanned);
    if (!takes_front_last) copy_state(scanned, running);
    if (!GIVEN.exclusive && !GIVEN.for_totals) finish(position, 0, scanned);
  }
  if (GIVEN.for_totals && walk.count) finish(number, 0, running);
}
