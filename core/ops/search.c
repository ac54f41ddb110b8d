// Finding values among sorted elements.
#include <inttypes.h>

#include "ops/join.h"
#include "ops/parts.h"
#include "ops/segments.h"

// ---- Binary search, as a function of the kind that scripts give ----

// The steps come in rounds, so that arrays of many lengths share a kernel.
enum { ROUND = 8, MOST_STEPS = 56, STEP_INSTRUCTIONS = 10 };

typedef struct {
  Instruction all[4 + MOST_STEPS * STEP_INSTRUCTIONS];
  int count;
} Assembly;

static int emit(Assembly *a, Code code, Dtype type, int slot, int first, int second) {
  a->all[a->count] = (Instruction){code, type, slot, first, second, NO_INSTRUCTION, 0};
  return a->count++;
}

static int emit_leaf(Assembly *a, Code code, Dtype type, int slot, Bits literal) {
  int at = emit(a, code, type, slot, NO_INSTRUCTION, NO_INSTRUCTION);
  a->all[at].literal = literal;
  return at;
}

static int emit_test(Assembly *a, Operator op, int first, int second) {
  return emit(a, CODE_APPLY, DTYPE_BOOL, op, first, second);
}

// (value, inclusive, passed, last) -> the position of the last element that is less than the value, or with `inclusive`
// no greater, among those after `passed` up to `last`; else `passed`. It captures the elements. A NaN is neither.
static Expr *call_search(Builder *b, Expr *sorted, int64_t length, Expr *const arguments[4]) {
  Dtype type = sorted->type;
  Assembly a = {.count = 0};
  int value = emit_leaf(&a, CODE_ARGUMENT, type, 0, 0), inclusive = emit_leaf(&a, CODE_ARGUMENT, DTYPE_BOOL, 1, 0);
  int passed = emit_leaf(&a, CODE_ARGUMENT, DTYPE_I64, 2, 0), last = emit_leaf(&a, CODE_ARGUMENT, DTYPE_I64, 3, 0);
  int steps = ROUND;
  while (length >> steps) steps += ROUND;
  while (steps--) {
    int probe =
        emit(&a, CODE_APPLY, DTYPE_I64, OP_ADD, passed, emit_leaf(&a, CODE_LITERAL, DTYPE_I64, 0, (Bits)1 << steps));
    int exists = emit_test(&a, OP_LE, probe, last), element = emit(&a, CODE_ELEMENT, type, 0, probe, NO_INSTRUCTION);
    int tie = emit_test(&a, OP_AND, inclusive, emit_test(&a, OP_EQ, element, value));
    int precedes = emit_test(&a, OP_AND, exists, emit_test(&a, OP_OR, tie, emit_test(&a, OP_LT, element, value)));
    int moved = emit(&a, CODE_SELECT, DTYPE_I64, 0, precedes, probe);
    a.all[moved].c = passed;
    passed = moved;
  }
  return build_own_call(b, &(FunctionCode){a.all, a.count, {passed}, .result_count = 1}, arguments, sorted, NULL);
}

static Expr *compare(Builder *b, Operator op, Expr *left, Expr *right) {
  return typed_apply(b, op, term_of(left), term_of(right), NULL);
}

// The nearest value of that type: none of its values lies between the two. NaN becomes the greatest.
static Expr *build_nearest(Builder *b, Expr *values, Dtype type, Expr *nans) {
  Expr *lowest = build_constant(b, type, dtype_lowest(type)), *highest = build_constant(b, type, dtype_highest(type));
  Expr *nearest = build_cast(b, values, type);
  if (values->type != type && dtype_is_integer(values->type) && dtype_is_integer(type))
    nearest = build_select(b, compare(b, OP_LT, values, lowest), lowest,
                           build_select(b, compare(b, OP_GT, values, highest), highest, nearest));
  return nans ? build_select(b, nans, highest, nearest) : nearest;
}

// Values as they are sought among elements of a type.
typedef struct {
  Expr *nearest, *inclusive, *nans;
} Sought;

static Expr *as_number(Builder *b, Expr *x) {
  return build_cast(b, x, x->type == DTYPE_BOOL ? DTYPE_U8 : dtype_computed(x->type));
}

static Sought seek(Builder *b, Expr *values, Dtype type, bool right, bool keeps_nans) {
  values = as_number(b, values);
  Expr *nans = keeps_nans ? NULL : kinds_missing(b, term_of(values)), *nearest = build_nearest(b, values, type, nans);
  Expr *inclusive =
      values->type == type ? build_constant(b, DTYPE_BOOL, right) : compare(b, right ? OP_LE : OP_LT, nearest, values);
  return (Sought){nearest, build_either(b, inclusive, nans), nans};
}

// No more than `most` elements lie between the two.
static Expr *build_search_among(Builder *b, Expr *sorted, Expr *values, bool right, Expr *begin, Expr *end,
                                int64_t most) {
  sorted = as_number(b, sorted);
  Sought sought = seek(b, values, sorted->type, right, false);
  Expr *found = call_search(b, sorted, most > 0 ? most : 0, (Expr *[]){sought.nearest, sought.inclusive, begin, end});
  return right && sought.nans ? build_select(b, sought.nans, end, found) : found;
}

Expr *build_search(Builder *b, Expr *sorted, Expr *values, bool right, Expr *begin, Expr *end) {
  return build_search_among(b, sorted, values, right, begin, end, sorted->length);
}

// ---- Many values ----

// NULL unless the device has the method, and it suits and succeeds.
static Expr *search_indexed(Operation *o, Expr *sorted, Expr *values, bool right, int base) {
  Builder *b = &o->builder;
  Evaluator *evaluator = &o->evaluator;
  const Searcher *searcher = evaluator_backend(evaluator)->searcher;
  int64_t length = values->length;
  if (!searcher || !searcher->suits(o->device, sorted->length, length)) return NULL;
  sorted = as_number(b, sorted);
  Sought sought = seek(b, values, sorted->type, right, dtype_is_float(sorted->type));
  IndexedSearch search = {.right = right, .base = base};
  Status status = b->status ? b->status : packed_create(evaluator, DTYPE_I64, length, &search.results);
  if (!status) status = packed_fill(evaluator, sorted, sorted->length, &search.sorted);
  if (!status) status = packed_fill(evaluator, sought.nearest, length, &search.values);
  if (!status && values->type != sorted->type)
    status = packed_fill(evaluator, sought.inclusive, length, &search.inclusive);
  Touched read = {(Region[]){search.sorted, search.values, search.inclusive}, 3}, written = {&search.results, 1};
  if (!status) status = work_begin(evaluator, read, written);
  if (!status) status = work_end(evaluator, read, written, searcher->search(evaluator->stream, &search));
  // The value that faults may never be needed.
  Expr *found = status != STATUS_FAULT && method_succeeds(o, status) ? build_packed(b, &search.results) : NULL;
  packed_drop(&search.sorted);
  packed_drop(&search.values);
  packed_drop(&search.inclusive);
  packed_drop(&search.results);
  return found;
}

Expr *search_sorted(Operation *o, Expr *sorted, Expr *values, bool right, int base) {
  Builder *b = &o->builder;
  Expr *found = search_indexed(o, sorted, values, right, base);
  if (found) return found;
  found = build_search(b, sorted, values, right, build_integer(b, DTYPE_I64, 0),
                       build_integer(b, DTYPE_I64, sorted->length));
  return base ? apply_integer(b, OP_ADD, found, base) : found;
}

// ---- The call ----

Kind unify_pair(Operation *o, Term pair[2], Purpose purpose) {
  bool has_number = term_kind(pair[0]) == KIND_NUMBER || term_kind(pair[1]) == KIND_NUMBER;
  for (int k = 0; has_number && k < 2; k++)
    if (pair[k].kind.name == KIND_DATE) pair[k] = kinds_numbers(o, pair[k], "the input");
  return kinds_unify(o, pair, 2, purpose);
}

// Less one, a gap wraps round to where it sorts.
void put_gaps_last(Builder *b, Term pair[2]) {
  if (!pair[0].kind.gaps && !pair[1].kind.gaps) return;
  for (int k = 0; k < 2; k++) pair[k] = term_of(apply_integer(b, OP_SUB, pair[k].expr, 1));
}

// Takes a pass and waits for it, unless the facts tell.
static void expect_sorted(const Segmentation *s, Term x) {
  Operation *o = s->o;
  Builder *b = &o->builder;
  bool has_lines = s->given->kind && s->count > 1;
  if (has_lines) x.expr = segments_arrange(s, x.expr);
  int64_t length = x.expr->length;
  if (length < 2 || (x.expr->ramp.known && x.expr->ramp.step >= 0 && !x.kind.gaps) || facts_know(x.facts, FACT_SORTED))
    return;
  Term earlier = {build_view(b, x.expr, 0, 1, length - 1), .kind = x.kind};
  Term later = {build_view(b, x.expr, 1, 1, length - 1), .kind = x.kind};
  Expr *falls = build_either(b, build_apply(b, OP_LT, later.expr, earlier.expr), kinds_missing(b, earlier));
  falls = build_unless(b, falls, kinds_missing(b, later));
  if (has_lines) falls = build_unless(b, falls, build_view(b, segments_heads(s, false), 1, 1, length - 1));
  if (is_recording(o)) {
    run_checks(o, operation_check(o, falls, falls, "the array must be sorted, but is out of order after position {}"));
    return;
  }
  Bits found = operation_total(o, OP_MIN, build_culprits(b, falls));
  if (found != INT64_MAX && has_lines)
    REFUSE(o, "the array must be sorted along axis %d, but element %" PRIu64 " of line %" PRIu64 " is out of order",
           s->axis + 1, found % (Bits)s->width + 2, found / (Bits)s->width + 1);
  else if (found != INT64_MAX)
    REFUSE(o, "the array must be sorted, but element %" PRIu64 " is out of order: sort puts it before element %" PRIu64,
           found + 2, found + 1);
  if (!b->status && !has_lines) facts_note(x.facts, FACT_SORTED, true);
}

// The values have the shape of the sorted array but along the axis. One value is sought in every line.
static void shape_results(Segmentation *s, const Array *values) {
  Shape shape;
  segments_shape(s, 1, &shape);
  if (values && values->rank) array_shape(values, &shape);
  bool fits = shape.rank == s->shape.rank;
  for (int k = 0; fits && k < shape.rank; k++) fits = k == s->axis || shape.extents[k] == s->shape.extents[k];
  if (!fits) operation_refuse_shapes(s->o, "the shapes may differ only along the axis", &s->shape, &shape);
  operation_set_shape(s->o, &shape);
}

static Expr *search_lines(const Segmentation *s, Expr *sorted, Expr *values, bool right) {
  Builder *b = &s->o->builder;
  int64_t length = s->o->length;
  if (b->status || length == 0 || s->width == 0) return build_sized(b, build_integer(b, DTYPE_I64, 1), length);
  Expr *begin = build_strided(b, build_index(b, s->length), 0, 3, (int64_t[]){s->outer, length / s->count, s->inner},
                              (int64_t[]){s->inner * s->width, 0, s->width});
  sorted = segments_arrange(s, sorted);
  if (s->inner != 1) sorted = operation_store(s->o, sorted);
  Expr *found =
      build_search_among(b, sorted, values, right, begin, apply_integer(b, OP_ADD, begin, s->width), s->width);
  return apply_integer(b, OP_ADD, build_apply(b, OP_SUB, found, begin), 1);
}

Status array_search(Call *call, Array *sorted, Operand values, bool right, const Segments *lines, Array **result,
                    int64_t *position) {
  Operation o;
  Segmentation s;
  Builder *b = &o.builder;
  Term pair[2];
  operation_start(&o, call, NULL);
  operation_reads_facts(&o, sorted, &pair[0]);
  if (values.array) operation_reads_input(&o, values.array, &pair[1]);
  if (!values.array) pair[1] = (Term){.scalar = values.scalar};
  segments_read(&s, &o, lines);
  TRY(operation_open(&o));
  if (lines->kind) o.shaped = sorted;
  segments_check(&s, sorted->length);
  if (lines->kind && !b->status) shape_results(&s, values.array);
  if (pair[0].kind.name == KIND_TEXT) text_refuse(&o, pair[0], "the sorted array");
  if (term_kind(pair[1]) == KIND_TEXT && (values.array || !pair[0].kind.name))
    text_refuse(&o, pair[1], "the array of values");
  Term given = pair[0];
  unify_pair(&o, pair, FOR_MATCHING);
  put_gaps_last(b, pair);
  Dtype type = pair[0].expr->type, own = term_type(pair[1]);
  bool adapts = !values.array && (dtype_computed(type) == DTYPE_F32 || (type == DTYPE_U64 && own == DTYPE_I64));
  if (is_lost_in(type, pair[1])) type = DTYPE_F32;
  Expr *sought = build_sized(b, typed_cast(b, pair[1], adapts ? type : own), 1);
  if (!b->status) expect_sorted(&s, given);
  if (lines->kind && sought->length != o.length) sought = build_view(b, sought, 0, 0, o.length);
  Term positions = term_of(lines->kind && s.count != 1 ? search_lines(&s, pair[0].expr, sought, right)
                                                       : search_sorted(&o, pair[0].expr, sought, right, 1));
  if (values.array || lines->kind) return operation_deliver(&o, &positions, result);
  *position = (int64_t)operation_element(&o, positions.expr, 0);
  return operation_close(&o);
}
