-- A web server's requests, users, failures and quantiles of latency, by day.
--
--   gpulua examples/latency.lua [LOG.csv]
--
-- The log has the columns time, user, status and ms, which may have gaps.
local gpu = require "gpulua"
local samples = dofile(arg[0]:gsub("[^/]*$", "samples.lua", 1))

local log = arg[1] and gpu.read_csv(arg[1]) or samples.requests()

local days = gpu.groups(log.time:truncate "day")
local p50, p95, p99 = log.ms:quantile({0.5, 0.95, 0.99}, {by = days, skipnan = true})
local report = gpu.table {day = days.keys[1], p50 = p50, p95 = p95, p99 = p99, requests = days.counts}
report.users = log.user:distinct {by = days}
report.failed = log.status:ge(500):mean {by = days}

print(report)
report.p95:plot {x = report.day, style = "bars"}
return report
