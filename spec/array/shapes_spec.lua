local check = require "spec.support.check"
local dates = require "spec.support.dates"
local support = require "spec.support"
local gpu, fails, holds = support.gpu, support.fails, check.holds
local unless_emulated = support.unless_emulated

local function grid() return gpu.array {1, 2, 3, 4, 5, 6}:reshape {2, 3} end

-- The value of an expression in x, of shape {2, 3}, and in y, which has the same elements and no shape.
local function evaluated(expression)
  local variables = {gpu = gpu, math = math, x = grid(), y = gpu.array {1, 2, 3, 4, 5, 6}}
  return assert(load("return " .. expression, "=script", "t", variables))()
end

describe("reshape", function()
  it("lays a shape over the elements, which stay flat to #, indexing and totable", function()
    local x = grid()
    assert.are.same({{2, 3}, 6, 4, {1, 2, 3, 4, 5, 6}}, {x.shape, #x, x[4], x:totable()})
  end)

  it("is a view, and takes no pass", function()
    local x = gpu.array {1, 2, 3, 4}
    local shaped
    assert.are.equal(0, support.measure(function() shaped = x:reshape {2, 2} end).passes)
    shaped[1], x[4] = 10, 40
    x:reverse():slice(1, 4, 2):reshape {1, 2}[2] = 20
    holds(shaped, "i64", {10, 20, 3, 40})
    holds(x, "i64", {10, 20, 3, 40})
    assert.is_nil(x.shape)
  end)

  it("works out one dimension, and takes up to 8", function()
    assert.are.same({3, 2}, grid():reshape {-1, 2}.shape)
    assert.are.same({1, 1, 2, 1, 1, 3, 1, 1}, grid():reshape {1, 1, 2, 1, 1, -1, 1, 1}.shape)
    assert.are.same({3, 0}, gpu.zeros(0):reshape {3, 0}.shape)
    assert.are.same({0, 3}, gpu.zeros(0):reshape {-1, 3}.shape)
  end)

  it("gives a plain array for one dimension, and one value for none", function()
    assert.is_nil(grid():reshape {6}.shape)
    assert.is_nil(grid():reshape {-1}.shape)
    assert.are.same({}, gpu.array {7}:reshape {}.shape)
  end)

  it("keeps the kind", function()
    local words = gpu.array {"a", "b"}:reshape {2, 1}
    assert.are.same({"text", {2, 1}, {"a", "b"}}, {words.kind, words.shape, words:totable()})
    assert.are.equal("date", dates.of {"2021-12-31"}:reshape {1, 1}.kind)
  end)

  it("refuses a shape that does not hold the elements", function()
    for _, shape in ipairs {{4, 2}, {}, {-1, 4}, {-1, -1}, {-2, -3}, {-1, 0}, {1.5, 4}, {"a"}, true,
                            {1, 1, 1, 1, 1, 1, 1, 2, 3}, {(1 << 62) + 1, (1 << 62) + 1, 6}, {1 << 32, 1 << 32, -1}} do
      fails(function() grid():reshape(shape) end, "shapes_spec.lua:", "reshape")
    end
  end)
end)

describe("x.shape", function()
  it("is a new list each time", function()
    local x = grid()
    x.shape[1] = 9
    assert.are.same({2, 3}, x.shape)
  end)

  unless_emulated("is given to zeros, full and random", function()
    for _, x in ipairs {gpu.zeros {2, 3}, gpu.zeros({2, 3}, "u8"), gpu.full({2, 3}, "a"), gpu.random {2, 3}} do
      assert.are.same({{2, 3}, 6}, {x.shape, #x})
    end
    holds(gpu.full({2, 1}, 7, "i8"), "i8", {7, 7})
    assert.are.same(gpu.random(6, {seed = 1}):totable(), gpu.random({3, 2}, {seed = 1}):totable())
    assert.is_nil(gpu.zeros {4}.shape)
    fails(function() gpu.zeros {2, -1} end, "zeros", "-1")
    fails(function() gpu.zeros {1 << 32, 1 << 32} end, "zeros")
  end)

  unless_emulated("survives element-wise calls, scans and moves, which give the values that a plain array would",
                  function()
    for _, expression in ipairs {
      "x + 1", "-x", "x * x", "y + x", "x - y", "x + {6, 5, 4, 3, 2, 1}", "x:gt(2)", "x:sqrt()", "gpu.minimum(y, x)",
      "gpu.where(x:gt(2), 1, 0)", "gpu.where(y:gt(2), y, x)", "x:clamp(2, 4)", "x:date 'sec'", "x:map(math.abs)",
      "gpu.map(math.max, y, x)", "x:scan()", "x:scan {window = 2}", "x:scan {by = y % 2}", "x:scan {carry = {}}",
      "x:diff()", "x:shift(1)", "x:sum {spread = true}", "x:max {every = 2, spread = true}", "x:copy()", "x:eval()",
      "x:cast 'f32'", "x:to 'cpu'", "x:assign(y * 2)", "gpu.spawn(function(v) return v + 1 end, x):join()",
    } do
      local result, plain = evaluated(expression), evaluated((expression:gsub("%f[%w]x%f[%W]", "y")))
      assert.are.same({{2, 3}, plain:totable()}, {result.shape, result:totable()}, expression)
    end
  end)

  unless_emulated("is nil for slices, gathers, sorts and the like", function()
    for _, expression in ipairs {
      "x:slice(1, 6)", "x:reverse()", "x:gather {1, 2, 3, 4, 5, 6}", "x:sort()", "x:argsort()", "x:select(x:gt(0))",
      "gpu.concat(x, x)", "x:sum {every = 1}", "x:expand(1)", "x:scatter(y, 6)", "y:assign(x)",
    } do
      assert.is_nil(evaluated(expression).shape, expression)
    end
  end)

  it("is saved", function()
    local path = support.file("x.npy", "")
    for _, x in ipairs {grid(), grid():reshape {3, 1, 2}, gpu.array {7}:reshape {}} do
      gpu.save(path, x)
      assert.are.same({x.shape, x:totable()}, {gpu.load(path).shape, gpu.load(path):totable()})
    end
  end)

  it("must be the same for two operands, or the error shows both", function()
    for _, expression in ipairs {"x + @", "x:lt(@)", "gpu.where(x:gt(1), y, @)", "gpu.map(math.max, x, @)",
                                 "x:assign(@)"} do
      local message = fails(function() evaluated((expression:gsub("@", "y:reshape {3, 2}"))) end, "script:1:")
      assert(message:find "2%D+3" and message:find "3%D+2", message)
    end
    fails(function() return grid() + gpu.zeros(14) end, "14")
  end)
end)

describe("an array of the shape {}", function()
  it("is one value", function()
    local x = gpu.full({}, 0.5)
    assert.are.same({{}, 1, 0.5, "f64"}, {x.shape, #x, x[1], x.dtype})
  end)

  it("stands for every position, with the value that it had at the call", function()
    local x, step = gpu.array {1, 2, 3}, gpu.array {10}:reshape {}
    local before = x + step
    step[1] = 20
    holds(before, "i64", {11, 12, 13})
    holds(x + step, "i64", {21, 22, 23})
  end)

  unless_emulated("does so in element-wise calls, map, assign, zips, a scatter's values and a scan's init", function()
    local x, two = gpu.array {1, 2, 3}, gpu.array {1, 1}:sum {out = gpu.zeros({}, "i64")}
    holds(two - x, "i64", {1, 0, -1})
    holds(gpu.where(x:gt(two), two, x), "i64", {1, 2, 2})
    holds(gpu.where(two:gt(0), x, 0), "i64", {1, 2, 3})
    holds(gpu.map(math.max, two, x), "i64", {2, 2, 3})
    holds(gpu.zip(two, x):scan "add", "i64", {2, 4, 6})
    holds(two:scatter({1, 3, 3}, 3, {op = "add"}), "i64", {2, 0, 4})
    holds(x:scan {init = two, every = 2}, "i64", {3, 5, 5})
    holds(gpu.zeros(0, "i64") + two, "i64", {})
    holds(x:assign(two), "i64", {2, 2, 2})
    assert.are.same({true, false}, gpu.array {"a", "b"}:eq(gpu.full({}, "a")):totable())
  end)

  unless_emulated("may be a view of the array that is written", function()
    local x = gpu.range(2, 5000):eval()
    x:assign(x * x:slice(1, 1):reshape {})
    assert.are.same({4, 6, 10000}, {x[1], x[2], x[#x]})
  end)

  unless_emulated("promotes as an array, and takes the other operand's shape", function()
    holds(gpu.array({200}, "u8") + gpu.full({}, 100), "i64", {300})
    assert.are.equal("f64", (gpu.zeros(2, "f32") * gpu.full({}, 0.5)).dtype)
    local one = gpu.full({}, 1)
    assert.are.same({{2, 3}, {}, {}}, {(one + grid()).shape, (one + one).shape, (one * 2).shape})
    assert.is_nil((one + gpu.zeros(3)).shape)
  end)

  it("is the only array of one element that stands for more", function()
    fails(function() return gpu.zeros(14) + gpu.zeros(1) end, "14")
  end)
end)
