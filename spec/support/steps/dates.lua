-- Steps on dates. The oracle works on seconds in f64, with NaN for a gap. They are multiples of 1/4, and so exact.
local calls = require "spec.support.steps.calls"
local clock = require "spec.support.clock"
local data = require "spec.support.data"
local operands = require "spec.support.steps.operands"
local oracle = require "spec.support.oracle"
local series = require "spec.support.series"

local START = 951782400 -- 2000-02-29
local ZONE, OFFSET = "Asia/Kathmandu", 5 * 3600 + 45 * 60 -- which does not change near then
local OPERATORS = {"first", "last", "min", "max"}

local dates = {}

local function dated(variable)
  variable.memory.dates = true
  return variable
end

local function make(p, ...) return dated(calls.make(p, ...)) end

-- An option that is left out, where the oracle must be told of the gap.
local function gap(p) return p.argument("nil", nil, function() return 0 / 0 end) end

-- A date as seconds or as a string, perhaps with a fraction.
local function moment(p)
  local whole, fraction = START + p:random(99), p:maybe(0.25)
  local value = whole + (fraction or 0)
  if p:maybe(true) then value = os.date("!%Y-%m-%d %H:%M:%S", whole) .. (fraction and ".25" or "") end
  return p.argument(("%q"):format(value), value, function() return whole + (fraction or 0.0) end)
end

-- Whole seconds, or fractions with gaps.
local function upload(p)
  local seconds = data.between(p:pick {"i64", "f64"}, p.length + p.MARGIN, START, START + 99)
  for i = 1, seconds.dtype == "f64" and #seconds or 0 do
    seconds[i] = math.random(50) == 1 and 0 / 0 or seconds[i] + i % 4 / 4
  end
  local whole = dated(p:variable(p:issue("cast", p:upload(seconds), "date"), oracle.cast(seconds, "f64")))
  p:set_aside(whole)
  return p:keep(p:part_of(whole, p:maybe(true)))
end

function dates.any(p)
  if #p.dates == 0 or p:random(4) == 1 then return upload(p) end
  return p:maybe(p.dates[#p.dates]) or p:pick(p.dates)
end
local any = dates.any

local function any_or_moment(p) return p:maybe(true) and any(p) or moment(p) end

local function fill(p) return p:maybe(moment(p)) or gap(p) end

local function gather_arguments(p, x)
  local map, options = operands.indexing(p)
  options.fill = fill(p)
  return x, map, options
end

local function scan_arguments(p, x)
  local options = operands.any_segments(p, operands.scan_options(p))
  options.skipnan = p:maybe(true)
  if options.exclusive or p:maybe(true) then options.init = moment(p) end
  return x, p:pick(OPERATORS), options
end

local function reduce_arguments(p, x) return x, p:pick(OPERATORS), calls.spreading(p, moment(p)) end

local function truncate(p)
  local unit, zone = p:pick {0.5, 7, 60, "day"}, p:maybe(ZONE)
  local offset = zone and OFFSET or 0
  return dated(p:call_against(function(x)
    local rounded = oracle.zeros("f64", #x)
    for i, time in ipairs(x) do rounded[i] = time == time and clock.round_down(time + offset, unit) - offset or time end
    return rounded
  end, "truncate", any(p), unit, {zone = zone}))
end

local function part(p)
  local name, zone = p:pick {"day", "wday", "hour", "min"}, p:maybe(ZONE)
  local x = dated(p:call_against(series.fillnan, "fillnan", any(p), moment(p), {}))
  local parts = p:call_against(function(times)
    local offset = zone and OFFSET or 0
    return oracle.build("i64", #times, function(i) return os.date("!*t", times[i] // 1 + offset)[name] end)
  end, "date", x, name, {zone = zone})
  return p:call("cast", parts, "i32")
end

dates.recipes = {
  truncate,
  function(p) return p:maybe(true) and p:view("reverse", any(p)) or make(p, "copy", any(p)) end,
  function(p) return dated(p:call(p:pick {"add", "sub"}, any(p), p:maybe(p:pick {7, 0.25}) or p:new_view "i16")) end,
  function(p) return dated(p:call(p:pick {"minimum", "maximum"}, any(p), any(p))) end,
  function(p) return make(p, "gather", gather_arguments(p, any(p))) end,
  function(p)
    local x, map, options = gather_arguments(p, any(p))
    return make(p, "scatter", x, map, p.length, options)
  end,
  function(p) return make(p, "shift", any(p), p:pick {1, -33}, operands.segmented(p, {fill = fill(p)})) end,
  function(p) return make(p, "where", operands.mask(p), any(p), any_or_moment(p)) end,
  function(p) return make(p, "scan", scan_arguments(p, any(p))) end,
  function(p) return make(p, "reduce", reduce_arguments(p, any(p))) end,
  function(p) return make(p, "sort", any(p)) end,
  function(p) return calls.fitted(p, make(p, "select", any(p), operands.mask(p)), any(p)) end,
  -- These lead back to numbers.
  part,
  function(p) return p:call(p:pick {"eq", "ne", "lt", "ge"}, any(p), any_or_moment(p)) end,
  function(p) return p:call("cast", p:call("sub", any(p), any(p)), "f64") end,
}

dates.writes = {
  function(p, target) calls.assign(p, target, any(p)) end,
  function(p, target) calls.assign(p, target, p:call("cast", any(p), "f64")) end,
  function(p, target) calls.assign(p, calls.overlapping(p, target)) end,
  function(p, target)
    local value = moment(p)
    calls.write_element(p, target, value.array, value.model())
  end,
  function(p, target) calls.with_out(p, target, "gather", gather_arguments(p, p:maybe(target) or any(p))) end,
  function(p, target) calls.with_out(p, target, "scan", scan_arguments(p, p:maybe(target) or any(p))) end,
  function(p, target) calls.with_out(p, target, "reduce", reduce_arguments(p, p:maybe(target) or any(p))) end,
  function(p, target) calls.with_out(p, target, "shift", p:maybe(target) or any(p), 1, {fill = fill(p)}) end,
  function(p, target) calls.scatter_into(p, target, any(p), p:maybe(p:pick(OPERATORS))) end,
}

return dates
