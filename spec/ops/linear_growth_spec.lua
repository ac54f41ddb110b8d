local support = require "spec.support"
local gpu = support.gpu

local full = support.real_gpu or support.full
local small = full and 1 << 22 or support.scale {cpu = 1 << 17, emulator = 1 << 12}

-- Each makes its inputs for n elements, and gives the work and the sum of its results.
local function windowed(width_of, every_of)
  return function(n)
    local x, width, every = gpu.full(n, 1):eval(), width_of(n), every_of and every_of(n)
    local length = every or n
    local reach = math.min(width, length)
    return function() return x:scan {window = width, every = every} end,
           n // length * (reach * (reach + 1) // 2 + (length - reach) * reach)
  end
end

local function grouped(size_of)
  return function(n)
    local x, size = gpu.full(n, 1):eval(), size_of(n)
    local keys = (gpu.range(1, n) * 7919 % n // size):eval()
    return function() return x:scan {by = keys} end, n * (size + 1) // 2
  end
end

local function expanded(counts_of)
  return function(n)
    local x, counts = gpu.full(n, 2):eval(), counts_of(n):eval()
    return function() return x:expand(counts) end, 2 * n
  end
end

local function one() return 1 end
local function all(n) return n end
local function third(n) return n // 3 end

-- The least length whose third is too wide for a GPU's single pass.
local WIDE = 3 * 8193
-- From here on a real GPU bins the moves, as it does for ten times as much.
local MANY = support.real_gpu and 1 << 24 or nil

local CASES = {
  {"a window of 3", windowed(function() return 3 end)},
  {"a window a third as long as the array", windowed(third), least = WIDE},
  {"a wide window in one giant segment", windowed(third, all), least = WIDE},
  {"a wide window in segments of length 1", windowed(third, one), least = WIDE},
  {"by with one giant group", grouped(all)},
  {"by with groups of 1", grouped(one), least = MANY},
  {"expand with one giant count", expanded(function(n) return gpu.range(1, n):eq(9) * n end)},
  {"expand with counts of 1", expanded(function(n) return gpu.full(n, 1) end)},
}

local function cost_of(prepare, n)
  local work, total = prepare(n)
  local cost = support.measure(function()
    local result <close> = work():eval()
    assert.are.equal(total, result:sum())
  end)
  cost.seconds = math.huge
  for _ = 1, full and 3 or 0 do
    local seconds, _ <close> = gpu.time(work)
    cost.seconds = math.min(cost.seconds, seconds)
  end
  return cost
end

describe("past the length at which maps are binned", function()
  local on_emulator = support.on_emulator
  on_emulator("by stores its values for that if there is room, and else takes little more than on the CPU", function()
    finally(function()
      gpu.device(support.device)
      gpu.pool.configure {limit_bytes = math.huge}
    end)
    local n = 270001
    local roomy = cost_of(grouped(one), n)
    gpu.pool.configure {limit_bytes = 60 * n}
    local tight = cost_of(grouped(one), n)
    gpu.device "cpu"
    assert.is_true(roomy.bytes > tight.bytes and roomy.bytes <= 48 * n)
    assert.is_true(tight.bytes <= 1.2 * cost_of(grouped(one), n).bytes)
  end)
end)

describe("for ten times the elements,", function()
  for _, case in ipairs(CASES) do
    it(case[1] .. " takes about ten times as much", function()
      local n = math.max(small, case.least or 0)
      local before, after = cost_of(case[2], n), cost_of(case[2], 10 * n)
      if full then
        print(("\n%s: %.1f ms and %d MiB, then %.1f ms and %d MiB"):format(
          case[1], 1e3 * before.seconds, before.bytes >> 20, 1e3 * after.seconds, after.bytes >> 20))
        -- The smaller arrays may fit in a cache.
        assert.is_true(after.seconds < 30 * before.seconds)
      end
      -- Wider keys may cost a sort one more digit.
      assert.is_true(after.passes <= before.passes + 1, ("%d passes, then %d"):format(before.passes, after.passes))
      assert.is_true(after.bytes <= 11.5 * before.bytes, ("%d bytes, then %d"):format(before.bytes, after.bytes))
      assert.is_true(after.bytes <= 48 * 10 * n + (1 << 20), after.bytes .. " bytes")
    end)
  end
end)

describe("recording a frame that keeps no result", function()
  for mode, work in pairs {
    generational = function(x) x:assign(x + 1) end,
    incremental = function(x) x:scan {out = x} end,
  } do
    it("does not go through Lua's heap, when the collector is " .. mode, function()
      local x, old, before = gpu.array {1, 2}, setmetatable({}, {__mode = "v"}), collectgarbage(mode)
      finally(function()
        collectgarbage(before)
        collectgarbage "restart"
      end)
      work(x)
      local garbage = {{}}
      old[1] = garbage[1]
      support.collect()
      collectgarbage "stop"
      garbage[1] = nil
      for _ = 1, 10 do
        local frame <close> = gpu.record(function() work(x) end)
        frame()
      end
      assert.is_table(old[1])
      assert.are.same(mode == "generational" and {12, 13} or {1, 13}, x:totable())
    end)
  end
end)
