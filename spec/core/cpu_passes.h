// Building passes by hand and running them on the CPU back end.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "cpu/backend.h"
#include "cpu/collective.h"
#include "memory/pool.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
#define AROUND(n) (n) - 1, (n), (n) + 1

// LONG is enough to occupy all the threads.
enum { THREADS = 5, LONG = 20 * CHUNK_LENGTH + 7, MAX_BUFFERS = 64 };
static const int64_t boundary_lengths[] = {1,
                                           2,
                                           3,
                                           33,
                                           AROUND(MERGE_BATCH),
                                           AROUND(BLOCK_LENGTH),
                                           AROUND(ORDERED_BLOCK_LENGTH),
                                           AROUND(CHUNK_LENGTH),
                                           CHUNK_LENGTH + 31,
                                           LONG};
#define FOR_EACH_LENGTH(n) \
  for (int64_t at_ = 0, n; at_ < COUNT_OF(boundary_lengths) && (n = boundary_lengths[at_]); at_++)

static Device *cpu;
static Stream *stream;
static Pass pass;
static Buffer *buffers[MAX_BUFFERS];
static int buffer_count;

static inline int open_cpu(void **state) {
  (void)state;
  return device_find("cpu", &cpu) || stream_of_thread(cpu, &stream);
}

static inline int release_buffers(void **state) {
  (void)state;
  while (buffer_count > 0) buffer_release(buffers[--buffer_count]);
  // Aborts, since cmocka does not count a group's failed teardown.
  if (stream_sync(stream) || pool_stats(pool_of(cpu)).live_blocks) {
    print_error("a test left a live block\n");
    abort();
  }
  return 0;
}

// SplitMix64, for the main thread alone.
__attribute__((no_sanitize("thread"))) static inline uint64_t random_bits(void) {
  static uint64_t seed;
  uint64_t z = seed += 0x9E3779B97F4A7C15;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
  z = (z ^ z >> 27) * 0x94D049BB133111EB;
  return z ^ z >> 31;
}

static inline void *data_of(Region region) { return region_address(&region, 0); }

// Typed accesses, since a memcpy for each element costs dearly under the sanitizers.
__attribute__((always_inline)) static inline Bits element(Region region, int64_t i) {
  const void *at = region_address(&region, i);
  switch (dtype_size(region.type)) {
  case 1: return *(const uint8_t *)at;
  case 2: return *(const uint16_t *)at;
  case 4: return *(const uint32_t *)at;
  default: return *(const uint64_t *)at;
  }
}

__attribute__((always_inline)) static inline void set_element(Region region, int64_t i, Bits bits) {
  void *at = region_address(&region, i);
  switch (dtype_size(region.type)) {
  case 1: *(uint8_t *)at = (uint8_t)bits; break;
  case 2: *(uint16_t *)at = (uint16_t)bits; break;
  case 4: *(uint32_t *)at = (uint32_t)bits; break;
  default: *(uint64_t *)at = bits;
  }
}

// Random bits, kept until the next new_pass.
static inline Region new_array(Dtype type, int64_t n) {
  assert_true(buffer_count < MAX_BUFFERS);
  assert_int_equal(buffer_create(stream, n * dtype_size(type), &buffers[buffer_count]), STATUS_OK);
  Region region = {buffers[buffer_count++], type, 0, 1, 0, n};
  uint64_t *words = data_of(region), mask = type == DTYPE_BOOL ? 0x0101010101010101 : UINT64_MAX;
  int64_t word_count = n * dtype_size(type) / 8;
  for (int64_t i = 0; i < word_count; i++) words[i] = random_bits() & mask;
  for (int64_t i = word_count * 8 / dtype_size(type); i < n; i++) set_element(region, i, random_bits() & mask);
  return region;
}

static inline Region copy_of(Region whole) {
  Region copy = new_array(whole.type, whole.end);
  memcpy(data_of(copy), data_of(whole), whole.end * dtype_size(whole.type));
  return copy;
}

// True about once in `period` elements.
static inline Region new_flags(int64_t n, uint64_t period) {
  Region flags = new_array(DTYPE_BOOL, n);
  uint8_t *bytes = data_of(flags);
  for (int64_t i = 0; i < n; i++) bytes[i] = random_bits() % period == 0;
  return flags;
}

static inline void assert_same(Region a, Region b) {
  assert_int_equal(a.end, b.end);
  bool comparable = a.type == b.type && a.stride == 1 && b.stride == 1;
  if (comparable && memcmp(data_of(a), data_of(b), a.end * dtype_size(a.type)) == 0) return;
  for (int64_t i = 0; i < a.end; i++)
    if (element(a, i) != element(b, i))
      fail_msg("%s element %ld of %ld differs", dtype_name(a.type), (long)i, (long)a.end);
}

static inline void new_pass(int64_t length) {
  release_buffers(NULL);
  pass = (Pass){.length = length, .scan.head = NO_VALUE, .sink = {.index = NO_VALUE, .guard = NO_VALUE}};
}

static inline Value add_step(Program *program, StepKind kind, Dtype type, int slot, Value a, Value b, Value c) {
  if (kind == STEP_CHECK && slot >= pass.check_count) pass.check_count = slot + 1;
  program->steps[program->count] = (Step){kind, type, (int16_t)slot, a, b, c};
  return (Value)program->count++;
}

static inline Value leaf(Program *program, StepKind kind, Dtype type, int slot) {
  return add_step(program, kind, type, slot, NO_VALUE, NO_VALUE, NO_VALUE);
}

static inline Value apply_in(Program *program, Operator op, Value a, Value b) {
  return add_step(program, STEP_APPLY, operator_result_type(op, program->steps[a].type), op, a, b, NO_VALUE);
}

static inline Value select_in(Program *program, Value condition, Value yes, Value no) {
  return add_step(program, STEP_SELECT, program->steps[yes].type, 0, condition, yes, no);
}

static inline int add_parameter(Bits bits) {
  pass.parameters[pass.parameter_count] = bits;
  return pass.parameter_count++;
}

static inline int add_input(Region region) {
  pass.inputs[pass.input_count] = region;
  return pass.input_count++;
}

static inline Value load(Region region) { return leaf(&pass.program, STEP_LOAD, region.type, add_input(region)); }
static inline Value position(void) { return leaf(&pass.program, STEP_POSITION, DTYPE_I64, 0); }
static inline Value apply(Operator op, Value a, Value b) { return apply_in(&pass.program, op, a, b); }
static inline Value constant(Dtype type, Bits bits) {
  return leaf(&pass.program, STEP_PARAMETER, type, add_parameter(bits));
}

static inline Value literal_in(Program *program, Dtype type, Bits bits) {
  pass.literals[pass.literal_count] = bits;
  return leaf(program, STEP_LITERAL, type, pass.literal_count++);
}

static inline Value scanned(int column) {
  return leaf(&pass.program, STEP_SCANNED, pass.scan.combiner.program.steps[column].type, column);
}

static inline void declare_columns(Combiner *combiner, int columns, const Dtype *types) {
  combiner->columns = columns;
  for (int i = 0; i < 2 * columns; i++) leaf(&combiner->program, STEP_ARGUMENT, types[i % columns], i);
}

static inline void name_combiner(Combiner *combiner, Operator op, Dtype type) {
  declare_columns(combiner, 1, &type);
  combiner->results[0] = apply_in(&combiner->program, op, 0, 1);
}

static inline Value scan_named(Operator op, Value input) {
  name_combiner(&pass.scan.combiner, op, pass.program.steps[input].type);
  pass.scan.inputs[0] = input;
  return scanned(0);
}

static inline void store(Value value, Region output) {
  pass.sink.kind = SINK_STORE;
  pass.outputs[pass.sink.count] = output;
  pass.sink.values[pass.sink.count++] = value;
}

static inline Region store_new(Value value) {
  Region output = new_array(pass.program.steps[value].type, pass.length);
  store(value, output);
  return output;
}

static inline Outcome run_on(int threads) {
  Outcome outcome = {.fault_key = NO_FAULT};
  cpu->processors = threads;
  assert_int_equal(cpu_backend.launch(stream, &pass, &outcome, TIER_AUTO), STATUS_OK);
  assert_int_equal(stream_sync(stream), STATUS_OK);
  return outcome;
}

static inline Outcome run(void) { return run_on(THREADS); }
