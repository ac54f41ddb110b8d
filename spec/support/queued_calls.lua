-- Calls whose result's length does not depend on the values, and inputs for them.
local gpu = require "gpulua"

local queued = {}

-- These never wait, but on long arrays.
queued.CALLS = {
  "y:assign(x + x * 0.001)", "x:scan {out = y}", "x:scan {runs = runs}", "x:scan {by = g}",
  "x:diff {by = g}", "x:shift(1, {every = 7})", "gpu.concat(x, x:reverse())", "x:expand(2)", "runs:heads()",
  "gpu.random(#x, {seed = 1})", "m:transpose():copy()", "x:scan('std', {window = 5})",
  "x:sqrt():fillnan 'linear'", "(k * 100):date('hour', {zone = 'Europe/Oslo'})",

  "x:sort()", "k:sort {descending = true}", "wide:argsort()", "gpu.argsort {few, x}", "x:sort {every = 9000}",
  "x:sort {runs = runs}", "x:sort {by = g}", "k:rank {ties = 'min'}", "x:rank {by = g}", "m:argsort {axis = 1}",
  "x:top(3)", "x:top(3, {every = 3001})", "m:top(2, {axis = 2})", "words:argsort()",

  "x:gather(k, {bounds = 'clamp'})", "x:gather(k, {bounds = 'skip', out = y})", "x:gather(x:argsort())",
  "x:scatter(k, y, {bounds = 'clamp'})", "x:scatter(k, 100, {bounds = 'skip', op = 'first'})",
  "k:slice(1, 99):scatter(wide:slice(1, 99), 1 << 21, {bounds = 'wrap'})", "x:scatter(k:argsort(), y)",
  "x:scatter(few, 64, {bounds = 'clamp', op = 'add'})", "x:scatter(k, y, {bounds = 'wrap', op = 'add'})",
  "k:scatter(few, 64, {bounds = 'skip', op = 'max'})", "(x / 1e3 + 1):scatter(k, y, {bounds = 'skip', op = 'mul'})",
  "m:scatter(few:slice(1, m.shape[1]), 9, {axis = 1, bounds = 'clamp', op = 'add'})",

  "x / x:sum {spread = true}", "x:max {out = one}", "x:median {out = one}", "k:distinct {spread = true}",
  "x:sum {every = 7}", "x:argmax {every = 5000}", "x:quantile(0.9, {every = 9000})", "k:distinct {every = 7}",
  "m:mean {axis = 1}", "m:var {axis = 2}", "m:median {axis = 1}",
  "x:sum {by = g}", "k:var {by = g}", "x:corr(k, {by = g})", "x:argmin {by = g}", "x:median {by = g}",
  "k:distinct {by = g}", "x:reduce('first', {by = g})", "x:mean {by = apart, spread = true}", "x:median {by = apart}",
  "x:max {runs = runs, spread = true}", "x:count {runs = runs, spread = true}",
  "x:median {heads = runs:heads(), spread = true}", "k:distinct {runs = runs, spread = true}",

  "k:sort():search(k + 1)", "k:lookup(few)", "x:lookup(x:reverse())", "gpu.lookup({few, wide}, {few:reverse(), wide})",
  "gpu.lookup({few, k}, {few, k + 1}, {match = 'before'})",
  "x:select(k:gt(9), {out = y, out_count = count}), count", "k:lt(0):find {out = y, out_count = count}",
}

-- These wait to know a fault, but not once they have seen their map, offsets or sorted array.
queued.CHECKED = {
  "x:gather(order, {out = y})", "x:scatter(order, y)", "x:scatter(few, y)", "x:scatter(few, 64, {op = 'add'})",
  "runs:search(k)", "x:sum {offsets = offsets}", "x:mean {offsets = offsets, spread = true}",
  "x:median {offsets = offsets}", "x:scan {offsets = offsets}",
}

---@param length integer a multiple of 10
---@return table<string, any> # the globals of the calls, on the current device
function queued.inputs(length)
  local function integers(least, most, seed, dtype)
    return gpu.random(length, { min = least, max = most, seed = seed, dtype = dtype or "i32" }):eval()
  end
  local x, wide = (integers(-4000, 4000, 1) / 8):eval(), integers(-(1 << 62), 1 << 62, 2, "i64")
  local few = integers(1, 64, 3)
  return {
    gpu = gpu, x = x, wide = wide, few = few, k = integers(-5, length + 5, 4),
    m = x:copy():reshape { length // 10, 10 },
    runs = (gpu.range(1, length, "i32") // 37):eval(), order = wide:argsort():cast "i32":eval(),
    words = gpu.array { "c", "a", "b" }:gather(few % 3 + 1):eval(), g = gpu.groups(few), apart = gpu.groups(wide),
    offsets = gpu.array { 0, 0, 3, 3, length // 2, length, length }:eval(),
    y = gpu.zeros(length):eval(), one = gpu.zeros(1):eval(), count = gpu.zeros(1, "i32"):eval(),
  }
end

---@param call string
---@param inputs table<string, any>
---@return fun(): ... # its results, stored
function queued.compile(call, inputs)
  local work = assert(load("return " .. call, call, "t", inputs))
  return function()
    inputs.y:assign(1)
    local results = { work() }
    for _, result in ipairs(results) do
      if type(result) == "userdata" then result:eval() end
    end
    return table.unpack(results)
  end
end

return queued
