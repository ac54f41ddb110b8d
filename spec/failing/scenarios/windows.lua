local scenarios = {}

function scenarios.windows(gpu)
  local x = gpu.range(1, 9000):eval()
  return {
    kept = {x}, late = {x:scan {window = 3}:slice(1, 5)},
    function() x:scan {window = 40, out = x} end,
    function() x:slice(2):scan("max", {window = 8500, every = 8700, out = x:slice(2)}) end,
    function() return x:scan {window = 40}:select(x:lt(9)):totable() end,
  }
end

function scenarios.series(gpu)
  local x, on, carry = gpu.array {1, 0 / 0, 0 / 0, 4, 0 / 0, 6}, gpu.array {1, 2, 2, 4, 7, 8}, {}
  local out = gpu.zeros(6)
  local function chunk(times)
    x:scan {window = 3, on = times, skipnan = true, min_count = 1, carry = carry, out = out}
  end
  return {
    kept = {x, on, out}, late = {x + 1},
    function() chunk(on) end,
    function() chunk(on + 7) end,
    function() out:shift(1, {by = on % 2, fill = 9, out = out}) end,
    function() gpu.recurrence(0.5, out, {by = on % 2, init = 1, out = out}) end,
    function() x:fillnan("linear", {on = on, by = on % 2, out = x}) end,
    function() return x:fillnan(0, {limit = 1}):scan("max", {window = 2.5, on = on / 2}):slice(1, 1):totable() end,
  }
end

return scenarios
