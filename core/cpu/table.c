#include "cpu/table.h"

#include <string.h>

#include "cpu/formulas.h"

// ---- The innermost loops ----

enum {
  PREFETCH_DISTANCE = 24,
  NEAR_BYTES = 128 << 10, // a column that the caches keep close needs no prefetching
};

// Row i of a block takes its value to cells[slots[i]]. The rows are the n that are listed, or with NULL the first n.
typedef void CellLoop(void *cells, const uint32_t *slots, const void *values, const uint16_t *rows, int64_t n,
                      bool is_far);

#define EACH_ROW(row, formula)                                                                          \
  if (is_far) {                                                                                         \
    for (int64_t j = 0; j < n && j < PREFETCH_DISTANCE; j++) __builtin_prefetch(&to[slots[row(j)]], 1); \
    for (; k + PREFETCH_DISTANCE < n; k++) {                                                            \
      __builtin_prefetch(&to[slots[row(k + PREFETCH_DISTANCE)]], 1);                                    \
      UPDATE(row(k), formula);                                                                          \
    }                                                                                                   \
  }                                                                                                     \
  _Pragma("GCC unroll 4") for (; k < n; k++) UPDATE(row(k), formula)
#define UPDATE(i, formula) to[slots[i]] = formula(to[slots[i]], from[i])
#define LISTED(k) rows[k]
#define ITSELF(k) (k)

#define CELL_LOOP(name, T, formula)                                                                   \
  static void name(void *restrict cells, const uint32_t *restrict slots, const void *restrict values, \
                   const uint16_t *restrict rows, int64_t n, bool is_far) {                           \
    T *to = cells;                                                                                    \
    const T *from __attribute__((unused)) = values;                                                   \
    int64_t k = 0;                                                                                    \
    if (rows) {                                                                                       \
      EACH_ROW(LISTED, formula);                                                                      \
    } else {                                                                                          \
      EACH_ROW(ITSELF, formula);                                                                      \
    }                                                                                                 \
  }
#define ONE_MORE(count, unused) ((count) + 1)
#define FLIPPED_MUL(a, b) ((((a) ^ 1) * ((b) ^ 1)) ^ 1)
#define CELL_LOOPS(ID, T)                  \
  CELL_LOOP(mul_##ID, T, FLIPPED_MUL)      \
  CELL_LOOP(add_##ID, T, formula_ADD_##ID) \
  CELL_LOOP(max_##ID, T, formula_MAX_##ID) \
  CELL_LOOP(or_##ID, T, formula_OR_##ID)   \
  CELL_LOOP(xor_##ID, T, formula_XOR_##ID) \
  CELL_LOOP(count_##ID, T, ONE_MORE)
CELL_LOOPS(U32, uint32_t)
CELL_LOOPS(U64, uint64_t)
CELL_LOOP(add_wide, Wide, wide_add)

static CellLoop *cell_loop(CellKind kind, int size) {
  static CellLoop *const loops[][2] = {
      [CELL_ADD] = {add_U32, add_U64}, [CELL_MUL] = {mul_U32, mul_U64}, [CELL_MAX] = {max_U32, max_U64},
      [CELL_OR] = {or_U32, or_U64},    [CELL_XOR] = {xor_U32, xor_U64}, [CELL_COUNT] = {count_U32, count_U64}};
  return kind == CELL_WIDE ? add_wide : loops[kind][size == 8];
}

// ---- The table ----

static size_t column_bytes(const SharedTable *table, int k) { return arena_part_bytes(table->slots, table->sizes[k]); }

void table_prepare(SharedTable *table, const Pass *pass, int workers) {
  enum { MAX_COPY_BYTES = 8 << 20, ROWS_FOR_A_COPIED_SLOT = 4 };
  const Sink *sink = &pass->sink;
  table->columns = sink->count;
  table->index = sink->index;
  table->guard = sink->guard;
  table->slots = pass_slots(pass);
  table->copy_bytes = 0;
  for (int k = 0; k < sink->count; k++) {
    table->kinds[k] = sink->table.cells[k];
    table->sizes[k] = table->kinds[k] == CELL_WIDE ? (int)sizeof(Wide) : dtype_size(pass->outputs[k].type);
    table->factors[k] = double_of_bits(pass->parameters[sink->identities[k]]);
    table->values[k] = sink->values[k];
    table->cells[k] = region_address(&pass->outputs[k], 0);
    table->copy_bytes += column_bytes(table, k);
    atomic_init(&table->losses[k], 0);
  }
  bool is_small =
      table->copy_bytes <= MAX_COPY_BYTES && table->slots * workers * ROWS_FOR_A_COPIED_SLOT <= pass->length;
  table->copies = workers > 1 && is_small ? workers : 0;
  table->stripes = 1;
  while (table->stripes < MAX_STRIPES && table->stripes < 4 * (workers - 1)) table->stripes *= 2;
  for (int k = 0; k < table->stripes; k++) table->locks[k] = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

void table_lay_out(SharedTable *table, Arena *arena) {
  table->memory = arena_take(arena, table->copies, table->copy_bytes);
}

void table_report(const SharedTable *table, Bits reduced[MAX_COLUMNS]) {
  for (int k = 0; k < table->columns; k++)
    for (int flag = 0; flag < LOSS_FLAGS; flag++) ((uint8_t *)&reduced[k])[flag] = table->losses[k] >> flag & 1;
}

void table_destroy(SharedTable *table) {
  for (int k = 0; k < table->stripes; k++) pthread_mutex_destroy(&table->locks[k]);
}

// ---- A thread's part ----

typedef struct {
  int64_t count;
  const uint32_t *slots;
  const uint8_t *guard; // or NULL
  const void *values[MAX_TABLE_COLUMNS];
  bool are_totals; // so counts add up
} Rows;

static void add_listed(const SharedTable *table, char *const *cells, const Rows *rows, const uint16_t *list,
                       int64_t n) {
  for (int k = 0; k < table->columns; k++) {
    CellKind kind = rows->are_totals && table->kinds[k] == CELL_COUNT ? CELL_ADD : table->kinds[k];
    cell_loop(kind, table->sizes[k])(cells[k], rows->slots, rows->values[k], list, n, table->copy_bytes > NEAR_BYTES);
  }
}

static void add_alone(const Totaller *totaller, char *const *cells, const Rows *rows) {
  int64_t n = rows->count;
  bool skips = rows->guard && memchr(rows->guard, 0, n);
  if (skips) {
    n = 0;
    for (int64_t i = 0; i < rows->count; n += rows->guard[i++]) totaller->rows[n] = (uint16_t)i;
  }
  add_listed(totaller->table, cells, rows, skips ? totaller->rows : NULL, n);
}

// A stripe is every so many runs of slots, each of whole cache lines.
static void add_by_stripes(const Totaller *totaller, const Rows *rows) {
  enum { RUN = 64 };
  SharedTable *table = totaller->table;
  uint32_t counts[MAX_STRIPES] = {0}, last = (uint32_t)table->stripes - 1;
  for (int64_t i = 0; i < rows->count; i++) {
    uint32_t stripe = rows->slots[i] / RUN & last;
    totaller->rows[stripe * totaller->width + counts[stripe]] = (uint16_t)i;
    counts[stripe] += !rows->guard || rows->guard[i];
  }
  // A stripe that another thread holds is left for later, unless all are.
  uint32_t due = (uint32_t)((UINT64_C(1) << table->stripes) - 1), refused = 0;
  for (uint32_t stripe = (uint32_t)totaller->number & last; due; stripe = (stripe + 1) & last) {
    pthread_mutex_t *lock = &table->locks[stripe];
    if (!(due >> stripe & 1)) continue;
    if (counts[stripe] && (refused == due ? pthread_mutex_lock(lock) : pthread_mutex_trylock(lock))) {
      refused |= 1U << stripe;
      continue;
    }
    if (counts[stripe]) {
      add_listed(table, table->cells, rows, totaller->rows + stripe * totaller->width, counts[stripe]);
      pthread_mutex_unlock(lock);
    }
    due &= ~(1U << stripe);
    refused &= due;
  }
}

void totaller_lay_out(Totaller *totaller, SharedTable *table, int64_t width, Arena *arena) {
  totaller->table = table;
  totaller->width = width;
  for (int k = 0; k < table->columns; k++)
    totaller->wide[k] = table->kinds[k] == CELL_WIDE ? arena_take(arena, width, sizeof(Wide)) : NULL;
  totaller->rows = arena_take(arena, width * table->stripes, sizeof *totaller->rows);
  totaller->slots = arena_take(arena, width, sizeof *totaller->slots);
}

void totaller_start(Totaller *totaller, int number) {
  const SharedTable *table = totaller->table;
  totaller->number = number;
  if (!table->copies) return;
  char *memory = memset(table->memory + number * table->copy_bytes, 0, table->copy_bytes);
  for (int k = 0; k < table->columns; memory += column_bytes(table, k++)) totaller->copy[k] = memory;
}

void totaller_add(Totaller *totaller, const Registers *registers, int64_t n) {
  SharedTable *table = totaller->table;
  Rows rows = {n, registers->values[table->index], .guard = registers_optional(registers, table->guard)};
  for (int k = 0; k < table->columns; k++) {
    rows.values[k] = registers->values[table->values[k]];
    if (table->kinds[k] != CELL_WIDE) continue;
    WidenLoop *widen = vector_loops()->widen[routine_type(registers->routine, table->values[k])];
    unsigned losses = widen(totaller->wide[k], rows.values[k], table->factors[k], rows.guard, n);
    if (losses & ~table->losses[k]) table->losses[k] |= losses;
    rows.values[k] = totaller->wide[k];
  }
  if (table->copies || table->stripes == 1)
    add_alone(totaller, table->copies ? totaller->copy : table->cells, &rows);
  else
    add_by_stripes(totaller, &rows);
}

void totaller_finish(Totaller *totaller) {
  const SharedTable *table = totaller->table;
  for (int64_t first = 0; table->copies && first < table->slots; first += totaller->width) {
    Rows rows = {lesser(table->slots - first, totaller->width), totaller->slots, .are_totals = true};
    for (int64_t i = 0; i < rows.count; i++) totaller->slots[i] = (uint32_t)(first + i);
    for (int k = 0; k < table->columns; k++) rows.values[k] = totaller->copy[k] + first * table->sizes[k];
    add_by_stripes(totaller, &rows);
  }
}
