local support = require "spec.support"

describe("a kernel's name", function()
  -- The emulator's driver finds a kernel only by the name that it was compiled with.
  local on_emulator = support.on_emulator
  on_emulator("says what it does", function()
    local kept = support.folder()
    support.output {env = {EMULATOR_SOURCE_DIR = kept, GPULUA_CACHE_DIR = support.folder()}, "-e", [[
      local x = gpu.array({3, 1, 2}, "f32")
      x:scan {out = x}
      x:assign(x * x + x)
      x:max()
      x:sort():eval()]]}
    local names = support.execute {"grep", "-rh", "^#define run ", kept}.out
    for _, name in ipairs {"scan_add_f32", "map_mul_add_f32", "reduce_maximum_f32", "partition_short"} do
      support.contains(names, " " .. name .. "\n")
    end
  end)
end)

describe("under a profiler", function()
  local library = support.program:gsub("[^/]*$", "spec_profiler.so", 1)
  local given_library = support.given(support.execute {"test", "-e", library}.status == 0, "needs the test profiler")
  local function ranges(script) return support.output {"-e", script, env = {NVTX_INJECTION64_PATH = library}} end

  given_library("a call is a range with its operation and its line", function()
    assert.are.equal("<range at (command line):1>\n<scan at (command line):2>\n<sum at (command line):3>\n",
                     ranges "local x = gpu.range(1, 3)\n x = x:scan()\n x:sum()")
  end)

  given_library("an error leaves no range open", function()
    local printed = ranges [[
      local x = gpu.array {1, 2}
      assert(not pcall(x.scan, x, "nonsense"))
      assert(not pcall(x.scatter, x, x + 5, x))]]
    assert.are.equal("<array at (command line):1>\n<add at (command line):3>\n<scatter at (command line):3>\n", printed)
  end)
end)
