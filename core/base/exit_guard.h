// Keeps the process's exit handlers from tearing a library down under a thread that is inside it. NVRTC's do.
#pragma once

// From a thread that starts others which may outlive its call to exit().
void exit_guard_install(void);

// Around work that must not overlap the exit. Once that has begun, another thread's enter never returns.
void exit_guard_enter(void);
void exit_guard_leave(void);
