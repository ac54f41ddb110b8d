#include "expr/function.h"

#include <stdatomic.h>
#include <string.h>

#include "base/budget.h"

// DTYPE_NONE unless it names an earlier instruction with a value.
static Dtype operand_type(const Instruction *all, int at, int operand) {
  return operand >= 0 && operand < at ? all[operand].type : DTYPE_NONE;
}

static bool applies(const Instruction *in, Dtype a, Dtype b) {
  Dtype accepted;
  if (in->slot <= OP_NONE || in->slot >= OP_COUNT || !a || dtype_is_half(a)) return false;
  if (operator_table[in->slot].operands == 2 ? b != a : in->b != NO_INSTRUCTION) return false;
  return operator_operand_type(in->slot, a, &accepted) == STATUS_OK && accepted == a &&
         in->type == operator_result_type(in->slot, a);
}

static bool is_sound(const FunctionCode *code, int at) {
  const Instruction *all = code->instructions, *in = &all[at];
  Dtype a = operand_type(all, at, in->a), b = operand_type(all, at, in->b), c = operand_type(all, at, in->c);
  if (in->type >= DTYPE_COUNT || !in->type != (in->code == CODE_CHECK)) return false;
  if ((in->a != NO_INSTRUCTION && !a) || (in->b != NO_INSTRUCTION && !b) || (in->c != NO_INSTRUCTION && !c))
    return false;
  bool captured = in->slot >= 0 && in->slot < MAX_CAPTURES;
  switch (in->code) {
  case CODE_ARGUMENT: return in->slot == at && at < MAX_ARGUMENTS && (at == 0 || in[-1].code == CODE_ARGUMENT);
  case CODE_CAPTURE: return captured;
  case CODE_LITERAL: return true;
  case CODE_APPLY: return applies(in, a, b) && !c;
  case CODE_CAST: return a && !b && !c && (!dtype_is_half(a) || in->type == DTYPE_F32);
  case CODE_SELECT: return a == DTYPE_BOOL && b == in->type && c == in->type;
  case CODE_ELEMENT: return captured && a == DTYPE_I64 && (!b || b == DTYPE_BOOL);
  case CODE_CHECK:
    return a == DTYPE_BOOL && (!b || b == DTYPE_I64 || b == DTYPE_F64) && in->slot >= 0 &&
           in->slot < code->message_count;
  case CODE_CARRIED: return a == in->type && !b && !c;
  case CODE_LOOP: return in->type == DTYPE_BOOL && !a && !b && !c && in->slot > at && in->slot < code->count;
  case CODE_NEXT: return a == in->type && b == a && all[in->b].code == CODE_CARRIED && !c;
  case CODE_REPEAT: return in->type == DTYPE_BOOL && a == DTYPE_BOOL && b && !c;
  case CODE_FINAL: return a == in->type && b && all[in->b].code == CODE_REPEAT && !c;
  }
  return false;
}

static bool reads_hidden(const Instruction *in, const bool *hidden) {
  return (in->a >= 0 && hidden[in->a]) || (in->b >= 0 && hidden[in->b]) || (in->c >= 0 && hidden[in->c]);
}

// Of sound instructions. It notes those that lie within a loop.
static bool loops_nest(const FunctionCode *code, bool *hidden) {
  const Instruction *all = code->instructions;
  struct {
    int first, start; // its first carried value, and its CODE_LOOP
  } open[MAX_LOOP_DEPTH];
  int depth = 0, carried = 0;
  for (int at = 0; at < code->count; at++) {
    const Instruction *in = &all[at];
    if (reads_hidden(in, hidden) || in->code == CODE_FINAL || (in->code == CODE_CHECK && depth)) return false;
    if (in->code == CODE_LOOP) {
      if (depth == MAX_LOOP_DEPTH) return false;
      open[depth].first = at - carried;
      open[depth++].start = at;
    } else if (in->code == CODE_CARRIED ? in->a >= at - carried : carried) {
      return false;
    }
    carried = in->code == CODE_CARRIED ? carried + 1 : 0;
    if (in->code != CODE_NEXT && in->code != CODE_REPEAT) continue;
    if (!depth) return false;
    int first = open[depth - 1].first, start = open[depth - 1].start, end = at;
    if (in->code == CODE_NEXT) {
      if (in->b < first || in->b > start || at + 1 == code->count) return false;
      if (in[1].code != CODE_NEXT && in[1].code != CODE_REPEAT) return false;
      hidden[at] = true;
      continue;
    }
    if (in->b != start || all[start].slot != end) return false;
    while (at + 1 < code->count && all[at + 1].code == CODE_FINAL)
      if (all[++at].b != end || all[at].a < first || all[at].a >= end || hidden[all[at].a]) return false;
    memset(hidden + first, true, (size_t)(end - first));
    depth--;
  }
  return !depth && !carried;
}

static Status verify(const FunctionCode *code) {
  if (code->count > MAX_INSTRUCTIONS || code->message_count > MAX_MESSAGES)
    return FAIL(STATUS_INVALID, "the function is too large to compile");
  if (code->result_count < 1 || code->result_count > MAX_RESULTS)
    return FAIL(STATUS_INVALID, "the function must return 1 to %d values, not %d", MAX_RESULTS, code->result_count);
  for (int at = 0; at < code->count; at++)
    if (!is_sound(code, at)) return FAIL(STATUS_INVALID, "instruction %d of a compiled function is malformed", at);
  bool hidden[MAX_INSTRUCTIONS];
  memset(hidden, false, (unsigned)code->count);
  if (!loops_nest(code, hidden)) return FAIL(STATUS_INVALID, "a loop of a compiled function is malformed");
  for (int k = 0; k < code->result_count; k++)
    if (!operand_type(code->instructions, code->count, code->results[k]) || hidden[code->results[k]])
      return FAIL(STATUS_INVALID, "result %d of a compiled function has no value", k + 1);
  return STATUS_OK;
}

// One block holds the function, its instructions, the list of messages and their text.
static ScalarFunction *copy(const FunctionCode *code) {
  size_t instruction_bytes = (size_t)code->count * sizeof(Instruction);
  size_t bytes = sizeof(ScalarFunction) + instruction_bytes + (size_t)code->message_count * sizeof(char *);
  for (int k = 0; k < code->message_count; k++) bytes += strlen(code->messages[k]) + 1;
  ScalarFunction *function = budget_malloc(bytes);
  if (!function) return NULL;
  Instruction *instructions = memcpy(function + 1, code->instructions, instruction_bytes);
  const char **messages = (const char **)(instructions + code->count);
  char *text = (char *)(messages + code->message_count);
  for (int k = 0; k < code->message_count; k++) {
    messages[k] = text;
    text = stpcpy(text, code->messages[k]) + 1;
  }
  *function = (ScalarFunction){.references = 1, .code = *code};
  function->code.instructions = instructions;
  function->code.messages = messages;
  return function;
}

Status function_create(const FunctionCode *code, ScalarFunction **function) {
  TRY(verify(code));
  ScalarFunction *made = *function = copy(code);
  if (!made) return STATUS_OUT_OF_MEMORY;
  for (const Instruction *in = code->instructions; in < code->instructions + code->count; in++) {
    made->argument_count += in->code == CODE_ARGUMENT;
    made->loops = made->loops || in->code == CODE_LOOP;
    made->can_fault = made->can_fault || made->loops || in->code == CODE_CHECK;
    made->weight +=
        in->code == CODE_APPLY ? operator_table[in->slot].cost : in->code >= CODE_SELECT && in->code <= CODE_CHECK;
  }
  return STATUS_OK;
}

ScalarFunction *function_retain(ScalarFunction *function) {
  atomic_fetch_add_explicit(&function->references, 1, memory_order_relaxed);
  return function;
}

void function_release(ScalarFunction *function) {
  if (function && atomic_fetch_sub_explicit(&function->references, 1, memory_order_acq_rel) == 1) budget_free(function);
}
