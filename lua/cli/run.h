// Running pieces of Lua. Each function reports an error on standard error, and then returns false.
#pragma once

#include <lauxlib.h>
#include <stdbool.h>

#include "cli/interrupt.h"

// Takes a status of Lua's, with the error on top of the stack if there is one.
bool report(lua_State *L, int status);
// For the REPL: without the program's name, and without a traceback that says nothing.
bool report_briefly(lua_State *L, int status);
// Like lua_pcall, but the error has a traceback, and is not reported.
int call_traced(lua_State *L, int arguments, int results, InterruptMode mode);

bool run_string(lua_State *L, const char *source, const char *chunk_name);
// A null path is standard input. With `pass_arg`, the chunk gets the list in the global `arg`.
bool run_file(lua_State *L, const char *path, bool pass_arg);
// "module" or "global=module".
bool run_require(lua_State *L, const char *request);
// LUA_INIT_5_4, else LUA_INIT.
bool run_init(lua_State *L);
