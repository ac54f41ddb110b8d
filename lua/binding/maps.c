// A script's function at each position.
#include "binding/parts.h"
#include "binding/results.h"

// The last argument is the options unless it is a list that stands for an array. An empty one is, after an operand.
static bool ends_with_options(lua_State *L) {
  int last = lua_gettop(L);
  return last > 2 && (lua_isnil(L, last) || (lua_istable(L, last) && lua_rawlen(L, last) == 0));
}

// map(fn, a, b, ... [, opts]), or map(x, fn [, opts]).
static int map(lua_State *L) {
  enum { DTYPE, OUT };
  static const char *const names[] = {"dtype", "out", NULL};
  Context c = enter(L, ANY_ARGUMENTS);
  if (!lua_isfunction(L, 1)) {
    c = enter(L, 3);
    if (!lua_isfunction(L, 2)) raise_expected(&c, to_handle(&c, 1) || lua_istable(L, 1) ? 2 : 1, "fn", "a function");
    lua_pushvalue(L, 2);
    lua_insert(L, 1);
    lua_remove(L, 3);
  } else if (!ends_with_options(L)) {
    lua_pushnil(L);
  }
  int count = lua_gettop(L) - 2, at = read_options(&c, count + 2, names);
  if (count > MAX_ARGUMENTS) raise_error(&c, "it takes at most %d operands, not %d", MAX_ARGUMENTS, count);
  Entries dtype = push_entries(&c, at + DTYPE, "dtype", true), out = push_entries(&c, at + OUT, "out", true);
  Dtype types[MAX_RESULTS];
  Array *targets[MAX_RESULTS], *results[MAX_RESULTS] = {0};
  read_types(&c, dtype, types);
  read_targets(&c, out, targets);

  Operand operands[MAX_ARGUMENTS];
  bool has_array = false;
  for (int i = 0; i < count; i++) {
    operands[i] = check_operand(&c, i + 2, "an operand");
    has_array = has_array || operands[i].array;
  }
  if (!has_array) raise_error(&c, "at least one operand must be an array");
  Closure closure = push_closure(&c, 1, &(Signature){"map", 2, count, types});
  int result_count = closure.function->code.result_count;
  expect_entries(&c, dtype, result_count);
  expect_entries(&c, out, result_count);
  PUSH_RESULTS(&c, out, result_count, results, array_map(&c.call, &closure, operands, targets, results));
  return result_count;
}

void open_maps(lua_State *L) {
  static const Function methods[] = {{"map", map, 0}, {0}};
  add_methods(L, methods);
}
