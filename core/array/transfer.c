// Moving arrays between the host and the devices, and storing them on request.
#include <stdlib.h>

#include "array/operation.h"
#include "array/pages.h"
#include "memory/exposure.h"

static Status upload(Evaluator *evaluator, Dtype type, int64_t length, const void *elements, Buffer **buffer) {
  TRY(evaluator_allocate(evaluator, type, length, buffer));
  size_t bytes = (size_t)length * (size_t)dtype_size(type);
  Status status = bytes ? buffer_upload(*buffer, 0, elements, bytes, evaluator->stream) : STATUS_OK;
  if (status) buffer_release(*buffer);
  return status;
}

static bool holds_only_bits(const uint8_t *bytes, int64_t length) {
  uint8_t all = 0;
  for (int64_t k = 0; k < length; k++) all |= bytes[k];
  return all <= 1;
}

Status array_from_host(Call *call, Device *device, Dtype type, int64_t length, const void *elements, Array **result) {
  if (type == DTYPE_BOOL && !holds_only_bits(elements, length)) {
    Array *bytes;
    TRY(array_from_host(call, device, DTYPE_U8, length, elements, &bytes));
    Status status = array_cast(call, bytes, DTYPE_BOOL, result);
    array_release(bytes);
    return status;
  }
  Evaluator evaluator;
  Buffer *buffer;
  TRY(evaluator_start(&evaluator, call, device));
  TRY(upload(&evaluator, type, length, elements, &buffer));
  Status status = array_create(device, type, length, NULL, buffer, result);
  buffer_release(buffer);
  return status;
}

Status array_to_host(Call *call, Array *array, void *elements) {
  Operation o;
  Expr *values;
  operation_start(&o, call, NULL);
  operation_reads(&o, array, &values);
  TRY(operation_open(&o));
  return operation_close(&o, evaluate_to_host(&o.evaluator, values, elements));
}

// A host's memory may be pinned, and the driver then reads it only when the copy's turn comes.
static Status finish_upload(const Call *call, Array *uploaded) {
  Stream *stream;
  Status status = call_stream(call, array_device(uploaded), &stream);
  if (!status) status = stream_sync(stream);
  if (status) array_release(uploaded);
  return status;
}

// The host reads the CPU's arrays where they lie.
static Status upload_from_cpu(Evaluator *evaluator, Expr *values, Device *device, Array **result) {
  Region region;
  TRY(evaluate_pinned(evaluator, values, &region));
  Status status = buffer_acquire(region.buffer, evaluator->stream, false);
  if (!status) status = stream_sync(evaluator->stream);
  if (!status)
    status = array_from_host(evaluator->call, device, values->type, values->length, region_address(&region, 0), result);
  if (!status && buffer_is_exposed(region.buffer)) status = finish_upload(evaluator->call, *result);
  buffer_unpin(region.buffer);
  return status;
}

static Status move_from_cpu(Call *call, Array *array, Device *device, Array **result) {
  Operation o;
  Expr *values;
  operation_start(&o, call, NULL);
  operation_reads(&o, array, &values);
  TRY(operation_open(&o));
  return operation_close(&o, upload_from_cpu(&o.evaluator, values, device, result));
}

static Status move_to_cpu(Call *call, Array *array, Device *cpu, Array **result) {
  Evaluator evaluator;
  Buffer *buffer;
  TRY(evaluator_start(&evaluator, call, cpu));
  TRY(evaluator_allocate(&evaluator, array_dtype(array), array->length, &buffer));
  // The stream may still have work on the block's earlier contents.
  Status status = stream_sync(evaluator.stream);
  if (!status) status = array_to_host(call, array, buffer_data(buffer));
  if (!status) status = array_create(cpu, array_dtype(array), array->length, NULL, buffer, result);
  buffer_release(buffer);
  return status;
}

Status array_to_device(Call *call, Array *array, Device *device, Array **result) {
  if (device == array_device(array)) return array_apply(call, OP_COPY, &(Operand){.array = array}, result);
  if (array->length == 0) return array_from_host(call, device, array_dtype(array), 0, NULL, result);
  if (array_device(array)->kind == DEVICE_CPU) return move_from_cpu(call, array, device, result);
  if (device->kind == DEVICE_CPU) return move_to_cpu(call, array, device, result);
  void *elements = malloc((size_t)array->length * (size_t)dtype_size(array_dtype(array)));
  if (!elements) return FAIL_HOST_MEMORY();
  Status status = array_to_host(call, array, elements);
  if (!status) status = array_from_host(call, device, array_dtype(array), array->length, elements, result);
  free(elements);
  return status;
}

Status array_eval(Call *call, Array *array) {
  Storage *storage = array->storage;
  Evaluator evaluator;
  TRY(evaluator_start(&evaluator, call, storage->device));
  pthread_mutex_lock(&storage->lock);
  Expr *recipe = storage->recipe ? expr_retain(storage->recipe) : NULL;
  Status status = pages_flush(storage, &evaluator);
  pthread_mutex_unlock(&storage->lock);
  // The storage takes the buffer over at its next use, so no lock is held while this compiles or waits.
  if (recipe && !status) status = evaluate_store(&evaluator, recipe);
  expr_release(recipe);
  return status;
}
