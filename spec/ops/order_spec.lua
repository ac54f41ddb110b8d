local check = require "spec.support.check"
local data = require "spec.support.data"
local dates = require "spec.support.dates"
local groups = require "spec.support.groups"
local oracle = require "spec.support.oracle"
local order = require "spec.support.order"
local support = require "spec.support"
local gpu, holds, fails, special = support.gpu, check.holds, support.fails, order.special_values
local unless_compiled = support.unless_compiled

-- Too many for a GPU to sort in one launch.
local LONG = support.scale {cpu = 3001, gpu = 20011}

local function agrees(name, keys, options)
  local context = ("%s(%s, %s)"):format(name, check.describe(keys), check.describe(options))
  check.same(gpu[name](check.uploaded(keys), check.uploaded(options)), order[name](keys, options), context)
end

describe("with segments", function()
  it("a sorted segment keeps its own positions", function()
    local x, by = gpu.array {5, 9, 3, 7, 4}, {1, 2, 1, 2, 1}
    holds(x:sort {by = by}, "i64", {3, 7, 4, 9, 5})
    holds(x:argsort {by = by}, "i64", {3, 4, 5, 2, 1})
    holds(x:rank {by = gpu.groups(by)}, "i64", {3, 2, 1, 1, 2})
    local values, positions = x:top(2, {by = by})
    holds(values, "i64", {5, 4, 9, 7})
    holds(positions, "i64", {1, 5, 2, 4})
  end)

  for _, kind in ipairs(support.cpu and groups.kinds or {"offsets", "by"}) do
    it("sort, argsort and rank take " .. kind, function()
      for _, n in ipairs(support.scale {cpu = {0, 1, 37, LONG}, gpu = {LONG}, emulator = {0, LONG}}) do
        local inputs = {data.random("f64", n), special("f32", n), data.random("i8", n)}
        for _, x in ipairs {table.unpack(inputs, 1, support.cpu and #inputs or 1)} do
          local mean, descending = math.random(2, 90), math.random(2) == 1
          agrees("sort", x, groups.random(kind, n, mean, {descending = descending}))
          agrees("argsort", x, groups.random(kind, n, mean, {descending = descending}))
          for _, ties in ipairs(support.cpu and {"first", "min", "dense"} or {"min"}) do
            agrees("rank", x, groups.random(kind, n, mean, {descending = descending, ties = ties}))
          end
        end
      end
    end)
  end

  unless_compiled("zeros of both signs keep their order in a segment", function()
    local x = oracle.build("f64", LONG, function() return math.random(2) == 1 and 0.0 or -0.0 end)
    agrees("sort", x, groups.random("by", LONG, 50))
  end)

  unless_compiled("keys may be sparse, or several", function()
    local x, sparse = data.random("f32", LONG), special("i64", LONG)
    for _, by in ipairs {sparse, {special("f64", LONG), sparse}, data.random("i64", LONG)} do
      agrees("sort", x, {by = by})
      agrees("rank", x, {by = by, ties = "dense"})
    end
  end)
end)

describe("several keys", function()
  it("each have a direction", function()
    holds(gpu.argsort({{1, 2, 1, 2}, {5, 5, 6, 6}}, {descending = {true, false}}), "i64", {2, 4, 1, 3})
    for _, n in ipairs(support.cpu and {99, LONG} or {LONG}) do
      local keys = {data.between("i16", n, -2, 2), special("f64", n), data.between("u8", n, 7, 9)}
      agrees("argsort", keys, {descending = {true, false, true}})
      if support.cpu then agrees("rank", keys, {descending = {false, true, false}, ties = "min"}) end
    end
  end)

  unless_compiled("may be eight whole words, within segments", function()
    local keys = {}
    for k = 1, 8 do keys[k] = oracle.build("i64", 99, function() return math.random(0, 1) * math.maxinteger - k end) end
    agrees("rank", keys, {ties = "dense", every = 50})
  end)

  it("of many bits are right however many rows their leading bits leave tied", function()
    local n = support.scale {cpu = 1 << 20, emulator = 1 << 17, gpu = 1 << 23}
    local i = gpu.range(0, n - 1)
    for _, tied in ipairs(support.cpu and {0, n // 32, n} or {n // 32}) do
      -- Row i of the sorted keys. The first `tied` come in fours, of which the middle two are equal.
      local leading, within = gpu.where(i:lt(tied), i & ~3, i), gpu.where(i:lt(tied), i & 3, 0)
      local major, minor = leading * ((1 << 41) // n - 1) + within // 3, gpu.where(within:eq(0), 0, 1 << 40) + leading
      local shuffle = (i * 2654435761 % n + 1):eval()
      local keys = {major:gather(shuffle):eval(), minor:gather(shuffle):eval()}
      local ranks = gpu.where(within:eq(2), i, i + 1):gather(shuffle)
      assert.is_true(gpu.rank(keys, {ties = "min"}):equals(ranks))
      if support.cpu then
        local positions = gpu.argsort(keys)
        local sorted = (ranks:gather(positions) * (n + 1) + positions):eval()
        assert.is_true(sorted:slice(1, -2):lt(sorted:slice(2)):all())
      end
    end
  end)
end)

describe("rank", function()
  it("counts from 1, with three rules for ties", function()
    local x = gpu.array {20, 0 / 0, 10, 20, 30, 0 / 0}
    holds(x:rank(), "i64", {2, 5, 1, 3, 4, 6})
    holds(x:rank {ties = "min"}, "i64", {2, 5, 1, 2, 4, 5})
    holds(x:rank {ties = "dense", descending = true}, "i64", {2, 4, 3, 2, 1, 4})
  end)

  unless_compiled("ties equal values of every type", function()
    for _, dtype in ipairs(data.types) do
      for _, n in ipairs {0, 200, LONG} do agrees("rank", special(dtype, n), {ties = "min", descending = n == 200}) end
    end
    holds(gpu.full(3, 7):rank {ties = "dense"}, "i64", {1, 1, 1})
  end)
end)

describe("text and dates", function()
  unless_compiled("are ranked by bytes and by time, with gaps last", function()
    local n = 9000
    local text = gpu.array {"pear", "fig", "apple", "plum"}:gather(gpu.range(1, n) % 4 + 1)
    local values, positions = text:top(2)
    assert.are.same({{"plum", "plum"}, {3, 7}}, {values:totable(), positions:totable()})
    assert.are.same({"apple", "fig", "pear", "plum"}, text:slice(1, 4):sort {every = 2}:totable())
    holds(text:slice(1, 4):rank(), "i64", {2, 1, 4, 3})
    local days = gpu.concat(gpu.full(n, 0 / 0), {86400.0, 0.0}):cast "date"
    dates.holds(days:top(2, {smallest = true}), {"1970-01-01", "1970-01-02"})
    holds(select(2, days:top(3, {smallest = true})), "i64", {n + 2, n + 1, 1})
    holds(select(2, days:top(3)), "i64", {n + 1, n + 2, 1})
    holds(select(2, days:top(1, {smallest = true, every = n})), "i64", {1, n + 2})
  end)
end)

describe("out", function()
  unless_compiled("may be the input, or a view", function()
    local x = gpu.array {3, 1, 2, 9}
    assert.equal(x, x:sort {out = x, descending = true})
    holds(x, "i64", {9, 3, 2, 1})
    x:argsort {out = x:reverse()}
    holds(x, "i64", {1, 2, 3, 4})
    x:rank {out = x, descending = true}
    holds(x, "i64", {4, 3, 2, 1})
    local values, positions = gpu.zeros(2, "f64"), gpu.zeros(2, "i32")
    x:top(2, {smallest = true, out = {values, positions}})
    holds(values, "f64", {1, 2})
    holds(positions, "i32", {4, 3})
    fails(function() x:search(1) end, "out of order")
  end)
end)

describe("bad arguments", function()
  it("are refused before any work", function()
    local x, short = gpu.array {1.5, 2, 3}, gpu.zeros(2, "f64"):eval()
    local cost = support.measure(function()
      fails(function() x:top(-1) end, "the count")
      fails(function() x:top() end, "the count")
      fails(function() x:top(1, {descending = true}) end, "descending")
      fails(function() x:top(1, {out = short}) end, "out must be a list")
      fails(function() x:top(1, {out = {short}}) end, "has length 2, but 1 is needed")
      fails(function() x:rank {ties = "average"} end, "rule for ties", "average")
      fails(function() x:sort {out = short} end, "has length 2, but 3 is needed")
      fails(function() x:sort {every = 0} end, "every must be at least 1")
      fails(function() x:rank {by = {1, 2}} end, "by has length 2")
      fails(function() gpu.argsort({x, x}, {descending = {true}}) end, "an entry for each key, which makes 2, not 1")
      fails(function() gpu.argsort({x, x}, {descending = {true, 1}}) end, "each entry of descending must be a boolean")
    end)
    assert.equal(0, cost.passes)
    fails(function() gpu.zeros(0):sort {offsets = {0, 1}} end, "offsets must end with")
  end)
end)
