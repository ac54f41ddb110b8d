local check = require "spec.support.check"
local data = require "spec.support.data"
local groups = require "spec.support.groups"
local oracle = require "spec.support.oracle"
local order = require "spec.support.order"
local support = require "spec.support"
local gpu, fails, special = support.gpu, support.fails, order.special_values
local unless_compiled = support.unless_compiled

local function top_agrees(x, k, options, layout)
  local context = ("top(%s, %d, %s)"):format(check.describe(x), k, check.describe(options))
  local values, positions = check.upload(x, layout):top(k, check.uploaded(options))
  local expected_values, expected_positions = order.top(x, k, options)
  check.same(positions, expected_positions, context)
  check.same(values, expected_values, context)
end

describe("top", function()
  local N = support.scale {cpu = 20011, emulator = 9001}

  it("gives as many as there are, up to k", function()
    local x = data.model("f32", {3, 0 / 0, 9, 3})
    for _, k in ipairs {0, 2, 4, math.maxinteger} do top_agrees(x, k, {}) end
    top_agrees(x, 3, {smallest = true})
    top_agrees(data.model("f32", {}), 3, {})
  end)

  local shapes = {
    random = function() return math.random() end,
    rising = function(i) return i + 0.0 end,
    falling = function(i) return -i + 0.0 end,
    constant = function() return 1.0 end,
    ["zeros of both signs"] = function(i) return i % 3 == 0 and -0.0 or 0.0 end,
    ["nearly all NaN"] = function(i) return i % 997 == 0 and i + 0.0 or 0 / 0 end,
  }
  for name, formula in pairs(shapes) do
    it("is right for values that are " .. name, function()
      local x = oracle.cast(oracle.build("f64", N, formula), "f32")
      top_agrees(x, 100, {})
      if support.cpu then top_agrees(x, 1, {smallest = true}, "reversed") end
    end)
  end

  unless_compiled("is right for every type", function()
    for _, dtype in ipairs(data.types) do top_agrees(special(dtype, N), 30, {smallest = math.random(2) == 1}) end
  end)

  support.unless_emulated("is right where its sample misleads", function()
    local n, k = 8192, 100
    local function sampled(part) return part * 256 + 1 end -- the first row of each part of the sample
    local x = oracle.build("i32", n, function(i) return i % 7 end)
    for part = 0, 3 do x[sampled(part)] = 99 end
    top_agrees(x, k, {})
  end)

  it("sorts only a few candidates", function()
    -- On a GPU, only a long call waits to look for them.
    local n = support.scale {cpu = 1 << 20, emulator = 1 << 16, gpu = 1 << 23}
    local x, by = gpu.random(n, {seed = 1}):eval(), gpu.groups(gpu.range(1, n) % 200)
    local sorted, greatest = x:sort {descending = true}, x:max {by = by}:eval()
    assert.is_true(support.measure(function() assert(x:top(5):equals(sorted:slice(1, 5))) end).bytes < 5 * n)
    assert.is_true(support.measure(function() assert((x * 2):top(1)[1] == 2 * sorted[1]) end).bytes < 5 * n)
    local by_groups = support.measure(function() assert(x:top(1, {by = by}):equals(greatest)) end)
    -- On a GPU the totals may take scratch of their own.
    assert.is_true(by_groups.bytes < (support.cpu and 5 or 24) * n)
  end)

  for _, kind in ipairs(support.cpu and groups.kinds or {"offsets", "by"}) do
    it("takes " .. kind, function()
      for _, n in ipairs(support.cpu and {0, 1, 37, 3001} or {N}) do
        for _, mean in ipairs(support.cpu and {2, 90} or {90}) do
          top_agrees(data.random("f64", n), 3, groups.random(kind, n, mean, {smallest = mean == 2}))
        end
      end
    end)
  end

  unless_compiled("takes sparse keys, and several", function()
    local x, sparse = special("f32", 5000), special("i64", 5000)
    for _, by in ipairs {sparse, {special("f64", 5000), sparse}, data.random("i64", 5000)} do
      top_agrees(x, 2, {by = by})
    end
  end)

  unless_compiled("is right by groups of very different sizes", function()
    local by = oracle.build("i32", N, function(i) return i % 2 == 0 and 0 or i % 1001 < 9 and i or i % 31 end)
    for _, x in ipairs {data.random("i64", N), special("f64", N)} do top_agrees(x, 2, {by = by}) end
  end)

  unless_compiled("raises the first fault of a recipe", function()
    fails(function() (1 // gpu.maximum(77 - gpu.range(1, N), 0)):top(1) end, "by zero", "position 77")
  end)
end)
