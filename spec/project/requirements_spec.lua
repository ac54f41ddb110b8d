-- What CMake refuses. Each Lua is the installed one's headers, with one thing changed.
local support = require "spec.support"

local function configure(file, pattern, replacement)
  local folder = support.folder()
  local headers = support.execute {"pkg-config", "--cflags-only-I", "lua5.4"}.out:match "%-I(%S+)"
  support.execute {"cp", "-rL", headers, folder .. "/lua"}
  local text, changes = support.read(folder .. "/lua/" .. file):gsub(pattern, replacement)
  assert.is_true(changes > 0)
  assert(assert(io.open(folder .. "/lua/" .. file, "w")):write(text)):close()
  local result = support.execute {"cmake", "-S", ".", "-B", folder, "-DGPULUA_CUDA=OFF", "-DGPULUA_MPI=OFF",
                                  "-DLUA_INCLUDE_DIR=" .. folder .. "/lua"}
  return result.status, (result.err:gsub("%s+", " "))
end

describe("CMake", function()
  for name, case in pairs {
    ["Lua 5.5"] = {"needs a Lua 5.4,", "lua.h", "(define LUA_VERSION_NUM%s)[^\n]*", "%1 505"},
    ["Lua 5.4.3"] = {"5.4.4 or later", "lua.h", "(define LUA_VERSION_RELEASE_NUM%s)[^\n]*", "%1 50403"},
    LUA_32BITS = {"64-bit integers", "luaconf.h", "(define LUA_32BITS%s+)0", "%1 1"},
  } do
    support.once("refuses " .. name .. ", and says what is needed", function()
      local status, message = configure(table.unpack(case, 2))
      assert.are_not.equal(0, status)
      support.contains(message, case[1])
    end)
  end
end)
