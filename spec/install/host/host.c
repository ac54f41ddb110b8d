// host [--no-shared-lua] SOURCE: runs a script, in a program whose own names are also used inside the library.
#if defined _GNU_SOURCE || defined GPULUA_HAS_CUDA
#error "the library's flags have reached its host"
#endif

#include <assert.h>
#include <dlfcn.h>
#include <gpulua.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef WITH_POOL
#include <gpulua_pool.h>
#endif

void evaluate(void) { abort(); }
void buffer_create(void) { abort(); }
void status_message(void) { abort(); }

// Whichever library fails, the one gpulua_error_message explains it.
static void expect_new_message(gpulua_status status) {
  static char earlier[256];
  assert(status == GPULUA_INVALID);
  assert(strncmp(gpulua_error_message(), earlier, sizeof earlier - 1) != 0);
  strncpy(earlier, gpulua_error_message(), sizeof earlier - 1);
}

int main(int count, char **words) {
  expect_new_message(gpulua_push(NULL, NULL));
#ifdef WITH_POOL
  expect_new_message(gpulua_pool_create(NULL, NULL));
  expect_new_message(gpulua_push(NULL, NULL));
#endif
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  luaL_requiref(L, "gpulua", luaopen_gpulua, 0);
  lua_pushcfunction(L, luaopen_gpulua);
  lua_setglobal(L, "linked_entry");
  int failed = luaL_dostring(L, words[count - 1]);
  if (failed) (void)fprintf(stderr, "%s\n", lua_tostring(L, -1));
  lua_close(L);
  if (count == 3) assert(!dlopen("liblua5.4.so.0", RTLD_LAZY | RTLD_NOLOAD));
  return failed;
}
