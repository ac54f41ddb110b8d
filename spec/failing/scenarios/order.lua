local scenarios = {}

function scenarios.ordering(gpu)
  local x = gpu.array({3, 1, 4, 1, 5, 9, 2, 6}, "i16")
  return {
    kept = {x},
    function() return x:sort():totable() end,
    function() return gpu.argsort {x % 2, x}:totable() end,
    function() return x:rank {ties = "min", by = x % 2}:totable() end,
    function() return x:sort {every = 3, descending = true}:totable() end,
    function() return x:top(1, {every = 4}):totable() end,
    function() x:top(1, {by = x % 2, smallest = true, out = {x:slice(1, 2), gpu.zeros(2, "i64")}}) end,
    function() return x:select(x:gt(2)):totable() end,
    function() return gpu.expand(x:runs()):totable() end,
    function() x:rank {ties = "dense", out = x} end,
    function() x:sort {by = x % 2, out = x} end,
  }
end

function scenarios.ordering_lines(gpu)
  local x, rows = gpu.array({{3, 1, 4, 1}, {5, 9, 2, 6}}, "i16"), {axis = 2}
  return {
    kept = {x},
    function() return x:argsort(rows):totable() end,
    function() return x:sort {axis = 1}:search(x, {axis = 1}):totable() end,
    function() return x:top(2, rows):totable() end,
    function() return x:median(rows):totable() end,
  }
end

-- Long enough for partitions, and for a threshold.
function scenarios.long_ordering(gpu)
  local x = (gpu.range(1, 8200) * 7919 % 70001):cast "i32":eval()
  return {
    kept = {x},
    function() return x:argsort():slice(1, 3):totable() end,
    function() return x:top(2):totable() end,
    function() return gpu.concat(x, x, x, x):reshape {2, -1}:top(2, {axis = 2}):totable() end,
  }
end

return scenarios
