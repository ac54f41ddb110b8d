-- How read_csv is measured: on a file in the page cache, with two columns of integers and two of decimals.
local gpu = require "gpulua"
local formulas = require "formulas"
local measure = require "measure"
local python = require "python"
local shell = require "shell"
local timing = require "timing"

local csv = {}

local ROWS = 2520000 -- 100 MB

-- Like a formula, this takes an integer or an array.
---@param i bench.Position
---@return bench.Position ... the cells of a line
local function cells(i) return i, formulas.noise(i), formulas.noise(~i) // 1000 / 100, formulas.noise(i << 32) / 1e8 end

---@param path string
---@param rows integer
---@return integer # its bytes
local function write(path, rows)
  local file <close> = assert(io.open(path, "w"))
  assert(file:write("id,count,price,reading\n"))
  for i = 1, rows do assert(file:write(("%d,%d,%.2f,%.8f\n"):format(cells(i)))) end
  return (assert(file:seek()))
end

---@type bench.Method
function csv.read(case, options, _, libraries)
  local rows = math.max(1, ROWS * measure.length(measure.size(case, options), options) >> case.max_size)
  local folder <close> = shell.temporary_folder()
  local path = folder.path .. "/numbers.csv"
  local bytes = write(path, rows)

  local function repeat_calls(calls)
    for _ = 1, calls do
      local columns = gpu.read_csv(path)
      for _, name in ipairs(columns) do columns[name]:eval():free() end
    end
  end
  local seconds = timing.warm { { time = function(calls) return gpu.time(repeat_calls, calls) / calls end } }[1]

  local read = gpu.read_csv(path)
  local found = gpu.concat(read.id, read.count, read.price, read.reading)
  assert(found:equals(gpu.concat(cells(gpu.range(1, rows)))), "mismatch between what was written and what is read")
  local measured = { length = ("%.1f MB"):format(bytes / 1e6), seconds = seconds, peers = {} }
  for k, library in ipairs(libraries) do
    measured.peers[k] = { name = library, seconds = (python.time(library, "read_csv", { path }, found)) }
  end
  return measured
end

return csv
