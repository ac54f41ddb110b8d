#include "cpu/collective.h"

#include <assert.h>
#include <string.h>

#include "cpu/formulas.h"

// ---- Combiners ----

static Dtype merger_type(const Merger *merger, int column) { return routine_type(&merger->routine, (Value)column); }
static size_t column_size(const Merger *merger, int column) { return dtype_size(merger_type(merger, column)); }

static Operator named_operator(const Combiner *combiner) {
  if (combiner->columns != 1 || combiner->program.count != 3 || combiner->results[0] != 2) return OP_NONE;
  const Step *step = &combiner->program.steps[2];
  return step->kind == STEP_APPLY && step->a == 0 && step->b == 1 ? (Operator)step->slot : OP_NONE;
}

// Nothing but a product takes floats apart in two columns.
static MultiplyLoop *multiply_loop(const Combiner *combiner) {
  for (int k = 0; combiner->columns == 2 && k < combiner->program.count; k++) {
    const Step *step = &combiner->program.steps[k];
    if (step->kind == STEP_APPLY && step->slot == OP_SIGNIFICAND) return vector_loops()->multiply[step->type];
  }
  return NULL;
}

static void merger_prepare(Merger *merger, const Pass *pass, const Combiner *combiner, PlacedStep **room) {
  merger->columns = combiner->columns;
  memcpy(merger->results, combiner->results, sizeof merger->results);
  merger->named = named_operator(combiner);
  merger->multiply = multiply_loop(combiner);
  Readers readers = {.results = combiner->results, .result_count = combiner->columns};
  routine_prepare(&merger->routine, pass, &combiner->program, readers, room);
}

// Registers for merging any number of pairs, in batches of at most `most`.
static void merger_lay_out(const Merger *merger, Registers *registers, int64_t most, Arena *arena) {
  int64_t batch = routine_width(&merger->routine, MERGE_BATCH);
  registers_lay_out(registers, &merger->routine, lesser(most, batch), arena);
}

static void merge_batch(const Merger *merger, Registers *registers, const States *out, const States *earlier,
                        const States *later, int64_t first, int64_t n) {
  // In place, results wait in registers until every argument has been read.
  bool in_place = out->columns[0] == earlier->columns[0] || out->columns[0] == later->columns[0];
  for (int i = 0; i < merger->routine.count; i++) {
    const PlacedStep *placed = &merger->routine.steps[i];
    if (placed->invariant) continue;
    size_t size = dtype_size(placed->step.type);
    bool is_result = placed->result >= 0;
    void *to = is_result && !in_place ? out->columns[placed->result] + first * size : register_of(registers, i);
    if (placed->step.kind == STEP_ARGUMENT) {
      const char *from =
          (i < merger->columns ? earlier->columns[i] : later->columns[i - merger->columns]) + first * size;
      registers->values[i] = is_result ? memcpy(to, from, n * size) : from;
    } else {
      registers_compute(registers, i, to, n);
    }
  }
  for (int k = 0; k < merger->columns; k++) {
    size_t size = column_size(merger, k);
    char *to = out->columns[k] + first * size;
    if (registers->values[merger->results[k]] != to) memcpy(to, registers->values[merger->results[k]], n * size);
  }
}

// out[i] = combiner(earlier[i], later[i]). `out` may be either of the others, but may not overlap them otherwise.
static void merge(const Merger *merger, Registers *registers, States out, States earlier, States later, int64_t n) {
  if (merger->multiply) {
    merger->multiply(out.columns, earlier.columns, later.columns, n);
    return;
  }
  for (int64_t first = 0; first < n; first += registers->width)
    merge_batch(merger, registers, &out, &earlier, &later, first, lesser(n - first, registers->width));
}

static States states_take(const Merger *merger, int64_t n, Arena *arena) {
  States states = {0};
  for (int k = 0; k < merger->columns; k++) states.columns[k] = arena_take(arena, n, column_size(merger, k));
  return states;
}

static States states_from(const Merger *merger, States states, int64_t first) {
  for (int k = 0; k < merger->columns; k++) states.columns[k] += first * (int64_t)column_size(merger, k);
  return states;
}

static States states_of_values(const Merger *merger, const Registers *registers, const Value *values) {
  States states = {0};
  for (int k = 0; k < merger->columns; k++) states.columns[k] = (char *)registers->values[values[k]];
  return states;
}

// A single state, a column in each element.
static States states_of_bits(Bits bits[MAX_COLUMNS]) {
  States states;
  for (int k = 0; k < MAX_COLUMNS; k++) states.columns[k] = (char *)&bits[k];
  return states;
}

static void states_copy(const Merger *merger, States to, States from, int64_t n) {
  for (int k = 0; k < merger->columns; k++) memcpy(to.columns[k], from.columns[k], n * column_size(merger, k));
}

// With n copies of the first state of `from`.
static void states_fill(const Merger *merger, States to, States from, int64_t n) {
  for (int k = 0; k < merger->columns; k++)
    fill_elements(to.columns[k], from.columns[k], n, (int)column_size(merger, k));
}

// ---- The tree of a scan ----

enum { MAX_LEVELS = 32 };

// Of a level, from the inputs at level 0. A state without a partner goes up alone.
static int64_t level_count(const Tree *tree, int level) { return ((tree->count - 1) >> level) + 1; }

// For blocks of at most `width` states. The caller has set the first three fields.
static void tree_lay_out(Tree *tree, int64_t width, Arena *arena) {
  int64_t half = (width + 1) / 2, batch = lesser(half, MERGE_BATCH);
  tree->lefts = states_take(tree->merger, width + MAX_LEVELS, arena);
  tree->rights = states_take(tree->merger, half, arena);
  tree->left_heads = arena_take(arena, width + MAX_LEVELS, 1);
  tree->right_heads = arena_take(arena, half, 1);
  for (int k = 0; k < 2; k++) {
    tree->levels[k] = states_take(tree->merger, half, arena);
    tree->spares[k] = states_take(tree->merger, batch, arena);
    tree->level_heads[k] = arena_take(arena, half, 1);
  }
}

static void pick(const Tree *tree, States out, const uint8_t *condition, States yes, States no, int64_t n) {
  for (int k = 0; k < tree->merger->columns; k++)
    vector_loops()->select[column_size(tree->merger, k)](out.columns[k], condition, yes.columns[k], no.columns[k], n);
}

// A batch in which a later state that holds a head stays as it is. The combiner must not see such a pair, so it gets
// a copy of a proper one instead.
static void merge_unless_head(Tree *tree, States out, States earlier, States later, const uint8_t *heads, int64_t n) {
  const Merger *merger = tree->merger;
  if (!heads || !memchr(heads, 1, n)) {
    merge(merger, tree->registers, out, earlier, later, n);
    return;
  }
  const uint8_t *proper = memchr(heads, 0, n);
  if (!proper) {
    states_copy(merger, out, later, n);
    return;
  }
  for (int k = 0; k < 2; k++) {
    States side = k == 0 ? earlier : later;
    states_fill(merger, out, states_from(merger, side, proper - heads), n);
    pick(tree, tree->spares[k], heads, out, side, n);
  }
  merge(merger, tree->registers, tree->spares[0], tree->spares[0], tree->spares[1], n);
  pick(tree, out, heads, later, tree->spares[0], n);
}

static void merge_level(Tree *tree, States out, States earlier, States later, const uint8_t *heads, int64_t n) {
  const Merger *merger = tree->merger;
  for (int64_t i = 0; i < n; i += MERGE_BATCH) {
    lookahead_advance(tree->lookahead);
    merge_unless_head(tree, states_from(merger, out, i), states_from(merger, earlier, i), states_from(merger, later, i),
                      heads ? heads + i : NULL, lesser(n - i, MERGE_BATCH));
  }
}

static void raise_heads(Tree *tree, uint8_t *out, uint8_t *left_heads, const uint8_t *heads, int64_t n) {
  vector_loops()->split[1](left_heads, tree->right_heads, heads, n);
  if (n % 2) tree->right_heads[n / 2] = false;
  vector_loops()->apply[OP_OR][DTYPE_BOOL](out, left_heads, tree->right_heads, (n + 1) / 2);
}

// Returns where the state after the block lies, counted from its last head. `heads` may be NULL.
static States tree_climb(Tree *tree, States inputs, const uint8_t *heads, int64_t n) {
  const Merger *merger = tree->merger;
  tree->count = n;
  tree->segmented = heads;
  int64_t kept = 0;
  for (int level = 0; n > 1; n = level_count(tree, ++level)) {
    States lefts = states_from(merger, tree->lefts, kept), above = tree->levels[level % 2];
    for (int k = 0; k < merger->columns; k++)
      vector_loops()->split[column_size(tree->merger, k)](lefts.columns[k], tree->rights.columns[k], inputs.columns[k],
                                                          n);
    if (heads) {
      raise_heads(tree, tree->level_heads[level % 2], tree->left_heads + kept, heads, n);
      heads = tree->level_heads[level % 2];
    }
    merge_level(tree, above, lefts, tree->rights, heads ? tree->right_heads : NULL, n / 2);
    if (n % 2) states_copy(merger, states_from(merger, above, n / 2), states_from(merger, lefts, n / 2), 1);
    inputs = above;
    kept += (n + 1) / 2;
  }
  return inputs;
}

// Writes the state before each position from `skipped` (0 or 1) on. A carry that meets a head is not used.
static void tree_descend(Tree *tree, States carry, int skipped, States out) {
  const Merger *merger = tree->merger;
  int top = 0;
  int64_t kept = 0;
  while (level_count(tree, top) > 1) kept += level_count(tree, ++top);
  if (top == 0) states_copy(merger, out, carry, 1 - skipped);
  // What is before a pair is before its left state, and with that one merged in, before its right.
  States before = carry;
  for (int level = top - 1; level >= 0; level--) {
    int64_t n = level_count(tree, level);
    kept -= (n + 1) / 2;
    merge_level(tree, tree->rights, before, states_from(merger, tree->lefts, kept),
                tree->segmented ? tree->left_heads + kept : NULL, n / 2);
    bool skips = level == 0 && skipped;
    States evens = skips ? tree->rights : before, odds = skips ? states_from(merger, before, 1) : tree->rights;
    before = level == 0 ? out : tree->levels[(level - 1) % 2];
    for (int k = 0; k < merger->columns; k++)
      vector_loops()->weave[column_size(tree->merger, k)](before.columns[k], evens.columns[k], odds.columns[k],
                                                          n - skips);
  }
}

// ---- Scans ----

void scan_chain_prepare(ScanChain *chain, const Pass *pass, PlacedStep **room) {
  const Scan *scan = &pass->scan;
  merger_prepare(&chain->merger, pass, &scan->combiner, room);
  chain->loop = scan_loops[chain->merger.named][merger_type(&chain->merger, 0)];
  int factor = scan_factor(scan);
  chain->factor_loop = factor < 0 ? NULL : factor_loops[factor][merger_type(&chain->merger, 0)];
  memcpy(chain->inputs, scan->inputs, sizeof chain->inputs);
  memset(chain->carry, 0, sizeof chain->carry);
  chain->head = scan->head;
  chain->manner = scan->manner;
}

static bool scans_by_loop(const ScanChain *chain) { return chain->loop || chain->factor_loop || chain->manner.serial; }

void scanner_lay_out(Scanner *scanner, ScanChain *chain, Lookahead *lookahead, int64_t width, Arena *arena) {
  const Merger *merger = &chain->merger;
  scanner->chain = chain;
  scanner->lookahead = lookahead;
  merger_lay_out(merger, &scanner->registers, width, arena);
  scanner->scanned = states_take(merger, width, arena);
  if (scans_by_loop(chain)) {
    scanner->local = states_take(merger, width, arena);
    scanner->carries = states_take(merger, lesser(width, MERGE_BATCH), arena);
  } else {
    scanner->tree = (Tree){.merger = merger, .registers = &scanner->registers, .lookahead = lookahead};
    tree_lay_out(&scanner->tree, width, arena);
    scanner->first_heads = arena_take(arena, width, 1);
  }
}

// From left to right, on from the local state at `first` up to `end`. `heads` may be NULL.
static void scan_stretch(Scanner *scanner, const uint8_t *heads, int64_t first, int64_t end, bool again) {
  const Merger *merger = &scanner->chain->merger;
  ScanLoop *loop = scanner->chain->loop;
  FactorLoop *factor_loop = scanner->chain->factor_loop;
  States out = states_from(merger, scanner->local, 1), in = states_from(merger, scanner->inputs, 1);
  int64_t size = (int64_t)column_size(merger, 0), step = loop || factor_loop ? LOOKAHEAD_STEP : 1;
  for (int64_t i = first; i < end - 1; i += step) {
    int64_t n = lesser(end - 1 - i, step);
    if (step > 1) lookahead_advance(scanner->lookahead);
    if (loop) {
      loop(out.columns[0] + i * size, in.columns[0] + i * size, heads ? heads + i + 1 : NULL, n);
    } else if (factor_loop) {
      States to = states_from(merger, out, i), from = states_from(merger, in, i);
      char *last = to.columns[0] + (n - 1) * size;
      Bits former = 0;
      if (again) memcpy(&former, last, size);
      factor_loop(to.columns, from.columns, heads ? heads + i + 1 : NULL, n);
      // The carry has died away, so the values that follow are right. A recurrence's factors are no result.
      if (again && memcmp(&former, last, size) == 0) return;
    } else if (heads && heads[i + 1]) {
      states_copy(merger, states_from(merger, out, i), states_from(merger, in, i), 1);
    } else {
      merge_batch(merger, &scanner->registers, &out, &scanner->local, &in, i, 1);
    }
  }
}

// Leaves out the elements before `first`.
static States scan_by_loop(Scanner *scanner, const uint8_t *heads, int64_t first) {
  const Merger *merger = &scanner->chain->merger;
  if (first < scanner->count)
    states_copy(merger, states_from(merger, scanner->local, first), states_from(merger, scanner->inputs, first), 1);
  scan_stretch(scanner, heads, first, scanner->count, false);
  return states_from(merger, scanner->local, scanner->count - 1);
}

// What lies before the first head, which then needs the carry no more.
static void scan_from_carry(Scanner *scanner) {
  merge(&scanner->chain->merger, &scanner->registers, scanner->local, states_of_bits(scanner->carry), scanner->inputs,
        1);
  scan_stretch(scanner, NULL, 0, scanner->open, true);
  scanner->open = 0;
}

static bool is_finite(const Merger *merger, States state) {
  const void *value = state.columns[0];
  return merger_type(merger, 0) == DTYPE_F32 ? isfinite(*(const float *)value) : isfinite(*(const double *)value);
}

static void trade_total_for_carry(void *data) {
  Scanner *scanner = data;
  ScanChain *chain = scanner->chain;
  memcpy(scanner->carry, chain->carry, sizeof scanner->carry);
  States next = states_of_bits(chain->carry);
  if (chain->manner.serial && scanner->open == scanner->count) scan_from_carry(scanner);
  if (scanner->open == scanner->count) {
    merge(&chain->merger, &scanner->registers, next, states_of_bits(scanner->carry), scanner->total, 1);
    // Only a loop can tell which infinity a recurrence reaches, or whether NaN.
    if (chain->factor_loop && chain->manner.affine && !is_finite(&chain->merger, next)) scan_from_carry(scanner);
  }
  if (scanner->open < scanner->count) states_copy(&chain->merger, next, scanner->total, 1);
  memcpy(scanner->next_carry, chain->carry, sizeof scanner->next_carry);
}

static void apply_carry(Scanner *scanner, States out) {
  const Merger *merger = &scanner->chain->merger;
  States carry = states_of_bits(scanner->carry);
  int64_t n = scanner->count;
  if (scanner->chain->manner.exclusive) {
    states_copy(merger, out, carry, 1);
    out = states_from(merger, out, 1);
    n--;
  }
  int64_t open = lesser(scanner->open, n);
  states_fill(merger, scanner->carries, carry, lesser(open, MERGE_BATCH));
  for (int64_t i = 0; i < open; i += MERGE_BATCH)
    merge(merger, &scanner->registers, states_from(merger, out, i), scanner->carries,
          states_from(merger, scanner->local, i), lesser(open - i, MERGE_BATCH));
  states_copy(merger, states_from(merger, out, open), states_from(merger, scanner->local, open), n - open);
}

static States climb(Scanner *scanner, const uint8_t *heads, bool first_block) {
  if (first_block) {
    heads =
        heads ? memcpy(scanner->first_heads, heads, scanner->count) : memset(scanner->first_heads, 0, scanner->count);
    scanner->first_heads[0] = true;
  }
  return tree_climb(&scanner->tree, scanner->inputs, heads, scanner->count);
}

// The state after a position is the one before the next.
static void descend(Scanner *scanner, States out) {
  const ScanChain *chain = scanner->chain;
  tree_descend(&scanner->tree, states_of_bits(scanner->carry), !chain->manner.exclusive, out);
  if (chain->manner.exclusive) return;
  states_copy(&chain->merger, states_from(&chain->merger, out, scanner->count - 1), states_of_bits(scanner->next_carry),
              1);
}

void scanner_run(Scanner *scanner, const Registers *registers, int64_t block_number, int64_t n, States out) {
  ScanChain *chain = scanner->chain;
  bool is_serial = chain->manner.serial, loops = scans_by_loop(chain);
  scanner->inputs = states_of_values(&chain->merger, registers, chain->inputs);
  const uint8_t *heads = registers_optional(registers, chain->head);
  const uint8_t *first_head = heads ? memchr(heads, 1, n) : NULL;
  scanner->count = n;
  scanner->open = block_number == 0 ? 0 : first_head ? first_head - heads : n;
  if (!first_head) heads = NULL;

  scanner->total =
      loops ? scan_by_loop(scanner, heads, is_serial ? scanner->open : 0) : climb(scanner, heads, block_number == 0);
  sequencer_run(&chain->sequencer, block_number, trade_total_for_carry, scanner);
  if (loops && (is_serial || chain->manner.affine) && scanner->open) scan_from_carry(scanner);
  (loops ? apply_carry : descend)(scanner, out);
}

// ---- Walks ----

static Walk walk_in_piece(const Lines *lines, int64_t line, int64_t piece) {
  const Walks *walks = &lines->walks;
  int64_t row = piece * walks->piece, first = (line * walks->width + row) * walks->inner;
  return (Walk){first, lesser(lesser(walks->piece, walks->width - row), lines->length - first),
                row > 0 && lines->fronts.columns[0]};
}

Walk walk_of(const Lines *lines, int64_t number) {
  int64_t piece = number / lines->walks.inner;
  Walk walk = walk_in_piece(lines, piece / lines->pieces, piece % lines->pieces);
  walk.first += number % lines->walks.inner;
  return walk;
}

void walker_lay_out(Walker *walker, const Lines *lines, Scanner *scanner, int64_t width, Arena *arena) {
  *walker = (Walker){
      .lines = lines, .chain = scanner->chain, .registers = &scanner->registers, .lookahead = scanner->lookahead};
  States *all[] = {&walker->running, &walker->spare, &walker->elements, &walker->fronts, &walker->results};
  for (size_t k = 0; k < sizeof all / sizeof *all; k++) *all[k] = states_take(&walker->chain->merger, width, arena);
  walker->numbers = arena_take(arena, width, sizeof(int32_t));
  walker->offsets = arena_take(arena, width, sizeof(int32_t));
}

static void show_states(Walker *walker, const States *fronts, int64_t n, States out) {
  const Merger *merger = &walker->chain->merger;
  if (fronts)
    merge(merger, walker->registers, out, *fronts, walker->running, n);
  else
    states_copy(merger, out, walker->running, n);
}

// Takes n walks past their element of that step. `fronts` may be NULL.
static void take_step(Walker *walker, int64_t step, States elements, const States *fronts, int64_t n, States out) {
  const Merger *merger = &walker->chain->merger;
  bool exclusive = walker->chain->manner.exclusive;
  if (exclusive && step == 0) states_copy(merger, out, fronts ? *fronts : elements, n);
  if (exclusive && step > 0) show_states(walker, fronts, n, out);
  States before = walker->running;
  walker->running = walker->spare;
  walker->spare = before;
  if (step == 0) states_copy(merger, walker->running, elements, n);
  if (step > 0) merge(merger, walker->registers, walker->running, before, elements, n);
  if (!exclusive && !walker->lines->walks.for_totals) show_states(walker, fronts, n, out);
}

// Unlike those of loops.h, these find all in the cache.
typedef void MoveLoop(void *out, const void *in, const int32_t *indices, int64_t n);

#define MOVES(size, T)                                                                                  \
  static void gather_##size(void *restrict out, const void *in, const int32_t *indices, int64_t n) {    \
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < n; i++)((T *)out)[i] = ((const T *)in)[indices[i]]; \
  }                                                                                                     \
  static void scatter_##size(void *restrict out, const void *in, const int32_t *indices, int64_t n) {   \
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < n; i++)((T *)out)[indices[i]] = ((const T *)in)[i]; \
  }
EACH_SIZE(MOVES)

enum { GATHER, SCATTER };
#define MOVES_ENTRY(size, T) [size] = {gather_##size, scatter_##size},
static MoveLoop *const move_loops[SIZE_LIMIT][2] = {EACH_SIZE(MOVES_ENTRY)};

static void states_move(const Merger *merger, int way, States to, States from, const int32_t *indices, int64_t n) {
  for (int k = 0; k < merger->columns; k++)
    move_loops[column_size(merger, k)][way](to.columns[k], from.columns[k], indices, n);
}

static bool are_alike(Walk a, Walk b) { return a.count == b.count && a.has_front == b.has_front; }

// Takes all of the block's walks that are like the model to their ends.
static void walk_alike(Walker *walker, Walk model, States inputs, States out) {
  const Lines *lines = walker->lines;
  const Merger *merger = &walker->chain->merger;
  int64_t inner = lines->walks.inner, n = 0;
  int64_t line = walker->first / inner / lines->pieces, piece = walker->first / inner % lines->pieces;
  for (int64_t number = walker->first; number < walker->end; number += inner) {
    Walk walk = walk_in_piece(lines, line, piece);
    for (int64_t column = 0; column < inner && are_alike(walk, model); column++, n++) {
      walker->numbers[n] = (int32_t)(number + column - (model.has_front ? inner : 0));
      walker->offsets[n] = (int32_t)(walk.first + column - walker->walk.first);
    }
    if (++piece < lines->pieces) continue;
    piece = 0;
    line++;
  }
  if (n == 0) return;
  if (model.has_front) states_move(merger, GATHER, walker->fronts, lines->fronts, walker->numbers, n);
  for (int64_t step = 0; step < model.count; step++) {
    for (int64_t k = 0; k < n; k += LOOKAHEAD_STEP) lookahead_advance(walker->lookahead);
    states_move(merger, GATHER, walker->elements, states_from(merger, inputs, step * inner), walker->offsets, n);
    take_step(walker, step, walker->elements, model.has_front ? &walker->fronts : NULL, n, walker->results);
    if (!lines->walks.for_totals)
      states_move(merger, SCATTER, states_from(merger, out, step * inner), walker->results, walker->offsets, n);
  }
  if (lines->walks.for_totals) states_move(merger, SCATTER, lines->totals, walker->running, walker->numbers, n);
}

// A walk is like the first, the second or the last of a line, or else is the block's last.
static void walk_block(Walker *walker, States inputs, States out) {
  const Lines *lines = walker->lines;
  Walk models[] = {walk_in_piece(lines, 0, 0), walk_in_piece(lines, 0, lines->pieces > 1),
                   walk_in_piece(lines, 0, lines->pieces - 1), walk_of(lines, walker->end - 1)};
  for (int k = 0; k < 4; k++) {
    bool is_new = true;
    for (int earlier = 0; earlier < k; earlier++) is_new = is_new && !are_alike(models[earlier], models[k]);
    if (is_new) walk_alike(walker, models[k], inputs, out);
  }
}

void walker_run(Walker *walker, const Registers *registers, States out) {
  const Lines *lines = walker->lines;
  const Merger *merger = &walker->chain->merger;
  States inputs = states_of_values(merger, registers, walker->chain->inputs), fronts;
  if (walker->step < 0) {
    walk_block(walker, inputs, out);
    return;
  }
  Walk walk = walker->walk;
  int64_t n = walker->end - walker->first;
  if (walk.has_front) fronts = states_from(merger, lines->fronts, walker->first - lines->walks.inner);
  take_step(walker, walker->step, inputs, walk.has_front ? &fronts : NULL, n, out);
  if (lines->walks.for_totals && walker->step == walk.count - 1)
    states_copy(merger, states_from(merger, lines->totals, walker->first), walker->running, n);
}

// ---- Reductions ----

void reduction_prepare(Reduction *reduction, const Pass *pass, int64_t chunks, int workers, PlacedStep **room) {
  const Merger *merger = &reduction->merger;
  merger_prepare(&reduction->merger, pass, &pass->sink.combiner, room);
  bool has_floats = false;
  for (int k = 0; k < merger->columns; k++) {
    reduction->identity[k] = pass->parameters[pass->sink.identities[k]];
    has_floats |= dtype_is_float(merger_type(merger, k));
  }
  // After a scan, the contract rules out reductions whose order matters.
  reduction->per_chunk = has_floats && !pass_scans(pass);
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
  merger_lay_out(&reduction->merger, &reducer->registers, width, arena);
  reducer->lanes = states_take(&reduction->merger, width, arena);
  reducer->spare = states_take(&reduction->merger, width, arena);
}

void reducer_clear(Reducer *reducer) {
  Reduction *reduction = reducer->reduction;
  states_fill(&reduction->merger, reducer->lanes, states_of_bits(reduction->identity), reducer->width);
}

void reducer_add(Reducer *reducer, const Registers *registers, const Value *values, int64_t first, int64_t n) {
  assert(first % reducer->width + n <= reducer->width);
  const Merger *merger = &reducer->reduction->merger;
  States before = states_from(merger, reducer->lanes, first % reducer->width), after = before;
  if (n == reducer->width) {
    after = reducer->lanes = reducer->spare;
    reducer->spare = before;
  }
  merge(merger, &reducer->registers, after, before, states_of_values(merger, registers, values), n);
}

static void fold(Reducer *reducer, States states, int64_t n, States out) {
  const Merger *merger = &reducer->reduction->merger;
  for (; n > 1; n -= n / 2)
    merge(merger, &reducer->registers, states, states, states_from(merger, states, n - n / 2), n / 2);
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

// ---- Compactions ----

// Where fewer than one element in this many is kept, searching for each is quicker than moving them all.
enum { SPARSE = 32 };

typedef void PackLoop(void *out, const void *in, const uint8_t *guard, int64_t n, int64_t kept);

// An element that is dropped is overwritten by the next, which spares a branch. Stopping at the last that is kept
// leaves the next block's place alone.
#define PACK(size, T)                                                                                          \
  static void pack_##size(void *restrict out, const void *in, const uint8_t *guard, int64_t n, int64_t kept) { \
    bool sparse = kept < n / SPARSE;                                                                           \
    for (int64_t i = 0, packed = 0; packed < kept; i++) {                                                      \
      if (sparse) i = (const uint8_t *)memchr(guard + i, 1, n - i) - guard;                                    \
      ((T *)out)[packed] = ((const T *)in)[i];                                                                 \
      packed += guard[i];                                                                                      \
    }                                                                                                          \
  }
EACH_SIZE(PACK)

#define PACK_ENTRY(size, T) [size] = pack_##size,
static PackLoop *const pack_loops[SIZE_LIMIT] = {EACH_SIZE(PACK_ENTRY)};

typedef struct {
  Compactor *compactor;
  int64_t kept, place;
} Claim;

static void trade_count_for_place(void *data) {
  Claim *claim = data;
  claim->place = claim->compactor->kept;
  claim->compactor->kept += claim->kept;
}

void compactor_add(Compactor *compactor, const Registers *registers, Block block, const Value *values,
                   const Span *outputs, int count) {
  const uint8_t *guard = registers->values[compactor->guard];
  uint32_t kept = 0;
  for (int64_t i = 0; i < block.count; i++) kept += guard[i];
  Claim claim = {compactor, kept, 0};
  sequencer_run(compactor->sequencer, block.chunk, trade_count_for_place, &claim);
  for (int k = 0; k < count; k++)
    pack_loops[outputs[k].size](span_address(&outputs[k], claim.place), registers->values[values[k]], guard,
                                block.count, kept);
}
