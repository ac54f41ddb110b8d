local check = require "spec.support.check"
local data = require "spec.support.data"
local numpy = require "spec.support.numpy"
local operators = require "spec.support.operators"
local oracle = require "spec.support.oracle"
local support = require "spec.support"
local gpu = support.gpu

local with_numpy = numpy.tests(it, pending)

describe("functions of one operand", function()
  for _, dtype in ipairs(data.types) do
    for _, name in ipairs {"neg", "abs", "sign", "floor", "ceil", "round", "sqrt", "isnan"} do
      it(("%s is exact on special %s values"):format(name, dtype), function()
        check.agrees {name, data.special(dtype)}
      end)
    end
  end

  for _, dtype in ipairs(support.scale {cpu = data.types, emulator = {"i8", "f32"}}) do
    it(("isinf and popcount are exact on special %s values"):format(dtype), function()
      check.agrees {"isinf", data.special(dtype)}
      if dtype:find "f" then return support.fails(function() gpu.zeros(1, dtype):popcount() end, "needs integers") end
      check.agrees {"popcount", data.special(dtype)}
      check.agrees {"popcount", data.random(dtype, 300)}
    end)
  end

  it("isinf refuses text, and finds no date", function()
    support.fails(function() gpu.array {"a"}:isinf() end, "text")
    check.holds(gpu.array {"2020-01-02"}:cast "date":isinf(), "bool", {false})
  end)

  with_numpy("round to digits agrees with NumPy", function()
    local folder = support.folder()
    for _, x in ipairs {gpu.range(-300, 300, 0.125), gpu.random(999, {normal = true, seed = 1, dtype = "f32"}) * 300,
                        gpu.range(-2600, 2600, 5, "i16")} do
      gpu.save(folder .. "/x.npy", x)
      numpy.run(folder, [[for d in -3, -1, 1, 2: np.save(str(d), np.load("x.npy").round(d))]])
      for _, digits in ipairs {-3, -1, 1, 2} do
        check.same(x:round(digits), check.download(gpu.load(("%s/%d.npy"):format(folder, digits))), digits .. " digits")
      end
    end
  end)

  it("round to digits keeps what has no such places, and every digit of an integer", function()
    local x = gpu.array {1e300, -1 / 0, 0 / 0, -0.0, 0.1}
    check.holds(x:round(20), "f64", x:totable())
    check.holds(x:round(math.maxinteger), "f64", x:totable())
    check.holds(x:round(math.mininteger), "f64", {0.0, -1 / 0, 0 / 0, -0.0, 0.0})
    check.holds(gpu.array {(1 << 62) + 1, -15, math.mininteger + 9}:round(-1), "i64",
                {(1 << 62) - 4, -20, math.mininteger + 8})
    check.holds(gpu.array {(1 << 62) + 1, -15}:round(-30), "i64", {0, 0})
    support.fails(function() x:round(1.5) end, "digits", "integer")
  end)

  it("round sends halves to the even neighbour", function()
    check.holds(gpu.array {0.5, 1.5, 2.5, -0.5, -1.5}:round(), "f64", {0, 2, 2, -0.0, -2})
  end)
end)

describe("transcendental functions", function()
  for _, dtype in ipairs(support.scale {cpu = data.types, gpu = {"i16", "u64", "f32", "f64"},
                                        emulator = {"f32", "f64"}}) do
    for name in pairs(operators.transcendental) do
      it(("%s of %s is within 4 ulp"):format(name, dtype), function()
        check.agrees {name, data.special(dtype), ulps = 4}
        check.agrees {name, data.random(dtype, 300), ulps = 4}
      end)
    end

    -- Lua's library lacks these.
    with_numpy(("tanh, log1p, expm1 and erf of %s are within 4 ulp"):format(dtype), function()
      local folder, type = support.folder(), dtype == "f32" and dtype or "f64"
      local x = gpu.concat(check.upload(data.special(dtype)), check.upload(data.random(dtype, 300)))
      if dtype == type then x = gpu.concat(x, gpu.range(-7, 7, 0.01, type), gpu.array({88.72, 709.7827}, type)) end
      gpu.save(folder .. "/x.npy", x:cast "f64")
      numpy.run(folder, [[
import math; np.seterr(all="ignore"); x = np.load("x.npy")
for name in "tanh", "log1p", "expm1": np.save(name, getattr(np, name)(x.astype("g")).astype("f8"))
np.save("erf", [math.erf(v) for v in x])]])
      for _, name in ipairs {"tanh", "log1p", "expm1", "erf"} do
        local expected = check.download(gpu.load(("%s/%s.npy"):format(folder, name)))
        assert.is_nil(check.difference(x[name](x), oracle.cast(expected, type), 4), name)
      end
    end)

    it("^ of " .. dtype .. " is within 4 ulp", function()
      local a, b = data.pairs(data.special(dtype), data.special(dtype))
      check.agrees {"pow", a, b, ulps = 4}
      check.agrees {"pow", a, 2}
      check.agrees {"pow", 2, a, ulps = 4}
    end)
  end
end)
