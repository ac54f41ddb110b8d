#include "binding/runtime/arguments.h"

#include <inttypes.h>
#include <string.h>

#include "binding/runtime/garbage.h"

// Looks for the string at that index among the names. If it is not there, the error names the nearest one.
static int find_name(Context *c, int index, const char *kind, const char *const names[]) {
  size_t length;
  const char *name = lua_tolstring(c->L, index, &length);
  for (int i = 0; names[i]; i++)
    if (name[0] == names[i][0] && strcmp(name, names[i]) == 0 && length == strlen(names[i])) return i;
  raise_unknown(c, name, kind, names);
}

// ---- Values ----

static const char *describe_value(Context *c, int index) {
  lua_State *L = c->L;
  const Object *object = to_object(L, index);
  if (object) return lua_pushfstring(L, "a %s object", object->type->name);
  switch (lua_type(L, index)) {
  case LUA_TNONE:
  case LUA_TNIL: return "nil";
  case LUA_TBOOLEAN:
  case LUA_TNUMBER: return luaL_tolstring(L, index, NULL);
  case LUA_TSTRING: return lua_pushfstring(L, "the string '%s'", lua_tostring(L, index));
  default: return to_handle(c, index) ? "an array" : lua_pushfstring(L, "a %s", luaL_typename(L, index));
  }
}

void raise_expected(Context *c, int index, const char *what, const char *expected) {
  raise_error(c, "%s must be %s, not %.80s", what, expected, describe_value(c, index));
}

int64_t check_integer(Context *c, int index, const char *what) {
  int is_whole = 0;
  int64_t value = lua_type(c->L, index) == LUA_TNUMBER ? lua_tointegerx(c->L, index, &is_whole) : 0;
  if (!is_whole) raise_expected(c, index, what, "an integer");
  return value;
}

int64_t check_count(Context *c, int index, const char *what) {
  int64_t value = check_integer(c, index, what);
  if (value < 0) raise_error(c, "%s must not be negative, but is %" PRId64, what, value);
  return value;
}

Scalar check_number(Context *c, int index, const char *what) {
  if (lua_isinteger(c->L, index)) return scalar_integer(lua_tointeger(c->L, index));
  if (lua_type(c->L, index) != LUA_TNUMBER) raise_expected(c, index, what, "a number");
  return scalar_float(lua_tonumber(c->L, index));
}

Scalar check_scalar(Context *c, int index, const char *what) {
  int type = lua_type(c->L, index);
  if (type == LUA_TBOOLEAN) return scalar_boolean(lua_toboolean(c->L, index));
  if (type != LUA_TNUMBER) raise_expected(c, index, what, "a number or a boolean");
  return check_number(c, index, what);
}

Scalar check_value(Context *c, int index, const char *what) {
  if (lua_type(c->L, index) != LUA_TSTRING) return check_scalar(c, index, what);
  String string;
  string.text = lua_tolstring(c->L, index, &string.length);
  if (string.length > UINT32_MAX) raise_error(c, "%s is longer than the limit of 4 GiB for a string", what);
  return scalar_string(string);
}

const char *check_string(Context *c, int index, const char *what) {
  if (lua_type(c->L, index) != LUA_TSTRING) raise_expected(c, index, what, "a string");
  size_t length;
  const char *string = lua_tolstring(c->L, index, &length);
  if (strlen(string) != length) raise_error(c, "%s must not contain a zero byte", what);
  return string;
}

int check_choice(Context *c, int index, const char *kind, const char *const names[]) {
  if (lua_type(c->L, index) != LUA_TSTRING)
    raise_error(c, "the %s must be a name such as '%s', not %.80s", kind, names[0], describe_value(c, index));
  return find_name(c, index, kind, names);
}

Dtype check_dtype(Context *c, int index) {
#define DTYPE_NAME(id, name, ...) #name,
  static const char *const names[] = {DTYPES(DTYPE_NAME) HALF_DTYPES(DTYPE_NAME) NULL};
#undef DTYPE_NAME
  return (Dtype)(DTYPE_NONE + 1 + check_choice(c, index, "dtype", names));
}

bool optional_flag(Context *c, int index, const char *what) {
  if (!given(c, index)) return false;
  if (!lua_isboolean(c->L, index)) raise_expected(c, index, what, "true or false");
  return lua_toboolean(c->L, index);
}

Dtype optional_dtype(Context *c, int index) { return given(c, index) ? check_dtype(c, index) : DTYPE_NONE; }

Scalar optional_integer(Context *c, int index, const char *what) {
  return given(c, index) ? scalar_integer(check_integer(c, index, what)) : (Scalar){.kind = SCALAR_NONE};
}

Scalar optional_value(Context *c, int index, const char *what) {
  return given(c, index) ? check_value(c, index, what) : (Scalar){.kind = SCALAR_NONE};
}

// ---- Tables ----

int64_t count_entries(lua_State *L, int index) {
  int64_t count = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) count++;
  return count;
}

bool is_empty_table(lua_State *L, int index) {
  if (!lua_istable(L, index)) return false;
  lua_pushnil(L);
  if (!lua_next(L, index)) return true;
  lua_pop(L, 2);
  return false;
}

// Whether the entry on top of the stack belongs to a list of that length. So does the count that table.pack adds.
static bool is_list_entry(lua_State *L, int64_t length) {
  if (lua_isinteger(L, -2)) return lua_tointeger(L, -2) >= 1 && lua_tointeger(L, -2) <= length;
  return lua_type(L, -2) == LUA_TSTRING && strcmp(lua_tostring(L, -2), "n") == 0 && lua_isinteger(L, -1) &&
         lua_tointeger(L, -1) == length;
}

int64_t check_list(Context *c, int index, const char *what, const char *expected) {
  lua_State *L = c->L;
  if (!lua_istable(L, index)) raise_expected(c, index, what, expected);
  int64_t length = (int64_t)lua_rawlen(L, index);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
    if (!is_list_entry(L, length))
      raise_error(c, "%s must be %s, but has the key '%.60s'", what, expected, luaL_tolstring(L, -2, NULL));
  return length;
}

static void fit_shape(Context *c, Shape *shape, int open_axis, int64_t length) {
  int64_t held = shape_length(shape);
  if (open_axis >= 0 && (held == 0 || length % held != 0))
    raise_error(c, "no one length in place of -1 gives the array's %" PRId64 " elements, beside %" PRId64, length,
                held);
  if (open_axis >= 0) shape->extents[open_axis] = length / held;
  if (open_axis < 0 && held != length)
    raise_error(c, "'shape' holds %" PRId64 " elements, but the array has %" PRId64, held, length);
}

void check_shape(Context *c, int index, int most_axes, const int64_t *length, Shape *shape) {
  lua_State *L = c->L;
  int64_t rank = check_list(c, index, "'shape'", "a list of lengths");
  if (rank > most_axes) raise_error(c, "'shape' has more than %d dimensions", most_axes);
  int open_axis = -1;
  shape->rank = (int)rank;
  for (int axis = 0; axis < shape->rank; axis++, lua_pop(L, 1)) {
    lua_rawgeti(L, index, axis + 1);
    bool is_open = length && lua_type(L, -1) == LUA_TNUMBER && lua_tointeger(L, -1) == -1;
    if (is_open && open_axis >= 0) raise_error(c, "only one length in 'shape' may be -1");
    if (is_open) open_axis = axis;
    shape->extents[axis] = is_open ? 1 : check_count(c, lua_gettop(L), "a length in 'shape'");
    if (shape->extents[axis] > MAX_LENGTH) raise_error(c, "a length in 'shape' is over the limit of 2^48");
  }
  if (shape_length(shape) > MAX_LENGTH) raise_error(c, "'shape' holds more elements than the limit of 2^48");
  if (length) fit_shape(c, shape, open_axis, *length);
}

int read_options(Context *c, int index, const char *const names[]) {
  lua_State *L = c->L;
  bool has_options = given(c, index);
  int first = lua_gettop(L) + 1, count = 0;
  while (names[count]) count++;
  luaL_checkstack(L, count + LUA_MINSTACK, NULL);
  lua_settop(L, first + count - 1);
  c->given_options = 0;
  if (!has_options) return first;

  if (!lua_istable(L, index)) raise_expected(c, index, "the options", "a table");
  for (lua_pushnil(L); lua_next(L, index);) {
    int key = first + count;
    if (lua_type(L, key) != LUA_TSTRING) raise_expected(c, key, "the name of an option", "a string");
    int option = find_name(c, key, "option", names);
    c->given_options |= 1U << option;
    lua_replace(L, first + option);
  }
  return first;
}

Scalar read_axis(Context *c, int index) {
  static const char *const names[] = {"axis", NULL};
  return given(c, index) ? optional_integer(c, read_options(c, index, names), "axis") : (Scalar){0};
}

// ---- Arrays from lists ----

// Makes sure that the table has no entry that the array would lose, and says whether any element is a float.
static bool survey_list(Context *c, int index) {
  lua_State *L = c->L;
  if (luaL_getmetafield(L, index, "__len") != LUA_TNIL) raise_error(c, "a table with a __len metamethod is not a list");
  int64_t length = (int64_t)lua_rawlen(L, index);
  bool has_float = false;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    has_float = has_float || (lua_type(L, -1) == LUA_TNUMBER && !lua_isinteger(L, -1));
    if (is_list_entry(L, length)) continue;
    bool is_column = to_handle(c, -1);
    const char *key = luaL_tolstring(L, -2, NULL);
    if (is_column) raise_error(c, "a whole table is not a list; give one of its columns, such as '%.60s'", key);
    raise_error(c, "the table is not a list: it has %" PRId64 " elements in order, and the key '%.60s'", length, key);
  }
  return has_float;
}

// Pushes an element, which must be of the first one's Lua type.
static void push_list_element(Context *c, int index, int64_t position, int kind) {
  lua_State *L = c->L;
  bool is_plain = kind == LUA_TNUMBER || kind == LUA_TBOOLEAN || kind == LUA_TSTRING;
  if (lua_rawgeti(L, index, position) == kind && is_plain) return;
  int element = lua_gettop(L);
  const char *what = lua_pushfstring(L, "element %I of the list", (lua_Integer)position);
  if (kind == LUA_TTABLE) raise_error(c, "%s is a table; gpu.array makes an array of a list of rows", what);
  if (!is_plain) raise_expected(c, element, what, "a number, a boolean or a string");
  raise_expected(c, element, what, lua_pushfstring(L, "a %s like the first", lua_typename(L, kind)));
}

static bool is_narrow_float(Dtype type) { return dtype_computed(type) == DTYPE_F32; }

static void push_values(Context *c, int index, int64_t length, int kind, Device *device, Dtype type) {
  size_t size = (size_t)dtype_size(type);
  char *elements = push_scratch(c, (size_t)length * size);
  int element = lua_gettop(c->L) + 1;
  for (int64_t i = 0; i < length; i++) {
    Bits bits;
    push_list_element(c, index, i + 1, kind);
    if (scalar_to_bits(check_scalar(c, element, "an element"), type, &bits))
      raise_error(c, "%s (element %" PRId64 " of the list)", status_message(), i + 1);
    if (is_narrow_float(type) && dtype_overflows(type, lua_tonumber(c->L, element)))
      raise_error(c, "%.14g does not fit %s (element %" PRId64 " of the list)", lua_tonumber(c->L, element),
                  dtype_name(type), i + 1);
    memcpy(elements + (size_t)i * size, &bits, size);
    lua_pop(c->L, 1);
  }
  push_upload(c, device, &(HostArray){type, .length = length, .elements = elements});
}

// Not by RUN, which would cost more than a short label, and must have the holder told before it raises.
static Status intern(const Context *c, Labels *labels, String label, int32_t *code) {
  thread_budget = c->state->budget;
  Status status = labels_intern(labels, label, code);
  thread_budget = NULL;
  return status;
}

static void push_text(Context *c, int index, int64_t length, Device *device) {
  int32_t *codes = push_scratch(c, (size_t)length * sizeof *codes);
  Object *holder = push_object(c->L, &dictionary_type);
  Kind kind = {.name = KIND_TEXT};
  for (int64_t i = 0; i < length; i++, lua_pop(c->L, 1)) {
    push_list_element(c, index, i + 1, LUA_TSTRING);
    String label = scalar_text(check_value(c, lua_gettop(c->L), "an element"));
    Status status = intern(c, &kind.labels, label, &codes[i]);
    holder->pointer = kind.labels.dictionary;
    if (status != STATUS_OUT_OF_MEMORY) check_status(c, status);
    if (!status) continue;
    collect_garbage(c);
    status = intern(c, &kind.labels, label, &codes[i]);
    holder->pointer = kind.labels.dictionary;
    check_status(c, status);
  }
  push_upload(c, device, &(HostArray){DTYPE_I32, kind, length, .elements = codes});
  release_object(holder);
}

Handle *convert_list(Context *c, int index, Device *device, Dtype type) {
  lua_State *L = c->L;
  int top = lua_gettop(L);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  int64_t length = (int64_t)lua_rawlen(L, index);
  bool has_float = survey_list(c, index);
  int kind = lua_rawgeti(L, index, 1);

  if (kind == LUA_TSTRING) {
    if (type) raise_error(c, "the string '%.60s' does not fit %s", lua_tostring(L, -1), dtype_name(type));
    push_text(c, index, length, device);
  } else {
    Dtype own_type = kind == LUA_TBOOLEAN ? DTYPE_BOOL : has_float ? DTYPE_F64 : DTYPE_I64;
    push_values(c, index, length, kind, device, type ? type : own_type);
  }
  lua_replace(L, index);
  lua_settop(L, top);
  return lua_touserdata(L, index);
}

// Of the row on top of the stack, which it pops.
static void append_row(Context *c, const Shape *shape, int axis, int flat, int64_t *count) {
  lua_State *L = c->L;
  int row = lua_gettop(L);
  if (!lua_istable(L, row)) raise_expected(c, row, "each row", "a list like the first");
  survey_list(c, row);
  int64_t length = (int64_t)lua_rawlen(L, row);
  if (length != shape->extents[axis])
    raise_error(c, "the rows' lengths differ: %" PRId64 " and %" PRId64, shape->extents[axis], length);
  for (int64_t i = 1; i <= length; i++) {
    if (lua_rawgeti(L, row, i) == LUA_TNIL) raise_error(c, "element %" PRId64 " of a row is nil", i);
    if (axis + 1 < shape->rank)
      append_row(c, shape, axis + 1, flat, count);
    else
      lua_rawseti(L, flat, ++*count);
  }
  lua_pop(L, 1);
}

void flatten_rows(Context *c, int index, Shape *shape) {
  lua_State *L = c->L;
  int top = lua_gettop(L);
  int64_t count = 0;
  luaL_checkstack(L, MAX_AXES + LUA_MINSTACK, NULL);
  shape->rank = 0;
  for (lua_pushvalue(L, index); lua_istable(L, -1); lua_rawgeti(L, -1, 1)) {
    if (shape->rank == MAX_AXES) raise_error(c, "the lists are nested more than %d deep", MAX_AXES);
    shape->extents[shape->rank++] = (int64_t)lua_rawlen(L, -1);
  }
  lua_settop(L, top);
  if (shape->rank == 1) return;
  lua_newtable(L);
  lua_pushvalue(L, index);
  append_row(c, shape, 0, top + 1, &count);
  lua_replace(L, index);
}

// ---- Arguments that are arrays, or lists that stand for them ----

// The first of the call's arrays, to which lists adapt.
static const Handle *first_array(Context *c) {
  for (int index = 1, top = lua_gettop(c->L); index <= top; index++) {
    const Handle *handle = to_handle(c, index);
    if (handle && handle->array) return handle;
  }
  return NULL;
}

static bool is_empty_list(Context *c, int index) { return lua_istable(c->L, index) && lua_rawlen(c->L, index) == 0; }

static bool is_integer_list(Context *c, int index) {
  bool all = true;
  for (lua_Integer i = (lua_Integer)lua_rawlen(c->L, index); all && i > 0; i--) {
    lua_rawgeti(c->L, index, i);
    all = lua_isinteger(c->L, -1);
    lua_pop(c->L, 1);
  }
  return all;
}

static bool is_text_list(Context *c, int index) {
  bool is_text = lua_rawgeti(c->L, index, 1) == LUA_TSTRING;
  lua_pop(c->L, 1);
  return is_text;
}

void pair_dates(Context *c, int list, int other) {
  const Handle *peer = lua_istable(c->L, list) ? to_handle(c, other) : NULL;
  if (!peer || !peer->array || array_kind(peer->array) != KIND_DATE) return;
  Handle *given = convert_list(c, list, peer->device, DTYPE_NONE);
  PUSH_ARRAY(c, array_to_dates(&c->call, given->array, NULL, &c->result));
  lua_replace(c->L, list);
  release_handle(c, given);
}

// By a cast, since a float beyond the range of the type becomes infinite here, as a scalar does.
static void round_list(Context *c, int list, Device *device, Dtype type) {
  Handle *given = convert_list(c, list, device, DTYPE_NONE);
  PUSH_ARRAY(c, array_cast(&c->call, given->array, type, &c->result));
  lua_replace(c->L, list);
  release_handle(c, given);
}

static void adapt_list(Context *c, int index, int other) {
  const Handle *peer = lua_istable(c->L, index) ? to_handle(c, other) : NULL;
  if (!peer || !peer->array) return;
  if (array_dtype(peer->array) == DTYPE_U64 && is_integer_list(c, index))
    convert_list(c, index, peer->device, DTYPE_U64);
  else if (is_text_list(c, index))
    pair_dates(c, index, other);
  else if (is_narrow_float(array_dtype(peer->array)) && survey_list(c, index))
    round_list(c, index, peer->device, array_dtype(peer->array));
}

void pair_values(Context *c, int a, int b) {
  adapt_list(c, a, b);
  adapt_list(c, b, a);
}

Handle *check_array_as(Context *c, int index, const char *what, Dtype type) {
  if (!lua_istable(c->L, index)) return check_handle(c, index, what);
  const Handle *other = first_array(c);
  return convert_list(c, index, other ? other->device : current_device(c), is_text_list(c, index) ? DTYPE_NONE : type);
}

Array *check_array(Context *c, int index, const char *what) {
  return check_array_as(c, index, what, DTYPE_NONE)->array;
}

Array *check_mask(Context *c, int index, const char *what) {
  if (lua_isboolean(c->L, index))
    raise_error(c, "%s must be a bool array, not the Lua boolean %s; x == y tests identity, so use x:eq(y) or x:ne(y)",
                what, lua_toboolean(c->L, index) ? "true" : "false");
  return check_array_as(c, index, what, is_empty_list(c, index) ? DTYPE_BOOL : DTYPE_NONE)->array;
}

Operand check_operand(Context *c, int index, const char *what) {
  switch (lua_type(c->L, index)) {
  case LUA_TNUMBER:
  case LUA_TSTRING:
  case LUA_TBOOLEAN: return (Operand){.scalar = check_value(c, index, what)};
  case LUA_TUSERDATA: return (Operand){.array = check_handle(c, index, what)->array};
  case LUA_TTABLE: {
    // An empty list has no values to give it a type, and must not change the result's.
    const Handle *other = is_empty_list(c, index) ? first_array(c) : NULL;
    return (Operand){.array = check_array_as(c, index, what, other ? array_dtype(other->array) : DTYPE_NONE)->array};
  }
  default: raise_expected(c, index, what, "an array, a number or a boolean");
  }
}
