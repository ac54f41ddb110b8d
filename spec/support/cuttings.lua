-- Calls of scan, recurrence and diff whose arrays can be cut into parts, as chunks and as ranks take them.
local support = require "spec.support"
local gpu, random = support.gpu, math.random

local cuttings = {}

-- Composes two maps v -> a * v + b modulo 2^16, each packed as a << 16 | b. It does not commute.
function cuttings.compose(p, q)
  return ((p >> 16) * (q >> 16) & 0xFFFF) << 16 | (q >> 16) * (p & 0xFFFF) + (q & 0xFFFF) & 0xFFFF
end

function cuttings.affine(a1, b1, a2, b2) return a1 * a2, a2 * b1 + b2 end

local function build(n, element, dtype)
  local list = {}
  for i = 1, n do list[i] = element(list[i - 1]) end
  return gpu.array(list, dtype)
end

function cuttings.integers(n, dtype) return build(n, function() return random(0, 99) end, dtype) end
function cuttings.maps(n) return build(n, function() return random(0, 0xFFFFFFFF) | 0x10000 end) end
function cuttings.odd(n) return build(n, function() return random(0) | 1 end) end

-- Runs of about `mean` of the choices.
function cuttings.keys(n, mean, choices)
  choices = choices or {1, 2, 3}
  return build(n, function(previous) return random(mean) > 1 and previous or choices[random(#choices)] end)
end

cuttings.kinds = {"none", "runs", "heads", "every", "keys"}

-- For each kind of segments, its options for about `mean` elements in each.
cuttings.segments = {
  none = function() return {} end,
  runs = function(n, mean) return {runs = cuttings.keys(n, mean)} end,
  heads = function(n, mean) return {heads = build(n, function() return random(mean) == 1 end)} end,
  every = function(_, mean) return {every = mean} end,
  keys = function(n, mean)
    return {runs = {cuttings.keys(n, mean, {"a", "b", "c", ""}), cuttings.keys(n, 2 * mean, {0.5, 1, 2, 3, 4, 0 / 0})}}
  end,
}

-- `count` ranges that cover 1 to n. Many are empty or short.
function cuttings.ranges(n, count)
  local ranges, first = {}, 1
  for k = 1, count do
    local length = ({0, 1, random(4), random(0, 2 * n // count), random(0, 2 * n // count)})[random(5)]
    ranges[k] = {first, k == count and n or math.min(first + length - 1, n)}
    first = ranges[k][2] + 1
  end
  return ranges
end

-- The value, with each array in it replaced by a new one of that range. Text gets labels of its own.
function cuttings.part(value, range)
  if type(value) == "userdata" then
    local part = value:slice(range[1], range[2])
    return value.labels and #part > 0 and gpu.array(part:totable()) or part:copy():eval()
  end
  if type(value) ~= "table" then return value end
  local part = {}
  for key, item in pairs(value) do part[key] = cuttings.part(item, range) end
  return part
end

local compose, integers, maps, odd = cuttings.compose, cuttings.integers, cuttings.maps, cuttings.odd
local function words(n) return cuttings.keys(n, 1, {"ant", "bee", "cat", "dog"}) end
local function times(n) return integers(n):scan():eval() end
local function gaps(n) return cuttings.keys(n, 1, {1, 2, 4, 0 / 0}) end
local function greater(a, b) return a > b end

-- Each is a name, and what gives the operation, its operands, its operator and its options.
cuttings.calls = {
  {"a sum", function(n) return "scan", {integers(n, "u8")}, nil, {} end},
  {"a function", function(n) return "scan", {maps(n)}, compose, {} end},
  {"a difference", function(n) return "diff", {integers(n)}, nil, {} end},
  {"an exclusive sum", function(n) return "scan", {integers(n, "f32")}, "add", {exclusive = true} end},
  {"an exclusive function", function(n) return "scan", {maps(n)}, compose, {exclusive = true, init = 0x30005} end},
  {"an array of inits", function(n) return "scan", {maps(n)}, compose, {init = maps(n)} end},
  {"a sum that wraps", function(n) return "scan", {integers(n)}, "add", {dtype = "i8", init = 3} end},
  {"a u64 product", function(n) return "scan", {odd(n):cast "u64"}, "mul", {} end},
  {"a minimum", function(n) return "scan", {integers(n, "f64")}, "min", {exclusive = true} end},
  {"a parity", function(n) return "scan", {integers(n):lt(50)}, "xor", {} end},
  {"the first", function(n) return "scan", {integers(n)}, "first", {} end},
  {"the first text", function(n) return "scan", {words(n)}, "first", {} end},
  {"the text before", function(n) return "scan", {words(n)}, "last", {exclusive = true, init = "none"} end},
  {"a zip", function(n) return "zip", {odd(n), odd(n)}, cuttings.affine, {} end},
  {"an exclusive zip", function(n) return "zip", {3, odd(n)}, cuttings.affine, {exclusive = true, init = {1, 7}} end},
  {"a zip of sums", function(n) return "zip", {integers(n), integers(n, "f32")}, nil, {exclusive = true} end},
  {"a recurrence", function(n) return "recurrence", {odd(n), odd(n)}, nil, {} end},
  {"a recurrence from init", function(n) return "recurrence", {-1, integers(n, "f32")}, nil, {init = 5} end},
  {"a window", function(n) return "scan", {maps(n)}, compose, {window = 7} end},
  {"a window of one", function(n) return "scan", {integers(n)}, "max", {window = 1, exclusive = true} end},
  {"a window with inits", function(n) return "scan", {maps(n)}, compose, {window = 3, init = maps(n)} end},
  {"a window of text", function(n) return "scan", {words(n)}, "first", {window = 3} end},
  {"a window of a zip", function(n) return "zip", {odd(n), odd(n)}, cuttings.affine, {window = 5} end},
  {"a window by time", function(n) return "scan", {maps(n)}, compose, {window = 99, on = times(n), init = maps(n)} end},
  {"a mean by time", function(n) return "scan", {gaps(n)}, "mean", {window = 90.5, on = times(n) / 2} end},
  {"a window with gaps", function(n) return "scan", {gaps(n)}, nil, {window = 4, min_count = 3, skipnan = true} end},
  {"a zip by time with gaps", function(n)
    return "zip", {gaps(n), gaps(n)}, "max", {window = 200, on = times(n), min_count = 2, skipnan = true}
  end},
  {"a lag", function(n) return "diff", {integers(n, "u8")}, nil, {lag = 6, dtype = "i16"} end},
  {"an edge", function(n) return "diff", {integers(n)}, nil, {lag = 2, edge = 0 / 0} end},
  {"outside", function(n) return "diff", {maps(n)}, compose, {lag = 5, outside = 0x30005} end},
  {"a comparison", function(n) return "diff", {integers(n)}, greater, {outside = 50, edge = true} end},
  {"a lag past the end", function(n) return "diff", {integers(n)}, nil, {lag = math.maxinteger, outside = 1} end},
}

-- One of the calls, with segments of a kind.
function cuttings.make(call, kind, n, mean)
  local name, operands, op, options = call[2](n)
  for key, value in pairs(cuttings.segments[kind](n, mean)) do options[key] = value end
  return {name = name, operands = operands, op = op, options = options}
end

-- The list of its results. `library` is gpulua, or another module with the same functions.
function cuttings.run(call, library)
  local operands = call.operands
  if call.name == "recurrence" then return {library.recurrence(operands[1], operands[2], call.options)} end
  if call.name ~= "zip" then return {library[call.name](operands[1], call.op, call.options)} end
  local zip = gpu.zip(table.unpack(operands))
  return {(library == gpu and zip or library).scan(zip, call.op, call.options)}
end

-- Asserts that `part` is that range of `whole`.
function cuttings.same(part, whole, range, context)
  local got, expected = part:totable(), whole:slice(range[1], range[2]):totable()
  local where = ("%s, positions %d to %d"):format(context, range[1], range[2])
  if part.dtype ~= whole.dtype or #got ~= #expected then
    error(("%s: got %s[%d], expected %s"):format(where, part.dtype, #got, whole.dtype), 2)
  end
  for i, value in ipairs(expected) do
    if got[i] ~= value and (got[i] == got[i] or value == value) then
      error(("%s: at %d got %s, expected %s"):format(where, range[1] + i - 1, got[i], value), 2)
    end
  end
end

return cuttings
