// Lua's collector cannot see the memory behind an array, so the module counts it and asks for collections itself.
// All but note_spared may run finalizers.
#pragma once

#include "binding/runtime/context.h"

// Works on a stopped collector too. Inside a finalizer Lua cannot collect, and the collection stays due.
void collect_garbage(Context *c);
// Whether it took a full collection.
bool collect_if_due(Context *c);
// Before the handle of a new array is made.
void pace_collector(Context *c);

// A write has kept that much of the old values for recipes, which may be garbage.
void note_spared(Context *c, size_t bytes);
// After STATUS_COLLECT_FIRST: whether the call may go on without a full collection.
bool step_frees_spared(Context *c);
