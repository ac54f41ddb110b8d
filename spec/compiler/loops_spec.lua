local check = require "spec.support.check"
local support = require "spec.support"
local terminal = require "spec.support.terminal"
local gpu = support.gpu
local math = math -- busted makes globals slow

local LENGTH = support.scale {cpu = 5000, gpu = 5000, emulator = 300, quick = 1500}

local function listed(count, item)
  local list = {}
  for i = 1, count do list[i] = item(i) end
  return list
end

-- Asserts that mapping over the lists gives what Lua does.
local function agrees(fn, ...)
  local lists = {...}
  for k, result in ipairs {gpu.map(fn, ...)} do
    local expected = listed(#lists[1], function(i)
      return (select(k, fn(table.unpack(listed(#lists, function(n) return lists[n][i] end)))))
    end)
    check.same(result, check.download(gpu.array(expected)), "result " .. k)
  end
end

-- It never ends for 0.
local function collatz(n)
  local steps = 0
  while n ~= 1 do
    n, steps = n % 2 == 0 and n // 2 or 3 * n + 1, steps + 1
  end
  return steps
end

local function gcd(a, b)
  while b ~= 0 do a, b = b, a % b end
  return a
end

local COUNTING = listed(LENGTH, function(i) return i end)
local STEPS = listed(LENGTH, collatz)

describe("a loop", function()
  it("runs as long as each element needs", function()
    local sorted = gpu.range(1, 200) * 7
    local function search(v)
      local low, high = 1, #sorted + 1
      while low < high do
        local middle = (low + high) // 2
        if sorted[middle] < v then low = middle + 1 else high = middle end
      end
      return low
    end
    local function root(v)
      local x = 1
      repeat
        local before = x
        x = (x + v / x) / 2
      until math.abs(x - before) < 1e-9
      return x
    end
    local function escape(cx, cy)
      local x, y = 0, 0
      for n = 0, cx > 0 and 40 or 60 do
        if x * x + y * y > 4 then return n end
        x, y = x * x - y * y + cx, 2 * x * y + cy
      end
      return -1
    end
    agrees(function(v) return collatz(v), gcd(v, 360), search(v), root(v), escape(v % 31 / 10 - 2, v % 7 / 6) end,
           COUNTING)
  end)

  it("nests, and is left in every way", function()
    agrees(function(v)
      local total, last = 0, nil
      local function add(n) total = total + n end
      for i = v % 5, 0, -1 do
        if i == 3 then goto continue end
        repeat
          if last and last > 20 then return -total, last end
          for k = 1, 2 do add(k * gcd(v, i + 6)) end
          if total % 11 == 0 then goto done end
          last = (last or v % 13) + i + 1
          if last % 7 == 0 then break end
        until last % 2 == 0
        ::continue::
      end
      ::done::
      if v % 3 == 0 then goto middle end
      ::top::
      total = total * 2
      ::middle::
      total = total + 1
      if total < 50 then goto top end
      return total, last or 0
    end, COUNTING)
  end)

  it("carries booleans, strings and functions", function()
    agrees(function(v)
      local choose, mode, odd, n = math.min, "up", false, 0
      while n < v % 9 do
        local function step() return mode == "up" and 2 or 1 end
        n, odd = n + step(), not odd
        choose, mode = odd and math.max or math.min, n > 3 and "down" or mode
      end
      return choose(n, 4), odd
    end, COUNTING)
  end)

  it("makes a float of a variable that becomes one, of the type beside it", function()
    local function halves(v)
      local total = 0
      for _ = 1, v do total = total + v / 2 end
      return total
    end
    check.holds(gpu.map(halves, {0, 3}), "f64", {0, 4.5})
    check.holds(gpu.array({0, 3}, "f32"):map(halves), "f32", {0, 4.5})
  end)

  it("has Lua's rules for the limits of a 'for'", function()
    local function rounds(first, limit, step)
      local count, last = 0, first
      for i = first, limit, step do
        count, last = count + 1, i
        if count == 5 then break end
      end
      return count, last
    end
    local low, high = math.mininteger, math.maxinteger
    local integers = {low, low + 2, -3, 0, 1, 4, high - 2, high}
    local floats = {-1 / 0, -2.0 ^ 64, -2.0 ^ 63, -2.5, 0.0, 0.5, 3.0, 2.0 ^ 63, 1 / 0, 0 / 0}
    local function with_all(firsts, limits, steps)
      local a, b, c = {}, {}, {}
      for _, first in ipairs(firsts) do
        for _, limit in ipairs(limits) do
          for _, step in ipairs(steps) do a[#a + 1], b[#a + 1], c[#a + 1] = first, limit, step end
        end
      end
      agrees(function(first, limit, step)
        local count, last = rounds(first, limit, step)
        return count, last, rounds(first, limit, 1), (rounds(first, limit, -1))
      end, a, b, c)
    end
    with_all(integers, integers, {low, -2, -1, 1, 3, high})
    with_all(integers, floats, {low, -1, 2, high})
    with_all(floats, floats, {-1 / 0, -0.75, 0.1, 1.0, 0 / 0})
    support.fails(function() gpu.map(rounds, 1, 2, {1, 0}):eval() end, "'for' step is zero at position 2")
  end)

  it("of known length is unrolled, unless it is too long", function()
    local weights = {3, 5, 7}
    local function mixing(count)
      return function(v)
        for i = 1, count do
          for k = 1, #weights do v = (v * weights[k] + i) % 1009 end
        end
        return v
      end
    end
    assert.is_nil(gpu.explain(gpu.map(mixing(10), {1})):find "loop")
    support.contains(gpu.explain(gpu.map(mixing(2000), {1})), "loop")
    agrees(mixing(2000), {1, 2, 3})
    agrees(mixing(3000), {1, 2, 3})
    local many = listed(20, function(i) return i end)
    agrees(function(v)
      for i = 1, math.huge do
        if not many[i] then break end
        v = v * 3 + many[i]
      end
      return v
    end, {1, 2, 3})
  end)

  it("ends at the fault that Lua meets first", function()
    local known = gpu.array {2, 3, 4, 9}
    local function follow(v)
      while v ~= 0 do
        if v == 5 then error "five" end
        v = known[v] + 0
      end
      return v
    end
    support.fails(function() gpu.map(follow, {0, 1}):eval() end, "index 9 is out of bounds", "at position 2")
    support.fails(function() gpu.map(follow, {0, 0, 5}):eval() end, "five at position 3")
  end)

  it("is refused if it cannot work", function()
    local function refused(fn, message) support.fails(function() gpu.map(fn, {1}) end, "loops_spec.lua:", message) end
    refused(function(v) while true do v = v + 1 end end, "the loop has no way out")
    refused(function(v)
      for i = 1, LENGTH * 100 do v = v * 3 + (COUNTING[i] or 0) end
      return v
    end, "a key that varies")
    refused(function(v)
      local get = math.abs
      while get(v) > 0 do get = function() return 0 end end
      return v
    end, "a closure from an earlier round")
  end)
end)

describe("a loop does not spin", function()
  local function steps_or(other)
    return function(v) return v > 0 and collatz(v) or other end
  end

  it("on the other side of a branch", function() agrees(steps_or(-1), {0, 27, -5, 1}) end)

  it("where a mask is false, however often it is needed", function()
    local x = gpu.array {0, 27, 0, 6}
    local steps = x:map(collatz)
    for _ = 1, 3 do assert.are.equal(119, steps:sum {where = x:gt(0)}) end
  end)

  it("in a column that a long pass leaves out of a broadcast", function()
    local x, rows, total = gpu.range(0, 7), 1 << 13, 0
    for v = 1, 7 do total = total + rows * collatz(v) end
    local function grid() return x:map(collatz) + gpu.zeros({rows, 8}, "i64") end
    assert.are.equal(total, grid():sum {axis = 2, where = x:gt(0)}:sum())
    assert.are.equal(total, grid():slice(2, {axis = 2}):sum())
  end)

  it("on what a fault has left", function()
    local spoilt = gpu.range(1, LENGTH) // gpu.range(1, LENGTH):ne(2):cast "i64"
    support.fails(function() spoilt:map(collatz):eval() end, "division by zero at position 2")
    support.fails(function() spoilt:scan "min":map(collatz):eval() end, "division by zero at position 2")
    support.fails(function() spoilt:map(collatz):scan():eval() end, "division by zero at position 2")
    support.fails(function() gpu.map(function(v) return collatz(6 // v) end, {1, 0}):eval() end, "divide by zero")
  end)

  it("for a recipe that nobody needs", function()
    local x = gpu.zeros(1 << 16, "i64"):eval()
    local unused = x:slice(1, 2):map(collatz)
    x:assign(1)
    x:free()
    assert.are.equal(2, #unused)
  end)
end)

describe("a function with a loop", function()
  local x
  before_each(function() x = gpu.array(COUNTING) end)
  after_each(function() x = nil end)

  it("fuses before and after a scan", function()
    local total = 0
    check.holds(x:map(collatz):scan():map(function(v) return gcd(v, 60) end), "i64", listed(LENGTH, function(i)
      total = total + STEPS[i]
      return gcd(total, 60)
    end))
  end)

  it("gives one result to a scan and another to what follows it", function()
    local function divided(v)
      local twos = 0
      while v % 2 == 0 do v, twos = v // 2, twos + 1 end
      return v, twos
    end
    local total, odd, twos = 0, gpu.range(1, LENGTH):map(divided)
    check.holds(odd:scan() * twos, "i64", listed(LENGTH, function(i)
      total = total + divided(i)
      return total * select(2, divided(i))
    end))
  end)

  it("works along an axis and by key", function()
    local rows = x:slice(1, 300):reshape {100, 3}
    local columns = {0, 0, 0}
    for i = 1, 300 do columns[(i - 1) % 3 + 1] = columns[(i - 1) % 3 + 1] + STEPS[i] end
    check.holds(rows:map(collatz):sum {axis = 1}, "i64", columns)
    check.holds((rows * 6):reduce(gcd, {axis = 1}), "i64", {6, 6, 18})
    local counts = {0, 0}
    for i = 1, 300 do counts[STEPS[i] % 2 + 1] = counts[STEPS[i] % 2 + 1] + i end
    check.holds((x:slice(1, 300):sum {by = x:slice(1, 300):map(collatz) % 2}), "i64", counts)
  end)

  it("is an operator", function()
    local multiples, divisor = x:map(function(v) return 720720 * (v % 5 + 1) // (v // 50 % 13 + 1) end), 0
    local list = multiples:totable()
    check.holds(multiples:scan(gcd), "i64", listed(LENGTH, function(i)
      divisor = gcd(divisor, list[i])
      return divisor
    end))
    local function difference(a, b) return collatz(a) - collatz(b) end
    check.holds(x:diff(difference, {edge = 0}), "i64",
                listed(LENGTH, function(i) return i > 1 and STEPS[i] - STEPS[i - 1] or 0 end))
  end)

  it("is tried for associativity, but not for ever", function()
    support.fails(function() x:scan(function(a, b) return collatz(a) + b end) end, "not associative")
    local function slow_max(a, b)
      while a % 100 ~= 0 do a = a + 100 end
      return math.max(a, b)
    end
    assert.are.equal(300, gpu.reduce({100, 300, 200}, slow_max))
  end)

  it("writes in place, chooses elements and gives indices", function()
    local even, counts = {}, listed(4, function() return 0 end)
    for i, steps in ipairs(STEPS) do
      even[#even + 1], counts[steps % 4 + 1] = steps % 2 == 0 and i or nil, counts[steps % 4 + 1] + 1
    end
    check.holds(x:select((x:map(collatz) % 2):eq(0)), "i64", even)
    check.holds(gpu.full(LENGTH, 1):scatter(x:map(collatz) % 4 + 1, 4, {op = "add"}), "i64", counts)
    x:slice(2, LENGTH):assign(x:slice(1, LENGTH - 1):map(collatz))
    check.holds(x, "i64", table.move(STEPS, 1, LENGTH - 1, 2, {1}))
  end)
end)

local on_cuda = support.on_cuda
on_cuda("a slow loop leaves the interpreter for its kernel", function()
  local before = gpu.tier "auto"
  -- No cache may have its kernel, whichever runs share that.
  local fresh = os.time() * 16 + #before
  local squares = load("local mixed = " .. fresh .. " for i = 1, ... do mixed = mixed ~ i * i end return mixed")
  finally(function() gpu.tier(before) end)
  local rounds, interpreted = 20000000, gpu.stats().interpreted
  local y = gpu.map(squares, {3, rounds})
  assert.are.equal(2, support.measure(function() y:eval() end).passes)
  assert.are.equal(interpreted + 1, gpu.stats().interpreted)
  check.holds(y, "i64", {squares(3), squares(rounds)})
end)

describe("an endless loop", function()
  local ENDLESS = "function(v) while v ~= 1 do for _ = v, 3 do v = v * 2 end end return v end"

  it("ends with its task, and leaves its target as it was", function()
    local x = gpu.zeros(3000, "i64"):eval()
    x[1] = 1
    for _, work in ipairs {
      "x:map(endless, {out = x})", "x:slice(2, 9):assign(x:slice(1, 8):map(endless))",
      "x:scan(function(a, b) return endless(b) + a end, {serial = true}):eval()", "x:scatter(x:map(endless), x)",
    } do
      local started = gpu.channel(1)
      local task = gpu.spawn(function(source, target, ready)
        load(source)(target, ready)
      end, "local x, ready = ... local endless = " .. ENDLESS .. " ready:send(true) " .. work, x, started)
      started:receive()
      -- Long enough for "auto" to give the interpreter up.
      assert.are.equal("timeout", select(2, started:receive(0.4)))
      task:cancel()
      support.fails(function() task:join() end, "cancelled")
      assert.are.equal("cancelled", task:status())
      assert.are.equal(1, x:sum())
    end
    check.holds(gpu.map(collatz, {27}), "i64", {111})
  end)

  it("ends at Ctrl-C, in the REPL and in a script", function()
    local run = "gpu.spawn(function() gpu.channel():receive(0.3) print(6 * 7) end) print(y:sum())"
    local setup = "y = gpu.zeros(3000, 'i64'):map(" .. ENDLESS .. ")"
    terminal.repl {terminal.enter(setup), "type:" .. run .. "\r", "expect:42", terminal.CTRL_C,
                   "expect:interrupted!", terminal.PROMPT, terminal.enter("gpu.range(1, 100):sum()", "5050")}
    local _, status = terminal.run {"expect:42", terminal.CTRL_C, "expect:interrupted!",
                                    arguments = {"-e", setup .. run}}
    assert.are.equal(1, status)
  end)

  it("lets the process exit", function()
    local spawn = "gpu.spawn(function() gpu.zeros(9, 'i64'):map(" .. ENDLESS .. "):eval() end) "
    for _, ending in ipairs {"os.exit(1)", "error 'enough'"} do
      assert.are.equal(1, support.run {"-e", spawn .. "gpu.channel():receive(0.3) " .. ending}.status)
    end
  end)
end)
