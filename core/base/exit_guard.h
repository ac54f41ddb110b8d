// Keeps the process's exit handlers from tearing a library down under a thread that is inside it. NVRTC's do.
#pragma once

#include <stdbool.h>

#include "base/status.h"

// From a thread that starts others which may outlive its call to exit().
void exit_guard_install(void);

// Whether another thread is running the exit handlers, after which the driver may fail any call.
bool exit_is_under_way(void);

// Around work that must not overlap the exit, and is refused once that is under way.
Status exit_guard_enter(void);
void exit_guard_leave(void);
