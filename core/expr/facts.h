// What passes have found out about some values, so that none has to look again. The values never change: an array that
// is written drops its facts and starts anew. So any thread may add to them at any time. NULL knows nothing.
#pragma once

#include <stdatomic.h>
#include <stdlib.h>

#include "base/dtype.h"
#include "base/threads.h"

enum { KEY_SURVEY_WORDS = 5 };

// How integers go from each to the next.
enum { MOVES_UP = 1, MOVES_DOWN = 2, MOVES_NOWHERE = 4 };
static inline bool is_monotone(int64_t moves) { return !(moves & MOVES_UP) || !(moves & MOVES_DOWN); }

typedef enum {
  FACT_LOWER_BOUND, // of integers
  FACT_UPPER_BOUND,
  FACT_MOVES,                          // all the ways in which they may move
  FACT_REPEATS,                        // whether any stands twice
  FACT_SORTED,                         // known only of values in the ascending order of a sort
  FACT_DISTINCT,                       // how many different values there are
  FACT_LAST_OFFSET,                    // known only of valid offsets
  FACT_SCALE,                          // of floats: how they can be summed exactly
  FACT_LOCALITY,                       // as a map, into elements of 1, 2, 4 and 8 bytes
  FACT_KEY_SURVEY = FACT_LOCALITY + 4, // as keys, upwards and downwards
  FACT_COUNT = FACT_KEY_SURVEY + 2 * KEY_SURVEY_WORDS,
} Fact;

typedef struct {
  atomic_int references;
  atomic_uint known; // a bit for each
  _Atomic int64_t values[FACT_COUNT];
} Facts;

// NULL if there is no memory, which only costs a second look.
static inline Facts *facts_create(void) {
  Facts *facts = malloc(sizeof *facts);
  if (!facts) return NULL;
  atomic_init(&facts->references, 1);
  atomic_init(&facts->known, 0);
  return facts;
}

static inline Facts *facts_retain(Facts *facts) {
  if (facts) atomic_fetch_add_explicit(&facts->references, 1, memory_order_relaxed);
  return facts;
}

static inline void facts_release(Facts *facts) {
  if (facts && drop_reference(&facts->references)) free(facts);
}

static inline bool facts_know(Facts *facts, int fact) { return facts && (facts->known >> fact & 1); }

static inline bool facts_recall(Facts *facts, int fact, int64_t *value) {
  bool known = facts_know(facts, fact);
  if (known) *value = facts->values[fact];
  return known;
}

static inline void facts_note(Facts *facts, int fact, int64_t value) {
  if (!facts) return;
  facts->values[fact] = value;
  facts->known |= 1U << fact;
}

static inline bool facts_within(Facts *facts, int64_t lowest, int64_t highest) {
  int64_t lower, upper;
  return facts_recall(facts, FACT_LOWER_BOUND, &lower) && facts_recall(facts, FACT_UPPER_BOUND, &upper) &&
         lower >= lowest && upper <= highest;
}

static inline bool facts_monotone(Facts *facts) {
  int64_t moves;
  return facts_recall(facts, FACT_MOVES, &moves) && is_monotone(moves);
}

// Keeps the tighter of each pair of bounds.
static inline void facts_note_within(Facts *facts, int64_t lowest, int64_t highest) {
  int64_t known;
  if (!facts_recall(facts, FACT_LOWER_BOUND, &known) || known < lowest) facts_note(facts, FACT_LOWER_BOUND, lowest);
  if (!facts_recall(facts, FACT_UPPER_BOUND, &known) || known > highest) facts_note(facts, FACT_UPPER_BOUND, highest);
}
