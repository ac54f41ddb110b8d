// Adjacent differences, shifts, and the ends of runs.
#include <inttypes.h>

#include "ops/parts.h"
#include "ops/segments.h"

// The element that each is paired with.
typedef struct {
  int64_t lag; // at least 1
  bool right;
  int64_t valid; // the array counts as so long
  Expr *earlier; // NULL, or the rows of earlier chunks that are in the first segment, at most `lag`

  Expr *value;   // unspecified where it is absent
  Expr *beyond;  // it would lie past the array's end
  Expr *absent;  // that, or in another segment
  Expr *counted; // the element is among the valid; NULL if all are
} Neighbour;

// Counts each element's place in its segment. The neighbour rides along in a second column, so that it is read before
// the scan, as writing in place requires.
static void look_far(Builder *b, Neighbour *n, Expr *heads) {
  Expr *inputs[2] = {build_integer(b, DTYPE_I64, 1), n->right ? build_reverse(b, n->value) : n->value};
  if (n->earlier)
    inputs[0] = build_select(b, build_below(b, heads->length, 1), build_integer(b, DTYPE_I64, n->earlier->length + 1),
                             inputs[0]);
  Expr *combined[2] = {build_combination(b, OP_ADD, DTYPE_I64, 0, 2),
                       build_combination(b, OP_LAST, inputs[1]->type, 1, 2)};
  Expr *scanned[2];
  build_scan(b, &(ScanParts){2, inputs, combined, .heads = heads}, scanned);
  Expr *absent = apply_integer(b, OP_LE, scanned[0], n->lag), *value = scanned[1];
  n->absent = n->right ? build_reverse(b, absent) : absent;
  n->value = n->right ? build_reverse(b, value) : value;
}

// Along an axis the neighbour lies at a fixed distance, so nothing is arranged. Each line has ends of its own.
static void look_along_axis(Neighbour *n, const Segmentation *s, Expr *x) {
  Builder *b = &s->o->builder;
  int64_t lag = lesser(n->lag, s->width), distance = s->length ? lag * s->inner : 0;
  n->value = build_view(b, x, n->right ? distance : -distance, 1, s->length);
  n->absent = n->beyond = n->right ? build_not(b, segments_before(s, n->valid - lag)) : segments_before(s, lag);
  n->counted = n->valid < s->width ? segments_before(s, n->valid) : NULL;
}

static bool has_axis(const Segmentation *s) { return s->given->kind == SEGMENTS_AXIS; }
static int64_t most_valid(const Segmentation *s) { return has_axis(s) ? s->width : s->length; }
static Expr *restore(const Segmentation *s, Expr *x) { return has_axis(s) ? x : segments_restore(s, x); }

// Gives the elements in the order of their neighbours.
static Expr *find_neighbour(Neighbour *n, const Segmentation *s, Expr *x) {
  Builder *b = &s->o->builder;
  int64_t length = s->length;
  if (has_axis(s)) {
    look_along_axis(n, s, x);
    return x;
  }
  x = segments_arrange(s, x);
  if (n->lag > s->seen + length) n->lag = s->seen + length + 1;
  n->value = build_view(b, x, n->right ? n->lag : -n->lag, 1, length);
  if (n->earlier)
    n->value = build_select(b, build_below(b, length, n->lag),
                            build_view(b, n->earlier, n->earlier->length - n->lag, 1, length), n->value);
  n->absent = n->beyond =
      n->right ? build_not(b, build_below(b, length, n->valid - n->lag)) : build_below(b, length, n->lag - s->seen);
  n->counted = n->valid < length ? segments_arrange(s, build_below(b, length, n->valid)) : NULL;
  if (s->given->kind == SEGMENTS_EVERY) {
    n->absent = n->right ? build_either(b, n->beyond, build_not(b, segments_before(s, s->width - n->lag)))
                         : segments_before(s, n->lag);
    return x;
  }
  Expr *heads = segments_heads(s, n->right);
  if (!heads) return x;
  if (n->lag > 1)
    look_far(b, n, heads);
  else
    n->absent = n->right     ? build_reverse(b, heads)
                : n->earlier ? build_unless(b, heads, build_below(b, length, 1))
                             : heads;
  // Within a group too, the valid elements come first.
  if (n->right && n->counted)
    n->absent =
        build_either(b, n->absent, s->order ? build_not(b, build_view(b, n->counted, n->lag, 1, length)) : n->beyond);
  return x;
}

Status array_shift(Call *call, Array *x, int64_t by, Scalar fill, const Segments *segments, Array *out,
                   Array **result) {
  Operation o;
  Term values;
  Segmentation s;
  operation_start(&o, call, out);
  operation_reads_input(&o, x, &values);
  segments_read(&s, &o, segments);
  TRY(operation_open(&o));
  segments_check(&s, o.length);
  Term given = values, filler = build_fill(&o, &values, fill);
  if (o.length > 0) operation_expect_target(&o, 0, values.kind.name, values.expr->type, o.length);
  segments_find(&s);
  if (by == 0) return operation_deliver(&o, given.kind.name ? &given : &values, result);
  Neighbour n = {by < -MAX_LENGTH ? MAX_LENGTH : by < 0 ? -by : by, by < 0, .valid = most_valid(&s)};
  find_neighbour(&n, &s, values.expr);
  values.expr = restore(&s, build_select(&o.builder, n.absent, filler.expr, n.value));
  return operation_deliver(&o, &values, result);
}

Status array_run_ends(Call *call, Array *x, const Closure *differ, bool ends, Array **result) {
  Operation o;
  Builder *b = &o.builder;
  Term values;
  Segmentation s;
  Callee callee;
  Segments none = {0};
  operation_start(&o, call, NULL);
  operation_reads_input(&o, x, &values);
  segments_read(&s, &o, &none);
  callee_read(&callee, &o, differ, 2);
  TRY(operation_open(&o));
  segments_check(&s, o.length);
  if (callee.closure) values = kinds_numbers(&o, values, "the input");
  Neighbour n = {1, ends, .valid = o.length};
  find_neighbour(&n, &s, values.expr);
  Expr *pair[2] = {ends ? values.expr : n.value, ends ? n.value : values.expr}, *flags[MAX_RESULTS];
  if (callee.closure)
    callee_call(&callee, &o, pair, build_not(b, n.absent), flags);
  else
    flags[0] = build_either(b, build_apply(b, OP_NE, values.expr, n.value),
                            values.kind.gaps ? kinds_missing(b, values) : NULL);
  if (flags[0]->type != DTYPE_BOOL)
    REFUSE(&o, "the function must return a boolean, not %s", dtype_name(flags[0]->type));
  return operation_deliver(&o, &(Term){.expr = build_either(b, flags[0], n.absent)}, result);
}

// ---- Differences ----

enum { VALUES, OUTSIDE, EARLIER, EDGE, TERMS };

typedef struct {
  Operation o;
  const DiffOptions *options;
  Operator op;
  Callee callee;
  Segmentation segments;
  Resumption resumption;
  Term terms[TERMS];
  Kind kind; // of the operands, which are dates or text only if they are chosen among, or dates that are subtracted
  Dtype type;
} Differencing;

static int64_t check_option(Operation *o, const char *name, Scalar given, int64_t lowest, int64_t highest,
                            int64_t otherwise) {
  if (!given.kind) return otherwise;
  if (given.integer < lowest) REFUSE(o, "%s must be at least %" PRId64 ", not %" PRId64, name, lowest, given.integer);
  if (given.integer > highest) REFUSE(o, "%s must be at most %" PRId64 ", not %" PRId64, name, highest, given.integer);
  return o->builder.status ? otherwise : given.integer;
}

// A difference of unsigned values may be negative, and one that a float edge turns into a float must not have wrapped.
// So they widen, unless they go where they would wrap to the same bits anyway. A carry keeps one type, whatever `out`
// is.
static Dtype subtraction_type(Dtype type, const DiffOptions *options) {
  const Array *out = options->out;
  int size = dtype_size(type);
  bool wraps = out && !options->carry && dtype_is_integer(array_dtype(out)) && dtype_size(array_dtype(out)) <= size;
  bool widens = options->edge.kind == SCALAR_FLOAT ? dtype_is_integer(type) : dtype_category(type) == CATEGORY_UNSIGNED;
  if (!widens || wraps) return type;
  return dtype_of_category(CATEGORY_SIGNED, size < 8 ? 2 * size : 8);
}

static void choose_type(Differencing *d) {
  Builder *b = &d->o.builder;
  Term values = d->terms[VALUES];
  Dtype chosen = d->options->dtype;
  bool keeps_kind = !chosen && (operator_chooses(d->op) || (d->op == OP_SUB && values.kind.name == KIND_DATE));
  d->kind = (Kind){.name = keeps_kind ? values.kind.name : KIND_NUMBER};
  if (!d->kind.name) values = d->terms[VALUES] = kinds_numbers(&d->o, values, "the input");
  d->type = values.expr->type;
  if (d->op == OP_SUB && !chosen) d->type = subtraction_type(d->type, d->options);
  if (d->op && !chosen && !d->kind.name && needs_floats(d->options->outside, d->type)) d->type = DTYPE_F64;
  if (d->op && !d->kind.name && !b->status)
    b->status = chosen ? operator_accumulator_type(d->op, d->type, chosen, &d->type)
                       : operator_operand_type(d->op, d->type, &d->type);
}

static void convert_terms(Differencing *d) {
  Term *terms = d->terms;
  if (d->kind.name) {
    // The edge of a subtraction is seconds, like its other results.
    d->kind = kinds_unify(&d->o, terms, d->op == OP_SUB ? EDGE : TERMS, purpose_of(d->op));
    return;
  }
  for (int k = 0; k < EDGE; k++)
    if (term_given(terms[k]))
      terms[k] = term_of(typed_cast(&d->o.builder, kinds_numbers(&d->o, terms[k], "outside"), d->type));
}

static bool holds(Dtype type, Dtype elements) {
  Dtype common;
  return (dtype_is_integer(type) && dtype_is_integer(elements)) ||
         (!dtype_promote(type, elements, &common) && common == type);
}

// The function never sees a neighbour that is not there.
static Expr *build_called(Differencing *d, Expr **pair, Expr *present) {
  const DiffOptions *options = d->options;
  Expr *results[MAX_RESULTS];
  callee_call(&d->callee, &d->o, pair, present, results);
  Expr *result = options->dtype ? build_cast(&d->o.builder, results[0], options->dtype) : results[0];
  bool copies = !options->edge.kind && (!options->outside.kind || (options->segments.kind && !has_axis(&d->segments)));
  if ((copies || options->valid.kind) && !holds(result->type, pair[0]->type))
    return REFUSE(&d->o, "the %s result cannot hold a copied %s element%s", dtype_name(result->type),
                  dtype_name(pair[0]->type), copies ? "; give edge or outside" : ", as valid needs");
  return result;
}

static Term build_differences(Differencing *d, Expr *values, const Neighbour *n) {
  Builder *b = &d->o.builder;
  Term own = {values, .kind = d->kind}, other = {n->value, .kind = d->kind}, result = own;
  Expr *absent = n->absent;
  if (d->terms[OUTSIDE].expr) {
    other.expr = build_select(b, n->beyond, d->terms[OUTSIDE].expr, other.expr);
    absent = build_unless(b, absent, n->beyond);
  }
  bool subtracts_dates = d->kind.name && d->op == OP_SUB;
  Expr *present = d->callee.closure || subtracts_dates ? build_both(b, build_not(b, absent), n->counted) : NULL;
  if (subtracts_dates) {
    result = term_of(date_subtract(&d->o, own, other, present));
    values = date_to_seconds(b, own);
  } else {
    result.expr = d->op ? kinds_apply(b, d->op, d->kind, values, other.expr)
                        : build_called(d, (Expr *[]){values, other.expr}, present);
  }
  Expr *edge = d->terms[EDGE].expr;
  if (!edge && d->options->edge.kind) edge = build_edge(&d->o, &result, (Term){.scalar = d->options->edge}).expr;
  values = build_cast(b, values, result.expr->type);
  result.expr = build_select(b, n->counted, build_select(b, absent, edge ? edge : values, result.expr), values);
  return result;
}

static void open_carry(Differencing *d, int64_t lag) {
  const DiffOptions *options = d->options;
  if (options->right) REFUSE(&d->o, "'carry' cannot be used with side = \"right\"");
  if (options->valid.kind) REFUSE(&d->o, "'carry' cannot be used with 'valid'");
  carry_open(&d->resumption, options->carry, &d->segments, d->callee.closure, "a diff (%s, lag = %" PRId64,
             combining_name(d->op), lag);
  carry_expect_type(&d->resumption, 0, d->kind, d->type);
}

// Gives the rows that the chunk before kept, if there are any, and keeps those for the next.
static Expr *exchange_rows(Differencing *d, int64_t lag) {
  Builder *b = &d->o.builder;
  Resumption *r = &d->resumption;
  carry_resume(r, 1);
  if (d->o.length == 0 || b->status) return NULL;
  d->terms[EARLIER] = r->kept[0];
  convert_terms(d);
  Expr *values = d->terms[VALUES].expr,
       *earlier = r->continues ? build_sized(b, d->terms[EARLIER].expr, r->rows) : NULL;
  int64_t rows = carry_open_rows(r, earlier ? r->rows : 0, lag);
  carry_keep(r, (Term){rows > d->o.length ? build_concat(b, earlier, values) : values, .kind = d->kind}, rows);
  return earlier;
}

Status array_diff(Call *call, Array *x, const DiffOptions *options, Array **result) {
  Differencing d; // large, and filled only as far as it is used
  Operation *o = &d.o;
  Segmentation *s = &d.segments;
  operation_start(o, call, options->out);
  operation_reads_input(o, x, &d.terms[VALUES]);
  segments_read(s, o, &options->segments);
  callee_read(&d.callee, o, &options->closure, 2);
  TRY(operation_open(o));
  d.options = options;
  d.op = d.callee.closure ? OP_NONE : options->op ? options->op : OP_SUB;
  d.terms[OUTSIDE] = (Term){.scalar = options->outside};
  d.terms[EDGE] = (Term){.scalar = options->edge};
  d.terms[EARLIER] = (Term){0};

  int64_t lag = check_option(o, "lag", options->lag, 1, INT64_MAX, 1);
  segments_check(s, o->length);
  int64_t most = most_valid(s);
  Neighbour n = {lag, options->right, .valid = check_option(o, "valid", options->valid, 0, most, most)};
  if (options->outside.kind && options->segments.kind == SEGMENTS_BY) REFUSE(o, "'outside' cannot be used with 'by'");
  choose_type(&d);
  if (options->carry) open_carry(&d, lag);
  convert_terms(&d);
  Expr *values = d.terms[VALUES].expr;
  if (options->segments.kind >= SEGMENTS_OFFSETS || options->carry) {
    // A trial shows what is wrong with the options, before the work that these take.
    Expr *never = build_constant(&o->builder, DTYPE_BOOL, false);
    Term trial = build_differences(&d, values, &(Neighbour){.value = values, .beyond = never, .absent = never});
    if (o->length > 0) operation_expect_target(o, 0, trial.kind.name, trial.expr->type, o->length);
  }
  segments_find(s);
  if (options->carry) n.earlier = exchange_rows(&d, lag);
  values = find_neighbour(&n, s, d.terms[VALUES].expr);
  Term differences = build_differences(&d, values, &n);
  differences.expr = restore(s, differences.expr);
  return operation_deliver(o, &differences, result);
}
