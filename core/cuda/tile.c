// The size of a tile. Where the order of combining changes the bits, it may follow only from the length, the combined
// types and the shared memory; otherwise it follows from what the pass loads and stores.
#include "cuda/layout.h"

#include <assert.h>

#include "plan/loops.h"

enum {
  THREADS = 256,
  // A map keeps 64 bytes in flight for each thread, which fills the memory pipeline at half occupancy.
  MAP_ROWS = 4,
  REDUCING_ROWS = 8, // with no stores, loads alone must fill it
  // From this length a reduction's blocks are twice as large, which leaves fewer totals to merge.
  LONG_REDUCTION = 1 << 24,
  LONG_SCATTER = 1 << 22, // a shorter one gains more from wide loads
  // Bounds on a batch: its registers, and its unrolled code, which is what compile time follows.
  BATCH_WORDS = 32,
  BATCH_WEIGHT = 512,
  WALK_ROWS = 4,
  LOOP_COST = 12, // unrolling around a loop gains nothing
  // Stages leave room for few threads, too few to hide a gather or more work than this for each element.
  STAGED_WEIGHT = 64,
  STAGED_BLOCKS = 3,
  RESIDENT_THREADS = 1024, // of a pass without stages; the most that sm_75 holds
};

typedef struct {
  int threads, chunks, blocks, stages; // 16-byte chunks for each thread; blocks for each multiprocessor
} ScanShape;

// A short scan wants all its tiles resident at once. A long one wants stages (see kernels/pass/lookback.cuh): on an
// H100 three bring it from 95% of a copy's speed to 99%, two gain nothing, and more leave too few blocks.
static const ScanShape short_scan = {THREADS, 4, 4, 1}, long_scan = {128, 8, 4, 3};
// A recurrence with a factor for each element is bound by the time of its joins, and so wants fewer and longer tiles.
// For elements of 16 bytes, those take the room of the stages.
static const ScanShape narrow_recurrence = {256, 8, 2, 3}, wide_recurrence = {128, 32, 3, 1};
enum { LONG_SCAN_KIB = 96 }; // of records, for each multiprocessor

int field_words(const Tile *tile, int size) { return (tile->vector * size + 3) / 4; }

int column_words(const Combiner *combiner, int columns) {
  int bytes = 0, widest = 4;
  for (int k = 0; k < columns; k++) {
    int size = dtype_size(combiner->program.steps[k].type);
    bytes = (bytes + size - 1) / size * size + size;
    widest = larger(widest, size);
  }
  return (bytes + widest - 1) / widest * widest / 4;
}

int code_weight(const Program *program, const StepSet *steps) {
  int weight = 1;
  for (int k = 0; k < program->count; k++) {
    const Step *step = &program->steps[k];
    bool is_free = step->kind == STEP_PARAMETER || step->kind == STEP_LITERAL || step->kind == STEP_ARGUMENT;
    int cost = step->kind == STEP_APPLY ? operator_table[step->slot].cost : !is_free;
    if (step->kind == STEP_LOOP) cost = LOOP_COST;
    if (!steps || steps->has[k]) weight += cost * cost; // slow functions are long ones too
  }
  return weight;
}

int rows_at_once(const Tile *tile, int rows, int words, int weight) {
  while (rows > 1 && (rows * words > BATCH_WORDS || rows * tile->vector * weight > BATCH_WEIGHT)) rows /= 2;
  return rows;
}

// A long program gains nothing from wide loads, and would be compiled once for each of their elements.
static int vector_for(int widest, int least, int weight) {
  int vector = larger(least, 16 / widest);
  while (vector > least && vector * weight > BATCH_WEIGHT) vector /= 2;
  return vector;
}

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
    bool is_count = pass->sink.kind == SINK_TOTAL && pass->sink.table.cells[k] == CELL_COUNT;
    if (pass_has_results(pass) && !is_count) traffic.stored += value_size(pass, pass->sink.values[k]);
  }
  return traffic;
}

static void choose_for_map(const Pass *pass, const Traffic *traffic, Tile *tile) {
  bool reduces = pass->sink.kind == SINK_REDUCE, rounds = combiner_rounds(&pass->sink.combiner);
  int weight = code_weight(&pass->program, NULL), rows = reduces ? REDUCING_ROWS : MAP_ROWS;
  *tile = (Tile){.threads = reduces && pass->length >= LONG_REDUCTION ? 2 * THREADS : THREADS,
                 .vector = rounds ? 4 : vector_for(traffic->widest, 2, weight)};
  // Neighbouring lanes then write neighbouring slots wherever the indices run on, as they do along a view's rows.
  if (pass->sink.kind == SINK_SCATTER && pass->sink.op == OP_LAST && pass->length >= LONG_SCATTER) {
    rows *= tile->vector < 4 ? tile->vector : 4;
    tile->vector = 1;
  }
  int words = field_words(tile, larger(traffic->loaded + traffic->fetched, traffic->stored));
  tile->batch = rows_at_once(tile, rows, words, weight);
  tile->rows = rounds ? rows : tile->batch;
  tile->blocks = words > BATCH_WORDS || weight > BATCH_WEIGHT ? 1 : RESIDENT_THREADS / tile->threads;
  if (!pass_loops(pass)) return;
  // Uneven work: a warp waits for its slowest lane, and the grid for its slowest tile.
  tile->batch = 1;
  if (!rounds) tile->rows = tile->vector = 1;
}

// The last chunk is padding, and has room for the head flags of 16 short vectors.
static int staging_bytes(const Tile *tile, int chunks) {
  int flag_bytes = tile->rows * ((tile->vector + 7) / 8);
  return ((tile->rows * chunks + (flag_bytes + 15) / 16) | 1) * 16;
}

static size_t block_bytes(const Tile *tile, int chunks, int stages) {
  return (size_t)stages * (size_t)tile->threads * (size_t)staging_bytes(tile, chunks) + STATIC_SHARED_BYTES;
}

// For records of `chunks`, which must still fit if they turn out to be `most`.
static void choose_scan_shape(const Pass *pass, const Device *device, int chunks, int most, Tile *tile) {
  int64_t kib = pass->length / tile->vector * chunks / planned_processors(device, &pass->scan.combiner) / (1024 / 16);
  const ScanManner *manner = &pass->scan.manner;
  const ScanShape *shape = kib < LONG_SCAN_KIB ? &short_scan : &long_scan;
  if (shape == &long_scan && pass_scans(pass) && manner->affine && manner->exponents && !manner->scalars)
    shape = element_bytes(&pass->scan) == 16 ? &wide_recurrence : &narrow_recurrence;
  tile->threads = shape->threads;
  tile->blocks = shape->blocks;
  tile->stages = shape->stages;
  tile->rows = shape->chunks;
  // Handing edges on delays every tile, and copying them first costs one launch: 20% against 3 us on an H100.
  tile->hands_on_edges = shape == &short_scan;
  for (int taken = 1; taken < chunks && tile->rows > 1; taken *= 2) tile->rows /= 2;
  // Devices with less shared memory get fewer rows, then fewer threads.
  while (tile->threads > 32 && (block_bytes(tile, chunks, 1) * (size_t)tile->blocks > device->shared_per_processor ||
                                block_bytes(tile, most, 1) > device->shared_per_block)) {
    if (tile->rows > 2)
      tile->rows /= 2;
    else
      tile->threads /= 2;
  }
  while (tile->rows > 1 && block_bytes(tile, most, 1) > device->shared_per_block) tile->rows /= 2;
}

// Neither stages nor blocks change the order of combining, so they may follow from what is fused.
static void choose_stages(const Device *device, bool light, Tile *tile) {
  if (tile->stages == 1) return;
  size_t bytes = block_bytes(tile, tile->chunks, tile->stages);
  int room = bytes > device->shared_per_block ? 0 : (int)(device->shared_per_processor / bytes);
  if (!light || (room < STAGED_BLOCKS && room < tile->blocks)) {
    tile->stages = 1;
    tile->blocks = RESIDENT_THREADS / larger(tile->threads, 128);
  } else if (room < tile->blocks) {
    tile->blocks = room;
  }
}

// A compaction stores little, so its loads alone must keep memory busy. The few threads that stages leave have the
// registers for twice as many.
static int rows_in_batch(const Pass *pass, const Tile *tile, int bytes, int weight) {
  int words = field_words(tile, bytes);
  return rows_at_once(tile, tile->rows, pass_compacts(pass) && tile->stages > 1 ? (words + 1) / 2 : words, weight);
}

static void choose_for_scan(const Pass *pass, const Device *device, const Layout *layout, const Traffic *traffic,
                            Tile *tile) {
  const Program *program = &pass->program;
  const Scan *scan = &pass->scan;
  bool rounds = combiner_rounds(&pass->scan.combiner), in_rows = layout->finishes_in_rows;
  int finish_weight = code_weight(program, &layout->finish),
      state_bytes = 4 * column_words(&scan->combiner, scan->combiner.columns);
  int row_weight = larger(code_weight(program, &layout->feed), in_rows ? finish_weight : 0);
  // With an element's constant exponents, most of a combiner falls away.
  int combining_weight =
      scan->manner.exponents ? 3 * scan->combiner.columns : code_weight(&scan->combiner.program, NULL);
  int walk_weight = 2 * (code_weight(program, &layout->lift) + combining_weight) + (in_rows ? 0 : finish_weight);
  *tile = (Tile){.vector = rounds || in_rows || pass_compacts(pass)
                               ? 4
                               : vector_for(traffic->widest, 4, larger(row_weight, walk_weight))};
  int in_staging = layout->stores_in_rows ? 0 : traffic->stored;
  int record = larger(larger(traffic->held, in_staging), in_rows ? state_bytes : 1);
  tile->chunks = (tile->vector * record + 15) / 16;
  // Whatever is fused with a scan of floats, its record is at most twice its elements, or its state.
  int planned = rounds ? tile->vector * element_bytes(scan) / 16 : tile->chunks;
  choose_scan_shape(pass, device, planned, rounds ? larger(2 * planned, state_bytes / 4) : planned, tile);
  tile->staging_bytes = staging_bytes(tile, tile->chunks);
  // A walk that may have to start over keeps its rows in registers.
  int kept_words = scan->manner.exponents ? field_words(tile, element_bytes(scan)) : 0;
  tile->walk = rows_at_once(tile, tile->rows < WALK_ROWS ? tile->rows : WALK_ROWS, kept_words, walk_weight);
  int weight = walk_weight + code_weight(program, &layout->feed) + (in_rows ? finish_weight : 0);
  bool is_wide = element_bytes(scan) > 16 || scan->manner.scalars > 1;
  choose_stages(device, weight <= STAGED_WEIGHT && !traffic->fetched && !is_wide && !scan->manner.serial, tile);
  tile->batch =
      rows_in_batch(pass, tile, larger(traffic->loaded + traffic->fetched, traffic->stored - in_staging), row_weight);
  // A wide state needs the registers more than the company.
  if (is_wide) tile->blocks = 1;
}

static void choose_for_sliding(const Pass *pass, const Device *device, const Traffic *traffic, Layout *layout) {
  int weight = larger(code_weight(&pass->program, &layout->feed), code_weight(&pass->program, &layout->finish));
  choose_sliding_tile(&pass->scan, device, traffic->widest, layout);
  layout->tile.batch =
      rows_in_batch(pass, &layout->tile, larger(traffic->loaded + traffic->fetched, traffic->stored), weight);
}

// A tile's results wait in shared memory for their place, as a scan's do for their prefix.
static void choose_for_compaction(const Pass *pass, const Device *device, const Traffic *traffic, Tile *tile) {
  *tile = (Tile){.vector = 4, .chunks = (traffic->stored + 3) / 4};
  choose_scan_shape(pass, device, tile->chunks, tile->chunks, tile);
  tile->staging_bytes = tile->rows * field_words(tile, traffic->stored) * 4;
  int weight = code_weight(&pass->program, NULL);
  choose_stages(device, weight <= STAGED_WEIGHT && !traffic->fetched, tile);
  tile->batch = rows_in_batch(pass, tile, larger(traffic->loaded + traffic->fetched, traffic->stored), weight);
}

// One block with all the shared memory holds the most slots. But that takes the room of L1, so few slots get less.
// Where they do not fit, small blocks hide each other's barriers and waits for L2.
static void choose_for_totals(const Pass *pass, const Device *device, const Traffic *traffic, Tile *tile) {
  enum { SMALL_TABLE_BYTES = 15 << 10, CACHE_ENTRIES = 512, TAG_BYTES = 4, WIDE_WEIGHT = 28 };
  const Sink *sink = &pass->sink;
  int bytes = 0, weight = code_weight(&pass->program, NULL);
  for (int k = 0; k < sink->count; k++) {
    bytes += cell_bytes(sink->table.cells[k], pass->outputs[k].type);
    weight += sink->table.cells[k] == CELL_WIDE ? WIDE_WEIGHT : 1;
  }
  assert(bytes > 0);
  int64_t slots = sink->table.windowed ? INT64_C(1) << sink->table.window_bits : pass_slots(pass);
  int room = (int)table_room(device, bytes), few = SMALL_TABLE_BYTES / 2 / bytes * 2;
  *tile = (Tile){.threads = RESIDENT_THREADS, .vector = 4, .entries = slots <= few && few < room ? few : room};
  if (slots > room) {
    bytes += TAG_BYTES;
    *tile = (Tile){.threads = THREADS, .vector = 4, .entries = CACHE_ENTRIES, .caches = true};
    while (tile->entries > table_room(device, bytes)) tile->entries /= 2;
  }
  tile->blocks = RESIDENT_THREADS / tile->threads;
  tile->table_bytes = tile->entries * bytes;
  int words = field_words(tile, larger(traffic->loaded + traffic->fetched, traffic->stored + 4));
  tile->rows = tile->batch = rows_at_once(tile, tile->caches ? 2 : MAP_ROWS, words, weight);
}

// The longer the tile, the longer the runs that it writes. Its rows and their ranks must fit the registers.
static void choose_for_deal(const Pass *pass, const Device *device, const Traffic *traffic, Tile *tile) {
  enum { DEAL_WORDS = 48 };
  *tile = (Tile){.threads = MAX_WINDOWS, .vector = 4, .rows = MAP_ROWS};
  int words = field_words(tile, larger(traffic->loaded + traffic->fetched, traffic->stored + 4) + 4);
  int weight = tile->vector * code_weight(&pass->program, NULL);
  while (tile->rows > 1 && (tile->rows * words > DEAL_WORDS || tile->rows * weight > BATCH_WEIGHT ||
                            2 * deal_bytes(tile->rows * DEALT_ROWS, traffic->stored) > device->shared_per_block))
    tile->rows--;
  tile->batch = tile->rows;
  tile->blocks = words > DEAL_WORDS ? 1 : 2;
  tile->table_bytes = (int)deal_bytes(tile->rows * DEALT_ROWS, traffic->stored);
}

Status choose_tile(const Pass *pass, const Device *device, Layout *layout) {
  Traffic traffic = measure_traffic(pass, layout);
  Tile *tile = &layout->tile;
  if (scan_slides(&pass->scan))
    choose_for_sliding(pass, device, &traffic, layout);
  else if (scan_walks(&pass->scan))
    choose_walking_tile(pass, device, &traffic, layout);
  else if (pass_scans(pass))
    choose_for_scan(pass, device, layout, &traffic, tile);
  else if (pass_compacts(pass))
    choose_for_compaction(pass, device, &traffic, tile);
  else if (pass->sink.kind == SINK_TOTAL)
    choose_for_totals(pass, device, &traffic, tile);
  else if (pass->sink.kind == SINK_DEAL)
    choose_for_deal(pass, device, &traffic, tile);
  else
    choose_for_map(pass, &traffic, tile);
  // Tickets have 32 bits.
  int64_t halo = tile->slides ? -layout->origin : 0;
  if (pass_looks_back(pass) && (pass->length - 1) / (tile_length(tile) - halo) >= INT32_MAX)
    return FAIL(STATUS_INVALID, "the array is too long for %s", device->name);
  return STATUS_OK;
}
