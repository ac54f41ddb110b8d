#include "plan/step_set.h"

static void step_set_add_operands(StepSet *set, const Step *step) {
  step_set_add(set, step->a);
  step_set_add(set, step->b);
  step_set_add(set, step->c);
}

void step_set_add_sink(StepSet *set, const Sink *sink) {
  for (int k = 0; k < sink->count; k++) step_set_add(set, sink->values[k]);
  step_set_add(set, sink->index);
  step_set_add(set, sink->guard);
}

static void step_set_add_scan(StepSet *set, const Scan *scan) {
  for (int k = 0; k < scan->combiner.columns; k++) step_set_add(set, scan->inputs[k]);
  step_set_add(set, scan->head);
}

void step_set_close(StepSet *set, const Program *program, const StepSet *given) {
  for (int k = program->count - 1; k >= 0; k--)
    if (set->has[k] && !(given && given->has[k])) step_set_add_operands(set, &program->steps[k]);
}

bool combiner_has(const Combiner *combiner, StepKind kind) {
  for (int k = 0; combiner->columns && k < combiner->program.count; k++)
    if (combiner->program.steps[k].kind == kind) return true;
  return false;
}

static void renumber(Value *value, const Value *numbers) {
  if (*value != NO_VALUE) *value = numbers[*value];
}

void pass_prune(Pass *pass) {
  Program *program = &pass->program;
  Scan *scan = &pass->scan;
  Sink *sink = &pass->sink;
  StepSet needed;
  step_set_clear(&needed, program);
  step_set_add_sink(&needed, sink);
  bool scanned = false, scan_checks = combiner_has(&scan->combiner, STEP_CHECK);
  for (int k = program->count - 1; k >= 0; k--) {
    const Step *step = &program->steps[k];
    if (step->kind == STEP_CHECK || (step->kind == STEP_SCANNED && scan_checks)) needed.has[k] = true;
    if (!needed.has[k]) continue;
    step_set_add_operands(&needed, step);
    if (step->kind == STEP_SCANNED) step_set_add_scan(&needed, scan);
    scanned = scanned || step->kind == STEP_SCANNED;
  }
  if (!scanned) {
    scan->combiner.columns = 0;
    scan->head = NO_VALUE;
  }

  Value numbers[MAX_STEPS];
  int count = 0;
  for (int k = 0; k < program->count; k++) {
    if (!needed.has[k]) continue;
    Step step = program->steps[k];
    renumber(&step.a, numbers);
    renumber(&step.b, numbers);
    renumber(&step.c, numbers);
    numbers[k] = (Value)count;
    program->steps[count++] = step;
  }
  program->count = count;
  for (int k = 0; k < scan->combiner.columns; k++) renumber(&scan->inputs[k], numbers);
  for (int k = 0; k < sink->count; k++) renumber(&sink->values[k], numbers);
  renumber(&scan->head, numbers);
  renumber(&sink->index, numbers);
  renumber(&sink->guard, numbers);
}

// ---- Passes that write what they read ----

bool pass_input_is_overwritten(const Pass *pass, int input, int64_t *lag) {
  const Region *read = &pass->inputs[input];
  for (int k = 0; pass->sink.kind == SINK_STORE && k < pass->sink.count; k++)
    if (regions_overlap(read, &pass->outputs[k]) &&
        region_runs_alongside(read, &pass->outputs[k], MAX_IN_PLACE_LAG, lag))
      return true;
  return false;
}

static bool operator_reads_an_output(const Pass *pass) {
  const Combiner *combiner = &pass->scan.combiner;
  for (int k = 0; combiner->columns && k < combiner->program.count; k++) {
    const Step *step = &combiner->program.steps[k];
    for (int output = 0; step->kind == STEP_FETCH && output < pass->sink.count; output++)
      if (regions_overlap(&pass->inputs[step->slot], &pass->outputs[output])) return true;
  }
  return false;
}

// Of a scatter whose indices are distinct.
static bool fetches_only_own_slot(const Pass *pass) {
  const Region *written = &pass->outputs[0];
  for (const Step *step = pass->program.steps; step < pass->program.steps + pass->program.count; step++) {
    if (step->kind != STEP_LOAD && step->kind != STEP_FETCH) continue;
    const Region *read = &pass->inputs[step->slot];
    bool is_own = step->a == pass->sink.index && read->offset == written->offset && read->stride == written->stride;
    if (!is_own && regions_overlap(read, written)) return false;
  }
  return !pass->scan.combiner.columns;
}

bool pass_is_safe_in_place(const Pass *pass, bool distinct) {
  const Program *program = &pass->program;
  if (pass->sink.kind == SINK_SCATTER) return distinct && fetches_only_own_slot(pass);
  if (pass->sink.kind != SINK_STORE || operator_reads_an_output(pass)) return false;
  // What is read after the scan, by when other parts of the output may have been written.
  StepSet late, kept;
  step_set_clear(&late, program);
  step_set_clear(&kept, program);
  step_set_add(&kept, pass->scan.head);
  if (pass->scan.combiner.columns) step_set_add_sink(&late, &pass->sink);
  step_set_close(&late, program, &kept);

  for (int k = 0; k < program->count; k++) {
    const Step *step = &program->steps[k];
    if (step->kind != STEP_LOAD && step->kind != STEP_FETCH) continue;
    for (int output = 0; output < pass->sink.count; output++) {
      const Region *read = &pass->inputs[step->slot], *written = &pass->outputs[output];
      int64_t lag;
      if (!regions_overlap(read, written)) continue;
      if (step->kind == STEP_FETCH || scan_slides(&pass->scan) ||
          !region_runs_alongside(read, written, MAX_IN_PLACE_LAG, &lag) ||
          (lag && (scan_walks(&pass->scan) || (late.has[k] && !kept.has[k]))))
        return false;
    }
  }
  return true;
}
