-- Times gpulua beside CUB, Thrust and a device copy. Run it with scripts/bench, or, with everything built:
--   LUA_CPATH='build/?.so' build/gpulua scripts/benchmarks/main.lua [options]

-- All cases share a few call sites, which gpulua would soon stop fusing. Lua cannot set a variable of its own
-- environment, so the command starts again with it.
if os.getenv("GPULUA_FUSE") ~= "always" then
  local first, words = 0, {}
  while arg[first - 1] do first = first - 1 end
  for k = first, #arg do words[#words + 1] = "'" .. arg[k]:gsub("'", [['\'']]) .. "'" end
  local _, how, code = os.execute("GPULUA_FUSE=always " .. table.concat(words, " "))
  os.exit(how == "exit" and code or 1)
end

package.path = (arg[0]:match("^(.*/)") or "./") .. "?.lua;" .. package.path
local gpu = require "gpulua"
local cases = require "cases"
local command_line = require "options"
local measure = require "measure"
local report = require "report"

---@param device string
---@return table? # the module bench_peers, opened on the same GPU
---@return string # the GPU's name, or why there are no peers
local function open_peers(device)
  local ordinal = device:match("^cuda:(%d+)$")
  if not ordinal then return nil, "they run on a GPU" end
  if not package.searchpath("bench_peers", package.cpath) then
    return nil, "bench_peers.so, which scripts/bench builds with nvcc, is not in LUA_CPATH"
  end
  local peers = require "bench_peers"
  local name, reason = peers.open(tonumber(ordinal))
  return name and peers, name or reason
end

local options, complaint = command_line.parse(arg, cases.rows)
if not options then
  io.stderr:write("bench: ", complaint, "\n", command_line.USAGE, "\n")
  os.exit(2)
elseif options.help then
  print(command_line.USAGE)
  return
end

local device = gpu.device()
options.size = options.size or (device == "cpu" and 22 or 28)
local peers, detail = open_peers(device)
if peers then
  print(("gpulua on %s (%s). Every result is checked against its peer's."):format(device, detail))
else
  print(("gpulua on %s. There are no peers: %s."):format(device, detail))
  print(("Results are checked against plain Lua loops, at up to 2^%d elements."):format(measure.LOOP_CHECK_SIZE))
end
if options.offset then print("gpulua's inputs are views that start at element 2.") end
print(("Times are medians of %d. Targets are set for an H100, at 2^28 elements unless a line fixes its length.\n")
  :format(measure.SAMPLES))

local tally = { met = 0, missed = 0, checked = 0, FAILED = 0 }
local copy_bandwidth

-- A case that fails is reported, and the others still run.
---@param case bench.Case
local function run(case)
  local ok, outcome = pcall(measure.case, case, options, peers)
  collectgarbage() -- gives back both sides' arrays
  local measured = ok and outcome or nil
  if measured and case == cases.copy then
    copy_bandwidth = measured.bytes / (measured.peer_seconds or measured.seconds)
  end
  local verdict = report.line(case, options, measured, copy_bandwidth)
  tally[verdict] = tally[verdict] + 1
  if verdict == "FAILED" then
    io.stderr:write(("bench: FAILED: %s: %s\n"):format(case.label, measured and measured.failure or outcome))
  end
end

report.heading()
run(cases.copy)
local left_out, present = 0, { GPU = device ~= "cpu", CPU = device == "cpu", peers = peers }
for _, case in ipairs(cases.rows) do
  if not next(options.rows) or options.rows[case.row] then
    local lacking = case.needs and not present[case.needs]
    if lacking or (case.size or 0) > options.size then left_out = left_out + 1 else run(case) end
  end
end
print(("\n%d met, %d missed, %d only checked, %d failed, %d left out as longer than --size or needing another device.")
  :format(tally.met, tally.missed, tally.checked, tally.FAILED, left_out))
if tally.FAILED > 0 then os.exit(1, true) end
