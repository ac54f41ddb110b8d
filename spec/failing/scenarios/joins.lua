local scenarios = {}

function scenarios.joins(gpu)
  local names, ids = gpu.array {"b", "a", "c", "a"}, gpu.array {1 << 40, 5, 1 << 40, 5}
  return {
    kept = {names, ids},
    function() return names:lookup {"c", "a"}:totable() end,
    function() return gpu.lookup({ids, names}, {{5, 1 << 40}, {"a", "c"}}):totable() end,
    function() return gpu.lookup({names, ids}, {{"a", "c"}, {4, 1}}, {match = "before", within = 1}):totable() end,
    function() return select(2, gpu.join(ids, ids:slice(2), {how = "left"})):totable() end,
    function() return gpu.join(names, {"a"}):totable() end,
    function() return select(2, gpu.select({ids, names}, ids:eq(5))):totable() end,
  }
end

function scenarios.selections_into(gpu)
  local x, out, count = gpu.array {5, 0, 7, 0}, gpu.zeros(4, "i64"), gpu.zeros(1, "i64")
  return {
    kept = {x, count},
    function() x:select(x:ne(0), {out = out, out_count = count}) end,
    function() return out:totable() end,
    function() x:eq(7):find {out = out, out_count = count} end,
    function() return out:totable() end,
  }
end

-- Enough keys to outgrow the first table, and enough values for an index on the emulator.
function scenarios.searches(gpu)
  local keys, values = (gpu.range(1, 2000) << 32):eval(), (gpu.range(1, 20000) << 30):eval()
  return {
    kept = {keys, values},
    function() return values:lookup(keys):sum() end,
    function() return keys:search(values):sum() end,
  }
end

return scenarios
