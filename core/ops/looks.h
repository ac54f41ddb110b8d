// A look at the values lets the host choose a quicker method, but it waits for the device. So it is only for calls so
// long that the wait is a small part of them. No result depends on it.
#pragma once

#include "array/operation.h"

static inline bool is_recording(const Operation *o) { return o->call->recording != NULL; }

// The CPU's own threads do its work, so it may look at any length.
static inline bool may_look(const Operation *o) {
  if (is_recording(o)) return false;
  for (const Reading *r = o->readings; r < o->readings + o->reading_count; r++)
    if (r->term && (size_t)r->array->length >= o->device->l2_bytes / 16) return true;
  return o->device->kind == DEVICE_CPU;
}

// Raises any fault of x. That takes a pass only if there can be one, and a wait unless the pass is recorded.
static inline void run_checks(Operation *o, Expr *x) {
  Goal goal;
  goal_start(&goal, SINK_NONE, x->length, x);
  goal.checks = CHECKS_ONLY;
  operation_run(o, &goal, NULL);
}
