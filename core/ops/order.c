// The calls that sort: sort, argsort and rank, which give a result for each element, and top.
#include "ops/order.h"

#include "ops/axis.h"
#include "ops/parts.h"

typedef struct {
  Operation o;
  Segmentation segments;
  const OrderOptions *options;
  Term keys[MAX_KEYS];
  int64_t length;
} Ordering;

static bool has_axis(const Ordering *c) { return c->options->segments.kind == SEGMENTS_AXIS; }

static Status open_ordering(Ordering *c, Call *call, const OrderOptions *options, int results) {
  Operation *o = &c->o;
  c->options = options;
  c->length = options->keys[0]->length;
  operation_start_columns(o, call, options->out, results);
  for (int k = 0; k < options->count; k++) {
    operation_align(o, options->keys[k]);
    operation_reads_facts(o, options->keys[k], &c->keys[k]);
    if (has_axis(c) && (!o->shaped || o->shaped->rank < 2)) o->shaped = options->keys[k];
  }
  segments_read(&c->segments, o, &options->segments);
  TRY(operation_open(o));
  for (int k = 1; k < options->count; k++) operation_expect_length(o, "a key", c->keys[k], c->length);
  segments_check(&c->segments, c->length);
  return STATUS_OK;
}

// The last checks of a call with a result for each element, and its first work.
static SortScope find_segments(Ordering *c, KindName kind, Dtype type, int least_bytes) {
  c->o.length = c->length;
  operation_expect_target(&c->o, 0, kind, c->length > 0 ? type : DTYPE_NONE, c->length);
  operation_expect_room(&c->o, c->length, least_bytes);
  segments_find(&c->segments);
  return segments_scope(&c->segments, c->keys, c->options->count);
}

Status array_sort(Call *call, const OrderOptions *options, Array **result) {
  Ordering c;
  Term *values = &c.keys[0];
  TRY(open_ordering(&c, call, options, 1));
  SortScope scope = find_segments(&c, values->kind.name, values->expr->type, LEAST_SORT_BYTES);
  sort_values(&c.o, scope, values, options->descending[0]);
  values->expr = segments_restore(&c.segments, values->expr);
  if (!options->descending[0] && !options->segments.kind && !c.o.writes) c.o.facts = sorted_facts(&c.o);
  return operation_deliver(&c.o, values, result);
}

static Expr *order_keys(Ordering *c, Expr **heads) {
  SortScope scope = find_segments(c, KIND_NUMBER, DTYPE_I64, LEAST_ORDER_BYTES);
  return sort_rows(&c->o, scope, c->keys, c->options->descending, c->options->count, heads);
}

// Indices into the arranged elements, `count` for each line, become positions along the axis.
static Expr *count_along_axis(Ordering *c, Expr *indices, int64_t count) {
  Builder *b = &c->o.builder;
  if (b->status || indices->length == 0) return indices;
  Expr *lines = build_quotient(b, build_index(b, indices->length), count);
  return apply_integer(b, OP_ADD, build_remainder(b, indices, lines, c->segments.width), 1);
}

static Expr *argsort_along_axis(Ordering *c) {
  Operation *o = &c->o;
  const OrderOptions *options = c->options;
  SortScope scope = find_segments(c, KIND_NUMBER, DTYPE_I64, LEAST_ORDER_BYTES);
  if (!o->writes) o->facts = operation_new_facts(o);
  facts_note_within(o->facts, 1, c->segments.width);
  // Those are i64, and so take longer to transpose.
  bool is_direct = options->count == 1 && c->segments.inner == 1;
  Expr *positions = is_direct ? sort_positions(o, scope.width, c->keys[0], options->descending[0]) : NULL;
  if (positions) return positions;
  Expr *order = sort_rows(o, scope, c->keys, options->descending, options->count, NULL);
  return segments_restore(&c->segments, count_along_axis(c, order, c->segments.width));
}

Status array_argsort(Call *call, const OrderOptions *options, Array **result) {
  Ordering c;
  Builder *b = &c.o.builder;
  TRY(open_ordering(&c, call, options, 1));
  if (has_axis(&c)) return operation_deliver(&c.o, &(Term){.expr = argsort_along_axis(&c)}, result);
  Expr *order = order_keys(&c, NULL);
  if (c.segments.order)
    order = build_cast(b, segments_restore(&c.segments, build_cast(b, order, count_type(c.length))), DTYPE_I64);
  if (!c.o.writes) c.o.facts = sort_order_facts(&c.o, c.length, 1);
  return operation_deliver(&c.o, &(Term){.expr = apply_integer(b, OP_ADD, order, 1)}, result);
}

// In sorted order. `changes` is where the keys do.
static Expr *build_ranks(Ordering *c, Expr *changes) {
  Builder *b = &c->o.builder;
  Dtype type = count_type(c->length);
  Expr *heads = segments_heads(&c->segments, false);
  bool has_lines = segments_are_lines(&c->segments);
  if (changes && has_lines) changes = build_either(b, changes, heads);
  if (c->options->ties == TIES_DENSE) return build_running(b, OP_ADD, build_cast(b, changes, type), heads);
  Expr *places = has_lines ? segments_places(&c->segments) : build_index(b, c->length);
  places = heads && !has_lines ? build_running(b, OP_ADD, build_sized(b, build_integer(b, type, 1), c->length), heads)
                               : build_cast(b, apply_integer(b, OP_ADD, places, 1), type);
  return changes ? build_running(b, OP_FIRST, places, changes) : places;
}

Status array_rank(Call *call, const OrderOptions *options, Array **result) {
  Ordering c;
  Builder *b = &c.o.builder;
  TRY(open_ordering(&c, call, options, 1));
  Expr *changes = NULL, *order = order_keys(&c, options->ties == TIES_FIRST ? NULL : &changes);
  Indices rows = {order, .facts = sort_order_facts(&c.o, c.length, 0)};
  bool is_local =
      segments_are_lines(&c.segments) && (size_t)c.segments.width < c.o.device->l2_bytes / (2 * sizeof(Bits));
  if (is_local) facts_note_local(rows.facts);
  Expr *ranks = build_ranks(&c, changes);
  // A scatter that a scan feeds cannot be binned.
  ranks = scatter_to_new(&c.o, OP_LAST, ranks->costly ? operation_store(&c.o, ranks) : ranks, &rows, NULL, c.length);
  if (has_axis(&c)) ranks = segments_restore(&c.segments, ranks);
  return operation_deliver(&c.o, &(Term){.expr = build_cast(b, ranks, DTYPE_I64)}, result);
}

// Groups never change, so a recording can count their results at once.
static int64_t count_top(Operation *recorded, const Groups *groups, int64_t k) {
  if (!groups || !is_recording(recorded) || recorded->builder.status || !groups_count(groups)) return ANY_LENGTH;
  Call call = {.device = recorded->device, .stream = recorded->call->stream, .tier = recorded->call->tier};
  Operation o;
  Builder *b = &o.builder;
  operation_start(&o, &call, NULL);
  if ((recorded->builder.status = operation_open(&o))) return ANY_LENGTH;
  Expr *firsts = groups_firsts(groups), *sizes = build_lengths(b, firsts, groups_length(groups));
  Bits count = operation_total(&o, OP_ADD, apply_integer(b, OP_MIN, sizes, k));
  recorded->builder.status = operation_close(&o);
  return (int64_t)count;
}

Status array_top(Call *call, const OrderOptions *options, int64_t k, Array *results[2]) {
  Ordering c;
  Operation *o = &c.o;
  Builder *b = &o->builder;
  Term *values = &c.keys[0];
  TRY(open_ordering(&c, call, options, 2));
  Segmentation *s = &c.segments;
  k = lesser(k, has_axis(&c) ? s->width : c.length);
  if (has_axis(&c)) {
    Shape shape;
    segments_shape(s, k, &shape);
    operation_set_shape(o, &shape);
  }
  int64_t known_length = has_axis(&c) ? o->length : options->segments.kind ? ANY_LENGTH : k;
  operation_expect_target(o, 0, values->kind.name, c.length > 0 ? values->expr->type : DTYPE_NONE, known_length);
  operation_expect_target(o, 1, KIND_NUMBER, DTYPE_I64, known_length);
  operation_expect_room(o, c.length, 1);
  Expr *rows = find_top(o, segments_scope(s, values, 1), values, options->descending[0], k,
                        count_top(o, options->segments.groups, k));
  Expr *columns[] = {build_take(b, values->expr, rows, NULL, NULL),
                     has_axis(&c) ? count_along_axis(&c, rows, k) : apply_integer(b, OP_ADD, rows, 1)};
  o->length = b->status ? 0 : rows->length;
  operation_store_columns(o, columns, 2, o->length);
  for (int column = 0; s->inner != 1 && column < 2; column++)
    columns[column] = build_transposed(b, columns[column], s->outer, s->inner, k);
  return operation_deliver(o, (Term[]){{columns[0], .kind = values->kind}, {.expr = columns[1]}}, results);
}
