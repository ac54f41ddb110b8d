// gpulua.h: the functions that take a Lua state. Each does its work in a protected call, as a function of the module.
#include <stdlib.h>
#include <string.h>

#include "binding/runtime/garbage.h"
#include "binding/runtime/handle.h"
#include "embed/interface.h"
#include "task/task.h"

// Before the module opens. Afterwards only what already holds can be asked for.
static void apply_options(lua_State *L, const gpulua_open_options *options) {
  bool confined = options->confined, interruptible = confined || options->interruptible;
  bool without_files = confined || options->without_files;
  create_state(L);
  State *state = find_state(L);
  find_state_value(L, STATE_MODULE);
  bool is_open = lua_istable(L, -1);
  lua_pop(L, 1);
  if (!is_open) {
    state->limit_bytes = options->limit_bytes;
    state->max_tasks = options->max_tasks;
    state->without_files |= without_files;
    state->confined = confined;
    state->interruptible = interruptible;
  } else if ((options->limit_bytes && options->limit_bytes != state->limit_bytes) ||
             (options->max_tasks && options->max_tasks != state->max_tasks) || confined > state->confined ||
             interruptible > state->interruptible || without_files > state->without_files) {
    luaL_error(L, "the module is already open, with other options");
  }
}

static int register_module(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  push_state_value(L, STATE_MODULE);
  lua_setfield(L, -2, "gpulua");
  push_state_value(L, STATE_MODULE);
  return 1;
}

static int serve(lua_State *L) {
  const Request *request = lua_touserdata(L, 1);
  luaL_checkversion(L);
  const gpulua_open_options *options = request->function == register_module ? request->work : NULL;
  if (options) apply_options(L, options);
  luaopen_gpulua(L);
  if (options && (options->confined || options->interruptible)) allow_interrupts(L);
  lua_settop(L, 2);
  push_function(L, &(Function){request->name, request->function, 0});
  lua_insert(L, 1);
  lua_call(L, 2, 1);
  return 1;
}

Status call_in_state(lua_State *L, const char *name, lua_CFunction function, void *work, const int *index) {
  Request request = {work, STATUS_OK, name, function};
  TRY(check_given(L, "the Lua state"));
  if (index && *index > LUA_REGISTRYINDEX && (*index == 0 || abs(*index) > lua_gettop(L)))
    return FAIL(STATUS_INVALID, "the Lua stack has no index %d", *index);
  if (lua_status(L) != LUA_OK)
    return FAIL(STATUS_INVALID, "the coroutine is suspended or dead; use another thread of its state, and lua_xmove");
  if (!lua_checkstack(L, 3)) return FAIL(STATUS_OUT_OF_MEMORY, "the Lua stack cannot grow");
  index ? lua_pushvalue(L, *index) : lua_pushnil(L);
  lua_pushcfunction(L, serve);
  lua_pushlightuserdata(L, &request);
  lua_rotate(L, -3, 2);
  int outcome = lua_pcall(L, 2, index ? 0 : 1, 0);
  if (outcome == LUA_OK) return STATUS_OK;
  status_describe("%s", lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "a hook raised an error");
  lua_pop(L, 1);
  return outcome == LUA_ERRMEM ? STATUS_OUT_OF_MEMORY : request.status ? request.status : STATUS_INVALID;
}

gpulua_status gpulua_open(lua_State *L, const gpulua_open_options *options) {
  gpulua_open_options whole = GPULUA_OPEN_DEFAULTS;
  // A host that was built with the first version has only the fields before limit_bytes.
  if (options && options->size != offsetof(gpulua_open_options, limit_bytes))
    HOST_TRY(check_size(options->size, sizeof *options, "gpulua_open_options"));
  if (options) memcpy(&whole, options, options->size);
  HOST_TRY(check_reserved(whole.reserved));
  return public_status(call_in_state(L, "gpulua_open", register_module, &whole, NULL));
}

gpulua_status gpulua_interrupt(lua_State *L) {
  HOST_TRY(check_given(L, "the Lua state"));
  HOST_TRY(device_refuse_fork());
  if (team_interrupt(L)) return GPULUA_OK;
  return HOST_REFUSE("this is not the main thread of an open state that is interruptible or confined");
}

gpulua_status gpulua_clear_interrupt(lua_State *L) {
  HOST_TRY(check_given(L, "the Lua state"));
  if (!lua_checkstack(L, 1)) return public_status(FAIL(STATUS_OUT_OF_MEMORY, "the Lua stack cannot grow"));
  const State *state = find_state(L);
  if (!state || !state->interruptible) return HOST_REFUSE("the state is neither interruptible nor confined");
  clear_interrupt(L);
  return GPULUA_OK;
}

static int push_array(lua_State *L) {
  Context c = enter(L, 2);
  const Request *request = lua_touserdata(L, 1);
  collect_if_due(&c);
  push_foreign_array(&c, request->work);
  return 1;
}

gpulua_status gpulua_push(lua_State *L, gpulua_array *array) {
  HOST_TRY(check_given(array, "the array"));
  return public_status(call_in_state(L, "gpulua_push", push_array, array, NULL));
}

// Evaluating here lets the state count the memory, and collect its garbage when that is short.
static int evaluate_array(lua_State *L) {
  Context c = enter(L, 2);
  Request *request = lua_touserdata(L, 1);
  const Handle *handle = check_handle(&c, 2, "the value");
  RUN(&c, request->status = array_for_host(&c.call, handle->array, request->work));
  return 0;
}

gpulua_status gpulua_get(lua_State *L, int index, gpulua_array **array) {
  HOST_TRY(check_place_for_array(array));
  Array *got = NULL;
  Status status = call_in_state(L, "gpulua_get", evaluate_array, (void *)&got, &index);
  if (status)
    array_release(got);
  else
    *array = (gpulua_array *)got;
  return finish_call(status);
}
