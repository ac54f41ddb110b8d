-- What all files have in common: packing, replacing a file whole, the progress bar and Ctrl-C.
local support = require "spec.support"
local terminal = require "spec.support.terminal"
local gpu, fails = support.gpu, support.fails

local function shell(script, ...) return support.execute {"sh", "-c", script, ...} end

local function describe_packing(program, ending, it)
  local function packed(text) return support.execute {program, "-c", input = text}.out end

  it("is read, whatever the name, with several frames", function()
    local path = support.file("a.csv", packed("n\n" .. ("7\n"):rep(200000)) .. packed "" .. packed "8\n" .. "\0\0")
    local n = gpu.read_csv(path).n
    assert.are.same({200001, 8}, {#n, n[#n]})
  end)

  it("is read from standard input", function()
    assert.are.equal("7\n", support.output {"-e", "print(gpu.read_csv '-'.n[1])", input = packed "n\n7\n"})
  end)

  it("is written for a name that ends in " .. ending:upper(), function()
    local path = support.folder() .. "/A.CSV" .. ending:upper()
    do local writer <close> = gpu.writer(path) writer:write {x = {1}} writer:write {x = {2}} end
    assert.are.equal('"x"\n1\n2\n', shell(program .. ' -dc <"$0"', path).out)
  end)

  it("is written for a name that ends in " .. ending, function()
    local folder, x = support.folder(), gpu.random(20000, {seed = 1})
    for name, write in pairs {csv = function(path) gpu.write_csv(path, {x = x}) end,
                              npy = function(path) gpu.save(path, x) end} do
      local path = folder .. "/" .. name
      write(path)
      write(path .. ending)
      assert.are.equal(0, shell(program .. ' -dc "$0" | cmp - "$1"', path .. ending, path).status)
    end
    assert.is_true(x:tobytes() == gpu.load(folder .. "/npy" .. ending):tobytes())
    assert.is_true(x:slice(1, 9):tobytes() == gpu.chunks(folder .. "/npy" .. ending, 9)():tobytes())
  end)

  for name, read in pairs {read_csv = gpu.read_csv, load = gpu.load} do
    it("that is cut short or damaged is refused by " .. name, function()
      local path = support.file("a", "n\n7\n")
      if name == "load" then gpu.save(path, {7}) end
      local bytes = packed(support.read(path))
      for _, length in ipairs {4, #bytes // 2, #bytes - 1} do
        fails(function() read(support.file("cut", bytes:sub(1, length))) end, "cut", "truncated")
      end
      local sum_at = #bytes - (program == "gzip" and 8 or 4)
      local wrong_sum = bytes:sub(1, sum_at) .. "\0\0\0\0" .. bytes:sub(sum_at + 5)
      fails(function() read(support.file("bad", wrong_sum)) end, "bad", "damaged")
    end)
  end
end

describe("gzip", function() describe_packing("gzip", ".gz", it) end)

describe("Zstandard", function()
  local has_zstd = support.execute {"zstd", "-V"}.status == 0 and pcall(gpu.save, support.folder() .. "/x.zst", {1})
  local with_zstd = support.given(has_zstd, "zstd or libzstd is missing")
  describe_packing("zstd", ".zst", with_zstd)

  -- A frame of so many blocks, each 128 KiB of one byte.
  local function runs(blocks, byte, window_bits)
    local function block(is_last) return string.pack("<I3", 128 << 13 | 2 | (is_last and 1 or 0)) .. byte end
    return "\x28\xB5\x2F\xFD\0" .. string.char((window_bits or 17) - 10 << 3) .. block():rep(blocks - 1) .. block(true)
  end

  with_zstd("passes over skippable frames, even at the start", function()
    local skipped = "\x5E\x2A\x4D\x18" .. string.pack("<s4", "note")
    local rows = support.execute {"zstd", input = "n\n7\n"}.out
    assert.are.same({7}, gpu.read_csv(support.file("a", skipped .. rows .. skipped)).n:totable())
  end)

  with_zstd("takes the window of --long=31, and refuses a wider one", function()
    local long = support.execute {"zstd", "--long=31", input = "n\n7\n"}.out
    assert.are.same({7}, gpu.read_csv(support.file("a", long)).n:totable())
    fails(function() gpu.read_csv(support.file("a", runs(2, "\n", 32))) end, "too much memory")
  end)

  support.given(has_zstd and support.cpu and not support.quick, "it needs libzstd, and the CPU without sanitizers")(
    "refuses what memory cannot hold, but not what only packs well", function()
    local function packed(text) return support.execute {"zstd", input = text}.out end
    local function array(length)
      local header = ("{'descr': '|u1', 'fortran_order': False, 'shape': (%d,)}"):format(length)
      return packed("\x93NUMPY\1\0" .. string.pack("<s2", header))
    end
    local function with_little_memory(script, contents)
      local result = shell('ulimit -v 600000; GPULUA_THREADS=1 exec "$0" -e "path = [[$1]] $2"', support.program,
                           support.file("a", contents), script)
      return result.out .. result.err
    end
    local mebibyte = packed((("x"):rep(1023) .. "\n"):rep(1024))
    local zeros, lines = runs(8192, "\0"):rep(8), packed "name\n" .. mebibyte:rep(700)
    for _, case in ipairs {{"load", array(1) .. zeros}, {"load", array(1 << 33) .. zeros}, {"read_csv", lines},
                           {"read_csv", runs(8192, "\n")}} do
      support.contains(with_little_memory(("gpu.%s(path)"):format(case[1]), case[2]), "more than the machine's memory")
    end
    local fitting = packed "name\n" .. mebibyte:rep(80)
    assert.are.equal("81920\n", with_little_memory("print(#gpu.read_csv(path).name)", fitting))
    local count = "local n = 0 for x in gpu.chunks(path, 1 << 24) do n = n + #x x:free() end print(n >> 20)"
    assert.are.equal("640\n", with_little_memory(count, array(640 << 20) .. runs(5120, "\0")))
  end)

  support.once("says how to get its library", function()
    local script = ("gpu.read_csv %q"):format(support.file("a.zst", runs(1, "\n")))
    support.contains(support.run {"-e", script, env = {GPULUA_LIBZSTD = "/nowhere"}}.err, "a.zst", "needs libzstd",
                     "GPULUA_LIBZSTD", "/nowhere")
  end)
end)

for name, data in pairs {save = "gpu.zeros(1e5)", write_csv = "{x = gpu.zeros(1e5)}"} do
  describe("gpu." .. name, function()
    local function write_past_limit(trap, path)
      local call = ("gpu.%s(%q, %s)"):format(name, path, data)
      return shell(trap .. 'ulimit -c 0; ulimit -f 64; exec "$0" --device cpu -e "$1"', support.program, call)
    end

    it("leaves the old file, and nothing else, when it fails halfway", function()
      local path = support.file("x", "old")
      support.contains(write_past_limit("trap '' XFSZ; ", path).err, "cannot write", path)
      assert.are.equal("old", support.read(path))
      assert.are.equal("x\n", support.execute {"ls", "-A", path:match "(.*)/"}.out)
    end)

    it("leaves the old file, and nothing else, when it is killed halfway", function()
      local path, killed_by_limit = support.file("x", "old"), 128 + 25
      assert.are.equal(killed_by_limit, write_past_limit("", path).status)
      assert.are.equal("old", support.read(path))
      assert.are.equal("x\n", support.execute {"ls", "-A", path:match "(.*)/"}.out)
    end)
  end)
end

describe("standard output", function()
  it("is added to in order, even where it is a file", function()
    local path = support.file("log", "old\n")
    shell('"$0" -e "io.write(1) gpu.write_csv(\'/dev/stdout\', {x = {2}}) io.write(3)" >>"$1"', support.program, path)
    assert.are.equal('old\n1"x"\n2\n3', support.read(path))
  end)
end)

describe("a path that names a descriptor", function()
  for name, number in pairs {["/dev/stderr"] = 2, ["/dev/fd/7"] = 7, ["/proc/self/fd/7"] = 7} do
    it("adds to its file: " .. name, function()
      local path, script = support.file("log", "old\n"), ("gpu.write_csv(%q, {x = {2}})"):format(name)
      shell(('"$0" --device cpu -e "$1" %d>>"$2"'):format(number), support.program, script, path)
      assert.are.equal('old\n"x"\n2\n', support.read(path))
    end)
  end
end)

describe("a slow read", function()
  -- Its pipe gets rows for as long as it is read, or until a minute is over.
  local function endless_read()
    local path = support.folder() .. "/slow.csv"
    local feed = [[exec >"$0"; echo n; while seq 4000; do sleep 0.1; done]]
    shell([[mkfifo "$0"; timeout 60 sh -c "$1" "$0" >/dev/null 2>&1 &]], path, feed)
    return ("gpu.read_csv %q"):format(path)
  end

  it("shows its progress on a terminal, and Ctrl-C ends it and wipes the bar", function()
    local output = terminal.repl {
      "type:" .. endless_read() .. "\r", "expect:MB] reading slow.csv", terminal.CTRL_C, "expect:interrupted",
      terminal.PROMPT,
    }
    support.contains(output, "\r\27[K")
  end)

  it("shows nothing elsewhere", function()
    local result = shell([[(echo n; sleep 1.2; seq 9000) | "$0" -e 'print(#gpu.read_csv "-".n)']], support.program)
    assert.are.same({"9000\n", ""}, {result.out, result.err})
  end)
end)

describe("a quick read", function()
  it("shows nothing on a terminal", function()
    local script = ("gpu.read_csv %q"):format(support.file("a.csv", "n\n1\n"))
    assert.are.equal("", (terminal.run {arguments = {"-e", script}}))
  end)
end)
