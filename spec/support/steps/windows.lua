-- Windows of any width up to beyond the widest that a GPU does in one pass, fused with what reads them; windows by
-- time, and the filling of NaN.
local calls = require "spec.support.steps.calls"
local operands = require "spec.support.steps.operands"
local series = require "spec.support.series"

local function window(p)
  local x, op, options = operands.scan(p, p:any(), operands.any_segments)
  options.serial, options.window = nil, 1 + p:random(1 << p:random(14))
  return calls.make(p, "scan", x, op, options)
end

local function times(p)
  return p:upload(series.times(p:pick {"i32", "i64", "f64"}, p.length, {}, function() return math.random(0, 3) end))
end

local function gappy(p) return operands.with_gaps(p, p:call("cast", operands.terms(p), "f64")) end

local function sum_by_time(x, _, options) return series.scan(x, function(a, b) return a + b end, options, 0.0) end

return {
  function(p)
    local options = {window = p:pick {1, 2, 9, 40}, on = times(p), reverse = p:maybe(true), exclusive = p:maybe(true),
                     skipnan = p:maybe(true), min_count = p:maybe(2), init = 1.0}
    p:set_aside(p:call_against(sum_by_time, "scan", gappy(p), "add", operands.any_segments(p, options)))
  end,
  function(p)
    local how, x = p:pick {3.0, "forward", "backward", "linear"}, gappy(p)
    local options = operands.any_segments(p, {limit = p:maybe(2), on = how == "linear" and p:maybe(times(p)) or nil})
    local model = p:predict(series.fillnan, x, how, options)
    options.out = p:maybe(x)
    p:set_aside(p:variable(p:issue("fillnan", x, how, options), model))
  end,
  function(p) p:set_aside(p:call("where", operands.mask(p), p:call("cast", window(p), "f64"), 7)) end,
  function(p) p:set_aside(calls.make(p, "select", window(p), operands.mask(p))) end,
}
