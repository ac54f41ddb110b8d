-- A sparse matrix times a vector. The matrix arrives as (row, column, value) in any order, and is put into CSR form.
local gpu = require "gpulua"

local size, entries = 1000, 4000
local row = gpu.random(entries, {seed = 1, min = 1, max = size})
local column = gpu.random(entries, {seed = 2, min = 1, max = size})
local value = gpu.random(entries, {seed = 3, normal = true})

-- CSR: the entries sorted by row, and the number that come before each row.
local order = row:argsort()
local columns, values = column:gather(order):eval(), value:gather(order):eval()
local per_row = gpu.scatter(1, row, size, {op = "add"})
local offsets = per_row:offsets():eval()

-- The product itself. An empty row sums to 0.
local x = gpu.range(1, size) / size
local y = (values * x:gather(columns)):sum {offsets = offsets}

print(("%d x %d with %d entries; %d rows are empty"):format(size, size, entries, per_row:eq(0):sum()))
print(("the product has the norm %.4f"):format(math.sqrt((y * y):sum())))

return {row = row, column = column, value = value, x = x, y = y}
