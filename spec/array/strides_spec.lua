-- What spec/array/strides_numpy_spec.lua cannot ask of NumPy: errors, kinds, costs and text.
local dates = require "spec.support.dates"
local support = require "spec.support"
local gpu, fails, same = support.gpu, support.fails, assert.are.same

local function grid() return gpu.array {{1, 2, 3}, {4, 5, 6}} end
local function square(n) return gpu.range(1, n * n):eval():reshape {n, n} end
local function columns(x, first, last) return x:slice(first, last, {axis = 2}) end
local function shows(x, shape, list) same({shape, list}, {x.shape, x:totable()}) end

local tier = gpu.tier()
before_each(function() gpu.tier(support.emulator and "interpreted" or tier) end)
after_each(function() gpu.tier(tier) end)

describe("nested lists", function()
  it("give gpu.array a shape, a kind and one type for all rows", function()
    shows(grid(), {2, 3}, {1, 2, 3, 4, 5, 6})
    shows(gpu.array {{{"a"}}, {{"b"}}}, {2, 1, 1}, {"a", "b"})
    shows(gpu.array {{}, {}}, {2, 0}, {})
    same({"f64", "u8"}, {gpu.array {{1}, {0.5}}.dtype, gpu.array({{1}}, "u8").dtype})
  end)

  it("must be regular, and at most 8 deep", function()
    fails(function() gpu.array {{1, 2}, {3}} end, "the rows' lengths differ: 2 and 1")
    fails(function() gpu.array {{1, 2}, 3} end, "each row must be a list like the first, not 3")
    fails(function() gpu.array {{1}, {{2}}} end, "like the first")
    fails(function() gpu.array {{1, x = 2}} end, "the key 'x'")
    local endless = {}
    endless[1] = endless
    fails(function() gpu.array(endless) end, "more than 8 deep")
    fails(function() return grid() + {{1, 2, 3}} end, "element 1 of the list", "gpu.array")
  end)
end)

describe("views along axes", function()
  it("take negative axes, and options after any position", function()
    shows(grid():slice(2, {axis = -1}), {2, 2}, {2, 3, 5, 6})
    shows(grid():slice(-1, nil, -2, {axis = 2}), {2, 2}, {3, 1, 6, 4})
    shows(grid():transpose {-1, 1}, {3, 2}, {1, 4, 2, 5, 3, 6})
    shows(gpu.reverse({1, 2}, {axis = 1}), nil, {2, 1})
    shows(gpu.full({}, 7):transpose(), {}, {7})
  end)

  it("refuse axes that the shape lacks", function()
    fails(function() grid():reverse {axis = 3} end, "there is no axis 3 in the shape {2, 3}")
    fails(function() grid():slice(1, {axis = 0}) end, "there is no axis 0")
    fails(function() grid():transpose {1} end, "the order has 1 axes", "{2, 3}")
    fails(function() grid():transpose {2, -1} end, "axis 2 twice")
    fails(function() grid():transpose(2) end, "a list of axes")
    fails(function() gpu.concat(grid(), grid(), {axis = 3}) end, "there is no axis 3")
    fails(function() gpu.concat(grid(), grid():transpose(), {axis = 1}) end, "{2, 3} and {3, 2}")
  end)

  it("can be taken as flat only if they are evenly spaced", function()
    local x = grid():transpose()
    fails(function() x:slice(1, 2) end, ":copy()")
    fails(function() x:reverse() end, ":copy()")
    fails(function() x:reshape {6} end, ":copy()")
    shows(x:copy():slice(1, 2), nil, {1, 4})
    shows(x:transpose():slice(1, 2), nil, {1, 2})
    shows(columns(grid(), 2, 2):reverse(), nil, {5, 2})
  end)

  it("are saved, moved, plotted and shared with tasks", function()
    local x, path = grid():transpose(), support.file("x.npy", "")
    gpu.save(path, x)
    for _, y in ipairs {gpu.load(path), x:to "cpu", gpu.spawn(function(v) return v end, x):join()} do
      shows(y, {3, 2}, {1, 4, 2, 5, 3, 6})
    end
    local function drawn(y)
      local file = support.file("x.svg", "")
      y:plot {x = y, file = file}
      return support.read(file)
    end
    same(drawn(gpu.array {1, 4, 2, 5, 3, 6}), drawn(x))
  end)

  it("keep text and dates, which writes may extend", function()
    local words = gpu.array {{"a", "b", "c"}, {"d", "e", "f"}}
    columns(words, 2, 3):assign {"x", "y"}
    words:transpose()[2] = "z"
    shows(words, {2, 3}, {"a", "x", "y", "z", "x", "y"})
    local days = dates.of {"1970-01-01", "1970-01-02", "1970-01-03", "1970-01-04", "1970-01-05", "1970-01-06"}
    columns(days:reshape {2, 3}, 1, 2):assign(0.5)
    shows(days, nil, {0.5, 0.5, 172800, 0.5, 0.5, 432000})
  end)

  it("are maps and keys, of which nothing is remembered for another view", function()
    local map, x = gpu.array {{1, 2, 9}, {2, 1, 9}}, gpu.array {10, 20}
    shows(x:gather(map:slice(1, 2)), nil, {10, 20})
    same({10, 20, 20, 10}, x:gather(columns(map, 1, 2)):totable())
    fails(function() x:gather(map:slice(1, 3, 2, {axis = 2})):eval() end, "9")
  end)

  it("may have more than 8 dimensions only where those merge", function()
    local path = support.file("x.npy", "")
    local header = "{'descr': '|u1', 'fortran_order': False, 'shape': (" .. ("2, "):rep(9) .. ")}\n"
    local x = gpu.load(support.file("x.npy", "\x93NUMPY\1\0" .. string.pack("<s2", header) .. ("\1"):rep(512)))
    same(1280, (x * {2, 3}):slice(1, 2, {axis = 5}):sum())
    fails(function() x:transpose() end, "at most 8 dimensions")
    gpu.save(path, x:transpose {2, 1, 3, 4, 5, 6, 7, 8, 9})
    same(9, #gpu.load(path).shape)
  end)
end)

describe("broadcasting", function()
  it("lets a plain array of equal length take the shape, and counts any other as a row", function()
    local column = gpu.array {{1}, {2}}
    shows(column * {10, 20}, {2, 1}, {10, 40})
    shows(column * {1, 2, 3}, {2, 3}, {1, 2, 3, 2, 4, 6})
    shows(grid() + {10}, {2, 3}, {11, 12, 13, 14, 15, 16})
    shows(gpu.where(gpu.array {true, false, true}, grid(), column), {2, 3}, {1, 1, 3, 4, 2, 6})
    shows(grid():clamp(column * 2, {5, 5, 4}), {2, 3}, {2, 2, 3, 4, 5, 4})
    shows(gpu.array {{"a"}, {"b"}}:eq {"a", "b", "c"}, {2, 3}, {true, false, false, false, true, false})
    shows(gpu.zeros({0, 1}, "i64") + {1, 2, 3}, {0, 3}, {})
    shows(gpu.zeros {0, 3}:assign(gpu.range(1, 3)), {0, 3}, {})
  end)

  it("shows both shapes where they do not agree", function()
    fails(function() return grid() + {1, 2} end, "{2, 3} and {2}")
    fails(function() columns(grid(), 1, 1):assign(grid()) end, "{2, 1} and {2, 3}")
    fails(function() gpu.zeros(3):assign(grid()) end, "{3} and {2, 3}")
    fails(function() grid():allclose(grid():transpose()) end, "{2, 3} and {3, 2}")
    fails(function() gpu.map(math.max, grid(), {1, 2, 3}, {out = gpu.zeros {3, 2}}) end, "{2, 3} and {3, 2}")
    fails(function() return gpu.zeros {1 << 30, 1} + gpu.zeros {1, 1 << 30} end, "more than 2^48")
  end)

  it("serves allclose, but not equals", function()
    local ones = gpu.full({2, 3}, 1)
    same({true, false}, {ones:allclose {1, 1, 1}, ones:allclose {1, 1, 2}})
    same({false, false, true}, {ones:equals {1, 1, 1}, ones:equals(ones:transpose()), ones:equals(gpu.full(6, 1))})
  end)

  it("finds elements beyond 2^32", function()
    local n = 100003
    local x = gpu.range(1, n):reshape {n, 1} * 1000000 + gpu.range(1, n - 1):reshape {1, n - 1}
    same({n * 1000000 + n - 1, (n - 1) * 1000000 + n - 1}, {x[#x], x:transpose():copy()[#x - 1]})
  end)

  it("computes a costly operand of a long pass once", function()
    local row = gpu.random {1, 300}:exp():sin()
    support.contains((gpu.zeros {300, 300} + row):explain(), "2 passes", "1. 300 elements")
  end)
end)

describe("a write to a strided view", function()
  it("may be of its own transpose, upside down", function()
    local m = square(3)
    m:assign(m:transpose())
    shows(m, {3, 3}, {1, 4, 7, 2, 5, 8, 3, 6, 9})
    m:transpose():assign(m:reverse {axis = 1})
    shows(m, {3, 3}, {3, 2, 1, 6, 5, 4, 9, 8, 7})
  end)

  it("may have several outputs, which must not overlap", function()
    local m, other = gpu.range(1, 8):eval():reshape {2, 4}, gpu.zeros({2, 2}, "i64")
    local left, right = columns(m, 1, 2), columns(m, 3, 4)
    local function three(a, b) return b, a, a + b end
    gpu.map(three, left, right, {out = {left, right, other:transpose()}})
    shows(m, {2, 4}, {3, 4, 1, 2, 7, 8, 5, 6})
    shows(other, {2, 2}, {4, 12, 6, 14})
    fails(function() gpu.map(three, left, right, {out = {left, columns(m, 2, 3)}}) end, "outputs 1 and 2 overlap")
  end)

  it("changes nothing if it faults", function()
    local m = gpu.array {{1, 2, 3, 4}, {5, 0, 7, 8}}
    local left, right = columns(m, 1, 2), columns(m, 3, 4)
    fails(function() right:transpose():assign(1 // left:transpose()) end, "division by zero at position 4")
    fails(function() gpu.map(function(a) return a, 1 // a end, left, {out = {right, left}}) end, "position 4")
    fails(function() gpu.scatter(9, {1, 5}, left) end, "5")
    shows(m, {2, 4}, {1, 2, 3, 4, 5, 0, 7, 8})
  end)

  it("serves a scatter's operators, and a scan's carry", function()
    local m, carry = grid(), {}
    gpu.scatter({10, 20, 30}, {2, 2, 3}, columns(m, 2, 3):transpose(), {op = "add"})
    shows(m, {2, 3}, {1, 2, 33, 4, 35, 6})
    gpu.full(4, 1):scan {out = columns(m, 1, 2):reverse {axis = 1}, carry = carry}
    shows(m, {2, 3}, {3, 4, 33, 1, 2, 6})
    same(5, gpu.scan({1}, {carry = carry})[1])
  end)

  it("takes a scan that runs against the order in which it lies", function()
    local m, other = gpu.zeros({2, 3}, "i64"), gpu.zeros({2, 2}, "i64")
    local x, view = gpu.array {{1, 2}, {4, 8}}, columns(m, 2, 3)
    gpu.zip(x, -x):scan {reverse = true, out = {view, other}}
    shows(m, {2, 3}, {0, 15, 14, 0, 12, 8})
    shows(other, {2, 2}, {-15, -14, -12, -8})
    x:diff {side = "right", lag = 2, heads = {true, false, false, true}, out = view}
    shows(m, {2, 3}, {0, -3, 2, 0, 4, 8})
  end)

  it("takes no copy where each element is read just where it is written", function()
    local m = square(300)
    for _, view in ipairs {m:transpose(), columns(m, 2, -2), columns(m, 2, -2):transpose():reverse {axis = 1}} do
      support.allocates(support.measure(function() view:map(function(v) return -v end, {out = view}) end), 8 * #m)
    end
    same({-1, -2, -300 * 300}, {m[1], m[2], m[#m]})
  end)

  it("sets aside only the few columns that a recipe still reads", function()
    local m = square(300)
    local few = columns(m, 2, 4)
    support.allocates(support.measure(function() few:assign(few * 2) end), 8 * #m)
    same({1, 4, 8, 5}, {m[1], m[2], m[4], m[5]})
  end)
end)

describe("a long transposed view", function()
  local n = support.scale {cpu = 400, quick = 400, emulator = 200, gpu = 1500}

  it("is packed in one pass when it is stored, and in one more for other work", function()
    local m = square(n)
    local copy, doubled = m:transpose():copy(), m:transpose() * 2
    support.contains(copy:explain(), "packed by tiles")
    same({1, 2}, {support.measure(function() copy:eval() end).passes,
                  support.measure(function() doubled:eval() end).passes})
    same({n + 1, 2 * (n + 1), 4}, {copy[2], doubled[2], doubled[n + 1]})
  end)

  it("is read as it lies when it is transposed back", function()
    support.contains((square(n):transpose() * 2):transpose():copy():explain(), "1 pass", "load i64, mul, store")
  end)
end)

describe("an array with a shape prints", function()
  it("in rows, with its columns in line", function()
    same("i64[3, 2] {\n  {  1, 4},\n  {-20, 5},\n  {  3, 6}\n}",
         tostring(gpu.array {{1, -20, 3}, {4, 5, 6}}:transpose()))
    same('text[2, 1, 1] {\n  {\n    { "é"}\n  },\n  {\n    {"\\""}\n  }\n}', tostring(gpu.array {{{"é"}}, {{'"'}}}))
    same({"f64[] {0.5}", "f64[0, 3] {}"}, {tostring(gpu.full({}, 0.5)), tostring(gpu.zeros {0, 3})})
  end)

  it("only the ends of long axes", function()
    same("i64[2, 1000] {\n  {1, 3, 5, ..., 1995, 1997, 1999},\n  {2, 4, 6, ..., 1996, 1998, 2000}\n}",
         tostring(gpu.range(1, 2000):reshape {-1, 2}:transpose()))
    same("u8[1000000000, 1] {\n  {0},\n  {0},\n  {0},\n  ...,\n  {0},\n  {0},\n  {0}\n}",
         tostring(gpu.zeros({1000000000, 1}, "u8")))
    same("u8[9, 9, 9, 9, 9] {0, 0, 0, 0, 0, 0, ..., 0, 0, 0, 0, 0, 0}", tostring(gpu.zeros({9, 9, 9, 9, 9}, "u8")))
  end)
end)
