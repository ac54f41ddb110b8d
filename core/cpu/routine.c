#include "cpu/routine.h"

#include <string.h>

#include "cpu/loops.h"

static void note_read(int *last_read, Value value, int step) {
  if (value != NO_VALUE && last_read[value] < step) last_read[value] = step;
}

static void find_last_reads(int *last_read, const Program *program, Readers readers) {
  const Scan *scan = readers.scan;
  for (int i = 0; i < program->count; i++) {
    const Step *step = &program->steps[i];
    last_read[i] = i;
    note_read(last_read, step->a, i);
    note_read(last_read, step->b, i);
    note_read(last_read, step->c, i);
    if (step->kind != STEP_SCANNED || !scan) continue;
    for (int k = 0; k < scan->combiner.columns; k++) note_read(last_read, scan->inputs[k], i);
    note_read(last_read, scan->head, i);
    scan = NULL;
  }
  for (int k = 0; k < readers.result_count; k++) note_read(last_read, readers.results[k], program->count);
  if (readers.sink && readers.sink->kind == SINK_SCATTER) {
    note_read(last_read, readers.sink->index, program->count);
    note_read(last_read, readers.sink->guard, program->count);
  }
  // A select by position may hand on an operand where it lies.
  for (int i = program->count - 1; i >= 0; i--) {
    const Step *step = &program->steps[i];
    if (step->kind != STEP_SELECT || program->steps[step->a].kind != STEP_BELOW) continue;
    note_read(last_read, step->b, last_read[i]);
    note_read(last_read, step->c, last_read[i]);
  }
}

static bool varies(const Routine *routine, Value value) {
  return value != NO_VALUE && !routine->instructions[value].invariant;
}

static bool is_invariant(const Routine *routine, const Step *step) {
  switch (step->kind) {
  case STEP_PARAMETER: return true;
  case STEP_APPLY:
  case STEP_CAST:
  case STEP_BITCAST:
  case STEP_SELECT: return !varies(routine, step->a) && !varies(routine, step->b) && !varies(routine, step->c);
  default: return false;
  }
}

void routine_prepare(Routine *routine, const Program *program, Readers readers) {
  int last_read[MAX_STEPS] = {0};
  find_last_reads(last_read, program, readers);

  int busy_until[MAX_STEPS];
  routine->count = program->count;
  routine->registers = 0;
  for (int i = 0; i < program->count; i++) {
    // An invariant is written before all other steps and read ever after, so it shares with none.
    bool invariant = is_invariant(routine, &program->steps[i]);
    int home = invariant ? routine->registers : 0;
    while (home < routine->registers && busy_until[home] >= i) home++;
    if (home == routine->registers) routine->registers++;
    busy_until[home] = invariant ? program->count : last_read[i];
    routine->instructions[i] = (Instruction){program->steps[i], (int16_t)home, -1, invariant};
  }
  for (int k = 0; k < readers.result_count; k++) routine->instructions[readers.results[k]].result = (int8_t)k;
}

void frame_lay_out(Frame *frame, const Routine *routine, int64_t width, Arena *arena) {
  frame->routine = routine;
  frame->width = width;
  frame->pitch = arena_part_bytes(width, sizeof(Bits));
  frame->registers = arena_take(arena, routine->registers, frame->pitch);
}

void frame_start(Frame *frame, const Bits *parameters) {
  for (int i = 0; i < frame->routine->count; i++) {
    const Instruction *instruction = &frame->routine->instructions[i];
    if (!instruction->invariant) continue;
    void *home = frame_register(frame, i);
    frame->values[i] = home;
    if (instruction->step.kind == STEP_PARAMETER)
      fill_elements(home, &parameters[instruction->step.slot], frame->width, dtype_size(instruction->step.type));
    else
      frame_compute(frame, i, home, frame->width);
  }
}

void frame_compute(Frame *frame, int step, void *out, int64_t n) {
  const VectorLoops *loops = vector_loops();
  const Step *what = &frame->routine->instructions[step].step;
  const void *a = frame->values[what->a];
  Dtype operand = routine_type(frame->routine, what->a);
  int size = dtype_size(what->type);
  switch (what->kind) {
  case STEP_APPLY: loops->apply[what->slot][operand](out, a, frame_optional(frame, what->b), n); break;
  case STEP_CAST: loops->cast[operand](out, what->type, a, n); break;
  case STEP_SELECT: loops->select[size](out, a, frame->values[what->b], frame->values[what->c], n); break;
  default: memcpy(out, a, (size_t)n * size);
  }
  frame->values[step] = out;
}
