// Turning a message into Lua values.
#include <assert.h>
#include <string.h>

#include "binding/runtime/garbage.h"
#include "task/message.h"

typedef struct {
  Context *c;
  const Message *message;
  const char *at;
  int values; // the stack index of the list of numbered values, or of nil while there are none
  lua_Integer numbered;
} Unpacker;

static void push_value(Unpacker *u);

static const char *get(Unpacker *u, size_t size) {
  assert(size <= u->message->bytes.length - (size_t)(u->at - u->message->bytes.data));
  u->at += size;
  return u->at - size;
}

static lua_Integer get_integer(Unpacker *u) {
  lua_Integer value;
  memcpy(&value, get(u, sizeof value), sizeof value);
  return value;
}

static bool accept(Unpacker *u, Tag tag) {
  bool is_next = *u->at == (char)tag;
  u->at += is_next;
  return is_next;
}

// Before the parts of the value on top, which may lead back to it.
static void give_number(Unpacker *u) {
  lua_State *L = u->c->L;
  if (u->numbered == 0) {
    lua_newtable(L);
    lua_replace(L, u->values);
  }
  lua_pushvalue(L, -1);
  lua_rawseti(L, u->values, ++u->numbered);
}

static void fill_table(Unpacker *u) {
  while (!accept(u, TAG_END)) {
    push_value(u);
    push_value(u);
    lua_rawset(u->c->L, -3);
  }
}

static void push_table(Unpacker *u) {
  lua_State *L = u->c->L;
  lua_newtable(L);
  give_number(u);
  fill_table(u);
  push_value(u);
  if (!lua_isnil(L, -1) && !lua_istable(L, -1)) raise_error(u->c, "on this thread, a metatable's module is no table");
  lua_setmetatable(L, -2);
}

static void push_lua_function(Unpacker *u) {
  lua_State *L = u->c->L;
  size_t length = (size_t)get_integer(u);
  if (luaL_loadbufferx(L, get(u, length), length, "=message", "b") != LUA_OK) lua_error(L);
  give_number(u);
  for (int upvalue = 1; !accept(u, TAG_END); upvalue++) {
    if (accept(u, TAG_SHARED_UPVALUE)) {
      lua_rawgeti(L, u->values, get_integer(u));
      lua_upvaluejoin(L, -2, upvalue, -1, (int)get_integer(u));
      lua_pop(L, 1);
      continue;
    }
    bool is_environment = accept(u, TAG_ENVIRONMENT);
    push_value(u);
    if (is_environment) fill_table(u);
    lua_setupvalue(L, -2, upvalue);
  }
}

static void push_reference(Unpacker *u) {
  Object reference = message_references(u->message)[get_integer(u)];
  if (reference.type == &array_reference) {
    push_foreign_array(u->c, reference.pointer);
  } else {
    *push_object(u->c->L, reference.type) = reference;
    reference.type->retain(reference.pointer);
  }
  give_number(u);
}

static void push_named(Unpacker *u) {
  int first = lua_gettop(u->c->L) + 1;
  while (!accept(u, TAG_END)) push_value(u);
  resolve_name(u->c, first);
  give_number(u);
}

static void push_value(Unpacker *u) {
  lua_State *L = u->c->L;
  lua_Number number;
  size_t length;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  switch ((Tag)*get(u, 1)) {
  case TAG_FALSE: lua_pushboolean(L, false); break;
  case TAG_TRUE: lua_pushboolean(L, true); break;
  case TAG_INTEGER: lua_pushinteger(L, get_integer(u)); break;
  case TAG_FLOAT:
    memcpy(&number, get(u, sizeof number), sizeof number);
    lua_pushnumber(L, number);
    break;
  case TAG_STRING:
    length = (size_t)get_integer(u);
    lua_pushlstring(L, get(u, length), length);
    break;
  case TAG_REPEAT: lua_rawgeti(L, u->values, get_integer(u)); break;
  case TAG_TABLE: push_table(u); break;
  case TAG_FUNCTION: push_lua_function(u); break;
  case TAG_REFERENCE: push_reference(u); break;
  case TAG_NAMED: push_named(u); break;
  default: lua_pushnil(L);
  }
}

int push_unpacked(Context *c, const Message *message) {
  if (!message) return 0;
  // A thread may do nothing with arrays but receive and drop them.
  collect_if_due(c);
  collect_if_shared_grew(c);
  lua_pushnil(c->L);
  Unpacker u = {.c = c, .message = message, .at = message->bytes.data, .values = lua_gettop(c->L)};
  for (int i = 0; i < message->count; i++) push_value(&u);
  lua_remove(c->L, u.values);
  return message->count;
}

int push_delivered(Context *c, Object *holder) {
  int count = push_unpacked(c, holder->pointer);
  release_object(holder);
  return count;
}

static int deliver(lua_State *L) {
  Context c = enter(L, 1);
  return push_delivered(&c, lua_touserdata(L, 1));
}

int push_taken(Context *c, Object *holder, void (*give_back)(void *source, Message *message)) {
  lua_State *L = c->L;
  int top = lua_gettop(L);
  Function delivery = {lua_tostring(L, lua_upvalueindex(UPVALUE_NAME)), deliver, 0};
  lua_pushlightuserdata(L, holder);
  if (pcall_function(L, &delivery, 1, LUA_MULTRET) == LUA_OK) return lua_gettop(L) - top;
  void *source = to_object(L, 1)->pointer; // a finalizer may have released it
  if (source && holder->pointer) give_back(source, take_message(holder));
  return lua_error(L);
}
