local support = require "spec.support"
local gpu = support.gpu

local NAN, INF = 0 / 0, 1 / 0
local UTF8 = {LC_ALL = "C.UTF-8"}

local native = support.on_hardware

local function svg_of(input, options)
  options = options or {}
  options.file = support.folder() .. "/chart.svg"
  gpu.plot(input, options)
  return support.read(options.file)
end

-- What a reader sees: `x` and `y` are ticks (label, at), `words` the other text, and `series` lists of lines of pixels.
local function read_picture(svg)
  local seen = {x = {}, y = {}, words = {}, series = {}}
  local grid = svg:match '<path d="([^"]*)" stroke="#e2e2e2"' or ""
  for at in grid:gmatch "M([%d.]+) [%d.]+V" do table.insert(seen.x, {at = tonumber(at)}) end
  for at in grid:gmatch "M[%d.]+ ([%d.]+)H" do table.insert(seen.y, {at = tonumber(at)}) end
  local labelled = {x = 0, y = 0}
  for attributes, words in svg:gmatch "<text([^>]*)>([^<]*)" do
    local axis = attributes:find '"end"' and "y" or attributes:find '"middle"' and labelled.x < #seen.x and "x"
    if axis then
      labelled[axis] = labelled[axis] + 1
      seen[axis][labelled[axis]].label = words
    else
      table.insert(seen.words, words)
    end
  end
  for group in (svg:match 'stroke="#888"/>.*' or ""):gmatch "<g .-</g>" do
    local lines = {}
    -- A point, or a row of them, is its two ends; a bar is a corner at its foot and the one opposite.
    for a, b, c, d in group:gmatch "M([%d.]+),([%d.]+)[LH]([%d.]+)[,V]([%d.]+)" do
      lines[#lines + 1] = {{tonumber(a), tonumber(b)}, {tonumber(c), tonumber(d)}}
    end
    for points in group:gsub('cx="(.-)" cy="(.-)"', 'points="%1,%2"'):gmatch 'points="(.-)"' do
      lines[#lines + 1] = {}
      for x, y in points:gmatch "([%d.]+),([%d.]+)" do table.insert(lines[#lines], {tonumber(x), tonumber(y)}) end
    end
    table.insert(seen.series, lines)
  end
  return seen
end

local function picture(input, options) return read_picture(svg_of(input, options)) end

local function labels(ticks)
  local list = {}
  for k, tick in ipairs(ticks) do list[k] = tick.label end
  return table.concat(list, " ")
end

-- The pixel that the ticks' own labels give to a value.
local function pixel(ticks, value)
  local first, last = ticks[1], ticks[#ticks]
  local low, high = tonumber(first.label) / 2, tonumber(last.label) / 2
  return first.at + (value / 2 - low) / (high - low) * (last.at - first.at)
end

-- Asserts that a series consists of those lines, each a list of x, y, x, y, ...
local function shows(seen, series, lines)
  assert.are.equal(#lines, #seen.series[series])
  for k, line in ipairs(seen.series[series]) do
    assert.are.equal(#lines[k], 2 * #line)
    for n, point in ipairs(line) do
      assert.is_near(pixel(seen.x, lines[k][2 * n - 1]), point[1], 0.5)
      assert.is_near(pixel(seen.y, lines[k][2 * n]), point[2], 0.5)
    end
  end
end

local function passes_through(seen, x, y)
  for _, line in ipairs(seen.series[1]) do
    for _, point in ipairs(line) do
      if math.abs(point[1] - pixel(seen.x, x)) < 1 and math.abs(point[2] - pixel(seen.y, y)) < 0.5 then return true end
    end
  end
  return false
end

-- The value that the ticks' own labels give to a pixel.
local function value_at(ticks, at)
  local first, last = ticks[1], ticks[#ticks]
  return first.label + (at - first.at) / (last.at - first.at) * (last.label - first.label)
end

-- Where each label stands.
local function places(ticks)
  local at = {}
  for _, tick in ipairs(ticks) do at[tick.label] = tick.at end
  return at
end

-- The shades of the last image in a file, by row and column, as places on the scale above it from 0 to 1.
local function read_image(svg)
  local scale, cells = svg:match "<svg x.-</svg>", svg:match ".*(<svg x.-</svg>)"
  local place, rows = {}, {}
  for colour, x in scale:gmatch '"(#%x+)" d="M(%d+)' do place[colour] = (x + 0.5) / 64 end
  for y = 1, cells:match 'viewBox="0 0.5 %d+ (%d+)' do rows[y] = {} end
  for colour, strokes in cells:gmatch '"(#%x+)" d="(.-)"' do
    for x, y, length in strokes:gmatch "M(%d+) (%d+)h(%d+)" do
      for column = x + 1, x + length do rows[tonumber(y)][column] = place[colour] end
    end
  end
  return rows, tonumber(cells:match 'viewBox="0 0.5 (%d+)')
end

local function printed(script, env) return support.output {"-e", script, env = env or UTF8} end

local function size_of(text)
  local width, height = 0, 0
  for line in text:gsub("\27%[%d+m", ""):gmatch "([^\r\n]*)\r?\n" do
    width, height = math.max(width, utf8.len(line)), height + 1
  end
  return {width, height}
end

local has_python = support.execute {"python3", "-c", "import pty, xml.etree.ElementTree"}.status == 0
local with_python = support.given(has_python, "no Python was found")

describe("a chart", function()
  it("puts values where its labels say, and leaves gaps for NaN and infinities", function()
    local seen = picture {1, 2, NAN, 4, INF, -3, 2.5, -INF}
    shows(seen, 1, {{1, 1, 2, 2}, {4, 4}, {6, -3, 7, 2.5}})
    assert.are.equal("-3 -2 -1 0 1 2 3 4", labels(seen.y))
    assert.are.equal("1 2 3 4 5 6 7 8", labels(seen.x))
  end)

  it("joins points in the order of x, without those that have none", function()
    shows(picture({5, 6, 7, 8, 9, 4}, {x = {30, NAN, 10, 20, -INF, 20}}), 1, {{10, 7, 20, 8, 20, 4, 30, 5}})
  end)

  it("has a true scale over any range", function()
    for _, ends in ipairs {{-1.7e308, 1.7e308}, {1e-7, 3e-7}, {1, 1 + 1e-12}, {1e-315, 3e-315}, {-0.031, -0.002},
                           {1.7e9, 1.7e9 + 5}, {1e300, 1.7976931348623157e308}} do
      local line = {ends[1], ends[1], ends[2], ends[2]}
      shows(picture(ends, {x = ends}), 1, {line})
    end
    shows(picture(gpu.array({1, -1}, "u64")), 1, {{1, 1, 2, 2 ^ 64}})
  end)

  it("draws constants, single values and masks", function()
    for _, value in ipairs {0.0, -2.5, 1e-300, 1.7976931348623157e308} do
      shows(picture {value, value}, 1, {{1, value, 2, value}})
    end
    shows(picture {7}, 1, {{1, 7}})
    local mask = picture {true, false}
    shows(mask, 1, {{1, 1, 2, 0}})
    assert.are.equal("0 1", labels(mask.y))
  end)

  it("says so when there is nothing to draw", function()
    for _, call in ipairs {{{}}, {{NAN, INF}}, {{a = {}}}, {{1, 2}, {x = {NAN, NAN}}}, {{}, {x = {}}}} do
      assert.are.same({"no values to draw"}, picture(call[1], call[2]).words)
    end
  end)

  it("takes series of different lengths, listed ones first and the rest by name", function()
    local seen = picture {"z", {4, 5}, z = {1, 2, 3}, b = {9}, B = {}, a = {3, 1}}
    assert.are.same({"z", "2", "B", "a", "b"}, seen.words)
    shows(seen, 1, {{1, 1, 2, 2, 3, 3}})
    shows(seen, 3, {})
    shows(seen, 4, {{1, 3, 2, 1}})
  end)

  it("draws a CSV table's numbers over its dates, or over the column that is named", function()
    local t = gpu.read_csv(support.file("a.csv", "town,z,day,a\nOslo,1,2021-12-30,5\nLima,2,2022-01-02,7\n"))
    local seen = picture(t)
    assert.are.same({"z", "a", "day"}, seen.words)
    assert.are.equal("2021-12-30 2021-12-31 2022-01-01 2022-01-02", labels(picture(t, {width = 500}).x))
    assert.is_not_nil(tonumber(picture(t, {dates = false}).x[1].label))
    assert.are.equal(svg_of(t, {x = "a"}), svg_of(t, {x = t.a}))
    shows(picture(t, {x = "a"}), 1, {{5, 1, 7, 2}})
  end)

  it("has ticks at round dates and times, where os.date has them", function()
    -- A start and a span; then, for the ticks: a unit of seconds, their labels, and how their times end.
    for _, case in ipairs {
      {951782410, 40, 1, "%H:%M:%S", "[05]"}, {1.7e9, 3000, 60, "%H:%M", "[05]:00"},
      {-50000, 40000, 3600, "%H:%M", ":00:00"}, {951e6, 3e6, 86400, "%Y-%m-%d", "00:00:00"},
      {-2.215e9, 2e7, 86400, "%Y-%m", "%-01 00:00:00"}, {-1e9, 2e8, 86400, "%Y", "01%-01 00:00:00"},
      {4e9, 2e8, 86400, "%Y", "01%-01 00:00:00"},
    } do
      local start, span, unit, form, ending = table.unpack(case)
      local seen = picture({0, 1}, {x = {start, start + span}, dates = true})
      local left, right = seen.series[1][1][1][1], seen.series[1][1][2][1]
      assert.is_true(#seen.x >= 3)
      for _, tick in ipairs(seen.x) do
        local time = math.floor((start + span * (tick.at - left) / (right - left)) / unit + 0.5) * unit
        assert.are.equal(os.date("!" .. form, time), tick.label)
        assert.matches(ending .. "$", os.date("!%m-%d %H:%M:%S", time))
      end
    end
  end)

  it("names the day when no tick does", function()
    local seen = picture({t = {1.7e9 + 0.25, 1.7e9 + 0.5}, y = {1, 2}}, {x = "t", dates = true, width = 500})
    assert.are.same({"y", "t, 2023-11-14"}, seen.words)
    assert.are.equal("22:13:20.300 22:13:20.400 22:13:20.500", labels(seen.x))
  end)

  it("counts the series that its legend has no room for", function()
    local many = {}
    for k = 10, 49 do many[("long "):rep(20) .. k] = {k, 0} end
    local seen = picture(many)
    assert.are.equal(40, #seen.series)
    assert.are.equal(("+%d more"):format(41 - #seen.words), seen.words[#seen.words])
    assert.is_not_nil(seen.words[2]:find "^long .*%.%.%..* 11$")
  end)
end)

describe("a long series", function()
  it("keeps its peaks and its wide gaps, and closes those too narrow to see", function()
    local y = gpu.zeros(20000)
    y:slice(1, -1, 7):assign(NAN)
    y:slice(12000, 14000):assign(NAN)
    y[3333], y[3334], y[13000], y[20000] = 9, -4, 2, 5
    local seen = picture(y)
    assert.are.equal(3, #seen.series[1])
    for x, value in pairs {[3333] = 9, [3334] = -4, [13000] = 2, [20000] = 5} do
      assert.is_true(passes_through(seen, x, value))
    end
    assert.is_true(#seen.series[1][1] + #seen.series[1][3] < 3000)
  end)

  it("keeps the detail where x is sparse, in any order", function()
    local x, y = gpu.range(0.0, 9999):eval(), gpu.zeros(10000)
    x[5], x[6], x[7], x[8], y[5], y[6], y[7], y[8] = 4e6, 1e6, 3e6, 2e6, 4, 1, NAN, 2
    local seen = picture(y, {x = x})
    assert.is_true(passes_through(seen, 1e6, 1) and passes_through(seen, 2e6, 2) and passes_through(seen, 4e6, 4))
    assert.are.equal(2, #seen.series[1])
  end)

  it("is never stored whole, and compiles nothing more for another length", function()
    local n = support.scale {cpu = 3 << 22, emulator = 30000}
    local function spike(length) return gpu.range(1, length):eq(length - 12345) end
    -- Short arrays and long ones have tiles of different shapes.
    svg_of(spike(n * 2 // 3))
    local seen
    local cost = support.measure(function() seen = picture(spike(n)) end)
    assert.is_true(passes_through(seen, n - 12345, 1))
    assert.are.equal(0, cost.compiles)
    assert.is_true(cost.bytes < 40 << 20)
  end)
end)

describe("a chart by keys", function()
  it("has a series for each key, in key order, and in the order of x", function()
    local y, x, keys = {1, 2, 3, 4, 5, 6}, {30, 20, 10, 40, NAN, 50}, {"b", "a", "b", "", "a", "a"}
    local seen = picture(y, {x = x, by = keys})
    assert.are.same({'""', "a", "b"}, seen.words)
    for series, line in ipairs {{40, 4}, {20, 2, 50, 6}, {10, 3, 30, 1}} do shows(seen, series, {line}) end
    shows(picture(y, {by = keys}), 3, {{1, 1, 3, 3}})
    assert.are.equal(svg_of(y, {x = x, by = keys}), svg_of(y, {x = x, by = gpu.groups(keys)}))
  end)

  native("names columns, and keys of any kind", function()
    local t = {k = gpu.array {7, 7, 8}, day = gpu.array {0, 0, 86400}:cast "date", a = {1, 2, 3}, b = {4, 5, 6}}
    assert.are.same({"a, 7", "a, 8", "b, 7", "b, 8", "day"}, picture(t, {by = "k"}).words)
    assert.are.same({"1970-01-01, 7", "1970-01-02, 8", "b"}, picture(t, {x = "b", by = {t.day, t.k}}).words)
  end)
end)

describe("points", function()
  native("stand where their values say, if both are finite", function()
    shows(picture({5, 6, INF, 8, 99}, {x = {3, 1, 2, 1, NAN}, style = "points"}), 1,
      {{3, 5, 3, 5}, {1, 6, 1, 6}, {1, 8, 1, 8}})
  end)

  it("that are many cover the same places, and no others, in a file of bounded size", function()
    local i = gpu.range(0, 29999)
    local x, y, keys = (i * 7 % 50):totable(), (i * 7 % 50 * 3 % 11 + i % 2 * 20):totable(), i % 2
    x[1], y[2] = NAN, NAN
    local seen, wanted, found = picture(y, {x = x, by = keys, style = "points"}), {}, {}
    for k = 3, #x do wanted[("%d: %d %d"):format((k - 1) % 2 + 1, x[k], y[k])] = true end
    for series, runs in ipairs(seen.series) do
      assert.are.equal(25, #runs)
      for _, run in ipairs(runs) do
        assert.are.same(run[1], run[2])
        local across, up = (value_at(seen.x, run[1][1]) + 0.5) // 1, (value_at(seen.y, run[1][2]) + 0.5) // 1
        assert.is_true(math.abs(pixel(seen.x, across) - run[1][1]) + math.abs(pixel(seen.y, up) - run[1][2]) < 2.3)
        found[("%d: %d %d"):format(series, across, up)] = true
      end
    end
    assert.are.same(wanted, found)
    local row = picture(gpu.zeros(#x):totable(), {x = (i + 0.0):totable(), by = keys * 0, style = "points"})
    assert.are.equal(1, #row.series[1])
    assert.is_near(pixel(row.x, 29999), row.series[1][1][2][1], 1.2)
  end)
end)

describe("bars", function()
  native("go from 0 to the sum at each x, and stand side by side", function()
    local seen = picture({3, -2, NAN, 4, 1, 9}, {x = {10, 30, 20, 10, 50, INF}, style = "bars"})
    shows(seen, 1, {{6, 0, 14, 7}, {26, 0, 34, -2}, {46, 0, 54, 1}})
    seen = picture({a = {5, 6}, b = {7, 8}}, {style = "bars"})
    shows(seen, 1, {{2 / 3, 0, 1, 5}, {5 / 3, 0, 2, 6}})
    shows(seen, 2, {{1, 0, 4 / 3, 7}, {2, 0, 7 / 3, 8}})
  end)

  native("over text keep its order, and lie on their side if it has no room", function()
    local seen = picture({town = {"Oslo", "Lima", "Oslo"}, n = {1, -2, 4}}, {style = "bars"})
    assert.are.equal("Oslo Lima", labels(seen.x))
    for k, sum in ipairs {5, -2} do
      local foot, tip = table.unpack(seen.series[1][k])
      assert.is_near(seen.x[k].at, (foot[1] + tip[1]) / 2, 0.2)
      assert.is_near(pixel(seen.y, sum), tip[2], 0.5)
    end
    local names, values = {}, {}
    for k = 1, 60 do names[k], values[k] = "name " .. 61 - k, k - 20.5 end
    seen = picture(values, {x = names, style = "bars"})
    assert.are.equal(table.concat(names, " "), labels(seen.y))
    for k, bar in ipairs(seen.series[1]) do
      assert.is_near(places(seen.y)[names[k]], (bar[1][2] + bar[2][2]) / 2, 0.2)
      assert.is_near(pixel(seen.x, values[k]), bar[2][1], 0.5)
    end
    assert.is_true(#seen.series[1] == 60 and seen.y[2].at - seen.y[1].at > 17)
  end)

  native("that are too thin are merged, and keep their peaks", function()
    local y = gpu.full(20000, 1.0):eval()
    y[777], y[778], y[15000] = 9, -4, NAN
    local seen, tips = picture(y, {style = "bars"}), {}
    assert.is_true(#seen.series[1] < 800)
    for _, bar in ipairs(seen.series[1]) do tips[(value_at(seen.y, bar[2][2]) + 0.5) // 1] = bar[2][1] end
    assert.is_near(pixel(seen.x, 777), tips[9], 1.2)
    assert.are.same({[9] = tips[9], [-4] = tips[9], tips[1]}, tips)
  end)
end)

describe("a histogram", function()
  -- The bars that a loop gives for those edges.
  local function counted(values, edges)
    local bars = {}
    for k = 2, #edges do
      local count = 0
      for _, value in ipairs(values) do
        if value >= edges[k - 1] and (value < edges[k] or value == edges[k] and k == #edges) then count = count + 1 end
      end
      if count > 0 then bars[#bars + 1] = {edges[k - 1], 0, edges[k], count} end
    end
    return bars
  end

  native("has round edges, and counts a value on one in the bin above", function()
    local values, edges = {NAN, INF, 0.3, 0.3, 0.7, 0.35}, {}
    for k = -1, 10 do values[#values + 1], edges[k + 2] = math.min(k, 9) / 10, k / 10 end
    for _, dtype in ipairs {"f64", "f32"} do
      shows(picture(gpu.array(values, dtype), {style = "histogram"}), 1, counted(values, edges))
    end
  end)

  native("centres integers, and takes a number of bins", function()
    local dice = {1, 6, 6, 3, 2, 6, 1}
    shows(picture(dice, {style = "histogram"}), 1, counted(dice, {0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5}))
    shows(picture(dice, {style = "histogram", bins = 4}), 1, counted(dice, {1, 2.25, 3.5, 4.75, 6}))
    shows(picture(dice, {style = "histogram", bins = 1}), 1, {{1, 0, 6, 7}})
  end)

  native("of dates goes by the calendar", function()
    local days = gpu.range(0, 364) * 86400 + 1672531200 -- 2023
    local seen = picture(days:cast "date", {style = "histogram", width = 1400})
    assert.are.equal(12, #seen.series[1])
    for month, bar in ipairs(seen.series[1]) do
      assert.is_near(places(seen.x)[("2023-%02d"):format(month)], bar[1][1], 0.2)
      local length = os.date("*t", os.time {year = 2023, month = month + 1, day = 0}).day
      assert.is_near(pixel(seen.y, length), bar[2][2], 0.5)
    end
  end)

  native("outlines each key over the same bins, and counts text", function()
    local seen = picture({1, 2, 2, 4, 4}, {style = "histogram", by = {1, 1, 1, 1, 2}})
    shows(seen, 1, {{0.5, 0, 0.5, 1, 1.5, 1, 1.5, 2, 2.5, 2, 2.5, 0}, {3.5, 0, 3.5, 1, 4.5, 1, 4.5, 0}})
    shows(seen, 2, {{3.5, 0, 3.5, 1, 4.5, 1, 4.5, 0}})
    assert.are.equal(svg_of({2, 1}, {x = {"b", "a"}, style = "bars"}), svg_of({"b", "a", "b"}, {style = "histogram"}))
  end)
end)

describe("an image", function()
  native("has its first row at the top, follows a view, and leaves NaN blank", function()
    local grid = {{0, 10, NAN}, {4, INF, 7}}
    local rows, columns = read_image(svg_of(gpu.array(grid):transpose(), {style = "image"}))
    assert.are.same({3, 2}, {#rows, columns})
    for row = 1, 3 do
      for column = 1, 2 do
        local value, shade = grid[column][row], rows[row][column]
        if value < INF then assert.is_near(value / 10, shade, 1 / 127) else assert.is_nil(shade) end
      end
    end
  end)

  it("that is large shows the means of its blocks", function()
    local grid = gpu.random({2, 1200}, {seed = 1}):eval()
    grid[1], grid[2], grid[3] = 0, 1, NAN
    local rows, columns = read_image(svg_of(grid, {style = "image"}))
    local values = grid:totable()
    assert.are.equal(400, columns)
    for k = 1, 800 do
      local mean = k == 1 and 0.5 or (values[3 * k - 2] + values[3 * k - 1] + values[3 * k]) / 3
      assert.is_near(mean, rows[(k - 1) // 400 + 1][(k - 1) % 400 + 1], 1 / 127)
    end
  end)
end)

describe("an SVG file", function()
  with_python("is well formed whatever its labels hold", function()
    local name = "<a>&]]>\"'\0\27\255\237\160\128\u{FFFF}é"
    local file = support.file("a.svg", svg_of({name, [name] = {1, 2}}, {title = "</svg>"}))
    local texts = support.execute {"python3", "-c", [[
import sys, xml.etree.ElementTree as tree
sys.stdout.buffer.write("|".join(e.text for e in tree.parse(sys.argv[1]).iter() if e.tag.endswith("text")).encode())
]], file}
    support.contains(texts.out, "</svg>|<a>&]]>\"'\\000\\027\\255\\237\\160\\128\u{FFFD}é|")
  end)

  it("has the same bytes under a decimal comma, and in a host without io", function()
    local locales, file = support.folder(), support.folder() .. "/a.svg"
    local comma = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    support.execute {"localedef", "-c", "-i", support.file("comma", comma), locales .. "/comma"}
    if not io.open(locales .. "/comma/LC_NUMERIC") then return pending "localedef cannot make a locale here" end
    printed(([[assert(os.setlocale("comma", "numeric"))
      io, os, string, getmetatable("").__index = nil
      gpu.plot({a = {0.25, 0.5, 0.3}}, {file = %q})]]):format(file), {LOCPATH = locales})
    assert.are.equal(svg_of {a = {0.25, 0.5, 0.3}}, support.read(file))
  end)

  it("stays as it was when the call fails", function()
    local file = support.file("a.svg", "old")
    support.fails(function() (1 // gpu.array {1, 0}):plot {file = file} end, "zero")
    local limited = 'trap "" XFSZ; ulimit -f 1; exec "$0" --device cpu -e "gpu.range(1, 999):plot {file = [[$1]]}"'
    support.contains(support.execute {"sh", "-c", limited, support.program, file}.err, "plot:", "a.svg")
    assert.are.equal("old", support.read(file))
    assert.are.equal("a.svg\n", support.execute {"ls", "-A", file:match "(.*)/"}.out)
  end)
end)

describe("a chart in the terminal", function()
  native("is what the manual shows", function()
    local scripts, shown = "", ""
    for script, text in support.read "docs/plots.md":gmatch "```lua\n([^`]*)```%s+```text\n(.-)```" do
      scripts, shown = scripts .. script, shown .. text
    end
    assert.are.equal(shown, printed(scripts))
    support.contains(shown, "⠙", "█", "@")
  end)

  it("puts each Braille dot in its place", function()
    -- 29 by 8 cells: the points are in the bottom left dot, the sixth across and eleventh up, and the top right.
    local rows = printed "gpu.plot({0, 0/0, 10.5 / 16, 0/0, 2}, {x = {0, 1, 5.5, 6, 58}, width = 34, height = 10})"
    support.contains(rows, "2.0 ┤" .. (" "):rep(28) .. "⠈\n", "0.5 ┤  ⠐\n", "0.0 ┤⡀\n")
  end)

  native("gives bars their length in eighths of a cell, on both sides of 0, beside wide labels", function()
    -- 20 cells are left for the bars: 5 below 0, and 15 above.
    local rows = printed [[gpu.plot({15, 2.375, -5, 0.01, -1.5}, {style = "bars", width = 32,
      x = {"東京東京東", "b\27", "c", "d", "e"}})]]
    support.contains(rows, "東京東京東 ┤     " .. ("█"):rep(15) .. "\n     b\\027 ┤     ██▍\n         c ┤█████\n",
      "d ┤     ▏\n", "e ┤   ▐█\n")
  end)

  it("is ASCII where the locale is not UTF-8, and passes on no control code", function()
    local script = [[gpu.plot({["é\27[2J\u{9b}"] = {1, 2}, b = {2, 1}}, {title = "\r\7" .. ("wide "):rep(99)})]]
    local plain, dotted = printed(script, {LC_ALL = "C", LANG = "C.UTF-8"}), printed(script)
    assert.is_nil(plain:find "[^\n -~]")
    assert.is_nil(dotted:find "[\0-\9\11-\31]" or dotted:find "\u{9b}")
    support.contains(dotted, "\\013\\007wide", "* b   o é\\027[2J")
    assert.are.same({{80, 22}, {80, 22}}, {size_of(plain), size_of(dotted)})
  end)

  it("keeps to the smallest size with the longest labels", function()
    local text = printed [[local t = {}
      for k = 1, 9 do t[("n"):rep(50) .. k] = {-1e-300, -1.00000000000003e-300} end
      t.x = t[next(t)]
      gpu.plot(t, {x = "x", title = "title", width = 32, height = 10})]]
    assert.are.same({32, 10}, size_of(text))
  end)

  support.once("keeps to that size in every style, whatever the values", function()
    local text = printed([[local big = 1.7976931348623157e308
      for _, values in ipairs {{0.0, 0}, {-big, big}, {big, big}, {5e-324, 0 / 0}, {1, 1 + 2^-52}} do
        local y = gpu.array(values)
        for _, options in ipairs {{style = "points", x = y}, {style = "bars", x = y}, {style = "bars", x = {"é", "b"}},
                                  {style = "histogram", by = {1, 2}}, {style = "histogram", bins = 999},
                                  {style = "image"}} do
          options.width, options.height = 32, 10
          y:reshape {1, 2}:plot(options)
          print "next"
        end
      end]], {LC_ALL = "C"})
    assert.is_nil(text:find "[^\n -~]")
    for chart in text:gmatch "(.-)next\n" do
      local width, height = table.unpack(size_of(chart))
      assert.is_true(width <= 32 and height <= 10 and height >= 7)
    end
  end)

  with_python("takes the size of a real one, and has colours unless NO_COLOR is set", function()
    local function on_terminal(no_color)
      return support.execute {env = {NO_COLOR = no_color, TERM = "xterm", LC_ALL = "C.UTF-8"}, "python3", "-c", [[
import pty, sys
pty.spawn(["sh", "-c", 'stty cols 50 rows 16; "$0" -e "gpu.plot {a = {1, 2}, b = {2, 1}}"', sys.argv[1] ])
]], support.program}.out
    end
    local coloured, plain = on_terminal(false), on_terminal "1"
    support.contains(coloured, "\27[34m━\27[0m a", "\27[31m━\27[0m b")
    assert.is_nil(plain:find "\27")
    assert.are.same({{50, 14}, {50, 14}}, {size_of(coloured), size_of(plain)})
  end)
end)

describe("plot", function()
  it("refuses what it cannot draw", function()
    local x = gpu.array {1, 2}
    for _, case in ipairs {
      {x, {style = "pie"}, "'bars'"}, {x, {bins = 5}, "takes no bins"}, {x, {style = "histogram", x = x}, "takes no x"},
      {x, {style = "histogram", bins = 0}, "from 1 to 1000"}, {x, {style = "image"}, "two axes"},
      {x, {by = {1}}, "by has length 1"}, {{a = x}, {by = "b"}, "'b'"}, {x, {by = io.stdout}, "groups object"},
      {x, {x = {"a", "b"}, dates = true}, "text"},
      {x, {titel = "a"}, "'title'"}, {x, {title = 5}, "title"}, {x, {file = "a.png"}, ".svg"}, {x, x, "y:plot{x = x}"},
      {x, {width = 800, height = 5000}, "from 10 to 1000 characters"}, {x, {width = 80, file = "a.svg"}, "pixels"},
      {x, {x = {1}}, "x has length 1"}, {{a = x}, {x = "b"}, "'b'"},
      {gpu.array {"a"}, {}, "text"}, {{a = {"text"}}, {}, "no column of numbers"}, {{a = x, b = 5}, {}, "series 'b'"},
      {x, {dates = true}, "no x"}, {x, {x = {0, 1.7e12}, dates = true}, "seconds"}, {nil, {}, "the input"},
      {x, {file = support.folder() .. "/missing/a.svg"}, "missing/a.svg"},
    } do
      support.fails(function() gpu.plot(case[1], case[2]) end, "plot_spec.lua", "plot:", case[3])
    end
  end)

  native("refuses too many keys, labels or bars", function()
    local many = {}
    for k = 1, 301 do many[k] = "label " .. k end
    local text, ramp = gpu.array(many), gpu.range(1, 300)
    for _, case in ipairs {
      {ramp, {by = ramp}, "300 different keys"}, {text, {style = "histogram"}, "301 different"},
      {{ramp, ramp + 1, ramp + 2}, {x = text:slice(2), style = "bars"}, "900 bars"},
      {ramp, {x = text:slice(2), style = "bars", height = 300}, "height is 2 too small"},
    } do
      support.fails(function() gpu.plot(case[1], case[2]) end, "plot:", case[3])
    end
  end)
end)
