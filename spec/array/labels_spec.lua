-- The labels of text: reading and replacing them, and what many of them cost.
local support = require "spec.support"
local gpu, fails = support.gpu, support.fails
local unless_emulated = support.unless_emulated

local function holds(x, expected) assert.are.same(expected, x:totable()) end
local function cities() return gpu.array {"Oslo", "Oslo", "Lima", "Rome"} end

local function numbered(n)
  local words = {}
  for i = 1, n do words[i] = "w" .. i end
  return words
end

describe("x.labels", function()
  it("is read like a list, in the order of the codes", function()
    local labels, expected = cities().labels, {"Oslo", "Lima", "Rome"}
    assert.are.same({3, "Lima", "Oslo Lima Rome"}, {#labels, labels[2], table.concat(labels, " "), labels[4]})
    for _, each in ipairs {ipairs, pairs} do
      local seen = {}
      for code, label in each(labels) do seen[code] = label end
      assert.are.same(expected, seen)
    end
    holds(labels, expected)
    holds(gpu.array(labels), expected)
  end)

  it("cannot be edited", function()
    local x = cities()
    local copy = x:copy()
    fails(function() x.labels[1] = "z" end, "labels_spec.lua:", "relabel")
    fails(function() x.labels:slice(2):assign "z" end, "relabel")
    fails(function() gpu.scatter("z", {1}, x.labels) end, "relabel")
    fails(function() x.labels = {"a", "b", "c"} end)
    x.labels:copy()[1] = "z"
    holds(x, cities():totable())
    holds(copy, cities():totable())
  end)
end)

describe("relabel", function()
  it("calls a function once for each label, and gives new text", function()
    local x, asked = cities(), {}
    local upper = x:relabel(function(label)
      asked[#asked + 1] = label
      return label:upper()
    end)
    table.sort(asked)
    assert.are.same({"Lima", "Oslo", "Rome"}, asked)
    x[2], upper[1] = "Kyiv", "BERN"
    holds(upper, {"BERN", "OSLO", "LIMA", "ROME"})
    holds(x, {"Oslo", "Kyiv", "Lima", "Rome"})
  end)

  it("of a short slice asks only about its own labels", function()
    local words, asked = {}, 0
    for i = 1, 1000 do words[i] = "w" .. i end
    local slice = gpu.array(words):gather {10, 9, 10, 700}:reshape {2, 2}
    local upper = slice:relabel(function(label)
      asked = asked + 1
      return label:upper()
    end)
    assert.are.same({3, {2, 2}, {"W10", "W9", "W10", "W700"}}, {asked, upper.shape, upper:totable()})
    holds(slice:slice(1, 0):relabel(string.upper), {})
  end)

  it("takes a table, keeps a label for nil, and merges those that become equal", function()
    local merged = cities():relabel {Rome = "Lima", Bern = "unused"}
    holds(merged, {"Oslo", "Oslo", "Lima", "Lima"})
    assert.are.equal(2, #merged.labels)
    holds(cities():relabel(function() end), cities():totable())
    holds(gpu.relabel({"a", "b"}, {a = "b", b = "a"}), {"b", "a"})
    holds(cities():slice(1, 0):relabel(string.upper), {})
  end)

  it("refuses what is not text, and passes on the function's error", function()
    fails(function() gpu.array {1}:relabel {} end, "relabel", "text")
    fails(function() cities():relabel "Oslo" end, "relabel")
    fails(function() cities():relabel {Oslo = true} end, "relabel")
    fails(function() cities():relabel(function() error "boom" end) end, "boom")
  end)
end)

describe("new labels", function()
  it("may be written by any thread, and all see them", function()
    local x, tasks = gpu.full(4, "old"), {}
    local view = x:reverse()
    for k = 1, 3 do
      tasks[k] = gpu.spawn(function()
        for round = 1, 200 do
          x[k] = k .. ":" .. round
          assert(x[k] == k .. ":" .. round and x[4] == "old")
        end
      end)
    end
    for _, task in ipairs(tasks) do task:join() end
    holds(view, {"old", "3:200", "2:200", "1:200"})
  end)

  it("do not pile up in ten elements, whose earlier copies keep their strings", function()
    local x, model, most = gpu.array(numbered(10)), numbered(10), 0
    local view, copy, mask = x:slice(3), x:copy(), x:eq "w3"
    local rounds = support.scale {cpu = 20000, gpu = 5000, emulator = 2500}
    for i = 1, rounds do
      local at, word = i % 10 + 1, "new" .. i
      if i % 2 == 0 then x[at] = word else x:slice(at, at):assign {word} end
      model[at] = word
      if i % 97 == 0 then most = math.max(most, #x.labels) end
    end
    assert(most < rounds / 2 and most < 2000, most .. " labels")
    holds(x, model)
    holds(view, {table.unpack(model, 3)})
    holds(copy, numbered(10))
    assert.is_true(mask[3])
    local codes, labels = x:cast "i32", x.labels
    for i = 1, #x do assert.are.equal(model[i], labels[codes[i]]) end
  end)

  -- A sanitizer keeps what is freed for a while.
  local given_plain_memory = support.given(support.cpu and not os.getenv "SPEC_SANITIZED", "only in the plain CPU run")
  given_plain_memory("take bounded memory, however many are written", function()
    local growth = support.output {"-e", [[
      local function peak() return tonumber(io.open "/proc/self/status":read "a":match "VmHWM:%s*(%d+)") end
      local x, padding, before = gpu.full(10, ""), ("."):rep(4000), nil
      for i = 1, 50000 do
        x[i % 10 + 1] = padding .. i
        if i == 5000 then before = peak() end
      end
      print(peak() - before)]]}
    assert(tonumber(growth) < 20000, "180 MB of strings took " .. growth .. " KiB")
  end)

  it("keep their codes from one piece of a file to the next", function()
    local words, codes, pieces = numbered(300), {}, {}
    local rows = table.concat(words, "\n") .. "\n"
    for part in gpu.chunks(support.file("a.csv", "x\n" .. rows .. rows), 7, {header = true}) do
      table.insert(pieces, part.x)
    end
    for _, piece in ipairs(pieces) do table.move(piece:cast "i32":totable(), 1, #piece, #codes + 1, codes) end
    for i = 1, 600 do assert.are.equal((i - 1) % 300 + 1, codes[i]) end
  end)

  unless_emulated("are written by a window with a carry", function()
    local carry, out = {}, gpu.full(2, "old")
    holds(gpu.scan({"a", "b"}, "last", {window = 2, carry = {}, out = out}), {"a", "b"})
    holds(gpu.scan({"c", "d"}, "first", {window = 2, carry = carry, out = out}), {"c", "c"})
    holds(gpu.scan({"e", "f"}, "first", {window = 2, carry = carry, out = out}), {"d", "e"})
  end)
end)

-- Labels live on the host, so their cost shows only in the processor's time.
describe("with ten times the labels and ten times the pieces,", function()
  local PIECE = 50

  local function in_pieces(work)
    return function(n)
      local x, path, channel = gpu.array(numbered(n)), support.file("out.csv", ""), gpu.channel()
      return function()
        local writer <close> = gpu.writer(path)
        writer:write {x = x:slice(1, 1)}
        for first = 1, n, PIECE do work(x:slice(first, first + PIECE - 1), first, writer, channel) end
      end
    end
  end

  local function ledger(n)
    local rows = {"account,amount"}
    for i = 1, 5 * n do rows[i + 1] = ("a%d,1"):format((i - 1) // 5) end
    local environment = setmetatable({
      arg = {support.file("in.csv", table.concat(rows, "\n")), support.file("out.csv", ""), tostring(5 * PIECE)},
      print = function(line) support.contains(line, 5 * n .. " rows", "1.00") end,
    }, {__index = _G})
    return assert(loadfile("examples/ledger.lua", "t", environment))
  end

  local function seconds(work)
    local least = math.huge
    for _ = 1, 2 do
      support.collect()
      local start = os.clock()
      work()
      least = math.min(least, os.clock() - start)
    end
    return least
  end

  for _, case in ipairs {
    {"examples/ledger.lua", ledger},
    {"writer:write", in_pieces(function(piece, _, writer) writer:write {x = piece} end)},
    {"channel:send", in_pieces(function(piece, first, _, channel)
      channel:send(piece)
      assert(channel:receive()[1] == "w" .. first)
    end)},
    {"eq with a string", in_pieces(function(piece, first) assert(piece:eq("w" .. first):sum() == 1) end)},
    {"eq with other text", in_pieces(function(piece) assert(piece:eq(gpu.array(piece:totable())):all()) end)},
  } do
    support.once(case[1] .. " takes about ten times as long", function()
      local before, after = seconds(case[2](4000)), seconds(case[2](40000))
      assert(after < 30 * before + 0.02, ("%.3f s, then %.3f s"):format(before, after))
    end)
  end
end)

describe("text that is ordered again and again", function()
  local on_cpu = support.on_cpu
  on_cpu("holds no chain of sorted labels", function()
    local script = [[
      local function peak() return tonumber(io.open "/proc/self/status":read "a":match "VmHWM:%s*(%d+)") end
      local words = {}
      for i = 1, 5000 do words[i] = "w" .. i end
      local x = gpu.array(words)
      local y, before = x, nil
      for round = 1, 300 do
        y = round % 2 == 0 and y:sort():eval() or gpu.maximum(y, "a" .. round):eval()
        collectgarbage()
        if round == 100 then before = peak() end
      end
      print(peak() - before < 20000, y[1], x[2])]]
    local env = {ASAN_OPTIONS = (os.getenv "ASAN_OPTIONS" or "") .. ":quarantine_size_mb=1"}
    assert.are.equal("true\tw1\tw2\n", support.output {"-e", script, env = env})
  end)
end)

describe("a short array with many labels", function()
  local function short() return gpu.concat(numbered(400), {"a", "b", "c"}):slice(401):copy() end

  unless_emulated("raises no fault for an element that nothing needs", function()
    local broken = short():gather {1, 9, 2}
    assert.are.equal("b", broken:max {where = {true, false, true}})
    holds(broken:gather({1, 3}, {where = {true, false}}), {"a", ""})
    holds(broken:shift(1):slice(1, 2), {"", "a"})
  end)

  unless_emulated("keeps its codes through a write that fails", function()
    local x = short()
    fails(function() gpu.gather({"new"}, {9}, {out = x:slice(3)}) end, "index 9")
    holds(x:cast "i32", {401, 402, 403})
    holds(x, {"a", "b", "c"})
  end)
end)

describe("text with a carry", function()
  unless_emulated("resumes after a chunk in which nothing counted", function()
    for name, case in pairs {min = {"-", "b"}, max = {"-", "b"}, argmin = {0, 2}, argmax = {0, 2}} do
      local carry = {}
      assert.are.equal(case[1], gpu[name]({"b"}, {where = {false}, empty = case[1], carry = carry}))
      assert.are.equal(case[2], gpu[name]({"b"}, {empty = case[1], carry = carry}))
    end
  end)

  unless_emulated("takes a window over the widest zip, with init", function()
    local function columns(words)
      local list = {}
      for k = 1, 8 do list[k] = gpu.array {words[1], words[2] .. k, words[3]} end
      return list
    end
    local carry, last = {}, nil
    for _ = 1, 2 do
      local zip = gpu.zip(table.unpack(columns {"c", "e", "d"}))
      last = select(8, zip:scan("max", {window = 2, carry = carry, init = columns {"b", "z", "z"}}))
    end
    holds(last, {"d", "e8", "e8"})
  end)
end)
