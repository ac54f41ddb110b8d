// Choosing and describing devices, choosing how they run passes, and counting their work and their memory.
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/measures.h"
#include "binding/parts.h"
#include "binding/runtime/arguments.h"
#include "memory/pool.h"

static int device(lua_State *L) {
  Context c = enter(L, 1);
  if (given(&c, 1)) {
    Device *chosen;
    check_status(&c, device_find(check_string(&c, 1, "the device"), &chosen));
    c.state->device = chosen;
  }
  lua_pushstring(L, current_device(&c)->name);
  return 1;
}

// choose_gpu(rank in its node). Any other device than the first GPU was the script's choice, and stays.
static int choose_gpu(lua_State *L) {
  Context c = enter(L, 1);
  bool is_chosen = c.state->device && strcmp(c.state->device->name, "cuda:0") != 0;
  if (!is_chosen && !c.state->confined && device_choose_by_rank((int)check_count(&c, 1, "the rank")))
    c.state->device = NULL;
  return 0;
}

static int devices(lua_State *L) {
  enter(L, 0);
  Device *list[MAX_DEVICES];
  int count = device_list(list);
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    lua_newtable(L);
    set_string_field(L, "name", list[i]->name);
    set_string_field(L, "model", list[i]->model);
    set_count_field(L, "memory_bytes", list[i]->memory_bytes);
    set_count_field(L, "processors", (uint64_t)list[i]->processors);
    if (list[i]->kind == DEVICE_CUDA) set_count_field(L, "capability", (uint64_t)list[i]->capability);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static const char *const tier_names[] = {
    [TIER_AUTO] = "auto", [TIER_COMPILED] = "compiled", [TIER_INTERPRETED] = "interpreted", NULL};

static Tier default_tier(lua_State *L) {
  const char *name = getenv("GPULUA_TIER");
  if (!name || !name[0]) return TIER_AUTO;
  for (Tier tier = 0; tier_names[tier]; tier++)
    if (strcmp(name, tier_names[tier]) == 0) return tier;
  return (Tier)luaL_error(L, "GPULUA_TIER must be auto, compiled or interpreted, not '%s'", name);
}

static int tier(lua_State *L) {
  Context c = enter(L, 1);
  if (given(&c, 1)) c.state->tier = (Tier)check_choice(&c, 1, "tier", tier_names);
  lua_pushstring(L, tier_names[c.state->tier]);
  return 1;
}

static int await_compiles(lua_State *L) {
  Context c = enter(L, 0);
  check_not_cancelled(&c);
  check_status(&c, await_kernels(c.call.cancelled));
  return 0;
}

static int stats(lua_State *L) {
  enter(L, 0);
  lua_createtable(L, 0, COUNTER_COUNT);
  set_count_field(L, "passes", counter_read(COUNTER_PASSES));
  set_count_field(L, "interpreted", counter_read(COUNTER_INTERPRETED));
  set_count_field(L, "launches", counter_read(COUNTER_LAUNCHES));
  set_count_field(L, "compiles", counter_read(COUNTER_COMPILES));
  set_count_field(L, "cache_hits", counter_read(COUNTER_CACHE_HITS));
  return 1;
}

// ---- gpu.pool: the allocator of the current device ----

static int pool_statistics(lua_State *L) {
  Context c = enter(L, 0);
  PoolStats now = pool_stats(pool_of(current_device(&c)));
  lua_newtable(L);
  set_count_field(L, "live_bytes", now.live_bytes);
  set_count_field(L, "live_blocks", now.live_blocks);
  set_count_field(L, "cached_bytes", now.cached_bytes);
  set_count_field(L, "cached_blocks", now.cached_blocks);
  set_count_field(L, "peak_bytes", now.peak_bytes);
  set_count_field(L, "hits", now.hits);
  set_count_field(L, "misses", now.misses);
  return 1;
}

static void update_bin_setting(Context *c, int index, const char *what, unsigned *setting) {
  if (!given(c, index)) return;
  int64_t value = check_count(c, index, what);
  if (value > UINT_MAX) raise_expected(c, index, what, "below 2^32");
  *setting = (unsigned)value;
}

// math.huge lifts the bound.
static void update_bound(Context *c, int index, const char *what, size_t *setting) {
  if (!given(c, index)) return;
  Scalar value = check_number(c, index, what);
  *setting = value.kind == SCALAR_FLOAT && value.real == INFINITY ? SIZE_MAX : (size_t)check_count(c, index, what);
}

static int configure(lua_State *L) {
  enum { BIN_GROWTH, MIN_BIN, MAX_BIN, MAX_CACHED_BYTES, LIMIT_BYTES, LOG };
  static const char *const names[] = {"bin_growth",  "min_bin", "max_bin", "max_cached_bytes",
                                      "limit_bytes", "log",     NULL};
  Context c = enter(L, 1);
  if (!given(&c, 1)) raise_expected(&c, 1, "the options", "a table");
  int at = read_options(&c, 1, names);
  Pool *pool = pool_of(current_device(&c));
  PoolSettings settings = pool_settings(pool);
  update_bin_setting(&c, at + BIN_GROWTH, names[BIN_GROWTH], &settings.bin_growth);
  update_bin_setting(&c, at + MIN_BIN, names[MIN_BIN], &settings.min_bin);
  update_bin_setting(&c, at + MAX_BIN, names[MAX_BIN], &settings.max_bin);
  update_bound(&c, at + MAX_CACHED_BYTES, names[MAX_CACHED_BYTES], &settings.max_cached_bytes);
  update_bound(&c, at + LIMIT_BYTES, names[LIMIT_BYTES], &settings.limit_bytes);
  if (given(&c, at + LOG)) settings.log = optional_flag(&c, at + LOG, names[LOG]);
  check_status(&c, pool_configure(pool, &settings));
  return 0;
}

static int trim(lua_State *L) {
  Context c = enter(L, 0);
  check_status(&c, pool_trim(pool_of(current_device(&c))));
  return 0;
}

void open_devices(lua_State *L) {
  static const Function functions[] = {{"device", device, 0}, {"devices", devices, 0},
                                       {"tier", tier, 0},     {"await_compiles", await_compiles, 0},
                                       {"stats", stats, 0},   {0}};
  static const Function for_all_states[] = {{"pool.configure", configure, 0}, {"pool.trim", trim, 0}, {0}};
  find_state(L)->tier = default_tier(L);
  add_functions(L, functions);
  lua_newtable(L);
  add_functions(L, (const Function[]){{"pool.stats", pool_statistics, 0}, {0}});
  if (!find_state(L)->confined) add_functions(L, for_all_states);
  lua_setfield(L, -2, "pool");
  // For gpulua.mpi. Scripts do not see it.
  push_function(L, &(Function){"mpi", choose_gpu, 0});
  lua_setfield(L, LUA_REGISTRYINDEX, "gpulua.choose_gpu");
}
