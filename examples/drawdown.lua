-- The worst fall of a price from an earlier peak: when it began, how deep it went, and the longest wait for a new high.
local gpu = require "gpulua"

local days = 2500
local price = 100 * (0.0004 + 0.01 * gpu.random(days, {seed = 1, normal = true})):scan():exp()

local peak = price:scan "max"
local fall = 1 - price / peak
local trough = fall:argmax()

-- Each day at a high passes its own number on to the days that follow.
local day = gpu.range(1, days)
local peak_day = gpu.where(price:eq(peak), day, 0):scan "max"

print(("worst drawdown %.2f%%, from day %d to day %d"):format(100 * fall[trough], peak_day[trough], trough))
print(("longest time below a peak: %d days"):format((day - peak_day):max()))

return {price = price, fall = fall, peak_day = peak_day}
