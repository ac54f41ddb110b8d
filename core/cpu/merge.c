#include "cpu/merge.h"

#include <string.h>

#include "cpu/loops.h"

static size_t column_size(const Merger *merger, int column) { return dtype_size(merger_type(merger, column)); }

static Operator named_operator(const Combiner *combiner) {
  if (combiner->columns != 1 || combiner->program.count != 3 || combiner->results[0] != 2) return OP_NONE;
  const Step *step = &combiner->program.steps[2];
  return step->kind == STEP_APPLY && step->a == 0 && step->b == 1 ? (Operator)step->slot : OP_NONE;
}

void merger_prepare(Merger *merger, const Pass *pass, const Combiner *combiner, PlacedStep **room) {
  merger->columns = combiner->columns;
  memcpy(merger->results, combiner->results, sizeof merger->results);
  merger->named = named_operator(combiner);
  Readers readers = {.results = combiner->results, .result_count = combiner->columns};
  routine_prepare(&merger->routine, pass, &combiner->program, readers, room);
}

void merger_lay_out(const Merger *merger, Frame *frame, int64_t most, Arena *arena) {
  int64_t batch = routine_width(&merger->routine, MERGE_BATCH);
  frame_lay_out(frame, &merger->routine, most < batch ? most : batch, arena);
}

static void merge_batch(const Merger *merger, Frame *frame, const States *out, const States *earlier,
                        const States *later, int64_t first, int64_t n) {
  // In place, results wait in registers until every argument has been read.
  bool in_place = out->columns[0] == earlier->columns[0] || out->columns[0] == later->columns[0];
  for (int i = 0; i < merger->routine.count; i++) {
    const PlacedStep *placed = &merger->routine.steps[i];
    if (placed->invariant) continue;
    size_t size = dtype_size(placed->step.type);
    bool is_result = placed->result >= 0;
    void *to = is_result && !in_place ? out->columns[placed->result] + first * size : frame_register(frame, i);
    if (placed->step.kind == STEP_ARGUMENT) {
      const char *from =
          (i < merger->columns ? earlier->columns[i] : later->columns[i - merger->columns]) + first * size;
      frame->values[i] = is_result ? memcpy(to, from, n * size) : from;
    } else {
      frame_compute(frame, i, to, n);
    }
  }
  for (int k = 0; k < merger->columns; k++) {
    size_t size = column_size(merger, k);
    char *to = out->columns[k] + first * size;
    if (frame->values[merger->results[k]] != to) memcpy(to, frame->values[merger->results[k]], n * size);
  }
}

void merge(const Merger *merger, Frame *frame, States out, States earlier, States later, int64_t n) {
  for (int64_t first = 0; first < n; first += frame->width)
    merge_batch(merger, frame, &out, &earlier, &later, first, n - first < frame->width ? n - first : frame->width);
}

States states_take(const Merger *merger, int64_t n, Arena *arena) {
  States states = {0};
  for (int k = 0; k < merger->columns; k++) states.columns[k] = arena_take(arena, n, column_size(merger, k));
  return states;
}

States states_from(const Merger *merger, States states, int64_t first) {
  for (int k = 0; k < merger->columns; k++) states.columns[k] += first * (int64_t)column_size(merger, k);
  return states;
}

States states_of_values(const Merger *merger, const Frame *frame, const Value *values) {
  States states = {0};
  for (int k = 0; k < merger->columns; k++) states.columns[k] = (char *)frame->values[values[k]];
  return states;
}

States states_of_bits(Bits bits[MAX_COLUMNS]) {
  States states;
  for (int k = 0; k < MAX_COLUMNS; k++) states.columns[k] = (char *)&bits[k];
  return states;
}

void states_copy(const Merger *merger, States to, States from, int64_t n) {
  for (int k = 0; k < merger->columns; k++) memcpy(to.columns[k], from.columns[k], n * column_size(merger, k));
}

void states_fill(const Merger *merger, States to, States from, int64_t n) {
  for (int k = 0; k < merger->columns; k++)
    fill_elements(to.columns[k], from.columns[k], n, (int)column_size(merger, k));
}
