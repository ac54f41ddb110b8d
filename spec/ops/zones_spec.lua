-- Rounding dates down, and time zones.
local check = require "spec.support.check"
local clock = require "spec.support.clock"
local csv = require "spec.support.csv"
local dates = require "spec.support.dates"
local support = require "spec.support"
local gpu = support.gpu

local HOUR, DAY, OSLO = 3600, 86400, {zone = "Europe/Oslo"}

-- Each unit and zone may be a new shape of pass, so the emulator only interprets most of these.
local each_shape = support.unless_emulated

local function seconds_of(text) return gpu.cast({text}, "date")[1] end

-- What spec/support/clock.lua gives in that zone: lists of the clock's readings, and of each unit's results.
local function expect(zone, times, units)
  local input = ("return {%s}, {%s}"):format(table.concat(times, ","), table.concat(units, ","):gsub("%a+", "'%0'"))
  local result, lists = support.execute {"lua5.4", "spec/support/clock.lua", env = {TZ = zone}, input = input}, {}
  assert(result.status == 0, result.err)
  for line in result.out:gmatch "[^\n]+" do lists[#lists + 1] = load("return {" .. line:gsub(" ", ",") .. "}")() end
  return table.remove(lists, 1), lists
end

describe("truncate", function()
  each_shape("rounds down to each unit, before 1970 too", function()
    local times = {0, -1, 951782399, 951782400, 951868800, -2203891201}
    for i = #times + 1, 300 do times[i] = math.random(-62135596800, 253402300799) end
    local x, named = gpu.cast(times, "date"):eval(), {second = 1, minute = 60, hour = HOUR}
    for _, unit in ipairs {7, 300.0, 1 << 40, "second", "minute", "hour", "day", "week", "month", "year"} do
      local expected = {}
      for i, time in ipairs(times) do expected[i] = math.tointeger(clock.round_down(time, named[unit] or unit)) end
      check.holds(x:truncate(unit), "i64", expected)
    end
  end)

  each_shape("is exact in any unit of ticks, and keeps gaps", function()
    local x = dates.of {"1969-12-31 23:59:59.999999999", "NaN", "2021-12-31 23:59:59.350000001"}
    dates.holds(x:truncate(0.1 * 3), {"1969-12-31 23:59:59.7", "NaN", "2021-12-31 23:59:59.1"})
    dates.holds(x:truncate(2e-9), {"1969-12-31 23:59:59.999999998", "NaN", "2021-12-31 23:59:59.35"})
    dates.holds(x:truncate "day", {"1969-12-31", "NaN", "2021-12-31"})
    dates.holds(x:truncate(0.25, OSLO), {"1969-12-31 23:59:59.75", "NaN", "2021-12-31 23:59:59.25"})
    dates.holds(dates.of {"1970-01-01 00:00:02"}:truncate(1.5), {"1970-01-01 00:00:01.5"})
    check.holds(dates.of {"1970-01-01 00:01:01.5"}:truncate(60), "i64", {60})
    dates.holds(dates.of {"1677-09-21 00:12:43.145224193"}:truncate "year", {"1677-01-01"})
  end)

  each_shape("takes seconds, shapes and empty arrays", function()
    dates.holds(gpu.truncate({59.9999999, -0.5, 0 / 0}, 60), {"1970-01-01 00:00:00", "1969-12-31 23:59:00", "NaN"})
    local hours = gpu.array {{0, HOUR + 1}, {2 * HOUR + 2, 3 * HOUR + 3}}:transpose():truncate("hour", OSLO)
    assert.are.same({2, 2}, hours.shape)
    check.holds(hours, "i64", {0, 2 * HOUR, HOUR, 3 * HOUR})
    assert.are.equal(0, #gpu.truncate({}, "month", OSLO))
  end)

  it("is lazy, takes one pass, and can be recorded", function()
    local x = gpu.range(0, 100 * DAY, HOUR):cast "date":eval()
    assert.are.equal(0, support.measure(function() x:truncate("day", OSLO) end).passes)
    assert.are.equal(1, support.measure(function() x:truncate("month", OSLO):eval() end).passes)
    assert.are.equal(1, support.measure(function() x:truncate "month":max() end).passes)
    local days
    local frame <close> = gpu.record(function() days = x:truncate("day", OSLO) end)
    x[1] = "2021-07-01 22:30"
    frame()
    assert.are.equal(seconds_of "2021-07-01 22:00", days[1])
  end)

  each_shape("faults where the result has no ticks", function()
    support.fails(function() gpu.truncate({0, math.mininteger + 1}, 60):eval() end, "overflow", "position 2")
    support.fails(function() gpu.truncate({math.maxinteger}, "day", OSLO):eval() end, "overflow", "position 1")
  end)

  it("refuses what is no unit, and what is no date", function()
    for _, unit in ipairs {0, -60, 1e-10, 0 / 0, 1 / 0, math.maxinteger} do
      support.fails(function() gpu.truncate({0}, unit) end, "truncate:", "at least a nanosecond")
    end
    support.fails(function() gpu.truncate({0}, "days") end, "'day'")
    support.fails(function() gpu.truncate {0.5} end, "the unit must be a number of seconds")
    support.fails(function() gpu.truncate({true}, 1) end, "bool")
    support.fails(function() gpu.truncate({"2021-12-31"}, 1) end, "text", 'cast("date")')
  end)
end)

describe("a time zone", function()
  local UNITS = {60, 1200, HOUR, 6 * HOUR, DAY, "week", "month", "year"}

  -- Each is an instant at which the clock changes.
  for _, case in ipairs {
    {"Europe/Oslo", "repeats an hour, up to the year 9999", "2021-03-28 01:00", "2021-10-31 01:00", "9999-10-31 01:00"},
    {"America/Sao_Paulo", "skips midnight", "2018-11-04 03:00", "2019-02-17 02:00"},
    {"America/Havana", "repeats midnight", "2020-11-01 05:00"},
    {"America/St_Johns", "goes back into yesterday", "2009-11-01 02:31"},
    {"Australia/Lord_Howe", "moves by half an hour", "2021-04-03 15:00", "2021-10-02 15:30"},
    {"Asia/Kathmandu", "starts a year late", "1985-12-31 18:30"},
    {"Pacific/Apia", "loses a day", "2011-12-30 10:00"},
  } do
    each_shape(("%s %s"):format(case[1], case[2]), function()
      local times, options = {}, {zone = case[1]}
      for k = 3, #case do
        local change = seconds_of(case[k])
        for _, after in ipairs {-1, 0, 1799, 1800, HOUR, DAY, math.random(2 * HOUR), math.random(-DAY, DAY)} do
          times[#times + 1] = change + after
        end
      end
      local x, shown, starts = gpu.cast(times, "date"):eval(), expect(case[1], times, UNITS)
      assert.are_not.equal(1, shown[2] - shown[1])
      for k, unit in ipairs(UNITS) do check.holds(x:truncate(unit, options), "i64", starts[k]) end
      for _, part in ipairs {"day", "hour", "min"} do
        local expected = {}
        for i, time in ipairs(shown) do expected[i] = os.date("!*t", time)[part] end
        check.holds(x:date(part, options), "i64", expected)
      end
    end)
  end

  each_shape("gives the parts of any number of seconds", function()
    check.holds(gpu.date({math.maxinteger, math.mininteger}, "hour", {zone = "Etc/GMT-14"}), "i64", {5, 22})
    check.holds(gpu.date({-HOUR - 0.5, 0 / 0}, "hour", OSLO), "f64", {23, 0 / 0})
    check.holds(gpu.date({-3e9, 0}, "offset", {zone = "America/New_York"}), "f64", {-17762, -5 * HOUR})
    check.holds(gpu.date({1, 2}, "offset"), "i64", {0, 0})
  end)

  each_shape("reads text by its clock, unless that has an offset", function()
    local text = {"2021-07-01 12:00:00.5", "2021-10-31 01:59", "2021-10-31 03:00", "2021-10-31 02:30+01:00",
                  "2021-03-28T02:30Z", "9999-07-01", ""}
    dates.holds(gpu.cast(text, "date", OSLO), {"2021-07-01 10:00:00.5", "2021-10-30 23:59:00", "2021-10-31 02:00:00",
                "2021-10-31 01:30:00", "2021-03-28 02:30:00", "9999-06-30 22:00:00", "NaN"})
    dates.holds(gpu.cast({"2018-11-04"}, "date", {zone = "America/Sao_Paulo"}), {"2018-11-04 03:00:00"})
    dates.holds(gpu.cast({"2020-11-01"}, "date", {zone = "America/Havana"}), {"2020-11-01 04:00:00"})
  end)

  it("refuses a time that is repeated or skipped", function()
    for text, words in pairs {["2021-10-31 02:00"] = "comes twice", ["9999-10-31 02:59:59.9"] = "comes twice",
                              ["2021-03-28 02:00"] = "does not exist", ["2021-03-28 02:59:59"] = "does not exist"} do
      support.fails(function() gpu.cast({text}, "date", OSLO) end, ("'%s' %s in Europe/Oslo"):format(text, words))
    end
    support.fails(function() gpu.cast({"2011-12-30"}, "date", {zone = "Pacific/Apia"}) end, "does not exist")
  end)

  it("is refused where it would mean nothing", function()
    support.fails(function() gpu.cast({0}, "date", OSLO) end, "numbers are instants already")
    support.fails(function() gpu.cast({0}, "f64", OSLO) end, 'only a cast to "date"')
  end)

  it("must be known even where there are no dates", function()
    local path, options = support.file("t.csv", "x\n1\n"), {zone = "Europe/Olso"}
    for name, arguments in pairs {
      cast = {{}, "date"}, date = {{}, "day"}, truncate = {{}, "day"}, show = {{x = {1}}},
      read_csv = {path}, chunks = {path, 1}, write_csv = {path, {x = {1}}}, writer = {path},
    } do
      arguments[#arguments + 1] = options
      support.fails(function() gpu[name](table.unpack(arguments)) end, name .. ": unknown time zone")
    end
  end)

  it("must have a known name, within the folder", function()
    for _, name in ipairs {"Europe/Olso", "Europe", "", "+01:00", "/Europe/Oslo", "Europe/../Europe/Oslo", "zone.tab",
                           "../zoneinfo/UTC", ("x"):rep(5000)} do
      support.fails(function() gpu.date({0}, "day", {zone = name}) end, "unknown time zone", "Europe/Oslo")
    end
    support.fails(function() gpu.date({0}, "day", {zone = "UTC\0"}) end, "zone", "zero")
    support.fails(function() gpu.date({0}, "day", {zone = 1}) end, "zone", "string")
    support.fails(function() gpu.date({0}, "day", {tz = "UTC"}) end, "'zone'")
  end)
end)

describe("CSV with a time zone", function()
  local function file_of(cells) return support.file("t.csv", csv.file_of(cells)) end

  support.on_cpu("is written with offsets, and reads back as the same instants", function()
    local instants = {"2021-10-31 00:30:00.5", "2021-10-31 01:30:00", "NaN", "1850-01-01 00:00:00"}
    local t, path, options = {x = dates.of(instants)}, support.file("t.csv", ""), {zone = "Europe/Paris"}
    local text = '"x"\n2021-10-31 02:30:00.5+02:00\n2021-10-31 02:30:00+01:00\nNaN\n1850-01-01 00:09:21+00:09:21\n'
    gpu.write_csv(path, t, options)
    assert.are.equal(text, support.read(path))
    dates.holds(gpu.read_csv(path).x, instants)
    dates.holds(gpu.read_csv(path, {zone = "Asia/Tokyo"}).x, instants)
    local writer <close> = gpu.writer(path, options)
    for part in gpu.chunks(path, 3) do writer:write(part) end
    writer:close()
    assert.are.equal(text, support.read(path))
  end)

  support.on_cpu("is read by the local clock, in any form", function()
    local function read(cell, format)
      return gpu.read_csv(file_of {cell}, {zone = "America/Sao_Paulo", formats = {x = format}}).x[1]
    end
    assert.are.equal(seconds_of "2018-12-31 14:00", read "31.12.2018 12:00")
    assert.are.equal(seconds_of "2018-12-31 14:00", read("12h 18|12|31", "%Hh %y|%m|%d"))
    assert.are.equal(seconds_of "2018-12-31 11:00", read("12h 18|12|31 +0100", "%Hh %y|%m|%d %z"))
    assert.are.equal(1546257600, read("1546257600", "%s"))
    assert.are.equal(seconds_of "2018-11-04 03:00", read("18|11|04", "%y|%m|%d"))
    for part in gpu.chunks(file_of {"2018-07-01"}, 1, {zone = "America/Sao_Paulo"}) do
      assert.are.equal(seconds_of "2018-07-01 03:00", part.x[1])
    end
  end)

  support.on_cpu("names the cell whose time is repeated or skipped", function()
    for cell, words in pairs {["2021-10-31 02:30"] = "comes twice", ["2021-03-28 02:30"] = "does not exist"} do
      local path = file_of {"2021-01-01 00:00", cell}
      support.fails(function() gpu.read_csv(path, OSLO) end, "line 3", "'x'", cell, words)
    end
  end)
end)

describe("a zone's file", function()
  -- Its periods are {start, offset}; the first has no start.
  local function section(version, size, periods, leap_seconds)
    local times, indices, types = "", "", ""
    for k, period in ipairs(periods) do
      if k > 1 then times, indices = times .. (">i" .. size):pack(period[1]), indices .. string.char(k - 1) end
      types = types .. (">i4BB"):pack(period[2], 0, 0)
    end
    return (">c4c16I4I4I4I4I4I4"):pack("TZif", version, 0, 0, leap_seconds or 0, #periods - 1, #periods, 4) .. times
           .. indices .. types .. "ABC\0" .. ("\0"):rep((leap_seconds or 0) * (size + 4))
  end

  local function tzif(rule, periods, leap_seconds)
    return section("4", 4, {{0, 0}}) .. section("4", 8, periods or {{0, 0}}, leap_seconds) .. "\n" .. rule .. "\n"
  end

  -- For each file, the offsets at those times, or the error.
  local function offsets(files, times)
    local folder, lines = support.folder(), {}
    for k, bytes in ipairs(files) do assert(io.open(folder .. "/" .. k, "wb")):write(bytes):close() end
    local script = [[
      local x = gpu.array {%s}
      for k = 1, %d do
        print(select(2, pcall(function() return table.concat(x:date("offset", {zone = k .. ""}):totable(), " ") end)))
      end]]
    local out = support.output {"-", input = script:format(table.concat(times, ","), #files), env = {TZDIR = folder}}
    for line in out:gmatch "[^\n]+" do lines[#lines + 1] = line end
    return lines
  end

  support.on_cpu("may leave the years to a rule of any form", function()
    local rules = {"CET-1CEST,M3.5.0,M10.5.0/3", "IST-1GMT0,M10.5.0,M3.5.0/1", "<-02>2<-01>,M3.5.0/-1,M10.5.0/0",
                   "EET-2EEST,M3.4.4/50,M10.4.4/50", "AAA+3:30BBB1:30,J60/1:30,J300", "AAA3BBB,59,299", "<+0545>-5:45"}
    local times, files = {}, {}
    for _, day in ipairs {"2024-02-28", "2024-03-27", "2024-10-24", "2423-03-22", "9998-10-22"} do
      for k = 0, 5 * 48 do times[#times + 1] = seconds_of(day) + k * 1800 end
    end
    for k, rule in ipairs(rules) do files[k] = tzif(rule, k % 2 == 0 and {{0, 0}, {1 << 29, 60}} or nil) end
    for k, line in ipairs(offsets(files, times)) do
      local expected = expect(rules[k], times, {})
      for i, time in ipairs(times) do expected[i] = expected[i] - time end
      assert.are.equal(table.concat(expected, " "), line, rules[k])
    end
  end)

  support.on_cpu("may be of version 1, have no rule, or save daylight all year", function()
    local periods = {{0, 60}, {0, 120}, {600, 180}}
    local files = {section("\0", 4, periods), tzif("", periods), tzif("EST5EDT,0/0,J365/25", {{0, 0}, {0, -4 * HOUR}}),
                   tzif("", {{0, 60}, {math.mininteger, 120}})}
    assert.are.same({"60 120 180 180", "60 120 180 180", "0 -14400 -14400 -14400", "120 120 120 120"},
                    offsets(files, {-60, 0, 600, seconds_of "9000-01-01 04:30"}))
  end)

  -- So `zic -b slim` of glibc 2.36 writes America/Ojinaga, whose clocks did not change between these two days.
  support.on_cpu("keeps its last offset until the rule's next change", function()
    local first, next = seconds_of "2022-10-30 08:00", seconds_of "2023-03-12 08:00"
    local file = tzif("CST6CDT,M3.2.0,M11.1.0", {{0, -7 * HOUR}, {first, -6 * HOUR}})
    assert.are.same({"-21600 -21600 -21600 -18000"}, offsets({file}, {first, first + DAY, next - 1, next}))
  end)

  support.on_cpu("is refused if it is damaged, huge or counts leap seconds", function()
    local good = tzif("UTC0", {{0, 60}, {0, 0}})
    local files = {tzif "EST5EDT", tzif "EST5EDT,M13.1.0,M1.1.0", tzif "EST", tzif "EST99", good .. ("\0"):rep(1 << 16),
                   tzif("", {{0, 0}, {5, 60}, {5, 0}}), tzif("", {{0, 0}, {0, HOUR}, {60, 0}}), tzif("", {{0, DAY}}),
                   tzif("", {{0, 0}, {math.maxinteger, 60}})}
    for length = 0, #good - 1 do files[#files + 1] = good:sub(1, length) end
    files[#files + 1] = tzif("UTC0", nil, 1)
    local lines = offsets(files, {0})
    assert.are.equal(#files, #lines)
    for k, line in ipairs(lines) do support.contains(line, k < #files and "is damaged" or "counts leap seconds") end
  end)

  support.on_cpu("is missed with advice where there are none", function()
    local result = support.run {"-e", "gpu.date({0}, 'day', {zone = 'UTC'})", env = {TZDIR = support.folder() .. "/no"}}
    support.contains(result.err, "install tzdata")
  end)
end)
