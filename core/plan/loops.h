// Passes with loops, which may never end by themselves.
//
// Such a pass has a check for each loop, and so a mailbox. A loop is abandoned once the host asks for that, or once a
// check has failed whose number is no greater than its own: it may then be going round on garbage, and nothing that it
// finds would be reported. Its own check then fails, and what it gives is garbage in turn.
#pragma once

#include <stdatomic.h>

#include "expr/function.h"
#include "plan/pass.h"

typedef enum { LOOPS_GO_ON, LOOPS_STOP_IF_INTERPRETED, LOOPS_STOP } LoopOrder;

// It ends the mailbox. kernels/common/loops.cuh knows where.
typedef struct {
  _Atomic uint32_t order;       // LoopOrder, from the host
  _Atomic uint32_t least_check; // that has failed on the CPU; UINT32_MAX at first
} LoopWatch;
_Static_assert(MAILBOX_BYTES == 128 && sizeof(Outcome) + sizeof(LoopWatch) <= MAILBOX_BYTES, "the watch is word 15");

static inline LoopWatch *loop_watch(Outcome *mailbox) { return (LoopWatch *)((char *)mailbox + MAILBOX_BYTES) - 1; }

static inline bool program_loops(const Program *program) {
  for (int k = 0; k < program->count; k++)
    if (program->steps[k].kind == STEP_REPEAT) return true;
  return false;
}

static inline bool pass_loops(const Pass *pass) {
  return pass->check_count && (program_loops(&pass->program) ||
                               (pass->scan.combiner.columns && program_loops(&pass->scan.combiner.program)));
}

// Where the carried values of a loop start.
static inline Value loop_first_carried(const Program *program, Value start) {
  while (start > 0 && program->steps[start - 1].kind == STEP_CARRIED) start--;
  return start;
}

// The message of a loop's check is this or more, and has no text.
enum { FIRST_LOOP_MESSAGE = MAX_MESSAGES };

// A guess for a looping pass, to multiply its cost by.
enum { USUAL_ROUNDS = 100 };
