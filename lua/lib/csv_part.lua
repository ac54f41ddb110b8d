-- A part for the writer of a CSV file, in the order and the types of the first.

local check = require "gpulua.check"
local gpu = require "gpulua"

---@alias gpulua.Header {names: string[], types: table<string, string>, has_rows: boolean?}

---@param x gpulua.Array
---@return string
local function type_of(x) return x.kind == "number" and x.dtype or x.kind end

---@param input table
---@param first gpulua.Header?
---@return table columns
---@return gpulua.Header
return function(input, first)
  local t, columns, types = gpu.table(input), {}, {}
  for _, name in ipairs(t) do
    if first and not first.types[name] then check.fail("the first part had no column '%s'", name) end
    types[name] = type_of(t[name])
  end
  first = first or {names = table.move(t, 1, #t, 1, {}), types = types}
  -- A part without rows has put only its names in the file.
  local fixed = first.has_rows and first.types or types
  for i, name in ipairs(first.names) do
    local x, wanted, values = rawget(t, name), fixed[name], rawget(input, name)
    if not x then check.fail("the part lacks the column '%s', which the first had", name) end
    -- A list of numbers has no type of its own, and numbers after dates count as seconds.
    local is_seconds = wanted == "date" and x.kind == "number"
    if type(values) == "table" and wanted ~= "text" and x.kind == "number" and not is_seconds then
      x = gpu.array(values, wanted)
    end
    if #x > 0 and type_of(x) ~= wanted and not is_seconds and not (x.kind == "date" and wanted == "f64") then
      check.fail("the column '%s' is %s, but in the first part it was %s", name, type_of(x), wanted)
    end
    columns[i], columns[name] = name, x
  end
  return columns, {names = first.names, types = fixed, has_rows = first.has_rows or #t > 0 and #t[t[1]] > 0}
end
