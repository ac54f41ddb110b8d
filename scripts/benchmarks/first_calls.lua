-- Run by first_runs.lua, with an empty kernel cache, as: first_calls.lua short|long|loops LENGTH
-- Prints a line for each call: its text, a tab, and its seconds.
--   short  those of its first run
--   long   those of its first run, beyond its warm time
--   loops  those until a loop of it runs compiled
local gpu = require "gpulua"

local CALLS = {}
-- An x stands for each of the types.
for _, call in ipairs {
  "x * 3 + 1", "x:sum()", "x:argmax()", "x:scan()", "x:scan {runs = runs}", "x:diff()", "x:gather(map)",
  "x:select(mask)", "x:sort()", "x:sum {by = few}",
} do
  for _, dtype in ipairs { "u8", "i32", "f32", "f64" } do CALLS[#CALLS + 1] = call:gsub("%f[%w]x%f[%W]", dtype) end
end
for _, call in ipairs {
  "f64:sin() * f64:exp()", "f32:log() / f32 ^ 1.5", "i32 // 7 % 3", "gpu.where(mask, f32, 0)", "f64:cast 'i16'",
  "gpu.random(#f32, {normal = true, seed = 1}):abs() + 1", "gpu.range(1, #f32)", "gpu.concat(f32, f32:reverse())",
  "f32:shift(1, {by = few})", "f32:copy():assign(f32 * 2)", "i32:equals(i32:reverse())", "runs:heads()",
  "f32:map(function(v) return v > 0.5 and math.sqrt(v) or v * v end)",
  "f64:scan(function(a, b) return math.max(a, b) end)", "gpu.zip(i32, f64):scan 'max'",
  "(f32:scan 'max' - f32):max()", "f64:scan {by = few}", "f64:scan {serial = true, every = 100}",
  "f32:scan {window = 20}", "f64:scan('max', {window = 5000})", "f64:scan('std', {window = 20})",
  "(f64 + 0.5):scan('mul', {every = 100})", "gpu.recurrence(0.9, f32)", "gpu.recurrence(f64, f64)",
  "f32 / f32:sum {spread = true}", "f64:mean {runs = runs}", "f64:var()", "f64:corr(f32)", "f32:median()",
  "f64:quantile(0.9, {by = few})", "f64:std {by = few}", "f32:max {by = {few, u8}}", "f64:mean {by = many}",
  "many:distinct()", "many:unique()", "gpu.groups(many).ids", "f64:argsort()", "i32:rank {ties = 'min'}",
  "f32:top(10)", "f32:top(2, {by = few})", "f32:sort {every = 100}", "mask:find()", "runs:runs()",
  "i32:expand(u8 % 3)", "runs:search(many)", "many:lookup(runs)", "few:join(few:slice(1, 10))",
  "i32:scatter(map, #map)", "f64:scatter(few, 100, {op = 'add'})", "text:eq 'b'", "f64:sum {by = text}",
  "text:argsort()", "dates:date 'month'", "dates:diff()",
} do
  CALLS[#CALLS + 1] = call
end

local LOOPS = {
  "f32:assign(f32 + f64:cast 'f32' * 0.001)", "f64:scan {runs = runs}", "f32 / f32:sum {spread = true}",
  "f64:sum {by = few}",
}
local BATCH, PATIENCE_SECONDS = 100, 20

local mode, length, device = arg[1], math.tointeger(tonumber(arg[2])), gpu.device()

-- The CPU makes them, so that the device has run no pass when the first call comes.
---@return table<string, any>
local function make_inputs()
  gpu.device "cpu"
  gpu.seed(1)
  local function integers(most, dtype) return gpu.random(length, { min = 1, max = most, dtype = dtype }) end
  local inputs = {
    u8 = integers(200, "u8"), i32 = integers(1 << 30, "i32"), f32 = gpu.random(length, { dtype = "f32" }),
    f64 = gpu.random(length), mask = integers(2):eq(1), map = integers(length, "i32"), few = integers(100, "i32"),
    many = integers(length // 10 + 1) * 7919, runs = gpu.range(1, length, "i32") // 1000,
    text = gpu.array { "c", "a", "b" }:gather(integers(3)), dates = integers(1 << 30):cast "date",
  }
  gpu.device(device)
  return inputs
end

---@param inputs table<string, any>
---@param place string a device
---@return table<string, any> # the globals of the calls
local function moved(inputs, place)
  local globals = { gpu = gpu, math = math }
  for name, input in pairs(inputs) do globals[name] = input:to(place):eval() end
  gpu.sync()
  return globals
end

---@param call string
---@param globals table<string, any>
---@return function
local function compile(call, globals) return assert(load("return " .. call, call, "t", globals)) end

---@param call string
---@param globals table<string, any>
---@return number # the seconds
---@return any[] # a little of the result
local function time(call, globals)
  collectgarbage()
  local seconds, result = gpu.time(compile(call, globals))
  if type(result) ~= "userdata" then return seconds, { result } end
  return seconds, { #result, result[1], result[(#result + 1) // 2], result[#result] }
end

---@param call string
---@param got any[]
---@param expected any[]
local function check(call, got, expected)
  for k, v in ipairs(expected) do
    local agree = got[k] == v or v ~= v and got[k] ~= got[k]
      or math.type(v) == "float" and math.abs(got[k] - v) <= 1e-3 * math.abs(v)
    assert(agree, ("mismatch: %s first gives %s, and then %s"):format(call, got[k], v))
  end
end

local function report(call, seconds) print(("%s\t%.9f"):format(call, seconds)) end

local inputs = make_inputs()
local globals = moved(inputs, device)

if mode == "loops" then
  for _, call in ipairs(LOOPS) do
    local work, seconds = compile(call, globals), 0
    repeat
      local before = gpu.stats().interpreted
      seconds = seconds + gpu.time(function() for _ = 1, BATCH do work():eval() end end)
    until gpu.stats().interpreted == before or seconds > PATIENCE_SECONDS
    report(call, seconds)
  end
  return
end

local first, samples = {}, {}
for k, call in ipairs(CALLS) do first[k], samples[k] = time(call, globals) end

-- Short results are checked against the CPU's, which needs no compiler, and long ones against the compiled kernels'.
if mode == "short" then
  globals = moved(inputs, gpu.device "cpu")
else
  gpu.await_compiles()
  gpu.tier "compiled"
end
for k, call in ipairs(CALLS) do
  local warm, expected = time(call, globals)
  check(call, samples[k], expected)
  report(call, mode == "short" and first[k] or math.max(first[k] - math.min(warm, (time(call, globals))), 0))
end
