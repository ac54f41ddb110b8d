-- Run by embed_waits_test.c, on a stream that behind_gate holds blocked.
-- luacheck: read globals behind_gate
local gpu = require "gpulua"
local queued = dofile "spec/support/queued_calls.lua"

-- More than one launch sorts, and less than is long.
local LENGTH = gpu.devices()[2].processors > 8 and 100000 or 10000
local PATIENCE, SHORT_PATIENCE = 2000, 20

gpu.tier "interpreted"
gpu.device "cpu"
local on_cpu, wrong = queued.inputs(LENGTH), {}
gpu.device "cuda:0"
local inputs = queued.inputs(LENGTH)

local function agrees(got, expected)
  got = got:to "cpu"
  if got.dtype ~= "f64" then return got:equals(expected) end
  return ((got - expected):abs():le(1e-9 * expected:abs()) | got:isnan() & expected:isnan()):all()
end

-- The first run loads kernels and fills the pool. Facts are forgotten before the second, unless it is to `remember`.
local function expect_no_wait(call, remember)
  local work = queued.compile(call, inputs)
  work()
  collectgarbage()
  for _, name in ipairs(remember and {} or { "x", "k", "few", "wide", "runs" }) do
    inputs[name]:assign(inputs[name] + 0)
  end
  local got = { behind_gate(work, PATIENCE) }
  if got[1] then wrong[#wrong + 1] = call .. " waits" end
  gpu.device "cpu"
  for k, expected in ipairs { queued.compile(call, on_cpu)() } do
    if not agrees(got[k + 1], expected) then wrong[#wrong + 1] = call .. " differs from the CPU's" end
  end
  gpu.device "cuda:0"
end

for _, call in ipairs(queued.CALLS) do expect_no_wait(call) end
for _, call in ipairs(queued.CHECKED) do expect_no_wait(call, true) end

-- One for a value, a length and a fault, which shows that the gate holds.
for _, call in ipairs { "x:sum()", "x:select(x:gt(0))", "x:gather(few + 1)" } do
  local work = queued.compile(call, inputs)
  work()
  if not behind_gate(work, SHORT_PATIENCE) then wrong[#wrong + 1] = call .. " does not wait" end
end
assert(#wrong == 0, table.concat(wrong, "\n"))
