// The message has a value for each standard library: nil if the parent lacks it, and else the set of its keys.
// The search paths follow.
#include "task/inheritance.h"

#include <lualib.h>

#include "task/names.h"

static const char *const paths[] = {"path", "cpath", NULL};

// Replaces the table on top by the set of its keys that are strings, and anything else by nil.
static void replace_by_keys(lua_State *L) {
  int table = lua_gettop(L);
  if (lua_istable(L, table)) {
    lua_createtable(L, 0, 32);
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
      if (lua_type(L, -2) != LUA_TSTRING) continue;
      lua_pushvalue(L, -2);
      lua_pushboolean(L, true);
      lua_rawset(L, table + 1);
    }
  } else {
    lua_pushnil(L);
  }
  lua_remove(L, table);
}

Object *push_inheritance(Context *c) {
  lua_State *L = c->L;
  luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  bool has_paths = lua_getfield(L, -1, LUA_LOADLIBNAME) == LUA_TTABLE;
  int package = lua_gettop(L), loaded = package - 1;
  for (const luaL_Reg *library = standard_libraries; library->name; library++) {
    lua_getfield(L, loaded, library->name);
    replace_by_keys(L);
  }
  for (const char *const *path = paths; has_paths && *path; path++) lua_getfield(L, package, *path);
  Object *holder = push_packed(c, package + 1, "the libraries and search paths, item");
  lua_replace(L, loaded);
  lua_settop(L, loaded);
  return holder;
}

// From the table on top.
static void remove_other_keys(lua_State *L, int keys) {
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 2)) {
    lua_pushvalue(L, -2);
    if (lua_rawget(L, keys) != LUA_TNIL) continue;
    lua_pushvalue(L, -3);
    lua_pushnil(L);
    lua_rawset(L, -6);
  }
}

// Lua's own seed is the second and the state's address, which tasks that follow one another share.
static void seed_math(Context *c) {
  lua_getfield(c->L, -1, "randomseed");
  lua_pushinteger(c->L, (lua_Integer)c->state->seed);
  lua_call(c->L, 1, 0);
}

void apply_inheritance(Context *c, const Message *inheritance) {
  lua_State *L = c->L;
  int first = lua_gettop(L) + 1, index = first;
  push_unpacked(c, inheritance);
  for (const luaL_Reg *library = standard_libraries; library->name; library++, index++) {
    if (lua_isnil(L, index)) continue;
    luaL_requiref(L, library->name, library->func, true);
    if (library->func == luaopen_math) seed_math(c);
    remove_other_keys(L, index);
    lua_pop(L, 1);
  }
  if (lua_getglobal(L, LUA_LOADLIBNAME) == LUA_TTABLE)
    for (const char *const *path = paths; *path; path++, index++) {
      lua_pushvalue(L, index);
      lua_setfield(L, -2, *path);
    }
  // Opening the other libraries has added to the globals.
  lua_pushglobaltable(L);
  if (!lua_isnil(L, first)) remove_other_keys(L, first);
  lua_settop(L, first - 1);
}
