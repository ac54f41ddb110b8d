// Totals by slot. A block takes an equal share of the rows into a table of ENTRIES in shared memory, and then hands
// that in by atomics. If the slots are more, either the rows were dealt and it does so for each window (WINDOWED), or
// an entry goes to the first slot that asks for it and the others go straight to L2 (CACHES). That is slower, but a
// slot that is asked for often is almost sure of an entry, and so holds nothing up.
//
// The source defines COLUMNS(X), with X(number, kind, size of a value, word of the results, word of an entry, place,
// parameter). Each word of the entries is an array of its own.
#pragma once

#include "batch.cuh"
#include "cells.cuh"

DEVICE u32 *words_of_entries(int word) { return (u32 *)shared_memory() + word * ENTRIES; }

// ---- Cells. Whatever the kind, a total is a Wide, of which the compiler keeps what is used ----

DEVICE int limbs_of(int kind, int size) { return kind == WIDE ? 4 : kind == COUNT ? 1 : size / 4; }

DEVICE u32 limb_of(Wide total, int limb) { return (u32)((limb < 2 ? total.low : total.high) >> limb % 2 * 32); }

DEVICE Wide join(int kind, Wide a, Wide b) {
  if (kind == ADD || kind == COUNT || kind == WIDE) return wide_add(a, b);
  if (kind == MUL) a.low = (a.low ^ 1) * (b.low ^ 1) ^ 1;
  if (kind == MAX) a.low = max(a.low, b.low);
  if (kind == OR) a.low |= b.low;
  if (kind == XOR) a.low ^= b.low;
  return a;
}

// Whether an entry's limbs must change together, and so lie side by side.
DEVICE bool is_whole(int kind, int size) { return (kind == MUL || kind == MAX) && size == 8; }

// Shared memory has native atomics for 32 bits only. A limb that adds nothing is skipped, but that takes a branch, so
// not those that usually hold the most.
DEVICE void add_to_entry(u32 *words, u32 entry, int kind, int size, Wide total) {
  if (kind == ADD || kind == WIDE) {
    u64 part = 0;
    UNROLL
    for (int limb = 0; limb < limbs_of(kind, size); limb++) {
      part = (part >> 32) + limb_of(total, limb);
      bool is_usual = kind == ADD ? limb == 0 : limb == 1 || limb == 2;
      if (is_usual || (u32)part) part += atomicAdd(words + limb * ENTRIES + entry, (u32)part);
    }
  } else if (is_whole(kind, size)) {
    update_u64((u64 *)words + entry, kind, total.low);
  } else {
    UNROLL
    for (int limb = 0; limb < limbs_of(kind, size); limb++)
      update_u32(words + limb * ENTRIES + entry, kind, limb_of(total, limb));
  }
}

DEVICE u32 limb_at(u32 entry, int limb, int kind, int size) {
  return is_whole(kind, size) ? 2 * entry + limb : limb * ENTRIES + entry;
}

DEVICE void clear_entry(u32 *words, u32 entry, int kind, int size) {
  UNROLL
  for (int limb = 0; limb < limbs_of(kind, size); limb++) words[limb_at(entry, limb, kind, size)] = 0;
}

DEVICE Wide read_entry(const u32 *words, u32 entry, int kind, int size) {
  u32 limbs[4] = {0};
  UNROLL
  for (int limb = 0; limb < limbs_of(kind, size); limb++) limbs[limb] = words[limb_at(entry, limb, kind, size)];
  const Wide total = {get_bits(limbs, 0, 8), get_bits(limbs, 1, 8)};
  return total;
}

DEVICE void hand_in(char *cells, u64 slot, int kind, int size, Wide total, bool is_alone) {
  if (!is_alone)
    add_to_output(cells, slot, kind, size, total);
  else if (kind == WIDE)
    ((uint4 *)cells)[slot] = make_uint4(limb_of(total, 0), limb_of(total, 1), limb_of(total, 2), limb_of(total, 3));
  else
    write_element(cells + slot * size, size, total.low);
}

// ---- Rows ----

// The slots that the entries have gone to.
DEVICE u32 *tags(void) { return words_of_entries(ENTRY_WORDS); }

// Or NO_SLOT, if another has it.
DEVICE u32 entry_of(u32 slot) {
  if (!CACHES || slot == NO_SLOT) return slot;
  u32 entry = (slot * 0x9E3779B1U >> 16) * ENTRIES >> 16, owner = atomicCAS(tags() + entry, NO_SLOT, slot);
  return owner == NO_SLOT || owner == slot ? entry : NO_SLOT;
}

APART u32 find_losses(f64 real, f64 factor) { return losses_of(real, factor); }

DEVICE f64 real_of(const u32 *results, int item, int word, int size) {
  u64 bits = result_of(results, item, word, size);
  return size == 4 ? (f64)f32_from_bits(bits) : f64_from_bits(bits);
}

// Updates of one entry take turns, so a thread keeps a total for as long as its rows name one slot. The hardware does
// better than that for a count. Returns the losses.
DEVICE u32 add_column(const u32 *slots, const u32 *entries, const u32 *results, int kind, int size, int word,
                      u32 *words, char *cells, f64 factor) {
  Wide total = {0, 0};
  bool goes_on = false;
  u32 doubts = 0;
  UNROLL
  for (int item = 0; item < ITEMS; item++) {
    Wide value = {kind == COUNT ? 1 : result_of(results, item, word, size), 0};
    if (kind == WIDE) {
      value = wide_of(real_of(results, item, word, size) * factor);
      doubts = opaque(may_lose(real_of(results, item, word, size), factor) ? 1 : doubts);
    }
    total = goes_on ? join(kind, total, value) : value;
    goes_on = item + 1 < ITEMS && slots[(item + 1) % ITEMS] == slots[item] && (kind != COUNT || CACHES);
    if (!goes_on & (entries[item] != NO_SLOT)) add_to_entry(words, entries[item], kind, size, total);
    if (CACHES && !goes_on && entries[item] == NO_SLOT && slots[item] != NO_SLOT)
      add_to_output(cells, slots[item], kind, size, total);
  }
  if (!doubts) return 0;
  u32 losses = 0;
  UNROLL
  for (int item = 0; item < ITEMS; item++)
    if (slots[item] != NO_SLOT) losses |= find_losses(real_of(results, item, word, size), factor);
  return losses;
}

// Only positions begin .. end - 1 count. Returns the losses of all columns, side by side.
DEVICE u32 add_tile(const Arguments *arguments, Tally *tally, i64 tile, u32 begin, u32 end) {
  i64 first = first_of_warp(arguments, tile);
  u32 results[BATCH * RESULT_WORDS] = {0}, slots[ITEMS], entries[ITEMS], losses = 0;
  compute_batch(arguments, tally, tile, first, results);
  UNROLL
  for (int item = 0; item < ITEMS; item++) {
    Spot spot = spot_in_rows(first, item / VECTOR, item % VECTOR);
    bool counts = !WINDOWED || (u32)spot.first + spot.offset - begin < end - begin;
    slots[item] = counts ? (u32)result_of(results, item, SLOT_WORD, 4) : NO_SLOT;
    entries[item] = entry_of(slots[item]);
  }
#define ADD_COLUMN(number, kind, size, word, entry_word, place, parameter)                             \
  losses |= add_column(slots, entries, results, kind, size, word, words_of_entries(entry_word),        \
                       arguments->places[place].data, f64_from_bits(arguments->parameters[parameter])) \
            << LOSS_FLAGS * number;
  COLUMNS(ADD_COLUMN)
  return losses;
}

// What a block totals in one go.
typedef struct {
  u32 first, last; // tiles
  u32 begin, end;  // the positions that count, if WINDOWED
  u32 base, count; // the slots that the entries stand for, unless it CACHES
  bool is_alone;   // no other block has rows for those slots, which hold nothing yet
} Piece;

DEVICE u32 total_piece(const Arguments *arguments, Tally *tally, Piece piece) {
  ROLLED
  for (u32 entry = threadIdx.x; entry < piece.count; entry += THREADS) {
#define CLEAR(number, kind, size, word, entry_word, place, parameter) \
  clear_entry(words_of_entries(entry_word), entry, kind, size);
    COLUMNS(CLEAR)
    if (CACHES) tags()[entry] = NO_SLOT;
  }
  __syncthreads();
  u32 losses = 0;
  ROLLED
  for (u32 tile = piece.first; tile <= piece.last; tile++)
    losses |= add_tile(arguments, tally, tile, piece.begin, piece.end);
  __syncthreads();
  // A thread reads only the entries that it will clear. One that no slot has is empty.
  ROLLED
  for (u32 entry = threadIdx.x; entry < piece.count; entry += THREADS) {
    u32 slot = CACHES ? tags()[entry] : piece.base + entry;
#define HAND_IN(number, kind, size, word, entry_word, place, parameter) \
  hand_in(arguments->places[place].data, slot, kind, size,              \
          read_entry(words_of_entries(entry_word), entry, kind, size), piece.is_alone);
    COLUMNS(HAND_IN)
  }
  return losses;
}

DEVICE u32 share(u32 whole, u32 block) { return whole / gridDim.x * block + whole % gridDim.x * block / gridDim.x; }

// A window takes about as long as if it had a further row for each slot, and those count toward a share too.
DEVICE u32 total_windows(const Arguments *arguments, Tally *tally) {
  const Launch *launch = &arguments->launch;
  const u32 *ends = (const u32 *)arguments->places[LAST_PLACE].data;
  u32 windows = (u32)arguments->places[LAST_PLACE].end, size = 1U << launch->window_bits;
  u32 toll = min(size, 0x80000000U / windows);
  u32 whole = ends[windows - 1] + windows * toll, from = share(whole, blockIdx.x), to = share(whole, blockIdx.x + 1);
  u32 window = 0, losses = 0;
  for (u32 step = 1U << (31 - __clz(windows)); step; step /= 2)
    if (window + step <= windows && ends[window + step - 1] + (window + step) * toll <= from) window += step;
  for (; window < windows; window++) {
    u32 start = window ? ends[window - 1] : 0, tolls = (window + 1) * toll, base = window * size;
    if (start + tolls >= to) break;
    u32 begin = max(start + tolls, from) - tolls, end = min(ends[window] + tolls, to) - tolls;
    bool is_alone = launch->is_fresh && begin == start && end == ends[window];
    const Piece piece = {begin / TILE, (end - 1) / TILE, begin, end, base, min(size, launch->slots - base), is_alone};
    if (begin < end) losses |= total_piece(arguments, tally, piece);
  }
  return losses;
}

DEVICE u32 total_share(const Arguments *arguments, Tally *tally) {
  const Launch *launch = &arguments->launch;
  if (WINDOWED) return total_windows(arguments, tally);
  u32 first = CACHES ? blockIdx.x : share((u32)launch->tiles, blockIdx.x);
  u32 last = CACHES ? blockIdx.x : share((u32)launch->tiles, blockIdx.x + 1) - 1;
  const Piece piece = {
      first, last, 0, 0, 0, CACHES ? ENTRIES : launch->slots, !CACHES && launch->is_fresh && gridDim.x == 1};
  return total_piece(arguments, tally, piece);
}

DEVICE void report_losses(u64 *outcome, int number, u32 losses) {
  UNROLL
  for (int flag = 0; flag < LOSS_FLAGS; flag++)
    if (__syncthreads_or(losses >> flag & 1) && threadIdx.x == 0) ((volatile u8 *)(outcome + 2 + number))[flag] = 1;
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) run(const Arguments given) {
  await_earlier_kernels();
  if (is_skipped(&given.launch)) return;
  Tally tally;
  start_tally(&given, &tally);
  u32 losses = total_share(&given, &tally);
#define REPORT(number, kind, size, word, entry_word, place, parameter) \
  if (kind == WIDE && given.launch.outcome) report_losses(given.launch.outcome, number, losses >> LOSS_FLAGS * number);
  COLUMNS(REPORT)
  (void)losses;
  finish_tally(&given, &tally);
}
