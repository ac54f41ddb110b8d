// Runs a script over the program's own array, without a copy, and reads a result where it lies.
#include <gpulua.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>

static const char script[] = "local rain = ...\n"
                             "local wet = rain:gt(0)\n"
                             "local spells = wet:scan{runs = wet, dtype = 'i32'}\n"
                             "rain:scan{out = rain}\n"
                             "return spells\n";

static void fail(const char *message) {
  (void)fprintf(stderr, "%s\n", message);
  exit(EXIT_FAILURE);
}

static void check(gpulua_status status) {
  if (status != GPULUA_OK) fail(gpulua_error_message());
}

int main(void) {
  enum { DAYS = 8 };
  double rain[DAYS] = {0, 2, 5, 1, 0, 0, 3, 4};

  lua_State *L = luaL_newstate();
  if (!L) fail("out of memory");
  luaL_openlibs(L);
  check(gpulua_open(L, NULL));
  lua_setglobal(L, "gpu");

  gpulua_memory memory = GPULUA_MEMORY_DEFAULTS;
  memory.data = rain;
  memory.length = DAYS;
  memory.type = GPULUA_F64;
  gpulua_array *input, *result;
  check(gpulua_wrap(NULL, &memory, NULL, NULL, &input));

  if (luaL_loadstring(L, script)) fail(lua_tostring(L, -1));
  check(gpulua_push(L, input));
  if (lua_pcall(L, 1, 1, 0)) fail(lua_tostring(L, -1));
  check(gpulua_get(L, -1, &result));

  // The script's work may still be queued; acquiring waits for it.
  gpulua_memory spells = GPULUA_MEMORY_DEFAULTS;
  check(gpulua_acquire(NULL, input, GPULUA_READ, NULL));
  check(gpulua_acquire(NULL, result, GPULUA_READ, &spells));
  printf("rain so far:");
  for (int day = 0; day < DAYS; day++) printf(" %g", rain[day]);
  printf("\nwet days in a row:");
  for (int day = 0; day < DAYS; day++) printf(" %d", ((const int32_t *)spells.data)[day * spells.stride]);
  printf("\n");
  check(gpulua_release(NULL, result));
  check(gpulua_release(NULL, input));

  gpulua_drop(result);
  gpulua_drop(input);
  lua_close(L);
  return EXIT_SUCCESS;
}
