#include "array/storage.h"

#include <stdlib.h>

#include "array/pages.h"
#include "base/references.h"
#include "memory/exposure.h"

// Of the owners of exposed buffers, which are not counted references.
static pthread_mutex_t owners_lock = PTHREAD_MUTEX_INITIALIZER;

static Status view_of(Storage *storage, int64_t first, int64_t step, int64_t length, Array **view) {
  *view = malloc(sizeof **view);
  if (!*view) return FAIL_HOST_MEMORY();
  **view = (Array){1, storage, length ? first : 0, length > 1 ? step : 1, length, false};
  atomic_fetch_add_explicit(&storage->references, 1, memory_order_relaxed);
  return STATUS_OK;
}

Status array_create(Device *device, Dtype type, int64_t length, Expr *recipe, Buffer *buffer, Array **array) {
  Storage *storage = malloc(sizeof *storage);
  if (!storage) return FAIL_HOST_MEMORY();
  *storage = (Storage){.device = device, .type = type, .length = length, .lock = PTHREAD_MUTEX_INITIALIZER};
  Status status = view_of(storage, 0, 1, length, array);
  if (status)
    free(storage);
  else if (recipe)
    storage->recipe = expr_retain(recipe);
  else
    storage->buffer = buffer_retain(buffer);
  return status;
}

Status array_view(Array *array, int64_t first, int64_t step, int64_t length, Array **view) {
  TRY(view_of(array->storage, length ? array->first + first * array->step : 0, length > 1 ? step * array->step : 1,
              length, view));
  (*view)->read_only = array->read_only;
  return STATUS_OK;
}

static void release_storage(Storage *storage) {
  if (!drop_findable_reference(&storage->references, &storage->exposed)) return;
  if (storage->exposed) {
    pthread_mutex_lock(&owners_lock);
    if (*buffer_owner(storage->buffer) == storage) *buffer_owner(storage->buffer) = NULL;
    pthread_mutex_unlock(&owners_lock);
  }
  pages_drop(storage);
  expr_release(storage->recipe);
  buffer_release(storage->buffer);
  pthread_mutex_destroy(&storage->lock);
  free(storage);
}

// Under owners_lock.
static void become_owner(Storage *storage) {
  storage->exposed = true;
  *buffer_owner(storage->buffer) = storage;
}

// Recipes may keep a buffer alive when its storage is gone.
Status array_of_exposed(Device *device, Buffer *buffer, Dtype type, Array **array) {
  int64_t length = (int64_t)buffer_bytes(buffer) / dtype_size(type);
  pthread_mutex_lock(&owners_lock);
  Storage *owner = *buffer_owner(buffer);
  bool found = owner && retain_if_alive(&owner->references);
  Status status = found ? view_of(owner, 0, 1, length, array) : array_create(device, type, length, NULL, buffer, array);
  if (!found && !status) become_owner((*array)->storage);
  pthread_mutex_unlock(&owners_lock);
  if (found) release_storage(owner);
  return status;
}

Status storage_expose(Storage *storage) {
  if (storage->exposed || storage->length == 0) return STATUS_OK;
  pthread_mutex_lock(&owners_lock);
  Status status = exposure_show(storage->buffer, storage->type);
  if (!status) become_owner(storage);
  pthread_mutex_unlock(&owners_lock);
  return status;
}

Status array_check_writable(const Array *array) {
  return array->read_only ? FAIL(STATUS_INVALID, "the array is read-only; x:copy() can be written") : STATUS_OK;
}

Array *array_retain(Array *array) {
  atomic_fetch_add_explicit(&array->references, 1, memory_order_relaxed);
  return array;
}

void array_release(Array *array) {
  // In the child of a fork, a thread that is gone may hold the lock of the recipes.
  if (!array || device_forked() || !drop_reference(&array->references)) return;
  Storage *storage = array->storage;
  free(array);
  release_storage(storage);
}

int64_t array_length(const Array *array) { return array->length; }
Dtype array_dtype(const Array *array) { return array->storage->type; }
Device *array_device(const Array *array) { return array->storage->device; }

void array_mark_shared(Array *array) { array->storage->shared = true; }
bool array_is_shared(const Array *array) { return array->storage->shared; }

void storage_replace(Storage *storage, Buffer *buffer) {
  expr_release(storage->recipe);
  buffer_release(storage->buffer);
  storage->recipe = NULL;
  storage->buffer = buffer;
}

void storage_settle(Storage *storage) {
  Buffer *buffer = storage->recipe ? expr_stored_buffer(storage->recipe) : NULL;
  if (buffer) storage_replace(storage, buffer);
}

Status storage_materialise(Storage *storage, Evaluator *evaluator) {
  if (storage->recipe) TRY(evaluate_store(evaluator, storage->recipe));
  storage_settle(storage);
  return STATUS_OK;
}

Expr *storage_read(Storage *storage, Builder *b, int64_t first, int64_t step, int64_t length) {
  storage_settle(storage);
  if (storage->recipe) return build_view(b, storage->recipe, first, step, length);
  return build_load(b, (Region){storage->buffer, storage->type, first, step, 0, length});
}

Region array_region(const Array *array) {
  return (Region){array->storage->buffer, array->storage->type, array->first, array->step, 0, array->length};
}
