local support = require "spec.support"
local gpu, fails = support.gpu, support.fails

describe("gpu.tier", function()
  local function default_with(value) return support.run {"-e", "print(gpu.tier())", env = {GPULUA_TIER = value}} end

  it("starts as GPULUA_TIER says, or else as auto", function()
    for _, name in ipairs {"auto", "compiled", "interpreted"} do
      assert.are.equal(name .. "\n", default_with(name).out)
    end
    assert.are.same({"auto\n", "auto\n"}, {default_with(false).out, default_with "".out})
  end)

  it("refuses other names", function()
    local result, before = default_with "fast", gpu.tier()
    assert.are.same({1, ""}, {result.status, result.out})
    support.contains(result.err, "GPULUA_TIER must be auto, compiled or interpreted, not 'fast'")
    fails(function() gpu.tier "compile" end, "unknown tier 'compile'; did you mean 'compiled'?")
    fails(function() gpu.tier(true) end, "tier")
    assert.are.equal(before, gpu.tier())
  end)

  it("is handed to tasks, which then have their own", function()
    local before = gpu.tier()
    finally(function() gpu.tier(before) end)
    for _, name in ipairs {"auto", "compiled", "interpreted"} do
      assert.are.equal(name, gpu.tier(name))
      assert.are.same({name, "auto"}, {gpu.spawn(function() return gpu.tier(), gpu.tier "auto" end):join()})
      assert.are.equal(name, gpu.tier())
    end
  end)
end)
