local scenarios = {}

function scenarios.halves(gpu)
  local x, target = gpu.array({0.5, -0.0, 1000, 3}, "f16"), gpu.array({1, 2}, "bf16")
  return {
    kept = {x, target}, late = {x * 0.1},
    function() x:scatter({1, 2, 1, 1}, target, {op = "add"}) end,
    function() x:scatter({1, 2, 1, 1}, target, {op = "min"}) end,
    function() x:scan {out = x} end,
    function() return x:bitcast "u16":popcount():totable() end,
    function() return tostring((x / 7):round(2):sort()) end,
  }
end

return scenarios
