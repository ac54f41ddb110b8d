-- The styles. Each prepares a chart, which settles its extents, and then traces it: on the device, it reduces each
-- series to the shapes that a picture of a given size can show.

local axes = require "plot.axes"
local check = require "gpulua.check"
local gpu = require "gpulua"
local outline = require "plot.outline"
local series = require "plot.series"

local fraction, LARGEST = axes.fraction, axes.finite(math.huge)

local DAY = 86400
-- Across and up, whatever the size of the picture.
local MOST_PLACES = 1000
local MOST_BARS, BAR_SHARE = 600, 0.8
-- Without `bins`, Rice's rule limits their number, within these bounds.
local FEW_BINS, MANY_BINS = 12, 60

--- Points across and up, each from 0 to 1: those of a line, or a corner at a bar's foot and the one opposite.
---@alias plot.Shape number[][]

---@class plot.View
---@field x plot.Axis
---@field y plot.Axis
---@field across integer the places along x that can be told apart
---@field up integer

---@class plot.Style
---@field takes table<string, boolean> its options
---@field prepare? fun(chart: plot.Chart)
---@field trace? fun(chart: plot.Chart, view: plot.View): any

---@type table<string, plot.Style>
local styles = {}

---@param trace fun(one: plot.Series, view: plot.View, chart: plot.Chart, index: integer): plot.Shape[]
---@return fun(chart: plot.Chart, view: plot.View): plot.Shape[][]
local function each(trace)
  return function(chart, view)
    local figures = {}
    for index, one in ipairs(chart.series) do figures[index] = check.scoped(trace, one, view, chart, index) end
    return figures
  end
end

--- Which of so many equal parts of an axis each value lies in, from 0. NaN gives 0.
---@param axis plot.Axis
---@param values gpulua.Array
---@param count integer
---@return gpulua.Array
local function part_of(axis, values, count)
  return gpu.where(values:isnan(), 0, (fraction(axis, values) * count):floor():clamp(0, count - 1)):cast "i32"
end

---@param view plot.View
---@param from number a fraction of x
---@param to number
---@param value number
---@return plot.Shape
local function bar(view, from, to, value) return {{from, fraction(view.y, 0)}, {to, fraction(view.y, value)}} end

styles.lines = {takes = {x = true, by = true, dates = true}, trace = each(outline)}

function styles.lines.prepare(chart)
  chart.mark = "line"
  series.place(chart)
  series.split(chart)
  if chart.x then series.sort(chart.series) end
end

styles.points = {takes = styles.lines.takes}

function styles.points.prepare(chart)
  chart.mark = "dot"
  series.place(chart)
  series.split(chart)
end

--- Many points fall into one grid, whose cells keep the last series that reaches them. Neighbours in a row are joined.
---@param chart plot.Chart
---@param view plot.View
---@return plot.Shape[][]
function styles.points.trace(chart, view)
  local figures, total = {}, 0
  for index, one in ipairs(chart.series) do figures[index], total = {}, total + #one.values end
  if total <= series.SHORT then
    for index, one in ipairs(chart.series) do
      local xs = fraction(view.x, one.x):totable()
      for k, y in ipairs(fraction(view.y, one.values):totable()) do
        if y == y and xs[k] == xs[k] then table.insert(figures[index], {{xs[k], y}}) end
      end
    end
    return figures
  end
  local across, up = math.min(view.across, MOST_PLACES), math.min(view.up, MOST_PLACES)
  local grid = check.beside(chart.series[1].values, gpu.zeros, across * up, "i32")
  for index, one in ipairs(chart.series) do
    gpu.scatter(index, part_of(view.y, one.values, up) * across + part_of(view.x, one.x, across), grid,
      {base = 0, bounds = "clamp", any_order = true, where = one.x:eq(one.x) & one.values:eq(one.values)})
  end
  local cells = grid:totable()
  for k, index in ipairs(cells) do
    local column, shapes = (k - 1) % across, figures[index]
    if shapes then
      local point = {(column + 0.5) / across, ((k - 1) // across + 0.5) / up}
      if column > 0 and cells[k - 1] == index then shapes[#shapes][2] = point else shapes[#shapes + 1] = {point} end
    end
  end
  return figures
end

styles.bars = {takes = styles.lines.takes}

function styles.bars.prepare(chart)
  chart.mark = "bar"
  series.place(chart)
  if not chart.y_extent then return end
  local x = chart.x_extent --[[@as plot.Extent]]
  local y = {low = 0.0, high = 0.0, whole = chart.y_extent.whole}
  series.split(chart)
  if x.labels and #x.labels * #chart.series > MOST_BARS then
    check.fail("%d labels with %d series make %d bars, and a chart takes at most %d; select some", #x.labels,
      #chart.series, #x.labels * #chart.series, MOST_BARS)
  end
  for _, one in ipairs(chart.series) do
    if chart.x then
      local groups = gpu.groups(one.x)
      one.x, one.values = groups.keys[1], one.values:sum {by = groups, skipnan = true}:clamp(-LARGEST, LARGEST)
    end
    y.low = one.values:min {skipnan = true, init = y.low, where = one.x:eq(one.x)}
    y.high = one.values:max {skipnan = true, init = y.high, where = one.x:eq(one.x)}
  end
  if y.low == y.high then y.high = 1.0 end
  x.spacing = x.dates and DAY or 1.0
  if chart.x and not x.labels and x.low < x.high then
    x.spacing = axes.finite((chart.by and chart.x:unique() or chart.series[1].x):diff():slice(2):min {skipnan = true})
  end
  x.low, x.high, chart.y_extent = axes.finite(x.low - x.spacing / 2), axes.finite(x.high + x.spacing / 2), y
end

-- The series stand side by side. Bars too thin to be seen are merged, and keep the greatest and the least.
styles.bars.trace = each(function(one, view, chart, index)
  local count, shapes = #chart.series, {}
  local width = fraction(view.x, view.x.low + chart.x_extent.spacing)
  local slots = count > 1 and count + 1 or 1
  local most = math.max(1, math.min(view.across, MOST_PLACES) // slots)
  local centres, tops = fraction(view.x, one.x), one.values
  if width * most < 1 and not chart.x_extent.labels then
    local parts, where = part_of(view.x, one.x, most), one.x:eq(one.x) & tops:eq(tops)
    local function peaks(op) return tops:scatter(parts, most, {op = op, fill = 0, base = 0, where = where}) end
    centres = (check.beside(tops, gpu.range, 0, 2 * most - 1) % most + 0.5) / most
    tops, width = gpu.concat(peaks "max", peaks "min"), 1 / most
  end
  local thickness = width * math.min(1 / slots, BAR_SHARE)
  local xs = (centres + (index - 1 - count / 2) * thickness):totable()
  for k, top in ipairs(tops:totable()) do
    local x = xs[k]
    if top == top and top ~= 0 and x == x then shapes[#shapes + 1] = bar(view, x, x + thickness, top) end
  end
  return shapes
end)

styles.histogram = {takes = {by = true, bins = true, dates = true}}

---@param chart plot.Chart
---@param extent plot.Extent
---@return number[]
local function choose_edges(chart, extent)
  local edges, longest = {}, 0
  if chart.bins then
    local axis = axes.of(extent, function() return 1 end) -- which gives a constant some width
    for k = 0, chart.bins do
      local edge = axis.low * (1 - k / chart.bins) + axis.high * (k / chart.bins)
      edges[k + 1] = math.max(edges[k] or axis.low, math.min(edge, axis.high))
    end
    return edges
  end
  for _, one in ipairs(chart.series) do longest = math.max(longest, #one.values) end
  -- The greatest f32 may stand for an edge just above it, and so for the bin after.
  if chart.series[1].dtype == "f32" and extent.low < extent.high then
    extent.high = extent.high + math.abs(extent.high) * 2 ^ -24
  end
  local rice = math.ceil(2 * longest ^ (1 / 3))
  edges = axes.edges(extent, math.max(FEW_BINS, math.min(rice, MANY_BINS)))
  -- An integer that has a bin to itself stands in its middle.
  local centred = extent.whole and not extent.dates and edges[2] - edges[1] == 1
  for k, edge in ipairs(centred and edges or {}) do edges[k] = edge - 0.5 end
  return edges
end

function styles.histogram.prepare(chart)
  local first = chart.series[1]
  if first.values.kind == "text" then
    if chart.bins then check.fail "text is counted by its labels, and takes no bins" end
    chart.x, chart.style, first.values = first.values, styles.bars, first.values:eq(first.values)
    return styles.bars.prepare(chart)
  end
  local extent = series.measure(chart.series, chart.dates)
  if not extent then return end
  series.split(chart)
  local edges, highest = choose_edges(chart, extent), 0
  for _, one in ipairs(chart.series) do
    -- An f32 that was written as an edge lies on that edge.
    local x = check.array(edges, "the edges", one.values)
    local inner = x:slice(2, -2):cast(one.dtype == "f32" and "f32" or "f64")
    local counts = gpu.scatter(1, inner:search(one.values, {side = "right"}), #edges - 1,
      {op = "add", bounds = "clamp", where = one.values:eq(one.values)})
    one.x, one.values, highest = x, counts, counts:max {init = highest}
  end
  extent.low, extent.high = edges[1], edges[#edges]
  chart.x_extent, chart.y_extent = extent, {low = 0.0, high = highest + 0.0, whole = true}
  chart.mark = #chart.series > 1 and "area" or "bin"
end

-- Several are outlines, so that none hides another.
styles.histogram.trace = each(function(one, view, chart)
  local edges, shapes, steps = fraction(view.x, one.x):totable(), {}, {}
  for k, count in ipairs(one.values:totable()) do
    if count == 0 then
      steps = {}
    elseif chart.mark == "bin" then
      shapes[#shapes + 1] = bar(view, edges[k], edges[k + 1], count)
    else
      if #steps == 0 then shapes[#shapes + 1], steps[1], steps[2] = steps, {edges[k], 0}, {} end
      local top = fraction(view.y, count)
      table.move({{edges[k], top}, {edges[k + 1], top}, {edges[k + 1], 0}}, 1, 3, #steps, steps)
    end
  end
  return shapes
end)

styles.image = {takes = {}}

function styles.image.prepare(chart)
  local shape = chart.series[1].values.shape or {}
  if #chart.series > 1 or #shape ~= 2 then
    check.fail "an image is one array with two axes, such as x:reshape {rows, columns}"
  end
  chart.mark, chart.scale = "shade", series.measure(chart.series)
  chart.x_extent = {low = 0.5, high = shape[2] + 0.5, whole = true}
  chart.y_extent = chart.scale and {low = 0.5, high = shape[1] + 0.5, whole = true}
end

--- Rows from the top, of fractions of the axis `view.y`, or NaN. A large image gives the means of blocks.
---@param chart plot.Chart
---@param view plot.View
---@return number[][]
function styles.image.trace(chart, view)
  local values = fraction(view.y, chart.series[1].values)
  local height, width = math.floor(chart.y_extent.high), math.floor(chart.x_extent.high)
  local up, across = math.min(height, view.up), math.min(width, view.across)
  local function blocks(n, count) return (check.beside(values, gpu.range, 0, n - 1) * count // n):eval() end
  local block = blocks(height, up):reshape {height, 1} * across + blocks(width, across):reshape {1, width}
  local options = {op = "add", base = 0, bounds = "clamp", where = values:eq(values)}
  local means = (values:scatter(block, up * across, options) / gpu.scatter(1, block, up * across, options)):totable()
  local rows = {}
  for row = 1, up do rows[row] = table.move(means, (row - 1) * across + 1, row * across, 1, {}) end
  return rows
end

return styles
