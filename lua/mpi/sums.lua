-- Exact float sums by group, across ranks. The ranks agree on each group's scale, and then add the values' digits as
-- integers, which gives the bits of one process while only a few numbers for each group travel.

local arguments = require "mpi.arguments"
local gpu = require "gpulua"
local traffic = require "mpi.traffic"

local each = arguments.each

-- A value has 96 bits. Their totals need two more digits, and stay within an i64 for 2^39 rows.
local DIGIT_BITS, VALUE_DIGITS, TOTAL_DIGITS = 24, 4, 6
local BASE = 1 << DIGIT_BITS

--- Of all ranks' values, in each group.
---@param values gpulua.Array
---@param ids gpulua.Array
---@param count integer
---@param options table of a scatter
---@return gpulua.Array
local function total(values, ids, count, options)
  local all = traffic.gather_all(values:scatter(ids, count, options))
  return all:scatter(gpu.range(0, #all - 1) % count + 1, count, options)
end

--- x times 2 to those powers, in two steps, since the power itself may be no float.
---@param x gpulua.Array
---@param powers gpulua.Array
---@param ids gpulua.Array? each element's place among the powers
---@return gpulua.Array
local function scale(x, powers, ids)
  for _, half in ipairs {powers // 2, powers - powers // 2} do
    local factors = ((half + 1023) << 52):bitcast "f64":eval()
    x = x * (ids and factors:gather(ids) or factors)
  end
  return x
end

--- Leaves all but the last from 0 to BASE - 1.
---@param digits gpulua.Array[]
local function carry(digits)
  for k = 1, #digits - 1 do digits[k], digits[k + 1] = (digits[k] % BASE):eval(), digits[k + 1] + digits[k] // BASE end
end

--- The numbers that the digits spell, over 2^48 so that they fit either type, and rounded once.
---@param digits gpulua.Array[]
---@param dtype string
---@return gpulua.Array
local function round(digits, dtype)
  carry(digits)
  local signs = gpu.where(digits[TOTAL_DIGITS]:lt(0), -1, 1):eval()
  digits = each(digits, function(digit) return digit * signs end)
  carry(digits)
  -- A sum would cut what lies more than four digits down. For the rounding, it only matters whether that is zero.
  for k = 1, TOTAL_DIGITS - VALUE_DIGITS do
    local is_far = (digits[k + VALUE_DIGITS] | digits[TOTAL_DIGITS]):ne(0)
    digits[k + 1] = digits[k + 1] | (is_far & digits[k]:ne(0)):cast "i64"
    digits[k] = gpu.where(is_far, 0, digits[k])
  end
  local terms = gpu.concat(table.unpack(each(digits, function(digit, k)
    return ((digit * signs):cast "f64" * 2.0 ^ (DIGIT_BITS * (k - 1) - 48)):cast(dtype)
  end)))
  return terms:scatter(gpu.range(0, #terms - 1) % #signs + 1, #signs, {op = "add"})
end

--- A group without values gives -0.
---@param values gpulua.Array floats
---@param ids gpulua.Array
---@param count integer of groups, at least 1
---@return gpulua.Array the same on every rank
return function(values, ids, count)
  local x = values:cast "f64"
  local is_finite = x:abs():lt(math.huge)
  local finite = gpu.where(is_finite, x, 0)
  -- What integers cannot tell: NaN, infinities, and whether all is -0.
  local marks = total(gpu.where(is_finite & x:ne(0), 0, x), ids, count, {op = "add", fill = -0.0})
  local largest = total(finite:abs(), ids, count, {op = "max", fill = 0})
  local powers = 1023 + 95 - (largest:bitcast "i64" >> 52)

  local rest, digits = scale(finite, powers, ids), {}
  for k = TOTAL_DIGITS, 1, -1 do
    digits[k] = gpu.zeros(count, "i64")
    if k <= VALUE_DIGITS then
      local unit = 2.0 ^ (DIGIT_BITS * (k - 1))
      local digit = (rest / unit):cast "i32"
      digits[k], rest = total(digit, ids, count, {op = "add"}), rest - digit:cast "f64" * unit
    end
  end
  local sums = scale(round(digits, values.dtype):cast "f64", 48 - powers)
  return gpu.where(marks:eq(0) & sums:ne(0), sums, marks):cast(values.dtype)
end
