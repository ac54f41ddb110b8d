-- Long maps, which a GPU groups by the part of memory that they name. Its thresholds follow its L2 and shared memory.
local check = require "spec.support.check"
local data = require "spec.support.data"
local oracle = require "spec.support.oracle"
local support = require "spec.support"
local gpu, same, upload = support.gpu, check.same, check.upload

-- The emulator's tiny device reaches every path with short arrays, whichever device is under test.
local device = support.emulator and "cuda:1" or support.device
-- On a real GPU, these suit an L2 of up to 50 MiB.
-- Enough pairs to be binned; a target that takes two partitions; a source of 4 bytes that outgrows L2.
local n = support.real_gpu and 3300007 or 9001
local wide = support.real_gpu and 5000011 or 140009
local long = support.real_gpu and 16400011 or 24007

local function within_bytes(room, work)
  support.collect()
  gpu.sync()
  gpu.pool.trim()
  gpu.pool.configure {limit_bytes = gpu.pool.stats().live_bytes + room}
  local ok, result = pcall(work)
  gpu.pool.configure {limit_bytes = math.huge}
  assert(ok, result)
  return result
end

local function on_device()
  before_each(function() gpu.device(device) end)
  after_each(function() gpu.device(support.device) end)
end

local function indices(formula) return oracle.build("i32", n, formula) end

-- Checks a scatter into an existing target. On a GPU, the number of passes tells the method.
local function scatters(passes, values, map, target, options)
  local x, slots, result = upload(values), upload(map), upload(target)
  local cost = support.measure(function() x:scatter(slots, result, check.uploaded(options)) end)
  same(result, oracle.scatter(values, map, target, options))
  if not support.cpu then assert.equal(passes, cost.passes) end
  return cost
end

describe("a scatter by a long map", function()
  on_device()

  for name, formula in pairs {
    rises = function(i) return 2 * i end,
    falls = function(i) return n + 1 - i end,
    ["rises with duplicates"] = function(i) return i // 3 + 1 end,
    ["names one slot"] = function() return 7 end,
  } do
    it("takes plain stores if the map " .. name, function()
      support.allocates(scatters(2, data.random("i32", n), indices(formula), data.random("i32", 2 * n)), 4 * n)
    end)
  end

  it("notices a single step back", function()
    for _, at in ipairs(support.scale {cpu = {3, 4097, n}, gpu = {n}}) do
      local map = indices(function(i) return i == at and 1 or i end)
      scatters(2, data.random("i32", n), map, data.random("i32", n))
    end
  end)

  for _, dtype in ipairs {"u8", "i16", "i32", "f64"} do
    it("keeps the last duplicate of " .. dtype, function()
      for _, slots in ipairs(support.scale {cpu = {n // 5, n // 2, n}, gpu = {dtype == "i16" and n // 5 or n}}) do
        scatters(2, data.random(dtype, n), data.between("i32", n, 1, slots), data.random(dtype, n))
      end
    end)
  end

  it("reaches every part of a wide target", function()
    local map = data.between("u32", n, 0, wide - 1)
    map[1], map[n] = wide - 1, 0
    scatters(2, data.random("i32", n), map, data.random("i32", wide), {base = 0})
  end)

  it("shares out the pairs of hot slots", function()
    local count = support.real_gpu and n or 4 * n
    local map = oracle.build("i32", count, function(i)
      return i % 16 == 0 and math.random(wide) or i % 2 * (wide // 2) + math.random(40)
    end)
    scatters(2, data.random("i32", count), map, data.random("i32", wide))
  end)

  it("takes where, every kind of bounds, and maps of 8 bytes", function()
    local values, target, map = data.random("i32", n), data.random("i32", n), data.between("i64", n, -99, n + 99)
    for _, bounds in ipairs(support.scale {cpu = {"clamp", "wrap", "skip"}, gpu = {"skip"}}) do
      scatters(3, values, map, target, {bounds = bounds})
    end
    scatters(4, values, map, target, {where = oracle.build("bool", n, function(i)
      return map[i] >= 1 and map[i] <= n and i % 3 // 2 or 0
    end)})
  end)

  it("takes views, a new target and \"first\"", function()
    local values, map = data.random("i32", n), data.between("i32", n, 1, n)
    check.agrees {"scatter", values, map, data.random("i32", n), layouts = {"misaligned", "reversed"}}
    check.agrees {"scatter", values, map, n, {op = "first", dtype = "i32"}}
  end)

  it("may read its own target, whose recipes keep the old values", function()
    local map = data.between("i32", n, 1, n)
    local x = upload(map)
    local before = x:copy()
    same(x:scatter(x, x), oracle.scatter(map, map, map))
    same(before, map)
  end)

  it("leaves the target as it was after a bad index or value", function()
    local map, old = data.between("i32", n, 1, n), data.random("i32", n)
    local target, good = upload(old), upload(map)
    support.fails(function() (good // (good - map[n])):scatter(good, target) end, "zero")
    map[n - 1], map[n] = 0, n + 1
    support.fails(function() good:scatter(upload(map), target) end,
                  ("scatter: index 0 at position %d is outside 1..%d"):format(n - 1, n))
    same(target, old)
  end)

  it("makes do with less memory", function()
    local values, map, target = data.random("i32", n), data.between("i32", n, 1, n), data.random("i32", n)
    local x, slots, result = upload(values), upload(map), upload(target)
    within_bytes(8 * n, function() return x:scatter(slots, result) end)
    same(result, oracle.scatter(values, map, target))
  end)
end)

-- Checks a gather from `length` elements that a formula gives, which spares the oracle a table of them.
local function gathers(binned, dtype, length, map, options)
  local base = options and options.base or 1
  local source, slots = (gpu.range(1, length) % 32749):cast(dtype):eval(), upload(map, "misaligned")
  local result = source:gather(slots, options)
  local cost = support.measure(function() result:eval() end)
  same(result, oracle.build(dtype, #map, function(i)
    local value = (map[i] - base + 1) % 32749
    return dtype == "u8" and value % 256 or dtype == "f64" and value + 0.0 or value
  end))
  assert.equal(1, cost.passes)
  -- A sample, and then either one kernel or three.
  if not support.cpu then assert.equal(binned and 4 or 2, cost.launches) end
end

describe("a gather by a long map", function()
  on_device()
  local count = long // 3

  for dtype, length in pairs {u8 = 4 * long, i16 = 2 * long, i32 = long, f64 = long // 2} do
    it("is binned for " .. dtype, function() gathers(true, dtype, length, data.between("i32", count, 1, length)) end)
  end

  it("takes base, maps of 8 bytes, and a source that needs more bins", function()
    local length = support.real_gpu and long or 25 * long
    local map = data.between("i64", length // 4 + 1, 0, length - 1)
    map[1], map[#map] = length - 1, 0
    gathers(true, "i32", length, map, {base = 0})
  end)

  it("is direct if the map is local", function()
    gathers(false, "i32", long, oracle.build("i32", count, function(i) return i end))
    gathers(false, "i32", long, data.between("i32", count, 1, long // 8))
  end)

  it("reports the first bad index", function()
    local source, map = gpu.range(1, long):cast "i32":eval(), upload(data.between("i64", count, 1, long))
    for _, bad in ipairs {0, long + 1, (1 << 32) + 1} do
      map[count] = bad
      support.fails(function() source:gather(map):eval() end,
                    ("gather: index %d at position %d is outside 1..%d"):format(bad, count, long))
    end
  end)

  it("makes do with less memory", function()
    local map = data.between("i32", count, 1, long)
    local source, slots = gpu.range(1, long):cast "i32":eval(), upload(map)
    same(within_bytes(5 * count, function() return source:gather(slots):eval() end), map)
  end)
end)
