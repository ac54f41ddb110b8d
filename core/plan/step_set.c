#include "plan/step_set.h"

void step_set_add_sink(StepSet *set, const Sink *sink) {
  for (int k = 0; k < sink->count; k++) step_set_add(set, sink->values[k]);
  step_set_add(set, sink->index);
  step_set_add(set, sink->guard);
}

void step_set_add_scan(StepSet *set, const Scan *scan) {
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
