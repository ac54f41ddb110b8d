// A task's own thread.
#pragma once

// Takes a Task. Makes a Lua state, runs the function in it as a coroutine, and closes it.
void *run_task(void *data);
