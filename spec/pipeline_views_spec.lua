local check = require "spec.support.check"
local data = require "spec.support.data"
local oracle = require "spec.support.oracle"
local support = require "spec.support"
local types = require "spec.support.types"
local gpu = support.gpu

local VECTOR_BYTES = 16
-- A GPU loads such views in a way of its own once the length is a sixteenth of the bytes in its L2 cache.
local LENGTH = support.scale {cpu = 1 << 14, emulator = 1 << 16, gpu = 1 << 22} + 5

-- Random programs this long are too few to meet each case.
describe("views of several tiles, forwards and reversed, are read at every odd offset from a vector's edge:", function()
  for _, dtype in ipairs {"u8", "i16", "i32", "i64"} do
    it(dtype, function()
      local size = types[dtype].size
      local x = data.random(dtype, LENGTH)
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
