// What a pass computes at each position, and how it combines. The inputs, parameters and literals are in pass.h.
#pragma once

#include "expr/expr.h"

enum {
  MAX_STEPS = 12288,
  MAX_INPUTS = 48,
  MAX_PARAMETERS = 192,
  MAX_LITERALS = 4096,
  MAX_CHECKS = 1024,
};

// The number of the step that computes it.
typedef int16_t Value;
enum { NO_VALUE = -1 };

typedef enum {
  STEP_POSITION,  // i64
  STEP_PARAMETER, // parameters[slot]
  STEP_LITERAL,   // literals[slot], which unlike a parameter is part of the shape
  STEP_BELOW,     // bool: position < parameters[slot], an i64
  STEP_LOAD,      // inputs[slot] at the position if that is in begin .. end - 1; elsewhere any valid element or zero
  STEP_FETCH,     // inputs[slot] at index a (i64) if b (bool; always, if NO_VALUE), else zero without a memory access
  STEP_APPLY,     // the operator `slot` on a, and on b, of one type that is no half; those are cast only to f32
  STEP_CAST,      // a: to bool, whether it is nonzero; from float to integer, SATURATE; otherwise as in C
  STEP_BITCAST,   // a, of equal size; never to bool
  STEP_SELECT,    // a ? b : c
  STEP_CHECK,     // if a (bool): fault number `slot` at index b (i64) with the value c (8 bytes). Has no value
  STEP_SCANNED,   // column `slot` of the scan
  STEP_ARGUMENT,  // in a combiner: column `slot` of the earlier state, or column `slot` - columns of the later
  // A loop is these in their order, with its body between STEP_LOOP and STEP_NEXT. The body runs at least once. It has
  // pure steps, fetches and loops, and reads nothing from outside but parameters and literals. From outside, only a
  // STEP_FINAL reads what comes before the STEP_REPEAT. The operands link all that a round needs, so that what a step
  // is computed from still comes before it.
  STEP_CARRIED, // a in the first round
  STEP_LOOP,    // a bool of no meaning
  STEP_NEXT,    // a, which the carried value b is in the next round. c is the STEP_NEXT before, or else the STEP_LOOP
  STEP_REPEAT,  // loop c goes round again if a (bool). b is its last STEP_NEXT, or else c. A bool: the loop was
                // abandoned (see loops.h). If it lies within no other, check number `slot` follows from that
  STEP_FINAL,   // a in the last round of the loop that b repeats
} StepKind;

// Operands are earlier steps, or NO_VALUE. There is no padding, so that shapes can be hashed and compared.
typedef struct {
  uint8_t kind; // StepKind
  uint8_t type; // Dtype of the value
  int16_t slot;
  Value a, b, c;
} Step;

// Every step is needed, by the sink, the scan or a check.
typedef struct {
  int count;
  Step steps[MAX_STEPS];
} Program;

// A function of two states, associative except in a serial scan. Its program has arguments, parameters, literals and
// pure steps, and starts with all the arguments in order, used or not. So a named operator is two arguments and one
// STEP_APPLY.
// A scan's may also fetch, loop and check (at no index), and so must only ever be run on real states that are adjacent.
typedef struct {
  int columns; // 0 if the pass has no such combiner
  Value results[MAX_COLUMNS];
  Program program;
} Combiner;
