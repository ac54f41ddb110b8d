// A pass with a scan, in one launch. The source defines, each for one element:
//   feed()    computes the values to hold (HELD_WORDS for a vector), and returns the head flag;
//   lift()    makes the scan's columns of the held values;
//   finish()  computes the results (RESULT_WORDS for a vector) from the scanned columns, or reduces or scatters them.
// If finish() needs more from memory (FINISHES_IN_ROWS), the columns go back to staging and it runs row by row.
// So it does if its results are too wide for staging (STORES_IN_ROWS), and they go straight to memory.
#pragma once

#include "state.cuh"

// ---- Staging ----
// A scan keeps its tile in shared memory, so that a warp can load and store rows, which memory wants, while each thread
// scans adjacent vectors, which needs no shuffles. A vector has a record of CHUNKS 16-byte chunks, and its head flags.
//
// A thread's staging holds the first chunks of its ROWS vectors, then the second chunks, and so on, then the flags.
// STAGING_BYTES is an odd number of chunks, which keeps both ways of walking clear of bank conflicts.

enum { RECORD_WORDS = 4 * CHUNKS };

// Where a vector is kept. Vectors count from the start of the stretch of their warp.
typedef struct {
  unsigned char *staging;
  int row;
} Slot;

DEVICE Slot slot_of(Staging staging, u32 vector) {
  Slot slot = {staging + (WARP * 32 + vector / ROWS) * STAGING_BYTES, (int)(vector % ROWS)};
  return slot;
}

DEVICE Slot slot_in_rows(Staging staging, int row) {
  Slot slot = slot_of(staging, LANE);
  slot.staging += row * (32 / ROWS) * STAGING_BYTES;
  return slot;
}

DEVICE Slot slot_of_thread(Staging staging, int row) {
  Slot slot = {staging + threadIdx.x * STAGING_BYTES, row};
  return slot;
}

DEVICE unsigned char *record_address(Slot slot, int byte) {
  return slot.staging + (byte / 16 * ROWS + slot.row) * 16 + byte % 16;
}

DEVICE void read_record(u32 *record, Slot slot, int words) {
  UNROLL
  for (int at = 0; at < words; at += 4) read_piece(record + at, record_address(slot, 4 * at), 16);
}

DEVICE void write_record(Slot slot, const u32 *record, int words) {
  UNROLL
  for (int at = 0; at < words; at += 4) write_piece(record_address(slot, 4 * at), record + at, 16);
}

enum { FLAG_BYTES = (VECTOR + 7) / 8 };

DEVICE unsigned char *flags_address(Slot slot) { return slot.staging + CHUNKS * ROWS * 16 + slot.row * FLAG_BYTES; }

DEVICE u32 read_heads(Slot slot) { return SEGMENTED ? (u32)read_element(flags_address(slot), FLAG_BYTES) : 0; }

// Writes one field of the warp's records to memory, with adjacent lanes at adjacent addresses however it is aligned.
DEVICE void store_stretch(Staging staging, const Place *place, i64 first, int word, int size, int direction) {
  int count = piece_bytes(VECTOR * size) / size, pieces = VECTOR / count;
  if (moves_in_pieces(place, first, STRETCH, count, size, direction)) {
    char *to = packed_address(place, first + LANE * count, count, size, direction);
    _Pragma("unroll 4") for (u32 step = 0; step < ROWS * pieces; step++) {
      u32 piece = step * 32 + LANE, words[4] = {0};
      read_piece(words, record_address(slot_of(staging, piece / pieces), 4 * word + piece % pieces * 16), count * size);
      store_piece(to + direction * (int)step * 32 * count * size, words, count, size, direction);
    }
    return;
  }
  i64 stride = stride_of(place, size, direction);
  char *to = place->data + first * stride;
  int end = nearby(place->end - first);
  ROLLED
  for (int offset = LANE; offset < STRETCH && offset < end; offset += 32) {
    const unsigned char *from = record_address(slot_of(staging, offset / VECTOR), 4 * word + offset % VECTOR * size);
    write_element(to + offset * stride, size, read_element(from, size));
  }
}

#if COMPACTS
// ---- Compaction ----
// A compaction after a scan: the results lie in staging, and the flags of those to keep above each vector's heads.

static_assert(VECTOR == 4, "both kinds of flags must fit a byte");

DEVICE u32 read_keeps(Slot slot) { return *flags_address(slot) >> VECTOR; }

DEVICE u32 kept_by_thread(Staging staging) {
  enum { ROWS_AT_ONCE = ROWS < 4 ? ROWS : 4 };
  u32 kept = 0;
  UNROLL
  for (int row = 0; row < ROWS; row += ROWS_AT_ONCE)
    kept += __popc((u32)read_element(flags_address(slot_of_thread(staging, row)), ROWS_AT_ONCE) & 0xF0F0F0F0U);
  return kept;
}

// The warp takes 32 adjacent elements at a time, so that what it keeps of them goes out in one store, and skips the
// elements of threads that keep none.
DEVICE void store_kept(const Arguments *arguments, Staging staging, u32 tile, State mine, State prefix) {
  enum { EACH = ROWS * VECTOR, THREADS_AT_ONCE = EACH < 32 ? 32 / EACH : 1 };
  i64 rank = kept_before_warp(tile, prefix);
  for (u32 waiting = __ballot_sync(ALL_LANES, mine.kept[0] != 0); waiting;) {
    int thread = (__ffs(waiting) - 1) & -THREADS_AT_ONCE;
    waiting &= ~(((1U << THREADS_AT_ONCE) - 1) << thread);
    UNROLL
    for (int step = 0; step < THREADS_AT_ONCE * EACH; step += 32) {
      u32 offset = thread * EACH + step + LANE, index = LANE % VECTOR;
      Slot slot = slot_of(staging, offset / VECTOR);
      bool keeps = read_keeps(slot) >> index & 1;
      u32 lanes = __ballot_sync(ALL_LANES, keeps);
      i64 at = rank + __popc(lanes & ((1U << LANE) - 1));
#define KEEP(place, word, size, direction)                           \
  if (keeps)                                                         \
    write_element(arguments->places[place].data + at * (size), size, \
                  read_element(record_address(slot, 4 * (word) + index * (size)), size));
      OUTPUTS(KEEP)
      rank += __popc(lanes);
    }
  }
  deliver_kept(&arguments->launch, tile, rank);
}
#endif // COMPACTS

// ---- The scan ----

enum { STORES_IN_ROWS = RESULT_WORDS > RECORD_WORDS };

DEVICE void feed_batch(const Arguments *arguments, Tally *tally, Staging staging, u32 tile, i64 first, int first_row) {
  u32 windows[WINDOW_WORDS] = {0};
  load_for_feed(arguments, windows, tile, first);
  UNROLL
  for (int row = 0; row < BATCH; row++) {
    u32 held[RECORD_WORDS] = {0}, heads = 0;
    UNROLL
    for (int index = 0; index < VECTOR; index++) {
      Spot spot = spot_in_rows(first, row, index);
      bool head = feed(arguments, tally, spot, windows, held);
      // An operator that can fault is kept from the padding by making each such element a segment.
      heads |= (u32)(head || (OPERATOR_CHECKS && !is_live(arguments, spot))) << index;
    }
    Slot slot = slot_in_rows(staging, first_row + row);
    write_record(slot, held, HELD_WORDS);
    if (SEGMENTED || COMPACTS) write_element(flags_address(slot), FLAG_BYTES, heads | take_keeps(tally) << VECTOR);
  }
}

DEVICE Spot spot_of_thread(i64 first, int row, int index) {
  Spot spot = {first + (LANE * ROWS + row) * VECTOR, index, 0, index, false};
  return spot;
}

DEVICE State state_at(const Arguments *arguments, Spot spot, const u32 *held, u32 heads) {
  u32 head = heads >> spot.index & 1;
  State state = {};
  state.columns = lift(arguments, spot, held, head);
  state.head = head;
  return state;
}

DEVICE State try_total(const Arguments *arguments, Staging staging, i64 first, bool *fails) {
  State total = {};
  WALK for (int row = 0; row < ROWS; row++) {
    u32 held[RECORD_WORDS], heads = read_heads(slot_of_thread(staging, row));
    read_record(held, slot_of_thread(staging, row), HELD_WORDS);
    UNROLL
    for (int index = 0; index < VECTOR; index++) {
      State state = state_at(arguments, spot_of_thread(first, row, index), held, heads);
      if (!SERIAL) total = try_extend(arguments, row > 0 || index > 0, total, state, fails);
    }
  }
  return total;
}

DEVICE State total_of_thread(const Arguments *arguments, Staging staging, i64 first) {
#if HAS_FACTOR
  bool fails = false;
  State total = try_total(arguments, staging, first, &fails);
  if (fails || !is_finite(total.columns.FACTOR) || !is_finite(total.columns.c0))
    total = try_total(arguments, staging, first, NO_TRIAL);
  total.columns = normalize(total.columns);
#else
  State total = try_total(arguments, staging, first, NO_TRIAL);
#endif
#if COMPACTS
  total.kept[0] = kept_by_thread(staging);
#endif
  return total;
}

#if SERIAL
// Takes the state past the thread's elements, from the first head on unless it is known. Returns whether it is then.
DEVICE bool walk_thread(const Arguments *arguments, Staging staging, i64 first, bool starts, bool known, State *state) {
  WALK for (int row = 0; row < ROWS; row++) {
    u32 held[RECORD_WORDS], heads = read_heads(slot_of_thread(staging, row));
    read_record(held, slot_of_thread(staging, row), HELD_WORDS);
    UNROLL
    for (int index = 0; index < VECTOR; index++) {
      State element = state_at(arguments, spot_of_thread(first, row, index), held, heads);
      *state = extend(arguments, known, *state, element);
      known |= starts || element.head;
    }
  }
  return known;
}

// The state before the thread's elements. A thread with a head knows its last state at once, and any other waits for
// the one before it. A warp hands on its own as soon as it can, so that no segment waits for another.
DEVICE State await_prefix(const Arguments *arguments, Staging staging, u32 tile, i64 first) {
  const Launch *launch = &arguments->launch;
  u64 warp = (u64)tile * WARPS + WARP, *handed = launch->tree + (2 * launch->tiles + warp) * STATE_WORDS;
  StateWords before = {}, after = {};
  bool known = false, walks = SEGMENTED || (warp == 0 && LANE == 0);
  ROLLED
  for (int turn = 0; turn < 2; turn++) {
    bool is_given = turn > 0, was_known = known;
    do {
      if (walks) known = walk_thread(arguments, staging, first, warp == 0 && LANE == 0, is_given, &after.state);
      u32 lanes = __ballot_sync(ALL_LANES, known);
      State neighbour = state_of_lane(after.state, LANE - 1);
      if (LANE > 0) before.state = neighbour;
      if (!known) after = before;
      walks = (lanes << 1 & ~lanes) >> LANE & 1;
      is_given = lanes << 1 & ~lanes;
    } while (is_given);
    if (LANE == 31 && known && !was_known) publish_words(handed, after.words, STATE_WORDS, launch->epoch);
    if (turn > 0 || warp == 0 || LANE > 0) continue;
    await_words(before.words, handed - STATE_WORDS, STATE_WORDS, launch->epoch);
    walks = !known;
    if (walks) after = before;
  }
  return before.state;
}
#endif

DEVICE void scan_thread(const Arguments *arguments, Tally *tally, Staging staging, i64 first, bool preceded,
                        State prefix) {
  State running = prefix, previous = prefix;
  WALK for (int row = 0; row < ROWS; row++) {
    Slot slot = slot_of_thread(staging, row);
    u32 held[RECORD_WORDS], out[RECORD_WORDS] = {0}, heads = read_heads(slot);
    read_record(held, slot, HELD_WORDS);
    UNROLL
    for (int index = 0; index < VECTOR; index++) {
      Spot spot = spot_of_thread(first, row, index);
      running = extend(arguments, row > 0 || index > 0 || (preceded && !PREFIX_LAST), running,
                       state_at(arguments, spot, held, heads));
      State inclusive = extend(arguments, PREFIX_LAST && preceded, prefix, running);
      StateWords scanned = {EXCLUSIVE ? previous : inclusive};
      previous = inclusive;
#if FINISHES_IN_ROWS
      UNROLL
      for (int k = 0; k < COLUMN_WORDS; k++) out[index * COLUMN_WORDS + k] = scanned.words[k];
#else
      finish(arguments, tally, spot, held, out, heads >> index & 1, scanned.state.columns);
#endif
    }
    write_record(slot, out, FINISHES_IN_ROWS ? VECTOR * COLUMN_WORDS : STORES * RESULT_WORDS);
  }
}

#if FINISHES_IN_ROWS
DEVICE void finish_batch(const Arguments *arguments, Tally *tally, Staging staging, u32 tile, i64 first,
                         int first_row) {
  enum { ROW_WORDS = STORES_IN_ROWS ? RESULT_WORDS : RECORD_WORDS };
  u32 windows[WINDOW_WORDS] = {0}, batch[BATCH * ROW_WORDS] = {0};
  load_for_finish(arguments, windows, tile, first);
  UNROLL
  for (int row = 0; row < BATCH; row++) {
    Slot slot = slot_in_rows(staging, first_row + row);
    u32 record[RECORD_WORDS], *results = batch + row * ROW_WORDS, heads = read_heads(slot);
    read_record(record, slot, VECTOR * COLUMN_WORDS);
    UNROLL
    for (int index = 0; index < VECTOR; index++) {
      StateWords scanned = {};
      UNROLL
      for (int k = 0; k < COLUMN_WORDS; k++) scanned.words[k] = record[index * COLUMN_WORDS + k];
      finish(arguments, tally, spot_in_rows(first, row, index), windows, results, heads >> index & 1,
             scanned.state.columns);
    }
    if (!STORES_IN_ROWS) write_record(slot, results, STORES * RESULT_WORDS);
  }
  if (STORES_IN_ROWS) store_batch(arguments, first, batch);
}
#endif

DEVICE State load_tile(const Arguments *arguments, Tally *tally, Staging staging, u32 tile) {
  i64 first = first_of_warp(arguments, tile);
#define HAND_ON(place, size, before) hand_on_edge(&arguments->launch, &arguments->places[place], tile, size, before);
  HANDED_EDGES(HAND_ON)
  ROLLED
  for (int row = 0; row < ROWS; row += BATCH) feed_batch(arguments, tally, staging, tile, first + row * ROW, row);
  __syncwarp();
  return total_of_thread(arguments, staging, first);
}

DEVICE void finish_tile(const Arguments *arguments, Tally *tally, Staging staging, u32 tile, State mine, State prefix) {
  i64 first = first_of_warp(arguments, tile);
#if SERIAL
  prefix.columns = await_prefix(arguments, staging, tile, first).columns;
#endif
  scan_thread(arguments, tally, staging, first, tile > 0 || threadIdx.x > 0, prefix);
  __syncwarp();
#if FINISHES_IN_ROWS
  ROLLED
  for (int row = 0; row < ROWS; row += BATCH) finish_batch(arguments, tally, staging, tile, first + row * ROW, row);
  __syncwarp();
#endif
#if COMPACTS
  store_kept(arguments, staging, tile, mine, prefix);
#else
  if (STORES_IN_ROWS) return;
#define STORE(place, word, size, direction) \
  store_stretch(staging, &arguments->places[place], first, word, size, direction);
  OUTPUTS(STORE)
#endif
}

#include "lookback.cuh"
