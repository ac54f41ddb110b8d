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
local city = days.location
if #city == 0 then fail(path .. " has no rows") end

-- With `runs`, a reduction gives one value for each city.
local per_city = {runs = city}
local rain = days.precipitation:sum(per_city)

-- The count of dry days starts again whenever the city or the weather changes.
local dry = days.precipitation:eq(0)
local dry_spell = dry:scan {runs = {city, dry}}:max(per_city)

-- A city's first day has no day before it, so its change is 0.
local change = days.temp_max:diff {runs = city, edge = 0}:abs():max(per_city)

print(("%-16s %10s %16s %15s"):format("city", "total rain", "dry spell (days)", "largest change"))
for i, name in ipairs(city:reduce("first", per_city)) do
  print(("%-16s %10.1f %16d %15.1f"):format(name, rain[i], dry_spell[i], change[i]))
end
