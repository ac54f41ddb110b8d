#include "ops/fold.h"

#include "ops/axis.h"
#include "ops/parts.h"
#include "ops/statistics.h"

// ---- Functions ----

void callee_read(Callee *callee, Operation *o, const Closure *closure, int arguments) {
  callee->closure = closure && closure->function ? closure : NULL;
  callee->bound = false;
  if (!callee->closure) return;
  if (closure->function->argument_count != arguments)
    REFUSE(o, "the function takes %d values, but gets %d", closure->function->argument_count, arguments);
  int arrays = 0;
  for (int k = 0; k < closure->capture_count; k++) arrays += closure->captures[k].array != NULL;
  if (closure->capture_count > MAX_CAPTURES || arrays > MAX_CAPTURED_ARRAYS)
    REFUSE(o, "a function may capture %d values, %d of them arrays", MAX_CAPTURES, MAX_CAPTURED_ARRAYS);
  for (int k = 0; !o->builder.status && k < closure->capture_count; k++) {
    operation_reads(o, closure->captures[k].array, &callee->terms[k]);
    callee->terms[k].scalar = closure->captures[k].scalar;
  }
}

// A scalar takes the type that the function's code gives it.
static void bind_captures(Callee *callee, Operation *o) {
  const FunctionCode *code = &callee->closure->function->code;
  int count = callee->closure->capture_count;
  if (callee->bound) return;
  callee->bound = true;
  if (callee->closure->function->can_fault) callee->fault = operation_fault(o, NULL);
  for (int k = 0; k < count; k++) callee->captures[k] = NULL;
  for (const Instruction *in = code->instructions; in < code->instructions + code->count; in++) {
    if (in->code != CODE_CAPTURE && in->code != CODE_ELEMENT) continue;
    Term term = in->slot < count ? callee->terms[in->slot] : (Term){0};
    Expr **capture = &callee->captures[in->slot];
    bool suits = in->code == CODE_ELEMENT ? term.expr != NULL : !term.expr && term.scalar.kind;
    if (suits && !*capture)
      *capture = term.expr ? kinds_numbers(o, term, "a captured array").expr
                           : build_scalar(&o->builder, in->type, term.scalar);
    // A loop reads only what is stored.
    if (suits && term.expr && callee->closure->function->loops) *capture = operation_store(o, *capture);
    if (!suits || (*capture)->type != in->type)
      REFUSE(o, "captured value %d is not what the function expects", in->slot + 1);
  }
}

void callee_call(Callee *callee, Operation *o, Expr *const *arguments, Expr *guard, Expr **results) {
  Builder *b = &o->builder;
  ScalarFunction *function = callee->closure->function;
  bind_captures(callee, o);
  Expr *cast[MAX_ARGUMENTS];
  for (int k = 0; k < function->argument_count; k++)
    cast[k] = build_cast(b, arguments[k], function_argument_type(function, k));
  Expr *call = build_call(b, function, cast, callee->captures, callee->closure->capture_count, guard, &callee->fault);
  for (int k = 0; k < function->code.result_count; k++) results[k] = build_column(b, call, k);
}

// ---- Types ----

void fold_start(Fold *f, Operation *o, Operator op, const Closure *closure, int columns) {
  callee_read(&f->callee, o, closure, 2 * columns);
  f->o = o;
  f->method = f->callee.closure ? FOLD_FUNCTION : FOLD_OPERATOR;
  f->op = f->callee.closure ? OP_NONE : op;
  f->columns = columns;
  f->flagged = f->skips = f->mirrored = f->serial = false;
  f->exponents = 0;
  for (int k = 0; f->callee.closure && !o->builder.status && k < 2 * columns; k++)
    if (closure->function->code.result_count != columns ||
        function_argument_type(closure->function, k) != function_result_type(closure->function, k % columns))
      REFUSE(o, "the function must return the types that it takes");
}

void fold_choose_type(Fold *f, int column, Term value, Dtype chosen) {
  Builder *b = &f->o->builder;
  KindName kind = term_kind(value);
  bool keeps_kind = kind != KIND_NUMBER && operator_chooses(f->op) && !chosen;
  f->kinds[column] = (Kind){.name = keeps_kind ? kind : KIND_NUMBER};
  f->types[column] = kind == KIND_TEXT ? DTYPE_I32 : DTYPE_I64;
  if (keeps_kind) return;
  if (kind == KIND_TEXT && chosen) REFUSE(f->o, "text takes no dtype");
  if (kind == KIND_TEXT) text_refuse(f->o, value, "the input");
  if (f->callee.closure)
    f->types[column] = function_result_type(f->callee.closure->function, column);
  else if (!b->status)
    b->status = operator_accumulator_type(f->op, kind_dtype(value.kind, term_type(value)), chosen, &f->types[column]);
}

void fold_convert(Fold *f, int column, Term *terms, int count) {
  if (f->kinds[column].name != KIND_NUMBER) {
    f->kinds[column] = kinds_unify(f->o, terms, count, purpose_of(f->op));
    return;
  }
  for (int k = 0; k < count; k++)
    if (term_given(terms[k]))
      terms[k] = term_of((k ? typed_convert : typed_cast)(
          &f->o->builder, kinds_numbers(f->o, terms[k], k ? "init" : "the input"), f->types[column]));
}

bool fold_rounds(const Fold *f) {
  for (int k = 0; k < f->columns && (f->op == OP_ADD || f->op == OP_MUL); k++)
    if (dtype_is_float(f->types[k])) return true;
  return f->method == FOLD_MOMENTS;
}

// Named operators on anything but floats give the same in any order, so there the parallel way does as well.
void fold_choose_order(Fold *f, bool serial) {
  const Closure *closure = f->callee.closure;
  f->serial = serial && (closure || fold_rounds(f));
  if (!closure || serial || closure->associative || f->o->builder.status) return;
  bind_captures(&f->callee, f->o);
  if (!f->o->builder.status) callee_expect_associative(&f->callee, f->o);
}

// ---- Exponents ----

static bool is_product(const Fold *f, int k) {
  return !f->serial && (f->method == FOLD_AFFINE ? k == 1 : f->op == OP_MUL) && dtype_is_float(f->types[k]);
}

static int count_products(const Fold *f, int columns) {
  int count = 0;
  for (int k = 0; k < columns; k++) count += is_product(f, k);
  return count;
}

int fold_count_products(const Fold *f) { return count_products(f, f->columns); }

// Where a column's exponent is; 0 if it has none.
static int exponent_of(const Fold *f, int k) {
  return f->exponents && is_product(f, k) ? f->columns + f->flagged + count_products(f, k) : 0;
}

// Unlike 0.0, -0.0 adds nothing to any float, which a compiler can see.
Row fold_widen(const Fold *f, Row row) {
  for (int k = 0; row.at[0] && k < f->columns; k++)
    if (exponent_of(f, k)) row.at[exponent_of(f, k)] = build_scalar(&f->o->builder, f->types[k], scalar_float(-0.0));
  return row;
}

Row fold_narrow(Fold *f, Row row) {
  for (int k = 0; k < f->columns; k++)
    if (exponent_of(f, k)) row.at[k] = build_apply(&f->o->builder, OP_SCALE, row.at[k], row.at[exponent_of(f, k)]);
  f->exponents = 0;
  return row;
}

// The significand of x * y, whose exponent is added to *exponent.
static Expr *multiply_apart(Builder *b, Expr *x, Expr *y, Expr **exponent) {
  Expr *own = build_apply(b, OP_ADD, build_apply(b, OP_EXPONENT, x, NULL), build_apply(b, OP_EXPONENT, y, NULL));
  *exponent = build_apply(b, OP_ADD, *exponent, own);
  return build_apply(b, OP_MUL, build_apply(b, OP_SIGNIFICAND, x, NULL), build_apply(b, OP_SIGNIFICAND, y, NULL));
}

// ---- Rows ----

bool fold_has_identity(const Fold *f) {
  return f->method == FOLD_EXTREME || f->method == FOLD_MOMENTS ||
         (f->method == FOLD_OPERATOR && f->op != OP_FIRST && f->op != OP_LAST);
}

static Expr *build_identity(const Fold *f, int k) {
  Builder *b = &f->o->builder;
  Dtype type = f->types[k];
  Bits identity = 0;
  if (f->skips && operator_chooses(f->op) && dtype_is_float(type)) return build_scalar(b, type, scalar_float(NAN));
  if (f->kinds[k].gaps && (f->skips || f->op == OP_MAX))
    return build_integer(b, type, f->skips ? DATE_GAP : DATE_GAP + 1);
  operator_identity(f->method == FOLD_EXTREME && k == 1 ? OP_MIN : f->op, type, &identity);
  return build_constant(b, type, identity);
}

Row fold_nothing(const Fold *f) {
  Row row = {0};
  for (int k = 0; k < f->columns; k++) row.at[k] = build_identity(f, k);
  if (f->flagged) row.at[f->columns] = build_constant(&f->o->builder, DTYPE_BOOL, false);
  return fold_widen(f, row);
}

Row fold_present(const Fold *f, Row row, Expr *mask) {
  Builder *b = &f->o->builder;
  for (int k = 0; mask && k < f->columns; k++) {
    row.at[k] = build_guarded(b, row.at[k], mask);
    if (fold_has_identity(f)) row.at[k] = build_select(b, mask, row.at[k], build_identity(f, k));
  }
  if (f->flagged && row.at[0]) row.at[f->columns] = mask ? mask : build_constant(b, DTYPE_BOOL, true);
  return row;
}

Row fold_choose(const Fold *f, Expr *mask, Row if_true, Row if_false) {
  if (!if_true.at[0]) return if_false;
  for (int k = 0; if_false.at[0] && k < fold_width(f); k++)
    if_true.at[k] = build_select(&f->o->builder, mask, if_true.at[k], if_false.at[k]);
  return if_true;
}

Row fold_view(const Fold *f, Row row, int64_t first, int64_t step, int64_t length) {
  for (int k = 0; row.at[0] && k < fold_width(f); k++)
    row.at[k] = build_view(&f->o->builder, row.at[k], first, step, length);
  return row;
}

// ---- Combining ----

static Expr *combine_by_operator(const Fold *f, int k, Expr *earlier, Expr *later) {
  Builder *b = &f->o->builder;
  // The others commute, and back ends know an operator by its operands being in order.
  Operator op = !f->mirrored ? f->op : f->op == OP_FIRST ? OP_LAST : f->op == OP_LAST ? OP_FIRST : f->op;
  Expr *result = kinds_apply(b, op, f->kinds[k], earlier, later);
  Expr *lacks_earlier =
      f->skips && operator_chooses(op) ? kinds_missing(b, (Term){earlier, .kind = f->kinds[k]}) : NULL;
  if (!lacks_earlier) return result;
  result = build_select(b, kinds_missing(b, (Term){later, .kind = f->kinds[k]}), earlier, result);
  return build_select(b, lacks_earlier, later, result);
}

static void multiply_columns(const Fold *f, int k, Row earlier, Row later, Row *row) {
  Builder *b = &f->o->builder;
  int at = exponent_of(f, k);
  if (at) row->at[at] = build_apply(b, OP_ADD, earlier.at[at], later.at[at]);
  row->at[k] = at ? multiply_apart(b, earlier.at[k], later.at[k], &row->at[at])
                  : build_apply(b, OP_MUL, earlier.at[k], later.at[k]);
}

// a * y + b for the earlier row's y, where the later has an exponent.
static Expr *apply_apart(Builder *b, Row later, Expr *exponent, Expr *y) {
  Expr *size = build_apply(b, OP_ADD, exponent, build_apply(b, OP_EXPONENT, later.at[1], NULL));
  Expr *significand = multiply_apart(b, later.at[1], y, &exponent);
  Expr *term = build_apply(b, OP_SCALE, significand, exponent), *sum = build_apply(b, OP_ADD, term, later.at[0]);
  // Over a long growth both parts overflow, with any signs, where a loop would keep the infinity that it met first.
  Expr *cancels = build_unless(b, build_apply(b, OP_ISNAN, sum, NULL), build_apply(b, OP_ISNAN, later.at[0], NULL));
  return build_select(b, build_both(b, apply_integer(b, OP_GT, size, 0), cancels), term, sum);
}

// An infinite term outweighs what came before it at any growth, which sets it apart from one that has overflowed.
static Expr *exponent_in_affine(const Fold *f, Row row) {
  Builder *b = &f->o->builder;
  Expr *exponent = row.at[exponent_of(f, 1)], *least = build_scalar(b, exponent->type, scalar_float(-INFINITY));
  Expr *is_infinite =
      build_apply(b, OP_EQ, build_apply(b, OP_NEG, build_apply(b, OP_ABS, row.at[0], NULL), NULL), least);
  return build_select(b, build_cast(b, exponent, DTYPE_BOOL), exponent, build_select(b, is_infinite, least, exponent));
}

// For a single element, whose exponent is 0, the value comes down to a loop's step.
static Row compose_affine(const Fold *f, Row earlier, Row later) {
  Builder *b = &f->o->builder;
  Row row = {{build_apply(b, OP_ADD, build_apply(b, OP_MUL, later.at[1], earlier.at[0]), later.at[0])}};
  int at = exponent_of(f, 1);
  if (at) {
    Expr *is_scaled = build_cast(b, later.at[at], DTYPE_BOOL);
    row.at[0] = build_select(b, is_scaled, apply_apart(b, later, later.at[at], earlier.at[0]), row.at[0]);
    earlier.at[at] = exponent_in_affine(f, earlier);
    later.at[at] = exponent_in_affine(f, later);
  }
  multiply_columns(f, 1, earlier, later, &row);
  return row;
}

// Whether `row` comes strictly before `other` in the search for an extreme, where a gap comes first of all.
static Expr *build_beats(const Fold *f, Row row, Row other) {
  Builder *b = &f->o->builder;
  Expr *beats = build_apply(b, f->op == OP_MIN ? OP_LT : OP_GT, row.at[0], other.at[0]);
  Expr *missing = kinds_missing(b, fold_term(f, row, 0));
  if (!missing) return beats;
  return build_unless(b, build_either(b, beats, missing), kinds_missing(b, fold_term(f, other, 0)));
}

static Row combine_columns(Fold *f, Row earlier, Row later, Expr *guard) {
  Builder *b = &f->o->builder;
  Row row = {0};
  if (f->method == FOLD_OPERATOR) {
    for (int k = 0; k < f->columns; k++)
      if (f->op == OP_MUL)
        multiply_columns(f, k, earlier, later, &row);
      else
        row.at[k] = combine_by_operator(f, k, earlier.at[k], later.at[k]);
  } else if (f->method == FOLD_FUNCTION) {
    Expr *arguments[2 * MAX_COLUMNS] = {0};
    for (int k = 0; k < f->columns; k++) {
      arguments[f->mirrored ? f->columns + k : k] = earlier.at[k];
      arguments[f->mirrored ? k : f->columns + k] = later.at[k];
    }
    callee_call(&f->callee, f->o, arguments, guard, row.at);
  } else if (f->method == FOLD_AFFINE) {
    row = compose_affine(f, earlier, later);
  } else if (f->method == FOLD_MOMENTS) {
    row = moments_combine(f, earlier, later);
  } else {
    // Ties go to the lesser position, so this commutes.
    Expr *wins_tie =
        build_both(b, build_not(b, build_beats(f, earlier, later)), build_apply(b, OP_LT, later.at[1], earlier.at[1]));
    row = fold_choose(f, build_either(b, build_beats(f, later, earlier), wins_tie), later, earlier);
  }
  return row;
}

Row fold_combine(Fold *f, Row earlier, Row later, Expr *guard) {
  if (!f->flagged) return combine_columns(f, earlier, later, guard);
  Builder *b = &f->o->builder;
  Expr *has_earlier = earlier.at[f->columns], *has_later = later.at[f->columns];
  // A row for nothing holds the identity, if there is one.
  Expr *both = fold_has_identity(f) ? NULL : build_both(b, has_earlier, has_later);
  Row row = combine_columns(f, earlier, later, build_both(b, guard, both));
  for (int k = 0; both && k < f->columns; k++)
    row.at[k] = build_select(b, both, row.at[k], build_select(b, has_earlier, earlier.at[k], later.at[k]));
  row.at[f->columns] = build_either(b, has_earlier, has_later);
  return row;
}

Row fold_combiner(Fold *f) {
  Row earlier = {0}, later = {0};
  Dtype types[MAX_COLUMNS] = {0};
  for (int k = 0; k < f->columns; k++) types[exponent_of(f, k)] = f->types[k];
  for (int k = 0; k < fold_width(f); k++) {
    Dtype type = k < f->columns ? f->types[k] : types[k] ? types[k] : DTYPE_BOOL;
    earlier.at[k] = build_argument(&f->o->builder, type, k);
    later.at[k] = build_argument(&f->o->builder, type, fold_width(f) + k);
  }
  return fold_combine(f, earlier, later, NULL);
}

// ---- Scans ----

Row fold_build_scan(Fold *f, Row values, ScanParts parts) {
  Row combined = fold_combiner(f);
  parts.columns = fold_width(f);
  parts.inputs = values.at;
  parts.combined = combined.at;
  build_scan(&f->o->builder, &parts, values.at);
  return values;
}

Row fold_scan(Fold *f, Row values, const Scanning *s) {
  Builder *b = &f->o->builder;
  bool has_init = s->init.at[0], has_carried = s->carried.at[0];
  Expr *first = has_init || has_carried || s->exclusive ? build_below(b, s->length, 1) : NULL;
  Expr *starts = s->heads ? s->heads : first;
  if (s->walks.piece && first)
    starts = build_phase_below(b, s->length, 0, s->walks.width * s->walks.inner, s->walks.inner);
  Expr *preceded = has_init ? starts : first;
  int exponents = f->exponents;
  // Of an element's moments, only the pivots need room: the others follow from whether it counts.
  int scalars = f->method == FOLD_MOMENTS ? f->columns - moment_variables(f)
                                          : f->method == FOLD_AFFINE && values.at[1]->length == ANY_LENGTH;
  // What is in front meets one element, as in a loop.
  f->exponents = 0;
  if (has_init || has_carried)
    values =
        fold_choose(f, preceded, fold_combine(f, fold_choose(f, first, s->carried, s->init), values, preceded), values);
  values.at[0] = build_sized(b, values.at[0], s->length);
  f->exponents = fold_count_products(f);
  ScanManner manner = {s->exclusive, f->serial, f->method == FOLD_AFFINE, (int8_t)f->exponents, (int8_t)scalars};
  values = fold_widen(f, values);
  values = s->walks.piece ? fold_walks(f, values, manner, s->walks, s->length)
                          : fold_build_scan(f, values, (ScanParts){.heads = s->heads, .manner = manner});
  if (!exponents) values = fold_narrow(f, values);
  return s->exclusive ? fold_choose(f, starts, fold_choose(f, first, s->carried, has_init ? s->init : s->blank), values)
                      : values;
}

Row fold_last(const Fold *f, Row scanned, int64_t length) {
  Builder *b = &f->o->builder;
  select_columns(f->o, build_not(b, build_below(b, length, length - 1)), scanned.at, fold_width(f), 1, true);
  return scanned;
}

Expr *build_running(Builder *b, Operator op, Expr *x, Expr *heads) {
  Expr *combined = build_combination(b, op, x->type, 0, 1);
  build_scan(b, &(ScanParts){1, &x, &combined, .heads = heads}, &x);
  return build_result(b, x, x->length);
}

Expr *build_starts(Builder *b, Expr *counts) {
  return build_apply(b, OP_SUB, build_running(b, OP_ADD, counts, NULL), counts);
}

Expr *build_offsets(Builder *b, Expr *counts) {
  return build_running(b, OP_ADD, build_concat(b, build_sized(b, build_integer(b, counts->type, 0), 1), counts), NULL);
}
