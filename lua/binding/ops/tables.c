// Tables of columns: plain Lua tables, with arrays by name and the names in order at 1, 2, ... Their metatable refuses
// an unknown name, lists a new one, and prints a grid.
#include <inttypes.h>

#include "binding/parts.h"
#include "binding/runtime/arguments.h"
#include "binding/runtime/embedded_lua.h"

static const char table_type[] = "gpulua.table";

void push_column_table(lua_State *L, int columns) {
  lua_createtable(L, columns, columns);
  luaL_setmetatable(L, table_type);
}

static int refuse_unknown(lua_State *L) {
  if (lua_type(L, 2) == LUA_TNUMBER || lua_isnil(L, 2)) return 0;
  Context c = enter(L, 2);
  if (!lua_isstring(L, 2)) raise_error(&c, "t[name] takes one column's name; gpu.select(t, mask) picks rows");
  push_state_value(L, STATE_MODULE);
  refuse_unknown_call(&c, "method", lua_gettop(L));
  raise_unknown_column(&c);
}

// A name that was cleared is still listed, and so keeps its place.
static int add_column(lua_State *L) {
  lua_settop(L, 3);
  lua_Integer count = (lua_Integer)lua_rawlen(L, 1);
  bool is_new = lua_type(L, 2) == LUA_TSTRING && !lua_isnil(L, 3);
  for (lua_Integer i = 1; is_new && i <= count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, 1, i);
    is_new = !lua_rawequal(L, 2, -1);
  }
  if (is_new) {
    lua_pushvalue(L, 2);
    lua_rawseti(L, 1, count + 1);
  }
  lua_rawset(L, 1);
  return 0;
}

static int to_string(lua_State *L) {
  enum { WIDTH = 120 };
  lua_settop(L, 1);
  lua_pushinteger(L, WIDTH);
  lua_insert(L, 1);
  return call_embedded(L, "lib.show", 2);
}

void convert_table(Context *c, int index, const char *what) {
  lua_State *L = c->L;
  if (!lua_istable(L, index)) raise_expected(c, index, what, "a table of columns by name");
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  require_embedded(L, "lib.named_columns");
  lua_pushvalue(L, index);
  lua_pushliteral(L, "column");
  lua_call(L, 2, 1);
  push_column_table(L, 0);
  const int result = lua_gettop(L), list = result - 1, entry = result + 1, key = result + 2, values = result + 3;
  const char *first = NULL;
  int64_t rows = 0;
  for (lua_Integer i = 1; lua_rawgeti(L, list, i) != LUA_TNIL; i++, lua_settop(L, result)) {
    lua_getfield(L, entry, "name");
    lua_getfield(L, entry, "values");
    const char *name = lua_tostring(L, key), *column = lua_pushfstring(L, "the column '%s'", name);
    int64_t length = check_array_as(c, values, column, DTYPE_NONE)->length;
    if (!first) {
      first = name;
      rows = length;
    }
    if (length != rows)
      raise_error(c, "%s has length %" PRId64 ", but '%s' has length %" PRId64, column, length, first, rows);
    lua_pushvalue(L, key);
    if (lua_rawget(L, result) != LUA_TNIL) raise_error(c, "%s is listed twice", column);
    lua_pushvalue(L, key);
    lua_rawseti(L, result, i);
    lua_settop(L, values);
    lua_rawset(L, result);
  }
  lua_copy(L, result, index);
  lua_settop(L, list - 1);
}

static int new_table(lua_State *L) {
  Context c = enter(L, 1);
  convert_table(&c, 1, "the argument");
  return 1;
}

bool has_columns(lua_State *L) {
  int top = lua_gettop(L), first = lua_rawgeti(L, 1, 1);
  bool found = lua_getmetatable(L, 1) && luaL_getmetatable(L, table_type) && lua_rawequal(L, -1, -2);
  if (first == LUA_TNIL || first == LUA_TSTRING)
    for (lua_pushnil(L); !found && lua_next(L, 1); lua_pop(L, 1))
      found = lua_type(L, -2) == LUA_TSTRING && (lua_istable(L, -1) || lua_isuserdata(L, -1));
  lua_settop(L, top);
  return found;
}

// The arrays within the result are no temporaries, even if the script runs within a scope.
int call_on_table(lua_State *L) {
  Context c = enter(L, ANY_ARGUMENTS);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  require_embedded(L, "lib.tables");
  lua_pushvalue(L, lua_upvalueindex(UPVALUE_NAME));
  lua_rawget(L, -2);
  lua_insert(L, 1);
  lua_pop(L, 1);
  int scopes = c.state->temporary_scopes;
  c.state->temporary_scopes = 0;
  int status = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  c.state->temporary_scopes = scopes;
  return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

// describe and show, which take an array too. The variant is the number of arguments.
static int inspect(lua_State *L) {
  Context c = enter(L, function_variant(L));
  if (!is_on_table(L)) check_array(&c, 1, "the input");
  return call_on_table(L);
}

void open_tables(lua_State *L) {
  add_functions(L, (const Function[]){{"table", new_table, 0}, {"describe", inspect, 1}, {"show", inspect, 2}, {0}});
  luaL_newmetatable(L, table_type);
  lua_pushstring(L, table_type);
  name_metatable(L);
  add_functions(L, (const Function[]){{"table.__newindex", add_column, 0}, {"table.__tostring", to_string, 0}, {0}});
  push_function(L, &(Function){"table", refuse_unknown, 0});
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
}
