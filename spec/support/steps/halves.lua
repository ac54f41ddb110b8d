-- Any variable, through halves and back, fused with whatever made it.
local halves = require "spec.support.halves"
local oracle = require "spec.support.oracle"

return {
  function(p)
    local x, dtype, factor = p:call("cast", p:any(), "f64"), p:pick(halves.names), p:pick {3, 0.1}
    local model = p:predict(function(values)
      local result = oracle.zeros("f64", #values)
      for i, v in ipairs(values) do
        result[i] = halves.round(halves.round(v, dtype) * halves.round(factor, dtype), dtype)
      end
      return result
    end, x)
    p:note("v%d = (%s:cast %q * %s):cast 'f64'", #p.lines + 1, x.label, dtype, factor)
    p:set_aside(p:variable((x.array:cast(dtype) * factor):cast "f64", model))
  end,
}
