// Bringing a gather to a back end's binned method, if its source and map lie in memory and a sample shows no locality.
#include "array/gather_binned.h"

#include "array/column.h"
#include "array/indexing.h"

// Runs a step and waits for it. Clears *ran if the source or the map does not lie packed in memory.
static Status run_step(Evaluator *evaluator, const PlainGather *plain, BinnedGather *gather, GatherStep *step,
                       bool *ran) {
  *ran = expr_pin_packed(plain->source, &gather->source);
  if (!*ran) return STATUS_OK;
  *ran = expr_pin_packed(plain->map, &gather->map);
  Status status = *ran ? evaluate_binned_gather(evaluator, step, gather) : STATUS_OK;
  if (*ran) buffer_unpin(gather->map.buffer);
  buffer_unpin(gather->source.buffer);
  // Even work that failed halfway may still write its findings.
  Status waited = *ran ? stream_sync(evaluator->stream) : STATUS_OK;
  return status ? status : waited;
}

static bool mostly_scattered(const GatherFindings *findings) {
  int scattered = 0;
  for (int k = 0; k < SAMPLED_STRETCHES; k++) scattered += findings->scattered[k];
  return 2 * scattered > SAMPLED_STRETCHES;
}

static Status sample_and_gather(Evaluator *evaluator, const PlainGather *plain, BinnedGather *gather,
                                size_t scratch_bytes, Buffer **buffer) {
  const BinnedMethods *methods = evaluator_backend(evaluator)->binned;
  bool ran;
  *gather->findings = (GatherFindings){0};
  TRY(run_step(evaluator, plain, gather, methods->sample_map, &ran));
  if (!ran || !mostly_scattered(gather->findings)) return STATUS_OK;
  Column scratch = {0}, results = {0};
  Status status = column_create(evaluator, plain->source->type, gather->length, &results);
  if (!status) status = column_create(evaluator, DTYPE_U8, (int64_t)scratch_bytes, &scratch);
  gather->results = results.region;
  gather->scratch = scratch.region;
  if (!status) status = run_step(evaluator, plain, gather, methods->gather, &ran);
  if (!status && ran && !gather->findings->bad_index) {
    *buffer = buffer_retain(results.region.buffer);
    evaluator->call->allocated_bytes += buffer_bytes(*buffer);
  }
  column_drop(&scratch);
  column_drop(&results);
  return status == STATUS_OUT_OF_MEMORY ? STATUS_OK : status;
}

static Status gather_if_long(Evaluator *evaluator, const PlainGather *plain, Buffer **buffer) {
  Device *device = stream_device(evaluator->stream);
  BinnedGather gather = {.length = plain->map->length,
                         .base = plain->base,
                         .source = {.type = plain->source->type, .end = plain->source->length}};
  size_t scratch_bytes = evaluator_backend(evaluator)->binned->gather_scratch_bytes(device, &gather);
  if (!scratch_bytes || dtype_size(plain->map->type) < 4) return STATUS_OK;
  void *mailbox;
  TRY(device_take_mailbox(device, &mailbox));
  gather.findings = mailbox;
  Status status = sample_and_gather(evaluator, plain, &gather, scratch_bytes, buffer);
  device_return_mailbox(device, mailbox);
  return status;
}

Status gather_binned(Evaluator *evaluator, Expr *result, Buffer **buffer) {
  PlainGather plain;
  *buffer = NULL;
  if (!evaluator_backend(evaluator)->binned || !indexing_find_plain_gather(result, &plain)) return STATUS_OK;
  Status status = gather_if_long(evaluator, &plain, buffer);
  expr_release(plain.source);
  expr_release(plain.map);
  return status;
}
