local scenarios = {}

function scenarios.loops(gpu)
  local x = gpu.range(1, 3000):eval()
  local sizes = gpu.range(1, 9) % 3 + 2
  local function digits(v)
    local count = 0
    while v > 0 do v, count = v // sizes[v % 9 + 1], count + 1 end
    return count
  end
  return {
    kept = {x}, late = {x:slice(1, 5) + 1},
    function() x:slice(2):assign(x:slice(1, -2):map(digits) + x:slice(2)) end,
    function() return x:select(x:map(digits):lt(3)):totable() end,
    function() x:map(digits, {out = x}) end,
  }
end

return scenarios
