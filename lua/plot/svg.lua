-- A chart as SVG.

local layout = require "plot.layout"

local concat, format, gsub = table.concat, string.format, string.gsub

local svg = {WIDTHS = {240, 10000}, HEIGHTS = {160, 10000}, UNIT = "pixels"}

local USUAL_WIDTH, USUAL_HEIGHT = 800, 450
-- The viewer chooses the font, so text is given the room of a wide one.
local CELL, TITLE_CELL, ROW, TITLE_ROW = 7.5, 10, 18, 26
local BORDER, INSET, TICK, TICK_DISTANCE, BAR = 12, 8, 4, 36, 10
-- The cells before a name in the legend.
local KEY = 4
-- After the last colour they come again, dashed.
local COLOURS = {"#0077bb", "#ee7733", "#009988", "#cc3311", "#aa3377", "#33bbee", "#999933", "#555555"}
local DASHES = {"", ' stroke-dasharray="7 4"', ' stroke-dasharray="1 4"'}
local OPACITIES = {"0.9", "0.55", "0.3"}
local PAINTS = {line = 'fill="none" stroke-width="1.5"', area = 'fill-opacity="0.2" stroke-width="1.5"',
                dot = 'stroke-width="4"', bar = 'stroke-width="0"', bin = 'fill-opacity="0.7"'}
-- Viridis, and the steps that an image takes along it.
local SCALE, SHADES = {0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962, 0xaddc30, 0xfde725}, 64
-- Many points fall into cells of so many pixels. With an image's greatest size, that bounds the file's.
local POINT_CELL, IMAGE_CELLS = 2, 400
local ENTITIES = {["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;"}

--- The area within the axes, in pixels.
---@class plot.Box
---@field left number
---@field right number
---@field top number
---@field bottom number

--- To a tenth, with a point in any locale.
---@param value number not negative
---@return string
local function number(value)
  local tenths = math.floor(value * 10 + 0.5)
  return format(tenths % 10 == 0 and "%d" or "%d.%d", tenths // 10, tenths % 10)
end

--- Of what XML forbids, U+FFFE and U+FFFF are all that printable text can hold.
---@param text string
---@return string
local function in_xml(text) return (gsub(text, "\239\191[\190\191]", "\u{FFFD}")) end

---@param x number
---@param y number
---@param words string printable
---@param attributes string?
---@return string
local function text_at(x, y, words, attributes)
  local escaped = gsub(words, "[&<>]", ENTITIES)
  return format('<text x="%s" y="%s"%s>%s</text>', number(x), number(y), attributes or "", escaped)
end

--- A series as a group of shapes. Lines come again dashed after the last colour, and other marks paler.
---@param series integer
---@param mark string
---@param shapes number[][][] in pixels
---@return string
local function figure(series, mark, shapes)
  local colour, round = COLOURS[(series - 1) % #COLOURS + 1], (series - 1) // #COLOURS % #DASHES + 1
  local parts, is_line = {}, mark == "line" or mark == "area"
  for k, shape in ipairs(shapes) do
    local corners, x, y = {}, nil, nil
    for _, point in ipairs(shape) do
      x, y = number(point[1]), number(point[2])
      if corners[#corners] ~= x .. "," .. y then corners[#corners + 1] = x .. "," .. y end
    end
    if is_line then -- one that stays in its place would not show, so it is a dot
      parts[k] = #corners > 1 and format('<polyline points="%s"/>\n', concat(corners, " "))
        or format('<circle cx="%s" cy="%s" r="2" fill="%s" stroke="none"/>\n', x, y, colour)
    elseif mark == "dot" then
      parts[k] = format("M%sL%s,%s", corners[1], x, y)
    else
      parts[k] = format("M%sH%sV%sH%sz", corners[1], x, y, number(shape[1][1]))
    end
  end
  local paint = mark == "line" and PAINTS.line or format('fill="%s" %s', colour, PAINTS[mark])
  return format(is_line and '<g stroke="%s" %s%s>\n%s</g>' or '<g stroke="%s" %s opacity="%s"><path d="%s"/></g>',
    colour, paint, (is_line and DASHES or OPACITIES)[round], concat(parts))
end

--- Rows of fractions as shades that fill a rectangle. Equal neighbours make one stroke.
---@param rows number[][]
---@param box plot.Box
---@return string
local function image(rows, box)
  local strokes = {}
  for shade = 0, SHADES - 1 do strokes[shade] = {} end
  for y, row in ipairs(rows) do
    local from, shade = 0, layout.step(row[1], SHADES)
    for x = 1, #row do
      local following = row[x + 1] and layout.step(row[x + 1], SHADES)
      if following ~= shade then
        if shade then table.insert(strokes[shade], format("M%d %dh%d", from, y, x - from)) end
        from, shade = x, following
      end
    end
  end
  local parts = {format('<svg x="%s" y="%s" width="%s" height="%s" viewBox="0 0.5 %d %d" %s>', number(box.left),
    number(box.top), number(box.right - box.left), number(box.bottom - box.top), #rows[1], #rows,
    'preserveAspectRatio="none" stroke-linecap="butt" shape-rendering="crispEdges"')}
  for shade = 0, SHADES - 1 do
    local k, share = math.modf((shade + 0.5) / SHADES * (#SCALE - 1) + 1)
    local colour = 0
    for shift = 0, 16, 8 do
      local from, to = SCALE[k] >> shift & 255, SCALE[k + 1] >> shift & 255
      colour = colour | math.floor(from + (to - from) * share) << shift
    end
    parts[#parts + 1] = strokes[shade][1] and format('<path stroke="#%06x" d="%s"/>', colour, concat(strokes[shade]))
  end
  return concat(parts, "\n") .. "</svg>"
end

---@param box plot.Box
---@param fraction number
---@return number
local function x_at(box, fraction) return box.left + INSET + fraction * (box.right - box.left - 2 * INSET) end

---@param box plot.Box
---@param fraction number
---@return number
local function y_at(box, fraction) return box.bottom - INSET - fraction * (box.bottom - box.top - 2 * INSET) end

---@param parts string[]
---@param rows plot.Entry[][]
---@param top number
---@param mark string
local function add_legend(parts, rows, top, mark)
  for k, row in ipairs(rows) do
    for _, entry in ipairs(row) do
      local x, y = BORDER + entry.at * CELL, top + (k - 0.5) * ROW
      local from, to, half = x + (mark == "line" and 0 or CELL), x + (KEY - 1) * CELL, mark == "line" and 0 or 5
      local sample = mark == "dot" and {{to - CELL, y}}
        or mark == "area" and {{from, y + half}, {from, y - half}, {to, y - half}, {to, y + half}}
        or {{from, y + half}, {to, y - half}}
      if entry.series then parts[#parts + 1] = figure(entry.series, mark, {sample}) end
      parts[#parts + 1] = text_at(x + (entry.series and KEY * CELL or 0), y + 4, entry.text)
    end
  end
end

---@param parts string[]
---@param box plot.Box
---@param ticks plot.Tick[]
---@param base number the line that they stand under
local function add_labels(parts, box, ticks, base)
  for _, tick in ipairs(ticks) do
    local half = tick.width * CELL / 2
    local x = math.max(half, math.min(x_at(box, tick.at), box.right + BORDER - half))
    parts[#parts + 1] = text_at(x, base + ROW, tick.label, ' text-anchor="middle"')
  end
end

--- Labels, grid lines, and the two base lines. An image has only the ends of the grid.
---@param parts string[]
---@param box plot.Box
---@param frame plot.Frame
---@param has_grid boolean
local function add_axes(parts, box, frame, has_grid)
  local grid = {}
  local top, right = has_grid and box.top or y_at(box, 0), has_grid and box.right or x_at(box, 0)
  for _, tick in ipairs(frame.side) do
    local y = y_at(box, tick.at)
    grid[#grid + 1] = format("M%s %sH%s", number(box.left - TICK), number(y), number(right))
    parts[#parts + 1] = text_at(box.left - 2 * TICK, y + 4, tick.label, ' text-anchor="end"')
  end
  for _, tick in ipairs(frame.bottom) do
    grid[#grid + 1] = format("M%s %sV%s", number(x_at(box, tick.at)), number(top), number(box.bottom + TICK))
  end
  add_labels(parts, box, frame.bottom, box.bottom)
  parts[#parts + 1] = format('<path d="%s" stroke="#e2e2e2"/>', concat(grid))
  parts[#parts + 1] = format('<path d="M%s %sV%sH%s" fill="none" stroke="#888"/>', number(box.left), number(box.top),
    number(box.bottom), number(box.right))
end

--- An image, under its colour scale.
---@param parts string[]
---@param chart plot.Chart
---@param page plot.Page
---@param box plot.Box
local function add_image(parts, chart, page, box)
  local left, right, top, bottom, shades = x_at(box, 0), x_at(box, 1), y_at(box, 1), y_at(box, 0), {}
  local scale, base = layout.level_axis(chart.scale, page, right - left), box.top - ROW - TICK
  for k = 1, SHADES do shades[k] = (k - 0.5) / SHADES end
  parts[#parts + 1] = image({shades}, {left = left, right = right, top = box.top - 2 * ROW, bottom = base})
  for _, tick in ipairs(scale.ticks) do
    parts[#parts + 1] = format('<path d="M%s %sv%d" stroke="#888"/>', number(x_at(box, tick.at)), number(base), TICK)
  end
  add_labels(parts, box, scale.ticks, base)
  local rows = chart.style.trace(chart, {x = scale, y = scale, across = math.floor(math.min(right - left, IMAGE_CELLS)),
                                         up = math.floor(math.min(bottom - top, IMAGE_CELLS))})
  parts[#parts + 1] = image(rows, {left = left, right = right, top = top, bottom = bottom})
end

---@param parts string[]
---@param chart plot.Chart
---@param top number
---@param width integer
---@param height integer?
---@return number width, number height that the chart takes
local function add_body(parts, chart, top, width, height)
  local below = BORDER + ROW * (layout.has_caption(chart) and 2 or 1)
  local page = {width = width - 2 * BORDER, height = (height or USUAL_HEIGHT) - top - below, fixed = height ~= nil,
                cell = CELL, row = ROW, bar = BAR, margin = TICK, inset = INSET, x_gap = TICK_DISTANCE,
                y_gap = TICK_DISTANCE, aspect = 1, spell = in_xml}
  local frame = layout.frame(chart, page)
  local left = BORDER + frame.left
  local box = {left = left, right = left + frame.width, top = top, bottom = top + frame.height}
  add_axes(parts, box, frame, not chart.scale)
  if frame.caption then
    local text = layout.fit(in_xml(frame.caption), math.floor((frame.width - 2 * INSET) / CELL))
    parts[#parts + 1] = text_at(x_at(box, 0.5), box.bottom + 2 * ROW + TICK, text, ' text-anchor="middle"')
  end
  if chart.scale then
    add_image(parts, chart, page, box)
  else
    local cell = chart.mark == "dot" and POINT_CELL or 1
    local across, up = (frame.width - 2 * INSET) // cell, (frame.height - 2 * INSET) // cell
    for index, shapes in ipairs(layout.figures(chart, frame, across, up)) do
      for _, shape in ipairs(shapes) do
        for _, point in ipairs(shape) do point[1], point[2] = x_at(box, point[1]), y_at(box, point[2]) end
      end
      parts[#parts + 1] = figure(index, chart.mark, shapes)
    end
  end
  return box.right + BORDER, box.bottom + below
end

--- Without a width or a height, it takes what its content needs.
---@param chart plot.Chart
---@param given_width integer?
---@param given_height integer?
---@return string
function svg.draw(chart, given_width, given_height)
  local width, height = given_width or USUAL_WIDTH, given_height or USUAL_HEIGHT
  local parts, top, title_width = {'<rect width="100%" height="100%" fill="#fff"/>'}, BORDER, 0
  if chart.title then
    local title, cells = layout.fit(in_xml(chart.title), (width - 2 * BORDER) // TITLE_CELL)
    parts[#parts + 1], top = text_at(BORDER, top + 14, title, ' font-size="15" font-weight="bold"'), top + TITLE_ROW
    title_width = cells * TITLE_CELL + 2 * BORDER
  end
  if chart.y_extent then
    local space = {width = math.floor((width - 2 * BORDER) / CELL), rows = height // 4 // ROW, key = KEY, gap = 2,
                   spell = in_xml}
    local legend = layout.legend(chart, space)
    add_legend(parts, legend, top, chart.mark)
    width, height = add_body(parts, chart, top + (chart.scale and 2 or #legend) * ROW + INSET, width, given_height)
    width, height = given_width or math.max(width, title_width), given_height or height
  else
    parts[#parts + 1] = text_at(width / 2, height / 2, layout.NOTHING, ' text-anchor="middle"')
  end
  return format('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %d %d" %s %s>\n%s\n',
    width, height, width, height, 'font-family="sans-serif" font-size="12" fill="#333"',
    'stroke-linecap="round" stroke-linejoin="round"', concat(parts, "\n") .. "\n</svg>")
end

return svg
