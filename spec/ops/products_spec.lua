-- Products and recurrences of floats, where the product of a part is far out of range. The factors are powers of two,
-- so every grouping is exact, and a loop in Lua tells what is right.
local check = require "spec.support.check"
local support = require "spec.support"
local gpu = support.gpu

local N, INF = support.scale {cpu = 40000, emulator = 9000}, math.huge
local REACH = {f32 = 120, f64 = 1000}

local function list(n, make)
  local values = {}
  for i = 1, n do values[i] = make(i) end
  return values
end

local function loop(values, init)
  return list(#values, function(i)
    init = init * values[i]
    return init
  end)
end

-- Their running product from 2^-reach goes up to 2^reach and back, again and again.
local function swings(dtype, n, period)
  local before = -REACH[dtype]
  return list(n, function(i)
    local power = math.abs((i + period) % (2 * period) - period) * 2 * REACH[dtype] // period - REACH[dtype]
    local factor = (i % 7 == 0 and -1 or 1) * 2.0 ^ (power - before)
    before = power
    return factor
  end), 2.0 ^ -REACH[dtype]
end

local function recur(a, b, y)
  return list(#a, function(i)
    y = a[i] * y + b[i]
    return y
  end)
end

for _, dtype in ipairs(support.scale {cpu = {"f32", "f64"}, emulator = {"f32"}}) do
  local large = 2.0 ^ REACH[dtype]

  describe("a product of " .. dtype, function()
    it("stays zero, however large the later factors", function()
      local x = gpu.range(0, N, 1, dtype):eval()
      check.same(x:slice(1, 385):reduce "mul", 0.0)
      check.same(x:reduce "mul", 0.0)
      assert.is_true(x:scan "mul":eq(0):all())
      check.same(x:slice(2):reduce("mul", {init = 0}), 0.0)
      check.same(x:slice(2):reduce "mul", INF)
    end)

    it("is a loop's wherever that stays in range", function()
      for _, period in ipairs {2, 37, 3001} do
        local values, init = swings(dtype, N, period)
        local x, expected = gpu.array(values, dtype), loop(values, init)
        check.holds(x:scan("mul", {init = init}), dtype, expected)
        check.same(x:reduce("mul", {init = init}), expected[N])
      end
    end)

    support.unless_emulated("keeps infinities, NaN, subnormals and the sign of zero", function()
      local least = dtype == "f32" and 2.0 ^ -149 or 2.0 ^ -1074
      for _, case in ipairs {{INF, 0.5}, {-0.0, 2}, {0 / 0, 1}, {3 * least, 1}, {-least, -1}, {1, 0.5}, {1, -2}} do
        local values = list(N, function(i) return i == 1 and case[1] or case[2] end)
        local expected = gpu.array(loop(values, 1.0)):cast(dtype):totable()
        check.holds(gpu.array(values, dtype):scan "mul", dtype, expected)
        check.same(gpu.array(values, dtype):reduce "mul", expected[N])
      end
      check.same(gpu.array({INF, 0.5, 0}, dtype):reduce "mul", 0 / 0)
    end)

    support.unless_emulated("does so in segments, chunks, zips and scatters", function()
      local values, init = swings(dtype, N, 1000)
      local x, expected = gpu.array(values, dtype), loop(values, init)
      local twice, keys = gpu.concat(x, x), gpu.range(0, 2 * N - 1) // N
      check.holds(twice:reduce("mul", {init = init, by = keys}), dtype, {expected[N], expected[N]})
      check.holds(twice:reduce("mul", {init = init, runs = keys, where = keys:eq(0), empty = 5}), dtype,
                  {expected[N], 5})
      check.holds(x:reduce("mul", {init = init, offsets = {0, 0, N}}), dtype, {init, expected[N]})
      check.holds(x:reduce("mul", {init = init, spread = true}):slice(1, 1), dtype, {expected[N]})
      check.holds(x:reverse():scan("mul", {init = init, reverse = true}):reverse(), dtype, expected)
      check.holds(twice:scatter(keys + 1, 2, {op = "mul", fill = init}), dtype, {expected[N], expected[N]})
      local scanned, reduced = {}, {}
      for first = 1, N, 1000 do
        local chunk = x:slice(first, first + 999)
        check.same(chunk:scan("mul", {init = init, carry = scanned})[1000], expected[first + 999])
        check.same(chunk:reduce("mul", {init = init, carry = reduced}), expected[first + 999])
      end
      check.same(x:slice(1, 0):reduce("mul", {init = init, carry = reduced}), expected[N])
      for _, count in ipairs {2, 8} do
        local zip = gpu.zip(gpu.full(N, 1), table.unpack(list(count - 1, function() return x end)))
        local inits = list(count, function(k) return k == 1 and 3 or init end)
        local columns = {zip:scan("mul", {init = inits})}
        check.same(columns[1][N], 3)
        for k = 2, count do check.holds(columns[k], dtype, expected) end
      end
    end)

    it("does so in windows", function()
      local values = list(500, function(i) return i % 50 == 0 and 0 or large end)
      local got = gpu.array(values, dtype):scan("mul", {window = 70, init = 1 / large})
      check.holds(got, dtype, list(500, function(i) return i == 1 and 1 or i == 2 and large or i < 50 and INF or 0 end))
    end)
  end)

  describe("a recurrence of " .. dtype, function()
    it("keeps zeros and infinities", function()
      assert.is_true(gpu.recurrence(2.0, gpu.zeros(N, dtype):eval()):eq(0):all())
      local b = gpu.zeros(N, dtype)
      b[1] = INF
      assert.is_true(gpu.recurrence(0.5, b):eq(INF):all())
      b[N - 9] = -INF
      check.same(gpu.recurrence(0.5, b):isnan():sum(), 10)
    end)

    it("grows from a late start", function()
      local b = gpu.zeros(N, dtype)
      b[N - 300] = 1
      local y, factor = gpu.recurrence(1.05, b):totable(), gpu.array({1.05}, dtype)[1]
      for i = 1, N - 301 do check.same(y[i], 0.0) end
      for k = 0, 300 do assert.near(1, y[N - 300 + k] / factor ^ k, 1e-4) end
    end)

    it("stays at the infinity that it reaches first", function()
      local b = gpu.array(list(N, function(i) return i == 1 and 100 or i % 3 - 1.25 end), dtype)
      assert.is_true(gpu.recurrence(2.0, b):slice(1100):eq(INF):all())
    end)

    it("is NaN once an infinite term meets the opposite infinity, at any growth", function()
      for _, places in ipairs {{1, 2}, {1, N - 700}, {33, 49}, {600, 4097}, {4000, N - 4}} do
        local a = list(N, function() return 2.0 end)
        local b = list(N, function(i) return i == places[1] and INF or i == places[2] and -INF or 0.0 end)
        check.holds(gpu.recurrence(gpu.array(a, dtype), gpu.array(b, dtype)), dtype, recur(a, b, 0.0))
      end
    end)

    it("keeps a large value through a decay that no float can hold", function()
      local a = list(N, function(i) return i > 40 and i <= 40 + 2 * REACH[dtype] and 0.5 or i % 5 == 0 and -1 or 1 end)
      local b = list(N, function(i) return i % 1500 == 0 and 1 / large or 0 end)
      check.holds(gpu.recurrence(gpu.array(a, dtype), gpu.array(b, dtype), {init = large}), dtype, recur(a, b, large))
    end)

    it("is a loop's on the CPU after an infinite factor", function()
      for _, term in ipairs {0, -1} do
        local a = list(N, function(i) return i == N // 2 + 7 and INF or 1.0 end)
        local b = list(N, function() return term end)
        local y = gpu.recurrence(gpu.array(a, dtype):to "cpu", gpu.array(b, dtype):to "cpu", {init = N})
        assert.are.same(recur(a, b, N), y:totable())
      end
    end)

    it("is exact over an array so long that a block holds several tiles", function()
      local values, init = swings(dtype, 28000, 2000)
      local places = (gpu.range(0, 1700000) % #values + 1):eval()
      local a, expected = gpu.array(values, dtype):gather(places):eval(), gpu.array(loop(values, init), dtype)
      assert.is_true(gpu.recurrence(a, 0, {init = init}):eval():equals(expected:gather(places):eval()))
    end)

    support.unless_emulated("is a loop's wherever that stays in range", function()
      for _, period in ipairs {2, 37, 3001} do
        local values, init = swings(dtype, N, period)
        check.holds(gpu.recurrence(gpu.array(values, dtype), 0, {init = init}), dtype, loop(values, init))
      end
      local greatest = dtype == "f32" and 2.0 ^ 127 or 2.0 ^ 1023
      assert.is_true(gpu.recurrence(0.5, gpu.full(N, greatest / 2, dtype)):slice(99):allclose(greatest))
    end)
  end)
end

describe("a recurrence with a scalar factor", function()
  it("fits a device with little shared memory, whatever is fused with it", function()
    local b = gpu.full(N, 1.0):to(support.emulator and "cuda:1" or support.device):eval()
    assert.is_true((gpu.recurrence(1.0, b) + b:reverse()):eval():equals(gpu.range(2, N + 1):to(b.device):eval()))
  end)
end)

describe("a long recurrence, which has tiles of its own,", function()
  for dtype, least in pairs {f32 = 1 << 21, f64 = 1 << 20} do
    it("gives a loop's values where those are exact in " .. dtype, function()
      local n = support.scale {cpu = 100000, emulator = least, gpu = 1 << 22} + 3
      local a = (gpu.random(n, {min = 0, max = 1, seed = 1}) * 2 - 1):cast(dtype):eval()
      local b = gpu.random(n, {min = -9, max = 9, seed = 2}):cast(dtype):eval()
      local factors, terms, got, y = a:totable(), b:totable(), gpu.recurrence(a, b):totable(), 0.0
      for i = 1, n do
        y = factors[i] * y + terms[i]
        if got[i] ~= y then error(("element %d is %s, not %s"):format(i, got[i], y)) end
      end
      assert.are.equal(n, #got)
    end)
  end
end)
