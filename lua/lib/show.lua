-- What the REPL prints for values, and tostring gives for a table of columns.

local cells = require "lib.cells"
local check = require "gpulua.check"
local printable = require "lib.printable"

local concat, find, format, rep, sub = table.concat, string.find, string.format, string.rep, string.sub

local MAX_ENTRIES, MAX_DEPTH, INDENT = 40, 2, "  "

-- A table of columns, laid out in rows for a terminal.

local SHOWN_WHOLE, SHOWN_AT_EACH_END, MAX_CELL_CHARACTERS, MAX_NAMED = cells.SHOWN_WHOLE, 5, 40, 50
local GAP, MORE = "  ", "..."

---@class Strip a column of the layout
---@field texts string[]
---@field widths integer[]
---@field width integer
---@field is_left boolean

---@param value any
---@return boolean
local function is_column(value) return check.is_array(value) and #(value.shape or {}) < 2 end

--- Nil unless the table holds only arrays of one length by name, and perhaps the list of those names.
---@param value table
---@return string[]?
local function column_names(value)
  local names, order, length = {}, {}, nil
  for key, column in next, value do
    if type(key) == "string" and is_column(column) and #column == (length or #column) then
      names[#names + 1], length = key, #column
    elseif math.type(key) ~= "integer" or key < 1 or key > #value or type(column) ~= "string" then
      return nil
    elseif rawget(value, column) == nil and not getmetatable(value) then
      return nil
    else
      order[column] = key
    end
  end
  -- Columns that were added after the list was made come last.
  table.sort(names, function(a, b)
    if order[a] or order[b] then return (order[a] or math.huge) < (order[b] or math.huge) end
    return a < b
  end)
  return length and names
end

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
---@param length integer
---@return Strip
local function new_strip(name, kind, texts, length)
  if #texts < length then table.insert(texts, SHOWN_AT_EACH_END + 1, MORE) end
  local strip = {texts = {name, kind, table.unpack(texts)}, widths = {}, width = 0, is_left = kind == "text"}
  for i, text in ipairs(strip.texts) do
    strip.texts[i], strip.widths[i] = printable(shorten(text))
    strip.width = math.max(strip.width, strip.widths[i])
  end
  return strip
end

---@param name string
---@param column gpulua.Array
---@return Strip
local function column_strip(name, column)
  local kind = column.kind == "number" and column.dtype or column.kind
  return new_strip(name, kind, check.scoped(cells.shown, column, SHOWN_AT_EACH_END), #column)
end

---@param length integer
---@return Strip
local function row_numbers(length)
  local numbers = {}
  for i = 1, length <= SHOWN_WHOLE and length or 2 * SHOWN_AT_EACH_END do
    local is_from_end = length > SHOWN_WHOLE and i > SHOWN_AT_EACH_END
    numbers[i] = tostring(is_from_end and length - 2 * SHOWN_AT_EACH_END + i or i)
  end
  return new_strip("", "", numbers, length)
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

--- Nil unless the value is a table of columns. Those that do not fit the width are only named.
---@param value table
---@param width integer
---@return string?
local function column_table(value, width)
  local names = column_names(value)
  if not names then return nil end
  local length = #value[names[1]]
  local strips, lines = {row_numbers(length)}, {}
  width = width - strips[1].width
  for i, name in ipairs(names) do
    local strip = column_strip(name, value[name])
    width = width - #GAP - strip.width
    if width < 0 and i > 1 then break end
    strips[i + 1] = strip
  end
  for row = 1, #strips[1].texts do
    lines[row] = lay_out_row(strips, row)
  end
  lines[#lines + 1] = counted(length, "row") .. ", " .. counted(#names, "column") .. name_hidden(names, #strips)
  return concat(lines, "\n")
end

-- Other values.

--- One with a metatable of its own decides for itself how it looks. The module's only explains mistakes.
---@param value any
---@return boolean
local function is_plain_table(value)
  local metatable = getmetatable(value)
  local is_module = type(metatable) == "table" and check.name_of(rawget(metatable, "__index")) == "index"
  return type(value) == "table" and (metatable == nil or metatable == "gpulua.table" or is_module)
end

--- The positions of its list in order, then its other keys sorted; at most one more than are shown of each.
---@param value table
---@return any[] keys
---@return integer length of the list
local function shown_keys(value)
  local keys, length = {}, 0
  while value[length + 1] ~= nil and length <= MAX_ENTRIES do
    length = length + 1
    keys[length] = length
  end
  if length > MAX_ENTRIES then return keys, length end
  local others = {}
  for key in next, value do
    if math.type(key) ~= "integer" or key < 1 or key > length then others[#others + 1] = key end
  end
  table.sort(others, function(a, b)
    if type(a) ~= type(b) then return type(a) < type(b) end
    return (type(a) == "string" or type(a) == "number") and a < b
  end)
  return table.move(others, 1, math.min(#others, MAX_ENTRIES + 1), length + 1, keys), length
end

---@param value any
---@param depth integer
---@param width integer
---@return string
local function show_nested(value, depth, width)
  if type(value) == "string" then return cells.quote(value) end
  if check.is_array(value) then return (string.gsub(tostring(value), "\n", "\n" .. rep(INDENT, depth))) end
  if not is_plain_table(value) then return (printable(tostring(value))) end
  if depth == MAX_DEPTH then return next(value) == nil and "{}" or "{...}" end
  local keys, length = shown_keys(value)
  local entries, is_flat = {}, #keys == length
  for i = 1, math.min(#keys, MAX_ENTRIES) do
    local key = keys[i]
    local spelled = cells.is_name(key) and key or "[" .. show_nested(key, MAX_DEPTH, width) .. "]"
    local label = i <= length and "" or spelled .. " = "
    entries[i] = label .. show_nested(value[key], depth + 1, width - #INDENT - #label)
    is_flat = is_flat and type(value[key]) ~= "table" and type(value[key]) ~= "userdata"
  end
  if #keys > MAX_ENTRIES then entries[#entries + 1] = "..." end
  local line = "{" .. concat(entries, ", ") .. "}"
  if is_flat or select(2, printable(line)) <= width and not find(line, "\n") then return line end
  local margin = "\n" .. rep(INDENT, depth)
  return format("{%s%s%s%s}", margin, INDENT, concat(entries, "," .. margin .. INDENT), margin)
end

---@param value any
---@param width integer
---@return string
local function show(value, width)
  if not is_plain_table(value) then return (printable(tostring(value), true)) end
  return column_table(value, width) or show_nested(value, 0, width)
end

---@param width integer of the terminal
---@param ... any
---@return string
return function(width, ...)
  local texts, has_lines = table.pack(...), false
  for i = 1, texts.n do
    texts[i] = show(texts[i], width)
    has_lines = has_lines or find(texts[i], "\n") ~= nil
  end
  return concat(texts, has_lines and "\n" or "\t")
end
