#include "binding/runtime/garbage.h"

#include "binding/runtime/handle.h"
#include "expr/readers.h"
#include "memory/pool.h"

// The pools also count other states' arrays, and `held_bytes` also counts recipes and views, so take the lesser.
static uint64_t live_array_bytes(const State *state) {
  uint64_t pooled = 0;
  for (int slot = 0; slot < MAX_DEVICES; slot++)
    if (state->devices[slot]) pooled += pool_stats(pool_of(state->devices[slot])).live_bytes;
  return pooled < state->held_bytes ? pooled : state->held_bytes;
}

// A collection takes time in proportion to this.
static uint64_t heap_bytes(Context *c) { return (uint64_t)lua_gc(c->L, LUA_GCCOUNT) * 1024; }

void collect_garbage(Context *c) {
  if (lua_gc(c->L, LUA_GCCOLLECT) < 0) return;
  c->state->fresh_bytes = c->state->spared_bytes = c->state->doubtful_bytes = 0;
  c->state->surviving_heap = heap_bytes(c);
  c->state->surviving_bytes = live_array_bytes(c->state) + c->state->surviving_heap;
}

// After `x:assign(x * 2)` a dead recipe keeps the old values. Once such values outweigh Lua's heap, a collection goes
// before the next copy; if that is short beside the quickest collection, only once there are many.
void note_spared(Context *c, size_t bytes) {
  enum { SHORT_COPY_BYTES = 64 << 10, SHORT_COPIES_BYTES = 4 << 20 };
  uint64_t spared = c->state->spared_bytes += bytes, heap = heap_bytes(c);
  if (spared >= heap) c->state->doubtful_bytes = spared - heap >= SHORT_COPIES_BYTES ? 1 : SHORT_COPY_BYTES;
}

// Steps put off Lua's own major collections, so they will not do once the heap has doubled.
bool step_collector(Context *c) {
  if (lua_gc(c->L, LUA_GCSTEP, 0) < 0) return false;
  if (!c->state->surviving_heap) c->state->surviving_heap = heap_bytes(c);
  return heap_bytes(c) / 2 <= c->state->surviving_heap;
}

// Whether a step frees most of those bytes. It leaves what has grown old, so it will not do once arrays have doubled.
static bool step_frees(Context *c, const uint64_t *bytes) {
  uint64_t before = *bytes;
  return step_collector(c) && *bytes <= before / 4 && c->state->fresh_bytes <= c->state->surviving_bytes;
}

// The full collection that follows a failure makes the write's own recipe old, so the next step would fail too. Hence
// another before the next array is made, and then another try, but ever more seldom if that does not help.
bool step_frees_spared(Context *c) {
  State *state = c->state;
  if (!state->doubtful_bytes) return false;
  if (state->spared_bytes) {
    bool is_tried = __builtin_popcountll(state->failed_steps) <= 1;
    state->failed_steps = is_tried && step_frees(c, &state->spared_bytes) ? 0 : state->failed_steps + 1;
    state->collects_next = __builtin_popcountll(state->failed_steps) == 1;
    if (state->failed_steps) return false;
  }
  c->call.doubtful_bytes = SIZE_MAX;
  state->doubtful_bytes = 0;
  return true;
}

// A host or another thread cannot collect here, so its writes are made up for by the next call.
static bool others_spared_much(Context *c) {
  atomic_size_t *account = &account_bytes[c->state->account];
  if (!atomic_load_explicit(account, memory_order_relaxed)) return false;
  size_t bytes = atomic_exchange(account, 0);
  note_spared(c, bytes);
  return c->state->doubtful_bytes && bytes >= c->state->doubtful_bytes;
}

// One thread cannot collect for another, so each leaves most of the room to the rest.
static bool is_much(uint64_t bytes, uint64_t surviving, size_t room) {
  return (bytes > (1 << 20) && bytes > room / 4) || (bytes > (UINT64_C(256) << 20) && bytes > surviving);
}

bool collect_if_due(Context *c) {
  State *state = c->state;
  bool is_due =
      others_spared_much(c) || (is_much(state->fresh_bytes, state->surviving_bytes, budget_room(state->budget)) &&
                                !step_frees(c, &state->fresh_bytes));
  if (is_due) collect_garbage(c);
  return is_due;
}

// A budget has all that a state and its tasks hold. Without one, only the whole process's memory is known.
static Occupancy shared_occupancy(const State *state) {
  Occupancy all = state->budget ? (Occupancy){0, budget_room(state->budget)} : pools_occupancy();
  all.bytes += budget_held(budget_or_common(state->budget));
  return all;
}

void collect_if_shared_grew(Context *c) {
  State *state = c->state;
  Occupancy all = shared_occupancy(state);
  if (all.bytes < state->least_shared) state->least_shared = all.bytes;
  if (!is_much(all.bytes - state->least_shared, state->surviving_heap, all.room) || is_in_finalizer(c->L)) return;
  collect_garbage(c);
  state->least_shared = shared_occupancy(state).bytes;
}

// The collector paces itself by the small handles, so dead ones would pile up with all that they hold on the host, far
// beyond the processor's cache.
void pace_collector(Context *c) {
  enum { BATCH = 64 };
  if (c->state->collects_next) {
    c->state->collects_next = false;
    lua_gc(c->L, LUA_GCCOLLECT);
  }
  if (++c->state->unpaced_arrays < BATCH) return;
  c->state->unpaced_arrays = 0;
  if (lua_gc(c->L, LUA_GCISRUNNING) > 0) lua_gc(c->L, LUA_GCSTEP, BATCH * RECIPE_BYTES / 1024);
}
