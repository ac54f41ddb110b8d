// A window is a batch of rows of one input, held in a warp's registers, with the few elements before and after it.
// Loads that differ only by a small lag share a window, and take their neighbours from other lanes.
//
// `direction` is 1 or -1 for packed elements, which move as whole vectors where they happen to be aligned, and 0 for
// any other stride. A vector's elements lie in its words as they do in memory.
#pragma once

// Row -1 and row BATCH hold the neighbours.
DEVICE int window_row(int row, int size) { return (row + 1) * WORDS(VECTOR * size); }

DEVICE int in_memory_order(int index, int count, int direction) { return direction < 0 ? count - 1 - index : index; }

DEVICE i64 stride_of(const Place *place, int size, int direction) {
  return direction ? direction * size : place->stride;
}

// The lowest address of `count` packed elements.
DEVICE char *packed_address(const Place *place, i64 first, int count, int size, int direction) {
  return place->data + (direction < 0 ? -(first + count - 1) : first) * size;
}

// Whether `span` elements from `first` on all exist, and can move in aligned pieces of `count` elements.
DEVICE bool moves_in_pieces(const Place *place, i64 first, int span, int count, int size, int direction) {
  return direction && first >= place->begin && first + span <= place->end &&
         (u64)packed_address(place, first, count, size, direction) % piece_bytes(count * size) == 0;
}

// Whole words cover a vector wherever it starts. They hold up to this many bytes of its neighbours too.
enum { WORD_SLACK = 8 };

DEVICE bool moves_in_words(const Place *place, i64 first, int span, int size, int direction) {
  int slack = size < 4 ? WORD_SLACK / size : 0;
  return direction && first - slack >= place->begin && first + span + slack <= place->end;
}

DEVICE void read_skewed_vector(u32 *words, const char *from, int size) {
  int skew = size < 4 ? (int)((u64)from % 4) : 0, step = size == 8 ? 8 : 4;
  UNROLL
  for (int at = 0; at < VECTOR * size; at += step) {
    const char *word = from - skew + at;
    read_piece(words + at / 4, word, step);
    if (size < 4) words[at / 4] = __funnelshift_r(words[at / 4], *(const u32 *)(word + 4), 8 * skew);
  }
}

// For walks side by side, each lane has its own `first`, and the host has seen to it that packed vectors are aligned.
DEVICE void load_vector(u32 *words, const Place *place, i64 first, int size, int direction) {
  if (direction && VECTOR > 1) {
    UNROLL
    for (int at = 0; at < VECTOR * size; at += 16)
      read_piece(words + at / 4, packed_address(place, first, VECTOR, size, direction) + at,
                 piece_bytes(VECTOR * size));
    return;
  }
  UNROLL
  for (int index = 0; index < VECTOR; index++)
    if (!RAGGED || (first + index >= place->begin && first + index < place->end))
      put_bits(words, index, size,
               read_element(place->data + (first + index) * stride_of(place, size, direction), size));
}

DEVICE void load_rows(u32 *window, const Place *place, i64 first, int size, int direction) {
  if (WALKS && !STAGED) return load_vector(window + window_row(0, size), place, first, size, direction);
  i64 mine = first + LANE * VECTOR;
  int bytes = VECTOR * size;
  if (moves_in_pieces(place, first, BATCH * ROW, VECTOR, size, direction)) {
    const char *from = packed_address(place, mine, VECTOR, size, direction);
    UNROLL
    for (int row = 0; row < BATCH; row++) {
      UNROLL
      for (int at = 0; at < bytes; at += 16) {
        read_piece(window + window_row(row, size) + at / 4, from + direction * row * ROW * size + at,
                   piece_bytes(bytes));
      }
    }
    return;
  }
  if (SKEWED && moves_in_words(place, first, BATCH * ROW, size, direction)) {
    const char *from = packed_address(place, mine, VECTOR, size, direction);
    UNROLL
    for (int row = 0; row < BATCH; row++)
      read_skewed_vector(window + window_row(row, size), from + direction * row * ROW * size, size);
    return;
  }
  i64 stride = stride_of(place, size, direction);
  const char *from = place->data + mine * stride;
  int begin = nearby(place->begin - mine), end = nearby(place->end - mine);
  UNROLL
  for (int row = 0; row < BATCH; row++) {
    UNROLL
    for (int index = 0; index < VECTOR; index++) {
      int offset = row * ROW + index;
      u64 bits = offset >= begin && offset < end ? read_element(from + offset * stride, size) : 0;
      put_bits(window + window_row(row, size), in_memory_order(index, VECTOR, direction), size, bits);
    }
  }
}

DEVICE u64 *handed_words(const Place *place, i64 tile, int before, int element) {
  return (u64 *)place->edges + 2 * (tile * before + element);
}

// A tile's first act, if its window's edges are handed on.
DEVICE void hand_on_edge(const Launch *launch, const Place *place, i64 tile, int size, int before) {
  i64 position = (tile + 1) * TILE - before + threadIdx.x;
  if (threadIdx.x >= before || tile + 1 == launch->tiles) return;
  u64 bits = position >= place->begin && position < place->end
                 ? read_element(place->data + position * place->stride, size)
                 : 0;
  u32 words[2] = {(u32)bits, (u32)(bits >> 32)};
  publish_words(handed_words(place, tile + 1, before, threadIdx.x), words, WORDS(size), launch->epoch);
}

DEVICE u64 load_neighbour(const Launch *launch, const Place *place, i64 tile, i64 position, int size, int before,
                          int after, int edges) {
  if (position < place->begin || position >= place->end) return 0;
  const char *from = place->data + position * place->stride;
  int offset = (int)(position - launch->origin - tile * TILE);
  if (edges == EDGES_HANDED && offset < 0 && tile > 0) {
    u32 words[2] = {0};
    await_words(words, handed_words(place, tile, before, before + offset), WORDS(size), launch->epoch);
    return get_bits(words, 0, 8);
  }
  if (edges == EDGES_COPIED && place->edges && (offset < 0 || offset >= TILE))
    from = place->edges + (tile * (before + after) + before + (offset < 0 ? offset : offset - TILE)) * size;
  return read_element(from, size);
}

// The window starts as zeros.
DEVICE void load_window(u32 *window, const Launch *launch, const Place *place, i64 tile, i64 first, int size,
                        int direction, int before, int after, int edges) {
  load_rows(window, place, first, size, direction);
  UNROLL
  for (int index = 0; index < VECTOR; index++) {
    int offset = LANE * VECTOR + index, slot = in_memory_order(index, VECTOR, direction);
    if (VECTOR - index <= before && ROW - offset <= before)
      put_bits(window + window_row(-1, size), slot, size,
               load_neighbour(launch, place, tile, first - ROW + offset, size, before, after, edges));
    if (index < after && offset < after)
      put_bits(window + window_row(BATCH, size), slot, size,
               load_neighbour(launch, place, tile, first + BATCH * ROW + offset, size, before, after, edges));
  }
  if (edges == EDGES_HANDED) __syncwarp();
}

// The element `lag` positions after the spot's. The whole warp calls this together.
DEVICE u64 window_element(const u32 *window, Spot spot, int lag, int size, int direction) {
  int index = (spot.index + lag + ROW) % VECTOR, lanes = (spot.index + lag - index) / VECTOR;
  int slot = in_memory_order(index, VECTOR, direction);
  u64 bits = get_bits(window + window_row(spot.row, size), slot, size);
  if (lanes == 0) return bits;
  // Lanes at one end of the row serve those at the other end, from the adjacent row.
  u64 wrapped = get_bits(window + window_row(spot.row + (lanes < 0 ? -1 : 1), size), slot, size);
  if (lanes < 0 ? LANE >= 32 + lanes : LANE < lanes) bits = wrapped;
  int source = (LANE + lanes) & 31;
  u64 low = __shfl_sync(ALL_LANES, (u32)bits, source);
  return size < 8 ? low : low | (u64)__shfl_sync(ALL_LANES, (u32)(bits >> 32), source) << 32;
}

// `count` adjacent elements, whose words are in the order of their positions.
DEVICE void store_piece(char *to, const u32 *words, int count, int size, int direction) {
  if (direction > 0) {
    write_piece(to, words, count * size);
    return;
  }
  u32 turned[4] = {0};
  UNROLL
  for (int index = 0; index < count; index++) {
    put_bits(turned, count - 1 - index, size, get_bits(words, index, size));
  }
  write_piece(to, turned, count * size);
}

DEVICE void store_rows(const Place *place, i64 first, const u32 *results, int size, int direction) {
  i64 mine = first + LANE * VECTOR;
  int count = piece_bytes(VECTOR * size) / size;
  if (moves_in_pieces(place, first, BATCH * ROW, count, size, direction)) {
    UNROLL
    for (int row = 0; row < BATCH; row++) {
      UNROLL
      for (int at = 0; at < VECTOR; at += count) {
        store_piece(packed_address(place, mine + row * ROW + at, count, size, direction),
                    results + row * RESULT_WORDS + at * size / 4, count, size, direction);
      }
    }
    return;
  }
  i64 stride = stride_of(place, size, direction);
  char *to = place->data + mine * stride;
  int begin = nearby(place->begin - mine), end = nearby(place->end - mine);
  UNROLL
  for (int row = 0; row < BATCH; row++) {
    UNROLL
    for (int index = 0; index < VECTOR; index++) {
      int offset = row * ROW + index;
      if (offset >= begin && offset < end)
        write_element(to + offset * stride, size, get_bits(results + row * RESULT_WORDS, index, size));
    }
  }
}

// Each row has RESULT_WORDS.
DEVICE void store_batch(const Arguments *arguments, i64 first, const u32 *results) {
#define STORE_ROWS(place, word, size, direction) \
  store_rows(&arguments->places[place], first, results + (word), size, direction);
  OUTPUTS(STORE_ROWS)
}

DEVICE void prefetch_tile(const Place *place, i64 first, int size, int direction) {
  enum { LINE = 128 };
  if (!direction || first < place->begin || first + TILE > place->end) return;
  const char *from = packed_address(place, first, TILE, size, direction);
  ROLLED
  for (int at = threadIdx.x * LINE; at < TILE * size; at += THREADS * LINE) prefetch_to_l2(from + at);
}
