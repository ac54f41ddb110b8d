// Scans of the last `width` rows, in linear time. A back end may do short ones in one pass. Otherwise (van Herk's
// method) each segment is cut into blocks as wide as the window, which is then the start of one block, after the end of
// the block before it. Windows by time have blocks of time, from times.c.
#include "ops/fold.h"

// ---- In one pass ----

// Such a pass also combines the padding around the rows, so a function must not be able to fault.
static bool can_slide(const Fold *f, Row values, int64_t width) {
  const Backend *backend = evaluator_backend(&f->o->evaluator);
  if (!backend->widest_window || (f->callee.closure && f->callee.closure->function->can_fault)) return false;
  int size = 1;
  for (int k = 0; k < fold_width(f); k++)
    if (dtype_size(values.at[k]->type) > size) size = dtype_size(values.at[k]->type);
  return width <= backend->widest_window(f->o->device, fold_width(f), size);
}

static Row slide(Fold *f, Row values, const Scanning *s, int width) {
  values.at[0] = build_sized(&f->o->builder, values.at[0], s->length);
  ScanManner manner = {.exclusive = s->exclusive, .exponents = (int8_t)f->exponents};
  return fold_build_scan(f, values, (ScanParts){.heads = s->heads, .manner = manner, .window = width});
}

// ---- In two scans ----

typedef struct {
  Expr *heads, *blocks; // the first of a segment, and of a block
  Expr *reaches;        // whether a window reaches into the block before
} Blocks;

// Of a u64, without the division, which would take a scan longer than all its other work. Multiplying by the inverse of
// an odd number modulo 2^64 takes its multiples, and nothing else, to the possible quotients.
static Expr *build_is_multiple(Builder *b, Expr *x, uint64_t divisor) {
  uint64_t twos = divisor & -divisor, odd = divisor / twos, inverse = odd;
  while (inverse * odd != 1) inverse *= 2 - inverse * odd;
  Expr *quotient = apply_bits(b, OP_MUL, x, inverse);
  return build_unless(b, apply_bits(b, OP_LE, quotient, UINT64_MAX / odd),
                      build_cast(b, apply_integer(b, OP_AND, x, (int64_t)twos - 1), DTYPE_BOOL));
}

// An exclusive scan has its rows moved on by one, and the gap is a block of its own.
static Blocks lay_out(Operation *o, const Scanning *s, int64_t width) {
  Builder *b = &o->builder;
  Expr *place = build_index(b, s->length);
  if (s->heads) place = apply_integer(b, OP_SUB, build_running(b, OP_ADD, build_integer(b, DTYPE_I64, 1), s->heads), 1);
  Expr *heads = apply_integer(b, OP_EQ, place, 0);
  if (s->exclusive) place = apply_integer(b, OP_SUB, place, 1);
  Expr *count = build_cast(b, place, DTYPE_U64), *starts = build_is_multiple(b, count, (uint64_t)width),
       *ends = build_is_multiple(b, apply_integer(b, OP_ADD, count, 1), (uint64_t)width);
  Expr *masks[] = {heads, build_either(b, heads, starts), build_unless(b, apply_integer(b, OP_GE, place, width), ends)};
  if (s->heads) {
    Expr *bits = build_integer(b, DTYPE_U8, 0);
    for (int k = 0; k < 3; k++)
      bits = build_apply(b, OP_OR, bits, apply_integer(b, OP_SHL, build_cast(b, masks[k], DTYPE_U8), k));
    bits = operation_store(o, bits);
    for (int k = 0; k < 3; k++) masks[k] = build_cast(b, apply_integer(b, OP_AND, bits, 1 << k), DTYPE_BOOL);
  }
  return (Blocks){masks[0], masks[1], masks[2]};
}

// From each row to the end of its block, in memory.
static Row store_ends(Fold *f, Row values, Expr *blocks, int64_t length) {
  Builder *b = &f->o->builder;
  Expr *tails = build_either(b, build_view(b, blocks, length, -1, length), build_below(b, length, 1));
  Row backwards = fold_view(f, fold_widen(f, values), length - 1, -1, length);
  f->mirrored = true;
  Row ends = fold_scan(f, backwards, &(Scanning){length, .heads = tails});
  f->mirrored = false;
  ends = fold_view(f, ends, length - 1, -1, length);
  operation_store_columns(f->o, ends.at, fold_width(f), length);
  return ends;
}

// Replaces the heads by flags that are cheap to read again.
static Row join_blocks(Fold *f, Row values, const Scanning *s, int64_t width, Expr **heads) {
  Blocks at = lay_out(f->o, s, width);
  Row ends = fold_view(f, store_ends(f, values, at.blocks, s->length), 1 - width, 1, s->length);
  Row row = fold_scan(f, values, &(Scanning){s->length, .heads = at.blocks});
  *heads = at.heads;
  return fold_choose(f, at.reaches, fold_combine(f, ends, row, at.reaches), row);
}

static Row take_row(const Fold *f, Row row, Expr *index, Expr *guard) {
  for (int k = 0; k < fold_width(f); k++) row.at[k] = build_take(&f->o->builder, row.at[k], index, guard, NULL);
  return row;
}

// Likewise for windows of any widths. The heads become the rows that have nothing else in theirs.
static Row join_windows(Fold *f, Row values, const Scanning *s, Expr **heads) {
  Builder *b = &f->o->builder;
  const Windows *at = s->windows;
  Row ends = store_ends(f, values, at->blocks, s->length), front = take_row(f, ends, at->firsts, at->reaches);
  if (at->middles)
    front = fold_choose(f, at->passes, fold_combine(f, front, take_row(f, ends, at->middles, at->passes), at->passes),
                        front);
  Row row = fold_scan(f, values, &(Scanning){s->length, at->blocks, .exclusive = s->exclusive});
  Expr *joins = build_unless(b, at->reaches, s->exclusive ? at->blocks : NULL);
  *heads = build_unless(b, at->blocks, at->reaches);
  if (s->exclusive) row = fold_choose(f, at->blocks, front, row);
  return fold_choose(f, joins, fold_combine(f, front, row, joins), row);
}

// ---- Either way ----

// For more products than a row has room for, with their exponents.
static Row multiply_each(const Fold *f, Row values, const Scanning *s, int64_t width) {
  for (int k = 0; k < f->columns; k++) {
    Fold one = {f->o, FOLD_OPERATOR, OP_MUL, 1, .types = {f->types[k]}};
    Scanning own = {s->length,    s->heads,           {{s->init.at[k]}}, {{s->carried.at[k]}},
                    s->exclusive, {{s->blank.at[k]}}, s->walks,          s->windows};
    values.at[k] = build_result(&f->o->builder, fold_window(&one, (Row){{values.at[k]}}, &own, width).at[0], s->length);
  }
  return values;
}

Row fold_window(Fold *f, Row values, const Scanning *s, int64_t width) {
  int64_t length = s->length;
  if (fold_width(f) + fold_count_products(f) > MAX_COLUMNS) return multiply_each(f, values, s, width);
  if (width >= length && !s->windows) return fold_scan(f, values, s);
  Builder *b = &f->o->builder;
  Expr *heads = s->heads ? s->heads : build_below(b, length, 1);
  Row moved = s->exclusive ? fold_view(f, values, -1, 1, length) : values;
  f->exponents = fold_count_products(f);
  Row wide = fold_widen(f, values);
  Row row = s->windows                  ? join_windows(f, values, s, &heads)
            : width == 1                ? fold_widen(f, moved)
            : can_slide(f, wide, width) ? slide(f, wide, s, (int)width)
                                        : join_blocks(f, moved, s, width, &heads);
  if (s->init.at[0]) row = fold_combine(f, fold_widen(f, s->init), row, s->exclusive ? build_not(b, heads) : NULL);
  row = fold_narrow(f, row);
  return s->exclusive ? fold_choose(f, heads, s->init.at[0] ? s->init : s->blank, row) : row;
}
