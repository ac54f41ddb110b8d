// The contract of pass.h, as assertions.
#include <assert.h>

#include "plan/pass.h"

#ifndef NDEBUG

static bool is_among(int index, int count) { return index >= 0 && index < count; }

// Of a value that must come before step `end`.
static Dtype type_of(const Program *program, Value value, int end) {
  assert(is_among(value, end) && program->steps[value].kind != STEP_CHECK);
  return program->steps[value].type;
}

static bool is_optional_flag(const Program *program, Value value, int end) {
  return value == NO_VALUE || type_of(program, value, end) == DTYPE_BOOL;
}

static bool lies_in_buffer(const Region *region) {
  if (region->begin >= region->end) return true;
  int64_t least, greatest;
  region_span(region, &least, &greatest);
  return least >= 0 && (size_t)(greatest + 1) * dtype_size(region->type) <= buffer_bytes(region->buffer);
}

// `arguments` is 0 for the pass's own program.
static bool step_is_valid(const Pass *pass, const Program *program, int k, int arguments) {
  const Step *step = &program->steps[k];
  Dtype a = step->a == NO_VALUE ? DTYPE_NONE : type_of(program, step->a, k);
  Dtype b = step->b == NO_VALUE ? DTYPE_NONE : type_of(program, step->b, k);
  Dtype c = step->c == NO_VALUE ? DTYPE_NONE : type_of(program, step->c, k);
  bool reads_input =
      is_among(step->slot, pass->input_count) && dtype_size(pass->inputs[step->slot].type) == dtype_size(step->type);
  if (k < arguments) return step->kind == STEP_ARGUMENT && step->slot == k;
  switch ((StepKind)step->kind) {
  case STEP_POSITION: return !arguments && step->type == DTYPE_I64;
  case STEP_PARAMETER: return is_among(step->slot, pass->parameter_count);
  case STEP_LITERAL: return is_among(step->slot, pass->literal_count);
  case STEP_BELOW: return !arguments && is_among(step->slot, pass->parameter_count) && step->type == DTYPE_BOOL;
  case STEP_LOAD: return !arguments && reads_input;
  case STEP_FETCH: return reads_input && a == DTYPE_I64 && is_optional_flag(program, step->b, k);
  case STEP_APPLY: return a && (!b || b == a) && step->type == operator_result_type((Operator)step->slot, a);
  case STEP_CAST: return a;
  case STEP_BITCAST: return a && dtype_size(a) == dtype_size(step->type) && step->type != DTYPE_BOOL;
  case STEP_SELECT: return a == DTYPE_BOOL && b == step->type && c == step->type;
  case STEP_CHECK: return a == DTYPE_BOOL && is_among(step->slot, pass->check_count);
  case STEP_SCANNED: return !arguments && is_among(step->slot, pass->scan.combiner.columns);
  case STEP_CARRIED: return a == step->type;
  case STEP_LOOP: return step->type == DTYPE_BOOL;
  case STEP_NEXT: return a == step->type && b == a && c && program->steps[step->b].kind == STEP_CARRIED;
  case STEP_REPEAT:
    return a == DTYPE_BOOL && b && c && program->steps[step->c].kind == STEP_LOOP &&
           is_among(step->slot, pass->check_count);
  case STEP_FINAL: return a == step->type && b && program->steps[step->b].kind == STEP_REPEAT;
  default: return false;
  }
}

// `inputs` are the pass's values that it combines, all before step `end`.
static void assert_combiner(const Pass *pass, const Combiner *combiner, const Value *inputs, int end) {
  const Program *program = &combiner->program;
  for (int k = 0; k < program->count; k++) assert(step_is_valid(pass, program, k, 2 * combiner->columns));
  for (int k = 0; k < combiner->columns; k++) {
    assert(type_of(&pass->program, inputs[k], end) == program->steps[k].type);
    assert(type_of(program, combiner->results[k], program->count) == program->steps[k].type);
  }
}

static void assert_sink(const Pass *pass) {
  const Program *program = &pass->program;
  const Sink *sink = &pass->sink;
  if (sink->kind == SINK_REDUCE) assert_combiner(pass, &sink->combiner, sink->values, program->count);
  if (sink->kind == SINK_SCATTER) {
    assert(type_of(program, sink->index, program->count) == DTYPE_I64);
    assert(sink->op == OP_LAST || !dtype_is_half(type_of(program, sink->values[0], program->count)));
    assert(is_optional_flag(program, sink->guard, program->count));
  }
  if (sink->kind == SINK_COMPACT) assert(type_of(program, sink->guard, program->count) == DTYPE_BOOL);
  if (sink_has_table(sink)) {
    assert(type_of(program, sink->index, program->count) == DTYPE_U32);
    assert(is_optional_flag(program, sink->guard, program->count));
    assert(sink->count <= MAX_TABLE_COLUMNS && pass->length <= MAX_TABLE_ROWS && !pass->scan.combiner.columns);
  }
  for (int k = 0; k < sink_output_count(sink); k++) {
    const Region *output = &pass->outputs[k];
    assert(lies_in_buffer(output));
    if (k >= sink->count) continue;
    Dtype type = type_of(program, sink->values[k], program->count);
    bool is_wide = sink->kind == SINK_TOTAL && sink->table.cells[k] == CELL_WIDE;
    assert(is_wide ? dtype_is_float(type) : dtype_size(type) == dtype_size(output->type));
    assert(sink->kind != SINK_STORE || (output->begin <= 0 && output->end >= pass_stored(pass)));
    int64_t lag;
    for (int input = 0; input < pass->input_count; input++)
      assert(!regions_overlap(&pass->inputs[input], output) || pass_input_is_overwritten(pass, input, &lag) ||
             (sink->kind == SINK_SCATTER && pass->inputs[input].offset == output->offset));
  }
}

bool pass_is_valid(const Pass *pass, const Outcome *outcome) {
  const Program *program = &pass->program;
  assert(pass->length >= 1 && pass->input_count <= MAX_INPUTS && pass->parameter_count <= MAX_PARAMETERS);
  assert(outcome || !(pass->check_count || sink_has_outcome(&pass->sink)));
  for (int k = 0; k < pass->input_count; k++) assert(lies_in_buffer(&pass->inputs[k]));
  for (int k = 0; k < program->count; k++) assert(step_is_valid(pass, program, k, 0));
  if (pass->scan.combiner.columns) {
    int first_reader = 0;
    while (first_reader < program->count && program->steps[first_reader].kind != STEP_SCANNED) first_reader++;
    assert_combiner(pass, &pass->scan.combiner, pass->scan.inputs, first_reader);
    assert(is_optional_flag(program, pass->scan.head, first_reader));
  }
  if (scan_walks(&pass->scan)) {
    assert(pass->scan.head == NO_VALUE && !pass->scan.window && pass->sink.kind != SINK_COMPACT &&
           pass->sink.kind != SINK_SCATTER);
    assert(walks_count(&pass->scan.walks, pass->length) <= MAX_WALKS && pass->scan.walks.width <= INT32_MAX);
    assert(pass->scan.walks.inner == 1 || pass->length % (pass->scan.walks.width * pass->scan.walks.inner) == 0);
    assert(!pass->scan.walks.for_totals || pass->sink.kind == SINK_STORE);
  }
  assert_sink(pass);
  return true;
}

#endif
