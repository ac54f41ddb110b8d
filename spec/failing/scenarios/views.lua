local scenarios = {}

function scenarios.strided_views(gpu)
  local m = gpu.range(1, 160 * 160):eval():reshape {160, 160}
  local few = m:slice(2, 4, {axis = 2})
  return {
    kept = {m}, late = {few + 1, m:transpose() * m:slice(1, 1, {axis = 1})},
    function() m:assign(m:transpose()) end,
    function() few:assign(few:reverse {axis = 1} * {1, 2, 3}) end,
    function() few:scan {out = few} end,
    function() return few:allclose {1, 2, 3} end,
    function() return select(2, gpu.segments({axis = 1}, few.shape)):totable() end,
    function() return tostring(gpu.concat(few, few, {axis = 2})) end,
    function() return gpu.array {{1, 2}, {3, 4}}:transpose():totable() end,
  }
end

return scenarios
