// The globals that a Lua function reads, found in its bytecode.
#pragma once

#include <lua.h>

// Pushes the list of the names that the function, or one nested in it, looks up in its upvalue of that index (from 0).
// `bytecode` is what lua_dump wrote for it. A name may be listed more than once.
void push_global_names(lua_State *L, const char *bytecode, int upvalue);
