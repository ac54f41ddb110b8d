-- The element-wise operators on single elements, and the types they give.
local types = require "spec.support.types"

local operators = {}

local function flag(condition) return condition and 1 or 0 end

local function floor(v) return v // 1 end

local function round(v)
  local below = floor(v)
  local nearest = (v - below > 0.5 or v - below == 0.5 and below % 2 == 1) and below + 1 or below
  return nearest == 0 and 0 * v or nearest
end

local function unsigned_quotient(a, b)
  if b < 0 then return flag(not math.ult(a, b)) end
  local q = ((a >> 1) // b) << 1
  return q + flag(not math.ult(a - q * b, b))
end

-- Zeros are told apart by their reciprocals.
local function before(a, b, dtype)
  if a == 0 and b == 0 and types[dtype].float then return 1 / a < 1 / b end
  if dtype == "u64" then return math.ult(a, b) end
  return a < b
end

local function shift_left(a, count, dtype)
  return (a & types[dtype].mask) << (dtype == "u64" and count < 0 and 64 or count)
end

local function shift_right(a, count, dtype)
  return (a & types[dtype].mask) >> (dtype == "u64" and count < 0 and 64 or count)
end

local function popcount(a, _, dtype)
  local count = 0
  for bit = 0, types[dtype].bits - 1 do count = count + (a >> bit & 1) end
  return count
end

local function on_floats(f)
  return function(a, _, dtype) return types[dtype].float and f(a) or a end
end

local function of_one(f)
  return function(a) return f(a) end
end

-- Each takes (a, b, dtype), both already of that type; the caller wraps or rounds the result.
local FORMULAS = {
  arithmetic = {
    add = function(a, b) return a + b end,
    sub = function(a, b) return a - b end,
    mul = function(a, b) return a * b end,
    idiv = function(a, b, dtype)
      if types[dtype].float then return floor(types[dtype].fit(a / b)) end
      return dtype == "u64" and unsigned_quotient(a, b) or a // b
    end,
    mod = function(a, b, dtype) return dtype == "u64" and a - b * unsigned_quotient(a, b) or a % b end,
    neg = function(a) return -a end,
    abs = function(a, _, dtype) return dtype == "u64" and a or math.abs(a) end,
    sign = function(a, _, dtype)
      if a ~= a then return a end
      return types.element(flag(types.less(0, "i64", a, dtype)) - flag(types.less(a, dtype, 0, "i64")), dtype)
    end,
  },
  real = {
    div = function(a, b) return a / b end,
    pow = function(a, b) return a ^ b end,
    sqrt = of_one(math.sqrt),
  },
  bitwise = {
    ["and"] = function(a, b) return a & b end,
    ["or"] = function(a, b) return a | b end,
    xor = function(a, b) return a ~ b end,
    ["not"] = function(a) return ~a end,
  },
  shift = {shl = shift_left, shr = shift_right, popcount = popcount},
  same = {
    minimum = function(a, b, dtype) return (b ~= b or before(b, a, dtype)) and b or a end,
    maximum = function(a, b, dtype) return (b ~= b or before(a, b, dtype)) and b or a end,
    first = function(a) return a end,
    last = function(_, b) return b end,
    floor = on_floats(floor),
    ceil = on_floats(function(v) return -floor(-v) end),
    round = on_floats(round),
  },
}

-- Functions of one float that a device may round otherwise than Lua does. Each is tested by being here.
operators.transcendental = {exp = math.exp, log = math.log, sin = math.sin, cos = math.cos, tan = math.tan,
                            asin = math.asin, acos = math.acos, atan = math.atan,
                            log2 = function(v) return math.log(v, 2) end}
for name, f in pairs(operators.transcendental) do FORMULAS.real[name] = of_one(f) end

local function equal(a, a_type, b, b_type)
  return a == a and b == b and not types.less(a, a_type, b, b_type) and not types.less(b, b_type, a, a_type)
end

-- Each takes (a, a's type, b, b's type).
operators.comparisons = {
  lt = types.less,
  gt = function(a, s, b, t) return types.less(b, t, a, s) end,
  le = function(a, s, b, t) return types.less(a, s, b, t) or equal(a, s, b, t) end,
  ge = function(a, s, b, t) return types.less(b, t, a, s) or equal(a, s, b, t) end,
  eq = equal,
  ne = function(a, s, b, t) return not equal(a, s, b, t) end,
  isnan = function(a) return a ~= a end,
  isinf = function(a) return math.abs(a) == math.huge end,
}

local ALIASES = {min = "minimum", max = "maximum"}
local kinds = {}
for kind, formulas in pairs(FORMULAS) do
  for name in pairs(formulas) do kinds[name] = kind end
end

-- The type that `name` gives for operands of types a and b, or nil where it is an error.
function operators.result_type(name, a, b)
  if operators.comparisons[name] then return "bool" end
  local kind, common = kinds[ALIASES[name] or name], types.promote(a, b or a)
  if kind == "real" then return common == "f32" and "f32" or "f64" end
  if not common or (kind == "bitwise" or kind == "shift") and types[common].float then return nil end
  return common == "bool" and (kind == "arithmetic" or kind == "shift") and "i64" or common
end

-- The operator as a function of two elements of `dtype`.
function operators.on(name, dtype)
  name = ALIASES[name] or name
  local formula, fit = FORMULAS[kinds[name]][name], types[dtype].fit
  -- Lua's own numbers are the 64-bit types.
  if types[dtype].size == 8 then return function(a, b) return formula(a, b, dtype) end end
  return function(a, b) return fit(formula(a, b, dtype)) end
end

-- nil for first and last.
function operators.identity(name, dtype)
  local t = types[dtype]
  if name == "min" then return t.high end
  if name == "max" then return t.low end
  if name == "and" then return t.fit(-1) end
  local value = ({add = 0, mul = 1, ["or"] = 0, xor = 0})[name]
  return value and types.element(value, dtype)
end

-- How a script writes the operators that have a symbol.
operators.symbols = {
  add = "a + b", sub = "a - b", mul = "a * b", div = "a / b", idiv = "a // b", mod = "a % b", pow = "a ^ b",
  ["and"] = "a & b", ["or"] = "a | b", xor = "a ~ b", shl = "a << b", shr = "a >> b", neg = "-a", ["not"] = "~a",
}

return operators
