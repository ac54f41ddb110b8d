#include "cpu/reduce.h"

#include <string.h>

void reduction_prepare(Reduction *reduction, const Pass *pass, int64_t chunks, int workers, PlacedStep **room) {
  const Merger *merger = &reduction->merger;
  merger_prepare(&reduction->merger, pass, &pass->sink.combiner, room);
  bool has_floats = false;
  for (int k = 0; k < merger->columns; k++) {
    reduction->identity[k] = pass->parameters[pass->sink.identities[k]];
    has_floats |= dtype_is_float(merger_type(merger, k));
  }
  // After a scan, the contract rules out reductions whose order matters.
  reduction->per_chunk = has_floats && pass->scan.combiner.columns == 0;
  reduction->partial_count = reduction->per_chunk ? chunks : workers;
}

void reduction_lay_out(Reduction *reduction, Arena *arena) {
  reduction->partials = states_take(&reduction->merger, reduction->partial_count, arena);
}

void reduction_start(Reduction *reduction) {
  states_fill(&reduction->merger, reduction->partials, states_of_bits(reduction->identity), reduction->partial_count);
}

void reducer_lay_out(Reducer *reducer, Reduction *reduction, int64_t width, Arena *arena) {
  reducer->reduction = reduction;
  reducer->width = width;
  merger_lay_out(&reduction->merger, &reducer->frame, width, arena);
  reducer->lanes = states_take(&reduction->merger, width, arena);
  reducer->spare = states_take(&reduction->merger, width, arena);
}

void reducer_clear(Reducer *reducer) {
  Reduction *reduction = reducer->reduction;
  states_fill(&reduction->merger, reducer->lanes, states_of_bits(reduction->identity), reducer->width);
}

void reducer_add(Reducer *reducer, const Frame *frame, const Value *values, int64_t first, int64_t n) {
  const Merger *merger = &reducer->reduction->merger;
  States before = states_from(merger, reducer->lanes, first % reducer->width), after = before;
  if (n == reducer->width) {
    after = reducer->lanes = reducer->spare;
    reducer->spare = before;
  }
  merge(merger, &reducer->frame, after, before, states_of_values(merger, frame, values), n);
}

static void fold(Reducer *reducer, States states, int64_t n, States out) {
  const Merger *merger = &reducer->reduction->merger;
  for (; n > 1; n -= n / 2)
    merge(merger, &reducer->frame, states, states, states_from(merger, states, n - n / 2), n / 2);
  states_copy(merger, out, states, 1);
}

void reducer_flush(Reducer *reducer, int64_t partial) {
  Reduction *reduction = reducer->reduction;
  fold(reducer, reducer->lanes, reducer->width, states_from(&reduction->merger, reduction->partials, partial));
}

void reducer_finish(Reducer *reducer, Bits reduced[MAX_COLUMNS]) {
  memset(reduced, 0, MAX_COLUMNS * sizeof *reduced);
  fold(reducer, reducer->reduction->partials, reducer->reduction->partial_count, states_of_bits(reduced));
}
