#include "binding/runtime/handle.h"

#include "base/integers.h"
#include "binding/runtime/arguments.h"
#include "binding/runtime/embedded_lua.h"
#include "binding/runtime/garbage.h"
#include "binding/runtime/spelling.h"
#include "memory/buffer.h"

// ---- Stragglers. Lua does not finalise what a finalizer makes while the state closes, so the module does. ----

// Gives the new userdata on top the metatable that it pops.
static void set_finalizer(lua_State *L) {
  lua_setmetatable(L, -2);
  if (!is_in_finalizer(L)) return;
  find_state_value(L, STATE_STRAGGLERS);
  lua_pushvalue(L, -2);
  lua_pushboolean(L, true);
  lua_rawset(L, -3);
  lua_pop(L, 1);
}

// A second call of a finalizer does nothing.
static int finalize_stragglers(lua_State *L) {
  find_state_value(L, STATE_STRAGGLERS);
  for (lua_pushnil(L); lua_next(L, 2); lua_settop(L, 3)) luaL_callmeta(L, 3, "__gc");
  return 0;
}

// A state finalises its newest objects first, so the turn of this one comes after the script's.
void await_stragglers(lua_State *L) {
  void *guard = lua_newuserdatauv(L, 1, 0);
  lua_newtable(L);
  lua_pushcfunction(L, finalize_stragglers);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, guard);
}

// ---- Objects ----

// A key that the metatables of all types have.
static const char object_key;

Object *to_object(lua_State *L, int index) {
  Object *object = lua_touserdata(L, index);
  if (!object || !lua_getmetatable(L, index)) return NULL;
  bool is_object = lua_rawgetp(L, -1, &object_key) != LUA_TNIL;
  lua_pop(L, 2);
  return is_object ? object : NULL;
}

void *check_object(Context *c, int index, const ObjectType *type, const char *what) {
  const Object *object = to_object(c->L, index);
  if (object && object->type == type && object->pointer) return object->pointer;
  lua_settop(c->L, index);
  raise_expected(c, index, what, lua_pushfstring(c->L, "a %s", type->name));
}

void release_object(Object *object) {
  void *pointer = object->pointer;
  object->pointer = NULL;
  // In the child of a fork, a thread that is gone may hold the object's lock.
  if (pointer && !device_forked()) object->type->release(pointer);
  exposure_return_loans();
}

static int finalize(lua_State *L) {
  Object *object = to_object(L, 1);
  if (object) release_object(object);
  return 0;
}

static int same_object(lua_State *L) {
  const Object *a = to_object(L, 1), *b = to_object(L, 2);
  lua_pushboolean(L, a && b && a->pointer == b->pointer);
  return 1;
}

static void push_metatable(lua_State *L, const ObjectType *type) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, type) == LUA_TTABLE) return;
  lua_pop(L, 1);
  lua_newtable(L);
  lua_pushboolean(L, true);
  lua_rawsetp(L, -2, &object_key);
  lua_pushfstring(L, "gpulua.%s", type->name);
  name_metatable(L);
  luaL_setfuncs(L, (const luaL_Reg[]){{"__gc", finalize}, {"__eq", same_object}, {0}}, 0);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, type);
}

Object *push_object(lua_State *L, const ObjectType *type) {
  Object *object = lua_newuserdatauv(L, sizeof *object, 1);
  *object = (Object){.type = type};
  push_metatable(L, type);
  set_finalizer(L);
  return object;
}

void define_type(lua_State *L, const ObjectType *type, const Function *methods, const Function *events) {
  push_metatable(L, type);
  if (methods) {
    lua_newtable(L);
    add_functions(L, methods);
    explain_unknown_calls(L, true);
    lua_pushvalue(L, -1);
    lua_setfield(L, -3, "methods");
    lua_setfield(L, -2, "__index");
  }
  if (events) add_functions(L, events);
  lua_pop(L, 1);
}

// ---- Arrays ----

static uint64_t bytes_of(const Handle *handle) { return (uint64_t)handle->length * (uint64_t)handle->element_size; }

Handle *to_handle(Context *c, int index) {
  Handle *handle = lua_touserdata(c->L, index);
  if (!handle || !lua_getmetatable(c->L, index)) return NULL;
  bool is_array = lua_topointer(c->L, -1) == c->state->array_metatable;
  lua_pop(c->L, 1);
  return is_array ? handle : NULL;
}

Handle *check_handle(Context *c, int index, const char *what) {
  Handle *handle = to_handle(c, index);
  if (!handle) raise_expected(c, index, what, "an array");
  if (!handle->array) raise_error(c, "%s was freed", what);
  return handle;
}

void push_receiver(Context *c, int out) {
  Handle *existing = out ? to_handle(c, out) : NULL;
  if (existing) {
    lua_pushvalue(c->L, out);
    c->receiver = existing;
    return;
  }
  pace_collector(c);
  // Only tried for now, since the handle may never get an array.
  if (c->state->budget && budget_room(c->state->budget) < RECIPE_BYTES) {
    charge_budget(c, c->state->budget, RECIPE_BYTES);
    budget_refund(c->state->budget, RECIPE_BYTES);
  }
  c->receiver = lua_newuserdatauv(c->L, sizeof(Handle), 0);
  *c->receiver = (Handle){0};
  push_state_value(c->L, STATE_ARRAY_METATABLE);
  set_finalizer(c->L);
  note_temporary(c);
}

void receive_result(Context *c) {
  Handle *handle = c->receiver;
  Array *array = c->result;
  c->receiver = NULL;
  if (handle->array) {
    array_release(array);
    return;
  }
  *handle = (Handle){array, array_device(array), array_length(array), dtype_size(array_dtype(array)), c->taken};
  c->state->devices[handle->device->slot] = handle->device;
  c->state->held_bytes += bytes_of(handle);
  c->state->fresh_bytes += RECIPE_BYTES;
  if (c->state->budget) budget_overdraw(c->state->budget, RECIPE_BYTES);
}

void release_handle(Context *c, Handle *handle) {
  if (!handle->array) return;
  State *state = c->state;
  size_t returned = buffer_bytes_returned();
  Budget *budget = state->budget;
  if (budget) {
    // This may store short recipes. A finalizer may also run inside a call.
    Budget *outer = thread_budget;
    thread_budget = budget;
    array_give_up(&c->call, handle->array);
    thread_budget = outer;
    budget_refund(budget, RECIPE_BYTES);
  } else {
    array_give_up(&c->call, handle->array);
  }
  handle->array = NULL;
  state->releases++;
  state->held_bytes -= bytes_of(handle);
  // A view from another state counted only for its own elements, however large a buffer it was the last to hold.
  uint64_t most = handle->taken > bytes_of(handle) ? handle->taken : bytes_of(handle);
  uint64_t counted = lesser(buffer_bytes_returned() - returned, most);
  state->fresh_bytes -= lesser(RECIPE_BYTES + counted, state->fresh_bytes);
  // What the script frees says nothing of the recipes that are garbage.
  if (c->call.unspared_bytes && is_in_finalizer(c->L))
    state->spared_bytes -= lesser(c->call.unspared_bytes, state->spared_bytes);
  c->call.unspared_bytes = 0;
  exposure_return_loans();
}

Handle *push_foreign_array(Context *c, Array *array) {
  push_receiver(c, 0);
  Handle *handle = c->receiver;
  c->result = array_retain(array);
  receive_result(c);
  // This state did not take the memory, but may be the last to hold it.
  c->state->fresh_bytes += bytes_of(handle);
  return handle;
}

void push_upload(Context *c, Device *device, const HostArray *host) {
  PUSH_ARRAY(c, array_from_host(&c->call, device, host, &c->result));
}

static void release_dictionary(void *dictionary) { labels_release((Labels){.dictionary = dictionary}); }
const ObjectType dictionary_type = {.name = "dictionary", .release = release_dictionary};

HostArray push_download(Context *c, const Handle *handle) {
  Object *holder = handle->array && array_kind(handle->array) == KIND_TEXT ? push_object(c->L, &dictionary_type) : NULL;
  void *elements = push_scratch(c, bytes_of(handle));
  HostArray host = {.length = handle->length, .elements = elements};
  if (holder) lua_setiuservalue(c->L, -2, 1);
  RUN(c, array_to_host(&c->call, handle->array, elements, &host.kind));
  if (holder) holder->pointer = host.kind.labels.dictionary;
  host.type = host.kind.name == KIND_DATE ? DTYPE_I64 : array_dtype(handle->array);
  return host;
}

void push_scalar(lua_State *L, Scalar value) {
  switch (value.kind) {
  case SCALAR_BOOLEAN: lua_pushboolean(L, value.integer != 0); break;
  case SCALAR_INTEGER: lua_pushinteger(L, value.integer); break;
  case SCALAR_FLOAT: lua_pushnumber(L, value.real); break;
  case SCALAR_STRING: lua_pushlstring(L, value.text, value.length); break;
  case SCALAR_NONE: lua_pushnil(L); break;
  }
}

static int push_values(lua_State *L) {
  const Element *elements = lua_touserdata(L, 1);
  int count = (int)lua_tointeger(L, 2);
  for (int k = 0; k < count; k++) push_scalar(L, elements[k].value);
  return count;
}

void push_elements(Context *c, const Element *elements, int count) {
  if (count == 1 && !elements->labels.dictionary) {
    push_scalar(c->L, elements->value);
    return;
  }
  lua_pushcfunction(c->L, push_values);
  lua_pushlightuserdata(c->L, (void *)elements);
  lua_pushinteger(c->L, count);
  int status = lua_pcall(c->L, 2, count, 0);
  for (int k = 0; k < count; k++) labels_release(elements[k].labels);
  if (status != LUA_OK) raise_error(c, "out of host memory");
}
