local check = require "spec.support.check"
local support = require "spec.support"
local gpu = support.gpu

-- A scan's tree gains a level at 32, 1,024 and 32,768 tiles. The emulator's second device has the smallest tiles.
local POWERS = support.scale {cpu = {17, 18, 19, 20, 21, 22}, emulator = {14, 19}, quick = {19},
                              gpu = {17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29}}

-- Each formula is Lua for one position, and a recipe for all of them.
local function follows(array, formula)
  array:eval()
  check.samples(array, formula)
  assert.is_true(array:equals(formula(gpu.range(1, #array))))
  array:free()
end

local function triangle(i) return i * (i + 1) // 2 end

describe("a long array", function()
  before_each(function()
    if support.emulator then gpu.device "cuda:1" end
  end)

  for _, k in ipairs(POWERS) do
    for n = (1 << k) - 1, (1 << k) + 1 do
      it(("of %d elements is scanned and reduced right"):format(n), function()
        local x <close> = gpu.range(1, n, "i32"):eval()
        local period = n // 3 + 1
        follows(x:scan(), triangle)
        follows(x:scan {reverse = true, exclusive = true}, function(i) return triangle(n) - triangle(i) end)
        follows(x:scan("first", {every = period}), function(i) return (i - 1) // period * period + 1 end)
        follows(x:scan "last", function(i) return i end)
        follows((x & 1):scan {dtype = "i32"}, function(i) return (i + 1) // 2 end)
        follows((x & 1):scan {dtype = "f64"}, function(i) return (i + 1) // 2 * 1.0 end)
        assert.are.equal(triangle(n), x:sum())
        assert.are.equal(1, x:reduce "first")
        assert.are.equal(n, x:argmax())
      end)
    end
  end

  local unless_quick = support.given(not support.quick, "too long for a quick or sanitized run")
  unless_quick("of over 2^24 elements is scanned right", function()
    follows(gpu.range(1, (1 << 24) + 777):scan(), triangle)
  end)
end)

-- Long enough for blocks that hold several tiles at once, which the emulator's second device has no room for.
describe("a scan in stages", function()
  local n = support.scale {cpu = (1 << 18) + 3, gpu = (1 << 25) + 3}

  it("keeps the order of its operands", function()
    local x <close> = gpu.range(1, n, "i32"):eval()
    local period = n // 3 + 1
    follows(x:scan("first", {every = period}), function(i) return (i - 1) // period * period + 1 end)
    follows(x:scan("last", {exclusive = true, init = 0}), function(i) return i - 1 end)
  end)

  it("reads its neighbours before they are overwritten", function()
    local keys <close> = (gpu.range(0, n - 1) // 5000):cast "i32":eval()
    follows(gpu.full(n, 1, "i32"):scan {runs = keys, out = keys}:copy(), function(i) return (i - 1) % 5000 + 1 end)
  end)

  it("keeps some of its results, or of an array's elements", function()
    local x <close> = gpu.range(1, n, "i32"):eval()
    local thirds, keys = (x % 3):eq(0):eval(), ((x - 1) // 700):eval()
    local kept, firsts = x:select(thirds), x:reduce("first", {runs = keys})
    assert.are.same({n // 3, (n + 699) // 700}, {#kept, #firsts})
    follows(kept, function(k) return 3 * k end)
    follows(firsts, function(k) return 700 * k - 699 end)
  end)

  it("shows its operator only real elements", function()
    local allowed = gpu.array {1}
    local counts = gpu.full(n, 1):eval():scan(function(a, b) return a + b * allowed[math.min(a, b, 1)] end)
    follows(counts, function(i) return i end)
  end)
end)

describe("on a real GPU or with SPEC_FULL, a u8 array", function()
  local if_affordable = support.given((support.real_gpu or support.cpu and support.full) and not support.quick,
                                      "needs a GPU or SPEC_FULL=1")

  for _, n in ipairs {(1 << 31) - 1, (1 << 31) + 1, (1 << 32) + 1, (1 << 32) + 100003} do
    if_affordable(("of %d elements is scanned and differenced in place"):format(n), function()
      finally(gpu.pool.trim)
      -- A period that does not divide 2^32, so that a position cut to 32 bits shows.
      local function element(i) return i % 251 end
      local function total(i) return (i // 251 * triangle(250) + triangle(i % 251)) & 255 end
      local x <close> = element(gpu.range(1, n)):cast "u8":eval()

      support.allocates(support.measure(function() x:scan {out = x} end), n)
      check.samples(x, total)
      assert.is_true(x:equals(total(gpu.range(1, n))))

      support.allocates(support.measure(function() x:diff {out = x} end), n)
      check.samples(x, element)
      assert.is_true(x:equals(element(gpu.range(1, n))))
      assert.are.equal(n, x:ge(0):sum())
    end)
  end

  if_affordable("is loaded from a file of shape (2^30, 2)", function()
    finally(gpu.pool.trim)
    local header = "{'descr': '|u1', 'fortran_order': False, 'shape': (1073741824, 2)}\n"
    local path = support.file("sparse.npy", "\x93NUMPY\1\0" .. ("<s2"):pack(header) .. "\3")
    local file = assert(io.open(path, "r+b"))
    assert(file:seek("set", file:seek "end" + (1 << 31) - 2) and file:write "\4" and file:close())
    local x <close> = gpu.load(path)
    assert.are.same({1 << 31, {1 << 30, 2}, 3, 4, 7}, {#x, x.shape, x[1], x[#x], x:sum()})
  end)

  if_affordable("gives more than 2^32 selected elements", function()
    finally(gpu.pool.trim)
    local periods = (1 << 32) // 250 + 1000
    local x <close> = (gpu.range(1, 251 * periods) % 251):cast "u8":eval()
    for _, values in ipairs {x, x:scan "last"} do
      local kept = values:select(x:ne(0))
      assert.are.equal(250 * periods, #kept)
      follows(kept, function(k) return (k - 1) % 250 + 1 end)
    end
  end)
end)
