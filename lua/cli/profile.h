// --profile: what each line of a script costs on the main thread.
#pragma once

#include <lua.h>

void profile_start(lua_State *L);
// Ends the measuring, if there is any, and writes the table to standard error.
void profile_report(lua_State *L);
