-- The option `axis`, in scans, reductions and calls that take an index map.
local check = require "spec.support.check"
local numpy = require "spec.support.numpy"
local support = require "spec.support"
local gpu, fails = support.gpu, support.fails

local function shape_of(x) return "{" .. table.concat(x.shape or {#x}, ", ") .. "}" end

local function holds(x, shape, list)
  assert.are.equal(shape, shape_of(x))
  assert.are.same(list, x:totable())
end

-- Ways for the same elements to lie in memory, or to be computed.
local layouts = {
  function(flat, shape) return flat:reshape(shape) end,
  function(flat, shape) return flat:reverse():copy():eval():reverse():reshape(shape) end,
  function(flat, shape) return flat:expand(2):eval():slice(2, -1, 2):reshape(shape) end,
  function(flat, shape) return flat:reshape(shape):transpose():copy():eval():transpose() end,
  function(flat, shape)
    local x, along = flat:reshape(shape), {axis = #shape > 0 and math.random(#shape) or nil}
    return along.axis and gpu.concat(x, x, along):eval():slice(1, shape[along.axis], 1, along) or x
  end,
  function(flat, shape) return flat:copy():reshape(shape) end,
  function(flat, shape) return flat:scan "last":reshape(shape) end,
}

local function expect(got, wanted, words)
  local actual, expected = got:totable(), wanted.values
  words = ("%s gave %s%s"):format(words, got.dtype, shape_of(got))
  assert(got.dtype == wanted.dtype and shape_of(got) == "{" .. table.concat(wanted.shape, ", ") .. "}", words)
  for i, v in ipairs(expected) do
    local is_near = wanted.rounds and math.abs(actual[i] - v) <= 1e-12 * (1 + math.abs(v))
    if actual[i] ~= v and not is_near and (v == v or actual[i] == actual[i]) then
      error(("%s with %s at %d, not %s"):format(words, actual[i], i, v))
    end
  end
end

-- A line from axes.py gives a call's name, its arguments, and its results or its error.
local function try(line, words)
  local function make(dtype, shape, values)
    return layouts[math.random(#layouts)](gpu.array(values, dtype), shape)
  end
  local function describe(dtype, shape, values) return {dtype = dtype, shape = shape, values = values} end
  local name, arguments = load(line, "=case", "t", {A = make, gpu = gpu})()
  local _, given, expected = load(line, "=case", "t", {A = describe, gpu = {zip = function() end}})()
  local function call()
    local first, second = (name == "recurrence" and gpu or type(arguments[1]) == "table" and arguments[1] or gpu)[name](
                            table.unpack(arguments))
    return first:eval(), second
  end
  words = words .. " " .. line:gsub("{[^{}]*}%)", "...)"):gsub(", {A[^A]*$", "")
  if type(expected) == "string" then
    local ok, message = pcall(call)
    assert(not ok and message:find(expected, 1, true), words .. " gave " .. tostring(message))
    if name == "scatter" and type(given[3]) == "table" then expect(arguments[3], given[3], words) end
    return
  end
  local options, wanted = arguments[#arguments], expected[1]
  local takes_out = #expected == 1 and not (" recurrence shift scatter select "):find(" " .. name .. " ")
  if takes_out and math.random(3) == 1 then
    local x = arguments[1]
    local fits = x.dtype == wanted.dtype and shape_of(x) == "{" .. table.concat(wanted.shape, ", ") .. "}"
    options.out = fits and x or make(wanted.dtype, wanted.shape, gpu.zeros(#wanted.values, wanted.dtype):totable())
    words = words .. (fits and " in place" or " with out")
  end
  wanted.rounds = line:find "'mean'" or line:find "'var'" or name == "cov"
  local ok, first, second = pcall(call)
  assert(ok, ("%s: %s"):format(words, first))
  expect(first, wanted, words)
  if expected[2] then expect(second, expected[2], words) end
end

describe("along an axis, random calls agree with NumPy:", function()
  local it = numpy.tests(it, pending)
  local count = tonumber(os.getenv "SPEC_SEEDS" or "") or support.scale {cpu = 150, emulator = 40, quick = 10}
  local tier
  before_each(function() tier = gpu.tier() end)
  after_each(function() gpu.tier(tier) end)

  for _, subject in ipairs {"scan", "zipped", "recurrence", "shift", "diff", "reduction", "gather", "scatter",
                            "select"} do
    it(subject, function()
      local code = support.read "spec/support/axes.py" .. ("print_cases(%s, %d, 300)"):format(subject, count)
      local seed = 0
      for line in numpy.run(support.folder(), code):gmatch "[^\n]+" do
        -- Each call has kernels of its own.
        gpu.tier(seed < support.scale {cpu = 1, gpu = 8} and "compiled" or "interpreted")
        try(line, "seed " .. seed)
        seed = seed + 1
      end
      assert.are.equal(count, seed)
    end)
  end
end)

describe("an axis", function()
  local function grid() return gpu.array {3, 1, 4, 1, 5, 9}:reshape {2, 3} end

  it("must be one of the shape's", function()
    for _, name in ipairs {"scan", "diff", "sum", "median"} do
      fails(function() gpu[name](grid(), {axis = 3}) end, "there is no axis 3 in the shape {2, 3}")
    end
    fails(function() grid():shift(1, {axis = 0}) end, "no axis 0 in the shape {2, 3}")
    fails(function() grid():gather({1}, {axis = -3}) end, "no axis -3 in the shape {2, 3}")
    fails(function() grid():scatter({1}, 2, {axis = 3}) end, "no axis 3 in the shape {2, 3}")
    fails(function() gpu.select({1, 2}, {true, true}, {axis = 2}) end, "no axis 2 in the shape {2}")
    fails(function() gpu.full({}, 1):sum {axis = 1} end, "no axis 1 in the shape {}")
    fails(function() grid():sum {axis = 1.5} end, "axis")
    fails(function() grid():sum {axis = 1, every = 2} end, "at most one of 'every' and 'axis'")
    fails(function() grid():scan {axis = 2, carry = {}} end, "'carry' cannot be used with 'axis'")
    fails(function() grid():diff {axis = 2, carry = {}} end, "'carry' cannot be used with 'axis'")
    fails(function() grid():diff {axis = 1, valid = 3} end, "valid must be at most 2")
  end)

  it("broadcasts the columns of a zip", function()
    local zip = gpu.zip({1, 2, 3}, grid(), gpu.array {{10}, {20}})
    local a, b, c = zip:reduce {axis = 1}
    holds(a, "{3}", {2, 4, 6})
    holds(b, "{3}", {4, 6, 13})
    holds(c, "{3}", {30, 30, 30})
    holds(select(3, zip:scan {axis = 2}), "{2, 3}", {10, 20, 30, 20, 40, 60})
    fails(function() gpu.zip(grid(), {1, 2, 3}):scan() end, "lengths differ: 6 and 3")
  end)

  it("shows both shapes where one does not fit", function()
    local turned = grid():reshape {3, 2}
    fails(function() grid():sum {axis = 1, where = turned:gt(0)} end, "{2, 3} and {3, 2}")
    fails(function() grid():scan {axis = 1, init = {1, 2}} end, "{2, 3} and {2}")
    fails(function() grid():scan {axis = 1, out = turned} end, "{2, 3} and {3, 2}")
    fails(function() gpu.zeros {2, 3, 2}:sum {axis = 3, out = turned:cast "f64"} end, "{2, 3} and {3, 2}")
    fails(function() grid():gather(turned, {axis = 2}) end, "the map", "{3, 2} and {2, 3}")
    fails(function() grid():gather({1, 2}, {axis = 1, out = turned}) end, "{2, 3} and {3, 2}")
    fails(function() turned:scatter({1, 2}, grid(), {axis = 1}) end, "{2, 3} and {3, 2}")
    fails(function() grid():gather(grid(), {axis = 2, where = turned:gt(0)}) end, "{2, 3} and {3, 2}")
    fails(function() grid():select({true, false}, {axis = 2}) end, "the mask", "{2} and {2, 3}")
    fails(function() gpu.select({grid(), turned}, {true, false}, {axis = 1}) end, "{2, 3} and {3, 2}")
  end)

  it("has segments that start at positions of the whole array", function()
    local firsts, lengths = gpu.segments({axis = 2}, {2, 3, 2})
    holds(firsts, "{2, 2}", {1, 2, 7, 8})
    holds(lengths, "{2, 2}", {3, 3, 3, 3})
    holds(select(2, gpu.segments({axis = 1}, {0, 2})), "{2}", {0, 0})
    fails(function() gpu.segments {axis = 1} end, "axis needs the shape")
  end)

  it("takes text and dates", function()
    local words = gpu.array {"pear", "fig", "lime", "apple", "plum", "date"}:reshape {2, 3}
    holds(words:min {axis = 1}, "{3}", {"apple", "fig", "date"})
    holds(words:argmax {axis = 2}, "{2}", {1, 2})
    holds(words:scan("max", {axis = 1}), "{2, 3}", {"pear", "fig", "lime", "pear", "plum", "lime"})
    holds(words:shift(1, {axis = 1}), "{2, 3}", {"", "", "", "pear", "fig", "lime"})
    holds(words:gather({3, 4}, {axis = 2, bounds = "skip", fill = "?"}), "{2, 2}", {"lime", "?", "date", "?"})
    holds(words:scatter({1, 1}, 1, {axis = 1, op = "min"}), "{1, 3}", {"apple", "fig", "date"})
    holds(words:slice(1, 0):reshape {0, 2}:max {axis = 1, empty = "none"}, "{2}", {"none", "none"})
    local days = (grid() * 86400):cast "date"
    holds(days:diff {axis = 1, edge = 0}, "{2, 3}", {0, 0, 0, -2 * 86400, 4 * 86400, 5 * 86400})
    assert.are.equal("date", days:max {axis = 2, spread = true}.kind)
    assert.are.equal(3, days:shift(1, {axis = 1}):count {skipnan = true})
    holds(days:scatter({2, 2}, days:copy(), {axis = 1, op = "max"}) - days, "{2, 3}", {0, 0, 0, 2 * 86400, 0, 0})
  end)

  it("is reduced and spread without memory for the elements", function()
    local n = 1 << 16
    local x = gpu.random({n // 256, 256}, {seed = 1}):eval()
    for axis = 1, 2 do
      local spread
      local cost = support.measure(function() spread = x:max {axis = axis, spread = true} end)
      support.allocates(cost, 8 * n)
      assert.is_true(spread:ge(x):all())
    end
  end)

  it("has positions that cannot fault, and so take no pass that checks", function()
    local x, out = grid():eval(), gpu.array {0, 0}
    local function passes(name) return support.measure(function() x[name](x, {axis = 2, out = out}) end).passes end
    assert.are.equal(passes "sum", passes "argmax")
  end)

  it("has neighbours that take one pass, with no scan", function()
    for axis = 1, 2 do
      local steps = grid():diff {axis = axis, lag = 2}
      assert.is_nil(steps:explain():find "scan")
      assert.are.equal(1, support.measure(function() steps:eval() end).passes)
    end
  end)

  it("moves rows without memory for an index of each element", function()
    local rows, width = 300, 256
    local x, target = gpu.random({rows, width}, {seed = 1}):eval(), gpu.zeros {rows, width}:eval()
    local map = gpu.random(rows, {seed = 2, min = 1, max = rows}):eval()
    support.allocates(support.measure(function() x:gather(map, {axis = 1, out = target}) end), rows * width)
    support.allocates(support.measure(function() x:scatter(map, target, {axis = 1}) end), rows * width)
    check.same(target[map[rows] * width], x[rows * width])
  end)

  it("lets a few rows go to a long target, in order", function()
    local target = gpu.zeros({(1 << 20) + 9, 2}, "u8"):eval()
    gpu.range(1, 8, 1, "u8"):reshape {4, 2}:scatter({1 << 20, 3, 1 << 20, 1}, target, {axis = 1})
    holds(target:gather({1, 3, 1 << 20}, {axis = 1}), "{3, 2}", {7, 8, 3, 4, 5, 6})
  end)

  it("counts places in lines beyond 2^32", function()
    local width = (1 << 33) + 1
    local x = gpu.range(1, 3 * width):reshape {3, width}
    local steps, columns = x:diff {axis = 2, edge = 0}, x:gather({width, 1}, {axis = 2})
    holds(steps:slice(2 * width, 2 * width + 2), "{3}", {1, 0, 1})
    holds(columns, "{3, 2}", {width, 1, 2 * width, width + 1, 3 * width, 2 * width + 1})
  end)
end)
