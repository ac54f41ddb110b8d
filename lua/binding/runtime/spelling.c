#include "binding/runtime/spelling.h"

#include <string.h>

#include "binding/runtime/embedded_lua.h"

// Raises the message that a function of lib/spelling.lua makes of the values on top of the stack.
static _Noreturn void raise_message(Context *c, const char *function, int arguments) {
  require_embedded(c->L, "lib.spelling");
  lua_getfield(c->L, -1, function);
  lua_insert(c->L, -arguments - 2);
  lua_pop(c->L, 1);
  lua_call(c->L, arguments, 1);
  raise_error(c, "%s", lua_tostring(c->L, -1));
}

void raise_unknown(Context *c, const char *name, const char *kind, const char *const names[]) {
  lua_State *L = c->L;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  lua_pushstring(L, name);
  lua_pushstring(L, kind);
  lua_newtable(L);
  for (int i = 0; names[i]; i++) {
    lua_pushstring(L, names[i]);
    lua_rawseti(L, -2, i + 1);
  }
  raise_message(c, "unknown", 3);
}

void raise_unknown_column(Context *c) {
  lua_pushvalue(c->L, 2);
  lua_pushvalue(c->L, 1);
  raise_message(c, "unknown_column", 2);
}

// Whether the script looks up the name at index 2 in order to call it.
static bool is_for_call(lua_State *L) {
  lua_Debug frame;
  if (!lua_getstack(L, 1, &frame) || !lua_getinfo(L, "Sl", &frame) || strcmp(frame.what, "C") == 0) return false;
  if (is_embedded(frame.source)) return false;
  require_embedded(L, "lib.lookups");
  lua_getinfo(L, "f", &frame);
  lua_pushinteger(L, frame.currentline);
  lua_pushvalue(L, 2);
  lua_newtable(L);
  for (int local = 1; lua_getlocal(L, &frame, local); local++) {
    if (lua_rawequal(L, -1, 2))
      lua_rawseti(L, -2, local - 1);
    else
      lua_pop(L, 1);
  }
  lua_call(L, 4, 1);
  bool is_called = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return is_called;
}

void refuse_unknown_call(Context *c, const char *kind, int members) {
  lua_State *L = c->L;
  if (lua_type(L, 2) != LUA_TSTRING || !is_for_call(L)) return;
  lua_pushvalue(L, 2);
  lua_pushstring(L, kind);
  lua_pushvalue(L, members);
  lua_pushboolean(L, c->state->without_files);
  lua_pushboolean(L, c->state->confined);
  raise_message(c, "unknown_call", 5);
}

static int index_members(lua_State *L) {
  Context c = enter_finalizer(L);
  if (lua_istable(L, 1)) refuse_unknown_call(&c, function_variant(L) ? "method" : "function", 1);
  return 0;
}

void explain_unknown_calls(lua_State *L, bool of_methods) {
  lua_createtable(L, 0, 1);
  push_function(L, &(Function){"index", index_members, of_methods});
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);
}
