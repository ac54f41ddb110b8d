local check = require "spec.support.check"
local data = require "spec.support.data"
local oracle = require "spec.support.oracle"
local types = require "spec.support.types"
local gpu = require("spec.support").gpu

local VECTOR_BYTES, TILE_BYTES = 16, 16 << 10

-- Random programs this long are too few to meet each case.
describe("views of several tiles, forwards and reversed, are read at every odd offset from a vector's edge:", function()
  for _, dtype in ipairs {"u8", "i16", "i32", "i64"} do
    it(dtype, function()
      local size = types[dtype].size
      local n = 3 * TILE_BYTES // size + 5
      local x = data.random(dtype, n)
      local differences = oracle.apply("sub", x, oracle.reverse(x))
      local function bytes(model) return check.upload(model):tobytes() end
      local given, mapped, scanned = bytes(x), bytes(differences), bytes(oracle.scan(differences, "xor"))
      local function view(offset) return gpu.frombytes(("\1"):rep(offset * size) .. given, dtype):slice(offset + 1) end
      for offset = 1, VECTOR_BYTES // size, 2 do
        local forwards, reversed = view(offset), view(offset + 2):reverse()
        assert((forwards - reversed):tobytes() == mapped, "a map at offset " .. offset)
        assert((forwards - reversed):scan "xor":tobytes() == scanned, "a scan at offset " .. offset)
      end
    end)
  end
end)
