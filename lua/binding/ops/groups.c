// Segments as options, gpu.segments, gpu.groups and unique.
#include "binding/ops/options.h"
#include "binding/parts.h"
#include "ops/grouping.h"

static void retain(void *groups) { groups_retain(groups); }
static void release(void *groups) { groups_release(groups); }

static const ObjectType groups_type = {"groups", retain, release};

void read_segments(Context *c, int first, Segments *segments) {
  static const char *const names[] = {NULL, SEGMENT_OPTIONS};
  for (int kind = SEGMENTS_RUNS; kind <= SEGMENTS_BY; kind++) {
    if (!given(c, first + kind - SEGMENTS_RUNS)) continue;
    if (segments->kind) raise_error(c, "give at most one of '%s' and '%s'", names[segments->kind], names[kind]);
    segments->kind = kind;
  }
  if (!segments->kind) return;
  int index = first + (int)segments->kind - SEGMENTS_RUNS;
  const char *name = names[segments->kind];
  if (segments->kind == SEGMENTS_EVERY)
    segments->every = check_integer(c, index, name);
  else if (segments->kind == SEGMENTS_AXIS)
    segments->axis = check_integer(c, index, name);
  else if (segments->kind == SEGMENTS_HEADS || segments->kind == SEGMENTS_OFFSETS)
    segments->arrays[segments->count++] = (segments->kind == SEGMENTS_HEADS ? check_mask : check_array)(c, index, name);
  else if (segments->kind == SEGMENTS_BY && to_object(c->L, index))
    segments->groups = check_object(c, index, &groups_type, name);
  else
    segments->count = read_columns(c, push_columns(c, index, name), segments->arrays);
}

static int find_segments(lua_State *L) {
  static const char *const names[] = {SEGMENT_OPTIONS, NULL};
  Context c = enter(L, 2);
  Segments segments = {0};
  Array *results[2] = {0};
  int at = read_options(&c, 1, names);
  Shape shape = {.rank = 1};
  if (lua_istable(L, 2))
    check_shape(&c, 2, MAX_AXES, NULL, &shape);
  else if (given(&c, 2))
    shape.extents[0] = check_count(&c, 2, "the length");
  read_segments(&c, at, &segments);
  if (!segments.kind) raise_error(&c, "it needs one of the options runs, heads, every, axis, offsets and by");
  if (segments.kind == SEGMENTS_EVERY || segments.kind == SEGMENTS_AXIS) current_device(&c);
  PUSH_RESULTS(&c, (Entries){0}, 2, results, array_segments(&c.call, &segments, given(&c, 2) ? &shape : NULL, results));
  return 2;
}

static int new_groups(lua_State *L) {
  Context c = enter(L, 1);
  Segments by = {.kind = SEGMENTS_BY};
  by.count = read_columns(&c, push_columns(&c, 1, "a key"), by.arrays);
  Object *object = push_object(L, &groups_type);
  RUN(&c, groups_create(&c.call, &by, (Groups **)&object->pointer));
  return 1;
}

static int unique(lua_State *L) {
  Context c = enter(L, 1);
  Array *x = check_array(&c, 1, "the input");
  PUSH_ARRAY(&c, array_unique(&c.call, x, &c.result));
  return 1;
}

static int read_field(lua_State *L) {
  Context c = enter(L, 2);
  Groups *groups = check_object(&c, 1, &groups_type, "the receiver");
  int field = check_choice(&c, 2, "field", (const char *const[]){"counts", "ids", "keys", NULL});
  if (field < 2) {
    PUSH_ARRAY(&c, groups_array(&c.call, groups, field ? GROUPS_IDS : GROUPS_COUNTS, &c.result));
    return 1;
  }
  lua_newtable(L);
  for (int k = 0; k < groups_key_count(groups); k++) {
    PUSH_ARRAY(&c, groups_array(&c.call, groups, k, &c.result));
    lua_rawseti(L, -2, k + 1);
  }
  return 1;
}

static int count_groups(lua_State *L) {
  Context c = enter(L, 2);
  lua_pushinteger(L, groups_count(check_object(&c, 1, &groups_type, "the receiver")));
  return 1;
}

static int describe(lua_State *L) {
  Context c = enter(L, 1);
  lua_pushfstring(L, "groups[%I]", (lua_Integer)groups_count(check_object(&c, 1, &groups_type, "the receiver")));
  return 1;
}

void open_groups(lua_State *L) {
  static const Function events[] = {
      {"groups.__index", read_field, 0}, {"groups.__len", count_groups, 0}, {"groups.__tostring", describe, 0}, {0}};
  define_type(L, &groups_type, NULL, events);
  add_methods(L, (const Function[]){{"unique", unique, 0}, {0}});
  add_functions(L, (const Function[]){{"segments", find_segments, 0}, {"groups", new_groups, 0}, {0}});
}
