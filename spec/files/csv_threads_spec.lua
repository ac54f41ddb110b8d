-- CSV files that are long enough for all threads. spec/core/io_threads_test.c tries awkward ones in short blocks.
local support = require "spec.support"
local gpu, fails = support.gpu, support.fails

local ROWS = 70000

-- Most bytes are in characters of three, so that some are cut where threads' reads meet.
local function row(i)
  return i * 7919 % 10007, i / 4, ("東京"):rep(9) .. i * 31 % 20011, i % 5 == 0 and 'a\n"b"' or "c", 1600000000 + 3601 * i
end

local function lines()
  local list = {'"n","x","word","note","at"'}
  for i = 1, ROWS do
    local n, x, word, note, at = row(i)
    list[i + 1] = ('%d,%s,"%s","%s",%s'):format(n, x, word, note:gsub('"', '""'), os.date("!%Y-%m-%d %H:%M:%S", at))
  end
  return list
end

describe("a long CSV file", function()
  local list, text
  lazy_setup(function()
    list = support.cpu and not support.quick and lines() or {}
    text = table.concat(list, "\n") .. "\n"
  end)

  support.once("has its values, and labels in the order of first appearance", function()
    local t, labels, seen = gpu.read_csv(support.file("a.csv", text)), {}, {}
    local n, x, word, note, at = t.n:totable(), t.x:totable(), t.word:totable(), t.note:totable(), t.at:totable()
    assert.are.equal(ROWS, #n)
    for i = 1, ROWS do
      local a, b, c, d, e = row(i)
      if n[i] ~= a or x[i] ~= b or word[i] ~= c or note[i] ~= d or at[i] ~= e then error("row " .. i .. " differs") end
      if not seen[c] then labels[#labels + 1], seen[c] = c, true end
    end
    assert(table.concat(t.word.labels, " ") == table.concat(labels, " "), "the labels differ")
  end)

  support.once("tells apart labels that differ in one byte, or only in length", function()
    local words = {}
    for length = 1, 18 do
      words[#words + 1] = ("x"):rep(length)
      for at = 1, length do words[#words + 1] = ("x"):rep(at - 1) .. "y" .. ("x"):rep(length - at) end
    end
    local w = gpu.read_csv(support.file("a.csv", "w\n" .. (table.concat(words, "\n") .. "\n"):rep(3))).w
    assert.are.same(words, w.labels:totable())
    assert.are.same(words, table.move(w:totable(), 2 * #words + 1, 3 * #words, 1, {}))
  end)

  support.once("numbers very many labels, short and long, as they first come", function()
    local words, codes, seen, count = {}, {}, {}, 0
    for i = 1, 100000 do
      local k = i * 2654435761 % 1000003 % (i // 2 + 1)
      words[i] = (k % 2 == 0 and "u" or "a rather long name ") .. k
      if not seen[k] then seen[k], count = count + 1, count + 1 end
      codes[i] = seen[k]
    end
    local path = support.file("a.csv", "w\n" .. table.concat(words, "\n"))
    local output = support.output {env = {GPULUA_THREADS = "7"}, "-e", ([[
      local w = gpu.read_csv(%q).w
      io.write(table.concat(w:cast "i32":totable(), " "), table.concat(w:totable(), " "))]]):format(path)}
    assert(output == table.concat(codes, " ") .. table.concat(words, " "), "the codes or the labels differ")
  end)

  support.once("is copied to the byte by any number of threads, whole and in pieces", function()
    local from, folder = support.file("a.csv", text), support.folder()
    for _, threads in ipairs {"1", "7"} do
      support.output {env = {GPULUA_THREADS = threads}, "-e", ([[
        local from, folder = %q, %q
        gpu.write_csv(folder .. "/whole.csv", gpu.read_csv(from))
        local writer <close> = gpu.writer(folder .. "/pieces.csv")
        for part in gpu.chunks(from, 30000) do writer:write(part) end]]):format(from, folder)}
      assert(support.read(folder .. "/whole.csv") == text, "the whole copy differs")
      assert(support.read(folder .. "/pieces.csv") == text, "the copy in pieces differs")
    end
  end)

  support.once("gives its first error, whatever its kind", function()
    local function refuses(first, second, ...)
      local spoilt = table.move(list, 1, #list, 1, {})
      spoilt[50002], spoilt[50009] = first, second
      fails(function() gpu.read_csv(support.file("a.csv", table.concat(spoilt, "\n"))) end, "line 60002", ...)
    end
    refuses("1,2", "\xFF", "the row has 2 cells")
    refuses("\xFF", "1,2", "not UTF-8")
    refuses("\0", "\xFF", "zero byte")
  end)

  support.once("is not written past its first bad cell, nor cut short by long ones", function()
    local words = {}
    for i = 1, 40000 do words[i] = i % 1000 == 0 and ("x"):rep(100000) or "y" end
    local path = support.folder() .. "/a.csv"
    gpu.write_csv(path, {w = words})
    assert(support.read(path) == '"w"\n"' .. table.concat(words, '"\n"') .. '"\n', "the file differs")
    words[30001], words[39001] = "\xFF", "\xFE"
    fails(function() gpu.write_csv(path, {w = words}) end, "position 30001 of column 'w'")
  end)
end)
