-- f16 and bf16 in exact Lua arithmetic. They are not in types.all, since they have no code of their own but the casts.
local halves = {
  names = {"f16", "bf16"},
  f16 = {precision = 11, least = -14, most = 15},
  bf16 = {precision = 8, least = -126, most = 127},
}

-- Of the bit pattern.
function halves.value(bits, dtype)
  local t = halves[dtype]
  local one = 1 << (t.precision - 1)
  local field, fraction = (bits & 0x7FFF) // one, bits % one
  local size = (fraction + (field > 0 and one or 0)) / one * 2.0 ^ (t.least + math.max(field - 1, 0))
  if field == 0x7FFF // one then size = fraction == 0 and math.huge or 0 / 0 end
  return bits >= 0x8000 and -size or size
end

-- The nearest, and between two the even one.
function halves.round(v, dtype)
  local t, size = halves[dtype], math.abs(v + 0.0)
  if size == 0 or size ~= size or size == math.huge then return v * 1.0 end
  local exponent = (string.unpack("i8", string.pack("d", size)) >> 52) - 1023
  local unit = 2.0 ^ (math.max(exponent, t.least) - t.precision + 1)
  local below, rest = size // unit, size % unit
  size = (below + ((rest > unit / 2 or rest == unit / 2 and below % 2 == 1) and 1 or 0)) * unit
  if size >= 2.0 ^ (t.most + 1) then size = math.huge end
  return v < 0 and -size or size
end

return halves
