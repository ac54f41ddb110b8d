// The module's own Lua, from lua/gpulua.
#pragma once

#include <lauxlib.h>
#include <stdbool.h>

// Runs a file, such as "format.lua", and pushes what it returns.
void run_embedded(lua_State *L, const char *name);
// Takes lua_Debug.source.
bool is_embedded(const char *source);
