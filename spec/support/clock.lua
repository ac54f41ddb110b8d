-- The local clock by the C library, and rounding down by walking along it. As a script, under TZ, it reads lists of
-- `times` and `units`, and prints what the clock shows at each time and then each unit's results.
local DAY = 86400
local clock = {}

function clock.offset(time)
  local here, utc = os.date("*t", time), os.date("!*t", time)
  local days = here.year ~= utc.year and here.year - utc.year or here.yday - utc.yday
  return days * DAY + (here.hour - utc.hour) * 3600 + (here.min - utc.min) * 60 + here.sec - utc.sec
end

-- In UTC.
function clock.round_down(time, unit)
  if type(unit) == "number" then return time // unit * unit end
  local date = os.date("!*t", math.floor(time))
  return (time // DAY - ({day = 0, week = (date.wday - 2) % 7, month = date.day - 1, year = date.yday - 1})[unit]) * DAY
end

local function shown(time) return time + clock.offset(time) end

-- For clocks that change at whole minutes.
local function start_of(time, unit)
  local wanted, at = clock.round_down(shown(time), unit), time // 60 * 60
  if type(unit) == "number" and unit < DAY then
    while not (shown(at) == wanted or shown(at) > wanted and shown(at - 1) < wanted) do at = at - 60 end
    return at
  end
  at = wanted - 15 * 3600
  while shown(at) < wanted do at = at + 900 end
  return at
end

if ... then return clock end

local times, units = assert(load(io.read "a"))()
for k = 0, #units do
  for _, time in ipairs(times) do io.write(k == 0 and shown(time) or start_of(time, units[k]), " ") end
  print()
end
