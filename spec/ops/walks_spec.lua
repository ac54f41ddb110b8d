-- Lines of one width, wherever pieces, tiles and vectors begin and end.
local support = require "spec.support"
local gpu = support.gpu

-- {outer, width, inner}
local SHAPES = support.scale {
  quick = {{3, 70, 1}, {2, 300, 3}, {2, 600, 68}},
  cpu = {{1, 1, 1}, {2100, 2, 1}, {700, 8, 1}, {150, 33, 1}, {40, 256, 1}, {9, 1000, 1}, {2, 9001, 1}, {900, 3, 3},
         {1, 5000, 3}, {3, 257, 31}, {5, 65, 16}, {1, 3, 1100}, {40, 2, 33}, {2, 530, 68}, {1, 131, 67}, {1, 2, 4500},
         {1, 65, 2051}, {1, 65, 2052}, {3, 2, 2047}},
}
-- A thread takes several walks only if they fill the device.
if support.real_gpu then table.move({{1, 3, 140001}, {1, 3, 140004}}, 1, 2, #SHAPES + 1, SHAPES) end

local function numbers(n, seed, least, most)
  local list = {}
  for i = 1, n do
    seed = (seed * 1103515245 + 12345) % (1 << 31)
    list[i] = least + (seed >> 8) % (most - least + 1)
  end
  return list
end

-- step(state, position, place in the line) gives the next state. Returns every state, and the last of each line.
local function walk(shape, step, reverse)
  local outer, width, inner = table.unpack(shape)
  local states, totals = {}, {}
  for line = 0, outer * inner - 1 do
    local state
    for place = reverse and width or 1, reverse and 1 or width, reverse and -1 or 1 do
      local position = (line // inner * width + place - 1) * inner + line % inner + 1
      state = step(state, position, place)
      states[position] = state
    end
    totals[line + 1] = state
  end
  return states, totals
end

local function expect(got, expected, what, tolerance)
  local list = got:totable()
  assert(#list == #expected, ("%s has %d elements, not %d"):format(what, #list, #expected))
  for i, value in ipairs(expected) do
    local is_close = math.abs(list[i] - value) <= (tolerance or 0) * math.abs(value)
    if not is_close then error(("%s: element %d is %s, not %s"):format(what, i, list[i], value)) end
  end
end

local function each(list, f)
  local results = {}
  for i, value in ipairs(list) do results[i] = f(value, i) end
  return results
end

local function for_shapes(name, test)
  it(name, function()
    for seed, shape in ipairs(SHAPES) do
      local list = numbers(shape[1] * shape[2] * shape[3], seed, -99, 99)
      test(shape, list, function(dtype, values) return gpu.array(values or list, dtype):reshape(shape) end,
           table.concat(shape, " by "))
    end
  end)
end

describe("lines of one width", function()
  for_shapes("are summed and scanned", function(shape, list, array, what)
    local states, totals = walk(shape, function(sum, i) return (sum or 0) + list[i] end)
    expect(array "f32":sum {axis = 2}, totals, what)
    expect(array "f32":scan {axis = 2}, states, what)
  end)

  for_shapes("are scanned backwards and in place, from init, between recipes", function(shape, list, array, what)
    local states = walk(shape, function(sum, i) return (sum or 5) + 2 * list[i] end, true)
    local x = array "i64"
    x:assign((x * 2):scan {axis = 2, reverse = true, exclusive = true, init = 5} - x)
    expect(x, each(states, function(sum, i) return sum - 3 * list[i] end), what)
  end)

  for_shapes("give the first greatest of the narrow elements that count", function(shape, list, array, what)
    local _, totals = walk(shape, function(best, i, place)
      return list[i] % 3 ~= 0 and list[i] > (best and best[1] or -100) and {list[i], place} or best or {-100, 0}
    end)
    local x = array "i8"
    expect(x:argmax {axis = 2, where = (x % 3):ne(0), empty = 0}, each(totals, function(best) return best[2] end), what)
  end)

  for_shapes("keep the order of a recurrence", function(shape, list, array, what)
    local factors = each(list, function(value) return value % 2 * 2 - 1 end)
    local states = walk(shape, function(y, i) return factors[i] * (y or 0) + list[i] end)
    expect(gpu.recurrence(array("f64", factors), array "f64", {axis = 2}), states, what)
  end)

  for_shapes("have a variance", function(shape, list, array, what)
    local _, sums = walk(shape, function(sum, i) return (sum or 0) + list[i] end)
    local _, squares = walk(shape, function(sum, i) return (sum or 0) + list[i] ^ 2 end)
    local width = shape[2]
    expect(array "f32":var {axis = 2, ddof = 0},
           each(sums, function(sum, i) return (width * squares[i] - sum ^ 2) / width ^ 2 end), what, 1e-11)
  end)

  for_shapes("may be shifted, and may feed a reduction", function(shape, list, array, what)
    local states = walk(shape, function(sum, i) return (sum or 0) + list[i] - (list[i - 1] or 0) end)
    local x, sum = array "i64", 0
    for _, state in ipairs(states) do sum = sum + state end
    assert.equal(sum, (x - x:shift(1)):scan {axis = 2}:sum(), what)
    expect((x - x:shift(1)):scan {axis = 2, out = x}, states, what)
  end)

  for_shapes("are read and written through strides", function(shape, list, array, what)
    local states = walk(shape, function(sum, i) return (sum or 0) + list[i] end)
    local x = array "i64":transpose():copy():eval():transpose()
    expect(x:scan {axis = 2, out = x}, states, what)
  end)

  it("may end with a short one", function()
    local list = numbers(9000, 1, -99, 99)
    local x = gpu.array(list, "f32")
    for _, every in ipairs {7, 64, 200, 1001, 4490, 8999, 20000} do
      local states, totals = {}, {}
      for i, value in ipairs(list) do
        local line = (i - 1) // every + 1
        totals[line] = (totals[line] or 0) + value
        states[i] = totals[line]
      end
      expect(x:sum {every = every}, totals, "every " .. every)
      expect(x:scan {every = every}, states, "every " .. every)
    end
  end)

  it("blame a fault on its position, and let no operator see elements of two lines, or one twice", function()
    local values = gpu.range(1, 600):eval()
    for _, shape in ipairs {{2, 100, 3}, {1, 15, 40}} do
      local map = gpu.range(1, 600):eval()
      map[345] = 601
      assert.error_matches(function() return values:gather(map):reshape(shape):sum {axis = 2} end,
                           "index 601 at position 345")
      local lines = gpu.array((walk(shape, function(line, i) return line or i end))):reshape(shape)
      local function follow(a, b) return b // (a < b and a // 1000 == b // 1000 and 1 or 0) end
      local numbered = (lines * 1000 + values):eval()
      expect(numbered:scan(follow, {axis = 2, associative = true}), numbered:totable(), "the last elements")
    end
  end)

  it("keep long sums accurate", function()
    local n = support.scale {quick = 30000, emulator = 100000, cpu = 1000000}
    local tenth = gpu.array({0.1}, "f32")[1]
    local x = gpu.full({n, 2}, tenth, "f32"):eval()
    expect(x:sum {axis = 1}, {n * tenth, n * tenth}, "the sums", 2e-6)
    expect(x:scan {axis = 1}:eval():reshape {2 * n}:slice(-2), {n * tenth, n * tenth}, "the scans", 2e-6)
  end)
end)
