-- The sweep as an SVG chart: a panel for each case, with elements per second against length on logarithmic axes.

local chart = {}

local LEFT, TOP, BOTTOM, GAP, PANEL_WIDTH, PANEL_HEIGHT = 44, 52, 42, 20, 150, 190
local OURS = 'stroke="#0b62d6" stroke-width="2"'
local THEIRS = 'stroke="#d9730d" stroke-width="1.5" stroke-dasharray="4 2"'
local GRID = 'stroke="#e2e2e2"'
local CURVES = { { "peer_seconds", THEIRS }, { "seconds", OURS } }
local SIZES_PER_TICK = 5

---@param point bench.Point
---@param field string
---@return number # log10 of the billions of elements per second
local function level(point, field) return math.log(point.length / point[field] / 1e9, 10) end

---@param all bench.Series[]
---@return integer, integer, integer, integer # the least and greatest size, and the decades around all levels
local function extent(all)
  local first, last, low, high = math.huge, -math.huge, 0, 1
  for _, series in ipairs(all) do
    for _, point in ipairs(series.points) do
      first, last = math.min(first, point.size), math.max(last, point.size)
      for _, curve in ipairs(CURVES) do
        local value = point[curve[1]] and level(point, curve[1]) or 0
        low, high = math.min(low, math.floor(value)), math.max(high, math.ceil(value))
      end
    end
  end
  return first, last, low, high
end

---@param all bench.Series[]
---@return string
function chart.svg(all)
  local width, height = LEFT + #all * (PANEL_WIDTH + GAP), TOP + PANEL_HEIGHT + BOTTOM
  local first, last, low, high = extent(all)
  local parts = {}
  local function add(format, ...) parts[#parts + 1] = format:format(...) end
  local function text(x, y, anchor, words)
    add('<text x="%.0f" y="%.0f" text-anchor="%s">%s</text>', x, y, anchor, words)
  end
  local function line(x1, y1, x2, y2, style) add('<path d="M%.1f %.1fL%.1f %.1f" %s/>', x1, y1, x2, y2, style) end
  local function y_of(value) return TOP + PANEL_HEIGHT * (high - value) / (high - low) end

  add('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %d %d" %s>', width, height, width,
    height, 'font-family="sans-serif" font-size="12" fill="#333"')
  add('<rect width="100%%" height="100%%" fill="#fff"/>')
  text(LEFT, 20, "start", "Billions of elements per second")
  text((LEFT + width - GAP) / 2, height - 6, "middle", "Length")
  for k, entry in ipairs { { "gpulua", OURS }, { "peer", THEIRS } } do
    local x = width - GAP - 230 + 86 * k
    line(x, 16, x + 22, 16, entry[2])
    text(x + 28, 20, "start", entry[1])
  end
  for decade = low, high do text(LEFT - 6, y_of(decade) + 4, "end", ("%g"):format(10 ^ decade)) end

  for k, series in ipairs(all) do
    local left = LEFT + (k - 1) * (PANEL_WIDTH + GAP)
    local function x_of(size) return left + PANEL_WIDTH * (size - first) / math.max(1, last - first) end
    local has_peer = series.points[1] and series.points[1].peer_seconds
    text(left, TOP - 8, "start", ('<tspan font-weight="bold">%s</tspan>%s')
      :format(series.case.label, has_peer and (" (%s)"):format(series.case.peer) or ""))
    for decade = low, high do line(left, y_of(decade), left + PANEL_WIDTH, y_of(decade), GRID) end
    for size = last, first, -SIZES_PER_TICK do
      line(x_of(size), TOP, x_of(size), TOP + PANEL_HEIGHT, GRID)
      text(x_of(size), TOP + PANEL_HEIGHT + 18, "middle", ('2<tspan dy="-5" font-size="9">%d</tspan>'):format(size))
    end
    for _, curve in ipairs(CURVES) do
      local corners = {}
      for _, point in ipairs(series.points) do
        if point[curve[1]] then
          corners[#corners + 1] = ("%.1f,%.1f"):format(x_of(point.size), y_of(level(point, curve[1])))
        end
      end
      add('<polyline points="%s" fill="none" %s/>', table.concat(corners, " "), curve[2])
    end
  end
  add("</svg>\n")
  return table.concat(parts, "\n")
end

return chart
