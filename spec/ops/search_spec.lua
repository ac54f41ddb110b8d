-- Searches of so many values that a GPU takes them through an index in shared memory.
local check = require "spec.support.check"
local support = require "spec.support"
local gpu = support.gpu

local NAN, INF = 0 / 0, 1 / 0
local PERIOD, MANY = 601, support.scale {cpu = 1 << 12, emulator = 17001, gpu = 2000003}

local function precedes(element, value, side)
  if value ~= value then return side == "right" or element == element end
  return element < value or side == "right" and element == value
end

-- The values repeat, so that Lua need not search for each.
local function agrees(sorted, few, device)
  local elements, map = sorted:totable(), gpu.range(0, MANY - 1) % #few + 1
  local values = few:gather(map):eval()
  for _, side in ipairs {"left", "right"} do
    local expected = {}
    for i, value in ipairs(few:totable()) do
      local low, high = 1, #elements + 1
      while low < high do
        local middle = (low + high) // 2
        if precedes(elements[middle], value, side) then low = middle + 1 else high = middle end
      end
      expected[i] = low
    end
    local found = device and sorted:to(device):search(values:to(device), {side = side}):to(support.device) or
                  sorted:search(values, {side = side})
    check.holds(found:slice(1, #few), "i64", expected)
    assert.is_true(found:equals(gpu.array(expected):gather(map)))
  end
end

local function drawn(n, low, high, dtype, specials)
  local values = {table.unpack(specials or {})}
  for i = #values + 1, n do values[i] = math.random(low, high) end
  return gpu.array(values, dtype)
end

local function ascending(n, dtype, tail)
  local values, value = {}, 0
  for i = 1, n do
    value = value + math.random(0, 2)
    values[i] = value
  end
  return gpu.array(table.move(tail or {}, 1, #(tail or {}), n + 1, values), dtype)
end

describe("a search of many values", function()
  it("finds floats among any number of elements", function()
    for _, n in ipairs {255, 256, 1000, (1 << 15) - 1, 1 << 15, (1 << 17) + 3} do
      local sorted = ascending(n - 3, "f32", {INF, NAN, NAN})
      agrees(sorted, drawn(PERIOD, 0, n + 300, "f32", {NAN, INF, -INF, -0.0, 0.5, sorted[n - 3], sorted[n - 4]}))
    end
  end)

  it("finds integers up to the greatest, in views too", function()
    local n = 70001
    local sorted = ascending(n, "i64", {math.maxinteger})
    local few = drawn(PERIOD, -5, n + 900, "i64", {math.maxinteger, math.mininteger, sorted[n], sorted[n - 1]})
    for _, part in ipairs {sorted, sorted:slice(2), sorted:slice(1, n), sorted:slice(1, -1, 3)} do agrees(part, few) end
    if support.emulator then agrees(sorted, few, "cuda:1") end
  end)

  it("compares two types exactly", function()
    local big = 1 << 53
    agrees(ascending(300, "i64", {big, big + 1}), drawn(PERIOD, -5, 400, "f64", {NAN, INF, 2.5, big, 1e300}))
    agrees(ascending(300, "f32", {INF, NAN}), drawn(PERIOD, -5, 400, "f64", {NAN, INF, 1e300, 2 + 1e-12, 2 - 1e-12}))
  end)

  support.unless_emulated("takes narrow types", function()
    agrees(drawn(200001, 0, 255, "u8"):sort(), drawn(PERIOD, 0, 255, "u8"))
    agrees(drawn(200001, -900, 900, "i16"):sort(), drawn(PERIOD, -1 << 16, 1 << 16, "i32", {5, 900, 901}))
  end)

  it("leaves a fault to whoever needs that value", function()
    local found = gpu.range(1, 300):eval():search(300 // (gpu.range(1, MANY) - MANY))
    assert.are.equal(1, found:slice(1, 5):max())
    support.fails(function() return found:sum() end, "division by zero")
  end)

  it("needs no memory for the result", function()
    assert.are.equal("300\n", support.output {"-e", [[
      gpu.pool.configure {limit_bytes = 1 << 17}
      print(gpu.range(1, 300):eval():search(gpu.range(1, 1 << 15)):le(300):sum())]]})
  end)
end)
