// Selecting, repeating, searching and joining.
#include "binding/ops/options.h"
#include "binding/parts.h"
#include "ops/join.h"

// For that many results. The target of the count follows theirs.
static void read_room(Context *c, Entries out, int out_count, int count, Array *targets[MAX_RESULTS]) {
  if (!out.count || !given(c, out_count)) raise_error(c, "out and out_count must be given together");
  if (count == MAX_RESULTS) raise_error(c, "with out, the input may have at most %d columns", MAX_RESULTS - 1);
  expect_entries(c, out, count);
  read_targets(c, out, targets);
  for (int k = 0; k < count; k++)
    if (!targets[k]) raise_error(c, "out has no entry for column %d", k + 1);
  targets[count] = optional_target(c, out_count, "out_count");
}

// select(x, mask [, options]), or find(mask [, options]).
static int select_elements(lua_State *L) {
  _Static_assert((int)MAX_KEYS <= (int)MAX_RESULTS, "each column has a result");
  bool has_input = function_variant(L);
  enum { OUT, OUT_COUNT, AXIS };
  Context c = enter(L, 2 + has_input);
  if (has_input && is_on_table(L)) return call_on_table(L);
  int at = read_options(&c, 2 + has_input, (const char *[]){"out", "out_count", has_input ? "axis" : NULL, NULL});
  Scalar axis = has_input ? optional_integer(&c, at + AXIS, "axis") : (Scalar){0};
  Entries columns = has_input ? push_columns(&c, 1, "the input") : (Entries){0};
  Array *arrays[MAX_KEYS], *targets[MAX_RESULTS] = {0}, *results[MAX_RESULTS] = {0};
  read_columns(&c, columns, arrays);
  Array *mask = check_mask(&c, 1 + has_input, "the mask");
  int count = has_input ? columns.count : 1;
  Entries out = push_entries(&c, at + OUT, "out", true);
  bool writes = out.count || given(&c, at + OUT_COUNT);
  if (writes && axis.kind) raise_error(&c, "out cannot be used with axis");
  if (writes) read_room(&c, out, at + OUT_COUNT, count, targets);
  PUSH_RESULTS(&c, out, count, results,
               axis.kind ? array_select_along(&c.call, arrays, count, mask, axis.integer, results)
                         : array_select(&c.call, arrays, columns.count, mask, writes ? targets : NULL, results));
  return count;
}

static int runs(lua_State *L) {
  Context c = enter(L, 1);
  Array *x = check_array(&c, 1, "the input"), *results[2] = {0};
  PUSH_RESULTS(&c, (Entries){0}, 2, results, array_runs(&c.call, x, results));
  return 2;
}

static int expand(lua_State *L) {
  Context c = enter(L, 2);
  Array *x = check_array(&c, 1, "the input");
  Operand counts = {0};
  if (lua_type(L, 2) == LUA_TNUMBER)
    counts.scalar = scalar_integer(check_count(&c, 2, "the count"));
  else
    counts.array = check_array(&c, 2, "the counts");
  PUSH_ARRAY(&c, array_expand(&c.call, x, counts, &c.result));
  return 1;
}

static int offsets(lua_State *L) {
  Context c = enter(L, 1);
  Array *counts = check_array(&c, 1, "the counts");
  PUSH_ARRAY(&c, array_offsets(&c.call, counts, &c.result));
  return 1;
}

static int search(lua_State *L) {
  static const char *const sides[] = {"left", "right", NULL};
  Context c = enter(L, 3);
  int side = read_options(&c, 3, (const char *const[]){"side", "axis", NULL});
  Segments lines = {0};
  if (given(&c, side + 1)) lines = (Segments){SEGMENTS_AXIS, .axis = check_integer(&c, side + 1, "axis")};
  bool right = given(&c, side) && check_choice(&c, side, "side", sides) == 1;
  pair_values(&c, 1, 2);
  Array *sorted = check_array(&c, 1, "the sorted array");
  Operand values = check_operand(&c, 2, "the values");
  int64_t position = 0;
  bool gives_array = values.array || lines.kind;
  if (gives_array) push_receiver(&c, 0);
  RUN(&c, array_search(&c.call, sorted, values, right, &lines, &c.result, &position));
  if (!gives_array) lua_pushinteger(L, position);
  return 1;
}

// The first two arguments.
static KeyColumns read_key_columns(Context *c, const char *left_name, const char *right_name) {
  Entries left = push_columns(c, 1, left_name), right = push_columns(c, 2, right_name);
  if (left.count != right.count)
    raise_error(c, "the two sides must have as many key columns, not %d and %d", left.count, right.count);
  for (int k = 0; k < left.count; k++) pair_values(c, left.first + k, right.first + k);
  KeyColumns columns = {.count = left.count};
  read_columns(c, left, columns.left);
  read_columns(c, right, columns.right);
  return columns;
}

static int lookup(lua_State *L) {
  static const char *const rules[] = {"exact", "before", "after", NULL};
  Context c = enter(L, 3);
  int match = read_options(&c, 3, (const char *const[]){"match", "within", NULL});
  MatchRule rule = given(&c, match) ? (MatchRule)check_choice(&c, match, "match", rules) : MATCH_EXACT;
  Scalar within = given(&c, match + 1) ? check_number(&c, match + 1, "within") : (Scalar){0};
  KeyColumns columns = read_key_columns(&c, "the input", "the list of keys");
  PUSH_ARRAY(&c, array_lookup(&c.call, &columns, rule, within, &c.result));
  return 1;
}

static int join(lua_State *L) {
  static const char *const kinds[] = {"inner", "left", NULL};
  Context c = enter(L, 3);
  int how = read_options(&c, 3, (const char *const[]){"how", NULL});
  bool keeps_left = given(&c, how) && check_choice(&c, how, "kind of join", kinds) == 1;
  KeyColumns columns = read_key_columns(&c, "the left side", "the right side");
  Array *results[2] = {0};
  PUSH_RESULTS(&c, (Entries){0}, 2, results, array_join(&c.call, &columns, keeps_left, results));
  return 2;
}

void open_joins(lua_State *L) {
  static const Function methods[] = {{"select", select_elements, true},
                                     {"find", select_elements, false},
                                     {"runs", runs, 0},
                                     {"expand", expand, 0},
                                     {"offsets", offsets, 0},
                                     {"search", search, 0},
                                     {"lookup", lookup, 0},
                                     {"join", join, 0},
                                     {0}};
  add_methods(L, methods);
}
