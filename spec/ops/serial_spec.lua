-- `serial`, against loops in Lua, and the check of associativity.
local check = require "spec.support.check"
local support = require "spec.support"
local gpu, fails, on_device = support.gpu, support.fails, support.unless_emulated

local N = support.scale {cpu = 30011, emulator = 9001, gpu = 300007}

local function smooth(a, b) return 0.75 * a + 0.25 * b end
local function squares(a, b) return a + b * b end
local function add(a, b) return a + b end
local function single(v) return (string.unpack("f", string.pack("f", v))) end

local function rough(n, dtype)
  local sizes = 2 ^ gpu.random(n, {seed = 2, min = 0, max = 20})
  return ((gpu.random(n, {seed = 1}) - 0.5) * sizes):cast(dtype or "f64"):eval()
end

-- Each element's running result, and each segment's last. Elements with equal keys are a segment.
local function loop(x, fn, init, keys, where)
  local states, results = {}, {}
  keys, where = keys and keys:totable(), where and where:totable()
  for i, v in ipairs(x:totable()) do
    local key = keys and keys[i] or 1
    local state = states[key] or init
    if not where or where[i] then state = state and fn(state, v, i) or v end
    states[key], results[i] = state, state
  end
  return results, states
end

describe("a serial scan", function()
  it("gives a loop's bits for a function that is not associative", function()
    local x = rough(N)
    for _, n in ipairs {0, 1, 2, 513, N} do
      check.holds(x:slice(1, n):scan(smooth, {serial = true}), "f64", (loop(x:slice(1, n), smooth)))
    end
  end)

  it("does so in segments of any length, in place", function()
    for _, every in ipairs {1, 5, 100, 5000} do
      local x, keys = rough(N, "f32"), (gpu.range(0, N - 1) // every + 1):eval()
      local expected = loop(x, function(a, b) return single(a + b) end, 0.5, keys)
      check.holds(x:scan {serial = true, runs = keys, init = 0.5, out = x}, "f32", expected)
    end
  end)

  on_device("takes by, reverse, exclusive, skipnan and zips", function()
    local x, keys = rough(N), gpu.random(N, {seed = 3, min = 1, max = 5})
    check.holds(x:scan(smooth, {serial = true, by = keys}), "f64", (loop(x, smooth, nil, keys)))
    check.holds(x:scan(smooth, {serial = true, reverse = true}):reverse(), "f64", (loop(x:reverse(), smooth)))
    local expected = loop(x, smooth, 3.0)
    check.holds(x:scan(smooth, {serial = true, exclusive = true, init = 3}):slice(2), "f64",
                table.move(expected, 1, N - 1, 1, {}))
    check.holds(gpu.where(keys:eq(2), 0 / 0, x):scan(smooth, {serial = true, skipnan = true, init = 3}), "f64",
                (loop(x, smooth, 3.0, nil, keys:ne(2))))
    local level, count = gpu.zip(x, 1):scan(function(a, n, b) return smooth(a, b), n + 1 end, {serial = true})
    check.holds(level, "f64", (loop(x, smooth)))
    assert.is_true(count:equals(gpu.range(1, N)))
    local factors = 1 + gpu.random(N, {seed = 4}) / N
    check.holds(factors:scan("mul", {serial = true}), "f64", (loop(factors, function(a, b) return a * b end)))
  end)

  it("shows a function only the states that a loop would", function()
    local function next_of(a, b) return b + 0 * (1 // (a == b - 1 and a % 700 > 0 and 1 or 0)) end
    local function count(a, b) return a + b + 0 * (1 // (a > 9 and 1 or 0)) end
    assert.is_true(gpu.range(1, N):scan(next_of, {serial = true, every = 700}):equals(gpu.range(1, N)))
    check.same(gpu.full(N, 1):reduce(count, {serial = true, init = 10}), N + 10)
    fails(function() gpu.full(N, 1):reduce(count, {serial = true, init = 9}) end, "zero")
  end)

  it("refuses a window", function()
    fails(function() gpu.scan({1, 2}, {serial = true, window = 2}) end, "'serial' cannot be used with 'window'")
  end)
end)

describe("a serial reduction", function()
  on_device("gives a loop's bits, with init in front", function()
    local x = rough(N)
    check.same(x:sum {serial = true}, loop(x, add)[N])
    check.same(x:sum {serial = true, init = 1e9}, loop(x, add, 1e9)[N])
    check.same(x:mean {serial = true}, loop(x, add)[N] / N)
    check.same(x:reduce(squares, {serial = true, init = 0}), loop(x, squares, 0.0)[N])
    check.same(x:slice(1, 0):reduce(squares, {serial = true, init = 4}), 4.0)
    check.same(x:argmax {serial = true}, x:argmax())
  end)

  on_device("takes segments, where and empty", function()
    local x, keys = rough(N), gpu.random(N, {seed = 3, min = 1, max = 5})
    local where = x:gt(-100) & keys:ne(2)
    for op, fn in pairs {[smooth] = smooth, add = add} do
      local _, totals = loop(x, fn, 3.0, keys, where)
      check.holds(x:reduce(op, {serial = true, by = keys, where = where, init = 3}), "f64", totals)
      totals[2] = -1
      check.holds(x:reduce(op, {serial = true, by = keys, where = where, init = 3, empty = -1}), "f64", totals)
      check.same(x:reduce(op, {serial = true, where = where & ~where, init = 3, empty = -1}), -1.0)
      check.same(x:reduce(op, {serial = true, where = where}), loop(x, fn, nil, nil, where)[N])
    end
    check.holds(gpu.reduce({2, 3}, squares, {serial = true, offsets = {0, 0, 2}, init = 1}), "i64", {1, 14})
  end)
end)

describe("serial", function()
  on_device("gives a loop's bits in a recurrence", function()
    local a, b, keys = gpu.random(N, {seed = 5}) + 0.5, rough(N), gpu.range(0, N - 1) // 777
    local factors = a:totable()
    local function step(y, v, i) return factors[i] * y + v end
    check.holds(gpu.recurrence(a, b, {serial = true}), "f64", (loop(b, step)))
    check.holds(gpu.recurrence(a, b, {serial = true, init = 2, runs = keys}), "f64", (loop(b, step, 2.0, keys)))
    assert.is_true(gpu.recurrence(2, gpu.full(N, -1.0), {serial = true, init = 1}):eq(1):all())
  end)

  on_device("gives the same bits in chunks", function()
    local x = rough(N)
    local smoothed, sums = loop(x, smooth, 3.0), loop(x, add, 3.0)
    local carries = {{}, {}, {}, {}, {}}
    for _, range in ipairs {{1, 0}, {1, 1}, {2, 5000}, {5001, 5000}, {5001, N}} do
      local first, last = range[1], range[2]
      local chunk = x:slice(first, last)
      local function options(k, exclusive)
        return {serial = true, init = 3, carry = carries[k], exclusive = exclusive}
      end
      local expected = table.move(smoothed, first, last, 1, {})
      smoothed[0] = 3.0
      check.holds(chunk:scan(smooth, options(1)), "f64", expected)
      check.holds(chunk:scan(smooth, options(2, true)), "f64", table.move(smoothed, first - 1, last - 1, 1, {}))
      check.holds(gpu.recurrence(0.75, 0.25 * chunk, options(3)), "f64", expected)
      check.same(chunk:reduce(smooth, options(4)), smoothed[last])
      check.same(chunk:sum(options(5)), sums[last] or 3.0)
    end
    fails(function() x:sum {carry = carries[5]} end, "the carry belongs to")
  end)
end)

describe("the check of associativity", function()
  local x = gpu.array {1.0, 2, 3, 4}
  local function refuses(work) fails(work, "not associative", "serial", "recurrence", "associative = true") end

  it("refuses a function that plainly is not, before any pass", function()
    local cost = support.measure(function()
      for _, fn in ipairs {smooth, squares, function(a, b) return a - b end, function(a, b) return (a + b) // 2 end} do
        for _, input in ipairs {x, x:cast "i32", x:slice(1, 0)} do
          refuses(function() input:scan(fn) end)
          refuses(function() input:scan(fn, {window = 2}) end)
          refuses(function() input:reduce(fn) end)
          refuses(function() input:scatter(gpu.full(#input, 1), 1, {op = fn, dtype = "f64"}) end)
        end
      end
      refuses(function() gpu.zip(x, x):scan(function(a, b, c, d) return a + c, b - d end) end)
    end)
    assert.are.equal(0, cost.passes)
  end)

  on_device("tries a function again when what it captures has changed", function()
    local weight = 1.0
    local function weighted(a, b) return weight * a + b end
    check.same(x:reduce(weighted), 10.0)
    weight = 0.5
    refuses(function() x:reduce(weighted) end)
  end)

  on_device("accepts rounding, faults and tables", function()
    local table_of = gpu.array {1, 2, 2, 1}
    for _, dtype in ipairs {"f32", "f64"} do
      local y = x:cast(dtype)
      assert.near(math.sqrt(30), y:reduce(function(a, b) return math.sqrt(a * a + b * b) end), 1e-5)
      assert.near(4.44019, y:reduce(function(a, b) return math.log(math.exp(a) + math.exp(b)) end), 1e-5)
      assert.near(12 / 25, y:reduce(function(a, b) return a * b / (a + b) end), 1e-5)
      local function merge(n, mean, m2, k, other, o2)
        local step = other - mean
        return n + k, mean + step * k / (n + k), m2 + o2 + step * step * n * k / (n + k)
      end
      assert.near(5, select(3, gpu.zip(1, y, y * 0):reduce(merge)), 1e-5)
    end
    check.same(gpu.reduce({1, 1, 1}, function(a, b) return a + b + 5 // (a < 4 and 1 or 0) - 5 end), 3)
    check.same(gpu.reduce({2, 2, 2}, function(a, b) return table_of[2 * a + b - 2] end), 2)
  end)

  it("refuses a function with a floor that negative numbers reach, unless it is associative on them", function()
    for _, fn in ipairs {
      function(a, b) return math.max(0, a + b) end,
      function(a, b) return math.max(a + b, -100) end,
      function(a, b) return math.min(255, math.max(0, a + b)) end,
      function(a, b) return a + b > 0 and a + b or 0 end,
      function(a, b) return a + b < 0 and 0 or a + b end,
    } do
      for _, dtype in ipairs {"i16", "i32", "i64", "f32", "f64"} do refuses(function() x:cast(dtype):scan(fn) end) end
    end
    refuses(function() gpu.zip(x, x):scan(function(a, b, c, d) return a + c, math.max(0, b + d) end) end)
  end)

  on_device("accepts a function that is associative on the numbers that it provides for", function()
    local function gcd(a, b)
      while b > 0 do a, b = b, a % b end
      return a
    end
    for _, fn in ipairs {
      gcd,
      function(a, b) return math.abs(a // gcd(a, b) * b) end,
      function(a, b) return math.min(a + b, 20) end,
      function(a, b) return a + b < 0 and math.maxinteger or a + b end,
      function(a, b) return math.max(0, a, b) end,
      function(a, b) return math.min(a * b, 1000) end,
      function(a, b) return a + b >= 20 and a + b - 20 or a + b end,
      function(a, b) return math.abs(a) >= math.abs(b) and a or b end,
      function(a, b) return b ~= 0 and b or a end,
      function(a, b) return a < 0 and b or b < 0 and a or a + b end,
      function(a, b) return a == -1 and b or b == -1 and a or a + b end,
      function(a, b) return a + b > 0 and a * b / (a + b) or 0 end,
      function(a, b) return math.max(a, b) + math.log(1 + math.exp(-math.abs(a - b))) end,
    } do
      for _, dtype in ipairs {"i32", "f32"} do
        assert.near(fn(fn(6, 4), 18), gpu.array({6, 4, 18}, dtype):reduce(fn), 1e-5)
      end
    end
    check.same(gpu.array({200, 100}, "u8"):reduce(function(a, b) return math.min(255, math.max(0, a + b)) end), 255)
    local function weigh(w, a, v, b) return w + v, w + v > 0 and (w * a + v * b) / (w + v) or 0.0 end
    check.same(select(2, gpu.zip({0.0, 1, 3}, {9.0, 2, 6}):reduce(weigh)), 5.0)
    local function restart(f, a, g, b) return f + g, g > 0 and b or a + b end
    check.same(select(2, gpu.zip({0, 1, 0}, {9, 2, 6}):reduce(restart)), 8)
  end)

  on_device("leaves a function alone that the script vouches for", function()
    local function differs(a, b) return math.abs(a - b) end -- associative on 0 and 1
    local bits = gpu.array {1, 1, 0, 1}
    refuses(function() bits:scan(differs) end)
    check.holds(bits:scan(differs, {associative = true}), "i64", {1, 0, 0, 1})
    check.holds(bits:scan(differs, {associative = true, window = 2}), "i64", {1, 0, 1, 1})
    check.same(bits:reduce(differs, {associative = true}), 1)
    check.holds(bits:scatter({1, 1, 2, 2}, 2, {op = differs, associative = true}), "i64", {0, 1})
    refuses(function() bits:scan(differs) end)
  end)
end)
