// The state of a scan over some stretch of elements. The source defines Columns and combine().
// Nothing here needs an identity, or an operator that commutes.
#pragma once

typedef struct {
  Columns columns; // combined from the last head on
  u32 head;        // whether a segment starts in the stretch
} State;

enum { COLUMN_WORDS = WORDS(sizeof(Columns)), STATE_WORDS = COLUMN_WORDS + SEGMENTED };

typedef union {
  State state;
  u32 words[WORDS(sizeof(State))];
} StateWords;

// `earlier` counts only if it is present.
DEVICE State join(const Arguments *arguments, bool present, State earlier, State later) {
  if (present && !(SEGMENTED && later.head)) later.columns = combine(arguments, earlier.columns, later.columns);
  if (SEGMENTED && present) later.head |= earlier.head;
  return later;
}

DEVICE State state_of_lane(State state, int lane) {
  StateWords moved = {state};
  UNROLL
  for (int k = 0; k < STATE_WORDS; k++) moved.words[k] = __shfl_sync(ALL_LANES, moved.words[k], lane & 31);
  return moved.state;
}

// Inclusive, over the first `count` lanes, which is at most `most`.
DEVICE State scan_lanes(const Arguments *arguments, State state, int count, int most) {
  UNROLL
  for (int distance = 1; distance < most; distance *= 2) {
    state = join(arguments, LANE >= distance && LANE < count, state_of_lane(state, LANE - distance), state);
  }
  return state;
}
