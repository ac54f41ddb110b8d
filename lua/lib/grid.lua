-- A table of columns, laid out in rows for a terminal.

local cells = require "lib.cells"
local check = require "gpulua.check"
local printable = require "lib.printable"

local concat, format, rep, sub = table.concat, string.format, string.rep, string.sub

local SHOWN_OF_MANY, MAX_CELL_CHARACTERS, MAX_NAMED = 10, 40, 50
local GAP, MORE = "  ", "..."

---@class Strip a column of the layout
---@field texts string[]
---@field widths integer[]
---@field width integer
---@field is_left boolean

---@param text string
---@return string
local function shorten(text)
  if (utf8.len(text) or #text) <= MAX_CELL_CHARACTERS then return text end
  local kept = MAX_CELL_CHARACTERS - #MORE
  return sub(text, 1, utf8.len(text) and utf8.offset(text, kept + 1) - 1 or kept) .. MORE
end

---@param name string
---@param kind string
---@param texts string[] the values that are shown
---@param cut integer? after how many of them some are left out
---@return Strip
local function new_strip(name, kind, texts, cut)
  if cut then table.insert(texts, cut + 1, MORE) end
  texts = table.move(texts, 1, #texts, 3, {name, kind})
  local strip = {texts = texts, widths = {}, width = 0, is_left = kind == "text"}
  for i, text in ipairs(strip.texts) do
    strip.texts[i], strip.widths[i] = printable(shorten(text))
    strip.width = math.max(strip.width, strip.widths[i])
  end
  return strip
end

---@param strips Strip[]
---@param row integer
---@return string
local function lay_out_row(strips, row)
  local parts = {}
  for i, strip in ipairs(strips) do
    local text, padding = strip.texts[row], rep(" ", strip.width - strip.widths[row])
    parts[i] = not strip.is_left and padding .. text or i < #strips and text .. padding or text
  end
  return concat(parts, GAP)
end

---@param count integer
---@param noun string
---@return string
local function counted(count, noun) return format("%d %s%s", count, noun, count == 1 and "" or "s") end

---@param names string[]
---@param first integer
---@return string
local function name_hidden(names, first)
  local hidden = {}
  for i = first, math.min(#names, first + MAX_NAMED) do
    hidden[#hidden + 1] = #hidden == MAX_NAMED and MORE or printable(shorten(names[i]))
  end
  return #hidden > 0 and "; not shown: " .. concat(hidden, ", ") or ""
end

--- Columns that do not fit the width are only named.
---@param t gpulua.Columns
---@param names string[]
---@param width integer
---@param rows integer? how many are shown, half of them from each end
---@return string
return function(t, names, width, rows)
  local length, lines, numbers = names[1] and #t[names[1]] or 0, {}, {}
  rows = math.min(length, rows or length > cells.SHOWN_WHOLE and SHOWN_OF_MANY or length)
  local head = (rows + 1) // 2
  local cut = rows < length and head or nil
  for i = 1, rows do numbers[i] = tostring(i > head and length - rows + i or i) end
  local strips = {new_strip("", "", numbers, cut)}
  width = width - strips[1].width
  for i, name in ipairs(names) do
    local x = t[name]
    local texts = check.scoped(cells.shown, x, head, rows - head)
    local strip = new_strip(name, x.kind == "number" and x.dtype or x.kind, texts, cut)
    width = width - #GAP - strip.width
    if width < 0 and i > 1 then break end
    strips[i + 1] = strip
  end
  for row = 1, #names > 0 and #strips[1].texts or 0 do lines[row] = lay_out_row(strips, row) end
  lines[#lines + 1] = counted(length, "row") .. ", " .. counted(#names, "column") .. name_hidden(names, #strips)
  return concat(lines, "\n")
end
