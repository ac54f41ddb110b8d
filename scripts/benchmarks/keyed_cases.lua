-- The cases on groups, order, joins, windows and time series, and those of the host that go with them.
local gpu = require "gpulua"
local checks = require "checks"
local measure = require "measure"
local questions = require "questions"
local variants = require "variants"

local input, like = variants.input, variants.like

local MILLION = 1000000
local READ_SECONDS = { i32 = 0.14e-3, i64 = 0.27e-3 } -- of 10^8 elements, on an H100

local cases = {}

---@param case bench.Case
local function add(case) cases[#cases + 1] = case end

-- Adds the case, and the same with new keys, which may cost one more read of them.
---@param case bench.Case its last input is the keys
local function add_with_first_sight(case)
  local new = variants.at_first_sight(case, #case.inputs)
  new.max_seconds, new.libraries = case.max_seconds + READ_SECONDS[case.inputs[#case.inputs].dtype], {}
  add(case)
  add(new)
end

---@param count integer
---@return string
local function spell(count)
  local digits = tostring(count)
  return count >= 10000 and digits:find("^10*$") and "10^" .. #digits - 1 or digits
end

local long = { length = 100 * MILLION, min_passes = 0, max_passes = math.huge, bytes = false }
local beside_torch = like(long, { peer = "PyTorch", libraries = { "PyTorch" } })
local fractions, noise = input("fraction", "f64"), input("noise", "f32")

-- ---- Groups ----

local KEY_TYPES = { even = "i32", skewed = "i32", sparse = "i64" }

---@param count integer
---@param formula string of the keys
---@param milliseconds? number the target
---@return bench.Case
local function sum_by(count, formula, milliseconds)
  return like(formula == "sparse" and long or beside_torch, {
    row = "groups", label = ("sum f64 by %s %s"):format(spell(count), formula),
    inputs = { fractions, input(formula, KEY_TYPES[formula], count) }, result = "f64",
    bytes = formula == "sparse" and 16 or 12,
    run = function(x, keys) return x:sum { by = keys } end,
    check = checks.sum_by, work = "sum_by", tolerance = 1e-9, max_seconds = milliseconds and milliseconds / 1e3,
  })
end

add(sum_by(4, "even", 0.5))
add_with_first_sight(sum_by(100, "even", 0.5))
add(sum_by(10000, "even", 0.6))
add_with_first_sight(like(beside_torch, {
  row = "groups", label = "max f32 by 100 even", inputs = { noise, input("even", "i32", 100) }, result = "f32",
  bytes = 8, run = function(x, keys) return x:max { by = keys } end,
  check = checks.max_by, work = "max_by", max_seconds = 0.4e-3,
}))
add_with_first_sight(sum_by(MILLION, "even", 2))
add(like(sum_by(MILLION, "even", 2.2), {
  label = "mean f64 by 10^6 even", run = function(x, keys) return x:mean { by = keys } end,
  check = checks.mean_by, work = "mean_by",
}))
add_with_first_sight(sum_by(MILLION, "skewed", 2))
add_with_first_sight(sum_by(100, "sparse", 0.9))
add_with_first_sight(sum_by(MILLION, "sparse", 5))
add_with_first_sight(like(beside_torch, {
  row = "groups", label = "scatter-add f32 into 10^6", result = "f32", bytes = 8,
  inputs = { input("fraction", "f32"), input("even", "i32", MILLION) },
  run = function(x, map) return x:scatter(map, MILLION, { op = "add" }) end,
  check = checks.scatter_add, work = "scatter_add", tolerance = 1e-5, max_seconds = 1.5e-3,
}))
add_with_first_sight(like(long, {
  row = "groups", label = "count by 256, scatter", inputs = { input "byte" }, result = "i64", bytes = 4,
  run = function(map) return gpu.scatter(1, map, 256, { op = "add" }) end,
  check = checks.count, peer = "CUB", forms = { "count_bytes" }, peer_result = { dtype = "u32", length = 256 },
  max_seconds = 0.17e-3,
}))
for _, line in ipairs { { 100, 4 }, { MILLION, 10 } } do
  add_with_first_sight(like(sum_by(line[1], "even", line[2]), {
    label = "scan f64 by " .. spell(line[1]) .. " even", bytes = 20,
    run = function(x, keys) return x:scan { by = keys } end,
    check = checks.scan_by, work = "scan_by", tolerance = 1e-6,
  }))
end

-- ---- Order and joins ----

local sort = like(long, {
  row = "order", label = "sort f32", inputs = { noise }, result = "f32", bytes = 8,
  run = function(x) return x:sort() end,
  check = checks.sort, peer = "CUB", forms = { "sort_f32" }, scratch = 5, target = 0.95,
})
-- Only the peer reads the positions.
local argsort = like(sort, {
  label = "argsort f32", inputs = { noise, input("identity", "i64") }, result = "i64", bytes = 12,
  run = function(x) return x:argsort() end,
  check = checks.argsort, forms = { "argsort_f32" }, scratch = 17, target = 1.1,
})
add(sort)
add(variants.at_first_sight(sort, 1))
add(argsort)
add(like(beside_torch, {
  row = "order", label = "top 100 f32", inputs = { noise }, result = "f32", bytes = 4,
  run = function(x) return (x:top(100)) end,
  check = checks.top, work = "top", max_seconds = 0.25e-3,
}))
add(like(long, {
  row = "joins", label = "search in 10^6 f32", result = "i64", bytes = 12,
  inputs = { input("among_steps", "f32"), { formula = "steps", dtype = "f32", length = MILLION } },
  run = function(x, sorted) return sorted:search(x) end,
  check = checks.search, peer = "Thrust", forms = { "search_f32" }, max_seconds = 4e-3,
}))
add(like(beside_torch, {
  row = "joins", label = "lookup in 10^6 keys", result = "i64", bytes = 12,
  inputs = { input("among_names", "i32", MILLION), { formula = "names", dtype = "i32", length = MILLION } },
  run = gpu.lookup, check = checks.lookup, work = "lookup", max_seconds = 2.5e-3,
}))

-- ---- Windows ----

add(like(beside_torch, {
  row = "windows", label = "window: f32 max of 20", inputs = { noise }, result = "f32", bytes = 8,
  run = function(x) return x:scan("max", { window = 20 }) end,
  check = checks.window_max, work = "window_max", max_seconds = 0.45e-3,
}))
add(like(beside_torch, {
  row = "windows", label = "window: f64 sum of 1,000", inputs = { fractions }, result = "f64", bytes = 16,
  run = function(x) return x:scan { window = 1000 } end,
  check = checks.window_sum, work = "window_sum", tolerance = 1e-6, max_seconds = 0.9e-3,
}))

-- ---- Time series, with an element every 16 s ----

local seconds = input("steps", "i64")

local SPAN, ZONE = 16000, "Europe/Oslo"
for _, count in ipairs { false, 100, 10000 } do
  add(like(long, {
    row = "series", label = "time window: sum" .. (count and " by " .. spell(count) or ""), result = "f64",
    inputs = { fractions, seconds, count and input("even", "i32", count) or nil }, bytes = count and 28 or 24,
    run = function(x, times, keys) return x:scan { window = SPAN, on = times, by = keys } end,
    check = checks.time_window_sum(SPAN),
  }))
end
for _, how in ipairs { "forward", "linear" } do
  add(like(long, {
    row = "series", label = "fillnan " .. how, inputs = { input("gappy", "f64") }, result = "f64", bytes = 16,
    run = function(x) return x:fillnan(how) end, check = checks["fill_" .. how],
  }))
end
local minutes = like(long, {
  row = "series", label = "truncate to minutes", inputs = { seconds }, result = "i64", bytes = 16,
  run = function(x) return x:cast "date":truncate(60) end, check = checks.minutes,
})
add(minutes)
add(like(minutes, {
  label = "truncate to days in a zone", check = checks.days_in(ZONE),
  run = function(x) return x:cast "date":truncate("day", { zone = ZONE }) end,
}))

-- ---- The questions ----

for _, case in ipairs(questions(like(long, { row = "questions", needs = "GPU" }), { max_seconds = 60e-3 })) do
  add(case)
end

-- ---- From one key to as many as there are elements ----

-- Each line's peer is the line before. It is a cliff if the time grows more than the number of keys does.
for _, formula in ipairs { "even", "skewed" } do
  local STEP <const>, before = 10 ^ 0.5, nil
  for k = 0, 16 do
    local count = math.floor(STEP ^ k + 0.5)
    add(like(sum_by(count, formula), {
      row = "keys", least_length = count, peer = "fewer keys", libraries = {}, target = 1 / STEP,
      measure = function(case, options)
        local earlier = before
        before = nil
        local measured = measure.warm(case, options, nil, {})
        before, measured.peers[1] = measured.seconds, earlier and { name = case.peer, seconds = earlier }
        return measured
      end,
    }))
  end
end

-- ---- On the host ----

local host = like(long, { row = "host", length = 10 * MILLION, needs = "CPU", inputs = { fractions }, target = 1 })

for _, case in ipairs(questions(like(host, { peer = "DuckDB", libraries = { "DuckDB" }, target = 0.7 }),
                                { target = 1.5 })) do
  add(case)
end
for _, line in ipairs { { "sort", "f64" }, { "argsort", "i64" } } do
  local name = line[1]
  add(like(host, {
    label = name .. " f64", result = line[2], run = gpu[name], check = checks[name],
    peer = "Polars", libraries = { "Polars" }, work = name,
  }))
end
for _, name in ipairs { "exp", "sin" } do
  add(like(host, {
    label = name .. " f64", inputs = { input("angle", "f64") }, result = "f64", run = gpu[name],
    check = checks.like_lua(name), peer = "NumPy", libraries = { "NumPy" }, work = name, tolerance = 1e-15,
  }))
end

return cases
