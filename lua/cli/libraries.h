// Changing functions of Lua's standard libraries, for the program's own state.
#pragma once

#include <lua.h>

// Returns the function that was there, which has no upvalues and so may be called directly.
static inline lua_CFunction replace_function(lua_State *L, const char *library, const char *name, lua_CFunction by) {
  lua_getglobal(L, library);
  lua_getfield(L, -1, name);
  lua_CFunction original = lua_tocfunction(L, -1);
  lua_pushcfunction(L, by);
  lua_setfield(L, -3, name);
  lua_pop(L, 2);
  return original;
}
