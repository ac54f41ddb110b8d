-- Order along an axis. NumPy has the last word on seeded random cases.
local check = require "spec.support.check"
local numpy = require "spec.support.numpy"
local support = require "spec.support"
local gpu, fails, holds = support.gpu, support.fails, check.holds
local with_numpy = numpy.tests(it, pending)

local ORACLE = [=[
def load(name, dtype):
  x = np.load(name + '.npy')
  if dtype == 'bf16': return (x.astype('u4') << 16).view('f4')
  return x.view('f2') if dtype == 'f16' else x

def codes(x, descending):
  nan = x != x
  dense = np.unique(np.where(nan, 0, x), return_inverse=True)[1].reshape(x.shape)
  return np.where(nan, x.size, -dense if descending else dense)

def judge(case, call, dtypes, shape, axis, descending, k):
  keys = [load(f'{case}-key{i}', dtype).reshape(shape) for i, dtype in enumerate(dtypes)]
  x = np.moveaxis(keys[0], axis, -1)
  keys = [np.moveaxis(codes(key, down), axis, -1) for key, down in zip(keys, descending)]
  order = np.lexsort(keys[::-1])
  def along(x): return np.take_along_axis(x, order, -1)
  def back(x): return np.take_along_axis(x, np.argsort(order), -1)
  places = np.broadcast_to(np.arange(1, shape[axis] + 1), x.shape)
  changes = np.any([np.diff(along(key), prepend=x.size + 1) != 0 for key in keys], 0)
  if call == 'search':
    values = load(f'{case}-values', dtypes[0]).reshape(shape[:axis] + [k] + shape[axis + 1:])
    values, found = np.moveaxis(values, axis, -1), np.zeros(x.shape[:-1] + (k,), 'i8')
    for line in np.ndindex(x.shape[:-1]):
      found[line] = np.searchsorted(x[line], values[line], ['left', 'right'][k % 2]) + 1
  expected = {
    'sort': lambda: [along(x)], 'argsort': lambda: [order + 1], 'first': lambda: [back(places)],
    'min': lambda: [back(np.maximum.accumulate(places * changes, -1))], 'dense': lambda: [back(np.cumsum(changes, -1))],
    'top': lambda: [along(x)[..., :k], order[..., :k] + 1], 'search': lambda: [found],
    'distinct': lambda: [changes.sum(-1)], 'quantile': lambda: [np.quantile(x.astype('f8'), 0.3, -1)]}[call]()
  for i, wanted in enumerate(expected):
    got = load(f'{case}-result{i}', dtypes[0] if i == 0 and call in ('sort', 'top') else None)
    wanted = np.moveaxis(wanted, -1, axis) if wanted.ndim == x.ndim else wanted
    def same(): return np.allclose(got, wanted, 1e-6) if call == 'quantile' else got.tobytes() == wanted.tobytes()
    if got.shape != wanted.shape or not same(): print(case, call, dtypes, shape, axis, descending, k, i, got.shape)
]=]

local function pick(list) return list[math.random(#list)] end
local function is_half(dtype) return dtype == "f16" or dtype == "bf16" end

-- Random bits, or a few values with many ties. Those of floats hold NaNs and zeros of both signs.
local function draw(dtype, shape, is_plain)
  local n, bits = 1, tonumber(dtype:match "%d+")
  for _, extent in ipairs(shape) do n = n * extent end
  local function whole(low, high) return gpu.random(n, {min = low, max = high, seed = math.random(1 << 30)}):eval() end
  if is_plain or not bits then return whole(0, pick {1, 100}):cast(dtype):eval():reshape(shape) end
  local words = whole(math.mininteger, math.maxinteger)
  local masks = {-1, 7, 1 << bits - 1 | 1, 1 << bits - 1 | 3}
  local mask, nan = pick(masks), pick {0, (1 << bits - 1) - 4}
  words = (words & mask | (words >> 20 & 7):eq(0):cast "i64" * nan):eval()
  return words:cast("u" .. bits):bitcast(dtype):eval():reshape(shape)
end

-- The same elements, as a view or a recipe.
local function disguise(x)
  local way, shape = math.random(support.scale {cpu = 4, emulator = 1}), x.shape or {#x}
  local along = {axis = math.random(#shape)}
  if way == 2 then return x:transpose():copy():eval():transpose() end
  if way == 3 then return x:reverse(along):copy():reverse(along) end
  if way == 4 then return gpu.concat(x, x, along):eval():slice(1, shape[along.axis], 1, along) end
  return x
end

local function make_calls(name, keys, axis, descending, k, save)
  local x = keys[1]
  if name == "sort" then return x:sort {axis = axis, descending = descending} end
  if name == "argsort" then return gpu.argsort(keys, {axis = axis, descending = descending}) end
  if name == "top" then return x:top(k, {axis = axis, smallest = not descending[1]}) end
  if name == "distinct" then return x:distinct {axis = axis} end
  if name == "quantile" then return x:quantile(0.3, {axis = axis}) end
  if name ~= "search" then return gpu.rank(keys, {axis = axis, descending = descending, ties = name}) end
  local shape = x.shape or {#x}
  shape[axis] = k
  local values = draw(x.dtype, shape)
  save("values", values)
  return x:search(disguise(values), {axis = axis, side = k % 2 == 0 and "left" or "right"})
end

-- A case is {call, types of the keys, shape, axis, k}.
local function agree_with_numpy(cases)
  local folder, lines = support.folder(), {ORACLE}
  for number, case in ipairs(cases) do
    local name, dtypes, shape, axis, k = table.unpack(case)
    local function save(part, x)
      gpu.save(("%s/%d-%s.npy"):format(folder, number, part), is_half(x.dtype) and x:bitcast "u16" or x)
    end
    local keys, descending, directions = {}, {}, {}
    for i, dtype in ipairs(dtypes) do
      local key = draw(dtype, shape, name == "quantile")
      if name == "search" then key = key:sort {axis = axis}:eval() end
      save("key" .. i - 1, key)
      keys[i], directions[i] = disguise(key), math.random(0, 1)
      descending[i] = directions[i] == 1
    end
    for i, result in ipairs {make_calls(name, keys, axis, descending, k, save)} do save("result" .. i - 1, result) end
    lines[#lines + 1] = ("judge(%d, %q, ['%s'], [%s], %d, [%s], %d)"):format(
      number, name, table.concat(dtypes, "', '"), table.concat(shape, ", "), axis - 1,
      table.concat(directions, ", "), k or 0)
  end
  assert.are.equal("", numpy.run(folder, table.concat(lines, "\n")))
end

describe("order along an axis", function()
  local TYPES = support.scale {
    cpu = {"bool", "u8", "i8", "i16", "f16", "bf16", "u32", "i32", "f32", "u64", "i64", "f64"}, emulator = {"f32"}}

  with_numpy("agrees with NumPy for random shapes, axes, types and views", function()
    local cases = {}
    for _, name in ipairs {"sort", "argsort", "first", "min", "dense", "top", "search", "distinct", "quantile"} do
      for _ = 1, support.scale {cpu = 25, gpu = 6, emulator = 2, quick = 5} do
        local shape, dtypes = {}, {pick(TYPES)}
        for k = 1, math.random(4) do shape[k] = math.random(pick {2, 5, 9}) end
        local axis = math.random(#shape)
        shape[axis] = math.random(pick {3, 20, 100})
        local takes_keys = name == "argsort" or name == "first" or name == "min" or name == "dense"
        for k = 2, takes_keys and math.random(3) or 1 do dtypes[k] = pick(TYPES) end
        cases[#cases + 1] = {name, dtypes, shape, axis, math.random(8)}
      end
    end
    agree_with_numpy(cases)
  end)

  -- Around what a thread holds, a block holds, and a CPU's thread takes alone.
  local SHORT = {2, 3, 4, 5, 8, 9, 16, 17, 18, 34, 35, 69, 257, 1000}
  local LONG = support.scale {cpu = {4353, 8704, 8705, 17408, 17409, 24576, 140001}, emulator = {8704, 17409},
                              quick = {8705, 140001}}
  for _, dtype in ipairs(support.scale {cpu = {"u8", "i16", "bf16", "i32", "f32", "i64", "f64"},
                                        emulator = {"u8", "bf16", "f32", "f64"}, quick = {"f32"}}) do
    with_numpy("agrees with NumPy at every kind of width, for " .. dtype, function()
      local cases = {}
      for _, name in ipairs {"sort", "argsort"} do
        for _, width in ipairs(SHORT) do cases[#cases + 1] = {name, {dtype}, {5000 // width + 1, width}, 2} end
        for _, width in ipairs(LONG) do cases[#cases + 1] = {name, {dtype}, {2, width}, 2} end
      end
      agree_with_numpy(cases)
    end)
  end

  with_numpy("agrees with NumPy where there is enough for a survey, or to leave pieces out", function()
    local lines = support.scale {cpu = 80, gpu = 600, emulator = 17}
    agree_with_numpy {
      {"top", {"bf16"}, {lines, 8192}, 2, 5}, {"top", {"f32"}, {lines // 4, 8219, 4}, 2, 1},
      {"top", {"f32"}, {1, lines * 4099}, 2, 40}, {"sort", {"i64"}, {lines * 8, 1000}, 2},
      {"argsort", {"u8", "f32"}, {lines * 8, 1000}, 2}, {"sort", {"f32"}, {2, lines * 4000}, 2},
      {"quantile", {"f32"}, {lines * 8000, 2}, 1}}
  end)

  local ROWS, COLUMNS = {axis = 2}, {axis = 1}
  local function grid() return gpu.array({{5, 9, 3}, {7, 4, 7}}, "f32") end

  it("writes to out, which may be the input or a view of it", function()
    local x = grid()
    assert.are.equal(x, x:sort {axis = 1, out = x})
    holds(x, "f32", {5, 4, 3, 7, 9, 7})
    x:sort {axis = 2, out = x:reverse(ROWS)}
    holds(x, "f32", {5, 4, 3, 9, 7, 7})
    local values, positions = gpu.zeros({1, 3}, "f32"), gpu.zeros({2, 3}, "i64")
    grid():top(1, {axis = 1, out = {values, positions:slice(2, 2, 1, COLUMNS)}})
    holds(values, "f32", {7, 9, 7})
    holds(positions, "i64", {0, 0, 0, 2, 1, 2})
    holds(grid():argsort {axis = 2, out = positions}, "i64", {3, 1, 2, 2, 1, 3})
  end)

  it("orders text and dates", function()
    local words = gpu.array {"pear", "fig", "plum", "date", "lime", "date"}:reshape {2, 3}
    assert.are.same({"date", "fig", "date", "pear", "lime", "plum"}, words:sort(COLUMNS):totable())
    assert.are.same({"plum", "lime"}, words:top(1, ROWS):totable())
    holds(words:rank {axis = 2, ties = "dense"}, "i64", {2, 1, 3, 1, 2, 1})
    local days = gpu.array {"2024-03-01", "", "2024-01-01", "2024-02-01"}:cast "date":reshape {2, 2}
    holds(days:argsort(COLUMNS), "i64", {2, 2, 1, 1})
    holds(days:argsort {axis = 1, descending = true}, "i64", {1, 2, 2, 1})
    local sought = gpu.array {"2024-04-01", "2024-01-15"}:cast "date":reshape {2, 1}
    holds(days:sort(ROWS):search(sought, ROWS), "i64", {2, 2})
  end)

  it("leaves out of medians and distinct values what does not count", function()
    local x = gpu.array({{5, 0 / 0, 3}, {7, 4, 7}, {0 / 0, 2, 7}}, "f32")
    holds(x:median {axis = 1, skipnan = true}, "f64", {6, 3, 7})
    holds(x:median(ROWS):isnan(), "bool", {true, false, true})
    holds(x:distinct {axis = 1, where = x:gt(3)}, "i64", {2, 1, 1})
  end)

  it("takes empty axes", function()
    for _, shape in ipairs {{0, 3}, {3, 0}} do
      for axis = 1, 2 do
        local x, along = gpu.zeros(shape, "f32"), {axis = axis}
        for _, name in ipairs {"sort", "argsort", "rank"} do assert.are.same(shape, x[name](x, along).shape) end
        local shortened = {shape[1], shape[2]}
        shortened[axis] = math.min(2, shape[axis])
        assert.are.same(shortened, x:top(2, along).shape)
      end
    end
    assert.are.same({2, 0}, grid():top(0, ROWS).shape)
    holds(gpu.zeros({2, 0}, "f32"):search(grid(), ROWS), "i64", {1, 1, 1, 1, 1, 1})
  end)

  it("seeks one value in every line", function()
    local found = grid():sort(ROWS):search(5, ROWS)
    assert.are.same({2, 1}, found.shape)
    holds(found, "i64", {2, 2})
  end)

  it("refuses shapes that do not fit, and lines out of order", function()
    local x = grid()
    fails(function() gpu.argsort({x, x:transpose()}, ROWS) end, "{2, 3}", "{3, 2}")
    fails(function() x:sort {axis = 2, out = x:transpose()} end, "{2, 3}", "{3, 2}")
    local out = {gpu.zeros({4, 1}, "f32"), gpu.zeros(4, "i64")}
    fails(function() x:top(2, {axis = 2, out = out}) end, "{2, 2}", "{4, 1}")
    fails(function() x:sort(ROWS):search(x:transpose(), ROWS) end, "{2, 3} and {3, 2}")
    fails(function() x:search(x, COLUMNS) end, "sorted along axis 1, but element 2 of line 2 is out of order")
    fails(function() x:search(x, {axis = 3}) end, "axis")
    -- What holds of its lines is not remembered of the whole.
    local sorted = x:sort(ROWS):eval()
    sorted:search(x, ROWS)
    fails(function() sorted:search(1) end, "must be sorted")
  end)

  it("leaves the last line of every short", function()
    local x = draw("f32", {20011})
    for _, every in ipairs {7, 1000, 18000} do
      local ids = gpu.range(0, #x - 1) // every
      check.same(x:argsort {every = every}, check.download(x:argsort {by = ids}))
      check.same(x:sort {every = every}:bitcast "u32", check.download(x:sort {by = ids}:bitcast "u32"))
    end
  end)
end)
