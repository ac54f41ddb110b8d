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

  local on_hardware = support.on_hardware
  on_hardware("does so in search and lookup", function()
    local x = gpu.array({1, -1}, "u64")
    holds(x:search {-1, 2, 1}, "i64", {2, 2, 1})
    holds(gpu.search({1, -2}, x), "i64", {1, 3})
    holds(x:lookup {-1, 7, 1}, "i64", {3, 1})
    holds(gpu.lookup({-1, 7}, x), "i64", {2, 0})
  end)

  on_hardware("does so among the terms and init of a recurrence, with any segments", function()
    local u64 = gpu.array({1, 1}, "u64")
    for kind, value in pairs {every = 1, by = {2, 1}, offsets = {0, 1, 2}, carry = {}} do
      local second = kind == "carry" and 0 or 6
      holds(gpu.recurrence(u64, 1, {init = {-2, 5}, [kind] = value}), "u64", {-1, second})
    end
    holds(gpu.recurrence(gpu.array({1, 1}, "u8"), u64, {init = {-2, 5}, by = {2, 1}}), "u64", {-1, 6})
    holds(gpu.recurrence({1, 2}, {-2, 5}, {init = u64, by = {2, 1}}), "u64", {-1, 7})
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

describe("one number", function()
  local on_hardware = support.on_hardware

  on_hardware("serves for all in expand, search and allclose", function()
    holds(gpu.expand({7, 8}, 2), "i64", {7, 7, 8, 8})
    assert.are.equal(2, gpu.search({10, 20}, 11))
    assert.are.same({true, false}, {gpu.allclose({2, 2 + 1e-9}, 2), gpu.allclose({2, 3}, 2)})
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
  it("gets only a name for the metatable of any of the module's objects", function()
    local scope <close> = gpu.use(gpu.stream())
    for name, object in pairs {array = gpu.range(1, 2), stream = gpu.stream(), channel = gpu.channel(),
                               task = gpu.spawn(math.abs, 1), zip = gpu.zip {1}, scope = scope} do
      assert.are.equal("gpulua." .. name, getmetatable(object))
    end
  end)

  it("cannot require the module's own files", function()
    gpu.find {true}
    for _, name in ipairs {"gpulua.check", "gpulua.columns"} do fails(function() require(name) end, "not found") end
    assert.are.equal("gpulua\ngpulua\n", support.output {"-e", [[
      gpu.map(math.abs, gpu.find {true})
      for _, modules in ipairs {package.loaded, package.preload} do
        for name in pairs(modules) do if name:find "gpulua" and name ~= "gpulua.mpi" then print(name) end end
      end]], env = {GPULUA_DEVICE = "cpu"}})
  end)

  it("finds minimum and maximum only as functions", function()
    local x = gpu.array {1}
    assert.are.same({}, {x.minimum, x.maximum})
  end)

  it("may clear its globals, its libraries and the module's fields", function()
    assert.are.equal("i64[4] {1, 2, 4, 6}\n", support.output {"-e", [[
      local print, pairs, x = print, pairs, gpu.array {1, 2, 3, 4}
      for _, library in pairs {gpu, string, table, math, _G} do
        for name in pairs(library) do library[name] = nil end
      end
      print(x:scan(function(a, b) return a + b end, {by = {1, 2, 1, 2}, window = 2}))]]})
  end)
end)
