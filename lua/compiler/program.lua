-- Compiles a function for one use: types its arguments and results, and hands the core what is needed of the graph.
local Trace = require "compiler.trace"
local native = require "compiler.native"
local numbers = require "compiler.numbers"
local objects = require "compiler.objects"
local values = require "compiler.values"

---@class Program
---@field code userdata the core's function
---@field size integer its instructions
---@field inputs Input[]
---@field captures integer[] the ids of the inputs that it is given at each call

--- The types of the arguments: dtypes, or "integer" and "float" for scalars. A result's is "" unless it was chosen.
---@class Signature
---@field use "map"|"scan"|"diff"|"test"
---@field arguments string[]
---@field results string[]
---@field rolled table<string, boolean> as in a Trace

local SCALAR_TYPES = {integer = "i64", float = "f64"}
local COUNTED = {apply = true, select = true, element = true}

local function is_float(dtype) return string.find(dtype, "f") ~= nil end

---@param text string as in "map i32,float, f32,"
---@return Signature
local function read_signature(text)
  local function list(items)
    local result = {}
    for item in string.gmatch(items, "(%w*),") do result[#result + 1] = item end
    return result
  end
  local use, arguments, results = string.match(text, "(%w+) (%S*) (%S*)")
  return {use = use, arguments = list(arguments), results = list(results), rolled = {}}
end

---@param fn function
---@param signature Signature
---@param types string[]
---@return Trace, Value[]
local function trace_call(fn, signature, types)
  local trace, arguments = Trace.new(signature.rolled), {}
  for n, name in ipairs(types) do
    local wide = not SCALAR_TYPES[name] and numbers.is_wide(name)
    arguments[n] = trace.graph:add(n, {code = "argument", type = SCALAR_TYPES[name] or name, what = n - 1, wide = wide})
  end
  for n, argument in ipairs(arguments) do arguments[n] = numbers.widen(trace.graph, argument) end
  local callee = objects.import(trace, {value = fn}) --[[@as Object]]
  -- What concerns the function as a whole is reported at its first line.
  trace.frame.prototype, trace.frame.file = callee.prototype, callee.file or trace.frame.file
  local results
  trace:call(callee, arguments, function(returned) results = returned end)
  return trace, results
end

--- A result has one type. Returning nil instead is a fault.
---@param trace Trace
---@param result Value
---@return Node
local function as_node(trace, result)
  local node
  for _, option in ipairs(values.options(trace.graph, result)) do
    local value = option.value
    if value.code and node then trace:refuse "returning a boolean on one branch and a number on another" end
    if value.code then
      node = value
    elseif value.kind == "nil" then
      trace:check(trace.graph:negate(option.when), "the function returns " .. values.describe(value), value.detail)
    else
      trace:refuse("returning " .. values.describe(value))
    end
  end
  if not node then trace:reject "the function returns a nil value" end
  return node --[[@as Node]]
end

local function expect_results(trace, results, least, most)
  if #results >= least and #results <= most then return end
  local expected = least == most and least or least .. " to " .. most
  trace:reject("the function returns " .. #results .. (#results == 1 and " value" or " values") .. ", not " .. expected)
end

---@type table<string, fun(fn: function, signature: Signature): Trace, Node[]>
local uses = {}

function uses.map(fn, signature)
  local trace, results = trace_call(fn, signature, signature.arguments)
  expect_results(trace, results, 1, native.MAX_RESULTS)
  for n, result in ipairs(results) do
    local node, chosen = as_node(trace, result), signature.results[n]
    results[n] = chosen ~= "" and trace.graph:cast(node, chosen) or node
  end
  return trace, results
end

function uses.diff(fn, signature)
  local trace, results = trace_call(fn, signature, {signature.arguments[1], signature.arguments[1]})
  expect_results(trace, results, 1, 1)
  return trace, {as_node(trace, results[1])}
end

function uses.test(fn, signature)
  local trace, results = trace_call(fn, signature, {signature.arguments[1], signature.arguments[1]})
  return trace, {values.truth(trace.graph, results[1] or values.NIL)}
end

--- The arguments are the columns. Those of integers for which the function returns floats become f64, until none does.
function uses.scan(fn, signature)
  local state, chosen, count = {}, signature.results, #signature.arguments
  for n, dtype in ipairs(signature.arguments) do
    state[n] = chosen[n] ~= "" and chosen[n] or SCALAR_TYPES[dtype] or dtype
  end
  while true do
    local trace, results = trace_call(fn, signature, table.move(state, 1, count, count + 1, {table.unpack(state)}))
    local stable = true
    expect_results(trace, results, count, count)
    for n, dtype in ipairs(state) do
      local node = as_node(trace, results[n])
      local widens = is_float(node.type) and not is_float(dtype)
      if (node.type == "bool") ~= (dtype == "bool") or widens and chosen[n] ~= "" then
        local kind = node.type == "bool" and "a boolean" or is_float(node.type) and "a float" or "an integer"
        trace:reject("result " .. n .. " of the function is " .. kind .. ", but it is accumulated in " .. dtype)
      end
      if widens then state[n], stable = "f64", false end
      results[n] = trace.graph:cast(node, dtype)
    end
    if stable then return trace, results end
  end
end

--- What results, checks and outermost loops need.
---@param graph Graph
---@param results Node[]
---@return table<Node, boolean>
local function find_needed(graph, results)
  local needed, pending = {}, table.move(results, 1, #results, 1, {})
  for _, node in ipairs(graph.nodes) do
    if node.code == "check" or node.code == "repeat" and not node.loop then pending[#pending + 1] = node end
  end
  while #pending > 0 do
    local node = table.remove(pending)
    if not needed[node] then
      needed[node], pending[#pending + 1] = true, node.next
      table.move(node, 1, #node, #pending + 1, pending)
    end
  end
  return needed
end

--- The instructions in order: all arguments, and then each node that is needed within the loop in which it changes.
---@param graph Graph
---@param results Node[]
---@return table[]
local function schedule(graph, results)
  local needed, nodes, groups = find_needed(graph, results), {}, {carried = {}, final = {}, body = {}}
  local function group(name, loop)
    groups[name][loop] = groups[name][loop] or {}
    return groups[name][loop]
  end
  local function append(list) table.move(list, 1, #list, #nodes + 1, nodes) end
  for _, node in ipairs(graph.nodes) do
    if node.code == "argument" then
      nodes[#nodes + 1] = node
    elseif needed[node] then
      local loop = node.code == "final" and node[2].body or node.loop or false
      table.insert(group(groups[node.code] and node.code or "body", loop), node)
    end
  end
  local function append_body(loop)
    for _, node in ipairs(group("body", loop)) do
      if node.body then
        node[2] = {code = "loop", type = "bool"}
        append(group("carried", node.body))
        append {node[2]}
        append_body(node.body)
        for _, carried in ipairs(group("carried", node.body)) do
          append {carried.next and {code = "next", type = carried.type, carried.next, carried}}
        end
        node[2].what = #nodes
      end
      nodes[#nodes + 1] = node
      if node.body then append(group("final", node.body)) end
    end
  end
  append_body(false)
  return nodes
end

--- Numbers the distinct items from 0.
local function numbering()
  local items, slots = {}, {}
  return items, function(item)
    if not slots[item] then slots[item], items[#items + 1] = #items, item end
    return slots[item]
  end
end

---@param trace Trace
---@param results Node[]
---@return Program
---@return any[] present the value of each input
local function assemble(trace, results)
  local nodes, instructions, places, operations = schedule(trace.graph, results), {}, {}, 0
  local captures, capture_slot = numbering()
  local messages, message_slot = numbering()
  local checks = 0
  for _, node in ipairs(nodes) do
    if node.code == "element" then capture_slot(node.what.id) end
    if node.code == "check" then checks = checks + 1 end
  end
  if #captures > native.MAX_CAPTURED_ARRAYS then
    trace:refuse("indexing more than " .. native.MAX_CAPTURED_ARRAYS .. " arrays")
  end
  for n, node in ipairs(nodes) do
    local code, what = node.code, node.what
    if code == "capture" and #captures == native.MAX_CAPTURES then
      code, what, what.pinned = "literal", what.value, true
    elseif code == "capture" or code == "element" then
      what = capture_slot(what.id)
    elseif code == "check" then
      -- The fault with the first message is reported. So that it is the one Lua meets, checks share only if they must.
      what = message_slot(checks <= native.MAX_MESSAGES and node or what)
    end
    places[node], operations = n - 1, operations + (COUNTED[code] and 1 or 0)
    instructions[n] = {code, node.type, what, places[node[1]], places[node[2]], places[node[3]]}
  end
  if operations > Trace.MAX_OPERATIONS or #nodes > native.MAX_INSTRUCTIONS then trace:refuse_length() end
  local returned = {}
  for n, node in ipairs(results) do returned[n] = places[node] end
  for n, message in ipairs(messages) do messages[n] = type(message) == "table" and message.what or message end
  local code = native.create(instructions, returned, messages)
  -- The cache must keep none of the script's values alive.
  local present = {}
  for id, input in ipairs(trace.inputs) do
    present[id] = input.value
    if not input.pinned then input.value = nil end
  end
  return {code = code, size = #instructions, inputs = trace.inputs, captures = captures}, present
end

--- The longest of the loops that have never been rolled.
---@param unrolled table<string, number>
---@param rolled table<string, boolean>
---@return string?
local function longest_loop(unrolled, rolled)
  local longest
  for place, rounds in pairs(unrolled) do
    local is_longer = not longest or rounds > unrolled[longest] or rounds == unrolled[longest] and place < longest
    if rolled[place] == nil and is_longer then longest = place end
  end
  return longest
end

--- Throws a Rejection for a function that cannot be compiled. While it is too long, one more loop is not unrolled,
--- unless that loop has to be, as when it goes through a table.
---@param fn function
---@param text string the signature
---@return Program
---@return any[] present the value of each input
return function(fn, text)
  local signature = read_signature(text)
  local function compile() return assemble(uses[signature.use](fn, signature)) end
  local place, refusal
  while true do
    local compiled, outcome, present = pcall(compile)
    if compiled then return outcome, present end
    local thrown = outcome --[[@as any]]
    if type(thrown) ~= "table" or not place and not thrown.unrolled then error(thrown, 0) end
    if thrown.unrolled then
      place = longest_loop(thrown.unrolled, signature.rolled) or error(refusal or thrown)
      signature.rolled[place] = true
    else
      signature.rolled[place], place, refusal = false, nil, refusal or thrown
    end
  end
end
