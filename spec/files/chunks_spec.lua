local lfs = require "lfs"
local support = require "spec.support"
local gpu, fails = support.gpu, support.fails

local function pieces(...)
  local list = {}
  for piece in gpu.chunks(...) do list[#list + 1] = piece end
  return list
end

local function append(list, x) return table.move(x:totable(), 1, #x, #list + 1, list) end

local function saved(name, ...)
  local path = support.folder() .. "/" .. name
  gpu.save(path, ...)
  return path
end

local function is_open(path)
  for name in lfs.dir "/proc/self/fd" do
    if lfs.symlinkattributes("/proc/self/fd/" .. name, "target") == path then return true end
  end
  return false
end

describe("any cutting gives the whole of", function()
  it("a CSV file", function()
    local lines, expected = {"n;city;day;share"}, {n = {}, city = {}, day = {}, share = {}}
    for i = 1, 24 do
      local city = ({"Oslo", "two\nlines", "a;b", "Lima"})[i * i % 7 % 4 + 1] .. i // 9
      lines[i + 1] = ('%d;"%s";%s;%d,5'):format(-i, city, os.date("!%Y-%m-%d", i * 86400), i)
      expected.n[i], expected.city[i], expected.day[i], expected.share[i] = -i, city, i * 86400, i + 0.5
    end
    local path = support.file("a.csv", table.concat(lines, "\r\n"))
    local whole = gpu.read_csv(path)
    for _, rows in ipairs {1, 2, 5, 8, 23, 24, 25, math.maxinteger} do
      local got, codes, list = {n = {}, city = {}, day = {}, share = {}}, {}, pieces(path, rows)
      assert.are.equal(23 // rows + 1, #list)
      for _, part in ipairs(list) do
        assert.are.same({"n", "city", "day", "share"}, {table.unpack(part)})
        for name, values in pairs(got) do append(values, part[name]) end
        append(codes, part.city:cast "i32")
      end
      assert.are.same(expected, got)
      assert.are.same(whole.city:cast "i32":totable(), codes)
    end
  end)

  it("a .npy file, whatever its name", function()
    local values = {3, -1, 4, 1, -5, 9}
    for _, name in ipairs {"x.npy", "x.npy.gz", "x"} do
      local path = saved(name, gpu.array(values, "i16"))
      for rows = 1, 7 do
        local got = {}
        for x in gpu.chunks(path, rows) do
          assert.are.same({"i16", math.min(rows, 6 - #got)}, {x.dtype, #x, x.shape})
          append(got, x)
        end
        assert.are.same(values, got)
      end
    end
  end)
end)

describe("gpu.chunks", function()
  it("cuts several dimensions along the first", function()
    local list = pieces(saved("grid.npy", gpu.range(1, 15), {shape = {5, 3}}), 2)
    assert.are.same({3, {2, 3}, {1, 3}}, {#list, list[2].shape, list[3].shape})
    assert.are.same({7, 8, 9, 10, 11, 12}, list[2]:totable())
  end)

  it("gives one empty piece for a file without rows", function()
    local arrays, tables = pieces(saved("x.npy", gpu.zeros(0, "u8")), 4), pieces(support.file("a.csv", "a,b\n"), 4)
    assert.are.same({1, "u8[0] {}", 1, 0}, {#arrays, tostring(arrays[1]), #tables, #tables[1].b})
  end)

  it("raises a misfit at its piece, with its line, and takes types", function()
    local path, seen = support.file("a.csv", "n\n1\n2\n3\n4\n5.5\n"), {}
    fails(function() for part in gpu.chunks(path, 2) do append(seen, part.n) end end,
          "chunks_spec.lua:", "chunks: ", "line 6", "'5.5'", "'types'")
    assert.are.same({1, 2, 3, 4}, seen)
    assert.are.equal(5.5, pieces(path, 2, {types = {n = "f64"}})[3].n[1])
  end)

  it("refuses dates after numbers in a column of f64, as read_csv does", function()
    local path = support.file("x.csv", "x\n5\n6\n2021-01-01\n")
    fails(function() pieces(path, 2, {types = {x = "f64"}}) end, "line 4", "cannot be read as f64")
  end)

  it("refuses a last row of totals wherever the cuts fall, and no earlier row", function()
    local text = "shop,sales\na,1\nb,2\nc,4\nTotal,7\n"
    local last, inner = support.file("a.csv", text .. "\n"), support.file("a.csv", text .. "d,1\n")
    for rows = 1, 5 do
      fails(function()
        for part in gpu.chunks(last, rows) do assert.are_not.equal("Total", part.shop[#part.shop]) end
      end, "line 5", "holds the sums")
      assert.are.equal(3 // rows + 1, #pieces(last, rows, {types = {shop = "text"}}))
      assert.are.equal(4 // rows + 1, #pieces(inner, rows))
    end
  end)

  it("refuses bad arguments and files at once", function()
    local path = saved("x.npy", {1, 2})
    fails(function() gpu.chunks(path, 0) end, "at least 1, not 0")
    fails(function() gpu.chunks(path) end, "the number of rows")
    fails(function() gpu.chunks(path, 1, {sep = ";"}) end, "'sep' is for CSV")
    fails(function() gpu.chunks(path .. ".csv", 1) end, "cannot open")
    fails(function() gpu.chunks(support.file("x.npy", support.read(path):sub(1, -2)), 1) end, "truncated")
  end)

  it("closes the file after a break, an error, the end, or a collection", function()
    local path = saved("x.npy", gpu.range(1, 9))
    for x in gpu.chunks(path, 2) do
      assert.is_true(is_open(path))
      if x[1] == 3 then break end
    end
    fails(function() for _ in gpu.chunks(path, 2) do error "mine" end end, "mine")
    local next_piece = gpu.chunks(path, 9)
    assert.are.same({9}, {#next_piece(), next_piece(), next_piece()})
    assert.is_false(is_open(path))
    gpu.chunks(path, 2)()
    support.collect()
    assert.is_false(is_open(path))
  end)
end)

describe("a loop over a pipe", function()
  -- The script holds the pipe open itself, so that it never ends. It has one piece, and part of another.
  local function run(script)
    local path = support.folder() .. "/pipe.npy"
    local prelude = ([[
      path = %q
      os.execute("mkfifo " .. path)
      pipe = io.open(path, "r+")
      pipe:write(%q):flush()
    ]]):format(path, support.read(saved("x.npy", gpu.range(1, 9))):sub(1, -6 * 8 - 1))
    return support.output {"--device", "cpu", "-", input = prelude .. script}
  end

  for name, ending in pairs {["a break"] = "break", ["an exit"] = "os.exit(0)", ["closing"] = "os.exit(0, true)"} do
    it("that is blocked ends at " .. name, function()
      local loop = 'for x in gpu.chunks(path, 2) do print(x:sum()) io.popen "sleep 0.05":close() %s end'
      assert.are.equal("3\n", run(loop:format(ending)))
    end)
  end

  it("that is blocked ends when its task is cancelled", function()
    assert.are.equal("cancelled\n", run [[
      local task = gpu.spawn(function() for _ in gpu.chunks(path, 4) do end end)
      os.execute "sleep 0.1"
      task:cancel()
      pcall(task.join, task)
      print(task:status())
    ]])
  end)

  it("reads ahead while the script is elsewhere", function()
    -- More than a pipe holds, so the write returns only if another thread reads.
    local path = support.folder() .. "/pipe.npy"
    local source = saved("x.npy", gpu.range(1, 1 << 16))
    assert.are.equal("65536\n", support.output {"--device", "cpu", "-e", ([[
      local path, bytes = %q, io.open(%q):read "a"
      os.execute("mkfifo " .. path)
      local pipe = io.open(path, "r+")
      pipe:write(bytes:sub(1, 128)):flush()
      local next_piece = gpu.chunks(path, 1 << 16)
      pipe:write(bytes:sub(129)):flush()
      print(next_piece():max())
    ]]):format(path, source)})
  end)
end)
