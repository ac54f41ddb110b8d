local check = require "spec.support.check"
local data = require "spec.support.data"
local support = require "spec.support"
local gpu = support.gpu

-- Lua's tables take 1 and 1.0, and 0.0 and -0.0, for one key, and tell apart what differs at all.
local function agrees(x, keys)
  local first, expected = {}, {}
  for i, key in ipairs(keys:totable()) do
    if key == key then first[key] = first[key] or i end
  end
  for i, v in ipairs(x:totable()) do expected[i] = first[v] or 0 end
  check.holds(x:lookup(keys), "i64", expected)
end

describe("lookup", function()
  for _, dtype in ipairs(data.few_types) do
    it("gives the first position among keys of " .. dtype, function()
      local high = dtype == "bool" and 1 or 120
      for _, n in ipairs {0, 1, 100, 4099} do
        agrees(check.upload(data.between(dtype, 4099, 0, high)), check.upload(data.between(dtype, n, 0, high)))
      end
    end)
  end

  it("takes lists, and empty arrays", function()
    check.holds(gpu.lookup({5, 0, 7}, {7, 5, 7}), "i64", {2, 0, 1})
    check.holds(gpu.lookup({}, {1}), "i64", {})
    check.holds(gpu.lookup({"a"}, {}), "i64", {0})
  end)

  it("is exact across types", function()
    local big = 1 << 53
    local integers = gpu.array {big + 1, big, 1, 0, -1, 256, math.maxinteger, math.mininteger}
    local floats = gpu.array {big, 1.5, 1, -0.0, 2.0 ^ 63, -2.0 ^ 63, 0.1, 0 / 0}
    agrees(integers, floats)
    agrees(floats, integers)
    agrees(integers, gpu.array({255, 0, 1}, "u8"))
    agrees(floats, gpu.array({0.1, 1.5}, "f32"))
    check.holds(gpu.lookup(gpu.array {-1, 1}, gpu.array({-1, 1}, "u64")), "i64", {0, 2})
  end)

  it("matches NaN with nothing, and -0.0 with 0.0", function()
    agrees(gpu.array {0 / 0, 0.0, -0.0, 1 / 0}, gpu.array {0 / 0, 0.0, -0.0, 1 / 0})
    agrees(gpu.array {0.0, -0.0}, gpu.array {-0.0, 0.0})
  end)

  it("goes by the text", function()
    local names, wanted = {}, {}
    for i = 1, 2000 do names[i], wanted[i] = "k" .. math.random(1500), "k" .. math.random(2000) end
    local x, keys = gpu.array(wanted), gpu.array(names)
    agrees(x, keys)
    agrees(x, keys:slice(500, 900):reverse())
    for i = 1, 300 do keys[i] = "k" .. 1500 + i end
    agrees(x, keys)
  end)

  -- From 2^16 sparse keys on, the size of the table is estimated.
  local MANY = 1 << 16

  -- Every third value is no key. Each key stands `copies` times, side by side.
  local function finds_multiples(count, copies, factor, dtype)
    local steps, sought = gpu.range(0, count * copies - 1) // copies, gpu.range(0, 3 * count * copies - 1) % (3 * count)
    local keys, x = (steps * 2 * factor):cast(dtype):eval(), (sought * factor):cast(dtype):eval()
    local is_key = (sought & 1):eq(0) & sought:lt(2 * count)
    assert.is_true(x:lookup(keys):equals(gpu.where(is_key, sought // 2 * copies + 1, 0)))
    assert.is_true(keys:lookup(x):equals(steps * 2 + 1))
  end

  it("hashes any number of different keys", function()
    for _, count in ipairs {1, 100, 1400, 1402, 5000, MANY + 1} do
      finds_multiples(count, 1, 0x9E3779B97F4A7C15, "i64")
    end
    for _, count in ipairs {100, 1500, 30000} do finds_multiples(count, MANY // count + 1, 1 << 40, "i64") end
    finds_multiples(3000, 2, 100003, "i32")
  end)

  support.on_hardware("hashes keys with a pattern at the first try", function()
    local function passes(factor, dtype)
      local keys = (gpu.range(1, 2 * MANY) * factor):cast(dtype):eval()
      return support.measure(function() assert.are.equal(MANY * (2 * MANY + 1), keys:lookup(keys):sum()) end).passes
    end
    local usual, with_floats = passes(0x9E3779B97F4A7C15, "i64"), passes(math.pi, "f64")
    for bits = 8, 45 do
      assert.are.equal(usual, passes(1 << bits, "i64"))
      assert.are.equal(usual, passes((1 << bits) + 1, "i64"))
      assert.are.equal(with_floats, passes(2.0 ^ (bits - 20), "f64"))
    end
  end)

  it("searches where there is no room to hash", function()
    assert.are.equal("4\n", support.output {"-e", [[
      gpu.pool.configure {limit_bytes = 1 << 18}
      print((gpu.range(1, 1 << 16) << 30):lookup {7 << 30, 5, 9 << 30, 7 << 30, 1 << 60}:sum())]]})
  end)

  it("gives the same among many keys", function()
    local keys = gpu.concat({0 / 0, -0.0}, (gpu.range(0, MANY - 1) // 2):cast "f64")
    local x = gpu.array {0 / 0, 0, 1, 1.5, -3, -3, MANY // 2 - 1, MANY // 2}
    check.holds(x:lookup(keys), "i64", {0, 2, 5, 0, 0, 0, MANY + 1, 0})
  end)

  -- For n different keys, or one key n times. The second result measures the time.
  local function cost_of(n, distinct)
    local keys = (distinct and gpu.range(1, n) * 2654435761 or gpu.full(n, 7)):eval()
    local x, total = keys:reverse():copy():eval(), nil
    local cost = support.measure(function() total = x:lookup(keys):sum() end)
    assert.are.equal(distinct and n * (n + 1) // 2 or n, total)
    return cost, function()
      local seconds = math.huge
      for _ = 1, 3 do seconds = math.min(seconds, (gpu.time(gpu.lookup, x, keys))) end
      return seconds
    end
  end

  local given_full_size = support.given(support.real_gpu or support.full, "needs a GPU or SPEC_FULL=1")
  for layout, distinct in pairs {["distinct keys"] = true, ["one repeated key"] = false} do
    it("takes no more passes, and linear memory, for ten times as many of " .. layout, function()
      local small, large = cost_of(MANY, distinct), cost_of(10 * MANY, distinct)
      assert.is_true(large.passes <= small.passes + 2, large.passes .. " passes against " .. small.passes)
      assert.is_true(large.bytes <= 11.5 * small.bytes, large.bytes .. " bytes against " .. small.bytes)
    end)

    given_full_size("grows linearly from 2^22 with " .. layout, function()
      local small, time_small = cost_of(1 << 22, distinct)
      local large, time_large = cost_of(10 << 22, distinct)
      local ratio = time_large() / time_small()
      -- Only the larger is dealt twice, so each is held to a bound for each element.
      assert.is_true(small.bytes <= 36 << 22, small.bytes .. " bytes")
      assert.is_true(large.bytes <= 36 * 10 << 22, large.bytes .. " bytes")
      -- The smaller arrays fit a cache that the larger do not.
      assert.is_true(ratio <= 25, ratio .. " times as long")
    end)
  end
end)
