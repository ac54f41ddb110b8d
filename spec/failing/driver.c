// The CUDA driver and NVRTC, as the library finds them through dlopen and dlsym.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "failing.h"

atomic_long driver_objects;

static char hidden[64];
static struct {
  char function[64];
  int result, value;
} answer;

bool is_hidden(const char *name) { return *hidden && strstr(name, hidden); }

// failing.hide(part): libraries, functions and paths with that in their names are not found.
static int hide(lua_State *L) {
  (void)snprintf(hidden, sizeof hidden, "%s", luaL_checkstring(L, 1));
  return 0;
}

// failing.answer(function, result [, value]): what it returns from now on, and stores through its first argument.
static int set_answer(lua_State *L) {
  (void)snprintf(answer.function, sizeof answer.function, "%s", luaL_checkstring(L, 1));
  answer.result = (int)luaL_checkinteger(L, 2);
  answer.value = (int)luaL_optinteger(L, 3, -1);
  return 0;
}

const luaL_Reg driver_functions[] = {{"hide", hide}, {"answer", set_answer}, {0}};

WRAP(void *, dlopen, const char *path, int flags) {
  return real_dlopen(is_hidden(path) ? "libhidden.so" : path, flags);
}

#if GPULUA_HAS_CUDA
#include "device/cuda_driver.h"

// The toolkit's headers rename functions to their versions.
#define EXPANDED_NAME(name) QUOTED(name)
#define QUOTED(text) #text

// Every one takes at most six integers or pointers, which travel in registers.
#define WORDS intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f
typedef int (*Function)(WORDS);

#define FUNCTIONS(X) CUDA_DRIVER_FUNCTIONS(X) NVRTC_FUNCTIONS(X) X(cuCtxRecordEvent)

static bool has(const char *name, const char *part) { return strstr(name, part); }

static int forward(const char *name, Function function, WORDS) {
  if (strcmp(name, answer.function) == 0) {
    if (answer.value >= 0) *(int *)a = answer.value;
    return answer.result;
  }
  // NVRTC is only asked what it is, once.
  if (has(name, "nvrtc")) return function(a, b, c, d, e, f);
  bool makes = has(name, "Alloc") || has(name, "Create") || has(name, "Load") || has(name, "Instantiate") ||
               has(name, "EndCapture");
  bool ends = has(name, "Free") || has(name, "Destroy") || has(name, "Unload");
  if (makes && must_fail(DEVICE, name)) return CUDA_ERROR_OUT_OF_MEMORY;
  bool fails = must_fail(DRIVER, name);
  // A wait that fails leaves no work running, and nothing can be done about a release that fails.
  bool happens = !fails || ends || has(name, "Synchronize");
  int result = happens ? function(a, b, c, d, e, f) : 0;
  if (happens && !result) driver_objects += makes - ends;
  return fails ? CUDA_ERROR_UNKNOWN : result;
}

#define X(name)                \
  static Function true_##name; \
  static int forward_##name(WORDS) { return forward(#name, true_##name, a, b, c, d, e, f); }
FUNCTIONS(X)
#undef X
#else
#define FUNCTIONS(X)
#endif

WRAP(void *, dlsym, void *library, const char *symbol) {
  void *found = is_hidden(symbol) ? NULL : real_dlsym(library, symbol);
  if (!found || strstr(symbol, "GetErrorString")) return found;
#define X(name)                                   \
  if (strcmp(symbol, EXPANDED_NAME(name)) == 0) { \
    true_##name = (Function)found;                \
    return (void *)forward_##name;                \
  }
  FUNCTIONS(X)
#undef X
  return found;
}
