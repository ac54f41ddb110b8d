-- Limits at their edge and far beyond it, and loops that must not slow down or grow.
local check = require "spec.support.check"
local support = require "spec.support"
local gpu, holds, fails = support.gpu, check.holds, support.fails

local function copies(value, count)
  local list = {}
  for i = 1, count do list[i] = value end
  return list
end

describe("the limit", function()
  it("on length holds for every maker of arrays", function()
    for _, make in ipairs {gpu.zeros, gpu.random, function(n) return gpu.range(1, n) end,
                           function(n) return gpu.full(n, "text") end} do
      assert.are.equal(1 << 48, #make(1 << 48))
      for _, n in ipairs {(1 << 48) + 1, math.maxinteger} do fails(function() make(n) end, "2^48") end
    end
    fails(function() gpu.scatter(1, {1}, math.maxinteger) end, "2^48")
  end)

  it("on length leaves room for as many segments", function()
    local firsts, lengths = gpu.segments({every = 1}, 1 << 48)
    assert.are.same({1 << 48, 1 << 48}, {#firsts, #lengths})
    assert.are.same({1 << 48, 1}, {firsts[1 << 48], lengths[1 << 48]})
  end)

  it("on memory stops a sort of the longest recipe at once", function()
    local x = gpu.random(1 << 48)
    for _, sort in ipairs {gpu.sort, gpu.argsort, function() gpu.argsort {x, x} end, function() x:scan {by = x} end,
                           function() x:sum {by = x} end, function() gpu.full(#x, "text"):sort() end} do
      fails(function() sort(x) end, "out of memory on " .. support.device, "281474976710656 elements")
    end
  end)

  local on_hardware = support.on_hardware
  on_hardware("on key columns is 8, in a partial tile too", function()
    local keys = copies({0, 0, 0, 0, 0}, 8)
    keys[8] = {1, 2, 1, 2, 1}
    holds(gpu.diff({1, 2, 4, 8, 16}, {by = keys, valid = 4}), "i64", {1, 2, 3, 6, 16})
  end)

  on_hardware("on the operands of a map is 17", function()
    local function ends(first, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, last) return first + last end
    holds(gpu.map(ends, table.unpack(copies({1}, 17))), "i64", {2})
    fails(function() gpu.map(ends, table.unpack(copies({1}, 18))) end, "at most 17 operands, not 18")
  end)

  it("on columns is not passed", function()
    local x = gpu.array {1}
    for _, count in ipairs {9, 100000} do
      local list = copies(x, count)
      fails(function() gpu.zip(table.unpack(list)) end, "8 columns, not " .. count)
      fails(function() gpu.argsort(list) end, "8 columns, not " .. count)
      for _, kind in ipairs {"runs", "by"} do
        fails(function() x:scan {[kind] = list} end, "8 columns, not " .. count)
        fails(function() x:sum {[kind] = list} end, "8 columns, not " .. count)
      end
    end
  end)
end)

-- Runs `loop` for n, then for 9 n more. Prints the seconds of each, and the KiB by which the second raised the peak.
local MEASURE = [[
  local function peak() return tonumber(io.open "/proc/self/status":read "a":match "VmHWM:%s*(%d+)") end
  local function timed(n)
    local start = os.clock()
    loop(n)
    return os.clock() - start
  end
  local first, before = timed(N), peak()
  print(first, timed(9 * N), peak() - before)]]

local LOOPS = {
  {"steps of x = f(x)", 100000, [[
    local x, v = gpu.full(100, 1), 1
    for _ = 1, n do x, v = x * 3 + 1, v * 3 + 1 end
    assert(x[100] == v)]]},
  {"gathers of the last result", 100000, [[
    local x, map = gpu.array {0, 1, 2}, gpu.array {2, 3, 1}
    for _ = 1, n do x = x:gather(map) end
    assert(x[1] == n % 3)]]},
  {"dropped recipes", 1000000, [[
    local x = gpu.array {1, 2, 3}
    for i = 1, n do local _ = x + i end
    x[1] = 5
    assert(x:sum() == 10)]]},
  {"writes, then reads, of x[i]", 1000000, [[
    local x = gpu.zeros(n, "i32")
    for i = 1, n do x[i] = i end
    local sums = x:scan()
    for i = 1, n do assert(sums[i] == i * (i + 1) // 2) end]]},
  {"updates x[i] = x[i - 1] + 1", 1000000, [[
    local x = gpu.full(n, 1, "i32")
    for i = 2, n do x[i] = x[i - 1] + 1 end
    assert(x:sum() == n * (n + 1) // 2)]]},
  {"parts of text in one concat", 80000, [[
    local parts, part = {}, gpu.array {"a"}
    for i = 1, n do parts[i] = part end
    assert(gpu.concat(table.unpack(parts))[n] == "a")]]},
}

describe("a loop takes linear time and bounded memory:", function()
  local if_affordable = support.full and it or support.once
  for _, case in ipairs(LOOPS) do
    local count = support.full and case[2] or case[2] // 4
    if_affordable(count .. " " .. case[1], function()
      local script = ("N = %d function loop(n) %s end %s"):format(count // 10, case[3], MEASURE)
      local first, rest, growth = support.output {"-e", script}:match "(%S+)\t(%S+)\t(%S+)"
      -- Quadratic time would be 81 times as much.
      assert.is_true(tonumber(rest) < 30 * tonumber(first) + 0.1, first .. " s, then " .. rest)
      assert.is_true(tonumber(growth) < 64 << 10, growth .. " KiB")
    end)
  end
end)
