local check = require "spec.support.check"
local halves = require "spec.support.halves"
local numpy = require "spec.support.numpy"
local support = require "spec.support"
local gpu, fails = support.gpu, support.fails

local with_numpy = numpy.tests(it, pending)
local inf, nan = math.huge, 0 / 0

local function every_value(dtype) return gpu.range(0, 0xFFFF, 1, "u16"):bitcast(dtype):eval() end

-- Asserts the type, and that element i is expected(i).
local function holds(x, dtype, expected)
  assert.are.equal(dtype, x.dtype)
  for i, v in ipairs(x:totable()) do
    if check.difference(v, expected(i)) then check.same(v, expected(i), "at " .. i) end
  end
end

local function same(x, y, context)
  if type(x) ~= "userdata" then return check.same(x, y, context) end
  assert.are.equal(y.dtype, x.dtype, context)
  assert.are.same(y.shape, x.shape, context)
  check.same(x:cast "f64", check.download(y:cast "f64"), context)
end

-- Only the casts have code of their own, so the emulator is spared the compiles of all else.
local function interpret_if_emulated()
  local tier = gpu.tier()
  before_each(function() gpu.tier(support.emulator and "interpreted" or tier) end)
  after_each(function() gpu.tier(tier) end)
end

for _, dtype in ipairs(halves.names) do
  local t = halves[dtype]
  local function round(v) return halves.round(v, dtype) end
  -- The emulator takes a sample, with an odd step so that it has both odd and even neighbours.
  local step = support.scale {cpu = 1, emulator = 37}

  describe("casts of " .. dtype, function()
    it("give the value of every bit pattern", function()
      local x = every_value(dtype):slice(1, -1, step):copy()
      local function value(i) return halves.value((i - 1) * step, dtype) end
      holds(x, dtype, value)
      holds(x:cast "f32", "f32", value)
    end)

    it("round once at, and just beside, the middle between neighbours", function()
      for from, nudge in pairs {f32 = 2 ^ -23, f64 = 2 ^ -52} do
        local list = {inf, -inf, nan, 0.0, -0.0, 1e300, -1e-300}
        for bits = 0, 0x7FFF, step do
          local low, high = halves.value(bits, dtype), math.min(halves.value(bits + 1, dtype), 2.0 ^ (t.most + 1))
          if low == inf or low ~= low then break end
          local middle = (bits % 3 == 0 and -1 or 1) * (low + high) / 2
          table.move({low, middle, middle * (1 + nudge), middle * (1 - nudge)}, 1, 4, #list + 1, list)
        end
        local given = gpu.array(list):cast(from):eval()
        list = given:totable()
        holds(given:cast(dtype), dtype, function(i) return round(list[i]) end)
        local x = gpu.zeros(1, dtype)
        for i = 1, #list, 101 do
          x[1] = list[i]
          check.same(x[1], round(list[i]))
        end
      end
    end)

    it("round integers once", function()
      local top = dtype == "f16" and 14 or 62
      local even, half = 1 << top, 1 << (top - t.precision)
      local given = {even + half, even + half + 1, even + 3 * half - 1, even + 3 * half, -even - half - 1, 0, -3}
      local expected = {even, even + 2 * half, even + 2 * half, even + 4 * half, -even - 2 * half, 0, -3}
      for _, x in ipairs {gpu.array(given):cast(dtype), gpu.array(given, dtype)} do
        holds(x, dtype, function(i) return expected[i] + 0.0 end)
      end
    end)
  end)

  describe(dtype, function()
    interpret_if_emulated()

    it("is cast from and to every type", function()
      local x = gpu.array({-0.0, 0.5, -2.5, 300, nan, -inf}, dtype)
      for _, other in ipairs(require("spec.support.types").all) do
        same(x:cast(other), x:cast("f32"):eval():cast(other), other)
        holds(gpu.array({0, 1}, other):cast(dtype), dtype, function(i) return i - 1.0 end)
      end
      local sizes = {2 ^ 63 + 2 ^ 56, 2 ^ 30 + 2 ^ 23}
      holds(gpu.array({(1 << 63) + (1 << 55) + 1}, "u64"):cast(dtype), dtype, function() return round(sizes[1]) end)
      holds(gpu.array({(1 << 30) + (1 << 22) + 1}, "i32"):cast(dtype), dtype, function() return round(sizes[2]) end)
      holds(gpu.array({1 + 2 ^ -7}, dtype == "f16" and "bf16" or "f16"):cast(dtype), dtype,
            function() return 1 + 2 ^ -7 end)
    end)

    it("promotes as in NumPy, and keeps its type beside a scalar or a list of floats", function()
      local x = gpu.array({1}, dtype)
      for other, common in pairs {bool = dtype, i8 = dtype, u8 = dtype, i16 = "f32", u16 = "f32", i32 = "f64",
                                  u32 = "f64", i64 = "f64", u64 = "f64", f32 = "f32", f64 = "f64",
                                  f16 = "f32", bf16 = "f32"} do
        local y = gpu.array({1}, other)
        holds(x + y, other == dtype and dtype or common, function() return 2.0 end)
        holds(y / x, other == dtype and dtype or common, function() return 1.0 end)
      end
      holds(x * 0.1 + {0.1}, dtype, function() return 2 * round(0.1) end)
      fails(function() return x & 1 end, "bitwise", dtype)
      fails(function() gpu.array({1e39}, dtype) end, "does not fit " .. dtype)
    end)

    it("does not lose a scalar that is beyond its range", function()
      local x = gpu.array({1024}, dtype)
      holds(x / (1 << 20), dtype, function() return 2 ^ -10 end)
      holds(2 ^ -30 * x, dtype, function() return 2 ^ -20 end)
      check.holds(gpu.array({inf, 1}, dtype):le(1e5), "bool", {false, true})
      local edges = gpu.array({0, 1, inf}, dtype)
      assert.are.same({2, 3}, {edges:search(1e-10), edges:search(1e6, {side = "right"})})
    end)

    it("is rounded after each operation", function()
      local x = gpu.random(500, {normal = true, seed = 1, dtype = dtype}):eval()
      local y = (x:reverse() * 100):eval()
      local a, b = x:totable(), y:totable()
      holds(x * y + x, dtype, function(i) return round(round(a[i] * b[i]) + a[i]) end)
      holds((x / y):abs():sqrt(), dtype, function(i) return round(math.abs(round(a[i] / b[i])) ^ 0.5) end)
      holds(x:diff(), dtype, function(i) return round(a[i] - (a[i - 1] or 0)) end)
      holds(x:lt(y), "bool", function(i) return a[i] < b[i] end)
    end)

    it("draws within its bounds", function()
      for _, case in ipairs {{0, 1, {}}, {-3, -1, {min = -3.0, max = -1.0}}, {-1, 0, {min = -1.0, max = 0.0}},
                             {-6e4, 6e4, {min = -6e4, max = 6e4}}} do
        local low, high, options = table.unpack(case)
        options.dtype, options.seed = dtype, 1
        local x = gpu.random(5000, options):eval()
        assert.are.equal(dtype, x.dtype)
        assert.is_true(x:min() >= round(low) and x:max() < round(high))
        assert.are.near((low + high) / 2, x:mean(), (high - low) / 50)
      end
      fails(function() gpu.random(1, {max = 1e39, dtype = dtype}) end, "cannot draw")
      holds(gpu.range(1, 3000, 7, dtype), dtype, function(i) return round(7 * i - 6) end)
    end)

    it("prints the fewest digits that read back", function()
      local x = gpu.array({0.1, -0.0, 3.14, inf, nan}, dtype)
      assert.are.equal(dtype .. "[5] {0.1, -0.0, 3.14, inf, nan}", tostring(x))
      for _, v in ipairs(every_value(dtype):slice(2, 0x7C00, 331):totable()) do
        check.same(round(tonumber(tostring(gpu.array({v}, dtype)):match "{(.*)}")), v)
      end
    end)

    it("passes through CSV and tasks", function()
      local x, path = gpu.array({0.1, -65000, 1e-7, nan}, dtype), support.folder() .. "/x.csv"
      gpu.write_csv(path, {x = x})
      same(gpu.read_csv(path, {types = {x = dtype}}).x, x)
      same(gpu.spawn(function(y) return -y end, x):join(), -x)
      fails(function() gpu.read_csv(support.file("y.csv", "x\n1e39\n"), {types = {x = dtype}}) end, "1e39", dtype)
    end)

    it("refuses to be the type of a sum, and names the cast", function()
      fails(function() gpu.array({1}, dtype):sum {dtype = dtype} end, "accumulates in f32", ":cast()")
    end)

    -- Each is tried on halves, and on the same values as f32. `odd` has ties, both zeros, infinities and NaN. A result
    -- in `half(...)` is that of f32 rounded, and any other is the same.
    local CALLS = [[
      half(odd:tanh()), half(odd:sign()), half(x:round(1)), half(odd % 2), odd:isnan(), odd:isinf(), odd:ge(x)
      half(gpu.minimum(odd, x)), half(odd:clamp(-1, 2)), half(gpu.where(x:gt(0), odd, 2)), x:allclose(x), x:equals(x)
      x:sum(), x:mean {spread = true, dtype = "f32"}, x:scan(), x:scan {exclusive = true, init = 0.1, reverse = true}
      x:sum {by = k}, x:sum {every = 7}, odd:sum {skipnan = true, runs = k}, x:scan {by = k}, x:scan {serial = true}
      x:reduce "mul", x:scan "mul", x:reduce("mul", {by = k}), gpu.recurrence(x, x), gpu.recurrence(0.999, x)
      x:scan {window = 5}, x:scan {window = 100}, half(odd:scan("max", {window = 5})), x:scan("std", {window = 9})
      x:min(), odd:max {skipnan = true}, half(odd:min {by = k}), half(x:max {by = k}), half(odd:max {every = 3})
      half(odd:scan "min"), half(odd:scan("max", {skipnan = true})), half(odd:scan("last", {skipnan = true}))
      half(odd:reduce("first", {by = k})), x:argmax(), odd:argmin(), odd:argmax {by = k}, odd:argmin {skipnan = true}
      x:var(), x:std {by = k}, x:cov(x:reverse()), x:median(), odd:quantile(0.3, {by = k, skipnan = true})
      half(x:mean {by = k, dtype = x.dtype}), half(x:var {every = 9, dtype = final}), odd:distinct(), odd:count()
      half(x:sort()), half(odd:sort()), half(odd:sort {descending = true}), half(odd:sort {by = k})
      odd:argsort(), odd:argsort {descending = true}, gpu.argsort {odd, x}, odd:rank(), half(x:sort {by = k})
      half((odd:top(9))), select(2, x:top(3)), select(2, x:top(2, {by = k})), half(odd:unique()), half((odd:runs()))
      x:sort():search(odd), odd:sort():search(x:cast "f64" + 1e-9), x:sort():search(0.5), k:sort():search(x)
      odd:join {1, 3}, k:sum {by = odd}, k:scan {by = x}, k:sum {runs = odd}, odd:heads(), half(gpu.groups(odd).keys[1])
      odd:lookup(odd:unique()), k:lookup(odd:unique()), x:lookup(odd:unique(), {match = "before", within = 1})
      half(odd:gather(k)), half(odd:select(x:gt(0))), half(odd:shift(2)), half(gpu.concat(odd, x)), half(x:diff "max")
      half(odd:scatter(k, 20)), half(odd:scatter(k, 20, {op = "max"})), half(x:scatter(k, 20, {op = "first"}))
      x:scatter(k, 20, {op = "add"}), x:scatter(k, 20, {op = "mul"}), half(x:scatter(k, odd:copy()))
      half(x:scatter(k, x:copy(), {op = "min"})), half(x:scatter(k, x:copy(), {op = "mul"}))
      half(x:scatter(k, x:slice(1, 0), {op = "add", bounds = "skip"})), half(x:scan {out = x:copy()})
      odd:map(function(v) return v * 0.1 + 1 end), k:map(function(i) return x[i] * 2 end)
      half(x:map(function(v) return v / 3 end, {dtype = x.dtype}))
      half(x:scan(function(a, b) return math.max(a, b) end)), x:rank {by = k}
      rows(x):sum {axis = 1}, rows(x):sum {axis = 2}, rows(x):scan {axis = 1}, rows(x):scan("mul", {axis = 2})
      half(rows(odd):max {axis = 1}), half(rows(odd):scan("min", {axis = 2})), rows(odd):argmax {axis = 2}
      half(rows(odd):sort {axis = 2}), half(rows(odd):sort {axis = 1}), rows(odd):argsort {axis = 2, descending = true}
      half((rows(odd):top(2, {axis = 2}))), rows(x):sort {axis = 2}:search(rows(odd), {axis = 2})
      half(rows(odd):transpose():copy())
      half(rows(x) - rows(x):max {axis = 1}), half(rows(odd):gather({3, 1}, {axis = 2}))
      half(rows(x):scatter(k:slice(1, 20), rows(x):copy(), {axis = 2, op = "max"})), half(rows(x):diff {axis = 1})
      half(rows(x):scatter(k:slice(1, 20), 11, {axis = 2})), half(x:diff "div"), half(x:scan("max", {every = 20}))
      x:map(function(v) while v < 9 do v = v + 1.5 end return v end), half(rows(x):transpose():scan("max", {axis = 2}))
      x:slice(1, 9):scan {carry = carry}, x:scan {carry = carry}, x:sum {carry = other}, x:sum {carry = other}
      half(x:slice(1, 9):scan("max", {carry = carry})), half(x:scan("max", {carry = carry}))]]

    for line in CALLS:gmatch "%S[^\n]*" do
      it("agrees with f32 in " .. line:sub(1, 60), function()
        for _, n in ipairs(support.scale {cpu = {300, 20001}, gpu = {300, 600001}, emulator = {300}}) do
          local x = gpu.random(n, {normal = true, seed = n, dtype = dtype}):eval()
          local k = gpu.random(n, {min = 1, max = 11, seed = 2}):eval()
          local odd = gpu.array({0.0, -0.0, inf, -inf, nan, 1, 1, -2.5, 6e-8, 6e4, 3}, dtype):gather(k:reverse()):eval()
          local function results(own, half)
            local names = {gpu = gpu, math = math, select = select, k = k, carry = {}, other = {}, half = half}
            function names.rows(y) return y:slice(1, n // 20 * 20):reshape {-1, 20} end
            -- A variance is an f64, which would be rounded twice on its way through f32.
            names.final = own == dtype and dtype or "f64"
            names.x, names.odd = x:cast(own):eval(), odd:cast(own):eval()
            return {assert(load("return " .. line, "=calls", "t", names))()}
          end
          local got = results(dtype, function(y) return y end)
          for i, expected in ipairs(results("f32", function(y) return y:cast(dtype) end)) do
            same(got[i], expected, ("result %d at length %d"):format(i, n))
          end
        end
      end)
    end

    it("takes a scatter's exact sum, rounded once", function()
      local values = gpu.array({2 ^ -t.precision, 2 ^ -24, inf, -inf, 1}, dtype)
      -- A long target has its own method.
      for _, length in ipairs {3, (1 << 20) + 1} do
        local target = values:scatter({1, 1, 2, 2, 3}, gpu.full(length, 1, dtype), {op = "add"})
        holds(target:slice(1, 3), dtype, function(i) return ({1 + 2 ^ (1 - t.precision), nan, 2.0})[i] end)
      end
      local count = gpu.scatter(1, gpu.full(5001, 1), gpu.zeros(1, dtype), {op = "add"})
      holds(count, dtype, function() return round(5001) end)
    end)

    it("has means in f32, and lets a function accumulate in its own type", function()
      local x = gpu.full(600, 1000, dtype):eval()
      for _, mean in ipairs {x:mean {every = 300}, x:mean {by = x}, x:scan "mean", x:scan("mean", {window = 4})} do
        holds(mean, "f32", function() return 1000.0 end)
      end
      holds(gpu.full(5, 1.5, dtype):scan(function(a, b) return a * b end), dtype, function(i) return 1.5 ^ i end)
    end)
  end)
end

describe("float16 and NumPy", function()
  interpret_if_emulated()

  with_numpy("agree on every value, on arithmetic, and in files of either byte order", function()
    local folder, x = support.folder(), every_value("f16"):slice(1, -1, support.scale {cpu = 1, emulator = 37})
    local wide = (x:cast "f64" * gpu.random(#x, {seed = 1, min = 0.5, max = 2.0})):eval()
    local function load(name) return gpu.load(("%s/%s.npy"):format(folder, name)) end
    gpu.save(folder .. "/x.npy", x)
    gpu.save(folder .. "/wide.npy", wide)
    numpy.run(folder, [[
np.seterr(all="ignore")
x = np.load("x.npy"); y = np.load("wide.npy").astype("f2")
assert x.dtype == np.float16
for name, value in dict(y=y, big=x.astype(">f2"), single=x.astype("f4"), sum=x + y, product=x * y, ratio=x / y,
                        root=np.sqrt(x), sorted=np.sort(x, kind="stable")).items(): np.save(name, value)]])
    local y = wide:cast "f16"
    for name, value in pairs {y = y, big = x, single = x:cast "f32", sum = x + y, product = x * y, ratio = x / y,
                              root = x:sqrt(), sorted = x:sort()} do
      same(value, load(name), name)
    end
    local parts = {}
    for part in gpu.chunks(folder .. "/big.npy", #x // 3) do parts[#parts + 1] = part end
    same(gpu.concat(table.unpack(parts)), x)
  end)

  it("have no bf16, so that saving it names the cast and leaves no file", function()
    local path = support.folder() .. "/x.npy"
    fails(function() gpu.save(path, gpu.zeros(2, "bf16")) end, "bf16", 'x:cast "f32"')
    fails(function()
      local writer <close> = gpu.writer(path)
      writer:write(gpu.zeros(2, "bf16"))
    end, "bf16", 'x:cast "f32"')
    assert.is_nil(io.open(path))
  end)
end)
