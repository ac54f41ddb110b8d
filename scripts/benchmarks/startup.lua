-- How the cases on starting are measured: each sample is a new process.
local gpu = require "gpulua"
local measure = require "measure"
local python = require "python"
local shell = require "shell"
local timing = require "timing"

local startup = {}

local LUA = shell.INVOCATION[1]
local LUA_SCAN = 'print(require("gpulua").array{3, 1, 4, 1, 5, 9}:scan()) io.flush()'
local CUPY_SCAN = "import cupy; cupy.cuda.Device(%d).use(); print(cupy.array([3, 1, 4, 1, 5, 9]).cumsum(), flush=True)"
local PRINTED_SCAN = "%f[%d]3,? +4,? +8,? +9,? +14,? +23[]}]$"

---@param command string
---@return {time: fun(): number} # from its start to its first line, which must be the scan
local function until_printed(command)
  local side = {}
  function side.time()
    local pipe, line
    local seconds = gpu.time(function()
      pipe = assert(io.popen(command))
      line = pipe:read()
    end)
    assert(pipe:close() and line and line:find(PRINTED_SCAN), ("%s printed %s"):format(command, line))
    return seconds
  end
  side.time() -- brings the program's files into memory
  return side
end

---@type bench.Method
function startup.first_print(_, _, _, libraries)
  local environment = { GPULUA_DEVICE = gpu.device(), GPULUA_TIER = "auto" }
  local timed = { until_printed(shell.command({ LUA, "-e", LUA_SCAN }, environment)) }
  local cupy = libraries[1]
  if cupy and python.has(cupy) then
    timed[2] = until_printed(shell.command { python.PROGRAM, "-c", CUPY_SCAN:format(gpu.device():match("%d+")) })
  end
  local medians = timing.in_turn(timed, 1)
  return { length = "6", seconds = medians[1], peers = { cupy and { name = cupy, seconds = medians[2] } } }
end

-- The driver and NVRTC have a cache too.
---@param folder string
---@return table<string, string> # an environment
function startup.caches_in(folder)
  return {
    GPULUA_CACHE_DIR = folder, CUDA_CACHE_PATH = folder, TORCHINDUCTOR_CACHE_DIR = folder, TRITON_CACHE_DIR = folder,
    JAX_ENABLE_COMPILATION_CACHE = "false", GPULUA_DEVICE = gpu.device(), GPULUA_TIER = "auto",
  }
end

---@param case bench.Case
---@param path string the input
---@param start integer its first element that counts
---@param expected any
---@return number # the seconds
local function time_first_use(case, path, start, expected)
  local folder <close> = shell.temporary_folder()
  local result_path = folder.path .. "/result.npy"
  local words = { LUA, shell.HERE .. "first_use.lua", case.work, path, start, result_path }
  local output, status = shell.capture(shell.command(words, startup.caches_in(folder.path)))
  assert(status == 0, output)
  local result <close> = gpu.load(result_path)
  assert(result:equals(expected), "mismatch between the first use and a later one")
  return assert(tonumber(output), output)
end

-- A library takes seconds to import, and gives one sample.
---@type bench.Method
function startup.first_use(case, options, peers, libraries)
  local warm, ours = measure.warm(case, options, peers, {})
  local folder <close> = shell.temporary_folder()
  local x, expected = ours.inputs[1], ours.result()
  local path = python.save({ options.offset and gpu.concat({ 0 }, x) or x }, folder.path)[1]
  local side = { time = function() return time_first_use(case, path, options.offset and 2 or 1, expected) end }
  local measured = { seconds = timing.in_turn({ side }, 1)[1], peers = {}, failure = warm.failure }
  for k, library in ipairs(libraries) do
    local caches <close> = shell.temporary_folder()
    local paths = python.save({ x }, folder.path)
    local _, first = python.time(library, case.work, paths, expected, startup.caches_in(caches.path))
    measured.peers[k] = { name = library, seconds = first }
  end
  return measured
end

return startup
