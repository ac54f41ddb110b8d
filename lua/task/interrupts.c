// A host's interrupt, in the state that it is for. No other thread may touch Lua, not even to set a hook. So it only
// sets the flag that also cancels tasks, and a hook that is always there, which coroutines inherit, looks at that.
#include <string.h>

#include "binding/runtime/embedded_lua.h"
#include "task/task.h"

static void poll_interrupt(lua_State *L, lua_Debug *event);

static lua_State *main_thread_of(lua_State *L) {
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  lua_State *main = lua_tothread(L, -1);
  lua_pop(L, 1);
  return main;
}

// A host that counts instructions too keeps its own interval.
static Hook usual_hook(const State *state) {
  Hook own = state->hosts_hook;
  return (Hook){poll_interrupt, own.mask | LUA_MASKCOUNT, own.mask & LUA_MASKCOUNT ? own.count : POLL_INTERVAL};
}

// Calls are watched for the host's next one. A hook that has taken the place of ours stays.
static void watch_closely(lua_State *L, const State *state, int interval) {
  if (lua_gethook(L) == poll_interrupt) lua_sethook(L, poll_interrupt, usual_hook(state).mask | LUA_MASKCALL, interval);
}

static void before_raising(lua_State *L) {
  luaL_checkstack(L, 1, NULL);
  const State *state = find_state(L);
  int interval = poll_interval(state->waiter);
  watch_closely(L, state, interval);
  watch_closely(main_thread_of(L), state, interval);
}

static bool is_called_by_host(lua_State *L) {
  lua_Debug frame;
  for (int level = 1; lua_getstack(L, level, &frame); level++)
    if (lua_getinfo(L, "S", &frame) && strcmp(frame.what, "C") != 0) return false;
  return L == main_thread_of(L);
}

void clear_interrupt(lua_State *L) {
  Waiter *waiter = find_state(L)->waiter;
  if (!waiter) return;
  waiter->interruptions = 0;
  waiter->cancelled = false;
}

static void poll_interrupt(lua_State *L, lua_Debug *event) {
  const State *state = find_state(L);
  Waiter *waiter = state->waiter;
  if (waiter && waiter->interruptions && event->event == LUA_HOOKCALL && is_called_by_host(L)) clear_interrupt(L);
  if (!waiter || !waiter->cancelled) {
    Hook usual = usual_hook(state);
    if (lua_gethookmask(L) != usual.mask || lua_gethookcount(L) != usual.count) set_hook(L, usual);
  } else if (event->event == LUA_HOOKCOUNT) {
    // The module's own Lua keeps caches and labels, and may fail only where it calls the binding.
    if (!lua_getinfo(L, "S", event) || !is_embedded(event->source)) raise_cancelled(L, waiter);
    watch_closely(L, state, 1);
    return;
  }
  if (state->hosts_hook.mask & (event->event == LUA_HOOKTAILCALL ? LUA_MASKCALL : 1 << event->event))
    state->hosts_hook.function(L, event);
}

void allow_interrupts(lua_State *L) {
  State *state = find_state(L);
  lua_State *main = main_thread_of(L);
  find_state_value(L, STATE_FAMILY);
  Family *family = to_object(L, -1)->pointer;
  lua_pop(L, 1);
  if (!family) luaL_error(L, "the Lua state is closing");
  if (lua_gethook(main) != poll_interrupt) state->hosts_hook = get_hook(main);
  set_hook(main, usual_hook(state));
  set_hook(L, usual_hook(state));
  state->waiter->message = "interrupted!";
  state->waiter->on_raise = before_raising;
  state->interrupt = &state->waiter->cancelled;
  team_set_name(&family->team, main);
}
