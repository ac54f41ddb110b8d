-- The text that tostring gives for an array.

local byte, find, format, gsub = string.byte, string.find, string.format, string.gsub
local pack, unpack = string.pack, string.unpack
local concat, tonumber, tostring = table.concat, tonumber, tostring

--- As Lua prints it, but with a point in any locale, and without the sign of a NaN, on which devices differ.
---@param value number
---@return string
local function format_f64(value)
  if value ~= value then return "nan" end
  return (gsub(tostring(value), "[^0-9a-z+-]+", "."))
end

--- With the fewest digits that read back as the same f32.
---@param value number
---@return string
local function format_f32(value)
  for decimals = 0, 8 do
    local short = tonumber(format("%." .. decimals .. "e", value))
    if short and unpack("f", pack("f", short)) == value then return format_f64(short) end
  end
  return format_f64(value)
end

---@param value integer a bit pattern
---@return string
local function format_u64(value)
  if value >= 0 then return tostring(value) end
  local tens = (value >> 1) // 5
  return format("%d%d", tens, value - tens * 10)
end

---@param characters string
---@return string
local function escape(characters)
  return (gsub(characters, ".", function(character)
    return find(character, '["\\]') and "\\" .. character or format("\\%03d", byte(character))
  end))
end

--- Quoted, and with no control code (of ASCII, or of UTF-8's second set) left for a terminal to obey.
---@param label string
---@return string
local function format_text(label)
  return '"' .. gsub(gsub(label, '[\0-\31\127"\\]', escape), "\194[\128-\159]", escape) .. '"'
end

local formats = { f32 = format_f32, f64 = format_f64, u64 = format_u64, text = format_text }

---@param kind string
---@param values any[]
---@return string
local function format_values(kind, values)
  local format_value, parts = formats[kind] or tostring, {}
  for i = 1, #values do
    parts[i] = format_value(values[i])
  end
  return concat(parts, ", ")
end

---@param kind string a dtype, or "text"
---@param length integer
---@param first any[] the first values, or all of them
---@param last any[]? the last values, if some are left out
---@return string
return function(kind, length, first, last)
  local rest = last and ", ..., " .. format_values(kind, last) or ""
  return format("%s[%d] {%s%s}", kind, length, format_values(kind, first), rest)
end
