-- What every spec needs: the back end under test, errors, statistics, files and subprocesses.
--
--   GPULUA_DEVICE   the back end            GPULUA_PROGRAM  the built program (build/gpulua)
--   DATA            the public data folder  SPEC_QUICK=1    the fewest seeds and sizes, for sanitizers
--   SPEC_FULL=1     also what is too slow or large for every run
package.cpath = package.cpath .. ";./build/?.so"
local gpu = require "gpulua"

local support = {gpu = gpu, device = gpu.device()}

for _, device in ipairs(gpu.devices()) do
  if device.name == support.device then support.emulator = device.model:find("emulator") ~= nil end
end
support.cpu = support.device == "cpu"
support.real_gpu = not support.cpu and not support.emulator
support.quick = os.getenv "SPEC_QUICK" == "1"
support.full = os.getenv "SPEC_FULL" == "1"
support.data_folder = os.getenv "DATA" ~= "" and os.getenv "DATA" or nil
support.program = os.getenv "GPULUA_PROGRAM" or "build/gpulua"

-- The choice that suits this run. `quick` falls back on `emulator`, and that and `gpu` on `cpu`.
function support.scale(choices)
  if support.quick then return choices.quick or choices.emulator or choices.cpu end
  return support.emulator and choices.emulator or support.real_gpu and choices.gpu or choices.cpu
end

-- What declares tests: `it` if the condition holds, and else what skips them. scripts/test counts skips by reason.
function support.given(condition, reason)
  return function(name, test)
    local busted = require "busted"
    if condition then return busted.it(name, test) end
    busted.pending(("%s (%s)"):format(name, reason))
  end
end

support.on_cpu = support.given(support.cpu, "needs the CPU back end")
support.on_cuda = support.given(not support.cpu, "needs the CUDA back end")
support.on_emulator = support.given(support.emulator, "needs the emulator")
support.on_gpu = support.given(support.real_gpu, "needs a GPU")
support.on_hardware = support.given(not support.emulator, "too slow on the emulator")
-- For tests whose kernels add nothing that is worth the time to compile them, on the emulator or on any GPU. They still
-- run where passes are interpreted.
local compiles = not support.cpu and gpu.tier() ~= "interpreted"
support.unless_emulated = support.given(not (compiles and support.emulator), "the emulator only interprets it")
support.unless_compiled = support.given(not compiles, "a GPU only interprets it")
-- For a subject that is the same whatever the back end or the sanitizer.
support.once = support.given(support.cpu and not support.quick, "only in the plain CPU run")

-- Twice, since a finalizer may let go of more.
function support.collect()
  collectgarbage()
  collectgarbage()
end

-- What `work` cost: the rise of each counter of gpu.stats(), and the most `bytes` it held at once.
function support.measure(work)
  support.collect()
  gpu.sync()
  gpu.pool.trim()
  local live, before = gpu.pool.stats().live_bytes, gpu.stats()
  work()
  gpu.sync()
  local cost = {bytes = gpu.pool.stats().peak_bytes - live}
  for name, count in pairs(gpu.stats()) do cost[name] = count - before[name] end
  return cost
end

-- Asserts that work on an array of `bytes` allocated only small scratch, and `arrays` (default 0) of that size.
function support.allocates(cost, bytes, arrays)
  local limit = (arrays or 0) * bytes * 1.125 + math.max(bytes // 100, 64 << 10)
  if cost.bytes > limit then error(("allocated %d bytes, more than %.0f"):format(cost.bytes, limit), 2) end
end

-- Asserts that `text` holds each fragment, taken literally.
function support.contains(text, ...)
  for _, fragment in ipairs {...} do
    if not text:find(fragment, 1, true) then error(("%q is missing from: %s"):format(fragment, text), 2) end
  end
end

-- Asserts that `work` raises a string that holds each fragment, and returns it.
function support.fails(work, ...)
  local ok, message = pcall(work)
  if ok then error("no error was raised", 2) end
  if type(message) ~= "string" then error("the error is a " .. type(message), 2) end
  support.contains(message, ...)
  return message
end

local temporaries = {}

local function quote(word) return "'" .. word:gsub("'", "'\\''") .. "'" end

-- A new empty folder, removed when the test ends.
function support.folder()
  local pipe <close> = assert(io.popen "mktemp -d")
  temporaries[#temporaries + 1] = assert(pipe:read "l")
  return temporaries[#temporaries]
end

function support.remove_temporaries()
  while #temporaries > 0 do assert(os.execute("rm -rf " .. quote(table.remove(temporaries)))) end
end

-- The path of a new file called `name`, removed when the test ends.
function support.file(name, contents)
  local path = support.folder() .. "/" .. name
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(contents))
  return path
end

function support.read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read "a"
end

-- Runs a list of words, with its optional `env` (false unsets), `input` and `seconds`; gives {status, out, err}.
function support.execute(command)
  local input = support.file("input", command.input or "")
  local words = {"env"}
  for name, value in pairs(command.env or {}) do
    if value then words[#words + 1] = quote(name .. "=" .. value) else table.insert(words, 2, "-u " .. name) end
  end
  for _, word in ipairs(command) do words[#words + 1] = quote(word) end
  local errors = input .. ".err"
  local line = ("timeout %d %s <%s 2>%s"):format(command.seconds or 300, table.concat(words, " "), quote(input),
                                                 quote(errors))
  local pipe = assert(io.popen(line))
  local out = pipe:read "a"
  local _, how, code = pipe:close()
  return {status = how == "exit" and code or 128 + code, out = out, err = support.read(errors)}
end

function support.has_real_nvrtc()
  return support.emulator and support.execute {"/sbin/ldconfig", "-p"}.out:find "libnvrtc%.so" ~= nil
end

-- For a process with the emulator's driver alone. That cannot run what NVRTC makes, but fails only after the compile.
function support.real_nvrtc_environment()
  local folder = support.folder()
  support.execute {"ln", "-s", os.getenv "LD_LIBRARY_PATH":match "[^:]*" .. "/libcuda.so.1", folder}
  return {LD_LIBRARY_PATH = folder, GPULUA_CACHE_DIR = support.folder()}
end

-- Like execute, for the gpulua program: the list holds its arguments.
function support.run(arguments)
  return support.execute {env = arguments.env, input = arguments.input, support.program, table.unpack(arguments)}
end

-- The output of the program, which must succeed and leave standard error empty.
function support.output(arguments)
  local result = support.run(arguments)
  if result.status ~= 0 or result.err ~= "" then error(("status %d: %s"):format(result.status, result.err), 2) end
  return result.out
end

return support
