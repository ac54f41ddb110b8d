// gpulua.h: arrays from and as DLPack tensors.
#include <stdlib.h>

#include "embed/dlpack_versions.h"
#include "embed/interface.h"

static DLDataType data_type_of(Dtype type) {
  static const uint8_t codes[CATEGORY_COUNT] = {[CATEGORY_BOOL] = kDLBool,
                                                [CATEGORY_SIGNED] = kDLInt,
                                                [CATEGORY_UNSIGNED] = kDLUInt,
                                                [CATEGORY_FLOAT] = kDLFloat};
  return (DLDataType){type == DTYPE_BF16 ? kDLBfloat : codes[dtype_category(type)], (uint8_t)(8 * dtype_size(type)), 1};
}

// ---- In ----

static Status read_type(DLDataType given, Dtype *type) {
  for (*type = DTYPE_NONE + 1; *type < DTYPE_COUNT; ++*type) {
    DLDataType own = data_type_of(*type);
    if (own.code == given.code && own.bits == given.bits && own.lanes == given.lanes) return STATUS_OK;
  }
  return FAIL(STATUS_INVALID, "arrays have no type like the tensor's (code %d, %d bits, %d lanes); convert it first",
              given.code, given.bits, given.lanes);
}

static Status read_device(gpulua_stream stream, DLDevice given, Device **device) {
  if (given.device_type == kDLCPU || given.device_type == kDLCUDAHost) return device_numbered(GPULUA_CPU, device);
  // For managed memory the id is always 0.
  if (given.device_type == kDLCUDAManaged) return host_gpu_of_stream(stream, device);
  if (given.device_type == kDLCUDA && given.device_id >= 0) return device_numbered(given.device_id, device);
  return FAIL(STATUS_INVALID, "the tensor's device (type %d, id %d) is neither the CPU nor a CUDA GPU",
              (int)given.device_type, given.device_id);
}

// Without strides, the elements are packed in row order.
static Status read_shape(const DLTensor *tensor, Placement *placement) {
  if (tensor->ndim < 0 || tensor->ndim > MAX_RANK)
    return FAIL(STATUS_INVALID, "the tensor has %d dimensions, and may have 0 to %d", tensor->ndim, MAX_RANK);
  if (tensor->ndim > 0) TRY(check_given(tensor->shape, "the tensor's shape"));
  placement->geometry.shape.rank = tensor->ndim;
  uint64_t packed = 1;
  for (int axis = tensor->ndim - 1; axis >= 0; packed *= (uint64_t)tensor->shape[axis--]) {
    placement->geometry.shape.extents[axis] = tensor->shape[axis];
    placement->geometry.strides[axis] = tensor->strides ? tensor->strides[axis] : (int64_t)packed;
  }
  return STATUS_OK;
}

static Status wrap_tensor(gpulua_stream stream, const DLTensor *tensor, bool read_only, void (*done)(void *managed),
                          void *managed, gpulua_array **array) {
  Placement placement = {.read_only = read_only};
  TRY(read_type(tensor->dtype, &placement.type));
  TRY(read_shape(tensor, &placement));
  TRY(read_device(stream, tensor->device, &placement.device));
  if (tensor->data) placement.data = (char *)tensor->data + tensor->byte_offset;
  return wrap_on(stream, &placement, (Lender){done, managed, true}, array);
}

static void delete_plain(void *managed) {
  DLManagedTensor *tensor = managed;
  if (tensor->deleter) tensor->deleter(tensor);
}

static void delete_versioned(void *managed) {
  VersionedTensor *tensor = managed;
  if (tensor->deleter) tensor->deleter(tensor);
}

gpulua_status gpulua_from_dlpack(gpulua_stream stream, DLManagedTensor *tensor, gpulua_array **array) {
  HOST_TRY(check_place_for_array(array));
  HOST_TRY(check_given(tensor, "the tensor"));
  return finish_call(wrap_tensor(stream, &tensor->dl_tensor, false, delete_plain, tensor, array));
}

gpulua_status gpulua_from_dlpack_versioned(gpulua_stream stream, VersionedTensor *tensor, gpulua_array **array) {
  HOST_TRY(check_place_for_array(array));
  HOST_TRY(check_given(tensor, "the tensor"));
  if (tensor->version.major != SPOKEN_MAJOR)
    return HOST_REFUSE("the tensor is of DLPack %u, not %d", tensor->version.major, SPOKEN_MAJOR);
  bool read_only = tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY;
  return finish_call(wrap_tensor(stream, &tensor->dl_tensor, read_only, delete_versioned, tensor, array));
}

// ---- Out ----

typedef struct {
  DLManagedTensor plain;
  VersionedTensor versioned;
  gpulua_array *array;
  Placement placement;
} Export;

// A consumer calls its deleter while its own work is still queued, and on any thread.
static void end_export(Export *export) {
  // A device that cannot be marked runs no more.
  (void)array_take_back_from_anyone(array_of(export->array));
  gpulua_drop(export->array);
  free(export);
}

static void end_plain(DLManagedTensor *tensor) { end_export(tensor->manager_ctx); }
static void end_versioned(VersionedTensor *tensor) { end_export(tensor->manager_ctx); }

// Fills one of the two places.
static Status export_array(gpulua_stream stream, gpulua_array *array, DLManagedTensor **plain,
                           VersionedTensor **versioned) {
  Placement p;
  TRY(acquire_on(stream, array, !array_of(array)->read_only, &p));
  Export *made = malloc(sizeof *made);
  if (!made) return FAIL_HOST_MEMORY();
  int number = number_of_device(p.device);
  DLTensor tensor = {.data = shape_length(&p.geometry.shape) ? p.data : NULL,
                     .device = number == GPULUA_CPU ? (DLDevice){kDLCPU, 0} : (DLDevice){kDLCUDA, number},
                     .ndim = p.geometry.shape.rank,
                     .dtype = data_type_of(p.type),
                     .shape = made->placement.geometry.shape.extents,
                     .strides = made->placement.geometry.strides};
  uint64_t flags = p.read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  *made = (Export){.plain = {tensor, made, end_plain},
                   .versioned = {{SPOKEN_MAJOR, SPOKEN_MINOR}, made, end_versioned, flags, tensor},
                   .array = (gpulua_array *)array_retain(array_of(array)),
                   .placement = p};
  if (plain) *plain = &made->plain;
  if (versioned) *versioned = &made->versioned;
  return STATUS_OK;
}

gpulua_status gpulua_to_dlpack(gpulua_stream stream, gpulua_array *array, DLManagedTensor **tensor) {
  HOST_TRY(check_given((void *)tensor, "the place for the tensor"));
  *tensor = NULL;
  HOST_TRY(check_given(array, "the array"));
  if (array_of(array)->read_only && !array_of(array)->is_copy)
    return HOST_REFUSE("the array is read-only, which only a versioned tensor can say");
  return finish_call(export_array(stream, array, tensor, NULL));
}

gpulua_status gpulua_to_dlpack_versioned(gpulua_stream stream, gpulua_array *array, VersionedTensor **tensor) {
  HOST_TRY(check_given((void *)tensor, "the place for the tensor"));
  *tensor = NULL;
  HOST_TRY(check_given(array, "the array"));
  return finish_call(export_array(stream, array, NULL, tensor));
}
