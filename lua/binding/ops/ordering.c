// Sorting, ranks and the top few.
#include "binding/ops/options.h"
#include "binding/parts.h"
#include "ops/order.h"

// Each list of options starts with these.
enum { DIRECTION, OUT, OWN_OPTION };

static void read_descending(Context *c, int index, OrderOptions *options) {
  lua_State *L = c->L;
  if (!lua_istable(L, index)) {
    bool descending = optional_flag(c, index, "descending");
    for (int k = 0; k < options->count; k++) options->descending[k] = descending;
    return;
  }
  int entries = (int)count_entries(L, index);
  if (entries != options->count)
    raise_error(c, "descending must have an entry for each key, which makes %d, not %d", options->count, entries);
  for (int k = 0; k < options->count; k++) {
    if (lua_rawgeti(L, index, k + 1) != LUA_TBOOLEAN)
      raise_expected(c, lua_gettop(L), "each entry of descending", "a boolean");
    options->descending[k] = lua_toboolean(L, -1);
    lua_pop(L, 1);
  }
}

// sort, argsort or rank.
enum { SORT, ARGSORT, RANK };

static int order(lua_State *L) {
  static const char *const plain[] = {"descending", "out", SEGMENT_OPTIONS, NULL};
  static const char *const ranking[] = {"descending", "out", "ties", SEGMENT_OPTIONS, NULL};
  static Status (*const calls[])(Call *, const OrderOptions *, Array **) = {array_sort, array_argsort, array_rank};
  int which = function_variant(L);
  Context c = enter(L, 2);
  if (which == SORT && is_on_table(L)) return call_on_table(L);
  OrderOptions options = {.count = 1};
  int at = read_options(&c, 2, which == RANK ? ranking : plain);
  if (which == SORT)
    options.keys[0] = check_array(&c, 1, "the input");
  else
    options.count = read_columns(&c, push_columns(&c, 1, "the input"), options.keys);
  read_descending(&c, at + DIRECTION, &options);
  if (which == RANK && given(&c, at + OWN_OPTION))
    options.ties =
        check_choice(&c, at + OWN_OPTION, "rule for ties", (const char *const[]){"first", "min", "dense", NULL});
  read_segments(&c, at + OWN_OPTION + (which == RANK), &options.segments);
  Entries out = push_entries(&c, at + OUT, "out", false);
  read_targets(&c, out, options.out);
  Array *result = NULL;
  PUSH_RESULTS(&c, out, 1, &result, calls[which](&c.call, &options, &result));
  return 1;
}

static int top(lua_State *L) {
  static const char *const names[] = {"smallest", "out", SEGMENT_OPTIONS, NULL};
  Context c = enter(L, 3);
  int at = read_options(&c, 3, names);
  OrderOptions options = {1, .keys = {check_array(&c, 1, "the input")}};
  int64_t k = check_count(&c, 2, "the count");
  options.descending[0] = !optional_flag(&c, at + DIRECTION, "smallest");
  read_segments(&c, at + OWN_OPTION, &options.segments);
  Entries out = push_entries(&c, at + OUT, "out", true);
  expect_entries(&c, out, 2);
  read_targets(&c, out, options.out);
  Array *results[2] = {0};
  PUSH_RESULTS(&c, out, 2, results, array_top(&c.call, &options, k, results));
  return 2;
}

void open_ordering(lua_State *L) {
  static const Function methods[] = {
      {"sort", order, SORT}, {"argsort", order, ARGSORT}, {"rank", order, RANK}, {"top", top, 0}, {0}};
  add_methods(L, methods);
}
