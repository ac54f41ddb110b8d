-- The cases on threads and streams, which bring their own sides.
local gpu = require "gpulua"
local timing = require "timing"

local PAIRS = 10000

---@param length string
---@param make_sides fun(peers?: table): bench.Side, bench.Side gpulua's and the peer's, which check their own results
---@return bench.Method
local function racing(length, make_sides)
  return function(case, _, peers)
    local ours, theirs = make_sides(peers)
    local medians = timing.warm { ours, theirs }
    return {
      length = length, seconds = medians[1], peers = { { name = case.peer, seconds = medians[2] } },
      failure = ours.failure or theirs.failure,
    }
  end
end

---@param threads integer
---@param target number
---@return bench.Case
local function allocator(threads, target)
  local function side(peers, name)
    return { time = function() return peers.time_allocator(name, threads, PAIRS) / PAIRS end }
  end
  return {
    row = 17, label = ("allocate, free: %d thread%s"):format(threads, threads > 1 and "s" or ""),
    peer = "CUB", target = target, needs = "peers",
    measure = racing("1 MiB", function(peers) return side(peers, "gpulua"), side(peers, "cub") end),
  }
end

-- A few blocks' worth of elements, and a long wait for each: the remainder of a huge float is slow, and exact.
local LENGTH, ROUNDS, CALLS = 1 << 12, 8, 8

local function grind(x)
  for _ = 1, ROUNDS do x = x * 2.0 ^ 900 % 1000003.0 end
  return x
end

---@param stream_count integer the calls go to the streams in turn
---@return bench.Side
local function grinding(stream_count)
  local streams, inputs, side = {}, {}, {}
  for k = 1, stream_count do streams[k] = gpu.new_stream() end
  for call = 1, CALLS do inputs[call] = gpu.range(call, call + LENGTH - 1):cast("f64"):eval() end
  local expected = {}
  for value = 1, LENGTH + CALLS do expected[value] = grind(value) end

  local function evaluate(recipes)
    for call, recipe in ipairs(recipes) do
      local _ <close> = gpu.use(streams[call % stream_count + 1])
      recipe:eval()
    end
    for _, stream in ipairs(streams) do stream:sync() end
  end

  function side.time()
    local recipes = {}
    for call, input in ipairs(inputs) do recipes[call] = grind(input) end
    local seconds = gpu.time(evaluate, recipes)
    for call, result in ipairs(recipes) do
      for i, value in ipairs(result:totable()) do
        if value ~= expected[call + i - 1] then side.failure = ("mismatch at element %d of call %d"):format(i, call) end
      end
      result:free()
    end
    return seconds / CALLS
  end
  return side
end

---@type bench.Case[]
return {
  allocator(1, 2),
  allocator(8, 5),
  {
    row = "streams", label = "slow kernels on two streams", peer = "on one", target = 1.5,
    needs = "GPU", measure = racing("2^12", function() return grinding(2), grinding(1) end),
  },
}
