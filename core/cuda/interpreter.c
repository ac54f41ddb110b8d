// A pass for the interpreter: what it costs, and how it is laid out.
#include "cuda/interpreter.h"

#include <stdlib.h>

#include "plan/loops.h"

// ---- Costs, as measured on an H100 ----

double interpreting_loss(const Pass *pass, const Device *device) {
  enum { STEPS_OF_A_CALL = 6, STEPS_OF_AN_ATOMIC = 50 };
  const double launch = 15e-6, step_on_a_processor = 5e-10, step_of_one_thread = 8e-8;
  const Scan *scan = &pass->scan;
  int steps = pass->program.count + combiner_steps(&pass->sink.combiner) + STEPS_OF_A_CALL;
  if (pass_looks_back(pass))
    steps = (scan_slides(scan) ? 9 : scan_walks(scan) ? 2 : 3) * (steps + combiner_steps(&scan->combiner));
  if (sink_has_table(&pass->sink)) steps += STEPS_OF_AN_ATOMIC * pass->sink.count;
  bool is_serial = pass_scans(pass) && scan->manner.serial && !scan_walks(scan);
  // Segments go side by side, and nothing here knows the longest.
  if (is_serial && scan->head != NO_VALUE) steps /= 8;
  // A loop may take any time, so its compile starts at once.
  if (pass_loops(pass)) steps *= USUAL_ROUNDS;
  return (pass_loops(pass) ? USUAL_ROUNDS : 1) * launch +
         (scan_walks(scan) ? (double)scan->walks.piece * steps * step_of_one_thread : 0) +
         (double)pass->length * steps * (is_serial ? step_of_one_thread : step_on_a_processor / device->processors);
}

double compiling_seconds(const Pass *pass) {
  return 0.4 + 1e-3 * (pass->program.count + combiner_steps(&pass->scan.combiner));
}

// ---- The pass ----

static bool keeps_order(const Pass *pass) {
  return !scan_walks(&pass->scan) && (pass_looks_back(pass) || combiner_rounds(&pass->sink.combiner));
}

// Short passes want many blocks. In place, short tiles would make the edges a large part of the array.
static Tile choose_interpreters_tile(const Pass *pass, const Layout *layout) {
  enum { THREADS = 256, ROWS = 16, SHORT_LENGTH = 1 << 18 };
  const Tile *compiled = &layout->tile;
  if (compiled->abreast) return (Tile){THREADS / 2, .vector = 1, .rows = 1, .abreast = 1};
  if (keeps_order(pass))
    return (Tile){compiled->threads, .vector = compiled->vector, .rows = compiled->rows, .stages = 1,
                  .slides = compiled->slides};
  bool is_long = pass->length > SHORT_LENGTH && !pass_loops(pass);
  for (int k = 0; k < layout->window_count; k++) is_long |= is_saved(&layout->windows[k]);
  return (Tile){THREADS, .vector = 1, .rows = is_long ? ROWS : 1, .stages = 1};
}

static Interpretation describe_pass(const Pass *pass, const Tile *tile) {
  const Scan *scan = &pass->scan;
  int reduced = pass->sink.kind == SINK_REDUCE ? pass->sink.count : 0, columns = scan->combiner.columns;
  ScanManner manner = columns ? scan->manner : (ScanManner){0};
  int factor = columns && !manner.serial ? scan_factor(scan) : -1;
  return (Interpretation){.vector = tile->vector,
                          .run = tile->rows * tile->vector,
                          .states = (pass_looks_back(pass) ? SCAN_STATES : 0) + (reduced ? 2 : 0),
                          .width = (columns > reduced ? columns : reduced) + 1,
                          .reduced = reduced,
                          .looks_back = (char)(pass_looks_back(pass) && !tile->slides && !tile->abreast),
                          .slides = (char)tile->slides,
                          .compacts = (char)pass_compacts(pass),
                          .walks = (char)scan_walks(scan),
                          .for_totals = (char)scan_totals(scan),
                          .exclusive = (char)manner.exclusive,
                          .serial = (char)manner.serial,
                          .prefix_last = (char)(columns && takes_prefix_last(scan)),
                          .factor_size = (char)(factor < 0 ? 0 : dtype_size(scan->combiner.program.steps[factor].type)),
                          .affine = (char)manner.affine};
}

Status translate_pass(const Pass *pass, const Device *device, Layout *layout, Translation *translation) {
  Tile tile = choose_interpreters_tile(pass, layout);
  *translation = (Translation){.arguments = describe_pass(pass, &tile)};
  TRY(write_commands(pass, layout, tile_length(&tile), translation));

  const Interpretation *arguments = &translation->arguments;
  size_t fixed = sizeof *arguments + (size_t)translation->saved_words * sizeof(Bits);
  size_t each = (size_t)(arguments->registers + arguments->states * arguments->width) * sizeof(Bits);
  while (!keeps_order(pass) && tile.threads > 32 && fixed + each * (size_t)tile.threads > device->shared_per_block)
    tile.threads /= 2;
  translation->shared_bytes = fixed + each * (size_t)tile.threads;
  if (translation->shared_bytes > device->shared_per_block || translation->constant_count > INT16_MAX) {
    free(translation->memory);
    translation->memory = NULL;
    return STATUS_OK;
  }
  layout->tile = tile;
  if (!tile.slides) layout->origin = 0;
  return STATUS_OK;
}

void translation_complete(Translation *translation, const Launch *launch, const Place *places, const char *address) {
  size_t command_bytes = (size_t)((char *)translation->places - (char *)translation->commands);
  size_t place_bytes = (size_t)((char *)translation->constants - (char *)translation->places);
  memcpy(translation->places, places, place_bytes);
  translation->arguments.launch = *launch;
  translation->arguments.places = (const Place *)(address + command_bytes);
  translation->arguments.constants = (const unsigned long long *)(address + command_bytes + place_bytes);
}
