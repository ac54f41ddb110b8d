local check = require "spec.support.check"
local data = require "spec.support.data"
local support = require "spec.support"
local types = require "spec.support.types"
local gpu, holds = support.gpu, check.holds

describe("an array from a list", function()
  it("takes its type from the values", function()
    holds(gpu.array {1, -2, math.mininteger}, "i64", {1, -2, math.mininteger})
    holds(gpu.array {1, 2.5}, "f64", {1, 2.5})
    holds(gpu.array {1, 2.0}, "f64", {1, 2})
    holds(gpu.array {true, false}, "bool", {true, false})
    assert.are.equal(0, #gpu.array {})
  end)

  for _, dtype in ipairs(types.all) do
    it("keeps the limits and special values of " .. dtype, function()
      local model, list = data.special(dtype), {}
      for i, v in ipairs(model) do list[i] = types.scalar(v, dtype) end
      local x = gpu.array(list, dtype)
      check.same(x, model)
      assert.are.equal(support.device, x.device)
      local back = x:totable()
      assert.are.equal(#list, #back)
      for i, v in ipairs(list) do
        check.same(back[i], v)
        check.same(x[i], v)
      end
    end)
  end

  it("stands wherever an array is read", function()
    local x = gpu.array {10, 20, 30}
    holds(x + {1, 2, 3}, "i64", {11, 22, 33})
    holds(gpu.scan {1, 2, 3}, "i64", {1, 3, 6})
    holds(gpu.gather({5, 6, 7}, {3, 1}), "i64", {7, 5})
    holds(gpu.where({true, false, true}, x, {0, 1, 2}), "i64", {10, 1, 30})
    assert.are.equal(6, gpu.sum {1, 2, 3})
  end)
end)

describe("zeros, full and range", function()
  it("have the documented types", function()
    holds(gpu.zeros(2), "f64", {0, 0})
    holds(gpu.zeros(2, "u8"), "u8", {0, 0})
    holds(gpu.zeros(0), "f64", {})
    holds(gpu.full(2, 7), "i64", {7, 7})
    holds(gpu.full(2, -0.0), "f64", {-0.0, -0.0})
    holds(gpu.full(2, true), "bool", {true, true})
    holds(gpu.full(2, 7, "f32"), "f32", {7, 7})
    holds(gpu.full(1, -1, "u64"), "u64", {-1})
  end)

  it("count up to and including the last value", function()
    holds(gpu.range(1, 4), "i64", {1, 2, 3, 4})
    holds(gpu.range(2, 9, 3), "i64", {2, 5, 8})
    holds(gpu.range(3, -3, -3), "i64", {3, 0, -3})
    holds(gpu.range(1, 0), "i64", {})
    holds(gpu.range(1, 2.5), "i64", {1, 2})
    holds(gpu.range(0, 1, 0.25), "f64", {0, 0.25, 0.5, 0.75, 1})
    holds(gpu.range(1.0, 2), "f64", {1, 2})
    holds(gpu.range(1, 3, "u8"), "u8", {1, 2, 3})
    holds(gpu.range(1, 5, 2, "f32"), "f32", {1, 3, 5})
    holds(gpu.range(math.mininteger, -math.huge), "i64", {})
    holds(gpu.range(math.maxinteger, 2 ^ 63, -1), "i64", {})
    holds(gpu.range(math.maxinteger - 1, math.maxinteger), "i64", {math.maxinteger - 1, math.maxinteger})
    holds(gpu.range(math.mininteger, math.maxinteger, math.maxinteger), "i64",
          {math.mininteger, -1, math.maxinteger - 1})
  end)

  it("multiply the step instead of adding it up", function()
    local x = gpu.range(0.5, 100, 0.1)
    for k = 0, #x - 1 do assert.are.equal(0.5 + k * 0.1, x[k + 1]) end
    assert.is_true(x[#x] <= 100 and 0.5 + #x * 0.1 > 100)
  end)

  it("take no memory, up to the longest length", function()
    local cost = support.measure(function()
      local x = gpu.range(1, 1 << 48)
      assert.are.equal(1 << 48, #x)
      holds(x:slice(-2), "i64", {(1 << 48) - 1, 1 << 48})
      assert.are.equal(1 << 40, x[1 << 40])
    end)
    assert.is_true(cost.bytes <= 4 << 20)
  end)
end)

describe("bytes", function()
  it("are packed little-endian", function()
    holds(gpu.frombytes("\1\2\255\255", "i16"), "i16", {0x201, -1})
    assert.are.equal("\4\3\2\1", gpu.array({0x01020304}, "u32"):tobytes())
    assert.are.equal("\1\0", gpu.array {true, false}:tobytes())
    assert.are.equal("", gpu.frombytes("", "f64"):tobytes())
  end)
end)

describe("indexing", function()
  it("gives nil outside the array, which ends ipairs", function()
    local x, seen = gpu.array {5, 6, 7}, {}
    for _, i in ipairs {0, -1, 4, math.maxinteger, math.mininteger} do assert.is_nil(x[i]) end
    assert.are.equal(6, x[2.0])
    for i, v in ipairs(x) do seen[i] = v end
    assert.are.same({5, 6, 7}, seen)
  end)

  it("sees every write, however it was made", function()
    local x = gpu.array {1, 2, 3, 4}
    local view = x:reverse()
    assert.are.same({1, 4}, {x[1], view[1]})
    x[4] = 40
    assert.are.equal(40, view[1])
    assert.are.equal(46, x:sum())
    view[4] = 10
    x:scan {out = x}
    assert.are.same({10, 55}, {x[1], view[1]})
    gpu.scatter(9, {2}, view)
    assert.are.equal(9, x[3])
    x[1] = 0
    x:assign(5)
    assert.are.same({5, 5, 5, 5}, x:totable())
  end)

  it("does not scan again for each element of a loop", function()
    local sums = gpu.range(1, 3000):scan()
    local cost = support.measure(function()
      for i = 1, #sums do assert(sums[i] == i * (i + 1) // 2) end
    end)
    assert.is_true(cost.passes <= 4, cost.passes .. " passes")
  end)

  it("does not run a pass for each write of a loop", function()
    local x = gpu.zeros(3000, "i64")
    local cost = support.measure(function()
      x[1] = 1
      for i = 2, #x do x[i] = x[i - 1] + 1 end
    end)
    assert.is_true(cost.passes <= 4, cost.passes .. " passes")
    assert.are.equal(3000 * 3001 // 2, x:sum())
  end)
end)

describe("printing", function()
  it("shows the type, length and values", function()
    assert.are.equal("i64[6] {1, 3, 6, 10, 15, 21}", tostring(gpu.range(1, 6):scan()))
    assert.are.equal("bool[2] {true, false}", tostring(gpu.array {true, false}))
    assert.are.equal("u64[1] {18446744073709551615}", tostring(gpu.array({-1}, "u64")))
    assert.are.equal("f64[2] {0.5, -1.25}", tostring(gpu.array {0.5, -1.25}))
    assert.are.equal("u8[0] {}", tostring(gpu.zeros(0, "u8")))
  end)

  it("shows both ends of a long array", function()
    local text = tostring(gpu.range(1, 1 << 40))
    support.contains(text, "i64[1099511627776] {1, 2, ", "1099511627775, 1099511627776}")
    assert.is_true(#text < 400)
  end)
end)

describe("comparing whole arrays", function()
  it("is identity with ==, and by value with equals", function()
    local x = gpu.array {1, 2, 3}
    assert.is_false(x == x:copy())
    assert.is_true(x:equals(x:copy()))
    assert.is_true(x:equals {1.0, 2.0, 3.0})
    assert.is_false(x:equals {1, 2, 4})
    assert.is_false(x:equals {1, 2})
    assert.is_false(gpu.array {0 / 0}:equals {0 / 0})
    assert.is_true(gpu.zeros(0):equals(gpu.zeros(0)))
  end)

  it("finds one difference anywhere", function()
    local x = gpu.range(1, 70001):eval()
    for _, i in ipairs {1, 4097, 65536, #x} do
      local y = x:copy()
      y[i] = 0
      assert.is_false(x:equals(y))
    end
  end)

  it("allows the tolerances of allclose", function()
    local x = gpu.array {100.0, 0.0, math.huge}
    assert.is_true(x:allclose {100 + 1e-9, 0, math.huge})
    assert.is_false(x:allclose {101, 0, math.huge})
    assert.is_true(x:allclose({101, 0, math.huge}, {rtol = 0.02}))
    assert.is_false(x:allclose({100, 0.5, math.huge}, {rtol = 0.02}))
    assert.is_true(x:allclose({100, 0.5, math.huge}, {atol = 0.6}))
    assert.is_false(x:allclose {100, 0, -math.huge})
    assert.is_false(x:allclose {100, 0 / 0, math.huge})
  end)
end)

describe("giving an array up", function()
  it("returns its memory at once, and makes later use an error", function()
    local before = gpu.pool.stats().live_blocks
    local x = gpu.range(1, 100000):eval()
    assert.are.equal(before + 1, gpu.pool.stats().live_blocks)
    x:free()
    gpu.sync()
    assert.are.equal(before, gpu.pool.stats().live_blocks)
    support.fails(function() x:sum() end, "free")
    support.fails(function() return x[1] end, "free")
    support.fails(function() return gpu.range(1, 100000) + x end, "free")
  end)

  it("happens at the end of a <close> variable's block", function()
    local outer
    do
      local x <close> = gpu.array {1}
      outer = x
    end
    support.fails(function() outer:totable() end, "free")
  end)

  it("leaves views and results valid", function()
    local x = gpu.array {1, 2, 3}
    local view, sums = x:slice(2), x:scan()
    x:free()
    local reuse = gpu.array {7, 7, 7}
    holds(view, "i64", {2, 3})
    holds(sums + reuse, "i64", {8, 10, 13})
  end)
end)

describe("every method", function()
  for name in ([[abs all allclose any argmax argmin assign bitcast cast ceil clamp copy cos diff eq equals eval exp
      explain floor free gather ge gt heads isnan le log lt max mean min ne reduce reverse round scan scatter shift
      sign sin slice sqrt sum tails tan to tobytes totable]]):gmatch "%S+" do
    it("is also a function of the module: " .. name, function()
      assert.is_function(gpu.array {1}[name])
      assert.is_function(gpu[name])
    end)
  end
end)

describe("a list of integers after a u64 array", function()
  it("holds bit patterns, as totable gives them", function()
    local x = gpu.array({1, -1}, "u64")
    assert.is_true(x:equals(x:totable()))
    assert.are.same({false, true}, x:gt {1, math.maxinteger}:totable())
  end)
end)
