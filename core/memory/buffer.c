#include "memory/buffer.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/threads.h"
#include "memory/block.h"
#include "memory/tape.h"

struct Buffer {
  Device *device;
  Block *block;
  size_t bytes;
  atomic_int references, pins;
  pthread_mutex_t lock; // of the block's usage
  struct Expr *readers;
  atomic_bool exposed; // set once `exposure` is
  struct Exposure *exposure;
};

// With one reference, and no block yet.
static Status buffer_start(Device *device, size_t bytes, Buffer **buffer) {
  *buffer = malloc(sizeof **buffer);
  if (!*buffer) return FAIL_HOST_MEMORY();
  **buffer = (Buffer){.device = device, .bytes = bytes, .references = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
  return STATUS_OK;
}

static void buffer_free(Buffer *buffer) {
  pthread_mutex_destroy(&buffer->lock);
  free(buffer);
}

Status buffer_create(Stream *stream, size_t bytes, Buffer **buffer) {
  return stream_is_tape(stream) ? tape_create_buffer(stream, bytes, buffer) : buffer_take(stream, bytes, buffer);
}

bool buffer_is_shared(const Buffer *buffer) { return buffer->references > 1; }

Status buffer_take(Stream *stream, size_t bytes, Buffer **buffer) {
  Buffer *made;
  TRY(buffer_start(stream_device(stream), bytes, &made));
  Status status = pool_take(pool_of(made->device), stream_identity(stream), bytes, &made->block);
  if (status)
    buffer_free(made);
  else
    *buffer = made;
  return status;
}

Buffer *buffer_retain(Buffer *buffer) {
  assert(buffer->references > 0);
  buffer->references++;
  return buffer;
}

static _Thread_local size_t bytes_returned;

size_t buffer_bytes_returned(void) { return bytes_returned; }

static bool exposure_end(Buffer *buffer);

void buffer_release(Buffer *buffer) {
  if (!buffer || device_forked() || !drop_findable_reference(&buffer->references, &buffer->exposed)) return;
  assert(buffer->pins == 0 && !buffer->readers);
  if (buffer->exposed && exposure_end(buffer)) return;
  bytes_returned += buffer->bytes;
  pool_give(pool_of(buffer->device), buffer->block);
  buffer_free(buffer);
}

void *buffer_data(const Buffer *buffer) { return buffer->block->memory; }
size_t buffer_bytes(const Buffer *buffer) { return buffer->bytes; }
struct Expr **buffer_readers(Buffer *buffer) {
  return &buffer->readers;
}

Status buffer_acquire(Buffer *buffer, Stream *stream, bool write) {
  TRY(device_refuse_fork());
  if (stream_device(stream) != buffer->device)
    return FAIL(STATUS_INVALID, "a stream on %s cannot use memory on %s", stream_device(stream)->name,
                buffer->device->name);
  if (stream_is_tape(stream)) return tape_use_buffer(stream, buffer, write);
  pthread_mutex_lock(&buffer->lock);
  Status status = usage_order(&buffer->block->usage, stream, write);
  pthread_mutex_unlock(&buffer->lock);
  return status;
}

void buffer_used(Buffer *buffer, Event *event, bool write) {
  if (!event || device_forked()) return;
  pthread_mutex_lock(&buffer->lock);
  bool noted = usage_note(&buffer->block->usage, event, write);
  pthread_mutex_unlock(&buffer->lock);
  if (!noted) (void)event_sync(event);
}

Status buffer_written(Buffer *to, Buffer *from, Stream *stream) {
  Event *event;
  TRY(stream_event_or_sync(stream, &event));
  buffer_used(to, event, true);
  if (from) buffer_used(from, event, false);
  event_release(event);
  return STATUS_OK;
}

// Waiting for pins is rare and short, so all buffers share one place to do it.
static pthread_mutex_t pins_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t unpinned = PTHREAD_COND_INITIALIZER;
static atomic_size_t pin_waiters;

void buffer_pin(Buffer *buffer) { buffer_retain(buffer)->pins++; }

void buffer_unpin(Buffer *buffer) {
  if (device_forked()) return;
  assert(buffer->pins > 0);
  if (--buffer->pins == 0 && pin_waiters) {
    pthread_mutex_lock(&pins_lock);
    pthread_cond_broadcast(&unpinned);
    pthread_mutex_unlock(&pins_lock);
  }
  buffer_release(buffer);
}

void buffer_wait_for_pins(Buffer *buffer) {
  if (buffer->pins == 0 || device_forked()) return;
  pthread_mutex_lock(&pins_lock);
  pin_waiters++;
  while (buffer->pins) pthread_cond_wait(&unpinned, &pins_lock);
  pin_waiters--;
  pthread_mutex_unlock(&pins_lock);
}

static Status acquire_range(Buffer *buffer, size_t offset, size_t bytes, Stream *stream, bool write) {
  if (offset > buffer->bytes || bytes > buffer->bytes - offset)
    return FAIL(STATUS_INVALID, "%zu bytes at offset %zu lie outside a buffer of %zu", bytes, offset, buffer->bytes);
  return buffer_acquire(buffer, stream, write);
}

static char *at(const Buffer *buffer, size_t offset) { return (char *)buffer_data(buffer) + offset; }

Status buffer_upload(Buffer *to, size_t offset, const void *from, size_t bytes, Stream *stream) {
  TRY(acquire_range(to, offset, bytes, stream, true));
  TRY(stream_upload(stream, at(to, offset), from, bytes));
  return buffer_written(to, NULL, stream);
}

Status buffer_download(void *to, Buffer *from, size_t offset, size_t bytes, Stream *stream) {
  TRY(acquire_range(from, offset, bytes, stream, false));
  return stream_download(stream, to, at(from, offset), bytes);
}

Status buffer_copy(Buffer *to, size_t to_offset, Buffer *from, size_t from_offset, size_t bytes, Stream *stream) {
  TRY(acquire_range(from, from_offset, bytes, stream, false));
  TRY(acquire_range(to, to_offset, bytes, stream, true));
  TRY(stream_copy(stream, at(to, to_offset), at(from, from_offset), bytes));
  return buffer_written(to, from, stream);
}

// ---- Exposed buffers ----

typedef struct Callback {
  void (*done)(void *context);
  void *context;
  struct Callback *next;
} Callback;

typedef struct Exposure {
  Extent extent;
  Buffer *buffer; // not counted
  void *owner;
  LIST_ENTRY(Exposure) link;

  Block lent;          // the buffer's block, if the memory is the host's
  Callback *callbacks; // the latest first
  struct Exposure *next_due;
} Exposure;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t unlisted = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, Exposure) exposures;
static _Thread_local Exposure *due;

static int64_t size_of(const Extent *extent) { return dtype_size(extent->type); }
static int64_t pitch_of(const Extent *extent) { return extent->step * size_of(extent); }
static int64_t bytes_of(const Extent *extent) { return extent_span(extent) * size_of(extent); }
static int64_t distance(const Extent *from, const Extent *to) {
  return (int64_t)((uintptr_t)to->first - (uintptr_t)from->first);
}

// Exact where the pitches are equal, as with the fields of an array of structs; otherwise it may err toward true.
// All devices share one address space, and managed memory is on each.
static bool overlap(const Extent *a, const Extent *b) {
  int64_t ahead = distance(a, b), pitch = pitch_of(a);
  if (ahead >= bytes_of(a) || ahead <= -bytes_of(b)) return false;
  if (pitch != pitch_of(b)) return true;
  int64_t phase = (ahead % pitch + pitch) % pitch;
  return phase < a->run * size_of(a) || pitch - phase < b->run * size_of(b);
}

static bool contains(const Extent *whole, const Extent *part) {
  int64_t ahead = distance(whole, part);
  if (whole->device != part->device || whole->type != part->type || ahead < 0 ||
      ahead + bytes_of(part) > bytes_of(whole))
    return false;
  return whole->run == whole->step || (ahead % pitch_of(whole) / size_of(whole) + part->run <= whole->run &&
                                       (part->length == 1 || part->step % whole->step == 0));
}

// This and the next two are called with the lock.
static Status list(Buffer *buffer, const Extent *extent) {
  Exposure *exposure = malloc(sizeof *exposure);
  if (!exposure) return FAIL_HOST_MEMORY();
  *exposure = (Exposure){.extent = *extent, .buffer = buffer};
  LIST_INSERT_HEAD(&exposures, exposure, link);
  buffer->exposure = exposure;
  buffer->exposed = true;
  return STATUS_OK;
}

static Status borrow(const Extent *extent, Buffer **buffer) {
  TRY(buffer_start(extent->device, (size_t)bytes_of(extent), buffer));
  Status status = list(*buffer, extent);
  if (status) {
    buffer_free(*buffer);
    return status;
  }
  Block *block = (*buffer)->block = &(*buffer)->exposure->lent;
  *block = (Block){.device = extent->device, .memory = extent->first, .bytes = (*buffer)->bytes};
  return STATUS_OK;
}

// Leaves *buffer NULL if no other has any of the elements.
static Status find(const Extent *extent, Buffer **buffer) {
  *buffer = NULL;
  for (const Exposure *other = LIST_FIRST(&exposures); other;) {
    if (!overlap(&other->extent, extent)) {
      other = LIST_NEXT(other, link);
    } else if (other->buffer->references > 0 && !contains(&other->extent, extent)) {
      return FAIL(STATUS_INVALID,
                  "the memory overlaps the %s array at %p on %s without being a part of it; free or collect that, or "
                  "wrap the whole and take views",
                  dtype_name(other->extent.type), (void *)other->extent.first, other->extent.device->name);
    } else if (retain_if_alive(&other->buffer->references)) {
      *buffer = other->buffer;
      break;
    } else {
      // Another thread is waiting for its work.
      pthread_cond_wait(&unlisted, &lock);
      other = LIST_FIRST(&exposures);
    }
  }
  return STATUS_OK;
}

Status exposure_find_or_borrow(const Extent *extent, Buffer **buffer, bool *is_new) {
  assert(extent->length >= 1 && extent->run >= 1 && extent->step >= extent->run);
  exposure_return_loans();
  pthread_mutex_lock(&lock);
  Status status = find(extent, buffer);
  *is_new = !status && !*buffer;
  if (*is_new) status = borrow(extent, buffer);
  pthread_mutex_unlock(&lock);
  return status;
}

Status exposure_on_return(Buffer *buffer, void (*done)(void *context), void *context) {
  Callback *callback = malloc(sizeof *callback);
  if (!callback) return FAIL_HOST_MEMORY();
  pthread_mutex_lock(&lock);
  *callback = (Callback){done, context, buffer->exposure->callbacks};
  buffer->exposure->callbacks = callback;
  pthread_mutex_unlock(&lock);
  return STATUS_OK;
}

Status exposure_show(Buffer *buffer, Dtype type) {
  if (buffer->exposed || buffer->bytes == 0) return STATUS_OK;
  Extent extent = {buffer->device, type, buffer_data(buffer), 1, (int64_t)buffer->bytes / dtype_size(type), 1};
  pthread_mutex_lock(&lock);
  Status status = list(buffer, &extent);
  pthread_mutex_unlock(&lock);
  return status;
}

bool buffer_is_exposed(const Buffer *buffer) { return buffer->exposed; }
void **buffer_owner(Buffer *buffer) { return &buffer->exposure->owner; }

static void unlist(Exposure *exposure) {
  pthread_mutex_lock(&lock);
  LIST_REMOVE(exposure, link);
  pthread_cond_broadcast(&unlisted);
  pthread_mutex_unlock(&lock);
  free(exposure);
}

static bool is_lent(const Exposure *exposure) { return exposure->buffer->block == &exposure->lent; }

// After the last reference to an exposed buffer. True if the host is waiting for it: it is then taken over.
static bool exposure_end(Buffer *buffer) {
  Exposure *exposure = buffer->exposure;
  if (!is_lent(exposure) && !exposure->callbacks) {
    unlist(exposure);
    return false;
  }
  exposure->next_due = due;
  due = exposure;
  return true;
}

static void end_loan(Exposure *exposure) {
  Buffer *buffer = exposure->buffer;
  Callback *callbacks = exposure->callbacks;
  bool lent = is_lent(exposure);
  // A device that cannot be waited for runs no more.
  (void)usage_finish(&buffer->block->usage);
  unlist(exposure);
  while (callbacks) {
    Callback first = *callbacks;
    free(callbacks);
    callbacks = first.next;
    first.done(first.context);
  }
  if (!lent) pool_give(pool_of(buffer->device), buffer->block);
  buffer_free(buffer);
}

static void return_due_loans(void) {
  char message[STATUS_MESSAGE_BYTES];
  (void)snprintf(message, sizeof message, "%s", status_message());
  while (due) {
    Exposure *exposure = due;
    due = exposure->next_due;
    end_loan(exposure);
  }
  status_describe("%s", message);
}

void exposure_return_loans(void) {
  if (due) return_due_loans();
}
