-- Values from outside the function, and reading their upvalues, fields, elements and lengths.
local Graph = require "compiler.graph"
local bytecode = require "compiler.bytecode"
local inputs = require "compiler.inputs"
local native = require "compiler.native"
local numbers = require "compiler.numbers"
local values = require "compiler.values"

---@class Object: Value
---@field input Input
---@field known table<function, table<any, Value>> what has been read from it, by the way of reading and the key
---@field prototype Prototype? of a Lua function
---@field file string?
---@field upvalues Upvalue[]? of a function that the traced code makes

--- A local of a function being traced, or upvalue `index` of a function from outside.
---@alias Upvalue {slot: integer?, closed: boolean?, owner: Object?, index: integer?, name: string?}

local objects = {}

---@param trace Trace
---@param input table with its value and the way to read it
---@param name string?
---@return Value
function objects.import(trace, input, name)
  local value, kind = input.value, type(input.value)
  input.id, input.shape = #trace.inputs + 1, inputs.shape(value)
  trace.inputs[input.id] = input
  if kind == "number" or kind == "boolean" then
    return trace.graph:add(input.id, {code = "capture", type = Graph.type_of(value), what = input, uniform = true})
  end
  local object = {kind = kind, name = name, input = input, known = {}}
  if kind == "string" then
    object.text, input.pinned = value, true
  elseif kind == "userdata" and input.shape ~= kind then
    object.kind = "array"
  elseif kind == "function" and input.shape ~= value then
    object.prototype, object.file = bytecode.read(input.shape), native.file(value)
  end
  return object
end

local function read(trace, object, how, key, name)
  local known = object.known[how] or {}
  object.known[how] = known
  if not known[key] then
    local input = {parent = object.input.id, read = how, key = key, value = how(object.input.value, key)}
    known[key] = objects.import(trace, input, name)
  end
  return known[key]
end

---@param trace Trace
---@param upvalue Upvalue of a function from outside
---@return Value
function objects.upvalue(trace, upvalue)
  return read(trace, upvalue.owner, inputs.upvalue, upvalue.index, upvalue.name and "upvalue '" .. upvalue.name .. "'")
end

local function expect_container(trace, object, action)
  local shape = object.kind == "array" and object.input.shape
  if shape == "text" or shape == "freed" then trace:refuse("reading a " .. shape .. " array") end
  if object.kind ~= "table" and object.kind ~= "array" then trace:misuse(object, action) end
end

---@param trace Trace
---@param object Value
---@return Value
function objects.length(trace, object)
  expect_container(trace, object, "get length of")
  return read(trace, object, inputs.length, true)
end

--- As outside a function, a position that the array lacks gives nil, whose use is then a fault.
local function element(trace, array, key)
  if key.kind ~= "number" then trace:refuse("indexing an array with " .. values.describe(key)) end
  local graph, dtype = trace.graph, array.input.shape
  local position, whole = numbers.to_integer(graph, key)
  local within = graph:both(graph:apply("le", graph:literal(1), position),
                            graph:apply("le", position, objects.length(trace, array)))
  local wide = numbers.is_wide(dtype)
  local node = graph:add(array.input.id, {code = "element", type = dtype, what = array.input, wide = wide, position})
  local missing = {kind = "nil", name = "index {} is out of bounds for " .. (array.name or "the array"), detail = key}
  return values.select(graph, graph:both(whole, within), numbers.widen(graph, node), missing)
end

---@param trace Trace
---@param object Value
---@param key Value
---@return Value
function objects.index(trace, object, key)
  expect_container(trace, object, "index")
  if key.kind == "nil" then return key end
  if object.kind == "array" then return element(trace, object, key) end
  if key.text then
    local noun = object.name == "upvalue '_ENV'" and "global" or "field"
    return read(trace, object, inputs.field, key.text, noun .. " '" .. key.text .. "'")
  end
  if not key.code then trace:refuse("indexing a table with " .. values.describe(key)) end
  ---@cast key Node
  if not key.uniform then trace:refuse("indexing a table with a key that varies", "use gpu.array(list)") end
  local constant = Graph.evaluate(key, true)
  if constant ~= constant then trace:refuse "indexing a table with NaN" end
  return read(trace, object, inputs.field, constant, "field " .. tostring(constant))
end

return objects
