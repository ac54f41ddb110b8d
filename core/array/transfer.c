// Moving arrays between the host and the devices, and storing them on request.
#include <stdlib.h>

#include "array/operation.h"
#include "array/pages.h"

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

Status array_to_device(Call *call, Array *array, Device *device, Array **result) {
  if (device == array_device(array)) return array_apply(call, OP_COPY, &(Operand){.array = array}, result);
  void *elements = malloc((size_t)array->length * (size_t)dtype_size(array_dtype(array)) + 1);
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
