-- Times gpulua beside CUB, Thrust and Python's libraries. Run it with scripts/bench, or, with everything built:
--   LUA_CPATH='build/?.so' build/gpulua scripts/benchmarks/main.lua [options]
package.path = (arg[0]:match("^(.*/)") or "./") .. "?.lua;" .. package.path
local gpu = require "gpulua"
local cases = require "cases"
local command_line = require "options"
local measure = require "measure"
local python = require "python"
local report = require "report"
local shell = require "shell"
local sweep = require "sweep"
local timing = require "timing"

---@param device string
---@return table? # the module bench_peers, opened on the same GPU
---@return string # why there is none
local function open_peers(device)
  local ordinal = device:match("^cuda:(%d+)$")
  if not ordinal then return nil, "they run on a GPU" end
  if not package.searchpath("bench_peers", package.cpath) then
    return nil, "bench_peers.so, which scripts/bench builds with nvcc, is not in LUA_CPATH"
  end
  local peers = require "bench_peers"
  local opened, reason = peers.open(tonumber(ordinal))
  return opened and peers, reason
end

---@param device string
---@return string
local function describe(device)
  for _, found in ipairs(gpu.devices()) do
    if found.name == device then
      return device == "cpu" and ("%s, %d threads"):format(found.model, found.processors) or found.model
    end
  end
  return device
end

---@param complaint? string
local function refuse(complaint)
  io.stderr:write("bench: ", complaint, "\n", command_line.USAGE, "\n")
  os.exit(2, true)
end

local options, complaint = command_line.parse(arg, cases.rows)
if not options then return refuse(complaint) end
if options.help then return print(command_line.USAGE) end

-- Only the rows on first runs, which have processes of their own, measure anything but compiled kernels.
gpu.tier "compiled"
local device = gpu.device()
options.default_size = device == "cpu" and 22 or 28
local peers, why_not = nil, "they are left out"
if not options.no_peers then peers, why_not = open_peers(device) end
print(("gpulua on %s (%s). Every result is checked against its peers'."):format(device, describe(device)))
if not peers then
  print(("CUB and Thrust are absent: %s."):format(why_not))
  print(("In their place, other operations check results, or plain Lua loops at up to 2^%d elements.")
    :format(measure.LOOP_CHECK_SIZE))
end
if options.no_python then print("Python's libraries are left out.") end
if options.offset then print("gpulua's inputs are views that start at element 2.") end
print(("Times are medians of %d. Targets are set for an H100 or two CPU cores, without --size.\n")
  :format(timing.SAMPLES))

local tally = { met = 0, missed = 0, checked = 0, FAILED = 0 }
local copy_bandwidth

---@param case bench.Case
---@param measured? bench.Measurement
local function show(case, measured)
  local verdict = report.case(case, options, measured, copy_bandwidth)
  tally[verdict] = tally[verdict] + 1
end

---@param case bench.Case
local function run(case)
  if case.lines then return case.lines(options, show) end
  local measured = measure.case(case, options, peers)
  if measured and not case.row then
    copy_bandwidth = measured.bytes / (measured.peers[1] or measured).seconds
  end
  show(case, measured)
end

if options.sweep then
  local verdicts, reason = sweep.run(cases.swept, options, peers)
  for _, verdict in ipairs(verdicts or refuse(reason)) do tally[verdict] = tally[verdict] + 1 end
end

report.heading()
-- A shorter copy would measure the CPU's cache.
run(setmetatable({ size = options.size or math.max(options.default_size, 26) }, { __index = cases.copy }))
local left_out, cpu_rows, present = 0, {}, { GPU = device ~= "cpu", CPU = device == "cpu", peers = peers }
for _, case in ipairs(cases.rows) do
  if options.rows[case.row] then
    if case.needs == "CPU" and not present.CPU then
      cpu_rows[#cpu_rows + 1] = case.row
    elseif case.needs and not present[case.needs] or (case.size or 0) > (options.size or options.default_size)
      or case.least_length and case.least_length > measure.elements(case, options) + 3 then
      left_out = left_out + 1
    else
      run(case)
    end
  end
end
print(("\n%d met, %d missed, %d only checked, %d failed, %d left out as longer than --size or needing a GPU.")
  :format(tally.met, tally.missed, tally.checked, tally.FAILED, left_out))

for _, line in ipairs(python.absences()) do print(line) end

-- A process of their own, as the number of threads is fixed at the start.
if cpu_rows[1] then
  print()
  local arguments = table.move(options.settings, 1, #options.settings, #cpu_rows + 1, cpu_rows)
  local status = shell.run_again(arguments, { GPULUA_DEVICE = "cpu", GPULUA_THREADS = 2 })
  if status ~= 0 then os.exit(status, true) end
end
if tally.FAILED > 0 then os.exit(1, true) end
