-- Work is finished, or its loss is an error or a report: across channels, deadlocks, and every way to end.
local support = require "spec.support"
local gpu, fails, contains = support.gpu, support.fails, support.contains

local function run(script, host)
  return support.execute {host or support.program, "-e", 'gpu = require "gpulua" gpu.device "cpu" ' .. script,
                          env = {LUA_CPATH_5_4 = package.cpath}, seconds = 60}
end

local function count(text, pattern) return select(2, text:gsub(pattern, "")) end

describe("a channel that an error closes", function()
  local function broken_by(work)
    local channel = gpu.channel()
    pcall(function()
      local out <close> = channel
      out:send(1)
      work()
    end)
    assert.are.equal(1, channel:receive())
    return channel
  end

  it("raises it after the messages before it, so that no cut file replaces a good one", function()
    local path, channel, parts = support.file("a.csv", "old"), gpu.channel(1), 0
    local producer = gpu.spawn(function()
      local out <close> = channel
      for i = 1, 3 do out:send {n = {i}} end
      error "halfway"
    end)
    fails(function()
      local w <close> = gpu.writer(path)
      for part in channel:each() do
        w:write(part)
        parts = parts + 1
      end
    end, "losses_spec.lua:", "channel.each: the channel was closed by an error: ", "halfway")
    assert.are.same({3, "old"}, {parts, support.read(path)})
    fails(function() producer:join() end, "halfway")
  end)

  it("raises it at every later call, and closing again changes nothing", function()
    local channel = broken_by(function() error "boom" end)
    channel:close()
    fails(function() channel:receive() end, "boom")
    fails(function() channel:receive(0) end, "boom")
    fails(function() channel:send(1) end, "closed", "boom")
  end)

  it("raises a copy of a table, and something for what cannot cross, for nil and for a closed coroutine", function()
    local channel = broken_by(function() error {code = 7} end)
    assert.are.same({false, {code = 7}}, {pcall(channel.receive, channel)})
    for _, value in ipairs {coroutine.create(print), false} do
      channel = broken_by(function() error(value or nil) end)
      fails(function() channel:receive() end, "did not run to its end")
    end
    channel = gpu.channel()
    local producer = coroutine.create(function()
      local _ <close> = channel
      coroutine.yield()
    end)
    coroutine.resume(producer)
    coroutine.close(producer)
    fails(function() channel:receive() end, "did not run to its end")
  end)

  it("is not one that was closed before", function()
    local channel = gpu.channel()
    pcall(function()
      local out <close> = channel
      out:close()
      error "later"
    end)
    assert.are.same({nil, "closed"}, {channel:receive()})
  end)
end)

describe("a deadlock", function()
  it("shows the failure of the only receiver to the sender, until that has been seen", function()
    local channel = gpu.channel(1)
    local receiver = gpu.spawn(function() error("bad row " .. channel:receive()) end)
    fails(function() for i = 1, 3 do channel:send(i) end end, "channel.send: deadlock", "bad row 1")
    fails(function() receiver:join() end, "bad row 1")
    assert.is_nil(fails(function() channel:send(3) end, "deadlock"):find "bad row")
    assert.are.equal(2, channel:receive())
  end)

  it("needs no task, and an infinite time is none", function()
    fails(function() gpu.channel():receive() end, "deadlock")
    fails(function() gpu.channel():receive(math.huge) end, "deadlock")
  end)

  it("is an error in each wait, but leaves a task at its yield", function()
    for _ = 1, support.scale {cpu = 100, quick = 30} do
      local a, b = gpu.channel(), gpu.channel(1)
      local function why(...) return select(2, pcall(...)) end
      b:send(1)
      local yielder = gpu.spawn(coroutine.yield)
      yielder:next()
      local tasks = {gpu.spawn(why, function() a:receive() end), gpu.spawn(why, function() b:send(2) end),
                     gpu.spawn(function() return gpu.spawn(why, function() a:receive() end):join() end)}
      fails(function() tasks[1]:join() end, "task.join: deadlock")
      contains(tasks[1]:join(), "channel.receive: deadlock")
      contains(tasks[2]:join(), "channel.send: deadlock")
      fails(function() tasks[3]:join() end, "task.join: deadlock")
      yielder:next(5)
      assert.are.equal(5, yielder:join())
    end
  end)

  it("is not a wait for a thread that has a time, or that is about to wake", function()
    local there, back = gpu.channel(1), gpu.channel(1)
    local echo = gpu.spawn(function()
      gpu.channel():receive(0.02)
      back:send(0)
      for i in there:each() do back:send(i) end
    end)
    for i = 1, support.scale {cpu = 5000, quick = 1000} do
      assert(back:receive() == i - 1)
      there:send(i)
    end
    back:receive()
    there:close()
    echo:join()
  end)

  it("is found under stock Lua", function()
    local result = run("ch = gpu.channel() task = gpu.spawn(error, 'boom') ch:receive()", "lua5.4")
    assert.are.equal(1, result.status)
    contains(result.err, "deadlock", "a task has failed: boom")
  end)
end)

describe("the program's normal end", function()
  local SLOW = "function() gpu.channel():receive(0.3) gpu.write_csv(path, {n = {1}}) end"

  for name, script in pairs {
    ["a task"] = "gpu.spawn(" .. SLOW .. ")",
    ["the task of a task that has ended"] = "gpu.spawn(function() gpu.spawn(" .. SLOW .. ") end):join()",
    ["a task that another will wake"] = [[local ch = gpu.channel()
      gpu.spawn(function() gpu.spawn(function() ch:receive()() end) end):join()
      gpu.spawn(function() gpu.channel():receive(0.05) ch:send(]] .. SLOW .. ") end)",
  } do
    it("waits for " .. name, function()
      local path = support.file("a.csv", "old")
      assert.are.same({status = 0, out = "", err = ""}, run(("local path = %q "):format(path) .. script))
      assert.are.equal('"n"\n1\n', support.read(path))
    end)
  end

  it("cancels those that wait, in silence, whatever channels they close", function()
    for _ = 1, support.scale {cpu = 10, emulator = 2} do
      assert.are.same({status = 0, out = "", err = ""}, run [[
        local a, b = gpu.channel(), gpu.channel()
        held = gpu.spawn(function() local _ <close> = a coroutine.yield() end)
        gpu.spawn(function() local _ <close> = b gpu.spawn(function() b:receive() end) a:receive() end)]])
    end
  end)

  it("reports a failure that comes after it", function()
    local result = run "gpu.spawn(function() gpu.channel():receive(0.05) error 'late' end)"
    assert.are.equal(1, result.status)
    contains(result.err, "late")
  end)
end)

describe("a task that is cut off while it runs is reported, and no other,", function()
  local TASKS = [[gpu.spawn(function() gpu.channel():receive() end) held = gpu.spawn(coroutine.yield)
    local function poll() while true do gpu.channel():receive(0.01) end end
    gpu.spawn(poll):cancel()
    gpu.spawn(poll)
  ]]

  for _, case in ipairs {
    {"error 'mine'", 1}, {"os.exit(0)", 1}, {"os.exit(0, true)", 1}, {"os.exit(3)", 3},
    {"gpu.spawn(os.exit, 0):join()", 1},
    {"gpu.spawn(function() gpu.channel():receive(0.1) os.execute 'kill -INT $PPID' end)", 1},
    {"return", 0, "lua5.4"}, {"os.exit(0)", 0, "lua5.4"},
  } do
    local ending, status, host = table.unpack(case)
    it(("after %s%s"):format(ending, host and " in " .. host or ""), function()
      local result = run(TASKS .. ending, host)
      assert.are.same({status, 1}, {result.status, count(result.err, "cut off")}, result.err)
      contains(result.err, "(command line):4: the task that was spawned here was cut off")
    end)
  end

  it("since a task's command does not make the program ignore Ctrl-C", function()
    local result = run [[print(gpu.spawn(function()
      os.execute "grep SigIgn /proc/$PPID/status"
      return os.execute "exit 3"
    end):join())]]
    assert.are.equal(0, tonumber(result.out:match "SigIgn:%s*(%x+)", 16) & 2)
    contains(result.out, "nil\texit\t3")
  end)

  it("after its parent's error", function()
    local result = run("task = gpu.spawn(function() " .. TASKS .. " error 'mine' end) pcall(task.join, task)")
    assert.are.same({1, 1}, {result.status, count(result.err, "cut off")}, result.err)
  end)
end)

describe("a writer that is never closed leaves the old file, and keeps its rows beside it,", function()
  local FILL = "w:write {n = {1, 2}} w:write {n = {3}} "
  local OPEN, SCOPED = "w = gpu.writer(path) " .. FILL, "local w <close> = gpu.writer(path) " .. FILL
  local function in_task(body) return "task = gpu.spawn(function() " .. body .. " end) " end

  for _, case in ipairs {
    {"at the script's end", OPEN},
    {"after an error", OPEN .. "error 'mine'"},
    {"when it is collected", OPEN .. "w = nil collectgarbage() os.execute 'kill -9 $PPID'", 128 + 9},
    {"at os.exit", SCOPED .. "os.exit(0)"},
    {"at os.exit that closes the state", SCOPED .. "os.exit(0, true)"},
    {"at a task's os.exit", SCOPED .. "gpu.spawn(os.exit, 0):join()"},
    {"at its task's end", in_task(OPEN) .. "task:join()"},
    {"when the program's end cancels its task", in_task(SCOPED .. "gpu.channel():receive()")},
    {"when its task is dropped at a yield",
     in_task(SCOPED .. "coroutine.yield()") .. "task:next() task = nil collectgarbage()"},
    {"at os.exit, in a task that waits", in_task(SCOPED .. "coroutine.yield()") .. "task:next() os.exit(0)"},
    {"when stock Lua closes its state", OPEN, 0, "lua5.4"},
    {"at stock Lua's os.exit", SCOPED .. "os.exit(0)", 0, "lua5.4"},
  } do
    local name, script, status, host = table.unpack(case)
    it(name, function()
      local path = support.file("a.csv", "old")
      local result, kept = run(("path = %q "):format(path) .. script, host), path:gsub("csv$", "partial.csv")
      assert.are.same({status or 1, 1}, {result.status, count(result.err, "never closed")}, result.err)
      contains(result.err, kept)
      assert.are.same({"old", '"n"\n1\n2\n3\n'}, {support.read(path), support.read(kept)})
    end)
  end

  it("whole, in every format, and under a name that is free", function()
    local folder = support.folder()
    for n = 1, 2 do
      run(([[folder, n = %q, %d
        a, b = gpu.writer(folder .. "/x.npy"), gpu.writer(folder .. "/t.csv.gz")
        for _ = 1, 2 do a:write {n} b:write {n = {n}} end os.exit(0)]]):format(folder, n))
    end
    assert.are.equal("t.partial-2.csv.gz\nt.partial.csv.gz\nx.partial-2.npy\nx.partial.npy\n",
                     support.execute {"ls", "-A", folder, env = {LC_ALL = "C"}}.out)
    assert.are.same({1, 1}, gpu.load(folder .. "/x.partial.npy"):totable())
    assert.are.same({2, 2}, gpu.load(folder .. "/x.partial-2.npy"):totable())
    assert.are.equal('"n"\n2\n2\n', support.execute {"zcat", folder .. "/t.partial-2.csv.gz"}.out)
  end)

  it("in whole parts, if a task is writing at the exit", function()
    local folder = support.folder()
    local result = run(([[local started = gpu.channel(1)
      gpu.spawn(function()
        local w <close>, part = gpu.writer(%q), gpu.range(1, 7)
        w:write(part)
        started:send(true)
        while true do w:write(part) end
      end)
      started:receive() os.exit(0)]]):format(folder .. "/x.npy"))
    assert.are.equal(1, result.status, result.err)
    local x = gpu.load(folder .. "/x.partial.npy")
    assert.are.same({0, 4 * #x}, {#x % 7, x:sum()})
  end)

  it("or says why it cannot", function()
    local result = run(("gpu.writer(%q):write {a = {'\\xFF'}}"):format(support.file("a.csv", "old")))
    assert.are.equal(1, result.status)
    contains(result.err, "its rows are lost", "not UTF-8")
  end)

  it("but those for standard output have gone there, in order with what is printed", function()
    local result = run('path = "-" ' .. OPEN .. "print 'end'")
    assert.are.same({1, '"n"\n1\n2\n3\nend\n'}, {result.status, result.out})
  end)
end)

describe("output that cannot be written", function()
  local function redirected(redirection, ...)
    return support.execute {"sh", "-c", '"$0" --device cpu "$@" ' .. redirection, support.program, ...}
  end

  for _, redirection in ipairs {">/dev/full", ">&-"} do
    it("is an error of the call, with " .. redirection, function()
      for _, call in ipairs {"gpu.plot {1, 2}", "help 'scan'", "gpu.write_csv('-', {n = {1}})",
                             "gpu.writer '-':write {n = {1}}"} do
        local result = redirected(redirection, "-e", call .. " io.stderr:write 'went on'")
        assert.are.same({1, 0}, {result.status, count(result.err, "went on")}, call)
        contains(result.err, "(command line):1: ", "cannot write standard output: ")
      end
    end)

    it("fails the program, with " .. redirection, function()
      for _, words in ipairs {{"-e", "print(1)"}, {"-e", "io.write(1) os.exit(0)"}, {"-e", "gpu.spawn(print, 1)"},
                              {"--help"}, {"-v"}} do
        local result = redirected(redirection, table.unpack(words))
        assert.are.equal(1, result.status, words[#words])
        contains(result.err, "cannot write standard output")
      end
      assert.are.equal(0, redirected(redirection, "-e", "x = 1").status)
      assert.are.equal(1, redirected("2" .. redirection, "--profile", "-e", "x = 1").status)
    end)
  end

  it("does not land in a file that was opened later", function()
    local path = support.file("a.csv", "")
    redirected(">&-", "-e", ("local w <close> = gpu.writer %q w:write {n = {1}} print 'stray'"):format(path))
    assert.are.equal('"n"\n1\n', support.read(path))
  end)
end)
