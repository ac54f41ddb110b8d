-- What the styles share on the device: columns as numbers, their extents, and a series for each key.

local cells = require "lib.cells"
local check = require "gpulua.check"
local gpu = require "gpulua"

local series = {}

-- So many values are downloaded as they are.
series.SHORT = 4000

local NAN = 0 / 0
local MOST_LABELS = 300
-- About the year 33,000. Milliseconds that are taken for seconds lie beyond it.
local LATEST_DATE = 1e12

---@class plot.Series
---@field name string?
---@field values gpulua.Array `f64`, finite or NaN, once the chart is prepared
---@field x gpulua.Array? likewise
---@field dtype string? that the values had
---@field taken boolean? whether it serves as x or as keys

---@class plot.Chart
---@field series plot.Series[]
---@field x gpulua.Array?
---@field x_name string?
---@field by gpulua.Groups?
---@field dates boolean? whether x is seconds since 1970, if the call says so
---@field bins integer?
---@field title string?
---@field style plot.Style?
---@field mark? "line"|"area"|"dot"|"bar"|"bin"|"shade" what the shapes stand for
---@field x_extent plot.Extent?
---@field y_extent plot.Extent? nil if there is nothing to draw
---@field scale plot.Extent? of an image's values

--- A gather by positions known to be good. Clamping them spares the check, and so the wait for its outcome.
---@param x gpulua.Array
---@param positions gpulua.Array
---@return gpulua.Array
function series.pick(x, positions) return x:gather(positions, {bounds = "clamp"}) end

---@param values gpulua.Array
---@return gpulua.Array
local function finite_or_nan(values)
  values = values:cast "f64":reshape {#values}
  return gpu.where(values:abs():lt(math.huge), values, NAN)
end

---@param like gpulua.Array
---@return gpulua.Array
local function positions(like) return check.beside(like, gpu.range, 1, #like) end

---@param keys gpulua.Array
---@return string[]
local function spelled(keys)
  local texts = cells.shown(keys, #keys, 0)
  for k, text in ipairs(texts) do texts[k] = text == "" and '""' or text end
  return texts
end

--- Text as 1, 2, ..., in the order in which it first comes.
---@param text gpulua.Array
---@return gpulua.Array, string[] labels
local function numbered(text)
  local groups = gpu.groups(text)
  if #groups > MOST_LABELS then
    check.fail("the text has %d different values, and an axis takes at most %d; select some, as with top", #groups,
      MOST_LABELS)
  end
  local firsts = positions(text):min {by = groups}
  return series.pick(firsts:rank(), groups.ids), spelled(series.pick(groups.keys[1], firsts:argsort()))
end

--- Makes the series' values numbers, and measures them.
---@param list plot.Series[]
---@param dates boolean? by default, whether the values are dates
---@param where gpulua.Array? the rows that count
---@return plot.Extent? nil without a finite value
function series.measure(list, dates, where)
  local extent = {low = math.huge, high = -math.huge, whole = true, dates = dates}
  for _, one in ipairs(list) do
    local values = one.values
    if dates == nil then extent.dates = values.kind == "date" end
    if values.kind == "text" then
      if dates then check.fail 'dates says that x is seconds, but it is text; x:cast "date" reads it' end
      values, extent.labels = numbered(values)
    end
    one.values, one.dtype = finite_or_nan(values), values.dtype
    extent.whole = extent.whole and not string.find(one.dtype, "f")
    extent.low = math.min(extent.low, one.values:min {skipnan = true, init = math.huge, where = where})
    extent.high = math.max(extent.high, one.values:max {skipnan = true, init = -math.huge, where = where})
  end
  if extent.low > extent.high then return nil end
  if extent.dates and math.max(-extent.low, extent.high) > LATEST_DATE then
    check.fail("dates are seconds since 1970, within 1e12 either way, but these reach %s",
      extent.high > LATEST_DATE and extent.high or extent.low)
  end
  return extent
end

--- Gives each series its x, by default the positions, and the chart its extents.
---@param chart plot.Chart
function series.place(chart)
  local x, longest = {values = chart.x}, 0
  local extent = chart.x and series.measure({x}, chart.dates)
  chart.x = x.values
  chart.y_extent = series.measure(chart.series, nil, chart.x and chart.x:eq(chart.x))
  for _, one in ipairs(chart.series) do
    one.x, longest = chart.x or positions(one.values):cast "f64", math.max(longest, #one.values)
  end
  chart.x_extent = extent or {low = 1.0, high = longest + 0.0, whole = true}
end

--- Makes a series of each key in each column. One sort serves them all, and is by a byte, since keys are few.
---@param chart plot.Chart
function series.split(chart)
  local groups, columns = chart.by, chart.series
  if not groups then return end
  local names, counts, order = {}, groups.counts:totable(), groups.ids:cast "u8":argsort()
  for _, keys in ipairs(groups.keys) do
    for k, text in ipairs(spelled(keys)) do names[k] = names[k] and names[k] .. ", " .. text or text end
  end
  local x = columns[1].x and series.pick(columns[1].x, order):eval()
  chart.series = {}
  for _, column in ipairs(columns) do
    local values, last = series.pick(column.values, order):eval(), 0
    for k, count in ipairs(counts) do
      local name = #columns > 1 and column.name .. ", " .. names[k] or names[k]
      table.insert(chart.series, {name = name, dtype = column.dtype, values = values:slice(last + 1, last + count),
                                  x = x and x:slice(last + 1, last + count)})
      last = last + count
    end
  end
end

--- Puts each series in the order of its x, without the rows that have none.
---@param list plot.Series[]
function series.sort(list)
  local x, order, sorted
  for _, one in ipairs(list) do
    if not rawequal(one.x, x) then
      x = one.x --[[@as gpulua.Array]]
      order = not x:ge(x:shift(1, {fill = -math.huge})):all() and x:argsort():slice(1, #x - x:isnan():sum()) or nil
      sorted = order and series.pick(x, order):eval()
    end
    if order then one.x, one.values = sorted, series.pick(one.values, order) end
  end
end

return series
