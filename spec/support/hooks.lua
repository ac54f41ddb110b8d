-- Runs around every test: the same random numbers each time, and nothing left behind.
local busted = require "busted"
local support = require "spec.support"
local gpu = support.gpu

local function live_blocks()
  local count = 0
  for _, device in ipairs(support.emulator and {"cuda:0", "cuda:1"} or {support.device}) do
    gpu.device(device)
    gpu.sync()
    count = count + gpu.pool.stats().live_blocks
  end
  gpu.device(support.device)
  return count
end

-- Collections cost more than most tests, so they stop once the count is down to `goal`. A finalizer may let go of more.
local function live_blocks_after_collecting(goal)
  for _ = 1, 2 do
    if live_blocks() <= goal then break end
    collectgarbage()
  end
  return live_blocks()
end

-- Counted from the test's start, so that a leak fails only the test that caused it.
local before

busted.before_each(function()
  math.randomseed(1)
  before = live_blocks_after_collecting(0)
end)

busted.after_each(function()
  support.remove_temporaries()
  local left = live_blocks_after_collecting(before) - before
  if left > 0 then error(("the test left %d live blocks"):format(left), 0) end
end)

return true
