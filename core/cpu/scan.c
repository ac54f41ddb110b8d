#include "cpu/scan.h"

#include <string.h>

#include "cpu/loops.h"

static int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

void scan_chain_prepare(ScanChain *chain, const Scan *scan) {
  merger_prepare(&chain->merger, &scan->combiner);
  memcpy(chain->inputs, scan->inputs, sizeof chain->inputs);
  memset(chain->carry, 0, sizeof chain->carry);
  chain->head = scan->head;
  chain->exclusive = scan->exclusive;
}

void scanner_lay_out(Scanner *scanner, ScanChain *chain, int64_t width, Arena *arena) {
  const Merger *merger = &chain->merger;
  scanner->chain = chain;
  merger_lay_out(merger, &scanner->frame, width, arena);
  scanner->local = states_take(merger, width, arena);
  scanner->scanned = states_take(merger, width, arena);
  scanner->earlier = states_take(merger, scanner->frame.width, arena);
  scanner->later = states_take(merger, scanner->frame.width, arena);
  scanner->reach = arena_take(arena, width, sizeof *scanner->reach);
}

// local[i] = combiner(local[i - gap], local[i]) for each listed i.
static void merge_listed(Scanner *scanner, const int64_t *index, int64_t n, int64_t gap) {
  const Merger *merger = &scanner->chain->merger;
  for (int k = 0; k < merger->columns; k++) {
    int size = dtype_size(merger_type(merger, k));
    const char *column = scanner->local.columns[k];
    fetch_loops[size](scanner->earlier.columns[k], element_address(column, -gap, size), 1, index, NULL, n);
    fetch_loops[size](scanner->later.columns[k], column, 1, index, NULL, n);
  }
  merge(merger, &scanner->frame, scanner->scanned, scanner->earlier, scanner->later, n);
  for (int k = 0; k < merger->columns; k++)
    scatter_loops[OP_LAST][merger_type(merger, k)](scanner->local.columns[k], 1, index, NULL,
                                                   scanner->scanned.columns[k], n);
}

// Positions first, first + 2 gap and so on take in the state that lies `gap` before them, if it is in their segment.
static void merge_level(Scanner *scanner, int64_t first, int64_t gap) {
  int64_t index[MERGE_BATCH];
  for (int64_t i = first; i < scanner->count;) {
    int64_t listed = 0;
    for (; i < scanner->count && listed < MERGE_BATCH; i += 2 * gap) {
      index[listed] = i;
      listed += scanner->reach[i] >= gap;
    }
    merge_listed(scanner, index, listed, gap);
  }
}

// Brent and Kung's tree takes two merges an element, but those of a level are independent, so any combiner vectorises.
static void scan_by_tree(Scanner *scanner, States inputs, const uint8_t *heads) {
  int64_t n = scanner->count, gap = 1;
  states_copy(&scanner->chain->merger, scanner->local, inputs, n);
  for (int32_t i = 0, start = 0; i < n; i++) {
    if (heads && heads[i]) start = i;
    scanner->reach[i] = i - start;
  }
  for (; 2 * gap <= n; gap *= 2) merge_level(scanner, 2 * gap - 1, gap);
  for (gap /= 2; gap > 0; gap /= 2) merge_level(scanner, 3 * gap - 1, gap);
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
    loop(scanner->local.columns[0], inputs.columns[0], heads, n);
  else
    scan_by_tree(scanner, inputs, heads);
  turns_take(&chain->turns, block_number, trade_total_for_carry, scanner);
  apply_carry(scanner, out);
}
