-- The labels of text arrays, and codes that several arrays have in common.
--
-- An array and its views hold one cell, whose first field is the list of labels. Other arrays may have the same list in
-- cells of their own, so a list grows in place only while its cell is marked `private`; otherwise the cell gets a copy.
-- Scripts can edit a list, and so labels may repeat.

local check = require "gpulua.check"
local codes = require "gpulua.codes"
local gpu = require "gpulua"

--- For each list, the codes by label. An entry is a hint until it is checked against the list.
---@type table<string[], table<string, integer>>
local indexes = setmetatable({}, { __mode = "k" })

--- Brings the list's index up to date: every label then leads to its first code.
---@param list string[]
---@return table<string, integer>
local function refresh_index(list)
  local index = indexes[list] or {}
  for code = #list, 1, -1 do
    local label = list[code]
    if type(label) ~= "string" then check.fail("the labels have no string for code %d", code) end
    index[label] = code
  end
  indexes[list] = index
  return index
end

--- Codes for one call: those of a list, and further ones for the labels that it lacks.
---@class gpulua.Coding
---@field cell table
---@field list string[]
---@field distinct boolean? whether equal text must get equal codes
---@field added string[]
---@field added_codes table<string, integer>
local Coding = {}
Coding.__index = Coding

---@param label string
---@return integer
function Coding:code(label)
  local code = (indexes[self.list] or refresh_index(self.list))[label]
  if code and self.list[code] == label then return code end
  if not self.added_codes[label] then
    self.added[#self.added + 1] = label
    self.added_codes[label] = #self.list + #self.added
  end
  return self.added_codes[label]
end

---@param x any text
---@param new_codes integer[] one for each label
---@return any
local function recode(x, new_codes)
  for old, new in ipairs(new_codes) do
    if old ~= new then
      local own <close> = codes.of(x)
      return check.beside(x, gpu.array, new_codes, "i32"):gather(own)
    end
  end
  return codes.of(x)
end

--- The array's elements as codes of this coding; in the array's own memory where they are that already.
---@param x any text
---@return any
function Coding:translate(x)
  local list = codes.cell(x)[1]
  if list == self.list and not self.distinct then return codes.of(x) end
  local new_codes = {}
  for code = 1, #list do
    if type(list[code]) ~= "string" then check.fail("the labels have no string for code %d", code) end
    new_codes[code] = self:code(list[code])
  end
  return recode(x, new_codes)
end

--- The list for a new array that holds these codes.
---@return string[]
function Coding:labels()
  if #self.added == 0 then
    self.cell.private = nil
    return self.list
  end
  return table.move(self.added, 1, #self.added, #self.list + 1, table.move(self.list, 1, #self.list, 1, {}))
end

--- Gives the added labels to the array that the coding began from, which can then be written.
function Coding:extend_cell()
  local cell, list = self.cell, self.list
  if #self.added == 0 then return end
  if cell.crossed then
    check.fail("an array that other threads share cannot take the new label '%s'; write to a copy", self.added[1])
  end
  if not cell.private then
    cell[1], cell.private = self:labels(), true
    return
  end
  for _, label in ipairs(self.added) do
    list[#list + 1] = label
    indexes[list][label] = #list
  end
end

local labels = {}

---@param x any? the text array whose codes are kept
---@param distinct boolean?
---@return gpulua.Coding
function labels.coding(x, distinct)
  local cell = x and codes.cell(x) or { {} }
  if distinct then refresh_index(cell[1]) end
  return setmetatable({ cell = cell, list = cell[1], distinct = distinct, added = {}, added_codes = {} }, Coding)
end

--- The code that x[i] = label writes.
---@param x any text
---@param label string
---@return integer
function labels.admit(x, label)
  local coding = labels.coding(x)
  local code = coding:code(label)
  coding:extend_cell()
  return code
end

--- Numbers that are equal where the text is.
---@param x any text
---@return any
function labels.distinct(x) return labels.coding(x, true):translate(x) end

--- Numbers that are in the order of the text's bytes.
---@param x any text
---@return any
function labels.ranks(x) return recode(x, codes.rank(codes.cell(x)[1])) end

return labels
