-- The operations as eager Lua loops, with the library's names and arguments. They work on models: lists of elements
-- with a field `dtype`. Arguments are assumed valid.
local operators = require "spec.support.operators"
local types = require "spec.support.types"

local oracle = {}

local Model = {}

function oracle.is_model(v) return getmetatable(v) == Model end

local function build(dtype, n, element)
  local model = setmetatable({dtype = dtype}, Model)
  for i = 1, n do model[i] = element(i) end
  return model
end
oracle.build = build

function oracle.cast(x, dtype)
  return build(dtype, #x, function(i) return types.cast(x[i], x.dtype, dtype) end)
end

function oracle.copy(x) return oracle.cast(x, x.dtype) end

function oracle.reverse(x)
  return build(x.dtype, #x, function(i) return x[#x + 1 - i] end)
end

function oracle.slice(x, first, last, step)
  local model = build(x.dtype, 0)
  if first < 0 then first = #x + first + 1 end
  if not last or last < 0 then last = #x + (last or -1) + 1 end
  for i = math.max(first, 1), math.min(last, #x), step or 1 do model[#model + 1] = x[i] end
  return model
end

function oracle.concat(a, b, ...)
  if not b then return a end
  local dtype = types.promote(a.dtype, b.dtype)
  return oracle.concat(table.move(oracle.cast(b, dtype), 1, #b, #a + 1, oracle.cast(a, dtype)), ...)
end

-- A scalar as a model of n elements, in the type that it takes beside the array `other`.
local function broadcast(v, other, n)
  if type(v) == "table" then return v end
  local dtype = type(other) == "table" and other.dtype or "bool"
  if math.type(v) == "float" and not types[dtype].float then dtype = "f64" end
  if math.type(v) == "integer" and dtype == "bool" then dtype = "i64" end
  local element = types.element(v, dtype)
  return build(dtype, n, function() return element end)
end

function oracle.apply(name, a, b)
  if b == nil then b = a end
  local n = type(a) == "table" and #a or #b
  a, b = broadcast(a, b, n), broadcast(b, a, n)
  local compare = operators.comparisons[name]
  if compare then return build("bool", n, function(i) return compare(a[i], a.dtype, b[i], b.dtype) and 1 or 0 end) end
  local dtype = operators.result_type(name, a.dtype, b.dtype)
  local f = operators.on(name, dtype)
  a, b = oracle.cast(a, dtype), oracle.cast(b, dtype)
  return build(dtype, n, function(i) return f(a[i], b[i]) end)
end

function oracle.clamp(x, low, high) return oracle.apply("minimum", oracle.apply("maximum", x, low), high) end

function oracle.where(mask, a, b)
  a, b = broadcast(a, b, #mask), broadcast(b, a, #mask)
  local dtype = types.promote(a.dtype, b.dtype)
  a, b = oracle.cast(a, dtype), oracle.cast(b, dtype)
  return build(dtype, #mask, function(i) return mask[i] == 1 and a[i] or b[i] end)
end

-- The number of each position's segment; nil outside the array.
local function segment_numbers(n, options)
  local keys = options.runs and (options.runs.dtype and {options.runs} or options.runs) or {}
  local numbers, number = {}, 0
  for i = 1, n do
    local head = i == 1 or options.heads and options.heads[i] == 1 or options.every and (i - 1) % options.every == 0
    for _, key in ipairs(keys) do head = head or key[i] ~= key[i - 1] end
    if head then number = number + 1 end
    numbers[i] = number
  end
  return numbers
end

local function run_ends(x, step)
  return build("bool", #x, function(i) return x[i] ~= x[i + step] and 1 or 0 end)
end
function oracle.heads(x) return run_ends(x, -1) end
function oracle.tails(x) return run_ends(x, 1) end

function oracle.shift(x, k, options)
  options = options or {}
  local segment, fill = segment_numbers(#x, options), types.element(options.fill or 0, x.dtype)
  return build(x.dtype, #x, function(i) return segment[i - k] == segment[i] and x[i - k] or fill end)
end

function oracle.accumulator(op, dtype)
  local widens = (op == "add" or op == "mul") and dtype ~= "u64" and not types[dtype].float
  return widens and "i64" or dtype
end

local function optional(scalar, dtype)
  if scalar ~= nil then return types.element(scalar, dtype) end
end

function oracle.scan(x, op, options)
  options = options or {}
  local dtype = options.dtype or oracle.accumulator(op, x.dtype)
  local f, result, segment = operators.on(op, dtype), oracle.cast(x, dtype), segment_numbers(#x, options)
  local init = optional(options.init, dtype) or options.exclusive and operators.identity(op, dtype)
  local first, last, step, total = 1, #x, 1, nil
  if options.reverse then first, last, step = #x, 1, -1 end
  for i = first, last, step do
    if segment[i] ~= segment[i - step] then total = init end
    local including = total and f(total, result[i]) or result[i]
    result[i], total = options.exclusive and total or including, including
  end
  return result
end

function oracle.diff(x, op, options)
  options = options or {}
  local computed = options.dtype or operators.result_type(op, x.dtype)
  local dtype = options.edge ~= options.edge and not types[computed].float and "f64" or computed
  local f, values = operators.on(op, computed), oracle.cast(x, computed)
  local n, segment = options.valid or #x, segment_numbers(#x, options)
  local offset = (options.side == "right" and 1 or -1) * (options.lag or 1)
  local outside, edge = optional(options.outside, computed), optional(options.edge, dtype)
  return build(dtype, #x, function(i)
    local j, value = i + offset, values[i]
    if i <= n then
      local neighbour = outside
      if j >= 1 and j <= n then neighbour = segment[j] == segment[i] and values[j] end
      if not neighbour and edge then return edge end
      if neighbour then value = f(value, neighbour) end
    end
    return types.cast(value, computed, dtype)
  end)
end

-- The position that map[i] names among n, or nil if it is skipped.
local function position(map, i, n, options)
  if options.where and options.where[i] == 0 then return nil end
  local index, base = map[i], options.base or 1
  if options.bounds == "wrap" then
    local rest = map.dtype == "u64" and operators.on("mod", "u64")(index, n) or index % n
    return (rest - base) % n + 1
  end
  if map.dtype == "u64" and index < 0 then index = math.maxinteger end
  local clamped = math.max(base, math.min(index, n - 1 + base))
  if options.bounds == "clamp" or clamped == index and n > 0 then return clamped - base + 1 end
  assert(options.bounds == "skip", "the test's map is out of bounds")
end

function oracle.gather(x, map, options)
  options = options or {}
  local fill = types.element(options.fill or 0, x.dtype)
  return build(x.dtype, #map, function(i) return x[position(map, i, #x, options)] or fill end)
end

-- Returns the target's new contents, and leaves the model as it is.
function oracle.scatter(values, map, target, options)
  options = options or {}
  local op, fresh = options.op or "last", type(target) == "number"
  local n = fresh and target or #target
  values = broadcast(values, target, #map)
  local dtype = fresh and (options.dtype or oracle.accumulator(op, values.dtype)) or target.dtype
  local f, fill, slots = operators.on(op, dtype), optional(options.fill, dtype), {}
  for j = 1, n do slots[j] = fresh and fill or not fresh and target[j] end
  for i, v in ipairs(oracle.cast(values, dtype)) do
    local j = position(map, i, n, options)
    if j then slots[j] = slots[j] and f(slots[j], v) or v end
  end
  local untouched = operators.identity(op, dtype) or types.element(0, dtype)
  return build(dtype, n, function(j) return slots[j] or untouched end)
end

function oracle.reduce(x, op, options)
  options = options or {}
  local dtype = options.dtype or oracle.accumulator(op, x.dtype)
  local f, total = operators.on(op, dtype), optional(options.init, dtype)
  for i, v in ipairs(oracle.cast(x, dtype)) do
    if not options.where or options.where[i] == 1 then total = total and f(total, v) or v end
  end
  return types.scalar(total or operators.identity(op, dtype), dtype)
end

local function first_extreme(x, comparison)
  local best, better = 1, operators.comparisons[comparison]
  for i, v in ipairs(x) do
    if v ~= v then return i end
    if better(v, x.dtype, x[best], x.dtype) then best = i end
  end
  return best
end
function oracle.argmin(x) return first_extreme(x, "lt") end
function oracle.argmax(x) return first_extreme(x, "gt") end

return oracle
