-- The peers that are Python libraries. Each runs in a process of its own, and arrays cross as .npy files.
local gpu = require "gpulua"
local shell = require "shell"

local python = { PROGRAM = os.getenv("GPULUA_BENCH_PYTHON") or "python3" }

local SCRIPT = shell.HERE .. "peers/libraries.py"
local UNAVAILABLE, NO_SUCH_PROGRAM = 3, 127

---@param library string
---@param arguments string[]
---@param environment? table<string, string>
---@return string? # what it prints, or nil if the library is not installed or lacks the device
local function run(library, arguments, environment)
  local words = { python.PROGRAM, SCRIPT, library, gpu.device(), table.unpack(arguments) }
  local output, status = shell.capture(shell.command(words, environment))
  if status == UNAVAILABLE or status == NO_SUCH_PROGRAM then return nil end
  if status ~= 0 then error(("%s failed:\n%s"):format(library, output), 0) end
  return output
end

---@param library string
---@return boolean
function python.has(library) return run(library, {}) ~= nil end

---@param case bench.Case
---@param options bench.Options
---@return string[] # the case's libraries, if they are to run
function python.libraries(case, options)
  local wrong_device = (case.needs == "CPU") ~= (gpu.device() == "cpu")
  return not (options.no_python or wrong_device) and case.libraries or {}
end

---@param inputs any[]
---@param folder string
---@return string[] # the files
function python.save(inputs, folder)
  local paths = {}
  for k, input in ipairs(inputs) do
    paths[k] = ("%s/input%d.npy"):format(folder, k)
    gpu.save(paths[k], input)
  end
  return paths
end

-- Raises an error if the library's result differs.
---@param library string
---@param work string a method's name in peers/libraries.py
---@param paths string[] the inputs
---@param expected any gpulua's result
---@param environment? table<string, string>
---@return number? # the median seconds of a warm call, or nil if the library is absent
---@return number? # the seconds of the first call
function python.time(library, work, paths, expected, environment)
  local folder <close> = shell.temporary_folder()
  local result_path = folder.path .. "/result.npy"
  local output = run(library, { work, result_path, table.unpack(paths) }, environment)
  if not output then return nil end
  local result <close> = gpu.load(result_path)
  if not result:equals(expected) then
    error(("mismatch: gpulua has\n  %s\nand %s has\n  %s"):format(expected, library, result), 0)
  end
  local median, first = output:match("median (%S+) first (%S+)")
  return tonumber(median), tonumber(first)
end

return python
