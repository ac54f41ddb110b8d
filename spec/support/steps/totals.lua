-- Float sums by slot that only an exact sum gets right: some values are 2^60 times the others, and may cancel.
local operands = require "spec.support.steps.operands"
local oracle = require "spec.support.oracle"
local types = require "spec.support.types"

-- The large values and the small ones each add exactly.
local function sum_apart(x, map, length, options)
  local function sums(are_large)
    local part = oracle.build(x.dtype, #x, function(i) return math.abs(x[i]) > 2 ^ 40 == are_large and x[i] or 0.0 end)
    return oracle.scatter(part, map, length, options)
  end
  local large, small = sums(true), sums(false)
  return oracle.build(x.dtype, length, function(j) return types.element(large[j] + small[j], x.dtype) end)
end

return {
  function(p)
    local x, map, options = operands.terms(p), operands.indexing(p)
    x = p:call("where", operands.mask(p), p:call("mul", x, 2.0 ^ 60), x)
    options.op, options.fill, options.any_order = "add", 0, p:maybe(true)
    p:set_aside(p:variable(p:run_against(sum_apart, "scatter", x, map, p.length, options)))
  end,
}
