local check = require "spec.support.check"
local support = require "spec.support"
local gpu = support.gpu
local N = support.scale {cpu = 100000, quick = 20000}

local function mean_and_variance(values)
  local sum, squares = 0, 0
  for _, v in ipairs(values) do sum, squares = sum + v, squares + v * v end
  return sum / #values, squares / #values - (sum / #values) ^ 2
end

describe("random", function()
  for _, dtype in ipairs {"f64", "f32"} do
    it("is uniform in [0, 1) as " .. dtype, function()
      local x = gpu.random(N, {seed = 1, dtype = dtype})
      assert.are.equal(dtype, x.dtype)
      local values = x:totable()
      for _, v in ipairs(values) do assert(v >= 0 and v < 1) end
      local mean, variance = mean_and_variance(values)
      assert.is_near(1 / 2, mean, 0.01)
      assert.is_near(1 / 12, variance, 0.005)
    end)
  end

  it("gives integers for integer bounds, both ends included", function()
    local x, counts = gpu.random(N, {seed = 2, min = -2, max = 3}), {}
    assert.are.equal("i64", x.dtype)
    for _, v in ipairs(x:totable()) do counts[v] = (counts[v] or 0) + 1 end
    for v, count in pairs(counts) do
      assert.is_true(v >= -2 and v <= 3)
      assert.is_near(1 / 6, count / N, 0.015)
    end
  end)

  it("spans the whole of i64, or one value", function()
    local x = gpu.random(1000, {seed = 3, min = math.mininteger, max = math.maxinteger})
    assert.is_true(x:min() < -(1 << 62) and x:max() > 1 << 62)
    check.holds(gpu.random(2, {min = 5, max = 5, dtype = "u8"}), "u8", {5, 5})
  end)

  it("scales to float bounds", function()
    local x = gpu.random(N, {seed = 4, min = -1.0, max = 3.0})
    assert.are.equal("f64", x.dtype)
    assert.is_true(x:min() >= -1 and x:min() < -0.99 and x:max() > 2.99 and x:max() < 3)
  end)

  it("draws standard normal values", function()
    local mean, variance = mean_and_variance(gpu.random(N, {seed = 5, normal = true}):totable())
    assert.is_near(0, mean, 0.03)
    assert.is_near(1, variance, 0.05)
  end)

  it("repeats for a seed, in whatever pieces it is read", function()
    local whole = gpu.random(5000, {seed = 6}):tobytes()
    assert.are.equal(whole:sub(8 * 1234 + 1), gpu.random(5000, {seed = 6}):slice(1235):tobytes())
    assert.are_not.equal(whole, gpu.random(5000, {seed = 7}):tobytes())
  end)

  it("draws successive streams without a seed, which gpu.seed restarts", function()
    gpu.seed(8)
    local first, second = gpu.random(10), gpu.random(10)
    gpu.seed(8)
    assert.are.equal(first:tobytes(), gpu.random(10):tobytes())
    assert.are.equal(second:tobytes(), gpu.random(10):tobytes())
    assert.are_not.equal(first:tobytes(), second:tobytes())
    gpu.seed(9)
    assert.are_not.equal(first:tobytes(), gpu.random(10):tobytes())
  end)

  local on_cuda = support.on_cuda
  on_cuda("gives the CPU's uniform values on a CUDA device", function()
    for _, options in ipairs {{seed = 10}, {seed = 10, dtype = "f32"}, {seed = 10, min = 1, max = 1000}} do
      gpu.device(support.device)
      local here = gpu.random(5000, options)
      gpu.device "cpu"
      check.same(here, check.download(gpu.random(5000, options)))
    end
  end)
end)
