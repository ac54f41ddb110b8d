-- Seeded random shapes and chains of views, each written both in Lua and in Python.
local numpy = require "spec.support.numpy"
local support = require "spec.support"
local gpu, random, concat = support.gpu, math.random, table.concat
local with_numpy = numpy.tests(it, pending)

local DTYPES = {u8 = "uint8", i16 = "int16", f16 = "float16", f32 = "float32", i64 = "int64"}
local CASES = support.emulator and 25 or 150

local function any(list) return list[random(#list)] end
local function listed(list) return "{" .. concat(list, ", ") .. "}" end
local function tupled(list) return "(" .. concat(list, ", ") .. (#list > 0 and ",)" or ")") end

local function length_of(shape)
  local length = 1
  for _, extent in ipairs(shape) do length = length * extent end
  return length
end

local function short_shape()
  local shape = {}
  for axis = 1, random(2, 5) do shape[axis] = random(40) == 1 and 0 or random(6) end
  return shape
end

-- Enough elements for tiles, and for a pass to pack its operands, on the device under test.
local function long_shape()
  local shape, left = {}, support.real_gpu and 2000000 or support.emulator and 9000 or 150000
  for _ = 1, random(3) do
    local extent = math.min(any {2, 3, 10, 31, 64, 65, 100, random(300)}, math.max(left // 4, 2))
    table.insert(shape, random(#shape + 1), extent)
    left = left // extent + 1
  end
  table.insert(shape, random(#shape + 1), left)
  return shape
end

-- A value has its shape, and an expression in each language.
local function source(shape, dtype)
  local n, factor = length_of(shape), random(2, 50)
  return {shape = shape,
          lua = ("(gpu.range(1, %d) * %d %% 127):cast '%s'%s:reshape %s"):format(
            n, factor, dtype, random(4) > 1 and ":eval()" or "", listed(shape)),
          python = ("(np.arange(1, %d) * %d %% 127).astype('%s').reshape(%s)"):format(
            n + 1, factor, DTYPES[dtype], tupled(shape))}
end

local function transposed(x)
  local order, from_zero, shape = {}, {}, {}
  for axis = 1, #x.shape do table.insert(order, random(axis), axis) end
  for k, axis in ipairs(order) do from_zero[k], shape[k] = axis - 1, x.shape[axis] end
  return {shape = shape, lua = x.lua .. ":transpose " .. listed(order),
          python = x.python .. ".transpose" .. tupled(from_zero)}
end

local function reversed(x)
  local axis = random(#x.shape)
  return {shape = x.shape, lua = ("%s:reverse {axis = %d}"):format(x.lua, axis),
          python = ("np.flip(%s, %d)"):format(x.python, axis - 1)}
end

local function sliced(x)
  local axis, shape, step = random(#x.shape), {table.unpack(x.shape)}, any {1, 1, 1, 2, 3, -1, -2}
  local low, high = random(shape[axis] // 3 + 1), shape[axis] - random(0, shape[axis] // 3)
  shape[axis] = (high - low) // math.abs(step) + 1
  local before = (":, "):rep(axis - 1)
  return {shape = shape,
          lua = ("%s:slice(%d, %d, %d, {axis = %d})"):format(x.lua, step > 0 and low or high, step > 0 and high or low,
                                                             step, axis),
          python = ("%s[%s%d:%d][%s::%d]"):format(x.python, before, low - 1, high, before, step)}
end

local function viewed(x, most)
  for _ = 1, random(most) do x = any {transposed, transposed, reversed, sliced}(x) end
  return x
end

local function named(name, shape) return {shape = shape, lua = name, python = name} end

local function plus_one(x)
  return {shape = x.shape, lua = "(" .. x.lua .. " + 1)", python = "(" .. x.python .. " + 1)"}
end

local function scanned(x)
  return {shape = x.shape, lua = x.lua .. ":scan 'max'",
          python = ("np.maximum.accumulate(%s.ravel()).reshape(%s)"):format(x.python, tupled(x.shape))}
end

local function reshaped(x)
  local shape = {}
  for _, extent in ipairs(x.shape) do table.insert(shape, random(#shape + 1), extent) end
  return {shape = shape, lua = x.lua .. ":copy():reshape " .. listed(shape),
          python = x.python .. ".reshape" .. tupled(shape)}
end

-- Of a shape that can be broadcast to that one, but not plain, for which NumPy has no rule.
local function narrower(shape, dtype)
  local own = table.move(shape, random(#shape - 1), #shape, 1, {})
  for axis = 1, #own do own[axis] = random(2) == 1 and 1 or own[axis] end
  return any {reversed, plus_one, scanned}(source(own, dtype))
end

local function broadcast(x, dtype)
  local y = narrower(x.shape, dtype)
  return {shape = x.shape, lua = ("gpu.maximum(%s, %s)"):format(y.lua, x.lua),
          python = ("np.maximum(%s, %s)"):format(y.python, x.python)}
end

local function joined(x, dtype)
  local axis, shape, lua, python = random(#x.shape), {table.unpack(x.shape)}, {x.lua}, {x.python}
  for _ = 1, any {1, 1, 2, 5} do
    local own, at = {table.unpack(x.shape)}, random(#lua + 1)
    own[axis] = random(0, 3)
    shape[axis] = shape[axis] + own[axis]
    local part = reversed(source(own, dtype))
    table.insert(lua, at, part.lua)
    table.insert(python, at, part.python)
  end
  return {shape = shape, lua = ("gpu.concat(%s, {axis = %d})"):format(concat(lua, ", "), axis),
          python = ("np.concatenate([%s], %d)"):format(concat(python, ", "), axis - 1)}
end

-- A case is two programs, which leave their outcome in r.
local function reading(shape, dtype)
  local x = viewed(source(shape, dtype), 3)
  for _ = 1, random(0, 3) do
    x = any {plus_one, plus_one, scanned, reshaped, broadcast, joined}(x, dtype)
    if random(3) > 1 then x = viewed(x, 2) end
  end
  return "r = " .. x.lua, "r = " .. x.python
end

local function writing(shape, dtype)
  local r = source(shape, dtype)
  local v = viewed(named("r", shape), 3)
  local own, n = named("v", v.shape), length_of(v.shape)
  local function overlapping()
    return {lua = ("r:slice(1, %d):reshape %s"):format(n, listed(v.shape)),
            python = ("r.ravel()[:%d].reshape%s"):format(n, tupled(v.shape))}
  end
  local values = any {reversed, plus_one, overlapping, function() return narrower(v.shape, dtype) end}(own)
  local write = any {
    {"v:assign(" .. values.lua .. ")", "v[...] = " .. values.python .. ".copy()"},
    {"v:assign(" .. values.lua .. ")", "v[...] = " .. values.python .. ".copy()"},
    {"gpu.map(math.max, v, " .. values.lua .. ", {out = v})", "v[...] = np.maximum(v, " .. values.python .. ")"},
    {"v:scan('max', {out = v})", "v[...] = " .. scanned(own).python},
    {"gpu.scatter(7, gpu.range(1, #v, 3), v)", "v.flat[::3] = 7"},
    {"for i = 1, #v, #v // 9 + 1 do v[i] = v[#v + 1 - i] end",
     "for i in range(0, v.size, v.size // 9 + 1): v.flat[i] = v.flat[v.size - 1 - i]"},
  }
  -- A recipe from before the write keeps the old values.
  return ("r = %s; local v = %s; local old = v + 1; %s; r = gpu.concat(r, old)"):format(r.lua, v.lua, write[1]),
         ("r = %s; v = %s; old = v + 1\n%s\nr = np.append(r, old)"):format(r.python, v.python, write[2])
end

local function agree(seed, count, make_case, make_shape)
  math.randomseed(seed)
  local folder, programs, python = support.folder(), {}, {}
  for k = 1, count do
    programs[k], python[k] = make_case(make_shape(), any {"u8", "i16", "f16", "f32", "i64"})
    python[k] = python[k] .. ("\nopen('%d', 'wb', 0).write(str(list(r.shape)).encode() + r.tobytes())"):format(k)
  end
  numpy.run(folder, ("exec(open(%q).read())"):format(support.file("cases.py", concat(python, "\n"))))
  for k, program in ipairs(programs) do
    local variables = {gpu = gpu, math = math}
    assert(load(program, program, "t", variables))()
    local got = "[" .. concat(variables.r.shape or {#variables.r}, ", ") .. "]" .. variables.r:tobytes()
    assert(got == support.read(folder .. "/" .. k), program)
  end
end

describe("as in NumPy,", function()
  -- Nearly every case is a new kernel. The emulator's tiny device has tiles for short arrays.
  local tier = gpu.tier()
  before_each(function()
    gpu.tier "interpreted"
    if support.emulator then gpu.device "cuda:1" end
  end)
  after_each(function()
    gpu.tier(tier)
    gpu.device(support.device)
  end)

  with_numpy("views of views are read, broadcast and joined", function() agree(1, CASES, reading, short_shape) end)
  with_numpy("views are written", function() agree(2, CASES, writing, short_shape) end)
  with_numpy("long views are read", function() agree(3, CASES // 3, reading, long_shape) end)
  with_numpy("long views are written", function() agree(4, CASES // 5, writing, long_shape) end)
end)
