local support = require "spec.support"
local gpu, fails = support.gpu, support.fails

local function write(path, ...)
  local w <close> = gpu.writer(path)
  for _, part in ipairs {...} do w:write(part) end
  return path
end

local function assert_untouched(path)
  assert.are.equal("old", support.read(path))
  assert.are.equal(path:match "[^/]*$" .. "\n", support.execute {"ls", "-A", path:match "^(.*)/"}.out)
end

describe("gpu.writer", function()
  it("appends arrays, lists and empty parts as they were at the call, and publishes at the close", function()
    local path, x = support.file("x.npy", "old"), gpu.array({1, 2}, "f32")
    local w <close> = gpu.writer(path)
    w:write(x)
    x[1] = 7
    for _, part in ipairs {x, {}, {5}} do w:write(part) end
    assert.are.equal("old", support.read(path))
    w:close()
    w:close()
    assert.are.equal("f32[5] {1.0, 2.0, 7.0, 2.0, 5.0}", tostring(gpu.load(path)))
    fails(function() w:write(x) end, "is closed")
  end)

  it("keeps to the folder in which it was made", function()
    local here, there = support.folder(), support.folder()
    local script = [[
      local chdir, here, there = require "lfs".chdir, %q, %q
      chdir(here)
      local early, late = gpu.writer "early.csv", gpu.writer "late.csv"
      early:write {n = {1}}
      chdir(there)
      late:write {n = {2}}
      early:close() late:close()]]
    local result = support.run {"--device", "cpu", "-e", script:format(here, there)}
    assert.are.equal(0, result.status, result.err)
    assert.are.same({'"n"\n1\n', '"n"\n2\n'}, {support.read(here .. "/early.csv"), support.read(here .. "/late.csv")})
  end)

  it("stacks rows of several dimensions", function()
    local from, to = support.file("a.npy", ""), support.file("b", "")
    gpu.save(from, gpu.range(1, 30), {shape = {5, 3, 2}})
    local w <close> = gpu.writer(to)
    for x in gpu.chunks(from, 2) do w:write(x) end
    fails(function() w:write {1} end, "has one dimension, but the first had rows of 3 x 2")
    w:close()
    assert.are.equal(support.read(from), support.read(to))
  end)

  it("writes columns in the first part's order, with their text and dates", function()
    local first = gpu.read_csv(support.file("a.csv", "z,day,a\nx,2020-02-29,1.5\n"))
    local parts = {first, {a = {}, z = {}, day = {}}, {a = {2}, z = {"y"}, day = {86400}}}
    local expected = '"z","day","a"\n"x",2020-02-29,1.5\n"y",1970-01-02,2.0\n'
    assert.are.equal(expected, support.read(write(support.file("b", ""), table.unpack(parts))))
    assert.are.equal(expected, support.execute {"zcat", write(support.file("b.csv.gz", ""), table.unpack(parts))}.out)
  end)

  it("writes to standard output", function()
    local script = 'local w <close> = gpu.writer "-" w:write {n = {1}} w:write {n = {2}} w:close() print "end"'
    assert.are.equal('"n"\n1\n2\nend\n', support.output {"--device", "cpu", "-e", script})
  end)

  it("takes the types of a CSV file from the first part that has rows", function()
    local path = support.file("a.csv", "")
    local writer = gpu.writer(path)
    writer:write {"b", "a", a = {}, b = {}}
    writer:write {a = {"x"}, b = {1.5}}
    fails(function() writer:write {a = {1}, b = {1.5}} end, "'a' is i64", "text")
    writer:close()
    assert.are.equal('"b","a"\n1.5,"x"\n', support.read(path))
  end)

  it("refuses a part unlike the first, and goes on", function()
    local path = support.file("a.csv", "")
    local table_writer <close>, array_writer = gpu.writer(path), gpu.writer(path .. ".npy")
    fails(function() table_writer:write(gpu.range(1, 2)) end, "a table of columns")
    table_writer:write {a = {1}, b = {"x"}}
    for hint, part in pairs {
      ["lacks the column 'b'"] = {a = {1}}, ["had no column 'c'"] = {a = {1}, b = {"x"}, c = {1}},
      ["'a' is f64, but in the first part it was i64"] = {a = gpu.zeros(1), b = {"x"}},
      ["'b' is i64, but in the first part it was text"] = {a = {1}, b = {1}},
      ["has length 2"] = {a = {1}, b = {"x", "y"}},
    } do
      fails(function() table_writer:write(part) end, "writer_spec.lua:", "writer.write: ", hint)
    end
    table_writer:close()
    assert.are.equal('"a","b"\n1,"x"\n', support.read(path))
    array_writer:write {1}
    fails(function() array_writer:write(gpu.zeros(1)) end, "is f64, but the first was i64")
    fails(function() array_writer:write {a = {1}} end, "one array")
    fails(function() array_writer:write(gpu.array {"a"}) end, "text cannot be saved")
    array_writer:close()
    assert.are.same({1}, gpu.load(path .. ".npy"):totable())
  end)

  it("refuses what it could not finish before the work is done", function()
    fails(function() gpu.writer(support.folder() .. "/missing/x.npy") end, "cannot write")
    fails(function() gpu.writer(support.folder() .. "/x.npy.gz"):write {1} end, "cannot be compressed")
  end)

  it("needs a part, if only an empty one", function()
    local path = support.file("x.npy", "old")
    fails(function() write(path) end, "got no part")
    assert_untouched(path)
    assert.are.equal("u8[0] {}", tostring(gpu.load(write(path, gpu.zeros(0, "u8")))))
  end)

  it("raises a failure of its thread later, and stays failed", function()
    local path = support.file("a.csv", "old")
    local w <close> = gpu.writer(path)
    w:write {a = {"fine", "\xFF"}}
    fails(function() w:close() end, "position 2 of column 'a'")
    fails(function() w:close() end, "was discarded")
    assert_untouched(path)
  end)

  it("raises a failure of the disk", function()
    local path = support.file("x.npy", "old")
    local script = ("local w <close> = gpu.writer %q for _ = 1, 3 do w:write(gpu.zeros(1e5)) end"):format(path)
    local result = support.execute {"sh", "-c", 'trap "" XFSZ; ulimit -f 100; "$0" --device cpu -e "$1"',
                                    support.program, script}
    support.contains(result.err, "cannot write " .. path)
    assert_untouched(path)
  end)
end)

describe("a writer is discarded by", function()
  local opening = "local w <close> = gpu.writer(path) w:write(gpu.range(1, 1e5)) "
  for name, script in pairs {
    ["an error"] = opening .. "error 'mine'",
    ["closing its coroutine"] = "local co = coroutine.create(function() " .. opening ..
      "coroutine.yield() end) assert(coroutine.resume(co)) coroutine.close(co)",
    ["cancelling its task"] = "local task = gpu.spawn(function() " .. opening ..
      "coroutine.yield() end) task:next() task:cancel()",
  } do
    it(name, function()
      local path = support.file("x.npy", "old")
      local result = support.run {"--device", "cpu", "-e", ("path = %q "):format(path) .. script}
      assert.are.equal(name == "an error", result.err:find "gpulua" ~= nil)
      assert_untouched(path)
    end)
  end
end)

describe("a file ten times the pool's limit", function()
  it("is scanned by runs into another, in flat memory", function()
    local rows = support.scale {cpu = 1 << 14, emulator = 1 << 12, gpu = 1 << 16}
    local script = [[
      local folder, rows = %q, %d
      local from, to, length = folder .. "/from.npy", folder .. "/to.npy", 160 * rows
      local function resident() return io.open "/proc/self/status":read "a":match "VmRSS:%%s*(%%d+)" * 1024 end
      gpu.pool.configure {limit_bytes = 8 * length // 10}
      local source, carry, sizes = gpu.writer(from), {}, {}
      local result <close> = gpu.writer(to)
      for first = 0, length - 1, rows do source:write(gpu.range(first, first + rows - 1)) end
      source:close()
      for x in gpu.chunks(from, rows) do
        result:write(x:scan {runs = x // 1000, carry = carry})
        sizes[#sizes + 1] = resident()
      end
      print(gpu.pool.stats().peak_bytes, math.max(0, sizes[160] - sizes[40]))
    ]]
    local folder, bytes = support.folder(), 8 * 160 * rows
    local out = support.output {"--device", support.device, "-e", script:format(folder, rows)}
    local peak, growth = out:match "(%d+)\t(%d+)"
    assert.is_true(tonumber(peak) <= bytes // 10)
    -- Sanitizers hold freed memory back, and the emulator's threads have large stacks.
    local allowed = bytes // (support.cpu and 10 or 5)
    if not (support.quick or support.emulator) then assert.is_true(tonumber(growth) < allowed, growth) end
    local written, sum = support.read(folder .. "/to.npy"), 0
    assert.are.equal(128 + bytes, #written)
    for i = 0, bytes // 8 - 1 do
      sum = i % 1000 == 0 and i or sum + i
      if string.unpack("<i8", written, 129 + 8 * i) ~= sum then error("wrong at " .. i) end
    end
  end)
end)

describe("examples/ledger.lua", function()
  it("adds the balances", function()
    local from, to = support.file("a.csv", "account,amount\n1,5\n1,-7\n1,1\nb,2.5\nb,1\n"), support.file("b.csv", "")
    assert.are.equal("5 rows, and the lowest balance is -2.00\n", support.output {"examples/ledger.lua", from, to, "2"})
    assert.are.same({5, -2, -1, 2.5, 3.5}, gpu.read_csv(to).balance:totable())
  end)
end)
