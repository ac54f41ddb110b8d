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

---@param f function
---@return table<integer, Lookup[]>
local function lookups_by_line(f)
  local prototype, code, lines = bytecode.read(string.dump(f)), {}, {}
  for pc, word in ipairs(prototype.code) do code[pc] = bytecode.decode(word) end
  for pc, i in ipairs(code) do
    if KEY_IS_CONSTANT[i.name] ~= nil then
      local line, is_constant = prototype.lines[pc] or NO_LINE, KEY_IS_CONSTANT[i.name] or i.name == "SELF" and i.k
      lines[line] = lines[line] or {}
      table.insert(lines[line], {key = is_constant and prototype.constants[i.c] or nil,
                                 register = not is_constant and i.c or nil, is_called = is_called(code, pc)})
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
