// A task's own thread.
#pragma once

// Makes a Lua state, runs the Task's function in it as a coroutine, and closes it.
void *run_task(void *task);
