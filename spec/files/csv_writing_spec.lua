-- gpu.write_csv: its text, and that gpu.read_csv gives the values back.
local csv = require "spec.support.csv"
local support = require "spec.support"
local terminal = require "spec.support.terminal"
local gpu, fails = support.gpu, support.fails

local function written(columns)
  local path = support.folder() .. "/out.csv"
  gpu.write_csv(path, columns)
  return support.read(path)
end

local function round_trip(columns) return csv.read(written(columns)) end

describe("gpu.write_csv", function()
  it("writes the listed columns first, and then the others by name", function()
    assert.are.equal('"z","B","a"\n1,true,"x"\n-2,false,"say ""y"""\n',
                     written {"z", "gone", z = {1, -2}, a = {"x", 'say "y"'}, B = {true, false}})
    assert.are.equal('"a"\n', written {a = gpu.zeros(0)})
  end)

  it("writes the limits of every integer type", function()
    for bits = 3, 6 do
      local size = 1 << bits
      local high = -1 >> (65 - size)
      local signed, unsigned = gpu.array({-high - 1, high}, "i" .. size), gpu.array({0, 2 * high + 1}, "u" .. size)
      local t = round_trip {i = signed, u = unsigned}
      assert.are.same({{"i64", signed:totable()}, {size == 64 and "u64" or "i64", unsigned:totable()}},
                      {csv.contents(t.i), csv.contents(t.u)})
    end
  end)

  it("writes floats briefly, and so that they stay floats", function()
    assert.are.equal('"x"\n1.0\n-0.0\n0.1\n0.30000000000000004\n1e+22\n123456789012345.0\n1e-07\nNaN\n-inf\n',
                     written {x = {1, -0.0, 0.1, 0.1 + 0.2, 1e22, 123456789012345, 1e-7, 0 / 0, -math.huge}})
  end)

  it("writes floats that read back bit for bit", function()
    math.randomseed(3)
    local doubles, singles = {5e-324, 1.7976931348623157e308, -0.0, 2 ^ 53, 2 ^ 63}, {}
    for i = #doubles + 1, 3000 do doubles[i] = (math.random() - 0.5) * 10 ^ math.random(-i // 10, i // 10) end
    for i = 1, #doubles do singles[i] = math.random() * 10 ^ math.random(-40, 30) end
    local x, y = gpu.array(doubles), gpu.array(singles, "f32")
    local t = round_trip {x = x, y = y}
    assert.is_true(x:tobytes() == t.x:tobytes())
    assert.are.same(y:totable(), t.y:totable())
  end)

  it("keeps labels and names from running as formulas", function()
    assert.are.equal([["'=a"]] .. "\n" .. ([["'=1+1" "'+x" "'-x" "'@x" "'	x" "x=1" "'s" ]]):gsub('" ', '"\n'),
                     written {["=a"] = {"=1+1", "+x", "-x", "@x", "\tx", "x=1", "'s"}})
  end)

  it("marks text that looks like values only where nothing else shows that it is text", function()
    assert.are.equal('"a","b","c"\n"\'1","1","1"\n"\'NA","x","00123"\n',
                     written {a = {"1", "NA"}, b = {"1", "x"}, c = {"1", "00123"}})
  end)

  local AWKWARD = {
    "00123", "123", "1.5", "1,5", "1,234", "NA", "NaN", "true", "", " ", " 5 ", "2021-12-31", "03/04/2021", "(5)", "-5",
    "=1+1", " =1", "'=1+1", "''5", "'", "'x", '"', "a,b", "a;b", "a\tb", "two\r\nlines", "\27[31m", "é😀", "\u{FEFF}x",
    "sep=;", "# x", "Total", "0E8", "192.168.100.200", "2011-12", "x", "90", "'90", "''90", "None", "-", "$5",
  }

  it("gives any label back, alone in its column", function()
    local columns, expected = {}, {}
    for i, label in ipairs(AWKWARD) do
      columns[i], columns["c" .. i], expected[i] = "c" .. i, {label}, {"c" .. i, "text", {label}}
    end
    assert.are.same(expected, csv.all(round_trip(columns)))
  end)

  it("gives a single column of text without a name back", function()
    for _, labels in ipairs {{"a", "1"}, {"", "a", "1"}} do
      assert.are.same({{"", "text", labels}}, csv.all(round_trip {[""] = labels}))
    end
  end)

  it("gives a name back whose lines another separator would split", function()
    local name = "a\nb"
    assert.are.same({{name, "bool", {false}}, {";c", "text", {";d"}}},
                    csv.all(round_trip {name, ";c", [name] = {false}, [";c"] = {";d"}}))
  end)

  it("gives random small tables of awkward names and labels back", function()
    math.randomseed(11)
    local path = support.folder() .. "/out.csv"
    local kinds = {
      text = function() return AWKWARD[math.random(#AWKWARD)] end, i64 = function() return math.random(1990, 2030) end,
      f64 = function() return math.random(1000, 9999) / 1000 end, bool = function() return math.random(2) == 1 end,
    }
    for _ = 1, support.scale {cpu = 400, emulator = 100} do
      local columns, expected, rows = {}, {}, math.random(4)
      for _ = 1, math.random(3) do
        local name, kind, values = kinds.text(), ({"text", "text", "i64", "f64", "bool"})[math.random(5)], {}
        for row = 1, rows do values[row] = kinds[kind]() end
        if not columns[name] and (name ~= "" or #columns == 0) then
          columns[#columns + 1], columns[name], expected[#expected + 1] = name, values, {name, kind, values}
        end
      end
      gpu.write_csv(path, columns)
      assert.are.same(expected, csv.all(gpu.read_csv(path)), support.read(path))
    end
  end)

  it("gives text back that looks like units, a header, totals or a note", function()
    for _, columns in ipairs {
      {"item", "amount", item = {"a", "b", "Account Total"}, amount = {1, 2, 3}},
      {"t", "v", t = {"1", "t", "3"}, v = {1, 2, 3}},
      {"t", "v", t = {"1", "t", "3"}, v = {"2", "v", "4"}},
      {"t", "v", t = {"s", "1", "3"}, v = {"Deg C", "2", "4"}},
      {"year", "v", year = {"2020", "2021", "Source: survey"}, v = {"a", "b", ""}},
      {"x", x = {"mm", "1", "2", "x", "Total"}},
    } do
      local path = support.folder() .. "/parts.csv"
      local expected = csv.all(gpu.table(columns))
      assert.are.same(expected, csv.all(round_trip(columns)))
      local writer = gpu.writer(path)
      for row = 1, #columns[columns[1]], 2 do
        local part = gpu.table {}
        for _, name in ipairs(columns) do part[name] = table.move(columns[name], row, row + 1, 1, {}) end
        writer:write(part)
      end
      writer:close()
      assert.are.same(expected, csv.all(gpu.read_csv(path)))
    end
  end)

  it("of version 0.1.0 made files that still read back", function()
    assert.are.same({"Deg C", "2", "4"}, csv.read '"t","v"\n"s","Deg C"\n"1","2"\n"3","4"\n'.v:totable())
    assert.are.same({"f64", {1609556645.1234567, 253402214400, "nan"}},
                    csv.contents(csv.read '"d"\n2021-01-02 03:04:05.1234567\n9999-12-31 00:00:00\nNaN\n'.d))
    assert.are.same({1 / 4096}, csv.read '"d"\n1970-01-01 00:00:00.000244140625\n'.d:totable())
    csv.refuses('"d"\n2021-01-02 03:04:05.123456789\n9999-12-31 00:00:00\n', nil, "line 2", "'types'")
  end)

  it("sends a terminal no control codes", function()
    local output = terminal.run {arguments = {"-e", [[gpu.write_csv("-", {["\a"] = {"\27[2J\u{9B}\r"}})]]}}
    assert.are.equal('"\\007"\n"\\027[2J\\194\\155\\013"\n', output)
  end)

  it("refuses what would not read back, and leaves the old file", function()
    local path, column, wide = support.file("out.csv", "old"), gpu.array {"x"}, {}
    for i = 1, 65537 do wide[i] = column end
    for message, columns in pairs {
      ["a table of columns"] = column, ["no columns"] = {}, ["the column 'a'"] = {a = 5},
      ["'b' has length 2, but 'a' has length 1"] = {a = {1}, b = {1, 2}}, twice = {"a", "a", a = {1}},
      ["position 2 of column 'a': it is not UTF-8"] = {a = {"x", "\xE9"}}, ["zero byte"] = {["\0"] = {1}},
      ["1 MiB"] = {a = {('"'):rep((1 << 19) + 1)}},
      ["only the first may be empty"] = {"a", a = {1}, [""] = {1}}, ["65536"] = wide,
    } do
      fails(function() gpu.write_csv(path, columns) end, "csv_writing_spec.lua", "write_csv", message)
    end
    assert.are.equal("old", support.read(path))
  end)
end)

describe("dates", function()
  local function days() return csv.read "d\n2021-12-31\n1969-01-02\n2021-12-31\n".d end

  it("are written as dates", function()
    local text = '"day","time","fine"\n2021-12-31,2021-12-31 00:00:00,1969-12-31 23:59:59.25\n'
      .. "0001-01-01,9999-12-31 23:59:59,NaN\n2000-02-29,1970-01-01 00:00:01,2021-12-31 10:00:00.123456\n"
    assert.are.equal(text, written(csv.read(text)))
  end)

  for name, move in pairs {
    ["a view"] = function(d) return d:reverse():slice(2, 2) end,
    gather = function(d) return d:gather {2} end,
    sort = function(d) return d:sort():slice(1, 1) end,
    select = function(d) return d:select(d:lt(0)) end,
    concat = function(d) return gpu.concat(d:slice(2, 2), d:slice(1, 0)) end,
    where = function(d) return gpu.where({false}, d:slice(1, 1), d:slice(2, 2)) end,
    ["a diff that chooses"] = function(d) return d:diff("last"):slice(3) end,
    ["a minimum by segments"] = function(d) return d:min {every = 3} end,
    ["a difference in place"] = function(d) return d:diff {edge = -364 * 86400, out = d}:slice(1, 1) end,
    ["a window of numbers written over them"] = function(d)
      return gpu.full(3, -182 * 86400):scan {window = 2, out = d}:slice(3)
    end,
    ["another thread"] = function(d) return gpu.spawn(function(x) return x:slice(2, 2):copy() end, d):join() end,
  } do
    it("stay dates through " .. name, function() assert.are.equal('"d"\n1969-01-02\n', written {d = move(days())}) end)
  end

  for name, compute in pairs {
    arithmetic = function(d) return d - d end,
    ["a sum by segments"] = function(d) return d:sum {by = d} end,
  } do
    it("become numbers through " .. name, function()
      local x = compute(days())
      assert.are.equal('"d"\n' .. table.concat(x:totable(), "\n") .. "\n", written {d = x})
    end)
  end
end)
