-- Segments as lists of positions, found by plain loops, and the oracle applied to each of them.
local data = require "spec.support.data"
local oracle = require "spec.support.oracle"

local groups = {}

groups.kinds = {"runs", "heads", "every", "offsets", "by"}

-- Offsets with empty segments at both ends, and here and there.
local function random_offsets(n, mean)
  local list = {0, 0}
  while list[#list] < n do list[#list + 1] = math.min(n, list[#list] + math.random(0, 2 * mean)) end
  list[#list + 1] = n
  return data.model("i32", list)
end

-- Options for segments of about `mean` elements, added to a copy of `more`.
function groups.random(kind, n, mean, more)
  local options = {}
  for name, value in pairs(more or {}) do options[name] = value end
  options[kind] = kind == "runs" and data.keys("i32", n, mean) or kind == "heads" and data.flags(n, mean)
    or kind == "every" and mean or kind == "offsets" and random_offsets(n, mean)
    or data.between("i32", n, -1, n // mean - 1)
  return options
end

-- Whether row i sorts before row j, where NaN is last and equals NaN; nil if they are equal.
function groups.before(keys, i, j)
  for _, key in ipairs(keys) do
    local a, b = key[i], key[j]
    if (a ~= a) ~= (b ~= b) then return b ~= b end
    if a == a and a ~= b then return a < b end
  end
end

function groups.order(keys)
  local order = oracle.build("i64", #keys[1], function(i) return i end)
  table.sort(order, function(i, j)
    local before = groups.before(keys, i, j)
    return before or before == nil and i < j
  end)
  return order
end

function groups.find(n, options)
  local found, offsets = {}, options.offsets
  for s = 1, offsets and #offsets - 1 or 0 do
    found[s] = {}
    for i = offsets[s] + 1, offsets[s + 1] do table.insert(found[s], i) end
  end
  if offsets then return found end
  local keys = options.by or options.runs or {}
  keys = keys.dtype and {keys} or keys
  local order = options.by and groups.order(keys) or oracle.build("i64", n, function(i) return i end)
  for k, i in ipairs(order) do
    local head = k == 1 or options.heads and options.heads[i] == 1 or options.every and (i - 1) % options.every == 0
      or options.by and groups.before(keys, order[k - 1], i)
    for _, key in ipairs(options.runs and keys or {}) do head = head or key[i] ~= key[i - 1] end
    if head then found[#found + 1] = {} end
    table.insert(found[#found], i)
  end
  return found
end

function groups.pick(x, positions)
  return oracle.build(x.dtype, #positions, function(k) return x[positions[k]] end)
end

-- `work(part, positions)` for each segment, with the results at their elements' positions.
function groups.apply(x, options, work)
  local result = oracle.build(work(groups.pick(x, {}), {}).dtype, 0)
  for _, positions in ipairs(groups.find(#x, options)) do
    for k, value in ipairs(work(groups.pick(x, positions), positions)) do result[positions[k]] = value end
  end
  return result
end

-- The options that are not segments.
function groups.rest(options)
  local rest = {}
  for name, value in pairs(options) do rest[name] = value end
  for _, kind in ipairs(groups.kinds) do rest[kind] = nil end
  return rest
end

return groups
