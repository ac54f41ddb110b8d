// A host whose Lua is compiled as C++, so that errors are exceptions, which pass through gpulua's C frames.
#include <cstdio>
#include <lua.hpp>

#include "gpulua.h"

namespace {

int unwound = 0;

struct Witness {
  ~Witness() { unwound++; }
};

// A longjmp would skip the destructor.
int witness(lua_State *L) {
  Witness witness;
  lua_call(L, lua_gettop(L) - 1, 0);
  return 0;
}

const char script[] = R"lua(
  local gpu, witness = ...
  local x, count = gpu.array {3, 1, 2}, 0
  local function fails(fragment, ...)
    local ok, message = pcall(witness, ...)
    assert(not ok and tostring(message):find(fragment, 1, true), message)
    assert(x:scan()[3] == 6)
    count = count + 1
  end

  fails("unknown option", x.scan, x, {exclusve = true})
  fails("9", function() return x:gather {9}[1] end)
  fails("from a callback", function() gpu.array {"a"}:relabel(function() error "from a callback" end) end)
  fails("print", function() x:map(function(v) print(v) return v end) end)
  fails("in a scope", function()
    local _ <close> = gpu.use(gpu.new_stream())
    error "in a scope"
  end)
  fails("in a coroutine", coroutine.wrap(function() x:map(error "in a coroutine") end))
  fails("in a task", function() gpu.spawn(function() error "in a task" end):join() end)
  fails("unknown option", function() gpu.spawn(function() x:scan {exclusve = true} end):join() end)

  -- A yield is an exception too, and so is a cancellation, in a wait or in a loop.
  local channel = gpu.channel()
  local resume = coroutine.wrap(function() return pcall(function() coroutine.yield(x:sum()) return x:max() end) end)
  assert(resume() == 6 and select(2, resume()) == 3)
  for _, work in ipairs {function() channel:receive() end, function() while true do x:sum() end end} do
    local started = gpu.channel()
    local task = gpu.spawn(function()
      started:send(true)
      work()
    end)
    started:receive()
    task:cancel()
    fails("cancelled", task.join, task)
  end
  assert(gpu.spawn(function() return pcall(x.scan, x, 1, 2, 3) or x:sum() end):join() == 6)
  return count
)lua";

int fail(const char *message) {
  (void)std::fprintf(stderr, "%s\n", message);
  return 1;
}

} // namespace

int main() {
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  if (luaL_loadstring(L, script)) return fail(lua_tostring(L, -1));
  if (gpulua_open(L, nullptr)) return fail(gpulua_error_message());
  lua_pushcfunction(L, witness);
  if (lua_pcall(L, 2, 1, 0)) return fail(lua_tostring(L, -1));
  if (lua_tointeger(L, -1) != unwound) return fail("some errors were no exceptions");
  gpulua_array *array;
  if (gpulua_get(L, -1, &array) != GPULUA_INVALID) return fail("a number passed for an array");
  lua_close(L);
  std::printf("%d errors were exceptions\n", unwound);
}
