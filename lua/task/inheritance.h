// The libraries and search paths that a task's state takes over from its parent's.
#pragma once

#include "task/message.h"

// In the parent. Pushes an object that holds the message.
Object *push_inheritance(Context *c);
// In the task's new state.
void apply_inheritance(Context *c, const Message *inheritance);
