// Lua's collector cannot see the memory behind an array, so the module counts it and asks for collections itself.
// All but is_in_finalizer and note_spared may run finalizers.
#pragma once

#include "binding/runtime/context.h"

// There lua_gc fails, whatever it is asked.
static inline bool is_in_finalizer(lua_State *L) { return lua_gc(L, LUA_GCISRUNNING) < 0; }

// Works on a stopped collector too. Inside a finalizer Lua cannot collect, and the collection stays due.
void collect_garbage(Context *c);
// Dead arrays are mostly young, so a generational step finds them without going through the whole heap. False if a full
// collection is needed all the same.
bool step_collector(Context *c);
// Whether it took a full collection.
bool collect_if_due(Context *c);
// Before the state gets a frame, or sends or receives anything. Those can hold memory that its own calls did not count,
// so this goes by how much all threads' has grown.
void collect_if_shared_grew(Context *c);
// Before the handle of a new array is made.
void pace_collector(Context *c);

// A write has kept that much of the old values for recipes, which may be garbage.
void note_spared(Context *c, size_t bytes);
// After STATUS_COLLECT_FIRST: whether the call may go on without a full collection.
bool step_frees_spared(Context *c);
