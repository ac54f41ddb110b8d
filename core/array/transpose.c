// Relieving a long pass of fetches that cut across memory: their elements are packed first, by tiles.
#include "array/frame.h"
#include "array/maps.h"
#include "plan/step_set.h"

static bool is_plain_copy(const Pass *pass, int fetch) {
  const Sink *sink = &pass->sink;
  return sink->kind == SINK_STORE && sink->count == 1 && sink->values[0] == fetch && !pass->check_count &&
         pass->outputs[0].stride == 1;
}

// A copy is only replaced, but any other pass gains a second sweep, and so must be longer to repay it.
bool fetch_suits_tiles(const Device *device, const Plan *plan, int fetch) {
  const Step *step = &plan->pass.program.steps[fetch];
  if (step->kind != STEP_FETCH) return false;
  const Strides *strides = &plan->routes[step->slot].strides;
  int64_t cache_bytes = device->kind == DEVICE_CPU ? 4 << 20 : (int64_t)device->l2_bytes;
  for (int k = 0; k < strides->rank; k++)
    if (strides->strides[k] == 0) return false;
  if (strides->rank < 2 || strides->length < cache_bytes / 256) return false;
  if (is_plain_copy(&plan->pass, fetch)) return true;
  return strides->length >= cache_bytes / 32 && strides_are_far(strides, dtype_size(step->type));
}

static Status pack(Evaluator *evaluator, const Plan *plan, int slot, Region results) {
  Transpose transpose = {plan->pass.inputs[slot], plan->routes[slot].strides, results};
  // The meter counts what moves, and not what lies between.
  Region moved = {transpose.source.buffer, results.type, .end = results.end};
  Touched read = {&moved, 1}, written = {&results, 1};
  TRY(work_begin(evaluator, read, written));
  return work_end(evaluator, read, written, evaluator_backend(evaluator)->transpose(evaluator->stream, &transpose));
}

static void make_load(Step *fetch) {
  *fetch = (Step){STEP_LOAD, fetch->type, fetch->slot, NO_VALUE, NO_VALUE, NO_VALUE};
}

// Without the memory, the pass keeps its fetch.
static Status load_instead(Evaluator *evaluator, Plan *plan, Step *fetch) {
  Region *input = &plan->pass.inputs[fetch->slot];
  Region packed;
  Status status = packed_create(evaluator, input->type, plan->pass.length, &packed);
  if (status) return status == STATUS_OUT_OF_MEMORY ? STATUS_OK : status;
  status = pack(evaluator, plan, fetch->slot, packed);
  packed_drop(input);
  *input = packed; // whose pin the plan now has
  make_load(fetch);
  return status;
}

// The CPU would work out each index in a loop of its own, where it can copy a row at a time.
static void load_by_rows(Plan *plan, Step *fetch) {
  enum { LEAST_WIDTH = 8 };
  const Strides *strides = &plan->routes[fetch->slot].strides;
  if (strides->rank < 2 || strides->extents[strides->rank - 1] < LEAST_WIDTH) return;
  plan->pass.uneven |= UINT64_C(1) << fetch->slot;
  plan->pass.strides[fetch->slot] = strides;
  make_load(fetch);
}

Status fetch_by_tiles(Evaluator *evaluator, Plan *plan, bool *done) {
  Pass *pass = &plan->pass;
  const Device *device = stream_device(evaluator->stream);
  for (int k = 0; k < pass->program.count; k++) {
    Step *step = &pass->program.steps[k];
    if (fetch_suits_tiles(device, plan, k)) {
      *done = is_plain_copy(pass, k) && !frame_may_have_faulted(evaluator->call->recording);
      if (*done) return pack(evaluator, plan, step->slot, pass->outputs[0]);
      TRY(load_instead(evaluator, plan, step));
    }
    if (step->kind == STEP_FETCH && device->kind == DEVICE_CPU) load_by_rows(plan, step);
  }
  pass_prune(pass);
  return STATUS_OK;
}
