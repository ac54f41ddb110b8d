// Bringing a scatter to a back end's binned method, which wants its map and values in memory.
#include "array/scatter_binned.h"

#include "array/column.h"
#include "array/pages.h"
#include "array/write.h"

static Status make_way(Operation *o, Region *written) {
  Storage *storage = o->targets[0]->storage;
  int64_t least, greatest;
  TRY(storage_materialise(storage, &o->evaluator));
  *written = array_region(o->targets[0]);
  region_span(written, &least, &greatest);
  return write_make_way(&o->evaluator, storage, least, greatest - least + 1);
}

static Status run(Operation *o, BinnedScatter *scatter, Expr *map, Expr *values, size_t scratch_bytes) {
  Evaluator *evaluator = &o->evaluator;
  // This waits for pins, so it comes before any are taken.
  TRY(make_way(o, &scatter->target));
  Column scratch = {0}, slots = {0}, payloads = {0};
  Status status = column_create(evaluator, DTYPE_U8, (int64_t)scratch_bytes, &scratch);
  if (!status) status = column_fill(evaluator, map, scatter->length, &slots);
  if (!status) status = column_fill(evaluator, values, scatter->length, &payloads);
  scatter->scratch = scratch.region;
  scatter->map = slots.region;
  scatter->values = payloads.region;
  if (!status) status = evaluate_binned_scatter(evaluator, scatter);
  column_drop(&scratch);
  column_drop(&slots);
  column_drop(&payloads);
  if (!status) pages_drop(o->targets[0]->storage);
  return status;
}

Status scatter_binned(Operation *o, const Indices *indices, Expr *map, int base, Expr *values, bool *done) {
  Builder *b = &o->builder;
  const BinnedMethods *methods = evaluator_backend(&o->evaluator)->binned;
  BinnedScatter scatter = {.length = indices->index->length,
                           .base = base,
                           .skips = indices->used != NULL,
                           .target = {.type = values->type, .end = o->targets[0]->length}};
  size_t scratch_bytes = methods ? methods->scatter_scratch_bytes(o->device, &scatter) : 0;
  *done = scratch_bytes > 0;
  if (!*done) return STATUS_OK;
  if (!map || dtype_size(map->type) != 4) {
    Expr *past = build_integer(b, DTYPE_I64, scatter.target.end);
    map = build_cast(b, build_select(b, indices->used, indices->index, past), DTYPE_U32);
    scatter.base = 0;
  }
  TRY(b->status);
  Status status = run(o, &scatter, map, values, scratch_bytes);
  // Until garbage has been collected, the memory may yet be found.
  *done = status != STATUS_OUT_OF_MEMORY || !o->call->collected;
  return *done ? status : STATUS_OK;
}
