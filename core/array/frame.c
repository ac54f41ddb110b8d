#include "array/frame.h"

#include "base/budget.h"
#include "base/list.h"
#include "memory/tape.h"

// An array of the frame's, as the recorded work expects to find it.
typedef struct {
  Storage *storage;
  Buffer *buffer;
  Kind kind;
  bool made, written;
} Pin;

typedef struct Frame {
  atomic_int references;
  Mark mark;
  Device *device; // NULL until it has work, as are the tape and the watch
  Stream *tape;
  Watch *watch;
  LIST(Storage *) made; // while it records
  size_t unswept;       // bytes taken since those were swept
  LIST(Pin) pins;       // in the order of locking, once it is finished
  Labels admitted;      // the addresses of their storages

  pthread_mutex_t lock; // of a replay, and these two
  Event *last;
  bool joined; // a host's graph, whose launches cannot be seen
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

Watch *frame_watch(const Frame *frame) { return frame->watch; }

bool frame_may_have_faulted(const Frame *frame) { return frame && watch_has_checks(frame->watch); }

Mark frame_mark(const Frame *frame) { return frame ? frame->mark : 0; }

Device *frame_device(const Frame *frame) { return frame->device; }

Status frame_tape(const Call *call, Device *device, Stream **tape) {
  Frame *frame = call->recording;
  if (!budget_room(thread_budget)) TRY(budget_charge(thread_budget, 1));
  if (!frame->tape) {
    Stream *home;
    TRY(call_stream(call, device, &home));
    if (!frame->watch) TRY(watch_create(&frame->watch));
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

bool frame_has_results(Frame *frame) {
  sweep(frame);
  return frame->made.count;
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
  watch_hand_to(frame->watch, evaluator->call, evaluator->stream, frame->joined);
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
  watch_hand_to(frame->watch, call, stream, true);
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
  if (!*joined && watch_hand_to(frame->watch, call, evaluator.stream, frame->joined))
    TRY(await(call, frame, evaluator.stream));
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
  watch_hand_to(frame->watch, call, stream, frame->joined);
  Status status = await(call, frame, stream);
  pthread_mutex_unlock(&frame->lock);
  return status;
}

// ---- The end ----

void frame_retain(Frame *frame) { frame->references++; }

// On a stream of its own, since the caller's may be capturing, or have other work.
static bool is_cancelled_first(Frame *frame, const atomic_bool *cancelled) {
  Stream *stream;
  if (!watch_has_checks(frame->watch) || event_reached(frame->last) || stream_create(frame->device, &stream))
    return false;
  Status status = await(&(Call){.interrupt = cancelled}, frame, stream);
  stream_release(stream);
  return status;
}

void frame_release(Frame *frame, const atomic_bool *cancelled) {
  if (device_forked() || --frame->references) return;
  Event *everything = NULL;
  if (cancelled && frame->last && is_cancelled_first(frame, cancelled)) watch_stop(frame->watch);
  // A device that cannot be waited for runs no more.
  if (frame->last) (void)event_sync(frame->last);
  if (frame->joined && !host_event_everything(frame->device, &everything)) (void)event_sync(everything);
  event_release(frame->last);
  event_release(everything);
  watch_close(frame->watch, cancelled);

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
  labels_release(frame->admitted);
  free(frame->made.items);
  free(frame->pins.items);
  pthread_mutex_destroy(&frame->lock);
  budget_free(frame);
}
