local scenarios = {}

function scenarios.frames(gpu)
  local x, map, y = gpu.range(1, 3000):eval(), gpu.range(3000, 1, -1), gpu.zeros(3000, "i64"):eval()
  local frame, kept
  return {
    kept = {y}, late = {y + 1},
    function()
      frame = gpu.record(function()
        kept = (y + gpu.array {1, 2}:sum {spread = true}:slice(1, 1):reshape {}):scan()
        y:assign(y + x:gather(map):sort())
      end)
    end,
    function() frame() end,
    function() return kept[3000] end,
    function() frame:free() end,
  }
end

return scenarios
