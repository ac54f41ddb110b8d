-- Keys of several columns, the nearest before or after, and joins.
local check = require "spec.support.check"
local dates = require "spec.support.dates"
local joins = require "spec.support.joins"
local support = require "spec.support"
local gpu, holds, fails, unless_emulated = support.gpu, check.holds, support.fails, support.unless_emulated

local NAN, INF = 0 / 0, 1 / 0

local function lists(columns)
  local all = {}
  for k, column in ipairs(columns) do all[k] = column:totable() end
  return all
end

local function looks_up(left, right, options)
  holds(gpu.lookup(left, right, options), "i64", joins.lookup(lists(left), lists(right), options))
end

local function joins_right(left, right)
  for _, how in ipairs {"inner", "left"} do
    local lefts, rights = gpu.join(left, right, {how = how})
    local expected = {joins.join(lists(left), lists(right), {how = how})}
    holds(lefts, "i64", expected[1])
    holds(rights, "i64", expected[2])
  end
end

local function drawn(n, pool, dtype)
  local values = {}
  for i = 1, n do values[i] = pool[math.random(#pool)] end
  return gpu.array(values, dtype)
end

-- Each gives a column of that length. Calls for the two sides overlap, but give other labels and types.
local sorts = {
  dense = function(n) return drawn(n, {-2, -1, 0, 1, math.random(2, 4)}, math.random(2) == 1 and "i8" or "i64") end,
  sparse = function(n) return drawn(n, {0, -1, math.mininteger, math.maxinteger, math.random(2) << 40}) end,
  wide = function(n) return drawn(n, {1, 1 << 30, -(1 << 30), math.random(3)}, "i32") end,
  floats = function(n) return drawn(n, {0.0, -0.0, 1, 2.5, NAN, INF}, math.random(2) == 1 and "f32" or "f64") end,
  mixed = function(n) return math.random(2) == 1 and drawn(n, {0, 1, 255}, "u8") or drawn(n, {-0.0, 1, 1.5, 256}) end,
  text = function(n) return drawn(n, {"", "a", "b", "ab", "c" .. math.random(2)}) end,
}
local SORTS = {"dense", "sparse", "wide", "floats", "mixed", "text"}

local function sides(names, left_rows, right_rows)
  local left, right = {}, {}
  for k, name in ipairs(names) do left[k], right[k] = sorts[name](left_rows), sorts[name](right_rows) end
  return left, right
end

local function random_sides(count)
  local names, lengths = {}, {1, 2, 30, 300}
  for k = 1, count do names[k] = SORTS[math.random(#SORTS)] end
  return sides(names, lengths[math.random(#lengths)], lengths[math.random(#lengths)])
end

local rounds = support.scale {cpu = 300, gpu = 2, emulator = 2, quick = 20}

describe("lookup on several columns", function()
  it("matches whole rows", function()
    holds(gpu.lookup({{1, 1, 2}, {"a", "b", "a"}}, {{2, 1, 1}, {"a", "a", "a"}}), "i64", {2, 0, 1})
  end)

  it("agrees with loops, whatever the columns hold", function()
    for _ = 1, rounds do looks_up(random_sides(math.random(4))) end
  end)

  unless_emulated("takes eight columns that no word holds", function()
    local _, right = sides({"sparse", "wide", "floats", "wide", "wide", "sparse", "text", "dense"}, 1, 500)
    local left = {}
    for k, column in ipairs(right) do left[k] = k == 5 and column:shift(1) or column:copy() end
    looks_up(left, right)
    joins_right(left, right)
  end)

  unless_emulated("does not take a value past one column's range for a step in the next", function()
    holds(gpu.lookup({{0, 0, 0, 1, 1}, {2, 3, 4, -1, 0}}, {{0, 0, 1, 1}, {0, 1, 0, 1}}), "i64", {0, 0, 0, 0, 3})
  end)

  it("refuses sides that do not agree", function()
    fails(function() gpu.lookup({{1}, {2}}, {1}) end, "lookup: ", "as many key columns, not 2 and 1")
    fails(function() gpu.lookup({{1}, {2, 3}}, {{1}, {2}}) end, "a key column of the left side has length 2")
    fails(function() gpu.join({{1}, {2}}, {{1}, {2, 3}}) end, "join: a key column of the right side has length 2")
    fails(function() gpu.lookup({{1}, {"a"}}, {{1}, {2}}) end, "cannot be mixed with text")
    fails(function() gpu.lookup({{1}, {1}, {1}, {1}, {1}, {1}, {1}, {1}, {1}}, {1}) end, "at most 8 columns")
  end)
end)

describe("lookup of the nearest", function()
  it("takes the last of equals before, and the first after", function()
    local times, keys = {5, 10, 11, 20, 25}, {20, 10, 20, 10}
    holds(gpu.lookup(times, keys, {match = "before"}), "i64", {0, 4, 4, 3, 3})
    holds(gpu.lookup(times, keys, {match = "after"}), "i64", {2, 2, 1, 1, 0})
    holds(gpu.lookup(times, keys, {match = "before", within = 1}), "i64", {0, 4, 4, 3, 0})
  end)

  it("agrees with loops, whatever the columns hold", function()
    for _ = 1, rounds do
      local left, right = random_sides(math.random(3))
      local last = left[#left]
      local limited = last.kind ~= "text" and last.dtype ~= "i64" and right[#right].dtype ~= "i64"
      looks_up(left, right, {match = math.random(2) == 1 and "before" or "after",
                             within = limited and ({0, 1, 1.5, INF, nil})[math.random(5)] or nil})
    end
  end)

  it("searches long groups", function()
    local function side(n) return {drawn(n, {3, 1 << 40, 7}), gpu.random(n, {seed = n, min = 1, max = 900})} end
    looks_up(side(400), side(2000), {match = "before", within = 1})
  end)

  unless_emulated("neither trusts nor spoils what is known of the order of text", function()
    local keys, sought = {}, {"z"}
    for k = 1, 200 do keys[k], sought[k // 2 + 2] = ("m%03d"):format(k), "a" .. k // 2 end
    for _, sorts_first in ipairs {true, false} do
      local right = gpu.array(keys):gather(gpu.range(0, 19999) % 200 + 1):eval()
      if sorts_first then right:sort() end
      assert.are.equal(20000, gpu.lookup(sought, right, {match = "before"})[1])
      assert.are.same(keys, right:sort():runs():totable())
    end
  end)

  unless_emulated("measures the distance exactly", function()
    local big, before = 1 << 62, {match = "before", within = 1}
    holds(gpu.lookup({big + 1, big + 2}, {big}, before), "i64", {1, 0})
    holds(gpu.lookup({math.maxinteger}, {math.mininteger}, before), "i64", {0})
    holds(gpu.lookup(gpu.array({-1}, "u64"), gpu.array {-2}, before), "i64", {0})
    holds(gpu.lookup({math.maxinteger}, {math.mininteger}, {match = "before", within = INF}), "i64", {1})
    holds(gpu.lookup({INF, 2.0}, {INF, -INF}, before), "i64", {1, 0})
  end)

  unless_emulated("takes dates of two units, gaps, and seconds as the limit", function()
    local trades = dates.of {"2024-01-02 09:30:01.001", "2024-01-02 09:30:01.002", dates.GAP, "2024-01-02 09:29:00.000"}
    local quotes = dates.of {"9999-12-31 00:00:00", dates.GAP, "2024-01-02 09:30:00", "3000-01-01 00:00:00"}
    holds(trades:lookup(quotes, {match = "before"}), "i64", {3, 3, 0, 0})
    holds(trades:lookup(quotes, {match = "before", within = 1.001}), "i64", {3, 0, 0, 0})
    holds(trades:lookup(quotes, {match = "after", within = 60}), "i64", {0, 0, 0, 3})
    holds(quotes:lookup(trades, {match = "after"}), "i64", {0, 0, 1, 0})
    holds(dates.of {"2024-01-02 09:30:00.000000001"}:lookup(quotes, {match = "after"}), "i64", {4})
    holds(gpu.lookup({"2024-01-03"}, quotes, {match = "before"}), "i64", {3})
  end)

  unless_emulated("measures a date that nanoseconds do not reach from where it is", function()
    local fine = dates.of {"2262-04-01 00:00:00.000000001", "1677-10-01 00:00:00.000000001", dates.GAP}
    local coarse = dates.of {"1677-09-01", "2262-05-01", "9999-12-31", "0001-01-01"}
    for days, found in pairs {[29] = 0, [31] = 1} do
      local before, after = {match = "before", within = days * 86400}, {match = "after", within = days * 86400}
      holds(coarse:lookup(fine, before), "i64", {0, found, 0, 0})
      holds(coarse:lookup(fine, after), "i64", {2 * found, 0, 0, 0})
      holds(fine:lookup(coarse, before), "i64", {0, found, 0})
      holds(fine:lookup(coarse, after), "i64", {2 * found, 0, 0})
    end
  end)

  it("takes empty sides", function()
    holds(gpu.lookup({}, {1}, {match = "before"}), "i64", {})
    holds(gpu.lookup({{"a"}, {1}}, {{}, {}}, {match = "after", within = 1}), "i64", {0})
  end)

  it("refuses options that make no sense", function()
    fails(function() gpu.lookup({1}, {1}, {match = "nearest"}) end, "unknown match 'nearest'")
    fails(function() gpu.lookup({1}, {1}, {within = 1}) end, "within needs match")
    fails(function() gpu.lookup({1}, {1}, {match = "after", within = -1}) end, "at least 0, not -1")
    fails(function() gpu.lookup({1}, {1}, {match = "after", within = NAN}) end, "at least 0")
    fails(function() gpu.lookup({"a"}, {"a"}, {match = "after", within = 1}) end, "not text")
  end)
end)

describe("join", function()
  it("gives every pair, in the order of the left and then of the right", function()
    joins_right({gpu.array {7, 9, 8, 7}}, {gpu.array {8, 7, 6, 7}})
    joins_right({gpu.array {7, 9, 8, 7}}, {gpu.array {8, 7}})
  end)

  it("agrees with loops, whatever the columns hold", function()
    for _ = 1, rounds do joins_right(random_sides(math.random(3))) end
  end)

  it("takes empty sides, and sides with nothing in common", function()
    local none, some = gpu.array({}, "i64"), gpu.array {1, 1}
    joins_right({none}, {some})
    joins_right({some}, {none})
    joins_right({some + 1}, {some})
  end)

  unless_emulated("takes views and recipes, and dates of two units", function()
    local x = gpu.range(1, 900):eval()
    joins_right({(x % 50):reverse(), x:scan() % 2}, {x:slice(1, -1, 9), x:slice(1, 100) % 2})
    joins_right({dates.of {"2024-01-02", dates.GAP, "2024-01-03"}},
                {dates.of {dates.GAP, "2024-01-02 00:00:00.001", "2024-01-03 00:00:00.000"}})
  end)

  it("refuses a result that cannot fit, before it takes memory for it", function()
    local same = gpu.full(1 << 18, 7):eval()
    local function explodes() gpu.join(same, same) end
    local cost = support.measure(function() fails(explodes, "out of memory", (1 << 36) .. " elements") end)
    assert.is_true(cost.bytes < 16 << 20, cost.bytes .. " bytes")
    fails(function() gpu.join(gpu.range(1, 1 << 44), {1}, {how = "left"}) end, "out of memory")
    fails(function() gpu.join({1}, {1}, {how = "outer"}) end, "unknown kind of join 'outer'", "left")
  end)
end)
