-- Runs bytecode on symbolic values, down both sides of every branch, and so builds a graph.
-- The earliest instruction that any path waits at goes next, so paths that meet are joined before they go on.
local Graph = require "compiler.graph"
local bytecode = require "compiler.bytecode"
local library = require "compiler.library"
local loops = require "compiler.loops"
local opcodes = require "compiler.opcodes"
local paths = require "compiler.paths"
local values = require "compiler.values"

--- One path, with the registers of all its frames. It has a `top` only while it holds "all" values of a call or `...`.
---@alias State {path: Path, slots: Value[], top: integer?, results: Value[]?}

--- A 'for' loop that is being unrolled. `varying` is the graph's at its start.
---@alias Unrolling {index: number, limit: number, step: number, place: string, rounds: number, done: integer,
---  varying: integer}

---@class Frame
---@field callee Object?
---@field caller Frame of all but the outermost, which stands for the operation
---@field depth integer
---@field prototype Prototype?
---@field file string
---@field pc integer? the instruction being traced
---@field base integer the slot of register 0
---@field upvalues Upvalue[]
---@field open table<integer, Upvalue> by register, the locals that closures use
---@field varargs Value[]
---@field loops table<integer, Unrolling|false> by register
---@field waiting table<integer, State[]> by instruction
---@field ready State[] to run the present instruction
---@field returned State[]

---@class Trace
---@field graph Graph
---@field inputs Input[]
---@field state State
---@field frame Frame
---@field steps integer
---@field failure Rejection? why the last path to fail did
---@field loop Loop? the innermost that is being traced
---@field rolled table<string, boolean> by their place in the source, the 'for' loops that are too long to unroll;
---  false for those that have to be unrolled even so
---@field unrolled table<string, number> likewise those that were unrolled, with their most rounds
local Trace = {}
Trace.__index = Trace

local MAX_DEPTH = 16
local MAX_STEPS = 100000 -- instructions and nodes: ample for the most operations that a function may have
Trace.MAX_OPERATIONS = 4096

--- What a trace throws. One `of_path` ends only the present path, unless no other is left. One for a function that
--- is too long has the loops that were `unrolled`.
---@alias Rejection {reason: string, of_path: boolean?, unrolled: table<string, number>?}

---@param rolled table<string, boolean>
---@return Trace
function Trace.new(rolled)
  local graph = Graph.new()
  return setmetatable({graph = graph, inputs = {}, steps = 0, state = {path = paths.root(graph), slots = {}},
                       frame = {depth = -1, base = 1, file = "[C]"}, rolled = rolled, unrolled = {}}, Trace)
end

-- Errors and faults

---@param message string
---@return string
function Trace:locate(message)
  local frame = self.frame
  local line = frame.prototype and (frame.prototype.lines[frame.pc] or frame.prototype.line)
  return frame.file .. (line and ":" .. line or "") .. ": " .. message
end

--- Gives up the whole function.
---@param message string
function Trace:reject(message) error {reason = self:locate(message)} end

---@param construct string
---@param advice string?
function Trace:refuse(construct, advice)
  self:reject(construct .. " cannot be compiled" .. (advice and "; " .. advice or ""))
end

---@param culprits table<string, number>? by default, all loops that were unrolled
function Trace:refuse_length(culprits)
  local construct = "a function of more than " .. Trace.MAX_OPERATIONS .. " operations, with its loops unrolled,"
  error {reason = self:locate(construct .. " cannot be compiled"), unrolled = culprits or self.unrolled}
end

---@param message string
---@param when Node
---@param detail Node?
function Trace:record(message, when, detail)
  if self.loop then
    table.insert(self.loop.faults, {message = message, when = when, detail = detail})
  else
    self.graph:add(message, {code = "check", what = message, when, detail})
  end
end

--- A fault for the elements that come this way and for which the condition does not hold.
---@param condition Node
---@param message string
---@param detail Node? stands for "{}"
function Trace:check(condition, message, detail)
  local graph, path = self.graph, self.state.path
  local holds = paths.decide(graph, path, condition)
  if holds then return end
  message, detail = self:locate(message), detail and graph:cast(detail, detail.type == "i64" and "i64" or "f64")
  self:record(message, graph:both(paths.predicate(graph, path), graph:negate(condition)), detail)
  if holds == nil then return end
  local shown = detail and (detail.uniform and tostring(Graph.evaluate(detail)) or "?")
  self.failure = {reason = shown and string.gsub(message, "{}", shown) or message, of_path = true}
  paths.leave(path)
  error(self.failure)
end

--- A fault for all elements that come this way.
---@param message string
---@param detail Node?
function Trace:fail(message, detail) self:check(self.graph:literal(false), message, detail) end

--- Fails where Lua would, and refuses where a metamethod or a conversion might let Lua go on.
---@param value Value
---@param action string as in "attempt to index"
function Trace:misuse(value, action)
  local attempt = "attempt to " .. action .. " " .. values.describe(value)
  if value.code or value.kind == "nil" then self:fail(attempt, value.detail) end
  self:refuse("an " .. attempt)
end

---@param value Value
---@param action string
---@return Node
function Trace:number(value, action)
  if value.kind ~= "number" then self:misuse(value, action) end
  return value --[[@as Node]]
end

-- Paths

--- The present state where the condition holds, and where it does not. One that cannot be is nil.
---@param condition Node
---@return State?, State?
function Trace:branch(condition)
  local state = self.state
  local holds = paths.decide(self.graph, state.path, condition)
  if holds ~= nil then return holds and state or nil, not holds and state or nil end
  local slots = {}
  for slot, value in pairs(state.slots) do slots[slot] = value end
  return {path = paths.child(state.path, condition), slots = slots, top = state.top},
         {path = paths.child(state.path, self.graph:negate(condition)), slots = state.slots, top = state.top}
end

---@param state State
---@param pc integer
function Trace:send(state, pc)
  local states = self.frame.waiting[pc] or {}
  self.frame.waiting[pc], states[#states + 1] = states, state
end

--- Joins the latest first, as those are the closest relatives.
---@param states State[]
---@param last_slot integer
---@return State
function Trace:join(states, last_slot)
  local joined = states[#states]
  for n = #states - 1, 1, -1 do
    local state = states[n]
    local path, from_state = paths.join(self.graph, state.path, joined.path)
    joined.path = path
    for slot = 1, last_slot do
      local a, b = state.slots[slot], joined.slots[slot]
      joined.slots[slot] = a and b and values.select(self.graph, from_state, a, b)
    end
  end
  return joined
end

--- Paths that hold different numbers of values stay apart, since a function can tell a missing argument from nil.
---@param states State[]
---@return State[]
function Trace:join_alike(states)
  local frame, groups, by_top = self.frame, {}, {}
  for _, state in ipairs(states) do
    local group = by_top[state.top or false] or {}
    if #group == 0 then groups[#groups + 1], by_top[state.top or false] = group, group end
    group[#group + 1] = state
  end
  for n, group in ipairs(groups) do
    groups[n] = self:join(group, frame.base + (group[1].top or frame.prototype.registers) - 1)
  end
  return groups
end

-- Registers

---@param register integer
---@return Value
function Trace:peek(register) return self.state.slots[self.frame.base + register] end

---@param register integer
---@param value Value
function Trace:set(register, value) self.state.slots[self.frame.base + register] = value end

---@param first integer
---@param list Value[]
---@param count integer? by default, all
function Trace:set_list(first, list, count)
  for n = 1, count or #list do self:set(first + n - 1, list[n] or values.NIL) end
  self.state.top = not count and first + #list or nil
end

--- Never a choice: each other option gets a path of its own, which runs the present instruction again.
---@param register integer
---@return Value
function Trace:get(register)
  local value, ready = self:peek(register), self.frame.ready
  if not value.options then return value end
  for n, option in ipairs(value.options) do
    ---@type State?, State?
    local taken, rest = self.state, nil
    if n < #value.options then taken, rest = self:branch(option.when) end
    if taken then ready[#ready + 1], taken.slots[self.frame.base + register] = taken, option.value end
    if not rest then break end
    self.state = rest
  end
  self.state = table.remove(ready)
  return self:peek(register)
end

---@param first integer register
function Trace:close_upvalues(first)
  for register, upvalue in pairs(self.frame.open) do
    if register >= first then upvalue.closed, self.frame.open[register] = true, nil end
  end
end

-- Calls

---@param results Value[]
---@return false
function Trace:leave(results)
  self.state.results = results
  table.insert(self.frame.returned, self.state)
  return false
end

---@param frame Frame
---@param states State[] at its present instruction
function Trace:execute(frame, states)
  local pc = frame.pc
  local instruction = bytecode.decode(frame.prototype.code[pc])
  frame.ready = states
  while #states > 0 do
    self.state, self.steps = table.remove(states), self.steps + 1
    if math.max(self.steps, #self.graph.nodes) > MAX_STEPS then self:refuse_length() end
    local ok, outcome = pcall(opcodes[instruction.name], self, instruction, pc)
    if not ok and not (type(outcome) == "table" and outcome.of_path) then error(outcome, 0) end
    if ok and outcome ~= false then self:send(self.state, outcome or pc + 1) end
  end
end

--- Until no path waits after instruction `first` and up to `last`.
---@param frame Frame
---@param first integer
---@param last integer
function Trace:run(frame, first, last)
  local spans = bytecode.spans(frame.prototype)
  while true do
    local pc = last + 1
    for waiting_at in pairs(frame.waiting) do pc = waiting_at > first and math.min(pc, waiting_at) or pc end
    if pc > last then return end
    local states = self:join_alike(frame.waiting[pc])
    frame.pc, frame.waiting[pc] = pc, nil
    if spans[pc] then
      local function start() self:execute(frame, {self.state}) end
      self.state = states[1]
      loops.trace(self, {first = pc, last = spans[pc], back = pc, start = start})
    else
      self:execute(frame, states)
    end
  end
end

---@param callee Object
---@param arguments Value[]
---@return Frame
function Trace:new_frame(callee, arguments)
  local caller, upvalues = self.frame, callee.upvalues
  local prototype = callee.prototype --[[@as Prototype]]
  local frame = caller
  while frame.callee do
    if frame.callee == callee or callee.input and frame.callee.input and callee.input.value == frame.callee.input.value
    then
      self:refuse "recursion"
    end
    frame = frame.caller
  end
  if caller.depth == MAX_DEPTH then self:refuse("a call more than " .. MAX_DEPTH .. " deep") end
  if not upvalues then
    upvalues = {}
    for n, upvalue in pairs(prototype.upvalues) do
      upvalues[n] = {owner = callee, index = n + 1, name = upvalue.name}
    end
  end
  return {callee = callee, caller = caller, depth = caller.depth + 1, prototype = prototype, file = callee.file,
          base = caller.base + (caller.callee and caller.prototype.registers or 0), upvalues = upvalues, open = {},
          varargs = table.move(arguments, prototype.parameters + 1, #arguments, 1, {}), loops = {}, waiting = {},
          ready = {}, returned = {}}
end

--- Inlines a call.
---@param callee Value
---@param arguments Value[]
---@param proceed fun(results: Value[]) for each number of results, in the state that has them; once for the outermost
function Trace:call(callee, arguments, proceed)
  ---@cast callee Object
  if callee.kind ~= "function" then self:misuse(callee, "call") end
  if callee == loops.OLD_CLOSURE then self:refuse "a call to a closure from an earlier round of a loop" end
  if not callee.prototype then
    local compile = library[callee.input.value]
    if not compile then self:refuse("a call to a C function" .. (callee.name and " (" .. callee.name .. ")" or "")) end
    proceed {compile(self, table.unpack(arguments))}
    return
  end
  local frame, most = self:new_frame(callee, arguments), 0
  self.frame = frame
  self:set_list(0, arguments, frame.prototype.parameters)
  self:send(self.state, 1)
  self:run(frame, 0, #frame.prototype.code)
  self:close_upvalues(0)
  for _, state in ipairs(frame.returned) do most = math.max(most, #state.results) end
  for _, state in ipairs(frame.returned) do
    self.state = state
    for n = #state.results + 1, frame.depth == 0 and most or 0 do state.results[n] = values.NIL end
    self:set_list(0, state.results)
  end
  local outcomes = self:join_alike(frame.returned)
  self.frame = frame.caller
  if #outcomes == 0 then error(self.failure) end
  for _, state in ipairs(outcomes) do
    self.state = state
    proceed(table.move(state.slots, frame.base, frame.base + state.top - 1, 1, {}))
  end
end

return Trace
