-- Statistics of small multiples of 1/4. Counts, means and quantiles are then exact, and moments are compared nearly.
local calls = require "spec.support.steps.calls"
local check = require "spec.support.check"
local operands = require "spec.support.steps.operands"
local oracle = require "spec.support.oracle"
local reductions = require "spec.support.reductions"

local function small(p)
  local x = p:maybe(true) and operands.terms(p) or p:call("cast", p:any(), "i8")
  return p:random(4) == 1 and operands.with_gaps(p, x) or x
end

local function reduction_options(p)
  local options = {spread = p:maybe(true), skipnan = p:maybe(true), empty = p:maybe(-1)}
  if p:maybe(true) then options.where = operands.mask(p) end
  options = (p:maybe(operands.segmented) or operands.grouped)(p, options)
  options.spread = options.spread or not (options.runs or options.every or options.offsets or options.by)
  return options
end

-- The library's result, and the prediction.
local function run(p, name, x, second)
  local options = reduction_options(p)
  if name == "var" or name == "std" or name == "cov" then options.ddof = p:maybe(p:pick {0, 2}) end
  local model = p:predict(function(values, other, given)
    return reductions.statistic(name, values, other, given)
  end, x, second or false, options)
  if second then return p:issue(name, x, second, options), model end
  return p:issue(name, x, options), model
end

return {
  function(p) p:set_aside(p:variable(run(p, p:pick {"count", "distinct"}, p:any()))) end,
  function(p)
    local q = p:maybe(p:pick {0.25, 1})
    local array, model = run(p, q and "quantile" or "median", small(p), q)
    reductions.expect_near(array, model, "the quantiles")
  end,
  function(p)
    local name = p:pick {"var", "std", "cov", "corr"}
    local array, model = run(p, name, small(p), (name == "cov" or name == "corr") and small(p) or nil)
    reductions.expect_near(array, model, name)
  end,
  -- The result of two chunks goes to an array.
  function(p)
    local name, x, cut = p:pick {"count", "mean", "var", "std"}, small(p), p.length // p:pick {2, 3, 100}
    local options = {skipnan = p:maybe(true), empty = -1}
    local model = p:predict(reductions.statistic, name, x, false, options)
    options.carry = p.argument("carry", {})
    p:issue(name, p:view("slice", x, 1, cut), options)
    options.out = p:upload(oracle.zeros(model.dtype, 1))
    reductions.expect_near(p:issue(name, p:view("slice", x, cut + 1), options), model, name)
  end,
  function(p)
    local x = small(p)
    local row = p:issue("describe", {x = x})
    for _, name in ipairs {"count", "mean", "std", "min", "median", "max"} do
      local q, options = ({min = 0, max = 1})[name], {skipnan = true}
      reductions.expect_near(row[name], reductions.statistic(q and "quantile" or name, p.values(x), q, options), name)
    end
    check.same(row.gaps[1], p.length - row.count[1], "gaps")
  end,
  -- They differ in at most one element, so that either answer is likely.
  function(p)
    local x, options = small(p), {rtol = p:pick {0, 0.25}, atol = p:pick {0, 0.5}}
    local y = p:call("cast", x, "f64")
    calls.write_element(p, y, 1.0, 1.0)
    local is_close, is_equal, others = true, true, p.values(y)
    for i, v in ipairs(p.values(x)) do
      is_close = is_close and math.abs(v - others[i]) <= options.atol + options.rtol * math.abs(others[i])
      is_equal = is_equal and v == others[i]
    end
    check.same(p:issue("allclose", x, y, options), is_close)
    check.same(p:issue("equals", x, y), is_equal)
  end,
  function(p)
    local name, options = p:pick {"mean", "var", "std"}, operands.any_segments(p, {})
    options.window, options.reverse, options.exclusive = p:pick {2, 3, 33}, p:maybe(true), p:maybe(true)
    options.skipnan, options.ddof = p:maybe(true), name ~= "mean" and p:maybe(0) or nil
    local array, model = p:run_against(function(x, _, given) return reductions.running(name, x, given) end, "scan",
                                       small(p), name, options)
    reductions.expect_near(array, model, name)
  end,
}
