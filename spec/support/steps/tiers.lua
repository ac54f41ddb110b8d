-- Calls whose rounding shows the order of combining, and the mathematical functions. No oracle has their bits, so each
-- is written as a small script, which runs once in each tier. The results must be the same, but for the bits of a NaN.
local check = require "spec.support.check"
local support = require "spec.support"
local gpu = support.gpu

local tiers = {}

-- Replaces each $name by what the rule of that name gives, or by one of its choices.
local function expand(p, rules, text)
  return (text:gsub("%$([%a_]+)", function(name)
    local rule = assert(rules[name], name)
    return expand(p, rules, tostring(type(rule) == "table" and p:pick(rule) or rule))
  end))
end

local INPUTS = [[
local n, dtype = $length, "$float"
local function stored(seed, options)
  options.seed = seed
  return gpu.random(n + 17, options):eval()
end
local x = stored($seed, {normal = true, dtype = dtype})$view
local y = stored($seed + 1, {min = -1.0, max = 1.0, dtype = dtype})$view
local keys = stored($seed + 2, {min = 1, max = $count})$view
local runs = (gpu.range(1, n) // $run):eval()
local shuffle = stored($seed + 3, {min = 1, max = math.max(n, 1)}):slice(1, n)
local function lines(values)
  local inner = $inner
  local width = math.min($width, n // inner)
  local outer = width > 0 and n // (width * inner) or 0
  return values:slice(1, outer * width * inner):reshape {outer, width, inner}
end
]]

local RULES = {
  float = {"f32", "f64"},
  view = {":slice(1, n)", ":slice(1, n)", ":slice(2, n + 1)", ":slice(18, n + 17)", ":slice(4, n + 3):reverse()"},
  count = {2, 40, 3000},
  run = {3, 100, 5000, 70000},
  -- Finite, since one NaN would hide the order of all that follows.
  term = {"x", "x", "x", "(x * y + 0.1)", "x:sin()", "x:diff()", "(x / 3):cast('$float')", "x:gather(shuffle)",
          "gpu.where(y:gt(0), x, x:shift(3))", "(x * (y * 9):exp())", "x:cast('f16'):eval()", "(x:cast 'bf16' * 3)"},
  -- Near 1, so that a long product keeps its digits.
  factor = {"(1 + y / 64):eval()", "(y / 32):exp()", "(y:sign() + x / 999)"},
  segments = {"", "", "", "runs = runs,", "heads = y:gt(0.999),", "every = $run,", "by = keys,"},
  direction = {"", "reverse = true,"},
  scanning = {"$direction", "$direction exclusive = true, init = 0.7,", "$direction init = 0.7,", "skipnan = true,"},
  reducing = {"", "", "where = y:gt(-0.5), empty = 0,", "spread = true,", "skipnan = true,"},
  width = {2, 3, 7, 32, 33, 200, 1000, 5000},
  inner = {1, 2, 3, 31, 32, 45},
  after = {"", "", " * y + 1", ":cast('$float')", ":select(y:gt(0))", ":sum()", ":slice(1, -1, 3)"},
  moment = {"mean", "var", "std"},
  sum = {"function(a, b) return a + b end", "function(a, b) return a + b + a * b / 4096 end",
         "function(a, b) return math.max(a, b) + math.log(1 + math.exp(-math.abs(a - b))) end"},
  compose = {"function(a1, b1, a2, b2) return a1 * a2, a2 * b1 + b2 end"},
}

-- The arguments go from denormals to near the greatest float, with both zeros, both infinities and NaN.
local MATHEMATICS = [[
x, y, dtype = x:cast "f64", y:cast "f64", "%s"
local spread = x * (y * (dtype == "f32" and 104 or 745)):exp()
local u = gpu.concat(spread, x * 9, y, {0, -0.0, 1, -1, 1 / 0, -1 / 0, 0 / 0}):cast(dtype):eval()
local v = u:reverse()
local results = {gpu.map(function(a, b)
  return math.asin(a), math.acos(a), math.atan(a, b), math.sinh(a), math.cosh(a), math.tanh(a), math.log(a, 2),
         math.log(a, 10)
end, u, v)}
table.move({gpu.map(function(a, b)
  return math.sqrt(a), math.exp(a), math.log(a), math.sin(a), math.cos(a), math.tan(a), a ^ b, math.fmod(a, b)
end, u, v)}, 1, 8, 9, results)
return u %% v + u // v, u / v * u + v, u:round() + u:floor() * u:ceil(), u:atan(), u:log1p(), u:expm1(), u:erf(),
       gpu.random(n, {normal = true, seed = $seed, dtype = dtype}), table.unpack(results)]]

-- By subject, the ends of scripts.
tiers.subjects = {
  {name = "scans",
   "return $term:scan {$direction}$after",
   "return $term:scan {$scanning $segments}$after",
   "return gpu.zip(x, $term):scan('add', {$direction $segments})",
   "return $term:scan {dtype = 'f64', $direction}, x:scan {serial = true, every = 100}"},
  {name = "reductions",
   "return $term:sum(), $term:mean {$reducing $segments}",
   "return $term:sum(), gpu.zip(x, $term):reduce('add', {$segments})"},
  {name = "windows",
   "return $term:scan {window = $width, $direction $segments}$after",
   "return $term:scan('$moment', {window = $width, $direction $segments})",
   "return $factor:scan('mul', {window = $width, $direction})"},
  {name = "products",
   "return $factor:scan('mul', {$scanning $segments})$after",
   "return $factor:reduce('mul', {$reducing $segments}), x:reduce('mul', {every = $run})"},
  {name = "recurrences",
   "return gpu.recurrence($factor, $term, {$direction $segments})$after",
   "return gpu.recurrence(0.999, $term, {init = 0.7, $direction $segments})"},
  {name = "moments",
   "return $term:scan('$moment', {$direction $segments})",
   "return $term:var {$reducing $segments}, x:cov($term), x:corr(y, {$segments})"},
  {name = "Lua functions",
   "return $term:scan($sum, {associative = true, $scanning $segments})$after",
   "return $term:reduce($sum, {associative = true, $reducing $segments})",
   "return gpu.zip($factor, $term):scan($compose, {associative = true, $direction $segments})",
   "return $term:scatter(keys, 3000, {op = $sum, associative = true, fill = 0})"},
  {name = "lines",
   "return lines($term):sum {axis = 2}, lines($term):scan {axis = 2, $scanning}",
   "return lines($term):var {axis = 2}, lines($factor):reduce('mul', {axis = 2})",
   "return gpu.recurrence(lines($factor), lines($term), {axis = 2, $direction})",
   "return lines($term):scan($sum, {associative = true, axis = 2, $scanning})"},
  {name = "totals",
   "return $term:scatter(keys, 3000, {op = 'add'}), $term:mean {by = keys}",
   "return $term:quantile({0.1, 0.77}, {$segments})"},
  {name = "mathematical functions", MATHEMATICS:format "f32", MATHEMATICS:format "f64"},
}

-- The script's results, with its arrays stored, and how many passes were interpreted.
local function run(script, tier)
  local before, interpreted = gpu.tier(), gpu.stats().interpreted
  local _ <close> = setmetatable({}, {__close = function() gpu.tier(before) end})
  gpu.tier(tier)
  local results = {assert(load("local gpu = ... " .. script, "=script"))(gpu)}
  for _, result in ipairs(results) do
    if type(result) == "userdata" then result:eval() end
  end
  return results, gpu.stats().interpreted - interpreted
end

-- Compares the tiers on a script with that ending. `rules` has the length, and may replace others.
function tiers.compare(p, ending, rules)
  rules.seed = p:random(1 << 20)
  local script = expand(p, setmetatable(rules, {__index = RULES}), INPUTS .. ending)
  p:note("in both tiers:\n%s", script)
  local got, interpreted = run(script, "interpreted")
  local expected, none = run(script, "compiled")
  check.same(interpreted > 0, not support.cpu, "whether anything was interpreted")
  check.same(none, 0, "the passes interpreted in the compiled tier")
  for k, result in ipairs(expected) do
    local is_array = type(result) == "userdata"
    if not is_array or got[k]:tobytes() ~= result:tobytes() then
      check.same(got[k], is_array and check.download(result) or result, ("result %d, interpreted"):format(k))
    end
  end
end

-- Any script, by default at the program's length. Short arrays have no order to show.
function tiers.step(p, length)
  tiers.compare(p, p:pick(p:pick(tiers.subjects)), {length = length or math.max(p.length, 40)})
end

return tiers
