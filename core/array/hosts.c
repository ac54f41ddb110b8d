#include "array/hosts.h"

#include <stdlib.h>

#include "array/kinds.h"
#include "device/device.h"
#include "memory/buffer.h"

// ---- What a host's elements take of its memory ----

typedef struct {
  int64_t stride, extent;
} Axis;

static int compare_strides(const void *a, const void *b) {
  return (((const Axis *)a)->stride > ((const Axis *)b)->stride) -
         (((const Axis *)a)->stride < ((const Axis *)b)->stride);
}

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

// The inner axes make a run, as a row of a pitched image or a field of a struct does. The split that leaves the most
// memory to others is taken.
static void enclose(Axis *axes, int count, int64_t span, Extent *extent) {
  extent->step = extent->run = 1;
  qsort(axes, (size_t)count, sizeof *axes, compare_strides);
  for (int64_t inner = 0, run = 1; inner < count; run += axes[inner].stride * (axes[inner].extent - 1), inner++) {
    int64_t step = 0;
    for (int64_t outer = inner; outer < count; outer++) step = common_divisor(axes[outer].stride, step);
    if ((double)run * (double)extent->step >= (double)extent->run * (double)step) continue;
    extent->step = step;
    extent->run = run;
  }
  extent->length = (span - extent->run) / extent->step + 1;
}

static Status measure(const Placement *p, Extent *extent) {
  int64_t size = dtype_size(p->type), span = 1;
  if (!p->data) return FAIL(STATUS_INVALID, "the address of the elements is NULL");
  if ((uintptr_t)p->data % (uintptr_t)size)
    return FAIL(STATUS_INVALID, "%p is not aligned to the %d bytes of %s", p->data, (int)size, dtype_name(p->type));
  *extent = (Extent){p->device, p->type, .first = p->data};
  Axis axes[MAX_RANK];
  int count = 0;
  for (int k = 0; k < p->geometry.shape.rank; k++) {
    int64_t stride = p->geometry.strides[k], steps = p->geometry.shape.extents[k] - 1;
    if (steps == 0) continue;
    if (stride < -(MAX_LENGTH - span) / steps || stride > (MAX_LENGTH - span) / steps)
      return FAIL(STATUS_INVALID, "the elements span more than the limit of 2^48");
    span += llabs(stride) * steps;
    if (stride < 0) extent->first += stride * steps * size;
    axes[count++] = (Axis){llabs(stride), steps + 1};
  }
  enclose(axes, count, span, extent);
  return host_check_memory(p->device, extent->first, (size_t)(span * size));
}

// ---- Wrapping, and taking turns ----

static Status view_in(Buffer *buffer, const Placement *p, Array **array) {
  Array *whole;
  TRY(array_of_exposed(p->device, buffer, p->type, &whole));
  Geometry geometry = p->geometry;
  geometry.first = ((char *)p->data - (char *)buffer_data(buffer)) / dtype_size(p->type);
  Status status = array_strided_view(whole, &geometry, array);
  array_release(whole);
  return status;
}

static Status wrap_elements(Stream *host, const Placement *p, Array **array, bool *is_new) {
  Extent extent;
  Buffer *buffer;
  TRY(measure(p, &extent));
  TRY(exposure_find_or_borrow(&extent, &buffer, is_new));
  Status status = view_in(buffer, p, array);
  buffer_release(buffer);
  TRY(status);
  status = array_take_back(host, *array);
  if (status) array_release(*array);
  return status;
}

Status array_wrap(Stream *host, const Placement *placement, Lender lender, Array **array) {
  for (int k = 0; k < placement->geometry.shape.rank; k++)
    if (placement->geometry.shape.extents[k] < 0) return FAIL(STATUS_INVALID, "the shape has a negative length");
  int64_t length = shape_length(&placement->geometry.shape);
  if (length > MAX_LENGTH) return FAIL(STATUS_INVALID, "the shape has more elements than the limit of 2^48");
  bool is_new = false;
  HostArray empty = {.type = placement->type, .shape = &placement->geometry.shape};
  TRY(length ? wrap_elements(host, placement, array, &is_new)
             : array_from_host(&(Call){0}, placement->device, &empty, array));
  (*array)->read_only |= placement->read_only;
  if (!lender.done) return STATUS_OK;
  if (length == 0 || (lender.drops_reference && !is_new)) {
    lender.done(lender.context);
    return STATUS_OK;
  }
  Status status = exposure_on_return((*array)->storage->buffer, lender.done, lender.context);
  if (status) array_release(*array);
  return status;
}

Status array_for_host(Call *call, Array *array, Array **shown) {
  if (array_kind(array) == KIND_TEXT) return FAIL(STATUS_INVALID, "the array is text; x:cast(\"i32\") gives its codes");
  if (array_dtype(array) == array->storage->type) {
    TRY(array_eval(call, array));
    *shown = array_retain(array);
    return STATUS_OK;
  }
  Operation o;
  Term dates;
  TRY(operation_open_input(&o, call, array, &dates));
  TRY(operation_deliver(&o, &(Term){.expr = operation_store(&o, date_to_seconds(&o.builder, dates))}, shown));
  (*shown)->read_only = (*shown)->is_copy = true;
  return STATUS_OK;
}

// Under the storage's lock.
static Status prepare(Evaluator *evaluator, Array *array, bool write) {
  Storage *storage = array->storage;
  if (storage->shown != storage->type)
    return FAIL(STATUS_INVALID, "the dates have gained fractions or gaps, so get them again");
  TRY(storage_materialise(storage, evaluator));
  TRY(pages_flush(storage, evaluator));
  TRY(storage_expose(storage));
  if (!write || array->length == 0) return STATUS_OK;
  pages_drop(storage);
  return write_make_way(evaluator, array_region(array));
}

Status array_hand_over(Call *call, Stream *host, Array *array, bool write, Placement *placement) {
  Storage *storage = array->storage;
  Evaluator evaluator;
  TRY(evaluator_start(&evaluator, call, storage->device));
  pthread_mutex_lock(&storage->lock);
  Status status = prepare(&evaluator, array, write);
  if (!status) status = buffer_acquire(storage->buffer, host ? host : evaluator.stream, write);
  Region region = {storage->buffer, storage->type, .offset = array->first};
  pthread_mutex_unlock(&storage->lock);
  TRY(status);
  placement->device = storage->device;
  placement->type = storage->type;
  placement->data = region_address(&region, 0);
  placement->read_only = array->read_only;
  array_geometry(array, &placement->geometry);
  return host ? STATUS_OK : stream_sync(evaluator.stream);
}

// Takes the event over. A read counts as a write, which costs at most a wait between two streams that both read.
static void note_host_work(Storage *storage, Event *event) {
  pthread_mutex_lock(&storage->lock);
  if (storage->exposed) {
    pages_drop(storage);
    buffer_used(storage->buffer, event, true);
  }
  pthread_mutex_unlock(&storage->lock);
  event_release(event);
}

Status array_take_back(Stream *host, Array *array) {
  Event *event = NULL;
  if (host) TRY(stream_event_or_sync(host, &event));
  note_host_work(array->storage, event);
  return STATUS_OK;
}

Status array_take_back_from_anyone(Array *array) {
  Event *event;
  TRY(device_refuse_fork());
  TRY(host_event_everything(array_device(array), &event));
  note_host_work(array->storage, event);
  return STATUS_OK;
}

// ---- Holds ----

// The elements of each acquire that has not been released.
typedef struct Holds {
  size_t count;
  Strides list[];
} Holds;

// Not the storage's, which a writer may or may not have when it asks.
static pthread_mutex_t holds_lock = PTHREAD_MUTEX_INITIALIZER;

// The same for all views of the same elements.
static Strides elements_of(const Array *array) {
  Strides given, sorted = {0}, order;
  array_strides(array, &given);
  if (array->length) strides_sort(&given, &sorted, &order);
  return sorted;
}

Status array_hold(Array *array) {
  TRY(device_refuse_fork());
  pthread_mutex_lock(&holds_lock);
  Holds *holds = array->storage->holds;
  size_t count = holds ? holds->count : 0;
  holds = realloc(holds, sizeof *holds + (count + 1) * sizeof(Strides));
  if (holds) {
    holds->list[count] = elements_of(array);
    holds->count = count + 1;
    array->storage->holds = holds;
  }
  pthread_mutex_unlock(&holds_lock);
  return holds ? STATUS_OK : FAIL_HOST_MEMORY();
}

Status array_let_go(Array *array) {
  Strides elements = elements_of(array);
  bool was_held = false;
  pthread_mutex_lock(&holds_lock);
  Holds *holds = array->storage->holds;
  for (size_t k = 0; holds && k < holds->count && !was_held; k++)
    if ((was_held = strides_equal(&holds->list[k], &elements))) holds->list[k] = holds->list[--holds->count];
  pthread_mutex_unlock(&holds_lock);
  return was_held ? STATUS_OK : FAIL(STATUS_INVALID, "the array is not acquired, or has been released already");
}

Status array_check_not_held(const Array *array) {
  bool is_held = false;
  pthread_mutex_lock(&holds_lock);
  const Holds *holds = array->storage->holds;
  for (size_t k = 0; holds && k < holds->count && !is_held; k++)
    is_held = !strides_are_apart(&holds->list[k], (Strides[]){elements_of(array)});
  pthread_mutex_unlock(&holds_lock);
  return is_held ? FAIL(STATUS_INVALID, "the host has acquired the array, and has not released it") : STATUS_OK;
}
