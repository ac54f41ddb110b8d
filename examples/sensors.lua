-- Puts irregular readings on a grid of ten minutes, bridges short outages, and sums up each sensor's days in Oslo.
--
--   gpulua examples/sensors.lua [READINGS.csv]
--
-- The readings have the columns time, sensor and celsius.
local gpu = require "gpulua"
local samples = dofile(arg[0]:gsub("[^/]*$", "samples.lua", 1))

local readings = arg[1] and gpu.read_csv(arg[1]) or samples.readings()

-- The grid has a row for each sensor and time, with the mean of the readings there, or a gap.
local slot, names = readings.time:truncate(600), readings.sensor:unique()
local cells, times = gpu.groups {readings.sensor, slot}, gpu.range(slot:min(), slot:max(), 600):cast "date"
local sensor, time = names:expand(#times), times:gather(gpu.range(1, #names * #times), {bounds = "wrap"})
local means = readings.celsius:mean {by = cells, skipnan = true}
local celsius = means:gather(gpu.lookup({sensor, time}, cells.keys), {bounds = "skip", fill = 0 / 0})

-- Fill up to half an hour of each gap. An hour's mean needs four of its six values.
celsius = celsius:fillnan("linear", {by = sensor, limit = 3})
local hourly = celsius:scan("mean", {by = sensor, window = 6, skipnan = true, min_count = 4})

local oslo = {zone = "Europe/Oslo"}
local days = gpu.groups {sensor, time:truncate("day", oslo)}
local known = {by = days, skipnan = true, empty = 0 / 0}
local report = gpu.table {"sensor", sensor = days.keys[1], day = days.keys[2], slots = days.counts}
report.gaps = celsius:isnan():sum {by = days}
report.mean = celsius:mean(known)
report.warmest_hour = hourly:max(known)

gpu.show(report, oslo)
hourly:plot {x = time, by = sensor}
return report
