local check = require "spec.support.check"
local data = require "spec.support.data"
local groups = require "spec.support.groups"
local operators = require "spec.support.operators"
local oracle = require "spec.support.oracle"
local support = require "spec.support"
local gpu, holds, same, uploaded = support.gpu, check.holds, check.same, check.uploaded

-- Folds each window afresh. `identity` is for an exclusive scan without init.
local function windows(x, f, options, identity)
  return groups.apply(x, options, function(part, positions)
    local init = options.init
    if type(init) == "table" then init = init[positions[options.reverse and #positions or 1]] end
    if options.reverse then part = oracle.reverse(part) end
    local result = oracle.build(x.dtype, #part, function(i)
      local last, total = options.exclusive and i - 1 or i, init
      for j = math.max(1, last - options.window + 1), last do total = total and f(total, part[j]) or part[j] end
      return total or identity
    end)
    return options.reverse and oracle.reverse(result) or result
  end)
end

-- Composes two maps v -> a * v + b modulo 2^16, each packed as a << 16 | b. It does not commute.
local function compose(p, q)
  return ((p >> 16) * (q >> 16) & 0xFFFF) << 16 | (q >> 16) * (p & 0xFFFF) + (q & 0xFFFF) & 0xFFFF
end

local function maps(n)
  return oracle.build("i64", n, function() return math.random(0, 0xFFFFFFFF) | 0x10000 end)
end

local n = support.scale {cpu = 1201, emulator = 601}

describe("a window", function()
  for _, op in ipairs(support.scale {cpu = data.operators "i64", emulator = {"add"}}) do
    it("of " .. op .. " is right for any width", function()
      local x = data.for_operator(op, "i64", 300)
      for _, width in ipairs {1, 2, 3, 64, 299, 300, 301, 1 << 50} do
        same(check.upload(x):scan(op, {window = width}), windows(x, operators.on(op, "i64"), {window = width}))
      end
    end)
  end

  local variants = {{}, {reverse = true}, {exclusive = true, init = 0x30005}, {init = 0x30005}}
  for _, more in ipairs(support.scale {cpu = variants, emulator = {variants[2]}}) do
    for _, kind in ipairs(support.scale {cpu = groups.kinds, emulator = {"by"}}) do
      it(("keeps the order of a function's operands, with %s and %s"):format(kind, check.describe(more)), function()
        local x = maps(n)
        for _, shape in ipairs {{1, 3}, {4, 1}, {5, 12}, {33, 400}} do
          local options = groups.random(kind, n, shape[2], more)
          options.window = shape[1]
          same(check.upload(x):scan(compose, uploaded(options)), windows(x, compose, options))
        end
      end)
    end
  end

  it("starts an exclusive scan from the identity", function()
    local x, options = data.random("i16", n), groups.random("runs", n, 20, {window = 6, exclusive = true})
    same(check.upload(x):scan("min", uploaded(options)), windows(x, math.min, options, 32767))
  end)

  it("is preceded by an init array's value at the first element met in its segment", function()
    for _, exclusive in ipairs(support.scale {cpu = {false, true}, emulator = {true}}) do
      local x = maps(n)
      local options = groups.random("heads", n, 20, {window = 6, reverse = true, exclusive = exclusive, init = maps(n)})
      same(check.upload(x):scan(compose, uploaded(options)), windows(x, compose, options))
    end
  end)

  it("spans many tiles", function()
    local length = support.scale {cpu = 300000, emulator = 40000}
    local width = length // 3 + 1
    check.samples(gpu.range(1, length):scan {window = width}:eval(), function(i)
      local count = math.min(i, width)
      return count * (2 * i - count + 1) // 2
    end)
  end)

  -- Around the lengths at which a GPU's pass changes: a thread's run, a warp's halo, the block, and the widest.
  local WIDTHS = {2, 5, 17, 18, 19, 35, 36, 52, 137, 512, 513, 514, 1025, 1026, 2049, 2050, 4100, 8192, 8193}
  local long = support.scale {cpu = 40001, emulator = 19001, quick = 9001}

  it("is right at every place of a tile", function()
    local x = maps(long)
    for _, width in ipairs(WIDTHS) do check.agrees {"scan", x, compose, {window = width}} end
  end)

  it("is so too when it is exclusive and has segments", function()
    local x, heads = maps(long), data.flags(long, 5000)
    for _, width in ipairs(WIDTHS) do
      check.agrees {"scan", x, compose, {window = width, exclusive = true, init = 0x30005, heads = heads}}
    end
  end)

  it("is right for narrow and wide rows", function()
    local x = data.random("u8", long // 3)
    local stored = check.upload(x)
    for _, width in ipairs {3, 9, 10, 28, 500} do
      local sums = oracle.scan(x, "add", {window = width})
      same(stored:scan {window = width, dtype = "u8"}, oracle.cast(sums, "u8"))
      local floats, _, integers = gpu.zip(stored:cast "f32", stored, stored):scan {window = width}
      same(floats, oracle.cast(sums, "f32"))
      same(integers, sums)
    end
  end)

  it("puts -0 below 0, and lets NaN win", function()
    for _, dtype in ipairs(support.scale {cpu = {"f32", "f64"}, emulator = {"f32"}}) do
      local x = gpu.array({-0.0, 0.0, -0.0, -0.0, 0 / 0, -1, -2}, dtype)
      holds(x:scan("max", {window = 2}), dtype, {-0.0, 0.0, 0.0, -0.0, 0 / 0, 0 / 0, -1})
      holds(x:scan("min", {window = 2}), dtype, {-0.0, -0.0, -0.0, -0.0, 0 / 0, 0 / 0, -2})
    end
  end)

  it("gives the same bits whatever is fused with it, or overwritten", function()
    local x = gpu.random(long, {seed = 5, dtype = "f32"}):eval()
    local function window(v, out) return v:scan {window = 300, out = out} end
    local stored, copy = window(x):eval(), x:copy():eval()
    assert.is_true((window(x:cast "f64":cast "f32") - x:cast "f64"):equals(stored - x:cast "f64"))
    assert.are.equal(stored:max(), window(x):max())
    assert.is_true(window(x):select(x:lt(0.5)):equals(stored:select(x:lt(0.5))))
    assert.is_true(window(copy, copy):equals(stored))
  end)

  it("takes one pass on a GPU, and no memory, while it is short", function()
    if support.cpu then return pending "the CPU takes two scans" end
    local x, out = gpu.range(1, 1 << 16):eval(), gpu.zeros(1 << 16, "i64"):eval()
    local cost = support.measure(function() x:scan(compose, {window = 1000, every = 5000, out = out}) end)
    assert.are.equal(1, cost.passes)
    support.allocates(cost, 8 * #x)
  end)

  it("fits a device with little shared memory", function()
    if not support.emulator then return pending "needs the emulator" end
    local x = data.random("u8", 3000)
    for _, width in ipairs {40, 513} do
      same(check.upload(x):to "cuda:1":scan("max", {window = width}), windows(x, math.max, {window = width}))
    end
  end)

  it("shows its function nothing but real elements", function()
    local function strict(a, b) return math.min(a, b) + 0 * (1 // a) + 0 * (1 // b) end
    local x = data.between("i64", n, 1, 99)
    local options = groups.random("runs", n, 9, {window = 4, exclusive = true, init = 50})
    same(check.upload(x):scan(strict, uploaded(options)), windows(x, math.min, options))
  end)

  it("forgets an infinity or a NaN that has left it", function()
    holds(gpu.scan({1, math.huge, 2, 3, 0 / 0, 4, 5}, {window = 2}), "f64",
          {1, math.huge, math.huge, 5, 0 / 0, 0 / 0, 9})
  end)

  it("takes a zip", function()
    local function affine(a1, b1, a2, b2) return a1 * a2, a2 * b1 + b2 end
    local zip, out = gpu.zip({2, 3, 4, 5}, {1, 1, 1, 1}), {gpu.zeros(4, "i64"), gpu.zeros(4)}
    local a, b = zip:scan(affine, {window = 2})
    holds(a, "i64", {2, 6, 12, 20})
    holds(b, "i64", {1, 4, 5, 6})
    zip:scan(affine, {window = 2, exclusive = true, reverse = true, init = {1, 1}, out = out})
    holds(out[1], "i64", {12, 20, 5, 1})
    holds(out[2], "f64", {16, 25, 6, 1})
  end)

  it("follows the rules for types, and writes over its input", function()
    local x = gpu.array({200, 100, 100, 1}, "u8")
    holds(x:scan {window = 2}, "i64", {200, 300, 200, 101})
    holds(x:scan {window = 2, dtype = "u8"}, "u8", {200, 44, 200, 101})
    holds(x:gt(150):scan("or", {window = 2}), "bool", {true, true, false, false})
    assert.are.equal(x, x:scan("max", {window = 2, out = x}))
    holds(x, "u8", {200, 200, 100, 100})
    holds(x:slice(1, 0):scan {window = 2}, "i64", {})
  end)

  it("slides over the widest zip", function()
    local list = {}
    for k = 1, 8 do list[k] = gpu.array({k, 10 * k, 100 * k}, "i16") end
    local results = {gpu.zip(table.unpack(list)):scan(function(a, b, c, d, e, f, g, h, A, B, C, D, E, F, G, H)
      return a + A, b + B, c + C, d + D, e + E, f + F, g + G, h + H
    end, {window = 2})}
    for k = 1, 8 do assert.are.same({k, 11 * k, 110 * k}, results[k]:totable()) end
  end)
end)
