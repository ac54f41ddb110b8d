-- The average of each sensor's last 20 readings, in a log where the sensors' readings are mixed.
local gpu = require "gpulua"

local readings, width = 3000, 20
local number = gpu.random(readings, {seed = 1, min = 1, max = 3})
local sensor = gpu.gather({"cellar", "attic", "kitchen"}, number)
local celsius = 6 + 5 * number + gpu.random(readings, {seed = 2, normal = true})

-- `by` keeps the sensors apart and leaves each result in its own row. A sensor's first windows are shorter.
local sensors = gpu.groups(sensor)
local average = celsius:scan("mean", {by = sensors, window = width})

-- Reductions give one value for each sensor, in the order of their names.
local latest = average:reduce("last", {by = sensors})
for i, name in ipairs(sensors.keys[1]) do print(("%-8s %5.2f"):format(name, latest[i])) end

return {sensor = sensor, celsius = celsius, average = average}
