// New arrays, on the current device.
#include <inttypes.h>

#include "binding/parts.h"
#include "binding/runtime/arguments.h"

static int array(lua_State *L) {
  Context c = enter(L, 2);
  const Handle *labels = to_handle(&c, 1);
  if (labels && labels->array && array_is_labels(labels->array) && !given(&c, 2)) {
    PUSH_ARRAY(&c, array_to_device(&c.call, labels->array, current_device(&c), &c.result));
    return 1;
  }
  if (!lua_istable(L, 1)) raise_expected(&c, 1, "the values", "a list");
  Dtype type = optional_dtype(&c, 2);
  Shape shape;
  flatten_rows(&c, 1, &shape);
  Handle *flat = convert_list(&c, 1, current_device(&c), type);
  lua_settop(L, 1);
  if (shape.rank == 1) return 1;
  PUSH_ARRAY(&c, array_reshape(flat->array, &shape, &c.result));
  release_handle(&c, flat);
  return 1;
}

static void read_extent(Context *c, Shape *shape) {
  shape->rank = 1;
  if (lua_istable(c->L, 1))
    check_shape(c, 1, MAX_AXES, NULL, shape);
  else
    shape->extents[0] = check_count(c, 1, "the length");
  if (shape_length(shape) > MAX_LENGTH) raise_error(c, "length %" PRId64 " is outside 0..2^48", shape->extents[0]);
}

// zeros(length [, dtype]), or full(length, value [, dtype]).
static int full(lua_State *L) {
  bool has_value = function_variant(L);
  Context c = enter(L, 2 + has_value);
  Shape shape;
  read_extent(&c, &shape);
  Scalar value = has_value ? check_value(&c, 2, "the value") : scalar_float(0);
  Dtype type = optional_dtype(&c, 2 + has_value);
  current_device(&c);
  PUSH_ARRAY(&c, array_full(&c.call, &shape, value, type, &c.result));
  return 1;
}

static int range(lua_State *L) {
  Context c = enter(L, 4);
  if (lua_type(L, 3) == LUA_TSTRING && !given(&c, 4)) lua_rotate(L, 3, 1);
  Scalar first = check_number(&c, 1, "the first value"), last = check_number(&c, 2, "the last value");
  Scalar step = given(&c, 3) ? check_number(&c, 3, "the step") : scalar_integer(1);
  Dtype type = optional_dtype(&c, 4);
  current_device(&c);
  PUSH_ARRAY(&c, array_range(&c.call, first, last, step, type, &c.result));
  return 1;
}

static int random_array(lua_State *L) {
  enum { SEED, MIN, MAX, NORMAL, DTYPE };
  static const char *const names[] = {"seed", "min", "max", "normal", "dtype", NULL};
  Context c = enter(L, 2);
  Shape shape;
  read_extent(&c, &shape);
  int at = read_options(&c, 2, names);
  RandomOptions options = {.normal = optional_flag(&c, at + NORMAL, "normal"), .dtype = optional_dtype(&c, at + DTYPE)};
  if (given(&c, at + MIN)) options.min = check_number(&c, at + MIN, "min");
  if (given(&c, at + MAX)) options.max = check_number(&c, at + MAX, "max");
  bool has_seed = given(&c, at + SEED);
  options.seed = has_seed ? (uint64_t)check_integer(&c, at + SEED, "seed") : c.state->seed;
  options.draw = has_seed ? 0 : c.state->draws + 1;
  current_device(&c);
  PUSH_ARRAY(&c, array_random(&c.call, &shape, &options, &c.result));
  if (!has_seed) c.state->draws++;
  return 1;
}

static int seed(lua_State *L) {
  Context c = enter(L, 1);
  c.state->seed = (uint64_t)check_integer(&c, 1, "the seed");
  c.state->draws = 0;
  return 0;
}

static int frombytes(lua_State *L) {
  Context c = enter(L, 2);
  if (lua_type(L, 1) != LUA_TSTRING) raise_expected(&c, 1, "the bytes", "a string");
  Dtype type = check_dtype(&c, 2);
  size_t length, size = (size_t)dtype_size(type);
  const char *bytes = lua_tolstring(L, 1, &length);
  if (length % size != 0)
    raise_error(&c, "%zu bytes are not a multiple of %zu, the size of %s", length, size, dtype_name(type));
  push_upload(&c, current_device(&c), &(HostArray){type, .length = (int64_t)(length / size), .elements = bytes});
  return 1;
}

void open_constructors(lua_State *L) {
  static const Function functions[] = {
      {"array", array, 0},         {"zeros", full, false}, {"full", full, true},        {"range", range, 0},
      {"random", random_array, 0}, {"seed", seed, 0},      {"frombytes", frombytes, 0}, {0}};
  add_functions(L, functions);
}
