local check = require "spec.support.check"
local data = require "spec.support.data"
local oracle = require "spec.support.oracle"
local support = require "spec.support"
local gpu, holds = support.gpu, check.holds

-- Lua's own sort, made stable by the positions.
local function stable_order(x, descending)
  local order = oracle.build("i64", #x, function(i) return i end)
  local less = x.dtype == "u64" and math.ult or function(a, b) return a < b end
  table.sort(order, function(i, j)
    local a, b = x[i], x[j]
    if a == b or a ~= a and b ~= b then return i < j end
    if a ~= a or b ~= b then return b ~= b end
    return less(a, b) ~= descending
  end)
  return order
end

local function sorts(x, descending, layout)
  local array, order = check.upload(x, layout), stable_order(x, descending)
  local context = ("%s[%d], %s, descending = %s"):format(x.dtype, #x, layout or "stored", descending)
  check.same(array:argsort {descending = descending}, order, context)
  local sorted = oracle.build(x.dtype, #x, function(i) return x[order[i]] end)
  check.same(array:sort {descending = descending}, sorted, context)
  check.same(array, x, context)
end

-- Too many for a GPU to sort in one launch.
local LONG = support.scale {cpu = 4099, gpu = 30011}

local function drawn_from(values, n)
  return oracle.build(values.dtype, n, function() return values[math.random(#values)] end)
end

describe("sort and argsort", function()
  it("keep equal elements in order, in both directions", function()
    local x = gpu.array {20, 10, 20, 10, 30}
    holds(x:sort(), "i64", {10, 10, 20, 20, 30})
    holds(x:argsort(), "i64", {2, 4, 1, 3, 5})
    holds(x:argsort {descending = true}, "i64", {5, 1, 3, 2, 4})
  end)

  for _, dtype in ipairs(data.types) do
    it("order the extreme values of " .. dtype, function()
      local x = drawn_from(data.special(dtype), 500)
      sorts(x, false)
      sorts(x, true)
      if support.cpu or dtype == "f32" then sorts(drawn_from(data.special(dtype), LONG), true) end
    end)
  end

  for _, dtype in ipairs(support.scale {cpu = data.types, emulator = {"f32"}}) do
    it("order random values of " .. dtype, function()
      sorts(data.random(dtype, LONG), false)
      if not support.emulator then sorts(data.random(dtype, LONG), true) end
    end)
  end

  it("keep every bit of each NaN and zero", function()
    local bits = {0xFFC00001, 0x80000000, 0x7FC00000, 0, 0x7F800000, 0x7FFFFFFF, 0x80000000}
    local x = gpu.array(bits, "u32"):bitcast "f32"
    holds(x:sort():bitcast "u32", "u32", {bits[2], 0, bits[7], bits[5], bits[1], bits[3], bits[6]})
    holds(x:sort {descending = true}:bitcast "u32", "u32", {bits[5], bits[2], 0, bits[7], bits[1], bits[3], bits[6]})
  end)

  it("are right at every boundary", function()
    for _, n in ipairs(data.boundaries) do
      if n < support.scale {cpu = 1 << 16, emulator = 1 << 14} then sorts(data.between("u16", n, 0, 999), false) end
    end
  end)

  it("read views", function()
    for _, layout in ipairs(data.layouts) do sorts(data.between("u16", LONG, 0, 999), false, layout) end
  end)

  it("read recipes, and report their faults", function()
    holds(gpu.array {3, -5, 4}:scan():sort(), "i64", {-2, 2, 3})
    support.fails(function() return (6 // gpu.array {1, 0}):argsort() end, "by zero")
  end)

  it("give arrays of their own", function()
    for _, list in ipairs {{7, 7}, {0, 1}} do
      local x = gpu.array(list, "u8")
      local sorted, order = x:sort(), x:argsort()
      x[1], sorted[2] = 9, 8
      holds(sorted, "u8", {list[1], 8})
      holds(order, "i64", {1, 2})
      holds(x, "u8", {9, list[2]})
    end
  end)

  it("take a pass only for the digits that differ, if long enough to look", function()
    local function passes(formula)
      local x = oracle.build("i64", LONG, function() return formula(math.random(0, 200), math.random(0, 200)) end)
      sorts(x, false)
      local copies = support.scale {cpu = 1, emulator = (1 << 16) // LONG + 1, gpu = (1 << 22) // LONG}
      local array = check.upload(x):expand(copies):eval()
      return support.measure(function() array:argsort() end).passes
    end
    -- One pass looks at the values, and one makes the keys unless those would be as wide.
    assert.equal(1, passes(function() return -5 end))
    assert.equal(3, passes(function(a) return a - 100 end))
    assert.equal(3, passes(function(a) return (a << 43) + 12345 end))
    assert.equal(3, passes(function(a, b) return a << 40 | b end))
  end)

  local function long_array_is_stable(n)
    local x = (gpu.range(1, n) * 2654435761 % 60013):eval()
    local order = x:argsort()
    local ranks = (x:gather(order) * (n + 1) + order):eval()
    assert.is_true(ranks:slice(1, -2):lt(ranks:slice(2, -1)):all())
    assert.is_true(x:sort():equals(ranks // (n + 1)))
  end

  it("are stable over many stripes", function()
    long_array_is_stable(support.scale {cpu = 3000017, emulator = 140009, gpu = 70000027})
  end)

  it("are right where counts outgrow 30 bits", function()
    if not support.real_gpu then return pending "only a real GPU sorts so many in time" end
    local n = (1 << 30) + (1 << 16)
    local sorted = (gpu.range(0, n - 1) * 40503):cast "u16":sort()
    assert.is_true(sorted:equals((gpu.range(0, n - 1) // (n >> 16)):cast "u16"))
  end)

  it("are right for floats of all sizes, in clusters, and with outliers", function()
    local n = support.scale {cpu = 70001, emulator = 13001}
    local formulas = {
      function() return (math.random() - 0.5) * 2.0 ^ math.random(-999, 999) end,
      function() return math.random(3) + math.random(0, 1 << math.random(0, 30)) * 2.0 ^ -50 end,
      function(i) return i % 9001 == 0 and 1e300 * (i % 2 - 0.5) or math.random() end,
    }
    for k = 1, support.scale {cpu = #formulas, emulator = 1} do sorts(oracle.build("f64", n, formulas[k]), k == 2) end
  end)

  it("take one launch for a few elements on a GPU", function()
    if support.cpu then return pending "the CPU looks at the keys first" end
    local x = check.upload(data.random("f32", 999))
    assert.equal(1, support.measure(function() x:sort() end).launches)
  end)

  it("fit a device with little shared memory", function()
    if not support.emulator then return pending "needs the emulator" end
    gpu.device "cuda:1"
    sorts(data.between("u16", 8999, 0, 999), false)
    sorts(drawn_from(data.special "f64", 2100), false)
  end)

  it("need room for two copies of the keys and of 32-bit positions", function()
    local n = support.scale {cpu = 1 << 20, emulator = 1 << 16, gpu = 1 << 22}
    local x = (gpu.range(1, n) % 60013):eval()
    assert.is_true(support.measure(function() x:argsort() end).bytes <= 2 * (2 + 4) * n)
  end)

  it("refuse bad options", function()
    support.fails(function() gpu.array {1}:sort {descending = 1} end, "descending")
    support.fails(function() gpu.array {1}:argsort {reverse = true} end, "reverse")
  end)
end)
