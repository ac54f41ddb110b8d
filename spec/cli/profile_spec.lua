local support = require "spec.support"

-- The rows of the table by line number or name, and the whole result.
local function profile(source)
  local result = support.run {"--profile", support.file("job.lua", source), env = {GPULUA_TIER = "compiled"}}
  local rows = {}
  local ROW = "\n *([%d.]+) +%d+%% +(%S+) +(%S+) +(%S+) +(.-) +([%d-]+)%%?  ([^\n]*)"
  for ms, compile_ms, passes, interpreted, bytes, share, place in result.err:gmatch(ROW) do
    rows[tonumber(place:match "job.lua:(%d+)") or place] =
      {ms = tonumber(ms), compile_ms = tonumber(compile_ms), passes = tonumber(passes), bytes = bytes,
       interpreted = tonumber(interpreted), share = tonumber(share), place = place}
  end
  return rows, result
end

describe("--profile", function()
  it("charges passes and bytes to the line that needs the values", function()
    local rows, result = profile [[
      local x = gpu.range(1, 1 << 14):eval()
      local y = x * 2
      local function one() return 1 end
      print(one() + y:sum())
      for _ = 1, 3 do
        coroutine.wrap(function()
          x:copy():eval()
        end)()
      end]]
    assert.are.same({0, "268451841\n"}, {result.status, result.out})
    local function work(row) return row and row.passes and {row.passes, row.bytes} end
    assert.are.same({{1, "128.0 KiB"}, nil, nil, {1, "128.0 KiB"}, {3, "768.0 KiB"}, {5, "1.0 MiB"}},
                    {work(rows[1]), work(rows[2]), work(rows[3]), work(rows[4]), work(rows[7]), work(rows.total)})
    support.contains(rows[4].place, "print(one() + y:sum())")
    assert.are.equal(not support.cpu, rows[1].compile_ms ~= nil)

    local units = {KiB = 1 << 10, MiB = 1 << 20, GiB = 1 << 30, TiB = 1 << 40}
    local speed, unit = result.err:match("bandwidth is (%S+) (%a+)/s, the speed of a copy on " .. support.device)
    local share = 100 * (768 << 10) / (rows[7].ms - (rows[7].compile_ms or 0)) * 1000 / (speed * units[unit])
    assert.is_near(share, rows[7].share, 1 + share / 2)
  end)

  it("charges time to the line that spends it, and reports at os.exit", function()
    local rows, result = profile "local ch = gpu.channel()\nch:receive(0.05)\nos.exit(3)"
    assert.are.equal(3, result.status)
    assert.is_true(rows[2].ms >= 50 and rows.total.ms >= rows[2].ms)
  end)

  it("reports after an error", function()
    local rows, result = profile "gpu.channel():receive(0.05) error 'no'"
    assert.are.equal(1, result.status)
    support.contains(result.err, "job.lua:1: no")
    assert.is_true(rows[1].ms >= 50)
  end)
end)

describe("explain", function()
  it("lists each pass with its traffic and its steps", function()
    local x = support.gpu.zeros(1 << 14, "f32"):eval()
    assert.are.equal(([[
2 passes, 256.0 KiB on %s
  1. 16384 elements: reads 64.0 KiB, writes 64.0 KiB
     load f32, mul, scan of f32 with add, store f32
  2. 16384 elements: reads 64.0 KiB, writes 64.0 KiB
     load f32, scan of f32 with maximum, store f32]]):format(support.device), (x * 2):scan():scan "max":explain())
  end)
end)
