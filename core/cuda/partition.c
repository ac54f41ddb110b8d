// The stable radix partition. For a scatter it is three stages, in none of which a block waits for another: count, sum
// and move. A sort counts all its digits at once, so each needs only a move, whose tiles look back for their places.
#include "cuda/partition.h"

#include <assert.h>

// Shared, in partition_move.cu.
static int move_bytes(const FixedKernel *move) {
  return ((8 + move->threads / 32 * 2) << move->bin_bits) + WARP_SUM_BYTES +
         move->threads * move->items * (move->key_size + move->payload_size);
}

// The longer the tile, the longer the runs that it writes; so it takes that shape, or as much of it as fits.
static FixedKernel choose_move(const Device *device, PartitionShape shape, int threads, int items,
                               int look_back_tiles) {
  FixedKernel move = {"partition_move",
                      threads,
                      items,
                      shape.bin_bits,
                      shape.key_size,
                      shape.moved_key_size,
                      .payload_size = shape.payload_size};
  while ((size_t)move_bytes(&move) > device->shared_per_block && move.threads > 32)
    if (move.items > 2)
      move.items = move.items / 4 * 2;
    else
      move.threads /= 2;
  move.shared_bytes = move_bytes(&move);
  fixed_kernel_define(&move, "BLOCKS", threads > 512 ? 1 : 2);
  fixed_kernel_define(&move, "LOOKS_BACK", look_back_tiles > 0);
  fixed_kernel_define(&move, "LOOK_BACK_TILES", look_back_tiles ? look_back_tiles : 1);
  return move;
}

// ---- By stripes ----

PartitionLaunch partition_launch_of(int64_t length) {
  return (PartitionLaunch){
      .length = length, .stripe_length = STRIPE_LENGTH, .stripes = (int)count_pieces(length, STRIPE_LENGTH)};
}

typedef struct {
  FixedKernel count, sum, move;
} Stages;

static Stages choose_stages(const Device *device, PartitionShape shape) {
  assert(shape.bin_bits >= LEAST_BIN_BITS && shape.bin_bits <= DIGIT_BITS);
  Stages stages = {{"partition_count", 256, 16, shape.bin_bits, shape.key_size, .shared_bytes = 4 << shape.bin_bits},
                   {"partition_sum", DIGIT_VALUES, 1, shape.bin_bits, .shared_bytes = WARP_SUM_BYTES},
                   // Wide elements would not fit a thread's registers.
                   choose_move(device, shape, 1024, shape.payload_size == 8 ? 8 : 16, 0)};
  stages.move.one_tile = stages.move.threads * stages.move.items == STRIPE_LENGTH;
  return stages;
}

void list_partition_kernels(KernelList *list, PartitionShape shape) {
  Stages stages = choose_stages(list->device, shape);
  fixed_kernel_add(list, stages.count);
  fixed_kernel_add(list, stages.sum);
  fixed_kernel_add(list, stages.move);
}

Status partition_queue(Stream *stream, PartitionShape shape, const PartitionLaunch *launch) {
  assert(launch->length <= INT32_MAX);
  Stages stages = choose_stages(stream_device(stream), shape);
  TRY(fixed_kernel_run(stream, &stages.count, launch->stripes, launch, sizeof *launch));
  if (launch->stripes > FEW_STRIPES)
    TRY(fixed_kernel_run(stream, &stages.sum, 1 << shape.bin_bits, launch, sizeof *launch));
  TRY(fixed_kernel_run(stream, &stages.sum, 1, launch, sizeof *launch));
  return fixed_kernel_run(stream, &stages.move, launch->stripes, launch, sizeof *launch);
}

// ---- Rows that fit a block ----

enum { ROW_ITEMS = 17, USUAL_ROW_THREADS = 256 };

static KeyBits key_bits(const Sort *sort) {
  return (KeyBits){sort->order.flipped, sort->order.infinity, sort->order.nan};
}

static int row_bytes_per_thread(int word_size) { return ROW_ITEMS * word_size + 4; }

// The widest words would not fit the registers of more.
static int most_row_threads(const Device *device, int word_size) {
  int fitting = (int)device->shared_per_block / row_bytes_per_thread(word_size) / 32 * 32;
  int most = word_size > 8 ? 512 : 1024;
  return fitting < most ? fitting : most;
}

static int word_size(const Sort *sort) {
  int key_size = dtype_size(sort->keys.type);
  return key_size < 4 ? 4 : key_size + (sort_payload_size(sort) ? 4 : 0);
}

static bool fits_block(const Device *device, const Sort *sort) {
  return sort->width < sort->length && sort->width <= ROW_ITEMS * most_row_threads(device, word_size(sort));
}

static FixedKernel choose_rows(const Device *device, const Sort *sort) {
  int size = word_size(sort), threads = most_row_threads(device, size);
  FixedKernel rows = {"sort_rows", threads, ROW_ITEMS, .key_size = dtype_size(sort->keys.type),
                      .shared_bytes = threads * row_bytes_per_thread(size)};
  fixed_kernel_define(&rows, "WORD_SIZE", size);
  fixed_kernel_define(&rows, "INDEXED", size > rows.key_size);
  return rows;
}

static Status sort_in_blocks(Stream *stream, const Sort *sort) {
  FixedKernel kernel = choose_rows(stream_device(stream), sort);
  int width = (int)sort->width, team = (int)count_pieces(width, ROW_ITEMS);
  int usual = kernel.threads < USUAL_ROW_THREADS ? kernel.threads : USUAL_ROW_THREADS;
  int teams = team < usual ? usual / team : 1;
  bool shares = width < ROW_ITEMS;
  int pitch = shares ? 1 << bits_for(width) : team * ROW_ITEMS, rows = shares ? ROW_ITEMS / pitch : 1;
  RowsLaunch launch = {sort_data(&sort->keys),
                       sort_data(&sort->payloads),
                       sort_data(&sort->moved_keys),
                       sort_data(&sort->moved_payloads),
                       sort->length,
                       key_bits(sort),
                       sort_payload_size(sort),
                       sort->restarts,
                       width,
                       .tile = teams * rows * width,
                       .reciprocal = UINT32_MAX / (unsigned)width + 1,
                       .team = team,
                       .padding = pitch - width,
                       .sharing_bits = shares ? bits_for(rows) : 31};
  return fixed_kernel_run_with(stream, &kernel, count_pieces(sort->length, launch.tile), (teams * team + 31) / 32 * 32,
                               &launch, sizeof launch);
}

// ---- Other sorts ----

enum {
  PAIRS_PER_PROCESSOR = 1 << 21, // on an H200, comparing as many takes a little less than four digits do
  LOOK_BACK_TILES = 8,           // how many earlier tiles a tile reads at once
  REPORT_BITS = 30,              // of a count in 4 bytes
  PREFETCH_SHARE = 8,            // of L2, which must keep the keys against all the traffic in between
  BLOCKS_FOR_BALANCE = 8,        // to a multiprocessor, where they cannot all have equal shares
  COUNTS_BYTES = 4 * DIGIT_VALUES,
  // The scratch: the ticket, where the bins of each digit start, and the reports.
  STARTS_OFFSET = 256,
};

static bool is_short(const Device *device, int64_t length, int64_t width) {
  if (width < length) return width <= ROW_ITEMS * most_row_threads(device, 12);
  return length <= INT32_MAX && length * length <= (int64_t)device->processors * PAIRS_PER_PROCESSOR;
}

static FixedKernel choose_sweep(const Device *device, const Sort *sort) {
  int key_size = dtype_size(sort->keys.type), payload_size = sort_payload_size(sort);
  int words = (key_size + 3) / 4 + payload_size / 4, items = words == 1 ? 24 : words == 2 ? 16 : words == 3 ? 12 : 8;
  FixedKernel move =
      choose_move(device, (PartitionShape){DIGIT_BITS, key_size, key_size, sort->inverts ? 0 : payload_size}, 512,
                  items, LOOK_BACK_TILES);
  if (sort->inverts) fixed_kernel_define(&move, "PLACE_SIZE", payload_size);
  move.one_tile = !(sort->length >> REPORT_BITS);
  return move;
}

static int64_t starts_per_digit(const Sort *sort) { return sort_row_count(sort) * DIGIT_VALUES; }

static size_t reports_offset(const Sort *sort) {
  return STARTS_OFFSET + (size_t)(count_digits(sort->varying) * starts_per_digit(sort)) * sizeof(uint64_t);
}

static int64_t count_tiles(const Sort *sort, int64_t tile) {
  return sort->length / sort->width * count_pieces(sort->width, tile) + count_pieces(sort->length % sort->width, tile);
}

static SortPlan plan_sort(const Device *device, const Sort *sort) {
  if (fits_block(device, sort) || is_short(device, sort->length, sort->width)) return (SortPlan){.steps = 1};
  FixedKernel move = choose_sweep(device, sort);
  size_t rows = (size_t)count_tiles(sort, (int64_t)move.threads * move.items) + LOOK_BACK_TILES;
  return (SortPlan){count_digits(sort->varying),
                    .scratch_bytes = reports_offset(sort) + rows * DIGIT_VALUES * (move.one_tile ? 4 : 8)};
}

// As many at once as shared memory holds the counts of.
static int digits_at_once(const Device *device, int key_size) {
  while ((size_t)key_size * COUNTS_BYTES + WARP_SUM_BYTES > device->shared_per_block) key_size /= 2;
  return key_size;
}

static FixedKernel choose_count(const Device *device, const Sort *sort) {
  int key_size = dtype_size(sort->keys.type), at_once = digits_at_once(device, key_size);
  FixedKernel count = {"partition_digits", 1024,     key_size == 8 ? 8 : 16,
                       DIGIT_BITS,         key_size, .shared_bytes = at_once * COUNTS_BYTES + WARP_SUM_BYTES};
  fixed_kernel_define(&count, "DIGITS", at_once);
  return count;
}

static Status count_all_digits(Stream *stream, const Sort *sort, unsigned long long *starts) {
  const Device *device = stream_device(stream);
  FixedKernel count = choose_count(device, sort);
  int digits = count_digits(sort->varying), at_once = digits_at_once(device, count.key_size);
  // A block counts in 32 bits.
  int64_t rows = sort_row_count(sort), tiles = count_pieces(sort->width, (int64_t)count.threads * count.items);
  int64_t most =
      count_pieces((rows > 1 ? BLOCKS_FOR_BALANCE : 1) * (int64_t)device->processors, rows) + (sort->width >> 31);
  int64_t blocks = lesser(tiles, most);
  for (int first = 0; first < digits; first += at_once) {
    DigitsLaunch launch = {sort_data(&sort->keys), starts + first * starts_per_digit(sort),
                           sort->length,           sort->width,
                           (unsigned)rows,         (unsigned)blocks,
                           .order = key_bits(sort)};
    for (; launch.digits < at_once && first + launch.digits < digits; launch.digits++)
      launch.shifts[launch.digits] = digit_shift(sort->varying, first + launch.digits);
    TRY(fixed_kernel_run(stream, &count, rows * blocks, &launch, sizeof launch));
  }
  return STATUS_OK;
}

static Status sweep(Stream *stream, const Sort *sort, PartitionLaunch *launch) {
  const Device *device = stream_device(stream);
  FixedKernel move = choose_sweep(device, sort);
  char *scratch = sort_data(&sort->scratch);
  unsigned long long *starts = (unsigned long long *)(scratch + STARTS_OFFSET);
  int64_t tile = (int64_t)move.threads * move.items;
  bool changes = sort->order.flipped != 0;
  if (sort->step == 0) {
    TRY(stream_zero(stream, scratch, (size_t)sort->scratch.end));
    TRY(count_all_digits(stream, sort, starts));
  }
  launch->shift = digit_shift(sort->varying, sort->step);
  launch->encodes = changes && sort->step == 0;
  launch->decodes = changes && launch->moved_keys && !digits_after(sort->varying, sort->step + 1);
  launch->ticket = (unsigned *)scratch;
  launch->tallies = starts + sort->step * starts_per_digit(sort);
  launch->width = sort->width;
  launch->row_tiles = (unsigned)count_pieces(sort->width, tile);
  launch->reports = scratch + reports_offset(sort);
  launch->inclusive = REPORT_INCLUSIVE + (unsigned)sort->step % 2;
  launch->ahead = (unsigned)((int64_t)device->l2_bytes / PREFETCH_SHARE / tile / (move.key_size + move.payload_size));
  return fixed_kernel_run(stream, &move, count_tiles(sort, tile), launch, sizeof *launch);
}

static FixedKernel choose_short(const Sort *sort) {
  enum { THREADS = 256, ITEMS = 16 };
  FixedKernel place = {"partition_short",
                       THREADS,
                       ITEMS,
                       .key_size = dtype_size(sort->keys.type),
                       .payload_size = sort_payload_size(sort),
                       .shared_bytes = 4 * ITEMS};
  if (sort->inverts) fixed_kernel_define(&place, "PLACE_SIZE", place.payload_size);
  return place;
}

static Status take_step(Stream *stream, const Sort *sort) {
  if (fits_block(stream_device(stream), sort)) return sort_in_blocks(stream, sort);
  PartitionLaunch launch = {.keys = sort_data(&sort->keys),
                            .payloads = sort_data(&sort->payloads),
                            .moved_keys = sort_data(&sort->moved_keys),
                            .moved_payloads = sort_data(&sort->moved_payloads),
                            .length = sort->length,
                            .order = key_bits(sort)};
  if (!is_short(stream_device(stream), sort->length, sort->width)) return sweep(stream, sort, &launch);
  FixedKernel place = choose_short(sort);
  return fixed_kernel_run(stream, &place, count_pieces(sort->length, place.items), &launch, sizeof launch);
}

static void list_sort(KernelList *list, Sort sort) {
  fixed_kernel_add(list, choose_short(&sort));
  if (most_row_threads(list->device, word_size(&sort))) fixed_kernel_add(list, choose_rows(list->device, &sort));
  fixed_kernel_add(list, choose_count(list->device, &sort));
  fixed_kernel_add(list, choose_sweep(list->device, &sort));
  sort.length = MAX_LENGTH;
  if (list->with_huge) fixed_kernel_add(list, choose_sweep(list->device, &sort));
}

void list_sort_kernels(KernelList *list) {
  static const Dtype payloads[] = {DTYPE_NONE, DTYPE_U32, DTYPE_U64};
  for (Dtype keys = DTYPE_U8; keys <= DTYPE_U64; keys++)
    for (int k = 0; k < 3; k++) list_sort(list, (Sort){1, .keys.type = keys, .moved_payloads.type = payloads[k]});
  for (int k = 1; k < 2 + list->with_huge; k++)
    list_sort(list, (Sort){1, .keys.type = DTYPE_U8, .moved_payloads.type = payloads[k], .inverts = true});
}

const Sorter cuda_sorter = {is_short, plan_sort, take_step};
