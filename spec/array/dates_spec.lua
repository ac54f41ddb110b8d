-- Dates: exact ticks inside, seconds outside, and gaps.
local check = require "spec.support.check"
local csv = require "spec.support.csv"
local dates = require "spec.support.dates"
local support = require "spec.support"
local gpu, fails, holds, same = support.gpu, support.fails, check.holds, check.same
local unless_emulated = support.unless_emulated

local DAY, GAP, NAN = 86400, dates.GAP, 0 / 0
local MORNING = 1704187800 -- 2024-01-02 09:30:00

local function days() return dates.of {"1970-01-03", "1970-01-11", "1970-01-06"} end
local function gappy() return dates.of {"1970-01-03", GAP, "1970-01-02", GAP} end

-- So many nanoseconds after that morning.
local function stamps(...)
  local cells = {}
  for k, nanoseconds in ipairs {...} do cells[k] = ("2024-01-02 09:30:00.%09d"):format(nanoseconds) end
  return cells
end

describe("cast to date", function()
  unless_emulated("takes seconds, with NaN for a gap", function()
    local whole, fine = gpu.array({DAY, -DAY}, "i32"):cast "date", gpu.array {MORNING + 0.000001, NAN}:cast "date"
    dates.holds(whole, {"1970-01-02", "1969-12-31"})
    dates.holds(fine, {"2024-01-02 09:30:00.000001", GAP})
    assert.are.same({"i64", "f64"}, {whole.dtype, fine.dtype})
  end)

  unless_emulated("takes text in the forms that read_csv reads", function()
    for _, cell in ipairs {"2021-12-31", "31.12.2021", "12/31/2021", "Dec 31 2021", "2021-12-31T01:30:00+01:30"} do
      dates.holds(gpu.cast({cell, "", cell}, "date"), {"2021-12-31", GAP, "2021-12-31"})
    end
    dates.holds(gpu.cast(stamps(2, 1), "date"), stamps(2, 1))
    fails(function() gpu.cast({"2021-12-31", "soon"}, "date"):eval() end, "cast", "soon")
    fails(function() gpu.cast({"2021-02-30"}, "date"):eval() end, "cast", "2021-02-30")
  end)

  unless_emulated("leaves dates as they are", function()
    dates.holds(dates.of(stamps(1)):cast "date", stamps(1))
  end)
end)

describe("stamps one nanosecond apart", function()
  it("differ, and subtract exactly", function()
    local d = dates.of(stamps(1, 2, 2))
    assert.are.same({false, true}, d:slice(1, 2):eq(d:slice(2)):totable())
    holds(d:slice(2) - d:slice(1, 2), "f64", {1e-9, 0})
  end)

  unless_emulated("sort, group, and are found", function()
    local d = dates.of(stamps(3, 1, 2, 1))
    dates.holds(d:sort(), stamps(1, 1, 2, 3))
    dates.holds(d:scan "min", stamps(3, 1, 1, 1))
    dates.holds(d:max {every = 2}, stamps(3, 2))
    holds(d:argsort {descending = true}, "i64", {1, 3, 2, 4})
    holds(d:diff {edge = 0}, "f64", {0, -2e-9, 1e-9, -1e-9})
    holds(gpu.full(4, 1):sum {by = d}, "i64", {2, 1, 1})
    holds(d:heads(), "bool", {true, true, true, true})
    holds(d:lookup(dates.of(stamps(2, 3))), "i64", {2, 0, 1, 0})
    holds(d:sort():search(d), "i64", {4, 1, 3, 1})
    holds(d:gt(stamps(1)[1]), "bool", {true, false, true, false})
    assert.is_false(d:equals(d:reverse()))
    same(d:argmin(), 2)
  end)

  unless_emulated("stay exact through a task, a channel and a carry", function()
    local channel, carry = gpu.channel(), {}
    gpu.spawn(function(d) channel:send(d:reverse():copy()) end, dates.of(stamps(1, 2))):join()
    dates.holds(channel:receive(), stamps(2, 1))
    dates.of(stamps(1)):diff {edge = 0, carry = carry}
    holds(dates.of(stamps(3)):diff {edge = 0, carry = carry}, "f64", {2e-9})
  end)

  unless_emulated("meet a coarser unit in their own", function()
    local fine, whole = dates.of(stamps(1)), dates.of {"2024-01-02 09:30:00"}
    dates.holds(gpu.concat(whole, fine), {"2024-01-02 09:30:00", stamps(1)[1]})
    dates.holds(gpu.maximum(whole, fine), stamps(1))
    dates.holds(gpu.where({false}, whole, fine), stamps(1))
    dates.holds(fine + DAY - DAY, stamps(1))
    holds(fine - whole, "f64", {1e-9})
    holds(whole:lt(fine), "bool", {true})
  end)
end)

describe("from outside, dates are seconds:", function()
  it("integers if they are whole and can have no gap, and otherwise floats", function()
    holds(days(), "i64", {2 * DAY, 10 * DAY, 5 * DAY})
    holds(dates.of {"1969-12-31 23:59:59.25", GAP}, "f64", {-0.75, NAN})
    same(days()[1], 2 * DAY)
    same(gappy()[1], 2.0 * DAY)
    same(gappy()[2], NAN)
    assert.are.same({MORNING + 0.5}, dates.of(stamps(500000000)):totable())
  end)

  unless_emulated("to functions, casts and comparisons with numbers", function()
    local d = dates.of {"2024-01-02 09:30:00.5", "1970-01-01 00:00:01.25"}
    holds(d:map(function(seconds) return seconds * 2 end), "f64", {2 * MORNING + 1, 2.5})
    holds(d:cast "i64", "i64", {MORNING, 1})
    holds(d:cast "f64", "f64", {MORNING + 0.5, 1.25})
    holds(d:gt(MORNING), "bool", {true, false})
    holds(d:eq {0, 1.25}, "bool", {false, true})
    holds(d:date "sec", "f64", {0, 1})
    same(days():max(), 10 * DAY)
    same(days():mean(), 17 * DAY / 3)
  end)
end)

describe("arithmetic", function()
  it("gives dates for a date plus or minus a number", function()
    dates.holds(days() + DAY, {"1970-01-04", "1970-01-12", "1970-01-07"})
    dates.holds(days() - DAY, {"1970-01-02", "1970-01-10", "1970-01-05"})
    assert.are.equal("i64", (days() + DAY).dtype)
  end)

  unless_emulated("does so on either side and with arrays, in microseconds at least for a float", function()
    local d = dates.of {"2024-01-02 09:30:00"}
    dates.holds(60 + d, {"2024-01-02 09:31:00"})
    dates.holds(d - gpu.array({60}, "u8"), {"2024-01-02 09:29:00"})
    dates.holds(d + 0.000001, {"2024-01-02 09:30:00.000001"})
    dates.holds(d - {0.25}, {"2024-01-02 09:29:59.75"})
    dates.holds(d + NAN, {GAP})
    dates.holds(dates.of(stamps(1)) + 1e-9, stamps(2))
  end)

  unless_emulated("gives dates for minimum, maximum, clamp and mean", function()
    local d = days()
    dates.holds(gpu.minimum(d, d:reverse()), {"1970-01-03", "1970-01-11", "1970-01-03"})
    dates.holds(gpu.maximum(d, d:reverse()), {"1970-01-06", "1970-01-11", "1970-01-06"})
    dates.holds(d:clamp("1970-01-04", 7 * DAY), {"1970-01-04", "1970-01-08", "1970-01-06"})
    dates.holds(d:mean {every = 2}, {"1970-01-07", "1970-01-06"})
    dates.holds(dates.of {"2024-01-02 09:30:00", "2024-01-02 09:30:01"}:mean {every = 2}, {"2024-01-02 09:30:00.5"})
  end)

  unless_emulated("gives seconds for a difference of dates, and plain numbers for all else", function()
    local d = days()
    for k, case in ipairs {
      {d - d:reverse(), {-3 * DAY, 0, 3 * DAY}}, {d:diff {edge = 0}, {0, 8 * DAY, -5 * DAY}}, {d // DAY, {2, 10, 5}},
      {d + d, {4 * DAY, 20 * DAY, 10 * DAY}}, {0 - d, {-2 * DAY, -10 * DAY, -5 * DAY}}, {d % DAY, {0, 0, 0}},
      {d * 1, {2 * DAY, 10 * DAY, 5 * DAY}}, {d:scan(), {2 * DAY, 12 * DAY, 17 * DAY}},
    } do
      assert.are.equal("number", case[1].kind, k)
      holds(case[1], "i64", case[2])
    end
    holds(dates.of {"1970-01-01 00:00:01.25"} * 2, "f64", {2.5})
  end)

  unless_emulated("that overflows is a fault, which leaves its target whole", function()
    local fine, late = dates.of(stamps(1)), dates.of {"9999-12-31"}
    for _, overflow in ipairs {
      function() return fine + 300 * 365 * DAY end, function() return fine - {600 * 365 * DAY} end,
      function() return late + math.maxinteger end, function() return late + 1e300 end,
      function() return gpu.concat(fine, late):slice(2) end, function() return gpu.cast({1e300}, "date") end,
    } do
      fails(function() overflow():eval() end, "dates_spec.lua:")
      fails(function() fine:assign(overflow()) end, "dates_spec.lua:")
    end
    local both = gpu.concat(late, late)
    fails(function() both:slice(2):assign(fine) end, "dates_spec.lua:")
    dates.holds(both, {"9999-12-31", "9999-12-31"})
    dates.holds(fine, stamps(1))
  end)
end)

describe("a string", function()
  it("is compared with dates as a date", function()
    holds(days():ge "1970-01-06", "bool", {false, true, true})
    fails(function() days():ge "soon" end, "soon")
  end)

  unless_emulated("is a date in every comparison, on either side", function()
    local d = days()
    holds(d:eq "6 Jan 1970", "bool", {false, false, true})
    holds(d:ne "1970-01-06 00:00:00.5", "bool", {true, true, true})
    holds(d:lt "1970-01-06 00:00:00.5", "bool", {true, false, true})
    holds(gpu.le("1970-01-06", d), "bool", {false, true, true})
  end)

  unless_emulated("is a date as fill, init, edge and outside, as seconds are", function()
    local d = days():slice(1, 2)
    for _, value in ipairs {"1970-01-05", 4 * DAY} do
      dates.holds(d:shift(1, {fill = value}), {"1970-01-05", "1970-01-03"})
      dates.holds(d:gather({9, 2}, {bounds = "skip", fill = value}), {"1970-01-05", "1970-01-11"})
      dates.holds(d:scan("max", {init = value}), {"1970-01-05", "1970-01-11"})
      dates.holds(d:diff("last", {edge = value}), {"1970-01-05", "1970-01-03"})
      holds(d:diff {outside = value}, "i64", {-2 * DAY, 8 * DAY})
    end
  end)
end)

describe("where and concat", function()
  unless_emulated("give dates if all their arrays are dates, and otherwise numbers", function()
    local d = days():slice(1, 1)
    dates.holds(gpu.where({false}, d, "2000-02-29"), {"2000-02-29"})
    dates.holds(gpu.where({true}, DAY, d), {"1970-01-02"})
    dates.holds(gpu.where({true}, NAN, d), {GAP})
    dates.holds(gpu.concat({0}, d), {"1970-01-01", "1970-01-03"})
    for _, numbers in ipairs {gpu.where({true}, d, gpu.array {5}), gpu.concat(d, gpu.array {5})} do
      assert.are.same({"number", 2 * DAY}, {numbers.kind, numbers[1]})
    end
  end)
end)

describe("a gap", function()
  it("stands where a shift has no value", function()
    local shifted = days():shift(1)
    dates.holds(shifted, {GAP, "1970-01-03", "1970-01-11"})
    holds(shifted, "f64", {NAN, 2 * DAY, 10 * DAY})
  end)

  unless_emulated("stands wherever else there is none", function()
    local d = days()
    dates.holds(d:shift(-1, {by = {1, 2, 1}}), {"1970-01-06", GAP, GAP})
    dates.holds(d:gather({0, 1}, {bounds = "skip"}), {GAP, "1970-01-03"})
    dates.holds(d:gather({1, 2, 3}, {where = {true, false, true}, out = days()}), {"1970-01-03", GAP, "1970-01-06"})
    dates.holds(d:scatter({3, 3, 1}, 3), {"1970-01-06", GAP, "1970-01-11"})
    dates.holds(d:scatter({3, 3, 1}, 3, {op = "min"}), {"1970-01-06", GAP, "1970-01-03"})
    dates.holds(d:scan("max", {exclusive = true}), {GAP, "1970-01-03", "1970-01-11"})
    dates.holds(d:scan("min", {exclusive = true}), {GAP, "1970-01-03", "1970-01-03"})
  end)

  unless_emulated("acts as NaN", function()
    local d, other = gappy(), dates.of {"1970-01-01", "1970-01-01", GAP, GAP}
    dates.holds(d + DAY, {"1970-01-04", GAP, "1970-01-03", GAP})
    dates.holds(gpu.minimum(d, other), {"1970-01-01", GAP, GAP, GAP})
    dates.holds(gpu.maximum(d, other), {"1970-01-03", GAP, GAP, GAP})
    dates.holds(d:scan "max", {"1970-01-03", GAP, GAP, GAP})
    dates.holds(d:sort(), {"1970-01-02", "1970-01-03", GAP, GAP})
    dates.holds(d:sort {descending = true}, {"1970-01-03", "1970-01-02", GAP, GAP})
    dates.holds(gpu.concat(d:slice(2, 2), dates.of(stamps(1))), {GAP, stamps(1)[1]})
    holds(d - other, "f64", {2 * DAY, NAN, NAN, NAN})
    holds(d:date "day", "f64", {3, NAN, 2, NAN})
    holds(d:isnan(), "bool", {false, true, false, true})
    holds(d:eq(d), "bool", {true, false, true, false})
    holds(d:ne(d), "bool", {false, true, false, true})
    holds(d:lt "2000-01-01", "bool", {true, false, true, false})
    holds(d:sort():heads(), "bool", {true, true, true, true})
    holds(d:lookup(d), "i64", {1, 0, 3, 0})
    holds(gpu.full(4, 1):sum {by = d}, "i64", {1, 1, 2})
    for _, name in ipairs {"min", "max", "mean"} do same(d[name](d), NAN, name) end
    same(d:argmax(), 2)
  end)

  it("is read back from a file as one", function()
    local path = support.file("out.csv", "")
    gpu.write_csv(path, {d = days():shift(1)})
    assert.are.same({"f64", {"nan", 2 * DAY, 10 * DAY}}, csv.contents(gpu.read_csv(path).d))
  end)
end)

describe("dates", function()
  unless_emulated("keep their unit through a write that fails", function()
    local d = days()
    fails(function() gpu.gather(dates.of(stamps(1)), {9}, {out = d:slice(3)}) end, "index 9")
    holds(d, "i64", {2 * DAY, 10 * DAY, 5 * DAY})
    d[1] = "9999-01-01"
    assert.are.equal(9999, d:date "year"[1])
  end)

  unless_emulated("resume a carry after a chunk in which nothing counted", function()
    local highest, lowest = {}, {}
    days():max {where = {false, false, false}, empty = 0, carry = highest}
    assert.are.equal(2 * DAY, gappy():max {where = {true, false, true, false}, empty = 0, carry = highest})
    days():min {where = {false, false, false}, empty = 0, carry = lowest}
    assert.are.equal(2 * DAY + 0.5, (days() + 0.5):min {empty = 0, carry = lowest})
  end)

  unless_emulated("take a bound that lies beyond them all", function()
    local fine = dates.of(stamps(1, 2))
    assert.is_true(fine:clamp("0001-01-01", "9999-12-31"):equals(fine))
    assert.is_true(fine:clamp(-math.huge, math.huge):equals(fine))
    assert.are.equal(10 * DAY, days():max {init = math.mininteger})
    fails(function() return gpu.maximum(fine, "9999-12-31") end, "out of range")
  end)

  unless_emulated("take a list of strings as a scan's init", function()
    holds(days():scan("max", {init = {"1970-01-05", "1970-01-01", "1970-01-01"}}), "i64", {4 * DAY, 10 * DAY, 10 * DAY})
  end)

  unless_emulated("are not made of seconds that a scatter skips", function()
    holds(gpu.scatter({1e300, 5}, {1, 2}, days(), {where = {false, true}}), "f64", {2 * DAY, 5, 5 * DAY})
    holds(gpu.scatter({math.huge, 5}, {9, 2}, days(), {bounds = "skip"}), "f64", {2 * DAY, 5, 5 * DAY})
  end)

  unless_emulated("stay whole through a shift by 0", function() assert.are.equal("i64", days():shift(0).dtype) end)
end)
