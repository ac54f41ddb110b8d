local support = require "spec.support"
local work = require "spec.support.stress"
local gpu = support.gpu

describe("eight tasks", function()
  it("that share arrays, allocate, scan, overwrite and free at random agree with the oracle", function()
    local seconds = tonumber(os.getenv "SPEC_STRESS_SECONDS" or "") or support.scale {cpu = 2, quick = 1}
    local lengths = support.scale {cpu = {100, 9000, 150000}, emulator = {100, 9000}}
    local shared = {boards = {}, inboxes = {}, counters = {}, commons = {}, least_rounds = 10, stop = gpu.channel(),
                    shared_stream = gpu.new_stream()}
    -- A whole array may be written to new memory, but a view only in place.
    local function zeros(length, as_view)
      return as_view and gpu.zeros(length + 1, "i64"):slice(2) or gpu.zeros(length, "i64")
    end
    for k, length in ipairs(lengths) do
      shared.counters[k] = zeros(length)
      shared.commons[2 * k - 1], shared.commons[2 * k] = zeros(length), zeros(length, true)
    end
    for k = 1, 8 do
      shared.boards[k], shared.inboxes[k] = zeros(lengths[k % #lengths + 1], k > 4), gpu.channel(1 << 30)
    end
    local tasks = {}
    for k = 1, 8 do
      shared.number = k
      tasks[k] = gpu.spawn(work, shared)
    end
    shared.stop:receive(seconds)
    shared.stop:close()

    local totals, errors = {}, {}
    for _, task in ipairs(tasks) do
      local ok, added = pcall(task.join, task)
      if not ok then errors[#errors + 1] = added end
      for k, count in ipairs(ok and added or {}) do totals[k] = (totals[k] or 0) + count end
    end
    assert.are.same({}, errors)
    for k, counter in ipairs(shared.counters) do
      assert.is_true(totals[k] > 0)
      assert.is_true(counter:tobytes() == ("<i8"):pack(totals[k]):rep(#counter), "an addition was lost")
    end
  end)
end)

describe("tasks that need one kernel at once", function()
  local on_cuda = support.on_cuda

  on_cuda("compile it once", function()
    local env = {GPULUA_CACHE_DIR = support.folder(), GPULUA_TIER = "compiled"}
    assert.are.equal("1\n", support.output {env = env, "-e", [[
      local x, gate, tasks = gpu.array {1, 2, 3}, gpu.channel(), {}
      for k = 1, 4 do tasks[k] = gpu.spawn(function() gate:receive() return (x + k):tobytes() end) end
      gate:close()
      for k = 1, 4 do assert(tasks[k]:join() == ("<i8i8i8"):pack(1 + k, 2 + k, 3 + k)) end
      print(gpu.stats().compiles)]]})
  end)
end)

describe("an operation of several steps", function()
  it("loses no other task's update when it scatters with a function", function()
    local target, rounds, tasks = gpu.zeros(3, "i64"), support.scale {cpu = 300, emulator = 40}, {}
    for k = 1, 3 do
      tasks[k] = gpu.spawn(function()
        for _ = 1, rounds do gpu.scatter({1, 2}, {2, 2}, target, {op = function(a, b) return a + b end}) end
      end)
    end
    for _, task in ipairs(tasks) do task:join() end
    assert.are.same({0, 9 * rounds, 0}, target:totable())
  end)

  it("sees an input at one moment while another task overwrites it", function()
    local x, stop, emulated = gpu.zeros(2000, "i64"):eval(), gpu.channel(), support.emulator
    local writer = gpu.spawn(function()
      for value = 1, math.maxinteger do
        x:assign(-value)
        -- The emulator's queues have no bound, so the reader would wait behind ever more writes.
        if emulated then gpu.sync() end
        if select(2, stop:receive(0)) == "closed" then return end
      end
    end)
    finally(function() stop:close() end)
    for _ = 1, support.scale {cpu = 600, emulator = 30} do
      local peaks = x:scan("max", {window = 7}):eval()
      assert.are.equal(peaks:min(), peaks:max())
    end
    stop:close()
    writer:join()
  end)
end)
