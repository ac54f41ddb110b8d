local scenarios = {}

function scenarios.axes(gpu)
  local x, out = gpu.array {{3, 1, 4}, {1, 5, 9}}, gpu.array {0, 0, 0}
  return {
    kept = {x, out}, late = {x + 1, out * 2},
    function() x:scan {axis = 1, out = x} end,
    function() x:diff {axis = 1, out = x} end,
    function() x:shift(1, {axis = 2, out = x}) end,
    function() x:argmax {axis = 1, where = {true, true, false}, empty = 0, out = out} end,
    function() return (x - x:min {axis = 2, spread = true}):totable() end,
  }
end

function scenarios.rows(gpu)
  local x, target, map = gpu.array {{3.0, 1}, {4, 1}, {5, 9}}, gpu.zeros {4, 2}:eval(), gpu.array {3, 1, 3}
  return {
    kept = {x, target}, late = {x + 1, target * 2},
    function() x:scatter(map, target, {axis = 1}) end,
    function() x:scatter(map, target, {axis = 1, op = "add"}) end,
    function() x:scatter(map, target, {axis = 1, op = "mul"}) end,
    function() x:gather(map, {axis = 1, out = x}) end,
    function() return target:select({true, false}, {axis = 2}):totable() end,
  }
end

return scenarios
