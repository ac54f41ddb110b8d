// A program made ready to run on many positions at once: each step fills a register, which is an array of values.
#pragma once

#include "cpu/arena.h"
#include "plan/pass.h"

typedef struct {
  Step step;
  int16_t home;   // its register
  int8_t result;  // which of the routine's results it is, or -1
  bool invariant; // the same at every position, so computed once
} Instruction;

typedef struct {
  int count, registers;
  Instruction instructions[MAX_STEPS];
} Routine;

// Registers are reused, so whatever reads a value from outside the program has to say so.
typedef struct {
  const Value *results; // read after the last step
  int result_count;
  const Sink *sink; // these two may be NULL
  const Scan *scan; // which reads at the first STEP_SCANNED
} Readers;

void routine_prepare(Routine *routine, const Program *program, Readers readers);

// One thread's registers for a routine.
typedef struct {
  const Routine *routine;
  int64_t width; // elements in a register
  char *registers;
  size_t pitch;
  const void *values[MAX_STEPS]; // where each step's values lie: in its register, or in an array itself
} Frame;

void frame_lay_out(Frame *frame, const Routine *routine, int64_t width, Arena *arena);
// Computes the invariant steps.
void frame_start(Frame *frame, const Bits *parameters);
// Computes n values of an apply, cast, bitcast or select into `out`.
void frame_compute(Frame *frame, int step, void *out, int64_t n);

static inline void *frame_register(const Frame *frame, int step) {
  return frame->registers + (size_t)frame->routine->instructions[step].home * frame->pitch;
}

static inline const void *frame_optional(const Frame *frame, Value value) {
  return value == NO_VALUE ? NULL : frame->values[value];
}

static inline Dtype routine_type(const Routine *routine, Value value) { return routine->instructions[value].step.type; }
