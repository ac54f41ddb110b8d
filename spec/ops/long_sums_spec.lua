local check = require "spec.support.check"
local agree_with_python = require "spec.support.exact_sums"
local numpy = require "spec.support.numpy"
local support = require "spec.support"
local gpu, holds = support.gpu, check.holds

local with_numpy = numpy.tests(it, pending)
local add = {op = "add"}

describe("a long float sum by slot", function()
  -- From this length one scale is tried for all slots, and rows are dealt if the slots are many.
  local long = support.scale {cpu = 70001, gpu = 4000001}

  with_numpy("is not misled by its sample of a long array", function()
    local cases = {{"even", long, 100, "prices", "f64"}, {"even", long, 100, "outlier", "f64"},
                   {"even", long, 100, "rare", "f64"}, {"even", long, 100, "powers", "f64"}}
    if support.cpu and not support.quick then
      table.move({{"sorted", long, 14000, "speck", "f64"}, {"hot", long, 100, "gappy", "f64"},
                  {"even", long, 100, "cancelled", "f64"}, {"even", long, 1, "prices", "f32"}}, 1, 4, 5, cases)
    end
    agree_with_python(cases)
  end)

  with_numpy("takes a long array into many slots", function()
    agree_with_python {{"even", long, 60013, "prices", "f32"}, {"hot", long, 50021, "wild", "f64"}}
  end)

  it("forgets the scale of values that are written", function()
    local values, map = gpu.full(long, 1.0):eval(), (gpu.range(0, long - 1) % 2 + 1):cast "i32":eval()
    for _ = 1, 3 do holds(values:scatter(map, 2, add), "f64", {long // 2 + 1, long // 2}) end
    values[2] = 2 ^ 200
    holds(values:scatter(map, 2, add), "f64", {long // 2 + 1, 2 ^ 200})
  end)

  it("takes no array of n for few slots, from recipes too", function()
    local n = support.scale {cpu = 1 << 21, emulator = 1 << 18, gpu = 1 << 24}
    local i, sums = gpu.range(0, n - 1), nil
    support.allocates(support.measure(function() sums = (i * 0.25):scatter(i % 2 + 1, 2, add) end), 4 * n)
    holds(sums, "f64", {(n - 2) * n / 16, n * n / 16})
  end)

  local at_length = support.given(support.real_gpu or support.full and support.cpu, "needs a GPU or SPEC_FULL=1")
  at_length("adds more than 2^32 rows", function()
    local n, most = (1 << 32) + (1 << 20), 2 - 2 ^ -52
    local i = gpu.range(0, n - 1)
    -- The first slot's total needs more than 128 bits, and the second's cancels but for the last rows.
    local values = gpu.where((i % 1024):eq(0), gpu.where(i:lt(1 << 31), -most, most), most)
    local map = (i % 1024):eq(0):cast "i32" + 1
    local wanted = {(n - n // 1024) * most, 1024 * most}
    holds(values:scatter(map, 2, add), "f64", wanted)
    values = values * gpu.where(map:eq(1), -1, 2 ^ -200)
    holds(values:scatter(map, 2, add), "f64", {-wanted[1], wanted[2] * 2 ^ -200})
    holds(gpu.scatter(1, map:clamp(1, 1), 1, add), "i64", {n})
  end)
end)
