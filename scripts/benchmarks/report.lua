-- Prints the tables, in Markdown, a line at a time.
local gpu = require "gpulua"
local measure = require "measure"

local report = {}

local LINE = "| %9s | %-30s | %-8s | %9s | %7s | %-13s | %9s | %7s | %6s | %-7s |"

---@param format string
---@param ... string|integer
function report.print(format, ...)
  print(format:format(...))
  io.stdout:flush()
end

---@param format string
---@param titles string[]
function report.titles(format, titles)
  report.print(format, table.unpack(titles))
  print((format:format(table.unpack(titles)):gsub("[^|]", "-")))
end

---@param format string
---@param value? number|false
---@return string
function report.cell(format, value) return value and format:format(value) or "" end

---@param seconds? number
---@return string
function report.milliseconds(seconds)
  if not seconds then return "" end
  return (seconds < 2e-6 and "%.6f" or seconds < 0.1 and "%.4f" or "%.1f"):format(seconds * 1e3)
end

---@param size integer
---@param options bench.Options
---@return string
function report.length(size, options) return ("2^%d%s"):format(size, options.ragged and " - 3" or "") end

function report.heading()
  report.titles(LINE,
    { "Row", "Work", "Length", "gpulua ms", "Of copy", "Peer", "Peer ms", "Ratio", "Target", "Verdict" })
end

---@param case bench.Case
---@param measured bench.Measurement
---@param share? number|false of a copy's bandwidth, in percent
---@return string # the target
---@return boolean? # whether it is met, if that is known
local function judge(case, measured, share)
  if case.least_share and share and gpu.device() ~= "cpu" then
    return ("%.0f%%"):format(100 * case.least_share), share >= 100 * case.least_share
  end
  if case.max_seconds and gpu.device() ~= "cpu" then
    return ("%g ms"):format(case.max_seconds * 1e3), measured.seconds < case.max_seconds
  end
  local peer = measured.peers[1]
  if not (case.target and peer and peer.seconds and peer.name == case.peer) then return "" end
  return ("%.2f"):format(case.target), peer.seconds / measured.seconds >= case.target
end

-- A line for each peer. The target and the verdict stand on the first.
---@param case bench.Case
---@param options bench.Options
---@param measured? bench.Measurement nil if the case raised an error
---@param copy_bandwidth? number bytes per second
---@return string # the verdict: "met", "missed", "FAILED", or "checked" where there is no ratio or no target
function report.case(case, options, measured, copy_bandwidth)
  local length = measured and measured.length or select(2, measure.elements(case, options))
  if not measured then
    report.print(LINE, case.row or "", case.label, length, "", "", "", "", "", "", "FAILED")
    return "FAILED"
  end
  local share = measured.bytes and copy_bandwidth and 100 * measured.bytes / measured.seconds / copy_bandwidth
  local target, met = judge(case, measured, share)
  local verdict = measured.failure and "FAILED" or met == nil and "checked" or met and "met" or "missed"
  for k = 1, math.max(1, #measured.peers) do
    local peer = measured.peers[k] or {}
    report.print(LINE, case.row or "", case.label, length, report.milliseconds(measured.seconds),
      report.cell("%.1f%%", share), peer.name or "",
      peer.name and not peer.seconds and "absent" or report.milliseconds(peer.seconds),
      report.cell("%.3f", peer.seconds and peer.seconds / measured.seconds),
      k == 1 and target or "", k == 1 and verdict or "")
  end
  return verdict
end

return report
