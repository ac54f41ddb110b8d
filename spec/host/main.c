// A host that embeds Lua and has not linked gpulua: `spec_host SOURCE`. Its global `host` does what scripts cannot.
#include <dlfcn.h>
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpulua.h"
#include "starving.h"

static bool run(const char *source);

// host.starve(count, f): as pcall(f), but allocations fail after the first `count`.
static int starve(lua_State *L) {
  allocations_left = luaL_checkinteger(L, 1);
  int status = lua_pcall(L, 0, 1, 0);
  allocations_left = -1;
  lua_pushboolean(L, status == LUA_OK);
  lua_insert(L, -2);
  return 2;
}

static void *run_on_thread(void *source) { return run(source) ? source : NULL; }

// host.thread(source): whether it succeeded, in a new state on a new thread, both of which have ended.
static int thread(lua_State *L) {
  pthread_t other;
  void *succeeded;
  if (pthread_create(&other, NULL, run_on_thread, (void *)luaL_checkstring(L, 1))) return luaL_error(L, "no thread");
  pthread_join(other, &succeeded);
  lua_pushboolean(L, succeeded != NULL);
  return 1;
}

// host.fork(f): whether a child got through calling f and closing the state in good time.
static int fork_and_call(lua_State *L) {
  (void)fflush(stdout);
  pid_t child = fork();
  if (child == 0) {
    alarm(20);
    bool failed = lua_pcall(L, 0, 0, 0) != LUA_OK;
    if (failed) (void)fprintf(stderr, "%s\n", lua_tostring(L, -1));
    lua_close(L);
    _exit(failed);
  }
  int status;
  lua_pushboolean(L, child > 0 && waitpid(child, &status, 0) == child && status == 0);
  return 1;
}

static lua_State *left_open;

static void close_left_open(void) { lua_close(left_open); }

// host.exit(): exits, and closes the state in an exit handler, as a C++ host does with a global one.
static int exit_and_close(lua_State *L) {
  left_open = L;
  if (atexit(close_left_open)) return luaL_error(L, "no exit handler");
  exit(EXIT_SUCCESS);
}

// host.driver_objects(): the emulator's live streams and events, or zeros without it.
static int driver_objects(lua_State *L) {
  long streams = 0, events = 0;
  void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  void (*count)(long *, long *) = driver ? (void (*)(long *, long *))dlsym(driver, "emulator_count_objects") : NULL;
  if (count) count(&streams, &events);
  lua_pushinteger(L, streams);
  lua_pushinteger(L, events);
  return 2;
}

// host.open_without_files(): the module, from the library that package.loadlib has linked globally.
static int open_without_files(lua_State *L) {
  __typeof__(gpulua_open) *open_module = (__typeof__(gpulua_open) *)dlsym(RTLD_DEFAULT, "gpulua_open");
  if (!open_module || open_module(L, &(gpulua_open_options){sizeof(gpulua_open_options), .without_files = 1}))
    return luaL_error(L, "cannot open the module");
  return 1;
}

static bool run(const char *source) {
  static const luaL_Reg functions[] = {{"starve", starve},
                                       {"thread", thread},
                                       {"fork", fork_and_call},
                                       {"exit", exit_and_close},
                                       {"driver_objects", driver_objects},
                                       {"open_without_files", open_without_files},
                                       {0}};
  lua_State *L = lua_newstate(allocate_until_starved, NULL);
  if (!L) return false;
  luaL_openlibs(L);
  luaL_newlib(L, functions);
  lua_setglobal(L, "host");
  bool failed = luaL_loadstring(L, source) || lua_pcall(L, 0, 0, 0);
  if (failed) (void)fprintf(stderr, "%s\n", lua_tostring(L, -1));
  lua_close(L);
  return !failed;
}

int main(int count, char **words) { return count == 2 && run(words[1]) ? EXIT_SUCCESS : EXIT_FAILURE; }
