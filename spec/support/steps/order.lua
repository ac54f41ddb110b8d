-- Sorts, ranks and the top few, with any segments; and searches.
local calls = require "spec.support.steps.calls"
local operands = require "spec.support.steps.operands"
local oracle = require "spec.support.oracle"
local order = require "spec.support.order"
local support = require "spec.support"

local function segments(p, options) return (p:maybe(operands.segmented) or operands.grouped)(p, options) end

-- Each row of a grid is a segment of `every`, but for its positions. So is each column of its transpose.
local function along_axis(p)
  local name, x, width = p:pick {"sort", "argsort", "rank"}, p:any(), p:pick {2, 3, 32, 1000}
  local length = #x.array
  while length % width ~= 0 do width = width - 1 end
  local descending, transposes = p:maybe(true), p:maybe(true)
  local model = p:predict(order[name], x, {every = width, descending = descending})
  for i = 1, name == "argsort" and length or 0 do model[i] = (model[i] - 1) % width + 1 end
  p:note("%s of %s in rows of %d, descending = %s, transposed = %s", name, x.label, width, descending, transposes)
  local grid = x.array:reshape {length // width, width}
  if transposes then grid = grid:transpose() end
  local result = grid[name](grid, {axis = transposes and 1 or 2, descending = descending})
  p:set_aside(p:variable((transposes and result:transpose():copy() or result):reshape {length}, model))
end

return {
  along_axis,
  function(p) p:set_aside(p:call_against(order.sort, "sort", p:any(), segments(p, {descending = p:maybe(true)}))) end,
  function(p)
    local target = operands.target(p)
    local options = segments(p, {descending = p:maybe(true)})
    local name = target.dtype == "i64" and p:pick {"argsort", "rank"} or "sort"
    local model = p:predict(order[name], target, options)
    options.out = target
    p:issue(name, target, options)
    p.store(target, model)
  end,
  function(p)
    local name, keys = p:pick {"argsort", "rank"}, p:maybe {p.keys, p:any()} or {p:any()}
    local options = segments(p, {descending = #keys == 2 and {p:random(2) == 1, p:random(2) == 1} or p:maybe(true)})
    if name == "rank" then options.ties = p:pick {"first", "min", "dense"} end
    local map, x = p:call_against(order[name], name, keys, options), p:any()
    p:set_aside(map)
    -- A new order comes with facts, which a scatter goes by.
    p:set_aside(p:call("scatter", x, map, p.length, {op = p:maybe "first"}))
  end,
  -- The order of the sorted elements is known, until a write spoils it.
  function(p)
    local function numbers() return p:call("cast", p:any(), p:pick {"i8", "i32", "i64"}) end
    local sorted = calls.make(p, "sort", p:view("slice", numbers(), 1, 300))
    p:set_aside(calls.make(p, "search", sorted, numbers(), {side = p:maybe "right"}))
    local first, last = p.values(sorted)[1], p.values(sorted)[sorted.count]
    if first == last then return end
    p:issue("assign", p:view("slice", sorted, -1), first)
    p:issue("assign", p:view("slice", sorted, 1, 1), last)
    support.fails(function() p:issue("search", sorted, {1, 2}) end, "must be sorted")
  end,
  function(p)
    local x, k, options = p:any(), p:pick {1, 2, 40}, segments(p, {smallest = p:maybe(true)})
    local models = {p:predict(order.top, x, k, options)}
    local function room(dtype) return p:upload(oracle.zeros(dtype, #models[1])) end
    options.out = p:maybe(true) and {room(x.dtype), room "i64"}
    for i, array in ipairs {p:issue("top", x, k, options)} do p:set_aside(p:variable(array, models[i])) end
  end,
}
