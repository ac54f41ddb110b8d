-- What becomes of threads and memory in a process: after many tasks, unloading, a fork, a lack of memory, and at exit.
local support = require "spec.support"

-- Runs the source in spec/host.
local function run_host(source)
  local folder = support.program:match "^(.*/)" or "./"
  return support.execute {folder .. "spec_host", source, env = {LUA_CPATH_5_4 = folder .. "?.so;" .. package.cpath}}
end

local function host(source) assert.are.same({status = 0, out = "", err = ""}, run_host(source)) end

-- Nothing is said but that so many tasks were cut off.
local function assert_cut_off(count, status, result)
  local rest, reports = result.err:gsub("gpulua: [^\n]*was cut off[^\n]*\n", "")
  assert.are.same({status, "", "", count}, {result.status, result.out, rest, reports})
end

describe("short tasks", function()
  it("leave no stream, event, thread or block behind, and no identity repeats", function()
    host("local count = " .. support.scale {cpu = 10000, emulator = 2000, quick = 200} .. [[;
      local gpu, lfs = require "gpulua", require "lfs"
      local shared, seen = gpu.array {1, 2, 3}, {}
      local function work(k)
        local _ <close> = gpu.use(k % 4 == 0 and gpu.new_stream() or gpu.stream())
        -- Now and then, enough work to be still queued when the task ends.
        if k % 100 == 1 then gpu.range(1, 100000):eval() end
        return gpu.stream().id, gpu.array {k}:tobytes() .. shared:tobytes()
      end
      local function run(total)
        for first = 1, total, 8 do
          local tasks = {}
          for k = first, first + 7 do tasks[k] = gpu.spawn(work, k) end
          for k, task in pairs(tasks) do
            local id, bytes = task:join()
            assert(not seen[id] and bytes == ("<i8i8i8i8"):pack(k, 1, 2, 3))
            seen[id] = true
          end
        end
      end
      local function census()
        collectgarbage()
        gpu.pool.trim()
        local threads, streams, events = 0, host.driver_objects()
        for _ in lfs.dir "/proc/self/task" do threads = threads + 1 end
        return {threads = threads, streams = streams, events = events, blocks = gpu.pool.stats().live_blocks}
      end
      -- A stream's thread ends a little after the stream.
      local function pause() gpu.channel():receive(0.1) end

      run(8)
      pause()
      local before = census()
      before.events = before.events + 1024 -- a device keeps up to that many for reuse
      run(count)
      for name, limit in pairs(before) do
        for _ = 1, 100 do if census()[name] > limit then pause() end end
        assert(census()[name] <= limit, ("%d more %s"):format(census()[name] - limit, name))
      end]])
  end)
end)

describe("a host's threads", function()
  it("may each open a state, load the module, scan, close the state and end", function()
    host("for _ = 1, " .. support.scale {cpu = 100, emulator = 25, quick = 10} .. [=[ do
      assert(host.thread [[
        local gpu = require "gpulua"
        local totals = gpu.range(1, 20000):scan():eval()
        assert(totals[20000] == 200010000)
        gpu.spawn(function() while true do gpu.range(1, 20000):scan():eval() end end):cancel()
        gpu.range(1, 20000):scan():eval()]])
      end]=])
  end)
end)

describe("the child of a fork", function()
  it("is refused by every function, whatever locks other threads held, and the parent works on", function()
    if os.getenv "SPEC_SANITIZED" then pending "a fork beside busy threads: a sanitizer's malloc can stay locked" end
    host("local forks = " .. support.scale {cpu = 20, emulator = 5} .. [[;
      local gpu = require "gpulua"
      local x, channel, stream = gpu.array {1, 2, 3}, gpu.channel(), gpu.new_stream()
      local recipe, scope = x + 1, gpu.use(stream)
      local function refuses(name, f, ...)
        local ok, message = pcall(f, ...)
        assert(not ok and message:find "fork", name)
      end
      local busy = gpu.spawn(function() while true do local _ <close> = x + x[1] end end)
      local sender = gpu.spawn(function() while true do channel:send(x) channel:receive() end end)
      for _ = 1, forks do
        assert(host.fork(function()
          local getmetatable = debug.getmetatable
          for _, functions in ipairs {gpu, gpu.pool, getmetatable(busy).methods, getmetatable(channel).methods,
                                      getmetatable(stream).methods} do
            for name, f in pairs(functions) do if type(f) == "function" then refuses(name, f, x) end end
          end
          for name, f in pairs(getmetatable(x)) do
            if type(f) == "function" and name ~= "__gc" and name ~= "__close" then refuses(name, f, x, 1) end
          end
          local _ <close>, _ = recipe, scope
        end))
      end
      busy:cancel()
      sender:cancel()
      assert(x:tobytes() == ("<i8i8i8"):pack(1, 2, 3))]])
  end)

  it("is refused after a use of nothing but a channel", function()
    host [[
      local channel = require("gpulua").channel()
      assert(host.fork(function() assert(select(2, pcall(channel.receive, channel)):find "fork") end))]]
  end)

  it("may use the module if its parent only loaded it", function()
    host [[
      local gpu = require "gpulua"
      assert(host.fork(function() assert(gpu.spawn(gpu.array, {7}):join()[1] == 7) end))]]
  end)
end)

describe("when Lua runs out of memory", function()
  it("at any allocation, nothing leaks and nothing stays locked", function()
    host [[
      local gpu = require "gpulua"
      local channel = gpu.channel(1)
      local function work()
        local _ <close> = gpu.use(gpu.new_stream())
        local x = gpu.array {1, 2, 3}
        channel:send {x, gpu.stream(), string.rep, function() return x, math.pi end}
        local task = gpu.spawn(function(y) return coroutine.yield {y} end, channel:receive()[1])
        task:next(task:next()[1])
        return task:join()[3]
      end
      local allowed, ok, result = 0, false
      while not ok do
        ok, result = host.starve(allowed, work)
        assert(ok and result == 3 or result:find "memory" or result:find "stack overflow", result)
        channel:receive(0)
        allowed = allowed + 1
        collectgarbage()
      end
      assert(allowed > 50)
      -- The tasks that were dropped end in their own time.
      for _ = 1, 1000 do
        collectgarbage()
        if gpu.pool.stats().live_blocks == 0 then return end
        channel:receive(0.01)
      end
      error "blocks were left"]]
  end)
end)

describe("with live tasks and their queued work, a process ends cleanly", function()
  -- The emulator would take many seconds over the scans that are queued in a moment, so there copies follow them.
  local BUSY = "local scans = " .. support.scale {cpu = math.maxinteger, emulator = 20} .. [[;
    local gpu = require "gpulua"
    local x, started = gpu.range(1, 20000):eval(), gpu.channel()
    local function scan()
      for i = 1, scans do x:scan():eval() if i == 1 then started:send(true) end end
      while true do gpu.array {1} end
    end
    tasks = {gpu.spawn(scan), gpu.spawn(coroutine.yield), gpu.spawn(function() gpu.channel():receive() end),
             gpu.spawn(function() gpu.spawn(scan) while true do end end)}
    started:receive()
    started:receive()
  ]]
  local rounds = support.scale {cpu = 10, gpu = 4, emulator = 4, quick = 2}

  it("while tasks compile", function()
    local compiling = [[
      local started = gpu.channel(math.maxinteger)
      for k = 1, 2 do
        gpu.spawn(function()
          local x = gpu.array {1, 2, 3}
          while true do
            x = k == 1 and x * x or x + x:reverse()
            x:scan():eval()
            started:send(true)
          end
        end)
      end
      started:receive()
      gpu.channel():receive(0.01)
      os.exit(0)]]
    for _ = 1, support.scale {cpu = 1, emulator = 2, gpu = 6} do
      assert_cut_off(2, 1, support.run {"-e", compiling, env = {GPULUA_CACHE_DIR = support.folder()}})
    end
  end)

  it("if an exit handler closes the state while a task needs new kernels", function()
    local result = run_host [[
      local gpu = require "gpulua"
      local started, closing = gpu.channel(), gpu.channel()
      task = gpu.spawn(function()
        local x = gpu.array {3, 1, 2}
        started:send(true)
        closing:receive()
        -- The driver's own exit handler may have run by now.
        pcall(function() return x:sort()[1] end)
      end)
      started:receive()
      -- Finalised first, so the task gets through its sort before it is cancelled.
      last = setmetatable({}, {__gc = function() closing:close() task:join() end})
      host.exit()]]
    assert_cut_off(0, 0, result)
  end)

  for _, ending in ipairs {"return", "os.exit(0)", "os.exit(0, true)"} do
    it("at " .. ending, function()
      for round = 1, rounds do
        if round % 2 == 0 then
          assert_cut_off(3, 0, run_host(BUSY .. ending))
        elseif ending ~= "return" then
          assert_cut_off(3, 1, support.run {"-e", BUSY .. ending})
        else
          assert.are.equal("", support.output {"-e", BUSY .. "for _, task in ipairs(tasks) do task:cancel() end"})
        end
      end
    end)
  end
end)
