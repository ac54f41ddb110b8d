-- gpu.write_csv: from a table of columns to the lists of names and arrays that C writes.

local check = require "gpulua.check"
local columns = require "gpulua.columns"
local named_columns = require "gpulua.named_columns"
local printable = require "gpulua.printable"

local layers = {}

layers.write_csv = columns.scoped(function(below, path, input)
  check.string(path, "the path")
  if type(input) ~= "table" then check.expected(input, "the second argument", "a table of columns by name") end
  local names, arrays, seen = {}, {}, {}
  for i, column in ipairs(named_columns(input, "column")) do
    local what = "the column '" .. printable(column.name) .. "'"
    if seen[column.name] then check.fail("%s is listed twice", what) end
    names[i], arrays[i], seen[column.name] = column.name, check.array_or_text(column.values, what), true
    if #arrays[i] ~= #arrays[1] then
      check.fail("%s has length %d, but '%s' has length %d", what, #arrays[i], printable(names[1]), #arrays[1])
    end
  end
  below(path, names, arrays)
end)

return layers
