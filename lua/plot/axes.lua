-- An axis: its limits, and round ticks. Labels are spelled from integers, so neither rounding nor the locale shows.

local formatting = require "gpulua.formatting"

local format, gsub, rep, sub = string.format, string.gsub, string.rep, string.sub

local axes = {}

-- An axis spans at least so many units in the last place that its ticks are different floats.
local LEAST_RELATIVE_SPAN, LEAST_SPAN, LARGEST = 1e-14, 1e-321, 0x1.fffffffffffffp1023
-- Labels have an exponent from so many zeros at their end, or after the point.
local MANY_TRAILING_ZEROS, MANY_LEADING_ZEROS = 6, 4
local STEPS = {1, 2, 5}

---@class plot.Extent
---@field low number
---@field high number
---@field whole boolean? whether the values are of an integer type
---@field dates boolean? whether they are seconds since 1970
---@field labels string[]? the text that 1, 2, ... stand for
---@field spacing number? the least distance between bars

---@class plot.Tick
---@field value number
---@field label string
---@field width integer? in cells
---@field at number? from 0 to 1, rightwards or upwards

---@class plot.Axis
---@field low number
---@field high number
---@field ticks plot.Tick[]
---@field note string? what the labels leave out

--- The share of the axis that must lie between ticks whose labels have at most that many characters.
---@alias plot.Room fun(characters: integer): number

--- Where a number, or each of an array, lies: 0 at the low end and 1 at the high.
---@param axis plot.Axis
---@param value any
---@return any
function axes.fraction(axis, value)
  local scale = axis.high - axis.low == math.huge and 0.5 or 1.0
  return (value * scale - axis.low * scale) / (axis.high * scale - axis.low * scale)
end

---@param value number
---@return number
function axes.finite(value) return math.max(-LARGEST, math.min(value, LARGEST)) end

--- Whether neighbouring labels keep clear of each other.
---@param axis plot.Axis
---@param room plot.Room
---@return boolean
local function fits(axis, room)
  for k = 2, #axis.ticks do
    local left, right = axis.ticks[k - 1], axis.ticks[k]
    local apart = axes.fraction(axis, right.value) - axes.fraction(axis, left.value)
    if apart < room(math.max(#left.label, #right.label)) then return false end
  end
  return true
end

--- The first that fits, of axes whose ticks lie ever further apart.
---@param axis_at fun(k: integer): plot.Axis? from 1; nil past the last
---@param room plot.Room
---@return plot.Axis
local function closest(axis_at, room)
  local k, axis = 1, axis_at(1) --[[@as plot.Axis]]
  while not fits(axis, room) do
    local coarser = axis_at(k + 1)
    if not coarser then break end
    if #coarser.ticks < 2 then -- no scale would be left, so only the outermost ticks stay
      axis.ticks = {axis.ticks[1], axis.ticks[#axis.ticks]}
      if not fits(axis, room) then axis.ticks[2] = nil end
      break
    end
    k, axis = k + 1, coarser
  end
  return axis
end

---@param count integer
---@param exponent integer
---@return number
local function decimal(count, exponent) return tonumber(format("%de%d", count, exponent)) --[[@as number]] end

--- value / 10^exponent, in two steps, since that power may be no float.
---@param value number
---@param exponent integer
---@return number
local function in_units(value, exponent)
  return value / decimal(1, exponent // 2) / decimal(1, exponent - exponent // 2)
end

--- count * 10^exponent.
---@param count integer
---@param exponent integer
---@param scientific boolean
---@return string
local function spell(count, exponent, scientific)
  local sign, digits = count < 0 and "-" or "", format("%d", math.abs(count))
  if count == 0 and (scientific or exponent >= 0) then return "0" end
  if scientific then
    local fraction = gsub("." .. sub(digits, 2), "%.?0*$", "")
    return format("%s%s%se%d", sign, sub(digits, 1, 1), fraction, exponent + #digits - 1)
  end
  if exponent >= 0 then return sign .. digits .. rep("0", exponent) end
  digits = rep("0", 1 - exponent - #digits) .. digits
  return sign .. sub(digits, 1, exponent - 1) .. "." .. sub(digits, exponent)
end

--- At the multiples of step * 10^exponent.
---@param low number
---@param high number
---@param step integer
---@param exponent integer
---@return plot.Tick[]
local function ticks_every(low, high, step, exponent)
  local first, last = math.floor(in_units(low, exponent) / step), math.ceil(in_units(high, exponent) / step)
  local digits = #format("%d", math.max(-first, last) * step)
  local scientific = exponent >= MANY_TRAILING_ZEROS or -exponent - digits >= MANY_LEADING_ZEROS
  local ticks = {}
  for count = first * step, last * step, step do
    local value = decimal(count, exponent)
    if value >= low and value <= high then
      ticks[#ticks + 1] = {value = value, label = spell(count, exponent, scientific)}
    end
  end
  return ticks
end

---@param extent plot.Extent
---@return number low, number high
local function limits(extent)
  local low, high = extent.low, extent.high
  local size = math.max(-low, high)
  local margin = math.max(size * LEAST_RELATIVE_SPAN, LEAST_SPAN)
  if high - low >= margin then return low, high end
  if low == high then margin = math.max(size / 10, (extent.whole or size == 0) and 1 or LEAST_SPAN) end
  return axes.finite(low - margin), axes.finite(high + margin)
end

--- The k-th of ever longer steps across an extent: 1, 2 or 5, and a power of ten.
---@param extent plot.Extent
---@param k integer
---@return integer step, integer exponent
local function round_step(extent, k)
  local low, high = limits(extent)
  local exponent = math.floor(math.log(high / 2 - low / 2, 10)) - 1
  return STEPS[(k - 1) % 3 + 1], (extent.whole and math.max(exponent, 0) or exponent) + (k - 1) // 3
end

-- An axis of dates, in UTC. Times here are whole milliseconds since 1970, and months count from January of the year 0.

local SECOND, MINUTE, HOUR, DAY = 1000, 60000, 3600000, 86400000
local MEAN_MONTH, FIRST_MONDAY = 2629746000, 4 * DAY
local LEAST_SECONDS, MOST_TICKS = 0.01, 100
-- A mean month, over February.
local LONGEST_PERIOD = 1.1

-- The distances that ticks may have. Months and years vary in length, so they are counted.
local PERIODS = {}
for _, unit in ipairs {
  {1, {1, 2, 5, 10, 20, 50, 100, 200, 500}}, {SECOND, {1, 2, 5, 10, 15, 30}}, {MINUTE, {1, 2, 5, 10, 15, 30}},
  {HOUR, {1, 2, 3, 6, 12}}, {DAY, {1, 2, 7, 14}}, {MEAN_MONTH, {1, 2, 3, 6}},
  {12 * MEAN_MONTH, {1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000, 20000, 50000}},
} do
  for _, count in ipairs(unit[2]) do PERIODS[#PERIODS + 1] = count * unit[1] end
end

---@param month integer
---@return integer
local function start_of(month) return formatting.first_day_of_month(month) * DAY end

---@param time integer
---@return integer
local function month_of(time) return formatting.month_of_day(time // DAY) end

--- As much of an ISO date or time as tells ticks apart. Midnight is given as its date.
---@param time integer
---@param step integer
---@return string
local function spell_time(time, step)
  if time % DAY ~= 0 then
    local clock = format("%02d:%02d", time % DAY // HOUR, time % HOUR // MINUTE)
    if step >= MINUTE then return clock end
    return clock .. format(step >= SECOND and ":%02d" or ":%02d.%03d", time % MINUTE // SECOND, time % SECOND)
  end
  local month = month_of(time)
  local form = step >= 12 * MEAN_MONTH and "%04d" or step >= MEAN_MONTH and "%04d-%02d" or "%04d-%02d-%02d"
  return format(form, month // 12, month % 12 + 1, (time - start_of(month)) // DAY + 1)
end

---@param first integer
---@param last integer
---@param step integer
---@return integer[]
local function times_every(first, last, step)
  local times = {}
  if step < MEAN_MONTH then
    for time = first + (FIRST_MONDAY - first) % step, last, step do times[#times + 1] = time end
  else
    local apart, next_month = step // MEAN_MONTH, month_of(first - 1) + 1
    for month = next_month + -next_month % apart, month_of(last), apart do times[#times + 1] = start_of(month) end
  end
  return times
end

---@param low number
---@param high number
---@param step integer
---@return plot.Axis
local function axis_every(low, high, step)
  local first = math.ceil(low * SECOND)
  local axis = {low = low, high = high, ticks = {}, note = step < DAY and spell_time(first - first % DAY, DAY) or nil}
  for k, time in ipairs(times_every(first, math.floor(high * SECOND), step)) do
    axis.ticks[k] = {value = time / SECOND, label = spell_time(time, step)}
    if time % DAY == 0 then axis.note = nil end
  end
  return axis
end

--- The place in PERIODS of the shortest that has room in an extent of dates, and that parts no bar from the next.
---@param extent plot.Extent
---@param most integer
---@return integer
local function first_period(extent, most)
  local k = 1
  while (extent.high - extent.low) * SECOND / PERIODS[k] > most and k < #PERIODS do k = k + 1 end
  while k < #PERIODS and PERIODS[k + 1] <= (extent.spacing or 0) * SECOND * LONGEST_PERIOD do k = k + 1 end
  return k
end

--- With the closest ticks that fit.
---@param extent plot.Extent
---@param room plot.Room
---@return plot.Axis
function axes.of(extent, room)
  if not extent.dates then
    local low, high = limits(extent)
    return closest(function(k)
      return {low = low, high = high, ticks = ticks_every(low, high, round_step(extent, k))}
    end, room)
  end
  local low, high = extent.low, extent.high
  local margin = low == high and DAY / SECOND or high - low < LEAST_SECONDS and LEAST_SECONDS or 0
  low, high = low - margin, high + margin
  local skipped = first_period({low = low, high = high, spacing = extent.spacing}, MOST_TICKS) - 1
  return closest(function(k) return PERIODS[skipped + k] and axis_every(low, high, PERIODS[skipped + k]) end, room)
end

--- The edges of the narrowest round bins of which `most` hold an extent. A bin does not hold its upper edge.
---@param extent plot.Extent
---@param most integer at least 2
---@return number[]
function axes.edges(extent, most)
  local low, high, k = extent.low, extent.high, extent.dates and first_period(extent, most) or 1
  local edges
  repeat
    edges = {}
    if extent.dates then
      local first, last, step = math.floor(low * SECOND), math.ceil(high * SECOND), PERIODS[k]
      for n, time in ipairs(times_every(first - 2 * step, last + 2 * step, step)) do edges[n] = time / SECOND end
    else
      local step, exponent = round_step(extent, k)
      for n = math.floor(in_units(low, exponent) / step) - 1, math.floor(in_units(high, exponent) / step) + 2 do
        edges[#edges + 1] = axes.finite(decimal(n * step, exponent))
      end
    end
    while edges[3] and edges[2] <= low do table.remove(edges, 1) end
    while edges[3] and edges[#edges - 1] > high do table.remove(edges) end
    k = k + 1
  until #edges <= most + 1
  return edges
end

return axes
