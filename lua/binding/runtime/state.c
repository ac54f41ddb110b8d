#include "binding/runtime/state.h"

#include <string.h>
#include <time.h>

#include "expr/readers.h"

static const char registry_key;

// As with math.random, runs and states differ until a script asks for a seed.
static uint64_t arbitrary_seed(const State *state) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return ((uint64_t)now.tv_sec << 30 | (uint64_t)now.tv_nsec) ^ (uintptr_t)state << 16;
}

static void weaken_keys(lua_State *L) {
  lua_newtable(L);
  lua_pushliteral(L, "k");
  lua_setfield(L, -2, "__mode");
  lua_setmetatable(L, -2);
}

void name_metatable(lua_State *L) {
  lua_pushvalue(L, -1);
  lua_setfield(L, -3, "__metatable");
  lua_setfield(L, -2, "__name");
}

void create_state(lua_State *L) {
  if (find_state(L)) return;

  State *state = lua_newuserdatauv(L, sizeof *state, STATE_VALUES);
  *state = (State){.seed = arbitrary_seed(state), .least_shared = SIZE_MAX};
  // Account 0 is that of hosts.
  static atomic_uint states;
  state->account = (unsigned char)(1 + states++ % (ACCOUNTS - 1));

  lua_newtable(L);
  lua_pushliteral(L, "gpulua.array");
  name_metatable(L);
  state->array_metatable = lua_topointer(L, -1);
  lua_setiuservalue(L, -2, STATE_ARRAY_METATABLE);
  for (int which = STATE_METHODS; which <= STATE_VALUES; which++) {
    lua_newtable(L);
    if (which >= STATE_STREAM_SCOPES) weaken_keys(L);
    lua_setiuservalue(L, -2, which);
  }
  lua_rawsetp(L, LUA_REGISTRYINDEX, &registry_key);
}

State *find_state(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &registry_key);
  State *state = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return state;
}

void find_state_value(lua_State *L, int which) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &registry_key);
  lua_getiuservalue(L, -1, which);
  lua_remove(L, -2);
}

void set_state_value(lua_State *L, int which) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &registry_key);
  lua_insert(L, -2);
  lua_setiuservalue(L, -2, which);
  lua_pop(L, 1);
}

void push_function(lua_State *L, const Function *function) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &registry_key);
  lua_pushstring(L, function->name);
  lua_pushinteger(L, function->variant);
  lua_pushcclosure(L, function->function, UPVALUE_COUNT);
}

static int call_function(lua_State *L) {
  push_function(L, lua_touserdata(L, 1));
  lua_replace(L, 1);
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  return lua_gettop(L);
}

int pcall_function(lua_State *L, const Function *function, int arguments, int results) {
  lua_pushcfunction(L, call_function);
  lua_pushlightuserdata(L, (void *)function);
  lua_rotate(L, -arguments - 2, 2);
  return lua_pcall(L, arguments + 1, results, 0);
}

void add_functions(lua_State *L, const Function *functions) {
  for (; functions->name; functions++) {
    const char *dot = strrchr(functions->name, '.');
    push_function(L, functions);
    lua_setfield(L, -2, dot ? dot + 1 : functions->name);
  }
}

void add_methods(lua_State *L, const Function *functions) {
  add_functions(L, functions);
  find_state_value(L, STATE_METHODS);
  for (; functions->name; functions++) {
    lua_getfield(L, -2, functions->name);
    lua_setfield(L, -2, functions->name);
  }
  lua_pop(L, 1);
}

void add_metamethod(lua_State *L, const char *event, const Function *function) {
  find_state_value(L, STATE_ARRAY_METATABLE);
  push_function(L, function);
  lua_setfield(L, -2, event);
  lua_pop(L, 1);
}
