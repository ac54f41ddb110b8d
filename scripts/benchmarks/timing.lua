-- Samples and their medians.

local timing = { SAMPLES = 11 }

-- A sample is enough calls to make its one synchronisation negligible, and too few to fill the launch queue.
local SAMPLE_SECONDS, MAX_CALLS = 0.008, 256

-- The sides take turns, so that a change of clock speed falls on all alike.
---@param timed {time: fun(calls: integer): number}[]
---@param calls integer in each sample
---@return number[] # each side's median
function timing.in_turn(timed, calls)
  local samples, medians = {}, {}
  for k in ipairs(timed) do samples[k] = {} end
  for sample = 1, timing.SAMPLES do
    for k, side in ipairs(timed) do samples[k][sample] = side.time(calls) end
  end
  for k, seconds in ipairs(samples) do
    table.sort(seconds)
    medians[k] = seconds[(#seconds + 1) // 2]
  end
  return medians
end

-- Within one sample, a call in place reads what the call before it wrote.
---@param timed {time: fun(calls: integer): number}[] gpulua is first
---@return number[] # each side's median
function timing.warm(timed)
  for _, side in ipairs(timed) do side.time(2) end -- compiles, and fills the allocator's cache
  return timing.in_turn(timed, math.min(MAX_CALLS, math.ceil(SAMPLE_SECONDS / timed[1].time(2))))
end

return timing
