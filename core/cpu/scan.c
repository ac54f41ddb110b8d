#include "cpu/scan.h"

#include <string.h>

#include "cpu/loops.h"

static int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

void scan_chain_prepare(ScanChain *chain, const Pass *pass, PlacedStep **room) {
  const Scan *scan = &pass->scan;
  merger_prepare(&chain->merger, pass, &scan->combiner, room);
  memcpy(chain->inputs, scan->inputs, sizeof chain->inputs);
  memset(chain->carry, 0, sizeof chain->carry);
  chain->head = scan->head;
  chain->exclusive = scan->exclusive;
}

void scanner_lay_out(Scanner *scanner, ScanChain *chain, Lookahead *lookahead, int64_t width, Arena *arena) {
  const Merger *merger = &chain->merger;
  scanner->chain = chain;
  scanner->lookahead = lookahead;
  merger_lay_out(merger, &scanner->frame, width, arena);
  scanner->local = states_take(merger, width, arena);
  scanner->scanned = states_take(merger, width, arena);
  scanner->earlier = states_take(merger, lesser(width, MERGE_BATCH), arena);
  scanner->later = states_take(merger, lesser(width, MERGE_BATCH), arena);
  scanner->reach = arena_take(arena, width, sizeof *scanner->reach);
}

static void scan_by_loop(Scanner *scanner, ScanLoop *loop, const char *inputs, const uint8_t *heads) {
  int size = dtype_size(merger_type(&scanner->chain->merger, 0));
  char *local = memcpy(scanner->local.columns[0], inputs, size);
  for (int64_t i = 1; i < scanner->count; i += LOOKAHEAD_STEP) {
    lookahead_advance(scanner->lookahead);
    loop(local + i * size, inputs + i * size, heads ? heads + i : NULL, lesser(scanner->count - i, LOOKAHEAD_STEP));
  }
}

// Each of n positions, 2 gap apart from `first` on, takes in the state that lies `gap` before it.
static void merge_spaced(Scanner *scanner, int64_t first, int64_t n, int64_t gap) {
  const Merger *merger = &scanner->chain->merger;
  States later = states_from(merger, scanner->local, first), earlier = states_from(merger, later, -gap);
  for (int k = 0; k < merger->columns; k++) {
    int size = dtype_size(merger_type(merger, k));
    copy_elements(scanner->earlier.columns[k], 1, earlier.columns[k], 2 * gap, n, size);
    copy_elements(scanner->later.columns[k], 1, later.columns[k], 2 * gap, n, size);
  }
  merge(merger, &scanner->frame, scanner->scanned, scanner->earlier, scanner->later, n);
  for (int k = 0; k < merger->columns; k++)
    copy_elements(later.columns[k], 2 * gap, scanner->scanned.columns[k], 1, n, dtype_size(merger_type(merger, k)));
}

// The same, leaving out the positions whose segment does not reach back that far.
static void merge_within_segments(Scanner *scanner, int64_t first, int64_t n, int64_t gap) {
  int64_t index[MERGE_BATCH], listed = 0;
  for (int64_t i = first; i < first + n * 2 * gap; i += 2 * gap) {
    index[listed] = i;
    listed += scanner->reach[i] >= gap;
  }
  const Merger *merger = &scanner->chain->merger;
  for (int k = 0; k < merger->columns; k++) {
    int size = dtype_size(merger_type(merger, k));
    const char *column = scanner->local.columns[k];
    fetch_loops[size](scanner->earlier.columns[k], element_address(column, -gap, size), 1, index, NULL, listed);
    fetch_loops[size](scanner->later.columns[k], column, 1, index, NULL, listed);
  }
  merge(merger, &scanner->frame, scanner->scanned, scanner->earlier, scanner->later, listed);
  for (int k = 0; k < merger->columns; k++) {
    ScatterLoop *put = scatter_loops[OP_LAST][merger_type(merger, k)];
    put(scanner->local.columns[k], 1, index, NULL, scanner->scanned.columns[k], listed);
  }
}

static void merge_level(Scanner *scanner, int64_t first, int64_t gap, bool segmented) {
  for (; first < scanner->count; first += 2 * gap * MERGE_BATCH) {
    int64_t n = lesser((scanner->count - 1 - first) / (2 * gap) + 1, MERGE_BATCH);
    lookahead_advance(scanner->lookahead);
    (segmented ? merge_within_segments : merge_spaced)(scanner, first, n, gap);
  }
}

// Brent and Kung's tree takes two merges an element, but those of a level are independent, so any combiner vectorises.
static void scan_by_tree(Scanner *scanner, States inputs, const uint8_t *heads) {
  int64_t n = scanner->count, gap = 1;
  states_copy(&scanner->chain->merger, scanner->local, inputs, n);
  for (int32_t i = 0, start = 0; heads && i < n; i++) {
    if (heads[i]) start = i;
    scanner->reach[i] = i - start;
  }
  for (; 2 * gap <= n; gap *= 2) merge_level(scanner, 2 * gap - 1, gap, heads);
  for (gap /= 2; gap > 0; gap /= 2) merge_level(scanner, 3 * gap - 1, gap, heads);
}

static void trade_total_for_carry(void *data) {
  Scanner *scanner = data;
  ScanChain *chain = scanner->chain;
  memcpy(scanner->carry, chain->carry, sizeof scanner->carry);
  States total = states_from(&chain->merger, scanner->local, scanner->count - 1), next = states_of_bits(chain->carry);
  if (scanner->open < scanner->count)
    states_copy(&chain->merger, next, total, 1);
  else
    merge(&chain->merger, &scanner->frame, next, states_of_bits(scanner->carry), total, 1);
}

static void apply_carry(Scanner *scanner, States out) {
  const Merger *merger = &scanner->chain->merger;
  States carry = states_of_bits(scanner->carry);
  int64_t n = scanner->count;
  if (scanner->chain->exclusive) {
    states_copy(merger, out, carry, 1);
    out = states_from(merger, out, 1);
    n--;
  }
  int64_t open = lesser(scanner->open, n);
  states_fill(merger, scanner->earlier, carry, lesser(open, MERGE_BATCH));
  for (int64_t i = 0; i < open; i += MERGE_BATCH)
    merge(merger, &scanner->frame, states_from(merger, out, i), scanner->earlier,
          states_from(merger, scanner->local, i), lesser(open - i, MERGE_BATCH));
  states_copy(merger, states_from(merger, out, open), states_from(merger, scanner->local, open), n - open);
}

void scanner_run(Scanner *scanner, const Frame *frame, int64_t block_number, int64_t n, States out) {
  ScanChain *chain = scanner->chain;
  States inputs = states_of_values(&chain->merger, frame, chain->inputs);
  const uint8_t *heads = frame_optional(frame, chain->head);
  const uint8_t *first_head = heads ? memchr(heads, 1, n) : NULL;
  scanner->count = n;
  scanner->open = block_number == 0 ? 0 : first_head ? first_head - heads : n;
  if (!first_head) heads = NULL;

  ScanLoop *loop = scan_loops[chain->merger.named][merger_type(&chain->merger, 0)];
  if (loop)
    scan_by_loop(scanner, loop, inputs.columns[0], heads);
  else
    scan_by_tree(scanner, inputs, heads);
  turns_take(&chain->turns, block_number, trade_total_for_carry, scanner);
  apply_carry(scanner, out);
}
