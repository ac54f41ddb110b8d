-- Reductions and statistics with all their options, and scans that skip NaN, as loops over models.
local check = require "spec.support.check"
local groups = require "spec.support.groups"
local operators = require "spec.support.operators"
local oracle = require "spec.support.oracle"
local types = require "spec.support.types"

local reductions = {}

local NAN = 0 / 0

local function has_segments(options)
  for _, kind in ipairs(groups.kinds) do
    if options[kind] then return true end
  end
  return false
end

local function segments_of(n, options)
  return has_segments(options) and groups.find(n, options) or {oracle.build("i64", n, function(i) return i end)}
end

local function counted(x, positions, options)
  local kept = {}
  for _, i in ipairs(positions) do
    local absent = options.where and options.where[i] == 0 or options.skipnan and x[i] ~= x[i]
    if not absent then kept[#kept + 1] = i end
  end
  return kept
end

local function result_of(x, kept, op, options)
  local part = groups.pick(x, kept)
  if op == "mean" then return oracle.reduce(part, "add") / #part end
  if op == "argmin" or op == "argmax" then return kept[oracle[op](part)] end
  return oracle.reduce(part, op, {init = options.init, dtype = options.dtype})
end

local function result_type(x, op)
  if op == "mean" then return "f64" end
  return (op == "argmin" or op == "argmax") and "i64" or oracle.accumulator(op, x.dtype)
end

-- A model with a result for each segment, for each element with `spread`, or else with the one result. `op` may also
-- be "mean", "argmin" or "argmax". `segments` spares the search for them.
function reductions.reduce(x, op, options, segments)
  local own, empty = options.dtype or result_type(x, op), options.empty
  local results = oracle.zeros(empty ~= empty and not types[own].float and "f64" or own, 0)
  for s, positions in ipairs(segments or segments_of(#x, options)) do
    local kept = counted(x, positions, options)
    local result = empty
    if #kept > 0 or empty == nil then result = result_of(x, kept, op, options) end
    for _, at in ipairs(options.spread and positions or {s}) do results[at] = types.element(result, results.dtype) end
  end
  return results
end

-- ---- Statistics, by their definitions. Each takes a list of floats, or two, and the options. ----

local statistics = {}

local function mean(x)
  local sum = 0.0
  for _, v in ipairs(x) do sum = sum + v end
  return sum / #x
end

local function deviations(x)
  local shifted = oracle.build("f64", #x, function(i) return x[i] - x[1] end)
  local centre = mean(shifted)
  return oracle.build("f64", #x, function(i) return shifted[i] - centre end)
end

function statistics.count(x) return #x end

function statistics.distinct(x)
  local seen, count = {}, 0
  for _, v in ipairs(x) do
    local key = v ~= v and "NaN" or v
    if not seen[key] then count = count + 1 end
    seen[key] = true
  end
  return count
end

statistics.mean = mean

function statistics.cov(x, y, options)
  local dx, dy, sum, freedom = deviations(x), deviations(y), 0.0, #x - (options.ddof or 1)
  for i = 1, #x do sum = sum + dx[i] * dy[i] end
  return freedom > 0 and sum / freedom or NAN
end

function statistics.var(x, _, options) return statistics.cov(x, x, options) end
function statistics.std(x, _, options) return math.sqrt(statistics.cov(x, x, options)) end

function statistics.corr(x, y, options)
  return statistics.cov(x, y, options) / statistics.std(x, nil, options) / statistics.std(y, nil, options)
end

function statistics.quantile(x, q)
  if #x == 0 then return NAN end
  for _, v in ipairs(x) do
    if v ~= v then return NAN end
  end
  table.sort(x)
  local whole, part = math.modf((#x - 1) * q)
  local low, high = x[whole + 1], x[whole + 2]
  return (part == 0 or low == high) and low or low * (1 - part) + high * part
end

function statistics.median(x) return statistics.quantile(x, 0.5) end

-- As `reduce`, for a statistic. `second` is the model y or the number q.
function reductions.statistic(name, x, second, options, segments)
  local counts, is_pair = name == "count" or name == "distinct", type(second) == "table"
  local results = oracle.zeros(counts and math.type(options.empty) ~= "float" and "i64" or "f64", 0)
  x, second = counts and x or oracle.cast(x, "f64"), is_pair and oracle.cast(second, "f64") or second
  for s, positions in ipairs(segments or segments_of(#x, options)) do
    local kept = counted(x, is_pair and counted(second, positions, options) or positions, options)
    local result = #kept == 0 and options.empty or
                   statistics[name](groups.pick(x, kept), is_pair and groups.pick(second, kept) or second, options)
    for _, at in ipairs(options.spread and positions or {s}) do results[at] = types.element(result, results.dtype) end
  end
  return results
end

-- Of what each position of a scan has met.
function reductions.running(name, x, options)
  local met = {}
  for _, positions in ipairs(segments_of(#x, options)) do
    for k = 1, #positions do
      local first, step = k, options.reverse and 1 or -1
      if options.exclusive then first = first + step end
      met[positions[k]] = {}
      for taken = 0, (options.window or #positions) - 1 do
        met[positions[k]][taken + 1] = positions[first + taken * step]
      end
    end
  end
  return reductions.statistic(name, x, nil, options, met)
end

-- Raises unless an array has the model's type, and its values to about twelve digits of 1 or of themselves.
function reductions.expect_near(got, expected, context)
  check.same(got.dtype .. #got, expected.dtype .. #expected, context)
  for i, value in ipairs(check.download(got)) do
    local is_near = math.abs(value - expected[i]) < 1e-12 * (1 + math.abs(expected[i]))
    if not is_near then check.same(value, expected[i], ("%s, at %d"):format(context, i)) end
  end
end

-- ---- Scans ----

-- A scan of floats with `skipnan`. `scan` is the oracle's, or one that takes more kinds of segment.
function reductions.scan_skipping(x, op, options, scan)
  local f, rest = type(op) == "function" and op or operators.on(op, x.dtype), {}
  for name, value in pairs(options) do rest[name] = value end
  rest.init = options.init or options.exclusive and NAN or nil
  local results = (scan or oracle.scan)(x, function(a, b) return a ~= a and b or b ~= b and a or f(a, b) end, rest)
  local nothing = op == "add" and 0.0 or op == "mul" and 1.0 or NAN
  return oracle.build(x.dtype, #x, function(i) return results[i] ~= results[i] and nothing or results[i] end)
end

return reductions
