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

typedef enum { HOST, LUA, DEVICE, DRIVER } Resource;

// Counts a chance to fail, and says whether this one is to be taken.
bool must_fail(Resource resource, const char *call);

extern atomic_long host_objects, driver_objects, finalizers_skipped;
extern _Thread_local int locks_held;

extern const luaL_Reg driver_functions[], interface_functions[];
