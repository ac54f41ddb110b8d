#include "array/storage.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "array/frame.h"
#include "base/threads.h"
#include "expr/readers.h"
#include "memory/buffer.h"

// Of the owners of exposed buffers, which are not counted references.
static pthread_mutex_t owners_lock = PTHREAD_MUTEX_INITIALIZER;

Status storage_view(Storage *storage, int64_t first, int64_t step, int64_t length, const Shape *shape,
                    const Strides *uneven, Array **view) {
  assert(!shape || shape_length(shape) == length);
  assert(length == 0 || uneven || ramp_is_between((Ramp){true, first, step}, length, 0, storage->length - 1));
  int rank = shape ? shape->rank : 1;
  size_t extent_bytes = rank > 1 ? (size_t)rank * sizeof(int64_t) : 0;
  *view = malloc(sizeof **view + extent_bytes + (uneven ? sizeof *uneven : 0));
  if (!*view) return FAIL_HOST_MEMORY();
  **view = (Array){1, storage, length ? first : 0, length > 1 ? step : 1, length, .rank = rank};
  if (uneven) (*view)->uneven = memcpy((*view)->extents + rank, uneven, sizeof *uneven);
  if (extent_bytes) memcpy((*view)->extents, shape->extents, extent_bytes);
  atomic_fetch_add_explicit(&storage->references, 1, memory_order_relaxed);
  return STATUS_OK;
}

Status array_create(Device *device, const HostArray *form, Expr *recipe, Buffer *buffer, Array **array) {
  assert(form->kind.name == KIND_NUMBER || form->type == (form->kind.name == KIND_TEXT ? DTYPE_I32 : DTYPE_I64));
  Storage *storage = malloc(sizeof *storage);
  if (!storage) return FAIL_HOST_MEMORY();
  *storage = (Storage){.device = device,
                       .type = form->type,
                       .length = form->length,
                       .shown = kind_dtype(form->kind, form->type),
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .kind = form->kind};
  Status status = storage_view(storage, 0, 1, form->length, form->shape, NULL, array);
  if (status) {
    free(storage);
    return status;
  }
  labels_retain(form->kind.labels);
  if (recipe)
    storage->recipe = expr_retain(recipe);
  else
    storage->buffer = buffer_retain(buffer);
  return STATUS_OK;
}

void array_shape(const Array *array, Shape *shape) {
  shape->rank = array->rank;
  for (int axis = 0; axis < array->rank; axis++)
    shape->extents[axis] = array->rank > 1 ? array->extents[axis] : array->length;
}

void storage_release(Storage *storage, Call *call) {
  if (!drop_findable_reference(&storage->references, &storage->exposed)) return;
  if (storage->exposed) {
    pthread_mutex_lock(&owners_lock);
    if (*buffer_owner(storage->buffer) == storage) *buffer_owner(storage->buffer) = NULL;
    pthread_mutex_unlock(&owners_lock);
  } else if (storage->buffer && call && buffer_bytes(storage->buffer) >= LEAST_SAMPLED_BYTES) {
    storage_part_from_readers(storage, call);
  }
  pages_drop(storage);
  storage_forget_facts(storage);
  labels_release(storage->kind.labels);
  size_t returned = buffer_bytes_returned();
  expr_release(storage->recipe);
  if (call) call->unspared_bytes += buffer_bytes_returned() - returned;
  buffer_release(storage->buffer);
  pthread_mutex_destroy(&storage->lock);
  if (storage->holds) free(storage->holds);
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
  Status status = found ? storage_view(owner, 0, 1, length, NULL, NULL, array)
                        : array_create(device, &(HostArray){type, .length = length}, NULL, buffer, array);
  if (!found && !status) become_owner((*array)->storage);
  pthread_mutex_unlock(&owners_lock);
  if (found) storage_release(owner, NULL);
  return status;
}

Status storage_expose(Storage *storage) {
  TRY(storage_expect_values(storage));
  if (storage->exposed || storage->length == 0) return STATUS_OK;
  pthread_mutex_lock(&owners_lock);
  Status status = exposure_show(storage->buffer, storage->type);
  if (!status) become_owner(storage);
  pthread_mutex_unlock(&owners_lock);
  return status;
}

bool array_is_labels(const Array *array) { return array->read_only && array_kind(array) == KIND_TEXT; }

Status array_check_writable(const Array *array) {
  if (!array->read_only) return array->storage->holds ? array_check_not_held(array) : STATUS_OK;
  if (array_is_labels(array)) return FAIL(STATUS_INVALID, "labels cannot be edited; x:relabel gives new text");
  return FAIL(STATUS_INVALID, "the array is read-only; x:copy() can be written");
}

Array *array_retain(Array *array) {
  atomic_fetch_add_explicit(&array->references, 1, memory_order_relaxed);
  return array;
}

void array_release(Array *array) { array_give_up(NULL, array); }

void array_give_up(Call *call, Array *array) {
  // In the child of a fork, a thread that is gone may hold the lock of the recipes.
  if (!array || device_forked() || !drop_reference(&array->references)) return;
  Storage *storage = array->storage;
  free(array);
  storage_release(storage, call);
}

int64_t array_length(const Array *array) { return array->length; }
Dtype array_dtype(const Array *array) { return atomic_load_explicit(&array->storage->shown, memory_order_relaxed); }
KindName array_kind(const Array *array) { return array->storage->kind.name; }
Device *array_device(const Array *array) { return array->storage->device; }

void storage_set_kind(Storage *storage, Kind kind) {
  assert(kind.name == storage->kind.name);
  Labels before = storage->kind.labels;
  storage->kind.decimals = kind.decimals;
  storage->kind.gaps = kind.gaps;
  storage->kind.labels = labels_retain(kind.labels);
  storage->shown = kind_dtype(kind, storage->type);
  labels_release(before);
}

void storage_replace(Storage *storage, Buffer *buffer) {
  expr_release(storage->recipe);
  buffer_release(storage->buffer);
  storage->recipe = NULL;
  storage->buffer = buffer;
}

void storage_adopt_buffer(Storage *storage) {
  Buffer *buffer = storage->recipe ? expr_stored_buffer(storage->recipe) : NULL;
  if (buffer) storage_replace(storage, buffer);
}

Status storage_materialise(Storage *storage, Evaluator *evaluator) {
  if (storage->maker && storage->maker != frame_mark(evaluator->call->recording)) return storage_expect_values(storage);
  if (storage->recipe) TRY(evaluate_store(evaluator, storage->recipe));
  storage_adopt_buffer(storage);
  return STATUS_OK;
}

Expr *storage_read(Storage *storage, Builder *b, int64_t first, int64_t step, int64_t length) {
  storage_adopt_buffer(storage);
  if (storage->recipe) return build_view(b, storage->recipe, first, step, length);
  return build_load(b, (Region){storage->buffer, storage->type, first, step, 0, length});
}

Expr *array_read(const Array *array, Builder *b) {
  if (!array->uneven) return storage_read(array->storage, b, array->first, array->step, array->length);
  Region span = array_region(array);
  Strides strides = *array->uneven;
  strides.first -= span.offset;
  Expr *all = storage_read(array->storage, b, span.offset, 1, span.end), *values = build_along(b, all, &strides);
  if (all->kind != EXPR_LOAD || array->length > span.end / SAMPLE_RATIO) return values;
  // A write then sets aside a few columns, and not all that lies between them.
  values = build_result(b, values, array->length);
  if (b->status) return values;
  values->reach = length_bits(array->length);
  readers_note_sampler(all, values);
  return build_view(b, values, 0, 1, array->length); // whose kind, unlike a result's, may be read without a lock
}

Region array_region(const Array *array) {
  const Storage *storage = array->storage;
  if (!array->uneven) return (Region){storage->buffer, storage->type, array->first, array->step, 0, array->length};
  int64_t least, greatest;
  strides_span(array->uneven, &least, &greatest);
  return (Region){storage->buffer, storage->type, least, 1, 0, greatest - least + 1};
}

// ---- Facts ----

// Of the last few views that were asked about.
enum { KNOWN_VIEWS = 4 };

typedef struct Knowledge {
  int next;
  struct KnownView {
    int64_t first, step, length;
    Facts *facts;
  } views[KNOWN_VIEWS];
} Knowledge;

// The view's entry, which has no facts if it is new. NULL if there is no memory.
static struct KnownView *find_view(const Array *array) {
  Storage *storage = array->storage;
  if (!storage->knowledge) storage->knowledge = calloc(1, sizeof(Knowledge));
  Knowledge *all = storage->knowledge;
  if (!all) return NULL;
  for (struct KnownView *view = all->views; view < all->views + KNOWN_VIEWS; view++)
    if (view->facts && view->first == array->first && view->step == array->step && view->length == array->length)
      return view;
  struct KnownView *oldest = &all->views[all->next];
  all->next = (all->next + 1) % KNOWN_VIEWS;
  facts_release(oldest->facts);
  *oldest = (struct KnownView){array->first, array->step, array->length, NULL};
  return oldest;
}

Facts *array_facts(const Array *array) {
  struct KnownView *view = array->storage->exposed || array->uneven ? NULL : find_view(array);
  if (view && !view->facts) view->facts = facts_create();
  return view ? view->facts : NULL;
}

void array_adopt_facts(const Array *array, Facts *facts) {
  struct KnownView *view = find_view(array);
  if (view) view->facts = facts_retain(facts);
}

void storage_forget_facts(Storage *storage) {
  if (!storage->knowledge) return;
  for (int k = 0; k < KNOWN_VIEWS; k++) facts_release(storage->knowledge->views[k].facts);
  free(storage->knowledge);
  storage->knowledge = NULL;
}
