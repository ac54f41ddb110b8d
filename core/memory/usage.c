#include "memory/usage.h"

#include <stdlib.h>

static void forget(const Use *use) {
  mark_release(use->last);
  mark_release(use->write);
}

Status usage_order(const Usage *usage, Stream *stream, bool write) {
  for (size_t i = 0; i < usage->count; i++) {
    Mark *mark = write ? usage->uses[i].last : usage->uses[i].write;
    if (mark) TRY(stream_await(stream, mark));
  }
  return STATUS_OK;
}

// Leaves the given stream's use alone, since asking the device costs more than the rest of a warm allocation.
static void forget_finished(Usage *usage, uint64_t identity) {
  size_t kept = 0;
  for (size_t i = 0; i < usage->count; i++) {
    Use use = usage->uses[i];
    if (mark_identity(use.last) != identity && mark_reached(use.last))
      forget(&use);
    else
      usage->uses[kept++] = use;
  }
  usage->count = kept;
}

// Grows only for work that is unfinished, so streams that come and go leave nothing.
static bool make_room(Usage *usage) {
  if (usage->count < usage->capacity) return true;
  forget_finished(usage, NO_STREAM);
  if (usage->count < usage->capacity) return true;
  size_t capacity = usage->capacity ? 2 * usage->capacity : 2;
  Use *uses = realloc(usage->uses, capacity * sizeof *uses);
  if (!uses) return false;
  usage->uses = uses;
  usage->capacity = capacity;
  return true;
}

// Threads that share a stream may note their marks in either order.
static void keep_later(Mark **kept, Mark *mark) {
  if (*kept && mark_covers(*kept, mark)) return;
  mark_release(*kept);
  *kept = mark_retain(mark);
}

bool usage_note(Usage *usage, Mark *mark, bool write) {
  size_t i = 0;
  while (i < usage->count && mark_identity(usage->uses[i].last) != mark_identity(mark)) i++;
  if (i == usage->count) {
    if (!make_room(usage)) return false;
    i = usage->count++;
    usage->uses[i] = (Use){0};
  }
  keep_later(&usage->uses[i].last, mark);
  if (write) keep_later(&usage->uses[i].write, mark);
  return true;
}

bool usage_settled(Usage *usage, uint64_t identity) {
  forget_finished(usage, identity);
  return usage->count == 0 || (usage->count == 1 && mark_identity(usage->uses[0].last) == identity);
}

Status usage_finish(Usage *usage) {
  Status status = STATUS_OK;
  for (size_t i = 0; i < usage->count; i++) {
    if (status == STATUS_OK) status = mark_sync(usage->uses[i].last);
    forget(&usage->uses[i]);
  }
  free(usage->uses);
  *usage = (Usage){0};
  return status;
}
