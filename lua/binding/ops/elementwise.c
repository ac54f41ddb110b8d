// Operators and functions that work on each position alone.
#include <string.h>

#include "binding/ops/options.h"
#include "binding/parts.h"
#include "binding/runtime/arguments.h"
#include "binding/runtime/embedded_lua.h"

// An operator before OP_FMOD is a method under its own name, unless Lua has a symbol for it or it is listed below.
static const char *const operator_events[OP_COUNT] = {
    [OP_ADD] = "__add",  [OP_SUB] = "__sub",  [OP_MUL] = "__mul", [OP_DIV] = "__div",  [OP_IDIV] = "__idiv",
    [OP_MOD] = "__mod",  [OP_POW] = "__pow",  [OP_NEG] = "__unm", [OP_AND] = "__band", [OP_OR] = "__bor",
    [OP_XOR] = "__bxor", [OP_NOT] = "__bnot", [OP_SHL] = "__shl", [OP_SHR] = "__shr"};
static const bool operator_is_internal[OP_COUNT] = {
    [OP_FIRST] = true, [OP_LAST] = true, [OP_COPY] = true, [OP_ROUND] = true};

static int apply_to_number(Context *c, Operator op) {
  Scalar x = check_number(c, 1, "the operand");
  check_status(c, scalar_apply(op, x, &x));
  push_scalar(c->L, x);
  return 1;
}

static int apply(lua_State *L) {
  Operator op = (Operator)function_variant(L);
  int count = operator_table[op].operands;
  // Lua passes a unary metamethod its operand twice.
  Context c = enter(L, operator_events[op] ? 2 : count);
  Operand operands[2] = {0};
  if (count == 1) {
    if (lua_type(L, 1) == LUA_TNUMBER) return apply_to_number(&c, op);
    operands[0].array = check_array(&c, 1, "the operand");
  } else {
    pair_values(&c, 1, 2);
    operands[0] = check_operand(&c, 1, "the first operand");
    operands[1] = check_operand(&c, 2, "the second operand");
    if (!operands[0].array && !operands[1].array) raise_error(&c, "at least one operand must be an array");
    if ((operands[0].scalar.kind == SCALAR_BOOLEAN || operands[1].scalar.kind == SCALAR_BOOLEAN) && operator_events[op])
      raise_error(&c, "an operand is a Lua boolean, not a mask; x == y tests identity, so use x:eq(y) or x:ne(y)");
  }
  PUSH_ARRAY(&c, array_apply(&c.call, op, operands, &c.result));
  return 1;
}

static int round_to_digits(lua_State *L) {
  Context c = enter(L, 2);
  if (lua_type(L, 1) == LUA_TNUMBER && !given(&c, 2)) return apply_to_number(&c, OP_ROUND);
  Array *x = check_array(&c, 1, "the operand");
  int64_t digits = optional_integer(&c, 2, "the number of digits").integer;
  PUSH_ARRAY(&c, array_round(&c.call, x, digits, &c.result));
  return 1;
}

static int refuse_order(lua_State *L) {
  Context c = enter(L, 2);
  const char *name = operator_table[function_variant(L)].name;
  const char *mirrored = operator_table[function_variant(L) == OP_LT ? OP_GT : OP_GE].name;
  raise_error(&c, "Lua's comparisons give one boolean, not an array; use x:%s(y) or x:%s(y)", name, mirrored);
}

static int where(lua_State *L) {
  Context c = enter(L, 3);
  Array *mask = check_mask(&c, 1, "the mask");
  pair_values(&c, 2, 3);
  pair_dates(&c, 2, 3);
  pair_dates(&c, 3, 2);
  Operand a = check_operand(&c, 2, "the value for true"), b = check_operand(&c, 3, "the value for false");
  PUSH_ARRAY(&c, array_where(&c.call, mask, a, b, &c.result));
  return 1;
}

static int clamp(lua_State *L) {
  Context c = enter(L, 3);
  pair_values(&c, 1, 2);
  pair_values(&c, 1, 3);
  Array *x = check_array(&c, 1, "the input");
  Operand low = check_operand(&c, 2, "the lower bound"), high = check_operand(&c, 3, "the upper bound");
  PUSH_ARRAY(&c, array_clamp(&c.call, x, low, high, &c.result));
  return 1;
}

static int cast(lua_State *L) {
  Context c = enter(L, 3);
  const Zone *zone = read_zone(&c, 3);
  bool makes_dates = lua_type(L, 2) == LUA_TSTRING && strcmp(check_string(&c, 2, "the dtype"), "date") == 0;
  Dtype type = makes_dates ? DTYPE_NONE : check_dtype(&c, 2);
  if (zone && !makes_dates) raise_error(&c, "only a cast to \"date\" takes a zone");
  Array *x = check_array(&c, 1, "the input");
  PUSH_ARRAY(&c, makes_dates ? array_to_dates(&c.call, x, zone, &c.result) : array_cast(&c.call, x, type, &c.result));
  return 1;
}

static int date(lua_State *L) {
  static const char *const parts[] = {
      [DATE_YEAR] = "year", [DATE_MONTH] = "month", [DATE_DAY] = "day", [DATE_WDAY] = "wday",     [DATE_YDAY] = "yday",
      [DATE_HOUR] = "hour", [DATE_MIN] = "min",     [DATE_SEC] = "sec", [DATE_OFFSET] = "offset", NULL};
  Context c = enter(L, 3);
  const Zone *zone = read_zone(&c, 3);
  Array *x = check_array(&c, 1, "the input");
  DatePart part = (DatePart)check_choice(&c, 2, "part", parts);
  PUSH_ARRAY(&c, array_date_part(&c.call, x, part, zone, &c.result));
  return 1;
}

static int truncate_dates(lua_State *L) {
  static const char *const units[] = {
      [UNIT_YEAR] = "year", [UNIT_MONTH] = "month",   [UNIT_WEEK] = "week",     [UNIT_DAY] = "day",
      [UNIT_HOUR] = "hour", [UNIT_MINUTE] = "minute", [UNIT_SECOND] = "second", NULL};
  Context c = enter(L, 3);
  const Zone *zone = read_zone(&c, 3);
  Array *x = check_array(&c, 1, "the input");
  bool is_named = lua_type(L, 2) == LUA_TSTRING;
  if (!is_named && lua_type(L, 2) != LUA_TNUMBER)
    raise_expected(&c, 2, "the unit", "a number of seconds, or a name such as \"day\"");
  DateUnit unit = is_named ? (DateUnit)check_choice(&c, 2, "unit", units) : UNIT_GIVEN;
  PUSH_ARRAY(&c, array_truncate(&c.call, x, unit, lua_tonumber(L, 2), zone, &c.result));
  return 1;
}

// of(dates) gives ticks, decimals and gaps, which to_dates takes back. The variant is the result's kind.
static int reinterpret(lua_State *L) {
  Context c = enter(L, 3);
  Kind kind = {(KindName)function_variant(L), (int8_t)lua_tointeger(L, 2), .gaps = lua_toboolean(L, 3)}, before;
  Array *x = check_array(&c, 1, "the input");
  PUSH_ARRAY(&c, array_reinterpret(&c.call, x, kind, &before, &c.result));
  lua_pushinteger(L, before.decimals);
  lua_pushboolean(L, before.gaps);
  return 3;
}

static int relabel(lua_State *L) { return call_embedded(L, "lib.relabel", 2); }

static int bitcast(lua_State *L) {
  Context c = enter(L, 2);
  Array *x = check_array(&c, 1, "the input");
  Dtype type = check_dtype(&c, 2);
  PUSH_ARRAY(&c, array_bitcast(&c.call, x, type, &c.result));
  return 1;
}

static int equals(lua_State *L) {
  Context c = enter(L, 2);
  pair_values(&c, 1, 2);
  Array *x = check_array(&c, 1, "the input");
  Operand y = check_operand(&c, 2, "the other array");
  if (!y.array) raise_expected(&c, 2, "the other array", "an array");
  bool equal;
  RUN(&c, array_equals(&c.call, x, y.array, &equal));
  lua_pushboolean(L, equal);
  return 1;
}

static double optional_tolerance(Context *c, int index, const char *what, double otherwise) {
  if (!given(c, index)) return otherwise;
  bool valid = lua_type(c->L, index) == LUA_TNUMBER && lua_tonumber(c->L, index) >= 0;
  if (!valid) raise_expected(c, index, what, "a number that is not negative");
  return lua_tonumber(c->L, index);
}

static int allclose(lua_State *L) {
  enum { RTOL, ATOL };
  static const char *const names[] = {"rtol", "atol", NULL};
  Context c = enter(L, 3);
  int at = read_options(&c, 3, names);
  // The defaults are NumPy's.
  double rtol = optional_tolerance(&c, at + RTOL, "rtol", 1e-5), atol = optional_tolerance(&c, at + ATOL, "atol", 1e-8);
  pair_values(&c, 1, 2);
  Array *x = check_array(&c, 1, "the input");
  Operand y = check_operand(&c, 2, "the other array");
  bool close;
  RUN(&c, array_allclose(&c.call, x, y, rtol, atol, &close));
  lua_pushboolean(L, close);
  return 1;
}

void open_elementwise(lua_State *L) {
  for (Operator op = OP_NONE + 1; op < OP_FMOD; op++) {
    const Function function[] = {{operator_table[op].name, apply, (int)op}, {0}};
    if (operator_events[op])
      add_metamethod(L, operator_events[op], function);
    else if (op == OP_MIN || op == OP_MAX) // as methods, they would be mistaken for x:min() and x:max()
      add_functions(L, function);
    else if (!operator_is_internal[op])
      add_methods(L, function);
  }
  add_metamethod(L, "__lt", &(Function){"comparison", refuse_order, OP_LT});
  add_metamethod(L, "__le", &(Function){"comparison", refuse_order, OP_LE});

  static const Function methods[] = {{"clamp", clamp, 0},
                                     {"cast", cast, 0},
                                     {"bitcast", bitcast, 0},
                                     {"date", date, 0},
                                     {"truncate", truncate_dates, 0},
                                     {"relabel", relabel, 0},
                                     {"equals", equals, 0},
                                     {"allclose", allclose, 0},
                                     {"round", round_to_digits, 0},
                                     {0}};
  static const Function functions[] = {{"where", where, 0}, {0}};
  add_methods(L, methods);
  add_functions(L, functions);

  // For gpulua.mpi, which must move dates without rounding them. Scripts do not see it.
  lua_newtable(L);
  add_functions(L, (const Function[]){{"of", reinterpret, KIND_NUMBER}, {"to_dates", reinterpret, KIND_DATE}, {0}});
  lua_setfield(L, LUA_REGISTRYINDEX, "gpulua.ticks");
}
