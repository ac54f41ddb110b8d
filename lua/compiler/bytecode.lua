-- Reads what string.dump writes. The format is that of ldump.c and lopcodes.h, the same in every release of Lua 5.4.

local bytecode = {}

---@class Prototype
---@field line integer where it is defined
---@field parameters integer
---@field registers integer
---@field code integer[]
---@field constants any[] from 0, like the next two
---@field upvalues {in_stack: boolean, index: integer, name: string?}[]
---@field children Prototype[]
---@field lines integer[] of each instruction; empty if it was stripped
---@field spans table<integer, integer>? see bytecode.spans

---@class Instruction
---@field name string
---@field a integer
---@field b integer
---@field c integer
---@field k boolean
---@field sb integer
---@field sc integer
---@field bx integer
---@field sbx integer
---@field ax integer
---@field sj integer

local NAMES = {}
for name in string.gmatch([[
  MOVE LOADI LOADF LOADK LOADKX LOADFALSE LFALSESKIP LOADTRUE LOADNIL GETUPVAL SETUPVAL GETTABUP GETTABLE GETI GETFIELD
  SETTABUP SETTABLE SETI SETFIELD NEWTABLE SELF ADDI ADDK SUBK MULK MODK POWK DIVK IDIVK BANDK BORK BXORK SHRI SHLI
  ADD SUB MUL MOD POW DIV IDIV BAND BOR BXOR SHL SHR MMBIN MMBINI MMBINK UNM BNOT NOT LEN CONCAT CLOSE TBC JMP EQ LT LE
  EQK EQI LTI LEI GTI GEI TEST TESTSET CALL TAILCALL RETURN RETURN0 RETURN1 FORLOOP FORPREP TFORPREP TFORCALL TFORLOOP
  SETLIST CLOSURE VARARG VARARGPREP EXTRAARG]], "%w+") do
  NAMES[#NAMES + 1] = name
end

local HEADER_BYTES = 32
local FALSE, TRUE, INTEGER, FLOAT, SHORT_STRING, LONG_STRING = 1, 17, 3, 19, 4, 20
local ABSOLUTE_LINE = -128

---@param word integer
---@return Instruction
function bytecode.decode(word)
  local b, c, bx, ax = word >> 16 & 0xFF, word >> 24, word >> 15, word >> 7
  return {name = NAMES[(word & 0x7F) + 1], a = ax & 0xFF, b = b, c = c, k = bx & 1 == 1, sb = b - 0x7F, sc = c - 0x7F,
          bx = bx, sbx = bx - 0xFFFF, ax = ax, sj = ax - 0xFFFFFF}
end

---@param dump string
---@return Prototype
function bytecode.read(dump)
  local position = HEADER_BYTES + 1

  local function take(format)
    local value
    value, position = string.unpack(format, dump, position)
    return value
  end

  local function size()
    local value = 0
    repeat
      local byte = take "B"
      value = value << 7 | byte & 0x7F
    until byte >= 0x80
    return value
  end

  local function text()
    local length = size() - 1
    return length >= 0 and take("c" .. length) or nil
  end

  local function list(first, item)
    local items = {}
    for i = first, first + size() - 1 do items[i] = item(i) end
    return items
  end

  local function constant()
    local tag = take "B"
    if tag == INTEGER then return take "j" end
    if tag == FLOAT then return take "n" end
    if tag == SHORT_STRING or tag == LONG_STRING then return text() end
    if tag == TRUE or tag == FALSE then return tag == TRUE end
    return nil
  end

  local function upvalue()
    local in_stack, index, _ = take "B" == 1, take "B", take "B"
    return {in_stack = in_stack, index = index}
  end

  local function lines(line)
    local result, absolute = list(1, function() return take "b" end), {}
    for _ = 1, size() do
      local pc = size() + 1
      absolute[pc] = size()
    end
    for pc, step in ipairs(result) do
      line = step == ABSOLUTE_LINE and absolute[pc] or line + step
      result[pc] = line
    end
    return result
  end

  local function prototype()
    local _, line, _ = text(), size(), size() -- between the source's name and the last line
    local parameters, _, registers = take "B", take "B", take "B"
    local p = {line = line, parameters = parameters, registers = registers}
    p.code = list(1, function() return take "I4" end)
    p.constants = list(0, constant)
    p.upvalues = list(0, upvalue)
    p.children = list(0, prototype)
    p.lines = lines(line)
    list(1, function() return text(), size(), size() end) -- the locals' names and scopes
    for i = 0, size() - 1 do p.upvalues[i].name = text() end
    return p
  end

  return prototype()
end

--- For each instruction that a jump goes back to, the last of its loop, which takes in all loops that start within it.
---@param prototype Prototype
---@return table<integer, integer>
function bytecode.spans(prototype)
  if prototype.spans then return prototype.spans end
  local spans, ends = {}, {}
  for pc, word in ipairs(prototype.code) do
    local i = bytecode.decode(word)
    if i.name == "FORLOOP" then ends[pc - i.bx] = pc end
    if i.name == "JMP" and i.sj < 0 then ends[pc + 1 + i.sj], spans[pc + 1 + i.sj] = pc, pc end
  end
  for first, last in pairs(spans) do
    local pc = first
    while pc <= last do pc, last = pc + 1, math.max(last, ends[pc] or 0) end
    spans[first] = last
  end
  prototype.spans = spans
  return spans
end

---@param prototype Prototype
---@param upvalue integer
---@param names string[]
---@return string[] names
local function add_globals(prototype, upvalue, names)
  local code = prototype.code
  for pc, word in ipairs(code) do
    local i = word >> 16 & 0xFF == upvalue and bytecode.decode(word)
    local key = i and i.name == "GETTABUP" and i.c
    if i and i.name == "GETUPVAL" then -- a long name, or one past the first 256 constants, goes through registers
      local load = bytecode.decode(code[pc + 1])
      key = load.name == "LOADK" and load.bx or load.name == "LOADKX" and bytecode.decode(code[pc + 2]).ax
    end
    if type(prototype.constants[key]) == "string" then names[#names + 1] = prototype.constants[key] end
  end
  for k = 0, #prototype.children do
    local child = prototype.children[k]
    for index, outer in pairs(child and child.upvalues or {}) do
      if not outer.in_stack and outer.index == upvalue then add_globals(child, index, names) end
    end
  end
  return names
end

-- A program tends to send the same few functions, and reading one takes longer than the rest of sending it.
local MAX_REMEMBERED = 64
local remembered, remembered_count = {}, 0

--- The names that a function, or one nested in it, looks up in an upvalue. A name may be listed more than once.
---@param dump string
---@param upvalue integer from 0
---@return string[]
function bytecode.globals(dump, upvalue)
  local key = string.char(upvalue) .. dump
  if remembered[key] then return remembered[key] end
  local names = add_globals(bytecode.read(dump), upvalue, {})
  if remembered_count == MAX_REMEMBERED then remembered, remembered_count = {}, 0 end
  remembered[key], remembered_count = names, remembered_count + 1
  return names
end

return bytecode
