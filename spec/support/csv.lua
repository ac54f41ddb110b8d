-- Reading CSV from strings, and comparing what comes out.
local support = require "spec.support"

local csv = {}

function csv.read(text, options) return support.gpu.read_csv(support.file("data.csv", text), options) end

-- Takes the fragments that the error must hold.
function csv.refuses(text, options, ...) support.fails(function() csv.read(text, options) end, ...) end

-- The type and the values, with "nan" for NaN so that they compare.
function csv.contents(x)
  local values = x:totable()
  for i, value in ipairs(values) do
    if value ~= value then values[i] = "nan" end
  end
  return {x.labels and "text" or x.dtype, values}
end

-- The name, type and values of each column.
function csv.all(t)
  local columns = {}
  for i, name in ipairs(t) do columns[i] = {name, table.unpack(csv.contents(t[name]))} end
  return columns
end

-- A file whose column x has these cells, from line 2 on.
function csv.file_of(cells) return "row,x\n1," .. table.concat(cells, "\n1,") .. "\n" end

return csv
