// A table of totals that fits shared memory takes one pass, or one for each few columns. For a much larger one the rows
// are first dealt: partitioned, in no order, into windows of slots that fit. Without room for that, a pass is slow.
#include "ops/table.h"

#include <inttypes.h>

#include "ops/fold.h"

// Some rows, and the columns that are to take them.
typedef struct {
  Operation *o;
  int count;
  Column *columns;
  const Region *cells;
  int64_t extent;
  Expr *slots, *used;
  Expr *values[MAX_TABLE_COLUMNS]; // perhaps in a narrower type than the column's own
  Table table;
  Region ends; // of the windows
  bool is_checked;
} Rows;

static bool can_deal(const Operation *o) { return evaluator_backend(&o->evaluator)->deals; }

int64_t table_long_length(const Operation *o) { return can_deal(o) ? (int64_t)o->device->l2_bytes / 16 : 1 << 14; }

bool table_is_small(const Operation *o, int64_t length, int64_t extent, int slot_bytes) {
  return extent <= length / 4 && (can_deal(o) ? extent <= table_room(o->device, slot_bytes) : length >= 1 << 16);
}

static int bytes_of(const Column *column) { return cell_bytes(column->kind, column->cell); }

// How many slots fit a block if it takes one column at a time, or else all.
static int64_t room_for(const Rows *r, bool all) {
  int widest = 4, sum = 0;
  for (int k = 0; k < r->count; k++) {
    sum += bytes_of(&r->columns[k]);
    if (bytes_of(&r->columns[k]) > widest) widest = bytes_of(&r->columns[k]);
  }
  return table_room(r->o->device, all && sum ? sum : widest);
}

static void start_goal(Goal *goal, SinkKind kind, const Rows *r) {
  goal_start(goal, kind, r->slots->length, NULL);
  goal->count = 0;
  goal->index = r->slots;
  goal->guard = r->used;
  goal->table = r->table;
  goal->without_scan = true;
  goal->checks = r->is_checked ? CHECKS_DONE : CHECKS_TOO;
}

static void add_column(Goal *goal, const Rows *r, int k) {
  Builder *b = &r->o->builder;
  const Column *column = &r->columns[k];
  Expr *values =
      column->values ? build_cast(b, r->values[k], column->values->type) : build_constant(b, column->cell, 0);
  goal->table.cells[goal->count] = (uint8_t)column->kind;
  goal->identities[goal->count] = column->parameter;
  goal->outputs[goal->count] = r->cells[k];
  goal->values[goal->count++] = column->encode ? column->encode(b, column, values) : values;
}

// Each pass takes as many columns as fit, unless even one does not.
static void run_totals(const Rows *r) {
  int64_t slots = r->table.windowed ? INT64_C(1) << r->table.window_bits : r->extent;
  bool splits = can_deal(r->o) && slots <= room_for(r, false);
  for (int first = 0, end = 0; first < r->count; first = end) {
    Goal goal;
    Bits losses[MAX_COLUMNS] = {0};
    start_goal(&goal, SINK_TOTAL, r);
    for (int bytes = 0; end < r->count; end++) {
      bytes += bytes_of(&r->columns[end]);
      if (splits && slots > table_room(r->o->device, bytes)) break;
      goal.table.reports = goal.table.reports || r->columns[end].reports;
      add_column(&goal, r, end);
    }
    goal.outputs[goal.count] = r->ends;
    operation_run(r->o, &goal, losses);
    for (int k = first; k < end; k++)
      for (int flag = 0; losses[k - first]; flag++, losses[k - first] >>= 8)
        r->columns[k].losses |= (losses[k - first] & 1) << flag;
  }
}

// ---- Dealing ----

static int64_t count_windows(int64_t extent, int bits) { return ((extent - 1) >> bits) + 1; }

// Larger windows are dealt in longer runs, but a table takes longer to hand in, and may need a pass for each column.
static int choose_window_bits(const Rows *r) {
  enum { FEW_WINDOWS = 64, USUAL_WINDOWS = MAX_WINDOWS / 2, MOST_BITS = 16 };
  int bits = 0;
  while (count_windows(r->extent, bits) > FEW_WINDOWS && INT64_C(2) << bits <= room_for(r, true) && bits < MOST_BITS)
    bits++;
  int wider = bits;
  while (count_windows(r->extent, wider) > USUAL_WINDOWS && INT64_C(2) << wider <= room_for(r, false) &&
         wider < MOST_BITS)
    wider++;
  return count_windows(r->extent, wider) <= MAX_WINDOWS ? wider : bits;
}

// A load of new memory.
static Expr *take_memory(Operation *o, Dtype type, int64_t length, Region *region) {
  Expr *memory = operation_allocate(o, type, length);
  *region = region_packed(memory->load.region.buffer, type, length);
  return memory;
}

// Where each window's rows start.
static Expr *find_starts(const Rows *r, int bits) {
  Builder *b = &r->o->builder;
  int64_t windows = count_windows(r->extent, bits);
  Column column = {CELL_COUNT, .cell = DTYPE_U32};
  Region cells;
  Expr *counts = take_memory(r->o, DTYPE_U32, windows, &cells);
  run_totals(&(Rows){r->o, 1, &column, &cells, windows, apply_integer(b, OP_SHR, r->slots, bits), r->used,
                     .table = {.fresh = true}, .is_checked = true});
  Expr *starts = build_starts(b, counts);
  operation_store_columns(r->o, &starts, 1, windows);
  return starts;
}

// Makes the goal move each of the values once, and gives each column its number there, or -1. Returns a row's bytes.
static int list_moves(Goal *goal, const Rows *r, int *moves) {
  int bytes = 0;
  for (int k = 0; k < r->count; k++) {
    moves[k] = -1;
    if (!r->values[k] || r->values[k]->length == ANY_LENGTH) continue;
    for (moves[k] = 0; moves[k] < goal->count && goal->values[moves[k]] != r->values[k];) moves[k]++;
    if (moves[k] < goal->count) continue;
    goal->values[goal->count++] = r->values[k];
    bytes += dtype_size(r->values[k]->type);
  }
  return bytes;
}

// Into windows whose starts are in memory, where they turn into the ends.
static void deal_once(Rows *r, int bits, Expr *starts, bool is_last) {
  Operation *o = r->o;
  Builder *b = &o->builder;
  int64_t length = r->slots->length;
  int moves[MAX_TABLE_COLUMNS];
  Expr *moved[MAX_TABLE_COLUMNS] = {0};
  Goal goal;
  start_goal(&goal, SINK_DEAL, r);
  list_moves(&goal, r, moves);
  goal.table.outer_bits = r->table.window_bits;
  goal.table.window_bits = (int8_t)bits;
  for (int k = 0; k < goal.count; k++) moved[k] = take_memory(o, goal.values[k]->type, length, &goal.outputs[k]);
  Expr *slots = take_memory(o, is_last ? DTYPE_U16 : DTYPE_U32, length, &goal.outputs[goal.count]);
  if (b->status) return;
  r->ends = goal.outputs[goal.count + 1] = starts->load.region;
  operation_run(o, &goal, NULL);

  r->table = goal.table;
  r->table.windowed = r->is_checked = true;
  for (int k = 0; k < r->count; k++)
    if (moves[k] >= 0) r->values[k] = moved[moves[k]];
  r->slots = is_last ? apply_integer(b, OP_AND, build_cast(b, slots, DTYPE_U32), (1 << bits) - 1) : slots;
  if (is_last || !r->used) {
    r->used = NULL;
    return;
  }
  Expr *kept = build_view(b, starts, starts->length - 1, 0, length);
  r->used = build_apply(b, OP_LT, build_cast(b, build_index(b, length), DTYPE_U32), kept);
}

// Too many windows take two deals, the first into outer windows of several each. Without room, the rows stay as they
// are.
static void deal(Rows *r) {
  Operation *o = r->o;
  Builder *b = &o->builder;
  int bits = choose_window_bits(r), inner = 0, moves[MAX_TABLE_COLUMNS];
  int64_t windows = count_windows(r->extent, bits);
  while (windows > MAX_WINDOWS && count_windows(windows, inner) > 2 << inner) inner++;
  Goal goal = {0};
  if (b->status || count_windows(windows, inner) > MAX_WINDOWS ||
      deal_bytes(DEALT_ROWS, list_moves(&goal, r, moves)) > o->device->shared_per_block)
    return;
  const Expr *before = b->last;
  Rows dealt = *r;
  Expr *starts = find_starts(r, bits);
  if (inner) {
    Expr *outer = build_view(b, starts, 0, INT64_C(1) << inner, count_windows(windows, inner));
    operation_store_columns(o, &outer, 1, outer->length);
    deal_once(&dealt, bits + inner, outer, false);
  }
  deal_once(&dealt, bits, starts, true);
  if (!method_backs_out(o, before)) *r = dealt;
}

// A few passes, each for a part of the slots, read no more than dealing would move.
static void total_in_parts(const Rows *r, int64_t parts) {
  Builder *b = &r->o->builder;
  int64_t size = (r->extent - 1) / parts + 1;
  Region cells[MAX_TABLE_COLUMNS];
  Rows part = *r;
  part.cells = cells;
  for (int64_t first = 0; first < r->extent; first += size, part.is_checked = true) {
    part.extent = lesser(r->extent - first, size);
    part.slots = apply_integer(b, OP_SUB, r->slots, first);
    part.used = build_both(b, r->used, apply_integer(b, OP_LT, part.slots, part.extent));
    for (int k = 0; k < r->count; k++) {
      int64_t words = r->cells[k].end / r->extent;
      cells[k] = (Region){r->cells[k].buffer, r->cells[k].type, first * words, 1, 0, part.extent * words};
    }
    run_totals(&part);
  }
}

static void total_rows(Rows *r, bool is_local) {
  enum { MOST_PARTS = 3 };
  if (can_deal(r->o) && r->extent > room_for(r, false) && r->slots->length >= table_long_length(r->o) && !is_local) {
    int64_t parts = (r->extent - 1) / room_for(r, true) + 1;
    bool is_costly = r->slots->costly;
    for (int k = 0; k < r->count; k++) is_costly = is_costly || (r->values[k] && r->values[k]->costly);
    if (parts <= MOST_PARTS && !is_costly) {
      total_in_parts(r, parts);
      return;
    }
    deal(r);
  }
  run_totals(r);
}

// ---- The table ----

// What the values were cast from, if that is narrower.
static Expr *narrowest(Expr *values) {
  if (!values) return NULL;
  expr_lock();
  bool widens = values->kind == EXPR_CAST && dtype_size(values->operands[0]->type) < dtype_size(values->type);
  Expr *narrow = widens ? values->operands[0] : values;
  expr_unlock();
  return narrow;
}

// A scan must be within a result, so that the planner can store it.
static Expr *part_of(Builder *b, Expr *x, int64_t first, int64_t length) {
  if (!x || x->length == ANY_LENGTH) return x;
  if (x->costly) x = build_result(b, x, x->length);
  return length < x->length ? build_view(b, x, first, 1, length) : x;
}

static void take_rows(Rows r, const Filling *filling, int64_t first, int64_t length) {
  Builder *b = &r.o->builder;
  const Expr *before = b->last;
  r.slots = part_of(b, build_cast(b, filling->slots.index, DTYPE_U32), first, length);
  r.used = part_of(b, filling->slots.used, first, length);
  for (int k = 0; k < r.count; k++) {
    int same = 0;
    while (r.columns[same].values != r.columns[k].values) same++;
    r.values[k] = same < k ? r.values[same] : part_of(b, narrowest(r.columns[k].values), first, length);
  }
  r.table = (Table){.fresh = first == 0};
  total_rows(&r, facts_monotone(filling->slots.facts));
  builder_trim(b, before, NULL, 0);
}

void carry_to_top(Builder *b, Expr **high, Expr **top) {
  Expr *carry = apply_integer(b, OP_IDIV, build_cast(b, *high, DTYPE_I64), INT64_C(1) << 32);
  *top = *top ? build_apply(b, OP_ADD, *top, carry) : carry;
  *high = apply_integer(b, OP_AND, *high, UINT32_MAX);
}

// So that the cells have room for as many rows again.
static void make_room(Operation *o, Column *column, Region cells) {
  Expr *high = column->high;
  carry_to_top(&o->builder, &high, &column->top);
  operation_store_columns(o, &column->top, 1, high->length);
  Goal goal;
  goal_start(&goal, SINK_STORE, high->length, high);
  goal.outputs[0] = (Region){cells.buffer, DTYPE_U64, 1, 2, 0, high->length};
  operation_run(o, &goal, NULL);
}

static void fill_columns(Operation *o, Column *columns, int count, const Filling *filling) {
  Builder *b = &o->builder;
  int64_t length = filling->slots.index->length, extent = filling->extent;
  Region cells[MAX_TABLE_COLUMNS];
  for (int k = 0; k < count; k++) {
    bool is_wide = columns[k].kind == CELL_WIDE;
    Expr *words = take_memory(o, is_wide ? DTYPE_U64 : columns[k].cell, extent << is_wide, &cells[k]);
    columns[k].cells = is_wide ? build_view(b, words, 0, 2, extent) : words;
    columns[k].high = is_wide ? build_view(b, words, 1, 2, extent) : NULL;
  }
  for (int64_t first = 0; first < length && !b->status; first += MAX_TABLE_ROWS) {
    take_rows((Rows){o, count, columns, cells, extent, .is_checked = filling->is_checked}, filling, first,
              lesser(length - first, MAX_TABLE_ROWS));
    for (int k = 0; k < count && length > MAX_TABLE_ROWS; k++)
      if (columns[k].high) make_room(o, &columns[k], cells[k]);
  }
}

void table_fill(Operation *o, Column *columns, int count, const Filling *filling) {
  if (filling->extent >= UINT32_MAX)
    REFUSE(o, "there are %" PRId64 " slots to total, and the most is 2^32 - 2", filling->extent);
  for (int first = 0; first < count; first += MAX_TABLE_COLUMNS)
    fill_columns(o, columns + first, count - first < MAX_TABLE_COLUMNS ? count - first : MAX_TABLE_COLUMNS, filling);
}
