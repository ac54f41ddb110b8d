// Gather and scatter.
#include <inttypes.h>

#include "binding/ops/options.h"
#include "binding/parts.h"

// The first options of both.
#define INDEXING_OPTIONS "base", "bounds", "where", "fill", "axis"
enum { BASE, BOUNDS, WHERE, FILL, AXIS, OWN_OPTIONS };

// All but the fill. The map is the second argument.
static Indexing read_indexing(Context *c, int at) {
  static const char *const bounds[] = {
      [BOUNDS_ERROR] = "error", [BOUNDS_CLAMP] = "clamp", [BOUNDS_WRAP] = "wrap", [BOUNDS_SKIP] = "skip", NULL};
  int64_t base = given(c, at + BASE) ? check_integer(c, at + BASE, "base") : 1;
  if (base != 0 && base != 1) raise_error(c, "base must be 0 or 1, not %" PRId64, base);
  Indexing indexing = {.from_zero = base == 0};
  if (given(c, at + BOUNDS)) indexing.bounds = check_choice(c, at + BOUNDS, "bounds mode", bounds);
  indexing.axis = optional_integer(c, at + AXIS, "axis");
  indexing.map = check_array(c, 2, "the map");
  indexing.where = optional_mask(c, at + WHERE, "where");
  return indexing;
}

static int gather(lua_State *L) {
  enum { OUT = OWN_OPTIONS };
  static const char *const names[] = {INDEXING_OPTIONS, "out", NULL};
  Context c = enter(L, 3);
  if (is_on_table(L)) return call_on_table(L);
  int at = read_options(&c, 3, names);
  Array *x = check_array(&c, 1, "the input");
  Indexing indexing = read_indexing(&c, at);
  Array *out = optional_target(&c, at + OUT, "out");
  indexing.fill = optional_value(&c, at + FILL, "fill");
  PUSH_RESULT(&c, at + OUT, array_gather(&c.call, x, &indexing, out, &c.result));
  return 1;
}

static int scatter(lua_State *L) {
  enum { OP = OWN_OPTIONS, ANY_ORDER, DTYPE, ASSOCIATIVE };
  static const char *const names[] = {INDEXING_OPTIONS, "op", "any_order", "dtype", "associative", NULL};
  Context c = enter(L, 4);
  int at = read_options(&c, 4, names);
  ScatterOptions options = {.op = optional_operator(&c, at + OP, false)};
  options.any_order = optional_flag(&c, at + ANY_ORDER, "any_order");
  options.dtype = optional_dtype(&c, at + DTYPE);
  if (lua_type(L, 3) == LUA_TNUMBER)
    options.length = check_count(&c, 3, "the target's length");
  else if (to_handle(&c, 3))
    options.target = check_handle(&c, 3, "the target")->array;
  else
    raise_expected(&c, 3, "the target", "an array or a length");
  if (options.target && lua_istable(L, 1) && array_kind(options.target) == KIND_DATE) pair_values(&c, 1, 3);
  Operand values = check_operand(&c, 1, "the source");
  Indexing indexing = read_indexing(&c, at);
  indexing.fill = optional_value(&c, at + FILL, "fill");
  Dtype types[MAX_RESULTS] = {options.target && !options.dtype ? array_dtype(options.target) : options.dtype};
  options.closure = push_closure(&c, at + OP, &(Signature){"scan", 1, 1, types});
  options.closure.associative = optional_flag(&c, at + ASSOCIATIVE, "associative");
  PUSH_RESULT(&c, 3, array_scatter(&c.call, values, &indexing, &options, &c.result));
  return 1;
}

void open_indexing(lua_State *L) {
  static const Function methods[] = {{"gather", gather, 0}, {"scatter", scatter, 0}, {0}};
  add_methods(L, methods);
}
