-- What a pass has learnt about stored values spares the next call a pass, and never outlives those values.
local check = require "spec.support.check"
local data = require "spec.support.data"
local groups = require "spec.support.groups"
local oracle = require "spec.support.oracle"
local support = require "spec.support"
local gpu, fails, same = support.gpu, support.fails, check.same
local unless_emulated = support.unless_emulated

local N = support.scale {cpu = 20001, emulator = 4099}

local function rising(n) return oracle.build("i32", n, function(i) return i end) end
local function stored(n) return check.upload(oracle.zeros("i32", n)) end

describe("the second time, fewer passes are taken by", function()
  local function cheaper(work)
    local first, second = support.measure(work).passes, support.measure(work).passes
    assert(second < first, ("%d passes, then %d"):format(first, second))
  end

  it("a gather with out", function()
    local x, map = data.random("i32", N), data.between("i32", N, 1, N)
    local source, indices, out = check.upload(x), check.upload(map), stored(N)
    cheaper(function() source:gather(indices, {out = out}) end)
    same(out, oracle.gather(x, map))
  end)

  it("a scatter", function()
    local x, map = data.random("i32", N), data.permutation("i32", N)
    local source, indices, target = check.upload(x), check.upload(map), stored(N)
    cheaper(function() source:scatter(indices, target) end)
    same(target, oracle.scatter(x, map, N))
  end)

  unless_emulated("offsets", function()
    local x, options = data.random("i32", N), groups.random("offsets", N, 9)
    local source, given = check.upload(x), check.uploaded(options)
    local expected = groups.apply(x, options, function(part) return oracle.scan(part, "add") end)
    cheaper(function() same(source:scan(given), expected) end)
  end)

  unless_emulated("a sort", function()
    -- On a GPU, only a long call waits to look at its values. These are -999 to 999, each as often.
    local each = support.scale {cpu = 10, emulator = 42, gpu = 4200}
    local places = gpu.range(0, 1999 * each - 1)
    local source, sorted = (places * 7919 % 1999 - 999):cast("i32"):eval(), (places // each - 999):cast("i32"):eval()
    cheaper(function() assert(source:sort():equals(sorted)) end)
  end)
end)

-- Each makes element i of `x` hold `value`. For one of them, `x` is `whole:slice(2)`.
local WRITES = {
  {"x[i] = v", function(x, i, value) x[i] = value end},
  {"assign through a view", function(x, i, value) x:reverse():slice(#x + 1 - i, #x + 1 - i):assign(value) end},
  {"assign of all", function(x, i, value) x:assign(gpu.where(gpu.range(1, #x):eq(i), value, x)) end},
  {"a write to the array of which it is a view", function(_, i, value, whole) whole[i + 1] = value end},
  {"a gather's out", function(x, i, value) gpu.gather({value}, {1}, {out = x:slice(i, i)}) end},
  {"a scan's out", function(x, i, value) gpu.where(gpu.range(1, #x):eq(i), value, x):scan("last", {out = x}) end},
  {"a reduction's out", function(x, i, value) gpu.sum({value}, {out = x:slice(i, i)}) end},
  {"a scatter", function(x, i, value) gpu.scatter(value, {i}, x) end},
  {"another thread", function(x, i, value) gpu.spawn(function() x[i] = value end):join() end},
}

-- The model as an array, and what writes to both.
local function writable(model, write, as_view)
  local whole = check.upload(as_view and oracle.concat(rising(1), model) or model)
  local array = as_view and whole:slice(2) or whole
  return array, function(i, value)
    write(array, i, value, whole)
    model[i] = value
  end
end

for _, way in ipairs(support.scale {cpu = WRITES, emulator = {WRITES[1]}, quick = WRITES}) do
  local write, as_view = way[2], way[1]:find "of which" ~= nil
  local n = support.scale {cpu = 4099, quick = 300}

  describe("after " .. way[1] .. ",", function()
    it("a bad index is found again", function()
      local x, map = data.random("i32", n), data.permutation("i32", n)
      local source, out, indices, set = check.upload(x), stored(n), writable(map, write, as_view)
      for _, bad in ipairs {n + 1, 0} do
        source:scatter(indices, out)
        source:gather(indices, {out = out})
        local before, good = oracle.gather(x, map), map[77]
        set(77, bad)
        fails(function() source:gather(indices, {out = out}) end, "position 77")
        fails(function() source:scatter(indices, out) end, "position 77")
        fails(function() source:gather(indices):eval() end, "position 77")
        same(out, before)
        set(77, good)
      end
    end)

    it("new duplicates keep their order", function()
      for _, map in ipairs {rising(n), data.permutation("i32", n)} do
        local x, indices, set = rising(n), writable(map, write, as_view)
        local source = check.upload(x)
        for _, op in ipairs(support.scale {cpu = {"last", "first", "add"}, emulator = {"last"}}) do
          source:scatter(indices, n, {op = op})
          set(math.random(9), map[n - math.random(9)])
          same(source:scatter(indices, n, {op = op}), oracle.scatter(x, map, n, {op = op}), op)
        end
      end
    end)

    unless_emulated("offsets are checked again", function()
      local x, offsets, set = gpu.array {1, 2, 3, 4}, writable(data.model("i32", {0, 1, 3, 4}), write, as_view)
      check.holds(x:sum {offsets = offsets}, "i64", {1, 5, 4})
      set(2, 2)
      check.holds(x:sum {offsets = offsets}, "i64", {3, 3, 4})
      set(2, 4)
      fails(function() x:sum {offsets = offsets} end, "offsets must not fall")
    end)

    unless_emulated("keys beyond their old range are sorted and grouped", function()
      local keys, ones = data.between("i32", n, 1, 9), oracle.filled("i64", n, 1)
      local array, set = writable(keys, write, as_view)
      for _, outlier in ipairs {5, 1 << 30, -70000} do
        set(math.random(n), outlier)
        same(array:argsort(), groups.order {keys})
        same(gpu.full(n, 1):scan {by = array},
             groups.apply(ones, {by = keys}, function(part) return oracle.scan(part, "add") end))
      end
    end)
  end)
end

describe("a map that has been checked is not trusted", function()
  local n = 300

  local function arrays() return stored(n), stored(n), check.upload(rising(n)) end

  local function refused(x, indices, options)
    options = options or {}
    fails(function() stored(#indices):scatter(indices, x, options) end, "is outside")
    options.out = stored(#indices)
    fails(function() x:gather(indices, options) end, "is outside")
  end

  it("for a shorter array, or with another base", function()
    local source, out, map = arrays()
    source:gather(map, {out = out})
    source:scatter(map, out)
    refused(source:slice(2), map)
    refused(source, map, {base = 0})
  end)

  it("with the base 1, if that was with the base 0", function()
    local source, out, map = arrays()
    map[n] = 0
    source:gather(map, {base = 0, out = out})
    refused(source, map)
  end)

  it("where only a part of it was checked", function()
    local source, out, map = arrays()
    map[n] = n + 1
    for _, part in ipairs {map:slice(1, -2), map:slice(1, -1, 2)} do
      source:gather(part, {out = stored(#part)})
      stored(#part):scatter(part, out)
      refused(source, map)
      refused(source, map:slice(-#part))
    end
  end)

  it("where a view of the same start and length, but another step, was checked", function()
    local source, out, map = arrays()
    map[n - 1] = n + 1
    stored(n // 2):scatter(map:slice(1, n // 2), out)
    refused(source, map:slice(1, -1, 2))
  end)

  unless_emulated("if its bad indices were masked, skipped, clamped or wrapped", function()
    local source, out, map = arrays()
    map[n] = n + 1
    for _, options in ipairs {{where = map:le(n)}, {bounds = "skip"}, {bounds = "clamp"}, {bounds = "wrap"}} do
      source:scatter(map, out, options)
      options.out = out
      source:gather(map, options)
      refused(source, map)
    end
  end)

  unless_emulated("to be free of the duplicates that were masked, or that wrapping makes", function()
    local x = rising(n)
    local values, model = check.upload(x), data.permutation("i32", n)
    model[n] = model[1]
    local map = check.upload(model)
    values:scatter(map, n, {where = values:lt(n)})
    same(values:scatter(map, n), oracle.scatter(x, model, n))
    values:scatter(values, n)
    same(values:scatter(values, 7, {bounds = "wrap"}), oracle.scatter(x, x, 7, {bounds = "wrap"}))
  end)

  unless_emulated("once it is the target of the call that checked it", function()
    local source, _, map = arrays()
    gpu.gather(gpu.full(n, n + 1, "i32"), map, {out = map})
    refused(source, map)
    map = check.upload(rising(n))
    gpu.full(n, n + 1, "i32"):scatter(map, map)
    refused(source, map)
  end)
end)

describe("offsets that have been checked", function()
  unless_emulated("are checked again for an array of another length", function()
    local offsets = gpu.array {0, 1, 3}
    check.holds(gpu.sum({1, 2, 3}, {offsets = offsets}), "i64", {1, 5})
    fails(function() gpu.sum({1, 2}, {offsets = offsets}) end, "offsets must end")
    fails(function() gpu.sum({1, 2, 3}, {offsets = offsets:slice(2)}) end, "offsets must start")
  end)
end)
