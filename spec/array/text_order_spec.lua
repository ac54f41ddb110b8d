-- Text is ordered by its bytes, whatever its codes. The oracle works on each word's place in that order.
local check = require "spec.support.check"
local data = require "spec.support.data"
local groups = require "spec.support.groups"
local oracle = require "spec.support.oracle"
local reductions = require "spec.support.reductions"
local support = require "spec.support"
local gpu, same = support.gpu, check.same
local unless_emulated = support.unless_emulated

local WORDS = {"", "10", "9", "Lima", "Oslo", "Zug", "a", "a\0a", "a\0b", "ab", "oslo", "\195\133lesund"}
local N = support.scale {cpu = 999, quick = 300}

local function spelled(places)
  local words = {}
  for i, place in ipairs(places) do words[i] = WORDS[place] end
  return words
end

-- Text of some of the words, and its model.
local function sample(low, high)
  local places = data.between("i32", N, low, high)
  return gpu.array(spelled(places)), places
end

local function holds(x, places) assert.are.same(spelled(places), x:totable()) end

describe("text is ordered by its bytes in", function()
  for _, name in ipairs(support.scale {cpu = {"lt", "le", "gt", "ge"}, emulator = {"lt"}}) do
    it(name .. ", against other text and against strings that it may lack", function()
      local x, a = sample(3, 9)
      local y, b = sample(1, #WORDS)
      same(gpu[name](x, y), oracle.apply(name, a, b))
      for place, word in ipairs(WORDS) do same(gpu[name](x, word), oracle.apply(name, a, place), word) end
      if support.emulator then return end
      same(gpu[name](x, x:reverse()), oracle.apply(name, a, oracle.reverse(a)))
      same(gpu[name](WORDS[5], x), oracle.apply(name, 5, a))
    end)
  end

  unless_emulated("a comparison after a write has added a label", function()
    local x = gpu.array {"b", "d"}
    assert.are.same({true, false}, x:lt "c":totable())
    x[2] = "a"
    assert.are.same({true, true}, x:lt "c":totable())
    assert.are.equal("a", x:min())
  end)

  unless_emulated("minimum, maximum and clamp", function()
    local x, a = sample(3, 9)
    local y, b = sample(1, #WORDS)
    holds(gpu.minimum(x, y), oracle.apply("minimum", a, b))
    holds(gpu.maximum(WORDS[10], y), oracle.apply("maximum", 10, b))
    holds(y:clamp(WORDS[4], WORDS[8]), oracle.clamp(b, 4, 8))
  end)

  unless_emulated("min, max, argmin and argmax, in any segments", function()
    local x, a = sample(2, 11)
    assert.are.same({WORDS[2], WORDS[11], WORDS[12]}, {x:min(), x:max(), x:max {init = WORDS[12]}})
    assert.are.same({oracle.argmin(a), oracle.argmax(a)}, {x:argmin(), x:argmax()})
    support.fails(function() x:slice(1, 0):min() end, "nothing to reduce")
    for _, kind in ipairs(groups.kinds) do
      local options = groups.random(kind, N, 4, {where = data.flags(N, 2), empty = 1})
      local given = check.uploaded(options)
      same(x:argmax(given), reductions.reduce(a, "argmax", options))
      given.empty = WORDS[1]
      holds(x:min(given), reductions.reduce(a, "min", options))
    end
  end)

  unless_emulated("scans, differences and scatters with min and max", function()
    for _, op in ipairs {"min", "max"} do
      local x, a = sample(3, 9)
      local target, old = sample(1, #WORDS)
      local map = data.between("i32", N, 1, N // 2)
      holds(x:scan(op, {every = 5}), oracle.scan(a, op, {every = 5}))
      holds(x:scan(op, {window = 3}), oracle.scan(a, op, {window = 3}))
      holds(x:scan(op, {every = 3, exclusive = true, init = WORDS[6]}),
            oracle.scan(a, op, {every = 3, exclusive = true, init = 6}))
      holds(x:diff(op), oracle.diff(a, op))
      holds(x:scatter(check.upload(map), target, {op = op}), oracle.scatter(a, map, old, {op = op}))
      holds(x:scan(op, {every = 5, out = x}), oracle.scan(a, op, {every = 5}))
    end
  end)

  unless_emulated("a scan whose chunks have labels of their own", function()
    local carry = {}
    assert.are.same({"m", "m"}, gpu.scan({"m", "b"}, "max", {carry = carry}):totable())
    assert.are.same({"m", "z"}, gpu.scan({"c", "z"}, "max", {carry = carry}):totable())
  end)
end)
