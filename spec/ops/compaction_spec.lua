-- The pass that keeps some elements, under select, find, runs and the reductions with segments.
local check = require "spec.support.check"
local data = require "spec.support.data"
local groups = require "spec.support.groups"
local oracle = require "spec.support.oracle"
local support = require "spec.support"
local gpu, holds, same, upload = support.gpu, check.holds, check.same, check.upload

local n = 40003

--- Stretches where all, half, few and none are true.
local function patchy(length)
  local mean
  return oracle.build("bool", length, function(i)
    if i == 1 or math.random(3000) == 1 then mean = ({1, 2, 300, 1 << 40})[math.random(4)] end
    return math.random(mean) == 1 and 1 or 0
  end)
end

local function positions_of(mask)
  local positions = oracle.build("i64", 0)
  for i = 1, #mask do positions[#positions + 1] = mask[i] == 1 and i or nil end
  return positions
end

local function passes(work) return support.measure(work).passes end

describe("select with out", function()
  local function count() return gpu.full(1, -1, "i32") end

  for _, layout in ipairs {"plain", "reversed"} do
    it("fills the start of a " .. layout .. " array, and leaves the rest", function()
      local x, mask, old = data.random("i16", n), patchy(n), data.random("i32", n + 5)
      local out, total, positions = upload(old, layout ~= "plain" and layout or nil), count(), positions_of(mask)
      assert.is_true(rawequal(out, upload(x):select(upload(mask), {out = out, out_count = total})))
      same(out, oracle.build("i32", #old, function(k) return k <= #positions and x[positions[k]] or old[k] end))
      assert.are.equal(#positions, total[1])
    end)
  end

  it("works in place, on several columns of any kind, and spares those who read them", function()
    local x, words, halves = gpu.array {5, 0, 7, 0}, gpu.array {"a", "b", "c", "d"}, gpu.array({1, 2, 3, 4}, "f16")
    local names, total, doubled = gpu.array {"z", "z", "z", "z"}, count(), x * 2
    gpu.select({x, words, halves}, x:ne(0), {out = {x, names, halves}, out_count = total})
    assert.are.same({{5, 7, 7, 0}, {"a", "c", "z", "z"}, {1, 3, 3, 4}, {2}, {10, 0, 14, 0}},
                    {x:totable(), names:totable(), halves:totable(), total:totable(), doubled:totable()})
  end)

  it("finds positions, or none", function()
    local x, out, total = gpu.array {5, 0, 7, 0}, gpu.zeros(4, "u8"), count()
    assert.are.same({{2, 4, 0, 0}, 2}, {x:eq(0):find {out = out, out_count = total}:totable(), total[1]})
    assert.are.same({{2, 4, 0, 0}, 0}, {x:eq(1):find {out = out, out_count = total}:totable(), total[1]})
    total[1] = 9
    gpu.zeros(0, "bool"):find {out = out, out_count = total}
    assert.are.equal(0, total[1])
  end)

  it("keeps few elements by a mask that could fault", function()
    local x, out, total = gpu.range(1, 100):eval(), gpu.zeros(100, "i64"), count()
    x:select((100 // x):gt(40), {out = out, out_count = total})
    assert.are.same({2, {1, 2, 0}}, {total[1], out:slice(1, 3):totable()})
  end)

  it("writes nothing after a fault or bad options", function()
    local x, out, total = gpu.array {5, 0, 7}, gpu.full(3, 1), count()
    local function refused(words, values, options)
      assert.error_matches(function() gpu.select(values, x:ge(0), options) end, words, 1, true)
    end
    refused("division by zero at position 2", 35 // x, {out = out, out_count = total})
    refused("must be given together", x, {out = out})
    refused("must be given together", x, {out_count = total})
    refused("needs room for all 3", x, {out = out:slice(2), out_count = total})
    refused("one integer", x, {out = out, out_count = gpu.zeros(1)})
    refused("overlap", x, {out = out, out_count = out:slice(3)})
    refused("no entry for column 2", {x, x}, {out = {out}, out_count = total})
    refused("with axis", x, {out = out, out_count = total, axis = 1})
    refused("text values cannot be written", gpu.array {"a", "b", "c"}, {out = out, out_count = total})
    assert.error_matches(function()
      gpu.zeros(256, "bool"):find {out = gpu.zeros(256), out_count = gpu.zeros(1, "u8")}
    end, "cannot hold 256")
    assert.are.same({1, 1, 1, -1}, gpu.concat(out, total):totable())
  end)
end)

describe("select", function()
  for _, dtype in ipairs {"u8", "i16", "i32", "f64"} do
    it("keeps dense and sparse stretches of " .. dtype .. " in order", function()
      local x, mask = data.random(dtype, n), patchy(n)
      same(upload(x):select(upload(mask)), groups.pick(x, positions_of(mask)))
    end)
  end

  for _, dtype in ipairs {"u8", "i64"} do
    it("keeps results of a scan of " .. dtype .. ", in its pass", function()
      local x, mask = data.random(dtype, n), patchy(n)
      local scanned, flags, kept = upload(x):scan "xor", upload(mask), nil
      assert.are.equal(1, passes(function() kept = scanned:select(flags) end))
      same(kept, groups.pick(oracle.scan(x, "xor"), positions_of(mask)))
    end)
  end

  it("keeps what is computed after a scan from another array", function()
    local x, mask = data.between("i64", n, -9, 9), patchy(n)
    local sums, positions = oracle.scan(x, "add"), positions_of(mask)
    same((upload(x):scan() - upload(x, "reversed")):select(upload(mask)),
         oracle.build("i64", #positions, function(k) return sums[positions[k]] - x[positions[k]] end))
  end)

  it("takes a reversed scan, and a mask that holds a scan", function()
    local x = gpu.array {3, 1, 4, 1, 5}
    holds(x:scan {reverse = true}:select(x:gt(1)), "i64", {14, 10, 5})
    holds(x:select(x:scan "max":eq(x)), "i64", {3, 4, 5})
    local sums = x:scan()
    holds(sums:select(sums:gt(4)), "i64", {8, 9, 14})
  end)

  it("takes several columns in one pass", function()
    local x, y, mask = data.random("u8", n), data.random("f64", n), patchy(n)
    local columns, flags, a, b = {upload(x), upload(y, "reversed")}, upload(mask), nil, nil
    assert.are.equal(1, passes(function() a, b = gpu.select(columns, flags) end))
    same(a, groups.pick(x, positions_of(mask)))
    same(b, groups.pick(y, positions_of(mask)))
    support.fails(function() gpu.select({a, columns[1]}, a:gt(0)) end, "a column has length " .. n)
  end)

  support.unless_emulated("keeps each of eight columns' kind, and a scan's bits", function()
    local x = gpu.random(n, {seed = 1}):eval()
    local mask, days = x:gt(0.5), gpu.range(1, n):cast "date"
    local columns = {x:scan(), days, gpu.array {"a", "b"}:gather(gpu.range(1, n) % 2 + 1), x, x * 2, x * 3, -x, x + 1}
    local kept, rows = {gpu.select(columns, mask)}, mask:find()
    assert.are.equal(8, #kept)
    for k, column in ipairs(columns) do
      assert.are.equal(column.kind, kept[k].kind)
      assert.is_true(kept[k]:equals(column:eval():gather(rows)))
    end
  end)

  it("raises a fault in the mask or in an element that is kept, and holds no memory after it", function()
    local divisors = gpu.array {2, 0, 5, 0}
    local quotients, last_two = 10 // divisors, gpu.array {false, false, true, true}
    local positive = quotients:gt(0)
    support.collect()
    local live = gpu.pool.stats().live_bytes
    support.fails(function() return quotients:select(last_two) end, "division by zero at position 4")
    support.fails(function() return divisors:select(positive) end, "division by zero at position 2")
    assert.are.equal(live, gpu.pool.stats().live_bytes)
  end)
end)

describe("a compaction", function()
  it("takes one pass, with the recipes of its inputs", function()
    local x = gpu.range(1, n):eval()
    assert.are.equal(1, passes(function() (x * 3):select((x & 1):eq(0)) end))
    assert.are.equal(1, passes(function() x:gt(7):find() end))
    assert.are.equal(1, passes(function() (x >> 4):runs() end))
    assert.are.equal(1, passes(function() gpu.segments {runs = x >> 4} end))
    assert.are.equal(1, passes(function() (x * 3):sum {runs = x >> 4} end))
    local function both(a1, b1, a2, b2) return a1 + a2, b1 | b2 end
    assert.are.equal(1, passes(function() gpu.zip(x, x):reduce(both, {every = 5}) end))
  end)

  it("fits its widest results into little shared memory", function()
    local x = (gpu.range(1, n) // 30000):to(support.emulator and "cuda:1" or support.device):eval()
    local values, counts = x:runs()
    assert.are.same({{0, 1}, {29999, n - 29999}}, {values:totable(), counts:totable()})
  end)

  it("leaves a short result no more memory than it needs", function()
    local length = 1 << 17
    support.collect()
    local live = gpu.pool.stats().live_bytes
    local found = gpu.range(1, length):gt(length - 2):find()
    assert.is_true(gpu.pool.stats().live_bytes - live <= 4096)
    holds(found, "i64", {length - 1, length})
  end)

  it("counts first where there is no room for every element", function()
    assert.are.equal("i64[2] {131071, 131072}\t0\n", support.output {"-e", [[
      gpu.pool.configure {limit_bytes = 1 << 19}
      local positions = gpu.range(1, 1 << 17)
      print(positions:gt((1 << 17) - 2):find(), #positions:gt(1 << 17):find())]]})
  end)

  it("gives the bits of the stored scan, in a float sum with segments", function()
    local length = support.scale {cpu = 2000003, emulator = 100003, gpu = 20000003}
    local x = (gpu.random(length, {seed = 1}) - 0.5):cast "f32":eval()
    local keys = (gpu.range(1, length) // 30011):eval()
    local expected = x:scan {runs = keys}:eval():gather(keys:tails():find())
    assert.is_true(x:sum {runs = keys}:tobytes() == expected:tobytes())
  end)
end)
