local scenarios = {}

function scenarios.arrow(gpu)
  local t = gpu.table {n = {1, 2, 3}, flag = {true, false, true}, text = {"a", "b", "a"},
                       day = gpu.array {5, 6, 7}:cast "date":shift(1)}
  local back
  return {
    kept = {t.n, t.flag, t.text, t.day},
    function() back = failing.through_arrow(t) end,
    function() return tostring(failing.through_arrow(back)) end,
  }
end

return scenarios
