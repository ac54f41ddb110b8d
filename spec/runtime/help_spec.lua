local support = require "spec.support"

package.path = package.path .. ";./lua/?.lua"
local reference = require "reference.entries"

local function printed(script) return support.output {"-e", script} end

describe("help", function()
  it("lists every entry under its topic", function()
    local text, topics = printed "help()", {}
    for topic, names in (text:gsub("\n +", " ")):gmatch "(%l+)  +([^\n]*)" do
      for name in names:gmatch "%S+" do topics[name] = topic end
    end
    for _, entry in ipairs(reference) do assert.are.equal(entry.topic.name, topics[entry.name]) end
    assert.are.equal(text:rep(2), printed "help(gpu) help(gpu.array {1})")
  end)

  it("gives the signature, the options and an example", function()
    support.contains(printed "help(gpu.scan)", "x:scan([op] [, options])\n", "\n  exclusive   each result leaves",
                     "runs, heads, every, axis, offsets, by", "\n  x:scan()", "--> i64[4] {3, 4, 8, 9}",
                     "docs/operations.md")
  end)

  it("takes a function, a method, or a name however it is written", function()
    local script = [[help(gpu.array {1}.scan) help "scan" help "gpu.scan" help "x:scan" help "x.scan"]]
    assert.are.equal(printed "help(gpu.scan)":rep(5), printed(script))
  end)

  it("finds each entry by its name, and each function by itself", function()
    local by_name, by_value, headings = {}, {}, {}
    for i, entry in ipairs(reference) do
      local form = entry.forms[1]
      headings[i] = form and form.text or entry.name
      by_name[i] = ("help %q"):format(entry.name)
      by_value[i] = form and form.parameters and ("help(%s.%s)"):format(form.owner, form.member) or by_name[i]
    end
    local text = printed(table.concat(by_name, " print '==' "))
    local shown = {}
    for heading in ("==\n" .. text):gmatch "%f[^\n\0]==\n([^\n]*)" do shown[#shown + 1] = heading end
    assert.are.same(headings, shown)
    local objects = [[local array, zip, stream, task, channel, writer, frame =
      gpu, gpu.zip {1}, gpu.stream(), gpu.spawn(os.time), gpu.channel(), gpu.writer "/dev/null", gpu.record(os.time) ]]
    assert.are.equal(text, printed(objects .. table.concat(by_value, " print '==' ")))
  end)

  it("sums up a topic, an object, or the methods that share a name", function()
    support.contains(printed "help 'indexing'", "gather   `x[map[i]]` at each position `i`.\nscatter")
    support.contains(printed "help(gpu.stream())", "stream.id", "stream:wait")
    support.contains(printed "help(gpu.pool)", "pool.stats", "pool.trim")
    support.contains(printed "help 'each'", "task:each", "channel:each")
  end)

  it("says which calls take an option", function()
    assert.are.equal('"lag" is an option of diff.\n', printed "help 'lag'")
  end)

  it("finds what other libraries call by another name", function()
    for word, fragments in pairs {group = {"by = keys", "gpu.groups("}, join = {"gpu.join(", "task:join"},
                                  cumsum = {"x:scan([op]"}, ["np.cumsum"] = {"x:scan([op]"}, fillna = {"x:fillnan("},
                                  rolling = {"x:scan {window = n}", "\n  window "}} do
      support.contains(printed(("help %q"):format(word)), table.unpack(fragments))
    end
  end)

  it("suggests the nearest name", function()
    for typed, nearest in pairs {scna = "scan", ["gpu.read_cvs"] = "read_csv", recieve = "channel:receive",
                                 reduction = "reductions", ["pool.trm"] = "pool.trim"} do
      support.contains(printed(("help %q"):format(typed)), ("The nearest is %q"):format(nearest))
    end
  end)

  it("answers for anything else", function()
    support.contains(printed "help(gpu.scna)", "That is nil")
    support.contains(printed "help(print) help(3) help {} help(io.stdout) help(help) help ''",
                     "That function is no part", "That number", "That table", "That userdata", "no help for")
  end)
end)
