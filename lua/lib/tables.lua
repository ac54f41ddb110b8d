-- The calls on whole tables of columns, by their public names.

local check = require "gpulua.check"
local gpu = require "gpulua"
local grid = require "lib.grid"
local printable = require "lib.printable"

local unpack = table.unpack

local MAX_SELECTED, WIDTH, NAN = 8, 120, 0 / 0
local STATISTICS = {"mean", "std", "min", "median", "max"}

local tables = {}

--- Calls one of the module's functions, and adds the column's name to its error.
---@param name string of the column
---@param call function
---@param ... any
---@return gpulua.Array
local function for_column(name, call, ...)
  local ok, result = pcall(call, ...)
  if ok then return result end
  local head, tail = string.match(tostring(result), "^(.-%f[%l]" .. check.name_of(call) .. ": )(.*)")
  error(head and head .. "the column '" .. printable(name) .. "': " .. tail or result, 0)
end

---@param input table
---@param mask any
---@param options any
---@return gpulua.Columns
function tables.select(input, mask, options)
  if options ~= nil then check.fail "a table takes no options" end
  local t = gpu.table(input)
  for first = 1, #t, MAX_SELECTED do
    local columns = {}
    for k = first, math.min(#t, first + MAX_SELECTED - 1) do columns[#columns + 1] = t[t[k]] end
    for k, kept in ipairs {gpu.select(columns, mask)} do t[t[first + k - 1]] = kept end
  end
  return t
end

--- One fill serves the columns of its kind, and the others keep their default.
---@param name string
---@param x gpulua.Array
---@param fills any
---@return any
local function fill_for(name, x, fills)
  if type(fills) == "table" then return fills[name] end
  if x.kind == (type(fills) == "string" and "text" or "number") then return fills end
end

---@param input table
---@param rows any
---@param options any
---@return gpulua.Columns
function tables.gather(input, rows, options)
  local t = gpu.table(input)
  options = check.options(options, "base", "bounds", "where", "fill")
  local fills = options.fill
  if type(fills) == "table" then
    for name in next, fills do local _ = t[check.string(name, "a name in fill")] end
  end
  if not check.is_array(rows) then rows = check.array(rows, "the map", t[t[1]]) end
  for _, name in ipairs(t) do
    options.fill = fill_for(name, t[name], fills)
    t[name] = for_column(name, gpu.gather, t[name], rows, options)
  end
  return t
end

---@param input table
---@param ... any
---@return gpulua.Columns
function tables.slice(input, ...)
  local t = gpu.table(input)
  for _, name in ipairs(t) do t[name] = t[name]:slice(...) end
  return t
end

---@param input table
---@param options any
---@return gpulua.Columns
function tables.sort(input, options)
  local t, keys = gpu.table(input), {}
  options = check.options(options, "keys", "descending")
  local names = type(options.keys) == "string" and {options.keys} or options.keys
  if type(names) ~= "table" or not names[1] then check.fail "the option keys must name a column, or list several" end
  for k, name in next, names do keys[k] = t[check.string(name, "each of the keys")] end
  local order <close> = gpu.argsort(keys, {descending = options.descending})
  return tables.gather(t, order)
end

--- Of the parts that have rows, since an empty file's columns have arbitrary types. Lists adapt to the arrays.
---@param name string
---@param parts table[] as they were given
---@return gpulua.Array?
local function concat_column(name, parts)
  local columns, kind = {}, nil
  for i, part in ipairs(parts) do
    local x = rawget(part, name) or {}
    if check.is_array(x) and #x > 0 then
      kind = kind or x.kind
      if x.kind ~= kind then
        check.fail("the column '%s' changes from %s to %s in part %d; read_csv's option 'types' reads all files alike",
                   name, kind, x.kind, i)
      end
    end
    if #x > 0 then columns[#columns + 1] = x end
  end
  return columns[1] and for_column(name, gpu.concat, unpack(columns))
end

---@param ... any
---@return gpulua.Columns
function tables.concat(...)
  local parts, t, first = table.pack(...), nil, nil
  for i = 1, parts.n do
    if type(parts[i]) ~= "table" then check.expected(parts[i], "part " .. i, "a table of columns, like the first") end
    if next(parts[i]) then
      local part = gpu.table(parts[i])
      t, first = t or part, first or i
      for _, name in ipairs(t) do
        if not rawget(part, name) then check.fail("part %d lacks the column '%s' of part %d", i, name, first) end
      end
      for _, name in ipairs(part) do
        if not rawget(t, name) then check.fail("part %d lacks the column '%s' of part %d", first, name, i) end
      end
    end
  end
  t = t or gpu.table {}
  for _, name in ipairs(t) do t[name] = concat_column(name, parts) or t[name]:copy() end
  return t
end

---@param x gpulua.Array
---@return table<string, number> by the columns of `describe` that apply to it
local function summarize(x)
  if x.kind == "text" then return {count = x:ne "":sum()} end
  local numbers, options = x:cast "f64", {skipnan = true, empty = NAN}
  local row = {count = numbers:count {skipnan = true}}
  if x.kind == "date" then
    row.earliest, row.latest = numbers:min(options), numbers:max(options)
  else
    for _, name in ipairs(STATISTICS) do row[name] = numbers[name](numbers, options) end
  end
  return row
end

--- A column has one kind, so dates cannot stand among the statistics of numbers, and get columns of their own.
---@param input any
---@return gpulua.Columns
function tables.describe(input)
  local t, rows, has_dates = gpu.table(check.is_array(input) and {[""] = input} or input), {}, false
  for i, name in ipairs(t) do
    rows[i], has_dates = check.scoped(summarize, t[name]), has_dates or t[name].kind == "date"
    rows[i].column, rows[i].gaps = name, #t[name] - rows[i].count
  end
  local function column(name)
    local values = {}
    for i, row in ipairs(rows) do values[i] = row[name] or NAN end
    return gpu.array(values)
  end
  local result = gpu.table {}
  for _, name in ipairs {"column", "count", "gaps", unpack(STATISTICS)} do result[name] = column(name) end
  for _, name in ipairs(has_dates and {"earliest", "latest"} or {}) do result[name] = column(name):cast "date" end
  return result
end

--- An array with a shape has a row for each line along its last axis.
---@param x gpulua.Array
---@return table
local function as_columns(x)
  local shape, columns = x.shape or {}, {}
  if #shape < 2 or #x == 0 then return {[""] = x} end
  local flat = x:copy():reshape {#x}
  for k = 1, shape[#shape] do columns[k] = flat:slice(k, -1, shape[#shape]) end
  return columns
end

---@param value any
---@param what string
---@return integer?
local function read_limit(value, what)
  local limit = value == math.huge and math.maxinteger or value ~= nil and check.integer(value, what) or nil
  if limit and limit < 0 then check.fail("%s must not be negative, but is %d", what, limit) end
  return limit
end

---@param input any
---@param options any
function tables.show(input, options)
  options = check.options(options, "rows", "width", "zone")
  local rows, width = read_limit(options.rows, "rows"), read_limit(options.width, "width")
  print(check.scoped(function()
    if options.zone ~= nil then gpu.date({}, "offset", {zone = options.zone}) end -- refuses an unknown name
    local t = gpu.table(check.is_array(input) and as_columns(input) or input)
    for _, name in ipairs(t) do
      local x = t[name]
      if options.zone ~= nil and x.kind == "date" then t[name] = x + x:date("offset", {zone = options.zone}) end
    end
    return grid(t, t, width or WIDTH, rows)
  end))
end

return tables
