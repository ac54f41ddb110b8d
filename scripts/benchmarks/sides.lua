-- The ways to do a case's work: gpulua, a peer, and a plain loop. Each makes its own inputs from the formulas.
local gpu = require "gpulua"
local formulas = require "formulas"

---@class bench.Side
---@field name string
---@field digest fun(): string[] describes each input, then the result of one fresh call
---@field time? fun(calls: integer): number the seconds per call, from an idle device to the end of the last call
---@field inputs? any[] gpulua's
---@field result? fun(): any gpulua's, of one fresh call
---@field failure? string set when a timed call takes the wrong number of passes

local sides = {}

---@param length integer
---@param checksum integer
---@param at fun(position: integer): number
---@return string
local function describe(length, checksum, at)
  local samples = {}
  for k, position in ipairs { 1, length // 3 + 1, length // 2 + 1, length } do
    local value = at(position)
    samples[k] = ("[%d] = %s"):format(position, math.tointeger(value) or value)
  end
  return ("%d elements, checksum %016x, %s"):format(length, checksum, table.concat(samples, ", "))
end

---@param inputs any[]
---@param describe_array fun(array: any): string
---@param call fun(): any may overwrite an input, so it comes last
---@return string[]
local function digest(inputs, describe_array, call)
  local lines = {}
  for k, input in ipairs(inputs) do lines[k] = ("input %d: %s"):format(k, describe_array(input)) end
  lines[#lines + 1] = "result: " .. describe_array(call())
  return lines
end

-- ---- gpulua ----

---@param x any
---@return string
local function describe_gpulua(x)
  if x.device ~= gpu.device() then x = x:to(gpu.device()):eval() end
  local checksum = (x:cast("i64") * formulas.checksum_weight(gpu.range(0, #x - 1))):sum()
  return describe(#x, checksum, function(position) return x:slice(position, position):cast("i64")[1] end)
end

---@param case bench.Case
---@param length integer
---@param offset boolean whether the inputs are views that start at element 2
---@return bench.Side
function sides.gpulua(case, length, offset)
  local inputs = {}
  local function length_of(input) return math.max(length // (input.share or 1), 1) end
  local function fill(k)
    local input = case.inputs[k]
    local values = formulas[input.formula](gpu.range(0, #inputs[k] - 1), length_of(input), input.count)
    inputs[k]:assign(values:cast(input.dtype))
  end
  for k, input in ipairs(case.inputs) do
    local stored = gpu.zeros((input.length or length_of(input)) + (offset and 1 or 0), input.dtype):eval()
    inputs[k] = offset and stored:slice(2) or stored
    fill(k)
    if input.on_host then inputs[k] = stored:to("cpu"):eval():slice(offset and 2 or 1) end
  end

  local function reset()
    if case.overwrites then fill(case.overwrites) end
    -- An uncollected recipe that reads an input would force a call in place to keep the old values.
    collectgarbage()
    gpu.sync()
  end

  local makes_array = not (case.reduces or case.overwrites)
  local function repeat_calls(calls)
    for _ = 1, calls do
      local result = case.run(table.unpack(inputs))
      if makes_array then result:eval():free() end
    end
  end

  local function fresh_result()
    reset()
    local result = case.run(table.unpack(inputs))
    if case.reduces then return gpu.array { result } end
    assert(result.dtype == case.result, ("the result is %s, not %s"):format(result.dtype, case.result))
    assert(result.device == (case.to_host and "cpu" or gpu.device()), "the result is on the wrong device")
    return case.overwrites and inputs[case.overwrites] or result:eval()
  end

  local side = { name = "gpulua", inputs = inputs, result = fresh_result }
  function side.digest()
    reset()
    return digest(inputs, describe_gpulua, fresh_result)
  end
  function side.time(calls)
    reset()
    local before = gpu.stats().passes
    local seconds = gpu.time(repeat_calls, calls)
    local passes, most = (gpu.stats().passes - before) / calls, case.max_passes or 1
    if passes < (case.min_passes or 1) or passes > most then
      side.failure = ("a call takes %g passes, and should take %s"):format(passes, most > 1 and "1 to " .. most or 1)
    end
    return seconds / calls
  end
  return side
end

-- ---- A peer ----

---@param array any
---@param length integer how much of it counts
---@return string
local function describe_peer(array, length)
  return describe(length, array:checksum(length), function(position) return array:at(position) end)
end

---@param case bench.Case
---@param length integer
---@param peers table the module bench_peers
---@param form string
---@return bench.Side
function sides.peer(case, length, peers, form)
  local inputs = {}
  local function fill(k) inputs[k]:fill(case.inputs[k].formula) end
  for k, input in ipairs(case.inputs) do
    inputs[k] = peers.array(input.dtype, input.length or length, input.on_host)
    fill(k)
  end
  local result = case.peer_result or { dtype = case.result, length = case.reduces and 1 or length }
  local out = inputs[case.overwrites] or peers.array(result.dtype, result.length, case.to_host)
  local scratch = peers.array("u8", (64 << 20) + (case.scratch or 0) * length)

  local function reset()
    if case.overwrites then fill(case.overwrites) end
  end

  local side = { name = "the peer " .. form }
  function side.time(calls)
    reset()
    return peers.time(form, calls, scratch, out, inputs[1], inputs[2]) / calls
  end
  function side.digest()
    reset()
    local function describe_array(array)
      return describe_peer(array, array == out and case.shortens and peers.count() or #array)
    end
    return digest(inputs, describe_array, function()
      side.time(1)
      return out
    end)
  end
  return side
end

-- ---- Plain loops ----

---@param list integer[]
---@return string
local function describe_list(list)
  local checksum = 0
  for i, value in ipairs(list) do checksum = checksum + value * formulas.checksum_weight(i - 1) end
  return describe(#list, checksum, function(position) return list[position] end)
end

---@param list integer[]
---@param dtype string
---@return integer[]
local function wrap(list, dtype)
  for i, value in ipairs(list) do
    if dtype == "u8" then list[i] = value & 0xff end
    if dtype == "u32" then list[i] = value & 0xffffffff end
    if dtype == "i32" then list[i] = (value + 0x80000000 & 0xffffffff) - 0x80000000 end
  end
  return list
end

---@param case bench.Case
---@param length integer
---@return bench.Side
function sides.loop(case, length)
  local side = { name = "a plain loop" }
  function side.digest()
    local inputs = {}
    for k, input in ipairs(case.inputs) do
      local list = {}
      for i = 1, length do list[i] = formulas[input.formula](i - 1, length) end
      inputs[k] = wrap(list, input.dtype)
    end
    return digest(inputs, describe_list, function() return wrap(case.loop(table.unpack(inputs)), case.result) end)
  end
  return side
end

-- For timing only, and in its best form: the addition is written out, and the result has its room already.
---@param case bench.Case
---@param length integer
---@return bench.Side
function sides.summing_loop(case, length)
  local x, sums = {}, {}
  for i = 1, length do x[i], sums[i] = formulas[case.inputs[1].formula](i - 1, length), 0 end
  local function repeat_calls(calls)
    for _ = 1, calls do
      local from, to, sum = x, sums, 0
      for i = 1, length do
        sum = sum + from[i]
        to[i] = sum
      end
    end
  end
  local side = sides.loop(case, length)
  function side.time(calls) return gpu.time(repeat_calls, calls) / calls end
  return side
end

return sides
