-- Calls on whole tables of columns.
local support = require "spec.support"
local gpu, fails = support.gpu, support.fails

local NAN, HERE = 0 / 0, "whole_tables_spec.lua:"

-- These calls have no kernels of their own, so the emulator is spared the compiles.
local tier = gpu.tier()
setup(function() gpu.tier(support.emulator and "interpreted" or tier) end)
teardown(function() gpu.tier(tier) end)

local function sample()
  return gpu.table {"key", "day", "n", key = {"b", "a", "", "a"}, day = gpu.array {30, NAN, 10, 20}:cast "date",
                    n = gpu.array({1, 2, 3, 4}, "u8")}
end

-- The names in order, and then each row.
local function spelled(t)
  local lines = {table.concat(t, ",")}
  for i = 1, t[1] and #t[t[1]] or 0 do
    local cells = {}
    for k, name in ipairs(t) do
      local value = t[name][i]
      cells[k] = value ~= value and "nan" or type(value) == "number" and ("%.6g"):format(value) or tostring(value)
    end
    lines[i + 1] = table.concat(cells, ",")
  end
  return table.concat(lines, " ")
end

local function assert_rows(expected, t)
  assert.are.equal("gpulua.table", getmetatable(t))
  assert.are.equal(expected, spelled(t))
end

describe("on a whole table,", function()
  it("select keeps rows, of any number of columns", function()
    local t, wide = sample(), {}
    assert_rows("key,day,n a,nan,2 a,20,4", gpu.select(t, t.key:eq "a"))
    assert_rows("key,day,n", gpu.select(t, t.key:eq "z"))
    assert.are.equal(4, #t.n)
    for k = 1, 17 do wide["c" .. k] = {k, -k} end
    local kept = gpu.select(wide, {false, true})
    for k = 1, 17 do assert.are.same({-k}, kept["c" .. k]:totable()) end
  end)

  it("gather takes the maps of lookup and of a left join, and a fill for each kind or name", function()
    local t = sample()
    local rows = gpu.lookup({"z", "b"}, t.key)
    assert_rows("key,day,n a,20,4 b,30,1", gpu.gather(t, {3, 0}, {base = 0}))
    assert_rows("key,day,n ,nan,0 b,30,1", gpu.gather(t, rows, {bounds = "skip"}))
    assert_rows("key,day,n ,nan,nan b,30,1", gpu.gather(t, rows, {bounds = "skip", fill = NAN}))
    assert_rows("key,day,n ,nan,7 b,30,1", gpu.gather(t, rows, {where = rows:gt(0), fill = 7}))
    assert_rows("key,day,n ?,nan,0 b,30,1", gpu.gather(t, rows, {bounds = "skip", fill = "?"}))
    assert_rows("key,day,n ,5,9 b,30,1", gpu.gather(t, rows, {bounds = "skip", fill = {day = 5, n = 9}}))
    local _, right = gpu.join({"a", "z"}, t.key, {how = "left"})
    assert_rows("key,day,n a,nan,2 a,20,4 ,nan,nan", gpu.gather(t, right, {bounds = "skip", fill = NAN}))
  end)

  it("slice gives views", function()
    local t = sample()
    assert_rows("key,day,n a,20,4 a,nan,2", gpu.slice(t, -1, 1, -2))
    gpu.slice(t, 2, 3).n[2] = 9
    assert.are.equal(9, t.n[3])
  end)

  it("sort is stable, by several keys in either direction", function()
    local t = sample()
    assert_rows("key,day,n ,10,3 a,nan,2 a,20,4 b,30,1", gpu.sort(t, {keys = "key"}))
    assert_rows("key,day,n b,30,1 a,20,4 ,10,3 a,nan,2", gpu.sort(t, {keys = {"day"}, descending = true}))
    assert_rows("key,day,n ,10,3 a,20,4 a,nan,2 b,30,1", gpu.sort(t, {keys = {"key", "n"}, descending = {false, true}}))
  end)

  it("concat matches columns by name, and passes over empty parts", function()
    local t, empty = gpu.slice(sample(), 1, 1), gpu.table {key = gpu.zeros(0), day = gpu.zeros(0), n = gpu.zeros(0)}
    local all = gpu.concat(gpu.table {}, t, empty, {"n", n = {5}, key = {"c"}, day = {"1970-01-02"}}, t)
    assert_rows("key,day,n b,30,1 c,86400,5 b,30,1", all)
    assert.are.same({"date", "u8"}, {all.day.kind, all.n.dtype})
    assert_rows("day,key,n", gpu.concat(empty, empty))
    assert_rows("", gpu.concat(gpu.table {}))
  end)

  it("describe sums up columns of every kind", function()
    local t, names = sample(), "column,count,gaps,mean,std,min,median,max"
    t.flag = t.n:gt(1)
    t.none = gpu.full(4, NAN)
    local described = gpu.describe(t)
    assert_rows(names .. ",earliest,latest key,3,1,nan,nan,nan,nan,nan,nan,nan day,3,1,nan,nan,nan,nan,nan,10,30"
                .. " n,4,0,2.5,1.29099,1,2.5,4,nan,nan flag,4,0,0.75,0.5,0,1,1,nan,nan"
                .. " none,0,4,nan,nan,nan,nan,nan,nan,nan", described)
    assert.are.same({"date", "date"}, {described.earliest.kind, described.latest.kind})
    assert_rows(names .. " x,0,0,nan,nan,nan,nan,nan", gpu.describe {x = {}})
    assert_rows(names .. " ,1,0,7,nan,7,7,7", gpu.describe {7})
    assert_rows(names, gpu.describe(gpu.table {}))
  end)

  it("a plain table serves too, a cleared name is skipped, and lists stay lists", function()
    local t, x = sample(), gpu.array {1, 2}
    t.key = nil
    assert_rows("day,n 30,1", gpu.slice(t, 1, 1))
    assert_rows("b,a y,2", gpu.slice({"gone", "b", a = x, b = {"x", "y"}}, 2))
    assert.are.same({"b"}, gpu.slice({"a", "b"}, 2):totable())
    assert.are.same({"a", "n"}, gpu.sort(table.pack("n", "a")):totable())
    assert.are.equal(2, select("#", gpu.select({x, x}, x:gt(1))))
  end)

  it("errors name the line, the call and the column", function()
    local t = sample()
    for message, call in pairs {
      ["select: the mask has length 1"] = function() gpu.select(t, {true}) end,
      ["select: a table takes no options"] = function() gpu.select(t, t.n:gt(0), {axis = 1}) end,
      ["slice: the column 'b' has length 2, but 'a'"] = function() gpu.slice({a = {1}, b = {1, 2}}, 1) end,
      ["gather: the column 'n': -1 does not fit"] = function() gpu.gather(t, {0}, {bounds = "skip", fill = -1}) end,
      ["gather: there is no column 'N'"] = function() gpu.gather(t, {1}, {fill = {N = 1}}) end,
      ["gather: unknown option 'out'"] = function() gpu.gather(t, {1}, {out = t}) end,
      ["gather: index 5"] = function() gpu.gather(t, {5}).n:eval() end,
      ["sort: there is no column 'Day'; the nearest is 'day'"] = function() gpu.sort(t, {keys = {"n", "Day"}}) end,
      ["sort: the option keys"] = function() gpu.sort(t) end,
      ["sort: descending must have"] = function() gpu.sort(t, {keys = "n", descending = {true, true}}) end,
      ["concat: part 2 lacks the column 'day' of part 1"] = function() gpu.concat(t, {key = t.key, n = t.n}) end,
      ["concat: part 1 lacks the column 'day' of part 2"] = function() gpu.concat({key = t.key, n = t.n}, t) end,
      ["concat: the column 'a' changes from date to number in part 2"] = function()
        gpu.concat({a = t.day}, {a = t.n})
      end,
      ["concat: the column 'a': numbers cannot be mixed"] = function() gpu.concat({a = t.key}, {a = {1}}) end,
      ["concat: part 2 must be a table"] = function() gpu.concat(t, t.n) end,
      ["describe: the input must be an array"] = function() gpu.describe(5) end,
      ["show: rows must not be negative"] = function() gpu.show(t, {rows = -1}) end,
      ["call it as gpu.sort("] = function() t:sort {keys = "n"} end,
    } do
      fails(call, HERE, message)
    end
  end)

  it("a result outlives a callback that makes it", function()
    local t, kept = sample(), nil
    t.key:relabel(function() kept = gpu.slice(t, 4) end)
    assert_rows("key,day,n a,20,4", kept)
  end)

  it("the calls of known length can be recorded", function()
    local t, out = gpu.table {k = {3, 1, 2}, v = {30, 10, 20}}, gpu.zeros(3, "i64")
    local frame <close> = gpu.record(function()
      out:assign(gpu.concat(gpu.slice(gpu.sort(t, {keys = "k"}), 2), gpu.slice(t, 1, 1)).v)
    end)
    t.k[1] = 0
    frame()
    assert.are.same({10, 20, 30}, out:totable())
  end)
end)

describe("show", function()
  support.once("prints as many rows and columns as asked", function()
    local out = support.output {"-", input = [[
      local t = {n = gpu.range(1, 30), word = gpu.full(30, "w")}
      gpu.show(t, {rows = 3})
      gpu.show(t, {rows = 0, width = 10})
      gpu.show(gpu.range(1, 6):reshape {3, 2}:transpose())
      gpu.show({"a", "b"})
      gpu.show(t.n, {rows = math.huge})
    ]]}:gsub(" +", " "):gsub(" ?\n ?", "|")
    local all = {}
    for i = 1, 30 do all[i] = i .. " " .. i end
    assert.are.equal(" n word|i64 text|1 1 w|2 2 w|... ... ...|30 30 w|30 rows, 2 columns|"
                     .. "n|i64|... ...|30 rows, 2 columns; not shown: word|"
                     .. "1 2 3|i64 i64 i64|1 1 3 5|2 2 4 6|2 rows, 3 columns||text|1 a|2 b|2 rows, 1 column|"
                     .. "|i64|" .. table.concat(all, "|") .. "|30 rows, 1 column|", out)
  end)

  support.once("prints dates by a zone's clock", function()
    local out = support.output {"-", input = [[
      local time = gpu.cast({"2025-03-30 00:59:59.000000001", "2025-03-30 01:00:00"}, "date")
      gpu.show({time = gpu.concat(time, {0 / 0}), n = {1, 2, 3}}, {zone = "Europe/Oslo"})
    ]]}
    support.contains(out, "1  2025-03-30 01:59:59.000000001", "2  2025-03-30 03:00:00", " nan\n")
  end)
end)
