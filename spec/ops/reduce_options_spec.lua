-- The options that every reduction takes: spread, out, skipnan, empty and carry.
local check = require "spec.support.check"
local cuttings = require "spec.support.cuttings"
local data = require "spec.support.data"
local dates = require "spec.support.dates"
local groups = require "spec.support.groups"
local oracle = require "spec.support.oracle"
local reductions = require "spec.support.reductions"
local support = require "spec.support"
local types = require "spec.support.types"
local gpu, fails, holds, same = support.gpu, support.fails, check.holds, check.same
local unless_emulated = support.unless_emulated

local NAN, GAP = 0 / 0, dates.GAP

local function last_positive(a, b) return b > 0 and b or a end

-- `op` is what the oracle calls it. Those that are `total` have a result for nothing without `empty`.
local CASES = {
  {name = "sum", op = "add", dtype = "f64", init = 3, total = true},
  {name = "argmax", op = "argmax", dtype = "f64"},
  {name = "mean", op = "mean", dtype = "f64", total = true},
  {name = "min", op = "min", dtype = "i32", init = 3},
  {name = "reduce", op = last_positive, dtype = "f64", init = 3},
  {name = "any", op = "or", dtype = "bool", total = true},
  {name = "all", op = "and", dtype = "bool", total = true},
  {name = "sum", op = "add", dtype = "u8", init = 3, total = true},
  {name = "mean", op = "mean", dtype = "i32", total = true},
  {name = "max", op = "max", dtype = "f32", init = 3},
  {name = "argmin", op = "argmin", dtype = "i16"},
  {name = "reduce", op = "mul", dtype = "f64", init = 3, total = true},
  {name = "reduce", op = "xor", dtype = "i32", init = 3, total = true},
  {name = "reduce", op = "first", dtype = "f64", init = 3},
  {name = "reduce", op = "last", dtype = "f32", init = 3},
}

local function title(case)
  local op = case.name == "reduce" and (" with %s"):format(type(case.op) == "string" and case.op or "a function") or ""
  return ("%s%s of %s"):format(case.name, op, case.dtype)
end

local function call(case, x, options)
  if case.name == "reduce" then return x:reduce(case.op, options) end
  return x[case.name](x, options)
end

-- A third of the floats are NaN if they are to be skipped, and otherwise a few.
local function input(case, n, skipnan)
  local x = data.for_operator(case.op, case.dtype, n)
  for i = 1, types[case.dtype].float and n or 0 do
    if math.random(skipnan and 3 or 2 * n) == 1 then x[i] = NAN end
  end
  return x
end

-- The bits of `choice` say which options are given.
local function options_for(case, choice, n)
  local function chosen(bit) return choice >> bit & 1 == 1 or nil end
  local options = {spread = chosen(0), skipnan = chosen(2), where = chosen(3) and data.flags(n, 2),
                   init = chosen(4) and case.init}
  if case.dtype == "bool" then
    if chosen(5) then options.empty = case.op == "or" end
  elseif chosen(5) or not case.total and not options.init then
    options.empty = chosen(6) and NAN or 7
  end
  return options, chosen(1)
end

-- `given` is for the library, and `expected` is a model.
local function agrees(case, x, given, expected, has_out, is_array, context)
  given.out = has_out and gpu.zeros(#expected, expected.dtype) or nil
  local got = call(case, x, given)
  if has_out then assert.are.equal(given.out, got) end
  if has_out or is_array then return same(got, expected, context) end
  same(got, types.scalar(expected[1], expected.dtype), context)
end

local KINDS = {"no segments", "a groups object", table.unpack(groups.kinds)}

local function crossed(case, kind, choice, n, mean)
  local options, has_out = options_for(case, choice, n)
  local x = input(case, n, options.skipnan)
  if kind ~= KINDS[1] then options = groups.random(kind == KINDS[2] and "by" or kind, n, mean, options) end
  local given = check.uploaded(options)
  if kind == KINDS[2] then given.by = gpu.groups(given.by) end
  agrees(case, check.upload(x), given, reductions.reduce(x, case.op, options), has_out,
         options.spread or kind ~= KINDS[1], ("%d, %s, out = %s"):format(n, check.describe(options), has_out))
end

-- A GPU compiles kernels for each choice, so there the reductions take the kinds in turn, with few choices.
describe("with any of spread, out, skipnan, where, init and empty,", function()
  local sizes = support.scale {cpu = {{0, 1}, {1, 1}, {37, 2}}, gpu = {{0, 1}, {37, 2}}, emulator = {}}
  for number, case in ipairs(support.emulator and {table.unpack(CASES, 1, 3)} or CASES) do
    local in_turn = {KINDS[number % #KINDS + 1]}
    for _, kind in ipairs(support.scale {cpu = KINDS, gpu = in_turn, emulator = in_turn}) do
      it(("%s with %s agrees with a loop"):format(title(case), kind), function()
        local step = support.scale {cpu = 5, gpu = 37, emulator = 128, quick = 37}
        for choice = support.emulator and 37 + number or number % step, 127, step do
          for _, size in ipairs(sizes) do crossed(case, kind, choice, size[1], size[2]) end
          if step > 5 or choice < 16 then crossed(case, kind, choice, 4099, choice % 2 == 0 and 5 or 1500) end
        end
      end)
    end
  end
end)

describe("spread over no elements", function()
  for _, case in ipairs(CASES) do
    it(("is empty for %s"):format(title(case)), function()
      local x = gpu.zeros(0, case.dtype)
      for _, options in ipairs {{}, {carry = {}}, {where = x:ne(x)}, {every = 2}, {axis = 1}, {by = x}, {runs = x},
                                {offsets = {0, 0}}} do
        options.spread = true
        holds(call(case, x, options), call(case, gpu.zeros(1, case.dtype), {every = 1}).dtype, {})
      end
    end)
  end
end)

describe("a carry gives the result of all chunks so far for", function()
  for number, case in ipairs(support.emulator and {CASES[2]} or CASES) do
    it(title(case), function()
      local n, step = 90, support.scale {cpu = 10, gpu = 64, emulator = 128, quick = 64}
      for choice = 2 * number % step, 127, step do
        local options, has_out = options_for(case, choice, n)
        local x, mask, carry = input(case, n, options.skipnan), options.where, {}
        for _, range in ipairs(cuttings.ranges(n, 8)) do
          options.where = mask and oracle.slice(mask, range[1], range[2])
          local given = check.uploaded(options)
          given.carry, options.where = carry, mask
          agrees(case, check.upload(oracle.slice(x, range[1], range[2])), given,
                 reductions.reduce(oracle.slice(x, 1, range[2]), case.op, options), has_out, false,
                 ("%d to %d, %s"):format(range[1], range[2], check.describe(options)))
        end
      end
    end)
  end
end)

describe("a reduction's carry", function()
  unless_emulated("weighs a mean by the lengths, and counts positions from the first chunk", function()
    local means, peaks = {}, {}
    same(gpu.mean({1, 2}, {carry = means}), 1.5)
    same(gpu.mean({10, 20}, {carry = means}), 8.25)
    same(gpu.argmax({1, 2}, {carry = peaks}), 2)
    same(gpu.argmax({10, 20}, {carry = peaks}), 4)
    same(gpu.argmax({20, 3}, {carry = peaks}), 4)
  end)

  unless_emulated("is spread over the chunk", function()
    local carry = {}
    holds(gpu.sum({1, 2}, {carry = carry, spread = true}), "i64", {3, 3})
    holds(gpu.sum({4, 5, 6}, {carry = carry, spread = true}), "i64", {18, 18, 18})
  end)

  unless_emulated("can be copied, and survives a failure, as out does", function()
    local x, carry, copy, out = gpu.array {1, 2}, {}, {}, gpu.array {-1}
    x:sum {carry = carry}
    for key, value in pairs(carry) do copy[key] = value end
    fails(function() (x // {1, 0}):sum {carry = carry, out = out} end, "division by zero")
    fails(function() x:max {carry = carry, out = out} end, "carry")
    fails(function() x:scan {carry = carry} end, "carry")
    fails(function() gpu.sum({0.5}, {carry = carry}) end, "carry")
    holds(out, "i64", {-1})
    same(x:sum {carry = carry}, 6)
    same(gpu.sum({10}, {carry = copy}), 13)
  end)

  it("is refused with segments", function()
    local x = gpu.array {1, 2}
    for kind, value in pairs {runs = x, heads = {true, false}, every = 1, offsets = {0, 2}, by = x} do
      fails(function() x:sum {carry = {}, [kind] = value} end, "carry")
    end
  end)
end)

describe("with nothing to reduce,", function()
  unless_emulated("empty wins over init, which still goes in front of the other segments", function()
    holds(gpu.sum({1, 2}, {offsets = {0, 0, 2}, init = 10, empty = -1}), "i64", {-1, 13})
    same(gpu.zeros(0, "i64"):sum {init = 10, empty = -1}, -1)
  end)

  it("init and empty may be arrays of the shape {}", function()
    local x, ten = gpu.array {1.0, 2, 4}, gpu.full({}, 10.0):eval()
    holds(x:sum {by = {2, 1, 2}, init = ten}, "f64", {12, 15})
    holds(gpu.max({1, 20}, {offsets = {0, 0, 2}, empty = ten}), "f64", {10, 20})
    local frame <close> = gpu.record(function() x:sum {init = ten, out = ten} end)
    frame()
    frame()
    same(ten[1], 24.0)
  end)

  unless_emulated("an empty of NaN makes integers f64", function()
    holds(gpu.array({4, 9}, "u8"):max {offsets = {0, 0, 2}, empty = NAN}, "f64", {NAN, 9})
    holds(gpu.argmin({4, 9}, {offsets = {0, 0, 2}, empty = NAN}), "f64", {NAN, 1})
  end)

  unless_emulated("skipnan leaves the identity, NaN for a mean, or an error that spares out", function()
    local x, out = gpu.array {1, 2, NAN, NAN}, gpu.array {-1.0, -1.0}
    holds(x:sum {every = 2, skipnan = true}, "f64", {3, 0})
    holds(x:mean {every = 2, skipnan = true}, "f64", {1.5, NAN})
    for _, name in ipairs {"min", "max", "argmin", "argmax"} do
      fails(function() x[name](x, {every = 2, skipnan = true, out = out}) end, name, "nothing to reduce")
      fails(function() gpu[name](x:slice(3), {skipnan = true, out = out:slice(2)}) end, name, "nothing to reduce")
    end
    holds(out, "f64", {-1, -1})
  end)

  it("mean, argmin and argmax take empty, and refuse init", function()
    local none = gpu.zeros(0)
    same(none:mean {empty = -1}, -1.0)
    for _, name in ipairs {"mean", "argmin", "argmax"} do
      if name ~= "mean" then same(none[name](none, {empty = 0}), 0) end
      fails(function() gpu[name]({1, 2}, {init = 0}) end, name, "init", "empty")
    end
  end)
end)

describe("a reduction's out", function()
  unless_emulated("may be the input, the keys or a view, and converts as assign does", function()
    local x, keys = gpu.array {1, 2, 3, 4}, gpu.array {7, 8, 7, 8}
    local doubled = x * 2
    holds(x:sum {by = keys, spread = true, out = keys}, "i64", {4, 6, 4, 6})
    x:sum {every = 2, out = x:slice(1, 3, 2):reverse()}
    holds(x, "i64", {7, 2, 3, 4})
    holds(x:max {spread = true, out = x}, "i64", {7, 7, 7, 7})
    holds(doubled, "i64", {2, 4, 6, 8})
    holds(gpu.sum({200, 100}, {out = gpu.zeros(1, "u8")}), "u8", {44})
    holds(x:sum {out = gpu.zeros({}, "f32")}, "f32", {28})
  end)

  unless_emulated("is left alone if it has another length than the segments turn out to have", function()
    local x = gpu.array {1, 1, 2, 3}
    for _, kind in ipairs {"runs", "by"} do
      for _, length in ipairs {2, 4} do
        local out = gpu.full(length, -1)
        fails(function() x:sum {[kind] = x, out = out} end, "sum", tostring(length), "3")
        same(out, oracle.filled("i64", length, -1))
      end
    end
  end)
end)

describe("spread", function()
  unless_emulated("centres each group, and keeps the values of the moment", function()
    local x, keys = gpu.array {1, 10, 3, 30}, gpu.array {"a", "b", "a", "b"}
    local centred, share = x - x:mean {by = keys, spread = true}, x / x:sum {spread = true}
    x:assign(0)
    keys:assign "a"
    holds(centred, "f64", {-1, -10, 1, 10})
    holds(share, "f64", {1 / 44, 10 / 44, 3 / 44, 30 / 44})
  end)
end)

describe("the options of a reduction apply to", function()
  unless_emulated("zips", function()
    local function best(v1, w1, v2, w2)
      if v2 > v1 then return v2, w2 end
      return v1, w1
    end
    local zip = gpu.zip({1.5, NAN, 4.5, 2.5}, {10, NAN, 30, 40})
    assert.are.same({4.5, 30}, {zip:reduce(best, {skipnan = true})})
    assert.are.same({8.5, 80}, {zip:reduce("add", {skipnan = true})})
    local a, b = zip:reduce(best, {skipnan = true, by = {1, 2, 2, 1}, spread = true})
    holds(a, "f64", {2.5, 4.5, 4.5, 2.5})
    holds(b, "f64", {40, 30, 30, 40})
    local out = {gpu.zeros(3), gpu.zeros(3)}
    a, b = zip:reduce(best, {skipnan = true, offsets = {0, 1, 2, 4}, empty = {-1, -2}, out = out})
    assert.is_true(a == out[1] and b == out[2])
    holds(a, "f64", {1.5, -1, 4.5})
    holds(b, "f64", {10, -2, 30})
    local carry = {}
    zip:reduce(best, {skipnan = true, carry = carry})
    assert.are.same({4.5, 30}, {gpu.zip({3.5}, {50.0}):reduce(best, {skipnan = true, carry = carry})})
  end)

  unless_emulated("text", function()
    local x, out, carry = gpu.array {"m", "b", "z", "c"}, gpu.full(3, "old"), {}
    assert.are.same({"m", "c", "z", "c"}, x:max {by = {1, 2, 3, 2}, spread = true}:totable())
    assert.are.equal(out, x:min {offsets = {0, 2, 2, 4}, empty = "none", out = out})
    assert.are.same({"b", "none", "c"}, out:totable())
    assert.are.equal("none", x:reduce("last", {where = x:eq "absent", empty = "none"}))
    assert.are.equal("b", x:min {skipnan = true, carry = carry})
    assert.are.equal("b", gpu.min({"y", "x"}, {skipnan = true, carry = carry}))
    assert.are.equal("a", gpu.min({"y", "a"}, {skipnan = true, carry = carry}))
  end)

  unless_emulated("dates, whose gaps are NaN", function()
    local d, carry = dates.of {"1970-01-05", GAP, "1970-01-03", GAP}, {}
    dates.holds(d:min {skipnan = true, spread = true}:slice(4), {"1970-01-03"})
    dates.holds(d:max {every = 3}, {GAP, GAP})
    dates.holds(d:max {every = 3, skipnan = true, empty = "2000-01-01"}, {"1970-01-05", "2000-01-01"})
    dates.holds(d:reduce("last", {every = 3, skipnan = true, empty = NAN}), {"1970-01-03", GAP})
    dates.holds(d:mean {every = 3, skipnan = true}, {"1970-01-04", GAP})
    dates.holds(d:mean {skipnan = true, out = dates.of {"2000-01-01"}}, {"1970-01-04"})
    assert.are.same({2, 3}, {d:argmin(), d:argmin {skipnan = true}})
    assert.are.equal(4 * 86400, d:max {skipnan = true, carry = carry})
    assert.are.equal(4 * 86400, d:slice(2):max {skipnan = true, carry = carry})
  end)
end)
