#include "cuda/key.h"

static void append(Key *key, const void *items, int count, size_t size) {
  int16_t prefix = (int16_t)count;
  memcpy(key->bytes + key->length, &prefix, sizeof prefix);
  memcpy(key->bytes + key->length + sizeof prefix, items, (size_t)count * size);
  key->length += sizeof prefix + (size_t)count * size;
}

#define APPEND(key, items, count) append(key, items, count, sizeof *(items))

static void append_combiner(Key *key, const Combiner *combiner) {
  APPEND(key, combiner->results, combiner->columns);
  APPEND(key, combiner->program.steps, combiner->columns ? combiner->program.count : 0);
}

void key_of_pass(const Pass *pass, const Layout *layout, Key *key) {
  const Scan *scan = &pass->scan;
  const Sink *sink = &pass->sink;
  int facts[] = {pass->parameter_count, pass->check_count > 0, scan->head,  pass_scans(pass) && scan->exclusive,
                 (int)sink->kind,       (int)sink->op,         sink->index, sink->guard,
                 count_words(pass)};
  key->length = 0;
  APPEND(key, facts, sizeof facts / sizeof *facts);
  APPEND(key, &layout->tile, 1);
  APPEND(key, layout->windows, layout->window_count);
  APPEND(key, layout->taps, pass->input_count);
  APPEND(key, layout->output_directions, sink->count);
  APPEND(key, pass->literals, pass->literal_count);
  APPEND(key, pass->program.steps, pass->program.count);
  APPEND(key, scan->inputs, scan->combiner.columns);
  APPEND(key, sink->values, sink->count);
  APPEND(key, sink->identities, sink->combiner.columns);
  append_combiner(key, &scan->combiner);
  append_combiner(key, &sink->combiner);
}
