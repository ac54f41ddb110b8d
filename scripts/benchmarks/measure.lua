-- Times one case beside its peer, and checks its result.
local sides = require "sides"

local measure = {
  SAMPLES = 11,
  LOOP_CHECK_SIZE = 16, -- log2 of the greatest length at which plain loops check a result
}

-- A sample is enough calls to make its one synchronisation negligible, and too few to fill the launch queue.
local SAMPLE_SECONDS, MIN_CALLS, MAX_CALLS = 0.008, 5, 256

---@class bench.Measurement
---@field bytes? integer the least that one call must read and write
---@field seconds number gpulua's median for one call
---@field peer_seconds? number
---@field failure? string

-- The sides take turns, so that a change of clock speed falls on all alike. Within one sample, a call in place reads
-- what the call before it wrote.
---@param timed bench.Side[] gpulua is first
---@return number[] # each side's median
local function time_in_turn(timed)
  local samples, medians = {}, {}
  for k, side in ipairs(timed) do
    side.time(2) -- compiles, and fills the allocator's cache
    samples[k] = {}
  end
  local calls = math.max(MIN_CALLS, math.floor(math.min(MAX_CALLS, SAMPLE_SECONDS / timed[1].time(MIN_CALLS))))
  for sample = 1, measure.SAMPLES do
    for k, side in ipairs(timed) do samples[k][sample] = side.time(calls) end
  end
  for k, seconds in ipairs(samples) do
    table.sort(seconds)
    medians[k] = seconds[(#seconds + 1) // 2]
  end
  return medians
end

---@param ours bench.Side
---@param references bench.Side[]
---@return string? # the first difference
local function compare(ours, references)
  local found = ours.digest()
  for _, reference in ipairs(references) do
    for k, expected in ipairs(reference.digest()) do
      if found[k] ~= expected then
        return ("mismatch: gpulua has\n  %s\nand %s has\n  %s"):format(found[k], reference.name, expected)
      end
    end
  end
end

---@param case bench.Case
---@param options bench.Options
---@param peers? table the module bench_peers
---@return bench.Measurement
function measure.case(case, options, peers)
  if case.sides then
    local ours, theirs = case.sides(peers)
    local medians = time_in_turn { ours, theirs }
    return { seconds = medians[1], peer_seconds = medians[2], failure = ours.failure or theirs.failure }
  end
  local size, cut = assert(case.size or options.size), options.ragged and 3 or 0
  local length = (1 << size) - cut
  local ours, forms = sides.gpulua(case, length, options.offset), {}
  for k, form in ipairs(peers and case.forms or {}) do forms[k] = sides.peer(case, length, assert(peers), form) end

  local timed = case.rival and { ours, sides.gpulua(case.rival, length, options.offset) }
    or case.races_lua and { ours, sides.summing_loop(case, length) } or { ours, table.unpack(forms) }
  local medians = time_in_turn(timed)

  -- The check comes last, so that it also sees what repeated calls leave behind.
  local failure
  if peers then
    failure = compare(ours, forms)
  else
    local short = (1 << math.min(size, measure.LOOP_CHECK_SIZE)) - cut
    if short < length then ours = sides.gpulua(case, short, options.offset) end
    failure = compare(ours, { sides.loop(case, short) })
  end
  for _, side in ipairs(timed) do failure = failure or side.failure end

  local peer_seconds = medians[2] and math.min(table.unpack(medians, 2))
  return { bytes = case.bytes * length, seconds = medians[1], peer_seconds = peer_seconds, failure = failure }
end

return measure
