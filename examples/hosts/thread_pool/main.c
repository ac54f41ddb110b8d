// A pool of threads, each with a Lua state and so a stream of its own. They share one table of prices, which none may
// write, and take the jobs in turn. The scripts get neither io nor os, and none of gpulua's file calls.
#include <gpulua.h>
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, JOBS = 12, DAYS = 100000 };

// Gives the function that does a job: the largest rise over `lag` days.
static const char script[] = "local prices = ...\n"
                             "prices = prices:to(gpu.device())\n"
                             "return function(lag) return prices:diff{lag = lag}:slice(lag + 1):max() end\n";

static int32_t prices[DAYS];
static gpulua_array *shared_prices;
static atomic_int next_job;
static lua_Integer answers[JOBS];

static void fail(const char *message) {
  (void)fprintf(stderr, "%s\n", message);
  exit(EXIT_FAILURE);
}

static void check(gpulua_status status) {
  if (status != GPULUA_OK) fail(gpulua_error_message());
}

static lua_State *open_confined_state(void) {
  lua_State *L = luaL_newstate();
  if (!L) fail("out of memory");
  luaL_requiref(L, LUA_GNAME, luaopen_base, 1);
  luaL_requiref(L, LUA_MATHLIBNAME, luaopen_math, 1);
  lua_pop(L, 2);
  if (luaL_dostring(L, "dofile, loadfile, load = nil")) fail(lua_tostring(L, -1));
  gpulua_open_options options = GPULUA_OPEN_DEFAULTS;
  options.confined = 1;
  check(gpulua_open(L, &options));
  lua_setglobal(L, "gpu");
  return L;
}

static void *work(void *unused) {
  lua_State *L = open_confined_state();
  if (luaL_loadstring(L, script)) fail(lua_tostring(L, -1));
  check(gpulua_push(L, shared_prices));
  if (lua_pcall(L, 1, 1, 0)) fail(lua_tostring(L, -1));
  for (int job; (job = next_job++) < JOBS; lua_pop(L, 1)) {
    lua_pushvalue(L, -1);
    lua_pushinteger(L, job + 1);
    if (lua_pcall(L, 1, 1, 0)) fail(lua_tostring(L, -1));
    answers[job] = lua_tointeger(L, -1);
  }
  lua_close(L);
  return unused;
}

static lua_Integer largest_rise(int lag) {
  lua_Integer largest = LUA_MININTEGER;
  for (int day = lag; day < DAYS; day++)
    if (prices[day] - prices[day - lag] > largest) largest = prices[day] - prices[day - lag];
  return largest;
}

int main(void) {
  for (int64_t day = 1; day < DAYS; day++) prices[day] = prices[day - 1] + (int32_t)(day * day % 1009) - 504;
  gpulua_memory memory = GPULUA_MEMORY_DEFAULTS;
  memory.data = prices;
  memory.length = DAYS;
  memory.type = GPULUA_I32;
  memory.read_only = 1;
  check(gpulua_wrap(NULL, &memory, NULL, NULL, &shared_prices));

  pthread_t threads[THREADS];
  for (int k = 0; k < THREADS; k++)
    if (pthread_create(&threads[k], NULL, work, NULL)) fail("cannot start a thread");
  for (int k = 0; k < THREADS; k++) pthread_join(threads[k], NULL);
  gpulua_drop(shared_prices);

  for (int job = 0; job < JOBS; job++)
    if (answers[job] != largest_rise(job + 1)) fail("a script's answer differs from the loop's");
  printf("%d jobs on %d threads agree with a plain loop\n", JOBS, THREADS);
  return EXIT_SUCCESS;
}
