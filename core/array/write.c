// Writing to an array that recipes may still read, and giving one up.
#include "array/frame.h"
#include "expr/readers.h"
#include "memory/tape.h"

// From this size on, even one copy costs more than finding out whether its readers are garbage.
enum { COLLECT_FIRST_BYTES = 64 << 20 };

static Status set_aside(Evaluator *evaluator, Expr *sample, bool is_load) {
  if (!is_load) return evaluate_store_unasked(evaluator, sample);
  Buffer *packed;
  TRY(evaluate_to_buffer(evaluator, sample, &packed));
  readers_move_one(sample, packed);
  buffer_release(packed);
  return STATUS_OK;
}

// Finds the readers in the way, after storing what they need if that is cheaper than a copy of all between them. Those
// of a recording may be garbage, which shows only at its end, so it stores none.
static Readers survey(Evaluator *evaluator, Overwrite *overwrite) {
  overwrite->mark = frame_mark(evaluator->call->recording);
  for (;;) {
    Readers readers = readers_survey(overwrite);
    // One that cannot be stored, say for a bad index, is moved like any other reader.
    bool gone = readers.sample && !overwrite->mark && !set_aside(evaluator, readers.sample, readers.sample_is_load);
    expr_release(readers.sample);
    if (!gone) return readers;
  }
}

static Status allow_copy(const Evaluator *evaluator, const Readers *readers, Dtype type, int64_t length) {
  Call *call = evaluator->call;
  size_t bytes = (size_t)length * (size_t)dtype_size(type);
  if (!readers->foreign) return STATUS_OK;
  if (!call->collected && bytes >= (call->doubtful_bytes ? call->doubtful_bytes : COLLECT_FIRST_BYTES))
    return FAIL(STATUS_COLLECT_FIRST, "garbage must be collected first");
  call->spared_bytes += bytes;
  for (uint64_t others = readers->foreign & ~(UINT64_C(1) << call->account); others; others &= others - 1)
    account_bytes[__builtin_ctzll(others)] += bytes;
  return STATUS_OK;
}

// The caller releases it even after a failure. A recording finds out later whether the readers were garbage.
static Status copy_for_readers(Evaluator *evaluator, const Region *written, const Readers *readers, Buffer **copy) {
  int64_t length = readers->greatest - readers->least + 1;
  size_t size = (size_t)dtype_size(written->type), offset = (size_t)readers->least * size;
  TRY(allow_copy(evaluator, readers, written->type, length));
  if (evaluator->call->recording) {
    frame_sweep(evaluator->call, (size_t)length * size);
    return tape_copy_if_needed(evaluator->stream, written->buffer, offset, (size_t)length * size, copy);
  }
  TRY(evaluator_allocate(evaluator, written->type, length, copy));
  return buffer_copy(*copy, 0, written->buffer, offset, (size_t)length * size, evaluator->stream);
}

// Gives the readers one shared copy of what they read.
static Status move_readers(Evaluator *evaluator, const Overwrite *overwrite, const Readers *readers) {
  Buffer *copy = NULL;
  Status status = copy_for_readers(evaluator, &overwrite->written, readers, &copy);
  if (!status) readers_move(overwrite, copy, readers->least);
  buffer_release(copy);
  return status;
}

static Status clear_the_way(Evaluator *evaluator, const Overwrite *overwrite, const Readers *readers) {
  if (readers->any) TRY(move_readers(evaluator, overwrite, readers));
  buffer_wait_for_pins(overwrite->written.buffer);
  return STATUS_OK;
}

// Readers that go to their copy only after the pass, which thus does not need it.
typedef struct {
  Overwrite overwrite;
  Buffer *copy;
  int64_t least;
} LateMove;

typedef struct {
  Evaluator *evaluator;
  Builder *builder;
  Array *const *targets;
  Goal *goal;
  // A target that is overwritten whole may get a new buffer. The old values then stay where they are for their
  // readers, and a fault needs no pass of its own.
  bool fresh[MAX_COLUMNS];
  int fresh_count;
  LateMove *moves;
  int move_count;
} Write;

static bool is_whole(const Write *w, int k) {
  return w->goal->kind == SINK_STORE && w->targets[k]->length == w->targets[k]->storage->length;
}

static bool may_replace(const Write *w, int k) {
  return is_whole(w, k) && !w->targets[k]->storage->exposed && !w->targets[k]->storage->frames;
}

static void ask_for_fresh_buffer(Write *w, int k) {
  w->goal->outputs[k].buffer = NULL;
  w->fresh[k] = true;
  w->fresh_count++;
}

static Status find_output(Write *w, int k) {
  Storage *storage = w->targets[k]->storage;
  storage_adopt_buffer(storage);
  bool replaced = storage->recipe && is_whole(w, k);
  if (!replaced) TRY(storage_materialise(storage, w->evaluator));
  w->goal->outputs[k] = array_region(w->targets[k]);
  if (replaced) ask_for_fresh_buffer(w, k);
  return STATUS_OK;
}

static Status spare_readers(Write *w, int k, bool in_place) {
  const Storage *storage = w->targets[k]->storage;
  Overwrite overwrite = {w->goal->outputs[k], w->builder, in_place, 0};
  Readers readers = survey(w->evaluator, &overwrite);
  bool stays = !readers.any || !may_replace(w, k);
  if (stays && readers.any && in_place && overwrite.mark) {
    LateMove *move = &w->moves[w->move_count++];
    *move = (LateMove){overwrite, NULL, readers.least};
    return copy_for_readers(w->evaluator, &overwrite.written, &readers, &move->copy);
  }
  if (stays) return clear_the_way(w->evaluator, &overwrite, &readers);
  TRY(allow_copy(w->evaluator, &readers, storage->type, storage->length));
  ask_for_fresh_buffer(w, k);
  return STATUS_OK;
}

// Replaces the goal's values by loads of new memory.
static Status store_values(Evaluator *evaluator, Builder *b, Goal *goal) {
  evaluate_columns(evaluator, b, goal->values, goal->count, goal->length, goal->length);
  return b->status;
}

// Planning ahead is a tenth of a short call. It tells nothing if there can be no fault, and each target either has no
// readers, or has others' that will keep its buffer.
static bool needs_prospect(const Write *w) {
  if (w->fresh_count == w->goal->count) return false;
  Outlook outlook = goal_outlook(w->goal);
  if (outlook.checked || w->evaluator->call->recording) return true;
  for (int k = 0; k < w->goal->count; k++) {
    if (w->fresh[k]) continue;
    Readers readers = readers_survey(&(Overwrite){w->goal->outputs[k], w->builder, false, 0});
    bool stay = readers.foreign && !readers.sample && !outlook.costly;
    expr_release(readers.sample);
    if (readers.any && !(stay && may_replace(w, k))) return true;
  }
  return false;
}

static Status write_passes(Write *w) {
  Goal *goal = w->goal;
  Prospect prospect = {0};
  for (int k = 0; k < goal->count; k++) TRY(find_output(w, k));
  if (needs_prospect(w)) TRY(evaluate_prerequisites(w->evaluator, goal, &prospect));
  // A checking pass would run the loops twice.
  if (prospect.loops && goal->kind == SINK_STORE && w->evaluator->call->recording) {
    TRY(store_values(w->evaluator, w->builder, goal));
    prospect = (Prospect){.safe_in_place = true};
  }
  for (int k = 0; k < goal->count; k++) {
    if (prospect.loops && !w->fresh[k] && may_replace(w, k)) ask_for_fresh_buffer(w, k);
    if (!w->fresh[k]) TRY(spare_readers(w, k, prospect.safe_in_place));
  }
  bool could_spoil = prospect.can_fault && w->fresh_count < goal->count;
  return could_spoil ? evaluate_checked(w->evaluator, goal, NULL) : evaluate(w->evaluator, goal, NULL);
}

static Status write_evenly(Evaluator *evaluator, Builder *builder, Array *const *targets, Goal *goal) {
  LateMove moves[MAX_COLUMNS];
  Write w = {evaluator, builder, targets, goal, {0}, 0, moves, 0};
  Status status = write_passes(&w);
  for (const LateMove *move = moves; move < moves + w.move_count; move++) {
    if (!status) readers_move(&move->overwrite, move->copy, move->least);
    buffer_release(move->copy);
  }
  for (int k = 0; k < goal->count; k++) {
    if (w.fresh[k] && status) buffer_release(goal->outputs[k].buffer);
    if (w.fresh[k] && !status) storage_replace(targets[k]->storage, goal->outputs[k].buffer);
    if (!status) pages_drop(targets[k]->storage);
  }
  return status;
}

// ---- Targets that are not evenly spaced ----

// A target's elements in the order in which they lie: those of `cover`, or else some of them, by an index.
typedef struct {
  Array *cover; // a reference
  Expr *values, *index;
} Placing;

static Status place(Builder *b, Array *target, Expr *values, Placing *placing) {
  Strides strides, sorted, order;
  array_strides(target, &strides);
  sorted = strides;
  *placing = (Placing){.values = values};
  if (target->uneven) {
    strides_sort(&strides, &sorted, &order);
    placing->values = build_along(b, values, &order);
  }
  if (sorted.rank < 2)
    return storage_view(target->storage, sorted.first, sorted.strides[0], sorted.length, NULL, NULL, &placing->cover);
  Region span = array_region(target);
  sorted.first = 0;
  placing->index = build_along(b, build_index(b, span.end), &sorted);
  return storage_view(target->storage, span.offset, 1, span.end, NULL, NULL, &placing->cover);
}

static void aim(Goal *goal, const Placing *placing, int64_t length) {
  goal_start(goal, SINK_STORE, length, placing->values);
  if (placing->index) goal_scatter(goal, OP_LAST, placing->values, placing->index, NULL);
  goal->distinct = true;
}

// A scatter has one output. So the values are stored, and all ways cleared, before any target is touched.
static Status write_in_turn(Evaluator *evaluator, Builder *b, Placing *placings, Goal *all) {
  TRY(store_values(evaluator, b, all));
  for (int k = 0; k < all->count; k++) {
    placings[k].values = all->values[k];
    TRY(storage_materialise(placings[k].cover->storage, evaluator));
    Overwrite overwrite = {array_region(placings[k].cover), b, true, 0};
    Readers readers = survey(evaluator, &overwrite);
    TRY(clear_the_way(evaluator, &overwrite, &readers));
  }
  for (int k = 0; k < all->count; k++) {
    Goal goal;
    aim(&goal, &placings[k], all->length);
    goal.outputs[0] = array_region(placings[k].cover);
    pages_drop(placings[k].cover->storage);
    TRY(evaluate(evaluator, &goal, NULL));
  }
  return STATUS_OK;
}

static Status store_placed(Evaluator *evaluator, Builder *b, Array *const *targets, Goal *goal, Placing *placings) {
  Array *covers[MAX_COLUMNS];
  bool scatters = false;
  int count = goal->count;
  for (int k = 0; k < count; k++) {
    // A scan may not suit that order, and only a result can be stored first.
    TRY(place(b, targets[k], build_result(b, goal->values[k], goal->length), &placings[k]));
    covers[k] = placings[k].cover;
    goal->values[k] = placings[k].values;
    scatters = scatters || placings[k].index;
  }
  TRY(b->status);
  if (scatters && count > 1) return write_in_turn(evaluator, b, placings, goal);
  if (scatters) aim(goal, placings, goal->length);
  return write_evenly(evaluator, b, covers, goal);
}

static Status store_unevenly(Evaluator *evaluator, Builder *b, Array *const *targets, Goal *goal) {
  Placing placings[MAX_COLUMNS] = {0};
  Status status = store_placed(evaluator, b, targets, goal, placings);
  for (int k = 0; k < MAX_COLUMNS; k++) array_release(placings[k].cover);
  return status;
}

static Status scatter_unevenly(Evaluator *evaluator, Builder *b, Array *target, Goal *goal) {
  Region span = array_region(target);
  Strides strides = *target->uneven;
  strides.first -= span.offset;
  goal->index = build_take(b, build_along(b, build_index(b, span.end), &strides), goal->index, goal->guard, NULL);
  return b->status ? b->status : write_evenly(evaluator, b, &target, goal);
}

Status write_goal(Evaluator *evaluator, Builder *builder, Array *const *targets, Goal *goal) {
  if (goal->length == 0) return STATUS_OK;
  if (goal->kind == SINK_SCATTER && targets[0]->uneven) return scatter_unevenly(evaluator, builder, targets[0], goal);
  for (int k = 0; k < goal->count; k++)
    if (targets[k]->uneven) return store_unevenly(evaluator, builder, targets, goal);
  return write_evenly(evaluator, builder, targets, goal);
}

Status write_make_way(Evaluator *evaluator, Region written) {
  Overwrite overwrite = {.written = written};
  Readers readers = survey(evaluator, &overwrite);
  return clear_the_way(evaluator, &overwrite, &readers);
}

Status write_prepare(Evaluator *evaluator, Array *target, Region *written) {
  Storage *storage = target->storage;
  int64_t least, greatest;
  TRY(storage_materialise(storage, evaluator));
  *written = array_region(target);
  region_span(written, &least, &greatest);
  return write_make_way(evaluator, (Region){storage->buffer, storage->type, least, 1, 0, greatest - least + 1});
}

// A reader that cannot be stored keeps the buffer, and raises its fault when it is used.
void storage_part_from_readers(Storage *storage, Call *call) {
  // A frame keeps the arrays that it uses. So these readers are from before any recording, and need their values now.
  struct Frame *recording = call->recording;
  call->recording = NULL;
  Evaluator evaluator;
  int64_t needed = readers_need(storage->buffer);
  bool goes_on = needed > 0 && needed <= storage->length / SAMPLE_RATIO &&
                 evaluator_start(&evaluator, call, storage->device) == STATUS_OK;
  while (goes_on) {
    Readers readers = readers_first(storage->buffer);
    goes_on = readers.sample && readers.sample->length <= needed &&
              set_aside(&evaluator, readers.sample, readers.sample_is_load) == STATUS_OK;
    expr_release(readers.sample);
  }
  call->recording = recording;
}
