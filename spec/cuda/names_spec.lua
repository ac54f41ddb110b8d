local support = require "spec.support"

describe("a kernel's name", function()
  -- The emulator's driver finds a kernel only by the name that it was compiled with.
  local on_emulator = support.emulator and it or function() end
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
