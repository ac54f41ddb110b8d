local check = require "spec.support.check"
local groups = require "spec.support.groups"
local oracle = require "spec.support.oracle"
local python = require "spec.support.python"
local series = require "spec.support.series"
local support = require "spec.support"
local gpu, fails, holds, same, uploaded = support.gpu, support.fails, check.holds, check.same, check.uploaded

local NAN, INF = 0 / 0, 1 / 0
local n = support.scale {cpu = 601, emulator = 201, gpu = 30001}

local function readings()
  return oracle.build("f64", n, function() return math.random(5) > 2 and NAN or math.random() end)
end
local function steps() return math.random(0, 3) end

describe("fillnan", function()
  -- The emulator would spend its time compiling; the first test leaves that to it.
  local tier = gpu.tier()
  before_each(function() gpu.tier(support.emulator and "interpreted" or tier) end)
  after_each(function() gpu.tier(tier) end)

  it("fills forward in one pass, and in place", function()
    gpu.tier(tier)
    local model = readings()
    local x, expected = check.upload(model), series.fillnan(model, "forward", {})
    assert.are.equal(1, support.measure(function() x:fillnan "forward":eval() end).passes)
    assert.are.equal(x, x:fillnan("forward", {out = x}))
    same(x, expected)
  end)

  for _, kind in ipairs(support.scale {cpu = {false, table.unpack(groups.kinds)}, emulator = {"by"}}) do
    it("agrees with a loop, with " .. (kind or "no segments"), function()
      for k, how in ipairs {7.0, "forward", "backward", "linear", "linear"} do
        for _, limit in ipairs {false, 2} do
          local x, options = readings(), kind and groups.random(kind, n, 9) or {}
          options.limit, options.on = limit or nil, k == 5 and series.times("i32", n, options, steps) or nil
          same(check.upload(x):fillnan(how, uploaded(options)), series.fillnan(x, how, options), check.describe(how))
        end
      end
    end)
  end

  it("keeps the type and the shape, and goes along an axis", function()
    local x = gpu.array({{1, NAN, 4}, {NAN, 2, NAN}, {5, NAN, NAN}}, "f16")
    assert.are.same({3, 3}, x:fillnan(0).shape)
    holds(x:fillnan("linear", {axis = 1, on = {0, 3, 4}}):cast "f32", "f32", {1, NAN, 4, 4, 2, NAN, 5, NAN, NAN})
    holds(x:fillnan("backward", {axis = 2}):cast "f32", "f32", {1, 4, 4, 2, 2, NAN, 5, NAN, NAN})
    local filled = x:fillnan {7, 8, 9}
    assert.are.equal("f16", filled.dtype)
    assert.are.same({1, 8, 4, 7, 2, 9, 5, 8, 9}, filled:totable())
    holds(gpu.fillnan({1, 2}, 0.5), "i64", {1, 2})
    holds(gpu.zeros(0):fillnan("linear", {on = {}}), "f64", {})
  end)

  it("interpolates up to infinities and the greatest floats", function()
    holds(gpu.fillnan({INF, NAN, 1, NAN, -INF, NAN, INF, NAN, INF}, "linear"), "f64",
          {INF, INF, 1, -INF, -INF, NAN, INF, INF, INF})
    holds(gpu.fillnan({-1.5e308, NAN, 1.5e308}, "linear"), "f64", {-1.5e308, 0, 1.5e308})
    holds(gpu.fillnan({0, NAN, 4}, "linear", {on = {math.mininteger, 0, math.maxinteger}}), "f64", {0, 2, 4})
    local far = 2.0 ^ 1023
    holds(gpu.fillnan({0, NAN, NAN, 4}, "linear", {on = {-far, 0, far / 2, far}}), "f64", {0, 2, 3, 4})
  end)

  it("fills the gaps of dates, to the tick", function()
    local first, last = "2024-03-01 00:00:00.000000005", "2024-03-01 00:00:00.000000001"
    local dates = gpu.array {first, "", last, ""}:cast "date"
    local function since(x) return (x - last):map(function(v) return v * 1e9 end):round() end
    holds(since(dates:fillnan "linear"), "f64", {4, 2, 0, NAN})
    holds(since(dates:fillnan "forward"), "f64", {4, 4, 0, 0})
    holds(since(dates:fillnan(first, {limit = 1})), "f64", {4, 4, 0, NAN})
    local days = gpu.array {"1970-01-02", ""}:cast "date":fillnan(0)
    assert.are.same({"date", "i64", {86400, 0}}, {days.kind, days.dtype, days:totable()})
  end)

  it("is recorded", function()
    local x, on = gpu.array {1, NAN, 3}, gpu.array {0, 1, 4}
    local frame <close> = gpu.record(function() x:fillnan("linear", {on = on, out = x}) end)
    x[3] = 9
    frame()
    holds(x, "f64", {1, 3, 9})
  end)

  it("refuses what it cannot do, and writes nothing", function()
    local x = gpu.array {1, NAN, 3}
    for words, work in pairs {
      ["'forward'"] = function() x:fillnan "forwards" end,
      ["'linear'"] = function() x:cast "date":fillnan "liner" end,
      ["a value, \"forward\""] = function() x:fillnan() end,
      ["limit must be at least 1, not 0"] = function() x:fillnan(0, {limit = 0}) end,
      ["'on' is only for"] = function() x:fillnan("forward", {on = x}) end,
      ["does at position 3"] = function() x:fillnan("linear", {on = {1, 3, 2}, out = x}) end,
      ["the input is text"] = function() gpu.fillnan({"a"}, "forward") end,
      ["the value is text"] = function() x:fillnan {"a", "b", "c"} end,
      ["the value has length 1, but 3"] = function() x:fillnan {1} end,
      ["cannot become i64"] = function() x:fillnan(0, {out = gpu.zeros(3, "i64")}) end,
    } do
      fails(work, words)
    end
    holds(x, "f64", {1, NAN, 3})
  end)
end)

python.it("fillnan and windows by time agree with pandas", function()
  local folder, keys = support.folder(), gpu.random(n, {seed = 1, min = 1, max = 4, dtype = "i64"})
  local x, ms = check.upload(readings()), gpu.random(n, {seed = 2, min = 1, max = 900, dtype = "i64"}):scan()
  for name, column in pairs {x = x, ms = ms, k = keys} do gpu.save(("%s/%s.npy"):format(folder, name), column) end
  local on = (ms / 1000):cast "date"
  local cases = {
    ["x.fillna(7, limit=5)"] = x:fillnan(7, {limit = 5}),
    ["g.ffill(limit=2)"] = x:fillnan("forward", {by = keys, limit = 2}),
    ["x.bfill(limit=1)"] = x:fillnan("backward", {limit = 1}),
    ["x.interpolate(limit=2, limit_area='inside')"] = x:fillnan("linear", {limit = 2}),
    ["x.interpolate('time', limit_area='inside')"] = x:fillnan("linear", {on = on}),
    ["x.rolling(5, min_periods=3).max()"] = x:scan("max", {window = 5, min_count = 3, skipnan = true}),
    ["x.rolling('2500ms').sum()"] = x:scan {window = 2.5, on = on, min_count = 1, skipnan = true},
    ["g.transform(lambda x: x.rolling('20s', min_periods=4).std())"] =
      x:scan("std", {window = 20, on = on, by = keys, min_count = 4, skipnan = true}),
  }
  local lines, order = {"import numpy as np, pandas as pd",
                        "x = pd.Series(np.load('x.npy'), pd.to_datetime(np.load('ms.npy'), unit='ms'))",
                        "g = x.groupby(np.load('k.npy'))"}, {}
  for call in pairs(cases) do
    order[#order + 1] = call
    lines[#lines + 1] = ("np.save('%d.npy', %s.to_numpy())"):format(#order, call)
  end
  python.run(folder, table.concat(lines, "\n"))
  for k, call in ipairs(order) do
    assert.is_true(cases[call]:fillnan(-1):allclose(gpu.load(("%s/%d.npy"):format(folder, k)):fillnan(-1)), call)
  end
end)
