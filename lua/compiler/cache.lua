-- The compiler's entry. Programs are kept by bytecode, so all closures of one function share them.
local compile = require "compiler.program"
local inputs = require "compiler.inputs"
local native = require "compiler.native"

local MAX_VARIANTS = 16 -- of one function for one signature
local GENERATION = 256 -- programs; those of the generation before last are dropped unless they were used since

---@type table<string, table<any, Program[]>>, table<string, table<any, Program[]>>, number
local young, old, young_count = {}, {}, 0

-- A script cannot free what is cached, so a generation also ends at a sixteenth of the host's budget.
---@param program Program
local function count_as_young(program)
  young_count = young_count + 1 + GENERATION * program.size * 16 / native.BUDGET_INSTRUCTIONS
end

---@param signature string
---@param shape any
---@return Program[] variants the latest first
local function find_variants(signature, shape)
  if young_count >= GENERATION then young, old, young_count = {}, young, 0 end
  local by_shape = young[signature] or {}
  local variants = by_shape[shape]
  if not variants then
    variants = old[signature] and old[signature][shape] or {}
    young[signature], by_shape[shape], young_count = by_shape, variants, young_count + 1
    for _, program in ipairs(variants) do count_as_young(program) end
  end
  return variants
end

local function bind(program, present)
  local captures = {}
  for slot, id in ipairs(program.captures) do captures[slot] = present[id] end
  return program.code, captures
end

---@param fn function
---@param signature string
---@return userdata? code
---@return any[]|string captures or, without code, the reason
return function(fn, signature)
  local variants = find_variants(signature, inputs.shape(fn))
  for _, program in ipairs(variants) do
    local present = inputs.repeat_reads(program.inputs, fn)
    if present then return bind(program, present) end
  end
  local compiled, program, present = pcall(compile, fn, signature)
  if not compiled then
    local thrown = program --[[@as any]]
    if type(thrown) == "table" and thrown.reason then return nil, thrown.reason end
    error(thrown, 0)
  end
  table.insert(variants, 1, program)
  variants[MAX_VARIANTS + 1] = nil
  count_as_young(program)
  return bind(program, present)
end
