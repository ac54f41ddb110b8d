local check = require "spec.support.check"
local support = require "spec.support"
local gpu = support.gpu

-- Each case is a call, then what its message must hold besides the line.
local function refuses(cases)
  for _, case in ipairs(cases) do
    it(case[1], function()
      local variables = {gpu = gpu, math = math, x = gpu.array({1, 2, 3}, "i32"), floats = gpu.array {0.5, 1.5, 2.5},
                         mask = gpu.array {true, false, true}, out = gpu.array({7, 8, 9}, "u8")}
      local source = "\n\n" .. (case[1]:find "^[%w%[%].-]+ = " and "" or "local _ = ") .. case[1]
      local message = support.fails(assert(load(source, "@x.lua", "t", variables)), table.unpack(case, 2))
      assert.matches("^x%.lua:3: ", message)
      check.holds(variables.out, "u8", {7, 8, 9})
      check.holds(variables.x:scan {out = variables.out}, "u8", {1, 3, 6})
    end)
  end
end

describe("a bad value is refused:", function()
  refuses {
    {[[gpu.array({1, 256}, "u8")]], "array", "256", "u8"},
    {[[gpu.array({-1}, "u32")]], "-1", "u32"},
    {[[gpu.array({1.5}, "i32")]], "1.5", "i32"},
    {[[gpu.array {1, "a"}]], "array"},
    {[[gpu.array {1, {}}]], "table"},
    {[[gpu.full(2, 300, "i8")]], "full", "300"},
    {[[gpu.range(1, 5, 0)]], "range", "step"},
    {[[gpu.range(1, 0 / 0)]], "range"},
    {[[gpu.range(1, 300, "u8")]], "range", "300"},
    {[[gpu.random(3, {min = 5, max = 1})]], "random", "5"},
    {[[out + 300]], "300", "u8"},
    {[[out[1] = 300]], "300"},
    {[[out[1] = 0.5]], "0.5"},
    {[[out[0] = 1]], "0"},
    {[[out[4] = 1]], "4"},
    {[[out[-1] = 1]], "-1"},
    {[[out:assign(256)]], "assign", "256"},
    {[[out:shift(1, {fill = -1})]], "shift", "-1"},
    {[[out:scan("max", {init = 256, out = out})]], "scan", "256"},
    {[[x:scan {init = 0.5}]], "scan", "0.5"},
    {[[x:slice(1, 3, 0)]], "slice", "step"},
    {[[x:slice(1.5)]], "slice", "1.5"},
    {[[gpu.zeros(0):max()]], "max"},
    {[[gpu.zeros(0):argmin()]], "argmin"},
    {[[gpu.zeros(0):reduce "first"]], "reduce"},
    {[[x:min {where = {false, false, false}}]], "min"},
    {[[gpu.device "tpu"]], "tpu"},
    {[[x:to "cuda:99"]], "cuda:99"},
  }
end)

describe("a bad length is refused:", function()
  refuses {
    {[[gpu.zeros(-1)]], "zeros", "-1"},
    {[[gpu.zeros(2.5)]], "zeros", "2.5"},
    {[[gpu.zeros((1 << 48) + 1)]], "zeros", "281474976710657"},
    {[[gpu.range(math.mininteger, math.maxinteger)]], "range"},
    {[[gpu.range(0, math.huge)]], "range"},
    {[[gpu.concat(gpu.range(1, 1 << 48), {1})]], "concat"},
    {[[gpu.frombytes("12345", "i32")]], "frombytes", "5"},
    {[[x + gpu.zeros(14)]], "3", "14"},
    {[[x + {1}]], "3", "1"},
    {[[gpu.where(mask, x, gpu.zeros(14))]], "where", "14"},
    {[[out:assign(gpu.range(1, 14))]], "assign", "14"},
    {[[gpu.range(1, 14):scan {out = out}]], "scan", "14"},
    {[[x:scan {runs = gpu.zeros(14), out = out}]], "scan", "14"},
    {[[x:diff {heads = gpu.zeros(14, "bool"), out = out}]], "diff", "14"},
    {[[x:gather(gpu.full(14, 1), {out = out})]], "gather", "14"},
    {[[x:gather(x, {where = gpu.zeros(14, "bool")})]], "gather", "14"},
    {[[x:scatter(gpu.full(14, 1), out)]], "scatter", "14"},
    {[[x:scatter(x, -4)]], "scatter", "-4"},
  }
end)

describe("a bad type is refused:", function()
  refuses {
    {[[gpu.zeros(1, "int")]], "int"},
    {[[x:cast "f8"]], "cast", "f8"},
    {[[x:bitcast "f64"]], "bitcast", "i32", "f64"},
    {[[x + x:cast "u64"]], "u64", "cast"},
    {[[gpu.concat(x, x:cast "u64")]], "u64", "cast"},
    {[[floats & 1]], "f64"},
    {[[floats << 1]], "f64"},
    {[[x + "one"]], "add"},
    {[[x + nil]], "nil"},
    {[[x < x]], ":lt("},
    {[[x <= 2]], ":le("},
    {[[gpu.where(x == 0, 1, 2)]], "where", ":eq("},
    {[[gpu.where(x, 1, 2)]], "where", "bool"},
    {[[gpu.scan(5)]], "scan"},
    {[[out:assign(floats)]], "assign", "f64", "u8"},
    {[[floats:scan {out = out}]], "scan", "f64", "u8"},
    {[[floats:diff {out = out}]], "diff", "f64", "u8"},
    {[[floats:gather(x, {out = out})]], "gather", "f64", "u8"},
    {[[floats:scatter(x, out)]], "scatter", "f64", "u8"},
    {[[floats:scan "xor"]], "scan", "f64"},
    {[[x:scan {heads = x}]], "scan", "bool"},
    {[[x:scan {out = {1, 2, 3}}]], "scan", "out"},
    {[[x:gather(floats)]], "gather", "f64"},
    {[[x:gather(mask)]], "gather", "bool"},
    {[[x:scatter(x, out, {where = x})]], "scatter", "bool"},
    {[[x:any()]], "any", "bool"},
    {[[x:all()]], "all", "bool"},
  }
end)

describe("a bad option is refused:", function()
  refuses {
    {[[x:scan {exclusiv = true, out = out}]], "scan", "exclusiv", "exclusive"},
    {[[x:scan {revers = true}]], "reverse"},
    {[[x:diff {egde = 0}]], "diff", "egde", "edge"},
    {[[x:gather(x, {bound = "wrap"})]], "gather", "bounds"},
    {[[x:scatter(x, out, {anyorder = true})]], "scatter", "any_order"},
    {[[x:shift(1, {fil = 1})]], "shift", "fill"},
    {[[x:sum {inti = 1}]], "sum", "init"},
    {[[gpu.random(1, {sead = 1})]], "random", "seed"},
    {[[x:allclose(x, {rtoll = 1})]], "allclose", "rtol"},
    {[[x:scan "sum"]], "scan", "sum"},
    {[[x:scan "sub"]], "scan", "sub"},
    {[[x:scan {exclusive = "yes"}]], "scan", "exclusive"},
    {[[x:scan("first", {exclusive = true, out = out})]], "scan", "init"},
    {[[x:scan {runs = x, every = 2}]], "runs", "every"},
    {[[x:scan {every = 0}]], "every", "0"},
    {[[x:scan {runs = {x, x, x, x, x, x, x, x, x}}]], "scan", "8"},
    {[[x:diff {side = "up"}]], "diff", "up"},
    {[[x:diff {lag = -2, out = out}]], "lag", "-2"},
    {[[x:diff {valid = -2}]], "valid", "-2"},
    {[[x:diff {valid = 14}]], "valid", "14"},
    {[[x:gather(x, {bounds = "mirror"})]], "gather", "mirror"},
    {[[x:gather(x, {base = 2})]], "base", "2"},
    {[[x:scatter(x, out, {op = "avg"})]], "scatter", "avg"},
  }
end)

describe("segments, windows and the companions refuse:", function()
  refuses {
    {[[x:scan {by = x, revers = true}]], "scan: unknown option 'revers'; did you mean 'reverse'?"},
    {[[x:scan {window = 2, exclusiv = true}]], "scan: unknown option 'exclusiv'"},
    {[[x:scan {["by\0"] = x}]], "scan: unknown option 'by'"},
    {[[x:scan {["window\0x"] = 2}]], "scan: unknown option 'window'"},
    {[[x:sum {by = x, wher = mask}]], "sum: unknown option 'wher'; did you mean 'where'?"},
    {[[x:search(x, {sid = "left"})]], "search: unknown option 'sid'"},
    {[[x:shift(1, {by = x, carry = {}})]], "shift: unknown option 'carry'"},
    {[[x:scan {by = x, runs = x}]], "scan: give at most one of 'runs' and 'by'"},
    {[[x:scan {by = {1, 2}, out = out}]], "scan: by has length 2, but 3 is needed"},
    {[[x:scan {by = {x, x, x, x, x, x, x, x, x}}]], "scan: by takes at most 8 columns, not 9"},
    {[[x:sum {by = {x, second = x}}]], "sum: by must be a list of columns, but has the key 'second'"},
    {[[gpu.argsort {x, x, descending = true}]], "argsort: the input must be a list of columns, but has the key"},
    {[[x:quantile {0.5, by = x}]], "quantile: q must be a number or a list of numbers, but has the key 'by'"},
    {[[gpu.sort({a = x}, {keys = {"a", descending = true}})]], "sort: each of the keys must be a string"},
    {[[x:scan {by = true}]], "scan: by must be an array, not true"},
    {[[x:scan {by = x, init = {1}}]], "scan: init has length 1"},
    {[[x:slice(2):scan {by = {1, 1}, out = out}]], "scan: the array to be written has length 3, but 2"},
    {[[floats:scan {by = x, out = out}]], "scan: ", "f64", "u8"},
    {[[x:scan {by = x, carry = {}}]], "scan: ", "carry"},
    {[[x:diff {by = x, outside = 0}]], "diff: 'outside' cannot be used with 'by'"},
    {[[x:diff {by = x, valid = 4}]], "diff: valid must be at most 3, not 4"},
    {[[x:scan {offsets = {1, 3}, out = out}]], "scan: offsets must start with 0, not 1"},
    {[[x:scan {offsets = {0, 2, 1, 3}}]], "scan: offsets must not fall, but go from 2 to 1 at position 3"},
    {[[x:max {offsets = {0, 4}}]], "max: offsets must end with the array's length, 3, not 4"},
    {[[x:diff {offsets = {0.0, 3.0}}]], "diff: offsets must be integers, not f64"},
    {[[x:scan {offsets = {}}]], "scan: offsets must start with 0"},
    {[[x:scan {window = 0}]], "scan: window must be at least 1, not 0"},
    {[[x:scan {window = 1.5}]], "scan: window must be an integer, not 1.5"},
    {[[x:scan("first", {window = 2, exclusive = true})]], "scan: ", "needs init"},
    {[[x:min {offsets = {0, 3, 3}}]], "min: there is nothing to reduce: segment 2"},
    {[[x:argmax {every = 1, where = mask}]], "argmax: there is nothing to reduce: segment 2"},
    {[[x:reduce(math.max, {where = x:lt(0)})]], "reduce: there is nothing to reduce"},
    {[[x:sum {every = 0}]], "sum: every must be at least 1, not 0"},
    {[[x:sum {every = 2, init = x}]], "sum: init must be one value"},
    {[[x:max {empty = {1}}]], "max: empty must be one value"},
    {[[x:sum {every = 2, where = x}]], "sum: where must be a bool array, not i32"},
    {[[x:any {every = 2}]], "any: the array must be a bool array, not i32"},
    {[[x:mean {every = 2, dtype = "i32"}]], "mean: a mean needs a float dtype"},
    {[[x:reduce("avg", {every = 2})]], "reduce: unknown operator 'avg'"},
    {[[gpu.zip(x, x):reduce("add", {init = {1}})]], "reduce: init must be an array, a number or a boolean, not nil"},
    {[[gpu.segments {every = 2}]], "segments: every needs the length"},
    {[[gpu.segments {}]], "segments: it needs one of"},
    {[[gpu.segments({runs = x}, 4)]], "segments: runs has length 3, but 4 is needed"},
    {[[x:select(x)]], "select: the mask must be a bool array, not i32"},
    {[[x:select {true}]], "select: the mask has length 1, but 3 is needed"},
    {[[x:select(mask, {}, 1)]], "select: too many arguments"},
    {[[x:select(mask, 1)]], "select: the options must be a table"},
    {[[x:expand {1, -2, 1}]], "expand: a count must not be negative, but is -2 at position 2"},
    {[[x:expand(floats)]], "expand: the counts must be integers, not f64"},
    {[[x:expand {1 << 62, 1 << 62, 1 << 62}]], "expand: the result would be longer than 2^48"},
    {[[gpu.offsets {1, -1}]], "offsets: a count must not be negative"},
    {[[gpu.argsort {x, {1, 2}}]], "argsort: a key has length 2, but 3 is needed"},
    {[[x:search(x, {side = "up"})]], "search: unknown side 'up'"},
    {[[floats:scatter(x, 2, {op = "add"})]], "scatter: index 3 at position 3 is outside 1..2"},
    {[[floats:scatter(x, out, {op = math.max})]], "scatter: ", "f64", "u8"},
    {[[floats:scatter(x, floats, {op = "add", fill = 1})]], "scatter: fill is only for a new target"},
    {[[floats:scatter(x, true, {op = "add"})]], "scatter: the target must be an array or a length"},
  }
end)

it("a freed array beside text is reported as freed", function()
  local freed = gpu.array {1}
  freed:free()
  support.fails(function() return gpu.array {"a"}:equals(freed) end, "equals: the other array was freed")
end)

describe("an error", function()
  it("names the script's line in a tail call, and through pcall or gpu.time", function()
    local call = assert(load("local x = ...\nreturn x:select {true}", "@job.lua"))
    support.fails(function() call(gpu.array {1, 2}) end, "job.lua:2: select: the mask has length 1")
    support.fails(function() gpu.time(gpu.find, {1}) end, ": find: the mask must be a bool array")
    support.contains(select(2, pcall(gpu.expand, {1}, {-1})), ": expand: a count must not be negative")
  end)

  it("names the reduction whose function faulted", function()
    local function divide(a, b) return a // b end
    support.fails(function() return gpu.array {1, 0}:reduce(divide) end, "errors_spec.lua", ": reduce: ")
  end)
end)
