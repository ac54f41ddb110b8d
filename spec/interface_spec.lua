-- Rules that hold across operations.
local check = require "spec.support.check"
local support = require "spec.support"
local gpu, holds, fails = support.gpu, check.holds, support.fails

describe("a list of integers", function()
  it("holds bit patterns beside a u64 array, on either side", function()
    local x = gpu.array({1, -1}, "u64")
    holds(gpu.eq({1, -1}, x), "bool", {true, true})
    holds({1, 1} + x, "u64", {2, 0})
    holds(gpu.where({true, false}, x, {5, -2}), "u64", {1, -2})
    assert.is_true(gpu.equals({1, -1}, x))
  end)

  local unless_emulated = support.emulator and pending or it -- their kernels are slow to compile
  unless_emulated("does so in search and lookup", function()
    local x = gpu.array({1, -1}, "u64")
    holds(x:search {-1, 2, 1}, "i64", {2, 2, 1})
    holds(gpu.search({1, -2}, x), "i64", {1, 3})
    holds(x:lookup {-1, 7, 1}, "i64", {3, 1})
    holds(gpu.lookup({-1, 7}, x), "i64", {2, 0})
  end)

  it("stays signed where its values do not meet those of the u64 array", function()
    local x = gpu.array({1, 2}, "u64")
    assert.are.equal("i64", select(2, gpu.zip(x, {-1, 1}):scan "max").dtype)
    assert.are.equal("i64", gpu.scatter({-1, 1}, x, 2).dtype)
  end)
end)

describe("a list of floats", function()
  it("does not become f32 if that would make a number infinite", function()
    fails(function() gpu.array({1, 1e39}, "f32") end, "1e+39 does not fit f32", "element 2")
    holds(gpu.array({-math.huge, 3.4028235e38}, "f32"), "f32", {-math.huge, 0x1.fffffep127})
  end)
end)

describe("an empty list", function()
  it("is a mask for any and all", function()
    assert.are.same({false, true}, {gpu.any {}, gpu.all {}})
    holds(gpu.all({}, {offsets = {0, 0}}), "bool", {true})
  end)

  it("is the last operand of a map that needs one, and otherwise its options", function()
    holds(gpu.map(function(a, b) return a + b end, {}, {}), "i64", {})
    holds(gpu.map(function(a, b) return a + (b or 1) end, {1}, {}), "i64", {2})
  end)
end)

describe("a zip's methods", function()
  it("are also functions of the module", function()
    local zip, carry = gpu.zip({1, 2}, {3, 4}), {}
    assert.are.same({3, 7}, {gpu.reduce(zip)})
    holds(select(2, gpu.scan(zip)), "i64", {3, 7})
    gpu.scan(zip, {carry = carry})
    holds(select(2, gpu.scan(zip, "add", {carry = carry})), "i64", {10, 14})
    fails(function() gpu.scan(zip, {revers = true}) end, "interface_spec.lua:", "scan: ", "'reverse'")
  end)
end)

describe("a script", function()
  it("gets only a name for the metatable of an array, a stream, a channel or a task", function()
    for name, object in pairs {array = gpu.range(1, 2), stream = gpu.stream(), channel = gpu.channel(),
                               task = gpu.spawn(math.abs, 1)} do
      assert.are.equal("gpulua." .. name, getmetatable(object))
    end
  end)

  it("cannot require the module's own files", function()
    gpu.find {true}
    for _, name in ipairs {"gpulua.check", "gpulua.columns"} do fails(function() require(name) end, "not found") end
  end)
end)
