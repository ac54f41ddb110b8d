-- How a file ten times the pool's limit is scanned into another, beside a plain copy of it.
local gpu = require "gpulua"
local measure = require "measure"
local shell = require "shell"
local timing = require "timing"

local streaming = {}

local PIECES, RUN_BITS, LEAST_LIMIT = 128, 10, 4 << 20

--- The file holds 0, 1, 2, ..., whose high bits are the keys.
---@param path string
---@param length integer
---@param rows integer
function streaming.generate(path, length, rows)
  local writer <close> = gpu.writer(path)
  for first = 0, length - 1, rows do writer:write(gpu.range(first, math.min(first + rows, length) - 1)) end
end

---@param from string
---@param to string
---@param rows integer
function streaming.scan(from, to, rows)
  local writer <close>, carry = gpu.writer(to), {}
  for x in gpu.chunks(from, rows) do writer:write(x:scan { runs = x >> RUN_BITS, carry = carry }) end
end

--- Like the writer, it ends when the data is on the disk.
---@param from string
---@param to string
function streaming.copy(from, to)
  assert(os.execute(shell.command { "dd", "status=none", "bs=1M", "conv=fsync", "if=" .. from, "of=" .. to }))
end

--- By the formula for an arithmetic series.
---@param path string
---@param length integer
---@param rows integer
function streaming.check(path, length, rows)
  local seen = 0
  for sums in gpu.chunks(path, rows) do
    local last = gpu.range(seen, seen + #sums - 1)
    local first = last >> RUN_BITS << RUN_BITS
    assert(sums:equals((first + last) * (last - first + 1) >> 1), "mismatch in the file that was written")
    seen = seen + #sums
  end
  assert(seen == length, "mismatch in the length of the file that was written")
end

---@type bench.Method
function streaming.measure(case, options)
  local length = measure.length(measure.size(case, options), options)
  local rows = math.max(length // PIECES, 1 << 14)
  local folder <close> = shell.temporary_folder()
  local from, to = folder.path .. "/from.npy", folder.path .. "/to.npy"
  local _ <close> = setmetatable({}, { __close = function() gpu.pool.configure { limit_bytes = math.huge } end })
  gpu.pool.configure { limit_bytes = math.max(8 * length // 10, LEAST_LIMIT) }
  streaming.generate(from, length, rows)
  streaming.scan(from, to, rows)
  streaming.check(to, length, rows)

  local function side(work)
    return { time = function() return os.remove(to) and gpu.time(work, from, to, rows) end }
  end
  local medians = timing.in_turn({ side(streaming.scan), side(streaming.copy) }, 1)
  return { seconds = medians[1], peers = { { name = case.peer, seconds = medians[2] } } }
end

return streaming
