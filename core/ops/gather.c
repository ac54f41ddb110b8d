// Index maps, and gather.
#include "ops/parts.h"

void indexing_read(IndexingTerms *terms, Operation *o, const Indexing *indexing) {
  terms->options = indexing;
  operation_align(o, indexing->map);
  operation_align(o, indexing->where);
  operation_reads_facts(o, indexing->map, &terms->map);
  operation_reads(o, indexing->where, &terms->where);
}

// Brings a 64-bit map into base .. base + extent - 1, in its own type, so that no value overflows on the way.
static Expr *force_into_range(Builder *b, Expr *map, bool wrap, int64_t base, int64_t extent) {
  if (!wrap) return apply_integer(b, OP_MIN, apply_integer(b, OP_MAX, map, base), base + extent - 1);
  Expr *rest = apply_integer(b, OP_MOD, map, extent);
  return base ? build_select(b, apply_integer(b, OP_EQ, rest, 0), build_integer(b, map->type, extent), rest) : rest;
}

Indices indexing_resolve(const IndexingTerms *terms, Operation *o, int64_t extent) {
  Builder *b = &o->builder;
  const Indexing *options = terms->options;
  Expr *map = kinds_numbers(o, terms->map, "the map").expr, *where = terms->where.expr;
  int64_t base = options->from_zero ? 0 : 1, length = map->length, highest = base + extent - 1;
  if (!dtype_is_integer(map->type)) REFUSE(o, "the map must be an integer array, not %s", dtype_name(map->type));
  operation_expect_mask(o, "where", terms->where, length);
  map = build_guarded(b, build_cast(b, map, map->type == DTYPE_U64 ? DTYPE_U64 : DTYPE_I64), where);

  bool in_range = ramp_is_between(map->ramp, length, base, highest) || facts_within(terms->map.facts, base, highest);
  // An empty array has nowhere to clamp or wrap to, so that is an error like any bad index.
  bool forced = !in_range && extent > 0 && (options->bounds == BOUNDS_CLAMP || options->bounds == BOUNDS_WRAP);
  if (forced) map = force_into_range(b, map, options->bounds == BOUNDS_WRAP, base, extent);
  Indices indices = {apply_integer(b, OP_SUB, build_cast(b, map, DTYPE_I64), base), .used = where};
  if (in_range) indices.ramp = indices.index->ramp;
  if (!where && (in_range || options->bounds == BOUNDS_ERROR)) indices.facts = terms->map.facts;
  if (in_range || forced) return indices;

  Expr *good = apply_integer(b, OP_LT, build_cast(b, indices.index, DTYPE_U64), extent);
  indices.used = build_both(b, where, good);
  if (options->bounds == BOUNDS_SKIP) return indices;
  Fault fault = operation_fault(o, NULL);
  fault.lowest = base;
  fault.highest = highest;
  fault.facts = indices.facts;
  indices.index = build_checked(b, indices.index, build_unless(b, where, good), map, &fault);
  return indices;
}

void indexing_check_axis(const Indexing *indexing, Operation *o, Along *a, bool is_written) {
  Shape map;
  array_shape(indexing->map, &map);
  a->axis = axis_check(o, indexing->axis.integer, &a->array);
  along_check(a, o, &map, is_written);
}

Indices indexing_resolve_along(const IndexingTerms *terms, Operation *o, const Along *a) {
  Indices indices = indexing_resolve(terms, o, a->array.extents[a->axis]);
  // A wide map would halve the elements that a thread has in flight.
  const Expr *map = terms->map.expr;
  bool is_ready = !indices.used && (indices.ramp.known || (indices.facts && map->kind == EXPR_LOAD &&
                                                           (dtype_size(map->type) < 8 || along_moves_rows(a))));
  if (!is_ready) along_store(a, o, &indices);
  if (indices.index->kind != EXPR_CHECKED && !terms->where.expr && terms->options->bounds != BOUNDS_SKIP)
    indices.used = NULL;
  return indices;
}

static Indices resolve_along_axis(const IndexingTerms *terms, Operation *o, const Array *x) {
  Along a;
  array_shape(x, &a.array);
  indexing_check_axis(terms->options, o, &a, false);
  operation_set_shape(o, &a.positions);
  if (o->length > 0) operation_expect_target(o, 0, array_kind(x), DTYPE_NONE, o->length);
  Indices indices = indexing_resolve_along(terms, o, &a);
  return along_is_flat(&a) ? indices : along_indices(&a, o, &a.array, &indices);
}

// What is written to `out` is gathered first, if the binned method suits. Sets *binned if so.
static Expr *gather_ahead(Operation *o, Expr *values, bool *binned) {
  Builder *b = &o->builder;
  Buffer *buffer = NULL;
  if (!b->status) b->status = gather_binned(&o->evaluator, values, &buffer);
  *binned = buffer != NULL;
  return buffer ? build_unclaimed(b, buffer, values->type, values->length) : values;
}

// `binned` is NULL to rule that method out.
static Status gather(Call *call, Array *x, const Indexing *indexing, Array *out, bool *binned, Array **result) {
  Operation o;
  Builder *b = &o.builder;
  Term values;
  IndexingTerms terms;
  operation_start(&o, call, out);
  operation_reads(&o, x, &values);
  indexing_read(&terms, &o, indexing);
  TRY(operation_open(&o));
  o.length = indexing->map->length;
  Indices indices = indexing->axis.kind ? resolve_along_axis(&terms, &o, x) : indexing_resolve(&terms, &o, x->length);
  bool fills = indexing->where || indexing->bounds == BOUNDS_SKIP;
  Expr *fill = fills || indexing->fill.kind ? build_fill(&o, &values, indexing->fill).expr : NULL;
  if (o.length > 0) operation_expect_target(&o, 0, values.kind.name, values.expr->type, o.length);
  if (indices.ramp.known)
    values.expr =
        build_guarded(b, build_view(b, values.expr, indices.ramp.first, indices.ramp.step, o.length), indices.used);
  else
    values.expr = build_take(b, values.expr, indices.index, indices.used, indices.facts);
  if (fills) values.expr = build_select(b, indices.used, values.expr, fill);
  if (out && binned) values.expr = gather_ahead(&o, values.expr, binned);
  return operation_deliver(&o, &values, result);
}

Status array_gather(Call *call, Array *x, const Indexing *indexing, Array *out, Array **result) {
  bool binned = false;
  Status status = gather(call, x, indexing, out, &binned, result);
  // What was gathered ahead may have taken the memory that the write needs.
  return binned && status == STATUS_OUT_OF_MEMORY ? gather(call, x, indexing, out, NULL, result) : status;
}
