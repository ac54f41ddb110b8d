#include "cuda/steps.h"

#include <inttypes.h>

#include "plan/loops.h"

// ---- Single steps. Value k is the variable vK ----

const char *type_text(Dtype type) { return dtype_name(type == DTYPE_BOOL ? DTYPE_U8 : type); }

const char *from_bits(Dtype type) {
#define OPENING(id, name, c_type, category) \
  CATEGORY_##category == CATEGORY_FLOAT ? #name "_from_bits(" : "(" #name ")(",
  static const char *const openings[] = {NULL, DTYPES(OPENING)};
  return openings[type == DTYPE_BOOL || dtype_is_half(type) ? dtype_unsigned(type) : type];
}

const char *to_bits(Dtype type) {
  return type == DTYPE_F32 ? "f32_to_bits(" : type == DTYPE_F64 ? "f64_to_bits(" : "(u64)(";
}

// What a computed integer must pass through on its way into the type; see kernels/common/ptx.cuh.
static const char *narrowing(Dtype type) { return type != DTYPE_BOOL && dtype_size(type) < 4 ? "opaque" : ""; }

typedef bool Written[OP_COUNT][DTYPE_COUNT];

static void write_operator(Text *out, Operator op, Dtype type) {
  const OperatorInfo *info = &operator_table[op];
  const char *operand = type_text(type), *result = type_text(operator_result_type(op, type));
  text_printf(out, "DEVICE %s apply_%s_%s(%s a, %s b) {\n", result, info->name, dtype_name(type), operand, operand);
  text_printf(out, "  typedef %s T;\n  typedef %s U;\n  enum { BITS = %d };\n", operand,
              dtype_size(type) == 8 ? "u64" : "u32", 8 * dtype_size(type));
  text_printf(out, "  return (%s)%s(%s);\n}\n", result,
              info->typing == TYPING_SAME ? "" : narrowing(operator_result_type(op, type)),
              info->formulas[dtype_category(type)]);
}

static void write_operator_once(Text *out, Written written, Operator op, Dtype type) {
  if (!written[op][type]) write_operator(out, op, type);
  written[op][type] = true;
}

// It is written with &&. As an operator, it would take a loop's condition out of the predicates and into registers.
static bool is_loop_guard(const Program *program, const Step *step) {
  return step->slot == OP_AND && step->type == DTYPE_BOOL && program->steps[step->a].kind == STEP_CARRIED;
}

static void write_operators_of(Text *out, Written written, const Program *program) {
  for (const Step *step = program->steps; step < program->steps + program->count; step++)
    if (step->kind == STEP_APPLY && !is_loop_guard(program, step))
      write_operator_once(out, written, (Operator)step->slot, program->steps[step->a].type);
}

void write_operators(Text *out, const Pass *pass) {
  Written written = {0};
  if (pass_loops(pass)) text_printf(out, "#include \"loops.cuh\"\n");
  write_operators_of(out, written, &pass->program);
  if (pass_scans(pass)) write_operators_of(out, written, &pass->scan.combiner.program);
  if (pass->sink.kind == SINK_REDUCE) write_operators_of(out, written, &pass->sink.combiner.program);
  if (pass->sink.kind == SINK_SCATTER) write_operator_once(out, written, pass->sink.op, pass->outputs[0].type);
}

// Starts the definition of a value: "  const i32 v3 = ".
static void write_declaration(Text *out, const Program *program, int value) {
  text_printf(out, "  const %s v%d = ", type_text(program->steps[value].type), value);
}

static void write_cast(Text *out, Dtype from, Dtype to, Value value) {
  if (dtype_is_half(from))
    text_printf(out, "%s_value(v%d)", dtype_name(from), value);
  else if (dtype_is_half(to) && (from == DTYPE_F32 || dtype_size(from) < 4))
    text_printf(out, "(u16)%s_of(v%d)", dtype_name(to), value);
  else if (dtype_is_half(to))
    text_printf(out, "(u16)%s_of(sticky_%s(v%d))", dtype_name(to), dtype_size(from) == 8 ? dtype_name(from) : "f64",
                value);
  else if (to == DTYPE_BOOL)
    text_printf(out, "v%d != 0", value);
  else if (dtype_is_float(from) && !dtype_is_float(to))
    text_printf(out, "SATURATE(%s, v%d, (%s)0x%" PRIx64 "ULL, (%s)0x%" PRIx64 "ULL)", type_text(to), value,
                type_text(to), dtype_lowest(to), type_text(to), dtype_highest(to));
  else
    text_printf(out, "(%s)%s(v%d)", type_text(to), narrowing(to), value);
}

// That of a fetch from a place, made only if `condition` holds too.
static void write_fetch(Text *out, const Step *step, int place, const char *condition) {
  text_printf(out, "%sfetch(&arguments->places[%d], v%d, %d, %s", from_bits(step->type), place, step->a,
              dtype_size(step->type), condition);
  if (step->b != NO_VALUE) text_printf(out, " && v%d", step->b);
  text_printf(out, "))");
}

// The expression of a step that depends only on its operands, the parameters and the literals.
static void write_pure_step(Text *out, const Pass *pass, const Program *program, const Step *step) {
  Dtype operand = step->a == NO_VALUE ? DTYPE_NONE : program->steps[step->a].type;
  switch (step->kind) {
  case STEP_PARAMETER: text_printf(out, "%sarguments->parameters[%d])", from_bits(step->type), step->slot); break;
  case STEP_LITERAL: text_printf(out, "%s0x%" PRIx64 "ULL)", from_bits(step->type), pass->literals[step->slot]); break;
  case STEP_APPLY:
    if (is_loop_guard(program, step)) {
      text_printf(out, "v%d && v%d", step->a, step->b);
      break;
    }
    text_printf(out, "apply_%s_%s(v%d, v%d)", operator_table[step->slot].name, dtype_name(operand), step->a,
                step->b == NO_VALUE ? step->a : step->b);
    break;
  case STEP_NEXT: text_printf(out, "v%d", step->a); break;
  case STEP_CAST: write_cast(out, operand, step->type, step->a); break;
  case STEP_BITCAST: text_printf(out, "%s%sv%d))", from_bits(step->type), to_bits(operand), step->a); break;
  default: text_printf(out, "v%d ? v%d : v%d", step->a, step->b, step->c); break;
  }
}

// ---- Loops ----

// Where the loops of a stage or a combiner are written.
typedef struct {
  const Program *program;
  const StepSet *steps;  // that are computed there; NULL for all
  const char *condition; // under which they run at all
  int most_rounds;       // between two looks at whether to go on
} Site;

static int rounds_between_looks(const Site *site) {
  enum { STEPS_BETWEEN_LOOKS = 1 << 14 };
  int rounds = site->most_rounds;
  while (rounds * site->program->count > STEPS_BETWEEN_LOOKS) rounds /= 2;
  return rounds;
}

static void write_round_count(Text *out, const Site *site) {
  if (program_loops(site->program))
    text_printf(out, "  MAYBE_UNUSED Rounds rounds = start_rounds(%d);\n", rounds_between_looks(site));
}

static int end_of_loop(const Step *steps, int start) {
  int end = start;
  while (steps[end].kind != STEP_REPEAT || steps[end].c != start) end++;
  return end;
}

static bool is_innermost(const Step *steps, int start) {
  while (steps[++start].kind != STEP_REPEAT)
    if (steps[start].kind == STEP_LOOP) return false;
  return true;
}

// The first of the loop's final values from that step on, or NO_VALUE.
static int next_final(const Site *site, int from) {
  for (; from < site->program->count && site->program->steps[from].kind == STEP_FINAL; from++)
    if (!site->steps || site->steps->has[from]) return from;
  return NO_VALUE;
}

// An innermost loop has a constant number of rounds between two looks, so that a short one can be unrolled and spends
// nothing on counting. The loops around it go by what it has used.
static void write_loop_start(Text *out, const Site *site, int start) {
  enum { UNROLLED_WEIGHT = 64 };
  const Step *steps = site->program->steps;
  int end = end_of_loop(steps, start), weight = 0;
  for (int k = next_final(site, end + 1); k != NO_VALUE; k = next_final(site, k + 1))
    text_printf(out, "  %s v%d = 0;\n", type_text(steps[k].type), k);
  for (const Step *step = steps + start; step < steps + end; step++)
    weight += step->kind == STEP_APPLY ? operator_table[step->slot].cost * operator_table[step->slot].cost : 1;
  text_printf(out, "  MAYBE_UNUSED u8 v%d = 1;\n  if (%s) do {\n", end, site->condition);
  if (is_innermost(steps, start))
    text_printf(out, "  _Pragma(\"unroll %d\") for (int round = 1; round <= %d; round++) {\n",
                weight <= UNROLLED_WEIGHT ? 4 : 1, rounds_between_looks(site));
  else
    text_printf(out, "  while (rounds.left > 0) {\n");
}

static void write_loop_end(Text *out, const Site *site, int end) {
  const Step *steps = site->program->steps, *repeat = &steps[end];
  text_printf(out, "  if (!v%d) {\n    v%d = 0;\n", repeat->a, end);
  for (int k = next_final(site, end + 1); k != NO_VALUE; k = next_final(site, k + 1))
    text_printf(out, "    v%d = v%d;\n", k, steps[k].a);
  if (is_innermost(steps, repeat->c)) text_printf(out, "    rounds.left -= round;\n");
  text_printf(out, "    goto after%d;\n  }\n", end);
  for (int k = repeat->b; k != repeat->c; k = steps[k].c) text_printf(out, "  v%d = v%d;\n", steps[k].b, k);
  text_printf(out, "  }} while (may_go_on(&arguments->launch, &rounds, %d, %d, STOP));\nafter%d:;\n",
              rounds_between_looks(site), repeat->slot, end);
}

// False for a step that is no more than an expression.
static bool write_loop_step(Text *out, const Site *site, int value) {
  const Step *step = &site->program->steps[value];
  switch (step->kind) {
  case STEP_CARRIED:
    text_printf(out, "  MAYBE_UNUSED %s v%d = v%d;\n", type_text(step->type), value, step->a);
    return true;
  case STEP_LOOP: write_loop_start(out, site, value); return true;
  case STEP_REPEAT: write_loop_end(out, site, value); return true;
  default: return step->kind == STEP_FINAL;
  }
}

// ---- Combiners ----

// A kernel combines in dozens of places, so a longer combiner is called rather than copied.
enum { MAX_INLINED_WEIGHT = 96 };

static void write_combiner_step(Text *out, const Pass *pass, const Layout *layout, const Combiner *combiner,
                                int value) {
  const Step *step = &combiner->program.steps[value];
  if (step->kind == STEP_CHECK) {
    text_printf(out,
                "  if (v%d) report_fault_now(arguments->launch.control, arguments->launch.outcome, %d, (u64)v%d);\n",
                step->a, step->slot, step->c);
    return;
  }
  write_declaration(out, &combiner->program, value);
  if (step->kind == STEP_ARGUMENT)
    text_printf(out, "%s.c%d", value < combiner->columns ? "earlier" : "later", value % combiner->columns);
  else if (step->kind == STEP_FETCH)
    write_fetch(out, step, layout->taps[step->slot].window, "true");
  else
    write_pure_step(out, pass, &combiner->program, step);
  text_printf(out, ";\n  (void)v%d;\n", value);
}

void write_combiner(Text *out, const Pass *pass, const Layout *layout, const Combiner *combiner, const char *state,
                    const char *function) {
  const Program *program = &combiner->program;
  int columns = combiner->columns;
  text_printf(out, "typedef struct {\n");
  for (int k = 0; k < columns; k++) text_printf(out, "  %s c%d;\n", type_text(program->steps[k].type), k);
  text_printf(out, "} %s;\n%s %s %s(const Arguments *arguments, %s earlier, %s later) {\n", state,
              code_weight(program, NULL) > MAX_INLINED_WEIGHT || program_loops(program) ? "APART" : "DEVICE", state,
              function, state, state);
  // It may run millions of times on one thread, so it has to notice soon that it must stop.
  const Site site = {program, NULL, "true", .most_rounds = 32};
  write_round_count(out, &site);
  for (int k = 0; k < program->count; k++)
    if (!write_loop_step(out, &site, k)) write_combiner_step(out, pass, layout, combiner, k);
  for (int k = 0; k < columns; k++) text_printf(out, "  later.c%d = v%d;\n", k, combiner->results[k]);
  text_printf(out, "  return later;\n}\n");
}

// ---- Stages ----

static const StepSet *steps_of(const Layout *layout, Stage stage) {
  return stage == STAGE_FEED ? &layout->feed : stage == STAGE_LIFT ? &layout->lift : &layout->finish;
}

static bool is_given_head(const Writer *w, Stage stage, int value) {
  return stage != STAGE_FEED && value == w->pass->scan.head;
}

static bool is_given_held(const Writer *w, Stage stage, int value) {
  return w->layout->held.has[value] && (stage == STAGE_LIFT || (stage == STAGE_FINISH && !w->layout->finishes_in_rows));
}

bool stage_loads(const Writer *w, Stage stage, int window) {
  for (int k = 0; k < w->pass->program.count; k++) {
    const Step *step = &w->pass->program.steps[k];
    if (steps_of(w->layout, stage)->has[k] && step->kind == STEP_LOAD && !is_given_head(w, stage, k) &&
        !is_given_held(w, stage, k) && w->layout->taps[step->slot].window == window)
      return true;
  }
  return false;
}

static void write_load(const Writer *w, const Step *step) {
  Tap tap = w->layout->taps[step->slot];
  text_printf(w->out, "%swindow_element(words + %d, spot, %d, %d, %d))", from_bits(step->type),
              w->window_at[tap.window], tap.lag, dtype_size(step->type), w->layout->windows[tap.window].direction);
}

static void write_value(const Writer *w, Stage stage, int value) {
  const Step *step = &w->pass->program.steps[value];
  Text *out = w->out;
  write_declaration(out, &w->pass->program, value);
  if (is_given_head(w, stage, value)) {
    text_printf(out, "head");
  } else if (is_given_held(w, stage, value)) {
    text_printf(out, "%sget_bits(words + %d, spot.index, %d))", from_bits(step->type), w->held_at[value],
                dtype_size(step->type));
  } else if (step->kind == STEP_LOAD) {
    write_load(w, step);
  } else if (step->kind == STEP_FETCH) {
    write_fetch(out, step, w->layout->taps[step->slot].window, "is_live(arguments, spot)");
  } else if (step->kind == STEP_POSITION) {
    text_printf(out, "spot.first + spot.offset");
  } else if (step->kind == STEP_BELOW) {
    text_printf(out, "is_below(spot, (i64)arguments->parameters[%d])", step->slot);
  } else if (step->kind == STEP_SCANNED) {
    text_printf(out, "scanned.c%d", step->slot);
  } else {
    write_pure_step(out, w->pass, &w->pass->program, step);
  }
  text_printf(out, ";\n");
}

void write_steps(const Writer *w, Stage stage) {
  const char *noting = pass_loops(w->pass) ? "report_at_once(arguments->launch.control, arguments->launch.outcome"
                                           : "note_fault(&tally->fault";
  StepSet computed = *steps_of(w->layout, stage);
  for (int k = 0; k < w->pass->program.count; k++)
    if (is_given_head(w, stage, k) || is_given_held(w, stage, k)) computed.has[k] = false;
  const Site site = {&w->pass->program, &computed, "is_live(arguments, spot)", .most_rounds = 256};
  write_round_count(w->out, &site);
  for (int k = 0; k < w->pass->program.count; k++) {
    const Step *step = &w->pass->program.steps[k];
    if (!steps_of(w->layout, stage)->has[k] || (computed.has[k] && write_loop_step(w->out, &site, k))) continue;
    if (step->kind != STEP_CHECK)
      write_value(w, stage, k);
    else
      text_printf(w->out, "  if (v%d && is_live(arguments, spot)) %s, %d, v%d, (u64)v%d);\n", step->a, noting,
                  step->slot, step->b, step->c);
  }
}
