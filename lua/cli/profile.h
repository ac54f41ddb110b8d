// --profile: what each line of a script costs on the main thread.
#pragma once

#include <lua.h>

void profile_start(lua_State *L);
// Ends the measuring, and writes the table to standard error. os.exit does this too.
void profile_report(lua_State *L);
