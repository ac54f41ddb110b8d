#include "array/write.h"

#include "array/pages.h"

// From this size on, a copy costs more than finding out whether its readers are garbage.
#define COLLECT_FIRST_BYTES (INT64_C(64) << 20)

// Finds the readers in the way, after storing those for which that is cheaper than a copy.
static Readers survey(Evaluator *evaluator, const Overwrite *overwrite) {
  for (;;) {
    Readers readers = readers_survey(overwrite);
    // A result that cannot be stored, say for a bad index, is moved like any other reader.
    bool stored = readers.sampler && evaluate_store(evaluator, readers.sampler) == STATUS_OK;
    expr_release(readers.sampler);
    if (!stored) return readers;
  }
}

static Status allow_copy(const Evaluator *evaluator, const Readers *readers, Dtype type, int64_t length) {
  if (readers->foreign && !evaluator->call->collected && length * dtype_size(type) >= COLLECT_FIRST_BYTES)
    return FAIL(STATUS_COLLECT_FIRST, "garbage must be collected first");
  return STATUS_OK;
}

// Gives the readers one shared copy of what they read.
static Status move_readers(Evaluator *evaluator, const Overwrite *overwrite, const Readers *readers) {
  const Region *written = &overwrite->written;
  int64_t length = readers->greatest - readers->least + 1;
  size_t size = (size_t)dtype_size(written->type);
  Buffer *copy;
  TRY(allow_copy(evaluator, readers, written->type, length));
  TRY(evaluator_allocate(evaluator, written->type, length, &copy));
  Status status =
      buffer_copy(copy, 0, written->buffer, (size_t)readers->least * size, (size_t)length * size, evaluator->stream);
  if (!status) readers_move(overwrite, copy, readers->least);
  buffer_release(copy);
  return status;
}

static Status clear_the_way(Evaluator *evaluator, const Overwrite *overwrite, const Readers *readers) {
  if (readers->any) TRY(move_readers(evaluator, overwrite, readers));
  buffer_wait_for_pins(overwrite->written.buffer);
  return STATUS_OK;
}

// The old values stay where they are for their readers, and a fault needs no pass of its own.
static Status write_to_new_buffer(Evaluator *evaluator, const Array *target, Goal *goal) {
  Storage *storage = target->storage;
  Buffer *buffer;
  TRY(evaluator_allocate(evaluator, storage->type, storage->length, &buffer));
  goal->outputs[0] = array_region(target);
  goal->outputs[0].buffer = buffer;
  Status status = evaluate(evaluator, goal, NULL);
  if (status)
    buffer_release(buffer);
  else
    storage_replace(storage, buffer);
  return status;
}

static Status write_pass(Evaluator *evaluator, const Builder *builder, const Array *target, Goal *goal) {
  Storage *storage = target->storage;
  bool whole = goal->kind == SINK_STORE && target->length == storage->length;
  if (whole && storage->recipe) return write_to_new_buffer(evaluator, target, goal);
  TRY(storage_materialise(storage, evaluator));

  Prospect prospect;
  goal->outputs[0] = array_region(target);
  TRY(evaluate_prerequisites(evaluator, goal, &prospect));
  Overwrite overwrite = {goal->outputs[0], builder, prospect.safe_in_place};
  Readers readers = survey(evaluator, &overwrite);
  if (whole && readers.any) {
    TRY(allow_copy(evaluator, &readers, storage->type, storage->length));
    return write_to_new_buffer(evaluator, target, goal);
  }
  TRY(clear_the_way(evaluator, &overwrite, &readers));
  if (prospect.can_fault) {
    goal->checks = CHECKS_ONLY;
    TRY(evaluate(evaluator, goal, NULL));
    goal->checks = CHECKS_DONE;
  }
  return evaluate(evaluator, goal, NULL);
}

Status write_goal(Evaluator *evaluator, const Builder *builder, Array *target, Goal *goal) {
  if (goal->length == 0) return STATUS_OK;
  TRY(write_pass(evaluator, builder, target, goal));
  pages_drop(target->storage);
  return STATUS_OK;
}

Status write_from_host(Evaluator *evaluator, Storage *storage, int64_t first, int64_t length, const void *elements) {
  Overwrite overwrite = {.written = {storage->buffer, storage->type, first, 1, 0, length}};
  Readers readers = survey(evaluator, &overwrite);
  TRY(clear_the_way(evaluator, &overwrite, &readers));
  size_t size = (size_t)dtype_size(storage->type);
  return buffer_upload(storage->buffer, (size_t)first * size, elements, (size_t)length * size, evaluator->stream);
}
