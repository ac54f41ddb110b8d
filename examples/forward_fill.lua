-- Fills the gaps in meter readings with the same meter's last known value, unless that is over three hours old.
local gpu = require "gpulua"

local meters, hours, oldest = 20, 168, 3
local n = meters * hours
local used = gpu.random(n, {seed = 1, min = 0, max = 9}):scan {every = hours}
local reading = gpu.where(gpu.random(n, {seed = 2}):lt(0.4), 0 / 0, used)

local filled = reading:fillnan("forward", {every = hours, limit = oldest})

print("read  ", reading:slice(1, 12))
print("filled", filled:slice(1, 12))
print(("%d gaps, of which %d remain"):format(reading:isnan():sum(), filled:isnan():sum()))

return {reading = reading, filled = filled}
