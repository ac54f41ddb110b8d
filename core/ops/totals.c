// Every operator becomes one on unsigned cells that start as 0. Float sums have their own file.
#include "ops/totals.h"

#include "ops/exact_sum.h"

// A flip of some bits makes the identity 0, a minimum a maximum, and "and" into "or".
static Expr *encode_plain(Builder *b, const Column *column, Expr *x) {
  x = build_cast(b, x, dtype_computed(x->type));
  Dtype type = dtype_unsigned(x->type);
  if (!dtype_is_float(x->type))
    return build_cast(b, apply_nonzero(b, OP_XOR, build_cast(b, x, type), column->parameter), column->cell);
  return apply_bits(b, OP_KEY, build_bitcast(b, x, type), column->parameter);
}

static Column plain_column(const Total *total, int64_t length) {
  static const CellKind kinds[OP_COUNT] = {
      [OP_ADD] = CELL_ADD, [OP_MUL] = CELL_MUL, [OP_MIN] = CELL_MAX, [OP_MAX] = CELL_MAX,
      [OP_AND] = CELL_OR,  [OP_OR] = CELL_OR,   [OP_XOR] = CELL_XOR};
  Dtype type = dtype_computed(total->values->type);
  if (total->op == OP_ADD && total->values->length == ANY_LENGTH)
    return (Column){CELL_COUNT, .cell = length > UINT32_MAX ? DTYPE_U64 : DTYPE_U32};
  Column column = {kinds[total->op], dtype_size(type) == 8 ? DTYPE_U64 : DTYPE_U32, total->values,
                   .encode = encode_plain};
  operator_identity(total->op, type, &column.parameter);
  if (dtype_is_float(type)) column.parameter = (Bits)(total->op == OP_MIN) << (8 * dtype_size(type) - 1);
  return column;
}

static Expr *finish_plain(Builder *b, const Total *total, const Column *column) {
  Dtype type = dtype_computed(total->values->type);
  Expr *x = column->cells;
  if (column->kind == CELL_COUNT)
    x = build_apply(b, OP_MUL, build_cast(b, x, type), total->values);
  else if (dtype_is_float(type))
    x = build_bitcast(b, apply_bits(b, OP_OF_KEY, x, column->parameter), type);
  else
    x = apply_nonzero(b, OP_XOR, build_cast(b, x, type), column->parameter);
  x = build_cast(b, x, total->values->type);
  return total->start ? build_apply(b, total->op, total->start, x) : x;
}

// They share their passes. All but float sums are done after the first round.
static void find_totals(Operation *o, Total *totals, int count, Filling filling) {
  Builder *b = &o->builder;
  ExactSum sums[MAX_TABLE_COLUMNS];
  for (int k = 0; k < count; k++)
    sums[k] = is_float_sum(totals[k].op, totals[k].values->type) ? exact_sum_start(o, &totals[k], &filling.slots)
                                                                 : (ExactSum){0};
  for (; !b->status; filling.is_checked = true) {
    Column columns[MAX_SUM_COLUMNS * MAX_TABLE_COLUMNS];
    int firsts[MAX_TABLE_COLUMNS + 1] = {0};
    for (int k = 0; k < count; k++) {
      Column *next = columns + firsts[k];
      if (!sums[k].o && !filling.is_checked) *next = plain_column(&totals[k], filling.slots.index->length);
      firsts[k + 1] = firsts[k] + (sums[k].o ? exact_sum_ask(&sums[k], next) : !filling.is_checked);
    }
    if (!firsts[count]) break;
    table_fill(o, columns, firsts[count], &filling);
    for (int k = 0; k < count && !b->status; k++)
      if (sums[k].o)
        exact_sum_take(&sums[k], columns + firsts[k], firsts[k + 1] - firsts[k]);
      else if (!filling.is_checked)
        totals[k].values = finish_plain(b, &totals[k], columns + firsts[k]);
  }
  for (int k = 0; k < count && !b->status; k++)
    if (sums[k].o) totals[k].values = exact_sum_finish(&sums[k]);
}

void totals_by_slot(Operation *o, Total *totals, int count, const Indices *slots, int64_t extent) {
  Builder *b = &o->builder;
  bool has_rows = slots->index->length > 0 && extent > 0;
  for (Total *total = totals; total < totals + count; total++)
    if (total->start && total->start->length == 1 && extent != 1)
      total->start = build_view(b, total->start, 0, 0, extent);
  for (int first = 0; has_rows && first < count; first += MAX_TABLE_COLUMNS)
    find_totals(o, totals + first, count - first < MAX_TABLE_COLUMNS ? count - first : MAX_TABLE_COLUMNS,
                (Filling){*slots, .extent = extent});
  for (Total *total = totals; (!has_rows || b->status) && total < totals + count; total++) {
    Bits identity = 0;
    operator_identity(total->op, total->values->type, &identity);
    total->values =
        build_sized(b, total->start ? total->start : build_constant(b, total->values->type, identity), extent);
  }
}
