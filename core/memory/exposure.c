#include "memory/exposure.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/references.h"
#include "memory/buffer_fields.h"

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
  return phase < size_of(a) || pitch - phase < size_of(b);
}

static bool contains(const Extent *whole, const Extent *part) {
  int64_t ahead = distance(whole, part);
  return whole->device == part->device && whole->type == part->type && ahead >= 0 &&
         ahead + bytes_of(part) <= bytes_of(whole) && ahead % pitch_of(whole) == 0 &&
         (part->length == 1 || part->step % whole->step == 0);
}

// ---- Called with the lock ----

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

// ---- Without it ----

Status exposure_find_or_borrow(const Extent *extent, Buffer **buffer, bool *is_new) {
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
  Extent extent = {buffer->device, type, buffer_data(buffer), 1, (int64_t)buffer->bytes / dtype_size(type)};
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

bool exposure_end(Buffer *buffer) {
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
