-- The cases on threads and streams, which bring their own sides.
local gpu = require "gpulua"

local PAIRS = 10000

---@param threads integer
---@param target number
---@return bench.Case
local function allocator(threads, target)
  local function side(peers, name)
    return { time = function() return peers.time_allocator(name, threads, PAIRS) / PAIRS end }
  end
  return {
    row = 17, label = ("allocate, free: %d thread%s"):format(threads, threads > 1 and "s" or ""),
    length = "1 MiB", peer = "CUB", target = target, needs = "peers",
    sides = function(peers) return side(peers, "gpulua"), side(peers, "cub") end,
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
    row = "streams", label = "slow kernels on two streams", length = "2^12", peer = "on one", target = 1.5,
    needs = "GPU", sides = function() return grinding(2), grinding(1) end,
  },
}
