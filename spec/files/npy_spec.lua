-- .npy files, both ways, with NumPy as the oracle.
local numpy = require "spec.support.numpy"
local support = require "spec.support"
local gpu, fails = support.gpu, support.fails
local with_numpy = numpy.tests(it, pending)

local numpy_names = {
  bool = "b1", i8 = "i1", i16 = "i2", i32 = "i4", i64 = "i8",
  u8 = "u1", u16 = "u2", u32 = "u4", u64 = "u8", f32 = "f4", f64 = "f8",
}

-- Bytes that are a valid element of every type but bool.
local function sample_bytes(dtype, length)
  local bytes = {}
  for i = 1, length * tonumber(numpy_names[dtype]:sub(2)) do
    bytes[i] = string.char(dtype == "bool" and i % 3 % 2 or i * 37 % 127 + i % 2 * 128)
  end
  return table.concat(bytes)
end

local function npy_bytes(dictionary, data) return "\x93NUMPY\1\0" .. string.pack("<s2", dictionary) .. (data or "") end

local function of_shape(shape, data)
  return npy_bytes("{'descr': '<i2', 'fortran_order': False, 'shape': " .. shape .. "}", data)
end

describe("gpu.load", function()
  with_numpy("reads every type, version, byte order and memory order", function()
    local folder = support.folder()
    local names = numpy.run(folder, [[
for code in "b1 i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split():
    random = np.random.default_rng(1)
    x = random.random(30) < 0.5 if code == "b1" else np.frombuffer(random.bytes(30 * int(code[1])), "<" + code)
    x.tofile(code)
    for version in 1, 2, 3:
        for ending, mark in ("little", "<"), ("big", ">"):
            for order in "CF":
                name = f"{code}-{version}-{ending}-{order}.npy"
                with open(name, "wb") as file:
                    np.lib.format.write_array(file, x.reshape(2, 3, 5).astype(mark + code, order), (version, 0))
                print(name)]])
    local count = 0
    for name, code in names:gmatch "((%w+)%S+)" do
      local x = gpu.load(folder .. "/" .. name)
      assert.are.equal(code, numpy_names[x.dtype], name)
      assert.are.same({2, 3, 5}, x.shape, name)
      assert.are.equal(support.read(folder .. "/" .. code), x:tobytes(), name)
      count = count + 1
    end
    assert.are.equal(11 * 3 * 2 * 2, count)
  end)

  with_numpy("gives a shape to all but one-dimensional arrays", function()
    local folder = support.folder()
    numpy.run(folder, "np.save('scalar', np.float32(2.5)); np.save('list', [1, 2]); np.save('empty', np.zeros((3, 0)))")
    local scalar, list = gpu.load(folder .. "/scalar.npy"), gpu.load(folder .. "/list.npy")
    local empty = gpu.load(folder .. "/empty.npy")
    assert.are.same({{2.5}, {}}, {scalar:totable(), scalar.shape})
    assert.are.same({{1, 2}}, {list:totable(), list.shape})
    assert.are.same({0, {3, 0}}, {#empty, empty.shape})
  end)

  with_numpy("refuses what has no type here, by name", function()
    local folder = support.folder()
    numpy.run(folder, [[
np.save("objects", np.array([{}, None]))
np.save("records", np.zeros(2, [("a", "i4"), ("b", "f8")]))
np.save("long", np.zeros(2, "f16"))
np.save("complex", np.zeros(2, "c8"))]])
    for name, reason in pairs {
      ["objects.npy"] = "pickled", ["records.npy"] = "structured", ["long.npy"] = "'<f16'",
      ["complex.npy"] = "'<c8'",
    } do
      fails(function() gpu.load(folder .. "/" .. name) end, name, reason)
    end
  end)

  it("gives a 2 x 3 array in Fortran order row by row", function()
    local bytes = npy_bytes("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3)}", "\1\4\2\5\3\6")
    assert.are.same({1, 2, 3, 4, 5, 6}, gpu.load(support.file("a.npy", bytes)):totable())
  end)

  it("reads the headers of other writers", function()
    local dictionary = '{"shape":(1L,2L,),"fortran_order":False,"descr":"i2"}'
    assert.are.same({1, -2}, gpu.load(support.file("x.npy", npy_bytes(dictionary, "\1\0\xFE\xFF"))):totable())
  end)

  with_numpy("reads NumPy's other names for a type as NumPy does", function()
    local names = "? b B h >h H i I <q Q f >d bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 " ..
                  "float64 float double =u2"
    local codes = numpy.run(support.folder(), ("for n in %q.split(): print(n, np.dtype(n).str[1:])"):format(names))
    for name, code in codes:gmatch "(%S+) (%S+)" do
      local dictionary = ("{u'descr': u'%s', u'fortran_order': False, u'shape': (0,)}"):format(name)
      assert.are.equal(code, numpy_names[gpu.load(support.file("x.npy", npy_bytes(dictionary))).dtype], name)
    end
  end)

  it("takes any byte but zero for true", function()
    local bytes = npy_bytes("{'descr': '|b1', 'fortran_order': False, 'shape': (3,)}", "\0\2\255")
    assert.are.equal(2, gpu.load(support.file("x.npy", bytes)):sum())
  end)

  it("refuses a file that is cut short anywhere", function()
    local whole = of_shape("(2,)", "\1\0\2\0")
    for length = 0, #whole - 1 do
      local path = support.file("cut.npy", whole:sub(1, length))
      fails(function() gpu.load(path) end, path, length < 6 and "not a .npy file" or "truncated")
    end
  end)

  it("refuses a pipe that is cut short", function()
    local result = support.execute {
      "sh", "-c", [[cat | "$0" -e 'gpu.load "/dev/stdin"']], support.program, input = of_shape("(2,)", "\1\0"),
    }
    support.contains(result.err, "needs 4 bytes of data, but it has 2")
  end)

  for name, case in pairs {
    ["a count past 32 bits"] = {of_shape "(1073741824, 4)", "needs 8589934592 bytes"},
    ["a count past the limit"] = {of_shape "(4294967296, 4294967296)", "2^48"},
    ["a length past 64 bits"] = {of_shape "(0, 99999999999999999999)", "2^48"},
    ["a negative length"] = {of_shape "(-1,)", "malformed near '-1"},
    ["lengths without a comma"] = {of_shape "(1 2)", "malformed"},
    ["too many dimensions"] = {of_shape("(" .. ("1,"):rep(65) .. ")"), "64 dimensions"},
    ["a missing key"] = {npy_bytes "{'descr': '<i2', 'shape': ()}", "lacks 'fortran_order'"},
    ["a repeated key"] = {of_shape "(), 'shape': ()", "extra key 'shape'"},
    ["a header that reaches into the data"] = {of_shape("()} \1\2"), "malformed"},
    ["a pickle"] = {"\x80\4K\1.", "pickle"},
    ["a huge header"] = {"\x93NUMPY\2\0\xFF\xFF\xFF\xFF", "1 MiB"},
    ["an unknown version"] = {"\x93NUMPY\4\0\0\0\0\0", "version 4.0"},
  } do
    it("refuses " .. name, function()
      local path = support.file("bad.npy", case[1])
      fails(function() gpu.load(path) end, path, case[2])
    end)
  end

  it("takes no memory on the word of a header whose data cannot be measured", function()
    for shape, reason in pairs {["(100000000,)"] = "but it has 2", ["(100000000000000,)"] = "machine's memory"} do
      local path = support.file("huge.npy", of_shape(shape, "\1\0"))
      support.execute {"gzip", path}
      fails(function() gpu.load(path .. ".gz") end, "huge.npy.gz", reason)
    end
  end)

  it("says why a file cannot be read", function()
    local folder = support.folder()
    fails(function() gpu.load(folder .. "/none.npy") end, "npy_spec.lua:", "load", "none.npy", "No such file")
    fails(function() gpu.load(folder) end, folder, "directory")
  end)
end)

describe("gpu.save", function()
  with_numpy("writes every type and rank so that NumPy reads it", function()
    local folder = support.folder()
    for dtype, code in pairs(numpy_names) do
      gpu.save(("%s/%s.npy"):format(folder, code), gpu.frombytes(sample_bytes(dtype, 6), dtype), {shape = {2, 3}})
    end
    gpu.save(folder .. "/scalar.npy", {2.5}, {shape = {}})
    gpu.save(folder .. "/list.npy", {1, 2, 3})
    gpu.save(folder .. "/empty.npy", gpu.zeros(0))
    assert.are.equal("2.5 [1, 2, 3] []\n", numpy.run(folder, [[
for code in "b1 i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split():
    x = np.load(code + ".npy", mmap_mode="r")
    assert (x.dtype, x.shape, x.offset % 64) == (np.dtype(code), (2, 3), 0), code
    x.tofile(code)
print(*(np.load(name + ".npy").tolist() for name in ("scalar", "list", "empty")))]]))
    for dtype, code in pairs(numpy_names) do
      assert.are.equal(sample_bytes(dtype, 6), support.read(folder .. "/" .. code), dtype)
    end
  end)

  with_numpy("writes the same bytes as NumPy, however long the header", function()
    local folder, shape = support.folder(), {}
    for rank = 1, 32 do
      shape[rank] = rank == 2 and 100 or 1
      gpu.save(("%s/%d"):format(folder, rank), gpu.zeros(rank > 1 and 100 or 1, "u8"), {shape = shape})
    end
    assert.are.equal("", numpy.run(folder, [[
for rank in range(1, 33):
    np.save("x", np.load(str(rank)))
    if open("x.npy", "rb").read() != open(str(rank), "rb").read(): print(rank)]]))
  end)

  it("writes the values of a view of a recipe", function()
    local path = support.folder() .. "/x.npy"
    gpu.save(path, (gpu.range(1, 5) * 2):reverse())
    assert.are.same({10, 8, 6, 4, 2}, gpu.load(path):totable())
  end)

  it("keeps a loaded array's shape unless it is given another", function()
    local path = support.file("x.npy", of_shape("(1, 2)", "\1\0\2\0"))
    gpu.save(path, gpu.load(path))
    assert.are.same({1, 2}, gpu.load(path).shape)
    gpu.save(path, gpu.load(path), {shape = {2, 1}})
    assert.are.same({2, 1}, gpu.load(path).shape)
  end)

  it("refuses bad arguments and leaves the old file", function()
    local path = support.file("x.npy", "old")
    fails(function() gpu.save(path, {1, 2, 3}, {shape = {2, 2}}) end, "holds 4 elements", "has 3")
    fails(function() gpu.save(path, {1}, {shape = {-1, -1}}) end, "shape", "-1")
    fails(function() gpu.save(path, {1}, {shape = 1}) end, "shape", "list")
    fails(function() gpu.save(path, {1}, {shap = {1}}) end, "shap", "shape")
    fails(function() gpu.save(path, {"\xFF"}) end, "UTF-8")
    fails(function() gpu.save(path, gpu.array {1}:gather {2}) end, "gather")
    fails(function() gpu.save(path .. ".d/x.npy", {1}) end, "cannot write", "x.npy.d/x.npy")
    assert.are.equal("old", support.read(path))
  end)

  it("writes through a link, and keeps the permissions", function()
    local path = support.file("x.npy", "old")
    support.execute {"sh", "-c", 'chmod 640 "$0" && ln -s "$0" "$0.link"', path}
    gpu.save(path .. ".link", {7})
    assert.are.same({7}, gpu.load(path):totable())
    assert.are.equal("640\n", support.execute {"stat", "-c", "%a", path}.out)
  end)

  it("writes through links to a file that does not exist yet, but not through a loop", function()
    local folder = support.folder()
    local script = 'cd "$0" && mkdir in && ln -s in/b a && ln -s "$0/in/c" in/b && ln -s ../x in/c && ln -s loop loop'
    support.execute {"sh", "-c", script, folder}
    gpu.save(folder .. "/a", {7})
    assert.are.same({7}, gpu.load(folder .. "/x"):totable())
    fails(function() gpu.save(folder .. "/loop", {7}) end, "/loop", "symbolic links")
    assert.are.equal("....", support.execute {"find", folder, "-type", "l", "-printf", "."}.out)
  end)

  it("writes into a pipe", function()
    local bytes = support.output {"-e", "gpu.save('/dev/stdout', {7, 8})"}
    assert.are.same({7, 8}, gpu.load(support.file("x.npy", bytes)):totable())
  end)
end)
