// A pass whose scan sees only the last few elements. A tile starts with a halo, which the tile before also reads, and
// which holds all that the rest of it needs: so no block waits for another. The source defines what it does for
// scan.cuh, and always finishes in rows.
//
// Warps load and store rows, and between the two each thread takes a run of adjacent elements. The window that ends in
// a run is a suffix of what precedes the run and a prefix of the run, as in van Herk's method.
#pragma once

// An odd length keeps the threads' runs, and those at any lag, clear of bank conflicts.
enum { RUN = ROWS * VECTOR + 1 };

// Of some adjacent elements, combined from the last head on.
typedef struct {
  Columns columns;
  bool head;
} State;

enum { VECTOR_BYTES = VECTOR * sizeof(Columns) };

typedef struct __align__(VECTOR_BYTES % 16 ? VECTOR_BYTES & -VECTOR_BYTES : 16) {
  Columns at[VECTOR];
}
Vector;

// ---- Shared memory: the tile's columns, a state for each thread, and the tile's head flags ----

DEVICE Columns *tile_columns(void) { return (Columns *)shared_memory(); }
DEVICE State *run_totals(void) { return (State *)(tile_columns() + THREADS * RUN); }
DEVICE u8 *tile_heads(void) { return (u8 *)(run_totals() + THREADS); }

DEVICE int offset_in_rows(int row) { return WARP * STRETCH + row * ROW + LANE * VECTOR; }

// ---- Rows ----

// Position 0, whose offset in the tile is `zero`, is a head. That keeps the padding before it out of every window.
DEVICE void feed_batch(const Arguments *arguments, Tally *tally, i64 first, int first_row, int zero) {
  u32 windows[WINDOW_WORDS] = {0};
  load_for_feed(arguments, windows, 0, first);
  UNROLL
  for (int row = 0; row < BATCH; row++) {
    u32 held[HELD_WORDS + 1] = {0}, heads = 0;
    Vector vector;
    UNROLL
    for (int index = 0; index < VECTOR; index++) {
      Spot spot = spot_in_rows(first, row, index);
      bool head = feed(arguments, tally, spot, windows, held);
      vector.at[index] = lift(arguments, spot, held, head);
      put_bits(&heads, index, 1, head);
    }
    int offset = offset_in_rows(first_row + row);
    *(Vector *)(tile_columns() + offset) = vector;
    if (SEGMENTED) write_element(tile_heads() + offset, VECTOR, heads | (offset == zero) << 1);
  }
}

DEVICE void finish_batch(const Arguments *arguments, Tally *tally, i64 first, int first_row) {
  u32 windows[WINDOW_WORDS] = {0}, results[BATCH * RESULT_WORDS] = {0};
  load_for_finish(arguments, windows, 0, first);
  UNROLL
  for (int row = 0; row < BATCH; row++) {
    Vector vector = *(const Vector *)(tile_columns() + offset_in_rows(first_row + row));
    u32 heads = SEGMENTED ? (u32)read_element(tile_heads() + offset_in_rows(first_row + row), VECTOR) : 0;
    UNROLL
    for (int index = 0; index < VECTOR; index++) {
      finish(arguments, tally, spot_in_rows(first, row, index), windows, results + row * RESULT_WORDS,
             heads >> 8 * index & 1, vector.at[index]);
    }
  }
  store_batch(arguments, first, results);
}

// ---- Runs ----
// Flags are the bits of a word, which takes far fewer instructions than carrying one along with each state.

DEVICE u32 heads_from(int start, int count, int zero) {
  if (!SEGMENTED) return (u32)(zero - start) < count ? 1U << (zero - start) : 0;
  u32 heads = 0;
  UNROLL
  for (int index = 0; index < count; index++) heads |= (u32)(tile_heads()[start + index] != 0) << index;
  return heads;
}

// Copies each flag onto all the bits above it, or below it, that no cut parts from it. Cut k is below bit k.
DEVICE u32 spread(u32 flags, u32 cuts, bool upwards) {
  u32 open = upwards ? ~cuts : ~cuts >> 1;
  UNROLL
  for (int distance = 1; distance <= RUN; distance *= 2) {
    flags |= open & (upwards ? flags << distance : flags >> distance);
    open &= upwards ? open << distance : open >> distance;
  }
  return flags;
}

DEVICE Columns extend(const Arguments *arguments, Columns earlier, Columns later, bool head) {
  Columns both = combine(arguments, earlier, later);
  return head ? later : both;
}

DEVICE State join(const Arguments *arguments, State earlier, State later) {
  State state = {extend(arguments, earlier.columns, later.columns, later.head), earlier.head || later.head};
  return state;
}

DEVICE State state_at(int offset, int zero) {
  State state = {tile_columns()[offset], heads_from(offset, 1, zero) != 0};
  return state;
}

// The total of that many runs before the thread's, by doubling. It means nothing for a thread that has fewer.
DEVICE State total_of_runs(const Arguments *arguments, int count, const Columns *run, u32 heads) {
  State span = {run[0], heads != 0}, total = span;
  UNROLL
  for (int index = 1; index < RUN; index++)
    span.columns = extend(arguments, span.columns, run[index], heads >> index & 1);
  ROLLED
  for (int step = 1; step <= count; step *= 2) {
    int taken = count & (step - 1);
    if (step > 1) __syncthreads();
    run_totals()[threadIdx.x] = span;
    __syncthreads();
    State part = run_totals()[(threadIdx.x - 1 - taken) % THREADS];
    if (count & step) total = taken ? join(arguments, part, total) : part;
    span = join(arguments, run_totals()[(threadIdx.x - step) % THREADS], span);
  }
  return total;
}

// From each of RUN elements up to the next cut. `rest` is what lies between the last of them and that.
DEVICE void find_suffixes(const Arguments *arguments, int start, int zero, u32 cuts, State rest, Columns *suffixes) {
  u32 has_head = spread(heads_from(start, RUN, zero) | (u32)rest.head << RUN, cuts, false);
  Columns suffix = rest.columns;
  UNROLL
  for (int index = RUN - 1; index >= 0; index--) {
    Columns element = tile_columns()[start + index], longer = extend(arguments, element, suffix, has_head >> index & 2);
    suffixes[index] = suffix = cuts >> index & 2 ? element : longer;
  }
}

// Replaces each element after the halo by the total of it and the `lag` before it.
DEVICE void slide(const Arguments *arguments, int lag, int halo, int zero) {
  int first = halo - EXCLUSIVE, start = first % RUN + threadIdx.x * RUN;
  bool works = start >= first && start < TILE;
  if (start > TILE) start = TILE;
  Columns *run = tile_columns() + start, suffixes[RUN];
  // A run is cut every `lag` elements, so that each window spans one cut. That at `end` is the first beyond the run.
  u32 cuts = 0, heads = heads_from(start, RUN, zero);
  int end = 0;
  ROLLED
  for (; end < RUN; end += lag) cuts |= 1U << end;
  if (end == RUN) cuts |= 1U << RUN;

  int whole = end / RUN - 1, index = end - whole * RUN - 1;
  State rest = {};
  if (whole) rest = total_of_runs(arguments, whole, run, heads);
  if (works) {
    if (!whole && index >= RUN) rest = state_at(start - lag + index--, zero);
    ROLLED
    for (; index >= RUN; index--) rest = join(arguments, state_at(start - lag + index, zero), rest);
    find_suffixes(arguments, start - lag, zero, cuts, rest, suffixes);
  }
  // An exclusive scan writes one element on, and so into the next run.
  Columns prefix = run[0];
  __syncthreads();
  if (!works) return;

  u32 has_head = spread(heads, cuts, true);
  UNROLL
  for (index = 0; index < RUN; index++) {
    Columns total = extend(arguments, suffixes[index], prefix, has_head >> index & 1);
    if (index + 1 < RUN) prefix = extend(arguments, prefix, run[index + 1], (heads | cuts) >> index & 2);
    run[index + EXCLUSIVE] = total;
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) run(const Arguments given) {
  await_earlier_kernels();
  if (is_skipped(&given.launch)) return;
  const Arguments *arguments = &given;
  Tally tally;
  start_tally(arguments, &tally);
  int halo = (int)-given.launch.origin;
  i64 of_tile = blockIdx.x * (i64)(TILE - halo) - halo, first = of_tile + WARP * STRETCH;
  int zero = nearby(-of_tile);
  ROLLED
  for (int row = 0; row < ROWS; row += BATCH) feed_batch(arguments, &tally, first + row * ROW, row, zero);
  // Memory would be idle while this block computes.
  if (given.launch.ahead) prefetch_inputs(arguments, (blockIdx.x + (i64)given.launch.ahead) * (TILE - halo));
  __syncthreads();
  slide(arguments, given.launch.lag, halo, zero);
  __syncthreads();
  ROLLED
  for (int row = 0; row < ROWS && WARP * STRETCH >= halo; row += BATCH)
    finish_batch(arguments, &tally, first + row * ROW, row);
  finish_tally(arguments, &tally);
}
