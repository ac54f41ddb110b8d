// Ending loops that must not go on; see core/plan/loops.h.
#pragma once

#include "faults.cuh"

enum { STOP_IF_INTERPRETED = 1, STOP = 2 };

// A fault is reported at once, as a loop elsewhere may be going round on what came of it. The index is -1
// in a scan's operator.
APART void report_at_once(Control *control, u64 *outcome, int number, i64 index, u64 value) {
  const Fault fault = {(u64)number << 48 | (index < 0 ? index_of_value(value) : (u64)index), value};
  if (fault.key < load_relaxed(&control->least_fault)) report_fault(control, outcome, fault);
}

// Whether a loop with that check may go round again. It looks up once in `interval` rounds, a power of two. The host's
// memory is far slower than L2, so few of those looks go there, and the loop's own fault then tells all other threads.
// Once the answer is no it stays so, which ends the loops around this one too.
DEVICE bool may_repeat(const Launch *launch, u32 *rounds, u32 interval, int number, u32 least_order) {
  enum { LOOKS_FOR_EACH_AT_HOST = 64, WATCH_WORD = 15 };
  if (++*rounds % interval) return true;
  bool asks_host = (*rounds / interval + blockIdx.x + WARP) % LOOKS_FOR_EACH_AT_HOST == 0;
  if (load_relaxed(&launch->control->least_fault) >> 48 > (u64)number &&
      !(asks_host && *(const volatile u32 *)(launch->outcome + WATCH_WORD) >= least_order))
    return true;
  --*rounds;
  return false;
}
