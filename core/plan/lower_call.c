// A script's function, step for step. Its compiler has merged what repeats, so nothing here searches.
#include <assert.h>
#include <stdlib.h>

#include "expr/function.h"
#include "plan/loops.h"
#include "plan/lowering.h"

typedef struct {
  Lowering *lowering;
  Expr *call;
  const Mapping *at;
  Expr *const *captures;
  Value guard;
  Value lengths[MAX_CAPTURES]; // of the captured arrays, as they are needed
  Value zero, one;
  int depth;
  Value firsts[MAX_LOOP_DEPTH]; // of each open loop, the first value that it takes in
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

static Value length_once(CallLowering *c, int capture) {
  Value *length = &c->lengths[capture];
  if (*length == NO_VALUE)
    *length = emit_parameter(&c->lowering->emitter, DTYPE_U64, (Bits)c->captures[capture]->length);
  return *length;
}

static Value lower_element(CallLowering *c, const Instruction *in) {
  Emitter *e = &c->lowering->emitter;
  Expr *array = c->captures[in->slot];
  Value length = length_once(c, in->slot);
  Value index = emit_apply(e, OP_SUB, c->values[in->a], literal_once(c, &c->one, 1));
  Value exists = emit_apply(e, OP_LT, emit_step(e, STEP_CAST, DTYPE_U64, 0, index, NO_VALUE, NO_VALUE), length);
  Mapping inner = mapping_whole(array->length, index, emit_both(e, emit_both(e, c->guard, value_of(c, in->b)), exists));
  assert(!c->depth || array->kind == EXPR_LOAD);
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

// ---- Loops ----

// Makes a value from outside one that the loop carries, whose first step is `first`.
static void carry_in(Emitter *e, Value *value, Value first) {
  if (*value == NO_VALUE || *value >= first || e->full) return;
  const Step *step = &e->program->steps[*value];
  if (step->kind != STEP_PARAMETER && step->kind != STEP_LITERAL)
    *value = emit_new_step(e, STEP_CARRIED, step->type, 0, *value, NO_VALUE, NO_VALUE);
}

static void carry_out(Emitter *e, Value *value, Value first) {
  if (*value >= first && !e->full) *value = e->program->steps[*value].a;
}

// For the guard, and each operand in the loop that comes from before it.
static void each_import(CallLowering *c, const Instruction *loop, void (*carry)(Emitter *, Value *, Value)) {
  const Instruction *all = c->call->call.function->code.instructions, *own = loop;
  while (own[-1].code == CODE_CARRIED) own--;
  Emitter *e = &c->lowering->emitter;
  Value first = c->firsts[c->depth];
  carry(e, &c->guard, first);
  for (const Instruction *in = loop; in <= all + loop->slot; in++) {
    int operands[] = {in->a, in->b, in->c};
    for (int k = 0; k < 3; k++)
      if (operands[k] != NO_INSTRUCTION && operands[k] < own - all) carry(e, &c->values[operands[k]], first);
  }
}

static Value start_loop(CallLowering *c, const Instruction *in) {
  Emitter *e = &c->lowering->emitter;
  c->firsts[c->depth] = (Value)e->program->count;
  each_import(c, in, carry_in);
  c->depth++;
  return emit_new_step(e, STEP_LOOP, DTYPE_BOOL, 0, NO_VALUE, NO_VALUE, NO_VALUE);
}

static Value end_loop(CallLowering *c, const Instruction *in) {
  Emitter *e = &c->lowering->emitter;
  Value goes_on = c->values[in->a], start = c->values[in->b], last = start;
  if (c->guard != NO_VALUE) goes_on = emit_new_step(e, STEP_APPLY, DTYPE_BOOL, OP_AND, c->guard, goes_on, NO_VALUE);
  for (const Instruction *next = in - 1; next->code == CODE_NEXT; next--)
    last = emit_new_step(e, STEP_NEXT, next->type, 0, c->values[next->a], c->values[next->b], last);
  Value end = emit_new_step(e, STEP_REPEAT, DTYPE_BOOL, 0, goes_on, last, start);
  c->depth--;
  each_import(c, &c->call->call.function->code.instructions[in->b], carry_out);
  return end;
}

// After an outermost loop and its final values. Unlike other checks, this one is never done with.
static void check_loop(CallLowering *c, int repeat) {
  Lowering *l = c->lowering;
  Value end = c->values[repeat];
  lower_fault(l, (Check){.source = c->call, .message = FIRST_LOOP_MESSAGE + repeat}, end, c->zero, c->zero);
  if (lowering_stopped(l)) return;
  Program *program = l->emitter.program;
  for (Step *step = &program->steps[program->steps[end].c]; step <= &program->steps[end]; step++)
    if (step->kind == STEP_REPEAT) step->slot = program->steps[program->count - 1].slot;
}

// What is shared must not first be made within a loop.
static void prepare_for_loops(CallLowering *c, const FunctionCode *code) {
  literal_once(c, &c->zero, 0);
  literal_once(c, &c->one, 1);
  for (const Instruction *in = code->instructions; in < code->instructions + code->count; in++)
    if (in->code == CODE_ELEMENT) length_once(c, in->slot);
}

// ---- Calls ----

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
  case CODE_CHECK: lower_check(c, in); break;
  case CODE_CARRIED: return emit_new_step(&l->emitter, STEP_CARRIED, in->type, 0, a, NO_VALUE, NO_VALUE);
  case CODE_LOOP: return start_loop(c, in);
  case CODE_NEXT: break;
  case CODE_REPEAT: return end_loop(c, in);
  case CODE_FINAL: return emit_new_step(&l->emitter, STEP_FINAL, in->type, 0, a, b, NO_VALUE);
  }
  return NO_VALUE;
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
  c->depth = 0;
  if (function->loops) prepare_for_loops(c, code);
  for (int k = 0; k < code->count && !lowering_stopped(l); k++) {
    const Instruction *in = &code->instructions[k];
    c->values[k] = lower_instruction(c, in);
    if (in->code >= CODE_REPEAT && !c->depth && (k + 1 == code->count || in[1].code != CODE_FINAL))
      check_loop(c, in->code == CODE_FINAL ? in->b : k);
  }
  for (int k = 0; k < code->result_count && !lowering_stopped(l); k++) results[k] = c->values[code->results[k]];
  free(c);
}
