local check = require "spec.support.check"
local cuttings = require "spec.support.cuttings"
local groups = require "spec.support.groups"
local oracle = require "spec.support.oracle"
local series = require "spec.support.series"
local support = require "spec.support"
local gpu, fails, holds, same, uploaded = support.gpu, support.fails, check.holds, check.same, check.uploaded

local NAN, compose = 0 / 0, cuttings.compose
local n = support.scale {cpu = 601, emulator = 201}

local function add(a, b) return a + b end
local function later(_, b) return b end
local function maps(length) return check.download(cuttings.maps(length)) end
local function bursts() return ({0, 0, 1, 1, 2, 3, 5, 40})[math.random(8)] end
local function readings(length)
  return oracle.build("f64", length, function() return math.random(3) == 1 and NAN or math.random(-9, 9) + 0.0 end)
end

local function segmented(kind, mean, more)
  local options = groups.random(kind or "every", n, mean, more)
  if not kind then options.every = nil end
  return options
end

local function agrees(x, op, f, options, blank)
  same(check.upload(x):scan(op, uploaded(options)), series.scan(x, f, options, blank), check.describe(options))
end

-- The emulator would spend its time compiling; the first test leaves that to it.
local tier = gpu.tier()
before_each(function() gpu.tier(support.emulator and "interpreted" or tier) end)
after_each(function() gpu.tier(tier) end)

describe("a window by time", function()
  it("finds its start in a long array, across bursts and pauses", function()
    gpu.tier(tier)
    local length = support.scale {cpu = 70000, emulator = 2100, gpu = 300000}
    local on = series.times("i64", length, {}, function() return math.random(900) == 1 and 5000 or bursts() end)
    for _, width in ipairs {1, 7, 3000, 100000} do
      local first = 1
      same(gpu.range(1, length):scan("first", {window = width, on = check.upload(on)}),
           oracle.build("i64", length, function(i)
             while on[first] <= on[i] - width do first = first + 1 end
             return first
           end))
    end
  end)

  local variants = {{}, {reverse = true}, {exclusive = true, init = 0x30005}, {init = maps(n)}}
  for _, kind in ipairs(support.scale {cpu = {false, table.unpack(groups.kinds)}, emulator = {"by"}}) do
    it("keeps the order of a function's operands, with " .. (kind or "no segments"), function()
      for _, more in ipairs(variants) do
        for dtype, width in pairs {i32 = 12, f64 = 14.5} do
          local options = segmented(kind, 60, more)
          options.window, options.on = width, series.times(dtype, n, options, bursts)
          agrees(maps(n), compose, compose, options)
        end
      end
    end)
  end

  it("compares floats as Lua does, however they round", function()
    local tenths = oracle.build("f64", n, function(i) return (i // 2 - n // 4) * 0.1 end)
    local odd = oracle.build("f64", 14, function(i)
      return ({-1.7e308, -1e300, -2 ^ 53, -1, -1e-300, -5e-324, -0.0, 0, 5e-324, 1, 2 ^ 53, 2 ^ 53 + 2, 1e300,
               1.7e308})[i] * 1.0
    end)
    local late = oracle.build("f64", n, function(i) return 2 ^ 52 - n // 2 + i * 0.75 end)
    for _, case in ipairs {{tenths, 0.1, 0.2, 0.3, 0.5, 0.7}, {odd, 5e-324, 1e-20, 1, 2, 1e300, 1.7e308},
                           {late, 0.4, 1, 1.5, 2.6, 4}} do
      for k = 2, #case do agrees(maps(#case[1]), compose, compose, {window = case[k], on = case[1]}) end
    end
  end)

  it("takes times of any type, to the ends of its range", function()
    local x, least, most = gpu.array {1, 10, 100, 1000}, math.mininteger, math.maxinteger
    local ends = gpu.array {least, least + 1, most - 1, most}
    holds(x:scan {window = 2, on = ends}, "i64", {1, 11, 100, 1100})
    holds(x:scan {window = most, on = ends, reverse = true}, "i64", {11, 10, 1100, 1000})
    holds(x:scan {window = 2 ^ 64, on = ends}, "i64", {1, 11, 111, 1111})
    holds(x:scan {window = 2.5, on = gpu.array({0, 2, -3, -1}, "u64")}, "i64", {1, 11, 100, 1100})
    holds(x:scan {window = 255, on = gpu.array({-128, 0, 126, 127}, "i8")}, "i64", {1, 11, 111, 1110})
    holds(x:scan {window = 1, on = gpu.array({0.5, 1, 1.5, 3}, "f16")}, "i64", {1, 11, 110, 1000})
  end)

  it("is in seconds for dates of any unit", function()
    local x = gpu.array {1, 10, 100}
    local function at(list) return gpu.array(list):cast "date" end
    local ms = at {"2024-03-01 00:00:00.001", "2024-03-01 00:00:00.070", "2024-03-01 00:00:00.071"}
    holds(x:scan {window = 0.07, on = ms}, "i64", {1, 11, 110})
    holds(x:scan {window = 0.0701, on = ms}, "i64", {1, 11, 111})
    local ns = at {"2024-03-01 00:00:00.000000001", "2024-03-01 00:00:00.000000002", "2024-03-01 00:00:00.000000003"}
    holds(x:scan {window = 2e-9, on = ns}, "i64", {1, 11, 110})
    holds(x:scan {window = math.maxinteger, on = ns}, "i64", {1, 11, 111})
    holds(x:scan {window = 2 * 86400, on = at {"1969-12-31", "1970-01-01", "1970-01-02"}}, "i64", {1, 11, 110})
  end)

  it("keeps huge values, infinities and NaN within their windows", function()
    local on = {1, 2, 3, 4, 5, 6, 7, 8, 9}
    holds(gpu.scan({1e30, 1, 1, 1 / 0, 1, 1, NAN, 1, 1}, {window = 2, on = on}), "f64",
          {1e30, 1e30, 2, 1 / 0, 1 / 0, 2, NAN, NAN, 2})
    holds(gpu.scan({2 ^ 900, 2 ^ 900, 2 ^ -900, 2 ^ -900}, "mul", {window = 4, on = {3, 4, 5, 6}}), "f64",
          {2 ^ 900, 1 / 0, 2 ^ 900, 1})
  end)

  it("takes statistics, text, zips and out", function()
    local x, on = gpu.array {2.0, 4, 9, 1}, gpu.array {0, 1, 1, 3}
    holds(x:scan("mean", {window = 2, on = on}), "f64", {2, 3, 5, 1})
    holds(x:scan("mean", {window = 2, on = on, by = {1, 2, 1, 2}, exclusive = true}), "f64", {NAN, NAN, 2, NAN})
    holds(x:scan("var", {window = 2, on = on}), "f64", {NAN, 2, 13, NAN})
    assert.are.same({"b", "a", "a", "d"}, gpu.scan({"b", "a", "c", "d"}, "min", {window = 2, on = on}):totable())
    local products = {gpu.zip(x, x, x, x, x + 1):scan("mul", {window = 2, on = on})}
    holds(products[5], "f64", {3, 15, 150, 2})
    holds(gpu.scan({}, {window = 2, on = {}}), "i64", {})
    assert.are.equal(on, on:scan {window = 2, on = on, out = on})
    holds(on, "i64", {0, 1, 2, 3})
  end)

  it("goes along an axis, with times for one line or for all", function()
    local x = gpu.array {{1, 2, 4}, {8, 16, 32}, {64, 128, 256}}
    holds(x:scan {axis = 1, window = 2, on = {0, 1, 5}}, "i64", {1, 2, 4, 9, 18, 36, 64, 128, 256})
    holds(x:scan {axis = 2, window = 2, on = {0, 1, 5}}, "i64", {1, 3, 4, 8, 24, 32, 64, 192, 256})
    holds(x:scan {axis = 1, window = 57, on = x}, "i64", {1, 2, 4, 9, 18, 36, 72, 128, 256})
    fails(function() x:scan {axis = 1, window = 2, on = gpu.array {{1, 5, 1}, {2, 4, 2}, {3, 6, 3}}} end, "position 5")
    fails(function() x:scan {axis = 1, window = 2, on = x:reshape {1, 9}} end, "shapes differ")
  end)

  it("lets a function fault only on rows that share a window", function()
    local function near(a, b)
      if b - a > 50 then error "too far" end
      return b
    end
    local x = gpu.array {1, 2, 100, 101, 200}
    for _, on in ipairs {x, x:cast "f64"} do same(x:scan(near, {window = 9, on = on}), check.download(x)) end
    fails(function() x:scan(near, {window = 99, on = x}):eval() end, "too far")
  end)

  it("names the time that falls or is missing, and writes nothing", function()
    local x = gpu.array {1, 2, 3, 4}
    for words, options in pairs {
      ["must not fall, but does at position 3"] = {on = {1, 2, 1, 2}, reverse = true},
      ["within a segment, but does at position 4"] = {on = {5, 2, 6, 1}, by = {2, 1, 2, 1}},
      ["infinities, but has one at position 1"] = {on = {NAN, 2, 3, 4}, by = {2, 1, 2, 1}},
      ["infinities, but has one at position 4"] = {on = {1, 2, 3, 1 / 0}},
      ["infinities, but has one at position 2"] = {on = gpu.array {1, NAN, 3, 4}:cast "date"},
      ["'on' has length 1, but 4"] = {on = {1}},
      ["'on' is text"] = {on = {"a", "b", "c", "d"}},
      ["above 0, not 0"] = {on = x, window = 0},
      ["above 0, not inf"] = {on = x, window = 1 / 0},
      ["window must be a number"] = {on = x, window = "5min"},
      ["window must be an integer"] = {window = 1.5},
      ["min_count must be at least 0"] = {min_count = -1},
      ["at most the window, 2, not 3"] = {min_count = 3},
      ["f64 values cannot become i64"] = {min_count = 1},
    } do
      options.window, options.out = options.window or 2, x
      fails(function() x:scan(options) end, words)
    end
    fails(function() x:scan {on = x} end, "'on' needs 'window'")
    fails(function() x:scan {min_count = 1} end, "'min_count' needs 'window'")
    holds(x, "i64", {1, 2, 3, 4})
  end)

  it("is replayed on new times, and checks them", function()
    local x, on, out = gpu.array {1, 10, 100, 1000}, gpu.array {1, 1, 2, 2}, gpu.zeros(4, "i64")
    local by = gpu.groups {2, 1, 2, 1}
    local frame <close> = gpu.record(function() x:scan {window = 2, on = on, by = by, out = out} end)
    on:assign(gpu.array {1, 1, 2, 3})
    frame()
    holds(out, "i64", {1, 10, 101, 1000})
    on[3] = 0
    fails(function() gpu.sync(frame()) end, "position 3")
    holds(out, "i64", {1, 10, 101, 1000})
  end)

  it("carries times of a finer unit, and refuses a fall between chunks", function()
    local function chunk(carry, on) return gpu.scan({1, 1}, {window = 2, on = on, carry = carry}) end
    local carry = {}
    holds(chunk(carry, gpu.array {10, 11}:cast "date"), "i64", {1, 2})
    holds(chunk(carry, gpu.array {11.5, 12}:cast "date"), "i64", {3, 3})
    fails(function() chunk(carry, gpu.array {11, 13}:cast "date") end, "position 1")
    fails(function() chunk(carry, {13, 14}) end, "another type")
    fails(function() gpu.scan({1}, {window = 2, carry = carry}) end, "belongs to a scan (add, window = 2, on)")
    holds(chunk(carry, gpu.array {13, 14}:cast "date"), "i64", {3, 2})
  end)
end)

describe("min_count", function()
  for _, kind in ipairs(support.scale {cpu = {false, "runs", "by"}, emulator = {"runs"}}) do
    it("counts what is in each window, with " .. (kind or "no segments"), function()
      for _, more in ipairs {{}, {skipnan = true}, {skipnan = true, reverse = true, exclusive = true, init = 2.0}} do
        for _, by_time in ipairs {false, true} do
          local options = segmented(kind, 30, more)
          options.window, options.min_count = 6, 3
          options.on = by_time and series.times("i64", n, options, bursts) or nil
          agrees(readings(n), "add", add, options)
          agrees(readings(n), later, later, options)
        end
      end
    end)
  end

  it("counts for statistics, and in each column that skips alone", function()
    local x, y = gpu.array {1, NAN, 3, 5}, gpu.array {NAN, 2, 2, 2}
    local options = {window = 3, min_count = 2, skipnan = true}
    holds(x:scan("mean", options), "f64", {NAN, NAN, 2, 4})
    holds(x:scan("var", {window = 3, min_count = 3, ddof = 0, skipnan = true}), "f64", {NAN, NAN, NAN, NAN})
    holds(gpu.scan({1, 3, 5}, "mean", {window = 2, min_count = 2}), "f64", {NAN, 2, 4})
    local a, b, c = gpu.zip(x, y:shift(1, {fill = NAN}), 1):scan(options)
    holds(a, "f64", {NAN, NAN, 4, 8})
    holds(b, "f64", {NAN, NAN, NAN, 4})
    holds(c, "f64", {NAN, 2, 3, 3})
    local function sums(p, q, r, s) return p + r, q + s end
    holds(select(2, gpu.zip(x, y):scan(sums, options)), "f64", {NAN, NAN, NAN, 4})
  end)

  it("leaves a gap in dates, and the empty label in text", function()
    local options = {window = 2, min_count = 2}
    local latest = gpu.array {5, 4}:cast "date":scan("max", options)
    assert.are.equal("date", latest.kind)
    holds(latest:cast "f64", "f64", {NAN, 5})
    assert.are.same({"", "b"}, gpu.scan({"b", "a"}, "max", options):totable())
  end)
end)
