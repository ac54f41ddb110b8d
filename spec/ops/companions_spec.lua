local check = require "spec.support.check"
local data = require "spec.support.data"
local groups = require "spec.support.groups"
local oracle = require "spec.support.oracle"
local support = require "spec.support"
local types = require "spec.support.types"
local gpu, holds, same, upload = support.gpu, check.holds, check.same, check.upload

local LENGTHS = support.scale {cpu = {0, 1, 37, 4099}, emulator = {0, 4099}}

describe("select and find", function()
  it("keep the elements and the positions where the mask is true", function()
    for _, n in ipairs(LENGTHS) do
      for _, mean in ipairs {1, 3, 1 << 40} do
        local x, mask, positions = data.random("f32", n), data.flags(n, mean), oracle.build("i64", 0)
        for i = 1, n do positions[#positions + 1] = mask[i] == 1 and i or nil end
        same(upload(x, "reversed"):select(upload(mask)), groups.pick(x, positions))
        same(upload(mask):find(), positions)
      end
    end
  end)

  it("compute no element that is dropped", function()
    local divisors = gpu.array {2, 0, 5}
    holds((10 // divisors):select(divisors:ne(0)), "i64", {5, 2})
  end)
end)

describe("runs and expand", function()
  it("encode and decode", function()
    for _, n in ipairs(LENGTHS) do
      local x = data.keys("i16", n, 4)
      local found = groups.find(n, {runs = x})
      local values, counts = upload(x):runs()
      same(values, oracle.build("i16", #found, function(s) return x[found[s][1]] end))
      same(counts, oracle.build("i64", #found, function(s) return #found[s] end))
      same(values:expand(counts), x)
    end
  end)

  it("give each NaN a run", function() holds(select(2, gpu.runs {0 / 0, 0 / 0, 1, 1}), "i64", {1, 1, 2}) end)

  it("drop the elements whose count is 0", function()
    for _, n in ipairs(support.scale {cpu = {0, 1, 255, 256, 4099}, emulator = {4099}}) do
      local x, counts, expected = data.random("i16", n), data.between("u8", n, 0, 3), oracle.build("i16", 0)
      for i = 1, n do
        for _ = 1, counts[i] do expected[#expected + 1] = x[i] end
      end
      same(upload(x):expand(upload(counts)), expected)
    end
    holds(gpu.expand({1, 2}, {0, 0}), "i64", {})
    holds(gpu.expand({1, 2}, 2), "i64", {1, 1, 2, 2})
  end)
end)

describe("offsets", function()
  it("run from 0 to the total", function()
    holds(gpu.array({200, 0, 100}, "u8"):offsets(), "i64", {0, 200, 200, 300})
    holds(gpu.offsets {}, "i64", {0})
  end)

  it("reach the greatest i64, and no further", function()
    local top = math.maxinteger
    holds(gpu.offsets {top - 5, 5}, "i64", {0, top - 5, top})
    support.fails(function() gpu.offsets {top - 1023, 256, 256, 256, 256} end, "more than i64 holds, at position 5")
  end)
end)

describe("argsort by several keys", function()
  it("is stable, with the first key as the major one", function()
    for _, n in ipairs(LENGTHS) do
      local keys = {data.between("i8", n, -1, 1), data.between("f32", n, -2, 2), data.between("i64", n, 0, 5)}
      for i = 1, n, 7 do keys[2][i] = i % 2 == 0 and 0 / 0 or -0.0 end
      same(gpu.argsort(check.uploaded(keys)), groups.order(keys))
    end
  end)

  it("takes descending", function()
    holds(gpu.argsort({{1, 2, 1, 2, 1}, {5, 5, 6, 5, 5}}, {descending = true}), "i64", {2, 4, 3, 1, 5})
  end)
end)

describe("search", function()
  local function less(a, a_type, b, b_type)
    if a ~= a or b ~= b then return a == a end
    -- Above 2^63 a u64 is compared with a float by what is left of both.
    if a_type == "u64" and a < 0 and math.type(b) == "float" then return b >= 2 ^ 63 and a - (1 << 63) < b - 2 ^ 63 end
    if b_type == "u64" and b < 0 and math.type(a) == "float" then return a < 2 ^ 63 or a - 2 ^ 63 < b - (1 << 63) end
    if math.type(a) == "float" or math.type(b) == "float" then return a < b end
    return types.less(a, a_type, b, b_type)
  end

  local function agrees(sorted, values)
    table.sort(sorted, function(a, b) return less(a, sorted.dtype, b, sorted.dtype) end)
    for _, side in ipairs {"left", "right"} do
      same(upload(sorted):search(upload(values), {side = side}), oracle.build("i64", #values, function(i)
        for position, element in ipairs(sorted) do
          if side == "left" and not less(element, sorted.dtype, values[i], values.dtype) then return position end
          if side == "right" and less(values[i], values.dtype, element, sorted.dtype) then return position end
        end
        return #sorted + 1
      end), sorted.dtype .. " and " .. values.dtype)
    end
  end

  it("finds the first position on either side", function()
    for _, n in ipairs(support.scale {cpu = {0, 1, 2, 255, 256, 257, 3000}, emulator = {257}}) do
      agrees(data.between("i32", n, 0, 99), data.between("i32", 60, -1, 100))
    end
  end)

  it("reaches both ends of a long array", function()
    local n = (1 << 33) + 5
    holds(gpu.range(1, n):search {-4, 1, 1 << 32, n, n + 9}, "i64", {1, 1, 1 << 32, n, n + 1})
  end)

  local dtypes = support.scale {cpu = {"bool", "i8", "i64", "u64", "f32", "f64"}, emulator = {"f64"}}
  for _, dtype in ipairs(dtypes) do
    it("compares " .. dtype .. " exactly with any type, and puts NaN last", function()
      for _, other in ipairs(dtypes) do agrees(data.special(dtype), data.special(other)) end
    end)
  end

  it("gives an integer for a scalar", function()
    same(gpu.search({1, 3, 3}, 2.5), 2)
    same(gpu.array({1, -2}, "u64"):search(-1), 3)
  end)

  it("rounds a scalar to f32 beside f32, as comparisons do", function()
    local sorted = gpu.array({0.1, 0.7}, "f32")
    same(sorted:search(0.7), 2)
    same(sorted:search(0.1, {side = "right"}), 2)
  end)
end)
