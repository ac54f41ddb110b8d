// What the module keeps for each Lua state, and how its functions reach that.
#pragma once

#include <lauxlib.h>
#include <lua.h>
#include <stdatomic.h>

#include "base/budget.h"
#include "device/device.h"
#include "plan/pass.h"

// A thread's hook, kept while another stands in for it.
typedef struct {
  lua_Hook function;
  int mask, count;
} Hook;

typedef struct {
  Device *device;               // where new arrays go; NULL until one is needed or chosen
  Device *devices[MAX_DEVICES]; // by slot, those that have had an array
  uint64_t seed, draws;         // for gpu.random without a seed
  Tier tier;

  const void *array_metatable; // only ever compared
  uint64_t releases;           // arrays given up so far

  int unpaced_arrays;       // made since the collector was last told of them
  uint64_t held_bytes;      // what this state's arrays would take if all were stored apart
  uint64_t fresh_bytes;     // taken, less those returned, since the last full collection
  uint64_t surviving_bytes; // live after it
  uint64_t surviving_heap;  // Lua's part of that; before any such collection, the heap after the first step
  uint64_t spared_bytes;    // of old values that writes have kept for recipes since then
  uint64_t failed_steps;    // in a row, of the collector, that did not free those
  bool collects_next;       // a full collection is due before the next array is made
  size_t doubtful_bytes;    // these two are for its calls
  unsigned char account;
  size_t least_shared; // that collect_if_shared_grew has seen since it last collected

  uint64_t open_scopes;         // of gpu.use, in all coroutines
  struct Waiter *waiter;        // NULL once the root of a team has closed its tasks
  const atomic_bool *interrupt; // for its calls

  struct Frame *recording; // while gpu.record runs its function

  int temporary_scopes; // see embedded_lua.h

  bool without_files; // its scripts may not touch any
  bool confined;      // nor change what other states see

  // What else its host has asked for. A task has none of these, and shares the budget that its root has made of them.
  size_t limit_bytes, max_tasks;
  bool interruptible;
  Hook hosts_hook; // which that of interrupts calls
  Budget *budget;
} State;

// The user values of the state's userdata.
enum {
  STATE_MODULE = 1,
  STATE_ARRAY_METATABLE,
  STATE_FAMILY,
  STATE_METHODS,  // this and the rest start as empty tables
  STATE_EMBEDDED, // the modules that require_embedded knows
  STATE_TEMPORARIES,
  STATE_STREAM_SCOPES, // this and the next have weak keys
  STATE_STRAGGLERS,    // what finalizers have made
  STATE_VALUES = STATE_STRAGGLERS
};

// Every function of the module has these upvalues, so that a warm call looks nothing up.
enum { UPVALUE_STATE = 1, UPVALUE_NAME, UPVALUE_VARIANT, UPVALUE_COUNT = UPVALUE_VARIANT };

// A list of these ends with a null name.
typedef struct {
  const char *name;
  lua_CFunction function;
  int variant; // tells apart the names that share a function
} Function;

// Pushes the function. Its errors carry `function->name`.
void push_function(lua_State *L, const Function *function);
// Like lua_pcall, for arguments alone on the stack. It also protects the making of the function, which needs memory.
int pcall_function(lua_State *L, const Function *function, int arguments, int results);
// Into the table on top of the stack. Of a name like "pool.trim", the last part is the key.
void add_functions(lua_State *L, const Function *functions);
// Likewise, and as methods of arrays.
void add_methods(lua_State *L, const Function *functions);
// Sets a field, such as "__add", of the arrays' metatable.
void add_metamethod(lua_State *L, const char *event, const Function *function);

State *find_state(lua_State *L);
// Pushes one of the state's user values. Unlike push_state_value, this works outside the module's functions.
void find_state_value(lua_State *L, int which);

static inline void push_state_value(lua_State *L, int which) {
  lua_getiuservalue(L, lua_upvalueindex(UPVALUE_STATE), which);
}
static inline int function_variant(lua_State *L) { return (int)lua_tointeger(L, lua_upvalueindex(UPVALUE_VARIANT)); }

// Pops a value into one of them.
void set_state_value(lua_State *L, int which);

// Makes the state unless it exists.
void create_state(lua_State *L);
// Pops a name for the metatable below it. Scripts get the name from `getmetatable`, and so cannot change the table.
void name_metatable(lua_State *L);

static inline Hook get_hook(lua_State *L) { return (Hook){lua_gethook(L), lua_gethookmask(L), lua_gethookcount(L)}; }
static inline void set_hook(lua_State *L, Hook hook) { lua_sethook(L, hook.function, hook.mask, hook.count); }

// Each sets a field of the table on top of the stack.
static inline void set_count_field(lua_State *L, const char *name, uint64_t value) {
  lua_pushinteger(L, (lua_Integer)value);
  lua_setfield(L, -2, name);
}

static inline void set_string_field(lua_State *L, const char *name, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, name);
}
