-- The cases on rows, columns and halves. Their checks use flat arrays alone.
local gpu = require "gpulua"
local formulas = require "formulas"
local measure = require "measure"
local variants = require "variants"

local input, like = variants.input, variants.like

local cases = {}

---@param case bench.Case
local function add(case) cases[#cases + 1] = case end

-- As many whole rows as there are. Without a width, they make a square.
---@param x any
---@param width? integer
---@return any # the rows
---@return integer # their width
local function rows_of(x, width)
  width = math.min(width or math.floor(math.sqrt(#x)), #x)
  return x:slice(1, #x // width * width):reshape { -1, width }, width
end

---@param x any
---@return any
local function flat(x) return x:reshape { -1 } end

-- For each element, from 0.
---@param x any
---@param width integer
---@return any[] # its column and its row: so, by axis, the line that it is in
local function lines_of(x, width)
  local position = gpu.range(0, #x - 1)
  return { position % width, position // width }
end

-- Of whole numbers, each of which has the weight of its key.
---@param values any
---@param keys any
---@return integer
local function weigh(values, keys) return (flat(values):cast "i64" * formulas.checksum_weight(keys)):sum() end

-- Each takes the result, the rows, their width and the axis.
---@type table<string, fun(result: any, x: any, width: integer, axis: integer): boolean>
local CHECKS = {}

function CHECKS.sum(sums, x, width, axis)
  return weigh(sums, gpu.range(0, #sums - 1)) == weigh(x, lines_of(x, width)[axis])
end

function CHECKS.scan(sums, x, width, axis)
  local before = gpu.where(lines_of(x, width)[3 - axis]:eq(0), 0, flat(sums):shift(axis == 1 and width or 1))
  return (flat(sums) - before):equals(flat(x))
end

function CHECKS.sort(sorted, x, width)
  local column, row = table.unpack(lines_of(x, width))
  local function checksum(values) return weigh(formulas.checksum_weight(flat(values):cast "i64"), row) end
  return (column:eq(0) | flat(sorted):shift(1):le(flat(sorted))):all() and checksum(sorted) == checksum(x)
end

local long = {
  row = "rows", length = 100000000, min_passes = 0, max_passes = math.huge, inputs = { input("small", "f32") },
  result = "f32", bytes = 8,
}
local noise = input("noise", "f32")

---@param name string of the operation
---@param axis integer
---@param width? integer
---@return bench.Case
local function along(name, axis, width)
  local options = { axis = axis }
  return like(long, {
    label = ("%s of %s of %s"):format(name, axis == 1 and "columns" or "rows",
                                      not width and "a square" or axis == 1 and "width " .. width or width),
    inputs = name == "sort" and { noise } or nil, bytes = name == "sum" and 4 or 8,
    run = function(x) return gpu[name]((rows_of(x, width)), options) end,
    check = function(result, x)
      local rows, own_width = rows_of(x, width)
      return CHECKS[name](result, rows, own_width, axis)
    end,
  })
end

---@param case bench.Case
---@param work string
---@param milliseconds number
local function add_beside_torch(case, work, milliseconds)
  add(like(case, { peer = "PyTorch", libraries = { "PyTorch" }, work = work, max_seconds = milliseconds / 1e3 }))
end

add_beside_torch(along("sum", 2, 1000), "sum_rows", 0.16)
add_beside_torch(along("sum", 2, 8), "sum_short_rows", 0.2)
add_beside_torch(along("scan", 2, 1000), "scan_rows", 0.3)
add_beside_torch(along("scan", 1), "scan_columns", 0.45)
add_beside_torch(like(long, {
  label = "a stored transpose", inputs = { noise },
  run = function(x) return rows_of(x):transpose():copy() end,
  check = function(result, x)
    local rows, width = rows_of(x)
    local row, column = table.unpack(lines_of(rows, #rows // width))
    return flat(result):equals(x:gather(row * width + column + 1))
  end,
}), "transpose", 0.33)
add_beside_torch(like(long, {
  label = "gather of rows of 128", inputs = { noise, { formula = "permutation", dtype = "i32", share = 128 } },
  run = function(x, map) return rows_of(x, 128):gather(map, { axis = 1 }) end,
  check = function(result, x, map)
    local rows, width = rows_of(x, 128)
    local column, row = table.unpack(lines_of(rows, width))
    return flat(result):equals(x:gather((map:gather(row + 1) - 1) * width + column + 1))
  end,
}), "gather_rows", 0.33)
add_beside_torch(along("sort", 2, 1000), "sort_rows", 1.2)

local halves = like(long, { inputs = { input("small", "f16") }, least_share = 0.9 })
add(like(halves, {
  label = "map f16", result = "f16", bytes = 4,
  run = function(x) return x * 3 + 1 end,
  check = function(result, x) return result:cast "i32":equals(x:cast "i32" * 3 + 1) end,
}))
add(like(halves, {
  label = "scan f16", bytes = 6,
  run = function(x) return x:scan() end,
  check = function(sums, x) return sums:cast "i64":equals(x:cast "i32":scan()) end,
}))
add(like(halves, {
  label = "sum f16", bytes = 2,
  run = function(x) return x:sum { out = gpu.zeros(1, "f32") } end,
  check = function(sum, x) return sum[1] == x:cast "i32":sum() end,
}))

-- ---- Widths from 2 to 10^6 ----

-- It is a cliff if a width takes three times as long as 1,000 does, which so comes first.
for _, work in ipairs { { "sum", 2 }, { "sum", 1 }, { "scan", 2 }, { "scan", 1 }, { "sort", 2 } } do
  local usual
  for _, width in ipairs { 1000, 2, 3, 10, 33, 128, 256, 317, 4096, 10000, 31623, 131072, 316227, 1000000 } do
    add(like(along(work[1], work[2], width), {
      row = "widths", least_length = width, peer = "width 1000", target = 1 / 3,
      measure = function(case, options)
        local measured = measure.warm(case, options, nil, {})
        if width == 1000 then usual = measured.seconds end
        measured.peers[1] = width ~= 1000 and usual and { name = case.peer, seconds = usual } or nil
        return measured
      end,
    }))
  end
end

return cases
