#include "plan/pass.h"

_Static_assert(sizeof(Outcome) <= MAILBOX_BYTES, "an outcome must fit a mailbox");

bool pass_input_is_overwritten(const Pass *pass, int input, int64_t *lag) {
  const Region *read = &pass->inputs[input];
  for (int k = 0; pass->sink.kind == SINK_STORE && k < pass->sink.count; k++) {
    const Region *written = &pass->outputs[k];
    if (!regions_overlap(read, written)) continue;
    *lag = (read->offset - written->offset) / written->stride;
    return true;
  }
  return false;
}
