// A partition: threads count the bins of a stripe at a time; the counts become places; and threads move a stripe at a
// time. Keys of one or two digits take one for each. Longer keys take one into buckets of about equal size, and a
// thread then sorts each bucket within its cache. Short rows are such buckets already, and long ones are taken in turn.
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "cpu/backend.h"
#include "cpu/job.h"

enum {
  BINS = DIGIT_VALUES,
  MOST_PARTITIONS = 2,
  LEAST_STRIPE_LENGTH = 1 << 16, // worth waking a thread for
  STRIPES_PER_THREAD = 4,
  // A bin's elements are written this many at a time. One by one, bins of equal size would fight over a few sets of the
  // cache.
  BATCH = 32,
};

typedef struct {
  char *keys, *payloads;
} Side;

// A key's bin is table[cell]. The cells cut the keys between two bounds into equal parts.
typedef struct {
  Bits low, high;
  int shift;
  uint8_t *table;
} Cells;

typedef struct {
  Side from, to;
  int key_size, payload_size, workers;
  KeyOrder reading, writing; // zeroed where the keys stay as they are
  Cells cells;
  enum { COUNTING, MOVING, FINISHING, SIDE_BY_SIDE } stage;
  bool inverts, restarts;
  int64_t origin; // the position of the first element
  int64_t length, width, stripe_length, stripes;
  int64_t (*tallies)[BINS]; // a row for each stripe; after a partition, the last says where the bins end
  char *rooms;              // for rows side by side: two sides for each worker
  _Atomic int64_t next_piece;
} Job;

// For functions that are compiled anew for each pair of sizes.
#define SIZED static inline __attribute__((always_inline))
#define WITH_KEY_SIZE(job, size, function, ...)                \
  ((job)->payload_size == 0   ? function(__VA_ARGS__, size, 0) \
   : (job)->payload_size == 4 ? function(__VA_ARGS__, size, 4) \
                              : function(__VA_ARGS__, size, 8))
#define WITH_WIDE_KEYS(job, ...) \
  ((job)->key_size == 4 ? WITH_KEY_SIZE(job, 4, __VA_ARGS__) : WITH_KEY_SIZE(job, 8, __VA_ARGS__))
#define WITH_ANY_KEYS(job, ...)                                \
  ((job)->key_size == 1   ? WITH_KEY_SIZE(job, 1, __VA_ARGS__) \
   : (job)->key_size == 2 ? WITH_KEY_SIZE(job, 2, __VA_ARGS__) \
                          : WITH_WIDE_KEYS(job, __VA_ARGS__))

SIZED Bits get(const char *elements, int64_t i, size_t size) {
  Bits bits = 0;
  if (size) memcpy(&bits, elements + i * size, size);
  return bits;
}

SIZED void put(char *elements, int64_t i, Bits bits, size_t size) {
  if (size) memcpy(elements + i * size, &bits, size);
}

// ---- Keys ----

// Without a branch, which random signs would defeat.
SIZED Bits swap_sign_form(Bits bits, size_t size) {
  Bits sign = (Bits)1 << (8 * size - 1), negative = 0 - (bits >> (8 * size - 1));
  return (((bits & ~sign) ^ negative) - negative) & (2 * sign - 1);
}

SIZED Bits ordered_bits(Bits bits, const KeyOrder *order, size_t size) {
  if (size < 2 || !order->infinity) return bits ^ order->flipped;
  Bits magnitude = bits & (((Bits)1 << (8 * size - 1)) - 1);
  return magnitude > order->infinity ? order->nan : swap_sign_form(bits, size) ^ order->flipped;
}

SIZED Bits plain_bits(Bits ordered, const KeyOrder *order, size_t size) {
  return size >= 2 && order->infinity ? swap_sign_form(ordered ^ order->flipped, size) : ordered ^ order->flipped;
}

// ---- Partitions ----

SIZED size_t cell_of(const Cells *cells, Bits key) {
  key = key < cells->low ? cells->low : key;
  key = key > cells->high ? cells->high : key;
  return (key - cells->low) >> cells->shift;
}

SIZED size_t bin_of(const Cells *cells, Bits key, size_t key_size) {
  return key_size < 4 || !cells->table ? (key >> cells->shift) % BINS : cells->table[cell_of(cells, key)];
}

SIZED void count(const Job *job, int64_t *tally, int64_t first, int64_t end, size_t key_size) {
  // Neighbours count apart, so that a run of one bin is not one chain of additions.
  enum { WAYS = 4 };
  int64_t counts[WAYS][BINS] = {0};
  for (int64_t i = first; i < end; i++) {
    Bits key = ordered_bits(get(job->from.keys, i, key_size), &job->reading, key_size);
    counts[(uint64_t)i % WAYS][bin_of(&job->cells, key, key_size)]++;
  }
  memset(tally, 0, sizeof *counts);
  for (int way = 0; way < WAYS; way++)
    for (int bin = 0; bin < BINS; bin++) tally[bin] += counts[way][bin];
}

SIZED void flush(const Job *job, Side batches, int64_t place, size_t bin, size_t n, size_t key_size,
                 size_t payload_size) {
  char *keys = batches.keys + bin * BATCH * key_size;
  for (int64_t i = 0; job->writing.flipped && i < (int64_t)n; i++)
    put(keys, i, plain_bits(get(keys, i, key_size), &job->writing, key_size), key_size);
  if (job->to.keys) memcpy(job->to.keys + place * key_size, keys, n * key_size);
  if (payload_size)
    memcpy(job->to.payloads + place * payload_size, batches.payloads + bin * BATCH * payload_size, n * payload_size);
}

SIZED void move(const Job *job, int64_t *places, int64_t first, int64_t end, size_t key_size, size_t payload_size) {
  char key_batches[sizeof(Bits) * BINS * BATCH], payload_batches[sizeof key_batches];
  uint32_t waiting[BINS] = {0};
  const Side from = job->from, batches = {key_batches, payload_batches};
  const KeyOrder order = job->reading;
  const Cells cells = job->cells;
  const int64_t origin = job->origin;
  for (int64_t i = first; i < end; i++) {
    Bits key = ordered_bits(get(from.keys, i, key_size), &order, key_size);
    size_t bin = bin_of(&cells, key, key_size);
    int64_t slot = (int64_t)(bin * BATCH + waiting[bin]);
    bool full = ++waiting[bin] == BATCH;
    put(key_batches, slot, key, key_size);
    put(payload_batches, slot, from.payloads ? get(from.payloads, i, payload_size) : (Bits)(origin + i), payload_size);
    if (!full) continue;
    flush(job, batches, places[bin], bin, BATCH, key_size, payload_size);
    places[bin] += BATCH;
    waiting[bin] = 0;
  }
  for (size_t bin = 0; bin < BINS; bin++) {
    flush(job, batches, places[bin], bin, waiting[bin], key_size, payload_size);
    places[bin] += waiting[bin];
  }
}

SIZED void invert(const Job *job, int64_t *places, int64_t first, int64_t end, size_t key_size, size_t payload_size) {
  for (int64_t i = first; i < end; i++) {
    Bits key = get(job->from.keys, i, key_size);
    int64_t place = places[bin_of(&job->cells, key, key_size)]++;
    put(job->to.payloads, i, (Bits)place, payload_size);
    if (job->to.keys) put(job->to.keys, place, key, key_size);
  }
}

SIZED void take_stripe(const Job *job, int64_t stripe, size_t key_size, size_t payload_size) {
  int64_t first = stripe * job->stripe_length, *row = job->tallies[stripe];
  int64_t end = stripe == job->stripes - 1 ? job->length : first + job->stripe_length;
  if (job->stage == COUNTING)
    count(job, row, first, end, key_size);
  else if (key_size == 1 && job->inverts)
    invert(job, row, first, end, key_size, payload_size);
  else
    move(job, row, first, end, key_size, payload_size);
}

static void turn_counts_into_places(Job *job) {
  int64_t place = 0;
  for (int bin = 0; bin < BINS; bin++) {
    for (int64_t stripe = 0; stripe < job->stripes; stripe++) {
      int64_t members = job->tallies[stripe][bin];
      job->tallies[stripe][bin] = place;
      place += members;
    }
  }
}

// ---- Buckets ----

enum {
  MOST_SAMPLES = 1 << 14,
  KEYS_PER_SAMPLE = 64,
  KEYS_PER_CELL = 32,
  MOST_CELL_BITS = 20,
  LEAST_BUCKET_LENGTH = 2048,
  FEW_KEYS = 24,         // which are sorted by insertion
  WIDEST_DIGIT = 11,     // whose places stay in the nearest cache
  SPARE_LEADING_BITS = 5 // beyond those that could tell a bucket's keys apart, so that few are left tied
};

static int64_t count_cells(int64_t length) {
  return INT64_C(1) << lesser(bit_width((Bits)length / KEYS_PER_CELL | 1), MOST_CELL_BITS);
}

static Bits sample_key(const Job *job, int64_t sample, int64_t spacing) {
  int64_t i = sample * spacing + (int64_t)((Bits)sample * 0x9E3779B97F4A7C15U >> 16) % spacing;
  size_t size = job->key_size == 4 ? 4 : 8;
  return ordered_bits(get(job->from.keys, i, size), &job->reading, size);
}

// Shares the cells out among the bins by a sample. A bad one costs only time.
static void choose_buckets(Job *job) {
  Cells *cells = &job->cells;
  int64_t samples = lesser(job->length / KEYS_PER_SAMPLE + 1, MOST_SAMPLES), cell_count = count_cells(job->length);
  int64_t spacing = job->length / samples, bins = job->length / LEAST_BUCKET_LENGTH, seen = 0;
  *cells = (Cells){.low = UINT64_MAX, .table = cells->table};
  for (int64_t k = 0; k < samples; k++) {
    Bits key = sample_key(job, k, spacing);
    cells->low = key < cells->low ? key : cells->low;
    cells->high = key > cells->high ? key : cells->high;
  }
  while ((cells->high - cells->low) >> cells->shift >= (Bits)cell_count) cells->shift++;
  uint16_t *members = (uint16_t *)cells->table;
  memset(members, 0, (size_t)cell_count * sizeof *members);
  for (int64_t k = 0; k < samples; k++) members[cell_of(cells, sample_key(job, k, spacing))]++;
  // The table takes the place of the counts that have been read.
  int64_t share = samples / (bins < 1 ? 1 : lesser(bins, BINS)) + 1;
  for (int64_t cell = 0, bin = 0; cell < cell_count; cell++) {
    int64_t own = members[cell];
    cells->table[cell] = (uint8_t)bin;
    if (own) bin = (seen += own) / share;
  }
}

SIZED Side side_at(Side side, int64_t first, size_t key_size, size_t payload_size) {
  return (Side){side.keys + first * key_size, payload_size ? side.payloads + first * payload_size : NULL};
}

SIZED void copy_element(Side to, int64_t place, Side from, int64_t i, size_t key_size, size_t payload_size) {
  put(to.keys, place, get(from.keys, i, key_size), key_size);
  put(to.payloads, place, get(from.payloads, i, payload_size), payload_size);
}

SIZED void sort_by_insertion(Side side, int64_t length, size_t key_size, size_t payload_size) {
  for (int64_t i = 1; i < length; i++) {
    Bits key = get(side.keys, i, key_size), payload = get(side.payloads, i, payload_size);
    int64_t place = i;
    for (; place > 0 && get(side.keys, place - 1, key_size) > key; place--)
      copy_element(side, place, side, place - 1, key_size, payload_size);
    put(side.keys, place, key, key_size);
    put(side.payloads, place, payload, payload_size);
  }
}

// The leading bits of some keys, which are two digits of (key - least) >> shift.
typedef struct {
  Bits least;
  int shift, digit_bits;
} Leading;

// To the spare side by one digit, and back by the other.
SIZED void sort_by_leading(Side side, Side spare, int64_t length, Leading leading, size_t key_size,
                           size_t payload_size) {
  int64_t places[2][1 << WIDEST_DIGIT], values = INT64_C(1) << leading.digit_bits;
  for (int digit = 0; digit < 2; digit++) memset(places[digit], 0, (size_t)values * sizeof **places);
  for (int64_t i = 0; i < length; i++) {
    Bits bits = (get(side.keys, i, key_size) - leading.least) >> leading.shift;
    places[0][bits & (Bits)(values - 1)]++;
    places[1][bits >> leading.digit_bits]++;
  }
  for (int digit = 0; digit < 2; digit++) {
    Side from = digit ? spare : side, to = digit ? side : spare;
    int shift = leading.shift + digit * leading.digit_bits;
    int64_t *place = places[digit];
    for (int64_t value = 0, before = 0; value < values; value++) {
      int64_t members = place[value];
      place[value] = before;
      before += members;
    }
    for (int64_t i = 0; i < length; i++) {
      Bits value = (get(from.keys, i, key_size) - leading.least) >> shift & (Bits)(values - 1);
      copy_element(to, place[value]++, from, i, key_size, payload_size);
    }
  }
}

// Its counts are off the stack while ties are sorted.
__attribute__((noinline)) static void sort_leading(const Job *job, Side side, Side spare, int64_t length,
                                                   Leading leading) {
  WITH_WIDE_KEYS(job, sort_by_leading, side, spare, length, leading);
}

static void sort_range(const Job *job, int64_t first, int64_t length);

// By the leading bits, and then each run in which those are equal. Each round takes at least ten bits.
SIZED void sort_sized_range(const Job *job, int64_t first, int64_t length, size_t key_size, size_t payload_size) {
  Side side = side_at(job->from, first, key_size, payload_size);
  if (length <= FEW_KEYS) {
    sort_by_insertion(side, length, key_size, payload_size);
    return;
  }
  Bits least = UINT64_MAX, greatest = 0;
  for (int64_t i = 0; i < length; i++) {
    Bits key = get(side.keys, i, key_size);
    least = key < least ? key : least;
    greatest = key > greatest ? key : greatest;
  }
  if (least == greatest) return;
  int width = bit_width(greatest - least), wanted = bit_width((Bits)length) + SPARE_LEADING_BITS;
  int digit_bits = (int)lesser((lesser(wanted, width) + 1) / 2, WIDEST_DIGIT);
  int shift = width > 2 * digit_bits ? width - 2 * digit_bits : 0;
  sort_leading(job, side, side_at(job->to, first, key_size, payload_size), length, (Leading){least, shift, digit_bits});
  for (int64_t start = 0, end; shift && start < length; start = end) {
    Bits bits = (get(side.keys, start, key_size) - least) >> shift;
    for (end = start + 1; end < length && (get(side.keys, end, key_size) - least) >> shift == bits;) end++;
    if (end - start > 1) sort_range(job, first + start, end - start);
  }
}

static void sort_range(const Job *job, int64_t first, int64_t length) {
  WITH_WIDE_KEYS(job, sort_sized_range, job, first, length);
}

SIZED void finish_bucket(const Job *job, int64_t bin, size_t key_size, size_t payload_size) {
  const int64_t *ends = job->tallies[job->stripes - 1];
  int64_t first = bin ? ends[bin - 1] : 0, length = ends[bin] - first;
  sort_range(job, first, length);
  const Side from = side_at(job->from, first, key_size, payload_size),
             to = side_at(job->to, first, key_size, payload_size);
  const KeyOrder order = job->writing;
  for (int64_t i = 0; i < length; i++)
    put(to.keys, i, plain_bits(get(from.keys, i, key_size), &order, key_size), key_size);
  if (payload_size) memcpy(to.payloads, from.payloads, (size_t)length * payload_size);
}

// ---- Rows side by side. A worker copies each to its room, with keys of at least 4 bytes. ----

enum { ROW_ELEMENTS_PER_PIECE = 1 << 13, ROOM_ALIGNMENT = 128 };

static size_t wide_size(size_t key_size) { return key_size < 4 ? 4 : key_size; }

static size_t part_bytes(int64_t width, size_t size) {
  return ((size_t)width * size + ROOM_ALIGNMENT - 1) / ROOM_ALIGNMENT * ROOM_ALIGNMENT;
}

static size_t side_bytes(int64_t width, size_t key_size, size_t payload_size) {
  return part_bytes(width, wide_size(key_size)) + part_bytes(width, payload_size);
}

// Zeros and NaNs get their own bits back, in the order in which they were given.
SIZED void restore_bits(const char *given, char *to, const char *sorted, int64_t length, const KeyOrder *order,
                        size_t key_size) {
  for (int turn = 0; turn < 2; turn++) {
    Bits shared = turn ? order->nan : order->flipped;
    int64_t place = 0;
    while (place < length && get(sorted, place, wide_size(key_size)) != shared) place++;
    for (int64_t i = 0; i < length; i++)
      if (ordered_bits(get(given, i, key_size), order, key_size) == shared)
        put(to, place++, get(given, i, key_size), key_size);
  }
}

SIZED void sort_row(const Job *job, const Job *room, int64_t first, size_t key_size, size_t payload_size) {
  int64_t length = lesser(job->length - first, job->width);
  const Side from = job->from, to = job->to, own = room->from;
  const KeyOrder order = job->reading;
  const int64_t origin = job->restarts ? 1 : first;
  Bits lost = 0;
  for (int64_t i = 0; i < length; i++) {
    Bits bits = get(from.keys, first + i, key_size), key = ordered_bits(bits, &order, key_size);
    lost |= bits ^ plain_bits(key, &order, key_size);
    put(own.keys, i, key, wide_size(key_size));
    put(own.payloads, i, from.payloads ? get(from.payloads, first + i, payload_size) : (Bits)(origin + i),
        payload_size);
  }
  sort_range(room, 0, length);
  if (payload_size) memcpy(to.payloads + first * payload_size, own.payloads, (size_t)length * payload_size);
  if (!to.keys) return;
  for (int64_t i = 0; i < length; i++)
    put(to.keys, first + i, plain_bits(get(own.keys, i, wide_size(key_size)), &order, key_size), key_size);
  if (lost) restore_bits(from.keys + first * key_size, to.keys + first * key_size, own.keys, length, &order, key_size);
}

SIZED void sort_rows(const Job *job, int64_t stripe, int worker, size_t key_size, size_t payload_size) {
  size_t keys = part_bytes(job->width, wide_size(key_size)), side = side_bytes(job->width, key_size, payload_size);
  char *own = job->rooms + 2 * side * (size_t)worker;
  const Job room = {{own, own + keys},
                    {own + side, own + side + keys},
                    .key_size = (int)wide_size(key_size),
                    .payload_size = (int)payload_size};
  int64_t first = stripe * job->stripe_length, end = first + job->stripe_length;
  for (; first < end && first < job->length; first += job->width) sort_row(job, &room, first, key_size, payload_size);
}

// ---- Jobs ----

static void work(void *data, int worker) {
  Job *job = data;
  int64_t pieces = job->stage == FINISHING ? BINS : job->stripes;
  for (int64_t piece; (piece = atomic_fetch_add(&job->next_piece, 1)) < pieces;) {
    if (job->stage == FINISHING)
      WITH_WIDE_KEYS(job, finish_bucket, job, piece);
    else if (job->stage == SIDE_BY_SIDE)
      WITH_ANY_KEYS(job, sort_rows, job, piece, worker);
    else
      WITH_ANY_KEYS(job, take_stripe, job, piece);
  }
}

static void run(void *data) {
  Job *job = data;
  if (job->stage == COUNTING) {
    if (job->cells.table) choose_buckets(job);
    cpu_share(job->workers, work, job);
    turn_counts_into_places(job);
    job->stage = MOVING;
    atomic_store(&job->next_piece, 0);
  }
  cpu_share(job->workers, work, job);
}

static int64_t stripe_length(const Device *device, int64_t length) {
  int64_t wanted = length / ((int64_t)device->processors * STRIPES_PER_THREAD) + 1;
  return wanted > LEAST_STRIPE_LENGTH ? wanted : LEAST_STRIPE_LENGTH;
}

static int64_t count_stripes(const Device *device, int64_t length) {
  return (length - 1) / stripe_length(device, length) + 1;
}

static bool takes_buckets(const Sort *sort) { return count_digits(sort->varying) > MOST_PARTITIONS; }

// Whether the rows go side by side, which keeps more threads busy than the stripes of one would. Otherwise a look at
// the keys costs no wait, and may save digits.
static bool is_short(const Device *device, int64_t length, int64_t width) {
  int64_t stripes = count_stripes(device, width);
  return width < length && stripes <= length / width && stripes <= device->processors;
}

static int64_t rows_stripe_length(const Sort *sort) { return (ROW_ELEMENTS_PER_PIECE / sort->width + 1) * sort->width; }

static int count_workers(const Device *device, int64_t stripes) { return (int)lesser(stripes, device->processors); }

// The tallies, and then two bytes for each cell.
static size_t row_scratch_bytes(const Device *device, const Sort *sort) {
  size_t bytes = (size_t)count_stripes(device, sort->width) * BINS * sizeof(int64_t);
  return bytes + (takes_buckets(sort) ? part_bytes(count_cells(sort->width), 2) : 0);
}

static SortPlan plan_sort(const Device *device, const Sort *sort) {
  if (is_short(device, sort->length, sort->width)) {
    size_t workers = (size_t)count_workers(device, (sort->length - 1) / rows_stripe_length(sort) + 1);
    return (SortPlan){
        1, 2 * workers * side_bytes(sort->width, (size_t)dtype_size(sort->keys.type), (size_t)sort_payload_size(sort)),
        false};
  }
  size_t bytes = (size_t)sort_row_count(sort) * row_scratch_bytes(device, sort);
  return (SortPlan){takes_buckets(sort) ? 2 : count_digits(sort->varying), bytes, takes_buckets(sort)};
}

static char *data_from(const Region *region, int64_t first) {
  return region->buffer ? (char *)sort_data(region) + first * dtype_size(region->type) : NULL;
}

// For one row, or for all side by side.
static Status queue_job(Stream *stream, const Sort *sort, int64_t row, bool takes_all) {
  const Device *device = stream_device(stream);
  Job *job = malloc(sizeof *job);
  if (!job) return FAIL_HOST_MEMORY();
  bool is_last = sort->step == plan_sort(device, sort).steps - 1;
  int64_t first = row * sort->width, left = sort->length - first;
  char *scratch = (char *)sort_data(&sort->scratch) + (size_t)row * row_scratch_bytes(device, sort);
  *job = (Job){.from = {data_from(&sort->keys, first), data_from(&sort->payloads, first)},
               .to = {data_from(&sort->moved_keys, first), data_from(&sort->moved_payloads, first)},
               .key_size = dtype_size(sort->keys.type),
               .payload_size = sort_payload_size(sort),
               .cells.shift = digit_shift(sort->varying, sort->step),
               .stage = takes_all                        ? SIDE_BY_SIDE
                        : takes_buckets(sort) && is_last ? FINISHING
                                                         : COUNTING,
               .inverts = sort->inverts,
               .restarts = sort->restarts,
               .origin = first,
               .length = takes_all || left < sort->width ? left : sort->width,
               .width = sort->width,
               .stripe_length = takes_all ? rows_stripe_length(sort) : stripe_length(device, sort->width),
               .tallies = (void *)scratch,
               .rooms = scratch};
  job->stripes = (job->length - 1) / job->stripe_length + 1;
  if (sort->step == 0) job->reading = sort->order;
  if (is_last && job->to.keys) job->writing = sort->order;
  if (!takes_all && takes_buckets(sort)) job->cells.table = (uint8_t *)(job->tallies + job->stripes);
  job->workers = count_workers(device, job->stripes);
  return cpu_submit(stream, (CpuJob){run, free, job, sizeof *job, job->stripes == 1});
}

static Status take_step(Stream *stream, const Sort *sort) {
  if (is_short(stream_device(stream), sort->length, sort->width)) return queue_job(stream, sort, 0, true);
  for (int64_t row = 0; row < sort_row_count(sort); row++) TRY(queue_job(stream, sort, row, false));
  return STATUS_OK;
}

const Sorter cpu_sorter = {is_short, plan_sort, take_step};
