-- A random function on some arrays is recorded in one world and called in its twin, with other calls between the
-- turns. Both must come to the same bits.
local check = require "spec.support.check"
local gpu = require("spec.support").gpu

local frames = {}

local RULES = {
  array = {"a", "b", "c"},
  view = {"$array", "$array", "$array:reverse()"},
  part = {":slice(1, n // 2)", ":slice(n - n // 2 + 1)", ":slice(2, n // 2 + 1)", ":slice(2, n, 2)"},
  recipe = {"t", "u"},
  leaf = {"$view", "$view", "$recipe", "$recipe", "early"},
  direction = {"", "reverse = true,"},
  segments = {"", "", "every = 7,", "runs = k // 8,", "by = g,"},
  term = {"$leaf", "($leaf + $leaf * dt)", "$leaf:shift(1)", "$leaf:copy():eval()", "$leaf:gather(k)",
          "$leaf:gather($leaf:argsort())", "($leaf:scan {$direction $segments} / n)", "$leaf:sort()",
          "($leaf - $leaf:mean {spread = true, $segments})", "$leaf:scan('max', {window = 5})",
          "$leaf:map(halve)", "($leaf + $leaf:gather(k):max {spread = true})", "$leaf:scatter(k, n, {op = 'add'})",
          "gpu.concat({0.5}, $leaf:diff():slice(2))", "gpu.recurrence(0.5, $leaf)",
          "($leaf:rank {$segments} / n)", "($leaf:sort():search($leaf) / n)", "(k:lookup(k:reverse()) / n)",
          "$leaf:reduce('var', {spread = true, ddof = 0, $segments})", "$leaf:median {spread = true, $segments}",
          "gpu.where($leaf:gt(0.5), 0 / 0, $leaf):fillnan('linear', {$segments}):fillnan(0)",
          "$leaf:scan('mean', {window = 3, on = k:scan(), $segments})",
          "gpu.concat(($leaf:top(2)), $leaf:slice(3))",
          "gpu.concat($leaf:slice(1, n // 4 * 4):reshape {4, n // 4}:transpose():copy():reshape {n // 4 * 4}, " ..
          "$leaf:slice(n // 4 * 4 + 1))"},
  statement = {"$view:assign($term)", "$view:assign($term)", "$array$part:assign($term$part)", "$recipe = $term:copy()",
               "$recipe = $term + 1", "$recipe:assign($term)", "$recipe$part:assign($term$part)", "$array[2] = 0.25",
               "$term:scan('min', {out = $view})", "$term:gather(k, {out = $array})", "$term:scatter(k, $array)",
               "$term:sum {out = $array:slice(3, 3)}", "k:assign(k * 7 % n + 1)", "kept = $term:copy()",
               "gpu.zip($term, $term):scan('max', {out = {b, a}})", "collectgarbage()",
               "$term:shift(-1, {out = $view, $segments})", "gpu.recurrence(0.5, $term, {out = $view, $segments})",
               "$term:sort {out = $view, $segments}",
               "$term:select($leaf:gt(0), {out = $array, out_count = count})"},
  between = {"", "dt[1] = dt[1] / 2", "$array[1] = $array[n]", "$array:assign($array:reverse() + 1)",
             "late[#late + 1] = $array * 2", "late[#late + 1] = $array:slice(2, 3):scan()", "k:assign(k:reverse())",
             "late[#late + 1] = kept + 0", "kept:assign(kept * 2)", "$array:gather(k):eval()"},
}

local WORLD = [[
local gpu, n = ...
local a, b, c = gpu.random(n, {seed = 1}), gpu.random(n, {seed = 2, normal = true}):eval(), gpu.range(1, n) / n
local k, dt, count = gpu.random(n, {seed = 3, min = 1, max = n}), gpu.full({}, 0.5), gpu.zeros(1, "i64")
local g, early, late, kept = gpu.groups(k %% 5), b * c, {}, nil
local function halve(v)
  while v > 0.1 and v < 1e9 do v = v / 2 end
  return v
end
return function()
local t, u = a + b, c:copy()
kept = t * 2
%s
end, function()
%s
end, function() return {a, b, c, k, count, early, kept, table.unpack(late)} end]]

local function expand(p, text)
  return (text:gsub("%$(%a+)", function(name) return expand(p, p:pick(RULES[name])) end))
end

local function lines(p, rule, count)
  local list = {}
  for k = 1, count do list[k] = ";" .. expand(p, rule) end
  return table.concat(list, "\n")
end

function frames.step(p, length)
  length = length or math.max(math.min(p.length, 1 << 17), 8)
  local script = WORLD:format(lines(p, "$statement", p:random(6)), lines(p, "$between", 3))
  p:note("recorded and called, at length %d:\n%s", length, script)
  local before = gpu.tier()
  local _ <close> = setmetatable({}, {__close = function() gpu.tier(before) end})
  gpu.tier "interpreted" -- so many shapes would take minutes to compile
  local make_world = assert(load(script, "=script"))
  local work, meddle, results = make_world(gpu, length)
  local twin_work, twin_meddle, twin_results = make_world(gpu, length)
  local frame <close> = gpu.record(work)
  for turn = 1, 3 do
    frame()
    twin_work()
    if turn > 1 then
      meddle()
      twin_meddle()
    end
  end
  local got = results()
  for k, expected in ipairs(twin_results()) do
    if got[k]:tobytes() ~= expected:tobytes() then
      check.same(got[k], check.download(expected), ("result %d, replayed"):format(k))
    end
  end
end

return frames
