// gpulua.mpi: runs the Lua files of this folder, which are compiled in.
#include <string.h>

#include "base/text.h"
#include "mpi/native.h"

extern const EmbeddedFile mpi_files[];

// The files' `require`. Its upvalue is their globals, which hold the modules too.
static int require_file(lua_State *L) {
  static const char folder[] = "mpi.";
  const char *name = luaL_checkstring(L, 1);
  if (lua_getfield(L, lua_upvalueindex(1), name) != LUA_TNIL) return 1;
  const char *file_name = lua_pushfstring(L, "%s.lua", name + strlen(folder));
  const EmbeddedFile *file = mpi_files;
  while (file->name && strcmp(file->name, file_name) != 0) file++;
  if (!file->name) return luaL_error(L, "gpulua.mpi has no file %s", file_name);
  if (luaL_loadbufferx(L, file->text, strlen(file->text), lua_pushfstring(L, "=[gpulua.%s]", name), "t") != LUA_OK)
    return lua_error(L);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_setupvalue(L, -2, 1);
  lua_call(L, 0, 1);
  lua_pushvalue(L, -1);
  lua_setfield(L, lua_upvalueindex(1), name);
  return 1;
}

static void push_globals(lua_State *L) {
  lua_newtable(L);
  lua_pushglobaltable(L);
  for (lua_pushnil(L); lua_next(L, -2); lua_rawset(L, -5)) {
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
  }
  lua_pop(L, 1);
}

// A host with the static library has a copy of its own, whose arrays the shared library does not know.
static void push_gpulua(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  bool is_loaded = lua_getfield(L, -1, "gpulua") != LUA_TNIL;
  if (gpulua_open(L, NULL)) luaL_error(L, "%s", gpulua_error_message());
  if (is_loaded && !lua_rawequal(L, -1, -2)) {
    lua_pop(L, 1);
    lua_setfield(L, -2, "gpulua");
    luaL_error(L, "gpulua.mpi is linked to another copy of gpulua than this state's; link the host with -rdynamic");
  }
  lua_replace(L, -3);
  lua_pop(L, 1);
}

// Once gpulua is open, asking for it without files succeeds only where the host has done so.
static bool is_without_files(lua_State *L) {
  gpulua_open_options options = GPULUA_OPEN_DEFAULTS;
  options.without_files = 1;
  if (gpulua_open(L, &options)) return false;
  lua_pop(L, 1);
  return true;
}

GPULUA_API int luaopen_gpulua_mpi(lua_State *L) {
  luaL_checkversion(L);
  open_world(L);
  push_globals(L);
  push_gpulua(L);
  lua_setfield(L, -2, "gpulua");
  lua_insert(L, -2);
  open_collectives(L);
  open_transfers(L);
  if (!is_without_files(L)) open_files(L);
  lua_getfield(L, LUA_REGISTRYINDEX, "gpulua.ticks");
  lua_setfield(L, -2, "ticks");
  lua_getfield(L, LUA_REGISTRYINDEX, "gpulua.choose_gpu");
  lua_setfield(L, -2, "choose_gpu");
  lua_setfield(L, -2, "mpi.native");

  lua_pushvalue(L, -1);
  lua_pushcclosure(L, require_file, 1);
  lua_pushvalue(L, -1);
  lua_setfield(L, -3, "require");
  lua_pushliteral(L, "mpi.module");
  lua_call(L, 1, 1);
  return 1;
}
