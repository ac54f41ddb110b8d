-- The different values of an array, what a groups object says of them, where segments lie, and reductions of zips.
local expected = require "spec.support.steps.expected"
local groups = require "spec.support.groups"
local operands = require "spec.support.steps.operands"
local oracle = require "spec.support.oracle"

local function keys(p) return p:maybe(true) and operands.terms(p) or p:call("cast", p:any(), p:pick {"i8", "i64"}) end

local function for_each_group(x, dtype, f)
  local found = groups.find(#x, {by = x})
  return oracle.build(dtype, #found, function(k) return f(found[k]) end)
end

local function unique(x) return for_each_group(x, x.dtype, function(positions) return x[positions[1]] end) end

return {
  function(p) p:set_aside(p:call_against(unique, "unique", keys(p))) end,
  function(p)
    local k = keys(p)
    local g, x = p:issue("groups", k), p.values(k)
    local ids = oracle.zeros("i64", #x)
    for number, positions in ipairs(groups.find(#x, {by = x})) do
      for _, i in ipairs(positions) do ids[i] = number end
    end
    p:set_aside(p:variable(g.ids, ids))
    p:set_aside(p:variable(g.counts, for_each_group(x, "i64", rawlen)))
    p:set_aside(p:variable(g.keys[1], unique(x)))
  end,
  function(p)
    local options = (p:maybe(operands.segmented) or operands.grouped)(p, {})
    if not next(options) then options.runs = p.keys end
    local found = p:predict(groups.find, p.length, options)
    local function first(s) return options.offsets and p.values(options.offsets)[s] + 1 or found[s][1] end
    local firsts, lengths = p:issue("segments", options, (options.every or p:maybe(true)) and p.length)
    p:set_aside(p:variable(firsts, oracle.build("i64", #found, first)))
    p:set_aside(p:variable(lengths, oracle.build("i64", #found, function(s) return #found[s] end)))
  end,
  function(p)
    local x, y, op = p:call("cast", p:any(), "i16"), p.keys, p:pick {"add", "min", "last"}
    local options, zip = operands.any_segments(p, {}), p.argument("v" .. #p.lines + 1, p:issue("zip", x, y))
    options.spread = not options.by or p:maybe(true)
    if p.length == 0 then op = "add" end
    for k, array in ipairs {p:issue("reduce", zip, op, options)} do
      p:set_aside(p:variable(array, p:predict(expected.reduce, k == 1 and x or y, op, options)))
    end
  end,
}
