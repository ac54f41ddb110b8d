// The part of marks that all devices share.
#include "device/driver.h"

Status stream_mark(Stream *stream, Mark **mark) {
  TRY(device_refuse_fork());
  return stream->device->driver->mark(stream, mark);
}

Status stream_mark_or_sync(Stream *stream, Mark **mark) {
  if (stream_mark(stream, mark) == STATUS_OK) return STATUS_OK;
  *mark = NULL;
  return stream_sync(stream);
}

Status stream_await(Stream *stream, Mark *mark) {
  TRY(device_refuse_fork());
  if (mark->device != stream->device)
    return FAIL(STATUS_INVALID, "a stream on %s cannot wait for one on %s", stream->device->name, mark->device->name);
  if (mark->identity == stream->identity || mark_reached(mark)) return STATUS_OK;
  return stream->device->driver->await(stream, mark);
}

Mark *mark_retain(Mark *mark) {
  mark->references++;
  return mark;
}

void mark_release(Mark *mark) {
  if (mark && !device_forked() && --mark->references == 0) mark->device->driver->discard_mark(mark);
}

uint64_t mark_identity(const Mark *mark) { return mark->identity; }
bool mark_covers(const Mark *mark, const Mark *other) { return mark->number >= other->number; }

bool mark_reached(Mark *mark) {
  if (!mark->reached && !device_forked() && mark->device->driver->reached(mark)) mark->reached = true;
  return mark->reached;
}

Status mark_sync(Mark *mark) {
  TRY(device_refuse_fork());
  return mark->device->driver->sync_mark(mark);
}
