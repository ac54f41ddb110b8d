-- The part of a chart that is done on the device: order, extents, and long series reduced to what can be seen.

local axes = require "plot.axes"
local check = require "gpulua.check"
local gpu = require "gpulua"

local outline = {}

local NAN = 0 / 0
local MOST_STRIPS = 1000
-- Each strip gives its first, least, greatest and last value, so a series shorter than that is taken as it is.
local VALUES_PER_STRIP = 4
-- A reduction with segments sets aside a result for each element, so a long series goes piece by piece.
local LEAST_PIECE, MOST_PIECES = 1 << 22, 256

---@class plot.Extent
---@field low number
---@field high number
---@field whole boolean whether the values are of an integer type

---@param x gpulua.Array
---@return boolean
local function is_float(x) return string.find(x.dtype, "f") ~= nil end

--- A gather by positions known to be good. Clamping them spares the check, and so the wait for its outcome.
---@param x gpulua.Array
---@param positions gpulua.Array
---@return gpulua.Array
local function pick(x, positions) return x:gather(positions, {bounds = "clamp"}) end

---@param values gpulua.Array
---@return gpulua.Array
local function finite_or_nan(values)
  values = values:cast "f64"
  return gpu.where(values:abs():lt(math.huge), values, NAN)
end

---@param x gpulua.Array
---@param series plot.Series[] are put in the same order
---@return gpulua.Array x without the values that are not finite
local function sort_by_x(x, series)
  x = finite_or_nan(x)
  if x:ge(x:shift(1, {fill = -math.huge})):all() then return x end
  local order = x:argsort():slice(1, #x - x:isnan():sum())
  for _, one in ipairs(series) do one.values = pick(one.values, order) end
  return pick(x, order):eval()
end

---@param series plot.Series[] their values are replaced
---@param x gpulua.Array? as long as each
---@return plot.Chart
function outline.arrange(series, x)
  local longest, x_is_whole = 0, not (x and is_float(x))
  local y = {low = math.huge, high = -math.huge, whole = true}
  for _, one in ipairs(series) do
    longest, y.whole = math.max(longest, #one.values), y.whole and not is_float(one.values)
    one.values = finite_or_nan(one.values)
  end
  x = x and sort_by_x(x, series) or check.beside(series[1].values, gpu.range, 1, longest):cast "f64"
  for _, one in ipairs(series) do
    y.low = math.min(y.low, one.values:min {skipnan = true, init = math.huge})
    y.high = math.max(y.high, one.values:max {skipnan = true, init = -math.huge})
  end
  local chart = {series = series, x = x, dates = false}
  if y.low <= y.high then chart.x_extent, chart.y_extent = {low = x[1], high = x[#x], whole = x_is_whole}, y end
  return chart
end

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
  if #y <= VALUES_PER_STRIP * MOST_STRIPS then return x:slice(1, #y):totable(), y:totable() end
  local strips, piece = {}, math.max(LEAST_PIECE, #y // MOST_PIECES + 1)
  for first = 1, #y, piece do
    local last = math.min(first + piece - 1, #y)
    check.scoped(function() add_strips(x:slice(first, last), y:slice(first, last), axis, count, strips) end)
  end
  return corners_of(strips, axis, count)
end

---@alias plot.Point number[] across and up, each from 0 to 1

--- A series as unbroken lines.
---@param chart plot.Chart
---@param series plot.Series
---@param x_axis plot.Axis
---@param y_axis plot.Axis
---@param resolution integer the places along x that can be told apart
---@return plot.Point[][]
function outline.lines(chart, series, x_axis, y_axis, resolution)
  local xs, ys = check.scoped(corners, chart.x, series.values, x_axis, math.min(resolution, MOST_STRIPS))
  local lines = {}
  for k, y in ipairs(ys) do
    if y == y then
      if k == 1 or ys[k - 1] ~= ys[k - 1] then lines[#lines + 1] = {} end
      table.insert(lines[#lines], {axes.fraction(x_axis, xs[k]), axes.fraction(y_axis, y)})
    end
  end
  return lines
end

return outline
