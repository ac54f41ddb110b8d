// Translating the programs of a pass into commands.
// A routine is written from its end, so that a value gets a register at its last use and is left out if it has none.
#include <assert.h>
#include <stdlib.h>

#include "cuda/interpreter.h"
#include "plan/loops.h"

_Static_assert((int)AS_SIGNED == CATEGORY_SIGNED && (int)AS_FLOAT == CATEGORY_FLOAT, "a Type has a Category");

enum { NO_REGISTER = POSITION_REGISTER, SINK_COMMANDS = 2 * MAX_COLUMNS + 4 };

typedef struct {
  const Pass *pass;
  const Layout *layout;
  Translation *translation;
  short zero, one;
  short saved_at[MAX_INPUTS]; // in words, for each window that the pass overwrites around its reads

  const Program *program;
  short operands[MAX_STEPS];
  short spare[MAX_STEPS + FIRST_FREE_REGISTER];
  int spare_count, register_count;
  Command *jumps[MAX_LOOP_DEPTH]; // of the loops whose start is yet to be written
  int depth;
} Translator;

static Type type_of(Dtype type) {
  return (Type){dtype_is_half(type) ? AS_F16 + (type - DTYPE_F16) : dtype_category(type),
                (unsigned char)dtype_size(type)};
}

static Dtype dtype_of(const Translator *t, Value value) { return t->program->steps[value].type; }

static short constant(Translator *t, Dtype type, Bits bits) {
  Translation *translation = t->translation;
  bool is_signed = dtype_category(type) == CATEGORY_SIGNED;
  translation->constants[translation->constant_count] = is_signed ? (Bits)scalar_from_bits(type, bits).integer : bits;
  return (short)~translation->constant_count++;
}

static short take_register(Translator *t) {
  if (t->spare_count) return t->spare[--t->spare_count];
  return (short)t->register_count++;
}

static short operand(Translator *t, Value value) {
  const Step *step = &t->program->steps[value];
  short *known = &t->operands[value];
  if (step->kind == STEP_POSITION) return POSITION_REGISTER;
  if (*known != NO_REGISTER) return *known;
  if (step->kind == STEP_PARAMETER) return *known = constant(t, step->type, t->pass->parameters[step->slot]);
  if (step->kind == STEP_LITERAL) return *known = constant(t, step->type, t->pass->literals[step->slot]);
  return *known = take_register(t);
}

static short operand_or(Translator *t, Value value, short absent) {
  return value == NO_VALUE ? absent : operand(t, value);
}

// Before all that has been written.
static void emit(Translator *t, Command command) { *--t->translation->commands = command; }

static int commands_so_far(const Translator *t) {
  return (int)(t->translation->commands - (Command *)t->translation->places);
}

static void describe_load(const Translator *t, Tap tap, Command *command) {
  const Window *window = &t->layout->windows[tap.window];
  command->action = is_saved(window) ? DO_LOAD_OLD : DO_LOAD;
  command->place = tap.window;
  command->lag = (signed char)(tap.lag + (is_saved(window) ? window->before : 0));
  command->slot = t->saved_at[tap.window];
}

static void describe_cast(const Translator *t, Dtype from, Dtype to, Command *command) {
  if (to == DTYPE_BOOL) {
    command->action = DO_APPLY;
    command->op = OP_NE;
    command->b = t->zero;
  } else if (from != to && (dtype_is_float(from) || dtype_is_float(to))) {
    command->action = DO_CONVERT;
  }
}

static void emit_move(Translator *t, Dtype type, short to, short from) {
  emit(t, (Command){DO_MOVE, .type = type_of(type), .to = to, .a = from});
}

// What a loop carries keeps its register through all of it. Where it is left, its condition says if it was abandoned.
static void emit_repeat(Translator *t, const Step *repeat, short to) {
  const Step *steps = t->program->steps;
  t->spare[t->spare_count++] = to;
  for (Value k = loop_first_carried(t->program, repeat->c); k <= repeat->c; k++) operand(t, k);
  short goes_on = operand(t, repeat->a), moves = 0;
  emit_move(t, DTYPE_BOOL, to, goes_on);
  emit(t, (Command){.action = DO_JUMP});
  t->jumps[t->depth++] = t->translation->commands;
  for (Value k = repeat->b; k != repeat->c; k = steps[k].c, moves++)
    emit_move(t, steps[k].type, operand(t, steps[k].b), operand(t, k));
  emit(t, (Command){DO_LEAVE, .a = goes_on, .c = (short)(moves + 1), .slot = repeat->slot});
}

static void emit_loop_start(Translator *t, short unused) {
  assert(t->depth > 0);
  Command *jump = t->jumps[--t->depth];
  jump->c = (short)(t->translation->commands - jump - 1);
  t->spare[t->spare_count++] = unused;
}

// `columns` are a combiner's, or 0.
static void emit_step(Translator *t, const Step *step, short to, int columns) {
  if (step->kind != STEP_CHECK) t->spare[t->spare_count++] = to;
  Command command = {DO_MOVE, .type = type_of(step->type), .to = to, .slot = step->slot};
  if (step->a != NO_VALUE) command.from = type_of(dtype_of(t, step->a));
  command.a = operand_or(t, step->a, POSITION_REGISTER);
  command.b = operand_or(t, step->b, step->kind == STEP_FETCH ? t->one : command.a);
  command.c = operand_or(t, step->c, t->zero);
  switch ((StepKind)step->kind) {
  case STEP_BELOW:
    command = (Command){DO_APPLY,
                        OP_LT,
                        command.type,
                        type_of(DTYPE_I64),
                        to,
                        POSITION_REGISTER,
                        .b = constant(t, DTYPE_I64, t->pass->parameters[step->slot])};
    break;
  case STEP_LOAD: describe_load(t, t->layout->taps[step->slot], &command); break;
  case STEP_FETCH:
    command.action = DO_FETCH;
    command.place = t->layout->taps[step->slot].window;
    break;
  case STEP_APPLY:
    command.action = DO_APPLY;
    command.op = (unsigned char)step->slot;
    break;
  case STEP_CAST: describe_cast(t, dtype_of(t, step->a), step->type, &command); break;
  case STEP_SELECT: command.action = DO_SELECT; break;
  case STEP_CHECK:
    command.action = DO_CHECK;
    if (columns) command.b = constant(t, DTYPE_I64, (Bits)-1);
    break;
  case STEP_SCANNED: command.action = DO_EARLIER; break;
  case STEP_ARGUMENT:
    command.action = step->slot < columns ? DO_EARLIER : DO_LATER;
    if (step->slot >= columns) command.slot = (short)(step->slot - columns);
    break;
  default: break;
  }
  emit(t, command);
}

// Returns where the routine ends. Its last commands are written next.
static int start_routine(Translator *t, const Program *program) {
  t->program = program;
  memset(t->operands, NO_REGISTER, (size_t)program->count * sizeof *t->operands);
  t->spare_count = t->depth = 0;
  t->register_count = FIRST_FREE_REGISTER;
  return commands_so_far(t);
}

// Writes the steps that those need, and the checks among the first `checked`.
static Routine end_routine(Translator *t, int end, int checked, int columns) {
  for (int k = t->program->count - 1; k >= 0; k--) {
    const Step *step = &t->program->steps[k];
    if (step->kind == STEP_CHECK ? k >= checked : t->operands[k] <= 0) continue;
    if (step->kind == STEP_REPEAT)
      emit_repeat(t, step, t->operands[k]);
    else if (step->kind == STEP_LOOP)
      emit_loop_start(t, t->operands[k]);
    else
      emit_step(t, step, t->operands[k], columns);
  }
  Interpretation *arguments = &t->translation->arguments;
  if (t->register_count > arguments->registers) arguments->registers = t->register_count;
  return (Routine){commands_so_far(t), end};
}

static void emit_puts(Translator *t, const Value *values, int count) {
  for (int k = 0; k < count; k++) emit(t, (Command){DO_PUT, .a = operand(t, values[k]), .slot = (short)k});
}

static Routine translate_combiner(Translator *t, const Combiner *combiner) {
  if (!combiner->columns) return (Routine){0};
  int end = start_routine(t, &combiner->program);
  emit_puts(t, combiner->results, combiner->columns);
  return end_routine(t, end, MAX_STEPS, combiner->columns);
}

static Routine translate_feed(Translator *t) {
  const Pass *pass = t->pass;
  int end = start_routine(t, &pass->program);
  emit(t, (Command){DO_FLAG, .a = operand_or(t, pass->scan.head, t->zero),
                    .b = pass_compacts(pass) ? operand(t, pass->sink.guard) : t->zero});
  emit_puts(t, pass->scan.inputs, pass->scan.combiner.columns);
  // A loop must hear of the faults that spoil its input.
  int checked = 0;
  bool loops = pass_loops(pass);
  while (loops && checked < pass->program.count && pass->program.steps[checked].kind != STEP_SCANNED) checked++;
  return end_routine(t, end, scan_totals(&pass->scan) ? MAX_STEPS : checked, 0);
}

static Routine translate_front(Translator *t) {
  const Scan *scan = &t->pass->scan;
  int end = start_routine(t, &t->pass->program);
  short value = take_register(t);
  for (int k = 0; k < scan->combiner.columns; k++) {
    emit(t, (Command){DO_PUT, .a = value, .slot = (short)k});
    emit(t, (Command){DO_LOAD, .type = type_of(scan->combiner.program.steps[k].type), .to = value,
                      .place = t->layout->taps[scan->fronts + k].window});
  }
  return end_routine(t, end, 0, 0);
}

// Every sink but a reduction puts each value at an index, if the guard holds.
static void emit_outputs(Translator *t) {
  const Sink *sink = &t->pass->sink;
  int first_place = t->layout->window_count;
  bool deals = sink->kind == SINK_DEAL, finds_row = deals || (sink->kind == SINK_TOTAL && sink->table.windowed);
  short index = operand_or(t, sink->index, pass_compacts(t->pass) ? RANK_REGISTER : POSITION_REGISTER);
  Command put = {DO_WRITE, .a = finds_row ? take_register(t) : index, .b = operand_or(t, sink->guard, t->one)};
  for (int k = 0; k < sink->count + deals; k++) {
    put.place = (signed char)(first_place + k);
    put.c = k < sink->count ? operand(t, sink->values[k]) : index;
    put.type = type_of(k < sink->count ? dtype_of(t, sink->values[k]) : t->pass->outputs[k].type);
    if (sink->kind == SINK_SCATTER && sink->op != OP_LAST) {
      put.action = DO_UPDATE;
      put.op = (unsigned char)sink->op;
      put.type = type_of(t->pass->outputs[k].type);
    } else if (sink->kind == SINK_TOTAL) {
      put.action = DO_TOTAL;
      put.op = sink->table.cells[k];
      put.slot = (short)k;
      put.to = put.op == CELL_WIDE ? constant(t, DTYPE_F64, t->pass->parameters[sink->identities[k]]) : t->zero;
    }
    emit(t, put);
  }
  if (!finds_row) return;
  emit(t, (Command){deals ? DO_DRAW : DO_SLOT, .type = type_of(DTYPE_U32), .to = put.a, .a = index, .b = put.b,
                    .place = (signed char)(first_place + sink_output_count(sink) - 1)});
}

static Routine translate_finish(Translator *t) {
  const Sink *sink = &t->pass->sink;
  int end = start_routine(t, &t->pass->program);
  if (sink->kind == SINK_REDUCE) emit_puts(t, sink->values, sink->count);
  if (sink->kind != SINK_REDUCE && sink->kind != SINK_NONE) emit_outputs(t);
  return end_routine(t, end, scan_totals(&t->pass->scan) ? 0 : MAX_STEPS, 0);
}

// Returns the words that the saved elements take.
static int translate_saves(Translator *t, int64_t tile) {
  int end = commands_so_far(t), words = 0;
  for (int k = 0; k < t->layout->window_count; k++) {
    const Window *window = &t->layout->windows[k];
    t->saved_at[k] = (short)words;
    if (!is_saved(window)) continue;
    emit(t, (Command){DO_SAVE, .type = {AS_UNSIGNED, (unsigned char)window->size}, .a = window->before,
                      .b = window->after, .slot = (short)words, .place = (signed char)k});
    words += (int)((tile + window->before + window->after) * window->size + 7) / 8;
  }
  t->translation->arguments.save = (Routine){commands_so_far(t), end};
  return words;
}

static void translate(Translator *t) {
  const Pass *pass = t->pass;
  Interpretation *arguments = &t->translation->arguments;
  for (int k = 0; k < arguments->reduced; k++)
    constant(t, pass->sink.combiner.program.steps[k].type, pass->parameters[pass->sink.identities[k]]);
  for (int k = 0; k < arguments->reduced; k++)
    constant(t, DTYPE_U64, UINT64_MAX >> (64 - 8 * dtype_size(pass->sink.combiner.program.steps[k].type)));
  t->zero = constant(t, DTYPE_U64, 0);
  t->one = constant(t, DTYPE_U64, 1);
  if (pass_looks_back(pass)) arguments->feed = translate_feed(t);
  if (scan_has_fronts(&pass->scan)) arguments->front = translate_front(t);
  arguments->combine = translate_combiner(t, &pass->scan.combiner);
  if (arguments->reduced) arguments->merge = translate_combiner(t, &pass->sink.combiner);
  arguments->finish = translate_finish(t);
}

Status write_commands(const Pass *pass, const Layout *layout, int64_t tile, Translation *translation) {
  // In each routine a step makes at most a command and a constant, or in a loop two commands on average.
  size_t steps = 2 * (size_t)pass->program.count + (size_t)combiner_steps(&pass->scan.combiner) +
                 (size_t)combiner_steps(&pass->sink.combiner);
  size_t most = (pass_loops(pass) ? 2 : 1) * steps + MAX_INPUTS + 5 * (size_t)SINK_COMMANDS;
  size_t places = (size_t)place_count(pass, layout);
  Translator *t = malloc(sizeof *t + most * (sizeof(Command) + sizeof(Bits)) + places * sizeof(Place));
  if (!t) return FAIL_HOST_MEMORY();
  translation->commands = (Command *)(t + 1) + most;
  translation->places = (Place *)translation->commands;
  translation->constants = (Bits *)(translation->places + places);
  t->pass = pass;
  t->layout = layout;
  t->translation = translation;
  translation->memory = t;
  translation->saved_words = translate_saves(t, tile);
  translate(t);
  return STATUS_OK;
}
