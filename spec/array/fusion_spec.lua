local support = require "spec.support"
local gpu = support.gpu

local N = support.scale {cpu = 1 << 20, emulator = 1 << 17}
local BYTES = 8 * N

describe("fusion", function()
  local function stored() return gpu.range(1, N):eval() end

  it("does no work until values are needed", function()
    local x = stored()
    local cost = support.measure(function()
      local y = (gpu.concat(x, x):shift(1):diff():gather(x) * gpu.random(N)):scan():reverse()
      assert.are.same({N, "f64"}, {#y, y.dtype})
      assert.is_string(y:explain())
    end)
    assert.are.same({0, 0, 0}, {cost.passes, cost.launches, cost.bytes})
  end)

  it("gathers through a computed map without allocating it", function()
    local x, y = stored(), gpu.zeros(N, "i64"):eval()
    local cost = support.measure(function() x:gather(#x + 1 - gpu.range(1, #x), {out = y}) end)
    support.allocates(cost, BYTES)
    assert.are.equal(1, cost.passes)
    assert.is_true(y:equals(gpu.range(N, 1, -1)))
  end)

  it("checks a map that may be bad before it writes, still without allocating it", function()
    local x, y = stored(), gpu.zeros(N, "i64"):eval()
    local cost = support.measure(function() x:gather(N + 1 - x, {out = y}) end)
    support.allocates(cost, BYTES)
    assert.are.equal(2, cost.passes)
    assert.is_true(y:equals(gpu.range(N, 1, -1)))
  end)

  it("finds the largest drawdown in one pass", function()
    local x = (stored() % 1000):eval()
    local cost = support.measure(function() assert.are.equal(999, (x:scan "max" - x):max()) end)
    assert.are.equal(1, cost.passes)
    support.allocates(cost, BYTES)
  end)

  -- Each recipe of x = 1..N, and its sum.
  for _, case in ipairs {
    {"element-wise operations", function(x) return gpu.where(x:gt(1), x * 2 - x, 1):abs() end, N * (N + 1) // 2},
    {"range and random", function() return gpu.range(1, N) * gpu.random(N, {min = 2, max = 2}) end, N * (N + 1)},
    {"views", function(x) return x:reverse() + x end, N * (N + 1)},
    {"shift and concat", function(x) return gpu.concat(x:slice(2), x:slice(1, 1)) - x:shift(-1) end, 1},
    {"diff and gather", function(x) return x:gather(x):diff() end, N},
    {"a scan between other operations", function(x) return x:reverse():diff {edge = 1}:abs():scan() - x + 1 end, N},
    {"a scan by computed runs", function(x) return x:diff():scan {runs = (x - 1) // 2} end, N // 2 * 3},
  } do
    local name, recipe, sum = table.unpack(case)

    it("reduces " .. name .. " in one pass with no temporary", function()
      local x = stored()
      local cost = support.measure(function() assert.are.equal(sum, recipe(x):sum()) end)
      assert.are.equal(1, cost.passes)
      support.allocates(cost, BYTES)
    end)

    it("stores " .. name .. " in one pass with no temporary", function()
      local x, y = stored(), nil
      local cost = support.measure(function() y = recipe(x):eval() end)
      assert.are.equal(1, cost.passes)
      support.allocates(cost, BYTES, 1)
      assert.are.equal(sum, y:sum())
    end)
  end

  it("stores a recipe once with eval", function()
    local y = stored() + 1
    assert.are.equal(y, y:eval())
    assert.are.equal(0, support.measure(function() y:eval() end).passes)
  end)

  it("stores a scan that a second call needs, and computes a plain recipe again", function()
    local x = stored()
    local sums, plain = x:scan(), x + 1
    support.allocates(support.measure(function() sums:max() end), BYTES)
    assert.is_true(support.measure(function() sums:max() end).bytes >= BYTES)
    support.allocates(support.measure(function() for _ = 1, 3 do plain:max() end end), BYTES)
  end)

  it("explains passes and bytes", function()
    local x = stored()
    local one, two = (x:scan() + 1):explain(), x:scan():scan():explain()
    support.contains(one, "1 pass", "scan")
    support.contains(two, "2 passes")
    assert.is_truthy(one:find "bytes" or one:find "iB")
  end)

  it("explains neighbours as one load, and interleaved views as two", function()
    local x = gpu.zeros(4096, "i32"):eval()
    support.contains(x:slice(1, -1, 64):diff():explain(), "reads 256 bytes")
    support.contains((x:slice(1, -1, 2) + x:slice(2, -1, 2)):explain(), "reads 16.0 KiB")
  end)
end)

describe("on a CUDA device", function()
  local on_cuda = support.on_cuda

  on_cuda("a scan is one launch, for any length and alignment", function()
    for _, n in ipairs {1, 1000, N + 1} do
      local x, keys, out = gpu.range(0, n, "i32"):eval():slice(2), gpu.zeros(n, "u8"):eval(), gpu.zeros(n, "i32"):eval()
      assert.are.equal(1, support.measure(function() x:scan {out = out} end).launches)
      assert.are.equal(1, support.measure(function() x:scan {runs = keys, reverse = true, out = out} end).launches)
    end
  end)

  on_cuda("new scalars and nearby lengths compile nothing", function()
    local function work(k) return (gpu.range(k, 5000 + 2 * k):eval() * k + k):scan {init = k}:max() end
    work(3)
    assert.are.equal(0, support.measure(function() for k = 4, 20 do work(k) end end).compiles)
  end)
end)
