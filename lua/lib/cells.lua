-- Values as text, one by one: arrays' elements, strings and keys.

local formatting = require "gpulua.formatting"
local printable = require "lib.printable"

local format, gsub, pack, unpack = string.format, string.gsub, string.pack, string.unpack

local cells = {SHOWN_WHOLE = 20}

--- As Lua prints it, but with a point in any locale, and without the sign of a NaN, on which devices differ.
---@param value number
---@return string
local function format_f64(value)
  if value ~= value then return "nan" end
  return (gsub(tostring(value), "[^0-9a-z+-]+", "."))
end

--- For a narrower float: with the fewest digits that read back as the same.
---@param precision integer its bits
---@param least integer the exponent of its least normal value
---@return fun(value: number): string
local function float_format(precision, least)
  return function(value)
    for decimals = 0, 8 do
      local short = tonumber(format("%." .. decimals .. "e", value))
      if not short then break end
      -- Around the origin, f64 counts in the narrower float's last place.
      local exponent = math.max((unpack("i8", pack("d", short)) >> 52 & 0x7FF) - 1023, least)
      local origin = 1.5 * 2.0 ^ (exponent + 53 - precision)
      if short + origin - origin == value then return format_f64(short) end
    end
    return format_f64(value)
  end
end

---@param value integer a bit pattern
---@return string
local function format_u64(value)
  if value >= 0 then return tostring(value) end
  local tens = (value >> 1) // 5
  return format("%d%d", tens, value - tens * 10)
end

--- As a string of Lua's, with no control code left for a terminal to obey.
---@param text string
---@return string
function cells.quote(text) return '"' .. printable((gsub(text, '["\\]', "\\%0"))) .. '"' end

local formats = {f16 = float_format(11, -14), bf16 = float_format(8, -126), f32 = float_format(24, -126),
                 f64 = format_f64, u64 = format_u64}

--- The values at the two ends of an array. Text is left as it is.
---@param x gpulua.Array
---@param head integer how many from its start
---@param tail integer and from its end
---@return string[]
function cells.shown(x, head, tail)
  if x.shape then x = x:copy() end
  local first, last = x, x:slice(1, 0)
  if head + tail < #x then first, last = x:slice(1, head), x:slice(#x - tail + 1) end
  local values = x.kind == "date" and formatting.dates(first, last)
    or table.move(last:totable(), 1, #last, #first + 1, first:totable())
  local format_value = formats[x.dtype] or tostring
  for i, value in ipairs(values) do
    if type(value) ~= "string" then values[i] = format_value(value) end
  end
  return values
end

cells.keywords = {}

for word in string.gmatch([[and break do else elseif end false for function goto if in local nil not or repeat return
                            then true until while]], "%a+") do
  cells.keywords[word] = true
end

--- Whether it can follow a dot.
---@param key any
---@return boolean
function cells.is_name(key)
  return type(key) == "string" and string.find(key, "^[A-Za-z_][A-Za-z0-9_]*$") ~= nil and not cells.keywords[key]
end

return cells
