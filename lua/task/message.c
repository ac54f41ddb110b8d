#include "task/message.h"

#include <lualib.h>
#include <stdlib.h>
#include <string.h>

// A message may hold a channel, which holds messages, and so on to any depth: those wait their turn in a list.
void message_free(Message *message) {
  static _Thread_local Message *waiting;
  static _Thread_local bool is_freeing;
  if (!message) return;
  STAILQ_NEXT(message, link) = waiting;
  waiting = message;
  if (is_freeing) return;
  is_freeing = true;
  while ((message = waiting)) {
    waiting = STAILQ_NEXT(message, link);
    for (size_t i = 0; i < message->references.length / sizeof(Object); i++)
      release_object(&message_references(message)[i]);
    text_free(&message->references);
    text_free(&message->bytes);
    budget_refund(message->budget, message->charged_bytes);
    free(message);
  }
  is_freeing = false;
}

static void release(void *message) { message_free(message); }

const ObjectType message_type = {.name = "message", .release = release};

// ---- Values that cross by name ----

const luaL_Reg standard_libraries[] = {{LUA_GNAME, luaopen_base},
                                       {LUA_LOADLIBNAME, luaopen_package},
                                       {LUA_COLIBNAME, luaopen_coroutine},
                                       {LUA_TABLIBNAME, luaopen_table},
                                       {LUA_IOLIBNAME, luaopen_io},
                                       {LUA_OSLIBNAME, luaopen_os},
                                       {LUA_STRLIBNAME, luaopen_string},
                                       {LUA_MATHLIBNAME, luaopen_math},
                                       {LUA_UTF8LIBNAME, luaopen_utf8},
                                       {LUA_DBLIBNAME, luaopen_debug},
                                       {0}};

static const char own_name[] = "gpulua", zip_type[] = "gpulua.zip", table_type[] = "gpulua.table";

enum { MAX_KEYS_IN_NAME = 2 }; // as in gpu.pool.trim

// This module and the globals are found even where a host has not registered them. The metatables of zips and of tables
// of columns count as modules.
static int push_module(lua_State *L, const char *name) {
  if (strcmp(name, own_name) == 0) {
    push_state_value(L, STATE_MODULE);
  } else if (strcmp(name, zip_type) == 0 || strcmp(name, table_type) == 0) {
    luaL_getmetatable(L, name);
  } else if (strcmp(name, LUA_GNAME) == 0) {
    lua_pushglobaltable(L);
  } else {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_getfield(L, -1, name);
    lua_remove(L, -2);
  }
  return lua_type(L, -1);
}

static void name_module(lua_State *L, int names, const char *name) {
  int type = push_module(L, name);
  lua_pushstring(L, name);
  if (type == LUA_TTABLE || type == LUA_TFUNCTION || type == LUA_TUSERDATA)
    lua_rawset(L, names);
  else
    lua_pop(L, 2);
}

void push_module_names(lua_State *L) {
  lua_createtable(L, 0, 16);
  int names = lua_gettop(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
    if (lua_type(L, -2) == LUA_TSTRING) name_module(L, names, lua_tostring(L, -2));
  lua_pop(L, 1);
  name_module(L, names, LUA_GNAME);
  name_module(L, names, own_name);
  name_module(L, names, zip_type);
  name_module(L, names, table_type);
}

// Replaces the table on top by the keys that lead to the value, or else pops it.
static bool find_in(lua_State *L, int value, int keys) {
  int table = lua_gettop(L);
  if (lua_istable(L, table))
    for (lua_pushnil(L); lua_next(L, table); lua_settop(L, table + 1)) {
      if (lua_type(L, -2) != LUA_TSTRING) continue;
      if (keys == 1 ? !lua_rawequal(L, -1, value) : !find_in(L, value, keys - 1)) continue;
      lua_settop(L, table + keys);
      lua_remove(L, table);
      return true;
    }
  lua_pop(L, 1);
  return false;
}

static bool find_in_module(lua_State *L, int value, int keys, const char *name) {
  lua_pushstring(L, name);
  push_module(L, name);
  if (find_in(L, value, keys)) return true;
  lua_pop(L, 1);
  return false;
}

// The globals also hold a host's functions, and aliases, which no other state has.
static bool find_in_base_library(lua_State *L, int value) {
  static const char *const names[] = {"assert",   "collectgarbage", "dofile",   "error",        "getmetatable",
                                      "ipairs",   "load",           "loadfile", "next",         "pairs",
                                      "pcall",    "print",          "rawequal", "rawget",       "rawlen",
                                      "rawset",   "require",        "select",   "setmetatable", "tonumber",
                                      "tostring", "type",           "warn",     "xpcall",       NULL};
  lua_pushliteral(L, LUA_GNAME);
  lua_pushglobaltable(L);
  for (const char *const *name = names; *name; name++) {
    lua_pushstring(L, *name);
    lua_rawget(L, -2);
    bool found = lua_rawequal(L, -1, value);
    lua_pop(L, 1);
    if (!found) continue;
    lua_pop(L, 1);
    lua_pushstring(L, *name);
    return true;
  }
  lua_pop(L, 2);
  return false;
}

static bool find_in_loaded_modules(lua_State *L, int value, int keys) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  int loaded = lua_gettop(L);
  for (lua_pushnil(L); lua_next(L, loaded); lua_settop(L, loaded + 1)) {
    if (lua_type(L, -2) != LUA_TSTRING || strcmp(lua_tostring(L, -2), LUA_GNAME) == 0) continue;
    if (!find_in(L, value, keys)) continue;
    lua_remove(L, loaded);
    return true;
  }
  lua_pop(L, 1);
  return false;
}

// What every task has comes first, since any module may hold on to another's functions.
int push_name_of(lua_State *L, int index) {
  if (find_in_base_library(L, index)) return 2;
  for (const luaL_Reg *library = standard_libraries + 1; library->name; library++)
    if (find_in_module(L, index, 1, library->name)) return 2;
  for (int keys = 1; keys <= MAX_KEYS_IN_NAME; keys++)
    if (find_in_module(L, index, keys, own_name) || find_in_loaded_modules(L, index, keys)) return 1 + keys;
  return 0;
}

void resolve_name(Context *c, int first) {
  lua_State *L = c->L;
  int last = lua_gettop(L);
  const char *module = lua_tostring(L, first);
  if (push_module(L, module) == LUA_TNIL) {
    if (lua_getglobal(L, "require") == LUA_TNIL) raise_error(c, "this thread cannot load the module '%s'", module);
    lua_pushvalue(L, first);
    lua_call(L, 1, 1);
  }
  for (int key = first + 1; key <= last; key++)
    if (!lua_istable(L, -1) || lua_getfield(L, -1, lua_tostring(L, key)) == LUA_TNIL)
      raise_error(c,
                  "on this thread, the module '%s' has no '%s'; a C function that was added to it, or replaces its "
                  "own, cannot cross",
                  module, lua_tostring(L, key));
  lua_replace(L, first);
  lua_settop(L, first);
}
