-- What a register holds while a function is traced. Numbers and booleans are nodes of the graph. All else is known
-- while compiling, but for a choice, which is one of several kinds of value, depending on the branches taken.
local numbers = require "compiler.numbers"

---@class Value
---@field kind string a Lua type, "array" or "choice"
---@field code string? of a Node
---@field name string? where it came from, for messages
---@field detail Node? what "{}" in the name stands for
---@field text string? of a string
---@field input Input? of what comes from outside the function
---@field options Option[]? of a choice; one holds at a time

---@alias Option {when: Node, value: Value}

local values = {}

---@type Value
values.NIL = {kind = "nil"}

---@param graph Graph
---@param constant number|boolean|string|nil
---@return Value
function values.constant(graph, constant)
  if constant == nil then return values.NIL end
  if type(constant) == "string" then return {kind = "string", text = constant} end
  return graph:literal(constant)
end

--- As in "a nil value (global 'limit')".
---@param value Value
---@return string
function values.describe(value)
  return (value.kind == "array" and "an array" or "a " .. value.kind .. " value")
           .. (value.name and " (" .. value.name .. ")" or "")
end

---@param graph Graph
---@param value Value
---@return Option[]
function values.options(graph, value) return value.options or {{when = graph:literal(true), value = value}} end

---@param graph Graph
---@param value Value
---@return Node
function values.truth(graph, value)
  local truth = graph:literal(false)
  for _, option in ipairs(values.options(graph, value)) do
    local own = option.value.kind == "boolean" and option.value or graph:literal(option.value.kind ~= "nil")
    truth = graph:either(truth, graph:both(option.when, own))
  end
  return truth
end

--- Values of one class share an option.
---@param value Value
---@return any
local function class(value)
  if value.kind == "string" then return "=" .. value.text end
  return (value.kind == "number" or value.kind == "boolean" or value.kind == "nil") and value.kind or value
end
values.class = class

local function select_in_class(graph, condition, a, b)
  if a.kind == "number" or a.kind == "boolean" then return numbers.select(graph, condition, a, b) end
  return a ~= b and a.kind == "nil" and values.NIL or a
end

---@param graph Graph
---@param condition Node
---@param a Value
---@param b Value
---@return Value
function values.select(graph, condition, a, b)
  if a == b then return a end
  if condition.code == "literal" then return condition.what and a or b end
  if class(a) == class(b) then return select_in_class(graph, condition, a, b) end
  local never, options, others = graph:literal(false), {}, {}
  local function add(when, value) options[#options + 1] = {when = when, value = value} end
  for _, option in ipairs(values.options(graph, b)) do others[class(option.value)] = option end
  for _, option in ipairs(values.options(graph, a)) do
    local other = others[class(option.value)] or {when = never, value = option.value}
    others[class(option.value)] = nil
    add(graph:select(condition, option.when, other.when), select_in_class(graph, condition, option.value, other.value))
  end
  for _, option in ipairs(values.options(graph, b)) do
    if others[class(option.value)] then add(graph:select(condition, never, option.when), option.value) end
  end
  return {kind = "choice", options = options}
end

return values
