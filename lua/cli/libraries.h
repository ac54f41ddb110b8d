// Changing functions of Lua's standard libraries, for the program.
#pragma once

#include "task/inheritance.h"

typedef enum { NOT_IN_TASKS, IN_TASKS_TOO } Reach;

// Returns the function that was there, which has no upvalues and so may be called directly.
static inline lua_CFunction replace_function(lua_State *L, const char *library, const char *name, lua_CFunction by,
                                             Reach reach) {
  lua_getglobal(L, library);
  lua_getfield(L, -1, name);
  lua_CFunction original = lua_tocfunction(L, -1);
  lua_pushcfunction(L, by);
  lua_setfield(L, -3, name);
  lua_pop(L, 2);
  inherit_in_place_of(by, reach == IN_TASKS_TOO ? by : original);
  return original;
}
