#include "array/frame.h"

#include <stdio.h>
#include <string.h>
#include <sys/queue.h>

#include "base/budget.h"
#include "base/list.h"
#include "memory/tape.h"
#include "plan/loops.h"

// An array of the frame's, as the recorded work expects to find it.
typedef struct {
  Storage *storage;
  Buffer *buffer;
  Kind kind;
  bool made, written;
} Pin;

// A pass that can fault.
typedef struct {
  Outcome *mailbox;
  Outcome *report; // where a fault stays until the host has seen it; on a GPU, the mailbox
  bool may_stop;
  int count;
  Blame blames[];
} Checked;

typedef struct Frame {
  atomic_int references;
  Mark mark;
  Device *device; // NULL until it has work, as is the tape
  Stream *tape;
  LIST(Storage *) made; // while it records
  size_t unswept;       // bytes taken since those were swept
  LIST(Pin) pins;       // in the order of locking, once it is finished
  Labels admitted;      // the addresses of their storages
  LIST(Checked *) checked;

  pthread_mutex_t lock; // of a replay, and these two
  Event *last;
  bool joined; // a host's graph, whose launches cannot be seen

  // The rest is under watch_lock.
  LIST_ENTRY(Frame) link;
  uint64_t watcher;         // the identity of the stream whose waits report its faults; 0 unless it is listed
  const atomic_bool *owner; // the state of the last replay, which others may share that stream with
  const atomic_bool *told;  // the state that knows why its loops are stopping
  bool is_remnant;          // it was collected, and only its fault is left
  bool stays_watched, stopping;
  char fault[STATUS_MESSAGE_BYTES]; // that has yet to reach a script, or empty
} Frame;

// ---- Recording ----

Status frame_create(Frame **frame) {
  static atomic_uint made;
  TRY(device_refuse_fork());
  *frame = budget_malloc(sizeof **frame);
  if (!*frame) return STATUS_OUT_OF_MEMORY;
  **frame = (Frame){.references = 1, .mark = (Mark)(made++ % (MARK_UNRUN - 1) + 1), .lock = PTHREAD_MUTEX_INITIALIZER};
  return STATUS_OK;
}

Mark frame_mark(const Frame *frame) { return frame ? frame->mark : 0; }

Device *frame_device(const Frame *frame) { return frame->device; }

Status frame_tape(const Call *call, Device *device, Stream **tape) {
  Frame *frame = call->recording;
  if (!budget_room(thread_budget)) TRY(budget_charge(thread_budget, 1));
  if (!frame->tape) {
    Stream *home;
    TRY(call_stream(call, device, &home));
    TRY(tape_create(home, &frame->tape));
    frame->device = device;
  }
  if (device != frame->device)
    return FAIL(STATUS_INVALID, "work on %s cannot be recorded, since the frame has work on %s", device->name,
                frame->device->name);
  *tape = frame->tape;
  return STATUS_OK;
}

// Takes over a reference to the storage, which has a buffer.
static void add_pin(Frame *frame, Storage *storage, bool made) {
  frame->pins.items[frame->pins.count++] = (Pin){storage, buffer_retain(storage->buffer), storage->kind, made, made};
  labels_retain(storage->kind.labels);
  storage->frames++;
}

Status storage_expect_values(const Storage *storage) {
  if (!storage->maker) return STATUS_OK;
  return FAIL(STATUS_INVALID, "the array was made within gpu.record, and has no values until its frame is replayed");
}

Status frame_admit(Evaluator *evaluator, Storage *storage) {
  Frame *frame = evaluator->call->recording;
  if (frame && storage->maker == frame->mark) return STATUS_OK;
  if (!frame || storage->maker) return storage_expect_values(storage);
  TRY(storage_materialise(storage, evaluator));
  if (!LIST_MAKE_ROOM(&frame->pins)) return FAIL_HOST_MEMORY();
  int32_t before = frame->admitted.count, code;
  TRY(labels_intern(&frame->admitted, (String){(char *)&storage, sizeof(void *)}, &code));
  if (code <= before) return STATUS_OK;
  storage->references++;
  add_pin(frame, storage, false);
  return STATUS_OK;
}

Status frame_adopt(Frame *frame, Storage *storage) {
  if (!LIST_MAKE_ROOM(&frame->made)) return FAIL_HOST_MEMORY();
  frame->made.items[frame->made.count++] = storage;
  storage->references++;
  storage->maker = frame->mark;
  return STATUS_OK;
}

static void sweep(Frame *frame) {
  frame->unswept = 0;
  int kept = 0;
  for (int k = 0; k < frame->made.count; k++) {
    if (frame->made.items[k]->references > 1)
      frame->made.items[kept++] = frame->made.items[k];
    else
      storage_release(frame->made.items[k], NULL);
  }
  frame->made.count = kept;
}

void frame_sweep(const Call *call, size_t bytes) {
  Frame *frame = call->recording;
  frame->unswept += bytes;
  if (call->collected || tape_worth_looking_at(frame->unswept) >= (size_t)frame->made.count) sweep(frame);
}

// Under its lock. It has nothing to offer until a replay gives it a buffer.
static void leave_unrun(Storage *storage) {
  storage->maker = MARK_UNRUN;
  storage_replace(storage, NULL);
  storage_forget_facts(storage);
}

// A replay that is cut short leaves anything in its scratch, and text or bools must be valid even so. They move to
// memory that starts with ones, by a pass that a fault skips.
static Status keep_valid(Evaluator *evaluator, Storage *storage) {
  Builder b = {0};
  Call unrecorded = {.stream = tape_home(evaluator->stream), .tier = evaluator->call->tier};
  Evaluator home;
  TRY(evaluator_start(&home, &unrecorded, storage->device));
  Buffer *valid;
  Goal goal;
  Expr *values = storage_read(storage, &b, 0, 1, storage->length);
  Expr *ones = build_sized(&b, build_integer(&b, storage->type, 1), storage->length);
  Status status = b.status ? b.status : evaluate_to_buffer(&home, ones, &valid);
  if (!status) {
    storage_replace(storage, valid);
    goal_store_packed(&goal, values, storage->length, valid);
    status = evaluate(evaluator, &goal, NULL);
  }
  builder_finish(&b);
  return status;
}

// Of the last array that was made. Recipes that read it have its recipe or its buffer, and not the storage.
static Status keep_result(Call *call, Frame *frame) {
  Evaluator evaluator;
  TRY(evaluator_start(&evaluator, call, frame->device));
  if (!LIST_MAKE_ROOM(&frame->pins)) return FAIL_HOST_MEMORY();
  Storage *storage = frame->made.items[--frame->made.count];
  pthread_mutex_lock(&storage->lock);
  Status status = storage_materialise(storage, &evaluator);
  if (!status && storage->length && (storage->kind.name == KIND_TEXT || storage->type == DTYPE_BOOL))
    status = keep_valid(&evaluator, storage);
  if (!status) add_pin(frame, storage, true);
  leave_unrun(storage);
  pthread_mutex_unlock(&storage->lock);
  if (status) storage_release(storage, NULL);
  return status;
}

static int compare_pins(const void *a, const void *b) {
  uintptr_t first = (uintptr_t)((const Pin *)a)->storage, second = (uintptr_t)((const Pin *)b)->storage;
  return (first > second) - (first < second);
}

Status frame_finish(Call *call, Frame *frame) {
  if (!frame->tape) return STATUS_OK;
  sweep(frame);
  call->recording = frame;
  Status status = STATUS_OK;
  while (frame->made.count && !status) status = keep_result(call, frame);
  call->recording = NULL;
  TRY(status);
  for (Pin *pin = frame->pins.items; pin < frame->pins.items + frame->pins.count; pin++)
    pin->written = pin->made || tape_writes(frame->tape, pin->buffer);
  if (frame->pins.count) qsort(frame->pins.items, (size_t)frame->pins.count, sizeof(Pin), compare_pins);
  // Another frame's fault is left for the next wait, so that it does not cost the recording that may mend it.
  status = call_wait_ahead(call, tape_home(frame->tape));
  return status && status != STATUS_FAULT ? status : tape_finish(frame->tape);
}

// ---- Faults. A replay is not waited for, so its mailboxes are looked at by the next wait or replay ----

static pthread_mutex_t watch_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Frame) watched;
static atomic_int watched_count;
static _Thread_local const Frame *blamed; // only ever compared

// The frame may leave the list meanwhile.
#define FOR_WATCHED(frame) \
  for (Frame *frame = LIST_FIRST(&watched), *next; frame && (next = LIST_NEXT(frame, link), true); frame = next)

static uint64_t reported_key(const Checked *checked) {
  return __atomic_load_n(&checked->report->fault_key, __ATOMIC_ACQUIRE);
}

static Status take_mailbox(Device *device, Outcome **mailbox) {
  TRY(device_take_mailbox(device, (void **)mailbox));
  **mailbox = (Outcome){.fault_key = NO_FAULT};
  *loop_watch(*mailbox) = (LoopWatch){LOOPS_GO_ON, UINT32_MAX};
  return STATUS_OK;
}

static void drop_checked(Device *device, Checked *checked) {
  if (checked->report != checked->mailbox) device_return_mailbox(device, checked->report);
  if (checked->mailbox) device_return_mailbox(device, checked->mailbox);
  for (int k = 0; k < checked->count; k++) function_release(checked->blames[k].function);
  free(checked);
}

Status frame_begin_checks(Frame *frame, const Plan *plan, bool may_stop, Outcome **mailbox) {
  int count = plan->pass.check_count;
  Checked *checked = LIST_MAKE_ROOM(&frame->checked) ? malloc(sizeof *checked + (size_t)count * sizeof(Blame)) : NULL;
  if (!checked) return FAIL_HOST_MEMORY();
  *checked = (Checked){.may_stop = may_stop, .count = count};
  for (int k = 0; k < count; k++) {
    checked->blames[k] = blame_of(&plan->checks[k]);
    if (checked->blames[k].function) function_retain(checked->blames[k].function);
  }
  Status status = take_mailbox(frame->device, &checked->mailbox);
  checked->report = checked->mailbox;
  if (!status && frame->device->kind == DEVICE_CPU) status = take_mailbox(frame->device, &checked->report);
  if (status) drop_checked(frame->device, checked);
  TRY(status);
  frame->checked.items[frame->checked.count++] = checked;
  *mailbox = checked->mailbox;
  return STATUS_OK;
}

// On the CPU, after a pass with checks.
static Status end_if_faulted(void *data, Stream *stream) {
  (void)stream;
  const Checked *checked = data;
  Outcome *mailbox = checked->mailbox;
  if (mailbox->fault_key == NO_FAULT) return STATUS_OK;
  if (reported_key(checked) == NO_FAULT) {
    checked->report->fault_value = mailbox->fault_value;
    __atomic_store_n(&checked->report->fault_key, mailbox->fault_key, __ATOMIC_RELEASE);
  }
  mailbox->fault_key = NO_FAULT;
  loop_watch(mailbox)->least_check = UINT32_MAX;
  return STATUS_FAULT;
}

Status frame_end_checks(Frame *frame) {
  if (frame->device->kind != DEVICE_CPU) return STATUS_OK;
  return tape_add(frame->tape, (TapeStep){end_if_faulted, .data = frame->checked.items[frame->checked.count - 1]});
}

bool frame_may_have_faulted(const Frame *frame) { return frame && frame->checked.count; }

// This and the next five are called with watch_lock.
static void set_watcher(Frame *frame, uint64_t identity) {
  if (identity && !frame->watcher) LIST_INSERT_HEAD(&watched, frame, link);
  if (!identity && frame->watcher) LIST_REMOVE(frame, link);
  watched_count += !!identity - !!frame->watcher;
  frame->watcher = identity;
}

static void forget(Frame *frame) {
  set_watcher(frame, 0);
  if (frame->is_remnant) free(frame);
}

static void order_loops(Frame *frame, LoopOrder order) {
  frame->stopping = order == LOOPS_STOP;
  for (int k = 0; k < frame->checked.count; k++)
    if (frame->checked.items[k]->may_stop) loop_watch(frame->checked.items[k]->mailbox)->order = order;
}

static bool has_trouble(const Frame *frame) {
  for (int k = 0; k < frame->checked.count; k++)
    if (reported_key(frame->checked.items[k]) != NO_FAULT) return true;
  return frame->stopping || *frame->fault;
}

static Status explain(const Frame *frame, const Checked *checked) {
  const Blame *blame = &checked->blames[reported_key(checked) >> 48];
  if (blame->check.message < FIRST_LOOP_MESSAGE) return blame_explain(blame, checked->report);
  if (frame->told == frame->owner) return STATUS_OK;
  return FAIL(STATUS_FAULT, "%sa replay was interrupted here, and the rest of it skipped", blame->fault.label);
}

// Its replays have ended.
static void collect_faults(Frame *frame) {
  for (int k = 0; k < frame->checked.count; k++) {
    const Checked *checked = frame->checked.items[k];
    if (reported_key(checked) == NO_FAULT) continue;
    if (!*frame->fault && explain(frame, checked))
      (void)snprintf(frame->fault, sizeof frame->fault, "%s", status_message());
    __atomic_store_n(&checked->report->fault_key, NO_FAULT, __ATOMIC_RELEASE);
  }
  if (frame->stopping) order_loops(frame, LOOPS_GO_ON);
  frame->told = NULL;
}

bool frames_are_watched(const Stream *stream) {
  if (!watched_count) return false;
  bool any = false;
  pthread_mutex_lock(&watch_lock);
  FOR_WATCHED(frame) any = any || frame->watcher == stream_identity(stream);
  pthread_mutex_unlock(&watch_lock);
  return any;
}

Status frames_report(const Call *call, const Stream *stream) {
  Status status = STATUS_OK;
  pthread_mutex_lock(&watch_lock);
  FOR_WATCHED(frame) {
    if (status || frame->watcher != stream_identity(stream) || frame->owner != call->cancelled) continue;
    // The interrupt that has ended its loops is the error.
    if (frame->stopping && frame->owner && *frame->owner) {
      status = FAIL(STATUS_SYSTEM, "interrupted!");
      continue;
    }
    collect_faults(frame);
    blamed = frame;
    if (*frame->fault)
      status = FAIL(STATUS_FAULT, "%s", frame->fault);
    else if (!frame->stays_watched)
      forget(frame);
  }
  pthread_mutex_unlock(&watch_lock);
  return status;
}

void frames_stop(const atomic_bool *owner, bool is_told) {
  if (!watched_count || device_forked()) return;
  pthread_mutex_lock(&watch_lock);
  FOR_WATCHED(frame) {
    if (frame->owner != owner) continue;
    order_loops(frame, LOOPS_STOP);
    if (is_told && !frame->stays_watched) frame->told = owner;
  }
  pthread_mutex_unlock(&watch_lock);
}

void frames_bequeath(const atomic_bool *owner, const atomic_bool *heir) {
  if (!watched_count || device_forked()) return;
  pthread_mutex_lock(&watch_lock);
  FOR_WATCHED(frame) {
    if (frame->owner != owner) continue;
    frame->owner = heir;
    if (frame->is_remnant) forget(frame);
  }
  pthread_mutex_unlock(&watch_lock);
}

// Some work is only tried, and its faults dropped, which must not lose a replay's.
void frame_fault_raised(void) {
  if (!watched_count) return;
  pthread_mutex_lock(&watch_lock);
  FOR_WATCHED(frame) if (frame == blamed && strcmp(frame->fault, status_message()) == 0) *frame->fault = '\0';
  pthread_mutex_unlock(&watch_lock);
}

// Hands the frame's faults to the stream, and says whether there is one already.
static bool watch(Frame *frame, const Call *call, const Stream *stream) {
  if (!frame->checked.count) return false;
  pthread_mutex_lock(&watch_lock);
  set_watcher(frame, stream_identity(stream));
  frame->owner = call->cancelled;
  frame->stays_watched = frame->joined;
  bool trouble = has_trouble(frame);
  pthread_mutex_unlock(&watch_lock);
  return trouble;
}

// ---- Replaying ----

static Status check_pin(const Pin *pin) {
  if (pin->made || (pin->storage->buffer == pin->buffer && kinds_are_same(pin->storage->kind, pin->kind)))
    return STATUS_OK;
  return FAIL(STATUS_INVALID,
              "an array of the frame has gained labels, or its dates fractions or gaps; record it again");
}

static void give_result(const Pin *pin) {
  Storage *storage = pin->storage;
  if (storage->buffer != pin->buffer) storage_replace(storage, buffer_retain(pin->buffer));
  if (pin->kind.name != KIND_NUMBER) storage_set_kind(storage, pin->kind);
  storage->maker = 0;
}

static Status prepare(Evaluator *evaluator, const Pin *pin) {
  Storage *storage = pin->storage;
  TRY(check_pin(pin));
  if (pin->written && storage->holds)
    TRY(array_check_not_held(&(Array){.storage = storage, .step = 1, .length = storage->length, .rank = 1}));
  TRY(pages_flush(storage, evaluator));
  if (pin->written && storage->length)
    TRY(write_make_way(evaluator, (Region){pin->buffer, storage->type, 0, 1, 0, storage->length}));
  return buffer_acquire(pin->buffer, evaluator->stream, pin->written);
}

// The frame's scratch is its own, so one event orders all of that.
static Status launch(Evaluator *evaluator, Frame *frame) {
  const Pin *pins = frame->pins.items;
  for (int k = 0; k < frame->pins.count; k++) TRY(prepare(evaluator, &pins[k]));
  if (frame->last) TRY(stream_await(evaluator->stream, frame->last));
  // A wait above may have ended the watch.
  watch(frame, evaluator->call, evaluator->stream);
  TRY(tape_launch(frame->tape, evaluator->stream));
  event_release(frame->last);
  Status status = stream_event_or_sync(evaluator->stream, &frame->last);
  for (int k = 0; k < frame->pins.count; k++) {
    buffer_used(pins[k].buffer, frame->last, pins[k].written);
    if (pins[k].made) give_result(&pins[k]);
    if (pins[k].written) pages_drop(pins[k].storage);
    if (pins[k].written) storage_forget_facts(pins[k].storage);
  }
  return status;
}

// The host's acquiring does what `prepare` would.
static Status join(const Call *call, Frame *frame, Stream *stream) {
  const Pin *pins = frame->pins.items;
  for (int k = 0; k < frame->pins.count; k++) TRY(check_pin(&pins[k]));
  frame->joined = true;
  watch(frame, call, stream);
  TRY(tape_play(frame->tape, stream));
  for (int k = 0; k < frame->pins.count; k++)
    if (pins[k].made && pins[k].storage->maker) give_result(&pins[k]);
  return STATUS_OK;
}

static Status await(Call *call, Frame *frame, Stream *stream) {
  if (frame->last) TRY(stream_await(stream, frame->last));
  return call_wait_ahead(call, stream);
}

static Status replay(Call *call, Frame *frame, bool *joined) {
  Evaluator evaluator;
  Status status = evaluator_start(&evaluator, call, frame->device);
  Stream *capturing = status ? host_capturing_stream(frame->device) : NULL;
  *joined = capturing && (!call->stream || call->stream == capturing);
  if (!*joined) TRY(status);
  if (!*joined && watch(frame, call, evaluator.stream)) TRY(await(call, frame, evaluator.stream));
  for (int k = 0; k < frame->pins.count; k++) pthread_mutex_lock(&frame->pins.items[k].storage->lock);
  status = *joined ? join(call, frame, capturing) : launch(&evaluator, frame);
  for (int k = 0; k < frame->pins.count; k++) pthread_mutex_unlock(&frame->pins.items[k].storage->lock);
  return status;
}

Status frame_replay(Call *call, Frame *frame, bool *joined) {
  *joined = false;
  if (call->recording) return FAIL(STATUS_INVALID, "a replay cannot be recorded; call the frame's function instead");
  if (!frame->tape) return STATUS_OK;
  pthread_mutex_lock(&frame->lock);
  Status status = replay(call, frame, joined);
  pthread_mutex_unlock(&frame->lock);
  return status;
}

Status frame_await(Call *call, Frame *frame) {
  Stream *stream;
  if (!frame->tape || call->recording) return STATUS_OK;
  TRY(call_stream(call, frame->device, &stream));
  pthread_mutex_lock(&frame->lock);
  watch(frame, call, stream);
  Status status = await(call, frame, stream);
  pthread_mutex_unlock(&frame->lock);
  return status;
}

// ---- The end ----

void frame_retain(Frame *frame) { frame->references++; }

// On a stream of its own, since the caller's may be capturing, or have other work.
static bool is_cancelled_first(Frame *frame, const atomic_bool *cancelled) {
  Stream *stream;
  if (!frame->checked.count || event_reached(frame->last) || stream_create(frame->device, &stream)) return false;
  Status status = await(&(Call){.interrupt = cancelled}, frame, stream);
  stream_release(stream);
  return status;
}

// Its replays have ended. One remnant on a stream is enough to stop a script.
static void leave_remnant(Frame *frame, const atomic_bool *owner) {
  if (!owner || !frame->watcher || frame->owner != owner) return;
  FOR_WATCHED(other)
  if (other->is_remnant && other->owner == owner && other->watcher == frame->watcher && *other->fault) return;
  collect_faults(frame);
  Frame *remnant = *frame->fault ? malloc(sizeof *remnant) : NULL;
  if (!remnant) return;
  *remnant = (Frame){.owner = owner, .is_remnant = true};
  memcpy(remnant->fault, frame->fault, sizeof frame->fault);
  set_watcher(remnant, frame->watcher);
}

void frame_release(Frame *frame, const atomic_bool *cancelled) {
  if (device_forked() || --frame->references) return;
  Event *everything = NULL;
  if (cancelled && frame->last && is_cancelled_first(frame, cancelled)) {
    pthread_mutex_lock(&watch_lock);
    order_loops(frame, LOOPS_STOP);
    pthread_mutex_unlock(&watch_lock);
  }
  // A device that cannot be waited for runs no more.
  if (frame->last) (void)event_sync(frame->last);
  if (frame->joined && !host_event_everything(frame->device, &everything)) (void)event_sync(everything);
  event_release(frame->last);
  event_release(everything);
  pthread_mutex_lock(&watch_lock);
  leave_remnant(frame, cancelled);
  set_watcher(frame, 0);
  pthread_mutex_unlock(&watch_lock);

  for (int k = 0; k < frame->made.count; k++) {
    Storage *storage = frame->made.items[k];
    pthread_mutex_lock(&storage->lock);
    leave_unrun(storage);
    pthread_mutex_unlock(&storage->lock);
    storage_release(storage, NULL);
  }
  stream_release(frame->tape);
  for (int k = 0; k < frame->pins.count; k++) {
    const Pin *pin = &frame->pins.items[k];
    pin->storage->frames--;
    buffer_release(pin->buffer);
    labels_release(pin->kind.labels);
    storage_release(pin->storage, NULL);
  }
  for (int k = 0; k < frame->checked.count; k++) drop_checked(frame->device, frame->checked.items[k]);
  labels_release(frame->admitted);
  free(frame->made.items);
  free(frame->pins.items);
  free(frame->checked.items);
  pthread_mutex_destroy(&frame->lock);
  budget_free(frame);
}
