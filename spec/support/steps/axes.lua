-- Calls along an axis, on the start of a variable. To the oracle the lines are groups, and a map names single elements.
local expected = require "spec.support.steps.expected"
local operands = require "spec.support.steps.operands"
local oracle = require "spec.support.oracle"
local order = require "spec.support.order"

local function lay_out(p)
  local shape = {p:pick {1, 2, 3}, p:pick {1, 2, 5, 33, 1000}, p:pick {1, 1, 2, 7, 128}}
  local open = p:random(3)
  shape[open] = 1
  shape[open] = p.length // (shape[1] * shape[2] * shape[3])
  return shape, shape[1] * shape[2] * shape[3]
end

local function shaped(p, x, shape, length) return p:view("reshape", p:view("slice", x, 1, length), shape) end

-- For each element, what `f` makes of its three coordinates, from 0.
local function by_coordinates(p, shape, length, f)
  local _, width, inner = table.unpack(shape)
  local model = oracle.build("i64", length, function(i)
    return f((i - 1) // (width * inner), (i - 1) // inner % width, (i - 1) % inner)
  end)
  return p.argument("the lines", nil, function() return model end)
end

local function lines_of(p, shape, length)
  return by_coordinates(p, shape, length, function(outer, _, inner) return outer * shape[3] + inner end)
end

-- The same lines, cut to at most that width.
local function shortened(shape, most)
  local width = math.min(shape[2], most)
  return {shape[1], width, shape[3]}, shape[1] * width * shape[3]
end

local function along(name, choose)
  return function(p)
    local shape, length = lay_out(p)
    local x, op, options = choose(p, shaped(p, p:any(), shape, length))
    options.by = lines_of(p, shape, length)
    local model = p:predict(expected[name], x, op, options)
    options.by, options.axis = nil, 2
    local target = p:maybe(operands.target(p))
    if not target or target.dtype ~= model.dtype then
      return p:set_aside(p:variable(p:issue(name, x, op, options), model))
    end
    options.out = shaped(p, target, shape, length)
    p:issue(name, x, op, options)
    p.store(options.out, model)
  end
end

-- A map of lines, and the same as one of elements.
local function maps(p, shape, length)
  local _, width, inner = table.unpack(shape)
  local lines = oracle.build("i32", width, function() return math.random(width) end)
  return p:upload(lines), by_coordinates(p, shape, length, function(a, b, c)
    return (a * width + lines[b + 1] - 1) * inner + c + 1
  end)
end

return {
  along("scan", operands.scan),
  along("diff", operands.diff),
  along("shift", operands.shift),
  along("reduce", function(p, input)
    local x, op = operands.combination(p, input)
    return x, op, {spread = true, empty = operands.scalar(oracle.accumulator(op, x.dtype))}
  end),
  along("quantile", function(p, x) return p:call("cast", x, "i8"), p:pick {0.25, 0.5}, {spread = true} end),
  along("fillnan", function(p, x)
    x = p:call("cast", x, "f64")
    return p:call("where", p:call("gt", x, 3), 0 / 0, x), p:pick {"forward", "backward"}, {limit = p:maybe(2)}
  end),
  -- The oracle gives one line after another, and positions in the whole.
  function(p)
    local shape, length = lay_out(p)
    local x, k, smallest = shaped(p, p:any(), shape, length), p:pick {1, 2, 40}, p:maybe(true)
    local values, positions = p:predict(order.top, x, k, {by = lines_of(p, shape, length), smallest = smallest})
    local short, count = shortened(shape, k)
    local at = p.values(by_coordinates(p, short, count, function(a, b, c) return (a * short[3] + c) * short[2] + b end))
    local top, places = p:issue("top", x, k, {axis = 2, smallest = smallest})
    p:set_aside(p:variable(top, oracle.build(x.dtype, count, function(i) return values[at[i] + 1] end)))
    p:set_aside(p:variable(places, oracle.build("i64", count, function(i)
      return (positions[at[i] + 1] - 1) // shape[3] % shape[2] + 1
    end)))
  end,
  -- A value's place in a sorted line is one more than the number of elements that go before it.
  function(p)
    local function numbers(...) return shaped(p, p:call("cast", p:any(), p:pick {"i8", "i32", "i64"}), ...) end
    local shape, length = lay_out(p)
    local short, count = shortened(shape, 3)
    local x, sought, side = numbers(shape, length), numbers(short, count), p:maybe "right"
    local elements, values = p.values(x), p.values(sought)
    local firsts = p.values(by_coordinates(p, short, count, function(a, _, c) return a * shape[2] * shape[3] + c end))
    local model = oracle.build("i64", count, function(i)
      local place = 1
      for b = 0, shape[2] - 1 do
        local element = elements[firsts[i] + b * shape[3] + 1]
        if element < values[i] or side and element == values[i] then place = place + 1 end
      end
      return place
    end)
    local sorted = p.argument("the sorted lines", p:issue("sort", x, {axis = 2}))
    p:set_aside(p:variable(p:issue("search", sorted, sought, {axis = 2, side = side}), model))
  end,
  -- Two parts, cut along the axis, join up again; a mask picks the lines of the first.
  function(p)
    local shape, length = lay_out(p)
    local x, cut = shaped(p, p:any(), shape, length), shape[2] // p:pick {1, 2, 3}
    local mask = p:upload(oracle.build("bool", shape[2], function(i) return i <= cut and 1 or 0 end))
    local first, rest = p:issue("select", x, mask, {axis = 2}), p:issue("slice", x, cut + 1, {axis = 2})
    p:set_aside(p:variable(p:issue("concat", first, rest, {axis = 2}), oracle.copy(p.values(x))))
  end,
  function(p)
    local shape, length = lay_out(p)
    local x, map, flat_map = shaped(p, p:any(), shape, length), maps(p, shape, length)
    p:set_aside(p:variable(p:issue("gather", x, map, {axis = 2}), p:predict(oracle.gather, x, flat_map)))
  end,
  function(p)
    local shape, length = lay_out(p)
    local target = operands.target(p)
    local values = shaped(p, operands.source(p, target), shape, length)
    local map, flat_map = maps(p, shape, length)
    local op = p:pick {"last", "max"}
    target = shaped(p, target, shape, length)
    local model = p:predict(oracle.scatter, values, flat_map, target, {op = op})
    p:issue("scatter", values, map, target, {axis = 2, op = op})
    p.store(target, model)
  end,
}
