// Writing a pass's programs, so that nothing is computed or loaded twice.
#pragma once

#include "plan/pass.h"

typedef struct {
  Pass *pass;
  Program *program; // the pass's own, or a combiner's
  int weight;
  bool full; // something did not fit; the values returned since are meaningless
} Emitter;

// Without looking for an equal one.
Value emit_new_step(Emitter *e, StepKind kind, Dtype type, int slot, Value a, Value b, Value c);
Value emit_step(Emitter *e, StepKind kind, Dtype type, int slot, Value a, Value b, Value c);
Value emit_leaf(Emitter *e, StepKind kind, Dtype type, int slot);
// Parameters are never merged, for then a pass's shape would depend on their values.
int emit_parameter_slot(Emitter *e, Bits bits);
Value emit_parameter(Emitter *e, Dtype type, Bits bits);
Value emit_literal(Emitter *e, Dtype type, Bits bits);
Value emit_apply(Emitter *e, Operator op, Value a, Value b);
// NO_VALUE is true.
Value emit_both(Emitter *e, Value a, Value b);
// base < bound, where a base of NO_VALUE is the position.
Value emit_below(Emitter *e, Value base, int64_t bound);
int input_slot(Emitter *e, StepKind kind, const Region *region);
