local check = require "spec.support.check"
local cuttings = require "spec.support.cuttings"
local data = require "spec.support.data"
local dates = require "spec.support.dates"
local groups = require "spec.support.groups"
local oracle = require "spec.support.oracle"
local reductions = require "spec.support.reductions"
local support = require "spec.support"
local gpu, holds, same = support.gpu, check.holds, check.same
local unless_emulated = support.unless_emulated

local NAN, GAP = 0 / 0, dates.GAP

local function last_positive(a, b) return b > 0 and b or a end

local OPERATORS = {"add", "max", "first", last_positive, "mul", "min", "last"}
local VARIANTS = {{}, {window = 3}, {exclusive = true}, {init = 3}, {reverse = true}, {window = 40, exclusive = true},
                  {window = 2, init = 3}}
local KINDS = {"no segments", table.unpack(groups.kinds)}

-- Stretches of NaN, of which one starts the array and some are longer than a window.
local function with_gaps(op, n)
  local x, skipping = data.for_operator(op, "f64", n), true
  for i = 1, n do
    if skipping then x[i] = NAN end
    if math.random(3) == 1 then skipping = not skipping end
  end
  return x
end

local function options_for(op, variant)
  local options = groups.rest(variant)
  local has_identity = op == "add" or op == "mul" or op == "min" or op == "max"
  options.skipnan, options.init = true, options.init or options.exclusive and not has_identity and 3 or nil
  return options
end

local function expected(x, op, options)
  return groups.apply(x, options, function(part) return reductions.scan_skipping(part, op, groups.rest(options)) end)
end

describe("a scan with skipnan", function()
  -- A GPU compiles kernels for each choice, so there the operators take the others in turn.
  for number, op in ipairs(support.emulator and {"add", "max"} or OPERATORS) do
    local name = type(op) == "string" and op or "a function"
    local variants = support.scale {cpu = VARIANTS, gpu = {VARIANTS[number]}, emulator = {VARIANTS[number]}}
    local in_turn = {KINDS[(number - 1) % #KINDS + 1]}

    it(("agrees with a loop for %s, in any segments"):format(name), function()
      for _, variant in ipairs(variants) do
        for _, kind in ipairs(support.scale {cpu = KINDS, gpu = in_turn, emulator = in_turn}) do
          for _, n in ipairs(kind == in_turn[1] and data.lengths or {37}) do
            local x, options = with_gaps(op, n), options_for(op, variant)
            if kind ~= KINDS[1] then options = groups.random(kind, n, 9, options) end
            same(check.upload(x):scan(op, check.uploaded(options)), expected(x, op, options), check.describe(options))
          end
        end
      end
    end)

    unless_emulated(("gives the whole array's result for %s in chunks"):format(name), function()
      for _, variant in ipairs(variants) do
        local x, options = with_gaps(op, 90), options_for(op, variant)
        options.reverse, options.every = nil, number % 2 == 0 and 11 or nil
        local whole, context = expected(x, op, options), check.describe(options)
        options.carry = {}
        for _, range in ipairs(cuttings.ranges(#x, 12)) do
          local part = check.upload(oracle.slice(x, range[1], range[2]))
          same(part:scan(op, options), oracle.slice(whole, range[1], range[2]), context)
        end
      end
    end)
  end

  unless_emulated("shows the result so far at a NaN, and the identity or NaN before the first value", function()
    local x = gpu.array {NAN, 2, NAN, 3}
    holds(x:scan {skipnan = true}, "f64", {0, 2, 2, 5})
    holds(x:scan("mul", {skipnan = true}), "f64", {1, 2, 2, 6})
    holds(x:scan("min", {skipnan = true}), "f64", {NAN, 2, 2, 2})
    holds(x:scan {skipnan = true, window = 2}, "f64", {0, 2, 2, 3})
    holds(x:scan("last", {skipnan = true, out = x}), "f64", {NAN, 2, 2, 3})
  end)

  unless_emulated("keeps a NaN that its own arithmetic makes", function()
    holds(gpu.scan({math.huge, -math.huge, 1}, {skipnan = true}), "f64", {math.huge, NAN, NAN})
  end)

  unless_emulated("changes nothing for integers and text, and skips the gaps of dates", function()
    holds(gpu.scan({1, 2}, {skipnan = true}), "i64", {1, 3})
    assert.are.same({"b", "b"}, gpu.scan({"b", ""}, "max", {skipnan = true}):totable())
    dates.holds(dates.of {GAP, "2021-12-31", GAP}:scan("last", {skipnan = true}), {GAP, "2021-12-31", "2021-12-31"})
  end)
end)
