-- The C functions that can be compiled, by identity. Those of Lua's library follow lmathlib.c or lbaselib.c.
local gpu = require "gpulua"
local numbers = require "compiler.numbers"
local values = require "compiler.values"

--- Each takes the trace and the arguments, none of them a choice, and returns the results.
---@type table<function, function>
local library = {}

--- Defines math[name], whose first `required` arguments, or with nil all of them, are numbers.
local function define(name, required, compile)
  if not math[name] then return end -- some exist only where Lua is built to be compatible with 5.3
  library[math[name]] = function(trace, ...)
    local arguments = {...}
    for i = 1, required or math.max(#arguments, 1) do
      trace:number(arguments[i] or values.NIL, "call math." .. name .. " with")
    end
    return compile(trace, ...)
  end
end

local function apply_real(trace, operator, a) return trace.graph:apply(operator, numbers.real(trace.graph, a)) end

for name in string.gmatch("sqrt exp sin cos tan asin acos sinh cosh tanh log10", "%w+") do
  define(name, 1, function(trace, a) return apply_real(trace, name, a) end)
end

define("abs", 1, function(trace, a) return trace.graph:apply("abs", a) end)

for _, name in ipairs {"fmod", "pow"} do
  define(name, 2, function(trace, a, b) return numbers.arithmetic(trace, name, a, b) end)
end

for name, factor in pairs {deg = 180 / math.pi, rad = math.pi / 180} do
  define(name, 1, function(trace, a) return numbers.arithmetic(trace, "mul", a, trace.graph:literal(factor)) end)
end

local function given(value) return value and value.kind ~= "nil" end

define("atan", 1, function(trace, y, x)
  return numbers.arithmetic(trace, "atan2", y, given(x) and x or trace.graph:literal(1))
end)

define("log", 1, function(trace, a, base)
  if not given(base) then return apply_real(trace, "log", a) end
  local graph = trace.graph
  trace:number(base, "call math.log with")
  local result = numbers.arithmetic(trace, "div", apply_real(trace, "log", a), apply_real(trace, "log", base))
  for _, special in ipairs {2, 10} do
    local is_special = numbers.compare(graph, "eq", base, graph:literal(special))
    result = numbers.select(graph, is_special, apply_real(trace, "log" .. special, a), result)
  end
  return result
end)

--- Lua leaves a float where no integer will do, but a node has one type.
local function as_integer(trace, name, whole)
  trace:check(numbers.in_range(trace.graph, whole), "math." .. name .. " gives {}, which no integer holds", whole)
  return trace.graph:cast(whole, "i64")
end

for _, name in ipairs {"floor", "ceil"} do
  define(name, 1, function(trace, a)
    return a.type == "i64" and a or as_integer(trace, name, trace.graph:apply(name, a))
  end)
end

define("modf", 1, function(trace, a)
  local graph = trace.graph
  if a.type == "i64" then return a, graph:literal(0.0) end
  local negative = graph:apply("lt", a, graph:literal(0.0, a.type))
  local whole = graph:select(negative, graph:apply("ceil", a), graph:apply("floor", a))
  return as_integer(trace, "modf", whole), graph:apply("sub", a, whole)
end)

for name, operator in pairs {min = "minimum", max = "maximum"} do
  define(name, nil, function(trace, best, ...)
    local graph = trace.graph
    for _, a in ipairs {...} do
      if a.type == "i64" and best.type == "i64" then
        best = graph:apply(operator, best, a)
      else -- the core's operators treat NaN and -0.0 otherwise
        local better = name == "min" and numbers.compare(graph, "lt", a, best) or numbers.compare(graph, "lt", best, a)
        best = numbers.select(graph, better, a, best)
      end
    end
    return best
  end)
end

define("ult", 2, function(trace, a, b)
  local function flipped(n) return numbers.arithmetic(trace, "xor", n, trace.graph:literal(math.mininteger)) end
  return trace.graph:apply("lt", flipped(a), flipped(b))
end)

--- Defines gpulua's calls of one operand, which `prepare` brings to their type.
local function define_elementwise(names, prepare)
  for name in string.gmatch(names, "%w+") do
    library[gpu[name]] = function(trace, a, more)
      if given(more) then trace:refuse("gpu." .. name .. " with a second argument") end
      return trace.graph:apply(name, prepare(trace, trace:number(a or values.NIL, "call gpu." .. name .. " with")))
    end
  end
end

define_elementwise("abs sign floor ceil round isinf isnan", function(_, a) return a end)
define_elementwise("sqrt exp log log2 log1p expm1 sin cos tan asin acos atan tanh erf",
                   function(trace, a) return numbers.real(trace.graph, a) end)
define_elementwise("popcount", function(trace, a)
  if a.type ~= "i64" then trace:fail "gpu.popcount needs an integer" end
  return a
end)

--- Defines a function that takes a value of any kind.
local function define_general(fn, name, compile)
  library[fn] = function(trace, a, ...)
    if not a then trace:fail("bad argument #1 to '" .. name .. "' (value expected)") end
    return compile(trace, a, ...)
  end
end

define_general(math.tointeger, "tointeger", function(trace, a)
  if a.kind == "string" then trace:misuse(a, "call math.tointeger with") end
  if a.kind ~= "number" then return values.NIL end
  local integer, exact = numbers.to_integer(trace.graph, a)
  return values.select(trace.graph, exact, integer, values.NIL)
end)

define_general(math.type, "type", function(trace, a)
  return values.constant(trace.graph, a.kind == "number" and (a.type == "i64" and "integer" or "float") or nil)
end)

define_general(type, "type", function(trace, a)
  return values.constant(trace.graph, a.kind == "array" and "userdata" or a.kind)
end)

---@param value any
---@return string message
---@return Node? detail
local function error_message(value)
  if value.kind == "number" then return "{}", value end
  return value.text or ("error with " .. values.describe(value)), value.detail
end

library[error] = function(trace, value) trace:fail(error_message(value or values.NIL)) end

define_general(assert, "assert", function(trace, a, ...)
  trace:check(values.truth(trace.graph, a), error_message(... or values.constant(trace.graph, "assertion failed!")))
  return a, ...
end)

return library
