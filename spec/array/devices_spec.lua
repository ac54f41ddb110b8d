local check = require "spec.support.check"
local data = require "spec.support.data"
local support = require "spec.support"
local gpu, holds = support.gpu, check.holds

describe("devices", function()
  it("are all described, the CPU among them", function()
    local models = {}
    for _, device in ipairs(gpu.devices()) do models[device.name] = device.model end
    assert.is_string(models.cpu)
    assert.is_string(models[support.device])
  end)

  it("follow GPULUA_DEVICE, and default to the first GPU if there is one", function()
    local script = "print(gpu.device(), #gpu.devices())"
    assert.matches("^cpu\t", support.output {"-e", script, env = {GPULUA_DEVICE = "cpu"}})
    local default, count = support.run {"-e", script, env = {GPULUA_DEVICE = false}}.out:match "(%S+)\t(%d+)"
    assert.are.equal(count == "1" and "cpu" or "cuda:0", default)
  end)

  it("that are not there are refused, and the choice stays", function()
    support.fails(function() gpu.device "cuda:99" end, "cuda:99")
    assert.are.equal(support.device, gpu.device())
  end)

  local given_gpu = support.on_cuda

  given_gpu('take "cuda" for the first GPU', function() assert.are.equal("cuda:0", gpu.device "cuda") end)

  for _, other in ipairs {"cpu", "cuda:1"} do
    local given_two = support.real_gpu and other == "cpu" and it or support.on_emulator

    given_two("take new arrays once chosen, and leave old ones where they are: " .. other, function()
      local x = gpu.array {1, 2}
      gpu.device(other)
      assert.are.equal(other, gpu.device())
      assert.are.equal(other, gpu.zeros(1).device)
      local y = (x + {10, 20}):gather {2, 1}
      assert.are.equal(support.device, y.device)
      holds(y, "i64", {22, 11})
    end)

    given_two("exchange arrays, views and recipes through :to(): " .. other, function()
      for _, n in ipairs(data.lengths) do
        for _, layout in ipairs(data.layouts) do
          local model = data.random("i16", n)
          local x = check.upload(model, layout)
          local moved = x:to(other)
          x:assign(0)
          assert.are.equal(other, moved.device)
          check.same(moved, model)
          check.same((~moved):to(support.device) ~ -1, model)
        end
      end
    end)

    given_two("cannot be mixed in one operation: " .. other, function()
      local here = gpu.array {1, 2}
      local there = here:to(other)
      support.fails(function() return here + there end, ":to(", support.device, other)
      support.fails(function() here:assign(there) end, ":to(")
      support.fails(function() here:scan {runs = there} end, ":to(")
      support.fails(function() here:scan {out = there} end, ":to(")
      support.fails(function() here:gather(there) end, ":to(")
      support.fails(function() here:scatter(here, there) end, ":to(")
      support.fails(function() gpu.concat(here, there) end, ":to(")
      holds(there, "i64", {1, 2})
    end)
  end

  it("are those of a call's input, whichever is current", function()
    local x = gpu.array {5, 6, 7}
    gpu.device "cpu"
    finally(function() gpu.device(support.device) end)
    local result = x:sum {by = {2, 1, 2}, where = {true, true, false}}:expand {1, 2}:scan {window = 2}
    assert.are.equal(support.device, result.device)
    assert.are.same({6, 11, 10}, result:totable())
    assert.are.equal("cpu", gpu.device())
  end)
end)
