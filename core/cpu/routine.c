#include "cpu/routine.h"

#include <assert.h>
#include <string.h>

#include "cpu/loops.h"

enum { REGISTER_BUDGET_BYTES = 4 << 20, FAULT_INDEX_BITS = 48 };
_Static_assert(sizeof(Bits) * MAX_STEPS * MAX_IN_PLACE_LAG <= REGISTER_BUDGET_BYTES, "a block must span any lag");

static void note_read(Value *last_read, Value value, int step) {
  if (value != NO_VALUE && last_read[value] < step) last_read[value] = (Value)step;
}

static void note_scan(Value *last_read, const Scan *scan, int step) {
  for (int k = 0; k < scan->combiner.columns; k++) note_read(last_read, scan->inputs[k], step);
  note_read(last_read, scan->head, step);
}

static void note_round(Value *last_read, const Program *program, int end) {
  const Step *repeat = &program->steps[end];
  for (Value k = loop_first_carried(program, repeat->c); k < repeat->c; k++) note_read(last_read, k, end);
  for (Value k = repeat->b; k != repeat->c; k = program->steps[k].c) {
    note_read(last_read, k, end);
    note_read(last_read, program->steps[k].a, end);
  }
}

static void find_last_reads(Value *last_read, const Program *program, Readers readers) {
  const Scan *scan = readers.scan;
  for (int i = 0; i < program->count; i++) {
    const Step *step = &program->steps[i];
    last_read[i] = (Value)i;
    note_read(last_read, step->a, i);
    note_read(last_read, step->b, i);
    note_read(last_read, step->c, i);
    if (step->kind == STEP_REPEAT) note_round(last_read, program, i);
    if (step->kind != STEP_SCANNED || !scan) continue;
    note_scan(last_read, scan, i);
    scan = NULL;
  }
  if (scan) note_scan(last_read, scan, program->count);
  for (int k = 0; k < readers.result_count; k++) note_read(last_read, readers.results[k], program->count);
  if (readers.sink && readers.sink->kind == SINK_COMPACT) note_read(last_read, readers.sink->guard, program->count);
  if (readers.sink && (readers.sink->kind == SINK_SCATTER || readers.sink->kind == SINK_TOTAL)) {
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
  return value != NO_VALUE && !routine->steps[value].invariant;
}

static bool is_invariant(const Routine *routine, const Step *step) {
  switch (step->kind) {
  case STEP_PARAMETER:
  case STEP_LITERAL: return true;
  case STEP_APPLY:
  case STEP_CAST:
  case STEP_BITCAST:
  case STEP_SELECT: return !varies(routine, step->a) && !varies(routine, step->b) && !varies(routine, step->c);
  default: return false;
  }
}

static Bits constant_of(const Pass *pass, const Step *step) {
  if (step->kind == STEP_LITERAL) return pass->literals[step->slot];
  return step->kind == STEP_PARAMETER || step->kind == STEP_BELOW ? pass->parameters[step->slot] : 0;
}

static void assign_registers(Routine *routine, const Value *last_read) {
  // For each step, a list of the values that it is the last to read; and a stack of the registers that are free.
  Value first_done[routine->count + 1], next_done[routine->count + 1], spare[routine->count + 1];
  for (int i = 0; i <= routine->count; i++) first_done[i] = NO_VALUE;
  int spares = 0;
  routine->register_count = 0;
  for (int i = 0; i < routine->count; i++) {
    // An invariant is written before all other steps and read ever after, so it shares with none. What a loop gives is
    // written all through it, so it shares with no earlier one.
    PlacedStep *placed = &routine->steps[i];
    bool is_apart = placed->invariant || placed->step.kind == STEP_REPEAT || placed->step.kind == STEP_FINAL;
    placed->home = (int16_t)(is_apart || spares == 0 ? routine->register_count++ : spare[--spares]);
    if (!placed->invariant) {
      next_done[i] = first_done[last_read[i]];
      first_done[last_read[i]] = (Value)i;
    }
    for (Value done = first_done[i]; done != NO_VALUE; done = next_done[done])
      spare[spares++] = routine->steps[done].home;
  }
}

void routine_prepare(Routine *routine, const Pass *pass, const Program *program, Readers readers, PlacedStep **room) {
  routine->count = program->count;
  routine->steps = *room;
  *room += program->count;
  for (int i = 0; i < program->count; i++) {
    const Step *step = &program->steps[i];
    routine->steps[i] = (PlacedStep){*step, 0, -1, is_invariant(routine, step), false, constant_of(pass, step)};
    if (step->kind != STEP_REPEAT) continue;
    routine->steps[step->c].constant = (Bits)i;
    for (int k = step->c + 1; k <= i; k++) routine->steps[k].in_loop = true;
  }
  for (int k = 0; k < readers.result_count; k++) routine->steps[readers.results[k]].result = (int8_t)k;
  Value last_read[program->count + 1];
  memset(last_read, 0, sizeof last_read);
  find_last_reads(last_read, program, readers);
  assign_registers(routine, last_read);
}

int64_t routine_width(const Routine *routine, int64_t wanted) {
  while (wanted * routine->register_count * sizeof(Bits) > REGISTER_BUDGET_BYTES) wanted /= 2;
  return wanted;
}

void registers_lay_out(Registers *registers, const Routine *routine, int64_t width, Arena *arena) {
  registers->routine = routine;
  registers->width = width;
  registers->pitch = arena_part_bytes(width, sizeof(Bits));
  registers->memory = arena_take(arena, routine->register_count, registers->pitch);
  registers->values = arena_take(arena, routine->count, sizeof *registers->values);
}

static void check(Registers *registers, const Step *step, int64_t n) {
  const uint8_t *failed = registers->values[step->a];
  const uint8_t *first = memchr(failed, 1, n);
  if (!first) return;
  if (registers->watch) {
    uint32_t least = registers->watch->least_check;
    while ((uint32_t)step->slot < least &&
           !atomic_compare_exchange_weak(&registers->watch->least_check, &least, step->slot))
      continue;
  }
  const uint64_t *index = registers_optional(registers, step->b);
  const Bits *value = registers_optional(registers, step->c);
  for (int64_t i = first - failed; i < n; i++) {
    uint64_t key = (uint64_t)step->slot << FAULT_INDEX_BITS | (index ? index[i] : 0);
    if (!failed[i] || key >= registers->fault_key) continue;
    registers->fault_key = key;
    registers->fault_value = value ? value[i] : 0;
  }
}

static void compute(Registers *registers, int step, void *out, int64_t n) {
  assert(n <= registers->width);
  const VectorLoops *loops = vector_loops();
  const Step *what = &registers->routine->steps[step].step;
  const void *a = registers->values[what->a];
  Dtype operand = routine_type(registers->routine, what->a);
  int size = dtype_size(what->type);
  switch (what->kind) {
  case STEP_FETCH: {
    const Span *input = &registers->inputs[what->slot];
    fetch_loops[size](out, input->origin, input->stride, a, registers_optional(registers, what->b), n);
    break;
  }
  case STEP_CHECK: check(registers, what, n); break;
  case STEP_APPLY: loops->apply[what->slot][operand](out, a, registers_optional(registers, what->b), n); break;
  case STEP_CAST: loops->cast[operand](out, what->type, a, n); break;
  case STEP_SELECT: loops->select[size](out, a, registers->values[what->b], registers->values[what->c], n); break;
  case STEP_FINAL:
    if (out != register_of(registers, step)) memcpy(out, register_of(registers, step), (size_t)n * size);
    break;
  default: memcpy(out, a, (size_t)n * size);
  }
  registers->values[step] = out;
}

void registers_start(Registers *registers, const Span *inputs) {
  registers->inputs = inputs;
  registers->watch = NULL;
  registers->fault_key = NO_FAULT;
  for (int i = 0; i < registers->routine->count; i++) {
    const PlacedStep *placed = &registers->routine->steps[i];
    if (!placed->invariant) continue;
    void *home = register_of(registers, i);
    registers->values[i] = home;
    if (placed->step.a == NO_VALUE)
      fill_elements(home, &placed->constant, registers->width, dtype_size(placed->step.type));
    else
      compute(registers, i, home, registers->width);
  }
}

// ---- Loops ----
// The lanes that go on are kept together at the start of the registers, so a round costs only as much as they do.

typedef struct {
  Registers *registers;
  const PlacedStep *steps;
  int start, end;
  int64_t *origins; // of each lane that goes on, the one that it was at first
  int64_t *leavers; // the lanes that end in this round, in order
  int64_t count, leaver_count;
} Loop;

static void move_element(void *to, int64_t at, const void *from, int64_t from_at, int size) {
  switch (size) {
  case 1: ((uint8_t *)to)[at] = ((const uint8_t *)from)[from_at]; break;
  case 2: memcpy((char *)to + 2 * at, (const char *)from + 2 * from_at, 2); break;
  case 4: memcpy((char *)to + 4 * at, (const char *)from + 4 * from_at, 4); break;
  default: memcpy((char *)to + 8 * at, (const char *)from + 8 * from_at, 8);
  }
}

static void find_leavers(Loop *loop, bool all) {
  const uint8_t *goes_on = loop->registers->values[loop->steps[loop->end].step.a];
  loop->leaver_count = 0;
  for (int64_t lane = 0; lane < loop->count; lane++) {
    const uint8_t *leaver = all || !goes_on[lane] ? goes_on + lane : memchr(goes_on + lane, 0, loop->count - lane);
    if (!leaver) break;
    loop->leavers[loop->leaver_count++] = lane = leaver - goes_on;
  }
}

static void write_finals(const Loop *loop) {
  const Registers *registers = loop->registers;
  for (int k = loop->end + 1; k < registers->routine->count && loop->steps[k].step.kind == STEP_FINAL; k++) {
    const void *values = registers->values[loop->steps[k].step.a];
    void *finals = register_of(registers, k);
    int size = dtype_size(loop->steps[k].step.type);
    for (const int64_t *lane = loop->leavers; lane < loop->leavers + loop->leaver_count; lane++)
      move_element(finals, loop->origins[*lane], values, *lane, size);
  }
}

// The last lanes take the places of those that leave.
static void fill_gaps(const Loop *loop, void *values, int size) {
  for (int64_t k = loop->leaver_count, last = loop->count; k--;)
    move_element(values, loop->leavers[k], values, --last, size);
}

static void start_next_round(Loop *loop) {
  const Registers *registers = loop->registers;
  const PlacedStep *steps = loop->steps;
  for (int k = steps[loop->end].step.b; k != loop->start; k = steps[k].step.c)
    memcpy(register_of(registers, steps[k].step.b), registers->values[k],
           (size_t)loop->count * dtype_size(steps[k].step.type));
  if (!loop->leaver_count) return;
  for (int k = loop->start - 1; k >= 0 && steps[k].step.kind == STEP_CARRIED; k--)
    fill_gaps(loop, register_of(registers, k), dtype_size(steps[k].step.type));
  fill_gaps(loop, loop->origins, sizeof *loop->origins);
  loop->count -= loop->leaver_count;
}

static bool must_abandon(LoopWatch *watch, int check) {
  return atomic_load_explicit(&watch->order, memory_order_relaxed) == LOOPS_STOP ||
         atomic_load_explicit(&watch->least_check, memory_order_relaxed) <= (uint32_t)check;
}

static void run_loop(Registers *registers, int start, int64_t n);

static void run_body(const Loop *loop) {
  Registers *registers = loop->registers;
  for (int k = loop->start + 1; k < loop->end; k++) {
    const Step *step = &loop->steps[k].step;
    if (loop->steps[k].invariant) continue;
    if (step->kind == STEP_LOOP) {
      run_loop(registers, k, loop->count);
      k = (int)loop->steps[k].constant;
    } else if (step->kind == STEP_NEXT && loop->steps[step->a].step.kind != STEP_CARRIED) {
      registers->values[k] = registers->values[step->a];
    } else {
      compute(registers, k, register_of(registers, k), loop->count);
    }
  }
}

static void run_loop(Registers *registers, int start, int64_t n) {
  const PlacedStep *steps = registers->routine->steps;
  int end = (int)steps[start].constant;
  Loop loop = {registers, steps, start, end, register_of(registers, start), register_of(registers, end), n, 0};
  bool abandoned = false;
  vector_loops()->count_from(loop.origins, 0, n);
  for (;;) {
    run_body(&loop);
    find_leavers(&loop, false);
    abandoned = loop.leaver_count < loop.count && must_abandon(registers->watch, steps[end].step.slot);
    if (abandoned) find_leavers(&loop, true);
    if (loop.leaver_count) write_finals(&loop);
    if (loop.leaver_count == loop.count) break;
    start_next_round(&loop);
  }
  registers->values[end] = memset(register_of(registers, end), abandoned, n);
}

void registers_compute(Registers *registers, int step, void *out, int64_t n) {
  const PlacedStep *placed = &registers->routine->steps[step];
  if (placed->in_loop)
    registers->values[step] = out;
  else if (placed->step.kind == STEP_LOOP)
    run_loop(registers, step, n);
  else
    compute(registers, step, out, n);
}
