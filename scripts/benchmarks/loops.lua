-- The benchmarks' work as plain loops over lists of integers, to check results where there are no peers.
-- The caller wraps each result to its type.

---@alias bench.Loop fun(...: integer[]): integer[]

---@type table<string, bench.Loop>
local loops = {}

function loops.copy(x) return x end

function loops.scan(x, keys)
  local sums = { x[1] }
  for i = 2, #x do
    sums[i] = keys and keys[i] ~= keys[i - 1] and x[i] or sums[i - 1] + x[i]
  end
  return sums
end

function loops.recurrence(a, b)
  local y = {}
  for i = 1, #a do y[i] = a[i] * (y[i - 1] or 0) + b[i] end
  return y
end

function loops.diff(x)
  local steps = { x[1] }
  for i = 2, #x do steps[i] = x[i] - x[i - 1] end
  return steps
end

function loops.reverse(x)
  local reversed = {}
  for i = 1, #x do reversed[i] = x[#x + 1 - i] end
  return reversed
end

function loops.variation(x)
  local steps = loops.diff(loops.reverse(x))
  for i = 1, #steps do steps[i] = math.abs(steps[i]) end
  return loops.scan(steps)
end

function loops.drawdown(x)
  local peak, worst = x[1], 0
  for _, value in ipairs(x) do
    peak = math.max(peak, value)
    worst = math.max(worst, peak - value)
  end
  return { worst }
end

function loops.sum(x) return { loops.scan(x)[#x] } end

function loops.sum_runs(x, keys)
  local sums = {}
  for i, sum in ipairs(loops.scan(x, keys)) do
    if keys[i] ~= keys[i + 1] then sums[#sums + 1] = sum end
  end
  return sums
end

-- Without a mask, it keeps the odd elements.
function loops.select(x, mask)
  local kept = {}
  for i, value in ipairs(x) do
    if (mask and mask[i] or value & 1) == 1 then kept[#kept + 1] = value end
  end
  return kept
end

function loops.sort(x)
  table.sort(x)
  return x
end

function loops.gather(x, map)
  local gathered = {}
  for i, from in ipairs(map) do gathered[i] = x[from] end
  return gathered
end

function loops.scatter(x, map, target)
  for i, to in ipairs(map) do target[to] = x[i] end
  return target
end

return loops
