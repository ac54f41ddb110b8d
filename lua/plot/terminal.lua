-- A chart as lines of text.

local axes = require "plot.axes"
local destinations = require "plot.destinations"
local layout = require "plot.layout"

local concat, format, rep, dot_at = table.concat, string.format, string.rep, layout.step

local terminal = {WIDTHS = {32, 1000}, HEIGHTS = {10, 1000}, UNIT = "characters"}

local USUAL_WIDTH, USUAL_HEIGHT, PROMPT_ROWS = 80, 22, 2
local ROWS_PER_TICK, MARKS_PER_LINE = 2, 4
-- Settles on which side of a cell's edge a place falls that, but for rounding, lies on it.
local NUDGE = 1e-9
-- The terminal's own blue, red, green, magenta, cyan and yellow, which suit its background.
local COLOURS = {34, 31, 32, 35, 36, 33}
local MARKS = "*ox#@%=&abcdefghkmnpqrstuvwyz"
-- Viridis among the terminal's 256 colours, and its stand-in without them.
local SCALE, SHADES = {53, 54, 55, 25, 31, 36, 71, 77, 113, 149, 185, 226}, ".:-=+*#%@"
-- The end of a bar, by the eighths of a cell that it fills.
local ENDS = {up = "▁▂▃▄▅▆▇█", down = "▔▔▀▀▀███", right = "▏▎▍▌▋▊▉█", left = "▕▕▐▐▐███"}
local SAMPLES = {dot = "•", bar = "█", bin = "█"}
local BOXES = {side = "│", y_tick = "┤", corner = "└", base = "─", x_tick = "┬"}
local ASCII = {side = "|", y_tick = "+", corner = "+", base = "-", x_tick = "+"}

-- The cells of a terminal as a surface to draw lines on: Braille patterns of 2 by 4 dots, or one mark for each cell.

local BRAILLE = 0x2800
-- The bit of each dot, by column and then by row.
local DOTS = {{0x01, 0x02, 0x04, 0x40}, {0x08, 0x10, 0x20, 0x80}}

---@class plot.Cell
---@field dots integer their bits, or the eighths that a bar fills
---@field series integer the last to be drawn there
---@field mark string? is shown in place of the dots

---@class plot.Canvas
---@field columns integer
---@field rows integer
---@field across integer dots in a cell
---@field down integer
---@field cells table<integer, plot.Cell> by row * columns + column, from 0 at the top left

--- Draws the lines of a series.
---@param surface plot.Canvas
---@param lines plot.Shape[]
---@param series integer
---@return plot.Cell[] touched from left to right
local function draw_lines(surface, lines, series)
  local across, down, cells, touched = surface.across, surface.down, surface.cells, {}
  local width, height = surface.columns * across, surface.rows * down
  local function set(x, y)
    local index = y // down * surface.columns + x // across
    local cell = cells[index] or {dots = 0}
    if cell.series ~= series then touched[#touched + 1] = cell end
    cells[index], cell.series, cell.dots = cell, series, cell.dots | DOTS[x % across + 1][y % down + 1]
  end
  for _, line in ipairs(lines) do
    local from_x, from_y
    for _, point in ipairs(line) do
      local x, y = dot_at(point[1], width), height - 1 - dot_at(point[2], height)
      local dx, dy = (from_x or x) - x, (from_y or y) - y
      local steps = math.max(math.abs(dx), math.abs(dy), 1)
      for back = steps - 1, 0, -1 do
        set(x + (2 * dx * back + steps) // (2 * steps), y + (2 * dy * back + steps) // (2 * steps))
      end
      from_x, from_y = x, y
    end
  end
  return touched
end

--- Widens an axis of bars so that 0 lies between two cells, since a cell shows only one bar's end.
---@param axis plot.Axis
---@param cells integer
local function align_zero(axis, cells)
  if axis.low >= 0 or axis.high <= 0 then return end
  local below = math.max(1, math.min(math.floor(axes.fraction(axis, 0) * cells + 0.5), cells - 1))
  local unit = math.max(-axis.low / below, axis.high / (cells - below))
  axis.low, axis.high = axes.finite(-below * unit), axes.finite((cells - below) * unit)
  for _, tick in ipairs(axis.ticks) do tick.at = axes.fraction(axis, tick.value) + NUDGE end
end

--- Draws the bars of a series, in blocks or with its mark. Where several meet in a cell, the longest shows.
---@param surface plot.Canvas
---@param bars plot.Shape[]
---@param series integer
---@param turned boolean
---@param even boolean whether all are as thick, rather than each reaching the next
---@param mark string?
local function draw_bars(surface, bars, series, turned, even, mark)
  local along, size = turned and 1 or 2, {surface.columns, surface.rows}
  local function edge(point, axis) return math.floor(point[axis] * size[axis] + 0.5 + NUDGE) end
  for _, bar in ipairs(bars) do
    local foot, tip, side = bar[1], bar[2], 3 - along
    local first, last = math.min(edge(foot, side), edge(tip, side)), math.max(edge(foot, side), edge(tip, side)) - 1
    if even then last = first + math.floor(math.abs(tip[side] - foot[side]) * size[side] + NUDGE) - 1 end
    local base, length = edge(foot, along), (tip[along] - foot[along]) * size[along]
    local ends = ENDS[length > 0 and (turned and "right" or "up") or turned and "left" or "down"]
    local eighths = math.max(1, math.floor(math.abs(length) * 8 + 0.5))
    for k = 0, (eighths - 1) // 8 do
      local filled, at = math.min(eighths - 8 * k, 8), length > 0 and base + k or base - 1 - k
      local glyph = not mark and string.sub(ends, 3 * filled - 2, 3 * filled) or filled >= 4 and mark or k == 0 and "."
      for across = math.min(first, size[side] - 1), math.max(first, last) do
        local column, row = turned and at or across, surface.rows - 1 - (turned and across or at)
        local index = row * surface.columns + column
        local inside = column >= 0 and column < surface.columns and row >= 0
        if glyph and inside and filled > (surface.cells[index] or {dots = 0}).dots then
          surface.cells[index] = {dots = filled, series = series, mark = glyph}
        end
      end
    end
  end
end

--- One row as text, without the blanks at its end.
---@param surface plot.Canvas
---@param row integer
---@param paint fun(text: string, series: integer): string
---@return string
local function row_text(surface, row, paint)
  local parts, run = {}, ""
  for column = 0, surface.columns - 1 do
    local index = row * surface.columns + column
    local cell, following = surface.cells[index], column < surface.columns - 1 and surface.cells[index + 1]
    if cell then
      run = run .. (cell.mark or utf8.char(BRAILLE + cell.dots))
      if not following or following.series ~= cell.series then parts[#parts + 1], run = paint(run, cell.series), "" end
    else
      parts[#parts + 1] = " "
    end
  end
  while parts[#parts] == " " do parts[#parts] = nil end
  return table.concat(parts)
end

-- The chart around it.

---@class plot.Look
---@field braille boolean
---@field has_colours boolean
---@field box table<string, string>
---@field mark (fun(series: integer): string)? where dots and colours do not tell the series apart
---@field paint fun(text: string, series: integer): string
---@field spell fun(text: string): string

---@param series integer
---@return string
local function mark_of(series) return string.char(string.byte(MARKS, (series - 1) % #MARKS + 1)) end

---@param text string
---@param series integer
---@return string
local function coloured(text, series)
  return "\27[" .. COLOURS[(series - 1) % #COLOURS + 1] .. "m" .. text .. "\27[0m"
end

---@param text string
---@return string
local function in_ascii(text) return (string.gsub(text, "[\128-\255][\128-\191]*", "?")) end

---@param text string
---@return string
local function unchanged(text) return text end

---@param locale string
---@param has_colours boolean
---@param series_count integer
---@return plot.Look
local function choose_look(locale, has_colours, series_count)
  local is_utf8 = string.find(locale, "[uU][tT][fF]%-?8") ~= nil
  return {
    braille = is_utf8, has_colours = has_colours, box = is_utf8 and BOXES or ASCII,
    mark = (not is_utf8 or series_count > (has_colours and #COLOURS or 1)) and mark_of or nil,
    paint = has_colours and coloured or unchanged, spell = is_utf8 and unchanged or in_ascii,
  }
end

---@param rows plot.Entry[][]
---@param look plot.Look
---@param gap integer
---@param sample string
---@return string[]
local function legend_lines(rows, look, gap, sample)
  local lines = {}
  for k, row in ipairs(rows) do
    local entries = {}
    for n, entry in ipairs(row) do
      local key = entry.series and look.paint(look.mark and look.mark(entry.series) or sample, entry.series)
      entries[n] = key and key .. " " .. entry.text or entry.text
    end
    lines[k] = concat(entries, rep(" ", gap))
  end
  return lines
end

---@param chart plot.Chart
---@param surface plot.Canvas
---@param frame plot.Frame
---@param look plot.Look
local function draw_series(chart, surface, frame, look)
  if chart.mark == "bar" or chart.mark == "bin" then
    align_zero(frame.y, frame.turned and surface.columns or surface.rows)
    for index, bars in ipairs(layout.figures(chart, frame, surface.columns, surface.rows)) do
      draw_bars(surface, bars, index, frame.turned, chart.mark == "bar", look.mark and look.mark(index))
    end
    return
  end
  local figures = layout.figures(chart, frame, surface.columns * surface.across, surface.rows * surface.down)
  local touched = {}
  for index, lines in ipairs(figures) do touched[index] = draw_lines(surface, lines, index) end
  if not look.mark then return end
  -- Among dots a few marks name a line. Each series has them in other places, so that they hide no others.
  for index, cells in ipairs(touched) do
    local marks = look.braille and chart.mark ~= "dot" and math.min(MARKS_PER_LINE, #cells) or #cells
    local offset = index / (#touched + 1)
    for k = 0, marks - 1 do
      local cell = cells[math.floor((k + offset) * #cells / marks) + 1]
      cell.mark, cell.series = look.mark(index), index
    end
  end
end

--- Rows of fractions as so many lines of text. With colours, a cell holds two rows.
---@param rows number[][]
---@param columns integer
---@param count integer
---@param look plot.Look
---@return string[]
local function image_lines(rows, columns, count, look)
  local lines = {}
  for line = 1, count do
    local cells = {}
    for column = 1, columns do
      local function shade(down, shades)
        local row = rows[dot_at((line - 1 + down) / count, #rows) + 1]
        local step = dot_at(row[dot_at((column - 0.5) / columns, #row) + 1], shades)
        return step and step + 1
      end
      if look.has_colours and look.braille then
        local upper, lower = SCALE[shade(0.25, #SCALE)], SCALE[shade(0.75, #SCALE)]
        cells[column] = upper and lower and format("\27[38;5;%d;48;5;%dm▀\27[0m", upper, lower)
          or (upper or lower) and format("\27[38;5;%dm%s\27[0m", upper or lower, upper and "▀" or "▄") or " "
      else
        local step = shade(0.5, #SHADES)
        cells[column] = step and string.sub(SHADES, step, step) or " "
      end
    end
    lines[line] = concat(cells)
  end
  return lines
end

--- The base line, and the labels under it.
---@param ticks plot.Tick[]
---@param columns integer
---@param margin integer the columns before them
---@param box table<string, string>
---@return string, string
local function x_axis_lines(ticks, columns, margin, box)
  local base, labels, used = {}, "", 0
  for column = 1, columns do base[column] = box.base end
  for _, tick in ipairs(ticks) do
    local column = dot_at(tick.at, columns)
    local start = math.max(0, math.min(margin + column - tick.width // 2, margin + columns - tick.width))
    base[column + 1] = box.x_tick
    -- A label that the edge has pushed inwards may no longer have room.
    if used == 0 or start > used then
      labels, used = labels .. rep(" ", start - used) .. tick.label, start + tick.width
    end
  end
  return rep(" ", margin - 1) .. box.corner .. concat(base), labels
end

---@param chart plot.Chart
---@param page plot.Page
---@param look plot.Look
---@param lines string[] is added to
local function add_body(chart, page, look, lines)
  local frame = layout.frame(chart, page)
  local margin, columns, rows, body = frame.left, frame.width, frame.height, {}
  if chart.scale then
    local scale, shades = layout.level_axis(chart.scale, page, columns), {}
    for k = 1, columns do shades[k] = (k - 0.5) / columns end
    lines[#lines + 1] = rep(" ", margin) .. image_lines({shades}, columns, 1, look)[1]
    lines[#lines + 1] = select(2, x_axis_lines(scale.ticks, columns, margin, look.box))
    local up = rows * (look.has_colours and look.braille and 2 or 1)
    body = image_lines(chart.style.trace(chart, {x = scale, y = scale, across = columns, up = up}), columns, rows, look)
  else
    local surface = {columns = columns, rows = rows, cells = {},
                     across = look.braille and 2 or 1, down = look.braille and 4 or 1}
    draw_series(chart, surface, frame, look)
    for row = 1, rows do body[row] = row_text(surface, row - 1, look.paint) end
  end

  local ticks = {}
  for _, tick in ipairs(frame.side) do ticks[rows - dot_at(tick.at, rows)] = tick end
  for row, text in ipairs(body) do
    local tick = ticks[row]
    lines[#lines + 1] = rep(" ", margin - (tick and tick.width + 2 or 1))
      .. (tick and tick.label .. " " .. look.box.y_tick or look.box.side) .. text
  end
  lines[#lines + 1], lines[#lines + 2] = x_axis_lines(frame.bottom, columns, margin, look.box)
  if frame.caption then
    local text, cells = layout.fit(look.spell(frame.caption), columns)
    lines[#lines + 1] = rep(" ", margin + (columns - cells) // 2) .. text
  end
end

---@param size integer
---@param limits integer[]
---@return integer
local function within(size, limits) return math.max(limits[1], math.min(size, limits[2])) end

---@param chart plot.Chart
---@param width integer?
---@param height integer?
---@return string
function terminal.draw(chart, width, height)
  local locale, has_colours, columns, rows = destinations.terminal()
  local look = choose_look(locale, has_colours, #chart.series)
  width = width or within(columns or USUAL_WIDTH, terminal.WIDTHS)
  local fixed = height ~= nil
  height = height or within(math.min(rows and rows - PROMPT_ROWS or USUAL_HEIGHT, USUAL_HEIGHT), terminal.HEIGHTS)

  local lines = {chart.title and (layout.fit(look.spell(chart.title), width))}
  if not chart.y_extent then return concat(lines) .. (chart.title and "\n(" or "(") .. layout.NOTHING .. ")" end
  local space = {width = width, rows = height // 4, key = 2, gap = 3, spell = look.spell}
  local legend = legend_lines(layout.legend(chart, space), look, space.gap, SAMPLES[chart.mark] or "━")
  table.move(legend, 1, #legend, #lines + 1, lines)
  height = height - #lines - 2 - (layout.has_caption(chart) and 1 or 0) - (chart.scale and 2 or 0)
  add_body(chart, {width = width, height = height, fixed = fixed, cell = 1, row = 1, bar = 1, margin = 2, inset = 0,
                   x_gap = 4, y_gap = ROWS_PER_TICK, aspect = 0.5, spell = look.spell}, look, lines)
  return concat(lines, "\n")
end

return terminal
