local check = require "spec.support.check"
local data = require "spec.support.data"
local support = require "spec.support"
local gpu = support.gpu

-- Asserts that mapping gives what Lua does, for models of i64 or f64.
local function agrees(fn, ulps, a, b)
  local results = {gpu.map(fn, check.upload(a), b and check.upload(b) or 0)}
  for k, result in ipairs(results) do
    local expected = {}
    for i = 1, #a do expected[i] = select(k, fn(a[i], b and b[i])) end
    local difference = check.difference(result, check.download(gpu.array(expected)), ulps)
    if difference then error(("result %d: %s"):format(k, difference), 2) end
  end
end

describe("a compiled function", function()
  it("compares integers with floats exactly", function()
    agrees(function(i, f) return i < f, i <= f, i == f, f < i, f <= i, i > 2.0 ^ 53, f >= (1 << 53) + 1 end, nil,
           data.pairs(data.special "i64", data.special "f64"))
  end)

  it("has Lua's transcendentals", function()
    local values = data.model("f64", {-3, -0.75, 0.125, 0.5, 1.5, 2, 10, 77})
    agrees(function(a, b)
      return math.sin(a), math.cos(a), math.tan(a), math.asin(a), math.acos(a), math.atan(a), math.atan(a, b), a ^ b
    end, 4, data.pairs(values, values))
    agrees(function(a, b) return math.exp(a), math.log(a), math.log(a, b), math.log(a, 2), math.log(a, 10) end, 4,
           data.pairs(values, values))
  end)

  it("splits floats as math.modf does", function()
    agrees(function(v) return math.modf(v) end, nil, data.model("f64", {-2.75, -1, -0.0, 0.25, 2 ^ 62}))
  end)

  it("passes on all results of a call, whichever function gave them and however many", function()
    local function up(v) return v, v + 1, v + 2, v + 3, v + 4, v + 5 end
    local function down(v) return v, v - 1, v - 2, v - 3, v - 4, v - 5 end
    local function one(v) return v end
    local function second(_, b) return b or 0 end
    local function some(v)
      if v > 0 then return v, 2 * v end
      return one(v)
    end
    local values = data.model("i64", {10, -10})
    agrees(function(v) return math.max((v > 0 and up or down)(v)) end, nil, values)
    agrees(function(v) return second((v > 0 and up or one)(v)), second((v > 0 and one or up)(v)) end, nil, values)
    agrees(function(v) return math.max(some(v)), (some(v)), second(some(v)) end, nil, values)
  end)

  it("computes integers as i64, and u64 as its bit pattern", function()
    local a, b = gpu.map(function(u, big) return u + 100, big < 0 end, gpu.array({200}, "u8"), gpu.array({-1}, "u64"))
    check.holds(a, "i64", {300})
    check.holds(b, "bool", {1})
  end)

  it("keeps f32 beside literals, captures and scalars, but not beside other elements", function()
    local alpha = 0.25
    local results = {gpu.map(function(v, scalar, other)
      return (1 - alpha) * v + scalar, v - math.floor(v), v > 1 and v or 0, v == 0.1, v + other
    end, gpu.array({0.1, 2.5}, "f32"), 2, gpu.array {1, 2})}
    for k, dtype in ipairs {"f32", "f32", "f32", "bool", "f64"} do assert.are.equal(dtype, results[k].dtype) end
    check.holds(results[3], "f32", {0, 2.5})
    check.holds(results[4], "bool", {1, 0})
  end)

  it("makes a float of an integer on one branch and a float on another", function()
    check.holds(gpu.map(function(v) return v > 1 and v or 0.5 end, {1, 2}), "f64", {0.5, 2})
  end)

  it("may be a function of math, or stripped", function()
    check.holds(gpu.array {1, 3, 2}:scan(math.max), "i64", {1, 3, 3})
    check.holds(gpu.map(load(string.dump(function(v) return v + 1 end, true)), {1}), "i64", {2})
    support.fails(function() gpu.map(load(string.dump(function(v) return {v} end, true)), {1}) end, "?:", "a table")
    support.fails(function() gpu.map(tostring, {1}) end, "map: [C]: a call to a C function")
  end)

  it("is compiled without the script's globals", function()
    assert.are.equal("i64[2] {1, 2}", support.output {"-e", [[
      local abs, write, tostring = math.abs, io.write, tostring
      math.abs, math.floor, string.dump, getmetatable("").__index = nil
      debug, math, string, table, pairs, type, pcall = nil
      write(tostring(gpu.map(function(v) return abs(v) end, {-1, 2})))]]})
  end)
end)

describe("a fault in a function", function()
  local lookup = {10, 20}
  for body, message in pairs {
    ["return 1 // (v - 3)"] = "attempt to divide by zero",
    ["return v / 2 | 1"] = "number has no integer representation (1.5)",
    ["return math.floor(1 / (v - 3))"] = "math.floor gives inf",
    ["return lookup[v]"] = "index 3 is out of bounds for upvalue 'lookup'",
    ["return lookup[v] + 1"] = "index 3 is out of bounds for upvalue 'lookup'",
    ["return lookup[lookup[v] // 10]"] = "index 3 is out of bounds for upvalue 'lookup'",
    ["if v < 3 then return v end"] = "the function returns a nil value",
    ["return v == 3 and missing + 1 or v"] = "arithmetic on a nil value (global 'missing')",
    ["if v == 3 then error('100% odd') end return v"] = "100% odd",
    ["return (assert(v < 3 and v, 'too large'))"] = "too large",
  } do
    it("is raised only where its branch is taken: " .. body, function()
      local fn = load("local lookup = ...\nreturn function(v) " .. body .. " end", "=body")(gpu.array(lookup))
      assert.are.same({fn(2), fn(2)}, gpu.map(fn, {2, 2}):totable())
      local result = gpu.map(fn, {2, 3})
      support.fails(function() result:eval() end, "compiler_spec.lua:", "body:2: ", message, "position 2")
    end)
  end

  it("leaves the target as it was", function()
    local x = gpu.array {2, 0}
    support.fails(function() x:map(function(v) return 4 // v end, {out = x}) end, "divide by zero")
    check.holds(x, "i64", {2, 0})
  end)

  it("that no element could escape is raised at once", function()
    local settings = {}
    support.fails(function() gpu.map(function(v) return v * settings.unset end, {1}) end, "nil value (field 'unset')")
  end)
end)

describe("what a function captures", function()
  it("is read at each call, and a new value makes no new kernel", function()
    local x, settings, results = gpu.array {1, 2}, {}, {}
    local function run(i)
      settings.flag, settings.table = i % 2 == 0, gpu.array {i, -i}
      results[i] = x:map(function(v) return settings.flag and v + i or settings.table[v] or 0 end)
    end
    run(1)
    results[1]:eval()
    local cost = support.measure(function()
      for i = 2, 5 do run(i) end
      for i = 2, 5 do check.holds(results[i], "i64", i % 2 == 0 and {1 + i, 2 + i} or {i, -i}) end
    end)
    assert.are.equal(0, cost.compiles)
  end)

  it("may be the index of an array without being compiled for each value", function()
    local weights, position, reads = gpu.array {10, 20, 30}, nil, 0
    local settings = setmetatable({}, {__index = function()
      reads = reads + 1
      return position
    end})
    local function fn(v) return v * weights[settings.position] end
    for i = 1, 3 do
      position = i
      check.holds(gpu.map(fn, {2}), "i64", {20 * i})
    end
    -- Compiling again would read it a second time.
    assert.are.equal(3, reads)
    position = 4
    support.fails(function() gpu.map(fn, {2}):eval() end, "index 4 is out of bounds")
  end)

  it("may change its type, a loop's bound or a callee between calls", function()
    local x, count, step = gpu.array {1, 2}, 2, math.abs
    local function fn(v)
      for _ = 1, count do v = step(v) + count end
      return v
    end
    check.holds(x:map(fn), "i64", {5, 6})
    count = 3
    check.holds(x:map(fn), "i64", {10, 11})
    count = 2.0
    check.holds(x:map(fn), "f64", {5, 6})
    function step(v) return 2 * v end
    check.holds(x:map(fn), "f64", {10, 14})
  end)

  it("may be more numbers than a kernel takes", function()
    local weights = gpu.range(1, 80):totable()
    local function fn(v)
      for i = 1, #weights do v = v + weights[i] end
      return v
    end
    check.holds(gpu.map(fn, {0}), "i64", {3240})
    weights[1], weights[80] = 0, 0
    check.holds(gpu.map(fn, {0}), "i64", {3159})
  end)

  it("keeps the values that an array had at the call", function()
    local lookup = gpu.array {10, 20}
    local result = gpu.map(function(v) return lookup[v] or 0 end, {2, 1})
    lookup[1] = 0
    check.holds(result, "i64", {20, 10})
    lookup:free()
    support.fails(function() gpu.map(function(v) return lookup[v] or 0 end, {2, 1}) end, "freed")
  end)
end)

describe("the compiler's", function()
  local function nested(depth)
    local inner = depth > 0 and nested(depth - 1) or math.abs
    return function(v) return inner(v) + 1 end
  end

  local function summing(count)
    return function(v)
      for _ = 1, count do v = v + 1 end
      return v
    end
  end

  it("work is linear in the number of branches", function()
    local step = "if v % 2 == 0 then v = v // 2 else v = 3 * v + 1 end\n"
    local fn = load("local v = ...\n" .. step:rep(40) .. "return v")
    check.holds(gpu.map(fn, {27, 6}), "i64", {fn(27), fn(6)})
  end)

  it("limit on operations is 4096", function()
    assert.are.equal("i64", gpu.map(summing(4096), {0}).dtype)
    if support.cpu then check.holds(gpu.map(summing(4096), {0}), "i64", {4096}) end
    local fn = load("local v = ...\n" .. ("v = v + 1\n"):rep(4097) .. "return v", "=long")
    support.fails(function() gpu.map(fn, {0}) end, "long:", "more than 4096 operations")
  end)

  it("limit on operations keeps a loop with countless exits from being unrolled", function()
    local function search(v)
      for i = 1, math.maxinteger do
        if i > v then return i end
      end
    end
    check.holds(gpu.map(search, {0, 70}), "i64", {1, 71})
  end)

  it("limit on calls is 16 deep", function()
    check.holds(gpu.map(nested(16), {-1}), "i64", {18})
    support.fails(function() gpu.map(nested(17), {1}) end, "more than 16 deep")
  end)

  it("cache stays bounded", function()
    local x = gpu.array {1}
    local function kilobytes_after(first, last)
      for i = first, last do x:map(load("return ... + " .. i)) end
      support.collect()
      return collectgarbage "count"
    end
    local before = kilobytes_after(1, 300)
    assert.is_true(kilobytes_after(301, 3000) < before + 300)
  end)
end)

describe("map", function()
  local function two(a, b) return a + b, a > b end

  it("takes lists of types and targets for several results", function()
    local sum, greater = gpu.map(two, {1, 300}, 2, {dtype = {"u8", "f32"}})
    check.holds(sum, "u8", {3, 46})
    check.holds(greater, "f32", {0, 1})
    local none, target = gpu.map(two, {5, 0}, 2, {out = {nil, greater}})
    assert.is_true(none == nil and rawequal(target, greater))
    check.holds(greater, "f32", {1, 0})
  end)

  it("works in place, even swapping its operands", function()
    local n = 1 << 17
    local a, b = gpu.range(1, n):eval(), (-gpu.range(1, n)):eval()
    local cost = support.measure(function() gpu.map(function(p, q) return q, p end, a, b, {out = {a, b}}) end)
    support.allocates(cost, 8 * n)
    assert.is_true(b:equals(gpu.range(1, n)) and a:equals(-b))
  end)

  it("refuses bad arguments", function()
    local x = gpu.array {1, 2}
    for message, work in pairs {
      ["must be a function"] = function() x:map "abs" end,
      ["at least one operand must be an array"] = function() gpu.map(two, 1, 2) end,
      ["length"] = function() gpu.map(two, x, {1, 2, 3}) end,
      ["'dtype'"] = function() x:map(math.abs, {dtyp = "i8"}) end,
      ["out must be a list"] = function() gpu.map(two, x, x, {out = x}) end,
      ["out has an entry 3"] = function() gpu.map(two, x, x, {out = {x, x, x}}) end,
      ["overlap"] = function() gpu.map(two, x, x, {out = {x, x}}) end,
      ["returns 0 values"] = function() x:map(function() end) end,
      ["returns 9 values"] = function() x:map(function(v) return v, v, v, v, v, v, v, v, v end) end,
      ["returning a string"] = function() x:map(function() return "a" end) end,
      ["a boolean on one branch and a number"] = function() x:map(function(v) return v > 1 and v end) end,
    } do
      support.fails(work, "compiler_spec.lua:", "map: ", message)
    end
    check.holds(x, "i64", {1, 2})
  end)
end)
