// Scans and recurrences, with all their options.
#include <inttypes.h>
#include <stdio.h>

#include "ops/parts.h"
#include "ops/statistics.h"
#include "ops/times.h"

typedef struct {
  Operation o;
  const FoldOptions *options;
  Term values[MAX_RESULTS], init[MAX_RESULTS], on;
  Fold fold;
  Statistic statistic;
  Segmentation segments;
  Resumption resumption;
  // What the chunk before kept: its last result, or if it is exclusive its last row and result, or for a window its
  // last rows and their init.
  Row kept[2];
  Windows windows;        // with `on`
  Expr *few[MAX_RESULTS]; // with `min_count`, and no statistic: where a column's window falls short
} ScanCall;

// ---- Checks ----

// The low bits of these operators' results depend only on the low bits of their operands. So if the target will wrap
// them anyway, the scan may as well run in its type, which is faster. A carry needs the other bits.
static Dtype narrowest_state(const ScanCall *s) {
  Operator op = s->fold.op;
  Dtype type = s->fold.types[0];
  const Array *out = s->o.targets[0];
  bool wraps = op == OP_ADD || op == OP_MUL || operator_table[op].typing == TYPING_BITWISE;
  if (!out || !wraps || s->fold.method == FOLD_AFFINE || s->options->carry || !dtype_is_integer(type) ||
      !dtype_is_integer(array_dtype(out)))
    return type;
  return dtype_size(array_dtype(out)) < dtype_size(type) ? array_dtype(out) : type;
}

// A statistic counts its own rows. Otherwise a carry must keep which of them were missing.
static bool counts_missing(const ScanCall *s) {
  return s->options->min_count.kind && s->options->skipnan && !s->statistic.name;
}

static void open_carry(ScanCall *s) {
  const FoldOptions *options = s->options;
  const Fold *f = &s->fold;
  char columns[32] = "", window[48] = "";
  if (options->reverse) REFUSE(&s->o, "'carry' cannot be used with 'reverse'");
  if (s->o.columns > 1) (void)snprintf(columns, sizeof columns, " of %d columns", s->o.columns);
  if (options->on)
    (void)snprintf(window, sizeof window, ", window = %.15g, on", scalar_real(options->window));
  else if (options->window.kind)
    (void)snprintf(window, sizeof window, ", window = %" PRId64, options->window.integer);
  if (f->method == FOLD_AFFINE)
    carry_open(&s->resumption, options->carry, &s->segments, NULL, "a recurrence");
  else
    carry_open(&s->resumption, options->carry, &s->segments, f->callee.closure, "a scan%s (%s%s%s%s%s", columns,
               reduction_word(options->reduction, f->op), options->exclusive ? ", exclusive" : "", window,
               options->skipnan ? ", skipnan" : "", options->min_count.kind ? ", min_count" : "");
  s->resumption.beside_count = (options->on != NULL) + counts_missing(s);
  if (s->statistic.name)
    statistic_expect_carried(&s->statistic, f, &s->resumption);
  else
    for (int k = 0; k < s->o.columns; k++) carry_expect_type(&s->resumption, k, f->kinds[k], f->types[k]);
}

static void check_window(ScanCall *s) {
  Operation *o = &s->o;
  const FoldOptions *options = s->options;
  double width = scalar_real(options->window);
  int64_t least = options->min_count.integer;
  if (!options->window.kind) REFUSE(o, "'%s' needs 'window'", options->on ? "on" : "min_count");
  if (options->on && !(width > 0 && isfinite(width))) REFUSE(o, "window must be finite and above 0, not %g", width);
  if (!options->on && width < 1) REFUSE(o, "window must be at least 1, not %" PRId64, options->window.integer);
  if (least < 0) REFUSE(o, "min_count must be at least 0, not %" PRId64, least);
  if (!options->on && least > options->window.integer)
    REFUSE(o, "min_count must be at most the window, %" PRId64 ", not %" PRId64, options->window.integer, least);
  if (options->serial) REFUSE(o, "'serial' cannot be used with 'window'");
  if (options->on) times_check(&s->segments, options->on, &s->on);
}

static void check_scan(ScanCall *s) {
  Operation *o = &s->o;
  const FoldOptions *options = s->options;
  const Fold *f = &s->fold;
  statistic_check_options(o, options);
  segments_check(&s->segments, o->length);
  if (options->window.kind || options->on || options->min_count.kind) check_window(s);
  for (int k = 0; k < o->columns; k++) {
    operation_expect_length(o, "init", s->init[k], o->length);
    if (term_given(s->init[k]) != term_given(s->init[0])) REFUSE(o, "init must have an entry for each column");
    if (options->exclusive && !term_given(s->init[k]) && (!fold_has_identity(f) || f->kinds[k].name == KIND_TEXT))
      REFUSE(o, "an exclusive scan needs init, for %s has no identity%s", combining_name(f->op),
             f->kinds[k].name == KIND_TEXT ? " on text" : "");
    if (term_given(s->init[k]) && !f->kinds[k].name && options->carry)
      typed_convert(&o->builder, kinds_numbers(o, s->init[k], "init"), f->types[k]);
    KindName kind = s->statistic.name ? s->statistic.dates.name : f->kinds[k].name;
    Dtype type = options->min_count.kind && !dtype_is_float(f->types[k]) ? DTYPE_F64 : f->types[k];
    if (o->length > 0) operation_expect_target(o, k, kind, type, o->length);
  }
  if (options->carry) open_carry(s);
  fold_choose_order(&s->fold, options->serial);
}

// ---- Rows ----

// A named operator skips NaN in each column alone. A function sees whole rows, so it skips each that has one.
static Row skip_missing(Fold *f, Row values, const Term *given) {
  Builder *b = &f->o->builder;
  Row nothing = fold_nothing(f);
  Expr *any = NULL;
  for (int k = 0; k < f->columns; k++) {
    Expr *missing = given[k].expr ? kinds_missing(b, given[k]) : NULL;
    if (missing && f->skips) values.at[k] = build_select(b, missing, nothing.at[k], values.at[k]);
    any = build_either(b, any, missing);
  }
  return f->flagged ? fold_present(f, values, any ? build_not(b, any) : NULL) : values;
}

// A plain mean need not count its rows, since its positions tell.
static bool count_is_known(const ScanCall *s) {
  const FoldOptions *options = s->options;
  return s->statistic.name == REDUCE_MEAN && (!options->segments.kind || options->on) && !options->skipnan &&
         !options->carry;
}

// How many rows each of so many results combines, where no segment cuts that short.
static Expr *count_by_position(ScanCall *s, int64_t length) {
  Builder *b = &s->o.builder;
  Expr *count = apply_integer(b, OP_ADD, build_index(b, length), !s->options->exclusive);
  if (s->options->on) return build_apply(b, OP_SUB, count, build_cast(b, s->windows.firsts, DTYPE_I64));
  return s->options->window.kind ? apply_integer(b, OP_MIN, count, s->options->window.integer) : count;
}

static Row read_statistic(ScanCall *s) {
  Fold *f = &s->fold;
  Builder *b = &s->o.builder;
  Row row = statistic_row(&s->statistic, f, s->values);
  for (int k = 0; s->options->carry && k < 2 * f->columns; k++) {
    Expr *kept = s->resumption.kept[k].expr;
    s->kept[k / f->columns].at[k % f->columns] = kept ? build_cast(b, kept, f->types[k % f->columns]) : NULL;
  }
  f->columns -= count_is_known(s);
  Expr *missing = s->options->skipnan ? kinds_missing(b, s->values[0]) : NULL;
  return missing ? fold_present(f, row, build_not(b, missing)) : row;
}

static Term finish_statistic(ScanCall *s, Row total) {
  Scalar least = s->options->min_count;
  if (count_is_known(s)) total.at[s->fold.columns++] = count_by_position(s, s->o.length);
  if (least.kind) s->few[0] = apply_integer(&s->o.builder, OP_LT, total.at[s->fold.columns - 1], least.integer);
  return statistic_result(&s->statistic, &s->fold, total, true);
}

static Row read_rows(ScanCall *s, Row *init) {
  Fold *f = &s->fold;
  Builder *b = &s->o.builder;
  Row values = {0};
  for (int k = 0; k < fold_width(f); k++) {
    Term terms[4];
    terms[0].expr = terms[1].expr = terms[2].expr = terms[3].expr = NULL;
    for (int row = 0; s->options->carry && row < 2; row++) terms[2 + row] = s->resumption.kept[row * fold_width(f) + k];
    if (k < f->columns) {
      terms[0] = s->values[k];
      terms[1] = s->init[k];
      fold_convert(f, k, terms, s->options->carry ? 4 : 2);
    }
    values.at[k] = terms[0].expr;
    init->at[k] = terms[1].expr;
    for (int row = 0; row < 2; row++) s->kept[row].at[k] = terms[2 + row].expr;
  }
  // Only a float needs to pass through the wide type on its way to the state.
  Dtype state = narrowest_state(s);
  if (state != f->types[0]) {
    bool is_direct = s->values[0].expr && !s->values[0].kind.name && !dtype_is_float(s->values[0].expr->type);
    values.at[0] = build_cast(b, is_direct ? s->values[0].expr : values.at[0], state);
    if (init->at[0]) init->at[0] = build_cast(b, init->at[0], state);
    f->types[0] = state;
  }
  if (f->flagged) *init = fold_present(f, *init, NULL);
  return s->options->skipnan ? skip_missing(f, values, s->values) : values;
}

// No date comes before the first, so there the identity gives way to a gap.
static Row build_blank(Fold *f) {
  Row blank = fold_nothing(f);
  for (int k = 0; k < f->columns; k++) {
    if (f->kinds[k].name != KIND_DATE) continue;
    f->kinds[k].gaps = true;
    blank.at[k] = build_integer(&f->o->builder, DTYPE_I64, DATE_GAP);
  }
  return blank;
}

// Reversing all the elements reverses each line, but puts a short last one first.
static Walks choose_walks(const ScanCall *s) {
  const Segmentation *lines = &s->segments;
  const FoldOptions *options = s->options;
  if (!segments_are_lines(lines) || options->window.kind || options->carry ||
      (options->reverse && lines->outer * lines->width * lines->inner != lines->length))
    return (Walks){0};
  return fold_choose_walks(&s->fold, lines->length, lines->width, lines->inner, false);
}

static void walk_order(const ScanCall *s, bool arranges, Row *row) {
  for (int k = 0; row->at[0] && k < fold_width(&s->fold); k++) {
    if (arranges) row->at[k] = segments_arrange(&s->segments, row->at[k]);
    if (s->options->reverse) row->at[k] = build_reverse(&s->segments.o->builder, row->at[k]);
  }
}

static void keep_row(ScanCall *s, Row row, int64_t rows, size_t *places) {
  for (int k = 0; k < fold_width(&s->fold); k++) {
    // The factor of a recurrence plays no part in front of a chunk.
    if (s->fold.method == FOLD_AFFINE && k == 1) row.at[k] = build_integer(&s->o.builder, s->fold.types[k], 1);
    size_t place = carry_keep(&s->resumption, fold_term(&s->fold, row, k), rows);
    if (places) places[k] = place;
  }
}

// ---- Windows ----

// The times of all those rows. Going backwards they are mirrored, so that they rise again.
static Term read_times(ScanCall *s, int64_t earlier) {
  Builder *b = &s->o.builder;
  Term pair[2] = {s->on, earlier ? s->resumption.beside[0] : s->on};
  if (pair[0].kind.name != pair[1].kind.name || pair[0].expr->type != pair[1].expr->type)
    REFUSE(&s->o, "the carry holds 'on' of another type than this chunk; cast the chunks to one type");
  if (earlier) pair[0].kind = kinds_unify(&s->o, pair, 2, FOR_MOVING);
  Expr *times = times_arrange(&s->segments, pair[0], earlier ? build_sized(b, pair[1].expr, earlier) : NULL);
  if (s->options->reverse)
    times = build_apply(b, dtype_is_float(times->type) ? OP_NEG : OP_NOT, build_reverse(b, times), NULL);
  return (Term){times, .kind = pair[0].kind};
}

// For each of them, a bit for each column that skips it; NULL if there can be none.
static Expr *read_missing(ScanCall *s, int64_t earlier) {
  Builder *b = &s->o.builder;
  Expr *bits = s->options->carry ? build_integer(b, DTYPE_U8, 0) : NULL;
  for (int k = 0; k < s->o.columns; k++) {
    Expr *missing = s->values[k].expr ? kinds_missing(b, s->values[k]) : NULL;
    if (!missing) continue;
    Expr *bit = apply_integer(b, OP_MUL, build_cast(b, missing, DTYPE_U8), s->fold.flagged ? UINT8_MAX : 1 << k);
    bits = build_either(b, bits, bit);
  }
  if (!bits) return NULL;
  bits = segments_arrange(&s->segments, build_sized(b, bits, s->o.length));
  Expr *kept = earlier ? s->resumption.beside[s->resumption.beside_count - 1].expr : NULL;
  if (kept) bits = build_concat(b, build_sized(b, build_cast(b, kept, DTYPE_U8), earlier), bits);
  return operation_store(&s->o, s->options->reverse ? build_reverse(b, bits) : bits);
}

// Unless the positions tell, the rows that count are added up by a window of their own.
static void find_few(ScanCall *s, const Scanning *scanning, int64_t width, Expr *missing) {
  Builder *b = &s->o.builder;
  int64_t length = scanning->length;
  Fold sum = {&s->o, FOLD_OPERATOR, OP_ADD, 1, .types = {count_type(length)}};
  Scanning counting = {length, scanning->heads, .exclusive = scanning->exclusive, .blank = fold_nothing(&sum),
                       .windows = scanning->windows};
  for (int k = 0; k < (missing && !s->fold.flagged ? s->o.columns : 1); k++) {
    Expr *counts = missing ? apply_integer(b, OP_EQ, apply_integer(b, OP_AND, missing, 1 << k), 0)
                           : build_below(b, length, length);
    bool is_known = !missing && (!scanning->heads || scanning->windows);
    Expr *count = is_known ? count_by_position(s, length)
                           : fold_window(&sum, (Row){{build_cast(b, counts, sum.types[0])}}, &counting, width).at[0];
    Expr *few = apply_integer(b, OP_LT, build_cast(b, count, DTYPE_I64), s->options->min_count.integer);
    few = build_view(b, is_known ? few : operation_store(&s->o, few), length - s->o.length, 1, s->o.length);
    for (int later = k; later < s->o.columns; later++) s->few[later] = few;
  }
}

// Numbers become NaN there, for which integers become f64, and dates and text their blank.
static Term blank_where(Operation *o, Term term, Expr *mask) {
  Term blank = build_fill(o, &term, term.kind.name ? kinds_blank(term.kind.name) : scalar_float(NAN));
  term.expr = build_select(&o->builder, mask, blank.expr, term.expr);
  return term;
}

// The rows that the chunk before kept go in front, and their results are dropped.
static Row scan_window(ScanCall *s, Row values, Scanning scanning) {
  Builder *b = &s->o.builder;
  Fold *f = &s->fold;
  int64_t length = scanning.length, width = s->options->on ? INT64_MAX : s->options->window.integer,
          earlier = s->kept[0].at[0] ? s->resumption.rows : 0;
  if (earlier) {
    scanning.length += earlier;
    if (scanning.heads)
      scanning.heads =
          build_concat(b, build_below(b, earlier, 1), build_unless(b, scanning.heads, build_below(b, length, 1)));
  }
  for (int k = 0; k < fold_width(f); k++) {
    Expr **init = &scanning.init.at[k];
    if (earlier)
      values.at[k] = build_concat(b, build_sized(b, s->kept[0].at[k], earlier), build_sized(b, values.at[k], length));
    if (earlier && *init) {
      Expr *front = s->kept[1].at[k] ? s->kept[1].at[k] : build_view(b, *init, 0, 0, earlier);
      *init = build_concat(b, build_sized(b, front, earlier), build_sized(b, *init, length));
    }
    if (*init && (*init)->length != ANY_LENGTH) *init = build_running(b, OP_FIRST, *init, scanning.heads);
  }
  Term times = s->options->on ? read_times(s, earlier) : (Term){0};
  if (times.expr) s->windows = times_windows(&s->o, times, s->options->window, scanning.heads);
  if (times.expr && length > 0) scanning.windows = &s->windows;
  Expr *missing = counts_missing(s) ? read_missing(s, earlier) : NULL;
  if (s->options->min_count.kind && !s->statistic.name) find_few(s, &scanning, width, missing);
  if (s->options->carry && length > 0) {
    int64_t last = scanning.length - 1;
    int64_t rows = times.expr ? scanning.length - (int64_t)operation_element(&s->o, s->windows.firsts, last)
                              : carry_open_rows(&s->resumption, earlier, width);
    if (times.expr) carry_keep(&s->resumption, times, rows);
    if (missing) carry_keep(&s->resumption, term_of(missing), rows);
    keep_row(s, values, rows, NULL);
    if (scanning.init.at[0]) keep_row(s, scanning.init, 1, NULL);
  }
  Row row = fold_window(f, values, &scanning, width);
  if (!earlier) return row;
  operation_store_columns(&s->o, row.at, fold_width(f), scanning.length);
  return fold_view(f, row, earlier, 1, length);
}

// ---- Carries ----

// Keeps an exclusive scan's last row, which is added only once another element needs it. Returns whether anything is
// in front of that row: a sum shows 0.0 where nothing is, which must not meet -0.0, and dates show a gap.
static bool keep_last_input(ScanCall *s, Row values, const Scanning *scanning) {
  bool is_exact = true;
  keep_row(s, values, 1, NULL);
  for (int k = 0; k < s->fold.columns; k++)
    is_exact = is_exact && !dtype_is_float(s->fold.types[k]) && !s->fold.kinds[k].name;
  return is_exact || scanning->init.at[0] || carry_open_rows(&s->resumption, s->resumption.continues, 2) > 1;
}

// Whether the targets will hold the results as they are.
static bool targets_keep_state(const ScanCall *s) {
  for (int k = 0; k < s->o.columns; k++) {
    const Array *target = s->o.targets[k];
    if (!target || array_kind(target) != KIND_NUMBER || array_dtype(target) != s->fold.types[k]) return false;
  }
  return true;
}

// Keeps the last result, from the pass itself if that stores it. Returns true if that is to be read from the targets,
// once they are written: its room is then at `places`, since nothing may be allocated after a write.
static bool keep_last_result(ScanCall *s, Row *row, size_t *places) {
  Fold *f = &s->fold;
  bool shows_state = !f->flagged && !s->statistic.name, is_stored = shows_state && !s->o.writes;
  bool is_later = shows_state && s->o.writes && targets_keep_state(s);
  if (is_stored) operation_store_columns(&s->o, row->at, s->o.columns, s->o.length);
  keep_row(s, is_later ? fold_nothing(f) : is_stored ? *row : fold_last(f, *row, s->o.length), 1, places);
  return is_later;
}

static void keep_from_targets(ScanCall *s, const size_t *places) {
  Operation *o = &s->o;
  for (int k = 0; k < o->columns && !o->builder.status; k++) {
    const Storage *target = o->targets[k]->storage;
    size_t size = (size_t)dtype_size(target->type), last = (size_t)array_element(o->targets[k], o->length - 1);
    o->builder.status = buffer_download(s->options->carry->after.data + places[k], target->buffer, last * size, size,
                                        o->evaluator.stream);
  }
}

// ---- The call ----

static Status run_scan(ScanCall *s, Array **results) {
  Operation *o = &s->o;
  Builder *b = &o->builder;
  Fold *f = &s->fold;
  const FoldOptions *options = s->options;
  check_scan(s);
  f->flagged = options->skipnan && f->method == FOLD_FUNCTION;
  f->skips = options->skipnan && !f->flagged && !s->statistic.name;
  if (options->carry && o->length > 0) carry_resume(&s->resumption, fold_width(f));
  Scanning scanning = {o->length, .exclusive = options->exclusive};
  s->kept[0] = s->kept[1] = (Row){0};
  Row values = s->statistic.name ? read_statistic(s) : read_rows(s, &scanning.init);
  if (options->exclusive && !scanning.init.at[0]) scanning.blank = build_blank(f);
  segments_find(&s->segments);
  if (b->status) return operation_close(o);

  const Expr *before = b->last;
  scanning.walks = choose_walks(s);
  bool arranges = !scanning.walks.piece;
  walk_order(s, arranges, &values);
  walk_order(s, arranges, &scanning.init);
  if (arranges) scanning.heads = segments_heads(&s->segments, options->reverse);
  bool keeps = options->carry && o->length > 0 && !options->window.kind;
  if (keeps)
    scanning.carried =
        s->kept[1].at[0] ? fold_combine(f, s->kept[1], s->kept[0], build_below(b, o->length, 1)) : s->kept[0];
  Row row = options->window.kind ? scan_window(s, values, scanning) : fold_window(f, values, &scanning, INT64_MAX);
  if (keeps && options->exclusive) keeps = keep_last_input(s, values, &scanning);
  size_t places[MAX_COLUMNS] = {0};
  keeps = keeps && keep_last_result(s, &row, places);

  Term terms[MAX_RESULTS];
  Expr *columns[MAX_RESULTS];
  for (int k = 0; k < o->columns; k++) {
    terms[k] = s->statistic.name ? finish_statistic(s, row) : fold_term(f, row, k);
    if (f->flagged && dtype_is_float(terms[k].expr->type))
      terms[k] = blank_where(o, terms[k], build_not(b, row.at[f->columns]));
    if (options->min_count.kind) terms[k] = blank_where(o, terms[k], s->few[k]);
    columns[k] = options->reverse ? build_reverse(b, terms[k].expr) : terms[k].expr;
  }
  if (arranges) segments_restore_last(&s->segments, before, columns, o->columns);
  for (int k = 0; k < o->columns; k++) terms[k].expr = columns[k];
  if (o->writes) operation_write(o, terms);
  if (keeps) keep_from_targets(s, places);
  return operation_finish(o, terms, results);
}

// The struct is large, and is filled only as far as it is used.
static Status open_scan(ScanCall *s, Call *call, const FoldOptions *options, const Operand *columns, int results) {
  s->options = options;
  s->statistic.name = REDUCE_BY_OPERATOR;
  operation_start_columns(&s->o, call, options->out, results);
  bool has_axis = options->segments.kind == SEGMENTS_AXIS;
  (has_axis ? operation_reads_broadcast : operation_reads_alike)(&s->o, columns, options->count, s->values);
  for (int k = 0; k < options->count; k++)
    (has_axis ? axis_reads_beside : operation_reads_operand)(&s->o, options->init[k], &s->init[k]);
  if (options->on) operation_reads(&s->o, options->on, &s->on);
  segments_read(&s->segments, &s->o, &options->segments);
  fold_start(&s->fold, &s->o, options->op ? options->op : OP_ADD, &options->closure, options->count);
  return operation_open(&s->o);
}

Status array_scan(Call *call, const FoldOptions *options, Array **results) {
  ScanCall s;
  TRY(open_scan(&s, call, options, options->columns, options->count));
  if (options->reduction)
    statistic_choose(&s.statistic, &s.fold, options, s.values);
  else
    for (int k = 0; k < options->count; k++) fold_choose_type(&s.fold, k, s.values[k], options->dtypes[k]);
  return run_scan(&s, results);
}

// As in arithmetic, a scalar takes the arrays' type if it is of their category. Integers and halves widen, as in a sum.
static Dtype recurrence_type(Operation *o, Term *const terms[3]) {
  Dtype type = DTYPE_NONE;
  bool has_float = false;
  for (int k = 0; k < 3 && term_given(*terms[k]); k++) {
    *terms[k] = kinds_numbers(o, *terms[k], (const char *[]){"a", "b", "init"}[k]);
    Dtype own = term_type(*terms[k]);
    has_float = has_float || dtype_is_float(own);
    if (terms[k]->expr && !o->builder.status) o->builder.status = dtype_promote(type ? type : own, own, &type);
  }
  type = dtype_computed(type);
  return has_float && !dtype_is_float(type) ? DTYPE_F64 : dtype_is_float(type) || type == DTYPE_U64 ? type : DTYPE_I64;
}

Status array_recurrence(Call *call, const FoldOptions *options, Array **result) {
  ScanCall s;
  TRY(open_scan(&s, call, options, (Operand[]){options->columns[1], options->columns[0]}, 1));
  s.fold.method = FOLD_AFFINE;
  s.fold.types[0] = s.fold.types[1] = recurrence_type(&s.o, (Term *[]){&s.values[1], &s.values[0], &s.init[0]});
  s.fold.kinds[0] = s.fold.kinds[1] = (Kind){0};
  if (term_given(s.init[0])) s.init[1].scalar = scalar_integer(1);
  return run_scan(&s, result);
}
