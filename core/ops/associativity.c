// Trying a script's function on the host: is f(f(x, y), z) the same as f(x, f(y, z))? The rows are fixed small positive
// whole numbers, with which sums and products are exact and few functions leave their domain. One with a floor
// that only negative numbers reach, as in max(0, a + b), is meant for those too, and must pass on them as well.
#include <stdatomic.h>
#include <string.h>

#include "cpu/loops.h"
#include "ops/fold.h"

enum { TRIPLES = 64, GREATEST = 12 };
// Far more than rounding in f32 comes to, and how many triples rounding may yet push over a step in the function.
static const double tolerance = 1e-4, half_tolerance = 1e-2;
enum { EXCUSED = 3 };
enum { MAX_REPEATED = 1 << 17 }; // instructions, in each of the four runs

// A value for each triple, packed as its type is.
typedef Bits Lanes[TRIPLES];

// The last two differ only in sign. They go from 0 to over 10^5, and are even, since -1 or -999 may stand for "none".
typedef enum { SMALL, UNSIGNED, SIGNED } Numbers;

typedef struct {
  const Callee *callee;
  const FunctionCode *code;
  uint8_t dropped[TRIPLES]; // the function faults, goes on for long, or reads an array, which is on the device
  bool has_floor, has_clamped[MAX_INSTRUCTIONS];
  int clamps; // how many have
  Lanes x[MAX_RESULTS], y[MAX_RESULTS], z[MAX_RESULTS], left[MAX_RESULTS], right[MAX_RESULTS];
  Lanes values[]; // of each instruction
} Trial;

static void run_instruction(Trial *t, int at, Lanes *earlier, Lanes *later) {
  const VectorLoops *loops = vector_loops();
  const Instruction *all = t->code->instructions, *in = &all[at];
  const uint8_t *a = in->a == NO_INSTRUCTION ? NULL : (uint8_t *)t->values[in->a];
  const uint8_t *b = in->b == NO_INSTRUCTION ? NULL : (uint8_t *)t->values[in->b];
  Bits *out = t->values[at];
  int size = dtype_size(in->type), columns = t->code->result_count;
  switch (in->code) {
  case CODE_ARGUMENT: memcpy(out, at < columns ? earlier[at] : later[at - columns], sizeof(Lanes)); break;
  case CODE_CAPTURE: fill_elements(out, &t->callee->captures[in->slot]->constant, TRIPLES, size); break;
  case CODE_LITERAL: fill_elements(out, &in->literal, TRIPLES, size); break;
  case CODE_APPLY: loops->apply[in->slot][all[in->a].type](out, a, b, TRIPLES); break;
  case CODE_CAST: loops->cast[all[in->a].type](out, in->type, a, TRIPLES); break;
  case CODE_SELECT: loops->select[size](out, a, b, t->values[in->c], TRIPLES); break;
  case CODE_CARRIED:
  case CODE_NEXT:
  case CODE_FINAL: memcpy(out, t->values[in->a], sizeof(Lanes)); break;
  case CODE_LOOP:
  case CODE_REPEAT: break;
  default:
    for (int i = 0; i < TRIPLES; i++) t->dropped[i] |= in->code == CODE_CHECK ? a && a[i] : !b || b[i];
  }
}

// Whether any triple goes round again. The others keep their carried values, and so repeat their last round.
static bool repeats(Trial *t, const Instruction *repeat, bool gives_up) {
  const uint8_t *goes_on = (uint8_t *)t->values[repeat->a];
  uint8_t moves[TRIPLES];
  for (int i = 0; i < TRIPLES; i++) {
    t->dropped[i] |= gives_up && goes_on[i];
    moves[i] = goes_on[i] && !t->dropped[i];
  }
  for (const Instruction *next = repeat - 1; next->code == CODE_NEXT; next--) {
    Lanes moved;
    vector_loops()->select[dtype_size(next->type)](moved, moves, t->values[next - t->code->instructions],
                                                   t->values[next->b], TRIPLES);
    memcpy(t->values[next->b], moved, (size_t)TRIPLES * dtype_size(next->type));
  }
  return memchr(moves, 1, TRIPLES);
}

// The same for every triple, and 0 or less.
static bool is_floor(Dtype type, const Lanes values) {
  size_t size = (size_t)dtype_size(type);
  Bits first = 0;
  memcpy(&first, values, size);
  return scalar_real(scalar_from_bits(type, first)) <= 0 &&
         !memcmp(values, (char *)values + size, (TRIPLES - 1) * size);
}

// Notes whether the instruction chooses between a floor and a value, and whether it has put the floor in place of that.
static void note_floor(Trial *t, int at) {
  const Instruction *in = &t->code->instructions[at];
  if (t->has_clamped[at] || (in->code != CODE_SELECT && (in->code != CODE_APPLY || in->slot != OP_MAX))) return;
  const Bits *one = t->values[in->code == CODE_SELECT ? in->c : in->a], *other = t->values[in->b];
  const Bits *value = is_floor(in->type, one) ? other : is_floor(in->type, other) ? one : NULL;
  if (!value) return;
  t->has_floor = true;
  t->has_clamped[at] = memcmp(t->values[at], value, (size_t)TRIPLES * dtype_size(in->type)) != 0;
  t->clamps += t->has_clamped[at];
}

static void run_function(Trial *t, Lanes *earlier, Lanes *later, Lanes *results) {
  for (int at = 0, repeated = 0; at < t->code->count; at++) {
    const Instruction *in = &t->code->instructions[at];
    run_instruction(t, at, earlier, later);
    note_floor(t, at);
    if (in->code != CODE_REPEAT || !repeats(t, in, repeated > MAX_REPEATED)) continue;
    repeated += at - in->b;
    at = in->b;
  }
  for (int k = 0; k < t->code->result_count; k++) memcpy(results[k], t->values[t->code->results[k]], sizeof(Lanes));
}

static void draw(Lanes column, Dtype type, Numbers which, uint64_t *state) {
  int64_t numbers[TRIPLES];
  int scales = (int)lesser(16, 8 * dtype_size(type) - 5); // so that a sum of three fits
  bool has_sign = which == SIGNED && dtype_category(type) != CATEGORY_UNSIGNED;
  for (int i = 0; i < TRIPLES; i++) {
    *state = *state * UINT64_C(6364136223846793005) + 1;
    int64_t bits = (int64_t)(*state >> 33), bit = (int64_t)(*state >> 63), size = bits % 4 << (1 + i % scales);
    numbers[i] = type == DTYPE_BOOL ? bit : which == SMALL ? bits % GREATEST + 1 : has_sign && bit ? -size : size;
  }
  vector_loops()->cast[DTYPE_I64](column, type, numbers, TRIPLES);
}

// Floats that are not finite say nothing.
static bool differ(Dtype type, const Lanes left, const Lanes right, int triple) {
  Bits p = 0, q = 0;
  size_t size = (size_t)dtype_size(type);
  memcpy(&p, (const char *)left + (size_t)triple * size, size);
  memcpy(&q, (const char *)right + (size_t)triple * size, size);
  if (!dtype_is_float(type)) return p != q;
  double u = scalar_from_bits(type, p).real, v = scalar_from_bits(type, q).real;
  return fabs(u - v) > (dtype_is_half(type) ? half_tolerance : tolerance) * (1 + fabs(u) + fabs(v));
}

static bool passes(Trial *t, Numbers which) {
  const Instruction *all = t->code->instructions;
  int columns = t->code->result_count, misses = 0, excused = 0;
  uint64_t state = 1;
  memset(t->dropped, 0, sizeof t->dropped);
  for (int k = 0; k < columns; k++) {
    draw(t->x[k], all[k].type, which, &state);
    draw(t->y[k], all[k].type, which, &state);
    draw(t->z[k], all[k].type, which, &state);
  }
  run_function(t, t->x, t->y, t->left);
  run_function(t, t->left, t->z, t->left);
  run_function(t, t->y, t->z, t->right);
  run_function(t, t->x, t->right, t->right);
  for (int i = 0; i < TRIPLES; i++) {
    bool missed = false;
    for (int k = 0; k < columns; k++) missed = missed || differ(all[k].type, t->left[k], t->right[k], i);
    misses += missed && !t->dropped[i];
  }
  for (int at = 0; at < t->code->count; at++)
    if (dtype_is_float(all[at].type)) excused = EXCUSED;
  return misses <= excused;
}

static bool seems_associative(Trial *t) {
  if (!passes(t, SMALL)) return false;
  if (!t->has_floor) return true;
  if (!passes(t, UNSIGNED)) return true; // its domain is narrower still
  int clamps = t->clamps;
  return passes(t, SIGNED) || t->clamps == clamps;
}

// Never 0.
static uint64_t digest_captures(const Callee *callee) {
  uint64_t digest = 0;
  for (int k = 0; k < callee->closure->capture_count; k++) {
    if (callee->captures[k] && !callee->terms[k].expr) digest ^= callee->captures[k]->constant;
    digest = (digest ^ digest >> 32) * UINT64_C(0x9E3779B97F4A7C15);
  }
  return digest | 1;
}

void callee_expect_associative(const Callee *callee, Operation *o) {
  ScalarFunction *function = callee->closure->function;
  uint64_t digest = digest_captures(callee);
  if (atomic_load_explicit(&function->tried_with, memory_order_relaxed) == digest) return;
  size_t bytes = sizeof(Trial) + (size_t)function->code.count * sizeof(Lanes);
  Trial *t = operation_scratch(o, bytes);
  if (!t) return;
  memset(t, 0, bytes);
  t->callee = callee;
  t->code = &function->code;
  if (seems_associative(t))
    atomic_store_explicit(&function->tried_with, digest, memory_order_relaxed);
  else
    REFUSE(o, "the function is not associative: f(f(x, y), z) differs from f(x, f(y, z)). scan and reduce go from left "
              "to right with serial = true, gpu.recurrence computes a * y + b, and associative = true vouches for a "
              "function that is associative on your values");
}
