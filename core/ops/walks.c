// Lines of one width, in passes that walk along them. A long line is cut into pieces. Their totals are lines again, to
// be reduced, or scanned for what is in front of each piece.
#include <assert.h>

#include "ops/fold.h"

Walks fold_choose_walks(const Fold *f, int64_t length, int64_t width, int64_t inner, bool for_totals) {
  Walks walks = {lesser(width, length), inner, .for_totals = for_totals};
  if (f->o->builder.status || length == 0 || walks.width > INT32_MAX) return walks;
  walks.piece = evaluator_backend(&f->o->evaluator)->choose_piece(&walks, length, f->serial);
  if (walks.piece && walks_count(&walks, length) > MAX_WALKS) walks.piece = 0;
  return walks;
}

static Row store_totals(Fold *f, Row values, ScanManner manner, Walks walks, int64_t length) {
  manner.exclusive = false;
  walks.for_totals = true;
  Row totals = fold_build_scan(f, values, (ScanParts){.manner = manner, .walks = walks});
  evaluate_columns(&f->o->evaluator, &f->o->builder, totals.at, fold_width(f), length, walks_count(&walks, length));
  return totals;
}

Row fold_walks(Fold *f, Row values, ScanManner manner, Walks walks, int64_t length) {
  assert(walks.piece);
  int64_t pieces = walks_in_line(&walks, walks.width), count = walks_count(&walks, length);
  if (pieces == 1 && !walks.for_totals)
    return fold_build_scan(f, values, (ScanParts){.manner = manner, .walks = walks});
  Row totals = store_totals(f, values, manner, walks, length);
  if (pieces == 1 || f->o->builder.status) return totals;
  totals =
      fold_walks(f, totals, (ScanManner){0}, fold_choose_walks(f, count, pieces, walks.inner, walks.for_totals), count);
  if (walks.for_totals) return totals;
  operation_store_columns(f->o, totals.at, fold_width(f), count);
  return fold_build_scan(f, values, (ScanParts){.manner = manner, .walks = walks, .fronts = totals.at});
}

Expr *reduce_lines(Operation *o, Operator op, Expr *x, int64_t width) {
  Fold f = {o, FOLD_OPERATOR, op, 1, .types = {x->type}};
  Walks walks = fold_choose_walks(&f, x->length, width, 1, true);
  if (!walks.piece) return REFUSE(o, "the array is too long");
  return fold_scan(&f, (Row){{x}}, &(Scanning){x->length, .walks = walks}).at[0];
}
