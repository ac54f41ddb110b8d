-- Calls on whole tables, whose columns are set aside.
local operands = require "spec.support.steps.operands"
local oracle = require "spec.support.oracle"
local order = require "spec.support.order"

-- `rows` lists the row of `t` that each row of the result must be.
local function expect_rows(p, t, rows, result)
  for _, name in ipairs {"a", "b"} do
    local x = p.values(t[name])
    local model = oracle.build(x.dtype, #rows, function(i) return x[rows[i]] end)
    -- A slice is a view, which later writes would change.
    p:set_aside(p:variable(result[name]:copy(), model))
  end
end

return {
  function(p)
    local t, rows, name = {a = p:any(), b = p:any()}, {}, p:pick {"select", "slice", "gather", "concat", "sort"}
    local argument = t
    if name == "select" then
      argument = operands.mask(p)
      for i, flag in ipairs(p.values(argument)) do rows[#rows + 1] = flag == 1 and i or nil end
    elseif name == "slice" then
      argument = 3
      for i = 3, p.length do rows[i - 2] = i end
    elseif name == "gather" then
      rows = oracle.build("i32", p.length // 2, function() return math.random(p.length) end)
      argument = p:upload(rows)
    elseif name == "concat" then
      for i = 1, 2 * p.length do rows[i] = (i - 1) % p.length + 1 end
    else
      argument = {keys = {"b", "a"}, descending = {p:random(2) == 1, false}}
      rows = p:predict(order.argsort, {t.b, t.a}, {descending = argument.descending})
    end
    expect_rows(p, t, rows, p:issue(name, t, argument))
  end,
}
