-- Checks of results at their full length, by other operations than those that made them. Each takes the result and
-- then the inputs, and tells whether the result is right.
local gpu = require "gpulua"
local formulas = require "formulas"

---@alias bench.Check fun(result: any, ...: any): boolean

---@type table<string, bench.Check>
local checks = {}

local EPSILON = { f32 = 2.0 ^ -24, f64 = 2.0 ^ -53, i64 = 0 }

-- Whether values and their totals weigh the same when each key has a weight of its own. One value that is lost, or is
-- in the wrong total, makes a greater difference than rounding each total does.
---@param totals any
---@param slots any the key of each total
---@param values any an array, or 1
---@param keys any
---@return boolean
local function balances(totals, slots, values, keys)
  local function weight(key) return formulas.checksum_weight(key:cast "i64"):cast "f64" end
  local terms = (totals:cast "f64" * weight(slots)):eval()
  local expected = (weight(keys) * values):sum()
  return math.abs(terms:sum() - expected) <= 8 * EPSILON[totals.dtype] * (terms * terms):sum() ^ 0.5 + 1e-12 * expected
end

function checks.sum_by(sums, x, keys) return balances(sums, gpu.groups(keys).keys[1], x, keys) end

function checks.mean_by(means, x, keys)
  local groups = gpu.groups(keys)
  return balances(means * groups.counts, groups.keys[1], x, keys)
end

function checks.scatter_add(sums, x, map) return balances(sums, gpu.range(1, #sums), x, map) end

function checks.count(counts, map) return balances(counts, gpu.range(1, #counts), 1, map) end

function checks.max_by(peaks, x, keys)
  local own = peaks:gather(gpu.groups(keys).ids):eval()
  return x:le(own):all() and #gpu.groups(keys:select(x:eq(own))) == #peaks
end

-- In the order of the keys, each sum is its element and the sum before it.
function checks.scan_by(sums, x, keys)
  local order = keys:argsort()
  local before = gpu.where(keys:gather(order):heads(), 0, sums:gather(order):shift(1))
  return (before + x:gather(order) - sums:gather(order)):abs():le(1e-12 * sums:gather(order)):all()
end

function checks.sort(sorted, x)
  local function checksum(values) return formulas.checksum_weight((values * 2 ^ 30):cast "i64"):sum() end
  return #sorted == #x and sorted:slice(1, -2):le(sorted:slice(2)):all() and checksum(sorted) == checksum(x)
end

-- No position can repeat if the pairs of value and position rise.
function checks.argsort(order, x)
  local earlier, later = order:slice(1, -2), order:slice(2)
  local a, b = x:gather(earlier), x:gather(later)
  return #order == #x and (a:lt(b) | a:eq(b) & earlier:lt(later)):all()
end

function checks.top(values, x)
  local largest = x:select(x:ge(values[#values])):totable()
  table.sort(largest, function(a, b) return a > b end)
  for k, value in ipairs(values:totable()) do
    if value ~= largest[k] then return false end
  end
  return #values == math.min(100, #x)
end

function checks.search(places, x, sorted)
  local below = sorted:gather(places - 1, { bounds = "skip", fill = -math.huge })
  return (below:lt(x) & x:le(sorted:gather(places, { bounds = "skip", fill = math.huge }))):all()
end

-- Every element is among the keys, and those differ.
function checks.lookup(places, x, keys) return keys:gather(places):equals(x) end

-- The windows of 1, 2, 4, 8, 16 and 20.
function checks.window_max(peaks, x)
  for _, lag in ipairs { 1, 2, 4, 8, 4 } do x = gpu.maximum(x, x:shift(lag, { fill = -math.huge })):eval() end
  return peaks:equals(x)
end

function checks.window_sum(sums, x)
  local running = x:scan():eval()
  return (running - running:shift(1000) - sums):abs():le(1e-13 * running):all()
end

---@param span integer
---@return bench.Check # of sums in windows by time, within keys if there are any
function checks.time_window_sum(span)
  return function(sums, x, times, keys)
    if keys then
      -- One series after another, too far apart for a window to hold two.
      local order = keys:argsort()
      sums, x, times = sums:gather(order), x:gather(order), (times + keys:cast "i64" * (1 << 40)):gather(order):eval()
    end
    local running = x:scan():eval()
    local before = running:gather(times:search(times - span, { side = "right" }) - 1, { bounds = "skip", fill = 0 })
    return (running - before - sums):abs():le(1e-13 * running):all()
  end
end

function checks.fill_forward(filled, x) return filled:equals(gpu.where(x:isnan(), filled:shift(1), x)) end

-- A filled element is the mean of its neighbours. Those after the last value stay NaN.
function checks.fill_linear(filled, x)
  local last = gpu.where(x:isnan(), 0, gpu.range(1, #x)):max()
  local expected = gpu.where(x:isnan(), (filled:shift(1) + filled:shift(-1)) / 2, x)
  return (filled - expected):abs():le(1e-15):slice(1, last):all() and filled:isnan():sum() == #x - last
end

function checks.minutes(minutes, seconds) return minutes:cast "i64":equals(seconds // 60 * 60) end

---@param zone string
---@return bench.Check
function checks.days_in(zone)
  return function(days, seconds)
    local function part(of, name) return of:date(name, { zone = zone }) end
    local is_midnight = (part(days, "hour") + part(days, "min") + part(days, "sec")):eq(0)
    local is_near = (seconds - days:cast "i64"):abs():lt(25 * 3600)
    return (is_midnight & is_near & part(days, "day"):eq(part(seconds, "day"))):all()
  end
end

---@param name string in Lua's `math`
---@return bench.Check # of a thousand elements
function checks.like_lua(name)
  return function(result, x)
    local step = #x // 1000 + 1
    local found = result:slice(1, -1, step):totable()
    for k, argument in ipairs(x:slice(1, -1, step):totable()) do
      local expected = math[name](argument)
      local is_near = math.abs(found[k] - expected) <= 1e-15 * math.abs(expected)
      if not is_near then return false end
    end
    return #result == #x
  end
end

return checks
