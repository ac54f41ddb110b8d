local check = require "spec.support.check"
local support = require "spec.support"
local gpu, pool = support.gpu, support.gpu.pool

local function block(bytes) return gpu.frombytes(("\1"):rep(bytes), "u8") end

describe("the pool", function()
  it("counts a block as live, then as cached, then not at all", function()
    pool.trim()
    local start = pool.stats()
    local x = block(5000000)
    local held = pool.stats()
    assert.are.equal(start.live_blocks + 1, held.live_blocks)
    local size = held.live_bytes - start.live_bytes
    assert.is_true(size >= #x and size <= #x * 1.125)

    x:free()
    gpu.sync()
    local freed = pool.stats()
    assert.are.equal(start.live_bytes, freed.live_bytes)
    assert.is_true(freed.cached_bytes >= size and freed.cached_blocks >= 1 and freed.peak_bytes >= held.live_bytes)

    pool.trim()
    local trimmed = pool.stats()
    assert.are.same({0, 0, start.live_bytes}, {trimmed.cached_bytes, trimmed.cached_blocks, trimmed.peak_bytes})
  end)

  it("hands a freed block straight back to the same stream", function()
    block(1 << 20):free()
    local before = pool.stats()
    for _ = 1, 10 do block(1 << 20):free() end
    assert.are.equal(before.misses, pool.stats().misses)
    assert.is_true(pool.stats().hits >= before.hits + 10)
  end)

  it("refuses more than the machine has, and works on", function()
    support.fails(function() gpu.zeros(1 << 47):eval() end, "memory_spec.lua:", "memory")
    check.holds(gpu.range(1, 3):scan(), "i64", {1, 3, 6})
  end)

  it("collects dropped arrays before it gives up at limit_bytes", function()
    assert.are.equal("false\ttrue\n", support.output {"-e", [[
      gpu.pool.configure {limit_bytes = 8 << 20}
      collectgarbage "stop"
      local bytes = ("x"):rep(1 << 20)
      for _ = 1, 100 do gpu.frombytes(bytes, "u8") end
      print(pcall(gpu.frombytes, bytes:rep(9), "u8") == true, gpu.pool.stats().peak_bytes <= 8 << 20)]]})
  end)

  it("logs its events when GPULUA_POOL_LOG is set", function()
    local result = support.run {"-e", "gpu.array {1}:free()", env = {GPULUA_POOL_LOG = "1"}}
    assert.are.equal(0, result.status)
    support.contains(result.err, "stream")
  end)
end)

describe("freed arrays", function()
  it("cause no collection, and hide none of the dropped ones", function()
    assert.are.equal("false\ttrue\n", support.output {"-e", [[
      collectgarbage "stop"
      local collected, x = false, gpu.frombytes(("x"):rep(16 << 20), "u8"):to "cpu"
      setmetatable({}, {__gc = function() collected = true end})
      for _ = 1, 20 do x:copy():eval():free() end
      local at_first = collected
      for _ = 1, 20 do
        x:copy():eval()
        x:copy():eval():free()
      end
      print(at_first, collected)]]})
  end)

  it("cause none if they are selections, which have room to spare", function()
    assert.are.equal("false\n", support.output {"--device", "cpu", "-e", [[
      collectgarbage "stop"
      local collected, x = false, gpu.zeros(1 << 21):eval()
      local third = (gpu.range(1, #x) % 3):eq(0):eval()
      setmetatable({}, {__gc = function() collected = true end})
      for _ = 1, 40 do x:select(third):free() end
      print(collected)]]})
  end)

  for _, length in ipairs {4, 4 << 20} do
    it(("hide none either if they are views of %d elements of another thread's long arrays"):format(length), function()
      assert.are.equal("true\n", support.output {"--device", "cpu", "-e", ([[
        collectgarbage "stop"
        local collected, long = false, function() return gpu.full(16 << 20, 1, "u8"):eval() end
        setmetatable({}, {__gc = function() collected = true end})
        for _ = 1, 20 do
          local view <close> = gpu.spawn(function()
            local whole <close> = long()
            return whole:slice(1, %d)
          end):join()
          long()
        end
        print(collected)]]):format(length)})
    end)
  end
end)

describe("dropped arrays", function()
  for _, mode in ipairs {"incremental", "generational"} do
    local unless_quick = support.given(not support.quick, "too long for a quick or sanitized run")
    unless_quick("stay within a bound under the " .. mode .. " collector", function()
      local previous = collectgarbage(mode)
      finally(function()
        collectgarbage(previous)
        pool.trim()
      end)
      local size, rounds = table.unpack(support.scale {cpu = {16 << 20, 200}, gpu = {1 << 30, 1000}})
      local bytes = not support.real_gpu and ("\1"):rep(size)
      local cost = support.measure(function()
        for _ = 1, rounds do
          local x = bytes and gpu.frombytes(bytes, "u8") or gpu.full(size, 1, "u8"):eval()
          assert(#x == size)
        end
      end)
      assert.is_true(cost.bytes <= (512 << 20) + 4 * size, cost.bytes .. " bytes")
    end)
  end
end)

describe("the old values of an array", function()
  support.on_hardware("do not pile up as copies for another thread's dead recipes", function()
    support.output {"-e", [[
      local x, turns, done = gpu.zeros(1 << 17):eval(), gpu.channel(), gpu.channel()
      local task = gpu.spawn(function()
        for k in turns:each() do done:send((x * x):max() == k * k) end
      end)
      for k = 1, 50 do
        x:assign(k)
        turns:send(k)
        assert(done:receive())
      end
      turns:close()
      task:join()
      gpu.sync()
      local peak = gpu.pool.stats().peak_bytes
      assert(peak <= 4 << 20, peak)]]}
  end)
end)

describe("a call with temporaries", function()
  it("frees them without the collector, after an error too", function()
    local x = gpu.range(1, 5000):eval()
    local function live() return gpu.pool.stats().live_blocks end
    support.collect()
    collectgarbage "stop"
    finally(function() collectgarbage "restart" end)
    local before = live()
    x:scan {by = x % 7, window = 3}:free()
    x:argmin {runs = x // 9, where = x:gt(0)}:free()
    x:expand(x % 2):eval():free()
    support.fails(function() x:min {by = x % 7, where = x:lt(3)} end, "nothing to reduce")
    assert.are.equal(before, live())
  end)

  it("leaves alone the arrays that a finalizer makes meanwhile", function()
    assert.are.equal("140\n", support.output {"-e", [[
      local made, total = {}, 0
      local function chain()
        setmetatable({}, {__gc = function()
          made[#made + 1] = gpu.full(1, 7)
          if #made < 20 then chain() end
        end})
      end
      chain()
      while #made < 20 do gpu.find {true} end
      for _, array in ipairs(made) do total = total + array[1] end
      print(total)]]})
  end)
end)

describe("a state that closes", function()
  it("frees what its finalizers make", function()
    local before = gpu.pool.stats().live_bytes
    gpu.spawn(function()
      _G.last = setmetatable({}, {__gc = function()
        local x, channel = gpu.array {1, 2, 3}, gpu.channel()
        channel:send(x * 2, gpu.groups(x))
        gpu.record(function() x:scan {out = x} end)()
      end})
    end):join()
    assert.are.equal(before, gpu.pool.stats().live_bytes)
  end)
end)
