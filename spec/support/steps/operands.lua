-- Random arguments for steps: arrays, operators and options that suit each other and give exact results.
local data = require "spec.support.data"
local groups = require "spec.support.groups"
local operators = require "spec.support.operators"
local oracle = require "spec.support.oracle"
local types = require "spec.support.types"
local gpu = require("spec.support").gpu

local operands = {}

function operands.integers(p, x) return types[x.dtype].integer and x or p:call("cast", x, "i32") end

function operands.mask(p) return p:call(p:pick {"lt", "ge", "ne"}, p:any(), p:any()) end

-- A variable that can stand beside x.
function operands.partner(p, x)
  local y = p:any()
  return types.promote(x.dtype, y.dtype) and y or p:call("cast", y, x.dtype)
end

function operands.target(p)
  local target = p:maybe(p.keys) or p:pick(p.variables)
  return target.dtype == "bool" and p.keys or target
end

-- A variable that can be written to `target`.
function operands.source(p, target)
  local x = p:any()
  return types[x.dtype].float and not types[target.dtype].float and p:call("cast", x, target.dtype) or x
end

function operands.scalar(dtype) return dtype == "bool" or 3 end

-- Stored floats whose sums are exact in any order.
function operands.terms(p) return p:new_view(p:pick {"f32", "f64"}) end

-- The same, made from any floats.
local function summable(p, x) return p:call("cast", p:call("mod", p:call("cast", x, "i8"), 4), x.dtype) end

-- A map, and the options of a gather or scatter.
function operands.indexing(p)
  local map = operands.integers(p, p:any())
  local options = {base = p:maybe(0), bounds = p:pick {"error", "wrap", "clamp", "skip"}}
  if p:random(4) == 1 then options.where = operands.mask(p) end
  if options.bounds == "error" then
    map = p:call("add", p:call("mod", p:call("cast", map, "i64"), math.max(p.length, 1)), options.base or 1)
  end
  return map, options
end

-- These add segments to the options.

function operands.segmented(p, options)
  local kind = p:random(6)
  if kind == 1 then options.runs = p.keys end
  if kind == 2 then options.runs = {p.keys, p:any()} end
  if kind == 3 then options.heads = operands.mask(p) end
  if kind == 4 then options.every = p:pick {1, 3, 32, 1000} end
  return options
end

-- A groups object. It is kept for later steps, which may have overwritten the keys.
local function grouping(p)
  if not p.groups or p:random(4) == 1 then
    local keys = oracle.copy(p.values(p.keys))
    p:note("v%d = groups(%s)", #p.lines + 1, p.keys.label)
    p.groups = p.argument("v" .. #p.lines, gpu.groups(p.keys.array), function() return keys end)
  end
  return p.groups
end

function operands.grouped(p, options)
  if p:random(3) > 1 then
    options.by = p:maybe(p.keys) or grouping(p)
  else
    options.offsets = p:upload(groups.random("offsets", p.length, p:pick {2, 40, 3000}).offsets)
  end
  return options
end

function operands.any_segments(p, options)
  return (p:random(5) == 1 and operands.grouped or operands.segmented)(p, options)
end

-- Associative functions that do not commute. An odd integer mirrors what came before it: that holds at any width, and
-- every element counts towards all later results.
local FUNCTIONS = {
  mirror = function(a, b) return b & 1 == 1 and b - a or b + a end,
  last_positive = function(a, b) return b > 0 and b or a end,
  earlier = function(a) return a end,
  mirror_both = function(a1, b1, a2, b2)
    if a2 & 1 == 1 then return a2 - a1, b2 - b1 end
    return a2 + a1, b2 + b1
  end,
  first_greatest = function(a1, b1, a2, b2)
    if a2 > a1 then return a2, b2 end
    return a1, b1
  end,
}

local function named(p, name) return p.argument(name, FUNCTIONS[name], function() return FUNCTIONS[name] end) end

local function function_for(p, x)
  return named(p, types[x.dtype].integer and "mirror" or types[x.dtype].float and "last_positive" or "earlier")
end

-- An array to combine, which is x unless its floats are to be summed, and an operator that is exact in any order.
function operands.combination(p, x)
  if x.memory.words or x.memory.dates then return x, p:pick {"first", "last", "min", "max"} end
  if p:random(4) == 1 then return x, function_for(p, x) end
  if not types[x.dtype].float then return x, p:maybe "add" or p:pick(data.operators(x.dtype)) end
  if p:maybe(true) then return summable(p, x), "add" end
  return x, p:pick {"min", "max", "first", "last"}
end

-- The floats, with NaN in some places.
function operands.with_gaps(p, x) return p:call("where", operands.mask(p), x, 0 / 0) end

-- An array of the shape {} that views an element of x, and which the oracle repeats.
function operands.single(p, x)
  local element = x.count > 0 and p:view("slice", x, -1) or p:upload(data.random(x.dtype, 1))
  local one = p:view("reshape", element, {})
  return p.argument(one.label, one.array, function() return oracle.filled(x.dtype, p.length, p.values(one)[1]) end)
end

local function array_init(p, x) return p:maybe(x) or operands.single(p, x) end

function operands.window(p) return p:random(5) == 1 and p:pick {1, 2, 3, 33, 1000, 5000} or nil end

function operands.scan_options(p)
  local options = {reverse = p:maybe(true), exclusive = p:maybe(true), window = operands.window(p)}
  options.serial = not options.window and p:random(4) == 1 or nil
  return options
end

-- The next five give a call's arguments. `add_segments` is nil for an array that is shorter than the program's.

function operands.scan(p, input, add_segments)
  local x, op = operands.combination(p, input)
  local options = operands.scan_options(p)
  options.associative = type(op) ~= "string" and p:maybe(true) or nil
  if p:maybe(true) or options.exclusive and not operators.identity(op, x.dtype) then
    options.init = p:random(3) == 1 and array_init(p, x) or operands.scalar(oracle.accumulator(op, x.dtype))
  end
  return x, op, add_segments and add_segments(p, options) or options
end

function operands.shift(p, x, add_segments)
  local options = {fill = p:maybe(operands.scalar(x.dtype))}
  return x, p:pick {1, -1, 5, -33}, add_segments and add_segments(p, options) or options
end

function operands.diff(p, x, add_segments)
  local op = p:maybe "sub" or p:pick {"max", "last", "function", "function"}
  -- A function's i64 cannot hold a copied u64.
  if op == "function" then op = x.dtype ~= "u64" and function_for(p, x) or "sub" end
  local edge = p:maybe(operands.scalar(op == "sub" and "i64" or x.dtype))
  local options = {side = p:maybe "right", lag = p:maybe(p:pick {2, 32, 33}), edge = edge}
  if add_segments then add_segments(p, options) end
  if add_segments == operands.segmented then
    options.outside, options.valid = p:maybe(operands.scalar(x.dtype)), p:maybe(p.length // 2)
  end
  return x, op, options
end

-- Of integers a, and numbers b.
function operands.zip_scan(p, a, b, add_segments)
  local op = named(p, types[b.dtype].integer and p:maybe "mirror_both" or "first_greatest")
  if p:random(4) == 1 then op = p:pick {"min", "first", "last", types[b.dtype].integer and "add" or "max"} end
  local options = add_segments(p, operands.scan_options(p))
  if options.exclusive or p:maybe(true) then options.init = {3, p:maybe(5) or array_init(p, b)} end
  local zip = p.argument("v" .. #p.lines + 1, p:issue("zip", a, b), function() return {p.values(a), p.values(b)} end)
  return zip, op, options
end

-- Factors of floats are 1 or -1, and those of integers mostly odd, so that no term is rounded or forgotten.
function operands.recurrence(p, b, add_segments)
  local a
  if types[b.dtype].float then
    b = summable(p, b)
    a = p:maybe(-1) or p:call("cast", p:call("where", operands.mask(p), 1, -1), b.dtype)
  else
    b = operands.integers(p, b)
    a = p:maybe(3) or p:call("or", p:call("cast", p:any(), b.dtype), 1)
    if p:random(4) == 1 then a, b = b, a end
  end
  local init = p:maybe(type(b) == "table" and p:maybe(array_init(p, b)) or 3)
  return a, b, add_segments(p, {reverse = p:maybe(true), init = init, serial = p:random(4) == 1 or nil})
end

return operands
