// What a thread gathers on its way through a pass, and hands in at the end.
#pragma once

#if REDUCES
#include "reduce.cuh"
#endif

typedef struct {
  Fault fault;
#if REDUCES
  Totals totals;
#endif
} Tally;

DEVICE void start_tally(const Arguments *arguments, Tally *tally) {
  tally->fault.key = NO_FAULT;
  tally->fault.value = 0;
#if REDUCES
  tally->totals = no_totals(arguments);
#endif
}

DEVICE void finish_tally(const Arguments *arguments, const Tally *tally) {
  if (CHECKS) report_fault(arguments->launch.control, arguments->launch.outcome, tally->fault);
#if REDUCES
  __syncwarp();
  finish_reduction(arguments, tally->totals);
#endif
}
