-- Every call whose result's length does not depend on the values, recorded on some values and replayed on others.
local queued = require "spec.support.queued_calls"
local support = require "spec.support"
local gpu = support.gpu

-- Long enough for a call that is not recorded to look at its values.
local LENGTH = support.scale {cpu = 20000, emulator = 70000, gpu = 3500000, quick = 3010}

describe("a recorded call", function()
  local tier = gpu.tier()
  before_each(function() gpu.tier "interpreted" end)
  after_each(function() gpu.tier(tier) end)

  local calls = table.move(queued.CHECKED, 1, #queued.CHECKED, #queued.CALLS + 1, {table.unpack(queued.CALLS)})
  for k, call in ipairs(calls) do
    -- The emulator takes a share, as long calls are slow there.
    local declare = k % 13 == 0 and it or support.on_hardware
    declare("gives the bits of " .. call, function()
      local inputs, result = queued.inputs(LENGTH), nil
      local work = queued.compile(call, inputs)
      local frame <close> = gpu.record(function() result = work() end)
      for _, name in ipairs {"x", "k", "few", "wide", "order"} do inputs[name]:assign(inputs[name]:reverse()) end
      frame()
      assert.is_true(result:tobytes() == work():tobytes())
    end)
  end

  it("gives the top of each group", function()
    for _, keys in ipairs {{5, 7, 5, 5, 9, 7}, {1 << 60, 0, 1 << 60, 1 << 60, -1 << 60, 0}} do
      local x, g, top, places = gpu.zeros(6, "i64"), gpu.groups(gpu.array(keys)), nil, nil
      local frame <close> = gpu.record(function() top, places = x:top(2, {by = g}) end)
      x:assign {3, 1, 8, 4, 2, 6}
      frame()
      local expected = keys[1] == 5 and {{8, 4, 6, 1, 2}, {3, 4, 6, 2, 5}} or {{2, 6, 1, 8, 4}, {5, 6, 2, 3, 4}}
      assert.are.same(expected, {top:totable(), places:totable()})
    end
  end)

  it("finds bad offsets, counts and order when it is replayed", function()
    local x, given, out = gpu.array {1, 2, 3}, gpu.zeros(3, "i64"), gpu.zeros(4, "i64")
    for _, case in ipairs {
      {function() x:sum {offsets = given, out = out:slice(1, 2)} end, {0, 1, 3}, {0, 4, 3}, "offsets.*position 3"},
      {function() x:sum {offsets = given, out = out:slice(1, 2)} end, {0, 1, 3}, {0, 1, 2}, "offsets.*position 3"},
      {function() out:assign(gpu.offsets(given)) end, {2, 0, 1}, {2, -1, 1}, "negative.*position 2"},
      {function() out:slice(1, 3):assign(given:search(x)) end, {1, 1, 5}, {1, 5, 2}, "sorted.*position 2"},
    } do
      local work, good, bad, pattern = table.unpack(case)
      local frame <close> = gpu.record(work)
      given:assign(gpu.array(good))
      work()
      local expected = out:totable()
      given:assign(gpu.array(bad))
      assert.error_matches(function()
        frame()
        gpu.sync()
      end, pattern)
      assert.are.same(expected, out:totable())
    end
  end)

  it("is refused where the host would have to take part", function()
    local x = gpu.array {1, 2, 3}
    for words, work in pairs {
      ["gpu.groups"] = function() x:sum {by = x} end,
      ["carry"] = function() x:scan {carry = {}} end,
      ["without a seed"] = function() gpu.random(3) end,
      ["out_count"] = function() x:select(x:gt(1)) end,
    } do
      assert.error_matches(function() gpu.record(work) end, words, 1, true)
    end
  end)
end)
