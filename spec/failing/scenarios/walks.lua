local scenarios = {}

function scenarios.walks(gpu)
  local x = gpu.range(1, 1800):eval():reshape {600, 3}
  return {
    kept = {x}, late = {x:scan {axis = 1}},
    function() x:scan {axis = 1, out = x} end,
    function() return x:argmax {axis = 1}:totable() end,
  }
end

return scenarios
