// The libraries and search paths that a task's state takes over from its parent's.
#pragma once

#include "task/message.h"

// For the program, which replaces a few standard functions before any task starts: where a parent has the stand-in, its
// task gets the other function.
void inherit_in_place_of(lua_CFunction stand_in, lua_CFunction in_tasks);

// In the parent. Pushes an object that holds the message.
Object *push_inheritance(Context *c);
// In the task's new state.
void apply_inheritance(Context *c, const Message *inheritance);
