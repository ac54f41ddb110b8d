-- Prints the table, in Markdown, a line at a time.

local report = {}

local LINE = "| %7s | %-28s | %-8s | %9s | %7s | %-6s | %9s | %6s | %6s | %-7s |"

---@param ... string|integer
local function print_line(...)
  print(LINE:format(...))
  io.stdout:flush()
end

---@param format string
---@param value? number|false
---@return string
local function cell(format, value) return value and format:format(value) or "" end

---@param seconds? number
---@return string
local function milliseconds(seconds)
  return cell(seconds and seconds < 2e-6 and "%.6f" or "%.4f", seconds and seconds * 1e3)
end

function report.heading()
  print_line("Row", "Work", "Length", "gpulua ms", "Of copy", "Peer", "Peer ms", "Ratio", "Target", "Verdict")
  print((LINE:format("", "", "", "", "", "", "", "", "", ""):gsub(" ", "-")))
end

---@param case bench.Case
---@param options bench.Options
---@param measured? bench.Measurement nil if the case raised an error
---@param copy_bandwidth? number bytes per second
---@return string # the verdict: "met", "missed", "FAILED", or "checked" where there is no ratio or no target
function report.line(case, options, measured, copy_bandwidth)
  local seconds, peer_seconds = measured and measured.seconds, measured and measured.peer_seconds
  local ratio = peer_seconds and peer_seconds / seconds
  local verdict = "checked"
  if not measured or measured.failure then
    verdict = "FAILED"
  elseif ratio and case.target then
    verdict = ratio >= case.target and "met" or "missed"
  end
  print_line(
    case.row or "",
    case.label,
    case.length or ("2^%d%s"):format(case.size or options.size, options.ragged and " - 3" or ""),
    milliseconds(seconds),
    cell("%.1f%%", measured and measured.bytes and copy_bandwidth and 100 * measured.bytes / seconds / copy_bandwidth),
    ratio and case.peer or "",
    milliseconds(peer_seconds),
    cell("%.3f", ratio),
    cell("%.2f", ratio and case.target),
    verdict
  )
  return verdict
end

return report
