// A pass whose scan is cut into walks. A thread takes a walk from left to right, and no block waits for another. The
// source defines what it does for scan.cuh, and front_of(); it always finishes in rows, or FOR_TOTALS after each walk.
//
// Walks that lie side by side read along memory as they are. Others are STAGED, which makes no difference to the bits.
#pragma once

#include "lines.cuh"

typedef struct {
  Columns front, running, scanned;
  bool has_front;
} Walker;

// The pass that found the fronts has left the end of the elements in L2.
DEVICE u32 tile_of_block(void) { return HAS_FRONTS ? gridDim.x - 1 - blockIdx.x : blockIdx.x; }

DEVICE Walker start_walk(const Arguments *arguments, Walk walk, u32 number) {
  Walker walker = {};
  walker.has_front = HAS_FRONTS && walk.count && !walk.starts;
  if (walker.has_front) walker.front = front_of(arguments, number - arguments->lines.inner.value);
  walker.running = walker.scanned = walker.front;
  return walker;
}

// Returns what finish() sees at the element.
DEVICE Columns advance(const Arguments *arguments, Walker *walker, bool is_first, Columns element) {
  Columns before = walker->scanned;
  if (!is_first || (walker->has_front && !PREFIX_LAST)) element = combine(arguments, walker->running, element);
  walker->running = walker->scanned = element;
  if (PREFIX_LAST && walker->has_front) walker->scanned = combine(arguments, walker->front, element);
  return EXCLUSIVE ? before : walker->scanned;
}

DEVICE Spot spot_at(i64 first, int index, bool is_spare) {
  Spot spot = {first, index, 0, index, is_spare};
  return spot;
}

// Elements begin .. end - 1 of a vector.
DEVICE void store_vector(const Place *place, i64 first, int begin, int end, const u32 *words, int size, int direction) {
  int count = piece_bytes(VECTOR * size) / size;
  if (VECTOR > 1 && direction && begin <= 0 && end >= VECTOR &&
      (u64)packed_address(place, first, count, size, direction) % (count * size) == 0) {
    UNROLL
    for (int at = 0; at < VECTOR; at += count)
      store_piece(packed_address(place, first + at, count, size, direction), words + at * size / 4, count, size,
                  direction);
    return;
  }
  UNROLL
  for (int index = 0; index < VECTOR; index++)
    if (index >= begin && index < end)
      write_element(place->data + (first + index) * stride_of(place, size, direction), size,
                    get_bits(words, index, size));
}

DEVICE void store_results(const Arguments *arguments, i64 first, int begin, int end, const u32 *results) {
#define STORE_VECTOR(place, word, size, direction) \
  store_vector(&arguments->places[place], first, begin, end, results + (word), size, direction);
  OUTPUTS(STORE_VECTOR)
}

// Of that many adjacent walks.
DEVICE void store_totals(const Arguments *arguments, Tally *tally, u32 number, const Walker *walkers, int count) {
  u32 results[RESULT_WORDS] = {0};
  UNROLL
  for (int index = 0; index < count; index++)
    finish(arguments, tally, spot_at(number, index, false), results, results, false, walkers[index].running);
  store_results(arguments, number, 0, count, results);
}

#if !STAGED
// ---- Side by side ----
// A thread takes ABREAST vectors of walks, and ROWS elements of each at a time. Each stage is done for all of those
// before the next, so that their loads are in flight together.

enum { ITEMS = ROWS * ABREAST, OF_WARP = ABREAST * ROW };

DEVICE u32 first_walk_of_warp(void) { return (tile_of_block() * WARPS + WARP) * OF_WARP; }
DEVICE u32 number_of_vector(int vector) { return first_walk_of_warp() + vector * ROW + LANE * VECTOR; }

// Whether the warp's walks are those of one piece, and so adjacent.
DEVICE bool warp_is_straight(const Lines *lines) {
  u32 number = first_walk_of_warp();
  return number - quotient(number, lines->inner) * lines->inner.value + OF_WARP <= lines->inner.value;
}

// A write to part of a sector costs as much as several whole ones. So a straight warp passes its results round, until
// all its stores but one are aligned.
DEVICE void store_turned(const Place *place, i64 first, const u32 *results, int size, int direction) {
  int turn = ((int)first + direction * (int)((u64)place->data / size) - (direction < 0)) & 31;
  UNROLL
  for (int v = 0; v < ABREAST; v++) {
    u64 own = get_bits(results + v * RESULT_WORDS, 0, size);
    u64 before = get_bits(results + (v + ABREAST - 1) % ABREAST * RESULT_WORDS, 0, size);
    u64 sent = LANE + turn < 32 ? own : before, bits = __shfl_sync(ALL_LANES, (u32)sent, (LANE - turn) & 31);
    if (size == 8) bits |= (u64)__shfl_sync(ALL_LANES, (u32)(sent >> 32), (LANE - turn) & 31) << 32;
    i64 position = first + ((32 * v + LANE - turn) & (OF_WARP - 1));
    write_element(place->data + position * stride_of(place, size, direction), size, bits);
  }
}

DEVICE void walk_rows(const Arguments *arguments, Tally *tally, const Walk *walks, Walker *walkers, bool is_first) {
  u32 windows[ITEMS][WINDOW_WORDS] = {}, held[ITEMS][HELD_WORDS + 1] = {}, results[ITEMS * RESULT_WORDS] = {};
  i64 firsts[ITEMS];
  bool live[ITEMS];
  UNROLL
  for (int item = 0; item < ITEMS; item++) {
    // Past its end a walk loads its last element again. With a condition, the compiler would make the loads take turns.
    int row = item / ABREAST, count = walks[item % ABREAST].count;
    firsts[item] = walks[item % ABREAST].first + (i64)min(row, count - 1) * (int)arguments->lines.inner.value;
    live[item] = row < count;
    load_for_feed(arguments, windows[item], 0, firsts[item]);
    load_for_finish(arguments, windows[item], 0, firsts[item]);
  }
  UNROLL
  for (int at = 0; at < ITEMS * VECTOR; at++) {
    int item = at / VECTOR;
    feed(arguments, tally, spot_at(firsts[item], at % VECTOR, !live[item]), windows[item], held[item]);
  }
  UNROLL
  for (int at = 0; at < ITEMS * VECTOR; at++) {
    int item = at / VECTOR;
    Spot spot = spot_at(firsts[item], at % VECTOR, !live[item]);
    Columns scanned = lift(arguments, spot, held[item], false);
    // Likewise it goes on, where that does no harm.
    if (live[item] || !(FOR_TOTALS || OPERATOR_CHECKS))
      scanned = advance(arguments, &walkers[at % (ABREAST * VECTOR)], is_first && item < ABREAST, scanned);
    if (!FOR_TOTALS) finish(arguments, tally, spot, windows[item], results + item * RESULT_WORDS, false, scanned);
  }
  if (FOR_TOTALS) return;
  if (STORES && VECTOR == 1 && ABREAST > 1 && warp_is_straight(&arguments->lines)) {
    // In place, a lane overwrites what others have read.
    __syncwarp();
    UNROLL
    for (int item = 0; item < ITEMS; item += ABREAST) {
#define STORE_TURNED(place, word, size, direction)                                                             \
  if (live[item])                                                                                              \
    store_turned(&arguments->places[place], firsts[item] - LANE, results + item * RESULT_WORDS + (word), size, \
                 direction);
      OUTPUTS(STORE_TURNED)
    }
    return;
  }
  UNROLL
  for (int item = 0; item < ITEMS; item++)
    if (live[item]) store_results(arguments, firsts[item], 0, VECTOR, results + item * RESULT_WORDS);
}

DEVICE void walk_tile(const Arguments *arguments, Tally *tally) {
  Walk walks[ABREAST];
  Walker walkers[ABREAST * VECTOR];
  int left = 0;
  UNROLL
  for (int v = 0; v < ABREAST; v++) {
    walks[v] = walk_of(&arguments->lines, arguments->launch.length, number_of_vector(v));
    if (!walks[v].count) walks[v].first = arguments->lines.inner.value;
    left = max(left, walks[v].count);
    UNROLL
    for (int index = 0; index < VECTOR; index++)
      walkers[v * VECTOR + index] = start_walk(arguments, walks[v], number_of_vector(v) + index);
  }
  ROLLED
  for (bool is_first = true; left > 0; left -= ROWS, is_first = false) {
    walk_rows(arguments, tally, walks, walkers, is_first);
    UNROLL
    for (int v = 0; v < ABREAST; v++) {
      walks[v].first += ROWS * (i64)arguments->lines.inner.value;
      walks[v].count -= ROWS;
    }
  }
  UNROLL
  for (int v = 0; v < ABREAST; v++)
    if (FOR_TOTALS && number_of_vector(v) < arguments->lines.walks)
      store_totals(arguments, tally, number_of_vector(v), walkers + v * VECTOR, VECTOR);
}

#else
// ---- Staged ----
// A tile has whole walks, and spare positions at both ends, so that its rows are aligned. Shared memory has a field of
// TILE elements for each of the values that are HELD, and then one for each word of the scanned columns.

static_assert(VECTOR == 4, "a value takes as many words of a vector as it has bytes");
enum { COLUMN_WORDS = WORDS(sizeof(Columns)) };

typedef union {
  Columns columns;
  u32 words[COLUMN_WORDS];
} ColumnWords;

// Whole vectors change places, so that walks whose distance is a multiple of 8 start in different banks.
DEVICE unsigned char *staged(const Arguments *arguments, int word, int size, u32 offset) {
  return shared_memory() + word * TILE + (offset ^ (offset >> arguments->lines.swizzle & 7 * VECTOR)) * size;
}

// Positions count from the tile's first, and its own are begin .. end - 1.
typedef struct {
  i64 first;
  int begin, end;
} Bounds;

DEVICE Spot spot_in_tile(Bounds bounds, int batch, int row, int index) {
  Spot spot = spot_in_rows(bounds.first + batch, row, index);
  spot.is_spare = (u32)(batch + LANE * VECTOR + spot.offset - bounds.begin) >= (u32)(bounds.end - bounds.begin);
  return spot;
}

DEVICE void feed_batch(const Arguments *arguments, Tally *tally, Bounds bounds, int batch) {
  u32 windows[WINDOW_WORDS] = {0};
  load_for_feed(arguments, windows, 0, bounds.first + batch);
  UNROLL
  for (int row = 0; row < BATCH; row++) {
    u32 held[HELD_WORDS + 1] = {0};
    UNROLL
    for (int index = 0; index < VECTOR; index++)
      feed(arguments, tally, spot_in_tile(bounds, batch, row, index), windows, held);
#define STAGE(word, size)                                                                                           \
  UNROLL                                                                                                            \
  for (int at = 0; at < VECTOR * size; at += 16)                                                                    \
    write_piece(staged(arguments, word, size, (u32)(batch + row * ROW + LANE * VECTOR)) + at, held + word + at / 4, \
                piece_bytes(VECTOR * size));
    HELD(STAGE)
  }
}

// At most STEPS. All are read first, since the compiler cannot move a read ahead of a write. Returns the next offset.
DEVICE u32 take_steps(const Arguments *arguments, Walker *walker, i64 of_tile, u32 offset, int steps, bool is_first) {
  u32 held[STEPS][HELD_WORDS + 1] = {}, inner = arguments->lines.inner.value;
  UNROLL
  for (int step = 0; step < steps; step++) {
#define UNSTAGE(word, size) \
  put_bits(held[step] + word, 0, size, read_element(staged(arguments, word, size, offset + step * inner), size));
    HELD(UNSTAGE)
  }
  UNROLL
  for (int step = 0; step < steps; step++) {
    Columns element = lift(arguments, spot_at(of_tile + (offset + step * inner), 0, false), held[step], false);
    ColumnWords scanned = {advance(arguments, walker, is_first, element)};
    UNROLL
    for (int k = 0; k < COLUMN_WORDS; k++)
      if (!FOR_TOTALS) *(u32 *)staged(arguments, HELD_WORDS + 4 * k, 4, offset + step * inner) = scanned.words[k];
  }
  return offset + steps * inner;
}

DEVICE void finish_batch(const Arguments *arguments, Tally *tally, Bounds bounds, int batch) {
  u32 windows[WINDOW_WORDS] = {0}, results[BATCH][RESULT_WORDS] = {};
  load_for_finish(arguments, windows, 0, bounds.first + batch);
  UNROLL
  for (int row = 0; row < BATCH; row++) {
    u32 words[COLUMN_WORDS][VECTOR], offset = batch + row * ROW + LANE * VECTOR;
    UNROLL
    for (int k = 0; k < COLUMN_WORDS; k++) read_piece(words[k], staged(arguments, HELD_WORDS + 4 * k, 4, offset), 16);
    UNROLL
    for (int index = 0; index < VECTOR; index++) {
      ColumnWords scanned;
      UNROLL
      for (int k = 0; k < COLUMN_WORDS; k++) scanned.words[k] = words[k][index];
      finish(arguments, tally, spot_in_tile(bounds, batch, row, index), windows, results[row], false, scanned.columns);
    }
  }
  UNROLL
  for (int row = 0; row < BATCH; row++) {
    int offset = batch + row * ROW + LANE * VECTOR;
    store_results(arguments, bounds.first + offset, bounds.begin - offset, bounds.end - offset, results[row]);
  }
}

DEVICE void walk_tile(const Arguments *arguments, Tally *tally) {
  const Lines *lines = &arguments->lines;
  i64 length = arguments->launch.length;
  u32 least = tile_of_block() * lines->in_tile, limit = min(least + lines->in_tile, lines->walks);
  i64 begin = walk_of(lines, length, least).first, first = begin & -(i64)TILE_ALIGNMENT;
  i64 end = limit < lines->walks ? walk_of(lines, length, limit).first : length;
  const Bounds bounds = {first, (int)(begin - first), (int)(end - first)};
  int stop = min(bounds.end, (WARP + 1) * STRETCH);
  ROLLED
  for (int batch = WARP * STRETCH; batch < stop; batch += BATCH * ROW) feed_batch(arguments, tally, bounds, batch);
  // Memory would be idle while this block computes.
  if (arguments->launch.ahead) prefetch_inputs(arguments, first + arguments->launch.ahead * (end - begin));
  __syncthreads();
  ROLLED
  for (u32 number = least + threadIdx.x; number < limit; number += THREADS) {
    Walk walk = walk_of(lines, length, number);
    Walker walker = start_walk(arguments, walk, number);
    u32 offset = take_steps(arguments, &walker, first, (u32)(walk.first - first), 1, true);
    ROLLED
    for (; walk.count > STEPS; walk.count -= STEPS)
      offset = take_steps(arguments, &walker, first, offset, STEPS, false);
    ROLLED
    for (; walk.count > 1; walk.count--) offset = take_steps(arguments, &walker, first, offset, 1, false);
    if (FOR_TOTALS) store_totals(arguments, tally, number, &walker, 1);
  }
  if (FOR_TOTALS) return;
  __syncthreads();
  ROLLED
  for (int batch = WARP * STRETCH; batch < stop; batch += BATCH * ROW) finish_batch(arguments, tally, bounds, batch);
}
#endif // STAGED

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) run(const Arguments given) {
  await_earlier_kernels();
  if (is_skipped(&given.launch)) return;
  Tally tally;
  start_tally(&given, &tally);
  walk_tile(&given, &tally);
  finish_tally(&given, &tally);
}
