// `spec_failing SCRIPT [ARGUMENT...]` runs a script whose global `failing` makes the library's requests fail.
#include <dirent.h>
#include <lualib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "failing.h"

enum { PATIENCE_SECONDS = 120, MAX_WORDS = 16 };

// Of all threads together.
static struct {
  _Atomic(Resource) resource;
  atomic_long chances, first, last;
  _Atomic(const char *) failed;
  atomic_bool armed;
} plan;

bool must_fail(Resource resource, const char *call) {
  if (!plan.armed || resource != plan.resource) return false;
  long chance = ++plan.chances;
  if (chance == plan.first) plan.failed = call;
  return chance >= plan.first && chance <= plan.last;
}

bool has_failed(void) { return plan.failed; }

// failing.plan(resource, first, last): those of the chances from now on will fail.
static int make_plan(lua_State *L) {
  static const char *const names[] = {"host", "lua", "device", "driver", "space", "disk", "signal", "count", NULL};
  plan.resource = (Resource)luaL_checkoption(L, 1, NULL, names);
  plan.first = luaL_checkinteger(L, 2);
  plan.last = luaL_checkinteger(L, 3);
  plan.chances = 0;
  plan.failed = NULL;
  return 0;
}

// failing.call(f): as pcall(f) with one result. Chances are counted only meanwhile, and only one call meets failures.
static int call(lua_State *L) {
  plan.armed = !plan.failed;
  int status = lua_pcall(L, 0, 1, 0);
  plan.armed = false;
  if (locks_held) return luaL_error(L, "a lock is still held");
  lua_pushboolean(L, status == LUA_OK);
  lua_insert(L, -2);
  return 2;
}

// failing.progress(): the chances so far, and the call that failed first, if any.
static int progress(lua_State *L) {
  lua_pushinteger(L, plan.chances);
  lua_pushstring(L, plan.failed);
  return 2;
}

// failing.entries(folder): how many it has.
static int entries(lua_State *L) {
  DIR *folder = opendir(luaL_checkstring(L, 1));
  if (!folder) return luaL_error(L, "no such folder");
  lua_Integer count = -2;
  while (readdir(folder)) count++;
  closedir(folder);
  lua_pushinteger(L, count);
  return 1;
}

// failing.objects(): how many the library has of the host's memory, and of the driver; and how many Lua
// has dropped without calling their finalizer.
static int objects(lua_State *L) {
  lua_pushinteger(L, host_objects);
  lua_pushinteger(L, driver_objects);
  lua_pushinteger(L, finalizers_skipped);
  return 3;
}

typedef struct {
  const char *const *words; // a script and its arguments, then NULL
  bool succeeded;
  char text[1 << 15]; // what it returned or raised
} Run;

static void *run_script(void *data);

// failing.apart(script, ...): as pcall, in a state and on a thread of its own, with strings alone passing.
static int apart(lua_State *L) {
  const char *words[MAX_WORDS] = {0};
  for (int k = 0; k < lua_gettop(L) && k + 1 < MAX_WORDS; k++) words[k] = luaL_checkstring(L, k + 1);
  Run run = {.words = words};
  pthread_t thread;
  alarm(PATIENCE_SECONDS);
  if (pthread_create(&thread, NULL, run_script, &run)) return luaL_error(L, "no thread");
  pthread_join(thread, NULL);
  lua_pushboolean(L, run.succeeded);
  lua_pushstring(L, run.text);
  return 2;
}

// failing.fork(f): whether f returned true in a child process. The library must not have been used yet.
static int fork_and_call(lua_State *L) {
  (void)fflush(NULL);
  pid_t child = fork();
  if (child == 0) {
    bool raised = lua_pcall(L, 0, 1, 0) != LUA_OK;
    if (raised) (void)puts(lua_tostring(L, -1));
    exit(raised || !lua_toboolean(L, -1));
  }
  int status;
  lua_pushboolean(L, child > 0 && waitpid(child, &status, 0) == child && status == 0);
  return 1;
}

static void *run_script(void *data) {
  static const luaL_Reg functions[] = {
      {"plan", make_plan},  {"call", call},   {"progress", progress},  {"entries", entries},
      {"objects", objects}, {"apart", apart}, {"fork", fork_and_call}, {0}};
  Run *run = data;
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  luaL_newlib(L, functions);
  luaL_setfuncs(L, disk_functions, 0);
  luaL_setfuncs(L, driver_functions, 0);
  luaL_setfuncs(L, interface_functions, 0);
  lua_setglobal(L, "failing");
  if (luaL_loadfile(L, run->words[0]) == LUA_OK) {
    for (const char *const *word = run->words + 1; *word; word++) lua_pushstring(L, *word);
    run->succeeded = lua_pcall(L, lua_gettop(L) - 1, 1, 0) == LUA_OK;
  }
  (void)snprintf(run->text, sizeof run->text, "%s", luaL_tolstring(L, -1, NULL));
  lua_close(L);
  return NULL;
}

int main(int count, char **words) {
  if (count < 2 || count > MAX_WORDS) return EXIT_FAILURE;
  Run run = {.words = (const char *const *)words + 1};
  run_script(&run);
  (void)fprintf(run.succeeded ? stdout : stderr, "%s\n", run.text);
  return run.succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
