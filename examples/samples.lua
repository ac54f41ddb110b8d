-- Made-up data for minute_bars.lua, latency.lua and sensors.lua, which take it when they are given no files.
local gpu = require "gpulua"

local samples = {}

-- Each call of the result gives another column of `rows` random numbers, the same on every run and device.
local function generator(rows, seed)
  return function(min, max)
    seed = seed + 1
    return gpu.random(rows, {seed = seed, min = min, max = max})
  end
end

-- Half an hour of three shares, to the millisecond. One is seldom traded, and its quotes go stale.
local function ticks(random)
  local share = gpu.gather({1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3}, random(1, 11))
  local time = gpu.cast({"2025-03-13 14:30:00"}, "date")[1] + random(0, 1800 * 1000):sort() / 1000
  local cents = 5000 + 200 * share + random(-3, 3):scan {by = share}
  return gpu.table {"time", time = time:cast "date", symbol = gpu.gather({"ACME", "BOLT", "CRUX"}, share)}, cents
end

function samples.trades()
  local random = generator(3000, 100)
  local t, cents = ticks(random)
  t.price = cents / 100
  t.size = 100 * random(1, 9)
  return t
end

function samples.quotes()
  local random = generator(2000, 200)
  local t, cents = ticks(random)
  t.bid = (cents - random(1, 3)) / 100
  t.ask = (cents + random(1, 3)) / 100
  return t
end

-- Two weeks of a web server's log, in no order. A request that timed out has no latency.
function samples.requests()
  local random, names = generator(5000, 300), {}
  for k = 1, 900 do names[k] = "user" .. k end
  local second, timed_out = random(0, 14 * 86400 - 1), random(1, 50):eq(1)
  return gpu.table {"time", "user", "status", "ms",
                    time = (gpu.cast({"2025-03-03"}, "date")[1] + second):cast "date",
                    user = gpu.gather(names, random(1, 30) * random(1, 30)),
                    status = gpu.where(timed_out, 504, gpu.gather({200, 200, 200, 304, 404}, random(1, 5))),
                    ms = gpu.where(timed_out, 0 / 0, 20 + (40000 + second // 20) // random(40, 2000))}
end

-- Five days of three thermometers, which report when they please. Europe's clocks go forward on the third day.
function samples.readings()
  local random = generator(3000, 400)
  local second, room = random(0, 5 * 86400 - 1), random(1, 3)
  local t = gpu.table {"time", "sensor", time = (gpu.cast({"2025-03-28"}, "date")[1] + second):cast "date",
                       sensor = gpu.gather({"cellar", "attic", "kitchen"}, room),
                       celsius = (40 + 50 * room + (second % 86400 - 43200):abs() // -1000 + random(0, 9)) / 10}
  return gpu.select(t, room:ne(2) | (second // 21600):ne(5)) -- the attic's is off for six hours
end

return samples
