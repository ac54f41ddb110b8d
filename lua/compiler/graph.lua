-- Typed code under construction. Equal nodes are made once, and what is known is folded.
local gpu = require "gpulua"

-- The core's operators on Lua values, for operands that are known while compiling. Like the core's, they never raise.

local function is_zero_divisor(b) return b == 0 and math.type(b) == "integer" end

local folding = {
  add = function(a, b) return a + b end,
  sub = function(a, b) return a - b end,
  mul = function(a, b) return a * b end,
  div = function(a, b) return a / b end,
  idiv = function(a, b) return is_zero_divisor(b) and 0 or a // b end,
  mod = function(a, b) return is_zero_divisor(b) and 0 or a % b end,
  fmod = function(a, b) return is_zero_divisor(b) and 0 or math.fmod(a, b) end,
  pow = function(a, b) return a ^ b end,
  neg = function(a) return -a end,
  xor = function(a, b) return a ~ b end,
  shl = function(a, b) return a << b end,
  shr = function(a, b) return a >> b end,
  lt = function(a, b) return a < b end,
  le = function(a, b) return a <= b end,
  eq = function(a, b) return a == b end,
  minimum = math.min,
  maximum = math.max,
  log2 = function(a) return math.log(a, 2) end,
  log10 = function(a) return math.log(a, 10) end,
  atan2 = math.atan,
}

for name in string.gmatch("abs sqrt exp log sin cos tan asin acos sinh cosh tanh", "%w+") do
  folding[name] = math[name] or gpu[name]
end

for name in string.gmatch("floor ceil round sign atan log1p expm1 erf popcount isinf isnan", "%w+") do
  folding[name] = gpu[name]
end

folding["and"] = function(a, b)
  if type(a) == "boolean" then return a and b end
  return a & b
end

folding["or"] = function(a, b)
  if type(a) == "boolean" then return a or b end
  return a | b
end

folding["not"] = function(a)
  if type(a) == "boolean" then return not a end
  return ~a
end

-- Casts, by the type that they give.

function folding.f64(a) return a * 1.0 end

function folding.f32(a) return (string.unpack("f", string.pack("f", a))) end

function folding.i64(a)
  if a ~= a then return 0 end
  return math.tointeger(a < 0 and math.ceil(a) or math.floor(a)) or a < 0 and math.mininteger or math.maxinteger
end

-- The graph.

--- The codes and operands are those of core/expr/function.h.
---@class Node: Value
---@field id integer its place in the graph
---@field code "argument"|"capture"|"literal"|"apply"|"cast"|"select"|"element"|"check"|"carried"|"repeat"|"final"
---@field type string? a dtype
---@field what any the argument's number, the Input, the literal's value, the operator's name or the message
---@field uniform boolean? it depends on no element
---@field wide boolean? it comes from integer or f64 elements, so it does not become f32 beside one
---@field loop Loop? the innermost in whose rounds it changes
---@field next Node? what a carried value is in the next round
---@field body Loop? that it repeats
---@field [integer] Node operands

---@class Graph
---@field nodes Node[] operands first
---@field known table<string, Node>
---@field varying integer how many of the nodes are operators on what depends on an element
local Graph = {}
Graph.__index = Graph

local COMPARISONS = {lt = true, le = true, eq = true, isinf = true, isnan = true}

---@return Graph
function Graph.new() return setmetatable({nodes = {}, known = {}, varying = 0}, Graph) end

---@param node Node
---@param operand fun(node: Node): any gives an operand's value
---@return any
local function compute(node, operand)
  if node.code == "select" then return operand(node[operand(node[1]) and 2 or 3]) end
  if node.code == "cast" then return folding[node.type](operand(node[1])) end
  local fold, value = folding[node.what], operand(node[1])
  if node[2] then value = fold(value, operand(node[2])) else value = fold(value) end
  return node.type == "f32" and folding.f32(value) or value
end

---@param name any tells the node from others with the same code, type and operands
---@param node table
---@return Node
function Graph:add(name, node)
  local key = node.code .. (node.type or "") .. " " .. name
  for _, operand in ipairs(node) do
    key = key .. " " .. operand.id
    if operand.loop and operand.loop.depth > (node.loop and node.loop.depth or 0) then node.loop = operand.loop end
  end
  if not self.known[key] then
    node.id, node.kind = #self.nodes + 1, node.type == "bool" and "boolean" or "number"
    self.nodes[node.id], self.known[key] = node, node
    if node.code == "apply" and not node.uniform then self.varying = self.varying + 1 end
  end
  return self.known[key]
end

---@param value number|boolean
---@return string
function Graph.type_of(value)
  return type(value) == "boolean" and "bool" or math.type(value) == "integer" and "i64" or "f64"
end

---@param value number|boolean
---@param dtype string?
---@return Node
function Graph:literal(value, dtype)
  local name = math.type(value) == "float" and string.pack("n", value --[[@as number]]) or tostring(value)
  return self:add(name, {code = "literal", type = dtype or Graph.type_of(value), what = value, uniform = true})
end

---@param node table computed from its operands alone
---@return Node
function Graph:derive(node)
  local literal = node.code ~= "cast" or folding[node.type] and node[1].kind == "number"
  node.uniform = true
  for _, operand in ipairs(node) do
    literal = literal and operand.code == "literal"
    node.uniform = node.uniform and operand.uniform
    node.wide = node.wide or operand.wide and node.type ~= "bool"
  end
  if literal then return self:literal(compute(node, function(operand) return operand.what end), node.type) end
  return self:add(node.what or "", node)
end

---@param operator string a name in core/base/operators.def
---@param a Node
---@param b Node? of the same type
---@return Node
function Graph:apply(operator, a, b)
  return self:derive {code = "apply", type = COMPARISONS[operator] and "bool" or a.type, what = operator, a, b}
end

---@param a Node
---@param dtype string
---@return Node
function Graph:cast(a, dtype) return a.type == dtype and a or self:derive {code = "cast", type = dtype, a} end

---@param a Node
---@return Node
function Graph:negate(a) return a.code == "apply" and a.what == "not" and a[1] or self:apply("not", a) end

--- `and`, whose result false decides, or `or`, whose result true does.
local function connective(operator, decisive)
  return function(self, a, b)
    if a.code == "literal" then return a.what == decisive and a or b end
    if b.code == "literal" then return b.what == decisive and b or a end
    if a == self:negate(b) then return self:literal(decisive) end
    return a == b and a or self:apply(operator, a, b)
  end
end
Graph.both, Graph.either = connective("and", false), connective("or", true)

---@param condition Node
---@param a Node
---@param b Node of the same type
---@return Node
function Graph:select(condition, a, b)
  if a == b then return a end
  if condition.code == "literal" then return condition.what and a or b end
  if condition.code == "apply" and condition.what == "not" then return self:select(condition[1], b, a) end
  if a.type == "bool" and a.code == "literal" then
    return a.what and self:either(condition, b) or self:both(self:negate(condition), b)
  end
  if a.type == "bool" and b.code == "literal" then
    return b.what and self:either(self:negate(condition), a) or self:both(condition, a)
  end
  return self:derive {code = "select", type = a.type, condition, a, b}
end

--- The present value of a uniform node.
---@param root Node
---@param pins boolean? the code then holds only while the captures behind the node keep their values
---@return number|boolean
function Graph.evaluate(root, pins)
  local values = {}
  local function value_of(node)
    if node.code == "literal" then return node.what end
    if node.code == "capture" then
      node.what.pinned = node.what.pinned or pins
      return node.what.value
    end
    if values[node] == nil then values[node] = compute(node, value_of) end
    return values[node]
  end
  return value_of(root)
end

return Graph
