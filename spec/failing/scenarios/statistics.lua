local scenarios = {}

-- The results that follow show whether a failed step changed its carry.
function scenarios.moments(gpu)
  local x, keys, out = gpu.array {1, 0 / 0, 3, 8, 5}, gpu.array {"b", "a", "b", "a", "a"}, gpu.array {0.5, 0.5}
  local spreads, means = {}, {}
  return {
    kept = {x, keys, out}, late = {x + 1, out * 2},
    function() return keys:count {by = keys}:totable() end,
    function() return x:cast "i8":var {by = keys, where = x:gt(1)}:totable() end,
    function() x:corr(x * x, {by = keys, skipnan = true, out = out}) end,
    function() return x:cov(x * x, {every = 2, spread = true}):totable() end,
    function() return x:std {skipnan = true, carry = spreads} end,
    function() x:scan("mean", {skipnan = true, carry = means, out = x}) end,
    function() x:slice(4):scan("mean", {skipnan = true, carry = means, out = out}) end,
    function() x:scan("var", {window = 2, ddof = 0, out = x}) end,
    function() return x:std {skipnan = true, carry = spreads} end,
  }
end

function scenarios.quantiles(gpu)
  local x, keys, out = gpu.array {1, 0 / 0, 3, 8, 5}, gpu.array {"b", "a", "b", "a", "a"}, gpu.array {0.5, 0.5}
  local deciles = {0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1}
  return {
    kept = {x, keys, out}, late = {x + 1, out * 2},
    function() return keys:distinct() .. x:distinct {every = 2}[1] end,
    function() x:median {by = keys, skipnan = true, out = out} end,
    function() return {x:quantile(deciles, {skipnan = true})} end,
    function() return select(10, x:quantile(deciles, {every = 3})):totable() end,
  }
end

function scenarios.selections(gpu)
  local x, out = (gpu.range(1, 1 << 18, 1, "i32") * 7919):eval(), gpu.array {0.5, 0.5}
  return {
    kept = {out},
    function() x:median {by = x % 2, out = out} end,
    function() return x:slice(1, 5000):distinct {by = x:slice(1, 5000) % 2}:totable() end,
  }
end

return scenarios
