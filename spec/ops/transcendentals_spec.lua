-- What a library of vector functions could get wrong: the ends of arrays, the edges of ranges, and exact cases.
local check = require "spec.support.check"
local data = require "spec.support.data"
local support = require "spec.support"
local gpu = support.gpu

-- The emulator has only the host's functions.
local on_hardware = support.on_hardware

describe("transcendental functions", function()
  on_hardware("give an element the same bits wherever it stands", function()
    for _, dtype in ipairs {"f32", "f64"} do
      -- Large arguments take another path, for the whole vector.
      local x = gpu.concat(gpu.random(30, {seed = 3, min = 0.0, max = 9.0}), {200, 3e7, 1e17}, {0.5, 2, 7}):cast(dtype)
      for _, name in ipairs {"exp", "log", "sin", "cos", "tan"} do
        local whole = gpu[name](x):eval()
        for first = 2, #x do
          assert.is_true(gpu[name](x:slice(first)):equals(whole:slice(first)), name .. " from " .. first)
        end
      end
    end
  end)

  on_hardware("overflow and underflow no sooner than Lua's", function()
    check.agrees {"exp", data.model("f64", {709.7827128933, 709.79, -708.5, -745, -746}), ulps = 4}
    check.agrees {"exp", data.model("f32", {88.72283, 88.73, -87.5, -103, -105}), ulps = 4}
  end)

  on_hardware("take large angles", function()
    for _, name in ipairs {"sin", "cos", "tan"} do
      check.agrees {name, data.model("f64", {16, 1e6, 1e15, 1e22, -1e300}), ulps = 4}
      check.agrees {name, data.model("f32", {126, 4e4, 1e10, -3e38}), ulps = 4}
    end
  end)

  it("give the logarithms of powers exactly, on the CPU", function()
    local powers = gpu.range(0, 22):to "cpu"
    assert.is_true((2 ^ powers):map(function(v) return math.log(v, 2) end):equals(powers))
    assert.is_true((10 ^ powers):map(function(v) return math.log(v, 10) end):equals(powers))
  end)
end)
