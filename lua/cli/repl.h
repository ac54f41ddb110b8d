// Reading statements, running them and printing their values, until the input ends.
#pragma once

#include <lua.h>

void run_repl(lua_State *L);
