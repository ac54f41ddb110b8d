// What the parts of spec_failing share. It is linked with the library as hosts get it, and stands between that and
// the system.
#pragma once

#include <lauxlib.h>
#include <stdatomic.h>
#include <stdbool.h>

// Starts the function that the library calls in place of `name`. The true one is real_NAME.
#define WRAP(result, name, ...)                             \
  result real_##name(__VA_ARGS__) __asm__("__real_" #name); \
  result wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
  result wrap_##name(__VA_ARGS__)

// The last four are a disk's: ENOSPC, EIO, EINTR, and a count that is short.
typedef enum { HOST, LUA, DEVICE, DRIVER, SPACE, DISK, SIGNAL, COUNT } Resource;

// Counts a chance to fail, and says whether this one is to be taken.
bool must_fail(Resource resource, const char *call);
// Whether any chance of the present plan was.
bool has_failed(void);

// Whether failing.hide has hidden a library, a function or a path of that name.
bool is_hidden(const char *name);

extern atomic_long host_objects, driver_objects, finalizers_skipped;
extern _Thread_local int locks_held;

extern const luaL_Reg disk_functions[], driver_functions[], interface_functions[];
