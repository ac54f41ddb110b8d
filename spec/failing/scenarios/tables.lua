local scenarios = {}

function scenarios.whole_tables(gpu)
  local t = gpu.table {"k", "n", k = {"b", "a", "b"}, n = {1, 2, 3}}
  return {
    kept = {t.k, t.n},
    function() return gpu.select(t, t.n:gt(1)).k:totable() end,
    function() return gpu.gather(t, {3, 0}, {bounds = "skip", fill = "?"}).k:totable() end,
    function() return gpu.sort(t, {keys = "k"}).n:totable() end,
    function() return gpu.concat(gpu.slice(t, 2), {k = {"c"}, n = {4}}).k:totable() end,
    function() return gpu.describe(t).median[2] end,
  }
end

return scenarios
