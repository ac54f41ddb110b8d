-- Work by key gives the same whichever way the keys take: to slots directly, through a hash table, or by a sort.
local check = require "spec.support.check"
local data = require "spec.support.data"
local dates = require "spec.support.dates"
local groups = require "spec.support.groups"
local oracle = require "spec.support.oracle"
local support = require "spec.support"
local gpu, same = support.gpu, check.same
local unless_compiled = support.unless_compiled

local N = support.scale {cpu = 20011, emulator = 6007, gpu = 70001}

local function mapped(dtype, model, f) return oracle.build(dtype, #model, function(i) return f(model[i]) end) end

local function scrambled(count) return mapped("i64", data.between("i64", N, 0, count - 1), function(k)
  return k * 0x9E3779B97F4A7C15
end) end

local function text(count)
  local ranks, words = data.between("i32", N, 1, count), {}
  for i = 1, N do words[i] = ("w%07d"):format(ranks[i]) end
  ranks.upload = function() return gpu.array(words) end
  return ranks
end

-- Each gives models of its key columns. Those that the emulator takes come first.
local KEYS = {
  {"dense keys with holes", function() return {mapped("i32", data.between("i32", N, -9, 40), function(k)
    return k * 3
  end)} end},
  {"few sparse keys", function() return {scrambled(50)} end},
  {"keys that mostly differ", function() return {scrambled(N)} end},
  {"dense keys that fill their range", function() return {data.between("i16", N, 1000, 1099)} end},
  {"as many dense keys as elements", function() return {data.between("i32", N, 1, N)} end},
  {"one key", function() return {data.between("i32", N, 7, 7)} end},
  {"truths", function() return {data.flags(N, 3)} end},
  {"bytes", function() return {data.between("u8", N, 3, 200)} end},
  {"floats with NaN and both zeros", function()
    local choices = {0 / 0, -0.0, 0.0, 0.1, -2.5, 1e300, -1 / 0}
    return {mapped("f64", data.between("i32", N, 1, #choices), function(k) return choices[k] end)}
  end},
  {"text", function() return {text(300)} end},
  {"text and numbers", function() return {data.between("i8", N, -2, 2), text(9), data.flags(N, 2)} end},
  {"several keys of over 64 bits in all", function() return {scrambled(4), data.flags(N, 2), scrambled(9)} end},
  {"several keys that mostly differ", function() return {scrambled(N), scrambled(3)} end},
}

local function upload(models)
  local arrays = {}
  for k, model in ipairs(models) do arrays[k] = model.upload and model.upload() or check.upload(model) end
  return arrays
end

local function for_each(found, dtype, f) return oracle.build(dtype, #found, function(k) return f(found[k]) end) end

for number = 1, support.scale {cpu = #KEYS, emulator = 3} do
  local name, make = table.unpack(KEYS[number])
  describe("by " .. name, function()
    local models, found, x

    lazy_setup(function()
      math.randomseed(number)
      models = make()
      found, x = groups.find(N, {by = models}), data.between("i64", N, -50, 50)
    end)

    local function sum(positions, counts)
      local total = 0
      for _, i in ipairs(positions) do total = total + ((not counts or counts(x[i])) and x[i] or 0) end
      return total
    end

    local function argmax(positions)
      local best = positions[1]
      for _, i in ipairs(positions) do best = x[i] > x[best] and i or best end
      return best
    end

    -- New keys, the same again with what is remembered of them, and a groups object.
    local function each_way(work)
      local keys = upload(models)
      for _, by in ipairs {keys, keys, gpu.groups(keys)} do work(check.upload(x), by) end
    end

    it("sums integers and floats", function()
      each_way(function(array, by)
        same(array:sum {by = by}, for_each(found, "i64", sum))
        same((array / 4):sum {by = by, init = 0.5}, for_each(found, "f64", function(p) return sum(p) / 4 + 0.5 end))
      end)
    end)

    it("scans", function()
      local expected = groups.apply(x, {by = models}, function(part) return oracle.scan(part, "add") end)
      each_way(function(array, by) same(array:scan {by = by}, expected) end)
    end)

    local it = support.unless_emulated

    it("keeps a group of which nothing counts", function()
      local expected = for_each(found, "i64", function(p) return sum(p, function(v) return v > 45 end) end)
      each_way(function(array, by) same(array:sum {by = by, where = array:gt(45)}, expected) end)
    end)

    it("finds positions and ends", function()
      each_way(function(array, by)
        same(array:argmax {by = by}, for_each(found, "i64", argmax))
        same(array:reduce("first", {by = by}), for_each(found, "i64", function(p) return x[p[1]] end))
        same(array:reduce("last", {by = by, where = array:gt(45), empty = -1}), for_each(found, "i64", function(p)
          for k = #p, 1, -1 do if x[p[k]] > 45 then return x[p[k]] end end
          return -1
        end))
      end)
    end)

    it("spreads", function()
      local expected = groups.apply(x, {by = models}, function(part, positions)
        local greatest = #part > 0 and x[argmax(positions)]
        return oracle.build("i64", #part, function() return greatest end)
      end)
      each_way(function(array, by) same(array:max {by = by, spread = true}, expected) end)
    end)

    it("gives the groups", function()
      local keys, ids = upload(models), oracle.zeros("i64", N)
      local g, firsts = gpu.groups(keys), for_each(found, "i64", function(p) return p[1] end)
      for id, positions in ipairs(found) do
        for _, i in ipairs(positions) do ids[i] = id end
      end
      same(g.ids, ids)
      same(g.counts, for_each(found, "i64", function(p) return #p end))
      same(gpu.segments {by = keys}, firsts)
      same(gpu.segments {by = g}, firsts)
      for k, key in ipairs(keys) do
        local expected = key:gather(check.upload(firsts))
        local function contents(array) return key.kind == "text" and array:totable() or array:tobytes() end
        assert.are.same(contents(expected), contents(g.keys[k]))
        if #keys == 1 then assert.are.same(contents(expected), contents(key:unique())) end
      end
    end)
  end)
end

describe("work by key", function()
  local unless_emulated = support.unless_emulated

  unless_emulated("forgets how many groups there were when the keys are written", function()
    local keys, x = gpu.array {1, 2, 3, 2}, gpu.array {1, 10, 100, 1000}
    check.holds(x:sum {by = keys}, "i64", {1, 1010, 100})
    keys[2], keys[4] = 1, 3
    check.holds(x:sum {by = keys}, "i64", {11, 1100})
  end)

  unless_emulated("lets a gap win the extremes of dates", function()
    local days, keys = dates.of {"2021-12-31", dates.GAP, "1969-01-02", "1969-01-01"}, {1, 1, 2, 2}
    dates.holds(days:max {by = keys}, {dates.GAP, "1969-01-02"})
    dates.holds(days:min {by = keys}, {dates.GAP, "1969-01-01"})
    dates.holds(days:max {by = keys, skipnan = true}, {"2021-12-31", "1969-01-02"})
    check.holds(days:argmax {by = keys}, "i64", {2, 3})
  end)

  unless_emulated("passes over labels that no element has", function()
    local words = gpu.array {"d", "c", "b", "a", "b"}:slice(2, 5)
    check.holds(gpu.sum({1, 10, 100, 1000}, {by = words}), "i64", {100, 1010, 1})
    assert.are.same({"a", "b", "c"}, words:unique():totable())
  end)

  it("takes no array of the elements' length for few keys", function()
    local n = support.scale {cpu = 1 << 22, emulator = 1 << 18, gpu = 1 << 26}
    local x, keys = gpu.range(1, n, 1, "f64"):eval(), gpu.range(0, n - 1) % 64
    local sums
    local cost = support.measure(function() sums = x:sum {by = keys} end)
    assert(cost.bytes < n, cost.bytes .. " bytes")
    assert.are.equal((n - 62.0) * n / 128, sums[1])
  end)

  it("raises the fault of a key of text", function()
    local keys = gpu.array {"a", "b"}:gather {1, 2, 3, 1}
    support.fails(function() gpu.sum({1.5, 2, 3, 4}, {by = keys}) end, "index 3 at position 3 is outside 1..2")
  end)

  unless_emulated("refuses keys that no memory holds, and that a sample shows to be many", function()
    support.fails(function() gpu.range(1, 1 << 44):unique() end, "out of memory")
  end)

  unless_compiled("scans by few keys with no room for copies", function()
    local n = 1 << 19
    local x, keys = gpu.range(1, n):eval(), (gpu.range(0, n - 1) % 64):eval()
    support.collect()
    gpu.pool.configure {limit_bytes = gpu.pool.stats().live_bytes + 20 * n}
    finally(function() gpu.pool.configure {limit_bytes = math.huge} end)
    assert.are.equal((n + 64) * n // 128, x:scan {by = keys}[n])
  end)

  unless_emulated("runs out of memory with an error", function()
    local x = gpu.range(1, 1 << 16):eval()
    local keys = (x * 0x9E3779B97F4A7C15):eval()
    support.collect()
    gpu.pool.configure {limit_bytes = gpu.pool.stats().live_bytes + #x}
    finally(function() gpu.pool.configure {limit_bytes = math.huge} end)
    support.fails(function() x:sum {by = keys} end, "out of memory")
  end)

  unless_emulated("sorts as many keys as elements where a table would not fit", function()
    local n = 1 << 20
    local x, keys = gpu.range(1, n):eval(), (gpu.range(n, 1, -1) // 2 * 3):cast "i32":eval()
    finally(function() gpu.pool.configure {limit_bytes = math.huge} end)
    support.collect()
    gpu.pool.configure {limit_bytes = gpu.pool.stats().live_bytes + 28 * n}
    local positions = x:argmax {by = keys}
    assert.are.same({n // 2 + 1, n, n - 1, 1}, {#positions, positions[1], positions[2], positions[#positions]})
  end)

  unless_emulated("gives no values of nothing", function()
    check.holds(gpu.zeros(0, "i16"):unique(), "i16", {})
    assert.are.equal(0, #gpu.groups(gpu.zeros(0)))
  end)
end)
