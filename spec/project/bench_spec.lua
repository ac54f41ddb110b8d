-- The benchmarks on the CPU, where plain loops check their results in place of CUB and Thrust.
local support = require "spec.support"

-- The times do not matter here.
local FEW_SAMPLES = [[
  package.loaded.timing = dofile("scripts/benchmarks/timing.lua")
  package.loaded.timing.SAMPLES = 3
]]

-- Sanitizers see as much in one call as in many.
local ONE_CALL = [[
  function package.loaded.timing.warm(timed)
    local seconds = {}
    for k, side in ipairs(timed) do seconds[k] = side.time(1) end
    return seconds
  end
]]

-- `prelude` is Lua that runs before the benchmarks. Returns all that they print, and their exit status.
local function bench(arguments, prelude, python, jobs)
  local command = { "-e", FEW_SAMPLES .. (prelude or support.quick and ONE_CALL or ""), "scripts/benchmarks/main.lua" }
  command.env = { GPULUA_DEVICE = "cpu", GPULUA_TIER = false, GPULUA_BENCH_PYTHON = python or "no-such-python" }
  command.env.JOBS = jobs or false
  for word in arguments:gmatch("%S+") do command[#command + 1] = word end
  local result = support.run(command)
  return result.out .. result.err, result.status
end

-- The rows in the table, each once, in order.
local function rows_in(output)
  local rows = {}
  for row in output:gmatch("\n| +(%d+) |") do
    if rows[#rows] ~= row then rows[#rows + 1] = row end
  end
  return table.concat(rows, " ")
end

describe("the benchmarks", function()
  support.on_cpu("time and check every row, and say which peers are absent", function()
    local output, status = bench("--size 16")
    assert.are.equal(0, status, output)
    assert.matches("CUB and Thrust are absent", output)
    assert.are.equal("1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 18 19 21 22 23", rows_in(output))
    assert.matches("| diff in place +| 2^16 +| +%d+%.%d+ | +%d+%.%d%% |[^\n]*| checked |", output)
    assert.matches("| NumPy +| +absent |", output)
    for _, row in ipairs {"groups", "order", "joins", "windows", "series", "keys", "host", "csv"} do
      assert.matches("\n| +" .. row .. " |", output)
    end
    assert.matches("| all ten questions +| 2^16 +| +%d+%.%d+ | +| DuckDB +| +absent |", output)
    assert.matches("DuckDB was skipped", output)
  end)

  support.on_cpu("take partial tiles and misaligned views", function()
    local output, status = bench("--size 12 --ragged --offset --no-python")
    assert.are.equal(0, status, output)
    assert.matches("| 2^12 - 3 |", output, nil, true)
    assert.matches("views that start at element 2", output)
    assert.not_matches("| NumPy", output, nil, true)
  end)

  -- The rest are about the benchmarks' own Lua.
  local it = support.once

  it("time NumPy, and fail where its result differs", function()
    local python = "/usr/bin/python3"
    if support.execute { python, "-c", "import numpy" }.status ~= 0 then return pending("NumPy is not installed") end
    local output, status = bench("21 --size 8", [[
      local gpu = require "gpulua"
      local save = gpu.save
      function gpu.save(path, x) save(path, path:find("input2") and x:reverse() or x) end]], python)
    assert.are.equal(1, status, output)
    assert.matches("| diff +|[^\n]*| NumPy +| +%d+%.%d+ | +%d+%.%d+ | +1%.00 | m", output)
    assert.matches("FAILED: gather, random permutation: mismatch", output)
    assert.matches(" 1 failed", output)
  end)

  it("sweep the lengths, find a cliff, and write the data and a chart", function()
    local folder = support.folder()
    local output, status = bench("--sweep --size 10 --ragged --offset --out " .. folder, [[
      local count = 0
      function package.loaded.timing.warm(timed)
        timed[1].time(1)
        count = count + 1
        return { count == 13 and 2.6e-6 or count == 14 and 2.4e-6 or 1e-6 }
      end]])
    assert.are.equal(0, status, output)
    assert.matches("| diff +| 2^9 to 2^10 +| +2%.60 | +| missed +|", output)
    assert.matches("| gather +| 2^9 to 2^10 +| +2%.40 | +| met +|", output)
    assert.matches("| scatter, hot%-slot map [^\n]*| checked |", output)
    assert.matches('\n"diff",1021,2.6e-06,\n', support.read(folder .. "/sweep.csv"), nil, true)
    assert.matches("^<svg.*scatter.*</svg>\n$", support.read(folder .. "/sweep.svg"))
  end)

  describe("of first runs", function()
    local function first_runs(options, job)
      local slow_at_first = support.file("slow.lua", [[
        if not io.open(arg[0] .. ".ran") then io.open(arg[0] .. ".ran", "w") os.execute "sleep 0.5" end]])
      local examples = slow_at_first:match "(.*)/"
      support.execute { "cp", "examples/ledger.lua", "examples/weather.lua", examples }
      return bench("first --size 9 " .. options, ([[
        package.path = "scripts/benchmarks/?.lua;" .. package.path
        require("first_runs").EXAMPLES = %q
        for _, case in ipairs(require("cases").rows) do case.needs = nil end]]):format(examples), nil,
        support.file("job.lua", job):match "(.*)/")
    end

    it("name the worst of each kind", function()
      local output, status = first_runs("", "")
      assert.are.equal(0, status, output)
      assert.matches("/slow.lua +|[^\n]*| second run +|[^\n]*| +0%.50 | missed +|\n[^\n]*/job.lua ", output)
      assert.matches(", beyond warm[^\n]*\n[^\n]*, until compiled", output)
      assert.are.equal(6, select(2, output:gsub("\n| +first |", "")))
    end)

    it("show each on request, and fail with a script", function()
      local output, status = first_runs("--each", "error 'broken'")
      assert.are.equal(1, status, output)
      support.contains(output, "/weather.lua", "/ledger.lua", "job.lua:1: broken", "| u8:sort() ", " 1 failed")
    end)
  end)

  it("run only the rows that are named", function()
    local output, status = bench("7 1 --size 8")
    assert.are.equal(0, status, output)
    assert.are.equal("1 7", rows_in(output))
  end)

  it("fail on one wrong element, and go on to the next row", function()
    local output, status = bench("7 8 --size 8", [[
      local loops = dofile("scripts/benchmarks/loops.lua")
      local variation = loops.variation
      function loops.variation(x)
        local result = variation(x)
        result[5] = result[5] + 1
        return result
      end
      package.loaded.loops = loops]])
    assert.are.equal(1, status, output)
    assert.matches("FAILED: reverse, diff, abs, scan: mismatch", output)
    assert.matches("\n| +8 |[^\n]*| checked |", output)
  end)

  it("notice in each check that two elements have changed places", function()
    local output, status = bench("groups order joins windows host --size 11 --no-peers", [[
      package.loaded.timing.warm = function() return { 1 } end
      package.path = "scripts/benchmarks/?.lua;" .. package.path
      local measure = require "measure"
      local measure_case = measure.case
      function measure.case(case, ...)
        local function check(result, ...)
          -- Both ends of a scatter's target may be empty.
          if #result == 1000000 then result[1] = result[1] + 1 end
          result[1], result[#result] = result[#result], result[1]
          return case.check(result, ...)
        end
        return measure_case(setmetatable({ check = case.check and check }, { __index = case }), ...)
      end
      local example = require "examples.questions"
      local check = example.check
      function example.check(question, t, answer)
        for name, column in pairs(answer) do
          if not name:find "^id" then answer[name] = require("gpulua").full(#column, -99) end
        end
        check(question, t, answer)
      end]])
    assert.are.equal(1, status, output)
    assert.matches("\n0 met, 0 missed, 1 only checked, 46 failed", output)
    assert.are.equal(45, select(2, output:gsub("FAILED: [^\n]*mismatch", "")), output)
  end)

  it("find a cliff in the number of keys", function()
    local output, status = bench("keys --size 7", [[
      local count = 0
      function package.loaded.timing.warm()
        count = count + 1
        return { count < 4 and 1e-6 or count == 4 and 3.1e-6 or 10e-6 }
      end]])
    assert.are.equal(0, status, output)
    assert.matches("| sum f64 by 10 even [^\n]*| met +|", output)
    assert.matches("| sum f64 by 32 even [^\n]*| missed +|", output)
    assert.matches("| sum f64 by 100 skewed ", output)
    assert.not_matches("| sum f64 by 316 ", output)
  end)

  it("share their questions with an example", function()
    support.contains(support.output {"examples/questions.lua", "3000", env = {GPULUA_DEVICE = "cpu"}},
                     "10  sum, count by all six         3000 rows", "correct")
    assert.are.equal(1, support.run {"examples/questions.lua", "none"}.status)
  end)

  it("fail on an extra pass", function()
    local output, status = bench("7 --size 8", [[
      local gpu = require "gpulua"
      local stats = gpu.stats
      function gpu.stats() return { passes = 2 * stats().passes } end]])
    assert.are.equal(1, status, output)
    assert.matches("a call takes 2 passes, and should take 1", output)
  end)

  it("refuse a row that does not exist", function()
    local output, status = bench("99")
    assert.are.equal(2, status)
    assert.matches("there is no row or option '99'", output)
  end)

  it("refuse a size out of range", function()
    local output, status = bench("--size 31")
    assert.are.equal(2, status)
    assert.matches("--size takes a whole number from 4 to 30, not '31'", output, nil, true)
  end)
end)
