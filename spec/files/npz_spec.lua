-- .npz archives, and NumPy's strings, both ways, with NumPy as the oracle.
local numpy = require "spec.support.numpy"
local support = require "spec.support"
local gpu, fails = support.gpu, support.fails

local has_libzip = pcall(gpu.save, support.folder() .. "/x.npz", {x = {1}})
local with_libzip = support.given(has_libzip, "libzip is missing")
local with_both = numpy.tests(with_libzip, pending)

local ODD = "a/b é'\"*.npy"
local ARRAYS = [[
arrays = {"n": np.arange(30000), "grid": np.asfortranarray(np.arange(6, dtype=">f4").reshape(2, 3)),
          "a/b é'\"*.npy": np.array([0.5, -2], "f2"), "one": np.array(True), "none": np.zeros(0, "u1"),
          "day": np.array(["2024-03-01T00:00:00.001", "NaT"], "M8[ms]"), "words": np.array(["é€😀", "", "a\0b", "é€😀"])}
]]

local function count(t)
  local n = 0
  for _ in pairs(t) do n = n + 1 end
  return n
end

describe("a .npz file", function()
  with_both("of NumPy's is read, and NumPy reads ours", function()
    local folder = support.folder()
    numpy.run(folder, ARRAYS .. [[
import zipfile
np.savez("plain", **arrays)
np.savez_compressed("packed", **arrays)
np.savez("empty")
np.savez("others", np.array([["a", "bc"], ["d", "é"] ], ">U2").T, np.array([b"ab", b"\xff"]))
zipfile.ZIP64_LIMIT = 10
np.savez("zip64", **arrays)
os.rename("zip64.npz", "zip64")]])
    for _, name in ipairs {"plain.npz", "packed.npz", "zip64"} do
      local t = gpu.load(folder .. "/" .. name)
      assert.are.same({7, 29999, "f16", {0.5, -2}}, {count(t), t.n[30000], t[ODD].dtype, t[ODD]:totable()})
      assert.are.same({{2, 3}, {0, 1, 2, 3, 4, 5}, {}}, {t.grid.shape, t.grid:totable(), t.one.shape})
      assert.are.same({"é€😀", "", "a\0b", "é€😀"}, t.words:totable())
      assert.are.same({"date", 1709251200.001, true}, {t.day.kind, t.day[1], t.day[2] ~= t.day[2]})
      gpu.save(folder .. "/our " .. name .. ".NPZ", t, {compressed = name == "packed.npz"})
    end
    assert.are.same({}, gpu.load(folder .. "/empty.npz"))
    local others = gpu.load(folder .. "/others.npz")
    assert.are.same({{"a", "d", "bc", "é"}, {"ab", "\xFF"}}, {others.arr_0:totable(), others.arr_1:totable()})
    assert.are.equal("{0}\n{8}\n", numpy.run(folder, ARRAYS .. [[
for name in "our plain.npz.NPZ", "our packed.npz.NPZ":
  ours = np.load(name)
  assert sorted(ours) == sorted(arrays)
  for key, x in arrays.items():
    assert ours[key].dtype == x.dtype.newbyteorder("<") and ours[key].shape == x.shape, key
    np.testing.assert_array_equal(ours[key], x)
  print({member.compress_type for member in ours.zip.infolist()})]]))
  end)

  with_both("is refused at once for a member that is wrong, or for sizes without end", function()
    local folder = support.folder()
    numpy.run(folder, [[
import io, zipfile
np.savez("objects", fine=[1], bad=np.array([{}, None]))
npy = io.BytesIO()
np.save(npy, np.arange(9))
def archive(name, members, size=None):
  with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as z:
    for member, data in members:
      with z.open(member, "w", force_zip64=True) as file:
        file.write(data)
        file._file_size = size or file._file_size
archive("twice.npz", [("x.npy", npy.getvalue()), ("x", npy.getvalue())])
archive("notes.npz", [("notes.txt", b"some words")])
archive("short.npz", [("x.npy", npy.getvalue()[:-1])])
archive("long.npz", [("x.npy", npy.getvalue() + bytes(10 ** 6))], 200)
archive("endless.npz", [("x.npy", npy.getvalue())], 2 ** 45)
open("renamed.npz", "wb").write(open("objects.npz", "rb").read().replace(b"fine", b"wine", 1))]])
    for name, reason in pairs {
      objects = "member 'bad': it holds pickled", twice = "member 'x': an earlier", short = "'x': the file is trunc",
      notes = "member 'notes.txt': not a .npy file", long = "cannot be read", renamed = "damaged",
      endless = "more than the machine's memory",
    } do
      fails(function() gpu.load(("%s/%s.npz"):format(folder, name)) end, name, reason)
    end
  end)

  with_libzip("takes a table of columns, and gives the same bytes each time", function()
    local path, t = support.folder() .. "/t.npz", gpu.table {"b", "a", b = {"x", "y"}, a = {1.5, 2}}
    gpu.save(path, t)
    local back = gpu.load(path)
    assert.are.same({2, {"x", "y"}, {1.5, 2}}, {count(back), back.b:totable(), back.a:totable()})
    assert.are.same({0, 1 << 5 | 1, 15}, {string.unpack("<I2I2", support.read(path), 11)})
  end)

  with_libzip("that is cut short or damaged is refused", function()
    local path = support.folder() .. "/x.npz"
    for _, compressed in ipairs {false, true} do
      gpu.save(path, {x = gpu.range(1, 100)}, {compressed = compressed})
      local bytes = support.read(path)
      for _, length in ipairs {4, #bytes // 2, #bytes - 1} do
        fails(function() gpu.load(support.file("cut", bytes:sub(1, length))) end, "cut", "truncated or damaged")
      end
      local flipped = bytes:sub(1, #bytes - 90) .. string.char(bytes:byte(-90) ~ 1) .. bytes:sub(-89)
      fails(function() gpu.load(support.file("bad", flipped)) end, "bad, member 'x'", "cannot be read")
    end
  end)

  with_libzip("stays as it was after a save that fails", function()
    local path = support.file("x.npz", "old")
    fails(function() gpu.save(path, {a = {1}, b = gpu.array({1}, "bf16")}) end, "member 'b'", "bf16")
    fails(function() gpu.save(path, {a = {"\xFF"}}) end, "member 'a'", "UTF-8")
    fails(function() gpu.save(path, {["\xFF"] = {1}}) end, "name must be UTF-8")
    fails(function() gpu.save(path, {["a\0"] = {1}}) end, "zero byte")
    fails(function() gpu.save(path, {a = print}) end, "member 'a'")
    fails(function() gpu.save(path, gpu.array {1}) end, "a table of arrays by name")
    fails(function() gpu.save(path, {a = {1}}, {shape = {1}}) end, "shape")
    fails(function() gpu.save(path .. ".gz", {a = {1}}) end, "cannot be compressed")
    fails(function() gpu.save(path .. ".npy", {a = {1}}) end, "ends in .npz")
    fails(function() gpu.save(path .. ".npy", {1}, {compressed = true}) end, "is for .npz")
    fails(function() gpu.writer(path) end, "only .npy and CSV")
    local call = ("gpu.save(%q, {x = gpu.zeros(1e5)})"):format(path)
    local limited = support.execute {"sh", "-c", [[trap '' XFSZ; ulimit -f 64; exec "$0" --device cpu -e "$1"]],
                                     support.program, call}
    support.contains(limited.err, "cannot write", "too large")
    assert.are.same({"old", "x.npz\n"}, {support.read(path), support.execute {"ls", "-A", path:match "(.*)/"}.out})
  end)

  support.once("says how to get its library", function()
    local script = ("gpu.save(%q, {x = {1}})"):format(support.folder() .. "/x.npz")
    support.contains(support.run {"-e", script, env = {GPULUA_LIBZIP = "/nowhere"}}.err, "needs libzip", "libzip-dev")
  end)
end)

describe("text in a .npy file", function()
  it("comes in pieces whose codes agree", function()
    local path, codes = support.folder() .. "/x.npy", {}
    gpu.save(path, gpu.array {"b", "a", "a", "c", "b"})
    for part in gpu.chunks(path, 2) do codes[#codes + 1] = part:cast "i32":totable() end
    assert.are.same({{1, 2}, {2, 3}, {1}}, codes)
  end)

  it("is refused where NumPy would change it, or it is not Unicode", function()
    fails(function() gpu.save(support.folder() .. "/x.npy", {"a\0"}) end, "the last not zero")
    for type, reason in pairs {U1 = "Unicode lacks", U0 = "characters wide", U9999999999 = "characters wide"} do
      local header = ("{'descr': '<%s', 'fortran_order': False, 'shape': (1,)}"):format(type)
      local bytes = "\x93NUMPY\1\0" .. string.pack("<s2I4", header, 0xD800)
      fails(function() gpu.load(support.file("x.npy", bytes)) end, reason)
    end
  end)
end)
