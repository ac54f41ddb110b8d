-- The row on first runs. Each measurement is a new process with an empty kernel cache.
local gpu = require "gpulua"
local shell = require "shell"
local startup = require "startup"

local first_runs = { EXAMPLES = shell.HERE .. "../../examples" }

local LUA = shell.INVOCATION[1]

---@alias bench.Line {case: bench.Case, measured: bench.Measurement?, badness: number}

---@param folder string
---@return table<string, string[]> # for the examples that read a file
local function example_arguments(folder)
  local days = gpu.range(0, 2999)
  local places, amounts = gpu.array { "a", "b", "c" }:gather(days // 1000 + 1), (days * 37 % 101 - 60) / 4
  gpu.write_csv(folder .. "/ledger.csv", { "account", "amount", account = places, amount = amounts })
  gpu.write_csv(folder .. "/weather.csv", {
    "location", "precipitation", "temp_max",
    location = places, precipitation = gpu.maximum(amounts, 0), temp_max = amounts,
  })
  return {
    ["ledger.lua"] = { folder .. "/ledger.csv", folder .. "/balances.csv" },
    ["weather.lua"] = { folder .. "/weather.csv" },
  }
end

---@param label string
---@param output string
---@return bench.Line
local function failed(label, output)
  io.stderr:write(("bench: FAILED: %s: %s\n"):format(label, output))
  return { case = { row = "first", label = label }, badness = math.huge }
end

-- All first runs come before the second ones, which so find what was compiled in the background.
---@param scripts string their folder
---@param arguments table<string, string[]>
---@param caches string
---@return bench.Line[]
local function time_scripts(scripts, arguments, caches)
  local listing, status = shell.capture(shell.command { "ls", "--", scripts })
  local names, first, lines = {}, {}, {}
  for name in listing:gmatch("([^\n]+%.lua)\n") do names[#names + 1] = name end
  if status ~= 0 or not names[1] then return { failed(scripts, "it holds no script") } end
  local function time(name)
    local words = { LUA, scripts .. "/" .. name, table.unpack(arguments[name] or {}) }
    return gpu.time(shell.capture, shell.command(words, startup.caches_in(caches .. "/" .. name)))
  end
  for k, name in ipairs(names) do first[k] = { time(name) } end
  for k, name in ipairs(names) do
    local label, second = scripts:match("([^/]*)/*$") .. "/" .. name, { time(name) }
    local broken = first[k][3] ~= 0 and first[k] or second[3] ~= 0 and second
    lines[k] = broken and failed(label, broken[2]) or {
      case = { row = "first", label = label, peer = "second run", target = 0.5 },
      measured = { length = "", seconds = first[k][1], peers = { { name = "second run", seconds = second[1] } } },
      badness = first[k][1] / second[1],
    }
  end
  return lines
end

-- The modes are those of first_calls.lua.
local CALLS = {
  { mode = "short", digits = 4, label = "%s", max_seconds = 0.01 },
  { mode = "short", digits = 5, label = "%s", max_seconds = 0.01 },
  { mode = "long", digits = 8, label = "%s, beyond warm", max_seconds = 0.5 },
  { mode = "loops", digits = 4, label = "%s, until compiled", max_seconds = 2 },
}

---@param calls table one of CALLS
---@param options bench.Options
---@param caches string
---@return bench.Line[]
local function time_calls(calls, options, caches)
  local length, shown = math.tointeger(10 ^ calls.digits), "10^" .. calls.digits
  if options.size and length > 1 << options.size then length, shown = 1 << options.size, "2^" .. options.size end
  local words = { LUA, shell.HERE .. "first_calls.lua", calls.mode, length }
  local output, status = shell.capture(shell.command(words, startup.caches_in(caches)))
  if status ~= 0 then return { failed(calls.label:format("calls on " .. shown), output) } end
  local lines = {}
  for call, seconds in output:gmatch("([^\n]+)\t(%S+)\n") do
    lines[#lines + 1] = {
      case = { row = "first", label = calls.label:format(call), max_seconds = calls.max_seconds },
      measured = { length = shown, seconds = tonumber(seconds), peers = {} }, badness = tonumber(seconds),
    }
  end
  return lines
end

-- Shows the worst line of each group, or all of them from the worst down.
---@param options bench.Options
---@param show fun(case: bench.Case, measured?: bench.Measurement)
function first_runs.run(options, show)
  -- One folder to the end, as a compile may outlast its process.
  local folder <close> = shell.temporary_folder()
  local function show_group(lines)
    table.sort(lines, function(a, b) return a.badness > b.badness end)
    for k = 1, options.each and #lines or 1 do show(lines[k].case, lines[k].measured) end
  end
  show_group(time_scripts(first_runs.EXAMPLES, example_arguments(folder.path), folder.path .. "/examples"))
  local jobs = os.getenv("JOBS") or ""
  if jobs ~= "" then show_group(time_scripts(jobs, {}, folder.path .. "/jobs")) end
  for k, calls in ipairs(CALLS) do show_group(time_calls(calls, options, folder.path .. "/" .. k)) end
end

return first_runs
