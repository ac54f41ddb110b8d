local frames = require "spec.support.steps.frames"
local pipeline = require "spec.support.pipeline"
local queued = require "spec.support.queued_calls"
local support = require "spec.support"
local gpu, fails = support.gpu, support.fails

local function holds(array, list) assert.are.same(list, array:totable()) end
local function here(offset) return "frames_spec.lua:" .. debug.getinfo(2, "l").currentline + offset .. ":" end
local function live_bytes()
  support.collect()
  return gpu.pool.stats().live_bytes
end

describe("a frame", function()
  it("runs nothing while it is recorded, and then works on the present values", function()
    local x, v, dt = gpu.array {1.0, 2, 3}, gpu.range(1, 3) * 2.0, gpu.full({}, 0.0)
    local frame <close> = gpu.record(function() x:assign(x + v * dt) end)
    holds(x, {1, 2, 3})
    dt[1] = 0.5
    frame()
    assert.are.equal(2, x[1])
    frame()
    assert.are.equal(3, x[1])
    dt[1], x[2] = 1, 100
    v:assign(v * 10)
    frame()
    holds(x, {23, 140, 69})
  end)

  it("is one launch, takes no memory, and updates in place without a copy", function()
    local x, y = gpu.zeros(20000, "i64"):eval(), gpu.zeros(20000, "i64"):eval()
    local before = live_bytes()
    local frame <close> = gpu.record(function()
      for _ = 1, 6 do x:assign(x + 1) end
      x:scan {out = y}
    end)
    assert.is_true(live_bytes() - before < #x * 8)
    local launches, pool = gpu.stats().launches, gpu.pool.stats()
    for _ = 1, 3 do frame() end
    assert.are.equal(launches + 3, gpu.stats().launches)
    assert.are.equal(pool.hits + pool.misses, gpu.pool.stats().hits + gpu.pool.stats().misses)
    assert.is_true(y:equals(gpu.range(1, #x) * 18))
  end)

  it("keeps old values for its own recipes that are used after a write", function()
    local a, b = gpu.array {1, 2, 3}, gpu.array {10, 20, 30}
    local frame <close> = gpu.record(function()
      local sum, old = a + b, b:copy()
      b:assign(sum)
      a:assign(old:reverse() + sum)
    end)
    frame()
    holds(a, {41, 42, 43})
    holds(b, {11, 22, 33})
    frame()
    holds(a, {85, 86, 87})
  end)

  it("leaves other recipes their values, whenever they were made", function()
    local x = gpu.array {1, 2, 3}
    local early, read = x * 2, x + 100
    local frame <close> = gpu.record(function() x:assign(x + read) end)
    local late = x * 3
    holds(read, {101, 102, 103})
    frame()
    local between = x:slice(2) + 1
    frame()
    holds(early, {2, 4, 6})
    holds(late, {3, 6, 9})
    holds(between, {105, 107})
    holds(x, {203, 206, 209})
  end)

  it("gives values to the arrays that its function made and kept, at each replay", function()
    local x, doubled, counts = gpu.array {3, 1, 2}, nil, nil
    local frame = gpu.record(function()
      doubled, counts = x * 2, gpu.array {5, 5, 5}
      x:assign(x + 1)
      counts[2] = 0
      counts:assign(counts + x)
    end)
    for _, use in ipairs {gpu.totable, gpu.eval, gpu.sum, function(a) return a[1] end, function(a) a[1] = 1 end} do
      fails(function() use(doubled) end, "has no values until its frame is replayed")
    end
    frame()
    local first = doubled + 0
    frame()
    frame:free()
    holds(first, {6, 2, 4})
    holds(doubled, {8, 4, 6})
    holds(counts, {10, 3, 9})
  end)

  it("relies on nothing that was known of its arrays, and has what it writes looked at again", function()
    local map, x, y = gpu.array {1, 2, 3}, gpu.array {10, 20, 30}, gpu.zeros(3, "i64")
    x:gather(map):eval()
    local frame <close> = gpu.record(function()
      x:gather(map, {out = y})
      map:assign(map + 1)
    end)
    x:gather(map):eval()
    frame()
    fails(function() x:gather(map):eval() end, "index 4")
    frame()
    fails(gpu.sync, "index 4")
  end)

  it("uses its scratch again", function()
    local x = gpu.range(1, 5000):eval()
    local before = live_bytes()
    local frame = gpu.record(function()
      for _ = 1, 20 do
        local turned <close> = x:reverse():copy():eval()
        x:assign(turned)
      end
    end)
    assert.is_true(live_bytes() - before < 3 * #x * 8)
    frame()
    frame:free()
    assert.are.equal(before, live_bytes())
    assert.is_true(x:equals(gpu.range(1, 5000)))
    fails(frame, "the frame was freed")
  end)

  local unless_sanitized = support.given(not os.getenv "SPEC_SANITIZED", "ThreadSanitizer follows only 64 held locks")
  unless_sanitized("uses its scratch again among very many arrays", function()
    local x, many = gpu.range(1, 1000):eval(), {}
    for k = 1, 600 do many[k] = gpu.array {k} end
    local before = live_bytes()
    local frame <close> = gpu.record(function()
      for _, one in ipairs(many) do
        local turned <close> = x:reverse():copy():eval()
        x:assign(turned)
        one:assign(x:slice(1, 1))
      end
    end)
    assert.is_true(live_bytes() - before < #many * #x * 8 / 5)
    frame()
    assert.are.same({1000, 1}, {many[599][1], many[600][1]})
  end)

  it("replays in order on other streams and in tasks, and when it is collected meanwhile", function()
    local x = gpu.zeros(support.scale {cpu = 300000, emulator = 3000}, "i64")
    local frame = gpu.record(function() x:assign(x:reverse() + 1) end)
    local tasks = {}
    for k = 1, 2 do tasks[k] = gpu.spawn(function(shared) for _ = 1, 5 do shared() end end, frame) end
    for _, task in ipairs(tasks) do task:join() end
    for _ = 1, 4 do
      local _ <close> = gpu.use(gpu.new_stream())
      frame()
    end
    frame = nil -- luacheck: ignore
    support.collect()
    assert.is_true(x:equals(gpu.full(#x, 14)))
  end)

  it("gives the bits of calling its function, for random functions", function()
    for seed = 1, support.scale {cpu = 300, gpu = 100, emulator = 8} do
      pipeline(seed, seed % 8 == 0 and support.scale {cpu = 70001, emulator = 4500} or 41, frames.step)
    end
  end)

  it("with an endless loop ends when the task that waits for it is cancelled", function()
    local x, y, replayed = gpu.zeros(40, "i64"), gpu.zeros(40, "i64"), gpu.channel(1)
    local frame <close> = gpu.record(function()
      x:map(function(v)
        while v % 7 ~= 1 do v = v * 2 end
        return v
      end, {out = y})
    end)
    local task = gpu.spawn(function(shared, told)
      shared()
      told:send(true)
      gpu.sync()
    end, frame, replayed)
    replayed:receive()
    task:cancel()
    fails(function() task:join() end, "cancelled")
    fails(frame, "frames_spec.lua", "a replay was interrupted")
    x:assign(2)
    frame()
    assert.are.equal(8 * 40, y:sum())
  end)

  it("that is collected during an endless loop lets its task be cancelled", function()
    local replayed = gpu.channel(1)
    local task = gpu.spawn(function(x, told)
      local function endless(v)
        while v % 7 ~= 1 do v = v * 2 end
        return v
      end
      gpu.record(function() x:map(endless, {out = x}) end)()
      told:send(true)
      collectgarbage()
      gpu.sync()
    end, gpu.zeros(40, "i64"), replayed)
    replayed:receive()
    assert.are.equal("timeout", select(2, replayed:receive(0.05)))
    task:cancel()
    fails(function() task:join() end, "cancelled")
  end)

  it("may be empty", function() gpu.record(function() end)() end)

  it("writes text with the labels that its array has, and is refused once those have changed", function()
    local names, picked = gpu.array {"a", "b", "c"}, gpu.array {"c", "b", "a"}
    local frame <close> = gpu.record(function() picked:assign(names) end)
    frame()
    holds(picked, {"a", "b", "c"})
    fails(function() gpu.record(function() picked[1] = "new" end) end, "cannot be recorded", "new labels")
    names[1] = "other"
    fails(frame, "record it again")
  end)
end)

describe("a recording", function()
  it("refuses what needs values, with its line", function()
    local x = gpu.array {1, 2, 3}
    assert.are.equal(1, x[1])
    local line = debug.getinfo(1, "l").currentline + 1
    for k, work in ipairs {
      function() x:sum() end,
      function() local _ = x[1] end,
      function() x:totable() end,
      function() x:select(x:gt(1)) end,
      function() gpu.sync() end,
      function() gpu.record(print) end,
    } do
      fails(function() gpu.record(work) end, "frames_spec.lua:" .. line + k .. ":", "cannot be recorded")
    end
    local frame <close> = gpu.record(function() x:assign(0) end)
    fails(function() gpu.record(function() frame() end) end, "a replay cannot be recorded")
    fails(function() gpu.record(x) end, "a function")
    fails(function() frame(1) end, "takes no arguments")
    holds(x, {1, 2, 3})
  end)

  it("leaves out what a finalizer does meanwhile", function()
    local x = gpu.array {1, 2, 3}
    local frame <close> = gpu.record(function()
      local doubled = x * 2
      setmetatable({}, {__gc = function() x:assign(x + 10) end})
      collectgarbage()
      x:assign(doubled)
    end)
    holds(x, {11, 12, 13})
    frame()
    holds(x, {22, 24, 26})
  end)

  it("that frees an array leaves its short readers their values", function()
    local long = gpu.range(1, 10000):eval()
    local short = long:slice(701, 703) + 1
    support.collect()
    gpu.record(function() long:free() end):free()
    holds(short, {702, 703, 704})
  end)

  it("keeps no memory for a few elements that it read before a write", function()
    local x, y = gpu.range(1, 24):eval(), gpu.zeros(3, "i64"):eval()
    local before = live_bytes()
    local frame = gpu.record(function()
      local few = x:slice(1, 24, 8) + 1
      x:assign(7)
      y:assign(few)
    end)
    frame()
    holds(y, {2, 10, 18})
    frame:free()
    assert.are.equal(before, live_bytes())
  end)

  it("that fails leaves every array as it was, and its own without values", function()
    local x, made = gpu.array {1, 2, 3}, nil
    local lazy, reader = x:scan(), x + 1
    x[1] = 7
    local thrown = {}
    local _, raised = pcall(gpu.record, function()
      made = x + lazy
      x:assign(made)
      lazy[2] = 0
      error(thrown)
    end)
    assert.are.equal(thrown, raised)
    holds(x, {7, 2, 3})
    holds(lazy, {1, 3, 6})
    holds(reader, {2, 3, 4})
    fails(function() return made + 1 end, "has no values")
  end)
end)

describe("a fault in a replay", function()
  local map, y, steps, frame, line
  before_each(function()
    local x = gpu.array {10, 20, 30}
    map, y, steps = gpu.array {3, 2, 1}, gpu.zeros(3, "i64"), gpu.zeros(2, "i64")
    line = here(3)
    frame = gpu.record(function()
      steps:assign(steps + 1)
      x:gather(map, {out = y})
      steps[2] = 0
    end)
  end)
  after_each(function() map, y, steps, frame = nil, nil, nil, nil end)

  it("leaves its target whole, skips the rest, and is raised once by the next wait", function()
    map[2] = 4
    frame()
    fails(function() y:totable() end, line, "index 4 at position 2")
    holds(y, {0, 0, 0})
    holds(steps, {1, 1})
    map[2] = 2
    frame()
    holds(y, {30, 20, 10})
    holds(steps, {2, 0})
  end)

  it("is raised by a later replay, which then does not run", function()
    map[2] = 0
    frame()
    while not gpu.stream():idle() do end
    fails(frame, line, "index 0")
    holds(steps, {1, 1})
  end)

  it("keeps every kind of later call from writing, on whatever its scratch holds", function()
    local before = gpu.tier()
    local _ <close> = setmetatable({}, {__close = function() gpu.tier(before) end})
    gpu.tier "interpreted"
    local inputs = queued.inputs(support.scale {cpu = 20000, emulator = 500})
    local other <close> = gpu.record(function()
      inputs.x:gather(map):eval()
      for _, calls in ipairs {queued.CALLS, queued.CHECKED} do
        for _, call in ipairs(calls) do queued.compile(call, inputs)() end
      end
      inputs.m:transpose():assign(inputs.x:reshape {10, #inputs.x // 10})
    end)
    local rows = inputs.m:tobytes()
    map[1] = 0
    other()
    fails(gpu.sync, "index 0")
    for _, name in ipairs {"y", "one", "count"} do assert.is_false(inputs[name]:ne(0):any()) end
    assert.is_true(rows == inputs.m:tobytes())
  end)

  it("is raised when the frame is freed", function()
    map[1] = 9
    frame()
    fails(function() frame:free() end, line, "index 9")
    gpu.sync()
  end)

  it("is raised once even if the frame has been collected", function()
    map[1] = 9
    frame()
    frame = nil
    support.collect()
    fails(gpu.sync, line, "index 9")
    gpu.sync()
  end)

  it("leaves the text and the bools that the function made as the last whole replay did", function()
    local names, picked, flags = gpu.array {"a", "b", "c"}, nil, nil
    local other <close> = gpu.record(function()
      gpu.full(3, 77, "i32"):eval():free()
      gpu.full(3, 77, "u8"):eval():free()
      picked = names:gather(map):eval()
      flags = picked:eq "a"
    end)
    for _, case in ipairs {{9, "aaa", 3}, {2, "bba", 1}, {9, "bba", 1}} do
      map[1] = case[1]
      other()
      assert.are.equal(case[1] == 2, (pcall(gpu.sync)))
      assert.are.same({case[2], case[3]}, {table.concat(picked:totable()), flags:cast "u8":sum()})
    end
  end)

  it("is found in a reduction that stays on the device, and in a function with a loop", function()
    local x, total = gpu.array {8, 9, 100}, gpu.zeros(1, "i64")
    local other <close> = gpu.record(function()
      x:gather(map):sum {out = total}
      x:map(function(v)
        local digits = 0
        while v > 0 do v, digits = v // 10, digits + 1 end
        return 600 // digits
      end, {out = y})
    end)
    other()
    assert.are.equal(117, total[1])
    holds(y, {600, 600, 200})
    x[1] = 0
    other()
    fails(gpu.sync, "frames_spec.lua", "at position 1")
    holds(y, {600, 600, 200})
    map[1], x[1] = 7, 50
    other()
    fails(gpu.sync, "index 7")
    assert.are.equal(109, total[1])
  end)
end)
