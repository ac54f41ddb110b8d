local check = require "spec.support.check"
local csv = require "spec.support.csv"
local data = require "spec.support.data"
local dates = require "spec.support.dates"
local groups = require "spec.support.groups"
local oracle = require "spec.support.oracle"
local support = require "spec.support"
local gpu, fails, holds, same = support.gpu, support.fails, check.holds, check.same
local unless_emulated = support.unless_emulated

local NAN = 0 / 0

local function values(x) return csv.contents(x)[2] end

local function agrees(g, keys)
  local found, counts, ids, firsts = groups.find(#keys[1], {by = keys}), {}, {}, {}
  for id, positions in ipairs(found) do
    counts[id], firsts[id] = #positions, positions[1]
    for _, i in ipairs(positions) do ids[i] = id end
  end
  assert.are.same({#found, #keys}, {#g, #g.keys})
  assert.are.same(counts, g.counts:totable())
  assert.are.same(ids, g.ids:totable())
  for k, key in ipairs(keys) do same(g.keys[k], groups.pick(key, firsts)) end
end

describe("gpu.groups", function()
  for _, dtype in ipairs(support.scale {cpu = {"bool", "u8", "i32", "i64", "f32", "f64"}, emulator = {"i32"}}) do
    it("gives the keys, counts and ids of " .. dtype, function()
      for _, n in ipairs(data.lengths) do
        local keys = data.between(dtype, n, -20, 20)
        agrees(gpu.groups(check.upload(keys)), {keys})
      end
    end)
  end

  unless_emulated("takes several keys, views and recipes, and keys that all differ", function()
    local a, b, wide = data.between("i16", 999, -2, 2), data.between("f64", 999, 1, 9), data.random("i64", 999)
    agrees(gpu.groups {check.upload(a, "reversed"), check.upload(b, "strided") + 0}, {a, b})
    agrees(gpu.groups {check.upload(wide)}, {wide})
    agrees(gpu.groups {3, 1, 3}, {data.model("i64", {3, 1, 3})})
  end)

  unless_emulated("makes one group of the NaNs, which comes last, and one of the zeros", function()
    local g = gpu.groups(gpu.array {NAN, 0.0, 2.5, -NAN, -0.0})
    assert.are.same({{0, 2.5, "nan"}, {2, 1, 2}, {3, 1, 2, 3, 1}}, {values(g.keys[1]), values(g.counts), values(g.ids)})
  end)

  unless_emulated("keeps the kind of its keys, and orders text by its bytes", function()
    local days = dates.of {"2021-12-31", dates.GAP, "1969-01-02", dates.GAP, "2021-12-31"}
    local g = gpu.groups {gpu.array {"a", "Z", "a", "Z", "a"}, days}
    assert.are.same({"Z", "a", "a"}, g.keys[1]:totable())
    dates.holds(g.keys[2], {dates.GAP, "1969-01-02", "2021-12-31"})
    assert.are.same({3, 1, 2, 1, 3}, g.ids:totable())
  end)

  unless_emulated("is not changed by later writes to the keys, nor by their being freed", function()
    local numbers, words = gpu.array {2, 1, 2}, gpu.array {"b", "a", "b"}
    local g = gpu.groups {numbers, words}
    numbers[1] = 1
    words:assign "c"
    numbers:free()
    holds(gpu.sum({1, 10, 100}, {by = g}), "i64", {10, 101})
    assert.are.same({{1, 2}, {"a", "b"}, {2, 1, 2}}, {values(g.keys[1]), values(g.keys[2]), values(g.ids)})
  end)

  unless_emulated("is not changed by a write to the arrays that it gives", function()
    local g = gpu.groups(gpu.array {2, 1, 2})
    for _, array in ipairs {g.ids, g.counts, g.keys[1]} do pcall(array.assign, array, 99) end
    holds(gpu.mean({1, 10, 100}, {by = g}), "f64", {10, 50.5})
    holds(gpu.sum({1, 10, 100}, {by = g, spread = true}), "i64", {101, 10, 101})
  end)

  unless_emulated("goes to tasks, which may use it at once, and comes back from one", function()
    local keys, x = data.between("i32", 999, 1, 30), data.random("i32", 999)
    local g, array, tasks = gpu.spawn(gpu.groups, check.upload(keys)):join(), check.upload(x), {}
    for k = 1, 3 do tasks[k] = gpu.spawn(function() return array:scan {by = g}:eval(), g end) end
    for _, task in ipairs(tasks) do
      local sums, returned = task:join()
      same(sums, groups.apply(x, {by = keys}, function(part) return oracle.scan(part, "add") end))
      agrees(returned, {keys})
    end
  end)

  -- Each list nearly fills the first hash table, so in some a key runs past its end, to where 0 has its slot.
  it("keeps 0 apart from the other keys of a crowded table", function()
    for factor = 1, 16 do
      local keys = (gpu.range(0, 17 * 1400 - 1) % 1400 * (factor * 0x9E3779B97F4A7C15)):eval()
      same(gpu.groups(keys).counts, oracle.filled("i64", 1400, 17))
    end
  end)

  it("refuses keys that are missing, too many or of differing lengths", function()
    local x = gpu.array {1, 2, 3}
    fails(function() gpu.groups() end, "groups")
    fails(function() gpu.groups(5) end, "groups")
    fails(function() gpu.groups(gpu.groups(x)) end, "groups", "not a groups object")
    fails(function() gpu.groups {x, gpu.zeros(14)} end, "groups", "3", "14")
    fails(function() gpu.groups {x, x, x, x, x, x, x, x, x} end, "groups", "8")
  end)
end)

describe("by = a groups object", function()
  local CALLS = {
    {"scan", "add", {}}, {"scan", "max", {window = 3}}, {"scan", "add", {reverse = true, exclusive = true}},
    {"diff", "sub", {lag = 2}}, {"shift", 1, {fill = 9}},
  }
  for _, call in ipairs(support.scale {cpu = CALLS, emulator = {CALLS[1]}}) do
    local name, argument, options = table.unpack(call)
    it(("serves %s(%s, %s), time and again"):format(name, argument, check.describe(options)), function()
      for _, n in ipairs(data.lengths) do
        local keys, given = data.between("i32", n, 1, 30), groups.rest(options)
        given.by = gpu.groups(check.upload(keys))
        for _ = 1, 2 do
          local x = data.random("i32", n)
          same(gpu[name](check.upload(x), argument, given),
               groups.apply(x, {by = keys}, function(part) return oracle[name](part, argument, options) end))
        end
      end
    end)
  end

  unless_emulated("serves recurrence, a zip and gpu.segments", function()
    local g = gpu.groups(gpu.array {8, 7, 8, 8})
    holds(gpu.recurrence(2, {1, 1, 1, 1}, {by = g}), "i64", {1, 1, 3, 7})
    holds(select(2, gpu.zip({1, 2, 3, 4}, {5, 6, 7, 8}):scan("add", {by = g})), "i64", {5, 6, 12, 20})
    local firsts, lengths = gpu.segments {by = g}
    holds(firsts, "i64", {2, 1})
    holds(lengths, "i64", {1, 3})
  end)

  unless_emulated("is refused for an array of another length or device", function()
    local g = gpu.groups(gpu.array {8, 7, 8})
    fails(function() gpu.zeros(14):sum {by = g} end, "sum", "3", "14")
    fails(function() gpu.zeros(2):scan {by = g} end, "scan", "3", "2")
    if not support.cpu then fails(function() gpu.zeros(3):to "cpu":sum {by = g} end, "sum", "cpu", support.device) end
  end)

  unless_emulated("works out the groups once for a sum, a mean and a maximum", function()
    local x = check.upload(data.random("f64", 20001))
    -- New arrays each time, of which nothing is remembered.
    local function keys()
      return {check.upload(data.between("i64", #x, -3, 3)) << 40, check.upload(data.between("f64", #x, -9, 9)) / 7}
    end
    local g = gpu.groups(keys())
    for _, name in ipairs {"sum", "mean", "max"} do
      local function passes(by) return support.measure(function() x[name](x, {by = by}):eval() end).passes end
      local prepared, raw = passes(g), passes(keys())
      assert(2 * prepared <= raw, ("%s takes %d passes, and %d with the keys"):format(name, prepared, raw))
    end
  end)
end)
