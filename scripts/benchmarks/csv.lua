-- How read_csv and write_csv are measured, on files in the page cache.
local gpu = require "gpulua"
local formulas = require "formulas"
local measure = require "measure"
local python = require "python"
local shell = require "shell"
local timing = require "timing"

local csv = {}

---@param path string
local function read_and_free(path)
  local columns = gpu.read_csv(path)
  for _, name in ipairs(columns) do columns[name]:eval():free() end
end

---@param call function
---@param path string
---@param columns? table
---@return number # the seconds of a warm call
local function time(call, path, columns)
  local function repeat_calls(calls)
    for _ = 1, calls do call(path, columns) end
  end
  return timing.warm { { time = function(calls) return gpu.time(repeat_calls, calls) / calls end } }[1]
end

---@param bytes integer
---@param seconds number
---@param libraries string[]
---@param work string
---@param path string
---@param found gpulua.Array what the libraries must find too
---@return bench.Measurement
local function compare(bytes, seconds, libraries, work, path, found)
  local measured = { length = ("%.1f MB"):format(bytes / 1e6), seconds = seconds, peers = {} }
  for k, library in ipairs(libraries) do
    measured.peers[k] = { name = library, seconds = (python.time(library, work, { path }, found)) }
  end
  return measured
end

-- ---- Two columns of integers and two of decimals ----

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

  local seconds = time(read_and_free, path)

  local read = gpu.read_csv(path)
  local found = gpu.concat(read.id, read.count, read.price, read.reading)
  assert(found:equals(gpu.concat(cells(gpu.range(1, rows)))), "mismatch between what was written and what is read")
  return compare(bytes, seconds, libraries, "read_csv", path, found)
end

-- ---- Events: integers, decimals, a stamp, text with 8 labels, and text with a million ----

local EVENTS, USERS = 5900000, 1000000 -- 350 MB
local CITIES = { "Cairo", "Lima", "Nairobi", "Oslo", "Paris", "Quito", "Rome", "Tokyo" }

---@param i bench.Position
---@return bench.Position ... the cells of a line, with numbers for its text
local function event(i)
  return i, 1700000000 + 3 * i, formulas.noise(i) % #CITIES + 1, formulas.noise(~i) % USERS,
    formulas.noise(i << 8) % 1000, formulas.noise(i << 16) % 100000 / 100, formulas.noise(i << 32) % 100000 / 10000
end

---@param path string
---@param rows integer
---@return integer # its bytes
local function write_events(path, rows)
  local file <close> = assert(io.open(path, "w"))
  assert(file:write("id,time,city,user,count,price,reading\n"))
  for i = 1, rows do
    local id, at, city, user, count, price, reading = event(i)
    assert(file:write(("%d,%s,%s,usr%06d,%d,%.2f,%.4f\n")
      :format(id, os.date("!%Y-%m-%d %H:%M:%S", at), CITIES[city], user, count, price, reading)))
  end
  return (assert(file:seek()))
end

---@param x gpulua.Array text
---@param number fun(label: string): integer
---@return gpulua.Array
local function numbered(x, number)
  local numbers = {}
  for k, label in ipairs(x.labels) do numbers[k] = number(label) end
  return gpu.array(numbers):gather(x:cast "i32")
end

---@param path string
---@param rows integer
---@return gpulua.Array # all its cells as numbers
local function check_events(path, rows)
  local t, city_numbers = gpu.read_csv(path), {}
  for k, city in ipairs(CITIES) do city_numbers[city] = k end
  assert(t.time.kind == "date", "the stamps are not read as dates")
  local cities = numbered(t.city, function(label) return city_numbers[label] end)
  local users = numbered(t.user, function(label) return math.tointeger(label:match "^usr(%d+)$") or -1 end)
  local found = gpu.concat(t.id, t.time:cast "i64", cities, users, t.count, t.price, t.reading)
  assert(found:equals(gpu.concat(event(gpu.range(1, rows)))), "mismatch between what was written and what is read")
  return found
end

-- The case's `work` is read_csv or write_csv.
---@type bench.Method
function csv.events(case, options, _, libraries)
  local rows = math.max(1, EVENTS * measure.length(measure.size(case, options), options) >> case.max_size)
  local folder <close> = shell.temporary_folder()
  local path, copy = folder.path .. "/events.csv", folder.path .. "/copy.csv"
  local bytes, writes = write_events(path, rows), case.work == "write_csv"
  local seconds = writes and time(gpu.write_csv, copy, gpu.read_csv(path)) or time(read_and_free, path)
  return compare(bytes, seconds, libraries, case.work, path, check_events(writes and copy or path, rows))
end

return csv
