// Passes that walk; see kernels/pass/walk.cuh. Only the piece decides the order of combining, so the tile may follow
// from anything.
#include "cuda/layout.h"

#include "expr/strides.h"

enum {
  THREADS = 128,
  LEAST_SIDE_BY_SIDE = 32, // walks, for a warp to read along memory
};

// Side by side, a scan of few columns that are no whole vectors would write mostly parts of sectors.
static bool wants_staging(const Walks *walks) {
  return walks->inner < (walks->for_totals || walks->inner % 4 == 0 ? LEAST_SIDE_BY_SIDE : 4 * LEAST_SIDE_BY_SIDE);
}

// Totals of pieces of 64 add a few percent to the traffic. A scan in several pieces reads its input twice, so whole
// lines are better while they are short enough to be accurate, and to keep the threads busy.
int cuda_choose_piece(const Walks *walks, int64_t length, bool serial) {
  enum { PIECE = 64, LONGEST_LINE = 256, MANY_LINES = 1 << 18 };
  enum { LONGEST_STAGED = 1900 }; // elements of a piece, so that two fit a tile
  int64_t width = walks->width, most_staged = LONGEST_STAGED / walks->inner;
  bool is_wide = walks->inner >= LEAST_SIDE_BY_SIDE;
  bool suits_whole = width <= LONGEST_LINE && (is_wide ? length / width >= MANY_LINES : width <= most_staged);
  if (width <= PIECE || suits_whole || (serial && is_wide)) return (int)width;
  if (serial || (walks->inner == 1 && !walks->for_totals)) return 0;
  int64_t pieces = (width - 1) / (wants_staging(walks) && most_staged < PIECE ? most_staged : PIECE) + 1;
  // An odd length keeps staged walks in different banks.
  return (int)((width - 1) / pieces + 1) | wants_staging(walks);
}

static int64_t pieces_in_tile(const Walks *walks, const Tile *tile) {
  return (tile_length(tile) - TILE_ALIGNMENT) / (walks->piece * walks->inner);
}

static int weight_of_rows(const Pass *pass, const Layout *layout) {
  return larger(code_weight(&pass->program, &layout->feed), code_weight(&pass->program, &layout->finish));
}

static int weight_of_step(const Pass *pass, const Layout *layout) {
  return code_weight(&pass->program, &layout->lift) + code_weight(&pass->scan.combiner.program, NULL);
}

// False if no tile holds a piece.
static bool choose_staged(const Pass *pass, const Device *device, const Traffic *traffic, Layout *layout) {
  enum { MOST_ROWS = 16, WALK_STEPS = 8, USUAL_BYTES = 32 << 10 };
  const Scan *scan = &pass->scan;
  Tile *tile = &layout->tile;
  int bytes = traffic->held + (scan->walks.for_totals ? 0 : 4 * column_words(&scan->combiner, scan->combiner.columns));
  *tile =
      (Tile){.threads = THREADS, .vector = 4, .rows = bytes < 4 ? MOST_ROWS : MOST_ROWS / 2, .stages = 1, .abreast = 1};
  while (tile->rows > 1 && tile_length(tile) * bytes > USUAL_BYTES && pieces_in_tile(&scan->walks, tile) >= 4)
    tile->rows /= 2;
  tile->staging_bytes = tile->rows * tile->vector * bytes;
  size_t block_bytes = (size_t)tile->threads * (size_t)tile->staging_bytes + STATIC_SHARED_BYTES;
  int moved = larger(traffic->loaded + traffic->fetched, scan->walks.for_totals ? 0 : traffic->stored);
  tile->batch = rows_at_once(tile, tile->rows, moved, weight_of_rows(pass, layout));
  tile->walk = rows_at_once(tile, WALK_STEPS, 0, weight_of_step(pass, layout));
  tile->blocks = bytes > 8 || moved > 16 ? 1 : bytes > 4 ? 6 : 8;
  return pieces_in_tile(&scan->walks, tile) > 0 && block_bytes <= device->shared_per_block;
}

static bool moves_in_vectors(const Pass *pass, const Layout *layout, int vector) {
  for (int k = 0; k < layout->window_count; k++)
    if (layout->windows[k].direction && aligning_origin(&layout->regions[k], vector)) return false;
  return pass->scan.walks.inner % vector == 0 && !layout->tile.ragged;
}

// A thread keeps 64 bytes in flight, as in a map: of four walks if their states are small, so that short ones do too.
// Walks that are too few to fill the device take as long as their trips to memory, and so get a thread each.
static void choose_side_by_side(const Pass *pass, const Device *device, const Traffic *traffic, Layout *layout) {
  enum { FILLING_WALKS = 1024 }; // for each multiprocessor
  const Scan *scan = &pass->scan;
  Tile *tile = &layout->tile;
  int state_words = column_words(&scan->combiner, scan->combiner.columns) * (scan_has_fronts(scan) ? 2 : 1);
  int weight = weight_of_rows(pass, layout) + weight_of_step(pass, layout);
  bool are_few = walks_count(&scan->walks, pass->length) < (int64_t)FILLING_WALKS * device->processors;
  int walks = are_few || state_words > 8 || weight > 128 ? 1 : state_words > 4 ? 2 : 4;
  *tile = (Tile){.threads = THREADS, .vector = walks, .batch = 1};
  for (const Step *step = pass->program.steps; step < pass->program.steps + pass->program.count; step++)
    if (step->kind == STEP_LOAD && (pass->inputs[step->slot].begin > 0 || pass->inputs[step->slot].end < pass->length))
      tile->ragged = true;
  int moved = larger(traffic->loaded + traffic->fetched, scan->walks.for_totals ? 0 : traffic->stored);
  tile->rows = rows_at_once(tile, are_few ? 16 : walks * moved >= 16 ? 4 : 8, field_words(tile, moved), weight);
  if (tile->vector * traffic->widest > 16 && !scan->walks.for_totals) tile->vector = 2;
  if (!moves_in_vectors(pass, layout, tile->vector)) tile->vector = 1;
  tile->abreast = (int8_t)(walks / tile->vector);
  tile->blocks = 4;
}

void choose_walking_tile(const Pass *pass, const Device *device, const Traffic *traffic, Layout *layout) {
  if (!wants_staging(&pass->scan.walks) || !choose_staged(pass, device, traffic, layout))
    choose_side_by_side(pass, device, traffic, layout);
  layout->tile.for_totals = (int8_t)pass->scan.walks.for_totals;
  layout->tile.has_fronts = (int8_t)scan_has_fronts(&pass->scan);
}

static Divisor divisor_of(int64_t value) {
  if (value == 1) return (Divisor){1, 1, 0};
  Reciprocal reciprocal = reciprocal_of(value, 32);
  return (Divisor){(unsigned)value, (unsigned)reciprocal.factor, 32 + (unsigned)reciprocal.shift};
}

Lines lay_out_lines(const Pass *pass, const Tile *tile) {
  const Walks *walks = &pass->scan.walks;
  int64_t in_tile =
      tile->stages ? pieces_in_tile(walks, tile) * walks->inner : (int64_t)tile->threads * tile->abreast * tile->vector;
  int twos = __builtin_ctzll((uint64_t)(walks->piece * walks->inner));
  return (Lines){.span = walks->width * walks->inner,
                 .inner = divisor_of(walks->inner),
                 .pieces = divisor_of(walks_in_line(walks, walks->width)),
                 .width = (unsigned)walks->width,
                 .piece = (unsigned)walks->piece,
                 .walks = (unsigned)walks_count(walks, pass->length),
                 .in_tile = (unsigned)in_tile,
                 .swizzle = twos < 3 ? 31 : (unsigned)larger(twos - 2, 3)};
}
