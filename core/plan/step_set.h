// Sets of a program's steps, for finding what depends on what.
#pragma once

#include <string.h>

#include "plan/pass.h"

typedef struct {
  bool has[MAX_STEPS];
} StepSet;

static inline void step_set_clear(StepSet *set, const Program *program) {
  memset(set->has, 0, (unsigned)program->count);
}

static inline void step_set_add(StepSet *set, Value value) {
  if (value != NO_VALUE) set->has[value] = true;
}

static inline bool step_set_has(const StepSet *set, Value value) { return value != NO_VALUE && set->has[value]; }

void step_set_add_sink(StepSet *set, const Sink *sink);
// Adds all that the members are computed from. Members of `given` (which may be NULL) are added but not followed.
void step_set_close(StepSet *set, const Program *program, const StepSet *given);

// Drops the steps that nothing needs, and the scan if nothing reads it.
void pass_prune(Pass *pass);

bool combiner_has(const Combiner *combiner, StepKind kind);
