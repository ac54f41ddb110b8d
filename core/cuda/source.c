// Writing the source of a pass's kernel.
#include "cuda/steps.h"

#include "cuda/jit/image.h"

// ---- Reductions and scatters ----

static void write_reduction(Text *out, const Pass *pass, const Layout *layout) {
  const Sink *sink = &pass->sink;
  const Step *columns = sink->combiner.program.steps;
  write_combiner(out, pass, layout, &sink->combiner, "Totals", "merge");
  text_printf(out, "DEVICE Totals no_totals(const Arguments *arguments) {\n  Totals totals;\n");
  for (int k = 0; k < sink->count; k++)
    text_printf(out, "  totals.c%d = %sarguments->parameters[%d]);\n", k, from_bits(columns[k].type),
                sink->identities[k]);
  text_printf(out, "  return totals;\n}\nDEVICE void deliver(u64 *reduced, Totals totals) {\n");
  for (int k = 0; k < sink->count; k++)
    text_printf(out, "  reduced[%d] = %stotals.c%d) & ~0ULL >> %d;\n", k, to_bits(columns[k].type), k,
                64 - 8 * dtype_size(columns[k].type));
  text_printf(out, "}\n");
}

// For update.cuh.
static void write_update(Text *out, Operator op, Dtype type) {
  text_printf(out, "typedef int Update;\nDEVICE u64 update(Update, u64 old, u64 value) {\n");
  text_printf(out, "  return %sapply_%s_%s(%sold), %svalue)));\n}\n", to_bits(type), operator_table[op].name,
              dtype_name(type), from_bits(type), from_bits(type));
  text_printf(out, "#include \"update.cuh\"\n");
}

// The end of the name of the hardware's own atomic, or NULL if it has none.
static const char *native_atomic(Operator op, Dtype type) {
  static const char *const names[OP_COUNT] = {
      [OP_ADD] = "Add", [OP_MIN] = "Min", [OP_MAX] = "Max", [OP_AND] = "And", [OP_OR] = "Or", [OP_XOR] = "Xor"};
  return dtype_size(type) >= 4 && !dtype_is_float(type) ? names[op] : NULL;
}

static void write_scatter(Text *out, const Pass *pass, int place) {
  const Sink *sink = &pass->sink;
  Dtype type = pass->outputs[0].type;
  const char *atomic = native_atomic(sink->op, type);
  text_printf(out, "  if (is_live(arguments, spot)");
  if (sink->guard != NO_VALUE) text_printf(out, " && v%d", sink->guard);
  text_printf(out, ") {\n    char *address = arguments->places[%d].data + v%d * arguments->places[%d].stride;\n    ",
              place, sink->index, place);
  if (atomic) {
    // Only the order of integers depends on their sign.
    bool keeps_type = sink->op == OP_MIN || sink->op == OP_MAX;
    const char *name = type_text(keeps_type ? type : dtype_unsigned(type));
    text_printf(out, "atomic%s((%s *)address, (%s)v%d);", atomic, name, name, sink->values[0]);
  } else {
    text_printf(out, "%saddress, %d, %sv%d));", sink->op == OP_LAST ? "write_element(" : "update_by_swapping(0, ",
                dtype_size(type), to_bits(type), sink->values[0]);
  }
  text_printf(out, "\n  }\n");
}

// The statement that feeds one element to a reduction or a scatter.
static void write_sink_statement(Text *out, const Pass *pass, const Layout *layout) {
  const Sink *sink = &pass->sink;
  if (sink->kind == SINK_SCATTER) write_scatter(out, pass, layout->window_count);
  if (sink->kind != SINK_REDUCE) return;
  text_printf(out, "  const Totals element = {");
  for (int k = 0; k < sink->count; k++) text_printf(out, "v%d, ", sink->values[k]);
  text_printf(out, "};\n  if (is_live(arguments, spot)) tally->totals = merge(arguments, tally->totals, element);\n");
}

// ---- The kernel ----

// C has no empty arrays.
static int at_least_one(int count) { return count ? count : 1; }

int place_count(const Pass *pass, const Layout *layout) {
  return at_least_one(layout->window_count + sink_output_count(&pass->sink));
}

// Wider fields come first, so that each is aligned to its own size.
static void allot_words(Writer *w) {
  const Pass *pass = w->pass;
  const Layout *layout = w->layout;
  for (int k = 0; k < layout->window_count; k++) {
    w->window_at[k] = w->window_words;
    w->window_words += (layout->tile.batch + 2) * field_words(&layout->tile, layout->windows[k].size);
  }
  for (int size = 8; size; size /= 2) {
    int words = field_words(&layout->tile, size);
    for (int k = 0; k < pass->program.count; k++) {
      if (!layout->held.has[k] || value_size(pass, (Value)k) != size) continue;
      w->held_at[k] = w->held_words;
      w->held_words += words;
    }
    for (int k = 0; pass_has_results(pass) && k < pass->sink.count; k++) {
      if (value_size(pass, pass->sink.values[k]) != size) continue;
      w->result_at[k] = w->result_words;
      w->result_words += words;
    }
    if (size != 4 || !sink_has_table(&pass->sink)) continue;
    w->slot_at = w->result_words;
    w->result_words += words;
  }
}

static void define(Text *out, const char *name, int value) { text_printf(out, "#define %s %d\n", name, value); }

// Cells of 8 bytes are aligned, since the entries are an even number.
static void write_table_shape(const Writer *w) {
  static const char *const kinds[] = {[CELL_ADD] = "ADD", [CELL_MUL] = "MUL",     [CELL_MAX] = "MAX",  [CELL_OR] = "OR",
                                      [CELL_XOR] = "XOR", [CELL_COUNT] = "COUNT", [CELL_WIDE] = "WIDE"};
  const Sink *sink = &w->pass->sink;
  Text *out = w->out;
  define(out, "SLOT_WORD", w->slot_at);
  define(out, "LAST_PLACE", place_count(w->pass, w->layout) - 1);
  define(out, "WINDOWED", sink->table.windowed);
  if (sink->kind == SINK_DEAL) {
    define(out, "INDEX_SIZE", dtype_size(w->pass->outputs[sink->count].type));
    return;
  }
  define(out, "ENTRIES", w->layout->tile.entries);
  define(out, "CACHES", w->layout->tile.caches);
  int words = 0;
  text_printf(out, "#define COLUMNS(X)");
  for (int k = 0; k < sink->count; k++) {
    text_printf(out, " X(%d, %s, %d, %d, %d, %d, %d)", k, kinds[sink->table.cells[k]],
                value_size(w->pass, sink->values[k]), w->result_at[k], words, w->layout->window_count + k,
                sink->identities[k]);
    words += cell_bytes(sink->table.cells[k], w->pass->outputs[k].type) / 4;
  }
  text_printf(out, "\n");
  define(out, "ENTRY_WORDS", words);
}

static void write_shape(const Writer *w) {
  const Pass *pass = w->pass;
  const Layout *layout = w->layout;
  const Tile *tile = &layout->tile;
  Text *out = w->out;
  bool stores = pass_has_results(pass), overwrites_neighbours = false;
  for (int k = 0; k < layout->window_count; k++)
    overwrites_neighbours |= window_edges(tile, &layout->windows[k]) != EDGES_UNTOUCHED;
  define(out, "THREADS", tile->threads);
  define(out, "BLOCKS", tile->blocks);
  define(out, "VECTOR", tile->vector);
  define(out, "ROWS", tile->rows);
  define(out, "BATCH", tile->batch);
  define(out, "STAGES", tile->stages);
  define(out, "STAGING_BYTES", tile->staging_bytes);
  define(out, "PLACES", place_count(pass, layout));
  define(out, "PARAMETERS", at_least_one(pass->parameter_count));
  define(out, "WINDOW_WORDS", at_least_one(w->window_words));
  define(out, "RESULT_WORDS", at_least_one(w->result_words));
  define(out, "STORES", stores);
  define(out, "REDUCES", pass->sink.kind == SINK_REDUCE);
  define(out, "SCANS", pass_scans(pass));
  define(out, "COMPACTS", pass_compacts(pass));
  define(out, "COUNT_WORDS", count_words(pass));
  define(out, "CHECKS", pass->check_count > 0);
  define(out, "HAS_FACTOR", scan_factor(&pass->scan) >= 0);
  define(out, "PREFETCHES_SIBLINGS", tile->stages > 1 && pass->scan.manner.exponents);
  define(out, "SHIFTED", tile->shifted);
  define(out, "SKEWED", tile->skewed);
  define(out, "WALKS", tile->abreast > 0);
  define(out, "STAGED", tile->stages > 0);
  define(out, "RAGGED", tile->ragged);
  define(out, "OVERWRITES_NEIGHBOURS", overwrites_neighbours);
  text_printf(out, "#define OUTPUTS(X)");
  for (int k = 0; stores && k < pass->sink.count; k++)
    text_printf(out, " X(%d, %d, %d, %d)", layout->window_count + k, w->result_at[k],
                value_size(pass, pass->sink.values[k]), layout->output_directions[k]);
  text_printf(out, "\n");
  if (sink_has_table(&pass->sink)) write_table_shape(w);
  if (!pass_scans(pass)) return;

  ScanManner manner = pass->scan.manner;
  define(out, "CHUNKS", tile->chunks);
  define(out, "HELD_WORDS", w->held_words);
  define(out, "SEGMENTED", layout->keeps_heads);
  define(out, "OPERATOR_CHECKS", combiner_has(&pass->scan.combiner, STEP_CHECK));
  define(out, "EXCLUSIVE", manner.exclusive);
  define(out, "SERIAL", manner.serial);
  define(out, "PREFIX_LAST", takes_prefix_last(&pass->scan));
  define(out, "FINISHES_IN_ROWS", layout->finishes_in_rows);
  text_printf(out, "#define WALK _Pragma(\"unroll %d\")\n", tile->walk);
}

static void write_loader(const Writer *w, Stage stage, const char *name) {
  text_printf(w->out, "DEVICE void %s(const Arguments *arguments, u32 *words, i64 tile, i64 first) {\n", name);
  for (int k = 0; k < w->layout->window_count; k++) {
    const Window *window = &w->layout->windows[k];
    if (!stage_loads(w, stage, k)) continue;
    text_printf(w->out, "  load_window(words + %d, &arguments->launch, &arguments->places[%d], tile, first, ",
                w->window_at[k], k);
    text_printf(w->out, "%d, %d, %d, %d, %d);\n", window->size, window->direction, window->before, window->after,
                window_edges(&w->layout->tile, window));
  }
  text_printf(w->out, "}\n");
}

static void write_prefetcher(const Writer *w) {
  text_printf(w->out, "DEVICE void prefetch_inputs(const Arguments *arguments, i64 first) {\n");
  for (int k = 0; k < w->layout->window_count; k++) {
    const Window *window = &w->layout->windows[k];
    text_printf(w->out, "  prefetch_tile(&arguments->places[%d], first, %d, %d);\n", k, window->size,
                window->direction);
  }
  text_printf(w->out, "}\n");
}

static void write_handed_edges(const Writer *w) {
  text_printf(w->out, "#define HANDED_EDGES(X)");
  for (int k = 0; k < w->layout->window_count; k++) {
    const Window *window = &w->layout->windows[k];
    if (window_edges(&w->layout->tile, window) == EDGES_HANDED)
      text_printf(w->out, " X(%d, %d, %d)", k, window->size, window->before);
  }
  text_printf(w->out, "\n");
}

static void write_put(const Writer *w, int word, Value value) {
  Dtype type = w->pass->program.steps[value].type;
  text_printf(w->out, "  put_bits(out + %d, spot.index, %d, %sv%d));\n", word, dtype_size(type), to_bits(type), value);
}

// With &&, the compiler would find the end anew for each element, behind a branch.
static void write_keeping(const Writer *w) {
  if (pass_compacts(w->pass))
    text_printf(w->out, "  tally->keeps |= (u32)(v%d & is_live(arguments, spot)) << spot.index;\n",
                w->pass->sink.guard);
}

static void write_slot(const Writer *w) {
  const Sink *sink = &w->pass->sink;
  text_printf(w->out, "  out[SLOT_WORD + spot.index] = is_live(arguments, spot)");
  if (sink->guard != NO_VALUE) text_printf(w->out, " & v%d", sink->guard);
  text_printf(w->out, " ? v%d : NO_SLOT;\n", sink->index);
}

// In every stage, `words` are what it reads (windows, or held values) and `out` what it writes.
#define STAGE_PARAMETERS "const Arguments *arguments, Tally *tally, Spot spot, const u32 *words, u32 *out"

static void write_factor(Text *out, const Scan *scan) {
  int factor = scan_factor(scan);
  Dtype type = scan->combiner.program.steps[factor].type;
  define(out, "AFFINE", scan->manner.affine);
  text_printf(out, "#define FACTOR c%d\n#define EXPONENT c%d\n", factor, factor + 1);
  text_printf(out, "typedef %s T;\nenum { BITS = %d };\n", type_text(type), 8 * dtype_size(type));
  text_printf(out, "#include \"factor.cuh\"\n");
}

static void write_scan_stages(const Writer *w) {
  const Scan *scan = &w->pass->scan;
  Text *out = w->out;
  write_combiner(out, w->pass, w->layout, &scan->combiner, "Columns", "combine");
  if (scan_factor(scan) >= 0) write_factor(out, scan);
  write_handed_edges(w);
  write_loader(w, STAGE_FEED, "load_for_feed");
  text_printf(out, "DEVICE bool feed(" STAGE_PARAMETERS ") {\n");
  write_steps(w, STAGE_FEED);
  for (int k = 0; k < w->pass->program.count; k++)
    if (w->layout->held.has[k]) write_put(w, w->held_at[k], (Value)k);
  write_keeping(w);
  if (scan->head == NO_VALUE)
    text_printf(out, "  return false;\n}\n");
  else
    text_printf(out, "  return v%d;\n}\n", scan->head);

  text_printf(out, "DEVICE Columns lift(const Arguments *arguments, Spot spot, const u32 *words, bool head) {\n");
  write_steps(w, STAGE_LIFT);
  text_printf(out, "  const Columns columns = {");
  for (int k = 0; k < scan->combiner.columns; k++) text_printf(out, "v%d, ", scan->inputs[k]);
  text_printf(out, "};\n  return columns;\n}\n");
}

static void write_walks(const Writer *w) {
  const Tile *tile = &w->layout->tile;
  const Combiner *combiner = &w->pass->scan.combiner;
  Text *out = w->out;
  define(out, "ABREAST", tile->abreast);
  define(out, "STEPS", tile->walk);
  define(out, "FOR_TOTALS", tile->for_totals);
  define(out, "HAS_FRONTS", tile->has_fronts);
  text_printf(out, "#define HELD(X)");
  for (int k = 0; k < w->pass->program.count; k++)
    if (w->layout->held.has[k]) text_printf(out, " X(%d, %d)", w->held_at[k], value_size(w->pass, (Value)k));
  text_printf(out, "\nDEVICE Columns front_of(const Arguments *arguments, u32 walk) {\n  const Columns front = {");
  for (int k = 0; tile->has_fronts && k < combiner->columns; k++) {
    Dtype type = combiner->program.steps[k].type;
    text_printf(out, "%sfetch(&arguments->places[%d], walk, %d, true)), ", from_bits(type),
                w->layout->window_count - combiner->columns + k, dtype_size(type));
  }
  text_printf(out, "};\n  return front;\n}\n");
}

static void write_finish(const Writer *w) {
  const Sink *sink = &w->pass->sink;
  if (w->layout->finishes_in_rows) write_loader(w, STAGE_FINISH, "load_for_finish");
  text_printf(w->out, "DEVICE void finish(" STAGE_PARAMETERS "%s) {\n",
              pass_scans(w->pass) ? ", bool head, Columns scanned" : "");
  write_steps(w, STAGE_FINISH);
  for (int k = 0; pass_has_results(w->pass) && k < sink->count; k++) write_put(w, w->result_at[k], sink->values[k]);
  if (!pass_scans(w->pass)) write_keeping(w);
  if (sink_has_table(sink)) write_slot(w);
  write_sink_statement(w->out, w->pass, w->layout);
  text_printf(w->out, "}\n");
}

static const char *kernel_file(const Pass *pass, const Layout *layout) {
  if (layout->tile.slides) return "sliding";
  if (layout->tile.abreast) return "walk";
  if (sink_has_table(&pass->sink)) return pass->sink.kind == SINK_DEAL ? "deal" : "table";
  return pass_scans(pass) ? "scan" : pass_compacts(pass) ? "compact" : "map";
}

// ---- Its name, such as scan_add_f32 or map_mul_add_f64. It depends only on what the key holds ----

static void write_fold_name(Text *out, const char *what, const Combiner *combiner, const char *otherwise) {
  const Step *steps = combiner->program.steps;
  bool is_named = combiner->program.count == 3 && steps[2].kind == STEP_APPLY;
  text_printf(out, "%s_%s_%s", what, is_named ? operator_table[steps[2].slot].name : otherwise,
              dtype_name(steps[0].type));
}

static void write_scan_name(Text *out, const Pass *pass, const Layout *layout) {
  const Scan *scan = &pass->scan;
  const Tile *tile = &layout->tile;
  const char *what = tile->slides             ? "window"
                     : tile->abreast          ? (tile->for_totals ? "reduce_lines" : "scan_lines")
                     : scan->head != NO_VALUE ? "scan_segments"
                                              : "scan";
  write_fold_name(out, what, &scan->combiner,
                  scan->manner.affine      ? "recurrence"
                  : scan_factor(scan) == 0 ? "mul"
                                           : "function");
}

// By its last few operators, which are the outermost of the formula.
static void write_map_name(Text *out, const Program *program) {
  enum { MOST_NAMED = 3 };
  const char *names[MOST_NAMED];
  int count = 0;
  bool gathers = false;
  for (int k = program->count; k--;) {
    const Step *step = &program->steps[k];
    gathers |= step->kind == STEP_FETCH;
    if (step->kind == STEP_APPLY && count < MOST_NAMED) names[count++] = operator_table[step->slot].name;
  }
  text_printf(out, "%s", gathers ? "gather" : count ? "map" : "copy");
  while (!gathers && count--) text_printf(out, "_%s", names[count]);
}

static void write_sink_name(Text *out, const Pass *pass) {
  static const char *const names[] = {[SINK_NONE] = "check",
                                      [SINK_SCATTER] = "scatter",
                                      [SINK_COMPACT] = "select",
                                      [SINK_TOTAL] = "total_by_key",
                                      [SINK_DEAL] = "deal_by_key"};
  const Sink *sink = &pass->sink;
  if (sink->kind == SINK_REDUCE) {
    write_fold_name(out, "reduce", &sink->combiner, "function");
    return;
  }
  if (sink->kind == SINK_STORE)
    write_map_name(out, &pass->program);
  else
    text_printf(out, "%s", names[sink->kind]);
  if (sink->kind == SINK_SCATTER && sink->op != OP_LAST) text_printf(out, "_%s", operator_table[sink->op].name);
  if (sink->count && !sink_has_table(sink))
    text_printf(out, "_%s", dtype_name(pass->program.steps[sink->values[0]].type));
}

static void write_name(Text *out, const Pass *pass, const Layout *layout) {
  text_printf(out, OWN_SOURCE);
  if (pass_scans(pass)) write_scan_name(out, pass, layout);
  if (!pass_scans(pass) || pass->sink.kind != SINK_STORE) {
    if (pass_scans(pass)) text_printf(out, "_then_");
    write_sink_name(out, pass);
  }
  text_printf(out, "\n");
}

void write_kernel_source(Text *out, const Pass *pass, const Layout *layout) {
  Writer w = {.out = out, .pass = pass, .layout = layout};
  allot_words(&w);
  write_name(out, pass, layout);
  write_shape(&w);
  text_printf(out, "#include \"pass.cuh\"\n");
  write_operators(out, pass);
  if (pass->sink.kind == SINK_REDUCE) write_reduction(out, pass, layout);
  if (pass->sink.kind == SINK_SCATTER) write_update(out, pass->sink.op, pass->outputs[0].type);
  text_printf(out, "#include \"tally.cuh\"\n");
  if (layout->tile.stages || pass->sink.kind == SINK_DEAL) write_prefetcher(&w);
  if (pass_scans(pass)) write_scan_stages(&w);
  if (layout->tile.abreast) write_walks(&w);
  write_finish(&w);
  text_printf(out, "#include \"%s.cuh\"\n", kernel_file(pass, layout));
}
