-- What read_csv and chunks refuse rather than misread, and the option that settles each.
local csv = require "spec.support.csv"
local support = require "spec.support"
local gpu, fails = support.gpu, support.fails
local all, contents, file_of, read, refuses = csv.all, csv.contents, csv.file_of, csv.read, csv.refuses

local DAY = 1709596800 -- 2024-03-05

local function values(t)
  local columns = {}
  for i, column in ipairs(all(t)) do columns[i] = column[3] end
  return columns
end

local function in_pieces(text, rows, options)
  local columns = {}
  for part in gpu.chunks(support.file("data.csv", text), rows, options) do
    for i, list in ipairs(values(part)) do
      columns[i] = table.move(list, 1, #list, #(columns[i] or {}) + 1, columns[i] or {})
    end
  end
  return columns
end

local function quoted(text) return (text:gsub("[^,\n]+", '"%0"'):gsub(",\n", ',""\n')) end

describe("a CSV file, whole or in pieces, is refused and then read with", function()
  local YEARS = {{2020, 2021}, {1, 2}}
  for name, case in pairs {
    ["Windows-1251"] = {
      "city,v\n\xCC\xEE\xF1\xEA\xE2\xE0,1\n", {"line 2", "'encoding'"}, {encoding = "windows-1251"}, {{"Москва"}, {1}},
    },
    ["a last letter that could take an accent"] = {
      "v,w\n1,\xE0", {"line 2", "'encoding'"}, {encoding = "CP1255"}, {{1}, {"א"}},
    },
    ["UTF-16 without its mark"] = {"a\0\n\0007\0", {"line 1", "'encoding'"}, {encoding = "UTF-16LE"}, {{7}}},
    ["a total with a longer name"] = {
      "item,amount\na,1\nb,2\nAccount Total,3\n", {"line 4", "sums", "skip_last = 1"},
      {skip_last = 1}, {{"a", "b"}, {1, 2}}, quoted,
    },
    ["a summary above the table"] = {
      "item,,sum\nstart,,1\nin,,3\nout,,0\nend,,4\n\nday,payee,v,left\n2024-03-05,a,3,4\n", {"line 7", "skip = 6"},
      {skip = 6}, {{DAY}, {"a"}, {3}, {4}},
    },
    ["a total and more summaries"] = {
      "item,amount\na,1\nb,5\n\nSum,6\nAverage,3\nCount,2\n", {"line 5", "sums", "skip_last = 3"},
      {skip_last = 3}, {{"a", "b"}, {1, 5}}, quoted,
    },
    ["a total without a name"] = {
      "item,n,x\na,1,0.5\nb,2,1\nc,4,1\n,7,2.5\n", {"line 5", "sums", "skip_last = 1"},
      {skip_last = 1}, {{"a", "b", "c"}, {1, 2, 4}, {0.5, 1, 1}},
    },
    ["a total and notes"] = {
      "item,amount\na,1\nb,2\nTOTAL (net):,3\n\nSource: us,\n", {"skip_last"},
      {skip_last = 2}, {{"a", "b"}, {1, 2}}, quoted,
    },
    ["a note under numbers"] = {
      "year,v\n2020,1\n2021,2\nSource: survey,\n", {"line 4", "skip_last = 1"}, {skip_last = 1}, YEARS, quoted,
    },
    ["several notes"] = {
      "year,v\n2020,1\n2021,2\n\nProvisional,\nAsk us\n", {"line 5", "skip_last = 2"}, {skip_last = 2}, YEARS, quoted,
    },
    ["a note that is no CSV"] = {
      'year,v\n2020,1\n2021,2\nNotes\n"Wet" years\n', {"skip_last = 2"}, {skip_last = 2}, YEARS,
    },
    ["a mean under numbers"] = {
      "year,v\n2020,1\n2021,2\nMean,1.5\n", {"line 4", "skip_last = 1"}, {skip_last = 1}, YEARS, quoted,
    },
    ["a note under a single column"] = {
      "v\n1.5\n\n2\n\nSource: us\n", {"skip_last = 1"}, {skip_last = 1}, {{1.5, "nan", 2}},
    },
    ["two rows of units"] = {
      '"TIME","Temp"\n"TS","Deg C"\n"","Avg"\n"2024-03-05 00:00:00",1.5\n', {"line 2", "skip_after_header = 2"},
      {skip_after_header = 2}, {{DAY}, {1.5}},
    },
    ["one row of units"] = {
      "year,v\nAD,mm\n2020,1\n2021,2\n", {"line 2", "skip_after_header = 1"}, {skip_after_header = 1}, YEARS,
      -- With line feeds alone, this is what write_csv makes of two columns of text.
      function(text) return (quoted(text):gsub("\n", "\r\n")) end,
    },
    ["a unit over one column"] = {
      "year,v\n,mm\n2020,1\n2021,2\n", {"line 2", "skip_after_header = 1"}, {skip_after_header = 1}, YEARS, quoted,
    },
    ["a year that may be first"] = {
      "d\n24-03-05\n24-03-06\n", {"line 2", "'formats'"}, {formats = {d = "%y-%m-%d"}}, {{DAY, DAY + 86400}},
      first = {types = {d = "date"}},
    },
    ["marks for gaps"] = {
      "a,b\n0.5,x\n-,-\n-9999.0,y\n?,z\n", {"line 3", "'gaps'"}, {gaps = {"-", "-9999", "?"}},
      {{0.5, "nan", "nan", "nan"}, {"x", "-", "y", "z"}},
    },
    ["short rows"] = {
      "a,b,c\nx,1.5,p\ny\nz,2\n", {"line 3", "short_rows"}, {short_rows = "gaps"},
      {{"x", "y", "z"}, {1.5, "nan", 2}, {"p", "", ""}},
    },
    ["rows of gaps among floats"] = {
      "a,b\n,\n1.5,2.5\n,\n", {"line 2", "blank_rows"}, {blank_rows = "gaps"},
      {{"nan", 1.5, "nan"}, {"nan", 2.5, "nan"}},
    },
    ["spacing among integers"] = {
      "year,v\n2020,1\n,\n2021,2\n", {"line 3", "blank_rows"}, {blank_rows = "drop"}, YEARS,
    },
  } do
    it(name, function()
      for _, text in ipairs {case[1], case[5] and case[5](case[1])} do
        refuses(text, case.first, "data.csv", table.unpack(case[2]))
        assert.are.same(case[4], values(read(text, case[3])))
        for rows = 1, 3 do
          fails(function() in_pieces(text, rows, case.first) end, table.unpack(case[2]))
          assert.are.same(case[4], in_pieces(text, rows, case[3]))
        end
      end
    end)
  end
end)

describe("gpu.read_csv", function()
  it("refuses the header again, in quotes and among text too", function()
    for _, text in ipairs {quoted "t,v\n1,2\nt,v\n3,4\n", '"t","v"\n"a",2\n"t","v"\n', "t,v\na,b\nt,v\n"} do
      refuses(text, nil, "line 3", "header comes again")
      fails(function() in_pieces(text, 1) end, "line 3", "header comes again")
    end
  end)

  it("refuses totals above a note or below subtotals, and notes that are numbered or fill two cells", function()
    for text, words in pairs {
      ["a,b\nx,1.5\ny,2\nTotal,3.5\n\nMade by us,\non Monday,\n"] = {"line 4", "skip_last = 3"},
      ["a,b\nx,1\ny,2\nSubtotal,3\nz,4\nw,5\nSubtotal,9\nGrand Total,12\n"] = {"line 8", "subtotals"},
      ["year,v\n2020,1\n2021,2\n1) provisional,\n2) revised,\n"] = {"line 4", "skip_last = 2"},
      ["year,v\n2020,1\n2021,2\nSource:,survey\nNote:,rounded\n"] = {"line 4", "skip_last = 2"},
    } do
      refuses(text, nil, table.unpack(words))
      for rows = 3, 5 do fails(function() in_pieces(text, rows) end, table.unpack(words)) end
    end
  end)

  it("finds a total above other summaries at the end of many blocks", function()
    local rows = "k,v\n" .. ("a,2\n"):rep(300000)
    refuses(rows .. "Total,600000\nMax,2\n", nil, "line 300002", "skip_last = 2")
    assert.are.equal(300002, #read(rows .. "min,2\nmax,2\n").v)
  end)

  it("does not advise dropping every row", function()
    local message = fails(function() read "id\tx\n1\t1\t0.5\n2\t2\t1.5\n" end, "line 2", "'names'")
    assert.is_nil(message:find "skip_last")
  end)

  it("takes rows that only resemble units, totals or notes", function()
    assert.are.same({"about 85", "1", "2"}, read "a,b\nx,about 85\ny,1\nz,2\n".b:totable())
    assert.are.same({1, 2, 9}, read "a,b\nx,1\ny,2\nTotal Energies,9\n".b:totable())
    assert.are.same({1, 2, 4, 7}, read "a,b,c\nx,1,1\ny,2,1\nz,4,1\nAll,7,1\n".b:totable())
    assert.are.same({1, 2, 3}, read "a,b\nx,1\ny,2\nTotally,3\n".b:totable())
    assert.are.same({"f64", {1, 2, "nan"}}, contents(read "a,b\nx,1\ny,2\nz,\n".b))
    assert.are.same({"1", "2", "X"}, read "a,b\n1,5\n2,6\nX,7\n".a:totable())
    assert.are.same({"1", "2", "X", "3"}, read "a,b\n1,5\n2,6\nX,\n3,7\n".a:totable())
  end)

  it("takes any row as text where a guard shows that write_csv wrote the file", function()
    assert.are.same({"m", "2"}, read '"a","b","c"\n"s","m","\'=x"\n"1","2","y"\n'.b:totable())
    assert.are.same({"2", "b"}, read '"a","b","c"\n"1","2","\'=x"\n"a","b","c"\n'.b:totable())
  end)

  it("sees that dashes under the header may be units", function()
    refuses("a,b\n-,-\n1,2\n", nil, "line 2", "'gaps'", "'skip_after_header'")
  end)

  it("asks for more where too few rows are dropped", function()
    refuses("a,b\nx,1\ny,2\nTotal,3\nThanks,9\n", {skip_last = 1}, "skip_last = 2")
    refuses("a,b\ns,m\nmin,max\n1,2\n", {skip_after_header = 1}, "skip_after_header = 2")
    refuses("a,b\nx,1\ny,2\nTotal,3\n", {types = {b = "f32"}}, "skip_last = 1")
  end)

  it("drops last rows across blocks, and all rows if there are no more", function()
    local text = "a,b\n" .. ("1,2\n"):rep(200000)
    assert.are.equal(50000, #read(text, {skip_last = 150000}).a)
    assert.are.equal(199999, #in_pieces(text, 70000, {skip_last = 1})[1])
    assert.are.equal(0, #read("a,b\n1,2\n", {skip_last = math.maxinteger}).a)
    assert.are.equal(0, #read("a,b\n1,2\n", {skip_after_header = math.maxinteger}).a)
  end)

  it("decodes across blocks, and lets a byte-order mark overrule the option", function()
    local text = "a\n" .. ("\x93\xFA\x96\x7B\n"):rep(120000)
    assert.are.same({"日本"}, read(text, {encoding = "SHIFT_JIS"}).a.labels:totable())
    assert.are.same({"é"}, read("\u{FEFF}a\né\n", {encoding = "latin1"}).a:totable())
    refuses("a\nx\n\x81\n", {encoding = "windows-1252"}, "line 3", "'encoding'")
    for _, name in ipairs {"utf-8", "UTF8"} do
      refuses("a\nx\n\xF4\x90\x80\x80\n", {encoding = name}, "line 3", "'encoding'")
    end
    refuses(("<I4I4I4"):pack(97, 10, 0x110000), {encoding = "UCS-4LE"}, "line 2", "'encoding'")
  end)

  it("matches a mark for a gap among bare numbers and dates", function()
    assert.are.same({{1, 2, "nan"}, {3, 4, 5}}, values(read("a,b\n1,3\n2,4\n-9999,5\n", {gaps = {"-9999"}})))
    assert.are.same({{"nan", 1, 2}}, values(read("a\nnil\n1\n2\n", {gaps = {"nil"}})))
    assert.are.same({{DAY, "nan"}}, values(read("d\n2024-03-05\n1900-01-01\n", {gaps = {"1900-01-01"}})))
  end)

  it("matches a mark for a gap by the number that the file means", function()
    for cells, expected in pairs {
      ["2,5 -999,0 -999,000 -1.000 -9.999"] = {2.5, "nan", "nan", -1000, "nan"},
      ["2.5 -999.0 -999.000 -1,000 -9,999"] = {2.5, "nan", "nan", -1000, "nan"},
      ["2.5 -9.999 -1.000"] = {2.5, -9.999, "nan"},
      ["1.000.000 -9.999"] = {1e6, "nan"},
      ["2,5kg -9999kg -9.999kg -1.000kg"] = {2.5, "nan", "nan", -1000},
    } do
      local options = {gaps = {"-1", "-999", "-9999"}, types = {b = cells:find "kg" and "f64"}}
      assert.are.same(expected, values(read("a;b\n" .. cells:gsub("%S+", "x;%0\n"), options))[2], cells)
    end
    refuses("a;b\nx;5\ny;-9.999\n", {gaps = {"-9999"}}, "line 3", "decimal")
    assert.are.same({2.5, "nan", "nan"}, values(read("a;b\nx;2,5\ny;-99,90\nz;-99,9\n", {gaps = {"-99,9"}}))[2])
    assert.are.same({2.5, -9.999}, values(read("a;b\nx;2.5\ny;-9.999\n", {gaps = {"-9,999"}}))[2])
  end)

  it("lists all the columns that need an option", function()
    refuses("a,b,c,d\n1,2,3,01/02/2024\n-,(5),4,01/03/2024\n", nil,
            "('a')", "'b' (line 3: '(5)'", "'d' (line 2", "dayfirst")
    local names = {}
    for i = 1, 300 do names[i] = "c" .. i end
    refuses(table.concat(names, ",") .. "\n" .. ("(1),"):rep(299) .. "(1)\n", nil, "'c40'", " more")
  end)

  it("refuses bad options", function()
    for message, options in pairs {
      ["'klingon' is none"] = {encoding = "klingon"}, ["'' is none"] = {encoding = ""},
      ["'?' is none"] = {encoding = "?"},
      ["IGNORE' is none"] = {encoding = "UTF-8//IGNORE"}, ["a mark in 'gaps'"] = {gaps = {-9}},
      ["'skip_last'"] = {skip_last = -1}, ["'short_rows'"] = {short_rows = "drop"},
      ["'blank_rows'"] = {blank_rows = true},
      ["'formats' names 'b'"] = {formats = {b = "%Y"}}, ["with a year"] = {formats = {a = "%d.%m."}},
      ["has %U"] = {formats = {a = "%Y %-U"}},
      ["has %Z"] = {formats = {a = "%Y %Z"}}, ["'types' does not"] = {formats = {a = "%Y"}, types = {a = "text"}},
    } do
      refuses("a\n1\n", options, message)
    end
  end)
end)

describe("a CSV column with a type", function()
  local function typed(cells, type) return contents(read(file_of(cells), {types = {x = type}}).x)[2] end

  it("takes one currency, unit or percent sign", function()
    assert.are.same({1200.5, -3, -4, -5, "nan"}, typed({'"$1,200.50"', "-$3", "$-4", "($5.00)", ""}, "f64"))
    assert.are.same({5, -0.5}, typed({"5%", "-.5 %"}, "f64"))
    assert.are.same({1234.5, 2}, typed({'"1.234,50\u{A0}€"', "€2"}, "f64"))
    assert.are.same({12, 1000}, typed({"12 m/s2", "1e3m/s2"}, "i32"))
    assert.are.same({1200}, typed({"CHF 1'200"}, "i64"))
  end)

  it("refuses a mix of them, in pieces too, and what is no unit", function()
    for _, cells in ipairs {{"5 kg", "5 g"}, {"5%", "0.05"}, {"0.05", "5%"}, {"$1", "€1"}} do
      refuses(file_of(cells), {types = {x = "f64"}}, "line 3", "differs")
      fails(function() in_pieces(file_of(cells), 1, {types = {x = "f64"}}) end, "line 3", "differs")
    end
    for _, cell in ipairs {"<5", "Q1", "5h30", "$5k", "5+", "1-2", "0x1F", "$"} do
      refuses(file_of {cell}, {types = {x = "f64"}}, "line 2", "cannot be read as f64")
    end
  end)

  it("takes dates that could be numbers", function()
    local cells = {"20240305", "2024.03.05.", "2024. 3. 5.", "5.3.2024.", "20240305T010203Z", "202403050001"}
    assert.are.same({DAY, DAY, DAY, DAY, DAY + 3723, DAY + 60}, typed(cells, "date"))
    refuses(file_of {"05032024"}, {types = {x = "date"}}, "'formats'")
  end)

  it("takes a short year as last only if a cell or 'dayfirst' shows it", function()
    refuses(file_of {"14-01-01", "14-01-02", "14-01-03"}, {types = {x = "date"}}, "line 2", "'formats'")
    refuses(file_of {"99-01-01"}, {types = {x = "date"}}, "line 2", "'formats'")
    assert.are.same({DAY, 915062400}, typed({"05-03-24", "31-12-98"}, "date"))
    assert.are.same({DAY}, read(file_of {"05/03/24"}, {types = {x = "date"}, dayfirst = true}).x:totable())
  end)

  it("takes dates in a form of strptime", function()
    for format, case in pairs {
      ["%d%m%Y"] = {"05032024", DAY}, ["%Y-%j"] = {"2024-065", DAY}, ["%b %y"] = {"Mar 24", DAY - 4 * 86400},
      ["%F %I.%M.%S.%f %p %z"] = {"2024-03-05 01.00.00.25 PM -0130", DAY + 14.5 * 3600 + 0.25},
      ["%-m/%-d/%-y %-I%p"] = {"3/5/24 3PM", DAY + 15 * 3600},
      ["%F %T.%3f %-z"] = {"2024-03-05 01:00:00.250 +0100", DAY + 0.25},
    } do
      assert.are.same({"f64", {case[2], "nan"}}, contents(read(file_of {case[1], "NA"}, {formats = {x = format}}).x))
    end
    for _, cell in ipairs {"30.02.2024", "05.03.24", "2024-03-05", "05.03.2024 x"} do
      refuses(file_of {cell}, {formats = {x = "%d.%m.%Y"}}, "line 2", cell)
    end
  end)

  it("refuses a form that would give another time than the cell says", function()
    for format, case in pairs {
      ["%F %H:%M %p"] = {"2024-03-05 01:00 PM", "needs %I"}, ["%F %I:%M"] = {"2024-03-05 12:30", "needs %p"},
      ["%Y-%M-%d %H"] = {"2024-03-05 10", "needs %m"}, ["%Y-%M"] = {"2024-03", "the month is %m"},
      ["%F %H:%m:%S"] = {"2024-03-05 10:11:12", "needs %M"},
    } do
      fails(function() read(file_of {case[1]}, {formats = {x = format}}) end, format, case[2])
    end
  end)

  it("takes times as browsers write them, with a narrow space before PM, or an offset such as GMT+1", function()
    local cells = {"2024-03-05 1:05\u{202F}PM", "2024-03-05 12:00:01\u{202F}AM", "2024/03/05 3:00:00 AM GMT+1",
                   "2024/03/05 0:00 UTC-3:30"}
    assert.are.same({DAY + 13 * 3600 + 300, DAY + 1, DAY + 7200, DAY + 12600}, read(file_of(cells)).x:totable())
  end)
end)
