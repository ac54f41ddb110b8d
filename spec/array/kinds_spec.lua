-- Numbers, text and dates: the kind belongs to the values, whichever handle they are reached through.
local check = require "spec.support.check"
local csv = require "spec.support.csv"
local dates = require "spec.support.dates"
local support = require "spec.support"
local gpu, fails = support.gpu, support.fails
local unless_emulated = support.unless_emulated

local function samples()
  return {number = gpu.array {1, 2}, text = gpu.array {"a", "b"}, date = dates.of {"2021-12-31", "1969-01-02"}}
end

describe("x.kind", function()
  it("is the same for every view, copy and thread", function()
    for kind, x in pairs(samples()) do
      for _, same in ipairs {x, x:slice(2), x:reverse(), x:slice(1, 0), x:reshape {1, 2}, x:copy(), x:to "cpu"} do
        assert.are.equal(kind, same.kind)
      end
      assert.are.equal(kind, gpu.spawn(function() return x.kind end):join())
    end
  end)

  it("is number for masks, codes and seconds, and only text has labels", function()
    local x = samples()
    for _, numbers in ipairs {x.text:eq "a", x.text:cast "i32", x.date:cast "i64", x.date:date "day", gpu.array {}} do
      assert.are.equal("number", numbers.kind)
      assert.is_nil(numbers.labels)
    end
    assert.is_nil(x.date.labels)
  end)

  it("is what a file's column holds", function()
    local t = csv.read "a,b,c\n1,x,2021-12-31\n"
    assert.are.same({"number", "text", "date"}, {t.a.kind, t.b.kind, t.c.kind})
  end)
end)

describe("a write of another kind", function()
  local WRITES = {
    assign = function(to, from) to:assign(from) end,
    ["assign through a view"] = function(to, from) to:slice(1):assign(from) end,
    gather = function(to, from) from:gather({1, 2}, {out = to}) end,
    scatter = function(to, from) from:scatter({1, 2}, to) end,
    scan = function(to, from) from:scan("last", {out = to}) end,
    diff = function(to, from) from:diff("first", {out = to}) end,
    reduce = function(to, from) from:max {every = 1, out = to} end,
  }

  for name, write in pairs(WRITES) do
    it("by " .. name .. " is an error", function()
      for _, pair in ipairs {{"number", "text"}, {"number", "date"}, {"text", "number"}, {"text", "date"},
                             {"date", "text"}} do
        local x = samples()
        local to = x[pair[1]]
        fails(function() write(to, x[pair[2]]) end, "kinds_spec.lua:")
        assert.are.same({pair[1], samples()[pair[1]]:totable()}, {to.kind, to:totable()})
      end
    end)

    unless_emulated("by " .. name .. " takes numbers into dates as seconds", function()
      local d = samples().date
      local view = d:reverse()
      write(d, gpu.array {86400, 0})
      dates.holds(d, {"1970-01-02", "1970-01-01"})
      dates.holds(view, {"1970-01-01", "1970-01-02"})
      assert.are.equal("i64", d.dtype)
    end)
  end
end)

describe("a write into dates", function()
  it("of a fraction or a gap makes every view f64 for good, and changes no earlier result", function()
    for value, cells in pairs {[0.25] = {"1970-01-01 00:00:00.25", "1969-01-02 00:00:00"},
                               gap = {dates.GAP, "1969-01-02"}} do
      local d = samples().date
      local view, before = d:slice(2), d + 86400
      gpu.spawn(function() d[1] = value == "gap" and 0 / 0 or value end):join()
      dates.holds(d, cells)
      check.same(view[1], -364.0 * 86400)
      dates.holds(before, {"2022-01-01", "1969-01-03"})
      d:assign(0)
      assert.are.same({"f64", "f64", "i64"}, {d.dtype, view.dtype, before.dtype})
    end
  end)

  unless_emulated("of a finer unit keeps it, and the other elements", function()
    local d = samples().date
    d:slice(1, 1):assign(dates.of {"2024-01-02 09:30:00.000000001"})
    dates.holds(d, {"2024-01-02 09:30:00.000000001", "1969-01-02 00:00:00"})
    d:slice(2):assign(dates.of {"2000-02-29"})
    dates.holds(d, {"2024-01-02 09:30:00.000000001", "2000-02-29 00:00:00"})
  end)

  unless_emulated("takes date strings, and no others", function()
    local d = samples().date
    d:assign "2000-02-29"
    d[2] = "2015-01-01"
    fails(function() d[1] = "soon" end, "soon")
    dates.holds(d, {"2000-02-29", "2015-01-01"})
  end)
end)

describe("a write that another thread makes meanwhile is never lost by", function()
  -- Each call writes every element back as it was.
  local CALLS = {
    {"a scan with by", function(x, keys) x:scan("last", {by = keys, out = x}) end},
    {"a window", function(x) x:scan("last", {window = 3, out = x}) end},
    {"a diff with offsets", function(x) x:diff("first", {offsets = {0, 7, #x}, out = x}) end},
    {"a scan with a carry", function(x) x:scan("last", {window = 2, carry = {}, out = x}) end},
    {"a reduction", function(x) x:max {by = gpu.range(1, #x), spread = true, out = x} end},
  }
  for _, call in ipairs(support.scale {cpu = CALLS, emulator = {CALLS[1]}, quick = CALLS}) do
    it(call[1], function()
      local x, started, stop = gpu.zeros(2000, "i64"):eval(), gpu.channel(), gpu.channel()
      local keys = (gpu.range(1, #x) % 7):eval()
      local adder = gpu.spawn(function()
        for count = 1, math.maxinteger do
          gpu.scatter(1, {5}, x, {op = "add"})
          gpu.sync()
          if count == 1 then started:close() end
          if select(2, stop:receive(0)) == "closed" then return count end
        end
      end)
      finally(function() stop:close() end)
      started:receive(60)
      for _ = 1, support.scale {cpu = 200, emulator = 15} do call[2](x, keys) end
      stop:close()
      assert.are.equal(adder:join(), x[5])
    end)
  end
end)
