-- What is measured. A row of the speed targets has one case or more.
local gpu = require "gpulua"
local csv = require "csv"
local first_runs = require "first_runs"
local loops = require "loops"
local short_calls = require "short_calls"
local startup = require "startup"
local streaming = require "streaming"
local variants = require "variants"

---@class bench.Input
---@field formula string a name in formulas.lua
---@field dtype string
---@field count? integer how many values the formula is to choose from
---@field length? integer if not that of the case
---@field share? integer it has an element for each so many of the case's
---@field on_host? boolean

---@alias bench.Method fun(case: bench.Case, options: bench.Options, peers?: table, libraries: string[]):
---  bench.Measurement

---@class bench.Case
---@field row? integer|string
---@field label string
---@field inputs bench.Input[]
---@field run fun(...: any): any builds a new recipe from the stored inputs, or writes one of them, or reduces
---@field result string the result's type
---@field to_host? boolean the result is in host memory
---@field reduces? boolean the result is one Lua value
---@field shortens? boolean the length of the result depends on the data
---@field overwrites? integer the input that receives the result
---@field max_passes? integer for work whose method gpulua chooses by the data; all else takes exactly one pass
---@field min_passes? integer
---@field scratch? integer the bytes for each element that the peer needs, beyond 64 MiB
---@field bytes integer|false the least that must be read and written for each element, if the device does both
---@field size? integer log2 of the length, if not that of the run
---@field max_size? integer its default, and the most that --size can ask
---@field length? integer in place of the default, on a GPU or where it needs the CPU
---@field least_length? integer below which it is left out
---@field loop? bench.Loop
---@field check? bench.Check in place of the loop
---@field peer string what the table calls the peer
---@field forms? string[] the peer's names in peers/algorithms.cu: each is checked, and the fastest counts
---@field peer_result? {dtype: string, length: integer} if it differs from gpulua's type, or from the inputs' length
---@field reference? string such a name, to check against in place of forms whose result is not defined
---@field libraries? string[] the peers in Python, by their names in peers/libraries.py
---@field work? string what they call the work
---@field tolerance? number for their result; see python.time
---@field rival? bench.Case gpulua's own work, to be timed in place of the peer
---@field target? number the least ratio of the peer's time to gpulua's
---@field max_seconds? number a target on a GPU, whatever the peers take
---@field least_share? number another, of a copy's bandwidth
---@field measure? bench.Method in place of measure.warm
---@field lines? fun(options: bench.Options, show: function) in place of all that, for a case that has several lines
---@field races_lua? boolean a plain Lua loop of sums is timed in place of the peer
---@field needs? "GPU"|"CPU"|"peers" without which it is left out

local at_first_sight, input, like = variants.at_first_sight, variants.input, variants.like

local noise = input "noise"

---@type bench.Case
local copy = {
  label = "copy", inputs = { noise }, result = "i32", bytes = 8,
  run = function(x) return x:copy() end,
  loop = loops.copy, peer = "device", forms = { "copy" },
}

---@param formula string
---@param dtype string
---@param width integer the bytes of one element
---@return bench.Case
local function sum_scan(formula, dtype, width)
  return {
    label = "scan " .. dtype, inputs = { input(formula, dtype) }, result = dtype, bytes = 2 * width,
    run = function(x) return x:scan { dtype = dtype } end,
    loop = loops.scan, peer = "CUB", forms = { "scan_" .. dtype }, work = "scan",
  }
end
local scan_i32, scan_f32 = sum_scan("noise", "i32", 4), sum_scan("small", "f32", 4)

local scan_runs = like(scan_i32, {
  label = "scan, runs of 1,000", inputs = { noise, input "keys" }, bytes = 12,
  run = function(x, keys) return x:scan { runs = keys, dtype = "i32" } end,
  forms = { "scan_by_key" },
})

local function_scan = like(scan_i32, {
  label = "scan by a Lua function",
  run = function(x) return x:scan(function(a, b) return a + b end) end,
})

local over_keys = like(scan_runs, {
  row = 5, label = "scan, runs, over the keys", overwrites = 2,
  run = function(x, keys) return x:scan { runs = keys, dtype = "i32", out = keys } end,
  peer = "row 4", rival = scan_runs, target = 1 / 1.03,
})

local over_values = like(over_keys, {
  label = "scan, runs, over the values", overwrites = 1,
  run = function(x, keys) return x:scan { runs = keys, dtype = "i32", out = x } end,
})

---@type bench.Case
local diff = {
  row = 6, label = "diff", inputs = { noise }, result = "i32", bytes = 8,
  run = function(x) return x:diff() end,
  loop = loops.diff, peer = "CUB", forms = { "diff" }, work = "diff", target = 0.98,
}

---@type bench.Case
local variation = {
  row = 7, label = "reverse, diff, abs, scan", inputs = { input "small" }, result = "i32", bytes = 8,
  run = function(x) return x:reverse():diff():abs():scan { dtype = "i32" } end,
  loop = loops.variation, peer = "CUB", forms = { "variation" }, work = "variation", target = 1.25,
}

---@type bench.Case
local gather = {
  row = 10, label = "gather, random permutation", inputs = { noise, input "permutation" }, result = "i32", bytes = 12,
  max_passes = 2,
  run = function(x, map) return x:gather(map) end,
  loop = loops.gather, peer = "Thrust", forms = { "gather" }, work = "gather", target = 2,
}

---@type bench.Case
local scatter = {
  row = 11, label = "scatter, random permutation", inputs = { noise, input "permutation", input "small" },
  result = "i32", overwrites = 3, max_passes = 4, bytes = 12,
  run = function(x, map, target) return x:scatter(map, target) end,
  loop = loops.scatter, peer = "Thrust", forms = { "scatter" }, target = 3.5,
}

---@type bench.Case
local sort = {
  row = 13, label = "sort u32", inputs = { input("noise", "u32") }, result = "u32", bytes = 8, max_passes = 5,
  run = function(x) return x:sort() end,
  loop = loops.sort, peer = "CUB", forms = { "sort_u32" }, scratch = 5, target = 0.8,
}

local scatter_identity =
  like(scatter, { label = "scatter, identity", inputs = { noise, input "identity", input "small" }, target = 0.7 })

---@type bench.Case[]
local rows = {
  like(scan_i32, { row = 1, target = 1.12 }),
  like(scan_f32, { row = 1, target = 1.12 }),
  like(sum_scan("noise", "i64", 8), { row = 2, target = 1.04 }),
  like(sum_scan("noise", "f64", 8), { row = 2, target = 1.08 }),
  like(scan_i32, {
    row = 2, label = "scan i32 to i64", result = "i64", bytes = 12,
    run = function(x) return x:scan() end,
    forms = { "scan_widened_by_init", "scan_widened_by_iterator" }, target = 1.1,
  }),
  like(sum_scan("noise", "u8", 1), { row = 3, target = 2.5 }),
  like(scan_runs, { row = 4, target = 1.05 }),
  over_keys,
  over_values,
  like(over_keys, { size = 24 }),
  like(over_values, { size = 24 }),
  like(over_keys, { size = 20, target = 1 / 1.06 }),
  like(over_values, { size = 20, target = 1 / 1.06 }),
  diff,
  like(diff, {
    label = "diff in place", overwrites = 1,
    run = function(x) return x:diff { out = x } end,
    forms = { "diff_in_place" }, target = 1,
  }),
  like(variation, { libraries = { "torch.compile", "JAX", "CuPy" } }),
  {
    row = 8, label = "scan max, subtract, max", inputs = { input "teeth" }, result = "i32", reduces = true, bytes = 4,
    run = function(x) return (x:scan("max") - x):max() end,
    loop = loops.drawdown, peer = "CUB", forms = { "drawdown" }, scratch = 4, target = 3.4,
    libraries = { "JAX" }, work = "drawdown",
  },
  {
    row = 9, label = "gather, reversing recipe", inputs = { noise }, result = "i32", bytes = 8,
    run = function(x) return x:gather(#x + 1 - gpu.range(1, #x)) end,
    loop = loops.reverse, peer = "Thrust", forms = { "gather_reversed" }, target = 1.1,
  },
  gather,
  at_first_sight(gather, 2),
  like(gather, { label = "gather, local map", inputs = { noise, input "nearby" }, target = 0.95 }),
  scatter,
  at_first_sight(scatter, 2),
  scatter_identity,
  at_first_sight(scatter_identity, 2),
  {
    row = 12, label = "reduce", inputs = { noise }, result = "i32", reduces = true, bytes = 4,
    run = function(x) return x:sum { dtype = "i32" } end,
    loop = loops.sum, peer = "CUB", forms = { "sum" }, target = 0.98,
  },
  {
    row = 12, label = "select half, by mask", inputs = { noise, input("coin", "bool") }, result = "i32",
    shortens = true, bytes = 7,
    run = function(x, mask) return x:select(mask) end,
    loop = loops.select, peer = "CUB", forms = { "select" }, target = 1.1,
  },
  {
    row = 12, label = "select half, by a test", inputs = { noise }, result = "i32", shortens = true,
    bytes = 6,
    run = function(x) return x:select((x & 1):eq(1)) end,
    loop = loops.select, peer = "CUB", forms = { "select_odd" }, target = 1.1,
  },
  {
    row = 12, label = "reduce, runs of 1,000", inputs = { noise, input "keys" }, result = "i32", shortens = true,
    bytes = 8,
    run = function(x, keys) return x:sum { runs = keys, dtype = "i32" } end,
    loop = loops.sum_runs, peer = "CUB", forms = { "sum_by_key" }, target = 1.05,
  },
  sort,
  at_first_sight(sort, 1),
  like(function_scan, { row = 14, peer = "row 1", rival = scan_i32, target = 0.98 }),
  {
    row = 14, label = "recurrence f32", inputs = { input("sign", "f32"), input("small", "f32") }, result = "f32",
    bytes = 12, run = gpu.recurrence, loop = loops.recurrence, peer = "CUB", forms = { "recurrence" }, target = 1.25,
  },
}

---@param case bench.Case
local function add(case) rows[#rows + 1] = case end

for _, case in ipairs { scan_i32, scan_f32, scan_runs, variation } do
  for _, size in ipairs { 16, 20, 24 } do add(like(case, { row = 15, size = size, target = 1 })) end
end
add(like(scan_i32, {
  row = 16, label = "scan i32, back to back", size = 12, libraries = { "PyTorch", "CuPy" }, target = 1.4,
}))
for _, case in ipairs((require "concurrency")) do add(case) end

add {
  row = 18, label = "start to the first print", measure = startup.first_print,
  peer = "CuPy", libraries = { "CuPy" }, target = 4,
}
add(like(variation, {
  row = 19, label = "first use of row 7's scan", max_size = 24, measure = startup.first_use,
  libraries = { "torch.compile", "JAX" }, max_seconds = 0.3,
}))

add { row = "first", label = "first runs", needs = "GPU", lines = first_runs.run }
add { row = "short", label = "short calls", needs = "GPU", least_length = 10000, lines = short_calls.run }

local transfer = like(copy, { row = 20, min_passes = 0, bytes = false, peer = "cudaMemcpy", needs = "GPU" })
add(like(transfer, {
  label = "upload", inputs = { { formula = "noise", dtype = "i32", on_host = true } },
  run = function(x) return x:to(gpu.device()) end,
  forms = { "upload" }, target = 3,
}))
add(like(transfer, {
  label = "download", to_host = true,
  run = function(x) return x:to("cpu") end,
  forms = { "download" },
}))

for _, line in ipairs { { scan_i32, 2 }, { variation, 4 }, { diff, 1 }, { gather, 1 } } do
  add(like(line[1], {
    row = 21, max_size = 26, needs = "CPU", peer = "NumPy", libraries = { "NumPy" }, target = line[2],
  }))
end
add(like(function_scan, { row = 22, max_size = 26, needs = "CPU", peer = "Lua", races_lua = true, target = 5 }))
add {
  row = 23, label = "read_csv", max_size = 26, needs = "CPU", measure = csv.read,
  peer = "pandas", libraries = { "pandas", "pandas, Arrow" }, target = 1.5,
}
-- With a GPU both sides have all processors, and reading includes the upload.
for _, line in ipairs { { "read_csv", "GPU", 0.7 }, { "write_csv", "GPU", 1.5 }, { "read_csv", "CPU", 1.2 },
                        { "write_csv", "CPU", 1.5 } } do
  add {
    row = "csv", label = line[1] .. ", numbers and text", work = line[1], max_size = 26, needs = line[2],
    measure = csv.events, peer = "pyarrow", libraries = { "pyarrow" }, target = line[3],
  }
end
add {
  row = "chunks", label = "scan by runs, file to file", max_size = 26, measure = streaming.measure,
  peer = "dd", target = 0.8,
}

for _, case in ipairs((require "keyed_cases")) do add(case) end
for _, case in ipairs((require "shaped_cases")) do add(case) end

local maps = { { "sorted", "sorted" }, { "nearby", "local" }, { "hot", "hot-slot" }, { "equal", "all-equal" } }
for _, map in ipairs(maps) do
  add(like(gather, {
    row = "maps", label = ("gather, %s map"):format(map[2]), inputs = { noise, input(map[1]) }, target = 0.65,
  }))
  add(like(scatter, {
    row = "maps", label = ("scatter, %s map"):format(map[2]), inputs = { noise, input(map[1]), input "small" },
    reference = "scatter_in_order", scratch = 4, target = 0.65,
  }))
end

local swept = {
  like(scan_i32, { label = "scan" }),
  like(scan_runs, { label = "scan, runs" }),
  diff,
  like(gather, { label = "gather" }),
  like(scatter, { label = "scatter" }),
}

return { copy = copy, variation = variation, rows = rows, swept = swept }
