-- Tells from a function's bytecode whether it looks a name up in order to call it.

local bytecode = require "compiler.bytecode"

---@alias Lookup {key: string?, register: integer?, is_called: boolean} its key is a constant, or in a register

local KEY_IS_CONSTANT = {GETFIELD = true, GETTABUP = true, GETTABLE = false, SELF = false}
local RETURNS = {RETURN = true, RETURN0 = true, RETURN1 = true}
-- What a function without line numbers gives as its current line.
local NO_LINE = -1

-- Arguments go into higher registers, so the next instruction to name the result's register is the call, if there is
-- one. Every function ends with a return.
---@param code Instruction[]
---@param pc integer
---@return boolean
local function is_called(code, pc)
  for later = pc + 1, #code do
    local name = code[later].name
    if name ~= "JMP" and name ~= "EXTRAARG" and code[later].a == code[pc].a then
      return name == "CALL" or name == "TAILCALL"
    end
    if RETURNS[name] then break end
  end
  return false
end

-- The number of the constant that is a lookup's key, if one is. Those past 255 are loaded into a register first.
---@param code Instruction[]
---@param pc integer
---@return integer?
local function constant_key(code, pc)
  local lookup, before, earlier = code[pc], code[pc - 1], code[pc - 2]
  if KEY_IS_CONSTANT[lookup.name] or lookup.name == "SELF" and lookup.k then return lookup.c end
  local may_be_skipped = earlier and earlier.name == "JMP"
  if before and before.name == "LOADK" and before.a == lookup.c and not may_be_skipped then return before.bx end
end

---@param f function
---@return table<integer, Lookup[]>
local function lookups_by_line(f)
  local prototype, code, lines = bytecode.read(string.dump(f)), {}, {}
  for pc, word in ipairs(prototype.code) do code[pc] = bytecode.decode(word) end
  for pc, i in ipairs(code) do
    if KEY_IS_CONSTANT[i.name] ~= nil then
      local line, constant = prototype.lines[pc] or NO_LINE, constant_key(code, pc)
      lines[line] = lines[line] or {}
      table.insert(lines[line], {key = constant and prototype.constants[constant],
                                 register = not constant and i.c or nil, is_called = is_called(code, pc)})
    end
  end
  return lines
end

local known = setmetatable({}, {__mode = "k"})

-- Lua tells the line but not the instruction, so each lookup of the name on that line must be for a call.
---@param f function
---@param line integer
---@param name string
---@param registers table<integer, string> those that hold the name now
---@return boolean
return function(f, line, name, registers)
  known[f] = known[f] or lookups_by_line(f)
  local found = false
  for _, lookup in ipairs(known[f][line] or {}) do
    if (lookup.key or registers[lookup.register]) == name then
      if not lookup.is_called then return false end
      found = true
    end
  end
  return found
end
