-- Loops that are not unrolled. The body is traced with the registers as they are at the start. Those that a round
-- changes become carried values, and it is traced again, until they are general enough for any round.
local native = require "compiler.native"
local numbers = require "compiler.numbers"
local paths = require "compiler.paths"
local values = require "compiler.values"

---@class Loop
---@field parent Loop?
---@field depth integer
---@field entered Node in the round of its parent. The conditions within it leave that out
---@field faults Fault[] of a round. Each ends the loop, and is checked after it
---@field abandoned Node a loop within it was

---@alias Fault {message: string, when: Node, detail: Node?}

--- What a register may hold at the start of a round: an entry for each class of value, in order and by class.
---@alias Shape {[integer]: Entry, of: table<any, Entry>}
--- A number or a boolean has a type, and anything else is one value. `when` and `node` are carried.
---@alias Entry {type: string?, wide: boolean?, value: Value?, when: Node?, node: Node?}

local loops = {}

--- Stands for every closure that an earlier round has made, as there is no end to those.
---@type Value
loops.OLD_CLOSURE = {kind = "function"}

-- Carried values

local function entry_of(shape, value)
  return shape.of[values.class(value)] or value.upvalues and shape.of[loops.OLD_CLOSURE] or nil
end

---@param graph Graph
---@param shape Shape
---@param held Value
---@param is_first boolean it is what the loop starts with
---@return boolean changed
local function widen(graph, shape, held, is_first)
  local changed = false
  for _, option in ipairs(values.options(graph, held)) do
    local value = option.value --[[@as any]]
    local entry = entry_of(shape, value)
    if not entry then
      value = value.kind == "nil" and values.NIL or value.upvalues and not is_first and loops.OLD_CLOSURE or value
      entry = value.code and {type = value.type, wide = value.wide} or {value = value}
      shape[#shape + 1], shape.of[values.class(value)], changed = entry, entry, true
    elseif value.kind == "number" then
      local dtype, wide = numbers.common_type(entry, value), entry.wide or value.wide
      changed = changed or dtype ~= entry.type or not wide ~= not entry.wide
      entry.type, entry.wide = dtype, wide
    end
  end
  return changed
end

--- Where the value is of the entry's class, and for a number or a boolean, what it is there.
---@param graph Graph
---@param shape Shape
---@param entry Entry
---@param held Value
---@return Node, Node?
local function project(graph, shape, entry, held)
  local when, node = graph:literal(false), nil
  for _, option in ipairs(values.options(graph, held)) do
    local value = option.value --[[@as Node]]
    if entry_of(shape, value) == entry then
      when, node = graph:either(when, option.when), entry.type and graph:cast(value, entry.type)
    end
  end
  return when, node
end

---@param graph Graph
---@param loop Loop
---@param shape Shape
---@param first Value
---@return Value
local function carry(graph, loop, shape, first)
  local function carried(node, wide)
    return graph:add(#graph.nodes, {code = "carried", type = node.type, wide = wide, loop = loop, node})
  end
  local options = {}
  for n, entry in ipairs(shape) do
    local when, node = project(graph, shape, entry, first)
    if entry.type then
      node = node or graph:cast(graph:literal(entry.type ~= "bool" and 0), entry.type)
      entry.node = carried(node, entry.wide)
    end
    entry.when = #shape > 1 and carried(when) or nil
    options[n] = {when = entry.when, value = entry.node or entry.value}
  end
  return #shape > 1 and {kind = "choice", options = options} or options[1].value
end

local function carry_on(graph, shape, held)
  for _, entry in ipairs(shape) do
    local when, node = project(graph, shape, entry, held)
    if entry.when then entry.when.next = when end
    if entry.node then entry.node.next = node end
  end
end

-- Rounds

--- What a round has come to: the state that goes round again, if any, and the others, each with where it goes on.
---@alias Round {loop: Loop, again: State?, exits: {state: State, pc: integer?}[]}

--- The instructions after `first` up to `last`. `start` sets a round off, and a path sent to `back` has finished it.
---@alias Body {first: integer, last: integer, back: integer, start: fun()}

---@param t Trace
---@param body Body
---@param entry State
---@param shapes table<integer, Shape>
---@param last_slot integer
---@return Round
local function trace_round(t, body, entry, shapes, last_slot)
  local graph, frame, outer = t.graph, t.frame, t.loop
  local loop = {parent = outer, depth = outer and outer.depth + 1 or 1, faults = {}, abandoned = graph:literal(false),
                entered = paths.predicate(graph, entry.path)}
  if loop.depth > native.MAX_LOOP_DEPTH then t:refuse("a loop more than " .. native.MAX_LOOP_DEPTH .. " deep") end
  local slots, exits = {}, {}
  for slot = 1, last_slot do
    slots[slot] = shapes[slot] and carry(graph, loop, shapes[slot], entry.slots[slot]) or entry.slots[slot]
  end
  local waiting, ready, returned, pc = frame.waiting, frame.ready, frame.returned, frame.pc
  frame.waiting, frame.returned = {}, {}
  t.loop, t.state = loop, {path = paths.root(graph), slots = slots}
  body.start()
  t:run(frame, body.first, body.last)
  local again, targets = frame.waiting[body.back], {}
  frame.waiting[body.back] = nil
  for target in pairs(frame.waiting) do targets[#targets + 1] = target end
  table.sort(targets)
  for _, state in ipairs(frame.returned) do exits[#exits + 1] = {state = state} end
  for _, target in ipairs(targets) do
    for _, state in ipairs(frame.waiting[target]) do exits[#exits + 1] = {state = state, pc = target} end
  end
  frame.waiting, frame.ready, frame.returned, frame.pc, t.loop = waiting, ready, returned, pc, outer
  return {loop = loop, again = again and t:join(again, last_slot), exits = exits}
end

--- Whether the registers at the start of a round have to be more general for what this one has left in them.
local function widen_all(graph, shapes, entry, again, last_slot)
  local changed = false
  for slot = 1, last_slot do
    local first, held = entry.slots[slot], again.slots[slot]
    if first and held and held ~= first and not shapes[slot] then
      shapes[slot] = {of = {}}
      changed = widen(graph, shapes[slot], first, true)
    end
    if held and shapes[slot] then changed = widen(graph, shapes[slot], held, false) or changed end
  end
  return changed
end

--- The number of a capture may have been needed only because a register still seemed constant.
local function pin_as_before(inputs, pinned)
  for _, input in ipairs(inputs) do
    if type(input.value) ~= "string" then input.pinned = pinned[input] end
  end
end

-- The end of a loop

--- A lane that has faulted holds garbage, on which it might never stop. One whose inner loop was abandoned asks for
--- another round, so that this loop is abandoned too.
---@param graph Graph
---@param round Round
---@return Node
local function goes_on(graph, round)
  local function is_sound(loop)
    local sound = loop.parent and graph:both(is_sound(loop.parent), loop.entered) or loop.entered
    for _, fault in ipairs(loop.faults) do sound = graph:both(sound, graph:negate(fault.when)) end
    return sound
  end
  local again = round.again and paths.predicate(graph, round.again.path) or graph:literal(false)
  return graph:either(graph:both(is_sound(round.loop), again), round.loop.abandoned)
end

--- The value as it is seen after the loop, which is that of the last round.
---@param graph Graph
---@param ending Node
---@param value any
---@return any
local function final(graph, ending, value)
  if not value then return nil end
  if value.options then
    local options, changed = {}, false
    for n, option in ipairs(value.options) do
      options[n] = {when = final(graph, ending, option.when), value = final(graph, ending, option.value)}
      changed = changed or options[n].when ~= option.when or options[n].value ~= option.value
    end
    return changed and {kind = "choice", options = options} or value
  end
  if value.kind == "nil" and value.detail and value.detail.loop == ending.body then
    return {kind = "nil", name = value.name, detail = final(graph, ending, value.detail)}
  end
  if value.loop ~= ending.body then return value end
  local node = graph:add("", {code = "final", type = value.type, wide = value.wide, value, ending})
  node.loop = ending.loop
  return node
end

---@param t Trace
---@param round Round
---@param path Path that led to the loop
---@param last_slot integer
local function finish(t, round, path, last_slot)
  local graph, loop, conditions = t.graph, round.loop, {}
  -- All that the loop computes comes before its end.
  for n, exit in ipairs(round.exits) do conditions[n] = paths.predicate(graph, exit.state.path) end
  local ending = graph:add(#graph.nodes, {code = "repeat", type = "bool", body = loop, goes_on(graph, round)})
  ending.loop = loop.parent
  if t.loop then t.loop.abandoned = graph:either(t.loop.abandoned, ending) end
  for _, fault in ipairs(loop.faults) do
    t:record(fault.message, graph:both(loop.entered, final(graph, ending, fault.when)),
             final(graph, ending, fault.detail))
  end
  for n, exit in ipairs(round.exits) do
    local state = {path = path, slots = {}}
    if n < #round.exits then
      local condition = final(graph, ending, conditions[n])
      state.path, path = paths.child(path, condition), paths.child(path, graph:negate(condition))
    end
    for slot = 1, last_slot do state.slots[slot] = final(graph, ending, exit.state.slots[slot]) end
    t.state = state
    if exit.pc then
      t:send(state, exit.pc)
    else
      local results = {}
      for k, result in ipairs(exit.state.results) do results[k] = final(graph, ending, result) end
      t:leave(results)
    end
  end
  if #round.exits > 0 then return end
  if round.again then t.failure = {reason = t:locate "the loop has no way out", of_path = true} end
  paths.leave(path)
end

--- Takes the present state through a loop, and sends what comes out on its way.
---@param t Trace
---@param body Body
function loops.trace(t, body)
  local entry, last_slot, shapes, pinned = t.state, t.frame.base + t.frame.prototype.registers - 1, {}, {}
  for _, input in ipairs(t.inputs) do pinned[input] = input.pinned end
  local round = trace_round(t, body, entry, shapes, last_slot)
  while round.again and widen_all(t.graph, shapes, entry, round.again, last_slot) do
    pin_as_before(t.inputs, pinned)
    round = trace_round(t, body, entry, shapes, last_slot)
  end
  for slot = 1, round.again and last_slot or 0 do
    if shapes[slot] and round.again.slots[slot] then carry_on(t.graph, shapes[slot], round.again.slots[slot]) end
  end
  finish(t, round, entry.path, last_slot)
end

-- The numeric 'for', after forprep() in lvm.c

local function is_rising(graph, step) return graph:apply("lt", graph:cast(graph:literal(0), step.type), step) end

local function in_order(graph, operator, rising, a, b)
  return graph:select(rising, graph:apply(operator, a, b), graph:apply(operator, b, a))
end

--- The three in one type, and whether there is a first round.
---@param t Trace
---@param index Node
---@param limit Node
---@param step Node
---@return Node[], Node
function loops.prepare(t, index, limit, step)
  local graph, dtype = t.graph, numbers.common_type(index, step)
  t:check(graph:negate(graph:apply("eq", step, graph:cast(graph:literal(0), step.type))), "'for' step is zero")
  local rising, reaches = is_rising(graph, step), graph:literal(true)
  if dtype ~= "i64" then
    dtype = numbers.common_type({type = dtype, wide = index.wide or step.wide} --[[@as any]], limit)
    index, limit, step = graph:cast(index, dtype), graph:cast(limit, dtype), graph:cast(step, dtype)
    return {index, limit, step}, graph:negate(in_order(graph, "lt", rising, limit, index))
  end
  if limit.type ~= "i64" then -- NaN counts as below all integers
    local past = graph:literal(2 ^ 63, limit.type)
    local whole = graph:cast(graph:select(rising, graph:apply("floor", limit), graph:apply("ceil", limit)), "i64")
    reaches = graph:select(rising, graph:apply("le", graph:apply("neg", past), limit),
                           graph:negate(graph:apply("le", past, limit)))
    limit = graph:select(graph:apply("eq", limit, limit), whole, graph:literal(math.mininteger))
  end
  return {index, limit, step}, graph:both(reaches, in_order(graph, "le", rising, index, limit))
end

--- The next index, and whether it has a round. An integer never wraps past its limit.
---@param graph Graph
---@param index Node
---@param limit Node
---@param step Node
---@return Node, Node
function loops.advance(graph, index, limit, step)
  local following, rising = graph:apply("add", index, step), is_rising(graph, step)
  if index.type ~= "i64" then return following, in_order(graph, "le", rising, following, limit) end
  if step.code == "literal" and math.abs(step.what) == 1 then
    return following, in_order(graph, "lt", rising, index, limit)
  end
  local function unsigned_forwards(distance)
    distance = graph:select(rising, distance, graph:apply("neg", distance))
    return graph:apply("xor", distance, graph:literal(math.mininteger))
  end
  return following, graph:apply("le", unsigned_forwards(step), unsigned_forwards(graph:apply("sub", limit, index)))
end

return loops
