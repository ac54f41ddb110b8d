// Scans, recurrences and reductions, of an array or of a zip. That is a plain list of its columns, with a metatable.
#include <inttypes.h>
#include <string.h>

#include "binding/ops/options.h"
#include "binding/parts.h"

static const char zip_type[] = "gpulua.zip";

// ---- Zips ----

static int check_column_count(Context *c, lua_Unsigned count) {
  if (count < 1 || count > MAX_RESULTS) raise_error(c, "a zip has 1 to %d columns, not %llu", MAX_RESULTS, count);
  return (int)count;
}

static int zip(lua_State *L) {
  Context c = enter(L, ANY_ARGUMENTS);
  int count = check_column_count(&c, (lua_Unsigned)lua_gettop(L));
  int64_t length = -1;
  bool has_array = false;
  lua_createtable(L, count, 0);
  for (int k = 1; k <= count; k++) {
    const Array *column = check_operand(&c, k, "a column").array;
    Shape shape = {0};
    if (column) array_shape(column, &shape);
    // Whether those with several axes broadcast is up to the call.
    if (shape.rank == 1 && length >= 0 && array_length(column) != length)
      raise_error(&c, "the columns' lengths differ: %" PRId64 " and %" PRId64, length, array_length(column));
    if (shape.rank == 1) length = array_length(column);
    has_array = has_array || column;
    lua_pushvalue(L, k);
    lua_rawseti(L, -2, k);
  }
  if (!has_array) raise_error(&c, "at least one column must be an array");
  luaL_setmetatable(L, zip_type);
  return 1;
}

static bool starts_with_zip(lua_State *L) {
  if (!lua_istable(L, 1) || !lua_getmetatable(L, 1)) return false;
  luaL_getmetatable(L, zip_type);
  bool same = lua_rawequal(L, -1, -2);
  lua_pop(L, 2);
  return same;
}

// ---- What scans and reductions share ----

#define FOLD_OPTIONS "init", "dtype", "out", "skipnan", "carry", "serial", "associative"
enum { INIT, DTYPE, OUT, SKIPNAN, CARRY, SERIAL, ASSOCIATIVE, OWN_OPTIONS };

typedef struct {
  FoldOptions options;
  bool is_zip;
  int at, carried; // the stack indices of the options, or 0 for none, and of what push_carry pushed
  unsigned given;  // a bit for each option, since a short call cannot afford to ask Lua about all
  Entries out;
} FoldCall;

static bool has(const FoldCall *f, int option) { return f->given >> option & 1; }

static int result_count(const FoldOptions *options) { return options->q ? options->q_count : options->count; }

// The entries of an option that has one for each column.
static Entries push_per_column(Context *c, const FoldCall *f, int option, const char *name) {
  if (!has(f, option)) return (Entries){0};
  bool of_quantiles = f->options.q && option == OUT;
  if (of_quantiles && f->options.q_count > MAX_RESULTS)
    raise_error(c, "with out, q may have at most %d entries, not %d", MAX_RESULTS, f->options.q_count);
  Entries entries = push_entries(c, f->at + option, name, f->is_zip || (of_quantiles && lua_istable(c->L, 2)));
  expect_entries(c, entries, of_quantiles ? f->options.q_count : f->options.count);
  return entries;
}

// The input stands first, and the options third.
static void start_fold(Context *c, FoldCall *f, const char *const names[]) {
  FoldOptions *options = &f->options;
  f->is_zip = starts_with_zip(c->L);
  if (f->is_zip && options->reduction) raise_error(c, "this takes one array, not a zip; call it on each column");
  options->count = f->is_zip ? check_column_count(c, lua_rawlen(c->L, 1)) : 1;
  if (!given(c, 3)) return;
  f->at = read_options(c, 3, names);
  f->given = c->given_options;
  options->skipnan = has(f, SKIPNAN) && optional_flag(c, f->at + SKIPNAN, "skipnan");
  options->serial = has(f, SERIAL) && optional_flag(c, f->at + SERIAL, "serial");
  read_types(c, push_per_column(c, f, DTYPE, "dtype"), options->dtypes);
  f->out = push_per_column(c, f, OUT, "out");
  read_targets(c, f->out, options->out);
}

// After the options that are arrays, whose device a list takes. The operator stands second.
static void read_input(Context *c, FoldCall *f, int segments) {
  FoldOptions *options = &f->options;
  Entries columns = f->is_zip ? push_entries(c, 1, "a zip", true) : (Entries){.first = 1};
  if (f->given >> segments) read_segments(c, f->at + segments, &options->segments);
  bool is_mask = options->reduction == REDUCE_ANY || options->reduction == REDUCE_ALL;
  if (!f->is_zip) options->columns[0].array = is_mask ? check_mask(c, 1, "the array") : check_array(c, 1, "the input");
  for (int k = 0; f->is_zip && k < options->count; k++)
    options->columns[k] = check_operand(c, columns.first + k, "a column");
  options->closure = push_closure(c, 2, &(Signature){"scan", columns.first, options->count, options->dtypes});
  options->closure.associative = has(f, ASSOCIATIVE) && optional_flag(c, f->at + ASSOCIATIVE, "associative");
  f->carried = lua_gettop(c->L) + 1;
  if (has(f, CARRY)) options->carry = push_carry(c, f->at + CARRY);
}

static int finish_fold(lua_State *L, const FoldCall *f) {
  if (f->options.carry) commit_carry(L, f->at + CARRY, f->carried);
  return result_count(&f->options);
}

// ---- Scans ----

static int scan(lua_State *L) {
  enum { EXCLUSIVE = OWN_OPTIONS, REVERSE, WINDOW, ON, MIN_COUNT, DDOF, SEGMENTS };
  static const char *const names[] = {FOLD_OPTIONS, "exclusive", "reverse",       "window", "on",
                                      "min_count",  "ddof",      SEGMENT_OPTIONS, NULL};
  Context c = enter(L, 3);
  place_options(&c);
  FoldCall f = {0};
  FoldOptions *options = &f.options;
  read_fold_operator(&c, 2, options);
  start_fold(&c, &f, names);
  Entries init = push_per_column(&c, &f, INIT, "init");
  if (f.given >> OWN_OPTIONS) {
    options->exclusive = optional_flag(&c, f.at + EXCLUSIVE, "exclusive");
    options->reverse = optional_flag(&c, f.at + REVERSE, "reverse");
    if (has(&f, ON)) options->on = check_array(&c, f.at + ON, "'on'");
    if (has(&f, WINDOW)) options->window = (options->on ? check_number : optional_integer)(&c, f.at + WINDOW, "window");
    if (has(&f, MIN_COUNT)) options->min_count = optional_integer(&c, f.at + MIN_COUNT, "min_count");
    options->ddof = optional_integer(&c, f.at + DDOF, "ddof");
  }
  read_input(&c, &f, SEGMENTS);
  if (init.count && !f.is_zip && array_kind(options->columns[0].array) == KIND_DATE) pair_values(&c, 1, init.first);
  for (int k = 0; init.count && k < options->count; k++) options->init[k] = check_operand(&c, init.first + k, "init");
  Array *results[MAX_RESULTS] = {0};
  PUSH_RESULTS(&c, f.out, options->count, results, array_scan(&c.call, options, results));
  return finish_fold(L, &f);
}

static int recurrence(lua_State *L) {
  enum { START, REVERSE, CARRIED, IN_ORDER, TARGET, SEGMENTS };
  static const char *const names[] = {"init", "reverse", "carry", "serial", "out", SEGMENT_OPTIONS, NULL};
  Context c = enter(L, 3);
  int at = read_options(&c, 3, names);
  FoldOptions options = {.count = 2, .reverse = optional_flag(&c, at + REVERSE, "reverse")};
  options.serial = optional_flag(&c, at + IN_ORDER, "serial");
  options.out[0] = optional_target(&c, at + TARGET, "out");
  read_segments(&c, at + SEGMENTS, &options.segments);
  pair_values(&c, 1, at + START);
  pair_values(&c, 2, at + START);
  pair_values(&c, 1, 2);
  options.columns[0] = check_operand(&c, 1, "a");
  options.columns[1] = check_operand(&c, 2, "b");
  if (!options.columns[0].array && !options.columns[1].array)
    raise_error(&c, "at least one of a and b must be an array");
  if (given(&c, at + START)) options.init[0] = check_operand(&c, at + START, "init");
  int pushed = lua_gettop(L) + 1;
  options.carry = push_carry(&c, at + CARRIED);
  PUSH_RESULT(&c, at + TARGET, array_recurrence(&c.call, &options, &c.result));
  if (options.carry) commit_carry(L, at + CARRIED, pushed);
  return 1;
}

// ---- Reductions ----

// With more than a zip could give. None is text, which would have labels to release.
static void push_many(Context *c, const FoldCall *f, int count) {
  bool gives_arrays = reduction_gives_arrays(&f->options);
  size_t bytes = (size_t)count * (gives_arrays ? sizeof(Array *) : sizeof(Element));
  void *results = memset(push_scratch(c, bytes), 0, bytes);
  if (gives_arrays) {
    PUSH_RESULTS(c, f->out, count, results, array_reduce(&c->call, &f->options, results, NULL));
    return;
  }
  luaL_checkstack(c->L, count + LUA_MINSTACK, NULL);
  RUN(c, array_reduce(&c->call, &f->options, NULL, results));
  for (int k = 0; k < count; k++) push_scalar(c->L, ((Element *)results)[k].value);
}

// A number or a list of them, which stands second.
static void read_quantiles(Context *c, FoldOptions *options) {
  enum { MOST = 100000 };
  lua_State *L = c->L;
  bool is_list = lua_type(L, 2) != LUA_TNUMBER;
  lua_Unsigned count = is_list ? (lua_Unsigned)check_list(c, 2, "q", "a number or a list of numbers") : 1;
  if (count < 1 || count > MOST) raise_error(c, "q must be a number, or a list of 1 to %d numbers", MOST);
  double *q = push_scratch(c, count * sizeof *q);
  for (lua_Unsigned k = 0; k < count; k++) {
    is_list ? (void)lua_rawgeti(L, 2, (lua_Integer)k + 1) : lua_pushvalue(L, 2);
    check_number(c, lua_gettop(L), "q");
    q[k] = lua_tonumber(L, -1);
    lua_pop(L, 1);
  }
  options->q = q;
  options->q_count = (int)count;
}

static int push_reduction(Context *c, FoldCall *f, bool takes_ddof) {
  enum { WHERE = OWN_OPTIONS, SPREAD, EMPTY, SEGMENTS };
  static const char *const names[] = {FOLD_OPTIONS, "where", "spread", "empty", SEGMENT_OPTIONS, NULL};
  static const char *const with_ddof[] = {FOLD_OPTIONS, "where", "spread", "empty", SEGMENT_OPTIONS, "ddof", NULL};
  enum { DDOF = sizeof names / sizeof *names - 1 };
  FoldOptions *options = &f->options;
  start_fold(c, f, takes_ddof ? with_ddof : names);
  if (f->at) {
    Entries init = push_per_column(c, f, INIT, "init"), empty = push_per_column(c, f, EMPTY, "empty");
    for (int k = 0; init.count && k < options->count; k++) options->init[k] = check_operand(c, init.first + k, "init");
    for (int k = 0; empty.count && k < options->count; k++)
      options->empty[k] = check_operand(c, empty.first + k, "empty");
    options->spread = optional_flag(c, f->at + SPREAD, "spread");
    if (has(f, DDOF)) options->ddof = optional_integer(c, f->at + DDOF, "ddof");
  }
  bool is_pair = options->reduction == REDUCE_COV || options->reduction == REDUCE_CORR;
  if (is_pair) options->columns[1].array = check_array(c, 2, "y");
  read_input(c, f, SEGMENTS);
  if (has(f, WHERE)) options->where = optional_mask(c, f->at + WHERE, "where");
  int count = result_count(options);
  Array *results[MAX_RESULTS] = {0};
  Element elements[MAX_RESULTS];
  if (count > MAX_RESULTS) {
    push_many(c, f, count);
  } else if (reduction_gives_arrays(options)) {
    PUSH_RESULTS(c, f->out, count, results, array_reduce(&c->call, options, results, NULL));
  } else {
    luaL_checkstack(c->L, LUA_MINSTACK, NULL);
    RUN(c, array_reduce(&c->call, options, NULL, elements));
    push_elements(c, elements, count);
  }
  return finish_fold(c->L, f);
}

static int reduce(lua_State *L) {
  Context c = enter(L, 3);
  place_options(&c);
  FoldCall f = {0};
  read_fold_operator(&c, 2, &f.options);
  return push_reduction(&c, &f, true);
}

// The variant is the operator or, negated, the kind of reduction.
static int reduce_by_name(lua_State *L) {
  int variant = function_variant(L);
  ReductionName name = variant < 0 ? -variant : 0;
  bool has_second = name == REDUCE_COV || name == REDUCE_CORR || name == REDUCE_QUANTILE;
  Context c = enter(L, 2 + has_second);
  FoldCall f = {.options = {.op = variant > 0 ? (Operator)variant : OP_NONE, .reduction = name}};
  if (name == REDUCE_QUANTILE) read_quantiles(&c, &f.options);
  if (!has_second) {
    lua_pushnil(L);
    lua_insert(L, 2);
  }
  return push_reduction(&c, &f, name >= REDUCE_VAR && name <= REDUCE_CORR);
}

void open_folds(lua_State *L) {
  static const Function of_zips[] = {{"scan", scan, 0}, {"reduce", reduce, 0}, {0}};
  static const Function methods[] = {{"sum", reduce_by_name, OP_ADD},
                                     {"min", reduce_by_name, OP_MIN},
                                     {"max", reduce_by_name, OP_MAX},
                                     {"mean", reduce_by_name, -REDUCE_MEAN},
                                     {"any", reduce_by_name, -REDUCE_ANY},
                                     {"all", reduce_by_name, -REDUCE_ALL},
                                     {"argmin", reduce_by_name, -REDUCE_ARGMIN},
                                     {"argmax", reduce_by_name, -REDUCE_ARGMAX},
                                     {"count", reduce_by_name, -REDUCE_COUNT},
                                     {"distinct", reduce_by_name, -REDUCE_DISTINCT},
                                     {"var", reduce_by_name, -REDUCE_VAR},
                                     {"std", reduce_by_name, -REDUCE_STD},
                                     {"cov", reduce_by_name, -REDUCE_COV},
                                     {"corr", reduce_by_name, -REDUCE_CORR},
                                     {"median", reduce_by_name, -REDUCE_MEDIAN},
                                     {"quantile", reduce_by_name, -REDUCE_QUANTILE},
                                     {0}};
  add_methods(L, of_zips);
  add_methods(L, methods);
  add_functions(L, (const Function[]){{"zip", zip, 0}, {"recurrence", recurrence, 0}, {0}});
  luaL_newmetatable(L, zip_type);
  lua_pushstring(L, zip_type);
  name_metatable(L);
  lua_newtable(L);
  add_functions(L, of_zips);
  explain_unknown_calls(L, true);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
}
