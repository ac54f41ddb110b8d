// Calls that all ranks make together, and fail together. Each step of a call begins with the same meeting, where every
// rank says whether it goes on, has failed or has ended. So a rank that drops out, wherever that is, answers the
// others' next step, and none is left waiting. That answer needs no memory.
#include <limits.h>
#include <stdio.h>

#include "mpi/world.h"

enum { MAX_FAILURE_BYTES = 4096 };

static struct {
  bool is_under_way;
  int failed; // the rank that has called it off, or NOBODY
  char failure[MAX_FAILURE_BYTES];
} call;

bool meet(int64_t word, const char *failure) {
  if (world.ended != NOBODY || call.failed != NOBODY) return false;
  hear_all(word);
  for (int rank = world.size - 1; rank >= 0; rank--) {
    if (world.said[rank] == ENDED) world.ended = rank;
    if (world.said[rank] == FAILED) call.failed = rank;
  }
  if (world.ended != NOBODY) return false;
  if (call.failed == NOBODY) return true;
  if (call.failed == world.rank) (void)snprintf(call.failure, sizeof call.failure, "%s", failure);
  MUST(MPI_Bcast, call.failure, sizeof call.failure, MPI_CHAR, call.failed, world.ranks);
  return false;
}

int raise_called_off(lua_State *L) { return luaL_error(L, "the call is off"); }

static void meet_or_raise(lua_State *L, int64_t word) {
  if (!meet(word, "")) raise_called_off(L);
}

// Its upvalues are the arguments of `collective`.
static int run_call(lua_State *L) {
  const char *name = lua_tostring(L, lua_upvalueindex(1)), *refusal = refusal_of_thread();
  if (refusal) return luaL_error(L, "mpi.%s: %s", name, refusal);
  if (call.is_under_way) return luaL_error(L, "mpi.%s: another call is under way, as when a finalizer runs", name);
  lua_pushvalue(L, lua_upvalueindex(3));
  lua_pushvalue(L, lua_upvalueindex(2));
  lua_rotate(L, 1, 2);
  call.is_under_way = true;
  call.failed = NOBODY;
  bool has_failed = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 1) != LUA_OK;
  call.is_under_way = false;
  const char *failure = has_failed && lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "an error without text";
  if (meet(has_failed ? FAILED : 0, failure)) return lua_gettop(L) - 1;
  lua_settop(L, 0);
  if (world.ended != NOBODY) return luaL_error(L, "mpi.%s: rank %d has ended", name, world.ended);
  return luaL_error(L, "mpi.%s: on rank %d: %s", name, call.failed, call.failure);
}

// collective(name, work, message handler) gives a function that raises the first rank's error on all.
static int collective(lua_State *L) {
  lua_pushcclosure(L, run_call, 3);
  return 1;
}

// meet()
static int meet_from_lua(lua_State *L) {
  meet_or_raise(L, 0);
  return 0;
}

// All ranks need more room at the same time, and meet to learn that all have it.
static char *room_to_share(lua_State *L, int bytes) {
  static char *room;
  static int agreed_bytes = -1;
  if (bytes <= agreed_bytes) return room;
  char *larger = lua_newuserdatauv(L, (size_t)bytes, 0);
  lua_rawsetp(L, LUA_REGISTRYINDEX, (void *)&room);
  room = larger;
  meet_or_raise(L, 0);
  agreed_bytes = bytes;
  return room;
}

// share(string) gives the list of every rank's.
static int share(lua_State *L) {
  size_t bytes;
  const char *own = luaL_checklstring(L, 1, &bytes);
  meet_or_raise(L, (int64_t)bytes);
  int total = 0;
  for (int rank = 0; rank < world.size; rank++) {
    if (world.said[rank] > INT_MAX - total) return luaL_error(L, "the ranks' states take more than 2 GiB together");
    world.offsets[rank] = total;
    total += world.counts[rank] = (int)world.said[rank];
  }
  char *shared = room_to_share(L, total);
  MUST(MPI_Allgatherv, own, (int)bytes, MPI_BYTE, shared, world.counts, world.offsets, MPI_BYTE, world.ranks);
  lua_createtable(L, world.size, 0);
  for (int rank = 0; rank < world.size; rank++) {
    lua_pushlstring(L, shared + world.offsets[rank], (size_t)world.counts[rank]);
    lua_rawseti(L, -2, rank + 1);
  }
  return 1;
}

void open_meetings(lua_State *L) {
  static const luaL_Reg functions[] = {{"collective", collective}, {"meet", meet_from_lua}, {"share", share}, {0}};
  luaL_setfuncs(L, functions, 0);
}
