-- Scatters with a named operator that go through a table of totals. Float sums have a spec of their own.
local check = require "spec.support.check"
local data = require "spec.support.data"
local support = require "spec.support"
local types = require "spec.support.types"
local gpu = support.gpu

-- Enough rows for a table on the CPU, and to be dealt on a GPU.
local long = support.scale {cpu = 70001, gpu = 4000001}

local function random_map(length, extent) return gpu.random(length, {min = 1, max = extent, dtype = "i32"}):eval() end

describe("totals in few slots", function()
  local n = support.scale {cpu = 66001, emulator = 17001, gpu = 17001}
  local cases = {{"add", "i64"}, {"mul", "i64"}, {"min", "f64"}, {"max", "f32"}, {"and", "i8"}, {"xor", "u64"}}
  for _, dtype in ipairs(support.scale {cpu = {"bool", "i8", "u16", "i32"}, emulator = {}, gpu = {"u16"}}) do
    for _, op in ipairs(dtype == "bool" and {"min", "xor"} or {"add", "mul", "min", "max", "or"}) do
      cases[#cases + 1] = {op, dtype}
    end
  end
  for _, case in ipairs(cases) do
    local op, dtype = table.unpack(case)
    it(("take %s on %s"):format(op, dtype), function()
      local values, map = data.for_operator(op, dtype, n), data.between("i32", n, 1, 600)
      if types[dtype].float then
        -- Slots from 601 on get each pair of special values.
        local first, second = data.pairs(data.special(dtype), data.special(dtype))
        for k = 1, #first do values[k], values[n - k], map[k], map[n - k] = first[k], second[k], 600 + k, 600 + k end
      end
      check.agrees {"scatter", values, map, 1500, {op = op, dtype = dtype}}
    end)
  end

  it("take a mask, bad indices to skip, and a target that is a view", function()
    local options = {op = "add", base = 0, bounds = "skip", where = data.flags(n, 2)}
    check.agrees {"scatter", data.random("i32", n), data.between("i32", n, -9, 59), data.random("i32", 50), options,
                  layouts = {"misaligned"}}
  end)

  it("count in one pass, and then write the counts", function()
    local map, counts = random_map(long, 256), nil
    gpu.scatter(1, map, 256)
    local cost = support.measure(function() counts = gpu.scatter(3, map, 256, {op = "add"}) end)
    assert.are.same({2, 3 * long, 3 * map:eq(77):sum()}, {cost.passes, counts:sum(), counts[77]})
    support.allocates(cost, 4 * long)
  end)

  it("leave the target as it was after a bad index", function()
    local map, target = random_map(long, 2), gpu.array {1.0, 2.0}
    map[long - 1] = 3
    support.fails(function() gpu.scatter(0.5, map, target, {op = "add"}) end,
                  ("index 3 at position %d is outside 1..2"):format(long - 1))
    check.holds(target, "f64", {1, 2})
  end)
end)

describe("totals in many slots", function()
  -- Row i names slot i * step modulo the extent, so that each slot's rows are evenly spaced.
  local function spaced(n, extent, where)
    local i = gpu.range(0, n - 1)
    local map = (i * 7919 % extent + 1):cast "i32":eval()
    local slots = gpu.range(0, math.min(n, extent) - 1)
    local rows = (n - 1 - slots) // extent + 1
    local sums = (rows * slots + rows * (rows - 1) // 2 * extent):cast "f64"
    if where then sums, where = gpu.where((slots % 3):ne(0), sums, 0), (i % extent % 3):ne(0):eval() end
    return i:cast "f64":eval(), map, sums:scatter(map:slice(1, #slots), extent, {any_order = true}), where
  end

  it("are the same whether or not there is room to deal the rows", function()
    local n, extent = 4 * long, 50021
    local values, map, wanted, where = spaced(n, extent, true)
    local function sum() assert.is_true(values:scatter(map, extent, {op = "add", where = where}):equals(wanted)) end
    local cost = support.measure(sum)
    if not support.cpu then assert.is_true(cost.bytes >= 10 * n) end
    support.collect()
    gpu.pool.trim()
    gpu.pool.configure {limit_bytes = gpu.pool.stats().live_bytes + 32 * extent}
    finally(function() gpu.pool.configure {limit_bytes = math.huge} end)
    sum()
  end)

  it("take a pass for each part of a few too many", function()
    -- These make at most three parts: of 227 KiB of shared memory, and of 64.
    local extent = 30011
    for _, device in ipairs(gpu.devices()) do
      if device.name == support.device and (device.capability or 90) ~= 90 then extent = 10007 end
    end
    local values, map, wanted = spaced(long, extent)
    local sums
    local cost = support.measure(function() sums = values:scatter(map, #wanted, {op = "add"}) end)
    assert.is_true(sums:equals(wanted))
    assert.is_true(cost.bytes < 40 * #wanted + (support.cpu and 1 << 20 or 0))
  end)

  -- Both ends are crowded, and one tile of rows spans all that lies between.
  it("take more windows than one deal has", function()
    local extent, far = 4700003, gpu.range(1001, 4699000, 4099)
    -- 666 rows of each 1000 count, and the crowd must end soon after a tile starts.
    local thousands = math.max(long // 1000, 300)
    while 666 * thousands % 8192 > 300 do thousands = thousands + 1 end
    local values, map, sums, where = spaced(1000 * thousands, 1000, true)
    values, map = gpu.concat(values, far:cast "f64", -values), gpu.concat(map, far, map + extent - 1000)
    local got = values:eval():scatter(map:cast "i32":eval(), extent,
                                      {op = "add", where = gpu.concat(where, far:gt(0), where):eval()}):to "cpu"
    check.holds(got:gather(far:to "cpu"), "f64", far:totable())
    check.holds(got:slice(1, 1000), "f64", sums:totable())
    check.holds(got:slice(extent - 999), "f64", (0 - sums):totable())
    assert.are.equal(#far + 2 * sums:ne(0):sum(), got:ne(0):sum())
  end)
end)
