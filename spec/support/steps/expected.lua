-- What steps expect of calls that the oracle alone does not know. Arguments are models.
local groups = require "spec.support.groups"
local oracle = require "spec.support.oracle"
local reductions = require "spec.support.reductions"
local series = require "spec.support.series"
local types = require "spec.support.types"

local expected = {}

-- The positions in the order of their keys, which are integers, and otherwise in their own.
local function in_key_order(keys)
  local members, distinct, order = {}, {}, oracle.zeros("i64", 0)
  for i, key in ipairs(keys) do
    if not members[key] then members[key], distinct[#distinct + 1] = {}, key end
    members[key][#members[key] + 1] = i
  end
  table.sort(distinct)
  for _, key in ipairs(distinct) do table.move(members[key], 1, #members[key], #order + 1, order) end
  return order
end

-- An argument with each model in it put in that order.
local function arranged(v, order)
  if oracle.is_model(v) then return groups.pick(v, order) end
  if type(v) ~= "table" then return v end
  local copy = {}
  for key, value in pairs(v) do copy[key] = arranged(value, order) end
  return copy
end

local function heads_at(offsets)
  local heads = oracle.zeros("bool", offsets[#offsets])
  for _, offset in ipairs(offsets) do heads[offset + 1] = offset < #heads and 1 or nil end
  return heads
end

-- Adds `by` and `offsets` to `work(a, b, options)`, which gives one or more results for each element.
local function in_any_segments(work)
  return function(a, b, options)
    if not options.by and not options.offsets then return work(a, b, options) end
    local rest = groups.rest(options)
    rest.runs, rest.heads = options.by, options.offsets and heads_at(options.offsets)
    if not options.by then return work(a, b, rest) end
    local order = in_key_order(options.by)
    local results = {work(table.unpack(arranged({a, b, rest}, order)))}
    for _, result in ipairs(results) do
      for i, value in ipairs(oracle.copy(result)) do result[order[i]] = value end
    end
    return table.unpack(results)
  end
end

for _, name in ipairs {"diff", "recurrence", "shift"} do expected[name] = in_any_segments(oracle[name]) end

local scan = in_any_segments(oracle.scan)

function expected.scan(x, op, options)
  return options.skipnan and reductions.scan_skipping(x, op, options, scan) or scan(x, op, options)
end

expected.zip_scan = in_any_segments(function(columns, op, options)
  if type(op) == "function" then return oracle.scan_pairs(columns, op, options) end
  local init, results = options.init or {}, {}
  for k, column in ipairs(columns) do
    results[k] = oracle.scan(column, op, setmetatable({init = init[k]}, {__index = options}))
  end
  return table.unpack(results)
end)

-- As groups.find gives them, but without its slow sort.
local function segments_by(keys)
  local order = in_key_order(keys)
  local segments = groups.find(#keys, {runs = groups.pick(keys, order)})
  for s, places in ipairs(segments) do segments[s] = groups.pick(order, places) end
  return segments
end

function expected.reduce(x, op, options)
  return reductions.reduce(x, op, options, options.by and segments_by(options.by))
end

for name, op in pairs {mean = "mean", argmin = "argmin", argmax = "argmax", sum = "add", min = "min", max = "max",
                       any = "or", all = "and"} do
  expected[name] = function(x, options) return expected.reduce(x, op, options) end
end

function expected.quantile(x, q, options) return reductions.statistic("quantile", x, q, options) end

expected.fillnan = series.fillnan

function expected.bitcast(x, dtype)
  local from, to = types[x.dtype].format, types[dtype].format
  return oracle.build(dtype, #x, function(i) return (to:unpack(from:pack(x[i]))) end)
end

function expected.offsets(counts)
  return oracle.concat(oracle.zeros("i64", 1), oracle.scan(counts, "add", {dtype = "i64"}))
end

function expected.expand(x, counts)
  local result = oracle.zeros(x.dtype, 0)
  for i = 1, #x do
    for _ = 1, counts[i] do result[#result + 1] = x[i] end
  end
  return result
end

-- A true flag is a count of 1.
expected.select = expected.expand

function expected.find(flags) return expected.select(oracle.build("i64", #flags, function(i) return i end), flags) end

function expected.runs(x) return expected.select(x, oracle.heads(x)) end

-- NaN comes last. Equal elements must be identical, so there is no -0.0.
function expected.sort(x)
  local sorted = expected.select(x, oracle.apply("eq", x, x))
  table.sort(sorted)
  for i = #sorted + 1, #x do sorted[i] = 0 / 0 end
  return sorted
end

function expected.search(sorted, values, options)
  return oracle.build("i64", #values, function(i)
    local at, value = 1, values[i]
    while sorted[at] and (sorted[at] < value or options.side == "right" and sorted[at] == value) do at = at + 1 end
    return at
  end)
end

function expected.lookup(x, keys)
  local first = {}
  for i = #keys, 1, -1 do first[keys[i]] = i end
  return oracle.build("i64", #x, function(i) return first[x[i]] or 0 end)
end

return expected
