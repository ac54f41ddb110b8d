// A script's function, step for step. Its compiler has merged what repeats, so nothing here searches.
#include <stdlib.h>

#include "expr/function.h"
#include "plan/lowering.h"

typedef struct {
  Lowering *lowering;
  Expr *call;
  const Mapping *at;
  Expr *const *captures;
  Value guard;
  Value lengths[MAX_CAPTURES]; // of the captured arrays, as they are needed
  Value zero, one;
  Value values[MAX_INSTRUCTIONS];
} CallLowering;

static Value value_of(const CallLowering *c, int instruction) {
  if (instruction == NO_INSTRUCTION) return NO_VALUE;
  return c->values[instruction];
}

static Value literal_once(CallLowering *c, Value *known, Bits bits) {
  if (*known == NO_VALUE) *known = emit_literal(&c->lowering->emitter, DTYPE_I64, bits);
  return *known;
}

static Value lower_element(CallLowering *c, const Instruction *in) {
  Emitter *e = &c->lowering->emitter;
  Expr *array = c->captures[in->slot];
  Value *length = &c->lengths[in->slot];
  if (*length == NO_VALUE) *length = emit_parameter(e, DTYPE_U64, (Bits)array->length);
  Value index = emit_apply(e, OP_SUB, c->values[in->a], literal_once(c, &c->one, 1));
  Value exists = emit_apply(e, OP_LT, emit_step(e, STEP_CAST, DTYPE_U64, 0, index, NO_VALUE, NO_VALUE), *length);
  Mapping inner = mapping_whole(array->length, index, emit_both(e, emit_both(e, c->guard, value_of(c, in->b)), exists));
  return lower(c->lowering, array, &inner);
}

static void lower_check(CallLowering *c, const Instruction *in) {
  Lowering *l = c->lowering;
  if (l->goal->checks == CHECKS_DONE) return;
  Emitter *e = &l->emitter;
  bool combining = e->program != &e->pass->program;
  Value culprit = in->b == NO_INSTRUCTION ? literal_once(c, &c->zero, 0) : c->values[in->b];
  bool real = in->b != NO_INSTRUCTION && c->call->call.function->code.instructions[in->b].type == DTYPE_F64;
  if (real) culprit = emit_step(e, STEP_BITCAST, DTYPE_I64, 0, culprit, NO_VALUE, NO_VALUE);
  Value index = combining ? literal_once(c, &c->zero, 0) : lower_index(l, c->at);
  lower_fault(l, (Check){c->call, in->slot, real, .placed = !combining}, emit_both(e, c->guard, c->values[in->a]),
              index, culprit);
}

static Value lower_instruction(CallLowering *c, const Instruction *in) {
  Lowering *l = c->lowering;
  Value a = value_of(c, in->a), b = value_of(c, in->b);
  switch (in->code) {
  case CODE_ARGUMENT: return lower(l, c->call->operands[in->slot], c->at);
  case CODE_CAPTURE: return lower(l, c->captures[in->slot], c->at);
  case CODE_LITERAL: return emit_literal(&l->emitter, in->type, in->literal);
  case CODE_APPLY: return emit_new_step(&l->emitter, STEP_APPLY, in->type, in->slot, a, b, NO_VALUE);
  case CODE_CAST: return emit_new_step(&l->emitter, STEP_CAST, in->type, 0, a, NO_VALUE, NO_VALUE);
  case CODE_SELECT: return emit_new_step(&l->emitter, STEP_SELECT, in->type, 0, a, b, value_of(c, in->c));
  case CODE_ELEMENT: return lower_element(c, in);
  default: lower_check(c, in); return NO_VALUE;
  }
}

void lower_call(Lowering *l, Expr *call, const Mapping *at, Value *results) {
  const ScalarFunction *function = call->call.function;
  // Calls nest as deep as recipes do, so this is kept off the stack.
  CallLowering *c = malloc(sizeof *c);
  if (!c) {
    l->emitter.full = l->out_of_memory = true;
    return;
  }
  c->lowering = l;
  c->call = call;
  c->at = at;
  c->captures = call->operands + function->argument_count;
  c->guard = c->zero = c->one = NO_VALUE;
  for (int k = 0; k < MAX_CAPTURES; k++) c->lengths[k] = NO_VALUE;
  if (function->can_fault) {
    Value guard = lower_optional(l, call->operands[call->operand_count - 1], at);
    c->guard = emit_both(&l->emitter, guard, lower_presence(l, at));
  }
  const FunctionCode *code = &function->code;
  for (int k = 0; k < code->count && !lowering_stopped(l); k++)
    c->values[k] = lower_instruction(c, &code->instructions[k]);
  for (int k = 0; k < code->result_count && !lowering_stopped(l); k++) results[k] = c->values[code->results[k]];
  free(c);
}
