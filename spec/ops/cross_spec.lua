local check = require "spec.support.check"
local cross = require "spec.support.cross"
local support = require "spec.support"

local gpu = support.gpu

describe("every operation, with every kind of segment, value and layout,", function()
  local is_interpreted = support.cpu or os.getenv "GPULUA_TIER" == "interpreted"
  local uncompiled = support.given(is_interpreted, "too many kernels to compile")

  uncompiled("gives a loop's result or the manual's refusal", function()
    local count, refusals = support.full and cross.size or support.scale {cpu = 3000, emulator = 800, quick = 300}, 0
    for turn = 0, count - 1 do
      local problem, refused = cross.run(turn, 1)
      if problem then error(("cell %d %s"):format(turn, problem)) end
      if refused then refusals = refusals + 1 end
    end
    assert.is_true(refusals < count / 3)
  end)
end)

describe("arrays that go together position by position", function()
  it("must have one shape, or be plain", function()
    local x = gpu.range(1, 6):reshape {2, 3}
    local t = x:transpose()
    local mask, groups = t:gt(2), gpu.groups(t)
    for _, call in ipairs {
      function() x:sum {where = mask} end, function() x:sum {by = t} end, function() x:scan {by = groups} end,
      function() x:diff {runs = t} end, function() x:shift(1, {heads = mask}) end, function() x:scan {init = t} end,
      function() x:sort {by = t} end, function() gpu.argsort {x, t} end, function() gpu.groups {x, t} end,
      function() x:select(mask) end, function() gpu.select({x, t}, x:gt(2)) end, function() x:expand(t) end,
      function() x:scatter(t, 6) end, function() x:gather(x, {where = mask}) end,
      function() gpu.lookup({x, t}, {x, x}) end, function() gpu.join({x, x}, {x, t}) end,
      function() x:reshape {6}:sum {by = x, where = mask} end,
    } do
      support.fails(call, "the shapes differ", "{2, 3}", "{3, 2}")
    end
    assert.equal(6, #x:lookup(t))
    assert.equal(6, #x:gather(t))
  end)
end)

describe("at the edges,", function()
  local it = support.unless_emulated

  it("moments by key are the plain ones, however large the values", function()
    for _, size in ipairs {1e165, 1e200, 1e300} do
      for n = 3, 12 do
        local x = gpu.full(n, size / 3 + size / n)
        check.holds(x:var {by = gpu.zeros(n)}, "f64", {0.0})
      end
    end
    local one = {by = {1, 1, 1}}
    check.holds(gpu.var({2 ^ 560, 2 ^ 560 + 2 ^ 510, 2 ^ 560 + 2 ^ 511}, one), "f64", {2 ^ 1020})
    check.holds(gpu.cov({2 ^ 900, 2 ^ 901, 3 * 2 ^ 900}, {0, 2 ^ -900, 2 ^ -899}, one), "f64", {1.0})
    check.holds(gpu.std({1e200, 2e200, 4e200}, one), "f64", {math.huge})
  end)

  it("a line reaches the value at its end, even from an infinity", function()
    check.holds(gpu.fillnan({math.huge, 0 / 0, 2}, "linear", {on = {0, 1, 1}}), "f64", {math.huge, 2.0, 2.0})
  end)

  it("a carry of unsigned differences serves chunks with and without out", function()
    local carry, first = {}, gpu.array({5, 3}, "u8")
    check.holds(first:diff {carry = carry, out = first}, "u8", {5, 254})
    check.holds(gpu.array({1}, "u8"):diff {carry = carry}, "i16", {-2})
  end)
end)

describe("an element-wise call of one operand", function()
  local names = "abs sign floor ceil round isinf isnan " ..
    "sqrt exp log log2 log1p expm1 sin cos tan asin acos atan tanh erf"

  support.on_cpu("gives the same for an array, a Lua number, and within a function", function()
    for name in (names .. " popcount"):gmatch "%w+" do
      for _, value in ipairs {1, name ~= "popcount" and 0.5 or nil} do
        local call = gpu[name]
        local expected = call {value}
        assert.equal(tostring(expected[1]), tostring(call(value)))
        assert.equal(tostring(expected), tostring(gpu.map(function(v) return call(v) end, {value})))
        assert.equal(tostring(expected), tostring(gpu.map(function() return call(value) end, {0})))
      end
    end
  end)

  it("is folded where its operand is a literal", function()
    check.holds(gpu.map(function(v) return v + gpu.popcount(7) + gpu.round(2.5) end, {1}), "f64", {6.0})
  end)

  it("refuses within a function what it refuses for a number", function()
    support.fails(function() gpu.popcount(1.5) end, "needs integers")
    support.fails(function() gpu.map(gpu.popcount, {1.5}) end, "needs an integer")
    support.fails(function() gpu.round(1.25, 1) end, "must be an array")
    support.fails(function() gpu.map(function(v) return gpu.round(v, 1) end, {1.25}) end, "cannot be compiled")
  end)
end)
