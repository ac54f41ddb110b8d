#include "memory/tape.h"

#include <stdlib.h>

#include "base/budget.h"
#include "base/labels.h"
#include "base/list.h"
#include "base/measures.h"
#include "device/driver.h"

enum { NO_STEP = -1 };

typedef struct {
  Buffer *buffer;
  bool is_scratch, used, written;
  int filling; // the step that would fill it, until some work needs that
} Held;

typedef struct {
  TapeStep step;
  bool needed;
} Entry;

typedef struct {
  Stream stream;
  Stream *home; // while it records
  LIST(Entry) entries;
  LIST(Held) held;
  Labels addresses; // of those buffers, in order, while it records
  int search_from;  // for scratch among them
  bool spoiled, heavy;
  void *graph;
  Budget *payer;
} Tape;

static Tape *tape_of(const Stream *stream) { return (Tape *)stream; }

Stream *tape_home(const Stream *tape) { return tape_of(tape)->home; }

Status tape_refuse_wait(void) {
  return FAIL(STATUS_INVALID, "this cannot be recorded, since it needs values at once, and a frame has none until it "
                              "is replayed");
}

// ---- Steps ----

static void drop(TapeStep step) {
  if (step.drop) step.drop(step.data);
}

static Status spoil(Tape *tape) {
  tape->spoiled = true;
  return FAIL_HOST_MEMORY();
}

// A call that failed half way could not be tried again, so it is the next that finds the budget spent.
Status tape_add(Stream *tape, TapeStep step) {
  Tape *self = tape_of(tape);
  if (!LIST_MAKE_ROOM(&self->entries)) {
    drop(step);
    return spoil(self);
  }
  budget_overdraw(self->payer, STEP_BYTES);
  self->entries.items[self->entries.count++] = (Entry){step, true};
  return STATUS_OK;
}

typedef struct {
  void *to;
  const void *from; // NULL for zeros
  size_t bytes;
} Copy;

static Status play_copy(void *data, Stream *stream) {
  const Copy *copy = data;
  if (stream) return stream->device->driver->copy(stream, copy->to, copy->from, copy->bytes);
  cpu_copy_now(copy->to, copy->from, copy->bytes);
  return STATUS_OK;
}

static Status record_copy(Stream *stream, void *to, const void *from, size_t bytes) {
  Copy *copy = malloc(sizeof *copy);
  if (!copy) return spoil(tape_of(stream));
  *copy = (Copy){to, from, bytes};
  return tape_add(stream, (TapeStep){play_copy, free, copy, bytes > CPU_LIGHT_BYTES});
}

// ---- Buffers ----

static Held *find(const Tape *tape, const Buffer *buffer) {
  int32_t code = labels_find(tape->addresses, (String){(char *)&buffer, sizeof(void *)});
  return code ? &tape->held.items[code - 1] : NULL;
}

static Status hold(Tape *tape, Buffer *buffer, Held **held) {
  if ((*held = find(tape, buffer))) return STATUS_OK;
  if (!LIST_MAKE_ROOM(&tape->held)) return FAIL_HOST_MEMORY();
  TRY(labels_intern(&tape->addresses, (String){(char *)&buffer, sizeof(void *)}, &(int32_t){0}));
  *held = &tape->held.items[tape->held.count++];
  **held = (Held){buffer_retain(buffer), .filling = NO_STEP};
  return STATUS_OK;
}

// The work runs in order, so scratch that nobody holds any more serves again.
static Status find_scratch(Tape *tape, size_t bytes, Held **held) {
  int k = tape->search_from, count = tape->held.count;
  for (size_t tries = 0; tries < (size_t)count && tries < tape_worth_looking_at(bytes); tries++) {
    k = (k ? k : count) - 1;
    *held = &tape->held.items[k];
    if ((*held)->is_scratch && buffer_bytes((*held)->buffer) == bytes && !buffer_is_shared((*held)->buffer))
      return STATUS_OK;
  }
  tape->search_from = k;
  Buffer *buffer;
  TRY(buffer_take(&tape->stream, bytes, &buffer));
  Status status = hold(tape, buffer, held);
  if (!status) (*held)->is_scratch = true;
  buffer_release(buffer);
  return status;
}

Status tape_create_buffer(Stream *tape, size_t bytes, Buffer **buffer) {
  Held *held;
  TRY(find_scratch(tape_of(tape), bytes, &held));
  held->used = true;
  held->filling = NO_STEP;
  *buffer = buffer_retain(held->buffer);
  return STATUS_OK;
}

// What another stream still has to write, such as the order of some groups, is there once `home` has been waited for.
Status tape_use_buffer(Stream *tape, Buffer *buffer, bool write) {
  Tape *self = tape_of(tape);
  Held *held;
  TRY(buffer_acquire(buffer, self->home, false));
  TRY(hold(self, buffer, &held));
  held->used = true;
  held->written = held->written || write;
  if (held->filling != NO_STEP) self->entries.items[held->filling].needed = true;
  return STATUS_OK;
}

Status tape_copy_if_needed(Stream *tape, Buffer *from, size_t offset, size_t bytes, Buffer **copy) {
  Tape *self = tape_of(tape);
  Held *held;
  TRY(tape_use_buffer(tape, from, false));
  TRY(find_scratch(self, bytes, &held));
  TRY(record_copy(tape, buffer_data(held->buffer), (char *)buffer_data(from) + offset, bytes));
  held->filling = self->entries.count - 1;
  self->entries.items[held->filling].needed = false;
  *copy = buffer_retain(held->buffer);
  return STATUS_OK;
}

bool tape_writes(const Stream *tape, const Buffer *buffer) {
  const Held *held = find(tape_of(tape), buffer);
  return held && held->written;
}

// ---- Playing ----

Status tape_play(void *tape, Stream *stream) {
  const Tape *self = tape;
  for (int k = 0; k < self->entries.count; k++) {
    const Entry *entry = &self->entries.items[k];
    if (entry->needed) TRY(entry->step.play(entry->step.data, stream));
  }
  return STATUS_OK;
}

Status tape_finish(Stream *tape) {
  Tape *self = tape_of(tape);
  if (self->spoiled) return FAIL(STATUS_OUT_OF_MEMORY, "out of memory while recording");
  int kept = 0;
  for (int k = 0; k < self->held.count; k++) {
    if (self->held.items[k].used)
      self->held.items[kept++] = self->held.items[k];
    else
      buffer_release(self->held.items[k].buffer);
  }
  self->held.count = kept;
  for (int k = 0; k < self->entries.count; k++)
    self->heavy = self->heavy || (self->entries.items[k].needed && self->entries.items[k].step.heavy);
  TRY(stream_sync(self->home));
  const DeviceDriver *driver = tape->device->driver;
  if (driver->make_graph && self->entries.count) TRY(driver->make_graph(tape->device, tape_play, self, &self->graph));
  stream_release(self->home);
  self->home = NULL;
  return STATUS_OK;
}

static void play_on_cpu(void *tape) { (void)tape_play(tape, NULL); }

Status tape_launch(Stream *tape, Stream *stream) {
  Tape *self = tape_of(tape);
  if (!self->entries.count) return STATUS_OK;
  TRY(self->graph ? stream->device->driver->launch_graph(stream, self->graph)
                  : cpu_queue(stream, play_on_cpu, NULL, self, !self->heavy));
  counter_bump(COUNTER_LAUNCHES);
  return STATUS_OK;
}

// ---- The tape as a stream ----

static Status record_upload(Stream *stream, void *to, const void *from, size_t bytes) {
  Tape *tape = tape_of(stream);
  Buffer *constant;
  TRY(buffer_create(tape->home, bytes, &constant));
  Status status = buffer_upload(constant, 0, from, bytes, tape->home);
  if (!status) status = tape_use_buffer(stream, constant, false);
  if (!status) status = record_copy(stream, to, buffer_data(constant), bytes);
  buffer_release(constant);
  return status;
}

static Status refuse_sync(Stream *stream) {
  (void)stream;
  return tape_refuse_wait();
}

static Status refuse_idle(Stream *stream, bool *idle) {
  *idle = false;
  return refuse_sync(stream);
}

static Status refuse_download(Stream *stream, void *to, const void *from, size_t bytes) {
  (void)to, (void)from, (void)bytes;
  return refuse_sync(stream);
}

static Status give_no_event(Stream *stream, Event **event) {
  (void)stream;
  *event = NULL;
  return STATUS_OK;
}

static void close_tape(Stream *stream) {
  Tape *tape = tape_of(stream);
  if (tape->graph) stream->device->driver->drop_graph(stream->device, tape->graph);
  for (int k = 0; k < tape->entries.count; k++) drop(tape->entries.items[k].step);
  budget_refund(tape->payer, TAPE_BYTES + (size_t)tape->entries.count * STEP_BYTES);
  for (int k = 0; k < tape->held.count; k++) buffer_release(tape->held.items[k].buffer);
  stream_detach(stream);
  stream_release(tape->home);
  labels_release(tape->addresses);
  free(tape->entries.items);
  free(tape->held.items);
  free(tape);
}

Status tape_create(Stream *home, Stream **tape) {
  static const DeviceDriver driver = {.close = close_tape,
                                      .sync = refuse_sync,
                                      .idle = refuse_idle,
                                      .upload = record_upload,
                                      .download = refuse_download,
                                      .copy = record_copy,
                                      .event = give_no_event};
  Tape *made = malloc(sizeof *made);
  Budget *payer = budget_or_common(thread_budget);
  Status status = made ? budget_charge(payer, TAPE_BYTES) : FAIL_HOST_MEMORY();
  if (status) free(made);
  TRY(status);
  *made = (Tape){{.device = home->device, .identity = stream_new_identity(), .tape = &driver, .references = 1},
                 .home = stream_retain(home),
                 .payer = payer};
  *tape = &made->stream;
  return STATUS_OK;
}
