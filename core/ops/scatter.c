// The call scatter. Where the grouping of duplicates matters, they are sorted and folded first, and along an axis they
// are settled for whole lines. What is left goes to one of the methods of scatter_methods.c.
#include "ops/scatter.h"

#include "ops/fold.h"
#include "ops/totals.h"

typedef struct {
  Operation o;
  const ScatterOptions *options;
  Scatter scatter;
  Fold fold;
  Term values;
  Term before; // the target's kind, the fill, or nothing where each slot starts with its first value
  Along along; // with an axis
} ScatterCall;

// Duplicates are settled among the map's entries. These two go from there to the positions of the call.
static Expr *spread(ScatterCall *c, Expr *x) {
  return c->scatter.of_lines ? along_spread(&c->along, &c->o.builder, x) : x;
}

static Indices locate(ScatterCall *c, const Shape *shape, Expr *places, Expr *used) {
  Indices indices = {places, .used = used};
  if (!c->scatter.of_lines) return indices;
  indices = along_indices(&c->along, &c->o, shape, &indices);
  // Whole lines are written in turn, so the methods for a map that never falls suit them.
  facts_note(indices.facts, FACT_MOVES, MOVES_UP | MOVES_NOWHERE);
  return indices;
}

static Expr *take_located(ScatterCall *c, Expr *x, const Shape *shape, Expr *places, Expr *used) {
  Indices indices = locate(c, shape, places, used);
  return build_take(&c->o.builder, x, indices.index, indices.used, indices.facts);
}

// Makes the first duplicate the last.
static void turn_round(Scatter *s) {
  Builder *b = &s->o->builder;
  s->values = build_reverse(b, s->values);
  s->indices = (Indices){build_reverse(b, s->indices.index), .used = build_reverse(b, s->indices.used)};
  s->op = OP_LAST;
}

// Whether the order or the grouping of duplicates matters, beyond which of them comes last.
static bool needs_fold(const ScatterCall *c) {
  const Fold *f = &c->fold;
  if (f->op == OP_FIRST || f->op == OP_LAST) return false;
  if (f->callee.closure || f->kinds[0].name || c->before.kind.name) return true;
  const Array *target = c->scatter.target;
  if (dtype_is_half(target ? array_dtype(target) : f->types[0]) && (f->op != OP_ADD || !c->scatter.region.end))
    return true;
  if (!is_float_sum(f->op, f->types[0]))
    return dtype_is_float(f->types[0]) && f->op == OP_MUL && !c->options->any_order;
  // Totals take their time for every slot, named or not. A sort of lines costs little beside that.
  if (c->scatter.of_lines) return c->scatter.indices.index->length <= c->scatter.region.end;
  int64_t extent = c->scatter.region.end, least = evaluator_backend(&c->o.evaluator)->deals ? 1 << 20 : 1 << 10;
  return (extent > least && extent / 8 > c->o.length) || extent >= UINT32_MAX || is_known_distinct(&c->scatter.indices);
}

// Gives each position the exact sum of its run, and of what stands in front of the run's head.
static Expr *sum_runs(ScatterCall *c, Expr *values, Expr *front, Expr *heads, Expr *used) {
  Operation *o = &c->o;
  Builder *b = &o->builder;
  Dtype type = values->type;
  if (!front) front = build_constant(b, type, (Bits)1 << (8 * dtype_size(type) - 1));
  if (!heads) return build_apply(b, OP_ADD_EXACTLY, front, values);
  int64_t length = heads->length;
  Expr *positions = build_cast(b, build_index(b, length), index_type(length));
  Expr *runs = build_running(b, OP_MAX, build_select(b, heads, positions, build_constant(b, positions->type, 0)), NULL);
  runs = build_cast(b, operation_store(o, runs), DTYPE_I64);
  Total total = {OP_ADD, values, .start = front};
  Indices slots = locate(c, &c->along.positions, runs, used);
  totals_by_slot(o, &total, 1, &slots, o->length);
  return build_take(b, total.values, slots.index, NULL, slots.facts);
}

static Expr *scan_runs(ScatterCall *c, Expr *values, Expr *heads) {
  Builder *b = &c->o.builder;
  int64_t width = heads->length;
  if (!c->scatter.of_lines) return fold_scan(&c->fold, (Row){{values}}, &(Scanning){width, .heads = heads}).at[0];
  int64_t outer = c->along.outer, inner = c->along.inner;
  Scanning scanning = {c->o.length, .heads = build_transposed(b, spread(c, heads), outer, width, inner)};
  Row scanned = fold_scan(&c->fold, (Row){{build_transposed(b, values, outer, width, inner)}}, &scanning);
  return build_transposed(b, scanned.at[0], outer, inner, width);
}

// Replaces the values by each slot's running totals, in memory, and leaves the last of them in use.
static void fold_duplicates(ScatterCall *c) {
  Operation *o = &c->o;
  Builder *b = &o->builder;
  Indices *indices = &c->scatter.indices;
  int64_t length = indices->index->length, extent = c->scatter.region.end;
  bool is_distinct = is_known_distinct(indices);
  Term terms[2] = {c->values, c->before};
  const Expr *since = b->last;
  Facts *facts = indices->facts;
  operation_expect_room(o, o->length + (c->scatter.target ? 0 : extent), dtype_size(c->fold.types[0]));
  // Positions that are not used count as slot -1, so these may fall.
  if (!is_distinct && survey_moves(&c->scatter) & MOVES_DOWN) {
    Expr *order = sort_by_slot(o, indices, extent);
    if (terms[0].expr)
      terms[0].expr = operation_store(o, take_located(c, terms[0].expr, &c->along.positions, order, indices->used));
    builder_trim(b, since, (Expr *[]){terms[0].expr, indices->index, indices->used}, 3);
  }
  // For lines, another look at the map may spare far more than it costs.
  if (!is_distinct && c->scatter.of_lines && may_look(o)) {
    is_distinct = !(survey_moves(&c->scatter) & MOVES_NOWHERE);
    if (!b->status) facts_note(facts, FACT_REPEATS, !is_distinct);
  }
  // This load must be gone by the write, which would otherwise copy the whole target for it.
  if (c->scatter.target)
    terms[1].expr = take_located(c, array_read(c->scatter.target, b), &c->along.array, indices->index, indices->used);
  fold_convert(&c->fold, 0, terms, 2);
  Row values = {{terms[0].expr}}, init = {{terms[1].expr}};
  Expr *slots = build_slots(b, indices, -1), *unused = indices->used ? build_not(b, indices->used) : NULL;
  Expr *heads =
      build_either(b, build_below(b, length, 1), build_apply(b, OP_NE, slots, build_view(b, slots, -1, 1, length)));
  // A function must see no position that is not used, so each is a segment of its own, with nothing in front.
  Expr *preceded = spread(c, is_distinct ? indices->used : build_both(b, heads, indices->used));
  if (is_float_sum(c->fold.op, c->fold.types[0])) {
    values.at[0] = sum_runs(c, values.at[0], init.at[0], is_distinct ? NULL : heads, indices->used);
  } else {
    if (init.at[0]) values = fold_choose(&c->fold, preceded, fold_combine(&c->fold, init, values, preceded), values);
    if (!is_distinct) values.at[0] = scan_runs(c, values.at[0], build_either(b, heads, unused));
  }
  c->values = (Term){operation_store(o, build_sized(b, values.at[0], o->length)), .kind = c->fold.kinds[0]};
  if (!is_distinct) keep_ends_of_runs(b, indices);
  builder_trim(b, since, (Expr *[]){c->values.expr, indices->index, indices->used}, 3);
  indices->facts = is_distinct ? indices->facts : NULL;
  c->scatter.uses_all = c->scatter.uses_all && is_distinct;
  c->scatter.op = OP_LAST;
}

// Leaves one entry of the map in use for each line, unless the order of the writes sees to that.
static void choose_among_lines(ScatterCall *c) {
  Builder *b = &c->o.builder;
  Scatter *s = &c->scatter;
  bool only_checks = s->op == OP_FIRST && (s->target || c->before.scalar.kind);
  if (!s->in_order || only_checks || !s->region.end || is_known_distinct(&s->indices) ||
      evaluator_backend(&c->o.evaluator)->scatters_in_order)
    return;
  Expr *entries = s->values = build_index(b, s->indices.index->length);
  if (s->op == OP_FIRST) turn_round(s);
  resolve_duplicates(s);
  if (s->values != entries) c->values.expr = take_located(c, c->values.expr, &c->along.positions, s->values, NULL);
  s->uses_all = s->uses_all && !s->indices.used;
}

// From the map's entries to the elements of the target.
static void spread_lines(ScatterCall *c) {
  Scatter *s = &c->scatter;
  choose_among_lines(c);
  if (s->uses_all) s->indices.used = NULL;
  if (s->indices.used) along_store(&c->along, &c->o, &s->indices);
  s->indices = locate(c, &c->along.array, s->indices.index, s->indices.used);
  s->region.end = shape_length(&c->along.array);
  s->in_order = s->of_lines = false;
}

// A new target has the shape of the values, or of the map if that has more axes, but for its length along the axis.
static void read_along_axis(ScatterCall *c, const Indexing *indexing, Operand values) {
  Along *a = &c->along;
  const Array *target = c->options->target, *given = values.array;
  array_shape(target ? target : given && given->rank >= indexing->map->rank ? given : indexing->map, &a->array);
  indexing_check_axis(indexing, &c->o, a, target);
  if (!target) {
    a->array = a->positions;
    a->array.extents[a->axis] = c->options->length;
    if (shape_length(&a->array) > MAX_LENGTH) REFUSE(&c->o, "the target's length is outside 0..2^48");
  }
  operation_reads_into(&c->o, values, &a->positions, &c->values);
}

static void resolve_along_axis(ScatterCall *c, IndexingTerms *terms) {
  Operation *o = &c->o;
  Scatter *s = &c->scatter;
  Along *a = &c->along;
  // From here on, shapes are those of the target.
  o->shape = a->array;
  s->indices = indexing_resolve_along(terms, o, a);
  s->of_lines = a->moves_lines && o->length > 0;
  s->region.end = s->of_lines ? a->array.extents[a->axis] : shape_length(&a->array);
  if (!s->of_lines && !along_is_flat(a)) s->indices = along_indices(a, o, &a->array, &s->indices);
  terms->where.expr = along_spread(a, &o->builder, terms->where.expr);
}

static void check_target(ScatterCall *c, const Indexing *indexing) {
  Operation *o = &c->o;
  const Array *target = c->options->target;
  Dtype type = array_dtype(target), chosen = c->options->dtype;
  KindName kind = term_kind(c->values);
  if (indexing->fill.kind) REFUSE(o, "fill is only for a new target, given by its length");
  if (chosen && (chosen != type || array_kind(target) == KIND_TEXT))
    REFUSE(o, "dtype is %s, but the target is %s", dtype_name(chosen),
           array_kind(target) == KIND_TEXT ? "text" : dtype_name(type));
  bool is_untyped = c->values.expr ? c->values.expr->length == 0 : array_kind(target) == KIND_DATE;
  if (!is_untyped) operation_expect_target(o, 0, kind, c->values.expr ? c->values.expr->type : DTYPE_NONE, ANY_LENGTH);
  // Through f32, the exact sum of halves would be rounded twice.
  Dtype folded = !dtype_is_half(type) ? type : c->fold.op == OP_ADD ? DTYPE_F64 : DTYPE_NONE;
  fold_choose_type(&c->fold, 0,
                   (Term){.expr = build_constant(&o->builder, target->storage->type, 0), .kind = o->kinds[0]},
                   array_kind(target) ? DTYPE_NONE : folded);
  if (!c->values.expr && array_kind(target) == KIND_NUMBER) typed_cast(&o->builder, c->values, type);
  if (!c->values.expr && array_kind(target) == KIND_DATE && c->fold.kinds[0].name)
    date_from(o, c->values, 0, purpose_of(c->fold.op));
  c->before.kind = o->kinds[0];
}

// What the slots of a new target start as: the fill, else the operator's identity, else their kind's blank.
static Expr *build_start(ScatterCall *c, Scalar fill) {
  Fold *f = &c->fold;
  if (!f->kinds[0].name) {
    fold_convert(f, 0, &c->values, 1);
    if (!fill.kind) return fold_nothing(f).at[0];
    return typed_cast(&c->o.builder, kinds_numbers(&c->o, (Term){.scalar = fill}, "the fill"), f->types[0]);
  }
  if (!c->values.expr) kinds_unify(&c->o, &c->values, 1, FOR_MOVING);
  return build_fill(&c->o, &c->values, fill).expr;
}

static void check_new_target(ScatterCall *c, Scalar fill) {
  Operation *o = &c->o;
  fold_choose_type(&c->fold, 0, c->values, c->options->dtype);
  Kind kind = c->fold.kinds[0];
  if (!kind.name && !c->options->dtype && needs_floats(fill, c->fold.types[0]))
    fold_choose_type(&c->fold, 0, c->values, DTYPE_F64);
  if (c->values.expr && !c->values.kind.name)
    typed_expect_convertible(&o->builder, c->values.expr->type, c->fold.types[0]);
  if (!kind.name)
    build_start(c, fill);
  else
    build_fill(o, &(Term){build_constant(&o->builder, c->fold.types[0], 0), .kind = kind}, fill);
}

// With OP_FIRST, slots that have a value keep it, so only the checks are left.
static void check_only(ScatterCall *c) {
  Goal goal;
  const Indices *indices = &c->scatter.indices;
  goal_scatter(&goal, OP_LAST, c->values.expr ? c->values.expr : indices->index, indices->index, indices->used);
  goal.checks = CHECKS_ONLY;
  operation_run(&c->o, &goal, NULL);
}

static void fill_target(ScatterCall *c) {
  Scatter *s = &c->scatter;
  s->region.type = s->target->storage->type;
  // Halves are rounded only once they have been summed.
  bool widens = s->op == OP_ADD && dtype_is_half(s->region.type);
  if (widens) fold_convert(&c->fold, 0, &c->values, 1);
  s->values = widens ? c->values.expr : kinds_admit(&c->o, 0, c->values, false);
  // Seconds that are not used need not be dates.
  if (array_kind(s->target) == KIND_DATE && !s->uses_all)
    s->values = build_guarded(&c->o.builder, s->values, s->indices.used);
  scatter_into_target(s);
}

static Expr *make_target(ScatterCall *c, Scalar fill) {
  Scatter *s = &c->scatter;
  Expr *start = build_start(c, fill);
  s->values = c->values.expr;
  s->region.type = start->type;
  if (s->op == OP_FIRST && fill.kind) {
    check_only(c);
    return start;
  }
  if (s->op == OP_FIRST) turn_round(s);
  return scatter_into_new(s, start, !fill.kind);
}

Status array_scatter(Call *call, Operand values, const Indexing *indexing, const ScatterOptions *options,
                     Array **result) {
  ScatterCall c; // large, and filled only as far as it is used
  Operation *o = &c.o;
  Builder *b = &o->builder;
  Scatter *s = &c.scatter;
  IndexingTerms terms;
  Array *target = options->target;
  operation_start(o, call, target);
  o->length = indexing->map->length;
  c.options = options;
  if (!indexing->axis.kind) operation_align(o, values.array);
  // Only a float sum has a use for the facts.
  if (indexing->axis.kind)
    read_along_axis(&c, indexing, values);
  else if (options->op == OP_ADD && values.array && values.array->rank && dtype_is_float(array_dtype(values.array)))
    operation_reads_facts(o, values.array, &c.values);
  else
    operation_reads_operand(o, values, &c.values);
  indexing_read(&terms, o, indexing);
  fold_start(&c.fold, o, options->op ? options->op : OP_LAST, &options->closure, 1);
  if (options->length > MAX_LENGTH) REFUSE(o, "the target's length is outside 0..2^48");
  TRY(operation_open(o));
  c.before = (Term){.scalar = indexing->fill};

  *s = (Scatter){o,
                 c.fold.op,
                 .uses_all = !indexing->where && indexing->bounds != BOUNDS_SKIP,
                 .is_stored = terms.map.expr->kind == EXPR_LOAD,
                 .is_strict = indexing->bounds == BOUNDS_ERROR,
                 .target = target,
                 .facts = c.values.facts,
                 .region = {.stride = 1, .end = target ? target->length : options->length}};
  if (indexing->axis.kind) {
    resolve_along_axis(&c, &terms);
  } else {
    operation_expect_length(o, "the array of values", c.values, o->length);
    s->indices = indexing_resolve(&terms, o, s->region.end);
  }
  if (c.values.expr) c.values.expr = build_guarded(b, c.values.expr, terms.where.expr);
  if (target)
    check_target(&c, indexing);
  else
    check_new_target(&c, indexing->fill);
  fold_choose_order(&c.fold, false);
  s->in_order = !options->any_order && values.array && (s->op == OP_FIRST || s->op == OP_LAST);
  if (!b->status && o->length > 0 && needs_fold(&c)) fold_duplicates(&c);
  if (!b->status && s->of_lines) spread_lines(&c);
  if (b->status) return operation_close(o);

  if (!target)
    c.values.expr = make_target(&c, indexing->fill);
  else if (s->op == OP_FIRST)
    check_only(&c);
  else if (o->length > 0)
    fill_target(&c);
  o->length = s->region.end;
  return operation_finish(o, &c.values, result);
}
