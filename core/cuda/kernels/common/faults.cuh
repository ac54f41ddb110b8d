// Faults are noted and skipped, never trapped: a trap would ruin the context.
#pragma once

#include "arguments.h"
#include "words.cuh"

#define NO_FAULT 0xFFFFFFFFFFFFFFFFULL

// The least that a thread has met.
typedef struct {
  u64 key, value;
} Fault;

DEVICE void note_fault(Fault *fault, int number, i64 index, u64 value) {
  u64 key = (u64)number << 48 | (u64)index;
  if (key >= fault->key) return;
  fault->key = key;
  fault->value = value;
}

// A scan's operator has no position. With this in its place, the value that is reported does not depend on timing.
DEVICE u64 index_of_value(u64 value) { return (value ^ value >> 48) << 16 >> 16; }

DEVICE u64 least_fault(const Control *control) { return ~load_relaxed(&control->fault); }

// The same for all threads of a launch, whose own fault does not count.
DEVICE bool is_skipped(const Launch *launch) {
  if (!launch->is_gated) return false;
  u64 culprit = load_relaxed(&launch->control->culprit);
  return culprit && culprit != (u64)launch->outcome;
}

// The lock keeps a key and its value together. Only a thread that has the least key so far wants it.
DEVICE void report_fault(Control *control, volatile u64 *outcome, Fault fault) {
  if (fault.key == NO_FAULT || ~atomicMax(&control->fault, ~fault.key) <= fault.key) return;
  while (least_fault(control) == fault.key) {
    if (atomicCAS(&control->fault_lock, 0U, 1U) != 0) continue;
    __threadfence();
    if (least_fault(control) == fault.key) {
      outcome[0] = fault.key;
      outcome[1] = fault.value;
      store_relaxed(&control->culprit, (u64)outcome);
    }
    __threadfence_system();
    atomicExch(&control->fault_lock, 0U);
    return;
  }
}
