// Results whose length depends on the values: dropping elements, and repeating them.
#include <inttypes.h>

#include "ops/join.h"
#include "ops/order.h"
#include "ops/parts.h"
#include "ops/segments.h"

// ---- Compaction. The number kept is known only after the pass, which so writes to memory that has room for all. ----

// Moving a result to memory of its own size costs a copy, so it stays if it fills more than this part of its room.
enum { SPARSEST_FILL = 4 };

static Status shrink(Evaluator *evaluator, Region *roomy, int64_t kept) {
  Buffer *tight;
  TRY(evaluator_allocate(evaluator, roomy->type, kept, &tight));
  Status status = kept ? buffer_copy(tight, 0, roomy->buffer, 0, buffer_bytes(tight), evaluator->stream) : STATUS_OK;
  buffer_release(roomy->buffer);
  roomy->buffer = tight;
  return status;
}

// *kept is the room, and then the number, unless the goal leaves that on the device.
static Status compact(Evaluator *evaluator, Goal *goal, int64_t *kept) {
  int64_t room = *kept;
  Bits outcome[MAX_COLUMNS] = {(Bits)room};
  for (int k = 0; k < goal->count; k++) goal->outputs[k] = region_packed(NULL, goal->values[k]->type, room);
  Status status = evaluate(evaluator, goal, goal->outcome ? NULL : outcome);
  *kept = (int64_t)outcome[0];
  for (int k = 0; !status && *kept <= room / SPARSEST_FILL && k < goal->count; k++)
    status = shrink(evaluator, &goal->outputs[k], *kept);
  for (int k = 0; status && k < goal->count; k++) {
    buffer_release(goal->outputs[k].buffer);
    goal->outputs[k].buffer = NULL;
  }
  return status;
}

// With `counted`, nothing waits: the columns have `most` elements, and it gets the number that were kept, as an i64.
static int64_t keep_where(Operation *o, Expr *mask, Expr **columns, int count, int64_t most, Expr **counted,
                          bool without_scan) {
  Builder *b = &o->builder;
  Goal goal;
  goal_start(&goal, SINK_COMPACT, mask->length, NULL);
  goal.count = count;
  goal.guard = mask;
  goal.without_scan = without_scan;
  for (int k = 0; k < count; k++) {
    goal.values[k] = build_guarded(b, columns[k], mask);
    goal.outputs[k].buffer = NULL;
  }
  if (counted) operation_outcome(o, &goal, counted);
  if (b->status) return 0;
  b->status = compact(&o->evaluator, &goal, &most);
  // Where there is no room for all, a pass that counts goes first.
  if (b->status == STATUS_OUT_OF_MEMORY && !counted && mask->length > 0) {
    b->status = STATUS_OK;
    most = (int64_t)operation_total(o, OP_ADD, build_cast(b, mask, DTYPE_I64));
    if (!b->status) b->status = compact(&o->evaluator, &goal, &most);
  }
  for (int k = 0; k < count; k++) columns[k] = build_unclaimed(b, goal.outputs[k].buffer, columns[k]->type, most);
  return most;
}

int64_t select_columns(Operation *o, Expr *mask, Expr **columns, int count, int64_t most, bool is_exact) {
  Expr *counted;
  return keep_where(o, mask, columns, count, most, is_exact ? &counted : NULL, false);
}

Expr *select_uncounted(Operation *o, Expr *mask, Expr **columns, int count, int64_t most) {
  Expr *counted;
  keep_where(o, mask, columns, count, most, &counted, false);
  return build_view(&o->builder, counted, 0, 0, most);
}

// ---- Into arrays that have room for all. The last target takes the count. ----

static void check_room(Operation *o, const Term *values, int width, int64_t length) {
  const Array *count = o->targets[width];
  for (int k = 0; k < width; k++) {
    const Array *target = o->targets[k];
    if (target->rank != 1) REFUSE(o, "out must be a plain array");
    if (target->length < length)
      REFUSE(o, "out has length %" PRId64 ", but needs room for all %" PRId64, target->length, length);
    if (length > 0 && !o->builder.status)
      operation_expect_target(o, k, values[k].kind.name, values[k].expr->type, ANY_LENGTH);
  }
  if (count->length != 1 || array_kind(count) || !dtype_is_integer(array_dtype(count)))
    REFUSE(o, "out_count must be an array of one integer");
  else if (dtype_highest(array_dtype(count)) < (Bits)length)
    REFUSE(o, "out_count is %s, which cannot hold %" PRId64, dtype_name(array_dtype(count)), length);
}

// All that may fault or take memory comes before the first write.
static void select_into(Operation *o, Expr *mask, const Term *values, int width) {
  Builder *b = &o->builder;
  int64_t length = mask->length;
  Expr *kept[MAX_RESULTS], *counted = build_integer(b, DTYPE_I64, 0);
  check_room(o, values, width, length);
  for (int k = 0; k < width && length > 0 && !b->status; k++) kept[k] = kinds_admit(o, k, values[k], false);
  if (length > 0 && !b->status) keep_where(o, mask, kept, width, length, &counted, width > 1);
  Goal goal;
  for (int k = 0; k <= width && !b->status; k++) b->status = write_prepare(&o->evaluator, o->targets[k], goal.outputs);
  for (int k = 0; k < width && length > 0 && !b->status; k++) {
    Expr *index = build_index(b, length), *is_kept = build_apply(b, OP_LT, index, build_view(b, counted, 0, 0, length));
    goal_scatter(&goal, OP_LAST, dtype_is_half(kept[k]->type) ? build_bitcast(b, kept[k], DTYPE_U16) : kept[k], index,
                 is_kept);
    if (!b->status) b->status = write_goal(&o->evaluator, b, &o->targets[k], &goal);
  }
  if (b->status) return;
  goal_start(&goal, SINK_STORE, 1, build_cast(b, counted, array_dtype(o->targets[width])));
  if (!b->status) b->status = write_goal(&o->evaluator, b, &o->targets[width], &goal);
}

// ---- The calls ----

Status array_select(Call *call, Array *const *columns, int count, Array *mask, Array *const *out, Array **results) {
  Operation o;
  Term values[MAX_RESULTS], flags;
  Expr *kept[MAX_RESULTS];
  int width = count > 0 ? count : 1;
  operation_start_columns(&o, call, out, width + (out != NULL));
  for (int k = 0; k < width; k++) operation_reads(&o, count ? columns[k] : NULL, &values[k]);
  for (int k = 0; k <= count; k++) operation_align(&o, k < count ? columns[k] : mask);
  operation_reads(&o, mask, &flags);
  TRY(operation_open(&o));
  int64_t length = array_length(count ? columns[0] : mask);
  for (int k = 1; k < count; k++) operation_expect_length(&o, "a column", values[k], length);
  operation_expect_mask(&o, "the mask", flags, length);
  if (!count) values[0].expr = apply_integer(&o.builder, OP_ADD, build_index(&o.builder, length), 1);
  if (out) {
    select_into(&o, flags.expr, values, width);
    Status status = operation_close(&o);
    for (int k = 0; k < width && !status; k++) results[k] = array_retain(out[k]);
    return status;
  }
  if (is_recording(&o)) REFUSE(&o, "a result of unknown length cannot be recorded; give it out and out_count");
  if (!count) {
    o.facts = sort_order_facts(&o, length, 1);
    facts_note(o.facts, FACT_MOVES, MOVES_UP);
    facts_note(o.facts, FACT_SORTED, true);
  }
  for (int k = 0; k < width; k++) kept[k] = values[k].expr;
  // Beside other columns, a scan would get other tiles, and its floats other bits.
  o.length = keep_where(&o, flags.expr, kept, width, length, NULL, count > 1);
  for (int k = 0; k < width; k++) values[k].expr = kept[k];
  return operation_deliver(&o, values, results);
}

static void check_selection(Operation *o, Along *a, Array *const *columns, int count, const Array *mask) {
  Shape other;
  for (int k = 1; k < count; k++) {
    array_shape(columns[k], &other);
    if (!shapes_equal(&a->array, &other)) operation_refuse_shapes(o, "the shapes differ", &a->array, &other);
  }
  array_shape(mask, &other);
  if (other.rank != 1 || other.extents[0] != a->array.extents[a->axis])
    operation_refuse_shapes(o, "the mask must be plain, and as long as the array's axis", &other, &a->array);
}

Status array_select_along(Call *call, Array *const *columns, int count, Array *mask, int64_t axis, Array **results) {
  Operation o;
  Builder *b = &o.builder;
  Term values[MAX_RESULTS], flags;
  Along a;
  operation_start_columns(&o, call, NULL, count);
  for (int k = 0; k < count; k++) operation_reads(&o, columns[k], &values[k]);
  operation_reads(&o, mask, &flags);
  TRY(operation_open(&o));
  array_shape(columns[0], &a.array);
  a.axis = axis_check(&o, axis, &a.array);
  check_selection(&o, &a, columns, count, mask);
  operation_expect_mask(&o, "the mask", flags, mask->length);
  Expr *places = build_cast(b, build_index(b, mask->length), index_type(mask->length));
  Shape map = {1, {select_columns(&o, flags.expr, &places, 1, mask->length, false)}};
  along_check(&a, &o, &map, false);
  operation_set_shape(&o, &a.positions);
  Indices indices = along_indices(&a, &o, &a.array, &(Indices){.index = places});
  for (int k = 0; k < count; k++) values[k].expr = build_take(b, values[k].expr, indices.index, NULL, indices.facts);
  return operation_deliver(&o, values, results);
}

Status array_runs(Call *call, Array *x, Array *results[2]) {
  Operation o;
  Builder *b = &o.builder;
  Segmentation s;
  Segments runs = {SEGMENTS_RUNS, 1, .arrays = {x}};
  operation_start_columns(&o, call, NULL, 2);
  segments_read(&s, &o, &runs);
  TRY(operation_open(&o));
  segments_check(&s, x->length);
  Expr *kept[2] = {s.terms[0].expr, build_index(b, x->length)};
  o.length = select_columns(&o, segments_heads(&s, false), kept, 2, x->length, false);
  Expr *counts = build_lengths(b, kept[1], x->length);
  return operation_deliver(&o, (Term[]){{kept[0], .kind = s.terms[0].kind}, {.expr = counts}}, results);
}

// ---- Counts ----

static Expr *expect_counts(Operation *o, Term term) {
  Expr *counts = kinds_numbers(o, term, "the array of counts").expr;
  if (counts->length > 0 && dtype_is_float(counts->type))
    REFUSE(o, "the counts must be integers, not %s", dtype_name(counts->type));
  return counts;
}

// Exactly, and without reading the total. The first sum that wraps is negative.
static void check_running_total(Operation *o, Term *term) {
  Builder *b = &o->builder;
  term->expr = build_cast(b, expect_counts(o, *term), DTYPE_I64);
  Expr *either = build_apply(b, OP_OR, term->expr, build_running(b, OP_ADD, term->expr, NULL));
  run_checks(o, operation_check(o, either, apply_integer(b, OP_LT, either, 0),
                                "a count is negative, or their sum is more than i64 holds, at position {}"));
}

// Checks them and adds them up, in one pass. The sum is a float, which cannot wrap, and is exact up to 2^53.
static double total_of(Operation *o, Term *term) {
  Builder *b = &o->builder;
  Expr *counts = expect_counts(o, *term);
  Expr *real = build_cast(b, counts, DTYPE_F64), *first_bad = build_culprits(b, apply_integer(b, OP_LT, real, 0));
  Bits found[2];
  operation_reduce(o, (Operator[]){OP_ADD, OP_MIN}, (Expr *[]){real, first_bad}, 2, found);
  term->expr = build_cast(b, counts, DTYPE_I64);
  if (!b->status && found[1] != INT64_MAX) {
    int64_t count = (int64_t)operation_element(o, term->expr, (int64_t)found[1]);
    REFUSE(o, "a count must not be negative, but is %" PRId64 " at position %" PRIu64, count, found[1] + 1);
  }
  return scalar_from_bits(DTYPE_F64, found[0]).real;
}

Status array_offsets(Call *call, Array *counts, Array **result) {
  Operation o;
  Term term;
  operation_start(&o, call, NULL);
  operation_reads(&o, counts, &term);
  TRY(operation_open(&o));
  if (is_recording(&o) || total_of(&o, &term) >= 0x1p62) check_running_total(&o, &term);
  o.length = counts->length + 1;
  return operation_deliver(&o, &(Term){.expr = build_offsets(&o.builder, term.expr)}, result);
}

// Each element's index is written where its copies start, and carried forward from there.
Expr *expand_indices(Operation *o, Expr *counts, int64_t total) {
  Builder *b = &o->builder;
  const Expr *before = b->last;
  Expr *own = build_cast(b, build_index(b, counts->length), index_type(counts->length));
  Indices starts = {build_starts(b, counts), .used = apply_integer(b, OP_GT, counts, 0)};
  Expr *marks = scatter_to_new(o, OP_LAST, own, &starts, build_integer(b, own->type, 0), total);
  Expr *indices = operation_store(o, build_running(b, OP_MAX, marks, NULL));
  builder_trim(b, before, &indices, 1);
  return indices;
}

Status array_expand(Call *call, Array *x, Operand counts, Array **result) {
  Operation o;
  Builder *b = &o.builder;
  Term values, term;
  operation_start(&o, call, NULL);
  operation_reads(&o, x, &values);
  operation_reads(&o, counts.array, &term);
  operation_align(&o, x);
  operation_align(&o, counts.array);
  TRY(operation_open(&o));
  operation_expect_length(&o, "the array of counts", term, x->length);
  double total = term.expr ? total_of(&o, &term) : (double)x->length * (double)counts.scalar.integer;
  if (total > (double)MAX_LENGTH) REFUSE(&o, "the result would be longer than 2^48");
  if (b->status) return operation_close(&o);
  o.length = (int64_t)total;
  Expr *sources = term.expr ? expand_indices(&o, term.expr, o.length)
                            : apply_integer(b, OP_IDIV, build_index(b, o.length), counts.scalar.integer);
  if (!term.expr) sources = operation_store(&o, build_cast(b, sources, index_type(x->length)));
  values.expr = build_take(b, values.expr, sources, NULL, NULL);
  return operation_deliver(&o, &values, result);
}
