// Ending loops that must not go on; see core/plan/loops.h.
#pragma once

#include "faults.cuh"

#define MAYBE_UNUSED __attribute__((unused))

enum { STOP_IF_INTERPRETED = 1, STOP = 2 };

// A fault is reported at once, as a loop elsewhere may be going round on what came of it. The index is -1
// in a scan's operator.
APART void report_at_once(Control *control, u64 *outcome, int number, i64 index, u64 value) {
  const Fault fault = {(u64)number << 48 | (index < 0 ? index_of_value(value) : (u64)index), value};
  if (fault.key < least_fault(control)) report_fault(control, outcome, fault);
}

// Reads of the host's memory take a microsecond each, one after the other for the whole device. So a warp makes one in
// a period of about 70 ms, however many elements it takes in that time, and each warp's periods start at another
// moment.
DEVICE u32 present_period(void) { return ((u32)clock64() + (blockIdx.x * 32 + WARP) * 0x9E3779B9U) >> 27; }

// Of all the loops for one element.
typedef struct {
  int left;   // until the next look at whether to go on
  u32 period; // of the last look
  bool are_stopped;
} Rounds;

DEVICE Rounds start_rounds(int count) {
  const Rounds rounds = {count, present_period(), false};
  return rounds;
}

// Whether a loop with that check may have more rounds. Once one thread has heard from the host, the loop's own fault
// tells all others. After a no, the loops around this one get the same.
DEVICE bool may_go_on(const Launch *launch, Rounds *rounds, int more, int number, u32 least_order) {
  enum { WATCH_WORD = 15 };
  u32 period = present_period();
  rounds->are_stopped =
      rounds->are_stopped || least_fault(launch->control) >> 48 <= (u64)number ||
      (period != rounds->period && *(const volatile u32 *)(launch->outcome + WATCH_WORD) >= least_order);
  rounds->period = period;
  rounds->left = rounds->are_stopped ? 0 : more;
  return !rounds->are_stopped;
}
