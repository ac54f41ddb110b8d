-- Windows by time and the filling of NaN, by plain loops over models.
local groups = require "spec.support.groups"
local oracle = require "spec.support.oracle"

local series = {}

local NAN = 0 / 0

-- Times that rise within each of the segments by `step()`, and start afresh in the next.
function series.times(dtype, n, segments, step)
  return groups.apply(oracle.zeros(dtype, n), segments, function(part)
    local now = math.random(-50, 50) + 0 * step()
    return oracle.build(dtype, #part, function()
      now = now + step()
      return now
    end)
  end)
end

-- Folds each window afresh. `blank` is the result of one with nothing in it. With `min_count` the results are f64.
function series.scan(x, f, options, blank)
  local on, width, least = options.on, options.window, options.min_count
  return groups.apply(x, options, function(part, positions)
    local init, back = options.init, options.reverse and 1 or -1
    if type(init) == "table" then init = init[positions[options.reverse and #positions or 1]] end
    local function holds(i, j)
      if not part[j] then return false end
      if not on then return math.abs(i - j) < width + (options.exclusive and 1 or 0) end
      local own, other = on[positions[i]], on[positions[j]]
      return other == own or options.reverse and other < own + width or not options.reverse and other > own - width
    end
    return oracle.build(least and "f64" or x.dtype, #part, function(i)
      local total, count, j = nil, 0, options.exclusive and i + back or i
      while holds(i, j) do
        local value = part[j]
        if value == value or not options.skipnan then total, count = total and f(value, total) or value, count + 1 end
        j = j + back
      end
      if init then total = total and f(init, total) or init end
      if least then return count < least and NAN or (total or blank) * 1.0 end
      return total or blank
    end)
  end)
end

function series.fillnan(x, how, options)
  local limit, on = options.limit or math.huge, options.on
  return groups.apply(x, options, function(part, positions)
    local before, after, seen = {}, {}, 0
    for i = 1, #part do before[i] = part[i] == part[i] and i or before[i - 1] end
    for i = #part, 1, -1 do after[i] = part[i] == part[i] and i or after[i + 1] end
    local function time(i) return on and on[positions[i]] or i end
    return oracle.build(x.dtype, #part, function(i)
      local a, b = before[i], after[i]
      if a == i then return part[i] end
      seen = seen + 1
      if type(how) == "number" then return seen <= limit and how or NAN end
      if how == "backward" then return b and b - i <= limit and part[b] or NAN end
      if not a or i - a > limit or how == "linear" and not b then return NAN end
      if how == "forward" or time(i) == time(a) then return part[a] end
      if time(i) == time(b) then return part[b] end
      return (part[b] - part[a]) / (time(b) - time(a)) * (time(i) - time(a)) + part[a]
    end)
  end)
end

return series
