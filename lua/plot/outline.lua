-- Lines: a long series is reduced on its device to what can be seen.

local axes = require "plot.axes"
local check = require "gpulua.check"
local gpu = require "gpulua"
local series = require "plot.series"

local pick = series.pick

local NAN = 0 / 0
local MOST_STRIPS = 1000
-- A reduction with segments sets aside a result for each element, so a long series goes piece by piece.
local LEAST_PIECE, MOST_PIECES = 1 << 22, 256

--- What a series does within one narrow, upright strip of the chart.
---@class plot.Strip
---@field from number the first x
---@field to number the last x
---@field first number
---@field last number
---@field low number
---@field high number

---@param x gpulua.Array
---@param y gpulua.Array
---@param axis plot.Axis
---@param count integer strips across the axis
---@param strips plot.Strip[] is added to
local function add_strips(x, y, axis, count, strips)
  local numbers = (axes.fraction(axis, x) * count):floor()
  local firsts, lengths = gpu.segments {runs = numbers}
  firsts = firsts:eval()
  local lasts = (firsts + lengths - 1):eval()
  local from, to = pick(x, firsts):totable(), pick(x, lasts):totable()
  local first, last = pick(y, firsts):totable(), pick(y, lasts):totable()
  local lows = y:min {runs = numbers, skipnan = true, init = math.huge}:totable()
  local highs = y:max {runs = numbers, skipnan = true, init = -math.huge}:totable()
  for k = 1, #from do
    strips[#strips + 1] = {from = from[k], to = to[k], first = first[k], last = last[k], low = lows[k], high = highs[k]}
  end
end

---@param strips plot.Strip[]
---@param axis plot.Axis
---@param count integer
---@return number[] x, number[] y
local function corners_of(strips, axis, count)
  local xs, ys = {}, {}
  local function add(x, y) xs[#xs + 1], ys[#ys + 1] = x, y end
  -- A NaN at a strip's end is a gap only if that could be seen: scattered NaNs must not shred a long line.
  local function add_end(x, y, neighbour)
    local reach = neighbour and math.abs(axes.fraction(axis, x) - axes.fraction(axis, neighbour)) or 0
    if y == y or reach * count > 1 then add(x, y) end
  end
  for k, strip in ipairs(strips) do
    local middle, falls = strip.from / 2 + strip.to / 2, strip.first > strip.last
    if strip.low > strip.high then
      add(middle, NAN)
    else
      add_end(strip.from, strip.first, k > 1 and strips[k - 1].to)
      for _, peak in ipairs(falls and {strip.high, strip.low} or {strip.low, strip.high}) do
        if peak ~= strip.first and peak ~= strip.last then add(middle, peak) end
      end
      add_end(strip.to, strip.last, k < #strips and strips[k + 1].from)
    end
  end
  return xs, ys
end

---@param x gpulua.Array
---@param y gpulua.Array
---@param axis plot.Axis
---@param count integer
---@return number[] x, number[] y
local function corners(x, y, axis, count)
  if #y <= series.SHORT then return x:totable(), y:totable() end
  local strips, piece = {}, math.max(LEAST_PIECE, #y // MOST_PIECES + 1)
  for first = 1, #y, piece do
    local last = math.min(first + piece - 1, #y)
    check.scoped(function() add_strips(x:slice(first, last), y:slice(first, last), axis, count, strips) end)
  end
  return corners_of(strips, axis, count)
end

--- A series whose x rises, as unbroken lines.
---@param one plot.Series
---@param view plot.View
---@return plot.Shape[]
return function(one, view)
  local xs, ys = corners(one.x, one.values, view.x, math.min(view.across, MOST_STRIPS))
  local lines = {}
  for k, y in ipairs(ys) do
    if y == y then
      if k == 1 or ys[k - 1] ~= ys[k - 1] then lines[#lines + 1] = {} end
      table.insert(lines[#lines], {axes.fraction(view.x, xs[k]), axes.fraction(view.y, y)})
    end
  end
  return lines
end
