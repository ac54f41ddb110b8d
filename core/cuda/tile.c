// The size of a tile. Where the order of combining changes the bits, it may follow only from the length, the combined
// types and the device; otherwise it follows from what the pass loads and stores.
#include <stdlib.h>

#include "cuda/layout.h"

enum {
  THREADS = 256,
  // A map keeps 64 bytes in flight for each thread, which fills the memory pipeline at half occupancy.
  MAP_ROWS = 4,
  MAP_BLOCKS = 4,
  // A long scan is fastest with three tiles of 64 KiB on each multiprocessor.
  SCAN_BLOCKS = 3,
  LONG_SCAN_CHUNKS = 16,
  // A short one needs more and smaller tiles to occupy the device.
  SHORT_SCAN_CHUNKS = 4,
  SHORT_SCAN_BLOCKS = 4,
  // What the driver and the kernel's own variables take of a block's shared memory.
  STATIC_SHARED_BYTES = 1536,
  // Bounds on a batch: its registers, and its unrolled code, which is what compile time follows.
  BATCH_WORDS = 32,
  BATCH_WEIGHT = 512,
};

static int larger(int a, int b) { return a > b ? a : b; }
static int tune(const char *name, int value) {
  const char *text = getenv(name);
  return text ? atoi(text) : value;
}

int field_words(const Tile *tile, int size) { return (tile->vector * size + 3) / 4; }

int column_words(const Combiner *combiner) {
  int bytes = 0, widest = 4;
  for (int k = 0; k < combiner->columns; k++) {
    int size = dtype_size(combiner->program.steps[k].type);
    bytes = (bytes + size - 1) / size * size + size;
    widest = larger(widest, size);
  }
  return (bytes + widest - 1) / widest * widest / 4;
}

static int stage_weight(const Pass *pass, const StepSet *stage) {
  int weight = 1;
  for (int k = 0; k < pass->program.count; k++) {
    const Step *step = &pass->program.steps[k];
    int cost = step->kind == STEP_APPLY ? operator_table[step->slot].cost : step->kind != STEP_PARAMETER;
    if (stage->has[k]) weight += cost * cost; // slow functions are long ones too
  }
  return weight;
}

// The most rows, up to `rows`, whose registers and code stay within bounds.
static int rows_at_once(const Tile *tile, int rows, int words, int weight) {
  while (rows > 1 &&
         (rows * words > tune("T_WORDS", BATCH_WORDS) || rows * tile->vector * weight > tune("T_WEIGHT", BATCH_WEIGHT)))
    rows /= 2;
  return rows;
}

typedef struct {
  int widest;                        // of the elements that move between memory and registers
  int loaded, stored, held, fetched; // bytes for each position
} Traffic;

static Traffic measure_traffic(const Pass *pass, const Layout *layout) {
  Traffic traffic = {.widest = 1};
  bool counted[MAX_INPUTS] = {0};
  for (int k = 0; k < pass->program.count; k++) {
    const Step *step = &pass->program.steps[k];
    int size = dtype_size(step->type);
    if (layout->held.has[k]) traffic.held += size;
    if (step->kind == STEP_FETCH) traffic.fetched += size;
    if (step->kind != STEP_LOAD && step->kind != STEP_FETCH && !layout->held.has[k]) continue;
    traffic.widest = larger(traffic.widest, size);
    if (step->kind != STEP_LOAD || counted[layout->taps[step->slot].window]) continue;
    counted[layout->taps[step->slot].window] = true;
    traffic.loaded += size;
  }
  for (int k = 0; pass->sink.kind != SINK_REDUCE && k < pass->sink.count; k++) {
    traffic.widest = larger(traffic.widest, value_size(pass, pass->sink.values[k]));
    if (pass->sink.kind == SINK_STORE) traffic.stored += value_size(pass, pass->sink.values[k]);
  }
  return traffic;
}

static void choose_for_map(const Pass *pass, const Layout *layout, const Traffic *traffic, Tile *tile) {
  bool rounds = combiner_rounds(&pass->sink.combiner);
  int rows = tune("T_MAP_ROWS", MAP_ROWS);
  *tile = (Tile){.threads = tune("T_MAP_THREADS", THREADS), .vector = rounds ? 4 : 16 / traffic->widest};
  int words = field_words(tile, larger(traffic->loaded + traffic->fetched, traffic->stored));
  tile->batch = rows_at_once(tile, rows, words, stage_weight(pass, &layout->finish));
  tile->rows = rounds ? rows : tile->batch;
  tile->blocks = words > BATCH_WORDS ? 1 : tune("T_MAP_BLOCKS", MAP_BLOCKS);
}

static int shelf_bytes(const Pass *pass, const Tile *tile, int chunks) {
  int flag_bytes = pass->scan.head == NO_VALUE ? 0 : tile->rows * ((tile->vector + 7) / 8);
  return ((tile->rows * chunks + (flag_bytes + 15) / 16) | 1) * 16;
}

static Status choose_for_scan(const Pass *pass, const Device *device, const Layout *layout, const Traffic *traffic,
                              Tile *tile) {
  bool rounds = combiner_rounds(&pass->scan.combiner);
  int state_bytes = 4 * column_words(&pass->scan.combiner);
  *tile = (Tile){.vector = rounds || layout->finishes_in_rows ? 4 : larger(4, 16 / traffic->widest)};
  int record = larger(larger(traffic->held, traffic->stored), layout->finishes_in_rows ? state_bytes : 1);
  tile->chunks = (tile->vector * record + 15) / 16;
  // A float scan's record is at most twice its state, whatever is fused with it.
  int planned = rounds ? tile->vector * state_bytes / 16 : tile->chunks, worst = rounds ? 2 * planned : planned;

  int64_t all_chunks = pass->length / tile->vector * planned;
  bool is_long =
      all_chunks >= (int64_t)device->processors * SCAN_BLOCKS * THREADS * LONG_SCAN_CHUNKS * tune("T_LONG", 1);
  tile->threads = is_long ? tune("T_THREADS", THREADS) : tune("T_SHORT_THREADS", THREADS);
  tile->blocks = is_long ? tune("T_BLOCKS", SCAN_BLOCKS) : tune("T_SHORT_BLOCKS", SHORT_SCAN_BLOCKS);
  tile->rows = is_long ? tune("T_CHUNKS", LONG_SCAN_CHUNKS) : tune("T_SHORT_CHUNKS", SHORT_SCAN_CHUNKS);
  for (int chunks = 1; chunks < planned && tile->rows > 1; chunks *= 2) tile->rows /= 2;
  // Devices with less shared memory get fewer rows, then fewer threads.
  size_t share = device->shared_per_processor / (size_t)tile->blocks;
  while (tile->threads > 32 &&
         ((size_t)tile->threads * (size_t)shelf_bytes(pass, tile, planned) + STATIC_SHARED_BYTES > share ||
          (size_t)tile->threads * (size_t)shelf_bytes(pass, tile, worst) + STATIC_SHARED_BYTES >
              device->shared_per_block)) {
    if (tile->rows > 2)
      tile->rows /= 2;
    else
      tile->threads /= 2;
  }
  tile->shelf_bytes = shelf_bytes(pass, tile, tile->chunks);
  if ((pass->length - 1) / tile_length(tile) >= INT32_MAX)
    return FAIL(STATUS_INVALID, "the scan is too long for this device");

  int finish_weight = stage_weight(pass, &layout->finish),
      words = field_words(tile, traffic->loaded + traffic->fetched);
  int row_weight = larger(stage_weight(pass, &layout->feed), layout->finishes_in_rows ? finish_weight : 0);
  tile->batch = rows_at_once(tile, tile->rows, words, row_weight);
  int walk_weight = stage_weight(pass, &layout->lift) + (layout->finishes_in_rows ? 0 : finish_weight);
  tile->walk = rows_at_once(tile, tile->rows < tune("T_WALK", 4) ? tile->rows : tune("T_WALK", 4), 0, 2 * walk_weight);
  return STATUS_OK;
}

Status choose_tile(const Pass *pass, const Device *device, Layout *layout) {
  Traffic traffic = measure_traffic(pass, layout);
  if (pass_scans(pass)) return choose_for_scan(pass, device, layout, &traffic, &layout->tile);
  choose_for_map(pass, layout, &traffic, &layout->tile);
  return STATUS_OK;
}
