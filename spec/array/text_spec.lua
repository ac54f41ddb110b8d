local check = require "spec.support.check"
local support = require "spec.support"
local gpu = support.gpu

local WORDS = {"Oslo", "oslo", "Lima", "", "Zug", "\195\133lesund", "a\0b", "a\0a", "a", "10", "9"}
local N = support.scale {cpu = 4099, quick = 300}

local function list(n, element)
  local values = {}
  for i = 1, n do values[i] = element(i) end
  return values
end

local function words(n) return list(n, function() return WORDS[math.random(#WORDS)] end) end
local function flags(n) return list(n, function() return math.random(2) == 1 end) end
local function positions(n, low, high) return list(n, function() return math.random(low, high) end) end

-- Text whose codes come in another order than those of gpu.array(strings), beside labels that no element has.
local function with_other_codes(strings)
  return gpu.array(list(#strings + 1, function(i) return strings[#strings + 1 - i] or "unused" end)):reverse():slice(2)
end

local function precedes(a, b)
  for i = 1, math.min(#a, #b) do
    if a:byte(i) ~= b:byte(i) then return a:byte(i) < b:byte(i) end
  end
  return #a < #b
end

local function stable_order(n, before)
  local order = list(n, function(i) return i end)
  table.sort(order, function(i, j) return before(i, j) or i < j and not before(j, i) end)
  return order
end

local function holds(x, expected) assert.are.same(expected, x:totable()) end
local function cities() return gpu.array {"Oslo", "Oslo", "Lima", "Oslo"} end

describe("a text array", function()
  it("holds i32 codes from 1 into its labels", function()
    local x = cities()
    local codes = x:cast "i32"
    assert.are.equal(2, #x.labels)
    assert.is_nil(codes.labels)
    for i = 1, #x do assert.are.equal(x[i], x.labels[codes[i]]) end
  end)

  it("reads and prints as its strings", function()
    local x = cities()
    assert.are.equal("Lima", x[3])
    holds(x, {"Oslo", "Oslo", "Lima", "Oslo"})
    support.contains(tostring(x), "Oslo", "Lima")
  end)

  it("is made from one string, or from a choice of two", function()
    holds(gpu.full(2, "a"), {"a", "a"})
    holds(gpu.where({true, false}, "yes", "no"), {"yes", "no"})
    holds(gpu.scatter("x", {3, 1}, 3), {"x", "", "x"})
    assert.are.equal("i32", gpu.full(2, "a").dtype)
  end)

  it("may be empty", function()
    local none = cities():slice(1, 0)
    holds(gpu.concat(none, {}, gpu.full(0, "a"), {"b"}), {"b"})
    holds(none:sort(), {})
    check.holds(none:eq "Oslo", "bool", {})
  end)

  it("is compared with a string, shifted and gathered in one pass", function()
    local x = cities()
    local cost = support.measure(function() x:gather {4, 3}:shift(1):eq "Oslo":eval() end)
    assert.are.equal(1, cost.passes)
  end)

  it("gives its memory back when it and its results are freed", function()
    collectgarbage "stop"
    finally(function() collectgarbage "restart" end)
    local before, x = gpu.pool.stats().live_blocks, cities()
    x:eq "Oslo":free()
    x:shift(1):free()
    x:free()
    gpu.sync()
    assert.are.equal(before, gpu.pool.stats().live_blocks)
  end)

  local given_two_devices = support.on_cuda
  given_two_devices("stays on its device, and moves to another", function()
    local x = cities():to "cpu"
    holds(gpu.concat(x, {"Rome", "Lima"}):sort(), {"Lima", "Lima", "Oslo", "Oslo", "Oslo", "Rome"})
    holds(x:lookup {"Lima"}, {0, 0, 1, 0})
    holds(x:to(support.device), cities():totable())
  end)
end)

describe("labels survive", function()
  it("views, copy and gather", function()
    local x = cities()
    holds(x:reverse():slice(1, 2), {"Oslo", "Lima"})
    holds(x:copy(), x:totable())
    holds(x:gather {3, 1}, {"Lima", "Oslo"})
    holds(x:gather {3}.labels, x.labels:totable())
  end)

  it("a gather that skips, into a new array or another text", function()
    local a, map = words(N), positions(N, 0, N + N // 4)
    local function expected(fill) return list(N, function(i) return a[map[i]] or fill end) end
    holds(gpu.gather(a, map, {bounds = "skip"}), expected "")
    holds(cities():gather({3, 9}, {where = {true, false}, fill = "?"}), {"Lima", "?"})
    local out = gpu.full(N, "old")
    assert.are.equal(out, gpu.gather(a, map, {bounds = "skip", fill = "none", out = out}))
    holds(out, expected "none")
  end)

  it("a scatter", function()
    local a, old, map = words(N), words(N), positions(N, 1, N)
    local first, last = {}, {}
    for i, at in ipairs(map) do first[at], last[at] = first[at] or a[i], a[i] end
    local x, target = gpu.array(a), gpu.array(old)
    holds(x:scatter(map, N), list(N, function(i) return last[i] or "" end))
    holds(x:scatter(map, N, {fill = "-"}), list(N, function(i) return last[i] or "-" end))
    holds(x:scatter(map, N, {op = "first"}), list(N, function(i) return first[i] or "" end))
    assert.are.equal(target, x:scatter(map, target))
    holds(target, list(N, function(i) return last[i] or old[i] end))
  end)

  it("a shift", function()
    holds(cities():shift(-2), {"Lima", "Oslo", "", ""})
    holds(cities():shift(1, {fill = "start", every = 2}), {"start", "Oslo", "start", "Lima"})
  end)

  it("where, select and concat", function()
    local a, b, mask = words(N), words(N), flags(N)
    local x, y, selected = gpu.array(a), with_other_codes(b), {}
    for i = 1, N do selected[#selected + 1] = mask[i] and a[i] or nil end
    holds(gpu.where(mask, x, y), list(N, function(i) return mask[i] and a[i] or b[i] end))
    holds(gpu.where(mask, "new", y), list(N, function(i) return mask[i] and "new" or b[i] end))
    holds(x:select(mask), selected)
    holds(gpu.concat(x, y, {"new"}), list(2 * N + 1, function(i) return a[i] or b[i - N] or "new" end))
  end)

  it("runs and expand", function()
    local a, kinds, counts = words(N), {}, {}
    for i, word in ipairs(a) do
      local run = word == a[i - 1] and #kinds or #kinds + 1
      kinds[run], counts[run] = word, (counts[run] or 0) + 1
    end
    local values, lengths = with_other_codes(a):runs()
    holds(values, kinds)
    check.holds(lengths, "i64", counts)
    holds(values:expand(lengths), a)
  end)

  it("scans with first and last", function()
    local a = words(N)
    local x, out = gpu.array(a), gpu.full(N, "old")
    holds(x:scan("first", {every = 7}), list(N, function(i) return a[i - (i - 1) % 7] end))
    holds(x:scan("first", {window = 3}), list(N, function(i) return a[math.max(1, i - 2)] end))
    assert.are.equal(out, x:scan("last", {exclusive = true, init = "start", out = out}))
    holds(out, list(N, function(i) return a[i - 1] or "start" end))
    holds(cities():scan("first", {init = {"a", "b", "c", "d"}, every = 2}), {"a", "a", "c", "c"})
  end)

  it("differences with first and last", function()
    local x, carry = gpu.array {"a", "b", "c"}, {}
    holds(x:diff "last", {"a", "a", "b"})
    holds(x:diff("last", {side = "right", edge = "end"}), {"b", "c", "end"})
    holds(x:diff("last", {outside = "start", carry = carry}), {"start", "a", "b"})
    holds(gpu.array {"y", "z"}:diff("last", {outside = "start", carry = carry}), {"c", "y"})
    holds(x:diff("last", {out = x}), {"a", "a", "b"})
  end)

  it("reductions with first and last", function()
    local x = cities()
    assert.are.equal("Lima", x:slice(3):reduce "first")
    assert.are.equal("Lima", x:reduce("last", {where = {true, false, true, false}}))
    assert.are.equal("none", x:slice(1, 0):reduce("last", {init = "none"}))
    holds(x:reduce("last", {every = 3}), {"Lima", "Oslo"})
    holds(x:reduce("last", {offsets = {0, 0, 3, 4}, init = "none"}), {"none", "Lima", "Oslo"})
  end)
end)

describe("a write of text", function()
  it("reaches every view, and no other array", function()
    local x = cities()
    local view, others = x:slice(3):reverse(), {x:copy(), x:gather {1, 2, 3, 4}, gpu.concat(x)}
    x[3] = "Rome"
    local later = x:copy()
    view:slice(1, 1):assign {"Kyiv"}
    later[1] = "Bern"
    holds(x, {"Oslo", "Oslo", "Rome", "Kyiv"})
    holds(view, {"Kyiv", "Rome"})
    holds(later, {"Bern", "Oslo", "Rome", "Oslo"})
    holds(view.labels, {"Oslo", "Lima", "Rome", "Kyiv"})
    for _, other in ipairs(others) do
      holds(other, cities():totable())
      holds(other.labels, {"Oslo", "Lima"})
    end
  end)

  it("agrees with lists over random writes, copies and views", function()
    local n, arrays, models = 12, {}, {}
    for k = 1, 3 do
      models[k] = words(n)
      arrays[k] = gpu.array(models[k])
    end
    for step = 1, support.scale {cpu = 400, emulator = 60} do
      local to, from, at, word, kind = math.random(3), math.random(3), math.random(n), "w" .. step % 40, step % 4
      local source = table.move(models[from], 1, n, 1, {})
      if kind == 0 then
        arrays[to], models[to] = arrays[from]:copy(), source
      elseif kind == 1 then
        arrays[to]:reverse()[at], models[to][n + 1 - at] = word, word
      elseif kind == 2 then
        arrays[to]:slice(at):assign(arrays[from]:slice(1, n + 1 - at))
        table.move(source, 1, n + 1 - at, at, models[to])
      else
        arrays[to]:slice(at, at):assign(word)
        models[to][at] = word
      end
      for k = 1, 3 do holds(arrays[k], models[k]) end
    end
  end)

  it("adds each label once", function()
    local n = 20000
    local x = gpu.full(2 * n, "")
    for i = 1, 2 * n do x[i] = tostring(i % n) end
    assert.are.equal(n + 1, #x.labels)
    holds(x:slice(n - 1, n + 1), {tostring(n - 1), "0", "1"})
  end)

  it("that fails leaves the text as it was", function()
    local x = cities()
    support.fails(function() gpu.scatter({"a", "b"}, {1, 9}, x) end, "scatter", "9")
    support.fails(function() x:assign {"a", "b"} end, "assign")
    holds(x, cities():totable())
  end)
end)

describe("whatever the codes, the text decides", function()
  it("eq, ne and equals", function()
    local a, b = words(N), words(N)
    local x, y = with_other_codes(a), gpu.array(b)
    holds(x:eq(y), list(N, function(i) return a[i] == b[i] end))
    holds(y:ne(x), list(N, function(i) return a[i] ~= b[i] end))
    holds(x:eq "Oslo", list(N, function(i) return a[i] == "Oslo" end))
    holds(gpu.ne("a", x), list(N, function(i) return a[i] ~= "a" end))
    assert.is_false(x:eq "absent":any())
    assert.is_true(x:equals(a))
    assert.is_false(gpu.equals({"a", "b"}, {"b", "a"}))
  end)

  it("runs as segments, heads and tails", function()
    local a, count = words(N), {}
    for i = 1, N do count[i] = a[i] == a[i - 1] and count[i - 1] + 1 or 1 end
    local x, ones = with_other_codes(a), gpu.full(N, 1)
    check.holds(ones:scan {runs = x}, "i64", count)
    check.holds(ones:scan {runs = {ones, x}}, "i64", count)
    holds(ones:sum {runs = x}, select(2, gpu.runs(a)):totable())
    holds(x:heads(), list(N, function(i) return a[i] ~= a[i - 1] end))
    holds(x:tails(), list(N, function(i) return a[i] ~= a[i + 1] end))
  end)

  it("sorting, which is stable and bytewise", function()
    local a, minor = words(N), positions(N, 1, 3)
    local x, order = with_other_codes(a), stable_order(N, function(i, j) return precedes(a[i], a[j]) end)
    holds(x:argsort(), order)
    holds(x:sort(), list(N, function(i) return a[order[i]] end))
    holds(gpu.sort(a, {descending = true}), list(N, function(i) return a[order[N + 1 - i]] end))
    holds(x:argsort {descending = true}, stable_order(N, function(i, j) return precedes(a[j], a[i]) end))
    holds(gpu.argsort {minor, x}, stable_order(N, function(i, j)
      return minor[i] < minor[j] or minor[i] == minor[j] and precedes(a[i], a[j])
    end))
  end)

  it("sorting in a locale that puts a before Z", function()
    local locales, order = support.folder(), "order_start forward\n<U0061>\n<U005A>\nUNDEFINED\norder_end"
    local definition = support.file("a_first", "LC_COLLATE\n" .. order .. "\nEND LC_COLLATE\n")
    support.execute {"localedef", "-c", "-i", definition, locales .. "/a_first"}
    if not io.open(locales .. "/a_first/LC_COLLATE") then return pending "localedef cannot make a locale here" end
    local script = 'assert(os.setlocale("a_first", "collate") and "a" < "Z") print(gpu.sort {"a", "Z"})'
    assert.are.equal('text[2] {"Z", "a"}\n', support.output {"-e", script, env = {LOCPATH = locales}})
  end)

  it("by, whose groups come in the order of their text", function()
    local a, seen, count, names = words(N), {}, {}, {}
    for i, word in ipairs(a) do
      names[#names + 1] = not seen[word] and word or nil
      seen[word] = (seen[word] or 0) + 1
      count[i] = seen[word]
    end
    table.sort(names, precedes)
    local x, ones = with_other_codes(a), gpu.full(N, 1)
    holds(ones:scan {by = x}, count)
    holds(ones:scan {by = {ones, a}}, count)
    holds(gpu.recurrence(1, ones, {by = x}), count)
    holds(ones:sum {by = x}, list(#names, function(k) return seen[names[k]] end))
    holds(x:reduce("first", {by = x}), names)
  end)
end)

describe("text is refused", function()
  local function pick(a) return a end
  local mistakes = {
    ["in arithmetic"] = {"x + 1", "-x", "x & x", "x:abs()", "n:clamp(x, x)",
                         "x:diff()", "x:offsets()", "x:date 'year'", "x:cast 'i64'", "x:bitcast 'u32'", "x:tobytes()",
                         "x:allclose(x)", "gpu.recurrence(1, x)", "x:sort():search(x)", "n:search(x)"},
    ["by operators that combine"] = {"x:scan()", "x:scan 'xor'", "x:reduce()", "x:sum()", "x:mean()",
                                     "x:any()", "x:sum {every = 2}", "x:scan {window = 2}",
                                     "x:scatter(n, 4, {op = 'add'})", "x:scan('last', {dtype = 'i64'})"},
    ["by Lua functions"] = {"x:map(pick)", "gpu.map(pick, n, x)", "x:scan(pick)", "x:reduce(pick)", "x:heads(pick)",
                            "x:diff(pick)", "gpu.zip(x, n):scan(pick)", "n:map(function(i) return x[i] end)"},
    ["as positions, counts or a mask"] = {"n:gather(x)", "x:gather(x)", "n:scatter(x, 4)", "n:expand(x)",
                                          "n:select(x)", "x:find()", "gpu.where(x, 1, 2)", "n:sum {offsets = x}"},
    ["beside numbers"] = {"x:eq(1)", "n:ne(x)", "x:equals(n)", "gpu.concat(x, n)", "gpu.concat(n, {'a'})",
                          "gpu.where(n:eq(1), x, 0)", "gpu.where(n:eq(1), n, 'a')", "x:lookup(n)", "n:lookup(x)",
                          "x:shift(1, {fill = 0})", "x:scan('first', {init = 1})", "n:scan {init = x}",
                          "gpu.full(2, 'a', 'i32')", "x:lt(1)", "gpu.minimum(n, x)", "x:max {empty = 0}"},
    ["as what is written into numbers, and the reverse"] = {
      "n:assign(x)", "x:assign(n)", "x:assign(1)", "x:gather(n, {out = n})", "n:gather(n, {out = x})",
      "x:scatter(n, n)", "n:scatter(n, x)", "n:scan {out = x}", "n:diff {out = x}", "n:map(pick, {out = x})",
      "(function() x[1] = 2 end)()"},
  }
  for how, expressions in pairs(mistakes) do
    it(how, function()
      local variables = {gpu = gpu, pick = pick, x = cities(), n = gpu.array({1, 2, 3, 4}, "i32")}
      for _, expression in ipairs(expressions) do
        local ok, message = pcall(assert(load("local _ = " .. expression, "=script", "t", variables)))
        assert(not ok and message:find "^script:1: .*%f[%a]text", ("%s gave %s"):format(expression, message))
      end
      holds(variables.x, cities():totable())
      holds(variables.n, {1, 2, 3, 4})
    end)
  end
end)
