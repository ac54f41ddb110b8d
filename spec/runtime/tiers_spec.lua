local support = require "spec.support"
local gpu, fails = support.gpu, support.fails

describe("gpu.tier", function()
  local function default_with(value) return support.run {"-e", "print(gpu.tier())", env = {GPULUA_TIER = value}} end

  it("starts as GPULUA_TIER says, or else as auto", function()
    for _, name in ipairs {"auto", "compiled", "interpreted"} do
      assert.are.equal(name .. "\n", default_with(name).out)
    end
    assert.are.same({"auto\n", "auto\n"}, {default_with(false).out, default_with "".out})
  end)

  it("refuses other names", function()
    local result, before = default_with "fast", gpu.tier()
    assert.are.same({1, ""}, {result.status, result.out})
    support.contains(result.err, "GPULUA_TIER must be auto, compiled or interpreted, not 'fast'")
    fails(function() gpu.tier "compile" end, "unknown tier 'compile'; did you mean 'compiled'?")
    fails(function() gpu.tier(true) end, "tier")
    assert.are.equal(before, gpu.tier())
  end)

  it("is handed to tasks, which then have their own", function()
    local before = gpu.tier()
    finally(function() gpu.tier(before) end)
    for _, name in ipairs {"auto", "compiled", "interpreted"} do
      assert.are.equal(name, gpu.tier(name))
      assert.are.same({name, "auto"}, {gpu.spawn(function() return gpu.tier(), gpu.tier "auto" end):join()})
      assert.are.equal(name, gpu.tier())
    end
  end)
end)

-- For scripts that run in a new process, with an empty kernel cache.
local PRELUDE = [[
  -- The rise of each counter.
  function cost(work)
    local before, rise = gpu.stats(), {}
    work()
    for name, count in pairs(gpu.stats()) do rise[name] = count - before[name] end
    return rise
  end
  -- Gives how many calls were interpreted.
  function repeat_until_compiled(work)
    local deadline, calls = os.time() + 200, 0
    while cost(work).interpreted > 0 do
      calls = calls + 1
      assert(os.time() < deadline, "it is still interpreted")
      if calls > 500 then gpu.channel():receive(0.01) end
    end
    return calls
  end
  local function kernels_on_disk() return io.popen 'ls "$GPULUA_CACHE_DIR" | grep -c "kernel$"':read "n" end
  -- How many kernels the work has compiled in the background. A hot shape after it gives them the time.
  function kernels_from(work)
    local before = kernels_on_disk()
    work()
    repeat_until_compiled(function() x:sin():scan {every = 7}:eval() end)
    return kernels_on_disk() - before - 1
  end

  local list = {}
  for i = 1, 1000 do list[i] = math.sin(i) end
  x = gpu.array(list)
  function sums() return (x * 3):scan():tobytes() end
  -- The emulator compiles even the interpreter.
  gpu.tier "interpreted"
  x:min()
  gpu.tier "auto"
]]

local function in_new_process(script, folder)
  return support.output {env = {GPULUA_CACHE_DIR = folder or support.folder()}, "-e", PRELUDE, "-e", script}
end

describe("on a GPU, by default,", function()
  local on_cuda = support.on_cuda

  on_cuda("a new shape on a short array is interpreted, and compiles nothing", function()
    assert.are.equal("1\t1\t0\n", in_new_process [[
      local first
      local kernels = kernels_from(function() first = cost(sums) end)
      print(first.passes, first.interpreted, kernels)]])
  end)

  on_cuda("a loop becomes compiled, keeps its bits, and leaves the kernel for the next process", function()
    local folder = support.folder()
    assert.are.equal("true\t1\t0\n", in_new_process([[
      local first, calls = sums(), nil
      local loop = cost(function() calls = repeat_until_compiled(function() assert(sums() == first) end) end)
      print(calls > 5, loop.compiles, cost(sums).interpreted)]], folder))
    assert.are.equal("0\t0\n", in_new_process("print(cost(sums).interpreted, gpu.stats().compiles)", folder))
  end)

  on_cuda("a line that makes endless new shapes stays fused, compiles nothing, and takes bounded memory", function()
    local out = in_new_process [[
      local small = gpu.array {1, 2, 3}
      local steps = {[0] = function(v) return v + 3 end, function(v) return v ~ 5 end}
      local function resident_kib_after(first_round, last_round)
        for round = first_round, last_round do
          local y, expected = small, 1
          for bit = 0, 13 do y, expected = steps[round >> bit & 1](y), steps[round >> bit & 1](expected) end
          assert(cost(function() y:eval() end).passes == 1 and y[1] == expected)
          y:free()
        end
        collectgarbage()
        return tonumber(io.open "/proc/self/status":read "a":match "VmRSS:%s*(%d+)")
      end
      local early, late
      local kernels = kernels_from(function()
        early, late = resident_kib_after(1, 3000), resident_kib_after(3001, 6000)
      end)
      print(late - early, kernels)]]
    local growth, compiles = out:match "(%S+)\t(%d+)"
    assert.are.equal("0", compiles)
    assert.is_true(tonumber(growth) < 1024, growth .. " KiB more")
  end)

  on_cuda("a profile shows which passes were interpreted", function()
    local script = support.file("job.lua", 'gpu.range(1, 9):sum()\ngpu.tier "compiled" gpu.range(1, 9):sum()')
    local env = {GPULUA_TIER = false, GPULUA_CACHE_DIR = support.folder()}
    local result = support.run {"--profile", script, env = env}
    for place, counts in pairs {["job.lua:1"] = "1 +1", ["job.lua:2"] = "1 +0", total = "2 +1"} do
      assert.matches(" " .. counts .. " +0 bytes[^\n]*" .. place, result.err)
    end
  end)
end)

describe("gpu.await_compiles", function()
  local on_cuda = support.on_cuda

  it("returns at once where nothing was interpreted", function()
    assert.are.equal("0\n", in_new_process [[
      x:to "cpu":sum()
      print(cost(gpu.await_compiles).compiles)]])
  end)

  on_cuda("compiles every shape that was interpreted, once", function()
    assert.are.equal("2\t2\t0\t0\ttrue\n", in_new_process [[
      local results = {}
      local function work() results[#results + 1] = sums() .. ("%a"):format(x:sum()) end
      local first, awaited = cost(work), cost(gpu.await_compiles)
      print(first.interpreted, awaited.compiles, cost(work).interpreted, cost(gpu.await_compiles).compiles,
            results[1] == results[2])]])
  end)

  on_cuda("leaves the interpreted tier interpreted", function()
    assert.are.equal("1\n", in_new_process [[
      sums()
      gpu.await_compiles()
      gpu.tier "interpreted"
      print(cost(sums).interpreted)]])
  end)

  on_cuda("ends when its task is cancelled", function()
    assert.are.equal("cancelled\ttrue\n", in_new_process [[
      local before, shapes, started = gpu.stats().compiles, 0, gpu.channel(1)
      for _, dtype in ipairs {"i8", "i16", "i32", "f32"} do
        shapes = shapes + cost(function() x:cast(dtype):scan():eval() end).interpreted
      end
      local task = gpu.spawn(function(channel) channel:send(true) gpu.await_compiles() end, started)
      started:receive()
      gpu.channel():receive(0.02)
      task:cancel()
      pcall(task.join, task)
      print(task:status(), gpu.stats().compiles - before < shapes)
      gpu.await_compiles()]])
  end)
end)
