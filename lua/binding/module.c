// Opening the module in a Lua state, part by part.
#include "gpulua.h"

#include "binding/parts.h"
#include "binding/runtime/embedded_lua.h"
#include "binding/runtime/handle.h"
#include "binding/runtime/ranges.h"
#include "binding/runtime/spelling.h"

int luaopen_gpulua(lua_State *L) {
  luaL_checkversion(L);
  ranges_prepare();
  create_state(L);
  // A state has one module, however often it is required, so that all of its arrays go together.
  find_state_value(L, STATE_MODULE);
  if (lua_istable(L, -1)) return 1;

  lua_newtable(L);
  open_arrays(L);
  open_printing(L);
  open_constructors(L);
  open_elementwise(L);
  open_closures(L);
  open_folds(L);
  open_neighbours(L);
  open_indexing(L);
  open_ordering(L);
  open_joins(L);
  open_groups(L);
  open_tables(L);
  open_devices(L);
  open_streams(L);
  open_frames(L);
  open_tasks(L);
  open_channels(L);
  if (!find_state(L)->without_files) {
    open_files(L);
    open_kernels(L); // a kernel's source can include any file
  }
  open_plots(L);
  preload_embedded(L, "gpulua.check", open_checks);
  share_with_embedded(L);
  explain_unknown_calls(L, false);
  await_stragglers(L);
  lua_pushvalue(L, -1);
  set_state_value(L, STATE_MODULE);
  return 1;
}
