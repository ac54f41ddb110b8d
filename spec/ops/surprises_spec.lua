-- Plain calls whose obvious reading must be their result.
local check = require "spec.support.check"
local support = require "spec.support"
local gpu, holds, fails = support.gpu, check.holds, support.fails
local unless_emulated = support.unless_emulated

local NAN = 0 / 0

describe("a float range", function()
  it("has the length that decimal arithmetic gives", function()
    math.randomseed(1)
    for _ = 1, 2000 do
      local scale, first, count = 10 ^ math.random(4), math.random(-1, 1) * math.random(10 ^ 7), math.random(0, 999)
      local step = math.random(1, 99) * (math.random(2) == 1 and 1 or -1)
      local last = first + count * step
      assert.are.equal(count + 1, #gpu.range(first / scale, last / scale, step / scale))
      assert.are.equal(count, #gpu.range(first / scale, (last - step / 1000) / scale, step / scale))
    end
    assert.are.same({4, 4, 3}, {#gpu.range(0, 0.3, 0.1), #gpu.range(0, 0.3, 0.1, "f32"), #gpu.range(1e15, 1e15 + 2.5)})
  end)
end)

describe("a list of floats beside f32", function()
  unless_emulated("is rounded as a scalar is", function()
    local x = gpu.array({0.1, 0.2}, "f32")
    holds(x:eq {0.1, 0.2}, "bool", {true, true})
    holds(gpu.lt({0.1, 0.2}, x), "bool", {false, false})
    holds(x - {0.1, 0.2}, "f32", {0.0, 0.0})
    holds(gpu.map(function(a, b) return a == b end, {0.1, 0.2}, x), "bool", {true, true})
    holds(x:search({0.1, 0.2}, {side = "right"}), "i64", {2, 3})
    holds(x:lookup {0.2, 0.1}, "i64", {2, 1})
    holds(x:lt {1e300, -1e300}, "bool", {true, false})
    assert.is_true(x:equals {0.1, 0.2} and x:equals(gpu.where({true, false}, {0.1, 0.2}, x)))
    assert.is_true(x:equals(x:clamp({0.1, 0.2}, {0.1, 0.2})))
    assert.are.equal("f64", (x + gpu.array {0.1, 0.2}).dtype)
  end)
end)

describe("a difference of unsigned values", function()
  unless_emulated("is signed", function()
    for from, to in pairs {u8 = "i16", u16 = "i32", u32 = "i64", u64 = "i64"} do
      holds(gpu.array({5, 3}, from):diff(), to, {5, -2})
    end
    local x, carry = gpu.array({255, 0, 255}, "u8"), {}
    holds(x:diff {side = "right", outside = -1}, "i16", {255, -255, 256})
    holds(gpu.array({20, 2}, "u8"):diff {edge = NAN}, "f64", {NAN, -18.0})
    holds(x:diff {out = gpu.zeros(3)}, "f64", {255.0, -255.0, 255.0})
    x:diff {carry = carry}
    holds(gpu.array({1}, "u8"):diff {carry = carry}, "i16", {-254})
    holds(x:diff "max", "u8", {255, 255, 255})
  end)

  unless_emulated("or of signed ones, has not wrapped where a float edge makes it a float", function()
    holds(gpu.array({2000000000, -2000000000}, "i32"):diff {edge = NAN}, "f64", {NAN, -4e9})
    holds(gpu.array({-100, 100}, "i8"):diff {edge = 0.5}, "f64", {0.5, 200.0})
  end)

  unless_emulated("wraps in its own type, and in place", function()
    local x = gpu.array({5, 3}, "u8")
    holds(x:diff {dtype = "u8"}, "u8", {5, 254})
    holds(x - x:reverse(), "u8", {2, 254})
    holds(x:diff {out = x}, "u8", {5, 254})
    local long = gpu.range(1 << 18, 1, -1, "u32"):eval()
    support.allocates(support.measure(function() long:diff {out = long} end), 4 * #long)
    assert.are.equal(0xFFFFFFFF, long[2])
  end)
end)

describe("a Lua boolean", function()
  it("is no operand of an operator", function()
    local x, mask = gpu.array {0, 1}, gpu.array {true, true}
    for symbol in ("+ - * / // % ^ & | ~ << >>"):gmatch "%S+" do
      local apply = load(("local a, b = ...; return a %s b"):format(symbol))
      fails(function() return apply(x, x == 0) end, "Lua boolean", "x:eq(y)")
      fails(function() return apply(x ~= 0, mask) end, "Lua boolean", "x:eq(y)")
    end
    holds(mask:eq(true), "bool", {true, true})
  end)
end)

describe("search", function()
  local function passes(work) return support.measure(work).passes end

  it("names the first element that is out of order", function()
    fails(function() gpu.array {30, 20, 10}:search {10} end, "element 2 is out of order")
    fails(function() gpu.search({1, 2, 2, 1, 0}, 1) end, "element 4 is out of order")
  end)

  unless_emulated("wants the order of sort, with NaN and gaps last", function()
    local days = gpu.array {1, 2, NAN}:cast "date"
    fails(function() gpu.search({1, NAN, 2}, 1) end, "element 3 is out of order")
    fails(function() days:reverse():search(1) end, "element 2 is out of order")
    fails(function() gpu.range(1, 0, -0.5):search(1) end, "element 2 is out of order")
    fails(function() gpu.range(-1, 1, 1, "u64"):search(1) end, "element 2 is out of order")
    fails(function() gpu.range(1, 3):sort {descending = true}:search(1) end, "element 2 is out of order")
    assert.are.same({3, 2}, {gpu.search({0.0, -0.0, 1, NAN, NAN}, 1), days:search(2)})
  end)

  unless_emulated("checks once until a write, and never what sort or range made", function()
    local x, sorted = gpu.array {1, 2, 3}, gpu.array {3, 1, 2}:sort():eval()
    assert.are.equal(1, passes(function() x:search {2} end))
    for _, known in ipairs {x, sorted, gpu.range(1, 1 << 40), gpu.range(0, 1e12, 0.5), gpu.find {true, true}} do
      assert.are.equal(0, passes(function() known:search {2} end))
    end
    sorted:slice(2)[1] = 0
    fails(function() sorted:search {2} end, "element 2 is out of order")
  end)
end)

describe("a fill that no integer holds", function()
  unless_emulated("makes the result f64", function()
    local x = gpu.array {1, 2}
    holds(x:shift(1, {fill = NAN}), "f64", {NAN, 1.0})
    holds(x:shift(0, {fill = NAN}), "f64", {1.0, 2.0})
    holds(x:gather({2, 3}, {bounds = "skip", fill = NAN}), "f64", {2.0, NAN})
    holds(x:scatter({3, 1}, 3, {fill = NAN}), "f64", {2.0, NAN, 1.0})
    holds(x:scatter({1, 1}, 2, {op = "min", fill = math.huge}), "f64", {1.0, math.huge})
    holds(gpu.scatter(1, {1, 1}, 2, {op = "add", fill = 0.5}), "f64", {2.5, 0.5})
    holds(x:diff {outside = NAN}, "f64", {NAN, 1.0})
    holds(x:shift(1, {fill = 7.0}), "i64", {7, 1})
  end)

  it("is refused where the type is fixed", function()
    local x = gpu.array {1, 2}
    fails(function() x:gather({2, 3}, {bounds = "skip", fill = NAN, out = x}) end, "f64 values cannot become i64")
    fails(function() x:scatter({3, 1}, 3, {fill = NAN, dtype = "i32"}) end, "does not fit i32")
    fails(function() x:diff {outside = NAN, dtype = "i32"} end, "does not fit i32")
  end)
end)
