-- The text that tostring gives for an array.

local cells = require "lib.cells"
local check = require "gpulua.check"
local printable = require "lib.printable"

local concat, rep = table.concat, string.rep

local SHOWN_AT_EACH_END, MORE = 6, "..."
-- Of an array with a shape. One that even so would show too many is given on one line.
local SHOWN_WHOLE, ROWS_AT_EACH_END, MOST_SHOWN = 100, 3, 1296

---@param x gpulua.Array
---@param at_each_end integer
---@return string[]
local function spelled(x, at_each_end)
  local texts = cells.shown(x, at_each_end, at_each_end)
  for i = 1, x.kind == "text" and #texts or 0 do texts[i] = cells.quote(texts[i]) end
  return texts
end

---@param x gpulua.Array
---@return string
local function on_one_line(x)
  local texts = spelled(x, #x > cells.SHOWN_WHOLE and SHOWN_AT_EACH_END or #x)
  if #texts < #x then table.insert(texts, SHOWN_AT_EACH_END + 1, MORE) end
  return "{" .. concat(texts, ", ") .. "}"
end

--- The positions that are shown, in row order, and how many they are along each axis. Nil if they are too many.
---@param shape integer[]
---@param abridges boolean
---@return integer[]?, integer[]?
local function choose_shown(shape, abridges)
  local positions, counts = {1}, {}
  for axis, extent in ipairs(shape) do
    local count, longer = abridges and math.min(extent, 2 * ROWS_AT_EACH_END) or extent, {}
    if #positions * count > MOST_SHOWN then return nil end
    for _, position in ipairs(positions) do
      for i = 1, count do
        longer[#longer + 1] = (position - 1) * extent + (i > ROWS_AT_EACH_END and extent - count + i or i)
      end
    end
    positions, counts[axis] = longer, count
  end
  return positions, counts
end

---@param texts string[]
---@param columns integer
local function align(texts, columns)
  local widths, widest = {}, {}
  for i, text in ipairs(texts) do
    widths[i] = select(2, printable(text))
    widest[i % columns] = math.max(widest[i % columns] or 0, widths[i])
  end
  for i, text in ipairs(texts) do texts[i] = rep(" ", widest[i % columns] - widths[i]) .. text end
end

---@param x gpulua.Array
---@param shape integer[]
---@return string?
local function in_rows(x, shape)
  local positions, counts = choose_shown(shape, #x > SHOWN_WHOLE)
  if not positions or not counts then return nil end
  local texts = spelled(#positions < #x and x:gather(positions) or x, #positions)
  align(texts, counts[#shape])
  -- From the last axis to the first, each joins its items into lists.
  for axis = #shape, 1, -1 do
    local lists, margin = {}, "\n" .. rep("  ", axis - 1)
    for first = 1, #texts, counts[axis] do
      local items = table.move(texts, first, first + counts[axis] - 1, 1, {})
      if #items < shape[axis] then table.insert(items, ROWS_AT_EACH_END + 1, MORE) end
      lists[#lists + 1] = axis == #shape and "{" .. concat(items, ", ") .. "}"
        or "{" .. margin .. "  " .. concat(items, "," .. margin .. "  ") .. margin .. "}"
    end
    texts = lists
  end
  return texts[1]
end

---@param x gpulua.Array
---@return string
return function(x)
  local shape = x.shape or {#x}
  local values = #shape > 1 and #x > 0 and check.scoped(in_rows, x, shape) or on_one_line(x)
  return string.format("%s[%s] %s", x.kind == "text" and "text" or x.dtype, concat(shape, ", "), values)
end
