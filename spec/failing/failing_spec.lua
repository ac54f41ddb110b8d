-- Requests for memory, and calls to the driver and the disk, made to fail in turn by spec/failing.
local support = require "spec.support"

local program = support.program:gsub("[^/]*$", "spec_failing")
local built = io.open(program)
local given_program = support.given(built and built:close(), "spec_failing is not built")
local full = os.getenv "SPEC_FULL" == "1"

local function run(command)
  table.insert(command, 1, program)
  local result = support.execute(command)
  assert(result.status == 0, result.out .. result.err)
  return result.out
end

local NO_KERNEL_CACHE = {GPULUA_CACHE_DIR = "/dev/null/none", GPULUA_TIER = "compiled"}

local names = {}
local SLOW = {transfers = true, long_files = true, long_csv = true, named_drafts = true}
for name in pairs(require "spec.failing.scenarios") do
  if name ~= "kernel_cache" and (full or not SLOW[name]) then names[#names + 1] = name end
end
table.sort(names)
-- Kernels take a while to compile, and sanitizers to start.
if not full and not support.cpu then names = {"interface", "starting", "streams"} end
if not full and support.quick then names = {"files", "tasks"} end
local resources = {"host", "device", support.cpu and "lua" or "driver"}
local trials = support.scale {cpu = 3, emulator = 10, gpu = 10, quick = 4}

local extent = full and "every request" or ("a sample of %d requests"):format(trials)

describe("failing " .. extent .. " gives a clear error or the right result, and costs nothing", function()
  for _, name in ipairs(names) do
    for _, resource in ipairs(resources) do
      given_program(name .. ": " .. resource, function()
        local out = run {env = full and name == "starting" and NO_KERNEL_CACHE or nil, seconds = full and 7200,
                         "spec/failing/sweep.lua", name, resource, support.folder(), not full and trials .. "" or nil}
        assert.matches("^0 faults in [1-9]", out)
      end)
    end
  end
end)

describe("a disk that fails gives a clear error, and leaves the old file and nothing else", function()
  local on_disk = {"files", "archives", "chunks", "plots", "long_files", "named_drafts", "kernel_cache"}
  for _, name in ipairs(support.quick and not full and {"files"} or on_disk) do
    for _, resource in ipairs {"space", "disk", "signal", "count"} do
      -- The device plays no part.
      (support.cpu and given_program or support.on_cpu)(name .. ": " .. resource, function()
        local out = run {"spec/failing/sweep.lua", name, resource, support.folder(), not full and "6" or nil}
        assert.matches("^0 faults in [1-9]", out)
      end)
    end
  end
end)

describe("the error says what to do about", function()
  for _, case in ipairs {
    {"a missing driver", "install it", "hide", "libcuda"},
    {"a driver that lacks a function", "cuStreamGetId; update the driver", "hide", "cuStreamGetId"},
    {"an old driver", "supports CUDA 11.4", "answer", "cuDriverGetVersion", "0", "11040"},
    {"the Toolkit's stub", "stubs", "answer", "cuInit", "34"},
    {"a driver that sees no GPU", "CUDA_VISIBLE_DEVICES", "answer", "cuInit", "100"},
    {"a driver that counts no GPU", "CUDA_VISIBLE_DEVICES", "answer", "cuDeviceGetCount", "0", "0"},
    {"a driver that is half updated", "reboot", "answer", "cuInit", "803"},
    {"an old GPU", "use a newer GPU", "answer", "cuDeviceGetAttribute", "0", "6"},
    {"a GPU that another process has", "another process", "answer", "cuDevicePrimaryCtxRetain", "46"},
    {"a missing NVRTC", "install the CUDA Toolkit", "hide", "libnvrtc"},
    {"an NVRTC that lacks a function", "lacks nvrtcGetCUBIN", "hide", "nvrtcGetCUBIN"},
    {"an NVRTC that knows no architecture", "install the CUDA Toolkit again", "answer", "nvrtcGetSupportedArchs", "11"},
  } do
    (support.cpu and support.on_cuda or given_program)(case[1], function()
      support.contains(run {env = NO_KERNEL_CACHE, "spec/failing/broken.lua", table.unpack(case, 3)}, case[2])
    end)
  end

  -- The codes after which a context is of no more use.
  local given_gpu = support.cpu and support.on_cuda or given_program
  given_gpu("a context that is lost", function()
    for code in ("214 226 700 702 710 714 715 716 717 718 719 721 810 911"):gmatch "%d+" do
      support.contains(run {"spec/failing/broken.lua", "answer", "cuMemcpyHtoDAsync", code}, "started again")
    end
  end)
end)
