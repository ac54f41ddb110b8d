// Moving arrays between the host and the devices, and storing them on request.
#include "array/frame.h"
#include "array/operation.h"
#include "memory/buffer.h"

static bool holds_only_bits(const uint8_t *bytes, int64_t length) {
  uint8_t all = 0;
  for (int64_t k = 0; k < length; k++) all |= bytes[k];
  return all <= 1;
}

Status array_from_host(Call *call, Device *device, const HostArray *host, Array **result) {
  Operation o;
  operation_start(&o, call, NULL);
  o.device = device;
  o.length = host->length;
  if (host->shape) operation_set_shape(&o, host->shape);
  TRY(operation_open(&o));
  Dtype sent = host->type == DTYPE_BOOL && !holds_only_bits(host->elements, o.length) ? DTYPE_U8 : host->type;
  Expr *values = build_cast(&o.builder, operation_upload(&o, sent, o.length, host->elements), host->type);
  return operation_deliver(&o, &(Term){values, .kind = host->kind}, result);
}

Status array_to_host(Call *call, Array *array, void *elements, Kind *kind) {
  Operation o;
  Term values;
  operation_start(&o, call, NULL);
  operation_reads(&o, array, &values);
  TRY(operation_open(&o));
  o.builder.status = evaluate_to_host(&o.evaluator, values.expr, elements);
  if (!o.builder.status) {
    *kind = values.kind;
    labels_retain(kind->labels);
  }
  return operation_close(&o);
}

// The host reads the CPU's arrays where they lie.
static Status upload_from_cpu(Operation *o, Expr *values, Buffer *to, Stream *stream) {
  Region region;
  TRY(packed_fill(&o->evaluator, values, values->length, &region));
  Status status = buffer_acquire(region.buffer, o->evaluator.stream, false);
  if (!status) status = stream_sync(o->evaluator.stream);
  if (!status) status = buffer_upload(to, 0, region_address(&region, 0), buffer_bytes(to), stream);
  // A host's memory may be pinned, and the driver then reads it only when the copy's turn comes.
  if (!status && buffer_is_exposed(region.buffer)) status = stream_sync(stream);
  packed_drop(&region);
  return status;
}

// To a new buffer on another device, whose stream that is.
static Status move(Operation *o, Expr *values, Buffer *to, Stream *stream) {
  if (values->length == 0) return STATUS_OK;
  if (o->device->kind == DEVICE_CPU) return upload_from_cpu(o, values, to, stream);
  if (stream_device(stream)->kind == DEVICE_CPU) {
    // The stream may still have work on the block's earlier contents.
    TRY(stream_sync(stream));
    return evaluate_to_host(&o->evaluator, values, buffer_data(to));
  }
  const void *elements = operation_download(o, values);
  return elements ? buffer_upload(to, 0, elements, buffer_bytes(to), stream) : o->builder.status;
}

Status array_to_device(Call *call, Array *array, Device *device, Array **result) {
  Operation o;
  Builder *b = &o.builder;
  Term values;
  TRY(operation_open_input(&o, call, array, &values));
  if (device == o.device) return operation_deliver(&o, &values, result);
  Evaluator there;
  Buffer *buffer = NULL;
  b->status = evaluator_start(&there, call, device);
  if (!b->status) b->status = evaluator_allocate(&there, values.expr->type, o.length, &buffer);
  if (!b->status) b->status = move(&o, values.expr, buffer, there.stream);
  values.expr = build_unclaimed(b, buffer, values.expr->type, o.length);
  o.device = device;
  return operation_deliver(&o, &values, result);
}

Status array_eval(Call *call, Array *array) {
  Storage *storage = array->storage;
  Evaluator evaluator;
  TRY(evaluator_start(&evaluator, call, storage->device));
  pthread_mutex_lock(&storage->lock);
  Status status = storage_enter(storage, &evaluator);
  Expr *recipe = storage->recipe && !status ? expr_retain(storage->recipe) : NULL;
  if (!status) status = pages_flush(storage, &evaluator);
  pthread_mutex_unlock(&storage->lock);
  // The storage takes the buffer over at its next use, so no lock is held while this compiles or waits.
  if (recipe && !status) status = evaluate_store(&evaluator, recipe);
  expr_release(recipe);
  return status;
}
