-- Lua's arithmetic and comparisons, on nodes of type i64, f32 and f64.

local numbers = {}

local EXACT_IN_F64, PAST_INTEGERS = 2 ^ 53, 2 ^ 63
local NARROW = {bool = "bool", f16 = "f32", bf16 = "f32", f32 = "f32"}
local REAL = {div = true, pow = true, atan2 = true}
local BITWISE = {["and"] = true, ["or"] = true, xor = true, ["not"] = true, shl = true, shr = true}
local BY_ZERO = {idiv = "attempt to divide by zero", mod = "attempt to perform 'n%0'",
                 fmod = "bad argument #2 to 'fmod' (zero)"}

--- Whether elements of that type compute as i64 or f64.
---@param dtype string
---@return boolean
function numbers.is_wide(dtype) return not NARROW[dtype] end

--- An argument, or an element of a captured array, in the type that it computes in.
---@param graph Graph
---@param node Node
---@return Node
function numbers.widen(graph, node)
  return graph:cast(node, NARROW[node.type] or node.type == "f64" and "f64" or "i64")
end

---@param a Node
---@param b Node
---@return string
function numbers.common_type(a, b)
  if a.type == b.type then return a.type end
  return (a.type == "f32" and not b.wide or b.type == "f32" and not a.wide) and "f32" or "f64"
end

---@param graph Graph
---@param a Node
---@return Node
function numbers.real(graph, a) return a.type == "i64" and graph:cast(a, "f64") or a end

--- Whether a float is within the range of integers, which NaN is not.
---@param graph Graph
---@param a Node
---@return Node
function numbers.in_range(graph, a)
  return graph:both(graph:apply("le", graph:literal(-PAST_INTEGERS, a.type), a),
                    graph:apply("lt", a, graph:literal(PAST_INTEGERS, a.type)))
end

---@param graph Graph
---@param a Node
---@return Node integer
---@return Node exact whether that is the same number
function numbers.to_integer(graph, a)
  if a.type == "i64" then return a, graph:literal(true) end
  return graph:cast(a, "i64"), graph:both(graph:apply("eq", graph:apply("floor", a), a), numbers.in_range(graph, a))
end

---@param trace Trace
---@param a Node
---@return Node
function numbers.integer(trace, a)
  local integer, exact = numbers.to_integer(trace.graph, a)
  trace:check(exact, "number has no integer representation ({})", a)
  return integer
end

---@param trace Trace
---@param operator string
---@param left Value
---@param right Value?
---@return Node
function numbers.arithmetic(trace, operator, left, right)
  local graph, action = trace.graph, BITWISE[operator] and "perform bitwise operation on" or "perform arithmetic on"
  local a, b = trace:number(left, action), right and trace:number(right, action)
  if BITWISE[operator] then return graph:apply(operator, numbers.integer(trace, a), b and numbers.integer(trace, b)) end
  if not b then return graph:apply(operator, a) end
  local dtype = numbers.common_type(a, b)
  if dtype == "i64" and REAL[operator] then dtype = "f64" end
  if dtype == "i64" and BY_ZERO[operator] then
    trace:check(graph:negate(graph:apply("eq", b, graph:literal(0))), BY_ZERO[operator])
  end
  return graph:apply(operator, graph:cast(a, dtype), graph:cast(b, dtype))
end

--- Whether rounding an integer to f64 cannot change how it compares, this being either of the two operands.
local function is_small(node)
  if node.code == "literal" then return -EXACT_IN_F64 < node.what and node.what < EXACT_IN_F64 end
  return node.code == "cast" and node.type == "i64" and string.find(node[1].type, "^[iu][813]") ~= nil
end

---@param graph Graph
---@param operator "lt"|"le"|"eq"
---@param a Node
---@param b Node
---@return Node
function numbers.compare(graph, operator, a, b)
  local function compare_as(dtype) return graph:apply(operator, graph:cast(a, dtype), graph:cast(b, dtype)) end
  local dtype, whole, real = numbers.common_type(a, b), a, b
  if b.type == "i64" then whole, real = b, a end
  if dtype == "i64" or whole.type ~= "i64" or dtype == "f32" and whole.uniform then return compare_as(dtype) end
  if is_small(a) or is_small(b) then return compare_as "f64" end
  -- Rounding keeps an integer's order with any other float. A tie is settled among integers, unless it is at 2^63.
  real = graph:cast(real, "f64")
  local past = graph:apply("eq", real, graph:literal(PAST_INTEGERS))
  local tie = graph:select(past, graph:literal(operator ~= "eq" and whole == a), compare_as "i64")
  return graph:select(graph:apply("eq", graph:cast(whole, "f64"), real), tie, compare_as "f64")
end

--- An integer on one side and a float on the other give a float.
---@param graph Graph
---@param condition Node
---@param a Node
---@param b Node
---@return Node
function numbers.select(graph, condition, a, b)
  local dtype = numbers.common_type(a, b)
  return graph:select(condition, graph:cast(a, dtype), graph:cast(b, dtype))
end

return numbers
