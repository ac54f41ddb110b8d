local check = require "spec.support.check"
local support = require "spec.support"
local gpu = support.gpu

-- Magnitudes vary widely, so that any change in the order of combining changes the bits.
local function rough(dtype, n)
  return ((gpu.random(n, {seed = 1}) - 0.5) * 2 ^ gpu.random(n, {seed = 2, min = 0, max = 20})):cast(dtype)
end

local RESULTS = {
  scan = function(x) return x:scan():tobytes() end,
  ["reversed scan by segments"] = function(x) return x:scan {every = 50021, reverse = true}:tobytes() end,
  sum = function(x) return string.pack("d", x:sum()) end,
}

describe("float results repeat bit for bit", function()
  for _, dtype in ipairs(support.scale {cpu = {"f32", "f64"}, emulator = {"f32"}}) do
    for _, name in ipairs {"scan", "reversed scan by segments", "sum"} do
      local result = RESULTS[name]
      for _, n in ipairs(support.scale {cpu = {1001, 2000003}, emulator = {100003}}) do
        it(("in a %s of %d %s values, whatever the run, alignment or fusion"):format(name, n, dtype), function()
          local x = rough(dtype, n):eval()
          local expected = result(x)
          for _ = 1, support.scale {cpu = 9, emulator = 3} do assert.is_true(result(x) == expected, "another run") end
          for offset = 1, 3 do
            local view = gpu.zeros(n + offset, dtype):slice(offset + 1):assign(x)
            assert.is_true(result(view) == expected, "misaligned")
          end
          assert.is_true(result(gpu.zeros(2 * n, dtype):slice(1, -1, 2):assign(x)) == expected, "strided")
          assert.is_true(result(x:reverse():copy():eval():reverse()) == expected, "reversed")
          assert.is_true(result(rough(dtype, n)) == expected, "fused with its making")
          assert.is_true(result(x:gather(gpu.range(1, n):eval())) == expected, "fused with a gather")
        end)
      end
    end

    it("whatever follows a scan of " .. dtype, function()
      local x = rough(dtype, support.scale {cpu = 2000003, emulator = 100003}):eval()
      local stored = x:scan():eval()
      check.same((x:scan() - x):sum(), (stored - x):eval():sum())
      check.same(x:scan():max(), stored:max())
      assert.is_true(x:scan():cast "f64":tobytes() == stored:cast "f64":tobytes(), "widened")
      assert.is_true(x:scan():slice(1, 70000):tobytes() == stored:slice(1, 70000):tobytes(), "sliced")
      assert.is_true(x:scan {out = x}:tobytes() == stored:tobytes(), "in place")
    end)
  end

  it("however many arrays are written after a scan, in one pass", function()
    local n = support.scale {cpu = 2000003, emulator = 100003, gpu = 20000003}
    local x = rough("f32", n):eval()
    local stored, out = x:scan():eval(), {gpu.zeros(n, "f32"):eval()}
    for k = 2, 8 do out[k] = gpu.zeros(n + k):eval():slice(k + 1) end
    out[7], out[8] = out[7]:reverse(), out[8]:reverse()
    local function spread(v) return v, 2 * v, 3 * v, 4 * v, 5 * v, 6 * v, 7 * v, 8 * v end
    local scanned = x:scan()
    assert.are.equal(1, support.measure(function() gpu.map(spread, scanned, {out = out}) end).passes)
    for k = 1, 8 do assert.is_true(out[k]:equals(k * stored)) end
  end)

  local on_emulator = support.on_emulator
  on_emulator("whatever number of multiprocessors a card reports", function()
    local script = [[
      local x = (gpu.random(400009, {seed = 1}) - 0.5):cast "f32":eval()
      print(("%a"):format(x:sum()), x:scan():eval():bitcast "i32":sum())]]
    local expected = support.output {"-e", script, env = {EMULATOR_PROCESSORS = "40"}}
    assert.matches("0x", expected)
    assert.are.equal(expected, support.output {"-e", script, env = {EMULATOR_PROCESSORS = "4"}})
  end)

  local on_cpu = support.on_cpu
  on_cpu("whatever the CPU's thread count", function()
    local script = [[
      local x = (gpu.random(3000017, {seed = 1}) - 0.5):cast "f32":eval()
      print(("%a %a"):format(x:sum(), x:mean()))
      print(x:scan():bitcast "i32":sum(), x:scan {every = 70001}:bitcast "i32":sum())]]
    local expected = support.output {"-e", script, env = {GPULUA_THREADS = "1"}}
    assert.matches("0x", expected)
    for _, threads in ipairs {"2", "3", "16"} do
      assert.are.equal(expected, support.output {"-e", script, env = {GPULUA_THREADS = threads}})
    end
  end)
end)
