-- The row on short calls, whose time is that of the host, its launches and its waits.
-- Results are checked against the CPU's.
local gpu = require "gpulua"
local python = require "python"
local shell = require "shell"
local timing = require "timing"

local short_calls = {}

local LENGTH, FRAME_PASSES = 10000, 12
-- The pool is warm only once it holds all that the garbage between two of Lua's collections does.
local WARMING_SECONDS = 0.2

---@class bench.ShortCall
---@field label string
---@field micros number the target
---@field run fun(x: any, v: any, order: any, z: any): any
---@field work? string its name in peers/libraries.py
---@field recorded? boolean
---@field on_host? boolean only the time to queue it counts

local function frame(x, v, _, z)
  for _ = 1, FRAME_PASSES // 2 do
    z:assign(x + v * 0.001)
    x:assign(z * 0.5)
  end
  return x
end

---@type bench.ShortCall[]
local CALLS = {
  { label = "x:assign(x + v * 0.001)", work = "short_step", micros = 6,
    run = function(x, v) return x:assign(x + v * 0.001) end },
  { label = "gather, map seen before", work = "short_gather", micros = 6,
    run = function(x, _, order, z) return x:gather(order, { out = z }) end },
  { label = "scatter, map seen before", work = "short_scatter", micros = 7,
    run = function(x, _, order, z) return x:scatter(order, z) end },
  { label = "x / x:sum {spread = true}", work = "short_shares", micros = 10,
    run = function(x, _, _, z) return z:assign(x / x:sum { spread = true }) end },
  { label = "sort", work = "short_sort", micros = 35, run = function(x) return x:sort():eval() end },
  { label = "sum by 64 computed keys", work = "short_sum_by", micros = 25,
    run = function(x, _, order) return x:sum { by = order % 64 }:eval() end },
  { label = "a frame of 12 passes", micros = 20, run = frame, recorded = true },
  { label = "the host's part of that", micros = 3, run = frame, recorded = true, on_host = true },
}

---@param device string
---@return any[] # x, v, order and z
local function make_inputs(device)
  local x, v = gpu.random(LENGTH, { seed = 1, dtype = "f32" }), gpu.random(LENGTH, { seed = 2, dtype = "f32" })
  local inputs = { x, v, v:argsort():cast "i32", gpu.zeros(LENGTH, "f32") }
  for k, input in ipairs(inputs) do inputs[k] = input:to(device):eval() end
  return inputs
end

---@param call bench.ShortCall
---@param device string
---@return fun(): any # gives the result, stored
local function prepare(call, device)
  local run, x, v, order, z = call.run, table.unpack(make_inputs(device))
  local function work() return run(x, v, order, z) end
  if not call.recorded or device == "cpu" then return work end
  local replay = gpu.record(work)
  return function()
    replay()
    return x
  end
end

---@param call bench.ShortCall
---@param options bench.Options
---@return bench.Measurement
local function measure(call, options)
  local device = gpu.device()
  local work, expected = prepare(call, device), prepare(call, "cpu")():to(device)
  assert((work() - expected):abs():le(1e-5 * expected:abs()):all(), "mismatch with the CPU")
  local function time(calls)
    local function queue()
      for _ = 1, calls do work() end
    end
    if not call.on_host then return gpu.time(queue) / calls end
    gpu.sync()
    local start = os.clock()
    queue()
    return (os.clock() - start) / calls
  end
  local start = os.clock()
  repeat time(64) until os.clock() - start > WARMING_SECONDS
  gpu.sync()
  local measured = { length = "10^4", seconds = timing.warm { { time = time } }[1], peers = {} }
  if call.work and not options.no_python then
    local folder <close> = shell.temporary_folder()
    local paths = python.save(make_inputs(device), folder.path)
    measured.peers[1] = { name = "PyTorch", seconds = python.time("PyTorch", call.work, paths, expected, nil, 1e-4) }
  end
  return measured
end

---@param options bench.Options
---@param show fun(case: bench.Case, measured?: bench.Measurement)
function short_calls.run(options, show)
  for _, call in ipairs(CALLS) do
    local ok, outcome = pcall(measure, call, options)
    if not ok then io.stderr:write(("bench: FAILED: %s: %s\n"):format(call.label, outcome)) end
    show({ row = "short", label = call.label, max_seconds = call.micros * 1e-6 }, ok and outcome or nil)
  end
end

return short_calls
