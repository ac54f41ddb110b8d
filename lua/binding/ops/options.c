#include "binding/ops/options.h"

#include <inttypes.h>
#include <stdlib.h>

#define SCANNING_OPERATORS "add", "mul", "min", "max", "and", "or", "xor", "first", "last"
static const Operator operators[] = {OP_SUB, OP_DIV, OP_ADD, OP_MUL,   OP_MIN, OP_MAX,
                                     OP_AND, OP_OR,  OP_XOR, OP_FIRST, OP_LAST};
enum { ONLY_FOR_DIFF = 2 };

Operator optional_operator(Context *c, int index, bool for_diff) {
  static const char *const names[] = {"sub", "div", SCANNING_OPERATORS, NULL};
  if (!given(c, index) || lua_isfunction(c->L, index)) return OP_NONE;
  int skipped = for_diff ? 0 : ONLY_FOR_DIFF;
  return operators[skipped + check_choice(c, index, "operator", names + skipped)];
}

void read_fold_operator(Context *c, int index, FoldOptions *options) {
  enum { MEAN = sizeof operators / sizeof *operators - ONLY_FOR_DIFF };
  static const char *const names[] = {SCANNING_OPERATORS, "mean", "var", "std", NULL};
  if (!given(c, index) || lua_isfunction(c->L, index)) return;
  int choice = check_choice(c, index, "operator", names);
  if (choice < MEAN)
    options->op = operators[ONLY_FOR_DIFF + choice];
  else
    options->reduction = (ReductionName)(REDUCE_MEAN + choice - MEAN);
}

void place_options(Context *c) {
  if (lua_istable(c->L, 2) && !given(c, 3)) lua_rotate(c->L, 2, 1);
}

Array *optional_target(Context *c, int index, const char *what) {
  return given(c, index) ? check_handle(c, index, what)->array : NULL;
}

Array *optional_mask(Context *c, int index, const char *what) {
  return given(c, index) ? check_mask(c, index, what) : NULL;
}

const Zone *optional_zone(Context *c, int index) {
  const Zone *zone = NULL;
  if (given(c, index)) check_status(c, zone_find(check_string(c, index, "zone"), &zone));
  return zone;
}

const Zone *read_zone(Context *c, int index) {
  return given(c, index) ? optional_zone(c, read_options(c, index, (const char *const[]){"zone", NULL})) : NULL;
}

// ---- Carries. A script's table has one field, which is replaced only when a call has succeeded. ----

static void release_carry(void *pointer) {
  Carry *carry = pointer;
  text_free(&carry->after);
  free(carry);
}

static const ObjectType carry_type = {.name = "carry", .release = release_carry};

// Pushes the field, which keeps the bytes alive.
static String push_carried(Context *c, int index) {
  lua_State *L = c->L;
  String bytes = {0};
  lua_pushliteral(L, "state");
  if (lua_rawget(L, index) == LUA_TSTRING) bytes.text = lua_tolstring(L, -1, &bytes.length);
  const Object *object = to_object(L, -1);
  const Carry *earlier = object && object->type == &carry_type ? object->pointer : NULL;
  if (earlier) bytes = (String){earlier->after.data, earlier->after.length};
  if (!bytes.text && !is_empty_table(L, index)) raise_error(c, "a new carry must be an empty table");
  return bytes;
}

Carry *push_carry(Context *c, int index) {
  lua_State *L = c->L;
  if (!given(c, index)) return NULL;
  if (!lua_istable(L, index)) raise_expected(c, index, "carry", "a table");
  lua_pushliteral(L, "state");
  Object *object = push_object(L, &carry_type);
  String before = push_carried(c, index);
  lua_setiuservalue(L, -2, 1);
  // The field gets its room now, since nothing may fail after a write.
  for (int present = !before.text; !before.text && present >= 0; present--) {
    lua_pushvalue(L, -2);
    present ? lua_pushboolean(L, true) : lua_pushnil(L);
    lua_rawset(L, index);
  }
  Carry *carry = object->pointer = calloc(1, sizeof *carry);
  if (!carry) raise_error(c, "out of host memory");
  carry->before = before;
  return carry;
}

// A string can be saved and sent. If there is no memory for one, the object stands in for it.
void commit_carry(lua_State *L, int index, int pushed) {
  Object *object = to_object(L, pushed + 1);
  Carry *carry = object->pointer;
  if (carry->after.length == 0) return;
  lua_pushvalue(L, pushed);
  if (try_push_string(L, (String){carry->after.data, carry->after.length}))
    release_object(object);
  else
    lua_copy(L, pushed + 1, -1);
  lua_rawset(L, index);
}

// ---- Lists with an entry for each column or result ----

Entries push_entries(Context *c, int index, const char *name, bool may_be_list) {
  lua_State *L = c->L;
  if (!may_be_list || !lua_istable(L, index)) return (Entries){name, index, given(c, index), false};
  Entries entries = {name, lua_gettop(L) + 1, MAX_RESULTS, true};
  luaL_checkstack(L, MAX_RESULTS + LUA_MINSTACK, NULL);
  lua_settop(L, entries.first + MAX_RESULTS - 1);
  for (lua_pushnil(L); lua_next(L, index);) {
    lua_Integer position = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
    if (position < 1 || position > MAX_RESULTS)
      raise_error(c, "%s must be a list of at most %d entries", name, MAX_RESULTS);
    lua_replace(L, entries.first + (int)position - 1);
  }
  return entries;
}

Entries push_columns(Context *c, int index, const char *what) {
  lua_State *L = c->L;
  int first = lua_gettop(L) + 1, type = lua_istable(L, index) ? lua_rawgeti(L, index, 1) : LUA_TNIL;
  lua_settop(L, first - 1);
  if (type != LUA_TTABLE && type != LUA_TUSERDATA) return (Entries){what, index, 1, false};
  int64_t count = check_list(c, index, what, "a list of columns");
  if (count > MAX_KEYS) raise_error(c, "%s takes at most %d columns, not %" PRId64, what, MAX_KEYS, count);
  luaL_checkstack(L, MAX_KEYS + LUA_MINSTACK, NULL);
  for (int k = 0; k < (int)count; k++) lua_rawgeti(L, index, k + 1);
  return (Entries){what, first, (int)count, true};
}

int read_columns(Context *c, Entries columns, Array *arrays[MAX_KEYS]) {
  for (int k = 0; k < columns.count; k++)
    arrays[k] = check_array(c, columns.first + k, columns.is_list ? "a column" : columns.name);
  return columns.count;
}

void expect_entries(Context *c, Entries entries, int count) {
  if (entries.count && !entries.is_list && count > 1)
    raise_error(c, "%s must be a list, with an entry for each of the %d results", entries.name, count);
  for (int k = count; k < entries.count; k++)
    if (given(c, entries.first + k))
      raise_error(c, "%s has an entry %d, but the last result is number %d", entries.name, k + 1, count);
}

void read_types(Context *c, Entries entries, Dtype types[MAX_RESULTS]) {
  for (int k = 0; k < entries.count; k++) types[k] = optional_dtype(c, entries.first + k);
}

void read_targets(Context *c, Entries entries, Array *targets[MAX_RESULTS]) {
  for (int k = 0; k < entries.count; k++) targets[k] = optional_target(c, entries.first + k, entries.name);
}

void push_receivers(Context *c, Entries out, int count) {
  bool has_targets = false;
  for (int k = 0; k < out.count; k++) has_targets = has_targets || given(c, out.first + k);
  luaL_checkstack(c->L, count + LUA_MINSTACK, NULL);
  for (int k = 0; k < count; k++) {
    if (has_targets)
      lua_pushvalue(c->L, out.first + k);
    else
      push_receiver(c, 0);
  }
  c->receiver = NULL;
}

void receive_results(Context *c, int count, Array *const *results) {
  for (int k = 0; k < count; k++) {
    if (!results[k]) continue;
    c->receiver = lua_touserdata(c->L, k - count);
    c->result = results[k];
    receive_result(c);
  }
}
