#include "task/message.h"

#include <stdlib.h>
#include <string.h>

static void destroy(Message *message) {
  for (size_t i = 0; i < message->reference_count; i++) release_object(&message->references[i]);
  free(message->references);
  free(message->bytes);
  free(message);
}

// A message may hold a channel, which holds messages, and so on to any depth: those wait their turn in a list.
void message_free(Message *message) {
  static _Thread_local Message *waiting;
  static _Thread_local bool is_freeing;
  if (!message) return;
  STAILQ_NEXT(message, link) = waiting;
  waiting = message;
  if (is_freeing) return;
  is_freeing = true;
  while ((message = waiting)) {
    waiting = STAILQ_NEXT(message, link);
    destroy(message);
  }
  is_freeing = false;
}

static void release(void *message) { message_free(message); }

const ObjectKind message_kind = {.name = "message", .release = release};

// The memory, moved if need be, or NULL.
static void *reserve(void *items, size_t *capacity, size_t count, size_t item_size) {
  if (count <= *capacity) return items;
  size_t larger = count + count / 2 + 16;
  items = realloc(items, larger * item_size);
  if (items) *capacity = larger;
  return items;
}

bool message_append(Message *message, const void *bytes, size_t size) {
  if (size == 0) return true;
  char *all = reserve(message->bytes, &message->capacity, message->size + size, 1);
  if (!all) return false;
  message->bytes = all;
  memcpy(all + message->size, bytes, size);
  message->size += size;
  return true;
}

bool message_retain(Message *message, Object reference) {
  Object *all = reserve(message->references, &message->reference_capacity, message->reference_count + 1, sizeof *all);
  if (!all) return false;
  message->references = all;
  all[message->reference_count++] = reference;
  reference.kind->retain(reference.pointer);
  return true;
}
