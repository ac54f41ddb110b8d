// gpulua.h: the functions that take a Lua state. Each does its work in a protected call, as a function of the module.
#include "binding/parts.h"
#include "binding/runtime/handle.h"
#include "embed/interface.h"

typedef struct {
  Function function; // gets the request and a value, and returns one value
  bool without_files;
  Array *array;
  void *work;
  Status status; // the core's, which an error would otherwise turn into mere text
} Request;

static int serve(lua_State *L) {
  const Request *request = lua_touserdata(L, 1);
  luaL_checkversion(L);
  if (request->without_files) forbid_files(L);
  luaopen_gpulua(L);
  lua_settop(L, 2);
  push_function(L, &request->function);
  lua_insert(L, 1);
  lua_call(L, 2, 1);
  return 1;
}

// `index` is that of the value, or 0 for nil. Success leaves the result on the stack.
static Status call_protected(lua_State *L, Request *request, int index) {
  if (lua_status(L) != LUA_OK)
    return FAIL(STATUS_INVALID, "the coroutine is suspended or dead; use another thread of its state, and lua_xmove");
  if (!lua_checkstack(L, 3)) return FAIL(STATUS_OUT_OF_MEMORY, "the Lua stack cannot grow");
  lua_pushcfunction(L, serve);
  lua_pushlightuserdata(L, request);
  if (index)
    lua_pushvalue(L, index);
  else
    lua_pushnil(L);
  int outcome = lua_pcall(L, 2, 1, 0);
  if (outcome == LUA_OK) return STATUS_OK;
  status_describe("%s", lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "a hook raised an error");
  lua_pop(L, 1);
  return outcome == LUA_ERRMEM ? STATUS_OUT_OF_MEMORY : request->status ? request->status : STATUS_INVALID;
}

static int register_module(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  push_state_value(L, STATE_MODULE);
  lua_setfield(L, -2, "gpulua");
  push_state_value(L, STATE_MODULE);
  return 1;
}

gpulua_status gpulua_open(lua_State *L, const gpulua_open_options *options) {
  static const gpulua_open_options defaults = GPULUA_OPEN_DEFAULTS;
  if (!options) options = &defaults;
  HOST_TRY(check_given(L, "the Lua state"));
  HOST_TRY(check_size(options->size, sizeof *options, "gpulua_open_options"));
  HOST_TRY(check_reserved(options->reserved));
  return public_status(
      call_protected(L, &(Request){{"gpulua_open", register_module, 0}, .without_files = options->without_files}, 0));
}

static int push_array(lua_State *L) {
  Context c = enter(L, 2);
  const Request *request = lua_touserdata(L, 1);
  if (collection_is_due(c.state)) collect_garbage(&c);
  push_foreign_array(&c, request->array);
  return 1;
}

gpulua_status gpulua_push(lua_State *L, gpulua_array *array) {
  HOST_TRY(check_given(L, "the Lua state"));
  HOST_TRY(check_given(array, "the array"));
  return public_status(call_protected(L, &(Request){{"gpulua_push", push_array, 0}, .array = array_of(array)}, 0));
}

// Evaluating here lets the state count the memory, and collect its garbage when that is short.
static int evaluate_array(lua_State *L) {
  Context c = enter(L, 2);
  Request *request = lua_touserdata(L, 1);
  const Handle *handle = check_handle(&c, 2, "the value");
  RUN(&c, request->status = array_for_host(&c.call, handle->array, &request->array));
  return 0;
}

gpulua_status gpulua_get(lua_State *L, int index, gpulua_array **array) {
  HOST_TRY(check_place_for_array(array));
  HOST_TRY(check_given(L, "the Lua state"));
  if (index > LUA_REGISTRYINDEX && (index == 0 || index > lua_gettop(L) || -index > lua_gettop(L)))
    return HOST_REFUSE("the Lua stack has no index %d", index);
  Request request = {.function = {"gpulua_get", evaluate_array, 0}};
  Status status = call_protected(L, &request, lua_absindex(L, index));
  if (status) {
    array_release(request.array);
  } else {
    lua_pop(L, 1);
    *array = (gpulua_array *)request.array;
  }
  return finish_call(status);
}

Status call_in_state(lua_State *L, const char *name, lua_CFunction function, void *work, int index) {
  return call_protected(L, &(Request){{name, function, 0}, .work = work}, index);
}

void *requested_work(lua_State *L, Status **status) {
  Request *request = lua_touserdata(L, 1);
  *status = &request->status;
  return request->work;
}
