local check = require "spec.support.check"
local data = require "spec.support.data"
local support = require "spec.support"
local oracle = require "spec.support.oracle"
local gpu, same = support.gpu, check.same

describe("reduce", function()
  for _, dtype in ipairs(data.types) do
    for _, op in ipairs(data.operators(dtype)) do
      it(("%s of %s agrees with the oracle"):format(op, dtype), function()
        for _, n in ipairs(support.scale {cpu = {1, 37, 4099, 70001}, gpu = {70001}, emulator = {20001}}) do
          check.agrees {"reduce", data.for_operator(op, dtype, n), op}
        end
      end)
    end
  end

  it("counts each element once at every boundary, on every layout", function()
    for _, n in ipairs(data.boundaries) do
      check.agrees {"reduce", data.random("i32", n), "add", layouts = data.layouts}
    end
  end)

  it("merges the totals of more blocks than a block has threads", function()
    assert.are.equal(2200000, gpu.full(2200000, 1.0):eval():sum())
  end)

  it("keeps the order of its operands at every boundary", function()
    for _, n in ipairs(data.boundaries) do
      local x = gpu.range(1, n + 1)
      same(x:reduce "first", 1)
      same(x:reduce "last", n + 1)
    end
  end)

  it("takes init, dtype and where", function()
    local x, mask = data.random("u8", 4099), data.flags(4099, 300)
    check.agrees {"reduce", x, "add", {dtype = "u8", init = 3}}
    check.agrees {"reduce", x, "first", {init = 3}}
    for _, op in ipairs {"add", "min", "first", "last"} do check.agrees {"reduce", x, op, {where = mask}} end
  end)

  it("gives init or the identity with nothing to reduce", function()
    local empty = gpu.zeros(0, "u8")
    for op, identity in pairs {add = 0, mul = 1, ["and"] = 255, ["or"] = 0, xor = 0} do
      same(empty:reduce(op), identity)
    end
    same(gpu.zeros(0):sum(), 0.0)
    same(empty:max {init = 7}, 7)
    same(empty:mean(), 0 / 0)
    same(empty:gt(0):any(), false)
    same(empty:gt(0):all(), true)
    same(gpu.array {5}:sum {where = {false}}, 0)
  end)
end)

describe("the named reductions", function()
  it("give Lua values", function()
    local x = gpu.array({3, 250, 1, 250, 1}, "u8")
    same(x:reduce(), 505)
    same(x:sum(), 505)
    same(x:min(), 1)
    same(x:max(), 250)
    same(x:mean(), 101.0)
    same(x:argmin(), 3)
    same(x:argmax(), 2)
    same(x:gt(3):sum(), 2)
    same(x:mean {where = x:gt(1)}, 503 / 3)
    same(x:argmin {where = x:gt(3)}, 2)
  end)

  it("do not wrap a mean", function()
    same(gpu.full(4, math.maxinteger):mean(), 2.0 ^ 63)
  end)

  it("find one flag anywhere with any and all", function()
    for _, i in ipairs {1, 33, 4096, 70001} do
      local flag = gpu.range(1, 70001):eq(i)
      assert.are.same({true, false, true, false}, {flag:any(), flag:all(), (flag | ~flag):all(), (flag & ~flag):any()})
    end
  end)

  for _, dtype in ipairs(data.few_types) do
    it("give the first position of the extreme of " .. dtype, function()
      for _, x in ipairs {data.random(dtype, 1), data.random(dtype, 70001), data.special(dtype)} do
        check.agrees {"argmin", x, layouts = {"stored", "reversed"}}
        check.agrees {"argmax", x}
      end
    end)
  end

  it("spread NaN, point to the first one, and order the zeros", function()
    local model = data.random("f32", 70001)
    model[40000], model[60000] = 0 / 0, 0 / 0
    local x = check.upload(model)
    for _, name in ipairs {"min", "max", "sum", "mean"} do same(x[name](x), 0 / 0, name) end
    same(x:argmin(), oracle.argmin(model))
    same(x:argmax(), 40000)
    same(gpu.array({0.0, -0.0}, "f32"):min(), -0.0)
    same(gpu.array({-0.0, 0.0}, "f32"):max(), 0.0)
  end)
end)
