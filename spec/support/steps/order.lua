-- Sorts, ranks and the top few, with any segments.
local operands = require "spec.support.steps.operands"
local order = require "spec.support.order"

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
    local model = p:predict(order.sort, target, options)
    options.out = target
    p:issue("sort", target, options)
    p.store(target, model)
  end,
  function(p)
    local name, keys = p:pick {"argsort", "rank"}, p:maybe {p.keys, p:any()} or {p:any()}
    local options = segments(p, {descending = #keys == 2 and {p:random(2) == 1, p:random(2) == 1} or p:maybe(true)})
    if name == "rank" then options.ties = p:pick {"first", "min", "dense"} end
    p:set_aside(p:call_against(order[name], name, keys, options))
  end,
  function(p)
    local x, k, options = p:any(), p:pick {1, 2, 40}, segments(p, {smallest = p:maybe(true)})
    local models = {p:predict(order.top, x, k, options)}
    for i, array in ipairs {p:issue("top", x, k, options)} do p:set_aside(p:variable(array, models[i])) end
  end,
}
