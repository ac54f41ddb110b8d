-- What the REPL prints for values, and tostring gives for a table of columns.

local cells = require "lib.cells"
local check = require "gpulua.check"
local grid = require "lib.grid"
local named_columns = require "lib.named_columns"
local printable = require "lib.printable"

local concat, find, format, rep = table.concat, string.find, string.format, string.rep

local MAX_ENTRIES, MAX_DEPTH, INDENT = 40, 2, "  "

---@param value any
---@return boolean
local function is_column(value) return check.is_array(value) and #(value.shape or {}) < 2 end

--- Nil unless the table holds only arrays of one length by name, and perhaps the list of those names.
---@param value table
---@return string[]?
local function column_names(value)
  local names, length = {}, nil
  for key, column in next, value do
    if type(key) == "string" and is_column(column) and #column == (length or #column) then
      length = #column
    elseif math.type(key) ~= "integer" or key < 1 or key > #value or type(column) ~= "string" then
      return nil
    elseif rawget(value, column) == nil and not getmetatable(value) then
      return nil
    end
  end
  for i, column in ipairs(named_columns(value, "column")) do names[i] = column.name end
  return length and names
end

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
  local names = column_names(value)
  return names and grid(value, names, width) or show_nested(value, 0, width)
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
