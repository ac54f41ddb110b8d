// The parts of the module. Each adds its functions to the module's table, which is on top of the stack.
#pragma once

#include "binding/runtime/context.h"

void open_arrays(lua_State *L);
void open_printing(lua_State *L);
void open_constructors(lua_State *L);
void open_elementwise(lua_State *L);
void open_closures(lua_State *L);
void open_folds(lua_State *L);
void open_neighbours(lua_State *L);
void open_indexing(lua_State *L);
void open_ordering(lua_State *L);
void open_joins(lua_State *L);
void open_groups(lua_State *L);
void open_tables(lua_State *L);
void open_devices(lua_State *L);
void open_streams(lua_State *L);
void open_frames(lua_State *L);
void open_tasks(lua_State *L);
void open_channels(lua_State *L);
void open_files(lua_State *L);
void open_kernels(lua_State *L);
void open_plots(lua_State *L);

// Pushes an empty table of columns, with room for so many. Fill it with raw sets.
void push_column_table(lua_State *L, int columns);
// Replaces the value at that index by what gpu.table makes of it.
void convert_table(Context *c, int index, const char *what);
// Whether the first argument is a table of columns, and no list: one of ours, or one with an array or a list by name.
bool has_columns(lua_State *L);
static inline bool is_on_table(lua_State *L) { return lua_istable(L, 1) && has_columns(L); }
// All of such a call: the function of lib/tables.lua that has the running function's name.
int call_on_table(lua_State *L);

// Pushes "gpulua.check", which only the module's own Lua sees.
int open_checks(lua_State *L);
