// Ctrl-C. It raises the error "interrupted!" in the main Lua state, by the means that cancel a task.
#pragma once

#include <lua.h>
#include <stdbool.h>

typedef enum {
  INTERRUPT_KILLS,   // ends the process
  INTERRUPT_ONCE,    // raises one error, and kills from then on, as in lua5.4
  INTERRUPT_IGNORED, // only ends a system call
  INTERRUPT_INSISTS, // raises errors until the mode is set again, in waits for a device too
} InterruptMode;

// Before any thread starts, since they must all inherit a mask without SIGINT.
bool interrupt_start(void);
// Once the libraries and the module are open. `interactive` makes new coroutines watch for it, which slows them.
void interrupt_attach(lua_State *L, bool interactive);
// Forgets an interrupt that is pending, and returns the mode that was set.
InterruptMode interrupt_set_mode(InterruptMode next);
// For another hook, which takes the place of ours in coroutines. Raises if an interrupt is pending.
void interrupt_check(lua_State *L);
