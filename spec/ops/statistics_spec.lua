-- count, distinct, var, std, cov, corr, median and quantile, and the scans of "mean", "var" and "std".
local check = require "spec.support.check"
local cuttings = require "spec.support.cuttings"
local data = require "spec.support.data"
local dates = require "spec.support.dates"
local groups = require "spec.support.groups"
local numpy = require "spec.support.numpy"
local oracle = require "spec.support.oracle"
local reductions = require "spec.support.reductions"
local support = require "spec.support"
local types = require "spec.support.types"
local gpu, fails, holds, same, near = support.gpu, support.fails, check.holds, check.same, reductions.expect_near
-- The statistics have no kernels of their own, and each choice of options costs a GPU several compiles.
local unless_compiled = support.unless_compiled
local with_numpy = numpy.tests(unless_compiled, pending)

local NAN, INF, GAP = 0 / 0, math.huge, dates.GAP
local KINDS = {"no segments", "a groups object", table.unpack(groups.kinds)}

-- A third of the floats are NaN if they are to be skipped, and otherwise a few.
local function input(dtype, n, skipnan)
  local x = types[dtype].float and data.random(dtype, n) or data.between(dtype, n, 0, dtype == "bool" and 1 or 40)
  for i = 1, types[dtype].float and n or 0 do
    if math.random(skipnan and 3 or 2 * n) == 1 then x[i] = NAN end
  end
  return x
end

-- The options for the oracle, and those for the library.
local function with_segments(options, kind, n, mean)
  if kind ~= KINDS[1] then options = groups.random(kind == KINDS[2] and "by" or kind, n, mean, options) end
  local given = check.uploaded(options)
  if kind == KINDS[2] then given.by = gpu.groups(given.by) end
  return options, given
end

local function random_keys(n, count) return gpu.random(n, {min = 1, max = count, dtype = "i32", seed = 2}) end

local function chooser(choice) return function(bit) return choice >> bit & 1 == 1 or nil end end

-- `on_gpu` is the kind of segments that a GPU tries.
local CASES = {
  {name = "var", dtype = "f64", moments = true, on_gpu = "no segments"},
  {name = "corr", dtype = "f64", moments = true, y = "f32", on_gpu = "by"},
  {name = "std", dtype = "i32", moments = true, on_gpu = "runs"},
  {name = "cov", dtype = "f32", moments = true, y = "u8"},
  {name = "count", dtype = "f64"},
  {name = "count", dtype = "i16"},
  {name = "distinct", dtype = "f32", ordered = true},
  {name = "distinct", dtype = "bool", ordered = true},
  {name = "median", dtype = "f64", ordered = true, on_gpu = "every"},
  {name = "median", dtype = "u8", ordered = true},
  {name = "quantile", dtype = "i64", ordered = true, q = 0.3},
  {name = "quantile", dtype = "f32", ordered = true, q = 1},
}

local function options_for(case, choice, n)
  local chosen = chooser(choice)
  return {spread = chosen(0), skipnan = chosen(1), where = chosen(2) and data.flags(n, 2), empty = chosen(3) and -7,
          ddof = case.moments and chosen(4) and 2 * (choice % 3) or nil}, chosen(5)
end

-- As an array, even where the call gives a Lua value.
local function call(case, x, second, given)
  local result
  if second then result = x[case.name](x, second, given) else result = x[case.name](x, given) end
  return type(result) == "number" and gpu.array {result} or result
end

describe("with any of spread, skipnan, where, empty, ddof and out,", function()
  local sizes = support.scale {cpu = {{0, 1}, {1, 1}, {37, 3}}, gpu = {}, emulator = {}}
  for number, case in ipairs(CASES) do
    local kinds = support.quick and {KINDS[number % #KINDS + 1]} or KINDS
    for _, kind in ipairs(support.cpu and kinds or {case.on_gpu}) do
      it(("%s of %s with %s agrees with a loop"):format(case.name, case.dtype, kind), function()
        local step = not support.cpu and 64 or support.quick and 23 or 3
        for choice = support.cpu and number % step or 6, 63, step do
          local long = (step > 3 or choice < 6) and {4099, choice % 2 == 0 and 1500 or 5} or sizes[3]
          for _, size in ipairs {long, table.unpack(sizes)} do
            local n = size[1]
            local base, has_out = options_for(case, choice, n)
            local x, second = input(case.dtype, n, base.skipnan), case.y and input(case.y, n, base.skipnan) or case.q
            local options, given = with_segments(base, kind, n, size[2])
            local expected = reductions.statistic(case.name, x, second, options)
            given.out = has_out and gpu.zeros(#expected, expected.dtype)
            local got = call(case, check.upload(x, data.layouts[choice % 3 + 1]), check.uploaded(second), given)
            near(got, expected, ("%d, %s"):format(n, check.describe(options)))
            assert.is_true(not has_out or got == given.out)
          end
        end
      end)
    end
  end
end)

describe("a carry", function()
  for number, case in ipairs(CASES) do
    local verb = case.ordered and "is refused by" or "serves"
    unless_compiled(("%s %s of %s"):format(verb, case.name, case.dtype), function()
      if case.ordered then return fails(function() call(case, gpu.array {1}, case.q, {carry = {}}) end, "no carry") end
      local n, step = 90, support.scale {cpu = 6, quick = 32}
      for choice = 2 * number % step, 31, step do
        local options, carry = options_for(case, choice, n), {}
        local x, y, mask = input(case.dtype, n, options.skipnan), case.y and input(case.y, n), options.where
        options.serial = choice % 4 == 0
        for _, range in ipairs(cuttings.ranges(n, 8)) do
          local function chunk(model) return model and check.upload(oracle.slice(model, range[1], range[2])) end
          local given = check.uploaded(options)
          given.carry, given.where = carry, chunk(mask)
          near(call(case, chunk(x), chunk(y), given),
               reductions.statistic(case.name, oracle.slice(x, 1, range[2]), y, options), check.describe(options))
        end
      end
    end)
  end
end)

local function scan_options(name, choice)
  local chosen = chooser(choice)
  return {window = chosen(0) and choice % 7 + 1, skipnan = chosen(1), exclusive = chosen(2), reverse = chosen(3),
          ddof = name ~= "mean" and chosen(4) and 0 or nil, serial = not chosen(0) and choice % 5 == 0 or nil}
end

describe("a scan of", function()
  for number, name in ipairs(support.cpu and {"mean", "var", "std"} or {"var"}) do
    local dtype = name == "std" and "i32" or "f64"
    for _, kind in ipairs(support.scale {cpu = KINDS, gpu = {KINDS[1], "runs"}, emulator = {KINDS[1]}}) do
      it(("%s with %s agrees with a loop"):format(name, kind), function()
        local step = support.scale {cpu = 1, gpu = 17, emulator = 32}
        for choice = (number + 2) % step, 31, step do
          for _, n in ipairs {choice % 2, choice % 8 == 3 and 2500 or 40} do
            local options, given = with_segments(scan_options(name, choice), kind, n, 9)
            local x = input(dtype, n, options.skipnan)
            given.out = choice % 3 == 0 and gpu.zeros(n) or nil
            near(check.upload(x):scan(name, given), reductions.running(name, x, options), check.describe(options))
          end
        end
      end)
    end

    unless_compiled(name .. " in chunks gives what the whole array does", function()
      for choice = 0, 23 do
        local kind = ({KINDS[1], "runs", "heads", "every"})[choice // 6 + 1]
        local options, given = with_segments(scan_options(name, choice & 7 | choice % 2 << 4), kind, 60, 9)
        local x, carry = input(dtype, 60, options.skipnan), {}
        local expected = reductions.running(name, x, options)
        for _, range in ipairs(cuttings.ranges(60, 8)) do
          local own = cuttings.part(given, range)
          own.carry, own.out = carry, choice % 3 == 0 and gpu.zeros(range[2] - range[1] + 1) or nil
          near(cuttings.part(check.upload(x), range):scan(name, own), oracle.slice(expected, range[1], range[2]),
               check.describe(options))
        end
      end
    end)
  end
end)

describe("against NumPy,", function()
  -- `calls` maps an expression in Python, on x, y and the lists of their parts, to the array that it should give.
  local function agree(x, y, keys, rtol, calls)
    local folder, lines = support.folder(), {}
    for name, array in pairs {x = x, y = y, keys = keys} do gpu.save(("%s/%s.npy"):format(folder, name), array) end
    for expression, got in pairs(calls) do
      lines[#lines + 1] = ("np.testing.assert_allclose(np.load('%d.npy'), %s, %g, err_msg=%q)")
        :format(#lines, expression, rtol, expression)
      gpu.save(("%s/%d.npy"):format(folder, #lines - 1), got)
    end
    numpy.run(folder, [[
x, y, keys = (np.load(name + '.npy') for name in ('x', 'y', 'keys'))
def by(f): return [f(x[keys == k], y[keys == k]) for k in np.unique(keys)]
def every(f): return [f(x[i:i + 1000], y[i:i + 1000]) for i in range(0, len(x), 1000)]
def whole(f): return [f(x, y)]
def windows(n): return np.lib.stride_tricks.sliding_window_view(x, n)
]] .. table.concat(lines, "\n"))
  end

  local function each_way(calls, keys, formula, work)
    for way, options in pairs {by = {by = keys}, every = {every = 1000}, whole = {out = gpu.zeros(1)}} do
      calls[("%s(lambda x, y: %s)"):format(way, formula)] = work(options)
    end
  end

  local function moments(x, y, keys, calls)
    each_way(calls, keys, "x.var(ddof=1)", function(options) return x:var(options) end)
    each_way(calls, keys, "y.std(ddof=1)", function(options) return y:std(options) end)
    each_way(calls, keys, "np.cov(x, y)[0, 1]", function(options) return x:cov(y, options) end)
    each_way(calls, keys, "np.corrcoef(x, y)[0, 1]", function(options) return x:corr(y, options) end)
    return calls
  end

  with_numpy("moments keep nine digits where the mean is 10^9 times the spread, and past an outlier", function()
    local n = 30000
    local noise, keys = gpu.random(n, {normal = true, seed = 1}), random_keys(n, 7)
    local x, y = (noise + 1e9):eval(), (gpu.random(n, {seed = 3}) - noise - 1e9):eval()
    y[1] = y[1] + 1e6
    agree(x, y, keys, 1e-9, moments(x, y, keys, {
      -- NumPy itself needs the help where three neighbours happen to be close.
      ["(windows(3) - 1e9).var(1, ddof=1)"] = x:scan("var", {window = 3}):slice(3),
      ["windows(100).std(1)"] = x:scan("std", {window = 100, ddof = 0}):slice(100),
      ["windows(100).mean(1)"] = x:scan("mean", {window = 100}):slice(100),
      ["[x[:i + 1].var(ddof=1) for i in range(99, len(x), 100)]"] = x:scan "var":slice(100, n, 100),
    }))
  end)

  with_numpy("infinities and NaN give the same", function()
    local x, y, keys = gpu.random(6000, {seed = 1}):eval(), gpu.random(6000, {seed = 2}):eval(), gpu.range(0, 5999) % 7
    x[1], x[1500], x[3000], x[2999], y[4001] = INF, -INF, INF, -INF, NAN
    local calls = moments(x, y, keys, {["windows(4).var(1, ddof=1)"] = x:scan("var", {window = 4}):slice(4),
                                       ["windows(4).mean(1)"] = x:scan("mean", {window = 4}):slice(4)})
    each_way(calls, keys, "np.median(x)", function(options) return x:median(options) end)
    each_way(calls, keys, "np.median(y)", function(options) return y:median(options) end)
    agree(x, y, keys, 1e-9, calls)
  end)

  with_numpy("quantiles have the same bits", function()
    local n, calls = 300000, {}
    local x, keys = gpu.random(n, {normal = true, seed = 1}):exp(), random_keys(n, 10)
    local y = gpu.random(n, {min = -500, max = 500, dtype = "i32", seed = 3})
    for _, q in ipairs {0, 0.001, 0.37, 0.9, 1} do
      each_way(calls, keys, ("np.quantile(x, %g)"):format(q), function(options) return x:quantile(q, options) end)
    end
    each_way(calls, keys, "np.median(x)", function(options) return x:median(options) end)
    each_way(calls, keys, "np.median(y)", function(options) return y:median(options) end)
    each_way(calls, keys, "len(np.unique(y))", function(options) return y:distinct(options) end)
    agree(x, y, keys, 0, calls)
  end)
end)

describe("the moments", function()
  unless_compiled("of a constant segment are exactly 0", function()
    local keys = gpu.range(0, 2999) // 3 % 100
    local x, zeros = (keys * 0.1 + 1e9 / 7):eval(), oracle.filled("f64", 3000, 0.0)
    for _, options in ipairs {{by = keys}, {runs = keys}, {every = 3}} do
      options.spread, options.ddof = true, 0
      same(x:var(options), zeros)
      same(x:cov(gpu.range(1, 3000), options):abs(), zeros)
      assert.is_true(x:corr(gpu.range(1, 3000), options):isnan():all())
      options.spread = nil
      same(x:scan("std", options), zeros)
    end
    same(gpu.full(3000, 0.1):var(), 0.0)
  end)

  unless_compiled("give a correlation of at most 1, at any scale", function()
    local x = gpu.random(3000, {seed = 1}):eval()
    for _, options in ipairs {{every = 3}, {by = gpu.range(1, 3000) % 1000}} do
      assert.is_true(x:corr(x, options):eq(1):all())
      for _, factor in ipairs {0.7, -1.3, 1e100, 1e-100} do
        local r = (x * math.abs(factor)):corr(x * factor / 3, options) * (factor < 0 and -1 or 1)
        assert.is_true(r:max() <= 1 and r:min() > 1 - 1e-12)
      end
    end
  end)

  unless_compiled("give no correlation where the squares are out of range", function()
    for _, factor in ipairs {1e170, 1e-170} do
      local x, y = gpu.array {1, 2, 4} * factor, {1, 5, 4}
      same(x:corr(y), NAN)
      holds(x:corr(y, {by = {1, 1, 1}}), "f64", {NAN})
    end
  end)

  unless_compiled("are NaN with too few elements, or one that is infinite", function()
    same(gpu.var {5}, NAN)
    same(gpu.var({5}, {ddof = 0}), 0.0)
    same(gpu.var({INF}, {ddof = 0}), NAN)
    same(gpu.std({1, 2}, {ddof = 3}), NAN)
    holds(gpu.var({5, 1, 3}, {offsets = {0, 0, 1, 3}, empty = -1}), "f64", {-1, NAN, 2})
  end)

  unless_compiled("are operators of reduce, and take a dtype", function()
    local x = gpu.array {1, 3, 5, 11}
    assert.are.same({5, 14}, {x:reduce "mean", x:reduce("var", {ddof = 0})})
    holds(x:reduce("std", {every = 2, ddof = 0, dtype = "f32"}), "f32", {1, 3})
    holds(x:scan("mean", {dtype = "f32"}), "f32", {1, 2, 3, 5})
    holds(x:median {every = 2, dtype = "f32"}, "f32", {2, 8})
  end)
end)

describe("quantile", function()
  unless_compiled("gives a result for each q", function()
    local x, q, arrays = gpu.range(100, 0, -1), {}, {}
    for k = 0, 100 do q[k + 1] = k / 100 end
    near(gpu.array {x:quantile(q)}, oracle.build("f64", 101, function(i) return i - 1 end), "the whole")
    for k, result in ipairs {x:quantile(q, {by = x:gt(50)})} do arrays[k] = result end
    assert.are.equal(101, #arrays)
    holds(arrays[51], "f64", {25, 75.5})
    holds(arrays[101], "f64", {50, 100})
    local out = {gpu.zeros(4), gpu.zeros(4, "f32")}
    local least, greatest = gpu.quantile({4, 1, 9, 2}, {0, 1}, {every = 2, spread = true, out = out})
    assert.is_true(least == out[1] and greatest == out[2])
    holds(least, "f64", {1, 1, 2, 2})
    holds(greatest, "f32", {4, 4, 9, 9})
  end)

  unless_compiled("copes with the greatest values and infinities", function()
    same(gpu.median {1e308, 1.5e308}, 1.25e308)
    same(gpu.quantile({-1e308, 1e308}, 0.75), 5e307)
    assert.are.same({1, INF, INF}, {gpu.quantile({1, INF}, {0, 0.1, 1})})
    same(gpu.median {-INF, INF}, NAN)
    same(gpu.median({math.maxinteger, 1, 3}, {where = {true, false, true}}), 2.0 ^ 62)
  end)
end)

describe("a quantile by key with a mask", function()
  unless_compiled("neither trusts nor spoils what is known of the values' range", function()
    local i = gpu.range(0, 19999)
    local x, fives = (i % 3):eval(), gpu.full(#i, 5):eval()
    holds(x:median {by = i % 2, where = x:lt(0)}, "f64", {NAN, NAN})
    holds(x:unique(), "i64", {0, 1, 2})
    holds(fives:unique(), "i64", {5})
    holds(fives:quantile(0, {by = i % 2, where = x:eq(2)}), "f64", {5, 5})
  end)
end)

describe("a selection among long segments gives what a sort does for", function()
  local n = (1 << 18) + 77
  local function normal() return gpu.random(n, {normal = true, seed = 1}) end
  local INPUTS = {
    {"floats with NaN and infinities", function()
      local x = normal():eval()
      x[5], x[6], x[n] = INF, -INF, NAN
      return x
    end},
    {"floats of every size", function() return (normal() * 20):exp():cast "f32" * normal():reverse():sign() end},
    {"integers with many ties", function() return (normal() * 3):cast "i16" end},
    {"values that are mostly one", function() return gpu.maximum(normal(), 1) end},
    {"dates with gaps", function() return gpu.where(normal():gt(3.9), NAN, (normal() * 1e4):floor()):cast "date" end},
  }
  local function segments()
    return {{by = random_keys(n, 100) * 3}, {}, {every = 30000, skipnan = true},
            {runs = gpu.range(1, n) // 9999, where = random_keys(n, 3):eq(1)},
            {offsets = {0, 0, 7, 7, n - 1, n}, where = gpu.range(1, n):gt(7)}, {where = gpu.zeros(n, "bool")}}
  end

  for _, case in ipairs(support.scale {cpu = INPUTS, gpu = {INPUTS[1]}, emulator = {INPUTS[1]}}) do
    it(case[1], function()
      -- Too many q for a selection.
      local x, many = case[2]():eval(), {0.5, 0.03, 1}
      for k = 4, 600 do many[k] = 0 end
      for _, options in ipairs {table.unpack(segments(), 1, support.scale {cpu = 6, gpu = 1, emulator = 1})} do
        local sorted = {x:quantile(many, options)}
        for k, got in ipairs {x:median(options), select(2, x:quantile({0.5, 0.03, 1}, options))} do
          same(got, type(got) == "number" and sorted[k] or check.download(sorted[k]), check.describe(options))
        end
      end
    end)
  end

  unless_compiled("a median, and takes no array of the length", function()
    local x = gpu.random(1 << 21, {seed = 1}):eval()
    support.allocates(support.measure(function() x:median() end), #x, 1)
  end)
end)

describe("by key, the order of the rows changes no bit of", function()
  for _, name in ipairs {"var", "cov", "corr"} do
    (name == "var" and support.unless_emulated or unless_compiled)(name, function()
      local n, order = 5000, gpu.random(5000, {seed = 4}):argsort()
      local x, y, keys = gpu.random(n, {normal = true, seed = 1}):exp(), gpu.random(n, {seed = 3}), random_keys(n, 9)
      local function of(rows, device)
        local own, options = x:gather(rows):to(device), {by = keys:gather(rows):to(device)}
        return (name == "var" and own:var(options) or own[name](own, y:gather(rows):to(device), options)):tobytes()
      end
      assert.are.equal(of(gpu.range(1, n), support.device), of(order, "cpu"))
    end)
  end
end)

describe("moments by key", function()
  it("of small integers have the same bits beside a group of large ones", function()
    local keys = gpu.concat(random_keys(900, 300), {301})
    local x = gpu.random(900, {min = -3000000, max = 3000000, dtype = "i64", seed = 5})
    local y = gpu.random(900, {min = -1, max = 1, dtype = "i64", seed = 6})
    local function of(last, name)
      return gpu[name](gpu.concat(x, {last}), gpu.concat(y, {0}), {by = keys}):slice(1, -2)
    end
    for _, name in ipairs(support.cpu and {"cov", "corr"} or {"cov"}) do
      same(of(1 << 40, name), check.download(of(0, name)), name)
    end
  end)

  unless_compiled("hold for a spread of a few last places, either side of a power of two", function()
    local keys, steps = random_keys(3000, 50), gpu.random(3000, {min = -4, max = 4, dtype = "i32", seed = 5})
    local expected = reductions.statistic("var", check.download(steps), nil, {by = check.download(keys)})
    for _, power in ipairs {0, 60, -200} do
      local x = (steps * 2 ^ (power - 52) + 2 ^ power) * (power < 0 and -1 or 1)
      near(x:var {by = keys} * 2 ^ (104 - 2 * power), expected, "at 2^" .. power)
    end
    near((steps:cast "i64" * 256 + (1 << 60)):var {by = keys} / 2 ^ 16, expected, "of integers")
  end)
end)

describe("a float sum by key", function()
  unless_compiled("takes init as one more addend, and a mean divides the rounded sum", function()
    local x, by = gpu.array {2 ^ 60, 1, 1, -2 ^ 60, 5}, {1, 1, 2, 2, 3}
    holds(x:sum {by = by, init = -2 ^ 60}, "f64", {1, -2 ^ 61, -2 ^ 60})
    holds(x:sum {by = by, init = 2 ^ 60, where = x:ne(5)}, "f64", {2 ^ 61, 1, 2 ^ 60})
    holds(x:mean {by = {1, 1, 1, 1, 1}}, "f64", {7 / 5})
  end)

  unless_compiled("of only -0.0 is -0.0, whatever is left out", function()
    local x, by = gpu.array {-0.0, NAN, -0.0, 0.0, NAN}, {1, 1, 2, 2, 3}
    holds(x:sum {by = by, skipnan = true}, "f64", {-0.0, 0.0, 0.0})
    holds(x:mean {by = by, where = {true, false, true, false, false}}, "f64", {-0.0, -0.0, NAN})
    holds(x:sum {by = by, skipnan = true, init = 0.0}, "f64", {0.0, 0.0, 0.0})
  end)
end)

describe("statistics take", function()
  local unless_real = support.real_gpu and unless_compiled or it
  unless_real("dates, whose gaps are NaN", function()
    local d, carry = dates.of {"2020-01-05", "2020-01-01", GAP, "2020-01-02", "2020-01-01"}, {}
    dates.holds(d:median {every = 2}, {"2020-01-03", GAP, "2020-01-01"})
    dates.holds(d:quantile(1, {every = 4, skipnan = true, where = d:ne "2020-01-01", empty = "2000-01-01"}),
                {"2020-01-05", "2000-01-01"})
    dates.holds(d:scan("mean", {window = 2, skipnan = true}):slice(1, 4),
                {"2020-01-05", "2020-01-03", "2020-01-01", "2020-01-02"})
    dates.holds(d:slice(1, 1):scan("mean", {carry = carry}), {"2020-01-05"})
    dates.holds(d:slice(2, 3):scan("mean", {carry = carry}), {"2020-01-03", GAP})
    assert.are.same({5, 4, 4, 3}, {d:count(), d:count {skipnan = true}, d:distinct(), d:distinct {skipnan = true}})
    holds(d:std {every = 2, ddof = 0}, "f64", {2 * 86400, NAN, 0})
    dates.holds(dates.of {"2020-01-01 00:00:00.000000001", "2020-01-01 00:00:00.000000005"}:median {every = 2},
                {"2020-01-01 00:00:00.000000003"})
    local ends = dates.of {"1700-01-01 00:00:00.000000001", "2200-01-01 00:00:00.000000001"} -- 182,621 days
    assert.near(-8520336000 + 0.75 * 182621 * 86400, ends:quantile(0.75), 1e-5)
  end)

  unless_compiled("text, to count it", function()
    local x = gpu.array {"b", "a", "b", "c", "b"}
    assert.are.same({5, 3, 1}, {x:count(), x:distinct(), x:slice(1, 5, 2):distinct()})
    holds(x:distinct {by = {1, 2, 1, 2, 2}}, "i64", {1, 3})
    holds(x:count {by = x, spread = true}, "i64", {3, 1, 3, 1, 3})
    for _, name in ipairs {"var", "median"} do fails(function() x[name](x) end, name, "text") end
    fails(function() gpu.corr({1, 2, 3, 4, 5}, x) end, "corr", "text")
    fails(function() x:scan "mean" end, "scan", "text")
  end)

  unless_compiled("both zeros as one value, and all NaN as another", function()
    same(gpu.distinct {0.0, -0.0, NAN, -NAN, 1}, 3)
    holds(gpu.distinct({0.0, -0.0, NAN, -NAN, 1}, {every = 4}), "i64", {2, 1})
  end)

  unless_compiled("no element that where leaves out", function()
    local x = gpu.array {6, 6, 6} // {2, 0, 1}
    for name, expected in pairs {var = 4.5, median = 4.5, distinct = 2} do
      same(x[name](x, {where = {true, false, true}}), expected)
      same(x[name](x, {where = {true, false, true}, by = {1, 1, 1}})[1], expected)
    end
  end)
end)

describe("statistics refuse", function()
  local x
  before_each(function() x = gpu.array {1, 2, 3} end)
  after_each(function() x = nil end)
  for _, case in ipairs {
    {"x:var {ddof = -1}", "ddof must be at least 0"},
    {"x:reduce('max', {ddof = 0})", "max takes no ddof"},
    {"x:scan {ddof = 0}", "add takes no ddof"},
    {"x:std {init = 0}", "std takes no init"},
    {"x:scan('mean', {init = x})", "mean takes no init"},
    {"x:count {dtype = 'i32'}", "count takes no dtype"},
    {"x:var {dtype = 'i64'}", "float dtype"},
    {"x:median {out = x:slice(1, 1)}", "f64"},
    {"x:scan('var', {out = x})", "f64"},
    {"x:cov {1, 2}", "lengths differ"},
    {"x:corr()", "y must be"},
    {"x:quantile(50)", "q must be from 0 to 1, not 50"},
    {"x:quantile {0.5, 0 / 0}", "q must be from 0 to 1"},
    {"x:quantile {0.5, 'a'}", "q must be a number"},
    {"x:quantile {by = x}", "q must be a number"},
    {"x:quantile({0, 1}, {out = gpu.zeros(1)})", "out must be a list"},
    {"x:quantile({0, 0, 0, 0, 0, 0, 0, 0, 0}, {out = {}})", "at most 8"},
    {"gpu.zip(x, x):scan 'mean'", "one array, not a zip; call it on each column"},
  } do
    it(case[1], function() fails(function() assert(load("local gpu, x = ... " .. case[1]))(gpu, x) end, case[2]) end)
  end
end)
