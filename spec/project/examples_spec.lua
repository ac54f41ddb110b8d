local support = require "spec.support"
local gpu = support.gpu

-- The report's lines after its header, with single spaces.
local function report(path)
  return (support.output {"examples/weather.lua", path}:gsub("^.-\n", "", 1):gsub(" +", " "))
end

describe("examples/weather.lua", function()
  it("agrees with a plain loop on a generated file", function()
    local rows, expected = {"location,date,precipitation,temp_max"}, {}
    for c, city in ipairs {"Tromso", "La Paz", "Agra"} do
      local total, spell, longest, largest, previous = 0, 0, 0, 0, nil
      local count = c == 2 and 1 or 3000
      for day = 1, count do
        -- Dry days and a leap in temperature where cities meet catch results that cross from one to the next.
        local rain = (day <= 30 or day > count - 30 or math.random(3) > 1) and 0 or math.random(40) / 2
        local temperature = 100 * c + math.random(60) / 2
        total, spell = total + rain, rain == 0 and spell + 1 or 0
        longest = math.max(longest, spell)
        largest = math.max(largest, math.abs(temperature - (previous or temperature)))
        previous = temperature
        rows[#rows + 1] = ("%s,%s,%.1f,%.1f"):format(city, os.date("!%Y-%m-%d", day * 86400), rain, temperature)
      end
      expected[c] = ("%s %.1f %d %.1f\n"):format(city, total, longest, largest)
    end
    assert.are.equal(table.concat(expected), report(support.file("days.csv", table.concat(rows, "\n") .. "\n")))
  end)

  it("says what it needs", function()
    local partial = support.file("a.csv", "location,precipitation\nA,1\n")
    for hint, path in pairs {usage = false, ["no column 'temp_max'"] = partial} do
      local result = support.run {"examples/weather.lua", path or nil}
      assert.are.equal(1, result.status)
      support.contains(result.err, hint)
    end
  end)
end)

describe("the weather in the folder DATA", function()
  local given_data = support.given(support.data_folder, "DATA is not set")

  given_data("gives the known totals, dry spells and changes", function()
    assert.are.equal("Seattle 4426.0 48 11.1\nNew York 4178.6 18 18.3\n", report(support.data_folder .. "/weather.csv"))
  end)

  given_data("gives running totals, changes and the largest drawdown", function()
    local t = gpu.read_csv(support.data_folder .. "/weather.csv")
    local rain = t.precipitation:scan {runs = t.location}
    local jump = t.temp_max:diff {runs = t.location, edge = 0}
    local peak, worst = -math.huge, 0
    for _, v in ipairs(t.temp_max) do peak, worst = math.max(peak, v), math.max(worst, peak - v) end
    assert.is_near(4178.6, rain[#rain], 1e-6)
    assert.are.same({0, 10.6 - 12.8, 11.7 - 10.6}, jump:gather {1, 2, 3}:totable())
    assert.are.equal(worst, (t.temp_max:scan "max" - t.temp_max):max())
  end)
end)

describe("examples/tour.lua", function()
  it("prints what it does", function()
    local out = support.output {"examples/tour.lua"}:gsub(" +", " ")
    support.contains(out, "device " .. support.device, "running total per shop i64[6] {3, 4, 8, 1, 6, 15}",
                     "change per shop i64[6] {0, -2, 3, 0, 4, 4}", "total per shop i64[2] {8, 15}",
                     "passes that took 1\n", "doubled before that i64[6] {6, 2, 8, 2, 10, 18}", "index 31",
                     "sales, unchanged i64[6] {3, 4, 8, 9, 14, 23}")
  end)
end)

describe("an example that checks itself", function()
  for name, conclusion in pairs {top_p = "16 draws", box_blur = "every pixel", mandelbrot = "3734 of 16800 points"} do
    it("passes: " .. name, function() support.contains(support.output {"examples/" .. name .. ".lua"}, conclusion) end)
  end
end)

describe("examples/hosts/particles/step.lua", function()
  it("records a frame that counts each particle's neighbours, as all pairs do", function()
    local n, cells = 300, 8
    local x, y = gpu.random(n, {seed = 1}):eval(), gpu.random(n, {seed = 2}):eval()
    local vx, vy, crowd = gpu.full(n, 9.0):eval(), gpu.zeros(n):eval(), gpu.zeros(n, "i32"):eval()
    local start = x:totable()
    local frame <close> = assert(loadfile "examples/hosts/particles/step.lua")(x, y, vx, vy, crowd, cells)
    for _ = 1, 5 do frame() end
    local xs, ys, expected = x:totable(), y:totable(), {}
    for i = 1, n do
      expected[i] = 0
      for k = 1, n do
        if math.sqrt((xs[i] - xs[k]) ^ 2 + (ys[i] - ys[k]) ^ 2) < 1 / cells then expected[i] = expected[i] + 1 end
      end
    end
    assert.are_not.same(start, xs)
    assert.are.same(expected, crowd:totable())
  end)
end)

describe("examples/pipeline.lua", function()
  it("totals a series over several files, and leaves none behind", function()
    local folder = support.folder()
    support.contains(support.output {"examples/pipeline.lua", "7", "10000", env = {TMPDIR = folder}}, "all correct",
                     "the total is " .. 70000 * 70001 // 2)
    assert.are.equal("", support.execute {"ls", folder}.out)
  end)

  it("says what it needs", function()
    local result = support.run {"examples/pipeline.lua", "none"}
    assert.are.equal(1, result.status)
    support.contains(result.err, "usage")
  end)
end)
