#include "array/evaluate.h"

#include <sched.h>
#include <string.h>

#include "array/frame.h"
#include "array/maps.h"
#include "base/measures.h"
#include "cpu/backend.h"
#include "cpu/loops.h"
#include "cuda/backend.h"
#include "cuda/jit/cache.h"
#include "device/device.h"
#include "memory/tape.h"
#include "plan/loops.h"

Status call_stream(const Call *call, Device *device, Stream **stream) {
  if (!call->stream || stream_device(call->stream) != device) return stream_of_thread(device, stream);
  *stream = call->stream;
  return stream_check(*stream);
}

// A short wait is not slept through, and a long one by a hundredth of its length at a time, so that timings hold.
static void pause_after(double waited) {
  const double shortest_sleep = 1e-4, longest_sleep = 0.02;
  double seconds = waited / 100 < longest_sleep ? waited / 100 : longest_sleep;
  if (seconds < shortest_sleep)
    sched_yield();
  else
    nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
}

static bool is_interrupted(const Call *call) {
  return (call->interrupt && *call->interrupt) || (call->cancelled && *call->cancelled);
}

Status call_wait_ahead(const Call *call, Stream *stream) {
  if (call->recording) return tape_refuse_wait();
  bool watched = stream_is_watched(stream);
  if (!call->interrupt && !watched) return STATUS_OK;
  Event *event;
  if (stream_event(stream, &event)) return STATUS_OK;
  // An event is never reached on a device that has failed.
  bool idle = false, interrupted = false;
  double start = clock_seconds();
  while (!event_reached(event) && !stream_idle(stream, &idle) && !idle && !(interrupted = is_interrupted(call)))
    pause_after(clock_seconds() - start);
  event_release(event);
  if (interrupted) watches_stop(call->cancelled, false);
  if (interrupted) return FAIL(STATUS_SYSTEM, "interrupted!");
  return watched ? watches_report(call, stream) : STATUS_OK;
}

Status await_kernels(const atomic_bool *interrupt) {
#if GPULUA_HAS_CUDA
  return kernel_await_all(interrupt);
#else
  (void)interrupt;
  return STATUS_OK;
#endif
}

// Work that could not be waited for may yet write to the mailbox, which so is never used again.
Status evaluator_empty_mailbox(const Evaluator *evaluator, Event *event, void *mailbox, void *contents, size_t bytes) {
  Stream *stream = evaluator->stream;
  TRY(call_wait_ahead(evaluator->call, stream));
  TRY(event ? event_sync(event) : stream_sync(stream));
  memcpy(contents, mailbox, bytes);
  device_return_mailbox(stream_device(stream), mailbox);
  return STATUS_OK;
}

// Never 0. A thread draws many at once, which spares each call a locked instruction.
static uint64_t new_call_number(void) {
  enum { DRAWN = 1 << 10 };
  static _Atomic uint64_t drawn;
  static _Thread_local uint64_t last;
  if (last % DRAWN == 0) last = atomic_fetch_add_explicit(&drawn, DRAWN, memory_order_relaxed);
  return ++last;
}

Status evaluator_start(Evaluator *evaluator, Call *call, Device *device) {
  *evaluator = (Evaluator){.call = call, .policy = {.call = new_call_number()}};
  return (call->recording ? frame_tape : call_stream)(call, device, &evaluator->stream);
}

const Backend *evaluator_backend(const Evaluator *evaluator) {
#if GPULUA_HAS_CUDA
  if (stream_device(evaluator->stream)->kind == DEVICE_CUDA) return &cuda_backend;
#endif
  (void)evaluator;
  return &cpu_backend;
}

Status evaluator_allocate(Evaluator *evaluator, Dtype type, int64_t length, Buffer **buffer) {
  size_t bytes = (size_t)length * (size_t)dtype_size(type);
  if (evaluator->call->recording) frame_sweep(evaluator->call, bytes);
  TRY(buffer_create(evaluator->stream, bytes, buffer));
  evaluator->call->allocated_bytes += bytes;
  return STATUS_OK;
}

// Before the work is queued: puts it after the work that it depends on.
static Status order_work(Stream *stream, Touched read, Touched written) {
  for (int k = 0; k < read.count; k++)
    if (read.regions[k].buffer) TRY(buffer_acquire(read.regions[k].buffer, stream, false));
  for (int k = 0; k < written.count; k++)
    if (written.regions[k].buffer) TRY(buffer_acquire(written.regions[k].buffer, stream, true));
  return STATUS_OK;
}

// After it is queued: notes it with every buffer that it touches.
static Status note_work(Stream *stream, Touched read, Touched written, Event **event) {
  TRY(stream_event_or_sync(stream, event));
  for (int k = 0; k < read.count; k++)
    if (read.regions[k].buffer) buffer_used(read.regions[k].buffer, *event, false);
  for (int k = 0; k < written.count; k++)
    if (written.regions[k].buffer) buffer_used(written.regions[k].buffer, *event, true);
  return STATUS_OK;
}

static Status launch(Evaluator *evaluator, const Pass *pass, Outcome *mailbox, Buffer *outcome, Event **event) {
  Region outputs[MAX_COLUMNS + 1];
  Touched read = {pass->inputs, pass->input_count}, written = {outputs, sink_output_count(&pass->sink)};
  memcpy(outputs, pass->outputs, (size_t)written.count * sizeof *outputs);
  if (outcome) outputs[written.count++].buffer = outcome;
  TRY(order_work(evaluator->stream, read, written));
  Outcome *place = mailbox || !outcome ? mailbox : buffer_data(outcome);
  Tier tier = evaluator->compiles_loops && pass_loops(pass) ? TIER_COMPILED : evaluator->call->tier;
  if (evaluator->call->recording && tier == TIER_AUTO) tier = TIER_COMPILED;
  TRY(evaluator_backend(evaluator)->launch(evaluator->stream, pass, place, tier));
  if (!evaluator->sampling) counter_bump(COUNTER_PASSES);
  return note_work(evaluator->stream, read, written, event);
}

static double bytes_of(Touched touched) {
  double bytes = 0;
  for (const Region *region = touched.regions; region < touched.regions + touched.count; region++)
    if (region->buffer) bytes += (double)(region->end - region->begin) * dtype_size(region->type);
  return bytes;
}

Status work_begin(Evaluator *evaluator, Touched read, Touched written) {
  TRY(order_work(evaluator->stream, read, written));
  if (written.count) counter_bump(COUNTER_PASSES);
  return STATUS_OK;
}

// Work of several kernels may have queued some of them even though it failed.
Status work_end(Evaluator *evaluator, Touched read, Touched written, Status status) {
  Event *event;
  Status noted = note_work(evaluator->stream, read, written, &event);
  event_release(event);
  if (thread_meter && !status && written.count && !evaluator->call->recording)
    meter_pass(evaluator->stream, bytes_of(read) + bytes_of(written));
  return status ? status : noted;
}

// ---- Passes with loops; see plan/loops.h ----

typedef enum {
  NO_LOOPS,
  LOOPS_WATCHED, // the caller may stop them
  LOOPS_PROVED,  // a checking pass has seen them end, and this one may write an array, so nothing stops them
  LOOPS_SAMPLED, // nothing has been checked and any values will do, so they are stopped from the start
} Loops;

static Loops loops_of(const Evaluator *evaluator, const Goal *goal, const Pass *pass) {
  if (!pass_loops(pass)) return NO_LOOPS;
  if (goal->checks != CHECKS_DONE) return LOOPS_WATCHED;
  // A reduction writes no array, and so leaves its checks out only as a sample.
  return evaluator->sampling || goal->kind == SINK_REDUCE ? LOOPS_SAMPLED : LOOPS_PROVED;
}

// What an abandoned loop gives is garbage, by which these sinks would find their places.
static bool needs_checking_pass(const Goal *goal, const Pass *pass) {
  return pass_loops(pass) && goal->checks == CHECKS_TOO && goal->kind != SINK_STORE && goal->kind != SINK_REDUCE;
}

// Until the pass has ended, or is told to. Nothing says how long a loop will take in the interpreter, which so gets as
// long as a compile would.
static void watch_loops(const Evaluator *evaluator, Event *event, LoopWatch *watch) {
  const double patience = 0.3;
  const Call *call = evaluator->call;
  bool idle = false;
  double start = clock_seconds();
  while (watch->order != LOOPS_STOP && !event_reached(event) && !stream_idle(evaluator->stream, &idle) && !idle) {
    double waited = clock_seconds() - start;
    if (waited > patience && call->tier == TIER_AUTO) watch->order = LOOPS_STOP_IF_INTERPRETED;
    if (call->cancelled && *call->cancelled) watch->order = LOOPS_STOP;
    pause_after(waited);
  }
}

// Sets *again if the pass was too slow for the interpreter.
static Status judge_fault(Evaluator *evaluator, const Plan *plan, const Outcome *outcome, Loops loops, LoopOrder order,
                          bool *again) {
  if (plan->checks[outcome->fault_key >> 48].message < FIRST_LOOP_MESSAGE) return plan_explain_fault(plan, outcome);
  if (loops == LOOPS_SAMPLED) return STATUS_OK;
  evaluator->compiles_loops = *again = order != LOOPS_STOP;
  return FAIL(STATUS_SYSTEM, "interrupted!");
}

// ---- Goals ----

// No later pass of a replay runs after a fault, so for those the checks have passed.
static Status record(Evaluator *evaluator, const Goal *goal, const Plan *plan) {
  struct Frame *frame = evaluator->call->recording;
  const Pass *pass = &plan->pass;
  Loops loops = loops_of(evaluator, goal, pass);
  if (loops == LOOPS_SAMPLED || (sink_has_outcome(&pass->sink) && !goal->outcome)) return tape_refuse_wait();
  Event *none;
  if (!pass->check_count) return launch(evaluator, pass, NULL, goal->outcome, &none);
  Outcome *mailbox;
  TRY(watch_begin_checks(frame_watch(frame), evaluator->stream, plan, loops == LOOPS_WATCHED, &mailbox));
  TRY(launch(evaluator, pass, mailbox, goal->outcome, &none));
  TRY(watch_end_checks(frame_watch(frame), evaluator->stream));
  plan_note_passed(plan);
  return goal->outcome ? stream_copy(evaluator->stream, buffer_data(goal->outcome), mailbox, sizeof *mailbox)
                       : STATUS_OK;
}

static Status run(Evaluator *evaluator, const Goal *goal, Plan *plan, Bits *reduced, bool *again) {
  if (evaluator->call->recording) return record(evaluator, goal, plan);
  const Pass *pass = &plan->pass;
  Buffer *on_device = goal->outcome;
  Loops loops = loops_of(evaluator, goal, pass);
  void *mailbox = NULL;
  if (pass->check_count || (sink_has_outcome(&pass->sink) && !on_device)) {
    TRY(device_take_mailbox(stream_device(evaluator->stream), &mailbox));
    ((Outcome *)mailbox)->fault_key = NO_FAULT;
    if (pass->sink.kind == SINK_TOTAL) memset(((Outcome *)mailbox)->reduced, 0, sizeof(Bits[MAX_COLUMNS]));
    if (loops) *loop_watch(mailbox) = (LoopWatch){loops == LOOPS_SAMPLED ? LOOPS_STOP : LOOPS_GO_ON, UINT32_MAX};
  }
  Event *event = NULL;
  Status status = launch(evaluator, pass, mailbox, on_device, &event);
  plan_unpin(plan);
  int64_t stored = pass->sink.kind == SINK_COMPACT ? pass->outputs[0].end : pass->length;
  if (mailbox) {
    Outcome outcome;
    if (loops == LOOPS_WATCHED && event) watch_loops(evaluator, event, loop_watch(mailbox));
    if (loops == LOOPS_PROVED && event && !status) status = event_sync(event);
    LoopOrder order = loops ? loop_watch(mailbox)->order : LOOPS_GO_ON;
    Status waited = evaluator_empty_mailbox(evaluator, event, mailbox, &outcome, sizeof outcome);
    if (waited) status = waited;
    if (!status && outcome.fault_key != NO_FAULT) status = judge_fault(evaluator, plan, &outcome, loops, order, again);
    if (!status) plan_note_passed(plan);
    if (!status && on_device) status = buffer_upload(on_device, 0, &outcome, sizeof outcome, evaluator->stream);
    if (!status && reduced) memcpy(reduced, outcome.reduced, (size_t)pass->sink.count * sizeof(Bits));
    if (!status && pass->sink.kind == SINK_COMPACT) stored = (int64_t)outcome.reduced[0];
  }
  if (thread_meter && !status && !evaluator->sampling)
    meter_pass(evaluator->stream, pass_bytes_read(pass) + pass_bytes_written(pass, stored));
  event_release(event);
  return status;
}

static Status allocate_outputs(Evaluator *evaluator, Goal *goal, Pass *pass) {
  for (int k = 0; k < sink_output_count(&pass->sink); k++) {
    Region *output = &goal->outputs[k];
    Buffer *buffer = output->buffer;
    if (!buffer) TRY(evaluator_allocate(evaluator, output->type, output->end, &buffer));
    output->buffer = pass->outputs[k].buffer = buffer;
  }
  return STATUS_OK;
}

static Status run_own_pass(Evaluator *evaluator, Goal *goal, Plan *plan, Bits *reduced, bool *again) {
  if (plan->pass.sink.kind == SINK_NONE && !plan->pass.check_count) return STATUS_OK;
  if (evaluator->unasked && pass_loops(&plan->pass)) return FAIL(STATUS_FAULT, "a loop might not end");
  if (evaluator->unasked && plan->pass.check_count && evaluator->call->recording)
    return FAIL(STATUS_FAULT, "a replay might fault");
  TRY(allocate_outputs(evaluator, goal, &plan->pass));
  bool done = false;
  if (plan->has_routes) TRY(fetch_by_tiles(evaluator, plan, &done));
  return done ? STATUS_OK : run(evaluator, goal, plan, reduced, again);
}

// Stores one prerequisite, or if there is none, deals with the goal's own pass and sets *done.
static Status advance(Evaluator *evaluator, Goal *goal, Bits *reduced, Prospect *prospect, bool *done) {
  Plan *plan;
  TRY(plan_goal(goal, &evaluator->policy, &plan));
  Expr *first = plan->store_first;
  bool by_choice = plan->by_choice, unasked = plan->unasked, again = false;
  bool runs = !first && !prospect, checks_first = runs && needs_checking_pass(goal, &plan->pass);
  Status status = runs && !checks_first ? run_own_pass(evaluator, goal, plan, reduced, &again) : STATUS_OK;
  if (!first && prospect)
    *prospect = (Prospect){plan->pass.check_count > 0, pass_is_safe_in_place(&plan->pass, goal->distinct),
                           pass_loops(&plan->pass)};
  plan_release(plan);
  *done = !first && !again;
  if (checks_first) return evaluate_checked(evaluator, goal, reduced);
  if (!first) return again ? STATUS_OK : status;
  status = (unasked ? evaluate_store_unasked : evaluate_store)(evaluator, first);
  expr_release(first);
  // Fused, the goal may need neither that memory nor the elements that fault.
  if (!by_choice || (status != STATUS_OUT_OF_MEMORY && status != STATUS_FAULT)) return status;
  evaluator->policy.frugal = true;
  return STATUS_OK;
}

Status evaluate(Evaluator *evaluator, Goal *goal, Bits *reduced) {
  if (goal->length == 0) return STATUS_OK;
  for (bool done = false; !done;) TRY(advance(evaluator, goal, reduced, NULL, &done));
  plan_note_reached(goal, &evaluator->policy);
  return STATUS_OK;
}

Status evaluate_checked(Evaluator *evaluator, Goal *goal, Bits *reduced) {
  goal->checks = CHECKS_ONLY;
  Status status = evaluate(evaluator, goal, NULL);
  goal->checks = CHECKS_DONE;
  if (!status) status = evaluate(evaluator, goal, reduced);
  goal->checks = CHECKS_TOO;
  return status;
}

Status evaluate_prerequisites(Evaluator *evaluator, Goal *goal, Prospect *prospect) {
  for (bool done = false; !done;) TRY(advance(evaluator, goal, NULL, prospect, &done));
  return STATUS_OK;
}

void evaluate_columns(Evaluator *evaluator, Builder *b, Expr **columns, int count, int64_t length, int64_t stored) {
  Goal goal;
  goal_start(&goal, SINK_STORE, length, NULL);
  goal.count = count;
  for (int k = 0; k < count; k++) {
    goal.values[k] = columns[k];
    goal.outputs[k] = region_packed(NULL, columns[k]->type, stored);
    if (length == 0 && !b->status) b->status = evaluator_allocate(evaluator, DTYPE_U8, 0, &goal.outputs[k].buffer);
  }
  if (!b->status) b->status = evaluate(evaluator, &goal, NULL);
  for (int k = 0; k < count; k++) columns[k] = build_unclaimed(b, goal.outputs[k].buffer, columns[k]->type, stored);
}

static Status fill_new_buffer(Evaluator *evaluator, Expr *expr, bool storing, Buffer **buffer) {
  if (expr->length == 0) return evaluator_allocate(evaluator, expr->type, 0, buffer);
  Goal goal;
  goal_store_packed(&goal, expr, expr->length, NULL);
  if (storing) goal.storing = expr;
  Status status = evaluate(evaluator, &goal, NULL);
  *buffer = goal.outputs[0].buffer;
  if (status) buffer_release(*buffer);
  return status;
}

Status evaluate_to_buffer(Evaluator *evaluator, Expr *expr, Buffer **buffer) {
  return fill_new_buffer(evaluator, expr, false, buffer);
}

// A recipe from before a recording keeps its values, which others may want before any replay.
static Status store_unrecorded(const Evaluator *recorder, Expr *result) {
  Call *call = recorder->call;
  struct Frame *frame = call->recording;
  Evaluator evaluator = *recorder;
  evaluator.stream = tape_home(recorder->stream);
  call->recording = NULL;
  Status status = evaluate_store(&evaluator, result);
  call->recording = frame;
  return status;
}

Status evaluate_store(Evaluator *evaluator, Expr *result) {
  if (evaluator->call->recording && !result->mark) return store_unrecorded(evaluator, result);
  Buffer *buffer = expr_stored_buffer(result);
  if (!buffer) {
    TRY(gather_binned(evaluator, result, &buffer));
    if (!buffer) TRY(fill_new_buffer(evaluator, result, true, &buffer));
    expr_mark_stored(result, buffer);
  }
  buffer_release(buffer);
  return STATUS_OK;
}

Status evaluate_store_unasked(Evaluator *evaluator, Expr *result) {
  bool was_unasked = evaluator->unasked;
  evaluator->unasked = true;
  Status status = evaluate_store(evaluator, result);
  evaluator->unasked = was_unasked;
  return status;
}

Status evaluate_to_host(Evaluator *evaluator, Expr *expr, void *elements) {
  if (expr->length == 0) return STATUS_OK;
  Region region;
  TRY(packed_fill(evaluator, expr, expr->length, &region));
  size_t size = (size_t)dtype_size(expr->type);
  Status status = buffer_acquire(region.buffer, evaluator->stream, false);
  if (!status) status = call_wait_ahead(evaluator->call, evaluator->stream);
  if (!status)
    status = buffer_download(elements, region.buffer, (size_t)region.offset * size, (size_t)region.end * size,
                             evaluator->stream);
  packed_drop(&region);
  return status;
}

bool evaluate_constant(const Expr *expr, Bits *value) {
  // Nothing with a length is looked into, so no lock is needed.
  if (expr->length != ANY_LENGTH) return false;
  Bits in[3] = {0};
  *value = expr->kind == EXPR_CONSTANT ? expr->constant : 0;
  for (int k = 0; k < expr->operand_count && k < 3; k++)
    if (expr->operands[k] && !evaluate_constant(expr->operands[k], &in[k])) return false;
  if (expr->operand_count == 0 || !expr->operands[0]) return expr->kind == EXPR_CONSTANT;
  switch (expr->kind) {
  case EXPR_APPLY: vector_loops()->apply[expr->op][expr->operands[0]->type](value, &in[0], &in[1], 1); return true;
  case EXPR_CAST: vector_loops()->cast[expr->operands[0]->type](value, expr->type, &in[0], 1); return true;
  case EXPR_BITCAST: *value = in[0]; return true;
  case EXPR_SELECT: *value = in[0] ? in[1] : in[2]; return true;
  case EXPR_CHECKED: *value = in[0]; return !in[1];
  default: return false;
  }
}

Status evaluate_excess(Evaluator *evaluator, Expr *result) {
  for (;;) {
    Expr *excess;
    bool by_choice;
    TRY(plan_find_excess(result, &excess, &by_choice));
    if (!excess) break;
    Status status =
        (by_choice && evaluator->call->recording ? evaluate_store_unasked : evaluate_store)(evaluator, excess);
    expr_release(excess);
    // While one pass can still hold the recipe, its users may yet need neither that memory nor the elements that fault.
    if (by_choice && (status == STATUS_FAULT || call_lacks_memory(evaluator->call, status))) break;
    TRY(status);
  }
  return STATUS_OK;
}

// ---- Packed elements ----

// Turns the reference to its new buffer into a pin.
static Region pin_new(Region region) {
  buffer_pin(region.buffer);
  buffer_release(region.buffer);
  return region;
}

Status packed_create(Evaluator *evaluator, Dtype type, int64_t length, Region *packed) {
  Buffer *buffer;
  *packed = (Region){0};
  TRY(evaluator_allocate(evaluator, type, length, &buffer));
  *packed = pin_new(region_packed(buffer, type, length));
  return STATUS_OK;
}

Status packed_fill(Evaluator *evaluator, Expr *expr, int64_t length, Region *packed) {
  Goal goal;
  goal_store_packed(&goal, expr, length, NULL);
  *packed = (Region){0};
  for (bool done = false; !done;) {
    // The prerequisites may include the very result that is wanted.
    if (expr_pin_packed(expr, packed)) return STATUS_OK;
    Status status = advance(evaluator, &goal, NULL, NULL, &done);
    if (status) buffer_release(goal.outputs[0].buffer);
    TRY(status);
  }
  plan_note_reached(&goal, &evaluator->policy);
  *packed = pin_new(goal.outputs[0]);
  return STATUS_OK;
}

void packed_drop(Region *packed) {
  if (packed->buffer) buffer_unpin(packed->buffer);
  *packed = (Region){0};
}

Expr *build_packed(Builder *b, const Region *packed) {
  return build_unclaimed(b, b->status ? NULL : buffer_retain(packed->buffer), packed->type, packed->end);
}
