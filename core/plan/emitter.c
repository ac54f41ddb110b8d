// Writing steps, and finding those that are there already.
#include <string.h>

#include "plan/lowering.h"

static int weight_of(const Step *step) {
  if (step->kind == STEP_APPLY) return operator_table[step->slot].cost;
  return step->kind == STEP_LOAD || step->kind == STEP_FETCH || step->kind == STEP_SELECT || step->kind == STEP_CHECK;
}

static int overflow(Emitter *e) {
  e->full = true;
  return 0;
}

Value emit_new_step(Emitter *e, StepKind kind, Dtype type, int slot, Value a, Value b, Value c) {
  Program *program = e->program;
  if (program->count == MAX_STEPS) return (Value)overflow(e);
  program->steps[program->count] = (Step){(uint8_t)kind, (uint8_t)type, (int16_t)slot, a, b, c};
  e->weight += weight_of(&program->steps[program->count]);
  return (Value)program->count++;
}

Value emit_step(Emitter *e, StepKind kind, Dtype type, int slot, Value a, Value b, Value c) {
  Step step = {(uint8_t)kind, (uint8_t)type, (int16_t)slot, a, b, c};
  // An equal step would come after its operands.
  int last_operand = a > b ? (a > c ? a : c) : (b > c ? b : c);
  for (int k = last_operand + 1; k < e->program->count; k++)
    if (memcmp(&e->program->steps[k], &step, sizeof step) == 0) return (Value)k;
  return emit_new_step(e, kind, type, slot, a, b, c);
}

Value emit_leaf(Emitter *e, StepKind kind, Dtype type, int slot) {
  return emit_step(e, kind, type, slot, NO_VALUE, NO_VALUE, NO_VALUE);
}

int emit_parameter_slot(Emitter *e, Bits bits) {
  if (e->pass->parameter_count == MAX_PARAMETERS) return overflow(e);
  e->pass->parameters[e->pass->parameter_count] = bits;
  return e->pass->parameter_count++;
}

Value emit_parameter(Emitter *e, Dtype type, Bits bits) {
  return emit_new_step(e, STEP_PARAMETER, type, emit_parameter_slot(e, bits), NO_VALUE, NO_VALUE, NO_VALUE);
}

Value emit_literal(Emitter *e, Dtype type, Bits bits) {
  if (e->pass->literal_count == MAX_LITERALS) return (Value)overflow(e);
  e->pass->literals[e->pass->literal_count] = bits;
  return emit_new_step(e, STEP_LITERAL, type, e->pass->literal_count++, NO_VALUE, NO_VALUE, NO_VALUE);
}

Value emit_apply(Emitter *e, Operator op, Value a, Value b) {
  if (op == OP_COPY || a >= e->program->count) return a; // the latter only in a pass that is being given up
  return emit_step(e, STEP_APPLY, operator_result_type(op, e->program->steps[a].type), (int)op, a, b, NO_VALUE);
}

Value emit_both(Emitter *e, Value a, Value b) {
  if (a == NO_VALUE || a == b) return b;
  if (b == NO_VALUE) return a;
  return emit_apply(e, OP_AND, a, b);
}

Value emit_below(Emitter *e, Value base, int64_t bound) {
  if (base != NO_VALUE) return emit_apply(e, OP_LT, base, emit_parameter(e, DTYPE_I64, (Bits)bound));
  // Equal bounds are merged, unlike other parameters: they come from the recipe's form, such as the edge of a diff.
  for (int k = 0; k < e->program->count; k++) {
    const Step *step = &e->program->steps[k];
    if (step->kind == STEP_BELOW && e->pass->parameters[step->slot] == (Bits)bound) return (Value)k;
  }
  return emit_leaf(e, STEP_BELOW, DTYPE_BOOL, emit_parameter_slot(e, (Bits)bound));
}

int input_slot(Emitter *e, StepKind kind, const Region *region) {
  Pass *pass = e->pass;
  for (int k = 0; k < e->program->count; k++) {
    const Step *step = &e->program->steps[k];
    if (step->kind != kind) continue;
    Region *known = &pass->inputs[step->slot];
    if (known->buffer != region->buffer || known->offset != region->offset || known->stride != region->stride ||
        known->type != region->type || known->end < region->begin || region->end < known->begin)
      continue;
    if (region->begin < known->begin) known->begin = region->begin;
    if (region->end > known->end) known->end = region->end;
    return step->slot;
  }
  if (pass->input_count == MAX_INPUTS) return overflow(e);
  pass->inputs[pass->input_count] = *region;
  return pass->input_count++;
}
