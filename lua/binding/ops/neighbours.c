// Operations on neighbouring elements: differences, shifts, filling, the ends of runs, and joining.
#include <string.h>

#include "binding/ops/options.h"
#include "binding/parts.h"

enum { SIDE, LAG, OUTSIDE, EDGE, VALID, DTYPE, OUT, CARRY, DIFF_SEGMENTS };

static int read_diff_options(Context *c, DiffOptions *options) {
  static const char *const names[] = {"side",  "lag", "outside", "edge",          "valid",
                                      "dtype", "out", "carry",   SEGMENT_OPTIONS, NULL};
  static const char *const sides[] = {"left", "right", NULL};
  int at = read_options(c, 3, names);
  options->right = given(c, at + SIDE) && check_choice(c, at + SIDE, "side", sides) == 1;
  options->lag = optional_integer(c, at + LAG, "lag");
  options->valid = optional_integer(c, at + VALID, "valid");
  options->outside = optional_value(c, at + OUTSIDE, "outside");
  options->edge = optional_value(c, at + EDGE, "edge");
  options->dtype = optional_dtype(c, at + DTYPE);
  options->out = optional_target(c, at + OUT, "out");
  read_segments(c, at + DIFF_SEGMENTS, &options->segments);
  return at;
}

static int diff(lua_State *L) {
  Context c = enter(L, 3);
  place_options(&c);
  DiffOptions options = {.op = optional_operator(&c, 2, true)};
  int at = given(&c, 3) ? read_diff_options(&c, &options) : 0;
  Array *x = check_array(&c, 1, "the input");
  options.closure = push_closure(&c, 2, &(Signature){"diff", 1, 1, NULL});
  int pushed = lua_gettop(L) + 1;
  if (at) options.carry = push_carry(&c, at + CARRY);
  PUSH_RESULT(&c, at ? at + OUT : 0, array_diff(&c.call, x, &options, &c.result));
  if (options.carry) commit_carry(L, at + CARRY, pushed);
  return 1;
}

static int shift(lua_State *L) {
  enum { FILL, TARGET, SEGMENTS };
  static const char *const names[] = {"fill", "out", SEGMENT_OPTIONS, NULL};
  Context c = enter(L, 3);
  int64_t by = check_integer(&c, 2, "the distance");
  int at = read_options(&c, 3, names);
  Segments segments = {0};
  Array *out = optional_target(&c, at + TARGET, "out");
  read_segments(&c, at + SEGMENTS, &segments);
  Array *x = check_array(&c, 1, "the input");
  Scalar fill = optional_value(&c, at + FILL, "fill");
  PUSH_RESULT(&c, at + TARGET, array_shift(&c.call, x, by, fill, &segments, out, &c.result));
  return 1;
}

// A string that is no method may spell a date.
static int fillnan(lua_State *L) {
  enum { LIMIT, ON, TARGET, SEGMENTS };
  static const char *const names[] = {"limit", "on", "out", SEGMENT_OPTIONS, NULL};
  static const char *const methods[] = {"forward", "backward", "linear", NULL};
  Context c = enter(L, 3);
  int at = read_options(&c, 3, names);
  FillOptions options = {.limit = optional_integer(&c, at + LIMIT, "limit")};
  options.out = optional_target(&c, at + TARGET, "out");
  read_segments(&c, at + SEGMENTS, &options.segments);
  if (given(&c, at + ON)) options.on = check_array(&c, at + ON, "'on'");
  Array *x = check_array(&c, 1, "the input");
  pair_values(&c, 1, 2);
  if (!given(&c, 2)) raise_expected(&c, 2, "the fill", "a value, \"forward\", \"backward\" or \"linear\"");
  if (lua_type(L, 2) == LUA_TSTRING && (array_kind(x) != KIND_DATE || !strpbrk(lua_tostring(L, 2), "0123456789")))
    options.how = FILL_FORWARD + check_choice(&c, 2, "method", methods);
  else
    options.value = check_operand(&c, 2, "the value");
  PUSH_RESULT(&c, at + TARGET, array_fill(&c.call, x, &options, &c.result));
  return 1;
}

// The variant tells tails from heads.
static int run_ends(lua_State *L) {
  Context c = enter(L, 2);
  if (given(&c, 2) && !lua_isfunction(L, 2)) raise_expected(&c, 2, "differ", "a function");
  Array *x = check_array(&c, 1, "the input");
  Closure differ = push_closure(&c, 2, &(Signature){"test", 1, 1, NULL});
  PUSH_ARRAY(&c, array_run_ends(&c.call, x, &differ, function_variant(L), &c.result));
  return 1;
}

// Lists take the common type of the parts that are arrays already, and are dates if all those are.
static int concat(lua_State *L) {
  Context c = enter(L, ANY_ARGUMENTS);
  if (is_on_table(L)) return call_on_table(L);
  int count = lua_gettop(L), dates = 0;
  bool has_others = false;
  Dtype type = DTYPE_NONE;
  // A table that has names, and no elements, is the options.
  bool has_options = count > 0 && lua_istable(L, count) && lua_rawlen(L, count) == 0 && !is_empty_table(L, count);
  Scalar axis = has_options ? read_axis(&c, count--) : (Scalar){0};
  if (count == 0) raise_error(&c, "it needs at least one array");
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  for (int i = 1; i <= count; i++) {
    const Array *part = lua_istable(L, i) ? NULL : check_array(&c, i, "a part");
    if (part && array_kind(part) == KIND_DATE) dates = i;
    if (part && array_kind(part) != KIND_DATE) has_others = true;
    if (part && array_kind(part) != KIND_TEXT)
      check_status(&c, dtype_promote(type ? type : array_dtype(part), array_dtype(part), &type));
  }
  Array **parts = (Array **)push_scratch(&c, (size_t)count * sizeof(Array *));
  for (int i = 0; i < count; i++) {
    if (dates && !has_others) pair_dates(&c, i + 1, dates);
    parts[i] = check_array_as(&c, i + 1, "a part", type)->array;
  }
  PUSH_ARRAY(&c, array_concat(&c.call, parts, count, axis, &c.result));
  return 1;
}

void open_neighbours(lua_State *L) {
  static const Function methods[] = {{"diff", diff, 0},          {"shift", shift, 0},       {"fillnan", fillnan, 0},
                                     {"heads", run_ends, false}, {"tails", run_ends, true}, {0}};
  add_methods(L, methods);
  add_functions(L, (const Function[]){{"concat", concat, 0}, {0}});
}
