// Ending loops that must not go on; see core/plan/loops.h.
#pragma once

#include "faults.cuh"

#define MAYBE_UNUSED __attribute__((unused))

enum { STOP_IF_INTERPRETED = 1, STOP = 2 };

// A fault is reported at once, as a loop elsewhere may be going round on what came of it. The index is -1
// in a scan's operator.
APART void report_at_once(Control *control, u64 *outcome, int number, i64 index, u64 value) {
  const Fault fault = {(u64)number << 48 | (index < 0 ? index_of_value(value) : (u64)index), value};
  if (fault.key < load_relaxed(&control->least_fault)) report_fault(control, outcome, fault);
}

// Of all the loops for one element: the rounds until the next look at whether to go on, and the looks so far.
typedef struct {
  int left;
  u32 looks;
} Rounds;

// Whether a loop with that check may have more rounds. The host's memory is far slower than L2, so few looks go there,
// and the loop's own fault then tells all other threads. After a no, the loops around this one get the same.
DEVICE bool may_go_on(const Launch *launch, Rounds *rounds, int more, int number, u32 least_order) {
  enum { LOOKS_FOR_EACH_AT_HOST = 64, WATCH_WORD = 15 };
  bool asks_host = (rounds->looks + blockIdx.x + WARP) % LOOKS_FOR_EACH_AT_HOST == 0;
  if (load_relaxed(&launch->control->least_fault) >> 48 <= (u64)number ||
      (asks_host && *(const volatile u32 *)(launch->outcome + WATCH_WORD) >= least_order)) {
    rounds->left = 0;
    return false;
  }
  rounds->left = more;
  rounds->looks++;
  return true;
}
