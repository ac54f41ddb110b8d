-- What both kinds of picture share: users' text cut to size, the legend's rows, the axes, and the shapes on them.

local axes = require "plot.axes"
local check = require "gpulua.check"
local printable = require "lib.printable"

local concat = table.concat

local layout = {}

layout.NOTHING = "no values to draw"

local ELLIPSIS, LONGEST_NAME = "...", 40
local MOST_Y_TICKS = 12
-- Text along the bottom: the cells between labels, their longest where some are left out, and the y axis's usual share.
local LABEL_GAP, LONGEST_LABEL, USUAL_MARGIN = 2, 20, 8
-- An image that is longer than this for its width is stretched to fill the chart.
local LONGEST_IMAGE = 4
-- More bytes than any picture has room for, so that a huge label costs no more than a long one.
local MOST_BYTES = 1 << 14

--- Printable, and cut in the middle if it is too wide, since names often differ only at their ends.
---@param text string
---@param most integer
---@return string text, integer width
function layout.fit(text, most)
  if #text > 2 * MOST_BYTES then text = string.sub(text, 1, MOST_BYTES) .. string.sub(text, -MOST_BYTES) end
  local safe, width = printable(text)
  if width <= most then return safe, width end
  local characters = {}
  for character in string.gmatch(safe, utf8.charpattern) do characters[#characters + 1] = character end
  local head, tail = 0, 0
  width = #ELLIPSIS
  while true do
    local from_start = head <= tail
    local _, cells = printable(characters[from_start and head + 1 or #characters - tail])
    if width + cells > most then break end
    width = width + cells
    if from_start then head = head + 1 else tail = tail + 1 end
  end
  return concat(characters, "", 1, head) .. ELLIPSIS .. concat(characters, "", #characters - tail + 1), width
end

---@class plot.Entry
---@field text string
---@field at integer where its key starts
---@field series integer? nil for the entry that counts those left out

---@class plot.LegendSpace
---@field width integer
---@field rows integer
---@field key integer the width of the sample before a name
---@field gap integer between entries
---@field spell fun(text: string): string replaces the characters that cannot be shown

---@param chart plot.Chart
---@param space plot.LegendSpace
---@return plot.Entry[][] rows
function layout.legend(chart, space)
  local rows, at = {}, math.huge
  for index, series in ipairs(chart.series) do
    if not series.name or chart.scale then break end
    local text, width = layout.fit(space.spell(series.name), math.min(LONGEST_NAME, space.width - space.key))
    if at + space.key + width > space.width and #rows < space.rows then rows[#rows + 1], at = {}, 0 end
    local row = rows[#rows]
    if at + space.key + width > space.width then
      local left_out = #chart.series - index + 1
      local function more() return "+" .. left_out .. " more" end
      while at + #more() > space.width do at, left_out = table.remove(row).at, left_out + 1 end
      row[#row + 1] = {text = more(), at = at}
      break
    end
    row[#row + 1] = {text = text, at = at, series = index}
    at = at + space.key + width + space.gap
  end
  return rows
end

--- The measures of a picture, in its own units: characters or pixels.
---@class plot.Page
---@field width number for the chart with its labels
---@field height number for what lies within the axes
---@field fixed boolean whether that height was asked for
---@field cell number the width of a character
---@field row number the height of a line of text
---@field bar number the least thickness of a bar
---@field margin number between the labels at the side and the axis
---@field inset number between the axes and the values
---@field x_gap number between labels of numbers
---@field y_gap number
---@field aspect number the height of a square that is 1 wide
---@field spell fun(text: string): string

--- Where things go on a page.
---@class plot.Frame
---@field x plot.Axis
---@field y plot.Axis
---@field turned boolean whether x runs down the side, and y along the bottom
---@field side plot.Tick[]
---@field bottom plot.Tick[]
---@field left number the width of the side's labels, with the margin
---@field width number within the axes
---@field height number
---@field caption string?

--- With a tick for each text, or for as many as fit.
---@param extent plot.Extent
---@param page plot.Page
---@param longest integer
---@param length number? of the axis, if it runs along the bottom
---@return plot.Axis, integer widest
local function text_axis(extent, page, longest, length)
  local all, axis, widest = {}, {low = 0.5, high = #extent.labels + 0.5, ticks = {}}, 0
  for k, text in ipairs(extent.labels) do
    local label, width = layout.fit(page.spell(text), longest)
    all[k], widest = {value = k, label = label, width = width}, math.max(widest, width)
  end
  local step = length and math.ceil(#all * (widest + LABEL_GAP) * page.cell / length) or 1
  for k = (math.min(step, #all) + 1) // 2, #all, step do axis.ticks[#axis.ticks + 1] = all[k] end
  return axis, widest
end

---@param axis plot.Axis
---@param reversed boolean?
---@return plot.Tick[], integer widest
local function placed(axis, reversed)
  local widest = 0
  for _, tick in ipairs(axis.ticks) do
    local at = axes.fraction(axis, tick.value)
    tick.at, tick.width = reversed and 1 - at or at, tick.width or #tick.label
    widest = math.max(widest, tick.width)
  end
  return axis.ticks, widest
end

--- An axis that runs from left to right.
---@param extent plot.Extent
---@param page plot.Page
---@param length number
---@return plot.Axis
function layout.level_axis(extent, page, length)
  local axis = extent.labels and text_axis(extent, page, LONGEST_LABEL, length)
    or axes.of(extent, function(characters) return (characters * page.cell + page.x_gap) / length end)
  placed(axis)
  return axis
end

--- The height that a chart needs on its side, if its text has no room along the bottom.
---@param chart plot.Chart
---@param page plot.Page
---@return number?
local function turned_height(chart, page)
  local labels = chart.mark ~= "line" and chart.x_extent.labels
  if not labels then return nil end
  local _, widest = text_axis(chart.x_extent, page, LONGEST_NAME)
  local thickness = chart.mark == "bar" and #chart.series > 1 and (#chart.series + 1) * page.bar or 0
  local needed = #labels * math.max((widest + LABEL_GAP) * page.cell, thickness)
  if widest <= LONGEST_LABEL and needed <= page.width - USUAL_MARGIN * page.cell then return nil end
  return #labels * math.max(page.row, thickness) + 2 * page.inset
end

--- Whether a line under the axes must be kept free.
---@param chart plot.Chart
---@return boolean?
function layout.has_caption(chart) return (chart.x_name or chart.x_extent.dates or chart.y_extent.dates) and true end

--- Which of so many equal steps a fraction lies in, from 0; nil for NaN.
---@param fraction number
---@param count integer
---@return integer?
function layout.step(fraction, count)
  return fraction == fraction and math.max(0, math.min(math.floor(fraction * count), count - 1)) or nil
end

---@param chart plot.Chart
---@param page plot.Page
---@return plot.Frame
function layout.frame(chart, page)
  local needed, image = turned_height(chart, page), chart.mark == "shade"
  if needed and page.fixed and needed > page.height then
    check.fail("height is %d too small for the %d labels of x; without it, the chart is as high as they need",
      math.ceil(needed - page.height), #chart.x_extent.labels)
  end
  local height = not page.fixed and needed or page.height
  local ratio = image and (chart.y_extent.high - 0.5) / (chart.x_extent.high - 0.5)
  ratio = ratio and math.max(ratio, 1 / ratio) <= LONGEST_IMAGE and ratio * page.aspect
  if ratio then height = math.min(height, math.ceil((page.width - USUAL_MARGIN * page.cell) * ratio)) end

  local longest = math.min(LONGEST_NAME, math.floor(page.width / page.cell / 3))
  local upright = needed and text_axis(chart.x_extent, page, longest)
    or axes.of(chart.y_extent, function() return math.max(page.y_gap / height, 1 / MOST_Y_TICKS) end)
  local side, widest = placed(upright, needed ~= nil or image)
  local left = math.ceil(widest * page.cell) + page.margin
  local width = page.width - left
  if ratio then width = math.min(width, math.ceil((height - 2 * page.inset) / ratio) + 2 * page.inset) end
  local extent = needed and chart.y_extent or chart.x_extent --[[@as plot.Extent]]
  local level = layout.level_axis(extent, page, width - 2 * page.inset)
  local name, note = not needed and chart.x_name ~= "" and chart.x_name or nil, level.note or upright.note
  return {x = needed and upright or level, y = needed and level or upright, turned = needed ~= nil, side = side,
          bottom = level.ticks, left = left, width = width, height = height,
          caption = name and note and name .. ", " .. note or name or note}
end

--- The shapes of each series, for a picture that can tell so many places apart.
---@param chart plot.Chart
---@param frame plot.Frame
---@param across integer
---@param up integer
---@return plot.Shape[][]
function layout.figures(chart, frame, across, up)
  if frame.turned then across, up = up, across end
  local figures = check.scoped(chart.style.trace, chart, {x = frame.x, y = frame.y, across = across, up = up})
  for _, shapes in ipairs(frame.turned and figures or {}) do
    for _, shape in ipairs(shapes) do
      for _, point in ipairs(shape) do point[1], point[2] = point[2], 1 - point[1] end
    end
  end
  return figures
end

return layout
