-- Inputs for the oracle and the library: which types and lengths to try, and models to fill them with.
local oracle = require "spec.support.oracle"
local support = require "spec.support"
local types = require "spec.support.types"

local data = {}

local random = math.random

-- Each type costs the emulator a compile, so it gets one of each size and kind.
data.types = support.scale {cpu = types.all, emulator = {"bool", "u8", "i16", "f32", "i64"}, quick = {"u8", "f64"}}

-- For what multiplies with many options.
data.few_types = support.scale {cpu = types.all, gpu = {"u8", "i32", "f64"}, emulator = {"i32"}}

-- Vectors, warps, tiles and blocks are all powers of two: lengths come in groups around each, and odd multiples.
data.length_groups = {{0, 1, 2}}
for _, k in ipairs(support.scale {cpu = {2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}, quick = {12}}) do
  table.insert(data.length_groups, {(1 << k) - 1, 1 << k, (1 << k) + 1})
end
if not support.quick then table.insert(data.length_groups, {3 * 32, 5 * 512 + 1, 7 * 4096 - 1}) end

data.boundaries = {}
for _, group in ipairs(data.length_groups) do table.move(group, 1, #group, #data.boundaries + 1, data.boundaries) end

-- Nothing, one element, part of a tile, and several tiles.
data.lengths = support.scale {cpu = {0, 1, 37, 4099}, quick = {4099}}

data.layouts = {"stored", "misaligned", "strided", "reversed"}

function data.model(dtype, list)
  return oracle.build(dtype, #list, function(i) return types.element(list[i], dtype) end)
end

-- Whole numbers from low to high.
function data.between(dtype, n, low, high)
  local x = oracle.zeros("i64", n)
  for i = 1, n do x[i] = random(low, high) end
  return oracle.cast(x, dtype)
end

-- Integers use all their bits. Floats are small multiples of 1/4, so that their sums are exact in any order.
function data.random(dtype, n)
  local t, x = types[dtype], oracle.zeros(dtype, n)
  local float, low, mask = t.float, t.low, t.mask
  for i = 1, n do x[i] = float and random(-40, 40) / 4 or (random(0) - low & mask) + low end
  return x
end

-- Values whose running result under `op` keeps changing, and is exact in any order.
function data.for_operator(op, dtype, n)
  local t, x = types[dtype], data.random(dtype, n)
  if op ~= "mul" and op ~= "or" and op ~= "and" then return x end
  for i = 1, n do
    local rare = random(n // 8 + 1) == 1
    if op == "mul" and t.float then
      x[i] = (random(2) * 2 - 3) * (rare and 2.0 or 1.0)
    elseif op == "mul" and t.integer then
      x[i] = x[i] | 1
    elseif op == "or" then
      x[i] = rare and t.fit(1 << random(0, t.bits - 1) | 1) or 0
    elseif op == "and" or op == "mul" then
      x[i] = t.fit(rare and ~(1 << random(0, t.bits - 1) | 1) or -1)
    end
  end
  return x
end

-- Keys in runs of about `mean` elements. A key comes back in later runs.
function data.keys(dtype, n, mean)
  local keys, choices, turn = oracle.zeros(dtype, n), data.model(dtype, {0, 1, 2}), 1
  for i = 1, n do
    if random(mean) == 1 then turn = turn % 3 + 1 end
    keys[i] = choices[turn]
  end
  return keys
end

-- One flag in about `mean` is true.
function data.flags(n, mean)
  local flags = oracle.zeros("bool", n)
  for i = 1, n do flags[i] = random(mean) == 1 and 1 or 0 end
  return flags
end

function data.permutation(dtype, n)
  local map = oracle.build(dtype, n, function(i) return i end)
  for i = n, 2, -1 do
    local j = random(i)
    map[i], map[j] = map[j], map[i]
  end
  return map
end

local INTEGERS = {0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 63, 64, 100, -1, -2, -7, -64, (1 << 24) + 1, (1 << 53) + 1,
                  (1 << 60) + (1 << 36) + 1}
local FLOATS = {0.0, -0.0, 0.1, 0.5, -0.5, 1.0, -1.0, 1.5, 2.0, 2.5, -2.5, -7.0, 127.9, -128.9, 256.0, 2.0 ^ 31,
                2.0 ^ 32, 2.0 ^ 53, 2.0 ^ 63, -2.0 ^ 63, 2.0 ^ 64, 3e38, 1e308, 1e-40, -1e-45, 5e-324,
                math.huge, -math.huge, 0 / 0}

-- The values at which operators go wrong: limits, shift widths, halves, NaN, infinities, -0.0 and subnormals.
function data.special(dtype)
  local t = types[dtype]
  if not t.integer then return data.model(dtype, t.float and FLOATS or {0, 1}) end
  return data.model(dtype, {t.low, t.low + 1, t.high - 1, t.high, t.mask >> 1, ~(t.mask >> 1), table.unpack(INTEGERS)})
end

-- Two models that hold every pair of an element of a and one of b.
function data.pairs(a, b)
  return oracle.build(a.dtype, #a * #b, function(i) return a[(i - 1) // #b + 1] end),
         oracle.build(b.dtype, #a * #b, function(i) return b[(i - 1) % #b + 1] end)
end

function data.without_zeros(x)
  return oracle.build(x.dtype, #x, function(i) return x[i] == 0 and types.element(1, x.dtype) or x[i] end)
end

-- The named operators of a scan that apply to a type.
function data.operators(dtype)
  if types[dtype].float then return {"add", "mul", "min", "max", "first", "last"} end
  return {"add", "mul", "min", "max", "first", "last", "and", "or", "xor"}
end

return data
