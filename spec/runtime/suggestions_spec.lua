local support = require "spec.support"
local gpu, fails = support.gpu, support.fails

local function compile(source)
  return assert(load("local gpu, x, text = ... " .. source, "=script"))
end

local function attempt(source)
  return function() return compile(source)(gpu, gpu.array {3, 1, 4}, gpu.array {"b", "a", "b"}) end
end

describe("an error points the right way for", function()
  for _, case in ipairs {
    {[[x:date "minute"]], "did you mean 'min'?"},
    {[[x:date "weekday"]], "did you mean 'wday'?"},
    {[[x:date "mont"]], "did you mean 'month'?"},
    {[[x:reduce "sum"]], "did you mean 'add'?"},
    {[[x:scatter(x, 4, {op = "sum"})]], "did you mean 'add'?"},
    {[[x:reduce "all"]], "did you mean 'and'?"},
    {[[x:reduce "avg"]], "did you mean 'mean'?"},
    {[[x:cast "F32"]], "did you mean 'f32'?"},
    {[[x:cast "float32"]], "did you mean 'f32'?"},
    {[[x:sort {reverse = true}]], "did you mean 'descending'?"},
    {[[x:sum {groupby = x}]], "did you mean 'by'?"},
    {[[x:scan {by = {"symbol", "time"}}]], "by takes columns", "not their names"},
    {[[x:sum {runs = {"symbol"}}]], "runs takes columns"},
    {[[return text * 2]], "gpu.groups(x).ids"},
    {[[return gpu.concat(text, x)]], "gpu.groups(x).ids"},
    {[[x:sum {dim = 1}]], "did you mean 'axis'"},
    {[[x:sum {axis = 0}]], "axes count from 1"},
    {[[x:gather {0, 1}:eval()]], "base = 0"},
    {[[text:gather(x:lookup {3}):eval()]], 'bounds = "skip"'},
    {[[(x * (0 / 0)):max {by = text, skipnan = true}]], "segment 1", "skipnan", "empty = "},
    {[[gpu.array {"1", "<2", "3"}:gt(x)]], "numbers cannot be mixed with text", "not '<2'"},
    {[[x:lookup {"1", "A2", "3"}]], "not 'A2'"},
    {[[text:isnan()]], 'x:eq("")'},
    {[[gpu.groups(gpu.table {k = x})]], "a whole table", "such as 'k'"},
    {[[return gpu.table {k = x}[x:gt(1)] ]], "gpu.select(t, mask)"},
    {[[gpu.concat({k = x}, {k = text})]], "from number to text", "'types'"},
    {[[x:mean {window = 2}]], 'x:scan("mean", {window = n})'},
    {[[gpu.sort({k = x}, {by = "k"})]], "did you mean 'keys'?"},
    {[[x:lookup(x, {tolerance = 1})]], "did you mean 'within'?"},
    {[[x:floor(1)]], "it takes 0, and got 1"},
    {[[return x:cast("f32", 1, 2)]], "it takes 2, and got 3"},
    {[[gpu.floor(x, 1)]], "it takes 1, and got 2"},
    {[[gpu.stream():sync(1)]], "it takes 0, and got 1"},
    {[[gpu.pool:trim()]], "call it with a dot"},
    {[[x:cumsum()]], "script:1:", "unknown method 'cumsum'; try x:scan()"},
    {[[return x:srot()]], "unknown method 'srot'; did you mean 'sort'?"},
    {[[x:srot {descending = #x > 2 and x[1] < 9 or nil}]], "did you mean 'sort'?"},
    {[[local list, i = {x}, 1 list[i]:srot(list[i])]], "did you mean 'sort'?"},
    {"local known = gpu.srot\ngpu.srot(x)", "script:2:", "did you mean 'sort'?"},
    {[[load(string.dump(function(v) v:srot() end, true))(x)]], "did you mean 'sort'?"},
    {[[x:a_name_that_is_too_long_for_lua_to_treat_as_a_short_string()]], "unknown method 'a_name_that"},
    {[[gpu.a_name_that_is_too_long_for_lua_to_treat_as_a_short_string()]], "unknown function 'a_name_that"},
    {[[x.srot(x)]], "did you mean 'sort'?"},
    {[[x:minimum(x)]], "call it as gpu.minimum("},
    {[[x:qqqqqqqq()]], "unknown method 'qqqqqqqq'; the nearest is"},
    {[[gpu.read_cvs "a.csv"]], "unknown function 'read_cvs'; did you mean 'read_csv'?"},
    {[[(function() gpu.arange(gpu.sum(x)) end)()]], "try gpu.range("},
    {[[local name = "zeroes" gpu[name](3)]], "did you mean 'zeros'?"},
    {[[gpu.zip(x, x):scna()]], "unknown method 'scna'; did you mean 'scan'?"},
    {[[gpu.channel():recieve()]], "did you mean 'receive'?"},
    {[[gpu.channel():put(1)]], "did you mean 'send'?"},
    {[[gpu.read_csv("a.csv", {skipfooter = 1})]], "did you mean 'skip_last'?"},
    {[[gpu.stream():synch()]], "did you mean 'sync'?"},
  } do
    it((case[1]:gsub("\n", " ")), function() fails(attempt(case[1]), table.unpack(case, 2)) end)
  end

  it("in a function with so many constants that names go through registers", function()
    local lines = {"local _"}
    for k = 1, 300 do lines[k + 1] = ("_ = %d.5"):format(k) end
    local start = table.concat(lines, "\n") .. "\n"
    fails(attempt(start .. "local t = {a = {b = gpu}} t.a.b.arange(3)"), "try gpu.range(")
    assert.is_nil((attempt(start .. "local t = {size = os.time} t.size() return x[_ and 'size' or 'a']")()))
  end)
end)

describe("a name that is not there", function()
  it("is nil to whoever only looks", function()
    for _, source in ipairs {
      "return x.cumsum", "return x.shape or x.labels", "return gpu.cumsum", "return gpu.stream().size",
      "return gpu.cumsum and gpu.cumsum(x)", "return (gpu.cumsum or gpu.seed)(1)", "return select(2, 1, x.size)",
      "do local _ = gpu.cumsum end gpu.sync()", "if 1 == gpu.cumsum then error() end gpu.sync()",
      "local t = {} t.f = x.size gpu.sync()", "return gpu[1] or gpu.channel().size",
      "local name = 'cumsum' if gpu[name] then gpu.cumsum(x) end", "local t = {size = os.time} t.size() return x.size",
    } do
      assert.is_nil((attempt(source)()), source)
    end
  end)
end)

describe("the module", function()
  it("still shows its functions at the prompt", function()
    support.contains(support.run {"-i", input = "gpu\n"}.out, "abs = function")
  end)
end)

describe("the suggestions", function()
  support.on_hardware("name calls that exist, in forms that run", function()
    local x, count = gpu.array {3, 1, 2}, 0
    local names = {gpu = gpu, x = x, y = x, keys = x, map = x, mask = x:gt(1), n = 3, alpha = 0.5, low = 1, high = 2,
                   step = 1, f = function(v) return v end, list = {1}, path = "/dev/null", t = {"a", a = x},
                   text = gpu.array {"2025-03-13"}, name = "UTC"}
    for _, row in ipairs(dofile "lua/lib/synonyms.lua".call) do
      local words, name, usage = table.unpack(row)
      count = count + 1
      assert.is_function(gpu[name])
      assert(load("return " .. usage:gsub(" and its kin", ""):gsub(" for the variance", ""), usage, "t", names))()
      for word in words:gmatch "%S+" do fails(attempt("x:" .. word .. "()"), usage) end
    end
    assert.is_true(count > 40)
  end)

  it("number text in its order", function()
    assert.are.same({2, 1, 2}, gpu.groups(gpu.array {"b", "a", "b"}).ids:totable())
  end)
end)

describe("running out of memory", function()
  support.on_cuda("says how much the driver has free", function()
    local _ <close> = gpu.zeros(1 << 20):eval()
    local message = fails(function() gpu.zeros(1 << 40):eval() end)
    local total, free = message:match "has (%d+), of which the driver has (%d+) free"
    assert.is_true(tonumber(free) > 0 and tonumber(free) <= total - (8 << 20))
  end)
end)
