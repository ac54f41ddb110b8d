// "gpulua.check": the binding's checks of arguments, for the module's own Lua. `what` names the value in errors.
// Where a list stands for an array, further arguments are searched for an array whose device it takes.
#include "binding/parts.h"
#include "binding/runtime/arguments.h"
#include "binding/runtime/embedded_lua.h"

// fail(format, ...), as in string.format.
static int fail(lua_State *L) {
  Context c = enter(L, ANY_ARGUMENTS);
  require_embedded(L, LUA_GNAME);
  lua_getfield(L, -1, "string");
  lua_getfield(L, -1, "format");
  lua_insert(L, 1);
  lua_pop(L, 2);
  lua_call(L, lua_gettop(L) - 1, 1);
  raise_error(&c, "%s", lua_tostring(L, -1));
}

// expected(value, what, expectation)
static int expected(lua_State *L) {
  Context c = enter(L, 3);
  raise_expected(&c, 1, lua_tostring(L, 2), lua_tostring(L, 3));
}

static int is_array(lua_State *L) {
  Context c = enter(L, 1);
  lua_pushboolean(L, to_handle(&c, 1) != NULL);
  return 1;
}

// The name under which one of the module's functions reports errors; nil for any other value.
static int name_of(lua_State *L) {
  enter(L, 1);
  bool is_ours = lua_getupvalue(L, 1, UPVALUE_STATE) && lua_rawequal(L, -1, lua_upvalueindex(UPVALUE_STATE));
  return is_ours && lua_getupvalue(L, 1, UPVALUE_NAME);
}

// Also those that the module hides from scripts.
static int metatable_of(lua_State *L) { return lua_getmetatable(L, 1); }

enum { INTEGER, STRING, FLAG, ARRAY };

// Each is called as (value, what, ...) and returns the value: a whole float as an integer, a list as an array. Only
// `flag` takes nil. An array comes back as a lazy copy, so that all later steps see the same values.
static int check_argument(lua_State *L) {
  Context c = enter(L, ANY_ARGUMENTS);
  const char *what = lua_tostring(L, 2);
  switch (function_variant(L)) {
  case INTEGER: lua_pushinteger(L, check_integer(&c, 1, what)); return 1;
  case STRING: check_string(&c, 1, what); break;
  case FLAG: optional_flag(&c, 1, what); break;
  default: {
    Operand x = {.array = check_array(&c, 1, what)};
    PUSH_ARRAY(&c, array_apply(&c.call, OP_COPY, &x, &c.result));
    return 1;
  }
  }
  lua_settop(L, 1);
  return 1;
}

// precedes(a, b) orders strings by their bytes. Lua's own comparison follows the locale.
static int precedes(lua_State *L) {
  Context c = enter(L, 2);
  lua_pushboolean(L, string_compare(scalar_text(check_value(&c, 1, "a")), scalar_text(check_value(&c, 2, "b"))) < 0);
  return 1;
}

// options(table or nil, name, ...) returns a copy, which the caller may change.
static int options(lua_State *L) {
  Context c = enter(L, ANY_ARGUMENTS);
  int count = lua_gettop(L);
  const char *names[count];
  for (int i = 0; i < count; i++) names[i] = lua_tostring(L, i + 2);
  int at = read_options(&c, 1, names);
  lua_newtable(L);
  for (int i = 0; names[i]; i++) {
    lua_pushvalue(L, at + i);
    lua_setfield(L, -2, names[i]);
  }
  return 1;
}

// beside(x, constructor, ...) calls gpu.range, gpu.array or the like, for the device of x.
static int beside(lua_State *L) {
  Context c = enter(L, ANY_ARGUMENTS);
  Device *chosen = c.state->device;
  c.state->device = check_handle(&c, 1, "the input")->device;
  int status = lua_pcall(L, lua_gettop(L) - 2, 1, 0);
  c.state->device = chosen;
  return status == LUA_OK ? 1 : lua_error(L);
}

int open_checks(lua_State *L) {
  static const Function functions[] = {{"fail", fail, 0},
                                       {"expected", expected, 0},
                                       {"is_array", is_array, 0},
                                       {"name_of", name_of, 0},
                                       {"metatable_of", metatable_of, 0},
                                       {"integer", check_argument, INTEGER},
                                       {"string", check_argument, STRING},
                                       {"flag", check_argument, FLAG},
                                       {"array", check_argument, ARRAY},
                                       {"precedes", precedes, 0},
                                       {"options", options, 0},
                                       {"beside", beside, 0},
                                       {"scoped", call_scoped, 0},
                                       {0}};
  lua_newtable(L);
  add_functions(L, functions);
  find_state_value(L, STATE_METHODS);
  lua_setfield(L, -2, "methods");
  return 1;
}
