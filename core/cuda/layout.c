#include "cuda/layout.h"

#include <stdlib.h>

// A shared window bakes the lag into the kernel, so only the commonest lags get one unless the pass works in place.
enum { MAX_SHARED_LAG = 2 };

static int8_t direction_of(const Region *region) { return (int8_t)(llabs(region->stride) == 1 ? region->stride : 0); }

static bool can_share(const Region *anchor, const Region *region, int64_t reach, int64_t *lag) {
  return anchor->type == region->type && region->begin < region->end && anchor->begin < anchor->end &&
         region_runs_alongside(region, anchor, reach, lag);
}

static int open_window(Layout *layout, Region region, int64_t lag, bool overwritten) {
  region.offset -= lag * region.stride;
  region.begin += lag;
  region.end += lag;
  layout->regions[layout->window_count] = region;
  layout->windows[layout->window_count] =
      (Window){.size = (int8_t)dtype_size(region.type), .direction = direction_of(&region), .overwritten = overwritten};
  return layout->window_count++;
}

// The window of an overwritten input is centred on the output, so that only neighbours come from other tiles.
static void place_load(const Pass *pass, int input, const bool *gathered, Layout *layout) {
  const Region *region = &pass->inputs[input];
  int64_t lag = 0, shared_lag = 0;
  bool overwritten = pass_input_is_overwritten(pass, input, &lag);
  if (!overwritten) lag = 0;
  // The lanes of a walk need not hold neighbours.
  int k = scan_walks(&pass->scan) ? layout->window_count : 0;
  while (k < layout->window_count &&
         (gathered[k] || layout->windows[k].overwritten != overwritten ||
          !can_share(&layout->regions[k], region, overwritten ? MAX_IN_PLACE_LAG : MAX_SHARED_LAG, &shared_lag) ||
          (overwritten && shared_lag != lag)))
    k++;
  if (k < layout->window_count)
    lag = shared_lag;
  else
    open_window(layout, *region, lag, overwritten);

  Window *window = &layout->windows[k];
  Region *all = &layout->regions[k];
  if (region->begin + lag < all->begin) all->begin = region->begin + lag;
  if (region->end + lag > all->end) all->end = region->end + lag;
  if (-lag > window->before) window->before = (int8_t)-lag;
  if (lag > window->after) window->after = (int8_t)lag;
  layout->taps[input] = (Tap){(int8_t)k, (int8_t)lag};
}

static int place_gathered(const Pass *pass, int input, Layout *layout) {
  int k = open_window(layout, pass->inputs[input], 0, false);
  layout->windows[k].direction = 0;
  layout->taps[input].window = (int8_t)k;
  return k;
}

static void place_inputs_of(const Pass *pass, const Program *program, bool *gathered, bool *placed, Layout *layout) {
  for (const Step *step = program->steps; step < program->steps + program->count; step++) {
    if ((step->kind != STEP_LOAD && step->kind != STEP_FETCH) || placed[step->slot]) continue;
    placed[step->slot] = true;
    if (step->kind == STEP_LOAD)
      place_load(pass, step->slot, gathered, layout);
    else
      gathered[place_gathered(pass, step->slot, layout)] = true;
  }
}

// A window is aligned as its first load is. One that covers every position is the likeliest to be of a whole array,
// and the others its neighbours.
static void place_whole_loads(const Pass *pass, const bool *gathered, bool *placed, Layout *layout) {
  for (const Step *step = pass->program.steps; step < pass->program.steps + pass->program.count; step++) {
    if (step->kind != STEP_LOAD || pass->inputs[step->slot].begin > 0 || pass->inputs[step->slot].end < pass->length)
      continue;
    placed[step->slot] = true;
    place_load(pass, step->slot, gathered, layout);
  }
}

static void place_inputs(const Pass *pass, Layout *layout) {
  bool gathered[MAX_INPUTS] = {0}, placed[MAX_INPUTS] = {0};
  memset(layout->taps, 0, (size_t)pass->input_count * sizeof(Tap));
  layout->window_count = 0;
  place_whole_loads(pass, gathered, placed, layout);
  place_inputs_of(pass, &pass->program, gathered, placed, layout);
  if (pass_scans(pass)) place_inputs_of(pass, &pass->scan.combiner.program, gathered, placed, layout);
  // These are the last windows.
  for (int k = 0; scan_has_fronts(&pass->scan) && k < pass->scan.combiner.columns; k++)
    place_gathered(pass, pass->scan.fronts + k, layout);
}

// For each value, the narrowest one from which it is cheap to compute again; NO_VALUE if it needs none.
static void find_narrowest(const Pass *pass, Value *narrowest) {
  for (int k = 0; k < pass->program.count; k++) {
    const Step *step = &pass->program.steps[k];
    bool cheap = step->kind == STEP_APPLY
                     ? operator_table[step->slot].cost <= 1
                     : step->kind != STEP_LOAD && step->kind != STEP_FETCH && step->kind != STEP_FINAL;
    Value source = NO_VALUE, operands[] = {step->a, step->b, step->c};
    for (int i = 0; i < 3; i++) {
      if (operands[i] == NO_VALUE || narrowest[operands[i]] == NO_VALUE) continue;
      cheap = cheap && (source == NO_VALUE || source == narrowest[operands[i]]);
      source = narrowest[operands[i]];
    }
    bool smaller = source == NO_VALUE || value_size(pass, source) < dtype_size(step->type);
    narrowest[k] = (Value)(k == pass->scan.head ? NO_VALUE : cheap && smaller ? source : k);
  }
}

static bool reads_memory(const Program *program, const StepSet *stage, const StepSet *given) {
  for (int k = 0; k < program->count; k++)
    if (stage->has[k] && !given->has[k] &&
        (program->steps[k].kind == STEP_LOAD || program->steps[k].kind == STEP_FETCH))
      return true;
  return false;
}

// A check goes with the stage that has its operands.
static void assign_checks(const Program *program, Layout *layout) {
  StepSet late;
  for (int k = 0; k < program->count; k++) {
    const Step *step = &program->steps[k];
    late.has[k] = step->kind == STEP_SCANNED || step_set_has(&late, step->a) || step_set_has(&late, step->b) ||
                  step_set_has(&late, step->c);
    if (step->kind == STEP_CHECK) step_set_add(late.has[k] ? &layout->finish : &layout->feed, (Value)k);
  }
}

// The tile of a scan of floats cannot shrink to suit what is fused with it, and has room for twice its elements.
static bool results_outgrow_staging(const Pass *pass) {
  if (pass->sink.kind != SINK_STORE || !combiner_rounds(&pass->scan.combiner)) return false;
  int bytes = 0;
  for (int k = 0; k < pass->sink.count; k++) bytes += value_size(pass, pass->sink.values[k]);
  return bytes > 2 * element_bytes(&pass->scan);
}

static void split_around_scan(const Pass *pass, Layout *layout) {
  const Program *program = &pass->program;
  Value narrowest[MAX_STEPS];
  find_narrowest(pass, narrowest);
  for (int k = 0; k < pass->scan.combiner.columns; k++) {
    step_set_add(&layout->held, narrowest[pass->scan.inputs[k]]);
    step_set_add(&layout->feed, narrowest[pass->scan.inputs[k]]);
    step_set_add(&layout->lift, pass->scan.inputs[k]);
  }
  step_set_add(&layout->feed, pass->scan.head);
  if (pass_compacts(pass)) {
    // What is kept is counted along with the scan.
    step_set_add(&layout->feed, pass->sink.guard);
    for (int k = 0; k < pass->sink.count; k++) step_set_add(&layout->finish, pass->sink.values[k]);
  } else {
    step_set_add_sink(&layout->finish, &pass->sink);
  }
  assign_checks(program, layout);
  step_set_close(&layout->feed, program, NULL);

  StepSet given, roots;
  memcpy(given.has, layout->held.has, (size_t)program->count);
  memcpy(roots.has, layout->finish.has, (size_t)program->count);
  step_set_add(&given, pass->scan.head);
  step_set_close(&layout->lift, program, &given);
  step_set_close(&layout->finish, program, &given);
  layout->stores_in_rows = pass->scan.window || pass->scan.walks.piece || results_outgrow_staging(pass);
  layout->finishes_in_rows =
      layout->stores_in_rows || pass->sink.kind == SINK_SCATTER || reads_memory(program, &layout->finish, &given);
  if (!layout->finishes_in_rows) return;
  // The scanned columns take the place of the held values, so only the head flags are left.
  step_set_clear(&given, program);
  step_set_add(&given, pass->scan.head);
  memcpy(layout->finish.has, roots.has, (size_t)program->count);
  step_set_close(&layout->finish, program, &given);
}

int state_words(const Pass *pass, const Layout *layout) {
  int columns = column_words(&pass->scan.combiner, pass->scan.combiner.columns);
  return pass_compacts(pass) ? columns + pass_scans(pass) + count_words(pass) : columns + layout->keeps_heads;
}

// It may err toward true: a function of floats need not be associative even if it only compares them.
bool combiner_rounds(const Combiner *combiner) {
  for (int k = 0; k < combiner_steps(combiner); k++) {
    const Step *step = &combiner->program.steps[k];
    if (step->kind != STEP_APPLY || operator_table[step->slot].typing == TYPING_SAME) continue;
    if (dtype_is_float(combiner->program.steps[step->a].type)) return true;
  }
  return false;
}

int64_t aligning_origin(const Region *region, int64_t vector) {
  int64_t element = (int64_t)((uintptr_t)region_address(region, 0) / (size_t)dtype_size(region->type)) & (vector - 1);
  return region->stride == 1 ? -element : region->stride == -1 ? element + 1 - vector : 0;
}

// A scan has no padding in front, and floats keep their order of combining.
static bool may_shift(const Pass *pass) {
  for (int k = 0; pass->sink.kind == SINK_REDUCE && k < pass->sink.count; k++)
    if (dtype_is_float(pass->program.steps[pass->sink.values[k]].type)) return false;
  return !pass_scans(pass);
}

static int64_t origin_for_loads(const Layout *layout) {
  for (int k = 0; k < layout->window_count; k++)
    if (layout->windows[k].direction) return aligning_origin(&layout->regions[k], layout->tile.vector);
  return 0;
}

static bool has_skewed_window(const Layout *layout) {
  for (int k = 0; k < layout->window_count; k++) {
    const Window *window = &layout->windows[k];
    int piece = layout->tile.vector * window->size < 16 ? layout->tile.vector : 16 / window->size;
    if (window->direction && (aligning_origin(&layout->regions[k], piece) - layout->origin) % piece) return true;
  }
  return false;
}

// Tiles start where the output's vectors are aligned, since loose loads cost far less than loose stores. Suiting the
// loads takes another kernel, from which a pass much shorter than the cache would gain too little.
static void align_tiles(const Pass *pass, const Device *device, Layout *layout) {
  bool stores = pass->sink.kind == SINK_STORE, is_long = pass->length >= (int64_t)device->l2_bytes / 16;
  if (!layout->tile.slides) layout->origin = 0;
  if (may_shift(pass) && stores) layout->origin = aligning_origin(&pass->outputs[0], layout->tile.vector);
  if (may_shift(pass) && !stores && is_long) layout->origin = origin_for_loads(layout);
  layout->tile.shifted = layout->origin || (may_shift(pass) && stores);
  layout->tile.skewed = is_long && has_skewed_window(layout);
}

Status layout_pass(const Pass *pass, const Device *device, Layout *layout) {
  const Program *program = &pass->program;
  place_inputs(pass, layout);
  memset(layout->output_directions, 0, sizeof layout->output_directions);
  for (int k = 0; pass->sink.kind == SINK_STORE && k < pass->sink.count; k++)
    layout->output_directions[k] = direction_of(&pass->outputs[k]);
  step_set_clear(&layout->held, program);
  step_set_clear(&layout->feed, program);
  step_set_clear(&layout->lift, program);
  memset(layout->finish.has, !pass_scans(pass), (size_t)program->count);
  layout->finishes_in_rows = true;
  layout->stores_in_rows = false;
  layout->keeps_heads = pass->scan.head != NO_VALUE || combiner_has(&pass->scan.combiner, STEP_CHECK);
  if (pass_scans(pass)) split_around_scan(pass, layout);
  TRY(choose_tile(pass, device, layout));
  align_tiles(pass, device, layout);
  return STATUS_OK;
}
