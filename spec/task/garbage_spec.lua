-- Memory that a state holds only through small objects, often on another thread's account. Each script has a process of
-- its own and a stopped collector, so that only the module can ask for a collection.
local support = require "spec.support"

-- Sanitizers are slow to take memory. With little room, less of it brings on a collection.
local SIZE = support.quick and "1 << 20; gpu.pool.configure {limit_bytes = 32 * SIZE}" or "16 << 20"

local PRELUDE = "local SIZE = " .. SIZE .. "\n" .. [[
  collectgarbage "stop"
  local collected = false
  local function string_of_size() return ("x"):rep(1 << 10):rep(SIZE >> 10) end
  local function array_of_size() return gpu.zeros(SIZE // 8, "i64"):eval() end
  local function from_task(work) return gpu.spawn(work):join() end
  setmetatable({}, {__gc = function() collected = true end})
]]

local function collects(script) return support.output {"-e", PRELUDE .. script .. "\nprint(collected)"} == "true\n" end

local function repeated(count, line)
  return ("for _ = 1, %d do if collected then break end %s end"):format(count, line)
end

describe("a state collects", function()
  for name, line in pairs {
    ["channels that it has filled"] = "gpu.channel():send(string_of_size())",
    ["channels that a task has filled"] = "local c = gpu.channel() from_task(function() c:send(string_of_size()) end)",
    ["arrays in channels"] = "local c = gpu.channel() from_task(function() c:send(array_of_size()) end)",
    ["messages that it could not send"] = "assert(not pcall(gpu.spawn, print, string_of_size(), coroutine.running()))",
    ["the results of tasks"] = "local task = gpu.spawn(string_of_size) repeat until task:status() == 'done'",
    ["short views of a task's long arrays"] = "from_task(function() return array_of_size():slice(1, 10) end)",
    ["recipes over a task's arrays"] = "from_task(function() return array_of_size():gt(3) end)",
    ["a task's labels"] = "from_task(function() return gpu.array {string_of_size()} end)",
    ["a task's frames"] = [[from_task(function()
      local x = array_of_size()
      return gpu.record(function() x:assign(1) end)
    end)]],
  } do
    support.on_hardware(name, function() assert.is_true(collects(repeated(20, line))) end)
  end

  support.on_hardware("long frames", function()
    local line = "gpu.record(function() for _ = 1, 400 do x:scan {out = x} end end)"
    assert.is_true(collects("local x = gpu.zeros(16):eval() " .. repeated(200, line)))
  end)

  support.on_hardware("before its tasks run out of room", function()
    assert.is_true(collects [[
      gpu.pool.configure {limit_bytes = 6 * SIZE}
      for _ = 1, 10 do from_task(function() return array_of_size():slice(1, 10) end) end]])
  end)
end)

describe("a state does not collect", function()
  support.on_hardware("for messages that only pass through", function()
    local line = "c:send(string_of_size()) assert(#c:receive() == SIZE)"
    assert.is_false(collects("local c = gpu.channel() " .. repeated(20, line)))
  end)

  support.on_hardware("for another thread's queue, while it only computes", function()
    assert.is_false(collects [[
      local x = gpu.zeros(16):eval()
      local task = gpu.spawn(function()
        local queue = gpu.channel()
        for _ = 1, 20 do queue:send(string_of_size()) end
        return queue
      end)
      repeat until task:status() == "done"
      assert(x:sum() == 0)]])
  end)
end)
