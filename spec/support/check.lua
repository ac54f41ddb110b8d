-- Compares the library with the oracle.
local data = require "spec.support.data"
local operators = require "spec.support.operators"
local oracle = require "spec.support.oracle"
local types = require "spec.support.types"
local gpu = require("spec.support").gpu

local check = {}

local BATCH = 1024 -- elements to one string.pack

local function pack(model)
  local format, parts = types[model.dtype].format, {}
  for i = 1, #model, BATCH do
    local last = math.min(i + BATCH - 1, #model)
    parts[#parts + 1] = string.pack("<" .. format:rep(last - i + 1), table.unpack(model, i, last))
  end
  return table.concat(parts)
end

-- The model as an array, or as a view (one of data.layouts) of a longer one whose other elements are ones.
function check.upload(model, layout)
  if layout == "reversed" then return check.upload(oracle.reverse(model)):reverse() end
  if not layout or layout == "stored" then return gpu.frombytes(pack(model), model.dtype) end
  local step, one = layout == "strided" and 3 or 1, types.element(1, model.dtype)
  local whole = oracle.filled(model.dtype, #model * step + 2, one)
  for i = 1, #model do whole[(i - 1) * step + 2] = model[i] end
  return check.upload(whole):slice(2, -2, step)
end

function check.download(array)
  local t, bytes = types[array.dtype], array:tobytes()
  local model = oracle.zeros(array.dtype, #bytes // t.size)
  for i = 1, #model, BATCH do
    local count = math.min(BATCH, #model - i + 1)
    table.move({string.unpack("<" .. t.format:rep(count), bytes, (i - 1) * t.size + 1)}, 1, count, i, model)
  end
  return model
end

-- Any NaN is as good as another, but -0.0 is not 0.0, nor 1 the same as 1.0.
local function identical(a, b)
  if a ~= b then return a ~= a and b ~= b end
  return math.type(a) == math.type(b) and (a ~= 0 or 1 / a == 1 / b)
end

local function within(ulps, a, b, dtype)
  local epsilon, smallest = 2.0 ^ -52, 2.0 ^ -1074
  if dtype == "f32" then epsilon, smallest = 2.0 ^ -23, 2.0 ^ -149 end
  return b ~= 0 and math.abs(b) < math.huge and math.abs(a - b) <= ulps * math.max(math.abs(b) * epsilon, smallest)
end

local function show(v) return math.type(v) == "float" and ("%.17g (float)"):format(v) or tostring(v) end

-- What differs between an array or Lua value and what is expected of it, or nil.
function check.difference(got, expected, ulps)
  if type(expected) ~= "table" then
    return not identical(got, expected) and ("got %s, expected %s"):format(show(got), show(expected)) or nil
  end
  if got.dtype ~= expected.dtype or #got ~= #expected then
    return ("got %s[%d], expected %s[%d]"):format(got.dtype, #got, expected.dtype, #expected)
  end
  if not ulps and got:tobytes() == pack(expected) then return nil end
  local values = check.download(got)
  for i, v in ipairs(expected) do
    if not identical(values[i], v) and not (ulps and within(ulps, values[i], v, got.dtype)) then
      return ("at %d of %d got %s, expected %s"):format(i, #got, show(values[i]), show(v)), i
    end
  end
end

function check.same(got, expected, context)
  local difference = check.difference(got, expected)
  if difference then error(context and context .. ": " .. difference or difference, 2) end
end

-- Asserts an array's type and elements, given as a script would write them.
function check.holds(array, dtype, list)
  local difference = check.difference(array, data.model(dtype, list))
  if difference then error(difference, 2) end
end

-- An argument in about the words of a script.
function check.describe(v)
  if type(v) ~= "table" then return type(v) == "string" and ("%q"):format(v) or tostring(v) end
  if v.label then return v.label end
  if oracle.is_model(v) then return ("%s[%d]"):format(v.dtype, #v) end
  local fields = {}
  for key, value in pairs(v) do
    fields[#fields + 1] = (math.type(key) and "" or key .. " = ") .. check.describe(value)
  end
  table.sort(fields)
  return "{" .. table.concat(fields, ", ") .. "}"
end

local symbols = {}
for name, source in pairs(operators.symbols) do symbols[name] = assert(load("local a, b = ...; return " .. source)) end

-- The library's and the oracle's function of one name; operators with a symbol go by their names in the oracle.
function check.functions(name)
  return symbols[name] or gpu[name], oracle[name] or function(a, b) return oracle.apply(name, a, b) end
end

local function uploaded(v, layout)
  if type(v) ~= "table" then return v end
  if oracle.is_model(v) then return check.upload(v, layout) end
  local copy = {}
  for key, value in pairs(v) do copy[key] = uploaded(value, layout) end
  return copy
end
check.uploaded = uploaded

-- Asserts that a call gives what the oracle does. `call` is {name, arguments...}, with models for arrays, and
-- optionally the `layouts` to upload them in and the `ulps` that a float may be off by.
function check.agrees(call)
  local run, expect = check.functions(call[1])
  local arguments = table.move(call, 2, #call, 1, {})
  local expected = expect(table.unpack(arguments))
  for _, layout in ipairs(call.layouts or {"stored"}) do
    local difference, at = check.difference(run(table.unpack(uploaded(arguments, layout))), expected, call.ulps)
    if difference then
      local words = {}
      for i, v in ipairs(arguments) do
        words[i] = check.describe(v) .. (at and oracle.is_model(v) and v[at] and " with " .. show(v[at]) or "")
      end
      error(("%s(%s), %s: %s"):format(call[1], table.concat(words, ", "), layout, difference), 2)
    end
  end
end

-- Asserts that element i of a long array is `formula(i)`, at both ends, around each power of two, and at random.
function check.samples(array, formula)
  local n, positions = #array, {1, #array - 1, #array}
  for k = 1, 40 do
    for _, i in ipairs {1 << k, (1 << k) + 1, math.random(n)} do positions[#positions + 1] = math.min(i, n) end
  end
  for _, i in ipairs(positions) do check.same(array[i], formula(i), ("at %d of %d"):format(i, n)) end
end

return check
