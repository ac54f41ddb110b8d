// Keys of any kind as unsigned numbers in the same order, in as small a range as a survey of them allows.
#pragma once

#include "array/kinds.h"
#include "ops/ops.h"

// A value's ordered bits are base + (key << shift).
typedef struct {
  Dtype value_type, key_type;
  bool descending;
  Bits lowered; // is first taken from each value, which wraps a gap round to the end
  Bits base;
  int shift;
  Bits greatest, varying; // of the keys, and the bits in which they may differ
  Bits differing;         // those in which the ordered bits may
  bool lossy;             // there may be a -0 or a NaN that its key does not bring back
} KeyCode;

// Further reductions for the pass that surveys some keys, which spares them a launch and a wait of their own.
typedef struct {
  int count;
  Operator ops[MAX_COLUMNS - KEY_SURVEY_WORDS + 1];
  Expr *columns[MAX_COLUMNS - KEY_SURVEY_WORDS + 1];
  Bits found[MAX_COLUMNS - KEY_SURVEY_WORDS + 1];
} Riders;

// Text gets codes in its order. The least key is 0 if `tight`, and otherwise whatever makes the fewest digits.
// Takes a pass over the values and waits for it, unless the facts tell and `riders` is NULL.
KeyCode key_code(Operation *o, Term *values, bool descending, bool tight, Riders *riders);
bool key_code_is_known(const Term *values, bool descending);
// Likewise, but for any values of the type, and so with no pass. The keys are their ordered bits.
KeyCode key_code_of_type(Operation *o, Term *values, bool descending);
// What makes ordered bits of a value that has been lowered.
KeyOrder key_order(const KeyCode *code);
Expr *key_encode(Builder *b, const KeyCode *code, Expr *values);
Expr *key_decode(Builder *b, const KeyCode *code, Expr *keys);

// One key, or several in one number.
typedef struct {
  Expr *expr; // unsigned
  Bits greatest, varying;
} KeyWord;

// Ascending, and from 0.
KeyWord key_word(Operation *o, Term values);
// Adds a lesser key to a word, which may start zeroed. False, with no change, if that would pass 64 bits.
bool key_word_append(Builder *b, KeyWord *word, KeyWord lesser);
