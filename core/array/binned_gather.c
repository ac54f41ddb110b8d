// Bringing a gather to a back end's binned method, if its source lies in memory and a sample shows no locality.
#include "array/maps.h"

// source[index] where the index is used, and the fill elsewhere.
typedef struct {
  Expr *take; // a reference, which keeps the rest
  Expr *source, *map;
  Indices indices;
  Bits fill;
  int base;
} Gather;

// Whether that is what the value is, or the recipe of a result that is not yet stored.
static bool find_gather(const Evaluator *evaluator, Expr *value, Gather *gather) {
  if (!evaluator_backend(evaluator)->binned) return false;
  expr_lock();
  if (value->kind == EXPR_RESULT) value = value->operands[0];
  bool fills = value->kind == EXPR_SELECT && value->operands[2]->kind == EXPR_CONSTANT;
  Expr *take = fills ? value->operands[1] : value;
  bool found =
      take->kind == EXPR_TAKE && take->length != ANY_LENGTH && (!fills || take->operands[2] == value->operands[0]);
  if (found)
    *gather = (Gather){expr_retain(take), take->operands[0],
                       .indices = {take->operands[1], take->operands[2], .facts = take->facts},
                       .fill = fills ? value->operands[2]->constant : 0};
  expr_unlock();
  if (found) gather->map = indices_as_given(&gather->indices, &gather->base);
  return found;
}

static BinnedGather outline(const Gather *gather) {
  return (BinnedGather){.length = gather->indices.index->length,
                        .fill = gather->fill,
                        .source = {.type = gather->source->type, .end = gather->source->length}};
}

// What the back end asks for, or 0 if the lengths do not suit it.
static size_t own_scratch_bytes(const Evaluator *evaluator, const Gather *gather) {
  BinnedGather binned = outline(gather);
  return evaluator_backend(evaluator)->binned->gather_scratch_bytes(stream_device(evaluator->stream), &binned);
}

// Values of 4 bytes take the place of their indices.
static bool indices_lie_apart(const Gather *gather) { return dtype_size(gather->source->type) != 4; }

static bool lies_packed(const Evaluator *evaluator, Expr *expr) {
  Region region;
  if (expr_pin_packed(expr, &region)) {
    buffer_unpin(region.buffer);
    return true;
  }
  // For `explain`, it may be one that an earlier pass would store.
  expr_lock();
  while (expr->kind == EXPR_VIEW && expr->view.step == 1) expr = expr->operands[0];
  expr_unlock();
  return policy_assumes_stored(&evaluator->policy, expr);
}

// Checks the indices and stores them, with one that no source has where they are not used.
static Status store_indices(Evaluator *evaluator, const Gather *gather, Region indices) {
  Builder b = {0};
  Goal goal;
  goal_store_packed(&goal, build_cast(&b, build_slots(&b, &gather->indices, -1), DTYPE_U32), indices.end,
                    indices.buffer);
  Status status = b.status ? b.status : evaluate(evaluator, &goal, NULL);
  builder_finish(&b);
  return status;
}

// Clears *done if the source does not lie packed in memory after all.
static Status queue(Evaluator *evaluator, const Gather *gather, BinnedGather *binned, bool *done) {
  *done = expr_pin_packed(gather->source, &binned->source);
  if (!*done) return STATUS_OK;
  Touched read = {(Region[]){binned->map, binned->source}, 2};
  Touched written = {(Region[]){binned->results, binned->indices, binned->scratch}, 3};
  Status status = work_begin(evaluator, read, written);
  if (!status)
    status =
        work_end(evaluator, read, written, evaluator_backend(evaluator)->binned->gather(evaluator->stream, binned));
  packed_drop(&binned->source);
  return status;
}

// A map that lies in memory is read as it is. Clears *done if it does not, or if it has a bad index.
static Status gather_by_given_map(Evaluator *evaluator, const Gather *gather, BinnedGather binned, bool *done) {
  void *mailbox = NULL;
  unsigned char filled = false;
  *done = false;
  if (!gather->map || dtype_size(gather->map->type) < 4) return STATUS_OK;
  if (gather->indices.used) TRY(device_take_mailbox(stream_device(evaluator->stream), &mailbox));
  binned.filled = mailbox;
  if (mailbox) *binned.filled = false;
  binned.base = gather->base;
  Status status = STATUS_OK;
  if (expr_pin_packed(gather->map, &binned.map)) {
    status = queue(evaluator, gather, &binned, done);
    packed_drop(&binned.map);
  }
  if (mailbox) TRY(evaluator_empty_mailbox(evaluator, NULL, mailbox, &filled, sizeof filled));
  *done = *done && !filled;
  if (*done && mailbox && !status)
    facts_note_within(gather->indices.facts, gather->base, gather->base + gather->source->length - 1);
  return status;
}

static Status run(Evaluator *evaluator, const Gather *gather, BinnedGather binned, bool *done) {
  TRY(gather_by_given_map(evaluator, gather, binned, done));
  if (*done) return STATUS_OK;
  binned.map = binned.indices;
  TRY(store_indices(evaluator, gather, binned.map));
  return queue(evaluator, gather, &binned, done);
}

static Status run_with_scratch(Evaluator *evaluator, const Gather *gather, Buffer **buffer) {
  BinnedGather binned = outline(gather);
  Region apart = {0};
  bool done = false;
  Status status = packed_create(evaluator, gather->source->type, binned.length, &binned.results);
  if (!status)
    status = packed_create(evaluator, DTYPE_U8, (int64_t)own_scratch_bytes(evaluator, gather), &binned.scratch);
  if (!status && indices_lie_apart(gather)) status = packed_create(evaluator, DTYPE_U32, binned.length, &apart);
  binned.indices = region_packed(apart.buffer ? apart.buffer : binned.results.buffer, DTYPE_U32, binned.length);
  if (!status) status = run(evaluator, gather, binned, &done);
  if (!status && done) *buffer = buffer_retain(binned.results.buffer);
  packed_drop(&binned.scratch);
  packed_drop(&apart);
  packed_drop(&binned.results);
  return status == STATUS_OUT_OF_MEMORY ? STATUS_OK : status;
}

static Status gather_if_suited(Evaluator *evaluator, Expr *value, const Gather *gather, Buffer **buffer) {
  if (gather->source->length < 1 || !own_scratch_bytes(evaluator, gather)) return STATUS_OK;
  // What a pass would store first may include the source and the map.
  Goal goal;
  Prospect ignored;
  goal_start(&goal, SINK_NONE, value->length, value);
  goal.storing = value;
  if (!gather->map || !lies_packed(evaluator, gather->map) || !lies_packed(evaluator, gather->source))
    TRY(evaluate_prerequisites(evaluator, &goal, &ignored));
  Locality locality = MAP_ORDINARY;
  if (lies_packed(evaluator, gather->source))
    TRY(map_locality(evaluator, &gather->indices, dtype_size(gather->source->type), &locality));
  return locality == MAP_SCATTERED ? run_with_scratch(evaluator, gather, buffer) : STATUS_OK;
}

Status gather_binned(Evaluator *evaluator, Expr *value, Buffer **buffer) {
  Gather gather;
  *buffer = NULL;
  if (!find_gather(evaluator, value, &gather)) return STATUS_OK;
  Status status = gather_if_suited(evaluator, value, &gather, buffer);
  expr_release(gather.take);
  return status;
}

size_t gather_binned_scratch_bytes(const Evaluator *evaluator, Expr *value) {
  Gather gather;
  if (!find_gather(evaluator, value, &gather)) return 0;
  size_t bytes = own_scratch_bytes(evaluator, &gather);
  if (bytes && !(lies_packed(evaluator, gather.source) && map_has_sample(evaluator, &gather.indices))) bytes = 0;
  if (bytes && indices_lie_apart(&gather)) bytes += 4 * (size_t)value->length;
  expr_release(gather.take);
  return bytes;
}
