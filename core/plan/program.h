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
  STEP_APPLY,     // the operator `slot` on a, and on b, of one type
  STEP_CAST,      // a: to bool, whether it is nonzero; from float to integer, SATURATE; otherwise as in C
  STEP_BITCAST,   // a, of equal size; never to bool
  STEP_SELECT,    // a ? b : c
  STEP_CHECK,     // if a (bool): fault number `slot` at index b (i64) with the value c (8 bytes). Has no value
  STEP_SCANNED,   // column `slot` of the scan
  STEP_ARGUMENT,  // in a combiner: column `slot` of the earlier state, or column `slot` - columns of the later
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
// A scan's may also fetch and check (at no index), and so must only ever be run on real states that are adjacent.
typedef struct {
  int columns; // 0 if the pass has no such combiner
  Value results[MAX_COLUMNS];
  Program program;
} Combiner;
