// Plans and their faults in words.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "expr/function.h"
#include "plan/plan.h"

static Status explain_call(const Blame *blame, uint64_t position, Bits culprit) {
  const Check *check = &blame->check;
  const Fault *fault = &blame->fault;
  const char *message = blame->function->code.messages[check->message], *hole = strstr(message, "{}");
  char value[32] = "", place[48] = "";
  if (hole && check->real) (void)snprintf(value, sizeof value, "%.14g", scalar_from_bits(DTYPE_F64, culprit).real);
  if (hole && !check->real) (void)snprintf(value, sizeof value, "%" PRId64, (int64_t)culprit);
  if (check->placed) (void)snprintf(place, sizeof place, " at position %" PRIu64, position);
  return FAIL(STATUS_FAULT, "%s%.*s%s%s%s", fault->label, (int)(hole ? (size_t)(hole - message) : strlen(message)),
              message, value, hole ? hole + 2 : "", place);
}

Blame blame_of(const Check *check) {
  const Expr *source = check->source;
  bool calls = source->kind == EXPR_CALL;
  const Fault *fault = calls ? source->call.fault : source->fault;
  Blame blame = {*check, fault ? *fault : (Fault){0}, calls ? source->call.function : NULL,
                 !calls && source->operands[2]->type == DTYPE_I64};
  blame.check.source = NULL;
  blame.fault.facts = NULL;
  return blame;
}

Status plan_explain_fault(const Plan *plan, const Outcome *outcome) {
  Blame blame = blame_of(&plan->checks[outcome->fault_key >> 48]);
  return blame_explain(&blame, outcome);
}

Status blame_explain(const Blame *blame, const Outcome *outcome) {
  uint64_t position = outcome->fault_key % MAX_LENGTH + 1;
  if (blame->function) return explain_call(blame, position, outcome->fault_value);
  const Fault *fault = &blame->fault;
  const char *hole = fault->problem ? strstr(fault->problem, "{}") : NULL;
  if (hole)
    return FAIL(STATUS_FAULT, "%s%.*s%" PRIu64 "%s", fault->label, (int)(hole - fault->problem), fault->problem,
                position, hole + 2);
  if (fault->problem) return FAIL(STATUS_FAULT, "%s%s", fault->label, fault->problem);
  bool negative = blame->is_signed && (int64_t)outcome->fault_value < 0;
  bool is_zero = outcome->fault_value == 0 && fault->lowest == 1;
  return FAIL(STATUS_FAULT, "%sindex %s%" PRIu64 " at position %" PRIu64 " is outside %" PRId64 "..%" PRId64 "%s",
              fault->label, negative ? "-" : "", negative ? 0 - outcome->fault_value : outcome->fault_value, position,
              fault->lowest, fault->highest,
              is_zero ? "; base = 0 counts from 0, and bounds = \"skip\" passes over rows without a match" : "");
}

// Neighbouring loads of one buffer share their memory traffic.
static bool follows_earlier_input(const Pass *pass, int input) {
  const Region *region = &pass->inputs[input];
  int64_t lag;
  for (const Region *earlier = pass->inputs; earlier < region; earlier++)
    if (region_runs_alongside(region, earlier, MAX_IN_PLACE_LAG, &lag)) return true;
  return false;
}

double pass_bytes_read(const Pass *pass) {
  double bytes = 0;
  for (const Step *step = pass->program.steps; step < pass->program.steps + pass->program.count; step++) {
    if (step->kind == STEP_FETCH) bytes += (double)pass->length * dtype_size(step->type);
    if (step->kind != STEP_LOAD || follows_earlier_input(pass, step->slot)) continue;
    bytes += (double)(pass->inputs[step->slot].end - pass->inputs[step->slot].begin) * dtype_size(step->type);
  }
  return bytes;
}

double pass_bytes_written(const Pass *pass, int64_t stored) {
  double bytes = 0;
  for (int k = 0; k < sink_output_count(&pass->sink); k++) {
    const Region *output = &pass->outputs[k];
    bytes += (double)(sink_has_table(&pass->sink) || scan_totals(&pass->scan) ? output->end : stored) *
             dtype_size(output->type);
  }
  return bytes;
}

static const char *scan_operator_name(const Scan *scan) {
  const Combiner *combiner = &scan->combiner;
  if (scan_factor(scan) == 0) return operator_table[OP_MUL].name;
  const Step *last = &combiner->program.steps[combiner->program.count - 1];
  return combiner->program.count == 3 && last->kind == STEP_APPLY ? operator_table[last->slot].name : "a function";
}

// Whether the step is worth a mention.
static bool describe_step(const Pass *pass, const Step *step, Text *text) {
  size_t before = text->length;
  const char *type = dtype_name(step->type);
  if (step->kind == STEP_LOAD && !follows_earlier_input(pass, step->slot)) text_printf(text, "load %s, ", type);
  if (step->kind == STEP_FETCH) text_printf(text, "gather %s, ", type);
  if (step->kind == STEP_APPLY) text_printf(text, "%s, ", operator_table[step->slot].name);
  if (step->kind == STEP_LOOP) text_printf(text, "loop, ");
  if (step->kind == STEP_REPEAT) text_printf(text, "repeat, ");
  if (step->kind == STEP_CHECK) text_printf(text, "check, ");
  if (step->kind == STEP_SCANNED && step->slot == 0)
    text_printf(text, "%s%s%s of %s with %s, ", pass->scan.manner.serial ? "serial " : "",
                pass->scan.head == NO_VALUE && !scan_walks(&pass->scan) ? "" : "segmented ",
                pass->scan.window ? "window" : "scan", type, scan_operator_name(&pass->scan));
  return text->length > before;
}

double plan_describe(const Plan *plan, Text *text) {
  enum { MAX_DESCRIBED = 24 };
  const Pass *pass = &plan->pass;
  double read = pass_bytes_read(pass), written = pass_bytes_written(pass, pass->length);
  text_printf(text, "%" PRId64 " elements: reads %s, writes %s\n     ", pass->length, spell_bytes(read).text,
              spell_bytes(written).text);
  // Of a long program's arithmetic only the start is listed.
  int described = 0, left_out = 0;
  for (const Step *step = pass->program.steps; step < pass->program.steps + pass->program.count; step++) {
    if (described >= MAX_DESCRIBED && (step->kind == STEP_APPLY || step->kind == STEP_CHECK))
      left_out++;
    else
      described += describe_step(pass, step, text);
  }
  if (left_out) text_printf(text, "%d more operations, ", left_out);
  for (int k = 0; k < pass->sink.count; k++)
    text_printf(text, "%sstore %s", k ? ", " : "", dtype_name(pass->outputs[k].type));
  text_printf(text, "\n");
  return read + written;
}
