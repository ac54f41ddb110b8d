// gpulua.h: wrapping a host's memory, taking turns on an array's, and using a host's allocator and streams.
#include <inttypes.h>
#include <string.h>

#include "embed/interface.h"
#include "memory/buffer.h"
#include "memory/pool.h"

#define SAME_NUMBER(id, ...) _Static_assert((int)GPULUA_##id == (int)DTYPE_##id, "the public types are the core's");
DTYPES(SAME_NUMBER)
HALF_DTYPES(SAME_NUMBER)

gpulua_status finish_call(Status status) {
  exposure_return_loans();
  return public_status(status);
}

Status device_numbered(int number, Device **device) {
  return number == GPULUA_CPU ? device_find("cpu", device) : host_gpu(number, device);
}

int number_of_device(const Device *device) { return device->kind == DEVICE_CPU ? GPULUA_CPU : device->slot - 1; }

Status check_place_for_array(gpulua_array **array) {
  if (array) *array = NULL;
  return check_given((void *)array, "the place for the array");
}

Status wrap_on(gpulua_stream stream, const Placement *placement, Lender lender, gpulua_array **array) {
  Stream *host;
  Array *made;
  TRY(host_borrow_stream(placement->device, stream, &host));
  Status status = array_wrap(host, placement, lender, &made);
  stream_release(host);
  if (!status) *array = (gpulua_array *)made;
  return status;
}

// A host that was built with the first version has only the fields before `shaped`.
static Status read_memory(const gpulua_memory *given, gpulua_memory *memory) {
  if (given->size != offsetof(gpulua_memory, shaped)) TRY(check_size(given->size, sizeof *given, "gpulua_memory"));
  *memory = (gpulua_memory){0};
  memcpy(memory, given, given->size);
  return STATUS_OK;
}

static Status read_layout(const gpulua_memory *memory, Placement *placement) {
  if (memory->shaped && (memory->rank < 0 || memory->rank > GPULUA_MAX_RANK))
    return FAIL(STATUS_INVALID, "the rank is %d, and must be from 0 to %d", memory->rank, GPULUA_MAX_RANK);
  if (!memory->shaped && (memory->length < 0 || memory->length > MAX_LENGTH))
    return FAIL(STATUS_INVALID, "the length is %" PRId64 ", and must be from 0 to 2^48", memory->length);
  if (!memory->shaped && memory->length > 1 && memory->stride == 0)
    return FAIL(STATUS_INVALID, "the stride is 0, so the elements are not distinct");
  placement->geometry.shape.rank = memory->shaped ? memory->rank : 1;
  for (int axis = 0; axis < placement->geometry.shape.rank; axis++) {
    placement->geometry.shape.extents[axis] = memory->shaped ? memory->shape[axis] : memory->length;
    placement->geometry.strides[axis] = memory->shaped ? memory->strides[axis] : memory->stride;
  }
  return STATUS_OK;
}

gpulua_status gpulua_wrap(gpulua_stream stream, const gpulua_memory *memory, void (*done)(void *context), void *context,
                          gpulua_array **array) {
  gpulua_memory whole;
  HOST_TRY(check_place_for_array(array));
  HOST_TRY(check_given(memory, "the description of the memory"));
  HOST_TRY(read_memory(memory, &whole));
  HOST_TRY(check_reserved(whole.reserved));
  if (whole.type < GPULUA_BOOL || (int)whole.type >= DTYPE_COUNT)
    return HOST_REFUSE("%d is not a gpulua_type", (int)whole.type);
  Placement placement = {.type = (Dtype)whole.type, .data = whole.data, .read_only = whole.read_only};
  HOST_TRY(read_layout(&whole, &placement));
  HOST_TRY(device_numbered(whole.device, &placement.device));
  return finish_call(wrap_on(stream, &placement, (Lender){done, context, false}, array));
}

Status acquire_on(gpulua_stream stream, gpulua_array *array, bool write, Placement *placement) {
  Stream *host;
  TRY(host_borrow_stream(array_device(array_of(array)), stream, &host));
  // There is no Lua state here whose garbage could be collected. Each does that at its next call.
  Status status = array_hand_over(&(Call){.collected = true}, host, array_of(array), write, placement);
  stream_release(host);
  return status;
}

// Refuses an array that the host would misread.
static Status describe_layout(const Array *array, gpulua_memory *memory) {
  Geometry geometry;
  array_geometry(array, &geometry);
  int rank = geometry.shape.rank;
  memory->length = array_length(array);
  memory->stride = array->uneven ? 0 : array->step;
  if (array->uneven && !memory->shaped)
    return FAIL(STATUS_INVALID, "the view's elements are not evenly spaced; set `shaped`, or take x:copy()");
  if (!memory->shaped) return STATUS_OK;
  if (rank > GPULUA_MAX_RANK)
    return FAIL(STATUS_INVALID, "the array has %d dimensions, and `shaped` takes %d", rank, GPULUA_MAX_RANK);
  memory->rank = rank;
  memcpy(memory->shape, geometry.shape.extents, (size_t)rank * sizeof(int64_t));
  memcpy(memory->strides, geometry.strides, (size_t)rank * sizeof(int64_t));
  return STATUS_OK;
}

gpulua_status gpulua_acquire(gpulua_stream stream, gpulua_array *array, gpulua_access access, gpulua_memory *memory) {
  gpulua_memory whole;
  Placement placement;
  HOST_TRY(check_given(array, "the array"));
  if (memory) HOST_TRY(read_memory(memory, &whole));
  if (access != GPULUA_READ && access != GPULUA_READ_WRITE)
    return HOST_REFUSE("%d is not a gpulua_access", (int)access);
  if (memory) HOST_TRY(describe_layout(array_of(array), &whole));
  HOST_TRY(array_hold(array_of(array)));
  Status status = acquire_on(stream, array, access == GPULUA_READ_WRITE, &placement);
  if (status) (void)array_let_go(array_of(array));
  if (status || !memory) return finish_call(status);
  whole.data = placement.data;
  whole.type = (gpulua_type)placement.type;
  whole.device = number_of_device(placement.device);
  whole.read_only = placement.read_only;
  whole.reserved = 0;
  memcpy(memory, &whole, whole.size);
  return finish_call(STATUS_OK);
}

gpulua_status gpulua_release(gpulua_stream stream, gpulua_array *array) {
  Stream *host;
  HOST_TRY(check_given(array, "the array"));
  HOST_TRY(host_borrow_stream(array_device(array_of(array)), stream, &host));
  Status status = array_take_back(host, array_of(array));
  stream_release(host);
  return public_status(status ? status : array_let_go(array_of(array)));
}

void gpulua_drop(gpulua_array *array) {
  array_release(array_of(array));
  exposure_return_loans();
}

gpulua_status gpulua_set_allocator(int device, const gpulua_allocator *allocator) {
  Allocator functions = {0};
  Device *found;
  if (allocator) {
    HOST_TRY(check_size(allocator->size, sizeof *allocator, "gpulua_allocator"));
    if (!allocator->allocate || !allocator->free) return HOST_REFUSE("the allocator needs both allocate and free");
    functions = (Allocator){allocator->allocate, allocator->free, allocator->context};
  }
  HOST_TRY(device_numbered(device, &found));
  return public_status(pool_set_allocator(pool_of(found), functions));
}

// ---- A host's streams ----

static Status find_gpu(int number, Device **device) {
  if (number == GPULUA_CPU) return FAIL(STATUS_INVALID, "a CUDA stream belongs to a GPU, not to the CPU");
  return host_gpu(number, device);
}

gpulua_status gpulua_attach_stream(gpulua_stream stream, int device) {
  Device *gpu;
  HOST_TRY(find_gpu(device, &gpu));
  return public_status(host_attach_stream(gpu, stream));
}

gpulua_status gpulua_detach_stream(int device) {
  Device *gpu;
  HOST_TRY(find_gpu(device, &gpu));
  return public_status(host_detach_stream(gpu));
}

gpulua_status gpulua_stream_identity(gpulua_stream stream, int device, uint64_t *identity) {
  Device *gpu;
  Stream *borrowed;
  HOST_TRY(check_given(identity, "the place for the identity"));
  HOST_TRY(find_gpu(device, &gpu));
  HOST_TRY(host_borrow_stream(gpu, stream, &borrowed));
  *identity = stream_identity(borrowed);
  stream_release(borrowed);
  return GPULUA_OK;
}
