-- The interpreter combines in the compiled kernels' order, wherever tiles, trees and windows begin and end.
local support = require "spec.support"
local gpu = support.gpu

local on_cuda = support.on_cuda
local TILE = 4096

local function in_tier(tier, work, ...)
  local before = gpu.tier()
  local _ <close> = setmetatable({}, {__close = function() gpu.tier(before) end})
  gpu.tier(tier)
  local result = work(...)
  return type(result) == "number" and gpu.array {result} or result:eval()
end

-- All NaNs are alike.
local function bytes_of(x)
  return in_tier("interpreted", function() return gpu.where(x:isnan(), 7, x):to "cpu" end):tobytes()
end

local function same_bits(what, work, ...)
  local before = gpu.stats().interpreted
  local interpreted = in_tier("interpreted", work, ...)
  assert(gpu.stats().interpreted > before, what .. " was not interpreted")
  before = gpu.stats().interpreted
  local compiled = in_tier("compiled", work, ...)
  assert(gpu.stats().interpreted == before, what .. " was not compiled")
  assert(bytes_of(interpreted) == bytes_of(compiled), what .. " differs between the tiers")
end

-- Made by the CPU, which compiles nothing.
local function made(make)
  local _ <close> = setmetatable({}, {__close = function() gpu.device(support.device) end})
  gpu.device "cpu"
  return make():to(support.device):eval()
end

local function normal(n, dtype, seed)
  return made(function() return gpu.random(n, {normal = true, seed = seed or n}):cast(dtype) end)
end

local function flags(n, mean)
  return made(function() return gpu.random(n, {min = 1, max = mean, seed = 5}):eq(1) end)
end

describe("the interpreter", function()
  -- The tree gains a level at 32 tiles and at 1024, and long arrays take other tiles.
  local lengths = support.scale {
    quick = {TILE + 1},
    cpu = {1, 31, TILE - 1, TILE + 1, 34 * TILE + 5},
    gpu = {1, 31, TILE - 1, TILE, TILE + 1, 32 * TILE, 34 * TILE + 5, 700 * TILE + 1, 1060 * TILE + 3, (1 << 24) + 9},
  }
  local function each_length(dtype, cases)
    for _, n in ipairs(lengths) do
      local x, y, heads = normal(n, dtype), normal(n, dtype, 1), flags(n, 3000)
      for name, work in pairs(cases) do same_bits(("%s of %d %s"):format(name, n, dtype), work, x, y, heads) end
    end
  end

  for _, dtype in ipairs(support.scale {emulator = {"f32"}, cpu = {"f32", "f64"}}) do
    on_cuda("gives the compiled bits of sums of " .. dtype, function()
      each_length(dtype, {
        sum = function(x, y) return (x * y):sum() + x:slice(1, #x // 2 + 1):sum() end,
        scan = function(x) return x:scan() end,
        ["an exclusive scan by segments"] = function(x, _, heads) return x:scan {exclusive = true, heads = heads} end,
        ["a scan in place"] = function(x)
          local copy = x:copy():eval()
          return copy:diff {lag = 3}:scan {out = copy}
        end,
      })
    end)

    on_cuda("gives the compiled bits of products and recurrences of " .. dtype, function()
      each_length(dtype, {
        product = function(x) return (x * 0.01 + 1):scan "mul" end,
        recurrence = function(x, y, heads) return gpu.recurrence(x * 0.01 + 0.999, y, {heads = heads}) end,
      })
    end)
  end

  on_cuda("gives the compiled bits of moments, sums of segments and serial scans", function()
    each_length("f64", {
      std = function(x) return x:scan "std" end,
      ["sums of segments"] = function(x, _, heads) return x:sum {heads = heads} end,
      serial = function(x, _, heads) return x:scan {serial = true, heads = heads} end,
    })
    same_bits("one serial segment", function(x) return x:scan {serial = true} end, normal(3 * TILE + 1, "f64"))
  end)

  on_cuda("leaves the quick ways of a recurrence where the compiled kernel does", function()
    local n = support.scale {cpu = 3 * TILE, gpu = 1100 * TILE}
    for _, dtype in ipairs {"f32", "f64"} do
      -- Stretches of these overflow and underflow, and some factors are zero.
      for _, spread in ipairs {1, 12, 100} do
        local a = made(function()
          local swing = (gpu.random(n + 1, {normal = true, seed = 2}) * spread):exp():cast(dtype):clamp(1e-30, 1e30)
          return swing:slice(2) / swing:slice(1, n) * gpu.random(n, {min = 0, max = 2000, seed = 3}):ne(0)
        end)
        same_bits(("a recurrence of %s with a spread of %d"):format(dtype, spread), gpu.recurrence, a, normal(n, dtype))
      end
    end
  end)

  on_cuda("gives the compiled bits of windows", function()
    local n = support.scale {cpu = 2 * TILE + 77, gpu = 40 * TILE + 77}
    local x, y, heads = normal(n, "f32"), normal(n, "f64"), flags(n, 700)
    -- A thread's run is 17 elements, or 9 of a wide state.
    local windows = support.scale {
      cpu = {2, 9, 18, 19, 35, 130}, gpu = {2, 3, 9, 10, 11, 17, 18, 19, 35, 36, 130, 513, 1000, 5000},
    }
    for _, window in ipairs(windows) do
      same_bits("a sum of " .. window, function() return x:scan {window = window} end)
      same_bits("an exclusive sum of " .. window,
                function() return y:scan {window = window, exclusive = true, heads = heads} end)
      if window < 20 or support.real_gpu then
        same_bits("a deviation of " .. window, function() return y:scan("std", {window = window}) end)
      end
    end
  end)

  on_cuda("gives the compiled bits of walks, whether they are staged, and however they are aligned", function()
    for _, shape in ipairs {{30, 200, 1}, {2, 5000, 3}, {2, 300, 36}} do
      local n = shape[1] * shape[2] * shape[3]
      local all = normal(n + 1, "f32")
      local x, moved = all:slice(2):reshape(shape), all:slice(2):copy():eval():reshape(shape)
      for name, work in pairs {sums = gpu.sum, scans = gpu.scan} do
        local what = ("%s of %s"):format(name, table.concat(shape, " by "))
        same_bits(what, work, x, {axis = 2})
        assert(bytes_of(work(x, {axis = 2}):eval()) == bytes_of(work(moved, {axis = 2}):eval()), what .. " moved")
      end
    end
  end)

  on_cuda("names the value that the compiled kernel does, where a scan's operator faults on many", function()
    local x = made(function() return gpu.random(2 * TILE + 5, {min = -100, max = 100, seed = 1}) end)
    local known = gpu.range(1, 50):eval()
    local function add_known(total, index) return total + known[index] end
    for _, options in ipairs {{associative = true}, {serial = true, every = 100}} do
      local function message(tier)
        return support.fails(function() in_tier(tier, x.scan, x, add_known, options) end, "is out of bounds")
      end
      assert.are.equal(message "compiled", message "interpreted")
    end
  end)

  -- The emulator has the host's functions in both tiers.
  local on_gpu = support.on_gpu
  on_gpu("has the compiled kernels' mathematical functions", function()
    local n = 1 << 18
    for _, dtype in ipairs {"f32", "f64"} do
      local x = made(function()
        local scale = (gpu.random(n, {normal = true, seed = 2}) * 9):exp()
        return (gpu.random(n, {normal = true, seed = 1}) * scale):cast(dtype)
      end)
      local y = normal(n, dtype)
      for _, name in ipairs {"exp", "log", "sin", "cos", "tan", "sqrt"} do same_bits(name, gpu[name], x) end
      same_bits("a power", function() return x:abs() ^ y end)
      same_bits("a quotient", function() return x / y + x % y + x // y end)
      for name, fn in pairs {
        asin = function(v) return math.asin(v / 3) + math.acos(v / 4) end,
        atan = function(v) return math.atan(v, 0.3) + math.atan(v) end,
        log = function(v) return math.log(v, 2) + math.log(v, 10) + math.log(v, 3) end,
        -- The compiler can work these out by itself.
        constants = function(v) return math.exp(v > 0 and 0.7 or 1.3) + (v > 1 and 2.5 or 0.3) ^ 1.7 + 10 ^ v end,
      } do
        same_bits(name, function() return y:map(fn) end)
      end
    end
  end)

  on_cuda("gives way to the compiler if a pass has too many values at once", function()
    -- Each function keeps its values across its call of the next.
    local wide, x = math.abs, gpu.array {1.0, 2.0}
    for depth = 1, 7 do
      local lines, names = {"local inner = ... return function(v)"}, {}
      for k = 1, 150 do lines[k + 1], names[k] = ("local t%d = v * %d.5"):format(k, 150 * depth + k), "t" .. k end
      lines[#lines + 1] = ("return inner(v) + %s end"):format(table.concat(names, " + "))
      wide = assert(load(table.concat(lines, "\n")))(wide)
    end
    local cost = support.measure(function()
      assert.are.same({wide(1.0), wide(2.0)}, in_tier("interpreted", x.map, x, wide):totable())
    end)
    assert.are.same({1, 0}, {cost.passes, cost.interpreted})
  end)
end)
