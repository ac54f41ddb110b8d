local check = require "spec.support.check"
local support = require "spec.support"
local gpu = support.gpu

describe("a text array", function()
  local function cities() return gpu.array {"Oslo", "Oslo", "Lima", "Oslo"} end

  it("holds i32 codes from 1 into its labels", function()
    local x = cities()
    local codes = x:cast "i32"
    assert.are.equal(2, #x.labels)
    assert.is_nil(codes.labels)
    for i = 1, #x do assert.are.equal(x[i], x.labels[codes[i]]) end
  end)

  it("reads and prints as its strings", function()
    local x = cities()
    assert.are.equal("Lima", x[3])
    assert.are.same({"Oslo", "Oslo", "Lima", "Oslo"}, x:totable())
    support.contains(tostring(x), "Oslo", "Lima")
  end)

  it("keeps its labels through views, copy and gather", function()
    local x = cities()
    assert.are.same({"Oslo", "Lima"}, x:reverse():slice(1, 2):totable())
    assert.are.same(x:totable(), x:copy():totable())
    assert.are.same({"Lima", "Oslo"}, x:gather {3, 1}:totable())
  end)

  it("has runs", function()
    check.holds(gpu.full(4, 1):scan {runs = cities()}, "i64", {1, 2, 1, 1})
    check.holds(cities():heads(), "bool", {true, false, true, true})
    check.holds(cities():tails(), "bool", {false, true, true, true})
  end)

  it("is refused in arithmetic and as a map", function()
    local x = cities()
    support.fails(function() return x + 1 end, "text")
    support.fails(function() x:scan() end, "text")
    support.fails(function() x:sum() end, "text")
    support.fails(function() gpu.range(1, 4):gather(x) end, "text")
  end)
end)
