// A program made ready to run on many positions at once: each step fills a register, which is an array of values.
#pragma once

#include "cpu/span.h"
#include "plan/loops.h"

typedef struct {
  Step step;
  int16_t home;   // its register
  int8_t result;  // which of the routine's results it is, or -1
  bool invariant; // the same at every position, so computed once
  bool in_loop;   // computed along with the start of a loop around it
  Bits constant;  // the parameter or literal that it names; for the start of a loop, its end
} PlacedStep;

typedef struct {
  int count, register_count;
  PlacedStep *steps;
} Routine;

// Registers are reused, so whatever reads a value from outside the program has to say so.
typedef struct {
  const Value *results; // read after the last step
  int result_count;
  const Sink *sink; // these two may be NULL
  const Scan *scan; // which reads at the first STEP_SCANNED, or else after the last step
} Readers;

// The program is one of the pass's. Its steps are placed at *room, which moves past them.
void routine_prepare(Routine *routine, const Pass *pass, const Program *program, Readers readers, PlacedStep **room);
// `wanted`, a power of two, halved until a thread's registers of that many elements take a few megabytes at most.
int64_t routine_width(const Routine *routine, int64_t wanted);

// One thread's registers for a routine.
typedef struct {
  const Routine *routine;
  const Span *inputs;
  int64_t width; // elements in a register
  char *memory;
  size_t pitch;
  const void **values; // where each step's values lie: in its register, or in an array itself
  uint64_t fault_key;  // the least that its checks have found
  Bits fault_value;
  LoopWatch *watch; // to be set after registers_start() if the pass loops
} Registers;

void registers_lay_out(Registers *registers, const Routine *routine, int64_t width, Arena *arena);
// Computes the invariant steps.
void registers_start(Registers *registers, const Span *inputs);
// Computes n values of a fetch, apply, cast, bitcast or select into `out`, or checks as many. A loop is run at its
// start, and `out` must be the register of any step of it but a final value.
void registers_compute(Registers *registers, int step, void *out, int64_t n);

static inline void *register_of(const Registers *registers, int step) {
  return registers->memory + (size_t)registers->routine->steps[step].home * registers->pitch;
}

static inline const void *registers_optional(const Registers *registers, Value value) {
  return value == NO_VALUE ? NULL : registers->values[value];
}

static inline Dtype routine_type(const Routine *routine, Value value) { return routine->steps[value].step.type; }
