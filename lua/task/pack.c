// Turning Lua values into a message.
#include <stdlib.h>
#include <string.h>

#include "binding/runtime/embedded_lua.h"
#include "binding/runtime/garbage.h"
#include "task/message.h"

// ---- The way to a value inside a message, for errors ----

// A step is `noun 'name'`, or `noun [key]` for the key at a stack index, or `noun position`, or the noun alone.
typedef struct Path {
  const struct Path *outer;
  const char *noun, *name;
  int key, position;
} Path;

enum { SHOWN_AT_EACH_END = 4 };

static void push_step(lua_State *L, const Path *step) {
  int key_type = step->key ? lua_type(L, step->key) : LUA_TNONE;
  if (step->name || key_type == LUA_TSTRING) {
    lua_pushfstring(L, "%s '%s'", step->noun, step->name ? step->name : lua_tostring(L, step->key));
  } else if (key_type == LUA_TNUMBER) {
    lua_pushvalue(L, step->key);
    lua_pushfstring(L, "%s [%s]", step->noun, lua_tostring(L, -1));
    lua_remove(L, -2);
  } else if (step->key) {
    lua_pushfstring(L, "%s [a %s]", step->noun, lua_typename(L, key_type));
  } else {
    lua_pushfstring(L, step->position ? "%s %d" : "%s", step->noun, step->position);
  }
}

// Raises "`what` cannot cross to another thread (found in argument 2, field 'log')".
static _Noreturn void refuse_to_cross(Context *c, const char *what, const Path *path) {
  lua_State *L = c->L;
  int length = 0;
  for (const Path *step = path; step; step = step->outer) length++;
  lua_pushliteral(L, "");
  for (int i = 0; path; i++, path = path->outer) {
    bool shown = i < SHOWN_AT_EACH_END || i >= length - SHOWN_AT_EACH_END;
    if (!shown && i != SHOWN_AT_EACH_END) continue;
    push_step(L, shown ? path : &(Path){.noun = "..."});
    lua_pushstring(L, i ? ", " : "");
    lua_rotate(L, -3, -1);
    lua_concat(L, 3);
  }
  raise_error(c, "%s cannot cross to another thread (found in %s)", what, lua_tostring(L, -1));
}

// ---- Values ----

typedef struct {
  Context *c;
  Message *message;
  bool shares_globals;
  int depth;
  lua_Integer numbered;
  // The stack indices of tables, which are nil until a value needs them.
  int numbers;      // value -> its number; upvalue's identity -> where it first appears
  int modules;      // module -> its name
  int environments; // _ENV -> the set of its names that are packed
} Packer;

enum { UPVALUE_LIMIT = 256 };
enum { CHARGED_AT_ONCE = 1 << 10 }; // bytes, so that threads seldom meet at the budget

static void pack_value(Packer *p, int index, const Path *path);

static void check_memory(Packer *p, bool enough) {
  if (!enough) check_status(p->c, FAIL_HOST_MEMORY());
}

// Only between values, since it may collect. A reference counts as the array or channel that it keeps alive.
static void charge_growth(Packer *p, size_t least) {
  Message *m = p->message;
  size_t bytes = sizeof *m + m->bytes.length + m->references.length / sizeof(Object) * RECIPE_BYTES;
  if (bytes - m->charged_bytes < least) return;
  charge_budget(p->c, m->budget, bytes - m->charged_bytes);
  m->charged_bytes = bytes;
}

static bool append(Text *text, const void *bytes, size_t size) {
  char *room = text_extend(text, size);
  return room && (size == 0 || memcpy(room, bytes, size));
}

static void put(Packer *p, const void *bytes, size_t size) { check_memory(p, append(&p->message->bytes, bytes, size)); }
static void put_tag(Packer *p, Tag tag) { put(p, &(char){(char)tag}, 1); }
static void put_integer(Packer *p, lua_Integer value) { put(p, &value, sizeof value); }

static void put_reference(Packer *p, Object reference) {
  put_tag(p, TAG_REFERENCE);
  put_integer(p, (lua_Integer)(p->message->references.length / sizeof reference));
  check_memory(p, append(&p->message->references, &reference, sizeof reference));
  reference.type->retain(reference.pointer);
}

static void pack_and_pop(Packer *p, const Path *path) {
  pack_value(p, lua_gettop(p->c->L), path);
  lua_pop(p->c->L, 1);
}

// Writes a repeat if the value has a number, and else gives it one.
static bool repeat_or_number(Packer *p, int index) {
  lua_State *L = p->c->L;
  lua_pushvalue(L, index);
  bool repeated = lua_rawget(L, p->numbers) != LUA_TNIL;
  if (repeated) {
    put_tag(p, TAG_REPEAT);
    put_integer(p, lua_tointeger(L, -1));
  } else {
    lua_pushvalue(L, index);
    lua_pushinteger(L, ++p->numbered);
    lua_rawset(L, p->numbers);
  }
  lua_pop(L, 1);
  return repeated;
}

// Of the strings on top of the stack.
static void pack_name(Packer *p, int parts) {
  put_tag(p, TAG_NAMED);
  for (int top = lua_gettop(p->c->L), part = top - parts + 1; part <= top; part++) pack_value(p, part, NULL);
  put_tag(p, TAG_END);
}

static void pack_table(Packer *p, int index, const Path *path) {
  lua_State *L = p->c->L;
  int key = lua_gettop(L) + 1;
  put_tag(p, TAG_TABLE);
  for (lua_pushnil(L); lua_next(L, index);) {
    pack_value(p, key, &(Path){path, .noun = "a key"});
    pack_and_pop(p, &(Path){path, .noun = "field", .key = key});
  }
  put_tag(p, TAG_END);
  if (!lua_getmetatable(L, index)) lua_pushnil(L);
  pack_and_pop(p, &(Path){path, .noun = "the metatable"});
}

static int get_field(lua_State *L) {
  lua_gettable(L, 1);
  return 1;
}

// Protected, because a strict environment raises for a global that the function may never reach.
static void push_global(lua_State *L, int environment, int name) {
  lua_pushcfunction(L, get_field);
  lua_pushvalue(L, environment);
  lua_pushvalue(L, name);
  int status = lua_pcall(L, 2, 1, 0);
  if (status == LUA_OK) return;
  if (status != LUA_ERRRUN) lua_error(L);
  lua_pop(L, 1);
  lua_pushnil(L);
}

static bool is_global_table(lua_State *L, int index) {
  lua_pushglobaltable(L);
  bool is_global = lua_rawequal(L, index, -1);
  lua_pop(L, 1);
  return is_global;
}

// Pushes the set of the environment's names that are packed, which also stands for the environment's copy.
static int push_packed_names(Packer *p, int environment) {
  lua_State *L = p->c->L;
  lua_pushvalue(L, environment);
  if (lua_rawget(L, p->environments) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_newtable(L);
    lua_pushvalue(L, environment);
    lua_pushvalue(L, -2);
    lua_rawset(L, p->environments);
  }
  return lua_gettop(L);
}

// Where a function's bytecode lies in the message, whose memory moves as it grows.
typedef struct {
  size_t start, length;
} Bytecode;

static void push_global_names(Packer *p, Bytecode bytecode, int upvalue) {
  lua_State *L = p->c->L;
  require_embedded(L, "compiler.bytecode");
  lua_getfield(L, -1, "globals");
  lua_remove(L, -2);
  lua_pushlstring(L, p->message->bytes.data + bytecode.start, bytecode.length);
  lua_pushinteger(L, upvalue - 1);
  lua_call(L, 2, 1);
}

static void pack_environment(Packer *p, int environment, Bytecode bytecode, int upvalue, const Path *path) {
  lua_State *L = p->c->L;
  int packed = push_packed_names(p, environment), names = packed + 1, name = packed + 2;
  put_tag(p, TAG_ENVIRONMENT);
  // The set is empty when it first appears, so its copy starts as an empty table.
  pack_value(p, p->shares_globals && is_global_table(L, environment) ? environment : packed, path);
  push_global_names(p, bytecode, upvalue);
  for (lua_Integer i = 1; lua_rawgeti(L, names, i) != LUA_TNIL; i++, lua_settop(L, names)) {
    if (lua_getfield(L, packed, lua_tostring(L, name)) != LUA_TNIL) continue;
    lua_pushboolean(L, true);
    lua_setfield(L, packed, lua_tostring(L, name));
    pack_value(p, name, path);
    push_global(L, environment, name);
    pack_and_pop(p, &(Path){path, .noun = "global", .key = name});
  }
  put_tag(p, TAG_END);
}

// A stripped function's upvalues have no names.
static bool is_environment(lua_State *L, int index, const char *name) {
  return lua_istable(L, index) && (strcmp(name, "_ENV") == 0 || (name[0] == '(' && is_global_table(L, index)));
}

static int write_bytecode(lua_State *L, const void *bytes, size_t size, void *text) {
  (void)L;
  return !append(text, bytes, size);
}

static Bytecode put_bytecode(Packer *p, int index) {
  put_integer(p, 0);
  size_t start = p->message->bytes.length;
  lua_pushvalue(p->c->L, index);
  check_memory(p, lua_dump(p->c->L, write_bytecode, &p->message->bytes, false) == 0);
  lua_pop(p->c->L, 1);
  lua_Integer length = (lua_Integer)(p->message->bytes.length - start);
  memcpy(p->message->bytes.data + start - sizeof length, &length, sizeof length);
  return (Bytecode){start, (size_t)length};
}

static void pack_function(Packer *p, int index, const Path *path) {
  lua_State *L = p->c->L;
  lua_Integer number = p->numbered;
  put_tag(p, TAG_FUNCTION);
  Bytecode bytecode = put_bytecode(p, index);
  int value = lua_gettop(L) + 1;
  const char *name;
  for (int upvalue = 1; (name = lua_getupvalue(L, index, upvalue)); upvalue++, lua_settop(L, value - 1)) {
    void *identity = lua_upvalueid(L, index, upvalue);
    if (is_environment(L, value, name)) {
      pack_environment(p, value, bytecode, upvalue, path);
    } else if (lua_rawgetp(L, p->numbers, identity) != LUA_TNIL) {
      put_tag(p, TAG_SHARED_UPVALUE);
      put_integer(p, lua_tointeger(L, -1) / UPVALUE_LIMIT);
      put_integer(p, lua_tointeger(L, -1) % UPVALUE_LIMIT);
    } else {
      lua_pushinteger(L, number * UPVALUE_LIMIT + upvalue);
      lua_rawsetp(L, p->numbers, identity);
      pack_value(p, value, &(Path){path, .noun = "upvalue", .name = name});
    }
  }
  put_tag(p, TAG_END);
}

static void retain_array(void *array) { array_retain(array); }
static void release_array(void *array) { array_release(array); }

const ObjectType array_reference = {"array", retain_array, release_array};

static const char *describe_stranger(lua_State *L, int index) {
  if (lua_isthread(L, index)) return "a coroutine";
  if (lua_iscfunction(L, index)) return "a C function that is in no loaded module";
  if (luaL_getmetafield(L, index, "__name") != LUA_TSTRING) return "a userdata";
  return lua_pushfstring(L, "a userdata of type %s", lua_tostring(L, -1));
}

static bool push_module_name(Packer *p, int index) {
  lua_State *L = p->c->L;
  if (lua_isnil(L, p->modules)) {
    push_module_names(L);
    lua_replace(L, p->modules);
  }
  lua_pushvalue(L, index);
  return lua_rawget(L, p->modules) != LUA_TNIL;
}

// A value that has an identity, and appears for the first time.
static void pack_new(Packer *p, int index, const Path *path) {
  lua_State *L = p->c->L;
  const Handle *handle = to_handle(p->c, index);
  const Object *object = to_object(L, index);
  if (handle) {
    if (!handle->array) refuse_to_cross(p->c, "a freed array", path);
    put_reference(p, (Object){&array_reference, handle->array});
  } else if (object && object->pointer && object->type->retain) {
    put_reference(p, *object);
  } else if (push_module_name(p, index)) {
    pack_name(p, 1);
  } else if (lua_istable(L, index) || (lua_isfunction(L, index) && !lua_iscfunction(L, index))) {
    if (++p->depth > MAX_NESTING)
      refuse_to_cross(p->c, lua_pushfstring(L, "nesting deeper than %d", MAX_NESTING), path);
    (lua_istable(L, index) ? pack_table : pack_function)(p, index, path);
    p->depth--;
  } else {
    int parts = object || lua_isthread(L, index) ? 0 : push_name_of(L, index);
    if (!parts) refuse_to_cross(p->c, describe_stranger(L, index), path);
    pack_name(p, parts);
  }
}

static void make_table_once(lua_State *L, int index) {
  if (!lua_isnil(L, index)) return;
  lua_newtable(L);
  lua_replace(L, index);
}

static void pack_value(Packer *p, int index, const Path *path) {
  lua_State *L = p->c->L;
  int top = lua_gettop(L);
  size_t length;
  charge_growth(p, CHARGED_AT_ONCE);
  switch (lua_type(L, index)) {
  case LUA_TNIL: put_tag(p, TAG_NIL); break;
  case LUA_TBOOLEAN: put_tag(p, lua_toboolean(L, index) ? TAG_TRUE : TAG_FALSE); break;
  case LUA_TNUMBER:
    put_tag(p, lua_isinteger(L, index) ? TAG_INTEGER : TAG_FLOAT);
    if (lua_isinteger(L, index))
      put_integer(p, lua_tointeger(L, index));
    else
      put(p, &(lua_Number){lua_tonumber(L, index)}, sizeof(lua_Number));
    break;
  case LUA_TSTRING:
    length = lua_rawlen(L, index);
    put_tag(p, TAG_STRING);
    put_integer(p, (lua_Integer)length);
    put(p, lua_tostring(L, index), length);
    break;
  default:
    luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
    make_table_once(L, p->numbers);
    if (lua_isfunction(L, index)) make_table_once(L, p->environments);
    if (!repeat_or_number(p, index)) pack_new(p, index, path);
    lua_settop(L, top);
  }
}

Object *push_packed(Context *c, int first, const char *noun, bool is_call) {
  lua_State *L = c->L;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  collect_if_shared_grew(c);
  Object *holder = push_object(L, &message_type);
  int top = lua_gettop(L);
  Packer p = {.c = c, .shares_globals = is_call, .numbers = top + 1, .modules = top + 2, .environments = top + 3};
  lua_settop(L, p.environments);
  holder->pointer = p.message = calloc(1, sizeof *p.message);
  check_memory(&p, p.message);
  p.message->count = top - first;
  p.message->budget = budget_or_common(c->state->budget);
  for (int index = first; index < top; index++) {
    int position = index - first + !is_call;
    pack_value(&p, index, &(Path){.noun = position ? noun : "the function", .position = position});
  }
  charge_growth(&p, 0);
  lua_settop(L, top);
  return holder;
}

static int push_packed_error(lua_State *L) {
  Context c = enter(L, 1);
  push_packed(&c, 1, "error", false);
  return 1;
}

Message *pack_error(lua_State *L) {
  return pcall_function(L, &(Function){"error", push_packed_error, 0}, 1, 1) ? NULL : take_message(to_object(L, -1));
}
