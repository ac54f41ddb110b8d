// Nodes, and the mappings at which they are evaluated.
#include "plan/loops.h"
#include "plan/lowering.h"

// ---- Mappings ----

static int64_t wrapping(int64_t start, int64_t count, int64_t step) {
  return (int64_t)((uint64_t)start + (uint64_t)count * (uint64_t)step);
}

// The element for a base of 0, were there one. It may wrap, and then wraps back when base * step is added.
static int64_t mapping_origin(const Mapping *mapping) {
  return wrapping(mapping->first, -mapping->begin, mapping->step);
}

// The base at which "element < bound" changes: it holds below this, or with a negative step, from this on.
static int64_t mapping_threshold(const Mapping *mapping, int64_t bound) {
  int64_t count = mapping->end - mapping->begin, gap = bound - mapping->first, taken;
  if (mapping->step > 0)
    taken = gap > 0 ? (gap + mapping->step - 1) / mapping->step : 0;
  else if (mapping->step < 0)
    taken = gap > 0 ? 0 : gap / mapping->step + 1;
  else
    taken = gap > 0 ? count : 0;
  return mapping->begin + (taken < count ? taken : count);
}

Mapping mapping_through_view(const Mapping *outer, int64_t first, int64_t step, int64_t length) {
  Mapping inner = *outer;
  inner.first = wrapping(first, outer->first, step);
  inner.step = wrapping(0, outer->step, step);
  // Keep the bases whose elements exist.
  int64_t at_start = mapping_threshold(&inner, 0), at_end = mapping_threshold(&inner, length);
  int64_t begin = inner.step < 0 ? at_end : at_start, end = inner.step < 0 ? at_start : at_end;
  inner.first = begin < end ? wrapping(inner.first, begin - inner.begin, inner.step) : 0;
  inner.begin = begin;
  inner.end = end;
  // With two elements a step is less than the length; this keeps it small with fewer.
  if (end - begin < 2) inner.step = inner.step < 0 ? -1 : 1;
  return inner;
}

Region mapping_region(const Mapping *mapping, const Region *region) {
  return (Region){region->buffer,
                  region->type,
                  wrapping(region->offset, mapping_origin(mapping), region->stride),
                  wrapping(0, mapping->step, region->stride),
                  mapping->begin,
                  mapping->end};
}

static bool mapping_equal(const Mapping *a, const Mapping *b) {
  return a->first == b->first && a->step == b->step && a->begin == b->begin && a->end == b->end && a->base == b->base &&
         a->guard == b->guard && a->extent == b->extent;
}

Value lower_optional(Lowering *l, Expr *expr, const Mapping *at) { return expr ? lower(l, expr, at) : (Value)NO_VALUE; }

Value lower_presence(Lowering *l, const Mapping *at) {
  Emitter *e = &l->emitter;
  Value present = at->guard;
  if (at->begin > 0)
    present = emit_both(e, present, emit_apply(e, OP_NOT, emit_below(e, at->base, at->begin), NO_VALUE));
  if (at->end < at->extent) present = emit_both(e, present, emit_below(e, at->base, at->end));
  return present;
}

Value lower_index(Lowering *l, const Mapping *at) {
  Emitter *e = &l->emitter;
  Value index = at->base;
  if (index == NO_VALUE) index = emit_leaf(e, STEP_POSITION, DTYPE_I64, 0);
  if (at->step != 1) index = emit_apply(e, OP_MUL, index, emit_parameter(e, DTYPE_I64, (Bits)at->step));
  int64_t origin = mapping_origin(at);
  if (origin != 0) index = emit_apply(e, OP_ADD, index, emit_parameter(e, DTYPE_I64, (Bits)origin));
  return index;
}

// ---- Strides ----

static Value emit_as(Emitter *e, Value value, Dtype type) {
  if (e->full || e->program->steps[value].type == type) return value;
  return emit_step(e, STEP_CAST, type, 0, value, NO_VALUE, NO_VALUE);
}

// The index is a u32 or a u64, without its top bit.
static Value emit_quotient(Emitter *e, Value index, Dtype type, int64_t divisor) {
  bool narrow = type == DTYPE_U32;
  Reciprocal reciprocal = reciprocal_of(divisor, narrow ? 32 : 64);
  Value factor = emit_as(e, emit_parameter(e, type, reciprocal.factor), DTYPE_U64);
  Value product = emit_apply(e, narrow ? OP_MUL : OP_MUL_HIGH, emit_as(e, index, DTYPE_U64), factor);
  Value shift = emit_parameter(e, DTYPE_U64, (Bits)reciprocal.shift + (narrow ? 32 : 0));
  return emit_as(e, emit_apply(e, OP_SHR, product, shift), type);
}

// A coordinate is a quotient less a multiple of the next one, so the sum needs only quotients. It may wrap on the way.
static Value emit_strided(Emitter *e, Value index, const Strides *s) {
  int64_t least, greatest, place = 1;
  strides_span(s, &least, &greatest);
  Dtype type = s->length <= INT32_MAX && greatest <= UINT32_MAX ? DTYPE_U32 : DTYPE_U64;
  Bits mask = dtype_highest(type);
  Value sum = s->first ? emit_parameter(e, type, (Bits)s->first) : NO_VALUE;
  index = emit_as(e, index, type);
  for (int k = s->rank; k--; place *= s->extents[k]) {
    int64_t weight = s->strides[k] - (place > 1 ? s->extents[k + 1] * s->strides[k + 1] : 0);
    if (weight == 0) continue;
    Value term = place > 1 ? emit_quotient(e, index, type, place) : index;
    if (weight != 1 || k < s->rank - 2)
      term = emit_apply(e, OP_MUL, term, emit_parameter(e, type, (Bits)weight & mask));
    sum = sum == NO_VALUE ? term : emit_apply(e, OP_ADD, sum, term);
  }
  return emit_as(e, sum, DTYPE_I64);
}

// Equal strides share their index, as equal bounds do: they come from the recipe's form.
static Mapping take_detour(Lowering *l, const Mapping *from, const Strides *strides, int64_t length) {
  Emitter *e = &l->emitter;
  Detour *detour = l->detours, *end = detour + l->detour_count;
  while (detour < end && !(detour->program == e->program && mapping_equal(&detour->from, from) &&
                           strides_equal(&detour->strides, strides)))
    detour++;
  e->full = e->full || detour == l->detours + MAX_DETOURS;
  if (e->full) return *from;
  if (detour == end)
    l->detours[l->detour_count++] =
        (Detour){*from, *strides, e->program, emit_strided(e, lower_index(l, from), strides)};
  Mapping inner = mapping_whole(length, detour->base, lower_presence(l, from));
  inner.detour = (int)(detour - l->detours) + 1;
  return inner;
}

static Value lower_strided(Lowering *l, const Expr *strided, const Mapping *at) {
  Expr *x = strided->operands[0];
  Strides strides = *strided->strides;
  Mapping from = *at;
  if (at->detour && at->begin == 0 && at->end == at->extent) {
    const Detour *outer = &l->detours[at->detour - 1];
    Strides both = outer->strides;
    strides_map(&both, at->first, at->step);
    if (strides_compose(&both, &strides)) {
      strides = both;
      from = outer->from;
      from.guard = at->guard;
    }
  }
  Mapping inner = strides.rank < 2 ? mapping_through_view(&from, strides.first, strides.strides[0], x->length)
                                   : take_detour(l, &from, &strides, x->length);
  return lower(l, x, &inner);
}

// ---- Nodes ----

static Value lower_below(Lowering *l, int64_t bound, const Mapping *at) {
  Value below = emit_below(&l->emitter, at->base, mapping_threshold(at, bound));
  if (at->step < 0) return emit_apply(&l->emitter, OP_NOT, below, NO_VALUE);
  return below;
}

static void note_route(Lowering *l, int slot, bool is_new, Value fetch, const Mapping *at) {
  Route *route = &l->plan->routes[slot];
  if (!is_new && route->step == fetch) return;
  route->step = fetch;
  route->strides.rank = 0;
  const Detour *detour = at->detour ? &l->detours[at->detour - 1] : NULL;
  if (!is_new || !detour || detour->from.base != NO_VALUE || l->emitter.program->steps[fetch].b != NO_VALUE) return;
  const Region *input = &l->plan->pass.inputs[slot];
  Strides strides;
  strides_make(&strides, detour->from.first, 1, &detour->from.extent, &detour->from.step);
  if (!strides_compose(&strides, &detour->strides)) return;
  strides_map(&strides, input->offset, input->stride);
  route->strides = strides;
  l->plan->has_routes = true;
}

static Value lower_load(Lowering *l, const Region *stored, const Mapping *at) {
  Region region = mapping_region(at, stored);
  Emitter *e = &l->emitter;
  if (at->base == NO_VALUE) return emit_leaf(e, STEP_LOAD, region.type, input_slot(e, STEP_LOAD, &region));
  Value guard = lower_presence(l, at);
  // The index may come from a loop that was abandoned, whatever is known of it.
  if (pass_loops(e->pass)) {
    Value index = emit_step(e, STEP_CAST, DTYPE_U64, 0, at->base, NO_VALUE, NO_VALUE);
    guard = emit_both(e, guard, emit_apply(e, OP_LT, index, emit_parameter(e, DTYPE_U64, (Bits)at->end)));
  }
  int known = e->pass->input_count, slot = input_slot(e, STEP_FETCH, &region);
  Value fetch = emit_step(e, STEP_FETCH, region.type, slot, at->base, guard, NO_VALUE);
  if (!e->full) note_route(l, slot, slot == known, fetch, at);
  return fetch;
}

static Value lower_take(Lowering *l, Expr *take, const Mapping *at) {
  Value index = lower(l, take->operands[1], at), guard = lower_optional(l, take->operands[2], at);
  guard = emit_both(&l->emitter, guard, lower_presence(l, at));
  Mapping inner = mapping_whole(take->operands[0]->length, index, guard);
  return lower(l, take->operands[0], &inner);
}

void lower_fault(Lowering *l, Check check, Value bad, Value index, Value culprit) {
  Pass *pass = &l->plan->pass;
  Check *checks = l->plan->checks;
  int number = 0;
  while (number < pass->check_count && (checks[number].source != check.source ||
                                        checks[number].message != check.message || checks[number].real != check.real))
    number++;
  l->emitter.full = l->emitter.full || number == MAX_CHECKS;
  if (l->emitter.full) return;
  if (number == pass->check_count) checks[pass->check_count++] = check;
  checks[number].whole |= check.whole;
  emit_new_step(&l->emitter, STEP_CHECK, DTYPE_NONE, number, bad, index, culprit);
}

static Value lower_checked(Lowering *l, Expr *checked, const Mapping *at) {
  // The value goes first, so that faults are numbered in the order in which eager evaluation would meet them.
  Value value = lower(l, checked->operands[0], at);
  if (l->goal->checks == CHECKS_DONE) return value;
  Value bad = lower(l, checked->operands[1], at), culprit = lower(l, checked->operands[2], at);
  bad = emit_both(&l->emitter, bad, lower_presence(l, at));
  bool whole = at->base == NO_VALUE && at->guard == NO_VALUE && at->step != 0 && at->end - at->begin == checked->length;
  lower_fault(l, (Check){.source = checked, .placed = true, .whole = whole}, bad, lower_index(l, at), culprit);
  return value;
}

static Value lower_column(Lowering *l, const Expr *column, const Mapping *at) {
  Value source = lower(l, column->operands[0], at);
  if (lowering_stopped(l)) return 0;
  if (column->operands[0]->kind == EXPR_CALL) return l->called[source][column->column];
  return emit_leaf(&l->emitter, STEP_SCANNED, column->type, column->column);
}

// Whether the pass plainly needs each of so many elements.
static bool takes_all(const Detour *detour, const Mapping *at, int64_t length) {
  const Strides *s = &detour->strides;
  int64_t different = 1;
  for (int k = 0; k < s->rank; k++) different *= s->strides[k] ? s->extents[k] : 1;
  return at->guard == NO_VALUE && at->step != 0 && at->end - at->begin == at->extent && different == length &&
         detour->from.base == NO_VALUE && detour->from.end - detour->from.begin == s->length;
}

static Value lower_result(Lowering *l, Expr *result, const Mapping *at) {
  if (policy_assumes_stored(l->policy, result)) {
    // The pass will not run, so the address need only differ from all others.
    Region imagined = {(Buffer *)result, result->type, .stride = 1, .end = result->length};
    return lower_load(l, &imagined, at);
  }
  enum { LEAST_REPEATS = 4, LEAST_LENGTH = 1 << 16, CHEAP = 6 };
  if (at->detour && l->goal->length >= LEAST_LENGTH && result->length <= l->goal->length / LEAST_REPEATS &&
      !l->plan->repeated && (result->costly || result->weight >= CHEAP)) {
    l->plan->repeated = result;
    l->plan->repeats_all = takes_all(&l->detours[at->detour - 1], at, result->length);
  }
  Expr *outer = l->result;
  l->result = result;
  Value value = lower(l, result->operands[0], at);
  l->result = outer;
  return value;
}

static Value lower_node(Lowering *l, Expr *expr, const Mapping *at) {
  Emitter *e = &l->emitter;
  Expr **operands = expr->operands;
  Mapping inner = *at;
  Value values[3] = {NO_VALUE, NO_VALUE, NO_VALUE};
  switch (expr->kind) {
  case EXPR_CONSTANT: return emit_parameter(e, expr->type, expr->constant);
  case EXPR_ARGUMENT: return emit_leaf(e, STEP_ARGUMENT, expr->type, expr->column);
  case EXPR_INDEX: return lower_index(l, at);
  case EXPR_BELOW: return lower_below(l, expr->bound, at);
  case EXPR_STRIDED: return lower_strided(l, expr, at);
  case EXPR_TAKE: return lower_take(l, expr, at);
  case EXPR_CHECKED: return lower_checked(l, expr, at);
  case EXPR_RESULT: return lower_result(l, expr, at);
  case EXPR_SCAN: lower_scan(l, expr, at); return NO_VALUE;
  case EXPR_COLUMN: return lower_column(l, expr, at);
  case EXPR_CALL:
    values[0] = (Value)(l->visits - 1);
    lower_call(l, expr, at, l->called[values[0]]);
    return values[0];
  case EXPR_VIEW:
    inner = mapping_through_view(at, expr->view.first, expr->view.step, operands[0]->length);
    return lower(l, operands[0], &inner);
  case EXPR_GUARDED:
    inner.guard = emit_both(e, at->guard, lower(l, operands[1], at));
    return lower(l, operands[0], &inner);
  default: break;
  }
  for (int k = 0; k < expr->operand_count; k++) values[k] = lower_optional(l, operands[k], at);
  if (lowering_stopped(l)) return 0;
  if (expr->kind == EXPR_APPLY) return emit_apply(e, expr->op, values[0], values[1]);
  StepKind kind = expr->kind == EXPR_CAST ? STEP_CAST : expr->kind == EXPR_BITCAST ? STEP_BITCAST : STEP_SELECT;
  return emit_step(e, kind, expr->type, 0, values[0], values[1], values[2]);
}

Value lower(Lowering *l, Expr *expr, const Mapping *at) {
  if (lowering_stopped(l)) return 0;
  // The emitter merges these, and a function may index one array thousands of times.
  if (expr->kind == EXPR_LOAD) return lower_load(l, &expr->load.region, at);
  for (const Visit *visit = l->memory; visit < l->memory + l->remembered; visit++)
    if (visit->expr == expr && visit->program == l->emitter.program &&
        (expr->kind == EXPR_CONSTANT || mapping_equal(&visit->mapping, at)))
      return visit->value;
  if (l->visits == MAX_VISITS) {
    l->emitter.full = true;
    return 0;
  }
  if (l->visits++ == 0) l->detour_count = 0;
  Value value = lower_node(l, expr, at);
  l->memory[l->remembered++] = (Visit){expr, l->emitter.program, *at, value};
  return value;
}
