// The rows of the whole array, or of each segment, folded to a total.
#include "ops/parts.h"
#include "ops/reduce.h"

// Init is no element, so it leaves the flag off, unless a function would then pass over it.
static Row build_front(Reduction *r, int64_t length) {
  const Fold *f = &r->fold;
  Row front = !has_front(f) ? (Row){0} : r->carried.at[0] ? r->carried : reduction_init(r, length);
  if (front.at[0] && !r->carried.at[0])
    front.at[f->columns] = build_constant(&r->o.builder, DTYPE_BOOL, !fold_has_identity(f));
  return front;
}

// Whether init turns the flag on, which so has to be found apart.
static bool init_hides_flag(const Reduction *r) {
  const Fold *f = &r->fold;
  return f->flagged && has_front(f) && r->init.at[0] && !r->carried.at[0] && !fold_has_identity(f);
}

static Row scan_rows(Reduction *r, Row row, Expr *heads) {
  Fold *f = &r->fold;
  Row scanned = fold_scan(f, row, &(Scanning){r->length, heads, .init = build_front(r, r->length)});
  if (init_hides_flag(r))
    scanned.at[f->columns] =
        build_running(&r->o.builder, OP_OR, build_sized(&r->o.builder, row.at[f->columns], r->length), heads);
  return scanned;
}

// In one pass, for a fold that commutes. Constants if the host is to have the result, and otherwise one row in memory.
static Row reduce_in_any_order(Reduction *r, Row row) {
  Operation *o = &r->o;
  Builder *b = &o->builder;
  Fold *f = &r->fold;
  f->exponents = fold_count_products(f);
  row = fold_widen(f, row);
  Row nothing = fold_nothing(f), combined = fold_combiner(f), front = fold_widen(f, build_front(r, 1));
  Goal goal;
  goal_start(&goal, SINK_REDUCE, r->length, NULL);
  goal.count = fold_width(f);
  for (int k = 0; k < goal.count; k++) {
    goal.values[k] = row.at[k];
    goal.combined[k] = combined.at[k];
    goal.identities[k] = nothing.at[k]->constant;
  }
  // The order of a float sum depends on the kind of pass, and must not depend on fusion.
  goal.without_scan = fold_rounds(f);
  Bits totals[MAX_COLUMNS] = {0};
  bool stays = reduction_gives_arrays(r->options) && !r->options->carry;
  if (stays) operation_outcome(o, &goal, row.at);
  operation_run(o, &goal, totals);
  for (int k = 0; !stays && k < goal.count; k++) row.at[k] = build_constant(b, row.at[k]->type, totals[k]);
  return fold_narrow(f, front.at[0] ? fold_combine(f, front, row, NULL) : row);
}

static Row reduce_whole(Reduction *r, Row row, Expr *mask) {
  Fold *f = &r->fold;
  if (r->length == 0) return fold_nothing(f);
  if (f->serial) return fold_last(f, scan_rows(r, row, NULL), r->length);
  if (!mask && r->statistic.name && f->method == FOLD_OPERATOR) {
    // The count is known.
    if (--f->columns) row = reduce_in_any_order(r, row);
    row.at[f->columns++] = build_integer(&r->o.builder, DTYPE_I64, r->length);
    return row;
  }
  if (fold_has_identity(f)) return reduce_in_any_order(r, row);
  if (f->method == FOLD_OPERATOR && !mask) return fold_view(f, row, f->op == OP_FIRST ? 0 : r->length - 1, 1, 1);
  return fold_last(f, scan_rows(r, row, NULL), r->length);
}

// Offsets say how many totals there are, and a result that is spread does not show it.
static bool stays_uncounted(const Reduction *r) {
  const Segmentation *s = &r->segments;
  bool is_unknown = s->given->kind == SEGMENTS_RUNS || s->given->kind == SEGMENTS_HEADS;
  return (s->offsets || (is_unknown && r->options->spread)) && r->length > 0 && !may_look(&r->o);
}

// After the last segment come copies of it, which fault only if it does; or, where they are counts for a sort, zeros.
static void keep_uncounted(Reduction *r, Row *row, Expr *ends, int64_t most) {
  Builder *b = &r->o.builder;
  Expr *count = select_uncounted(&r->o, ends, row->at, fold_width(&r->fold), most), *index = build_index(b, most);
  Expr *places = build_apply(b, OP_MIN, index, apply_integer(b, OP_SUB, count, 1));
  for (int k = 0; k < fold_width(&r->fold); k++)
    row->at[k] = needs_order(r->options) ? build_select(b, build_apply(b, OP_LT, index, count), row->at[k],
                                                        build_constant(b, row->at[k]->type, 0))
                                         : build_take(b, row->at[k], places, NULL, NULL);
}

// A scan, of which only the last row of each segment is kept. Gives their number.
static int64_t keep_last_rows(Reduction *r, Row *row) {
  Builder *b = &r->o.builder;
  Segmentation *s = &r->segments;
  for (int k = 0; k < fold_width(&r->fold); k++) row->at[k] = segments_arrange(s, row->at[k]);
  Expr *heads = segments_heads(s, false);
  *row = scan_rows(r, *row, heads);
  // Groups are often few, and counting their flags spares each column room for all elements.
  if (s->given->kind == SEGMENTS_BY && s->count == ANY_LENGTH)
    s->count = (int64_t)operation_total(&r->o, OP_ADD, build_cast(b, heads, DTYPE_I64));
  bool is_exact = s->count != ANY_LENGTH && !s->offsets;
  int64_t most = s->count != ANY_LENGTH && s->count < r->length ? s->count : r->length;
  Expr *ends = build_reverse(b, segments_heads(s, true));
  if (!stays_uncounted(r)) return select_columns(&r->o, ends, row->at, fold_width(&r->fold), most, is_exact);
  keep_uncounted(r, row, ends, most);
  return most;
}

// Gives their number.
static int64_t reduce_segments(Reduction *r, Row *row, Expr *mask) {
  Fold *f = &r->fold;
  Segmentation *s = &r->segments;
  segments_find(s);
  if (!mask && r->statistic.name == REDUCE_COUNT && !s->offsets && !stays_uncounted(r)) {
    segments_bounds(s, &row->at[0]);
    return s->count;
  }
  bool knows_counts = !mask && r->statistic.name == REDUCE_MEAN && segments_are_lines(s);
  f->columns -= knows_counts;
  Walks walks = {0};
  if (segments_are_lines(s) && !init_hides_flag(r)) walks = fold_choose_walks(f, r->length, s->width, s->inner, true);
  if (walks.piece) *row = fold_scan(f, *row, &(Scanning){r->length, .init = build_front(r, r->length), .walks = walks});
  int64_t count = walks.piece ? s->count : keep_last_rows(r, row);
  if (knows_counts) segments_bounds(s, &row->at[f->columns++]);
  return count;
}

// Offsets may give segments without elements, which the scan has passed over.
static Row insert_empty_segments(Reduction *r, Row row) {
  Builder *b = &r->o.builder;
  Expr *lengths;
  segments_bounds(&r->segments, &lengths);
  Expr *filled = apply_integer(b, OP_GT, lengths, 0);
  Expr *places = apply_integer(b, OP_SUB, build_running(b, OP_ADD, build_cast(b, filled, DTYPE_I64), NULL), 1);
  for (int k = 0; k < fold_width(&r->fold); k++)
    if (row.at[k]->length != ANY_LENGTH) row.at[k] = build_take(b, row.at[k], places, filled, NULL);
  return fold_choose(&r->fold, filled, row, fold_nothing(&r->fold));
}

Row reduction_totals(Reduction *r, Row row, Expr *mask) {
  Fold *f = &r->fold;
  const FoldOptions *options = r->options;
  bool counts = r->statistic.name || f->method == FOLD_EXTREME, is_whole = !options->segments.kind;
  f->flagged = mask && !counts && (!nothing_has_result(f) || term_given(r->empties[r->first]) || options->carry);
  if (options->segments.kind == SEGMENTS_BY && reduce_by_key(r, &row, mask)) {
    r->o.length = r->segments.count;
  } else {
    row = fold_present(f, row, mask);
    if (is_whole) row = reduce_whole(r, row, mask);
    r->o.length = is_whole ? 1 : reduce_segments(r, &row, mask);
  }
  if (!f->flagged) row.at[f->columns] = build_constant(&r->o.builder, DTYPE_BOOL, r->length > 0 || !is_whole);
  f->flagged = true;
  if (!r->segments.offsets || options->spread || (r->o.length == r->segments.count && !stays_uncounted(r))) return row;
  r->o.length = r->segments.count;
  return insert_empty_segments(r, row);
}
