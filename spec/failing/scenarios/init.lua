-- Each scenario gets the module and a folder, and gives a list of steps. Its field `kept` lists the arrays and files
-- that a step which fails must leave as they were, and `late` the recipes that are read only at the end. A step writes
-- to at most one of them, and is taken again if it fails.
local scenarios = {}

local function ramp(gpu, n) return gpu.range(1, n):eval() end

local function write(path, text)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(text))
  return path
end

function scenarios.recipes(gpu)
  local x, y = ramp(gpu, 9), gpu.array {3, 1, 4, 1, 5, 9, 2, 6, 5}
  return {
    kept = {x, y}, late = {x * 2, x:slice(2, 3) + 1, y:reverse() - x},
    function() return (gpu.where(x:gt(y), x, -y):shift(1) + gpu.concat(x:slice(1, 8), {7})):totable() end,
    function() x:slice(2, 5):assign(x:slice(1, 4) + 10) end,
    function() y:assign(y:reverse() * 2) end,
    function() x[3] = x[3] + 100 end,
    function() return tostring(x) .. (x // y):sum() .. x:argmax() end,
    function() return #(x + 1):explain() > 0 and gpu.frombytes(x:tobytes(), "i64"):equals(x) end,
    function() return gpu.random(3, {seed = 1}):to("cpu"):totable() end,
    function() return gpu.minimum(gpu.random(9, {seed = 1, normal = true, dtype = "f32"}):exp(), y):totable() end,
    function() return {tostring(y:heads():any()), tostring(y:tails():all()), y:argmin(), y:offsets()[10]} end,
  }
end

function scenarios.scans(gpu)
  local x, carry = ramp(gpu, 20000), {}
  local stored = {false, false, x:slice(5, 9):copy()}
  return {
    kept = {x}, late = stored,
    function() x:scan {out = x} end,
    function() x:diff {out = x} end,
    function() return x:scan():eval()[20000] end,
    function() return x:reduce(function(a, b) return a - b end, {serial = true, init = 1}) end,
    function() return x:cast "f64":slice(1, 9):reduce("mul", {init = 2}) end,
    function() stored[1] = x:slice(1, 3):scan {carry = carry} end,
    function() stored[2] = x:slice(4, 6):scan {carry = carry} end,
  }
end

function scenarios.segments(gpu)
  local x, keys = ramp(gpu, 6), gpu.array {7, 7, 8, 7, 9, 9}
  return {
    kept = {x, keys},
    function() x:scan {by = keys, out = x} end,
    function() return x:sum {runs = keys}:totable() end,
    function() x:scan("max", {window = 2, out = x}) end,
    function() return x:scan {offsets = {0, 2, 2, 6}}:totable() end,
    function() x:scan {heads = keys:ge(8), reverse = true, init = x:slice(1, 1):reshape {}, out = x} end,
    function() x:diff {by = keys, side = "right", out = x} end,
    function() x:diff {every = 4, outside = 1, valid = 5, out = x} end,
    function() x:shift(1, {offsets = {0, 2, 2, 6}, out = x}) end,
    function() gpu.recurrence(x, 2, {runs = keys, serial = true, out = x}) end,
    function() return gpu.segments {by = keys}:totable() end,
    function() return gpu.zip(x, keys):reduce("max", {heads = keys:le(7), where = x:ne(3), empty = {0, 0}})[1] end,
    function() x:scan {runs = keys, exclusive = true, out = keys} end,
  }
end

-- The results that follow show whether a failed step changed its carry.
function scenarios.carries(gpu)
  local x, out, total, words = ramp(gpu, 6), ramp(gpu, 3), ramp(gpu, 1), gpu.array {"x", "y"}
  local steps = {kept = {x, out, total, words}}
  local sums, windows, lags, terms, peaks, firsts = {}, {}, {}, {}, {}, {}
  for first = 1, 4, 3 do
    local part, letters = x:slice(first, first + 2), {"a" .. first, "b" .. first}
    table.move({
      function() part:scan {carry = sums, out = out} end,
      function() return out:totable() end,
      function() part:scan {window = 2, carry = windows, out = out} end,
      function() return out:totable() end,
      function() part:diff {lag = 2, carry = lags, out = out} end,
      function() gpu.recurrence(part, 2, {carry = terms, out = out}) end,
      function() part:argmax {carry = peaks, out = total} end,
      function() gpu.scan(letters, "first", {window = 2, carry = firsts, out = words}) end,
    }, 1, 8, #steps + 1, steps)
  end
  return steps
end

function scenarios.reductions(gpu)
  local x, keys, out, g = gpu.array {1, 0 / 0, 3, 4}, gpu.array {"b", "a", "b", "c"}, gpu.array {0.5, 0.5, 0.5}, nil
  return {
    kept = {x, keys, out}, late = {x + 1, out * 2},
    function() g = gpu.groups {keys, x:gt(3)} end,
    function() return #g .. table.concat(g.keys[1]:totable()) .. g.counts[2] .. g.ids[4] end,
    function() x:max {by = g, skipnan = true, empty = -1, out = out} end,
    function() return x:scan {by = g, skipnan = true, window = 2}:totable() end,
    function() x:mean {by = keys, skipnan = true, empty = 0, spread = true, out = x} end,
    function() return gpu.spawn(function() return x:argmin {by = g} end):join():totable() end,
    function() return (x:reshape {2, -1} / x:sum {out = gpu.zeros {}}).shape end,
  }
end

function scenarios.dates(gpu, folder)
  local d = gpu.array {"2021-12-31", "1969-01-02", "2000-02-29"}:cast "date":eval()
  local npy = write(folder .. "/d.npy", "old")
  return {
    kept = {d, npy}, late = {d + 60, d:slice(2):copy()},
    function() d:slice(1, 1):assign "2024-01-02 09:30:00.000000001" end,
    function() d:assign(d:shift(1)) end,
    function() return d:sort():diff {edge = 0}:slice(1, 2):totable() end,
    function() return gpu.cast({"2000-02-29", "", "1999-12-31"}, "date"):lt(d):sum() end,
    function() d:assign(d:truncate("month", {zone = "Europe/Oslo"})) end,
    function() return gpu.cast({"2000-02-29"}, "date", {zone = "Asia/Tokyo"}):date("day", {zone = "UTC"})[1] end,
    function() gpu.save(npy, d) end,
    function() return gpu.load(npy):max {skipnan = true} end,
  }
end

function scenarios.indexing(gpu)
  local x, map, target = ramp(gpu, 6), gpu.array {2, 2, 6, 1, 2, 5}, ramp(gpu, 6)
  return {
    kept = {x, map, target}, late = {target + 1},
    function() x:gather(map, {out = x}) end,
    function() x:scatter(map, target) end,
    function() x:scatter(map, target, {op = "add"}) end,
    function() x:cast("f64"):scatter(map, 6, {op = "add"}):cast("i64"):scatter(map, target, {op = "mul"}) end,
    function() return x:scatter(map, 7, {op = "max", any_order = true}):totable() end,
    function() map[2] = 3 end,
    function() target:gather(map, {out = x}) end,
  }
end

function scenarios.functions(gpu)
  local x, y, limit = ramp(gpu, 5), ramp(gpu, 5), 3
  return {
    kept = {x, y},
    function() x:map(function(v) if v > limit then return y[v] * 2 end return math.abs(v) + 1 end, {out = x}) end,
    function() gpu.zip(x, y):scan(function(a, b, c, d) return a * c, c * b + d end, {out = {x, y}}) end,
    function() y:scatter({1, 1, 2, 2, 1}, x, {op = function(a, b) return a | b end, associative = true}) end,
    function() return x:map(function(v) return v + limit end):totable() end,
  }
end

function scenarios.text(gpu)
  local names = gpu.array {"b", "a", "c", "a"}
  return {
    kept = {names},
    function() return gpu.concat(names, gpu.array {"d", "a"}):sort():totable() end,
    function() names[2] = "new" end,
    function() names:assign(gpu.array {"z", "y", "b", "x"}) end,
    function() names:scan("min", {out = names}) end,
    function() names:shift(-1, {fill = "last", out = names}) end,
    function() return table.concat(names:relabel {z = "b"}.labels) .. names:lt "c":sum() end,
  }
end

-- Enough of them to outgrow the array, which then moves to a dictionary of its own.
function scenarios.labels(gpu)
  local names = gpu.array {"b", "a", "c"}
  local steps = {kept = {names}, late = {names:copy(), names:eq "a"}}
  for round = 1, 3 do
    local many = {}
    for i = 1, 1500 do many[i] = round .. ":" .. i end
    steps[round] = function() gpu.scatter(many, gpu.full(#many, round), names) end
  end
  return steps
end

-- The emulator's tiny device groups maps of this length into bins.
function scenarios.binned(gpu)
  if gpu.device() ~= "cpu" and #gpu.devices() > 2 then gpu.device "cuda:1" end
  local x, target = ramp(gpu, 24007), ramp(gpu, 24007)
  local map = gpu.random(#x, {min = 1, max = #x, seed = 1}):eval()
  return {
    kept = {target},
    function() x:scatter(map, target) end,
    function() return x:gather(map):eval()[#x] end,
  }
end

-- Long enough to go through pinned memory, and to be mapped on the CPU.
function scenarios.transfers(gpu)
  local bytes = ("0123456789abcdefg"):rep(1 << 10):rep(1 << 10)
  return {kept = {}, function() return gpu.frombytes(bytes, "u8"):tobytes() == bytes end}
end

function scenarios.streams(gpu)
  local x, other = ramp(gpu, 20000), nil
  local function on_other(work)
    local _ <close> = gpu.use(other)
    work()
  end
  return {
    kept = {x},
    function() other = gpu.new_stream() end,
    function() on_other(function() x:scan {out = x} end) end,
    function() x:diff {out = x} end,
    function() other:wait(gpu.stream()) other:sync() other:idle() end,
    function() return (select(2, gpu.time(function() return x:scan() end)))[20000] end,
    function() gpu.pool.trim() end,
  }
end

function scenarios.tasks(gpu)
  local x = ramp(gpu, 4)
  return {
    kept = {x},
    function()
      local task = gpu.spawn(function(t) return coroutine.yield(x:scan()) + t.n end, {n = 2})
      return task:next()[4] + select("#", task:next(5)) + task:join()
    end,
    function()
      local channel = gpu.channel(2)
      channel:send {x, "word", function() return x end}
      return channel:receive(0)[3]():totable()
    end,
    function()
      local channel <close>, sum = gpu.channel(2), 0
      channel:send(channel, x)
      for v in gpu.spawn(function() coroutine.yield(1) coroutine.yield(2) end):each() do sum = sum + v end
      return sum
    end,
  }
end

local CSV = 'city,day,rain,wet\nOslo,2020-01-02,1.5,true\n"Rome",2020-01-03,,false\nOslo,2020-01-04,3,true\n'

function scenarios.files(gpu, folder)
  local x, columns = ramp(gpu, 5), nil
  local npy, csv, packed = write(folder .. "/x.npy", "old"), write(folder .. "/t.csv", CSV), folder .. "/t.csv.gz"
  return {
    kept = {x, npy, csv, write(packed, "old")},
    function() gpu.save(npy, x) end,
    function() return gpu.load(npy):totable() end,
    function() columns = gpu.read_csv(csv) end,
    function() gpu.write_csv(packed, columns) end,
    function() return tostring(gpu.table {"rain", rain = columns.rain, n = {1, 2, 3}}) end,
    function()
      local options = {encoding = "latin1", gaps = {"3"}, formats = {day = "%Y-%d-%m"}, skip_last = 1}
      return gpu.read_csv(csv, options).day:totable()
    end,
    function()
      local options = {skip = 1, header = false, names = {"c", "d", "r", "w"}, types = {r = "f32"}, zone = "Asia/Tokyo"}
      return gpu.read_csv(csv, options).d:totable()
    end,
    function() return gpu.read_csv(packed, {columns = {"day"}}).day:date("day"):totable() end,
  }
end

function scenarios.chunks(gpu, folder)
  local csv, copy, npy = write(folder .. "/t.csv", CSV), write(folder .. "/u.csv", "old"), folder .. "/x.npy"
  gpu.save(npy, ramp(gpu, 5))
  local function copy_file(from, to)
    local writer <close> = gpu.writer(to)
    for part in gpu.chunks(from, 2) do writer:write(part) end
    writer:close()
  end
  return {
    kept = {csv, copy, write(folder .. "/y.npy", "old")},
    function() copy_file(csv, copy) end,
    function() copy_file(npy, folder .. "/y.npy") end,
  }
end

function scenarios.plots(gpu, folder)
  local x, svg = ramp(gpu, 500), write(folder .. "/x.svg", "old")
  return {
    kept = {x, svg},
    function() x:plot {file = svg} end,
    function() x:slice(1, 3):plot {style = "bars", x = {"a", "b", "a"}, by = {1, 1, 2}, file = svg} end,
    function() x:plot {style = "histogram", file = svg} end,
    function() x:slice(1, 6):reshape {2, 3}:plot {style = "image", file = svg} end,
  }
end

-- Longer than a buffer, packed, and under names that do not say what they hold.
function scenarios.long_files(gpu, folder)
  local x, new = gpu.random(9000, {seed = 1}):eval(), folder .. "/new.npy"
  local plain, packed, csv = write(folder .. "/x", "old"), write(folder .. "/x.gz", "old"), write(folder .. "/t", "old")
  local function count(path, name)
    local rows = 0
    for part in gpu.chunks(path, 4000) do rows = rows + #(name and part[name] or part) end
    return rows
  end
  os.remove(new)
  return {
    kept = {plain, packed, csv},
    function() gpu.save(plain, x) end,
    function() gpu.save(packed, x) end,
    function() gpu.write_csv(csv, {x = x:slice(1, 4001)}) end,
    function() gpu.save(new, x) end,
    function() return gpu.load(plain):equals(x) and gpu.load(packed):equals(x) end,
    function() return count(plain) + count(packed) + count(csv, "x") end,
  }
end

-- Long enough to be shared among threads, and with a column for the second pass.
function scenarios.long_csv(gpu, folder)
  local rows = ("1,Oslo,true\n2.5,Lima,false\n"):rep(50000)
  local csv, copy, columns = write(folder .. "/t.csv", "n,city,wet\n" .. rows), write(folder .. "/u.csv", "old"), nil
  return {
    kept = {csv, copy},
    function() columns = gpu.read_csv(csv) end,
    function() return {columns.n[99998], columns.city[50000], tostring(columns.wet[70001]), #columns.n} end,
    function() gpu.write_csv(copy, columns) end,
  }
end

-- Where a file cannot be without a name, as on NFS.
function scenarios.named_drafts(gpu, folder)
  failing.hide "/proc/self/fd"
  return scenarios.chunks(gpu, folder)
end

-- An entry is there whole or not at all, and no draft stays.
function scenarios.kernel_cache(_, folder)
  return {
    kept = {},
    function()
      failing.keep_kernel(folder)
      failing.keep_kernel(folder)
      os.remove(("%s/gpulua-%032x.kernel"):format(folder, 1))
      os.remove(folder .. "/gpulua-tally")
      return failing.entries(folder)
    end,
  }
end

function scenarios.interface(gpu)
  local x, lent = ramp(gpu, 5), nil
  local steps = {
    kept = {x}, late = {x + 1},
    function() lent = failing.lend() end,
    function() return lent:assign(2):sum() end,
    function() return failing.borrow(x):totable() end,
  }
  if gpu.device() == "cpu" then return steps end
  local on_gpu = {failing.attach, function() x:scan {out = x} end, failing.detach, failing.use_pool, failing.end_pool}
  return table.move(on_gpu, 1, #on_gpu, #steps + 1, steps)
end

-- This one gets no module, and each trial has a process of its own.
function scenarios.starting()
  local gpu, x
  return {
    kept = {},
    function() gpu = failing.open() end,
    function() x = gpu.array {1, 2, 3} end,
    function() return (x + 1):totable() end,
  }
end

for _, subject in ipairs {"arrow", "axes", "formats", "frames", "groups", "halves", "joins", "kernels", "loops",
                          "order", "statistics", "tables", "totals", "views", "walks", "windows"} do
  for name, scenario in pairs(require("spec.failing.scenarios." .. subject)) do scenarios[name] = scenario end
end

return scenarios
