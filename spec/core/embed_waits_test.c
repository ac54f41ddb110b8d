// Which calls wait for the device. Each runs once more on a stream that stands at a gate, and must give the CPU's
// result.
#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>

#include "embed_host.h"

#if GPULUA_HAS_CUDA && !SANITIZED
static sem_t gate;
static atomic_bool gave_way;
static long patience; // in milliseconds

// It gives way in the end, so that a call which waits is named, and the others still run.
static void stand_at_gate(void *unused) {
  (void)unused;
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  long nanoseconds = deadline.tv_nsec + patience * 1000000;
  deadline = (struct timespec){deadline.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
  while (sem_timedwait(&gate, &deadline) && !gave_way) gave_way = errno == ETIMEDOUT;
}

// (function, patience) -> whether it waited, and its results.
static int behind_gate(lua_State *state) {
  patience = (long)luaL_checkinteger(state, 2);
  gave_way = false;
  OK(sem_init(&gate, 0, 0));
  OK(cuLaunchHostFunc(stream, stand_at_gate, NULL));
  lua_settop(state, 1);
  int failed = lua_pcall(state, 0, LUA_MULTRET, 0);
  bool waited = gave_way;
  sem_post(&gate);
  sync_stream();
  OK(sem_destroy(&gate));
  if (failed) return lua_error(state);
  lua_pushboolean(state, waited);
  lua_insert(state, 1);
  return lua_gettop(state);
}

TEST(only_the_calls_that_the_manual_lists_wait) {
  OK(gpulua_attach_stream(stream, device));
  lua_register(L, "behind_gate", behind_gate);
  run("dofile 'spec/core/waits.lua'");
  OK(gpulua_detach_stream(device));
}

int main(void) {
  const struct CMUnitTest tests[] = {HOST_TEST(only_the_calls_that_the_manual_lists_wait)};
  return RUN_ON_GPU(tests);
}
#else
int main(void) { return puts("1..1\nok 1 # SKIP only_the_calls_that_the_manual_lists_wait") < 0; }
#endif
