-- The eleven types in plain Lua. A bool is 0 or 1, a u64 is its bit pattern, and an f32 is a float rounded to 32 bits.
local types = {all = {"bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64"}}

local FORMATS = {
  bool = "B", i8 = "b", i16 = "h", i32 = "i", i64 = "j", u8 = "B", u16 = "H", u32 = "I", u64 = "j",
  f32 = "f", f64 = "d",
}

local pack, unpack = string.pack, string.unpack
local function round_f32(v) return (unpack("f", pack("f", v))) end

-- types[name] has format, size, low, high and fit, which wraps or rounds an exact result into the type.
for name, format in pairs(FORMATS) do
  local kind, size = name:sub(1, 1), string.packsize(format)
  local t = {format = format, size = size, bits = 8 * size, float = kind == "f", signed = kind == "i"}
  t.integer = kind == "i" or kind == "u"
  t.mask = name == "bool" and 1 or -1 >> (64 - t.bits)
  if t.float then
    t.low, t.high = -math.huge, math.huge
    t.fit = size == 4 and round_f32 or function(v) return v end
  else
    local mask, low = t.mask, t.signed and -1 << (t.bits - 1) or 0
    t.low, t.high = low, low + mask
    t.fit = function(v) return ((v - low) & mask) + low end
  end
  types[name] = t
end

-- numpy.promote_types of NumPy 2, with "-" where gpulua asks for a cast instead.
local PROMOTION = [[
  bool i8  i16 i32 i64 u8  u16 u32 u64 f32 f64
  i8   i8  i16 i32 i64 i16 i32 i64 -   f32 f64
  i16  i16 i16 i32 i64 i16 i32 i64 -   f32 f64
  i32  i32 i32 i32 i64 i32 i32 i64 -   f64 f64
  i64  i64 i64 i64 i64 i64 i64 i64 -   f64 f64
  u8   i16 i16 i32 i64 u8  u16 u32 u64 f32 f64
  u16  i32 i32 i32 i64 u16 u16 u32 u64 f32 f64
  u32  i64 i64 i64 i64 u32 u32 u32 u64 f64 f64
  u64  -   -   -   -   u64 u64 u64 u64 f64 f64
  f32  f32 f32 f64 f64 f32 f32 f64 f64 f32 f64
  f64  f64 f64 f64 f64 f64 f64 f64 f64 f64 f64
]]
local promoted, next_cell = {}, PROMOTION:gmatch "%S+"
for _, a in ipairs(types.all) do
  for _, b in ipairs(types.all) do
    local cell = next_cell()
    promoted[a .. b] = cell ~= "-" and cell or nil
  end
end

function types.promote(a, b) return promoted[a .. b] end

-- Bits too low for an f64 are folded into one that it keeps, so that nothing is rounded twice.
local function integer_to_float(v, from, to)
  local negative = from ~= "u64" and v < 0
  local size = negative and -v or v
  if to == "f32" and not math.ult(size, 1 << 53) and size & 0x7FF ~= 0 then size = size & ~0x7FF | 0x800 end
  local float = size >= 0 and size + 0.0 or (size >> 1 | size & 1) * 2.0
  return types[to].fit(negative and -float or float)
end

local function float_to_integer(v, to)
  local t = types[to]
  if v ~= v then return 0 end
  if v <= t.low then return t.low end
  if v >= 2.0 ^ (t.signed and t.bits - 1 or t.bits) then return t.high end
  if v >= 2.0 ^ 63 then return math.tointeger(v - 2.0 ^ 64) end
  return math.tointeger(v < 0 and math.ceil(v) or math.floor(v))
end

local function to_bool(v) return v ~= 0 and 1 or 0 end

-- The function that casts an element; nil if every element stays as it is.
function types.conversion(from, to)
  local source, target = types[from], types[to]
  if from == to or from == "f32" and to == "f64" then return nil end
  if to == "bool" then return to_bool end
  if target.float then return source.float and target.fit or function(v) return integer_to_float(v, from, to) end end
  if source.float then return function(v) return float_to_integer(v, to) end end
  return target.size < 8 and target.fit or nil
end

function types.cast(v, from, to)
  local convert = types.conversion(from, to)
  return convert and convert(v) or v
end

-- A scalar as a script writes it, as an element of type `to`.
function types.element(scalar, to)
  if type(scalar) == "boolean" then return types.cast(scalar and 1 or 0, "bool", to) end
  return types.cast(scalar, math.type(scalar) == "float" and "f64" or "i64", to)
end

-- An element as a script sees it.
function types.scalar(v, dtype)
  if dtype == "bool" then return v == 1 end
  return v
end

-- Whether a < b, exactly, for elements of any two types.
function types.less(a, a_type, b, b_type)
  local a_huge, b_huge = a_type == "u64" and a < 0, b_type == "u64" and b < 0
  if a_huge == b_huge then return a < b end
  if a_huge then return b >= 2.0 ^ 63 and a < b - 2.0 ^ 64 end
  return a < 2.0 ^ 63 or a - 2.0 ^ 64 < b
end

return types
