-- Parquet files, both ways, with pyarrow and Polars as oracles.
local examples = require "spec.support.examples"
local python = require "spec.support.python"
local support = require "spec.support"
local terminal = require "spec.support.terminal"
local gpu, fails = support.gpu, support.fails

local has_duckdb = pcall(gpu.write_parquet, support.folder() .. "/x", {x = {1}})
local anywhere = support.given(has_duckdb, "libduckdb is missing")
local once = has_duckdb and support.once or anywhere
local with_python = has_duckdb and python.it or anywhere

-- Each column as it prints, which shows its type, its values and its gaps.
local function shown(t)
  local columns = {}
  for i, name in ipairs(t) do columns[i] = name .. " " .. tostring(t[name]) end
  return columns
end

local function stamps(...) return gpu.cast({...}, "date") end

local function of_every_type()
  local t = gpu.table {"it's \"a\"", ["it's \"a\""] = {"", "é\0€", ("long "):rep(4)}, flag = {true, false, true}}
  for _, bits in ipairs {8, 16, 32, 64} do
    t["i" .. bits] = gpu.array({-1 << bits - 1, 0, (1 << bits - 1) - 1}, "i" .. bits)
    t["u" .. bits] = gpu.array({0, 1, (1 << bits) - 1}, "u" .. bits)
  end
  for dtype in ("f16 bf16 f32 f64"):gmatch "%w+" do t[dtype] = gpu.array({-1 / 0, 0.1, 0 / 0}, dtype) end
  t.s = stamps("1969-12-31 23:59:59", "2024-03-01", "9999-12-31")
  t.ms = stamps("1969-12-31 23:59:59.999", "", "2024-03-01")
  t.us = stamps("", "1969-12-31 23:59:59.999999", "2024-03-01")
  t.ns = stamps("1969-12-31 23:59:59.999999999", "2024-03-01 00:00:00.000000001", "")
  return t
end

local ORACLES = [[
import datetime, decimal, uuid, numpy as np, polars as pl, pyarrow as pa, pyarrow.parquet as pq
D, day = decimal.Decimal, datetime.date
theirs = {
  "n": pa.array([1, 2, 3], "uint16"), "holes": pa.array([1, None, 3], "int8"), "wide": [-2 ** 60, None, 1],
  "x": pa.array([0.5, None, 2], "float32"), "flag": [True, None, False],
  "key": pa.array(["b", None, "b"]).dictionary_encode(),
  "day": [day(1969, 12, 31), None, day(2024, 3, 1)], "price": [D("0.10"), None, D("-1234.56")],
  "long": [D("0.1234567890123456789012"), D("1.1"), D("9007199254740993.0")],
  "id": pa.array([D(2 ** 62 + 1), D(0), D(1)], pa.decimal128(38, 0))}
for unit in "ms", "us", "ns":
  for zone in None, "Asia/Tokyo":
    theirs[unit + (" zoned" if zone else "")] = pa.array([-1, None, 1001], pa.timestamp(unit, zone))
theirs = pa.table(theirs)
pq.write_table(theirs, "arrow", row_group_size=2)
pl.from_arrow(theirs).write_parquet("polars")
pq.write_table(pa.table({"a": [1], "tree": [{"t": [1]}], "A": np.array([0.5], "f2"), "": pa.nulls(1), "blob": [b"x"],
                         "time": [datetime.time(1)], "odd": [2 ** 53 + 1], "vast": pa.array([D(1)], pa.decimal256(39)),
                         "uuid": pa.array([bytes(16)], pa.uuid())}), "odd")
pq.write_table(pa.table({"odd": [2 ** 53 + 1, None]}), "rounded")
pq.write_table(pa.table({"day": pa.array([2 ** 31 - 1, -1], pa.date32())}), "infinite")
pq.write_table(pa.table([ [1], [2] ], ["a", "a"]), "twice")
pq.write_table(pa.table({"n": [1, 2, 3, None]}), "late", write_statistics=False, row_group_size=2)

ours = pq.read_table("ours")
pq.write_table(ours.set_column(ours.column_names.index("f16"), "f16", [pa.array([1e9] * 3, "float32")]), "changed")
assert pl.from_arrow(ours).equals(pl.read_parquet("ours"))
for name, x in zip(ours.column_names, ours.columns):
  print(name, x.type, ascii((x.cast("int64") if pa.types.is_timestamp(x.type) else x).to_pylist()))
]]

describe("a Parquet file", function()
  with_python("of pyarrow's or Polars' is read, and they read ours", function()
    local folder = support.folder() .. "/"
    gpu.write_parquet(folder .. "ours", of_every_type())
    assert.are.equal([[
it's "a" string ['', '\xe9\x00\u20ac', 'long long long long ']
flag bool [True, False, True]
i8 int8 [-128, 0, 127]
u8 uint8 [0, 1, 255]
i16 int16 [-32768, 0, 32767]
u16 uint16 [0, 1, 65535]
i32 int32 [-2147483648, 0, 2147483647]
u32 uint32 [0, 1, 4294967295]
i64 int64 [-9223372036854775808, 0, 9223372036854775807]
u64 uint64 [0, 1, 18446744073709551615]
f16 float [-inf, 0.0999755859375, nan]
bf16 float [-inf, 0.10009765625, nan]
f32 float [-inf, 0.10000000149011612, nan]
f64 double [-inf, 0.1, nan]
s timestamp[ms] [-1000, 1709251200000, 253402214400000]
ms timestamp[ms] [-1, None, 1709251200000]
us timestamp[us] [None, -1, 1709251200000000]
ns timestamp[ns] [-1, 1709251200000000001, None]
]], python.run(folder, ORACLES))

    local expected = gpu.table {}
    for _, column in ipairs {
      {"n", gpu.array({1, 2, 3}, "u16")}, {"holes", {1, 0 / 0, 3}}, {"wide", {-2 ^ 60, 0 / 0, 1}},
      {"x", gpu.array({0.5, 0 / 0, 2}, "f32")}, {"flag", {"true", "", "false"}}, {"key", {"b", "", "b"}},
      {"day", stamps("1969-12-31", "", "2024-03-01")}, {"price", {0.1, 0 / 0, -1234.56}},
      {"long", {0.1234567890123456789012, 1.1, 2 ^ 53}}, {"id", {(1 << 62) + 1, 0, 1}},
    } do expected[column[1]] = type(column[2]) == "table" and gpu.array(column[2]) or column[2] end
    for k, unit in ipairs {{"ms", "01.001"}, {"us", "00.001001"}, {"ns", "00.000001001"}} do
      local x = stamps("1969-12-31 23:59:59." .. ("999"):rep(k), "", "1970-01-01 00:00:" .. unit[2])
      expected[unit[1]] = x
      expected[unit[1] .. " zoned"] = x
    end
    for _, writer in ipairs {"arrow", "polars"} do
      local t = gpu.read_parquet(folder .. writer)
      assert.are.same(shown(expected), shown(t))
      assert.is_true(t.long:equals(expected.long))
    end

    assert.are.same({"A f16[1] {0.5}", " f64[1] {nan}", "a i64[1] {1}", "odd i64[1] {9007199254740993}",
                     'uuid text[1] {"00000000-0000-0000-0000-000000000000"}'},
                    shown(gpu.read_parquet(folder .. "odd", {columns = {"A", "", "a", "odd", "uuid"}})))
    for _, name in ipairs {"tree", "blob", "time", "vast"} do
      fails(function() gpu.read_parquet(folder .. "odd", {columns = {name}}) end, "column '" .. name, "'columns'")
    end
    fails(function() gpu.read_parquet(folder .. "rounded") end, "column 'odd'", "would round")
    fails(function() gpu.read_parquet(folder .. "twice") end, "two columns are named 'a'")
    assert.are.same({"n f64[2] {1.0, 2.0}"}, shown(gpu.chunks(folder .. "late", 2)()))
    assert.are.same({"day f64[2] {nan, 1969-12-31}"}, shown(gpu.read_parquet(folder .. "infinite")))
    assert.are.equal(1e9, gpu.read_parquet(folder .. "changed").f16[1])
  end)

  anywhere("keeps types, units and gaps, with rows and without", function()
    local path, t = support.folder() .. "/t.parquet", of_every_type()
    t.whole = t.ms:gather {3, 3, 3}
    t.zeros = gpu.array {0.0, -0.0, 0.0}
    for _, written in ipairs {t, gpu.slice(t, 1, 0)} do
      gpu.write_parquet(path, written)
      local back = gpu.read_parquet(path)
      assert.are.same(shown(written), shown(back))
      assert.are.same({"i64", "f64"}, {back.s.dtype, back.whole.dtype})
    end
    assert.are.same(shown(gpu.slice(t, 1, 0)), shown(gpu.chunks(path, 5)()))
  end)

  once("comes in order, whole or in pieces that share their labels", function()
    local path, n = support.folder() .. "/t", gpu.range(1, 300000)
    local t = {n = n, key = gpu.gather({"c", "b", "a"}, (n - 1) // 100000 + 1)}
    t.zero = gpu.where((n % 3):eq(0), -0.0, 0.0)
    gpu.write_parquet(path, t)
    local back, seen = gpu.read_parquet(path), 0
    assert.is_true(back.n:equals(n) and back.key:equals(t.key) and back.zero:tobytes() == t.zero:tobytes())
    for part in gpu.chunks(path, 70001, {columns = {"n", "key"}}) do
      local last = math.min(seen + 70001, #n)
      assert.is_true(part.n:equals(n:slice(seen + 1, last)))
      assert.is_true(part.key:cast "i32":equals(back.key:cast "i32":slice(seen + 1, last)))
      seen = last
    end
    assert.are.equal(#n, seen)
    local left_open = ("gpu.chunks(%q, 9)() os.exit(0)"):format(path)
    assert.are.equal("", support.output {"-e", left_open})
  end)

  once("has a path that means only itself, and leaves nothing in the current or the home folder", function()
    local folder = support.folder()
    support.execute {"sh", "-c", 'cd "$0" && mkdir -p a=1 "~" s3:/nowhere.invalid', folder}
    local script = [[
      local paths = {"a=1/t.parquet", "~/t", "s3://nowhere.invalid/t", "t1", "t?", "t*", "[t]1", "it's", "t.csv"}
      for i, path in ipairs(paths) do gpu.write_parquet(path, {n = {i}}) end
      for _, path in ipairs(paths) do local t = gpu.read_parquet(path) io.write(#t, t.n:sum(), " ") end]]
    local home = support.folder()
    local command = 'p=$(realpath "$1") && cd "$0" && "$p" -e "$2" && find . -type f | wc -l'
    local result = support.execute {"sh", "-c", command, folder, support.program, script, env = {HOME = home}}
    assert.are.same({"11 12 13 14 15 16 17 18 19 9\n", ""}, {result.out, result.err})
    assert.are.equal("", support.execute {"ls", "-A", home}.out)
  end)

  once("is refused if it is damaged, or claims rows without end", function()
    local path = support.folder() .. "/t"
    gpu.write_parquet(path, {n = gpu.range(1, 1000)})
    local bytes = support.read(path)
    local function read(contents) return function() gpu.read_parquet(support.file("bad", contents)) end end
    fails(read "", "bad", "empty")
    fails(read "n\n1\n", "bad", "not a Parquet file")
    for _, length in ipairs {4, #bytes // 2, #bytes - 1} do fails(read(bytes:sub(1, length)), "bad", "truncated") end
    local footer_at = #bytes - 8 - string.unpack("<I4", bytes, #bytes - 7)
    local rows, footer = bytes:sub(1, footer_at), bytes:sub(footer_at + 1, -9)
    local function with_footer(changed) return rows .. changed .. string.pack("<I4", #changed) .. "PAR1" end
    assert.is_nil(fails(read(with_footer(footer:sub(1, 30))), "bad"):find "/proc")
    fails(read("PAR1" .. ("\xFF"):rep(40) .. bytes:sub(45)), "bad")
    -- The first 1000 in the footer, as Thrift writes it, is the file's count of rows.
    local function claiming(count) return read(with_footer((footer:gsub("\x16\xD0\x0F", "\x16" .. count, 1)))) end
    fails(claiming "\xCE\x0F", "another count of rows")
    fails(claiming "\xD2\x0F", "another count of rows")
    fails(claiming "\x80\x80\x80\x80\x80\x80\x01", "more than the machine's memory", "gpu.chunks")
  end)

  once("names what is wrong with a call", function()
    local path = support.folder() .. "/t"
    gpu.write_parquet(path, {a = {1}, b = {2}})
    fails(function() gpu.read_parquet(path, {columns = {"A"}}) end, "names 'A'", "among 'a', 'b'")
    fails(function() gpu.read_parquet(path, {columns = {"a", "a"}}) end, "'a' twice")
    fails(function() gpu.read_parquet(path, {sep = ","}) end, "sep")
    fails(function() gpu.chunks(path, 1, {columns = {"a"}, sep = ","}) end, "'sep' is for CSV", "Parquet")
    fails(function() gpu.load(path) end, "gpu.read_parquet")
  end)

  once("stays as it was after a write that fails", function()
    local path = support.file("t", "old")
    fails(function() gpu.write_parquet(path, {a = {1}, A = {2}}) end, "column 'a'", "only in case")
    fails(function() gpu.write_parquet(path, {[""] = {1}}) end, "not empty")
    fails(function() gpu.write_parquet(path, {a = {"\xFF"}}) end, "column 'a'", "not UTF-8")
    fails(function() gpu.write_parquet(path, {a = gpu.array {1 << 50}:cast "date"}) end, "column 'a'", "too far")
    fails(function() gpu.write_parquet(path, {a = {1}, b = {1, 2}}) end, "length")
    fails(function() gpu.write_parquet("-", {a = {1}}) end, "cannot be compressed or a pipe")
    local call = ("gpu.write_parquet(%q, {x = gpu.random(1e5)})"):format(path)
    local limited = support.execute {"sh", "-c", [[trap '' XFSZ; ulimit -f 64; exec "$0" --device cpu -e "$1"]],
                                     support.program, call}
    support.contains(limited.err, path, "too large")
    assert.are.same({"old", "t\n"}, {support.read(path), support.execute {"ls", "-A", path:match "(.*)/"}.out})
  end)

  once("can be left by Ctrl-C", function()
    local path = support.folder() .. "/t"
    gpu.write_parquet(path, {n = gpu.zeros(1e6)})
    terminal.repl {("type:print(6 * 7) while true do gpu.read_parquet %q end\r"):format(path), "expect:42",
                   terminal.CTRL_C, "expect:interrupted", terminal.PROMPT}
  end)

  once("is given up by tasks when the process exits", function()
    local path = support.folder() .. "/t"
    gpu.write_parquet(path, {n = {1}})
    local result = support.run {"-e", ([[
      local started = gpu.channel(2)
      for _ = 1, 2 do
        gpu.spawn(function(path, channel)
          local gpu = require "gpulua"
          channel:send(#gpu.read_parquet(path))
          while true do gpu.write_parquet(path, gpu.read_parquet(path)) end
        end, %q, started)
      end
      os.exit(started:receive() + started:receive())]]):format(path)}
    assert.are.equal(2, result.status)
    support.contains(result.err, "was cut off")
    assert.are.same({1}, gpu.read_parquet(path).n:totable())
  end)

  support.once("says how to get its library", function()
    local script = ("gpu.write_parquet(%q, {x = {1}})"):format(support.folder() .. "/t")
    support.contains(support.run {"-e", script, env = {GPULUA_LIBDUCKDB = "/nowhere"}}.err, "needs libduckdb",
                     "conda-forge", "GPULUA_LIBDUCKDB")
  end)
end)

describe("the examples of docs/formats.md", function()
  local folder = support.folder()
  local has_all = has_duckdb and pcall(gpu.save, folder .. "/x.zst", {1})
                  and pcall(gpu.save, folder .. "/x.npz", {x = {1}})
  local declare = support.given(has_all, "libduckdb, libzip or libzstd is missing")
  declare("give the results shown", function() examples.run(examples.blocks("docs/formats.md", "lua")) end)
end)
