// An array itself: its fields, elements and views, storing and moving its values, and giving them up.
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "binding/parts.h"
#include "binding/runtime/arguments.h"
#include "io/date.h"

// ---- Fields and elements ----

static int push_shape(lua_State *L, const Array *array) {
  Shape shape;
  array_shape(array, &shape);
  if (shape.rank == 1) return 0;
  lua_createtable(L, shape.rank, 0);
  for (int axis = 0; axis < shape.rank; axis++) {
    lua_pushinteger(L, shape.extents[axis]);
    lua_rawseti(L, -2, axis + 1);
  }
  return 1;
}

static int read_field(Context *c) {
  enum { DTYPE, KIND, DEVICE, SHAPE, LABELS, FIELDS };
  static const char *const names[FIELDS] = {"dtype", "kind", "device", "shape", "labels"};
  int field = 0;
  while (field < FIELDS && strcmp(lua_tostring(c->L, 2), names[field]) != 0) field++;
  if (field == FIELDS) {
    push_state_value(c->L, STATE_MODULE);
    refuse_unknown_call(c, "method", lua_gettop(c->L));
    return 0;
  }
  Array *x = check_handle(c, 1, "the array")->array;
  if (field == SHAPE) return push_shape(c->L, x);
  if (field == LABELS && array_kind(x) != KIND_TEXT) return 0;
  if (field == LABELS)
    PUSH_ARRAY(c, array_labels(&c->call, x, &c->result));
  else
    lua_pushstring(c->L, field == DTYPE  ? dtype_name(array_dtype(x))
                         : field == KIND ? kind_name(array_kind(x))
                                         : array_device(x)->name);
  return 1;
}

static int read_index(lua_State *L) {
  int key_type = lua_type(L, 2);
  // Every call of a method starts here, and makes its own checks.
  if (key_type == LUA_TSTRING) {
    push_state_value(L, STATE_METHODS);
    lua_pushvalue(L, 2);
    if (lua_rawget(L, -2) != LUA_TNIL) return 1;
    lua_pop(L, 2);
  }
  Context c = enter(L, 2);
  if (key_type == LUA_TSTRING) return read_field(&c);
  const Handle *x = check_handle(&c, 1, "the array");
  if (key_type == LUA_TTABLE || key_type == LUA_TUSERDATA)
    raise_error(&c, "x[i] takes one position; use x:gather(map) for many");

  int64_t position = lua_tointeger(L, 2);
  if (position < 1 || position > x->length) return 0;
  Element element;
  RUN(&c, array_get(&c.call, x->array, position - 1, &element));
  push_elements(&c, &element, 1);
  return 1;
}

static int write_index(lua_State *L) {
  Context c = enter(L, 3);
  const Handle *x = check_handle(&c, 1, "the array");
  int64_t position = check_integer(&c, 2, "the position");
  if (position < 1 || position > x->length)
    raise_error(&c, "position %" PRId64 " is outside 1..%" PRId64, position, x->length);
  Scalar value = check_value(&c, 3, "the value");
  RUN(&c, array_set(&c.call, x->array, position - 1, value));
  return 0;
}

static int length_of(lua_State *L) {
  Context c = enter(L, 2);
  lua_pushinteger(L, check_handle(&c, 1, "the array")->length);
  return 1;
}

static int next_element(lua_State *L) {
  lua_Integer position = luaL_checkinteger(L, 2) + 1;
  lua_pushinteger(L, position);
  return lua_geti(L, 1, position) == LUA_TNIL ? 1 : 2;
}

// As ipairs, so that labels can be read like a list in either way.
static int each_element(lua_State *L) {
  enter(L, 1);
  lua_pushcfunction(L, next_element);
  lua_pushvalue(L, 1);
  lua_pushinteger(L, 0);
  return 3;
}

// ---- Views ----

// The options may follow any of the positions.
static int slice(lua_State *L) {
  Context c = enter(L, 5);
  if (is_on_table(L)) return call_on_table(L);
  for (int index = 3; index < 5; index++)
    if (lua_istable(L, index) && !given(&c, index + 1) && !given(&c, 5)) lua_rotate(L, index, 5 - index);
  Array *x = check_array(&c, 1, "the input");
  Slice part = {.step = given(&c, 4) ? check_integer(&c, 4, "the step") : 1, .axis = read_axis(&c, 5)};
  part.from = check_integer(&c, 2, "the first position");
  part.to = given(&c, 3) ? check_integer(&c, 3, "the last position") : part.step > 0 ? -1 : 1;
  PUSH_ARRAY(&c, array_slice(x, &part, &c.result));
  return 1;
}

static int reverse(lua_State *L) {
  Context c = enter(L, 2);
  Array *x = check_array(&c, 1, "the input");
  Slice all = {-1, 1, -1, read_axis(&c, 2)};
  PUSH_ARRAY(&c, array_slice(x, &all, &c.result));
  return 1;
}

static int transpose(lua_State *L) {
  Context c = enter(L, 2);
  Array *x = check_array(&c, 1, "the input");
  int64_t order[MAX_RANK];
  bool has_order = given(&c, 2);
  int64_t count = has_order ? check_list(&c, 2, "the order", "a list of axes") : 0;
  if (count > MAX_RANK) raise_error(&c, "the order has more than %d axes", MAX_RANK);
  for (int k = 0; k < count; k++, lua_pop(L, 1)) {
    lua_rawgeti(L, 2, k + 1);
    order[k] = check_integer(&c, lua_gettop(L), "an axis of the order");
  }
  PUSH_ARRAY(&c, array_transpose(x, has_order ? order : NULL, (int)count, &c.result));
  return 1;
}

static int reshape(lua_State *L) {
  Context c = enter(L, 2);
  const Handle *x = check_array_as(&c, 1, "the input", DTYPE_NONE);
  Shape shape;
  check_shape(&c, 2, MAX_AXES, &x->length, &shape);
  PUSH_ARRAY(&c, array_reshape(x->array, &shape, &c.result));
  return 1;
}

// ---- All the values ----

static int eval(lua_State *L) {
  Context c = enter(L, 1);
  Array *x = check_array(&c, 1, "the input");
  RUN(&c, array_eval(&c.call, x));
  return 1;
}

static int assign(lua_State *L) {
  Context c = enter(L, 2);
  Array *x = check_handle(&c, 1, "the target")->array;
  if (array_kind(x) == KIND_DATE) pair_values(&c, 1, 2);
  Operand source = check_operand(&c, 2, "the source");
  RUN(&c, array_assign(&c.call, x, source));
  // The source's slot is one of the caller's spare registers, where it would keep a dead recipe from the collector.
  lua_copy(L, 1, 2);
  lua_settop(L, 1);
  return 1;
}

// to(x, device), or copy(x).
static int copy(lua_State *L) {
  bool moves = function_variant(L);
  Context c = enter(L, 1 + moves);
  Array *x = check_array(&c, 1, "the input");
  Device *device = array_device(x);
  if (moves) check_status(&c, device_find(check_string(&c, 2, "the device"), &device));
  PUSH_ARRAY(&c, array_to_device(&c.call, x, device, &c.result));
  return 1;
}

static int totable(lua_State *L) {
  Context c = enter(L, 1);
  const Handle *x = check_array_as(&c, 1, "the input", DTYPE_NONE);
  if (x->length > INT_MAX) raise_error(&c, "%" PRId64 " elements are too many for a Lua list", x->length);
  HostArray host = push_download(&c, x);
  lua_createtable(L, (int)host.length, 0);
  for (int64_t i = 0; i < host.length; i++) {
    Bits bits = 0;
    memcpy(&bits, (const char *)host.elements + i * x->element_size, (size_t)x->element_size);
    push_scalar(L, value_of(host.type, host.kind, bits));
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static int tobytes(lua_State *L) {
  Context c = enter(L, 1);
  const Handle *x = check_array_as(&c, 1, "the input", DTYPE_NONE);
  if (array_kind(x->array) == KIND_TEXT) raise_error(&c, "the input is text; :cast(\"i32\") gives its codes");
  HostArray host = push_download(&c, x);
  dates_to_seconds(host.kind, lua_touserdata(L, -1), host.length);
  lua_pushlstring(L, host.elements, lua_rawlen(L, -1));
  return 1;
}

// The variant tells __gc and __close from the method.
static int free_array(lua_State *L) {
  Context c = function_variant(L) ? enter_finalizer(L) : enter(L, 1);
  Handle *x = to_handle(&c, 1);
  if (!x) raise_expected(&c, 1, "the argument", "an array");
  release_handle(&c, x);
  return 0;
}

void open_arrays(lua_State *L) {
  static const Function methods[] = {{"slice", slice, 0},         {"reverse", reverse, 0}, {"reshape", reshape, 0},
                                     {"transpose", transpose, 0}, {"eval", eval, 0},       {"assign", assign, 0},
                                     {"copy", copy, false},       {"to", copy, true},      {"totable", totable, 0},
                                     {"tobytes", tobytes, 0},     {"free", free_array, 0}, {0}};
  add_methods(L, methods);
  add_metamethod(L, "__index", &(Function){"index", read_index, 0});
  add_metamethod(L, "__newindex", &(Function){"index", write_index, 0});
  add_metamethod(L, "__len", &(Function){"length", length_of, 0});
  add_metamethod(L, "__pairs", &(Function){"pairs", each_element, 0});
  add_metamethod(L, "__gc", &(Function){"free", free_array, 1});
  add_metamethod(L, "__close", &(Function){"free", free_array, 1});
}
