-- Times some cases at every power of two, and looks for cliffs.
local chart = require "chart"
local measure = require "measure"
local report = require "report"

local sweep = {}

local MIN_SIZE = 8

-- Doubling the length may cost this much, or what it costs the peer.
local MAX_GROWTH = 2.5

---@class bench.Point
---@field size integer
---@field length integer
---@field seconds number
---@field peer_seconds? number

---@class bench.Series
---@field case bench.Case
---@field points bench.Point[] without those that failed
---@field failed? boolean

---@param cases bench.Case[]
---@param options bench.Options
---@param peers? table
---@return bench.Series[]
local function measure_all(cases, options, peers)
  local all, titles = {}, { "Length" }
  for k, case in ipairs(cases) do
    all[k] = { case = case, points = {} }
    titles[2 * k], titles[2 * k + 1] = case.label, peers and case.peer or ""
  end
  local format = "| %-8s |" .. (" %10s | %8s |"):rep(#cases)
  print("Milliseconds:\n")
  report.titles(format, titles)
  local last = options.size or options.default_size + 2
  for size = math.min(MIN_SIZE, last), last do
    local cells = { report.length(size, options) }
    for k, series in ipairs(all) do
      local measured = measure.case(setmetatable({ size = size }, { __index = series.case }), options, peers)
      if measured and not measured.failure then
        local peer_seconds = measured.peers[1] and measured.peers[1].seconds
        table.insert(series.points, {
          size = size, length = measure.length(size, options), seconds = measured.seconds, peer_seconds = peer_seconds,
        })
        cells[2 * k], cells[2 * k + 1] = report.milliseconds(measured.seconds), report.milliseconds(peer_seconds)
      else
        series.failed, cells[2 * k], cells[2 * k + 1] = true, "FAILED", ""
      end
    end
    report.print(format, table.unpack(cells))
  end
  return all
end

---@class bench.Doubling
---@field size integer the greater
---@field growth number
---@field peer_growth? number
---@field excess number above 1 for a cliff

---@param points bench.Point[]
---@return bench.Doubling[] # the nearest to a cliff first
local function doublings(points)
  local found = {}
  for k = 2, #points do
    local from, to = points[k - 1], points[k]
    local growth, peer_growth = to.seconds / from.seconds, to.peer_seconds and to.peer_seconds / from.peer_seconds
    local excess = growth / math.max(MAX_GROWTH, peer_growth or 0)
    found[k - 1] = { size = to.size, growth = growth, peer_growth = peer_growth, excess = excess }
  end
  table.sort(found, function(a, b) return a.excess > b.excess end)
  return found
end

local VERDICT_LINE = "| %-10s | %-12s | %6s | %8s | %-7s |"

-- Prints every cliff, or else the doubling that comes nearest to one.
---@param series bench.Series
---@return string # the verdict
local function judge(series)
  local found = series.failed and {} or doublings(series.points)
  local verdict = series.failed and "FAILED" or not found[1] and "checked" or found[1].excess > 1 and "missed" or "met"
  if not found[1] then report.print(VERDICT_LINE, series.case.label, "", "", "", verdict) end
  for k, doubling in ipairs(found) do
    if k > 1 and doubling.excess <= 1 then break end
    report.print(VERDICT_LINE, series.case.label, ("2^%d to 2^%d"):format(doubling.size - 1, doubling.size),
      report.cell("%.2f", doubling.growth), report.cell("%.2f", doubling.peer_growth), verdict)
  end
  return verdict
end

---@param all bench.Series[]
---@return string
local function as_csv(all)
  local lines = { "work,length,gpulua_seconds,peer_seconds" }
  for _, series in ipairs(all) do
    for _, point in ipairs(series.points) do
      lines[#lines + 1] = ('"%s",%d,%.4g,%s')
        :format(series.case.label, point.length, point.seconds, report.cell("%.4g", point.peer_seconds))
    end
  end
  return table.concat(lines, "\n") .. "\n"
end

---@param cases bench.Case[]
---@param options bench.Options
---@param peers? table the module bench_peers
---@return string[]? # each case's verdict
---@return string? # why the files cannot be written
function sweep.run(cases, options, peers)
  local data_path, chart_path = options.out .. "/sweep.csv", options.out .. "/sweep.svg"
  local probe, reason = io.open(data_path, "a")
  if not probe then return nil, reason end
  probe:close()

  local all, verdicts = measure_all(cases, options, peers), {}
  print(("\nDoubling the length may cost %gx, or what it costs the peer. The worst doublings:\n"):format(MAX_GROWTH))
  report.titles(VERDICT_LINE, { "Work", "Lengths", "Growth", "The peer", "Verdict" })
  for k, series in ipairs(all) do verdicts[k] = judge(series) end

  for path, text in pairs { [data_path] = as_csv(all), [chart_path] = chart.svg(all) } do
    local file = assert(io.open(path, "w"))
    assert(file:write(text))
    assert(file:close())
  end
  print(("\nThe data is in %s, and the chart in %s.\n"):format(data_path, chart_path))
  return verdicts
end

return sweep
