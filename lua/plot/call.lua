-- gpu.plot: from a call's arguments to a chart, and from there to the terminal or a file.

local check = require "gpulua.check"
local destinations = require "plot.destinations"
local gpu = require "gpulua"
local named_columns = require "lib.named_columns"
local styles = require "plot.styles"

local MOST_KEYS, MOST_BINS = 100, 1000

--- That of an array, or of the one that a list stands for.
---@param values any
---@return string
local function kind_of(values)
  if check.is_array(values) then return values.kind end
  return type(values) == "table" and type(rawget(values, 1)) == "string" and "text" or "number"
end

--- Whether it holds series, rather than being one.
---@param input any
---@return boolean
local function is_collection(input)
  if type(input) ~= "table" then return false end
  for key, value in next, input do
    if type(key) == "string" or type(value) == "table" or check.is_array(value) then return true end
  end
  return false
end

--- Takes the column that an option names, or is, out of those that are drawn.
---@param columns plot.Series[]
---@param given any
---@param option string
---@return plot.Series?
local function take(columns, given, option)
  for _, column in ipairs(columns) do
    if column.name == given or rawequal(column.values, given) then
      column.taken = true
      return column
    end
  end
  if type(given) == "string" then check.fail("%s is '%s', but there is no column of that name", option, given) end
  return given ~= nil and {values = given} or nil
end

---@param input any
---@param options table
---@return plot.Series[] drawn, plot.Series? x, any by
local function read_columns(input, options)
  local is_table = is_collection(input)
  local columns, drawn = is_table and named_columns(input, "series") or {}, {} ---@type plot.Series[], plot.Series[]
  local x, by = take(columns, options.x, "x"), take(columns, options.by, "by")
  for _, key in ipairs(is_collection(options.by) and options.by or {}) do take(columns, key, "by") end
  for _, column in ipairs(columns) do
    local kind = not column.taken and kind_of(column.values)
    if kind == "number" then
      drawn[#drawn + 1] = column
    elseif kind and not x and options.style ~= "histogram" and (kind == "date" or options.style == "bars") then
      x = column
    end
  end
  if is_table and #drawn == 0 then check.fail "the table has no column of numbers to draw" end
  return is_table and drawn or {{values = input}}, x, by and by.values
end

---@param input any
---@param options table
---@return plot.Chart
local function read_chart(input, options)
  local columns, x, by = read_columns(input, options)
  local dates = check.flag(options.dates, "dates")
  if dates and not x and options.style ~= "histogram" then check.fail "dates says what x holds, but there is no x" end

  local like = x and x.values
  for _, column in ipairs(columns) do like = check.is_array(like) and like or column.values end
  local x_values = x and check.array(x.values, "x", like)
  if by ~= nil and (type(by) ~= "userdata" or check.is_array(by)) then
    by = gpu.groups(is_collection(by) and by or check.array(by, "by", like))
  end
  if by and not check.is_array(by.ids) then check.expected(by, "by", "keys or a groups object") end
  if by and #by > MOST_KEYS then check.fail("by has %d different keys, and at most %d fit", #by, MOST_KEYS) end
  for _, column in ipairs(columns) do
    local what = column.name and "the series '" .. column.name .. "'" or "the input"
    column.values = check.array(column.values, what, like)
    if column.values.kind == "text" and options.style ~= "histogram" then
      check.fail('%s is text, which can be x or by, or be counted with style = "histogram"', what)
    end
    for _, other in ipairs {{"x", x_values}, {"by", by and by.ids}} do
      if other[2] and #other[2] ~= #column.values then
        check.fail("%s has length %d, but %s has length %d", what, #column.values, other[1], #other[2])
      end
    end
  end
  return {series = columns, x = x_values, x_name = x and x.name, by = by, dates = dates}
end

---@param options table
---@param name string
---@param limits integer[] the least and the most
---@param unit? string
---@return integer?
local function read_size(options, name, limits, unit)
  local size = options[name] ~= nil and check.integer(options[name], name) or nil
  if size and (size < limits[1] or size > limits[2]) then
    check.fail("%s must be from %d to %d%s, not %d", name, limits[1], limits[2], unit and " " .. unit or "", size)
  end
  return size
end

---@param input any
---@param options any
return function(input, options)
  if check.is_array(options) then check.fail "the x values are an option, as in y:plot{x = x}" end
  options = check.options(options, "style", "x", "by", "bins", "dates", "title", "width", "height", "file")
  local name = options.style == nil and "lines" or check.string(options.style, "style")
  local style = styles[name]
    or check.fail("style must be 'lines', 'points', 'bars', 'histogram' or 'image', not '%s'", name)
  for _, option in ipairs {"x", "by", "bins", "dates"} do
    if options[option] ~= nil and not style.takes[option] then check.fail("style '%s' takes no %s", name, option) end
  end
  local title = options.title ~= nil and check.string(options.title, "title") or nil
  local bins = read_size(options, "bins", {1, MOST_BINS})
  local file = options.file ~= nil and check.string(options.file, "file")
  if file and not string.find(file, "%.[sS][vV][gG]$") then
    check.fail("file must end in .svg, the only format that is written, but is '%s'", file)
  end
  local medium = require(file and "plot.svg" or "plot.terminal")
  local width = read_size(options, "width", medium.WIDTHS, medium.UNIT)
  local height = read_size(options, "height", medium.HEIGHTS, medium.UNIT)
  local chart = read_chart(input, options)
  chart.style, chart.title, chart.bins = style, title, bins
  style.prepare(chart)
  local picture = medium.draw(chart, width, height)
  if file then destinations.replace_file(file, picture) else print(picture) end
end
