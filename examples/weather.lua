-- Per city: the total rain, the longest dry spell, and the largest change of temperature from one day to the next.
--
--   gpulua examples/weather.lua FILE
--
-- FILE is a CSV file with the columns location, precipitation and temp_max. Each city's days stand together, in order.
local gpu = require "gpulua"

---@param message string
local function fail(message)
  io.stderr:write(message, "\n")
  os.exit(1)
end

local path = arg[1] or fail "usage: weather.lua FILE"
local days = gpu.read_csv(path)
for _, column in ipairs {"location", "precipitation", "temp_max"} do
  if not days[column] then fail(("%s has no column %s"):format(path, column)) end
end
local city = days.location
if #city == 0 then fail(path .. " has no rows") end

-- Number the cities, and send the position of each one's last day to its number.
local starts = city:heads()
local last_day = gpu.range(1, #city):scatter(starts:scan(), starts:sum(), {where = city:tails()})

---A scan within each city holds that city's result on its last day.
---@param values any an array with an element for each day
---@param op string
local function per_city(values, op) return values:scan(op, {runs = city}):gather(last_day) end

local rain = per_city(days.precipitation, "add")

-- The count of dry days starts again whenever the city or the weather changes.
local dry = days.precipitation:eq(0)
local dry_spell = per_city(dry:scan {runs = {city, dry}}, "max")

-- A city's first day has no day before it, so its change is 0.
local change = per_city(days.temp_max:diff {runs = city, edge = 0}:abs(), "max")

print(("%-16s %10s %16s %15s"):format("city", "total rain", "dry spell (days)", "largest change"))
for i, name in ipairs(city:gather(last_day)) do
  print(("%-16s %10.1f %16d %15.1f"):format(name, rain[i], dry_spell[i], change[i]))
end
