// How a pass is laid on the GPU: which loads share registers, what a scan holds, and the size of a tile.
// It is worked out at most launches, so it must be quick. With the pass's shape, it decides the kernel's source.
#pragma once

#include "base/integers.h"
#include "cuda/kernels/pass/arguments.h"
#include "plan/step_set.h"

// See kernels/pass/window.cuh.
typedef struct {
  int8_t size, direction;
  int8_t before, after;
  bool overwritten; // by the pass itself
} Window;

// Where an input is found. One that is gathered from has a window to itself, which is never loaded.
typedef struct {
  int8_t window, lag;
} Tap;

// See kernels/pass/pass.cuh and kernels/pass/scan.cuh.
typedef struct {
  int threads, blocks; // the latter for each multiprocessor
  int vector, rows, batch;
  int walk; // rows of a thread's scan that are unrolled
  // All 0 unless the pass looks back.
  int chunks, staging_bytes;
  int stages; // tiles that a block holds at once
  int hands_on_edges;
  int slides;  // see kernels/pass/sliding.cuh
  int shifted; // tiles may start before position 0
  int skewed;  // a window's vectors are not aligned, and are loaded by words
  // Of totals; see kernels/pass/table.cuh.
  int entries, caches;
  int table_bytes; // the shared memory of those, or of a deal
  // See kernels/pass/walk.cuh. `abreast` is 0 unless the pass walks.
  int8_t abreast, for_totals, has_fronts;
  int8_t ragged; // of walks side by side: some position lies outside a load's region
} Tile;

typedef struct {
  Tile tile;
  int64_t origin; // see Launch
  int window_count;
  Window windows[MAX_INPUTS];
  Tap taps[MAX_INPUTS];
  int8_t output_directions[MAX_COLUMNS];
  bool finishes_in_rows, stores_in_rows;
  bool keeps_heads;           // for segments, or to keep an operator that checks from the padding
  Region regions[MAX_INPUTS]; // of the windows

  // Of a scan; see kernels/pass/scan.cuh. A value that is held is computed by feed() and given to the other stages.
  StepSet held, feed, lift, finish;
} Layout;

Status layout_pass(const Pass *pass, const Device *device, Layout *layout);
// In recent.c: the same but for the sets of steps, which only the source needs. `shape` is a key of the pass's shape.
Status layout_recall(const Pass *pass, const Device *device, const void *shape, size_t shape_bytes, Layout *layout);

static inline bool pass_compacts(const Pass *pass) { return pass->sink.kind == SINK_COMPACT; }
// Whether a tile needs to know what precedes it; see kernels/pass/lookback.cuh.
static inline bool pass_looks_back(const Pass *pass) { return pass_scans(pass) || pass_compacts(pass); }
// That a compaction counts in, or 0.
static inline int count_words(const Pass *pass) { return pass_compacts(pass) ? 1 + (pass->length > UINT32_MAX) : 0; }
// Whether finish() leaves the sink's values in words, from which they are written.
static inline bool pass_has_results(const Pass *pass) {
  return pass->sink.kind == SINK_STORE || pass_compacts(pass) || sink_has_table(&pass->sink);
}
static inline int64_t tile_length(const Tile *tile) { return (int64_t)tile->threads * tile->rows * tile->vector; }
static inline int value_size(const Pass *pass, Value value) { return dtype_size(pass->program.steps[value].type); }
// Whether a tile reads elements that its neighbours overwrite, which must then be saved first.
static inline bool is_saved(const Window *window) { return window->overwritten && window->before + window->after > 0; }
static inline int window_edges(const Tile *tile, const Window *window) {
  if (!is_saved(window)) return EDGES_UNTOUCHED;
  return tile->hands_on_edges && window->after == 0 ? EDGES_HANDED : EDGES_COPIED;
}
// The words of a node of the tree; see kernels/pass/state.cuh.
int state_words(const Pass *pass, const Layout *layout);
// Whether the order of combining can change the result's bits.
bool combiner_rounds(const Combiner *combiner);

// Added one by one to a large sum, small terms would be lost. But to meet a prefix costs exponents far more.
static inline bool takes_prefix_last(const Scan *scan) {
  return combiner_rounds(&scan->combiner) && !scan->manner.serial && !scan->manner.exponents;
}

// How many multiprocessors to plan for. If the order of combining can change the bits, it is an H100's on any device.
static inline int64_t planned_processors(const Device *device, const Combiner *combiner) {
  return combiner_rounds(combiner) ? 132 : device->processors;
}

// What the driver and the kernel's own variables take of a block's shared memory.
enum { STATIC_SHARED_BYTES = 1536 };

static inline int larger(int a, int b) { return a > b ? a : b; }

typedef struct {
  int widest;                        // of the elements that move between memory and registers
  int loaded, stored, held, fetched; // bytes for each position
} Traffic;

// In tile.c. The rest of the layout is known.
Status choose_tile(const Pass *pass, const Device *device, Layout *layout);
// In sliding.c: all of the tile of a sliding scan but its batch, and the origin, which is its halo before position 0.
void choose_sliding_tile(const Scan *scan, const Device *device, int widest, Layout *layout);
int cuda_widest_window(const Device *device, int columns, int size);
// In walks.c.
int cuda_choose_piece(const Walks *walks, int64_t length, bool serial);
void choose_walking_tile(const Pass *pass, const Device *device, const Traffic *traffic, Layout *layout);
Lines lay_out_lines(const Pass *pass, const Tile *tile);
// The most rows, up to `rows`, whose registers and code stay within bounds.
int rows_at_once(const Tile *tile, int rows, int words, int weight);
// The position, at most 0, from which a packed region's vectors are aligned.
int64_t aligning_origin(const Region *region, int64_t vector);
// Of some of a program's steps, or with NULL of all: roughly, the length of their code.
int code_weight(const Program *program, const StepSet *steps);
// The words that a vector of these values takes, and those of a state's first columns.
int field_words(const Tile *tile, int size);
int column_words(const Combiner *combiner, int columns);
// Of the columns that a scan's elements bring with them.
static inline int element_bytes(const Scan *scan) {
  return 4 * column_words(&scan->combiner, scan->combiner.columns - scan->manner.exponents - scan->manner.scalars);
}

// ---- The source of a pass's kernel: its shape and its programs, around the files of kernels/ ----

// A kernel's places are its windows, then its outputs.
int place_count(const Pass *pass, const Layout *layout);
void write_kernel_source(Text *out, const Pass *pass, const Layout *layout);
