-- What each opcode does to a trace, after lvm.c. Each returns the instruction to go on with, or nothing for the next,
-- or false once it has sent the path on by itself. It reads all that it needs before it changes anything.
local Graph = require "compiler.graph"
local bytecode = require "compiler.bytecode"
local loops = require "compiler.loops"
local numbers = require "compiler.numbers"
local objects = require "compiler.objects"
local values = require "compiler.values"

---@type table<string, fun(t: Trace, i: Instruction, pc: integer): integer|false|nil>
local opcodes = {}

for construct, names in pairs {
  ["assigning to a global or a field"] = "SETTABUP SETTABLE SETI SETFIELD",
  ["a table constructor"] = "NEWTABLE SETLIST",
  ["string concatenation"] = "CONCAT",
  ["a to-be-closed variable"] = "TBC",
  ["a generic 'for' loop"] = "TFORPREP TFORCALL TFORLOOP",
  -- These follow an instruction that skips them, unless its operands are refused already.
  ["a metamethod"] = "MMBIN MMBINI MMBINK",
  ["a stray argument"] = "EXTRAARG",
} do
  for name in string.gmatch(names, "%w+") do opcodes[name] = function(t) t:refuse(construct) end end
end

-- Loads

local function constant(t, index) return values.constant(t.graph, t.frame.prototype.constants[index]) end

function opcodes.MOVE(t, i) t:set(i.a, t:peek(i.b)) end
function opcodes.LOADI(t, i) t:set(i.a, t.graph:literal(i.sbx)) end
function opcodes.LOADF(t, i) t:set(i.a, t.graph:literal(i.sbx + 0.0)) end
function opcodes.LOADK(t, i) t:set(i.a, constant(t, i.bx)) end
function opcodes.LOADFALSE(t, i) t:set(i.a, t.graph:literal(false)) end
function opcodes.LOADTRUE(t, i) t:set(i.a, t.graph:literal(true)) end
function opcodes.LOADNIL(t, i) t:set_list(i.a, {}, i.b + 1) end

function opcodes.LOADKX(t, i, pc)
  t:set(i.a, constant(t, bytecode.decode(t.frame.prototype.code[pc + 1]).ax))
  return pc + 2
end

function opcodes.LFALSESKIP(t, i, pc)
  t:set(i.a, t.graph:literal(false))
  return pc + 2
end

-- Upvalues and fields

--- The register, counted from the present frame, of an upvalue that is a local of a function being traced.
local function register_of(t, upvalue)
  if upvalue.closed then t:refuse "a closure that outlives a local that it uses" end
  return upvalue.slot - t.frame.base
end

local function get_upvalue(t, index)
  local upvalue = t.frame.upvalues[index]
  return upvalue.slot and t:get(register_of(t, upvalue)) or objects.upvalue(t, upvalue)
end

function opcodes.SETUPVAL(t, i)
  local upvalue = t.frame.upvalues[i.b]
  if not upvalue.slot then t:refuse "assigning to an upvalue" end
  t:set(register_of(t, upvalue), t:peek(i.a))
end

function opcodes.GETUPVAL(t, i) t:set(i.a, get_upvalue(t, i.b)) end
function opcodes.GETTABUP(t, i) t:set(i.a, objects.index(t, get_upvalue(t, i.b), constant(t, i.c))) end
function opcodes.GETTABLE(t, i) t:set(i.a, objects.index(t, t:get(i.b), t:get(i.c))) end
function opcodes.GETI(t, i) t:set(i.a, objects.index(t, t:get(i.b), t.graph:literal(i.c))) end
function opcodes.GETFIELD(t, i) t:set(i.a, objects.index(t, t:get(i.b), constant(t, i.c))) end
function opcodes.LEN(t, i) t:set(i.a, objects.length(t, t:get(i.b))) end

function opcodes.SELF(t, i)
  local object, key = t:get(i.b), i.k and constant(t, i.c) or t:get(i.c)
  if object.kind == "array" then t:refuse "a method of an array" end
  t:set_list(i.a, {objects.index(t, object, key), object}, 2)
end

-- Arithmetic

local function binary(operator, operands)
  return function(t, i, pc)
    t:set(i.a, numbers.arithmetic(t, operator, operands(t, i)))
    return pc + 2
  end
end

for name, operator in pairs {ADD = "add", SUB = "sub", MUL = "mul", MOD = "mod", POW = "pow", DIV = "div",
                             IDIV = "idiv", BAND = "and", BOR = "or", BXOR = "xor", SHL = "shl", SHR = "shr"} do
  opcodes[name] = binary(operator, function(t, i) return t:get(i.b), t:get(i.c) end)
  if name ~= "SHL" and name ~= "SHR" then
    opcodes[name .. "K"] = binary(operator, function(t, i) return t:get(i.b), constant(t, i.c) end)
  end
end
opcodes.ADDI = binary("add", function(t, i) return t:get(i.b), t.graph:literal(i.sc) end)
opcodes.SHRI = binary("shr", function(t, i) return t:get(i.b), t.graph:literal(i.sc) end)
opcodes.SHLI = binary("shl", function(t, i) return t.graph:literal(i.sc), t:get(i.b) end)

function opcodes.UNM(t, i) t:set(i.a, numbers.arithmetic(t, "neg", t:get(i.b))) end
function opcodes.BNOT(t, i) t:set(i.a, numbers.arithmetic(t, "not", t:get(i.b))) end
function opcodes.NOT(t, i) t:set(i.a, t.graph:negate(values.truth(t.graph, t:peek(i.b)))) end

-- Branches

function opcodes.JMP(_, i, pc) return pc + 1 + i.sj end

local function equal(t, a, b)
  if a.kind ~= b.kind then return t.graph:literal(false) end
  if a.kind == "number" then return numbers.compare(t.graph, "eq", a, b) end
  if a.kind == "boolean" then return t.graph:select(a, b, t.graph:negate(b)) end
  if a.kind ~= "nil" and a.kind ~= "string" then t:refuse("comparing " .. values.describe(a) .. " with another") end
  return t.graph:literal(a.text == b.text)
end

local function ordered(t, operator, a, b)
  return numbers.compare(t.graph, operator, t:number(a, "compare"), t:number(b, "compare"))
end

--- A test is followed by a jump, which is taken if the test gives k.
local function fork(t, i, pc, condition, on_jump)
  local jumping, skipping = t:branch(i.k and condition or t.graph:negate(condition))
  if skipping then t:send(skipping, pc + 2) end
  if not jumping then return false end
  t.state = jumping
  if on_jump then t:set(i.a, on_jump) end
  return pc + 1
end

for name, condition in pairs {
  EQ = function(t, i) return equal(t, t:get(i.a), t:get(i.b)) end,
  EQK = function(t, i) return equal(t, t:get(i.a), constant(t, i.b)) end,
  EQI = function(t, i) return equal(t, t:get(i.a), t.graph:literal(i.sb)) end,
  LT = function(t, i) return ordered(t, "lt", t:get(i.a), t:get(i.b)) end,
  LE = function(t, i) return ordered(t, "le", t:get(i.a), t:get(i.b)) end,
  LTI = function(t, i) return ordered(t, "lt", t:get(i.a), t.graph:literal(i.sb)) end,
  LEI = function(t, i) return ordered(t, "le", t:get(i.a), t.graph:literal(i.sb)) end,
  GTI = function(t, i) return ordered(t, "lt", t.graph:literal(i.sb), t:get(i.a)) end,
  GEI = function(t, i) return ordered(t, "le", t.graph:literal(i.sb), t:get(i.a)) end,
  TEST = function(t, i) return values.truth(t.graph, t:get(i.a)) end,
} do
  opcodes[name] = function(t, i, pc) return fork(t, i, pc, condition(t, i)) end
end

function opcodes.TESTSET(t, i, pc)
  local value = t:get(i.b)
  return fork(t, i, pc, values.truth(t.graph, value), value.kind == "boolean" and t.graph:literal(i.k) or value)
end

-- The numeric 'for'. If it is unrolled, all paths go through an iteration together, so the frame keeps the count.

--- Lets Lua find the loop's next value, after skipping that many.
local function iterate(t, i, skipped)
  local loop = t.frame.loops[i.a]
  for index = loop.index, loop.limit, loop.step do
    if skipped == 0 then
      loop.index = index
      t:set(i.a + 3, t.graph:literal(index))
      return true
    end
    skipped = skipped - 1
  end
  return false
end

-- Where a round of a 'for' loop goes on. Its first instruction may also be that of a loop around it.
local NEXT_ROUND = 0
local TELLING_ROUNDS = 16

local function roll(t, i, pc, bounds)
  local prepared, starts = loops.prepare(t, table.unpack(bounds))
  local entering, skipping = t:branch(starts)
  if skipping then t:send(skipping, pc + i.bx + 2) end
  if not entering then return false end
  t.state, t.frame.loops[i.a] = entering, false
  t:set_list(i.a, prepared, 3)
  local function start()
    t:set(i.a + 3, t:peek(i.a))
    t:send(t.state, pc + 1)
  end
  loops.trace(t, {first = pc, last = pc + i.bx + 1, back = NEXT_ROUND, start = start})
  return false
end

function opcodes.FORPREP(t, i, pc)
  local bounds, place = {}, t:locate(t.frame.prototype.line .. " " .. pc)
  local unrolls = not t.rolled[place]
  for n = 1, 3 do
    bounds[n] = t:number(t:get(i.a + n - 1), "bound a 'for' loop with")
    unrolls = unrolls and bounds[n].uniform
  end
  if not unrolls then return roll(t, i, pc, bounds) end
  ---@type table<string, any>
  local loop = {place = place, done = 0, varying = t.graph.varying}
  for n, name in ipairs {"index", "limit", "step"} do loop[name] = Graph.evaluate(bounds[n], true) end
  if loop.step == 0 then t:fail "'for' step is zero" end
  t.frame.loops[i.a] = loop
  loop.rounds = (loop.limit * 1.0 - loop.index) / loop.step
  t.unrolled[place] = math.max(t.unrolled[place] or 0, loop.rounds)
  return iterate(t, i, 0) and pc + 1 or pc + i.bx + 2
end

--- Unrolling takes long to fail, so the first rounds say whether it is hopeless. Not all their nodes will be needed.
local function count_round(t, loop)
  loop.done = loop.done + 1
  if loop.done ~= TELLING_ROUNDS or t.rolled[loop.place] ~= nil then return end
  local expected = (t.graph.varying - loop.varying) / loop.done * loop.rounds
  if expected > 4 * t.MAX_OPERATIONS then t:refuse_length {[loop.place] = loop.rounds} end
end

function opcodes.FORLOOP(t, i, pc)
  if t.frame.loops[i.a] then
    count_round(t, t.frame.loops[i.a])
    return iterate(t, i, 1) and pc + 1 - i.bx or pc + 1
  end
  ---@type any[]
  local bounds = {t:peek(i.a), t:peek(i.a + 1), t:peek(i.a + 2)}
  local following, goes_on = loops.advance(t.graph, table.unpack(bounds))
  local repeating, ending = t:branch(goes_on)
  if ending then t:send(ending, pc + 1) end
  if not repeating then return false end
  t.state = repeating
  t:set(i.a, following)
  return NEXT_ROUND
end

-- Calls. Where an instruction takes or gives "all" values, the state's `top` is the register after the last.

local function count_from(t, first, encoded) return encoded == 0 and t.state.top - first or encoded - 1 end

local function call(t, i, proceed)
  local callee, arguments = t:get(i.a), {}
  local read = callee.prototype and t.peek or t.get
  for n = 1, count_from(t, i.a + 1, i.b) do arguments[n] = read(t, i.a + n) end
  t:call(callee, arguments, proceed)
  return false
end

local function leave(t, first, count)
  local results = {}
  for n = 1, count do results[n] = t:peek(first + n - 1) end
  return t:leave(results)
end

function opcodes.CALL(t, i, pc)
  return call(t, i, function(results)
    t:set_list(i.a, results, i.c > 0 and i.c - 1 or nil)
    t:send(t.state, pc + 1)
  end)
end

function opcodes.TAILCALL(t, i) return call(t, i, function(results) t:leave(results) end) end
function opcodes.RETURN(t, i) return leave(t, i.a, count_from(t, i.a, i.b)) end
function opcodes.RETURN0(t, i) return leave(t, i.a, 0) end
function opcodes.RETURN1(t, i) return leave(t, i.a, 1) end
function opcodes.VARARG(t, i) t:set_list(i.a, t.frame.varargs, i.c > 0 and i.c - 1 or nil) end
function opcodes.VARARGPREP() end
function opcodes.CLOSE(t, i) t:close_upvalues(i.a) end

function opcodes.CLOSURE(t, i)
  local frame, upvalues = t.frame, {}
  local prototype = frame.prototype.children[i.bx]
  for n, source in pairs(prototype.upvalues) do
    if source.in_stack then
      frame.open[source.index] = frame.open[source.index] or {slot = frame.base + source.index}
    end
    upvalues[n] = (source.in_stack and frame.open or frame.upvalues)[source.index]
  end
  t:set(i.a, {kind = "function", prototype = prototype, file = frame.file, upvalues = upvalues})
end

return opcodes
