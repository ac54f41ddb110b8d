-- Memory that nothing needs. Each script has a process of its own, since collections are paced by the size of the heap.
local support = require "spec.support"
local on_hardware = support.on_hardware

local PRELUDE = [[
  local function live() collectgarbage() collectgarbage() return gpu.pool.stats().live_bytes end
  local function peak() gpu.sync() return gpu.pool.stats().peak_bytes end
]]

local function run(script, ...) support.output {"-e", PRELUDE .. script:format(...)} end

describe("dead recipes", function()
  for _, mode in ipairs {"generational", "incremental"} do
    it("do not pile up under the " .. mode .. " collector", function()
      run([[
        collectgarbage %q
        local x, heap, most = gpu.zeros(4):eval(), {}, 0
        for k = 1, 5000 do heap[k] = {} end
        collectgarbage()
        local before = collectgarbage "count"
        for _ = 1, 100000 do
          local _ = x + 1
          most = math.max(most, collectgarbage "count")
        end
        assert(most < 1.3 * before and #heap == 5000, most .. " KiB from " .. before)]], mode)
    end)
  end
end)

describe("a loop that records", function()
  on_hardware("does not pile up Lua values that outlive a few recordings", function()
    run [[
      local x, latest = gpu.zeros(16):eval(), {}
      for k = 1, 500 do
        gpu.record(function() x:assign((x + 1):eval()) end):free()
        latest[k %% 20] = ("x"):rep(10000)
        assert(collectgarbage "count" < 1500, k)
      end]]
  end)
end)

describe("a loop that writes an array from itself", function()
  on_hardware("holds two arrays at most, however the old values are read", function()
    for _, case in ipairs {{16, "generational"}, {18, "generational"}, {20, "generational"}, {18, "incremental"}} do
      run([[
        local n = 1 << %d
        collectgarbage %q
        local x = gpu.full(n, 1.0):eval()
        for k, step in ipairs {
          function() x:assign(x * 0.5) end,
          function() x:assign(x * 0.25 + x * 0.25) end,
          function() local half = x / 2; x:assign(half) end,
          function() x:slice(2):assign(x:slice(2) / 2); x[1] = x[1] / 2 end,
          function() (x * x):sum(); x:map(function(v) return v / 2 end, {out = x}) end,
        } do
          live()
          gpu.pool.trim()
          for _ = 1, 40 do step() end
          assert(peak() < 2.2 * 8 * n, ("loop %%d: %%d bytes"):format(k, peak()))
          assert(x:eq(2 ^ (-40 * k)):all())
        end]], table.unpack(case))
    end
  end)

  on_hardware("holds no more beside other arrays that are freed", function()
    run [[
      local n = 1 << 18
      local x = gpu.full(n, 1.0):eval()
      for _ = 1, 40 do
        x:assign(x * 0.5)
        local source = gpu.zeros(n):eval()
        local recipe = source + 1
        source:free()
        recipe:free()
      end
      assert(peak() < 3.2 * 8 * n, peak())]]
  end)

  on_hardware("does not pile up arrays that outlive a few writes", function()
    run [[
      local n = 1 << 18
      local x, latest = gpu.zeros(n):eval(), {}
      for k = 1, 60 do
        x:assign(x + 1)
        latest[k %% 3] = (x + 1):eval()
      end
      assert(peak() < 13 * 8 * n and latest[0][1] == 61, peak())]]
  end)

  on_hardware("does not pile up Lua values that outlive a few writes", function()
    run [[
      local x, latest = gpu.zeros(1 << 18):eval(), {}
      for k = 1, 500 do
        x:assign(x + 1)
        latest[k %% 20] = ("x"):rep(10000)
        assert(collectgarbage "count" < 1500, k)
      end]]
  end)

  on_hardware("does not go through a generational heap at each write", function()
    for _, n in ipairs {1 << 16, 1 << 20} do
      run([[
        collectgarbage "generational"
        local x, collections, heap = gpu.zeros(%d):eval(), 0, {}
        for k = 1, 5000 do heap[k] = {} end
        -- Only a full collection finds these, once they are old.
        local witnesses, last = {}, 0
        for k = 1, 1000 do witnesses[k] = setmetatable({}, {__gc = function() last = k end}) end
        -- This makes a recipe old too.
        do
          local recipe = x + 1
          collectgarbage()
          x:assign(recipe)
        end
        for k = 1, 1000 do
          local before = last
          witnesses[k] = nil
          x:assign(x + 1)
          if last ~= before then collections = collections + 1 end
        end
        assert(collections < 10, collections .. " full collections")
        assert(x[1] == 1001 and #heap == 5000)]], n)
    end
  end)

  on_hardware("holds a few megabytes at most if the array is short, and seldom collects", function()
    run [[
      collectgarbage "stop"
      local x, collections = gpu.full(1024, 1.0):eval(), 0
      local function count() setmetatable({}, {__gc = function() collections = collections + 1; count() end}) end
      count()
      for _ = 1, 3000 do x:assign(x + 1) end
      assert(peak() < 5 << 20 and collections < 10 and x[1] == 3001)]]
  end)

  on_hardware("leaves their values to the recipes that the script keeps", function()
    run [[
      local x, kept = gpu.zeros(1 << 14):eval(), {}
      for k = 1, 20 do
        kept[k] = x + 1
        x:assign(kept[k])
      end
      for k = 1, 20 do assert(kept[k]:eq(k):all()) end]]
  end)
end)

describe("a small result", function()
  on_hardware("does not keep a large source that is dropped", function()
    run [[
      local n = 1 << 16
      for way, case in ipairs {
        {function(part) return part:slice(-3):copy() end, n - 2},
        {function(part) return part:gather {5, 2, 3} end, 5},
        {function(part) return part:slice(7, -1, n // 4) + part:slice(1, 4) * 0 end, 7},
        {function(part) return (part + 1):slice(1, 3):copy() end, 2},
        {function(part) return (part + 1):gather {9} end, 10},
        {function(part) return part:scan "max":slice(-1) * 1 end, n},
        {function(part) return gpu.concat(part:slice(4, 5), part:gather {1}) end, 4},
        {function(part) return part:search {part[6]} + part[1] - 1 end, 6},
        {function(part) return gpu.map({8}, function(i) return part[i] end) end, 8},
      } do
        local kept = {}
        for k = 1, 5 do kept[k] = case[1](gpu.range(k + 1, k + n):eval()) end
        assert(live() < n, ("way %%d keeps %%d bytes"):format(way, live()))
        for k = 1, 5 do assert(kept[k][1] == k + case[2], way) end
      end]]
  end)

  on_hardware("stays lazy while its source lives, and keeps its fault after that", function()
    run [[
      local x = gpu.range(1, 1 << 16):eval()
      local passes = gpu.stats().passes
      local good, bad = x:slice(1, 3) * 2, x:gather {0}
      assert(gpu.stats().passes == passes)
      x:free()
      assert(good:sum() == 12 and select(2, pcall(bad.sum, bad)):find "outside")]]
  end)
end)

describe("the cache", function()
  on_hardware("stays in proportion to what has been live", function()
    run [[
      for k = 1, 100 do gpu.zeros(k * 200000, "u8"):eval():free() end
      assert(gpu.pool.stats().cached_bytes < 1.25 * peak() + (32 << 20))]]
  end)

  on_hardware("soon serves every request of a loop over many sizes", function()
    run [[
      local function round() for k = 8, 16 do gpu.zeros(k << 20, "u8"):eval():free() end end
      for _ = 1, 3 do round() end
      local misses = gpu.pool.stats().misses
      round()
      assert(gpu.pool.stats().misses == misses)]]
  end)
end)

describe("a result that cannot fit", function()
  it("is refused before any pass", function()
    run [[
      gpu.pool.configure {limit_bytes = 1 << 30}
      local x = gpu.range(1, 1 << 30)
      for k, work in ipairs {
        function() return gpu.range(1, 1 << 33):sum {every = 2} end,
        function() return gpu.range(1, 1 << 40):expand(2) end,
        function() return x:sort() end,
        function() return x:argsort() end,
        function() return x:scan {by = x & 7} end,
        function() return gpu.groups(gpu.range(1, 1 << 31) & 7) end,
        function() return x:lookup(x) end,
        function() return gpu.scatter(x / 2, (x & 7) + 1, #x, {op = "add"}) end,
      } do
        assert(select(2, pcall(work)):find "out of memory" and gpu.stats().passes == 0, k)
      end]]
  end)
end)
