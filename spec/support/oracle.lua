-- The operations as eager Lua loops, with the library's names and arguments. They work on models: lists of elements
-- with a field `dtype`. Arguments are assumed valid.
local operators = require "spec.support.operators"
local types = require "spec.support.types"

local oracle = {}

local Model = {}

function oracle.is_model(v) return getmetatable(v) == Model end

-- A model of the first n of `list`. A constructor sizes the table once, but its values must fit on Lua's stack.
local function model_of(dtype, list, n)
  local model = n < 1 << 19 and {dtype = dtype, table.unpack(list, 1, n)} or table.move(list, 1, n, 1, {dtype = dtype})
  return setmetatable(model, Model)
end

local ZEROS = {}

-- Overwriting these is several times as fast as growing a table.
local function zeros(dtype, n)
  for i = #ZEROS + 1, n do ZEROS[i] = 0 end
  return model_of(dtype, ZEROS, n)
end
oracle.zeros = zeros

function oracle.filled(dtype, n, element)
  local model = zeros(dtype, n)
  for i = 1, n do model[i] = element end
  return model
end

local function build(dtype, n, element)
  local model = zeros(dtype, n)
  for i = 1, n do model[i] = element(i) end
  return model
end
oracle.build = build

function oracle.cast(x, dtype)
  local model, convert = model_of(dtype, x, #x), types.conversion(x.dtype, dtype)
  for i = 1, convert and #x or 0 do model[i] = convert(x[i]) end
  return model
end

-- For reading alone, as it may be x itself.
local function read_as(x, dtype) return types.conversion(x.dtype, dtype) and oracle.cast(x, dtype) or x end

function oracle.copy(x) return oracle.cast(x, x.dtype) end

function oracle.reverse(x)
  local model, after = zeros(x.dtype, #x), #x + 1
  for i = 1, #x do model[i] = x[after - i] end
  return model
end

function oracle.slice(x, first, last, step)
  if first < 0 then first = #x + first + 1 end
  if not last or last < 0 then last = #x + (last or -1) + 1 end
  first, last, step = math.max(first, 1), math.min(last, #x), step or 1
  local model = zeros(x.dtype, last < first and 0 or (last - first) // step + 1)
  for i = 1, #model do model[i] = x[first + (i - 1) * step] end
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
  return oracle.filled(dtype, n, types.element(v, dtype))
end

function oracle.apply(name, a, b)
  if b == nil then b = a end
  local n = type(a) == "table" and #a or #b
  a, b = broadcast(a, b, n), broadcast(b, a, n)
  local compare = operators.comparisons[name]
  if compare then return build("bool", n, function(i) return compare(a[i], a.dtype, b[i], b.dtype) and 1 or 0 end) end
  local dtype = operators.result_type(name, a.dtype, b.dtype)
  local f = operators.on(name, dtype)
  local result = zeros(dtype, n)
  a, b = read_as(a, dtype), read_as(b, dtype)
  for i = 1, n do result[i] = f(a[i], b[i]) end
  return result
end

function oracle.clamp(x, low, high) return oracle.apply("minimum", oracle.apply("maximum", x, low), high) end

function oracle.where(mask, a, b)
  a, b = broadcast(a, b, #mask), broadcast(b, a, #mask)
  local dtype = types.promote(a.dtype, b.dtype)
  a, b = read_as(a, dtype), read_as(b, dtype)
  return build(dtype, #mask, function(i) return mask[i] == 1 and a[i] or b[i] end)
end

-- The number of each position's segment; nil outside the array.
local function segment_numbers(n, options)
  local keys = options.runs and (options.runs.dtype and {options.runs} or options.runs) or {}
  local numbers, number, heads, every, count = zeros("i64", n), 0, options.heads, options.every, #keys
  if not heads and not every and count == 0 then return numbers end
  for i = 2, n do
    local head = heads and heads[i] == 1 or every and (i - 1) % every == 0
    for k = 1, count do head = head or keys[k][i] ~= keys[k][i - 1] end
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
  local first, last, step, total, exclusive = 1, #x, 1, nil, options.exclusive
  if options.reverse then first, last, step = #x, 1, -1 end
  for i = first, last, step do
    if segment[i] ~= segment[i - step] then total = init end
    local including = total and f(total, result[i]) or result[i]
    result[i], total = exclusive and total or including, including
  end
  return result
end

function oracle.diff(x, op, options)
  options = options or {}
  local computed = options.dtype or operators.result_type(op, x.dtype)
  local dtype = options.edge ~= options.edge and not types[computed].float and "f64" or computed
  local f, values = operators.on(op, computed), read_as(x, computed)
  local n, segment = options.valid or #x, segment_numbers(#x, options)
  local offset = (options.side == "right" and 1 or -1) * (options.lag or 1)
  local outside, edge = optional(options.outside, computed), optional(options.edge, dtype)
  local convert = types.conversion(computed, dtype)
  return build(dtype, #x, function(i)
    local j, value = i + offset, values[i]
    if i <= n then
      local neighbour = outside
      if j >= 1 and j <= n then neighbour = segment[j] == segment[i] and values[j] end
      if not neighbour and edge then return edge end
      if neighbour then value = f(value, neighbour) end
    end
    return convert and convert(value) or value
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
  if index >= base and index < n + base then return index - base + 1 end
  if options.bounds == "clamp" then return index < base and 1 or math.max(n, 1) end
  assert(options.bounds == "skip", "the test's map is out of bounds")
end

function oracle.gather(x, map, options)
  options = options or {}
  local fill = types.element(options.fill or 0, x.dtype)
  local result, n = zeros(x.dtype, #map), #x
  for i = 1, #map do result[i] = x[position(map, i, n, options)] or fill end
  return result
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
  values = read_as(values, dtype)
  for i = 1, #values do
    local j, v = position(map, i, n, options), values[i]
    if j then slots[j] = slots[j] and f(slots[j], v) or v end
  end
  local untouched = operators.identity(op, dtype) or types.element(0, dtype)
  return build(dtype, n, function(j) return slots[j] or untouched end)
end

function oracle.reduce(x, op, options)
  options = options or {}
  local dtype = options.dtype or oracle.accumulator(op, x.dtype)
  local f, total = operators.on(op, dtype), optional(options.init, dtype)
  local values, where = read_as(x, dtype), options.where
  for i = 1, #x do
    if not where or where[i] == 1 then total = total and f(total, values[i]) or values[i] end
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
