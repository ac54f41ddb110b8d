-- Run by every rank: cases.lua FOLDER. Each rank makes the same whole arrays, and compares its part of a result with
-- that of one process. Rank 0 prints the name of each group that has passed.
local cuttings = require "spec.support.cuttings"
local mpi = require "gpulua.mpi"
local support = require "spec.support"
local gpu, random, part, same = support.gpu, math.random, cuttings.part, cuttings.same

local folder, N = arg[1], 60
-- A GPU compiles a kernel for each shape, so it gets a choice of the cases: this slice of them, as "K/COUNT".
local slice, slices = (os.getenv "SPEC_SLICE" or "1/1"):match "(%d+)/(%d+)"
local case_number = 0

local function case(work, ...)
  case_number = case_number + 1
  math.randomseed(case_number)
  if (case_number - slice) % slices == 0 then work(...) end
end

local function own_range(n) return cuttings.ranges(n, mpi.size)[mpi.rank + 1] end

local function even_range(n)
  local function before(rank) return rank * (n // mpi.size) + math.min(rank, n % mpi.size) end
  return {before(mpi.rank) + 1, before(mpi.rank + 1)}
end

local function with(options, more)
  for name, value in pairs(more) do options[name] = value end
  return options
end

local groups = {}
local function group(name, work) groups[#groups + 1] = {name, work} end

local function elementwise(call, kind, more)
  for _, mean in ipairs {2, 9, 70} do
    local whole, range = cuttings.make(call, kind, N, mean), own_range(N)
    with(whole.options, more(whole.name))
    local expected = cuttings.run(whole, gpu)
    for k, result in ipairs(cuttings.run(part(whole, range), mpi)) do
      same(result, expected[k], range, ("%s by %s"):format(call[1], kind))
    end
  end
end

local function forwards() return {} end
local function backwards(name) return name == "diff" and {side = "right"} or {reverse = true} end
local function partial(name) return with(random(2) == 1 and backwards(name) or {}, {valid = random(0, N)}) end

group("scans and differences", function()
  for _, call in ipairs(cuttings.calls) do
    local name, _, _, options = call[2](1)
    for _, kind in ipairs(name == "recurrence" and {} or cuttings.kinds) do
      case(elementwise, call, kind, forwards)
      if not options.on then case(elementwise, call, kind, backwards) end
      if name == "diff" and call[1] ~= "a comparison" then case(elementwise, call, kind, partial) end
    end
  end
  case(function()
    local x, range = gpu.range(N, 1, -1, "u8"), own_range(N)
    same(mpi.diff(part(x, range), {edge = -1}), gpu.full(N, -1, "i16"), range, "an unsigned difference")
    local gaps = mpi.gather(part(x, range), {N, 0}, {bounds = "skip", fill = 0 / 0})
    assert(gaps[1] == 1 and gaps[2] ~= gaps[2], "a fill of NaN is lost")
  end)
  case(function()
    local totals = mpi.scan({1}, {init = gpu.array {254}, dtype = "i8"})
    assert(totals[1] == mpi.rank - 1, "an array of inits does not wrap")
  end)
  case(function()
    local a, b, range = cuttings.odd(N), cuttings.odd(N), own_range(N)
    local own = part({a, b}, range)
    local first, second = mpi.scan(gpu.zip(own[1], own[2]), cuttings.affine, {out = {nil, own[2]}})
    assert(first == nil and second == own[2])
    same(second, select(2, gpu.zip(a, b):scan(cuttings.affine)), range, "a gap in out")
  end)
end)

group("chunks with a carry", function()
  for k, call in ipairs(cuttings.calls) do
    case(function()
      local whole, carry = cuttings.make(call, cuttings.kinds[k % #cuttings.kinds + 1], N, 9), {}
      local expected = cuttings.run(whole, gpu)
      for _, chunk in ipairs(whole.name == "recurrence" and {} or cuttings.ranges(N, 3)) do
        local range = own_range(chunk[2] - chunk[1] + 1)
        range = {range[1] + chunk[1] - 1, range[2] + chunk[1] - 1}
        local own = part(whole, range)
        own.options.carry = carry
        for column, result in ipairs(cuttings.run(own, mpi)) do same(result, expected[column], range, call[1]) end
      end
    end)
  end
end)

group("signed zeros and dates", function()
  case(function()
    local zeros, range = gpu.full(N, -0.0), even_range(N)
    assert(mpi.scan(part(zeros, range)):tobytes() == part(zeros, range):tobytes(), "a scan of -0.0")
    assert(part(zeros:scan {exclusive = true}, range):tobytes()
             == mpi.scan(part(zeros, range), {exclusive = true}):tobytes(), "an exclusive scan of -0.0")
    assert((1 / mpi.reduce(part(zeros, range), {every = N})):lt(0):all(), "a sum of -0.0")
  end)
  case(function()
    local days = gpu.read_csv(support.file("days.csv", "day\n" .. ("2021-12-31\n"):rep(N))).day
    local x, map = part(days, even_range(N)), part(gpu.range(N, 1, -1), even_range(N))
    for k, result in ipairs {mpi.gather(x, map), mpi.scatter(x, map, N), mpi.scatter(x, map, x:copy()),
                             mpi.scan(x, "max"), mpi.scan(x, "first", {window = 3}), mpi.reduce(x, "min", {every = 7}),
                             (mpi.scan(x, "last", {reverse = true, out = x:copy()}))} do
      assert(tostring(result):find "{2021%-12%-31", ("result %d is %s"):format(k, result))
    end
    assert(not tostring(mpi.scan(x, {window = 1})):find "2021%-", "a sum is dates")
  end)
end)

-- A segment's result is on the rank that has its last element.
local function ends_in(options, range)
  local firsts, lengths = gpu.segments({runs = options.runs, heads = options.heads, every = options.every}, N)
  local lasts = firsts + lengths - 1
  return {lasts:lt(range[1]):sum() + 1, lasts:le(range[2]):sum()}
end

local function reduction(op, make, kind, has_where)
  for _, mean in ipairs {2, 9, 70} do
    local x, options, range = make(N), cuttings.segments[kind](N, mean), own_range(N)
    if has_where then with(options, {where = cuttings.integers(N):lt(40), init = x[1]}) end
    local got, expected = mpi.reduce(part(x, range), op, part(options, range)), x:reduce(op, options)
    if kind == "none" then
      assert(got == expected, ("a reduction gives %s, not %s"):format(got, expected))
    else
      same(got, expected, ends_in(options, range), "a reduction by " .. kind)
    end
  end
end

local function bytes(n) return cuttings.integers(n, "u8") end
local function words(n) return cuttings.keys(n, 1, {"ant", "bee", "", "dog"}) end

-- The mean is 10^8 times the spread, and a few values are no numbers.
local function statistic(op, kind, more)
  local x, range = cuttings.integers(N) / 8 + 1e9, own_range(N)
  local options = kind == "by" and {by = cuttings.integers(N) % 9} or cuttings.segments[kind](N, 9)
  if more then
    x[random(N)], x[random(N)] = 0 / 0, kind == "none" and 0 / 0 or math.huge
    with(options, {skipnan = true, where = cuttings.integers(N):lt(60), empty = -1, ddof = op ~= "mean" and 0 or nil})
  end
  local own = part(options, range)
  own.by = own.by and mpi.groups(own.by)
  local got, expected = mpi.reduce(part(x, range), op, own), x:reduce(op, options)
  if kind ~= "none" and kind ~= "by" then expected = expected:slice(table.unpack(ends_in(options, range))) end
  got, expected = table.unpack(kind == "none" and {gpu.array {got}, gpu.array {expected}} or {got, expected})
  assert(got:fillnan(-2):allclose(expected:fillnan(-2), {rtol = 1e-12, atol = 0}),
         ("%s by %s gives %s, not %s"):format(op, kind, got, expected))
end

group("reductions", function()
  for _, kind in ipairs {"by", table.unpack(cuttings.kinds)} do
    case(statistic, "var", kind, false)
    case(statistic, "std", kind, true)
    case(statistic, "mean", kind, true)
  end
  for _, kind in ipairs(cuttings.kinds) do
    for _, call in ipairs {{"add", bytes}, {"min", bytes}, {cuttings.compose, cuttings.maps}, {"first", words}} do
      case(reduction, call[1], call[2], kind, false)
      case(reduction, call[1], call[2], kind, true)
    end
  end
  case(function()
    local a, b, range = cuttings.odd(N), cuttings.odd(N), own_range(N)
    local got = {mpi.reduce(gpu.zip(part(a, range), part(b, range)), cuttings.affine)}
    local expected = {gpu.zip(a, b):reduce(cuttings.affine)}
    assert(got[1] == expected[1] and got[2] == expected[2])
    assert(mpi.reduce({}, "min", {empty = 9}) == 9)
    assert(mpi.reduce {} == 0 and mpi.reduce({}, "max", {init = 4}) == 4)
    assert(mpi.reduce(mpi.rank == mpi.size - 1 and {0.5, 2} or {}) == 2.5)
  end)
end)

-- Of all sizes and both signs, with ties, sums that overflow on the way, and what is no number.
local function wild_floats(n)
  local pools = {{1, 2 ^ -53, 2 ^ -24, 2 ^ -95, -2 ^ -95, 2 ^ -96, 1.75}, {-0.0}, {1e308, -1e308, 1e290},
                 {5e-324, -1e-310}, {math.huge, 1, 0 / 0, 2, 3, -math.huge, 4, 5, 6, 7}, {-1, 1, -0.0}}
  local values, keys = {}, {}
  for i = 1, n do
    keys[i] = random(#pools + 3)
    local pool = pools[keys[i]]
    values[i] = pool and pool[random(#pool)] or (random() - 0.5) * 2.0 ^ random(-60, 60)
  end
  return gpu.array(values, "f64"), gpu.array(keys)
end

local function same_bits(got, expected, context)
  same(got, expected, {1, #expected}, context)
  if got.kind == "number" then assert(got:tobytes() == expected:tobytes(), context .. ": the bits differ") end
end

local function by_groups(x, keys, op, options)
  local range = own_range(#x)
  local own = with(part(options, range), {by = mpi.groups(part(keys, range))})
  same_bits(mpi.reduce(part(x, range), op, own), x:reduce(op, with(options, {by = keys})), op .. " by groups")
end

group("groups", function()
  case(function()
    local keys, range = {words(N), cuttings.integers(N) % 3}, own_range(N)
    local got, expected = mpi.groups(part(keys, range)), gpu.groups(keys)
    assert(#got == #expected and #mpi.groups {} == 0 and #mpi.reduce({}, {by = mpi.groups {}}) == 0)
    for k = 1, 2 do same_bits(got.keys[k], expected.keys[k], "keys") end
    same_bits(got.counts, expected.counts, "counts")
    same(got.ids, expected.ids, range, "ids")
    local a, b = cuttings.odd(N), bytes(N)
    local sums = {mpi.reduce(gpu.zip(part(a, range), part(b, range)), {by = got, init = {1, 2}})}
    same_bits(sums[1], a:sum {by = keys, init = 1}, "a zip")
    same_bits(sums[2], b:sum {by = keys, init = 2}, "a zip")
  end)
  for _, call in ipairs {{"add", bytes}, {"min", bytes}, {"xor", bytes}, {"first", words}, {"max", words},
                         {"mean", bytes}, {"mul", function(n) return cuttings.integers(n) % 3 / 2 end}} do
    case(function()
      local x, keys = call[2](N), cuttings.integers(N) % 9
      by_groups(x, keys, call[1], {})
      by_groups(x, keys, call[1], {where = keys:gt(2) & cuttings.integers(N):lt(70), empty = x[1]})
    end)
  end
  for _, dtype in ipairs {"f64", "f32", "f64", "f64", "f16", "bf16"} do
    case(function()
      local x, keys = wild_floats(3 * N)
      x = x:cast(dtype)
      by_groups(x, keys, "add", {})
      by_groups(x, keys, "add", {skipnan = true, init = 0.1, where = keys:ne(7)})
      by_groups(x, keys, "max", {skipnan = true, empty = 0})
      by_groups(x:clamp(-1e30, 1e30), keys, "mean", {skipnan = true})
      by_groups(x, keys, "mean", {skipnan = true, dtype = "f32"})
      local range = own_range(#x)
      same(mpi.scatter(part(x, range), part(keys, range), 9, {op = "add"}), x:scatter(keys, 9, {op = "add"}),
           even_range(9), "an exact scatter")
    end)
  end
  case(function()
    local x, range = gpu.range(1, N, 1, "bf16") * 3, own_range(N)
    same(mpi.scan(part(x, range)), x:scan(), range, "a running sum of halves")
    same(mpi.scan(part(x, range), "max", {reverse = true}), x:scan("max", {reverse = true}), range, "their maximum")
    by_groups(x, x % 7, "mean", {dtype = "f16"})
  end)
  case(function()
    -- The total is a tie but for a bit that lies more than 96 below its first.
    local x = gpu.concat(gpu.full(4096, 1.0), {2 ^ -41, 2 ^ -95})
    by_groups(gpu.concat(x, -x), gpu.range(1, 2 * #x):gt(#x), "add", {})
  end)
  case(function()
    local days, keys = (cuttings.integers(N) * 86400):cast "date", cuttings.integers(N) % 9
    by_groups(days, keys, "max", {})
    by_groups(days:shift(7), keys, "min", {skipnan = true, empty = 0})
    by_groups(keys, days:shift(7), "add", {})
    local x, other = wild_floats(N)
    by_groups(x:clamp(-1e30, 1e30):cast "f32", other, "add", {dtype = "f64", where = other:gt(2), empty = 0 / 0})
  end)
  case(function()
    local x, range = cuttings.integers(N), own_range(N)
    same(mpi.scan(part(x, range), "mean"), x:scan "mean", range, "a running mean")
  end)
end)

local INDEXINGS = {
  {1, 20, forwards},
  {0, 19, function() return {base = 0} end},
  {-30, 50, function() return {bounds = "wrap"} end},
  {-3, 25, function() return {bounds = "clamp"} end},
  {-3, 25, function() return {bounds = "skip"} end},
  {1, 20, function() return {where = cuttings.integers(N):lt(50)} end},
}

local function map_for(indexing) return cuttings.integers(N) % (indexing[2] - indexing[1] + 1) + indexing[1] end

group("gathers", function()
  for _, indexing in ipairs(INDEXINGS) do
    for _, source in ipairs {{bytes, 7}, {cuttings.odd}, {words, "none"}, {words}} do
      case(function()
        local x, map, options, range = source[1](20), map_for(indexing), indexing[3](), own_range(N)
        options.fill = source[2]
        same(mpi.gather(part(x, own_range(20)), part(map, range), part(options, range)), x:gather(map, options), range,
             "a gather")
      end)
    end
  end
end)

local function floats(n) return cuttings.integers(n) / 7 end

group("scatters with duplicates", function()
  for _, indexing in ipairs(INDEXINGS) do
    for _, call in ipairs {{bytes}, {bytes, "first"}, {bytes, "add"}, {floats, "max"}, {words},
                           {cuttings.maps, cuttings.compose}} do
      case(function()
        local values, map, options, range = call[1](N), map_for(indexing), indexing[3](), own_range(N)
        options.op = call[2]
        local own = part({values, map, options}, range)
        same(mpi.scatter(own[1], own[2], 20, own[3]), values:scatter(map, 20, options), even_range(20), "a new target")
        local target, slots = call[1](20), own_range(20)
        local own_target = part(target, slots)
        assert(mpi.scatter(own[1], own[2], own_target, own[3]) == own_target)
        same(own_target, values:scatter(map, target, options), slots, "a target")
      end)
    end
  end
  case(function()
    local counts = mpi.scatter(1, {1, 4, 4}, 4, {op = "add"})
    same(counts, gpu.array {1, 0, 0, 2} * mpi.size, even_range(4), "a histogram")
  end)
end)

-- Unlike `same`, this sees every digit of dates, and their kind.
local function exactly(got, whole, range, context)
  same(got, whole, range, context)
  local expected = whole:slice(range[1], range[2])
  assert(got.kind == whole.kind and not got.shape, context .. ": the kind or shape differs")
  assert(got.kind ~= "date" or (got:eq(expected) | expected:isnan()):all(), context .. ": the dates differ")
end

-- `own` is that range of `x`, in any unit.
local function compare(name, x, own, range, op, options)
  local got, expected = mpi[name](own, op, part(options, range)), x[name](x, op, options)
  local context = ("case %d, %s %s"):format(case_number, name, op)
  if type(expected) == "userdata" then
    return exactly(got, expected, name == "reduce" and ends_in(options, range) or range, context)
  end
  local is_same = got == expected and math.type(got) == math.type(expected) or got ~= got and expected ~= expected
  assert(is_same, ("%s: got %s, expected %s"):format(context, got, expected))
end

local STAMP = "2024-03-01T10:00:0"
local STAMPS = {
  {STAMP .. "1", STAMP .. "2"},
  {STAMP .. "1.001", STAMP .. "1.002", ""},
  {STAMP .. "1.000000001", STAMP .. "1.000000002", STAMP .. "1.000000003"},
}

-- The whole, this rank's part, and its range. Each rank reads its own strings, so the parts differ in their units and
-- gaps, and an empty one is no dates at all. `choices` puts all ranks on one entry of STAMPS.
local function stamps(choices)
  local ranges, strings, first = cuttings.ranges(N, mpi.size), {}, random(3)
  for rank, range in ipairs(ranges) do
    local own = choices or STAMPS[(first + rank) % 3 + 1]
    for i = range[1], range[2] do strings[i] = own[random(#own)] end
  end
  local range = ranges[mpi.rank + 1]
  local own = gpu.array(table.move(strings, range[1], range[2], 1, {}))
  return gpu.array(strings):cast "date", #own > 0 and own:cast "date" or own, range
end

local function compare_all(x, own, range, op, init)
  local keys = cuttings.keys(N, 9)
  for _, options in ipairs {{}, {reverse = true, runs = keys}, {exclusive = true, init = init}, {window = 4},
                            {init = x:reverse(), every = 25}, {skipnan = true, reverse = true}} do
    compare("scan", x, own, range, op, options)
  end
  for _, options in ipairs {{}, {runs = keys}, {every = N}, {every = 25, skipnan = true, empty = init}} do
    compare("reduce", x, own, range, op, options)
  end
  compare("diff", x, own, range, op, {lag = 2})
end

local function moved_dates(choices)
  local x, own, range = stamps(choices)
  local map, lost = cuttings.integers(N) % N + 1, {where = cuttings.integers(N):lt(50)}
  local own_map, path = part(map, range), folder .. "/x.npy"
  exactly(mpi.gather(own, own_map), x:gather(map), range, "a gather")
  exactly(mpi.gather(own, own_map, part(lost, range)), x:gather(map, lost), range, "a gather with gaps")
  exactly(mpi.scatter(own, own_map, N, {op = "max"}), x:scatter(map, N, {op = "max"}), even_range(N), "a new target")
  mpi.save(path, own)
  exactly(gpu.load(path), x, {1, N}, "the saved file")
  exactly(mpi.load(path), gpu.load(path), even_range(N), "a loaded part")
  local target, out = own:copy(), own:copy()
  assert(mpi.scatter(own, own_map, target) == target and mpi.scan(own, "min", {out = out}) == out)
  local carry, twice = {}, gpu.concat(x, x):diff()
  mpi.diff(own, {carry = carry})
  local second = mpi.diff(own, {carry = carry})
  if #own == 0 then return end
  exactly(target, x:scatter(map, x:copy()), range, "a target")
  exactly(out, x:scan "min", range, "out")
  exactly(second, twice:slice(N + 1), range, "a carry")
end

group("exact dates", function()
  for round = 1, 8 do
    local choices = STAMPS[round]
    for _, op in ipairs {"min", "max", "first", "last"} do
      case(function()
        local x, own, range = stamps(choices)
        compare_all(x, own, range, op, STAMP .. "1.000000002")
        if op == "max" then compare("scan", x, own, range, op, {exclusive = true}) end
      end)
    end
    case(function()
      local x, own, range = stamps(choices)
      compare("diff", x, own, range, nil, {edge = 0})
      same(mpi.scan(gpu.full(#own, 1), {runs = own}), gpu.full(N, 1):scan {runs = x}, range, "runs of dates")
      local numbers, latest = mpi.scan(gpu.zip(gpu.range(range[1], range[2]), own), "max")
      exactly(numbers, gpu.range(1, N), range, "numbers beside dates")
      exactly(latest, x:scan "max", range, "dates in a zip")
    end)
    case(moved_dates, choices)
  end
  case(function()
    local x, own, range = stamps(STAMPS[1])
    compare_all(x, own, range, "add", 0)
  end)
  case(function()
    local own = gpu.array {("%s1.00000000%d"):format(STAMP, mpi.rank + 1)}:cast "date"
    assert(mpi.diff(own, {edge = 1e-9})[1] == 1e-9, "ranks that are 1 ns apart")
    assert(mpi.scan({1}, {runs = own})[1] == 1, "runs that are 1 ns apart")
  end)
end)

group("text in order", function()
  for _, op in ipairs {"min", "max", "min", "max"} do
    case(function()
      local x, range = cuttings.keys(N, 9, {"dog", "ant", "", "cat", "bee"}), own_range(N)
      compare_all(x, part(x, range), range, op, "bat")
    end)
  end
end)

group("skipnan and empty", function()
  -- Infinities give totals that are NaN, which are not to be skipped.
  for _, choices in ipairs {{1.0, 2, 0 / 0}, {0 / 0, 0 / 0, 0 / 0, 3}, {0 / 0}, {1, 1 / 0, -1 / 0, 0 / 0}} do
    for _, op in ipairs {"add", "max", "last", function(a, b) return a + b end} do
      case(function()
        local x, range, where = cuttings.keys(N, 4, choices), own_range(N), cuttings.integers(N):lt(20)
        local own = part(x, range)
        for _, options in ipairs {{}, {reverse = true, every = 25}, {window = 3}, {exclusive = true, init = 1}} do
          compare("scan", x, own, range, op, with(options, {skipnan = true}))
        end
        for _, options in ipairs {{skipnan = true}, {skipnan = true, every = 7, where = where, init = 1},
                                  {every = 3, where = where}, {where = where & ~where}} do
          compare("reduce", x, own, range, op, with(options, {empty = -1}))
        end
      end)
    end
  end
end)

group("serial folds and products", function()
  local function smooth(a, b) return 0.75 * a + 0.25 * b end
  -- A running product is in range until a zero, but that of a rank's part need not be.
  local function swinging() return 2.0 ^ ((gpu.range(0, N - 1) % 4 // 2 * -2 + 1) * 900) end
  local function growing() return gpu.range(0, N - 1) % 20 * 1e300 end
  for _, call in ipairs {{smooth, floats, 3, true}, {"add", floats, 3, true}, {"mul", swinging, 2.0 ^ -900},
                         {"mul", growing, 1}} do
    for _ = 1, 3 do
      case(function()
        local op, x, range, where = call[1], call[2](N):eval(), own_range(N), cuttings.integers(N):lt(20)
        local own, common = part(x, range), {init = call[3], serial = call[4]}
        for _, options in ipairs {{}, {every = 20}, {every = 40, exclusive = true}} do
          compare("scan", x, own, range, op, with(options, common))
          if not options.exclusive then compare("reduce", x, own, range, op, options) end
        end
        if not common.serial then return end
        compare("scan", x, own, range, op, {serial = true, reverse = true, every = 25})
        for _, options in ipairs {{where = where}, {every = 7, where = where}, {where = where & ~where}} do
          compare("reduce", x, own, range, op, with(options, common))
          compare("reduce", x, own, range, op, with(options, {empty = -1}))
        end
      end)
    end
  end
  case(function()
    local function differs(a, b) return math.abs(a - b) end
    local x, range = cuttings.integers(N) % 2, own_range(N)
    support.fails(function() mpi.scan(part(x, range), differs) end, "not associative")
    compare("scan", x, part(x, range), range, differs, {associative = true})
    compare("reduce", x, part(x, range), range, differs, {associative = true, every = 25})
  end)
end)

group("shapes", function()
  case(function()
    local x, range, map = cuttings.integers(N), even_range(N), gpu.range(N, 1, -1)
    local own, own_map = part(x, range):reshape {-1, 2}, part(map, range):reshape {5, -1}
    for _, name in ipairs {"scan", "diff", "reduce"} do compare(name, x, own, range, nil, {every = 7}) end
    exactly(mpi.gather(own, own_map), x:reverse(), range, "a gather")
    local target, seven = own:copy(), gpu.full({}, 7)
    assert(mpi.scatter(own, own_map, target) == target and target.shape[2] == 2)
    same(target, x:reverse(), range, "a target")
    local view, out = own:transpose():copy():transpose(), gpu.zeros({2, #own // 2}, "i64"):transpose()
    same(mpi.scan(view, "max", {out = out}), x:scan "max", range, "unevenly spaced views")
    same(mpi.scatter(view, own_map, out), x:reverse(), range, "an unevenly spaced target")
    support.fails(function() mpi.scatter(seven, own_map, N) end, "the array of values has length 1")
    support.fails(function() mpi.scan(own, {init = seven}) end, "init has length 1")
    support.fails(function() mpi.scan(gpu.zip(seven, own), {window = 2}) end, "a column has length 1")
    assert(mpi.reduce(seven) == 7 * mpi.size)
  end)
end)

group("long parts, written in place", function()
  local n = support.scale {cpu = 200000, emulator = 9000, gpu = 1000000}
  local range, x = even_range(n), gpu.random(n, {seed = 1, min = 0, max = 99}):eval()
  local keys, map = gpu.range(1, n) // (n - 5), gpu.random(n, {seed = 2, min = 1, max = n})
  local own = part(x, range)
  local function expect(result, expected) assert(result:equals(expected:slice(range[1], range[2]))) end
  expect(mpi.gather(own, part(map, range)), x:gather(map))
  expect(mpi.scatter(own, part(map, range), n), x:scatter(map, n))
  assert(mpi.scan(own, {runs = part(keys, range), out = own}) == own)
  expect(own, x:scan {runs = keys})
  expect(mpi.diff(own, {runs = part(keys, range), out = own}), x)
end)

local function listing() return support.execute {"ls", "-A", folder}.out end

group("files", function()
  for _, n in ipairs {N, 2, 0} do
    local x, path = cuttings.integers(n, "i16"), folder .. "/x.npy"
    mpi.save(path, part(x, own_range(n)))
    same(gpu.load(path), x, {1, n}, "the saved file")
    same(mpi.load(path), x, even_range(n), "a loaded part")
  end
  for _, name in ipairs {"rows", "columns"} do
    local rows = even_range(5)
    same(mpi.load(("%s/%s.npy"):format(folder, name)), gpu.range(0, 14), {rows[1] * 3 - 2, rows[2] * 3}, name)
  end
  assert(mpi.reduce(mpi.load(folder .. "/mask.npy")) == 3, "a true byte counts for more than 1")
end)

group("errors on one rank", function()
  local last, x = mpi.rank == mpi.size - 1, gpu.array {1, 2}
  local on_last, files = ("on rank %d: "):format(mpi.size - 1), listing()
  local function fails(work, ...)
    support.fails(work, "cases.lua:", ...)
    assert(mpi.reduce(x) == 3 * mpi.size, "an array has changed")
  end
  local bad = {1, last and 31 or 2}
  local outside = ("index 31 at position %d is outside 1..%d"):format(2 * mpi.size, 2 * mpi.size)
  fails(function() mpi.gather(x, bad) end, "mpi.gather: " .. on_last .. outside)
  fails(function() mpi.scatter({8, 9}, bad, x) end, "mpi.scatter: " .. on_last .. outside)
  fails(function() mpi.scan(last and "x" or x) end, on_last .. "the input must be an array")
  fails(function() mpi.scan(x, {runs = last and {1} or {1, 2}}) end, on_last .. "runs has length 1, but 2 is needed")
  fails(function() mpi.scan(x, {out = last and gpu.zeros(3, "i64") or x}) end, on_last .. "out has length 3")
  local faulty = 5 // gpu.array {1, last and 0 or 1}
  fails(function() mpi.diff(faulty, {out = x}) end, on_last, "division by zero")
  fails(function() mpi.save(folder .. "/x.npy", faulty) end, on_last, "division by zero")
  if not support.cpu then return end
  local function divide(old, new) return old + new + 0 // new end
  fails(function() mpi.scatter({last and 0 or 1}, {2 * mpi.rank + 1}, x, {op = divide}) end, on_last, "by zero")
  fails(function() mpi.scan(x, {exclusiv = true}) end, "'exclusive'")
  fails(function() mpi.scan(gpu.zip(x, x), {dtype = "f32"}) end, "dtype must be a list")
  fails(function() mpi.scan(gpu.zip(x, x), {out = {x, x, x}}) end, "out has an entry 3")
  local rows = gpu.array {{1, 2}, {2, 1}}
  for _, call in ipairs {mpi.scan, mpi.diff, mpi.reduce} do
    fails(function() call(rows, {axis = 1}) end, "'axis' cannot be used across ranks")
  end
  fails(function() mpi.gather(rows, {1}, {axis = 1}) end, "'axis' cannot be used across ranks")
  fails(function() mpi.scatter(rows, rows, 2, {axis = 1}) end, "'axis' cannot be used across ranks")
  fails(function() mpi.scan(x, {by = x}) end, "'by' cannot be used across ranks")
  fails(function() mpi.reduce(x, {by = gpu.groups(x)}) end, "'by' cannot be used across ranks")
  local by = mpi.groups(x)
  fails(function() mpi.scan(x, {by = by}) end, "'by' cannot be used across ranks")
  fails(function() mpi.reduce(x, math.max, {by = by}) end, "takes a named operator")
  fails(function() mpi.reduce(x, {by = by, every = 2}) end, "at most one of")
  fails(function() mpi.reduce(gpu.concat(x, x), {by = by}) end, "by has length")
  fails(function() mpi.reduce(x, "max", {by = by, where = x:ne(x)}) end, "nothing to reduce")
  fails(function() mpi.reduce(x:cast "date", "mean") end, "a mean takes only numbers")
  fails(function() mpi.reduce(x, "var", {init = 1}) end, "var takes no init")
  for _, options in ipairs {{spread = true}, {out = x}, {carry = {}}} do
    fails(function() mpi.reduce(x, options) end, ("'%s' cannot be used in a reduction"):format(next(options)))
  end
  fails(function() mpi.reduce(gpu.zip(x, x), {skipnan = true}) end, "reduce each column by itself")
  local days = x:cast "date"
  fails(function() mpi.scan(faulty:cast "date" + 0.5, "max", {out = days}) end, on_last, "division by zero")
  assert(days.dtype == "i64", "a failed call has changed the unit of out")
  fails(function() mpi.save(folder .. "/x.npy", x, {shape = {2}}) end, "too many arguments")
  local carry = {}
  fails(function() mpi.scan(faulty, {carry = carry}) end, on_last, "division by zero")
  assert(next(carry) == nil, "a failed call has changed its carry")
  fails(function() mpi.scan(x, {every = 0}) end, "every must be at least 1")
  fails(function() mpi.scan(x, {every = 2, runs = x}) end, "at most one")
  fails(function() mpi.diff(x, {valid = 99}) end, "valid must be")
  fails(function() mpi.reduce({}, "min") end, "nothing to reduce")
  fails(function() mpi.load(folder .. "/none.npy") end, "none.npy")
  fails(function() mpi.save(folder .. "/x.npy.gz", x) end, "only a plain file")
  fails(function() mpi.save(folder .. "/no/x.npy", x) end, "cannot write")
  support.fails(function() gpu.spawn(function() require "gpulua.mpi" end):join() end, "only once")
  if mpi.size > 1 then
    fails(function() mpi[last and "scan" or "diff"](x) end, "the calls differ")
    fails(function() mpi.scan(x, last and "max" or "min") end, "the calls differ")
    fails(function() mpi.scan(last and {0.5} or x) end, "is i64 on rank 0, but f64 on rank")
    fails(function() mpi.scan(last and days or x, "max") end, "is i64 on rank 0, but date on rank")
    -- The draft has been begun, but the last rank looks for it in another folder.
    local lfs = require "lfs"
    local home = lfs.currentdir()
    assert(lfs.chdir(last and support.folder() or folder))
    fails(function() mpi.save("new.npy", x) end, on_last, "do the ranks share files?")
    assert(lfs.chdir(home))
  end
  assert(listing() == files and #gpu.load(folder .. "/x.npy") == 0, "a failed save has left something")
end)

for _, entry in ipairs(groups) do
  math.randomseed(#entry[1])
  entry[2]()
  if mpi.rank == 0 then print(entry[1]) end
end
support.remove_temporaries()
